"""The HTTP protocol over raw sockets: timeouts, size limits, pipelining and upgrade requests."""

import asyncio
import json
import socket
import time
from contextlib import suppress
from functools import partial

import httpx
import pytest
import uvicorn

from firth_app.api.http_protocol import HttpProtocol
from tests.support.live_server import server_url as server_url

GET_HEAD = b"GET /v1/models/royal/vector?word=king HTTP/1.1\r\nhost: localhost\r\n"
POST_HEAD = (
    b"POST /v1/models/royal/neighbours HTTP/1.1\r\n"
    b"host: localhost\r\ncontent-type: application/json\r\ncontent-length: 9\r\n\r\n"
)
CHUNKED_HEAD = POST_HEAD.replace(b"content-length: 9", b"connection: close\r\ntransfer-encoding: chunked")
BODY = b'{"word": "king", "k": 1}'


def open_socket(url):
    return socket.create_connection(("127.0.0.1", httpx.URL(url).port), timeout=10)


def send_raw_request(url, *parts):
    """Send `parts` separately, and return all that the server sends until it closes the connection."""
    with open_socket(url) as connection:
        with suppress(ConnectionError):
            for part in parts:
                connection.sendall(part)
                time.sleep(0.01)
        return connection.recv(1 << 16) + b"".join(iter(lambda: connection.recv(1 << 16), b""))


def test_protocol_overrides_only_asyncio_and_httptools_callbacks():
    overridden = {name for name in vars(HttpProtocol) if hasattr(HttpProtocol.__base__, name) and name[:2] != "__"}
    parser_callbacks = {"on_message_begin", "on_headers_complete", "on_body", "on_message_complete"}
    assert overridden - parser_callbacks <= set(dir(asyncio.Protocol))


def test_head_and_connection_close_responses_are_complete(server_url, royal_model):
    with httpx.Client(base_url=server_url, trust_env=False, timeout=5) as http:
        assert http.head("/docs").status_code == 200
        assert http.get("/v1/models/royal/vector?word=king", headers={"connection": "close"}).json()["word"] == "king"
        assert http.get("/v1/models/royal/synonyms.txt").text == royal_model.synonyms().solr()


@pytest.mark.parametrize(
    ("parts", "status"),
    [
        ([GET_HEAD], 408),
        ([POST_HEAD, b"{"], 408),
        ([GET_HEAD, b"a: ", b"b" * 70_000], 431),
        ([CHUNKED_HEAD, b"0\r\n", b"a: b\r\n" * 30_000], 431),
        ([b"nonsense\r\n\r\n"], 400),
        ([b"CONNECT localhost:80 HTTP/1.1\r\n\r\n"], 400),
    ],
    ids=["slow head", "slow body", "long head", "long trailers", "not HTTP", "CONNECT"],
)
def test_slow_or_malformed_request_gets_error_and_is_disconnected(server_url, royal_model, monkeypatch, parts, status):
    monkeypatch.setattr("firth_app.api.http_protocol.READ_TIMEOUT_SECONDS", 0.3 if status == 408 else 60)
    assert json.loads(send_raw_request(server_url, *parts).partition(b"\r\n\r\n")[2])["status"] == status


@pytest.mark.slow
@pytest.mark.parametrize(
    ("prefix", "status"), [(GET_HEAD + b"a: ", b"431"), (b"nonsense\r\n", b"400")], ids=["long", "bad"]
)
def test_client_still_sending_gets_error_before_disconnect(server_url, prefix, status):
    with open_socket(server_url) as connection:
        connection.sendall(prefix + b"b" * 20_000_000)  # exceeds the socket buffers
        response = b"".join(iter(lambda: connection.recv(1 << 16), b""))
        assert (response.split()[1], response.count(b"HTTP/1.1")) == (status, 1)
        with suppress(ConnectionError):
            for _ in range(200):
                connection.sendall(b"b")
                time.sleep(0.05)
            pytest.fail("The server was still reading after 10 s.")


def test_pipelined_and_fragmented_requests_succeed_and_slow_handler_does_not_time_out(
    server_url, royal_model, monkeypatch
):
    monkeypatch.setattr("firth_app.api.http_protocol.READ_TIMEOUT_SECONDS", 0.3)
    monkeypatch.setattr("firth_store.version.Version.verify", lambda *_: time.sleep(0.5))
    responses = send_raw_request(
        server_url,
        GET_HEAD,
        b"\r\n" + (GET_HEAD + b"\r\n") * 2 + GET_HEAD[:9],
        GET_HEAD[9:] + b"connection: close\r\n\r\n",
    )
    assert responses.count(b"HTTP/1.1 200 OK") == responses.count(b'"vector":[3.0,4.0,0.0]') == 4


@pytest.mark.parametrize("split_offset", [0, 40, -9])
def test_http2_upgrade_request_keeps_body(server_url, royal_model, split_offset):
    request = POST_HEAD.replace(b"9\r\n", b"%d\r\nconnection: Upgrade\r\nupgrade: h2c\r\n" % len(BODY)) + BODY
    remainder = request[split_offset:] + request + GET_HEAD + b"connection: close\r\n\r\n"
    assert send_raw_request(server_url, request[:split_offset], remainder).count(b"200 OK") == 3


@pytest.mark.parametrize("headers", [b"", b"connection: upgrade\r\nupgrade: h2c\r\n"], ids=["plain", "upgrade"])
def test_http_1_0_request_needs_no_host_and_closes_the_connection(server_url, headers):
    assert send_raw_request(server_url, b"GET /v1/models HTTP/1.0\r\n%b\r\n" % headers).startswith(b"HTTP/1.1 200")


def test_chunked_body_is_sent_after_100_continue(server_url, royal_model):
    with open_socket(server_url) as connection, connection.makefile("rb") as reader:
        connection.sendall(CHUNKED_HEAD.replace(b"connection:", b"expect: 100-continue\r\nconnection:"))
        assert reader.readline() == b"HTTP/1.1 100 Continue\r\n"
        connection.sendall(b"%x\r\n%b\r\n0\r\nx-trailer: a\r\n\r\n" % (len(BODY), BODY))
        assert b'"word":"man"' in reader.read()


@pytest.fixture
def short_idle_timeout(monkeypatch):
    monkeypatch.setattr(uvicorn, "Config", partial(uvicorn.Config, timeout_keep_alive=0.3))


@pytest.mark.parametrize(
    ("parts", "response_count"),
    [([], 0), ([b"\r\n"], 0), ([GET_HEAD + b"\r\n"], 1), ([GET_HEAD + b"\r\n", *[b"\r\n"] * 20], 1)],
    ids=["nothing", "blank line", "request", "request and blank lines"],
)
def test_idle_connection_is_closed_without_an_error(
    short_idle_timeout, server_url, royal_model, monkeypatch, parts, response_count
):
    monkeypatch.setattr("firth_app.api.http_protocol.READ_TIMEOUT_SECONDS", 0.3)
    received = send_raw_request(server_url, *parts)
    assert received.count(b"HTTP/1.1 ") == received.count(b"HTTP/1.1 200") == response_count
