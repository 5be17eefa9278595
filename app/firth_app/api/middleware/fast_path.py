"""A fast path to the handlers. FastAPI's routing and parameter resolution take as long as a search does."""

import re
from collections.abc import Awaitable
from urllib.parse import parse_qsl

from pydantic import ValidationError
from starlette.types import ASGIApp, Receive, Scope, Send

from firth.core.requests import QueryRequest
from firth.errors import FirthError
from firth.queries.registry import list_specs
from firth_app.api.error_handlers import make_error_response
from firth_app.api.http_cache import NotModified
from firth_app.api.middleware.body_limit import BODY_KEY, SMALL_BODY_BYTES
from firth_app.api.paths import MODELS_PATH
from firth_app.api.request_context import CONTEXT_KEY
from firth_app.api.routes.protocols import PROTOCOL_ROUTES
from firth_app.api.routes.queries import run_query
from firth_app.api.state import AppState

_QUERY_PATH = re.compile(rf"{MODELS_PATH}/([^/]+)/(.+)")
_JSON_HEADER = (b"content-type", b"application/json")


class FastPathMiddleware:
    """Serves valid requests for registered queries and protocols directly, and passes all others to FastAPI.

    The responses are identical to FastAPI's. No FastAPI dependency or FastAPI middleware runs, so access control for
    these routes must be ASGI middleware in `create_app`.
    """

    def __init__(self, app: ASGIApp, state: AppState) -> None:
        self._app, self._state = app, state
        self._request_types = {
            (method, path): spec.request_type for spec in list_specs() for method in spec.methods for path in spec.paths
        }
        self._protocol_routes = {route.path: route for route in PROTOCOL_ROUTES}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        pending_body = scope["type"] == "http" and (self._dispatch_protocol(scope) or self._dispatch_query(scope))
        if not pending_body:
            return await self._app(scope, receive, send)
        try:
            body = await pending_body
        except (FirthError, OSError, NotModified) as error:
            return await make_error_response(error)(scope, receive, send)
        headers = [(b"content-length", b"%d" % len(body)), _JSON_HEADER]
        await send({"type": "http.response.start", "status": 200, "headers": headers})
        return await send({"type": "http.response.body", "body": body})

    def _dispatch_query(self, scope: Scope) -> Awaitable[bytes] | None:
        match = _QUERY_PATH.fullmatch(scope["path"])
        request_type = self._request_types.get((scope["method"], match[2])) if match else None
        if match is None or request_type is None or (request := _parse_request(scope, request_type)) is None:
            return None
        return run_query(self._state, scope, match[1], request)

    def _dispatch_protocol(self, scope: Scope) -> Awaitable[bytes] | None:
        route = self._protocol_routes.get(scope[CONTEXT_KEY].route) if scope["method"] == "POST" else None
        if route is None or _JSON_HEADER not in scope["headers"] or scope.get("root_path"):
            return None
        try:  # Its lists stop at their first invalid item, so a large body cannot cause many errors.
            request = route.request_type.model_validate_json(scope[BODY_KEY])
        except ValidationError:
            return None
        ref = scope["path"].removeprefix(f"{MODELS_PATH}/").partition("/")[0]
        return route.run(self._state, scope, ref, request) if ref or "{ref}" not in route.path else None


def _parse_request(scope: Scope, request_type: type[QueryRequest]) -> QueryRequest | None:
    """Return the validated request, or None if it is invalid, has a large body, or repeats a parameter for a list."""
    try:
        if scope["method"] == "GET":
            fields = dict(pairs := _parse_query_string(scope["query_string"].decode("latin-1")))
            return request_type.model_validate(fields) if len(fields) == len(pairs) else None
        is_small_json = _JSON_HEADER in scope["headers"] and 0 < len(scope[BODY_KEY]) <= SMALL_BODY_BYTES
        return request_type.model_validate_json(scope[BODY_KEY]) if is_small_json else None
    except ValidationError:
        return None


def _parse_query_string(query: str) -> list[tuple[str, str]]:
    if "%" in query or "+" in query:
        return parse_qsl(query, keep_blank_values=True)
    return [pair.partition("=")[::2] for pair in query.split("&") if pair]  # five times as fast as `parse_qsl`
