"""The routes of document models."""

import pytest
from fastapi.testclient import TestClient

from firth_app.api.main import create_app
from tests.support.document_models import SKY_DOCUMENTS, train_on_documents


@pytest.fixture
def model(tmp_path):
    return train_on_documents(tmp_path, SKY_DOCUMENTS)


@pytest.fixture
def client(model, store):
    with TestClient(create_app(store)) as client:
        yield client


def test_document_routes_match_library(model, client):
    response = client.post("/v1/models/m/documents/similar", json={"text": "Blue sky", "k": 2})
    assert response.json() == model.similar_documents("Blue sky", 2).model_dump()
    page = client.get("/v1/models/m/documents?offset=1&limit=1").json()
    assert page == {
        "model": "m@1",
        "results": [{"id": "2", "fields": {}, "excerpt": SKY_DOCUMENTS[1]}],
        "total": 4,
        "next_offset": 2,
    }


def test_embeddings_route_serves_sparse_text_vectors_within_limits(client, monkeypatch):
    def embed(text, **options):
        return client.post("/v1/embeddings", json={"model": "m", "input": text, **options})

    monkeypatch.setattr("firth.queries.cost_limits._MAX_RESPONSE_FLOATS", 10)
    assert sorted(embed("blue").json()["data"][0]["embedding"]) == [0] * 7 + [1]
    assert "Omit dimensions." in embed("a", dimensions=2).text
    assert "limit is 1." in embed(SKY_DOCUMENTS).text
