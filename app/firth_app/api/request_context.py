"""Per-request data for response headers, logs and metrics."""

import asyncio
from collections import defaultdict
from collections.abc import Sequence

from starlette.types import Scope

from firth_app.api.json_logger import JsonLogger
from firth_app.api.metrics import ServerMetrics
from firth_app.api.paths import HEALTH_ROUTES, METRICS_PATH

CONTEXT_KEY = "firth.context"  # the key in the ASGI scope
FLUSH_DELAY_SECONDS = 0.02
NO_STORE_HEADERS = ((b"cache-control", b"no-store"),)

_POLLED_ROUTES = HEALTH_ROUTES | {METRICS_PATH}  # Their successful requests are not logged.


class RequestContext:
    """Data that the middleware and the routes collect about one request.

    `route` is the path template from the OpenAPI document, or "other".
    """

    key_number: int | None = None  # 1-based position in the `api_keys` setting
    model = ""  # the version that serves the request, as NAME@NUMBER
    error_code: str | None = None
    cache_headers: Sequence[tuple[bytes, bytes]] = NO_STORE_HEADERS  # sent only with status 200 or 304
    is_host_allowed = True  # False only on the health routes, which accept any Host header
    status = 0
    duration_seconds = 0.0

    def __init__(self, request_id: str, method: str, route: str, headers: dict[bytes, bytes]) -> None:
        self.id, self.method, self.route, self.headers = request_id, method, route, headers


class RequestRecorder:
    """Logs and counts requests in batches, which takes a third of the time of doing so individually."""

    def __init__(self, logger: JsonLogger, metrics: ServerMetrics) -> None:
        self._logger, self._metrics, self._completed = logger, metrics, list[RequestContext]()

    def add(self, context: RequestContext) -> None:
        """Queue a request whose response has started. It is flushed within `FLUSH_DELAY_SECONDS`."""
        if not self._completed:
            asyncio.get_running_loop().call_later(FLUSH_DELAY_SECONDS, self.flush)
        self._completed.append(context)

    def flush(self) -> None:
        """Write the queued requests to the log and the metrics."""
        completed, self._completed = self._completed, []
        durations = defaultdict(list)
        for context in completed:
            durations[context.method, context.route, context.status, context.model].append(context.duration_seconds)
        for labels, seconds in durations.items():
            self._metrics.record_requests(labels, seconds)
        min_status = 0 if self._logger.is_info_enabled else 500
        self._logger.write_batch(
            {
                "level": "info" if context.status < 500 else "warning",
                "event": "request",
                "request_id": context.id,
                "method": context.method,
                "route": context.route,
                "status": context.status,
                "code": context.error_code,
                "model": context.model or None,
                "key": context.key_number,
                "ms": context.duration_seconds * 1e6 // 1 / 1e3,
            }
            for context in completed
            if context.status >= min_status and (context.status != 200 or context.route not in _POLLED_ROUTES)
        )


def get_request_context(scope: Scope) -> RequestContext:
    """Return the context that `ObservabilityMiddleware` created for an HTTP request."""
    context: RequestContext = scope[CONTEXT_KEY]
    return context
