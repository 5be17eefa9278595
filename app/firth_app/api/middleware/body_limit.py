"""Middleware that buffers request bodies and limits their size. `firth.core.requests` limits individual fields."""

import asyncio
import time
from collections.abc import Awaitable

from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from firth.errors import BusyError
from firth_app.api.error_handlers import ProblemResponse, make_error_response
from firth_app.api.paths import PROTOCOL_PATHS, PUBLIC_ROUTES
from firth_app.api.request_context import get_request_context

BODY_KEY = "firth.body"  # the scope key of a POST request's complete body
MAX_BODY_BYTES = 1 << 20
MAX_BULK_BODY_BYTES = 8 << 20
MAX_JSON_VALUES = 500_000  # A two-byte JSON value can take 100 bytes as a Python object.
SMALL_BODY_BYTES = 1 << 16
_MAX_BUFFERED_BYTES = 128 << 20  # for complete bodies over SMALL_BODY_BYTES; `HttpProtocol` limits incomplete ones
_PARSE_BYTES_PER_SECOND = 25e6  # about half of the throughput of parsing and validation
_BULK_ROUTES = ("/batch", "/rank", "/bias/audit", "/bias/sentiment", "/bias/names", "/bias/rnsb")


class BodyLimitMiddleware:
    """Calls `app` only when a POST body is complete, so that a slow sender holds no request slot."""

    def __init__(self, app: ASGIApp) -> None:
        self._app, self._buffered_bytes, self._next_parse_time = app, 0, 0.0

    def __call__(self, scope: Scope, receive: Receive, send: Send) -> Awaitable[None]:
        # Only these requests have a body that the application reads.
        if scope.get("method") == "POST" and get_request_context(scope).route not in PUBLIC_ROUTES:
            return self._handle_post(scope, receive, send)
        return self._app(scope, receive, send)

    async def _handle_post(self, scope: Scope, receive: Receive, send: Send) -> None:
        body = await _read_body(scope, receive)
        if not isinstance(body, bytes):
            return await body(scope, receive, send) if body else None
        pending: list[Message] = [{"type": "http.request", "body": body}]

        async def replay_body() -> Message:
            return pending.pop() if pending else await receive()

        scope[BODY_KEY], size = body, len(body) if len(body) > SMALL_BODY_BYTES else 0
        if size and self._buffered_bytes + size > _MAX_BUFFERED_BYTES:
            error = BusyError("The server's buffer for large request bodies is full. Try again in 1 s.")
            return await make_error_response(error)(scope, receive, send)
        self._buffered_bytes += size
        try:
            if size:
                await self._throttle_parsing(size)
            return await self._app(scope, replay_body, send)
        finally:
            self._buffered_bytes -= size
            del scope[BODY_KEY]  # An idle keep-alive connection retains its last scope.

    async def _throttle_parsing(self, size: int) -> None:
        """Delay a large body so that other requests can run. Parsing it blocks the event loop."""
        now = time.monotonic()
        start_time = max(now, self._next_parse_time)
        self._next_parse_time = start_time + size / _PARSE_BYTES_PER_SECOND
        await asyncio.sleep(start_time - now)


async def _read_body(scope: Scope, receive: Receive) -> bytes | Response | None:
    """Return the body, a 413 response if it exceeds a limit, or None if the client disconnected."""
    context = get_request_context(scope)
    is_bulk = context.route in PROTOCOL_PATHS or scope["path"].endswith(_BULK_ROUTES)
    limit = MAX_BULK_BODY_BYTES if is_bulk else MAX_BODY_BYTES
    size, buffer = int(context.headers.get(b"content-length", 0)), bytearray()
    while size <= limit:
        message = await receive()
        if message["type"] == "http.disconnect":
            return None
        buffer += message.get("body", b"")
        size = len(buffer)
        if size <= limit and not message.get("more_body"):
            if size <= MAX_JSON_VALUES or sum(map(buffer.count, b",[{")) <= MAX_JSON_VALUES:
                return bytes(buffer)
            return _make_413_response(f"The body exceeds the limit of {MAX_JSON_VALUES:,} commas and brackets.")
    return _make_413_response(f"The body has at least {size:,} bytes, and the limit is {limit:,}.")


def _make_413_response(reason: str) -> Response:
    return ProblemResponse(413, "too_large", f"{reason} Split it into smaller requests. See /docs.")
