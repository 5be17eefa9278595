"""Validation of the Host header, which protects a server without API keys from DNS rebinding.

A web page can point its own domain at this server's address, and the browser then lets it read the responses. The
browser still sends that domain as Host, so rejecting unknown names defeats the attack.
"""

from collections.abc import Awaitable, Sequence
from functools import lru_cache
from ipaddress import ip_address

from starlette.types import ASGIApp, Receive, Scope, Send

from firth_app.api.error_handlers import ProblemResponse
from firth_app.api.host_names import MAX_HOST_LENGTH, normalise_host
from firth_app.api.paths import HEALTH_ROUTES
from firth_app.api.request_context import CONTEXT_KEY
from firth_app.api.settings import ServerSettings

_CACHED_HOST_COUNT = 256


class HostPolicy:
    """Decides which Host headers are accepted. `localhost` and loopback addresses always are.

    Args:
        allowed_hosts: Normalised names, `*.DOMAIN` patterns or `*`.
        bind_host: The name or address on which the server listens.
    """

    def __init__(self, allowed_hosts: Sequence[str], bind_host: str | None) -> None:
        bind_name = normalise_host(bind_host or "localhost")
        self._names = {"localhost", bind_name, *allowed_hosts}
        self._suffixes = tuple(name[1:] for name in allowed_hosts if name.startswith("*"))
        # Behind NAT, a server on every interface cannot list its addresses. An IP literal cannot be rebound.
        self._allows_any_address = bind_name in ("0.0.0.0", "::")

    def is_allowed(self, header: bytes, local_address: str | None) -> bool:
        """Return whether `header` is allowed on a connection accepted at `local_address`. The port is ignored."""
        if (name := normalise_host(header.decode("latin-1"))) is None:
            return False
        if name in self._names or name.endswith(self._suffixes) or name == normalise_host(local_address or ""):
            return True
        try:
            return ip_address(name).is_loopback or self._allows_any_address
        except ValueError:
            return False


class HostValidationMiddleware:
    """Responds with status 400 if the Host header is repeated or not allowed."""

    def __init__(self, app: ASGIApp, settings: ServerSettings) -> None:
        policy = HostPolicy(settings.allowed_hosts, settings.bind_host)
        self._app, self._is_allowed = app, lru_cache(_CACHED_HOST_COUNT)(policy.is_allowed)

    def __call__(self, scope: Scope, receive: Receive, send: Send) -> Awaitable[None]:
        context = scope.get(CONTEXT_KEY)
        # Browsers always send Host. Clients that omit it, such as HTTP/1.0 health checks, cannot be rebound.
        if context is None or (header := context.headers.get(b"host")) is None:
            return self._app(scope, receive, send)
        if len(context.headers) < len(scope["headers"]) and sum(name == b"host" for name, _ in scope["headers"]) > 1:
            detail = "The request has several Host headers, expected one."
        elif len(header) <= MAX_HOST_LENGTH and self._is_allowed(header, (scope.get("server") or (None,))[0]):
            return self._app(scope, receive, send)
        elif context.route in HEALTH_ROUTES:  # Load balancers and orchestrators use their own names for a replica.
            context.is_host_allowed = False
            return self._app(scope, receive, send)
        else:
            detail = (
                f"The Host header is {header[:100].decode('latin-1')!r}, expected localhost, the server's address or "
                "an allowed host name. Add the name to FIRTH_ALLOWED_HOSTS, or pass it with --allowed-host."
            )
        return ProblemResponse(400, "invalid_host", detail)(scope, receive, send)
