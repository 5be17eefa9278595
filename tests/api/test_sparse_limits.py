"""Size limits of queries on sparse vectors."""

import pytest
from fastapi.testclient import TestClient

import firth
from firth_app.api.main import create_app
from firth_store.store import Store
from tests.support.sparse_models import WORDS
from tests.support.sparse_models import sparse_and_dense as sparse_and_dense


def test_oversized_sparse_requests_are_rejected(sparse_and_dense, monkeypatch):
    model = sparse_and_dense[0]
    monkeypatch.setattr("firth.queries.cost_limits._MAX_RESPONSE_FLOATS", 10 * model.dim)
    monkeypatch.setattr("firth.queries.cost_limits.MAX_QUERY_SECONDS", 0.02)
    with TestClient(create_app(Store(model.version.store_root))) as client:
        assert client.get("/v1/models/m/explain?a=w1&b=w2").json() == model.explain("w1", "w2").model_dump()
        for route in ("vector/batch", "text/vector/batch", "neighbours/batch"):
            assert client.post(f"/v1/models/m/{route}", json={"queries": WORDS[:10]}).status_code == 200
            response = client.post(f"/v1/models/m/{route}", json={"queries": WORDS})
            assert response.status_code == 422
            assert "server's limit" in response.text
    monkeypatch.setattr("firth_store.sparse._MAX_QUERY_VALUES", 100)
    with pytest.raises(firth.InputError, match="limit for one query"):
        model.matrix(WORDS)
