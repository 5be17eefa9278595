"""The map route."""

from fastapi.testclient import TestClient

from firth_app.api.main import create_app
from tests.support.comparison_models import clustered_model as clustered_model


def test_map_route_matches_library_and_rejects_invalid_requests(clustered_model, store):
    with TestClient(create_app(store)) as http:
        response = http.post("/v1/models/blobs/map", json={"word": "g0w1"})
        assert response.json() == clustered_model.map("g0w1").model_dump()
        assert "g0w1" in http.post("/v1/models/blobs/map", json={"word": "g0w1x"}).json()["suggestions"]
        for body, phrase in [
            ({"word": "g0w1", "most_frequent": 5}, "only one of"),
            ({"words": ["?"]}, "knows none"),
            ({"most_frequent": 5001}, "limit is 5,000"),
            ({"words": clustered_model.words, "k": 100}, "limit is 5,000"),
        ]:
            response = http.post("/v1/models/blobs/map", json=body)
            assert response.status_code == 422
            assert phrase in response.text
