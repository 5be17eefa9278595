"""The query routes: results, errors, and the fast path."""

import itertools
import json
import shutil
import time

import numpy as np
import pytest
from fastapi.testclient import TestClient

import firth
from firth.queries.registry import list_specs
from firth_app.api.batcher import SearchBatcher
from firth_app.api.main import create_app
from firth_app.api.protocols.openai import EmbeddingsRequest
from tests.support.helpers import assert_hits, find_nearest_with_numpy
from tests.support.problems import assert_problem

JSON_HEADERS = {"content-type": "application/json"}


@pytest.mark.parametrize(("max_inline_seconds", "is_inline"), [(0, False), (10**9, True)])
@pytest.mark.slow
def test_neighbours_and_analogies_match_brute_force(client, noise_model, monkeypatch, max_inline_seconds, is_inline):
    scheduler, submit, submissions = client.app.state.scheduler, SearchBatcher.submit, []
    monkeypatch.setattr("firth_app.api.batcher.MAX_INLINE_SECONDS", max_inline_seconds)
    monkeypatch.setattr(
        SearchBatcher, "submit", lambda *arguments: submissions.append(arguments[0]) or submit(*arguments)
    )
    words, vectors = noise_model.words, noise_model.vectors
    unit_vectors = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    for rows in np.random.default_rng(1).choice(len(words), (30, 3), replace=False):
        a, b, c = (words[row] for row in rows)
        body = client.get("/v1/models/noise/neighbours", params={"word": a}).json()
        assert (body["model"], body["exact"]) == ("noise@1", True)
        assert_hits(body["results"], find_nearest_with_numpy(words, vectors, vectors[rows[0]], 10, {a}))

        query = unit_vectors[rows[1]] - unit_vectors[rows[0]] + unit_vectors[rows[2]]
        body = client.get("/v1/models/noise/analogy", params={"a": a, "b": b, "c": c, "k": 7}).json()
        assert_hits(body["results"], find_nearest_with_numpy(words, vectors, query, 7, {a, b, c}))
        assert_hits([body["unrestricted"]], find_nearest_with_numpy(words, vectors, query, 1))
        summed = client.post("/v1/models/noise/neighbors", json={"positive": [b, c], "negative": [a], "k": 7}).json()
        assert summed["results"] == body["results"]
        by_vector = client.post("/v1/models/noise/neighbours", json={"vector": query.tolist()}).json()
        assert_hits(by_vector["results"], find_nearest_with_numpy(words, vectors, query, 10))
    assert [batcher is scheduler._fast_searches for batcher in submissions] == [is_inline] * 120
    assert any(batcher.pool._threads for batcher in submissions) != is_inline


def test_routes_match_library_results(client, royal_model):
    lists = {"x": ["king", "man"], "y": ["queen", "woman", "gone"], "a": ["man"], "b": ["woman"]}
    for response, expected in [
        (client.get("/v1/models"), firth.models()),
        (client.get("/v1/models/royal@1"), firth.describe("royal@1")),
        (client.get("/v1/models/royal/vector", params={"word": "km/h"}), royal_model.vector("km/h")),
        (client.get("/v1/models/royal/similarity?a=King&b=queen"), royal_model.similarity("King", "queen")),
        (client.get("/v1/models/royal/neighbors?word=king"), royal_model.neighbours("king")),
        (client.post("/v1/models/royal/bias/weat", json=lists), royal_model.weat(**lists)),
    ]:
        assert response.json() == expected.model_dump(mode="json")
    listing = client.get("/v1/models").json()
    assert (listing["object"], listing["data"][0]["id"], listing["data"][0]["object"]) == ("list", "royal", "model")


def test_unknown_word_returns_404_with_suggestions(client, royal_model):
    body = assert_problem(client.get("/v1/models/royal/analogy?a=man&b=kign&c=woman"), 404, "unknown_word")
    assert (body["word"], body["suggestions"], body["model"]) == ("kign", ["king"], "royal@1")


@pytest.mark.parametrize(
    ("path", "status", "code"),
    [
        ("/v1/models/absent/vector?word=a", 404, "unknown_model"),
        ("/v1/models/royal@9", 404, "unknown_model"),
        ("/v1/models/%2e%2e", 422, "invalid_input"),
        ("/v1/models/a%00b/vector?word=a", 422, "invalid_input"),
        ("/v1/models/royal/vector?word=%00%ff", 404, "unknown_word"),
        ("/v1/models/royal/vector?word=king&word=man", 422, "invalid_input"),
        ("/v1/models/royal/vector", 422, "invalid_input"),
        ("/v1/models/royal/vector?word=" + "a" * 1001, 422, "invalid_input"),
        ("/v1/models/royal/neighbours?word=king&k=0", 422, "invalid_input"),
        ("/v1/models/royal/neighbours?word=king&k=1001", 422, "invalid_input"),
        ("/v1/models/royal/bias/weat", 405, "method_not_allowed"),
        ("/nowhere", 404, "not_found"),
    ],
    ids=lambda value: str(value)[:50],
)
def test_invalid_url_returns_problem(client, royal_model, path, status, code):
    assert_problem(client.get(path), status, code)


@pytest.mark.parametrize("route", ["neighbours", "bias/weat"])
@pytest.mark.parametrize(
    "body",
    [
        *(b"", b"{", b"[]", b"{}", b"null", b"\xff", b"[" * 100_000),
        *(b'{"vector": [NaN, 0, 1]}', b'{"vector": [1e999, 0, 1]}', b'{"vector": [1, 2]}', b'{"vector": []}'),
        *(b'{"vector": [1, 0, 1%b]}' % (b"0" * 400), b'{"k": 1%b}' % (b"0" * 5000)),
        *(b'{"word": "\\ud800"}', b'{"\\ud800": 1}', b'{"test": "\\ud800"}', b'{"positve": ["king"]}'),
        json.dumps({"positive": ["king"] * 1001, "x": ["king"] * 1001}).encode(),
    ],
    ids=lambda value: repr(value[:30]),
)
def test_malformed_body_returns_client_error(client, royal_model, route, body):
    response = client.post(f"/v1/models/royal/{route}", content=body, headers=JSON_HEADERS)
    assert response.status_code in {400, 422}
    assert response.headers["content-type"] == "application/problem+json"


def test_form_body_error_names_json_content_type(client, royal_model):
    response = client.post("/v1/models/royal/neighbours", data={"word": "king"})
    assert "Content-Type: application/json" in assert_problem(response, 422, "invalid_input")["detail"]


@pytest.mark.parametrize("body", [b" " * 2**21, iter([b" " * 2**20] * 2)], ids=["declared", "chunked"])
def test_oversized_body_returns_413(client, royal_model, body):
    assert_problem(client.post("/v1/models/royal/neighbours", content=body), 413, "too_large")


def test_new_versions_and_aliases_are_served_after_cache_ttl(client, store):
    def get_served_vector():
        time.sleep(0.051)  # longer than the REF cache's TTL
        body = client.get("/v1/models/m/vector?word=a").json()
        return body["model"], body["vector"]

    assert client.get("/healthz").status_code == 200
    assert_problem(client.get("/readyz"), 503, "not_ready")
    firth.publish("m", ["a"], [[1]])
    assert client.get("/readyz").status_code == 200
    assert get_served_vector() == ("m@1", [1])
    firth.publish("m", ["a"], [[2]])
    assert get_served_vector() == ("m@2", [2])
    store.set_alias("m@1", "prod")
    assert get_served_vector() == ("m@1", [1])
    shutil.rmtree(store.root)
    firth.publish("m", ["a"], [[3]])
    assert get_served_vector() == ("m@1", [3])


def test_damaged_version_returns_503_and_others_are_served(client, royal_model, noise_model, store):
    (noise_model.version.directory / "vectors.npy").unlink()
    response = client.get("/v1/models/noise/vector?word=w1")
    assert str(store.root) not in assert_problem(response, 503, "damaged_version")["detail"]
    assert [model["id"] for model in client.get("/v1/models").json()["data"]] == ["royal"]
    assert client.get("/readyz").status_code == 200


@pytest.mark.parametrize(
    "query",
    [
        *("word=king", "word=King&k=2&exact=true", "word=km%2Fh", "word=New+York", "word=king&&k=1&", "word=kign"),
        *("word=king&exclude=man", "word=king&exclude=man&exclude=Apple", "word=man&word=king", "word", "k=x"),
        *("word=king&limit=3", "word=king&min_score=nan", "word==&k=1", "word=king&k=1001"),
    ],
)
def test_fast_path_matches_fastapi(client, royal_model, store, query, monkeypatch):
    monkeypatch.setattr("firth_app.api.main.FastPathMiddleware", lambda app, _: app)
    fastapi_only_app = create_app(store)
    path, headers = f"/v1/models/royal/neighbours?{query}", {"x-request-id": "same"}
    actual, expected = client.get(path, headers=headers), TestClient(fastapi_only_app).get(path, headers=headers)
    assert (actual.status_code, actual.content) == (expected.status_code, expected.content)
    assert actual.headers == expected.headers


@pytest.mark.slow
@pytest.mark.exhaustive
def test_edge_case_values_in_any_body_field_cause_no_server_error(client, royal_model):
    values = [None, True, -1, 10**30, 1e308, "", "\ud800", "king", [], [[]], [None], ["king"] * 3, [1e308] * 3, {}]
    values += [{"king": 1e308}, {"k": 10**30}, [{"word": "\ud800"}], [{"\ud800": 1}], [["king", 1e-320]]]
    valid_fields = {"a": "man", "c": "woman", "queries": ["king"], "model": "royal"}
    valid_fields |= dict.fromkeys(("word", "b", "text", "query", "input"), "king")
    valid_fields |= dict.fromkeys(("rows", "candidates", "words"), ("king", "man", "apple"))
    specs = [spec for spec in list_specs() if "POST" in spec.methods and spec.tag != "comparison"]
    request_types = {f"/v1/models/royal/{spec.path}": spec.request_type for spec in specs}
    successful_paths = set()
    for path, request_type in (request_types | {"/v1/embeddings": EmbeddingsRequest}).items():
        base = {name: valid_fields[name] for name, field in request_type.model_fields.items() if field.is_required()}
        for name, value in itertools.product(request_type.model_fields, values):
            needs_word = path.endswith("neighbours") and name not in ("vector", "text", "positive")
            content = json.dumps(base | ({"word": "king"} if needs_word else {}) | {name: value})
            response = client.post(path, content=content, headers=JSON_HEADERS)
            assert response.status_code in {200, 400, 404, 422}, (path, content)
            if response.status_code == 200:
                successful_paths.add(path.removeprefix("/v1/models/royal/"))
                if not path.endswith("batch"):  # A batch item has a null `answer` or `error`.
                    assert "null" not in response.text, (path, content)  # JSON has null for NaN.
    assert successful_paths >= {"neighbours", "analogy", "rank", "text/vector", "map", "vector/batch", "/v1/embeddings"}


PROBE_SPECS = [spec for spec in list_specs() if spec.path.startswith("bias/") and "POST" in spec.methods]
PROBE_FIELDS = {
    "bias/weat": {"x": ["nurse", "teacher"], "y": ["engineer", "soldier"], "a": ["she"], "b": ["he"]},
    "bias/indirect": {"word": "nurse"},
    "bias/audit": {"texts": ["Italian food", "Mexican food"]},
}


@pytest.mark.slow
@pytest.mark.exhaustive
def test_edge_case_values_in_any_probe_field_cause_no_server_error(client, bias_model):
    """The model of the previous test lacks the probes' words, so it rejects their requests before any computation."""
    values = [None, 1e308, 1e-320, 2, "\ud800", "she", [], [[]], ["she"] * 3, {}, [["she", "she"]], [["she", "\ud800"]]]
    values += [{"a": [], "b": []}, {"\ud800": ["she"], "b": ["he"]}, {"she": 1e9, "he": 1e-320, "w1": 0, "w2": 0}]
    values += [{"x": {}}, {"x": {"groups": {"a": [], "b": []}}}, ["a" * 1001], ["..."]]
    assert len(PROBE_SPECS) >= 18
    for spec in PROBE_SPECS:
        path, base, statuses = f"/v1/models/{bias_model.ref}/{spec.path}", PROBE_FIELDS.get(spec.path, {}), set()
        for name, value in itertools.product(spec.request_type.model_fields, values):
            content = json.dumps(base | {name: value})
            response = client.post(path, content=content, headers=JSON_HEADERS)
            assert response.status_code in {200, 422}, (path, content)
            statuses.add(response.status_code)
            if response.status_code == 200:
                spec.response_type.model_validate_json(response.content)  # A NaN, serialised as null, fails this.
        assert statuses == {200, 422}, path
