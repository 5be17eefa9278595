"""Connection-level limits for uvicorn: read timeouts (408), head size (431) and bounded buffers for slow clients.

`HttpProtocol` overrides only the callbacks of `asyncio.Protocol` and httptools, and observes responses through ASGI.
Of uvicorn's protocol it uses five attributes: `app`, `parser`, `pipeline`, `url` and `headers`.
"""

import asyncio
from collections import deque
from collections.abc import Awaitable
from contextlib import suppress
from http import HTTPStatus
from typing import Any, cast

import httptools
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from uvicorn import Config
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol
from uvicorn.server import ServerState

from firth.errors import BusyError
from firth_app.api.buffer_budget import BufferBudget
from firth_app.api.corked_transport import CorkedTransport
from firth_app.api.error_handlers import PROBLEM_MEDIA_TYPE, ProblemResponse

MAX_HEAD_BYTES = 1 << 16  # for the request line and headers, and again for a chunked body's trailers
READ_TIMEOUT_SECONDS = 60.0  # for a request's head, and again for its body
_LINGER_SECONDS = 2.0
_MAX_REQUEST_BUFFER_BYTES = 128 << 20  # per worker: incomplete and pipelined requests
_MAX_RESPONSE_BUFFER_BYTES = 256 << 20  # per worker: responses that clients have not read
_REQUEST_OVERHEAD_BYTES, _HEADER_OVERHEAD_BYTES = 8_192, 150  # estimated size of their Python objects
_SERVER_STATE_KEY, _BUDGETS_KEY = "firth.uvicorn", "firth.budgets"


def is_stopping(scope: Scope) -> bool:
    """Return whether the server has received SIGTERM and is draining."""
    server_state = scope.get("state", {}).get(_SERVER_STATE_KEY)
    return bool(server_state and server_state.lame_duck)


class HttpProtocol(HttpToolsProtocol):
    """One HTTP/1.1 connection. Pass the class to `uvicorn.Config(http=...)`."""

    def __init__(self, config: Config, server_state: ServerState, app_state: dict[str, Any], **options: Any) -> None:
        super().__init__(config, server_state, app_state, **options)
        app_state[_SERVER_STATE_KEY] = server_state
        budgets: list[BufferBudget[HttpProtocol]] = app_state.setdefault(
            _BUDGETS_KEY, [BufferBudget(_MAX_REQUEST_BUFFER_BYTES), BufferBudget(_MAX_RESPONSE_BUFFER_BYTES)]
        )
        self._request_budget, self._response_budget = budgets
        self._application: ASGIApp = self.app
        self.app = self._run_request
        self._idle_timeout_seconds, self._call_later = config.timeout_keep_alive, asyncio.get_running_loop().call_later
        self._pending: deque[int] = deque()  # estimated bytes of each request without a complete response
        self._is_request_complete = self._is_streaming_response = False
        self._head_bytes = 0  # received since the last head ended or body data arrived
        self._write_blocker: asyncio.Event | None = None  # exists while the client is behind in reading

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        self._socket, self._writer = transport, CorkedTransport(transport)
        # uvicorn starts its idle timer only after the first response.
        self._timer: asyncio.TimerHandle | None = self._call_later(self._idle_timeout_seconds, transport.close)
        super().connection_made(cast(asyncio.Transport, self._writer))

    def connection_lost(self, exc: Exception | None) -> None:
        self._detach()
        self.resume_writing()

    def pause_writing(self) -> None:
        super().pause_writing()
        self._write_blocker = asyncio.Event()
        # A response that exceeds the whole budget evicts all others, but is still sent.
        size = min(self._writer.get_retained_bytes(), _MAX_RESPONSE_BUFFER_BYTES)
        for connection in self._response_budget.reserve(self, size):
            connection._socket.abort()

    def resume_writing(self) -> None:
        super().resume_writing()
        self._response_budget.release(self)
        if self._write_blocker:
            self._write_blocker.set()
            self._write_blocker = None

    def data_received(self, data: bytes) -> None:
        if self._writer.is_detached:
            return
        super().data_received(b"")  # Stops uvicorn's idle timer. Given `data`, it would swallow the parser's errors.
        self._head_bytes += len(data)
        try:
            self._parse_data(data)
        except httptools.HttpParserError:
            self._reject(400, "invalid_input", f"This is not valid HTTP, or its URL is over {MAX_HEAD_BYTES:,} bytes.")
        if self._head_bytes > MAX_HEAD_BYTES:
            self._reject(431, "too_large", f"The URL and headers exceed {MAX_HEAD_BYTES:,} bytes. Use a POST body.")
        if (self._is_request_complete and len(self._pending) == 1) or self._writer.is_detached:
            return  # The usual case: one complete request is in progress, so there is nothing to time or to account.
        if not (self._timer or (self._is_request_complete and self._pending)):
            self._timer = self._call_later(READ_TIMEOUT_SECONDS, self._handle_timeout)
        if self._pending:  # Otherwise the data is the body of an answered request, which uvicorn discards.
            self._pending[-1] += len(data)
            size = sum(self._pending) + _HEADER_OVERHEAD_BYTES * len(self.headers)
            for connection in self._request_budget.reserve(self, size):
                detail = "The buffer for incomplete requests is full, and this was the oldest. Try again in 1 s."
                connection._reject(503, BusyError.code, detail)

    def on_message_begin(self) -> None:
        self._cancel_timer()
        if self._pending:
            self._pending[-1] += _HEADER_OVERHEAD_BYTES * len(self.headers)
        self._pending.append(_REQUEST_OVERHEAD_BYTES)
        self._is_request_complete = False
        super().on_message_begin()

    def on_headers_complete(self) -> None:
        self._cancel_timer()
        self._head_bytes = 0
        if not self.parser.should_upgrade():
            super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._head_bytes = 0
        super().on_body(body)

    def on_message_complete(self) -> None:
        self._cancel_timer()
        self._request_budget.release(self)
        self._is_request_complete, self._head_bytes = True, 0
        if not self.parser.should_upgrade():
            super().on_message_complete()

    def _parse_data(self, data: bytes) -> None:
        """httptools skips the body of a request with an Upgrade header (h2c), so parse it again without the header."""
        while True:
            try:
                return self.parser.feed_data(data)
            except httptools.HttpParserUpgrade as upgrade:
                headers = [b": ".join(header) for header in self.headers if header[0] != b"upgrade"]
                if len(headers) == len(self.headers):  # httptools also reports the CONNECT method as an upgrade.
                    raise httptools.HttpParserError from upgrade
                line = b"%b %b HTTP/%b" % (self.parser.get_method(), self.url, self.parser.get_http_version().encode())
                data = b"\r\n".join([line, *headers, b"", data[upgrade.args[0] :]])
                self.parser = httptools.HttpRequestParser(self)
                self._pending.pop()

    def _run_request(self, scope: Scope, receive: Receive, send: Send) -> Awaitable[None]:
        if self._write_blocker:
            return self._run_after_drain(self._write_blocker, scope, receive, send)

        def send_corked(message: Message) -> Awaitable[None]:
            self._writer.is_corked = True
            return send(message) if "status" in message else self._send_body(send, message)

        return self._application(scope, receive, send_corked)

    async def _run_after_drain(self, blocker: asyncio.Event, scope: Scope, receive: Receive, send: Send) -> None:
        """Start a request once the client has read the previous response, so that at most one is buffered."""
        await blocker.wait()
        # uvicorn logs an error unless every request gets a response. On a closed connection it is dropped.
        await (Response(status_code=503) if self._writer.is_closing() else self._run_request)(scope, receive, send)

    async def _send_body(self, send: Send, message: Message) -> None:
        await send(message)
        self._writer.uncork()
        self._is_streaming_response = message.get("more_body", False)
        if not self._is_streaming_response:
            self._pending.popleft()
            if not self._pending:
                self._request_budget.release(self)

    def _detach(self) -> None:
        """Disconnect uvicorn and the application from the socket, and free the buffered requests."""
        self._writer.is_detached = True
        self._cancel_timer()
        self._request_budget.release(self)
        self.pipeline.clear()  # This and the next line break reference cycles, so that memory is freed immediately.
        self.app = self._application
        super().connection_lost(None)  # Given an exception, uvicorn would leave its idle timer running.

    def _cancel_timer(self) -> None:
        if self._timer:
            self._timer.cancel()
            self._timer = None

    def _handle_timeout(self) -> None:
        if len(self._pending) > 1:  # The server, not the client, is slow: an earlier request has no response yet.
            self._timer = self._call_later(READ_TIMEOUT_SECONDS, self._handle_timeout)
        else:
            self._reject(408, "timeout", f"The request took over {READ_TIMEOUT_SECONDS:g} s to arrive. Send less data.")

    def _reject(self, status: int, code: str, detail: str) -> None:
        """Send a problem document unless a response has started, cancel all requests, and close the connection."""
        if self._writer.is_closing():
            return
        if self._pending and not self._is_streaming_response:
            body = bytes(ProblemResponse(status, code, detail).body)
            head = f"HTTP/1.1 {status} {HTTPStatus(status).phrase}\r\ncontent-type: {PROBLEM_MEDIA_TYPE}\r\n"
            head += "retry-after: 1\r\n" if code == BusyError.code else ""
            self._socket.write(f"{head}content-length: {len(body)}\r\nconnection: close\r\n\r\n".encode() + body)
        self._detach()
        # Closing with unread input resets the connection, which can discard the response. So keep reading for a while.
        self._socket.resume_reading()
        self._call_later(_LINGER_SECONDS, self._socket.close)
        with suppress(OSError):  # The client has disconnected.
            self._socket.write_eof()
