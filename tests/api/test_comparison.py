"""The routes that take several versions, directly and through the client."""

from contextlib import contextmanager

import httpx
import numpy as np
import pytest
from fastapi.testclient import TestClient

import firth
from firth_app.api.main import create_app
from tests.support.comparison_models import ERA_WORDS
from tests.support.comparison_models import era_models as era_models


@contextmanager
def open_test_clients(store):
    """Yield an HTTP client and a `firth.Client` for one in-process server."""

    def forward_request(request):
        headers = dict(request.headers)
        response = http.request(request.method, str(request.url), content=request.content, headers=headers)
        return httpx.Response(response.status_code, content=response.content)

    with TestClient(create_app(store)) as http, firth.Client(transport=httpx.MockTransport(forward_request)) as client:
        yield http, client


def test_server_and_client_match_local_model(era_models, store):
    early, late = era_models
    with open_test_clients(store) as (_, client):
        remote = client.open("early")
        assert remote.compare("late", 3, min_count=20) == early.compare(late, 3, min_count=20)
        assert remote.compare_neighbours(client.open("late"), "w3") == early.compare_neighbours(late, "w3")
        assert remote.path(["late", "early"], "w3") == early.path([late, early], "w3")
        assert remote.translate("early", "w3") == early.translate(early, "w3")
        assert remote.mixed_vector("early", "w3 w4") == early.mixed_vector(early, "w3 w4")
        with pytest.raises(firth.UnknownWordError, match=r"early@1\. Did you mean 'thee'"):
            remote.path("late", "thees")
        with pytest.raises(firth.UnknownWordError, match="late@1"):
            remote.compare_neighbours("late", "thee")
        with pytest.raises(firth.InputError, match="opened by the same client"):
            remote.compare(late)
        with pytest.raises(firth.InputError, match="expected a local model"):
            early.compare(remote)


def test_comparison_routes_validate_other_versions(era_models, store):
    with open_test_clients(store) as (http, _):
        for query, status in [
            ("compare?with=nothing", 404),
            ("compare?with=late&with=early", 422),
            ("compare?with=late&k=201", 422),
            ("compare/path?word=w3" + "&with=late" * 16, 422),
            ("compare/neighbors?with=late&word=w3", 200),
        ]:
            assert http.get(f"/v1/models/early/{query}").status_code == status
        response = http.get("/v1/models/early@1/compare?with=late&bias=false")
        assert "etag" not in response.headers  # `late` may later resolve to another version.


def test_server_rejects_aligning_high_dimensional_versions(store):
    for name, dim in (("wide", 1537), ("wider", 1600), ("medium", 800)):
        firth.publish(name, ERA_WORDS[:4], np.random.default_rng(dim).normal(size=(4, dim)))
    with open_test_clients(store) as (http, _):
        for query, limit in [
            ("wide/compare?with=wider", "1,536"),
            ("wide/compare/neighbours?with=medium&word=w1", "1,536"),
            ("wide/translate?with=wider&word=w1", "1,536"),
            ("medium/compare/path?word=w1" + "&with=medium" * 4, "768"),
        ]:
            assert f"versions of up to {limit}." in http.get(f"/v1/models/{query}").json()["detail"]
        assert http.get("/v1/models/wide/translate?with=wide&word=w1").status_code == 200  # It needs no rotation.
