"""The routes of language models."""

from fastapi.testclient import TestClient

from firth_app.api.main import create_app
from firth_store.store import Store
from tests.support.text_models import trigram_model as trigram_model


def test_language_model_routes_match_library(trigram_model):
    with TestClient(create_app(Store(trigram_model.version.store_root))) as client:
        for route, body in (("fill", {"text": "late for ___", "k": 2}), ("probability", {"text": "Late for tea"})):
            expected = getattr(trigram_model, route)(**body).model_dump()
            assert client.post(f"/v1/models/m/{route}", json=body).json() == expected
        assert client.post("/v1/models/m/probability", json={"text": "late " * 5000}).status_code == 422
        assert "It supports: fill" in client.get("/v1/models/m/contexts?word=late").json()["detail"]
