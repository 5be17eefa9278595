"""Host header validation, which stops a web page from reading the server through DNS rebinding."""

import pytest
from fastapi.testclient import TestClient

from firth_app.api.main import create_app
from firth_app.api.settings import ServerSettings
from tests.support.problems import assert_problem
from tests.support.requests import KING_URL

FOREIGN_HOST = {"host": "rebound.example:8000"}


@pytest.mark.slow
def test_foreign_host_is_rejected_except_on_health_routes(store, royal_model):
    with TestClient(create_app(store, ServerSettings(required_models=["absent"]))) as client:
        paths = {path.format(ref="royal") for path in client.get("/openapi.json").json()["paths"]}
        paths |= {KING_URL, "/", "/docs", "/openapi.json", "/explorer/main.js", "/metrics", "/unknown"}
        for path in paths - {"/healthz", "/readyz"}:
            for method in ("GET", "POST"):
                response = client.request(method, path, headers=FOREIGN_HOST)
                assert response.status_code == 400, path
                assert "FIRTH_ALLOWED_HOSTS" in response.text
        assert client.get("/healthz", headers=FOREIGN_HOST).status_code == 200
        assert "royal" in client.get("/readyz").text
        assert "royal" not in assert_problem(client.get("/readyz", headers=FOREIGN_HOST), 503, "not_ready")["detail"]
        for hosts in (["localhost", "rebound.example"], ["rebound.example", "localhost"], ["a" * 10_000]):
            assert_problem(client.get(KING_URL, headers=[("host", host) for host in hosts]), 400, "invalid_host")
        assert_problem(
            client.get(KING_URL, headers=FOREIGN_HOST | {"x-forwarded-host": "localhost"}), 400, "invalid_host"
        )


@pytest.mark.parametrize(("allowed_hosts", "status"), [([], 200), (["api.example"], 400)])
def test_server_with_keys_checks_host_only_when_hosts_are_listed(store, royal_model, allowed_hosts, status):
    with TestClient(create_app(store, ServerSettings(api_keys=["key"], allowed_hosts=allowed_hosts))) as client:
        assert client.get(KING_URL, headers=FOREIGN_HOST | {"authorization": "Bearer key"}).status_code == status
