"""The options, errors and guards of the embedding and rerank protocols. Their official clients are tested in e2e/."""

import json
import threading

import numpy as np
import pytest

import firth
from firth.algorithms.piece_encoder import PieceEncoder
from tests.support.problems import assert_problem
from tests.support.requests import make_auth_header, parse_metrics
from tests.support.static_models import save_static_model

COHERE_BODY = {"model": "royal", "query": "king", "documents": ["man"]}
BODIES = {
    "/v1/embeddings": {"model": "royal", "input": "king"},
    "/v1/rerank": COHERE_BODY,
    "/v2/rerank": COHERE_BODY,
    "/v1/models/{ref}": {"inputs": "king"},
    "/v1/models/{ref}/embed": {"inputs": "king"},
    "/v1/models/{ref}/rerank": {"query": "king", "texts": ["man"]},
}


@pytest.fixture
def static_oracle(store, tmp_path):
    """model2vec's model, which is imported as "static". It keeps 8 tokens of a text."""
    oracle = save_static_model(tmp_path / "static", max_length=8, normalize=False)
    firth.import_vectors(tmp_path / "static", "static")
    return oracle


def post_json(client, path, body, content_type="application/json", **headers):
    return client.post(path, content=json.dumps(body), headers={"content-type": content_type, **headers})


def get_error_message(route, response):
    """Return the message from the field in which the route's protocol has it."""
    if route == "/v1/embeddings":
        return response.json()["error"]["message"]
    return response.json()["error" if "{ref}" in route else "message"]


def test_every_guard_covers_every_protocol(create_client, royal_model):
    client = create_client(api_keys=list("012345"), allowed_hosts=["testserver"], rate_limit="3/hour")
    for key, (route, body) in enumerate(BODIES.items()):
        path, headers = route.format(ref="royal"), make_auth_header(str(key))
        for length, extra_headers, status, phrase in (
            (2 << 20, {}, 200, None),
            (8 << 20, {}, 413, "limit is 8,388,608"),
            (0, {"host": "other.example"}, 400, "Host header"),
            (0, {}, 200, None),
            (0, {}, 429, "3 requests per hour"),
        ):
            response = post_json(client, path, body | {"padding": " " * length}, **headers, **extra_headers)
            assert response.status_code == status, route
            assert phrase is None or phrase in get_error_message(route, response)
        response = client.post(path, json=body)  # Requests without a key share one rate limit.
        assert response.status_code == (401 if key < 3 else 429)
    samples = parse_metrics(client.get("/metrics", headers=headers).text)
    labels = [sample.labels for sample in samples if sample.name == "firth_requests_total"]
    assert {label["route"] for label in labels if label["model"] == "royal@1"} == BODIES.keys()


def test_fast_path_equals_fastapi(client, royal_model):
    for route, body in BODIES.items():
        path = route.format(ref="royal")
        fast, slow = (post_json(client, path, body, f"application/json{suffix}") for suffix in ("", "; charset=utf-8"))
        assert fast.status_code == slow.status_code == 200
        assert fast.text.split('"model"')[-1] == slow.text.split('"model"')[-1]  # Cohere's random id comes first.
    assert_problem(client.get("/v1/models/absent"), 404, "unknown_model")  # Only POST is TEI's on this path.


def test_edge_case_values_cause_no_server_error(client, royal_model):
    values = [None, -1, 10**30, "", "\ud800", [], [None], ["\ud800"], [{"text": "\ud800"}], [{"text": 10**30}], {}]
    options = {"return_documents": True, "return_text": True}
    names = ["query", "input", "inputs", "texts", "documents", "top_n", "rank_fields", "max_tokens_per_doc"]
    for route in ("/v1/embeddings", "/v1/rerank", "/v1/models/{ref}/embed", "/v1/models/{ref}/rerank"):
        for name in [*(names if route == "/v1/rerank" else BODIES[route]), "dimensions", "prompt_name"]:
            for value in values:
                response = post_json(client, route.format(ref="royal"), BODIES[route] | options | {name: value})
                assert response.status_code in {200, 400, 404, 422}, (route, name, value)


def test_tei_rerank_scores_and_texts(client, royal_model):
    def rerank(query="king", **options):
        body = {"query": query, "texts": ["zzz", "queen", "man"], "weighting": "mean", **options}
        return [tuple(rank.values()) for rank in client.post("/v1/models/royal/rerank", json=body).json()]

    assert rerank(return_text=True) == [(2, pytest.approx(0.8), "man"), (1, 0, "queen"), (0, 0, "zzz")]
    assert rerank(raw_scores=True) == [(2, pytest.approx(0.8)), (1, pytest.approx(-0.28)), (0, -1)]
    assert rerank("zzz") == [(1, 0), (2, 0), (0, 0)]


def test_cohere_truncates_documents_and_rejects_objects_without_text(client, royal_model):
    body = COHERE_BODY | {"documents": [" king  man apple apple"], "weighting": "mean", "max_tokens_per_doc": 2}
    [result] = client.post("/v2/rerank", json=body).json()["results"]
    assert result["relevance_score"] == pytest.approx(29 / 5 / 34**0.5)  # the cosine of (3, 4) and (3, 5)
    response = client.post("/v1/rerank", json=COHERE_BODY | {"documents": ["man", {"title": "king"}]})
    assert response.status_code == 400
    assert "documents.1 has no value in the fields ['text']" in response.json()["message"]


def test_tei_truncation_and_normalisation_follow_the_static_model(client, static_oracle):
    def embed(text, **options):
        return client.post("/v1/models/static/embed", json={"inputs": [text], **options})

    short, long = "a " * 8, "a " * 8 + "king"
    np.testing.assert_array_equal(np.float32(embed(long, normalize=False).json()), static_oracle.encode([long]))
    for options in ({"truncate": False}, {"truncation_direction": "Left"}):
        assert embed(short, **options).json() == embed(long).json()
        response = embed(long, **options)
        assert (response.status_code, response.json()["error_type"]) == (422, "Validation")
        assert "8 tokens" in response.json()["error"]


def test_static_vectors_and_usage_are_the_same_in_every_thread_pool(client, static_oracle, monkeypatch):
    texts, token_count = ["dishwasher", "", "☃", "a " * 20], 3 + 0 + 0 + 8
    expected = static_oracle.encode(texts, normalize=True)
    threads, encode = [], PieceEncoder.encode
    client.post("/v1/embeddings", json={"model": "static", "input": "king"})
    monkeypatch.setattr(
        PieceEncoder, "encode", lambda *arguments: threads.append(threading.current_thread()) or encode(*arguments)
    )
    for repeat_count in (1, 50, 500):
        response = client.post("/v1/embeddings", json={"model": "static", "input": texts * repeat_count}).json()
        assert response["usage"]["prompt_tokens"] == token_count * repeat_count
        assert [item["zero_vector"] for item in response["data"]] == [False, True, True, False] * repeat_count
        vectors = [item["embedding"] for item in response["data"]]
        assert vectors == vectors[:4] * repeat_count
        np.testing.assert_allclose(vectors[:4], expected, atol=1e-6)
    assert len(set(threads)) == 3
    assert threads[0] is client.portal.call(threading.current_thread)
