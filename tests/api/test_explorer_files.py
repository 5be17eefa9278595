"""The explorer's static files."""

from fastapi.testclient import TestClient

from firth_app.api.main import create_app
from firth_app.api.settings import ServerSettings


def test_static_files_need_no_api_key_and_have_strict_csp(store):
    client = TestClient(create_app(store, ServerSettings(api_keys=["a-key-for-the-explorer"])))
    for path in ("/", "/explorer/main.js"):
        response = client.get(path)
        assert response.status_code == 200
        policy = dict(part.split(maxsplit=1) for part in response.headers["content-security-policy"].split("; "))
        assert policy["default-src"] == "'none'"
        assert set(policy.values()) == {"'none'", "'self'", "'script'"}
    assert client.get("/explorer/%2e%2e/index.html").status_code == 404  # It exists, outside the mounted directory.
    assert client.get("/v1/models").status_code == 401
