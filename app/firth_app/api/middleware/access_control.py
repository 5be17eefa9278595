"""Middleware for API keys, the rate limit, the concurrency limit and CORS."""

from collections.abc import Awaitable
from hashlib import sha256

from starlette.middleware.cors import CORSMiddleware
from starlette.types import ASGIApp, Receive, Scope, Send

from firth.errors import BusyError
from firth_app.api.error_handlers import ProblemResponse, make_error_response
from firth_app.api.middleware.rate_limiter import RateLimiter
from firth_app.api.paths import METRICS_PATH, PUBLIC_ROUTES, UNMETERED_ROUTES
from firth_app.api.request_context import CONTEXT_KEY, RequestContext
from firth_app.api.settings import ServerSettings
from firth_app.api.state import AppState

_EXPOSED_HEADERS = ("ETag", "Retry-After", "X-Request-ID")


class AccessControlMiddleware:
    """Checks the rate limit (429) and the API key (401) before the request body is read."""

    def __init__(self, app: ASGIApp, settings: ServerSettings) -> None:
        self._app, rate = app, settings.rate_limit
        keys = [key.get_secret_value().encode() for key in settings.api_keys or ()]
        # Keys are compared by digest, so the response time reveals nothing about a key.
        self._key_numbers = {sha256(key).digest(): number for number, key in enumerate(keys, 1)}
        self._limiter = rate and RateLimiter(rate, len(keys), settings.workers_directory)

    def __call__(self, scope: Scope, receive: Receive, send: Send) -> Awaitable[None]:
        context = scope.get(CONTEXT_KEY)
        rejection = context and context.route not in PUBLIC_ROUTES and self._check_access(scope, context)
        return (rejection or self._app)(scope, receive, send)

    def _check_access(self, scope: Scope, context: RequestContext) -> ProblemResponse | None:
        authorization = context.headers.get(b"authorization", b"")
        if self._key_numbers and authorization[:7].lower() == b"bearer ":
            context.key_number = self._key_numbers.get(sha256(authorization[7:].strip()).digest())
        is_authorised = context.key_number or not self._key_numbers
        if context.route == METRICS_PATH and is_authorised:
            return None  # Metrics are not rate limited, because they matter most under load.
        client = context.key_number or (scope.get("client") or [""])[0]
        if self._limiter and (retry_after := self._limiter.acquire(client)):
            detail = "The limit is {:,} requests per {}. Try again in {} s.".format(*self._limiter.rate, retry_after)
            return ProblemResponse(429, "rate_limited", detail, {"Retry-After": str(retry_after)})
        if not is_authorised:
            cause = "The API key is not valid for this server" if authorization else "This server needs an API key"
            detail = f"{cause}. Send the header 'Authorization: Bearer KEY'."
            return ProblemResponse(401, "invalid_api_key", detail, {"WWW-Authenticate": "Bearer"})
        return None


class ConcurrencyLimitMiddleware:
    """Responds with status 503 when all `max_requests` slots are in use.

    A request holds a slot from the end of its body to the start of its response, so a slow client holds none.
    `ObservabilityMiddleware` releases the slot, because it already intercepts the response.
    """

    def __init__(self, app: ASGIApp, state: AppState) -> None:
        self._app, self._slots, self._max_requests = app, state.request_slots, state.settings.max_requests

    def __call__(self, scope: Scope, receive: Receive, send: Send) -> Awaitable[None]:
        context = scope.get(CONTEXT_KEY)
        if context and context.route not in UNMETERED_ROUTES:
            if len(self._slots) >= self._max_requests:
                error = BusyError(f"The server has {self._max_requests:,} requests in progress. Try again in 1 s.")
                return make_error_response(error)(scope, receive, send)
            self._slots.add(context)
        return self._app(scope, receive, send)


class CorsMiddleware(CORSMiddleware):
    """Starlette's CORS middleware, bypassed for requests without an Origin header.

    `HttpCachePolicy` adds `Vary: Origin` to the cacheable responses of those requests.
    """

    def __init__(self, app: ASGIApp, origins: list[str]) -> None:
        super().__init__(app, origins, ("GET", "POST"), allow_headers=("*",), expose_headers=_EXPOSED_HEADERS)

    def __call__(self, scope: Scope, receive: Receive, send: Send) -> Awaitable[None]:  # type: ignore[override]
        has_origin = CONTEXT_KEY in scope and b"origin" in scope[CONTEXT_KEY].headers
        return super().__call__(scope, receive, send) if has_origin else self.app(scope, receive, send)
