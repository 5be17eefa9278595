"""Firth's client and OpenAI's, against a real server."""

import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from operator import methodcaller

import numpy as np
import openai
import pytest

import firth
from firth.search.searcher import Searcher
from tests.support.live_server import server_url as server_url


@pytest.fixture
def client(server_url):
    with firth.Client(server_url, trust_env=False) as client:
        yield client


@pytest.fixture
def openai_client(server_url):
    with openai.OpenAI(
        base_url=f"{server_url}/v1", api_key="unused", http_client=openai.DefaultHttpxClient(trust_env=False)
    ) as client:
        yield client


QUERIES = [
    lambda model: model.vector("km/h"),
    lambda model: model.similarity("New York", "king"),
    lambda model: model.neighbours("King", 3, exclude=["man", "zzz"], exclude_variants=True),
    lambda model: model.neighbours(positive=[("king", 2), "woman"], negative={"man": 0.5}, metric="dot"),
    lambda model: model.neighbours(vector=np.arange(3), most_frequent=4),
    lambda model: model.analogy("man", "king", "woman", method="3cosmul"),
    lambda model: model.text_vector("the king", "sif"),
    lambda model: model.text_similarity("the king", "a queen " * 500),
    lambda model: model.distance("the king", "a queen"),
    lambda model: model.matrix(["the king", "an apple"], kind="texts"),
    lambda model: model.rank("king", ["man", "zzz", "queen"]),
    lambda model: model.odd_one_out(["king", "man", "apple"]),
    lambda model: model.vocabulary("k", limit=1),
    lambda model: model.synonyms(min_score=0.5),
    lambda model: model.neighbours_batch(["king", "kign", {"vector": np.ones(3)}], k=2),
    lambda model: model.analogy_batch([("man", "king", "woman")]),
    lambda model: model.similarity_batch([("man", "king"), ("man", "zzz")]),
    lambda model: model.vector_batch(["man", ""]),
    lambda model: model.text_vector_batch(["a man", "zzz"]),
    lambda model: model.weat(x=["king", "man"], y=["queen", "woman"], a=["man"], b=["woman"]),
]
PROBES = [
    *(methodcaller(name) for name in ("wefat", "rnd", "mac", "ect", "ripa", "lean", "subspace", "projection")),
    *(methodcaller(name) for name in ("extremes", "direct_bias", "specific_words", "sentiment", "names_sentiment")),
    lambda model: model.indirect_bias("nurse", groups={"f": ("she",), "m": ("he",)}),
    lambda model: model.generate_analogies(k=3),
    lambda model: model.rnsb([("she", "he")], positive=["w1", "w2"], negative=["w3", "w4"]),
    lambda model: model.bias({"groups": {"faith": {"groups": "religion"}}}, {"lean": 0.01}),
]


def test_client_probes_match_local_model(client, bias_model):
    for probe in PROBES:
        assert probe(client.open(bias_model.ref)).model_dump() == probe(bias_model).model_dump()


def test_client_responses_match_local_model(client, royal_model):
    for query in QUERIES:
        assert query(client.open("royal@1")) == query(royal_model)
    assert client.models() == firth.models()
    assert client.describe("royal") == firth.describe("royal")


def test_client_raises_library_errors(client, royal_model, server_url):
    remote = client.open("royal")
    with pytest.raises(firth.UnknownWordError) as caught:
        remote.neighbours("kign")
    assert (caught.value.word, caught.value.model, caught.value.suggestions) == ("kign", "royal@1", ["king"])
    for error, query in [
        (firth.UnknownTextError, lambda: remote.text_vector("zzz")),
        (firth.InputError, lambda: remote.neighbours("king", k=1001)),
        (firth.InputError, lambda: remote.neighbours(vector=[1] * 400_000)),
        (firth.UnknownModelError, lambda: client.open("absent").vector("a")),
        (firth.ServerError, lambda: firth.Client(f"{server_url}/elsewhere", trust_env=False).models()),
    ]:
        with pytest.raises(error):
            query()
    assert "1,000" in remote.neighbours_batch([{"word": "king", "k": 1001}]).items[0].error.detail
    with socket.socket() as unused_socket:
        unused_socket.bind(("127.0.0.1", 0))
        with pytest.raises(firth.ServerError, match="firth serve"):
            firth.Client(f"http://127.0.0.1:{unused_socket.getsockname()[1]}", trust_env=False).models()


def test_concurrent_requests_get_matching_responses(client, noise_model, royal_model):
    cases = [(noise_model, f"w{row}", 1 + row % 20, {"metric": "dot"} if row % 3 else {}) for row in range(150)]
    cases[::7] = [(royal_model, "king", 3, {})] * len(cases[::7])
    with ThreadPoolExecutor(24) as executor:
        responses = executor.map(lambda case: client.open(case[0].ref).neighbours(*case[1:3], **case[3]), cases)
    assert list(responses) == [model.neighbours(word, k, **options) for model, word, k, options in cases]


def test_fast_requests_complete_while_slow_requests_block(client, noise_model, monkeypatch):
    release, blocked, search_exactly = threading.Event(), threading.Semaphore(0), Searcher.search_exactly

    def block_large_search(self, method, queries, k):
        if k > 500:
            blocked.release()
            release.wait(30)
        return search_exactly(self, method, queries, k)

    monkeypatch.setattr(Searcher, "search_exactly", block_large_search)
    remote = client.open("noise")
    with ThreadPoolExecutor(8) as executor:
        slow_futures = [executor.submit(remote.neighbours, "w1", 1000) for _ in range(8)]
        assert blocked.acquire(timeout=30)
        time.sleep(0.2)
        fast_responses = remote.neighbours("w2"), remote.similarity("w1", "w2"), remote.text_vector("w1 w2")
        finished = [future.done() for future in slow_futures]
        release.set()
    assert not any(finished)
    assert fast_responses[0] == noise_model.neighbours("w2")


@pytest.mark.parametrize("options", [{}, {"encoding_format": "float"}, {"dimensions": 3, "user": "someone"}])
def test_openai_client_gets_unit_vectors(openai_client, royal_model, options):
    response = openai_client.embeddings.create(model="royal", input=["The king", "apple", ""], **options)
    assert [item.embedding for item in response.data] == [pytest.approx([0.6, 0.8, 0]), [0, 0, 1], [0, 0, 0]]
    assert (response.model, response.usage.total_tokens, response.data[0].unknown) == ("royal@1", 3, ["The"])
    assert [model.id for model in openai_client.models.list()] == ["royal"]
    assert openai_client.models.retrieve("royal").id == "royal"


@pytest.mark.parametrize(
    ("options", "error", "phrase"),
    [
        ({"input": [[1, 2]]}, openai.BadRequestError, "check_embedding_ctx_length=False"),
        ({"input": [1, 2]}, openai.BadRequestError, "check_embedding_ctx_length=False"),
        ({"input": []}, openai.BadRequestError, "1 to 2,048"),
        ({"input": ["king"] * 2049}, openai.BadRequestError, "2,048"),
        ({"dimensions": 2}, openai.BadRequestError, "firth compress"),
        ({"model": "text-embedding-3-small"}, openai.NotFoundError, "It has: royal"),
    ],
)
def test_openai_client_raises_openai_errors(openai_client, royal_model, options, error, phrase):
    with pytest.raises(error) as caught:
        openai_client.embeddings.create(**{"model": "royal", "input": "king"} | options)
    assert phrase in caught.value.body["message"]
