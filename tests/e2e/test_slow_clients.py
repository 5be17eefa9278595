"""Slow senders and slow readers hold no request slot, and their buffers are bounded."""

import json
import socket
from contextlib import ExitStack, suppress
from types import SimpleNamespace

import httpx
import numpy as np
import pytest

import firth
from firth_app.api.main import create_app
from firth_app.api.settings import ServerSettings
from tests.support.live_server import serve_in_thread
from tests.support.requests import KING_URL
from tests.support.servers import wait_until

SLOT_COUNT = 4


@pytest.fixture
def server(store, royal_model):
    app = create_app(store, ServerSettings(max_requests=SLOT_COUNT))
    with socket.create_server(("127.0.0.1", 0)) as listener, ExitStack() as stack:
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 4_096)  # so that unread responses stay in the process
        address = listener.getsockname()
        runner = stack.enter_context(serve_in_thread(app, listener))

        def connect(data):
            connection = stack.enter_context(socket.create_connection(address, timeout=10))
            connection.sendall(data)
            return connection

        client = stack.enter_context(httpx.Client(base_url=f"http://127.0.0.1:{address[1]}", trust_env=False))
        yield SimpleNamespace(connect=connect, client=client, state=app.state, uvicorn=runner.server_state)


def format_post(path, body, extra_header=b""):
    head = b"POST %b HTTP/1.1\r\nhost: localhost\r\ncontent-type: application/json\r\n%b" % (path, extra_header)
    return head + b"content-length: %d\r\n\r\n%b" % (len(body), body)


def read_until_closed(connection):
    received = bytearray()
    with suppress(ConnectionError):
        while chunk := connection.recv(1 << 16):
            received += chunk
    return bytes(received)


@pytest.mark.parametrize("padding", [0, 100_000])
def test_stalled_bodies_hold_no_slot(server, padding):
    body = b'{"word": "king", "k": 1}' + b" " * padding
    request = format_post(b"/v1/models/royal/neighbours", body, b"connection: close\r\n")
    stalled = [server.connect(request[:-5]) for _ in range(3 * SLOT_COUNT)]
    wait_until(lambda: server.state.active_request_count == len(stalled), 5)
    assert server.client.get(KING_URL).status_code == 200
    assert server.client.post("/v1/embeddings", json={"model": "royal", "input": "king " * 20_000}).status_code == 200
    stalled[0].sendall(request[-5:])
    assert b'"word":"man"' in read_until_closed(stalled[0])
    for connection in stalled:
        connection.close()
    wait_until(lambda: server.state.active_request_count == 0)


@pytest.mark.parametrize("part", ["head", "body"])
def test_oldest_incomplete_requests_are_evicted_over_the_buffer_limit(server, monkeypatch, part):
    monkeypatch.setattr("firth_app.api.http_protocol._MAX_REQUEST_BUFFER_BYTES", 200_000)  # three of these requests
    padding = b" " * 50_000
    body, header = (b"", b"x-padding: a%ba\r\n" % padding) if part == "head" else (padding, b"")
    request = format_post(
        b"/v1/embeddings", b'{"model":"royal","input":"king"}' + body, header + b"connection: close\r\n"
    )
    stalled = []
    for _ in range(6):
        stalled.append(server.connect(request[:50_000]))
        assert server.client.get(KING_URL).status_code == 200
    for connection in stalled[:3]:
        head, _, problem = read_until_closed(connection).partition(b"\r\n\r\n")
        assert json.loads(problem)["code"] == "overloaded"
        assert b"retry-after: 1" in head
    wait_until(lambda: server.state.active_request_count == (3 if part == "body" else 0))
    for connection in stalled[3:]:
        connection.sendall(request[50_000:])
        assert read_until_closed(connection).startswith(b"HTTP/1.1 200")


def test_pipelined_requests_count_towards_the_buffer_limit(server, monkeypatch):
    monkeypatch.setattr("firth_app.api.http_protocol._MAX_REQUEST_BUFFER_BYTES", 200_000)  # 23 small requests
    request = b"GET %b HTTP/1.1\r\nhost: localhost\r\n\r\n" % KING_URL.encode()
    last_request = request.replace(b"host:", b"connection: close\r\nhost:")
    assert read_until_closed(server.connect(request * 10 + last_request)).count(b"HTTP/1.1 200") == 11
    assert read_until_closed(server.connect(request * 100)).startswith(b"HTTP/1.1 503")


def test_discarded_body_of_a_rejected_request_evicts_no_other(server, monkeypatch):
    monkeypatch.setattr("firth_app.api.http_protocol._MAX_REQUEST_BUFFER_BYTES", 2_000_000)
    request = format_post(b"/v1/embeddings", b'{"model":"royal","input":"king"}', b"connection: close\r\n")
    stalled = server.connect(request[:-5])
    assert server.client.post("/v1/embeddings", content=b" " * 20_000_000).status_code == 413
    stalled.sendall(request[-5:])
    assert read_until_closed(stalled).startswith(b"HTTP/1.1 200")


@pytest.fixture
def large_response_request():
    """A request whose response is about 1 MB."""
    firth.publish("wide", ["a"], np.random.default_rng(0).normal(size=(1, 1_000)))
    return format_post(b"/v1/embeddings", json.dumps({"model": "wide", "input": ["a"] * 80}).encode())


def count_blocked_responses(server):
    return sum(connection.flow.write_paused for connection in list(server.uvicorn.connections))


def test_slow_readers_hold_no_slot(server, large_response_request):
    last_request = b"GET %b HTTP/1.1\r\nhost: localhost\r\nconnection: close\r\n\r\n" % KING_URL.encode()
    readers = []
    for _ in range(2 * SLOT_COUNT):
        readers.append(server.connect(large_response_request * 2 + last_request))
        wait_until(lambda: count_blocked_responses(server) == len(readers), 5)
    assert server.client.get(KING_URL).status_code == 200
    assert read_until_closed(readers[0]).count(b"HTTP/1.1 200 OK") == 3


def test_oldest_unread_responses_are_evicted_over_the_buffer_limit(server, large_response_request, monkeypatch):
    monkeypatch.setattr("firth_app.api.http_protocol._MAX_RESPONSE_BUFFER_BYTES", 2_200_000)  # two of these responses
    request = large_response_request.replace(b"host:", b"connection: close\r\nhost:")
    readers = []
    for _ in range(4):
        readers.append(server.connect(request))
        wait_until(lambda: server.uvicorn.total_requests == len(readers))
    assert [read_until_closed(reader).endswith(b"}}") for reader in readers] == [False, False, True, True]


def test_unread_response_of_a_rejected_connection_is_still_evicted(server, large_response_request, monkeypatch):
    monkeypatch.setattr("firth_app.api.http_protocol._MAX_RESPONSE_BUFFER_BYTES", 1_100_000)  # one of these responses
    rejected = server.connect(large_response_request)
    wait_until(lambda: count_blocked_responses(server) == 1)
    rejected.sendall(b"nonsense\r\n")
    wait_until(lambda: not server.uvicorn.connections)
    server.connect(large_response_request)
    wait_until(lambda: count_blocked_responses(server) == 1)
    assert b"prompt_tokens" not in read_until_closed(rejected)
