"""The search routes of collections."""

import orjson
import pytest
from fastapi.testclient import TestClient

import firth
from firth_app.api.main import create_app
from tests.support.record_collections import import_encoder, index_records, make_records


@pytest.fixture
def client(store):
    with TestClient(create_app(store)) as client:
        yield client


@pytest.mark.parametrize("max_inline_seconds", [0, 10**9])
def test_search_routes_return_the_same_json_as_the_library(store, tmp_path, client, monkeypatch, max_inline_seconds):
    monkeypatch.setattr("firth_app.api.batcher.MAX_INLINE_SECONDS", max_inline_seconds)
    monkeypatch.setattr("firth.queries.documents.handlers._ROWS_PER_FILTER_COST", 0.2)  # The filter is prefetched.
    records = [*make_records(12, long_every=5), {"id": "only text", "text": 'A "king" {}\n'}]
    shop = index_records(import_encoder(store.root, tmp_path / "encoder"), records)
    points = [{"id": 1, "vector": [1, 0], "size": 2.5}, {"id": 2, "vector": [1, 1]}]
    points = firth.index(points, "points", vector_field="vector", field="size")
    for model, query in [
        (shop, {"text": "the king", "k": 20}),
        (shop, {"text": "the king", "mode": "dense", "filter": {"year": {"$gte": 1995}}}),
        (shop, {"id": "r0"}),
        (points, {"vector": [0, 1]}),
    ]:
        expected = model.search(**query)
        assert expected.results
        for path in ("search", "documents/similar"):
            response = client.post(f"/v1/models/{model.ref}/{path}", json=query)
            assert response.content == orjson.dumps(expected.model_dump())
        response = client.post(f"/v1/models/{model.ref}/search/batch", json={"queries": [query, {"id": "absent"}]})
        assert response.json() == model.search_batch([query, {"id": "absent"}]).model_dump()
