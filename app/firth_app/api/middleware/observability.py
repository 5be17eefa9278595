"""The outermost middleware: request ids, cache headers, logging and metrics."""

import asyncio
import itertools
import re
import secrets
import time
from collections.abc import Awaitable, Collection
from functools import lru_cache

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from firth.errors import BusyError
from firth_app.api.error_handlers import make_error_response, make_internal_error_response
from firth_app.api.json_logger import describe_exception
from firth_app.api.paths import EXPLORER_ASSETS_PATH, MODELS_PATH, SWAGGER_ASSETS_PATH, UNMETERED_ROUTES
from firth_app.api.request_context import CONTEXT_KEY, NO_STORE_HEADERS, RequestContext
from firth_app.api.state import AppState

_REQUEST_ID_PATTERN = re.compile(rb"[A-Za-z0-9._:=-]{1,128}")
_ROUTE_CACHE_SIZE = 128
_MODELS_PREFIX = f"{MODELS_PATH}/"


class ObservabilityMiddleware:
    """Creates each request's `RequestContext`, records its response, and converts unhandled exceptions to responses.

    Args:
        app: The rest of the middleware stack.
        state: The worker's state.
        routes: The path templates that may appear in logs and metric labels.
    """

    def __init__(self, app: ASGIApp, state: AppState, routes: Collection[str]) -> None:
        self._app, self.state, self._routes = app, state, frozenset(routes)
        self._request_ids = map(f"{secrets.token_hex(6)}-{{}}".format, itertools.count(1))
        self._get_route = lru_cache(_ROUTE_CACHE_SIZE)(self._match_route)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        start_time, headers, state = time.perf_counter(), dict(scope["headers"]), self.state
        sent_id = headers.get(b"x-request-id")
        request_id = sent_id.decode() if sent_id and _REQUEST_ID_PATTERN.fullmatch(sent_id) else next(self._request_ids)
        route = self._get_route(scope["path"].removeprefix(scope.get("root_path", "")))
        context = scope[CONTEXT_KEY] = RequestContext(request_id, scope["method"], route, headers)

        def record_and_send(message: Message) -> Awaitable[None]:
            if not context.status:  # The first message is http.response.start.
                context.status, context.duration_seconds = message["status"], time.perf_counter() - start_time
                cache_headers = context.cache_headers if context.status in (200, 304) else NO_STORE_HEADERS
                message["headers"] = [*message["headers"], *cache_headers, (b"x-request-id", request_id.encode())]
                state.recorder.add(context)
                state.request_slots.discard(context)
            return send(message)

        state.active_request_count += (is_metered := route not in UNMETERED_ROUTES)
        try:
            return await self._app(scope, receive, record_and_send)
        except asyncio.CancelledError:  # The shutdown timeout expired.
            response = make_error_response(BusyError("The server shut down before the request completed. Try again."))
        except Exception as error:
            state.logger.write("error", "request failed", request_id=request_id, **describe_exception(error))
            response = make_internal_error_response(scope)
        finally:
            state.active_request_count -= is_metered
            state.request_slots.discard(context)
        return None if context.status else await response(scope, receive, record_and_send)

    def _match_route(self, path: str) -> str:
        """Return the route template for `path`, or "other". The raw path is user input, so it is never recorded."""
        if path.startswith(_MODELS_PREFIX):
            _, slash, rest = path[len(_MODELS_PREFIX) :].partition("/")
            path = f"{_MODELS_PREFIX}{{ref}}{slash}{rest}"
        elif path.startswith((f"{SWAGGER_ASSETS_PATH}/", f"{EXPLORER_ASSETS_PATH}/")):
            return path[: path.index("/", 1)]
        return path if path in self._routes else "other"
