"""API keys, CORS, the rate limit, overload, body limits, logs and metrics."""

import json
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest
from fastapi.testclient import TestClient

from firth.queries.bias.schemas import WeatRequest
from firth.queries.registry import get_spec
from firth_app.api.main import create_app
from firth_app.api.paths import PUBLIC_ROUTES
from firth_app.api.settings import ServerSettings
from tests.support.handlers import patch_handler
from tests.support.problems import assert_problem
from tests.support.requests import KING_URL, WEAT_BODY, make_auth_header, parse_metrics


def test_every_non_public_route_requires_and_documents_a_key(create_client, royal_model):
    client = create_client(api_keys=["first", "second"])
    document = client.get("/openapi.json").json()
    assert document["components"]["securitySchemes"] == {"apiKey": {"type": "http", "scheme": "bearer"}}
    for path, operations in document["paths"].items():
        for method, operation in operations.items():
            response = client.request(method, path.format(ref="royal"))
            assert (response.status_code == 401) == ("security" in operation) == (path not in PUBLIC_ROUTES), path
    invalid_values = ("Bearer firs", "Bearer ", "first", "Basic first")
    for headers in ({}, *({"authorization": value} for value in invalid_values)):
        assert_problem(response := client.get(KING_URL, headers=headers), 401, "invalid_api_key")
        assert response.headers["www-authenticate"] == "Bearer"
    for path in ("/v1/models/royal/neighbors?word=king", "/v1/models/", "/static-offline-docs/%2e%2e/v1/models"):
        assert client.get(path).status_code in {401, 404}
    assert client.post("/v1/embeddings").json()["error"]["code"] == "invalid_api_key"
    for headers in (make_auth_header("first"), {"authorization": "bearer  second"}):
        assert client.get(KING_URL, headers=headers).status_code == 200
    assert client.get("/docs").status_code == client.get("/static-offline-docs/swagger-ui.css").status_code == 200


def test_http_cannot_change_the_store(create_client, store, bias_model):
    def get_mtimes():
        return {path: path.stat().st_mtime_ns for path in store.root.rglob("*")}

    client, before = create_client(), get_mtimes()
    assert client.get("/v1/models/society/bias/audit").status_code == 200
    paths = client.get("/openapi.json").json()["paths"]
    assert {method for operations in paths.values() for method in operations} == {"get", "post"}
    assert client.delete("/v1/models/society").status_code == 405
    assert get_mtimes() == before


def test_cors_allows_only_listed_origins(create_client, royal_model):
    default_response = create_client().get(KING_URL, headers={"origin": "https://a.example"})
    assert "access-control-allow-origin" not in default_response.headers
    client = create_client(cors_origins=["https://A.example:443/"], api_keys=["key"])
    preflight_headers = {"access-control-request-method": "POST", "access-control-request-headers": "authorization"}
    for origin, allowed in (("https://a.example", "https://a.example"), ("https://b.example", None)):
        preflight = client.options(KING_URL, headers={"origin": origin, **preflight_headers})
        responses = [client.get(KING_URL, headers={"origin": origin, **key}) for key in ({}, make_auth_header("key"))]
        for response in (preflight, *responses):
            assert response.headers.get("access-control-allow-origin") == allowed
    assert client.get(KING_URL.replace("royal", "royal@1"), headers=make_auth_header("key")).headers["vary"] == "Origin"


def test_rate_limit_is_per_key_and_covers_invalid_keys(create_client, royal_model):
    client = create_client(api_keys=["a", "b"], rate_limit="2/minute")
    for key, expected in (("a", 200), ("b", 200), ("guess", 401)):
        responses = [client.get(KING_URL, headers=make_auth_header(key)) for _ in range(3)]
        assert [response.status_code for response in responses] == [expected, expected, 429]
        assert responses[-1].headers["retry-after"] in {"29", "30"}
    assert client.get("/readyz").status_code == client.get("/metrics", headers=make_auth_header("a")).status_code == 200


@pytest.fixture
def blocked_probes(monkeypatch):
    started, release, weat = threading.Semaphore(0), threading.Event(), get_spec(WeatRequest).handler
    patch_handler(
        monkeypatch, WeatRequest, lambda *arguments: started.release() or (release.wait(30) and weat(*arguments))
    )
    yield started, release
    release.set()


@pytest.mark.parametrize("settings", [{"max_requests": 2}, {"max_wait_seconds": 0.05}])
def test_overload_returns_503_and_recovers(create_client, royal_model, blocked_probes, settings):
    client, (started, release) = create_client(**settings), blocked_probes
    with ThreadPoolExecutor(2) as threads:
        slow = [threads.submit(client.post, "/v1/models/royal/bias/weat", json=WEAT_BODY) for _ in range(2)]
        assert all(started.acquire(timeout=30) for _ in slow)
        rejected = client.post("/v1/models/royal/bias/weat", json=WEAT_BODY)
        fast_response = client.get(KING_URL)
        health_statuses = [client.get(path).status_code for path in ("/readyz", "/metrics")]
        release.set()
    assert_problem(rejected, 503, "overloaded")
    assert rejected.headers["retry-after"] == "1"
    assert health_statuses == [200, 200]
    assert fast_response.status_code == (503 if "max_requests" in settings else 200)
    assert [future.result().status_code for future in slow] + [client.get(KING_URL).status_code] == [200] * 3


@pytest.mark.parametrize(
    ("route", "body", "status", "phrase"),
    [
        ("rank", {"query": "a", "candidates": [[]] * 300_000}, 413, "500,000 commas and brackets"),
        ("rank", {"query": "a", "candidates": [1] * 400_000}, 422, "400,000 validation errors"),
        ("rank", {"query": "a", "candidates": ["a"] * 10_001}, 422, "limit is 10,000"),
        ("bias/weat", WEAT_BODY | {"permutations": 100_001}, 422, "100000"),
        ("vector/batch", {"queries": ["a"] * 1_001}, 422, "limit is 1,000"),
        ("neighbours/batch", {"queries": [{"exclude": [1] * 100_000}]}, 200, "100,000 validation errors"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_input_over_a_limit_is_rejected_with_a_summary(create_client, royal_model, route, body, status, phrase):
    response = create_client().post(f"/v1/models/royal/{route}", json=body)
    assert response.status_code == status, response.text
    assert phrase in response.text


def test_buffered_body_limit_returns_503(create_client, royal_model, monkeypatch):
    monkeypatch.setattr("firth_app.api.middleware.body_limit._MAX_BUFFERED_BYTES", 100_000)
    client = create_client()
    rejected, *accepted = (
        client.post("/v1/embeddings", json={"model": "royal", "input": "king " * n}) for n in (30_000, 15_000, 15_000)
    )
    assert rejected.status_code == 503
    assert rejected.headers["retry-after"] == "1"
    assert [response.status_code for response in accepted] == [200, 200]


def test_logs_and_metrics_exclude_keys_and_user_text(store, royal_model, capfd, monkeypatch):
    patch_handler(monkeypatch, WeatRequest, lambda _, request: int(request.test))
    app = create_app(store, ServerSettings(api_keys=["k0", "secret-key"]))
    with TestClient(app, headers=make_auth_header("secret-key")) as client:
        assert client.get(KING_URL, headers={"x-request-id": "trace-1"}).headers["x-request-id"] == "trace-1"
        for path in (
            "/v1/models/royal/vector?word=secret",
            "/v1/models/secret/vector?word=a",
            "/v1/models/royal/secret",
            "/secret",
        ):
            assert "secret" not in client.get(path, headers={"x-request-id": "secret words"}).headers["x-request-id"]
        client.get(KING_URL, headers=make_auth_header("secret-guess"))
        failed = client.post("/v1/models/royal/bias/weat", json={"test": "secret"})
        metrics = client.get("/metrics").text
    assert failed.headers["x-request-id"] in assert_problem(failed, 500, "internal_error")["detail"]
    written = capfd.readouterr().err
    assert "secret" not in written + metrics
    lines = [json.loads(line) for line in written.splitlines()]
    requests = [line for line in lines if line["event"] == "request"]
    assert [(line["status"], line["code"], line["model"], line["key"]) for line in requests] == [
        (200, None, "royal@1", 2),
        (404, "unknown_word", "royal@1", 2),
        (404, "unknown_model", None, 2),
        *[(404, "not_found", None, 2)] * 2,
        (401, "invalid_api_key", None, None),
        (500, "internal_error", "royal@1", 2),
    ]
    assert (requests[0]["request_id"], requests[0]["route"]) == ("trace-1", "/v1/models/{ref}/vector")
    assert len({line["request_id"] for line in requests}) == 7
    [error] = [line for line in lines if line["level"] == "error"]
    assert error["error"] == "ValueError"
    assert error["stack"][-1].startswith("api/test_middleware.py:")
    counts = Counter()
    for sample in (sample for sample in parse_metrics(metrics) if sample.name == "firth_requests_total"):
        counts[sample.labels["route"], sample.labels["status"]] += sample.value
    assert counts["other", "404"] == counts["/v1/models/{ref}/vector", "404"] == 2
    assert counts.total() == 7


def test_swagger_ui_references_no_external_host(store):
    with TestClient(create_app(store)) as client:
        page = client.get("/docs").text
    assert '"validatorUrl": null' in page
    assert "://" not in page
