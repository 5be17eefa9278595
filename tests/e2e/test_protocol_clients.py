"""`RemoteModel.encode`, and Cohere's and Hugging Face's official clients, against a real server."""

import cohere
import httpx
import numpy as np
import pytest
from huggingface_hub import InferenceClient
from huggingface_hub.errors import HfHubHTTPError

import firth
from tests.support.document_models import train_on_documents
from tests.support.live_server import server_url as server_url
from tests.support.static_models import WORDS, save_static_model

# The cosines with "king" are -0.28, none, 0.8, 1, -0.8 and 0.8.
DOCUMENTS = ["queen", "zzz", "man", "the king", "woman", "man"]


@pytest.fixture
def client(server_url):
    with firth.Client(server_url, trust_env=False) as client:
        yield client


def test_remote_encode_equals_local_encode_for_input_over_the_request_limits(client, store, tmp_path, noise_model):
    save_static_model(tmp_path / "static")
    static_model = firth.open(firth.import_vectors(tmp_path / "static", "static").model)
    generator = np.random.default_rng(0)
    texts = [" ".join(generator.choice(WORDS, count)) for count in generator.integers(6, size=2_100)]
    texts += ["king," * 60_000] * 2 + ["," * 300_000] * 2 + ["café \ud800"]
    for local, inputs in (
        (static_model, texts),
        (static_model, "the king"),
        (static_model, []),
        (noise_model, ("w1 w2 w3", "zzz", "w4")),
    ):
        vectors = client.open(local.ref).encode(inputs)
        np.testing.assert_array_equal(vectors, local.encode(inputs), strict=True)
        assert vectors.flags.writeable
    compressed = firth.open(firth.compress("noise", dim=12).model)
    options = {"weighting": "sif", "dimensions": np.int64(4)}
    remote_vectors = client.open(compressed.ref).encode(["w1 w2"], **options)
    np.testing.assert_array_equal(remote_vectors, compressed.encode(["w1 w2"], **options), strict=True)


def test_remote_encode_stays_on_one_version(server_url, royal_model, monkeypatch):
    monkeypatch.setattr("firth.client.MAX_EMBEDDED_TEXTS", 1)
    monkeypatch.setattr("firth_app.api.model_cache._REF_CACHE_TTL_SECONDS", 0)
    hooks = {"response": [lambda _: firth.publish("royal", ["king", "man"], [[0, 0, 1], [1, 0, 0]])]}
    with firth.Client(server_url, trust_env=False, event_hooks=hooks) as client:
        remote = client.open("royal")
        np.testing.assert_array_equal(remote.encode(["king"] * 2), royal_model.encode(["king"] * 2))
        assert remote.encode("king", "mean").tolist() == [0, 0, 1]


def test_remote_encode_adapts_to_a_lower_limit_and_raises_library_errors(client, store, tmp_path, monkeypatch):
    local = train_on_documents(tmp_path, ["blue sky", "red sun", "blue sun"])
    monkeypatch.setattr("firth.queries.cost_limits._MAX_RESPONSE_FLOATS", 2 * local.embeddings.text_dim)
    texts = ["blue", "red sun", "zzz", "sky", "sun"]
    np.testing.assert_array_equal(client.open("m").encode(texts), local.encode(texts))
    with pytest.raises(firth.InputError, match="not ordered by variance"):
        client.open("m").encode(texts[:2], dimensions=2)
    with pytest.raises(firth.UnknownModelError, match="It has: m"):
        client.open("absent").encode(texts)


@pytest.mark.parametrize("client_type", ["Client", "ClientV2"])
def test_cohere_client_reranks(server_url, royal_model, client_type):
    with httpx.Client(trust_env=False) as http_client:
        client = getattr(cohere, client_type)("unused", base_url=server_url, httpx_client=http_client)
        options = {"query": "king", "documents": DOCUMENTS}
        options["request_options"] = {"additional_body_parameters": {"weighting": "mean"}}
        response = client.rerank(model="royal", **options)
        assert [result.index for result in response.results] == [3, 2, 5, 0, 4, 1]
        assert [result.relevance_score for result in response.results] == pytest.approx([1, 0.8, 0.8, 0, 0, 0])
        assert response.meta.warnings == ["These documents have no known token, and score 0: 1."]
        assert client.rerank(model="royal", top_n=2, **options).results == response.results[:2]
        with pytest.raises(cohere.NotFoundError) as caught:
            client.rerank(model="rerank-v3.5", **options)
        assert "It has: royal" in caught.value.body["message"]
        with pytest.raises(cohere.BadRequestError):
            client.rerank(model="royal", query="king", documents=[])


def test_cohere_client_ranks_objects_by_their_fields(server_url, royal_model):
    documents = [{"title": "apple", "text": "king"}, {"title": "king", "text": "apple", "id": "7"}]
    with httpx.Client(trust_env=False) as http_client:
        client = cohere.Client("unused", base_url=server_url, httpx_client=http_client)
        for rank_fields, index in ((None, 0), (["title"], 1)):
            options = {"documents": documents, "rank_fields": rank_fields, "top_n": 1, "return_documents": True}
            [result] = client.rerank(model="royal", query="king", **options).results
            assert (result.index, result.document.model_dump()) == (index, documents[index])


@pytest.mark.parametrize("path", ["", "/embed"])
def test_hugging_face_client_extracts_features(server_url, royal_model, path):
    with InferenceClient(f"{server_url}/v1/models/royal{path}", token="unused") as client:
        texts = ["the king", "zzz"]
        np.testing.assert_array_equal(client.feature_extraction(texts, truncate=True), royal_model.encode(texts))
        np.testing.assert_array_equal(client.feature_extraction("the king"), royal_model.encode(texts[:1]))
        expected = [royal_model.text_vector("the king").vector, [0, 0, 0]]
        np.testing.assert_allclose(client.feature_extraction(texts, normalize=False), expected, rtol=1e-6)
        with pytest.raises(HfHubHTTPError, match="royal@1 has no prompts"):
            client.feature_extraction("king", prompt_name="query")
