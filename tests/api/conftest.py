"""Fixtures for HTTP tests that run the application in the test process."""

from contextlib import ExitStack

import pytest
from fastapi.testclient import TestClient

from firth_app.api.main import create_app
from firth_app.api.settings import ServerSettings


@pytest.fixture
def create_client(store):
    """A function that starts an application with the given `ServerSettings` fields, and returns its client."""
    with ExitStack() as stack:
        yield lambda **settings: stack.enter_context(TestClient(create_app(store, ServerSettings(**settings))))


@pytest.fixture
def client(create_client):
    """A client of an application with the default settings."""
    return create_client()
