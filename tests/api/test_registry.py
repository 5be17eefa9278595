"""A query that is declared once reaches the routes, the fast path, the scheduler, the client and the local model."""

import threading

import pytest
from fastapi import APIRouter
from fastapi.testclient import TestClient
from pydantic import Field

import firth
from firth.core.embeddings import Embeddings
from firth.core.requests import QueryRequest
from firth.core.responses import QueryResponse
from firth.queries import registry
from firth.queries.cost_limits import LARGE_COST
from firth_app.api.main import create_app
from tests.support.problems import assert_problem

PATH = "/v1/models/royal/word/count"


class CountRequest(QueryRequest):
    prefix: str = Field(min_length=1)


class CountResponse(QueryResponse):
    count: int


@pytest.fixture
def register_count_query(monkeypatch, royal_model):
    """A function that registers a query for this test only, and returns the threads in which its handler has run."""
    registry.list_specs()  # Register the built-in queries first, or they would be lost with the copy.
    monkeypatch.setattr(registry, "_SPECS", dict(registry._SPECS))

    def register(methods, **options):
        threads = []

        @registry.register_query("word/count", methods, tag="words", **options)
        def count_prefixed_words(embeddings: Embeddings, request: CountRequest) -> CountResponse:
            """Count the words that start with a prefix.

            This paragraph is not published.
            """
            threads.append(threading.current_thread().name)
            return CountResponse(model=embeddings.ref, count=len(embeddings.words.find_prefix_rows(request.prefix)))

        return threads

    return register


def connect(http_client):
    """Return a Firth client that sends its requests to the application of `http_client`."""
    client = firth.Client()
    client.close()
    client._http = http_client
    return client


@pytest.mark.slow
def test_declared_query_is_served_documented_and_callable(register_count_query, create_client, royal_model):
    register_count_query(["GET", "POST"])
    client, expected = create_client(), CountResponse(model="royal@1", count=2)
    assert client.get(PATH, params={"prefix": "k"}).json() == expected.model_dump()
    assert client.post(PATH, json={"prefix": "k"}).json() == expected.model_dump()
    assert_problem(client.get(PATH, params={"prefix": ""}), 422, "invalid_input")
    for model in (royal_model, connect(client).open("royal")):
        assert model.execute(CountRequest(prefix="k"), CountResponse) == expected

    operations = client.get("/openapi.json").json()["paths"]["/v1/models/{ref}/word/count"]
    assert operations["get"]["operationId"] == "count_prefixed_words"
    assert operations["post"]["operationId"] == "count_prefixed_words_post"
    assert operations["get"]["description"] == "Count the words that start with a prefix."


@pytest.mark.slow
def test_example_does_not_change_http_method(register_count_query, create_client):
    register_count_query(["GET"], examples={"one letter": {"prefix": "k"}})
    client = create_client()
    assert client.get(PATH, params={"prefix": "k"}).json()["count"] == 2
    assert_problem(client.post(PATH, json={"prefix": "k"}), 405, "method_not_allowed")
    assert connect(client).open("royal").execute(CountRequest(prefix="k"), CountResponse).count == 2

    operations = client.get("/openapi.json").json()["paths"]["/v1/models/{ref}/word/count"]
    assert list(operations) == ["get"]
    assert operations["get"]["parameters"][1]["examples"] == {"k": {"value": "k"}}


def test_fast_path_and_scheduler_follow_declared_cost_and_limits(register_count_query, store, royal_model, monkeypatch):
    def check_limits(embeddings, request):
        if request.prefix == "km":
            raise firth.InputError("Too expensive.")

    threads = register_count_query(
        ["GET"], cost=lambda _, request: LARGE_COST if request.prefix == "q" else 0, check_limits=check_limits
    )
    # With no FastAPI routes, only the fast path can serve a query.
    monkeypatch.setattr("firth_app.api.routes.queries.create_query_router", lambda *_: APIRouter())
    with TestClient(create_app(store)) as client:
        event_loop_thread = client.portal.call(threading.current_thread).name
        assert [client.get(PATH, params={"prefix": prefix}).json()["count"] for prefix in "kq"] == [2, 1]
        assert [thread == event_loop_thread for thread in threads] == [True, False]
        assert_problem(client.get(PATH, params={"prefix": "km"}), 422, "invalid_input")
    assert royal_model.execute(CountRequest(prefix="km"), CountResponse).count == 1  # The limits are a server's only.
