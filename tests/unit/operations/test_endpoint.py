"""The client of OpenAI-compatible embedding services."""

import logging
import socket
import ssl
import time
import traceback
from email.utils import formatdate
from functools import partial
from types import SimpleNamespace

import httpx
import numpy as np
import pytest

import firth
from firth.operations.external import transport
from firth.operations.external.api_keys import read_api_key
from tests.support.mock_embedding_service import encode_randomly, serve_embeddings

TEXTS = [f"text {number}" for number in range(100)]
KEY = "sk-0123456789abcdef"


@pytest.fixture(autouse=True)
def delays(monkeypatch):
    """Record the retry delays instead of sleeping, and isolate the tests from the environment's keys."""
    for name in ("FIRTH_ENDPOINT_API_KEY", "OPENAI_API_KEY", "OPENAI_BASE_URL"):
        monkeypatch.delenv(name, raising=False)
    recorded = []
    monkeypatch.setattr(transport, "time", SimpleNamespace(sleep=recorded.append, time=time.time))
    # Loading the certificate bundle would take most of each test's time.
    monkeypatch.setattr(httpx, "Client", partial(httpx.Client, verify=ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)))
    return recorded


def list_batch_sizes(server):
    return [len(request.body["input"]) for request in server.requests]


@pytest.mark.parametrize(
    ("typed", "route"),
    [
        *((path, "/v1/embeddings") for path in ("", "/", "/v1", "/v1/", "/v1/embeddings", "/v1/embeddings/ ")),
        ("", "/embeddings"),
        ("/v1beta/openai/", "/v1beta/openai/embeddings"),
        ("/prefix", "/prefix/v1/embeddings"),
        ("/deployments/a?api-version=1", "/deployments/a/embeddings?api-version=1"),
    ],
)
def test_url_forms_reach_the_route_and_vectors_follow_the_indices(typed, route):
    with serve_embeddings(lambda request: None if request.path == route else request.send_json(404, {})) as server:
        vectors = firth.Endpoint(server.url.removeprefix("http://") + typed, "m", batch_size=60)(TEXTS)
    np.testing.assert_array_equal(vectors, encode_randomly(TEXTS))
    assert list_batch_sizes(server)[-3:] == [1, 60, 39]
    assert len(server.requests) <= 4


@pytest.mark.parametrize(
    ("url", "options", "message"),
    [
        ("service.invalid/v1", {}, "must start with http"),
        ("http://127.0.0.1:port", {}, "malformed"),
        (f"http://user:{KEY}@127.0.0.1", {}, "contains credentials"),
        ("http://127.0.0.1", {"timeout": float("nan")}, "`timeout` is nan"),
        ("http://127.0.0.1", {"batch_size": 0}, "`batch_size` 0"),
    ],
)
def test_invalid_arguments_are_rejected(url, options, message):
    with pytest.raises(firth.InputError, match=message) as error:
        firth.Endpoint(url, "m", **options)
    assert KEY not in str(error.value)


@pytest.mark.parametrize("status", [400, 413, 422])
def test_rejected_batches_are_halved_and_the_size_is_kept(status):
    def respond(request):
        return request.send_json(status, {"message": "batch size"}) if len(request.body["input"]) > 32 else None

    with serve_embeddings(respond) as server:
        np.testing.assert_array_equal(firth.Endpoint(server.url, "m", batch_size=64)(TEXTS), encode_randomly(TEXTS))
    assert list_batch_sizes(server) == [1, 64, 32, 32, 32, 3]


def test_floats_are_requested_if_base64_is_rejected():
    def respond(request):
        return request.send_json(422, {"detail": "no encoding_format"}) if "encoding_format" in request.body else None

    with serve_embeddings(respond) as server:
        np.testing.assert_array_equal(firth.Endpoint(server.url, "m")(TEXTS), encode_randomly(TEXTS))
    assert list_batch_sizes(server) == [1, 1, 99]


def test_retries_follow_the_headers_and_otherwise_back_off(delays):
    script = [
        (408, {}),
        (409, {}),
        (429, {"retry-after-ms": "250", "retry-after": "9"}),
        (503, {"retry-after": "3"}),
        (500, {"retry-after": formatdate(time.time() + 50, usegmt=True)}),
        (502, {"retry-after": "soon"}),
        (400, {"x-should-retry": "true", "retry-after": "0"}),
        None,  # The connection closes without a response.
    ]

    def respond(request):
        if not script:
            return None
        return request.send_json(step[0], {}, step[1]) if (step := script.pop(0)) else True

    with serve_embeddings(respond) as server:
        np.testing.assert_array_equal(firth.Endpoint(server.url, "m", retries=8)(["a"]), encode_randomly(["a"]))
    bounds = [(0.375, 0.5), (0.75, 1), (0.25, 0.25), (3, 3), (30, 50), (6, 8), (0, 0), (6, 8)]
    assert [low <= delay <= high for delay, (low, high) in zip(delays, bounds, strict=True)] == [True] * 8


@pytest.mark.parametrize(
    ("status", "headers", "error_type", "message", "request_count"),
    [
        (500, {}, firth.ServerError, "500 Internal Server Error: 'cause'. Stopped after attempt 5", 5),
        (429, {}, firth.BusyError, "429 Too Many Requests", 5),
        (429, {"retry-after": "3600"}, firth.BusyError, "wait of 3,600 s", 1),
        (500, {"x-should-retry": "false"}, firth.ServerError, "500", 1),
        (400, {}, firth.ServerError, "'cause'. The model was 'm'", 1),
        (401, {}, firth.ServerError, "No key was sent: set FIRTH_ENDPOINT_API_KEY", 1),
        (404, {}, firth.ServerError, "Check the URL, and the model name 'm'", 1),
        (307, {"location": "/v1/embeddings"}, firth.ServerError, "redirects more than 3 times", 4),
    ],
)
def test_failures_have_clear_errors(status, headers, error_type, message, request_count):
    with (
        serve_embeddings(lambda request: request.send_json(status, {"error": {"message": "cause"}}, headers)) as server,
        pytest.raises(error_type, match=message),
    ):
        firth.Endpoint(f"{server.url}/v1", "m")(TEXTS)
    assert len(server.requests) == request_count


def test_refused_connection_fails_without_retries(delays):
    with socket.socket() as bound:
        bound.bind(("127.0.0.1", 0))
        with pytest.raises(firth.ServerError, match="that the service is running"):
            firth.Endpoint(f"127.0.0.1:{bound.getsockname()[1]}", "m")(TEXTS)
    assert delays == []


@pytest.mark.parametrize(
    ("prefix", "chunk"),
    [(b"", b""), (b"HTTP/1.1 200 OK\r\nx: ", b"y"), (b"HTTP/1.1 200 OK\r\ncontent-length: 99999\r\n\r\n", b" ")],
    ids=["silent", "slow headers", "slow body"],
)
def test_timeout_covers_the_whole_response(prefix, chunk):
    def respond(request):
        request.wfile.write(prefix)
        while not request.server.stopped.wait(0.01):
            request.wfile.write(chunk)
        return True

    with serve_embeddings(respond) as server, pytest.raises(firth.ServerError, match=r"response within 0\.1 s"):
        firth.Endpoint(server.url, "m", timeout=0.1)(TEXTS)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"<html>Sign in</html>", "'<html>Sign in</html>'. Expected OpenAI's"),
        ([[1, 2]], "Expected OpenAI's"),
        ({"data": [{"embedding": "not base64!"}]}, "Expected OpenAI's"),
        ({"data": []}, "0 vectors for 1 texts"),
        ({"data": [{"index": 1, "embedding": [1]}]}, "invalid indices"),
        ({"data": [{"embedding": [1, None]}]}, "non-numeric"),
        ({"data": [{"embedding": [1, float("nan")]}]}, "NaN or infinity for 'text 0'"),
    ],
)
def test_invalid_responses_are_rejected(content, message):
    with (
        serve_embeddings(lambda request: request.send_json(200, content)) as server,
        pytest.raises(firth.ServerError, match=message),
    ):
        firth.Endpoint(server.url, "m")(TEXTS)


@pytest.mark.parametrize("status", [200, 400, 401, 404, 500])
def test_key_is_sent_but_never_shown(status, monkeypatch, caplog):
    monkeypatch.setenv("FIRTH_ENDPOINT_API_KEY", f"{KEY}\n")
    caplog.set_level(logging.INFO)
    with serve_embeddings(lambda request: request.send_json(status, {"error": str(request.headers)})) as server:
        endpoint = firth.Endpoint(server.url, "m")
        with pytest.raises(firth.ServerError) as error:
            endpoint(TEXTS)
    assert server.requests[0].headers["authorization"] == f"Bearer {KEY}"
    assert KEY[:8] not in "".join(traceback.format_exception(error.value)) + caplog.text + str(vars(endpoint))


def test_redirects_are_followed_only_within_the_origin(monkeypatch):
    monkeypatch.setenv("FIRTH_ENDPOINT_API_KEY", KEY)
    with serve_embeddings() as other:
        targets = {"/v1/embeddings": "/moved", "/v2/embeddings": other.url}

        def respond(request):
            return request.send_json(308, {}, {"location": targets[request.path]}) if request.path in targets else None

        with serve_embeddings(respond) as server:
            np.testing.assert_array_equal(firth.Endpoint(server.url, "m")(["a"]), encode_randomly(["a"]))
            with pytest.raises(firth.ServerError, match="another origin"):
                firth.Endpoint(f"{server.url}/v2", "m")(["a"])
    assert other.requests == []


def test_openai_key_is_selected_only_for_its_own_origin(monkeypatch):
    """No request is sent."""
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    urls = ["https://api.openai.com/v1", "http://api.openai.com", "https://api.openai.com.invalid", "http://[::1]:81"]
    assert [read_api_key(httpx.URL(url), None) for url in urls] == [KEY, None, None, None]
    assert read_api_key(httpx.URL(urls[3]), "OPENAI_API_KEY") == KEY
    monkeypatch.setenv("OPENAI_BASE_URL", f"{urls[3]}/v1")
    assert [read_api_key(httpx.URL(url), None) for url in urls] == [None, None, None, KEY]


def test_misplaced_or_malformed_key_is_not_quoted(monkeypatch):
    monkeypatch.setenv("FIRTH_ENDPOINT_API_KEY", f"{KEY}\nrest")
    for variable, message in ((KEY, "Give its name, not the key"), (None, "not printable ASCII")):
        with pytest.raises(firth.InputError, match=message) as error:
            read_api_key(httpx.URL("http://127.0.0.1"), variable)
        assert KEY not in str(error.value)
