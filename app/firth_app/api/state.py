"""The objects that all requests of a worker process share."""

from fastapi import Request
from starlette.types import Scope

from firth.core.embeddings import Embeddings
from firth_app.api.http_cache import HttpCachePolicy
from firth_app.api.json_logger import JsonLogger
from firth_app.api.metrics import ServerMetrics
from firth_app.api.model_cache import ModelCache
from firth_app.api.request_context import CONTEXT_KEY, RequestContext, RequestRecorder
from firth_app.api.scheduler import QueryScheduler
from firth_app.api.settings import ServerSettings
from firth_store.store import Store


class AppState:
    """A worker's store, settings, logger, metrics, model cache and scheduler."""

    def __init__(self, store: Store, settings: ServerSettings) -> None:
        self.store, self.settings = store, settings
        self.logger, self.metrics = JsonLogger(settings.log_level), ServerMetrics(settings.workers_directory)
        self.model_cache, self.scheduler = ModelCache(store, settings, self.logger), QueryScheduler(settings)
        self.http_cache = HttpCachePolicy(settings)
        self.recorder = RequestRecorder(self.logger, self.metrics)
        self.active_request_count = 0  # includes requests that are still sending a body or reading a response
        self.request_slots: set[RequestContext] = set()  # see `ConcurrencyLimitMiddleware`

    async def resolve_model(self, scope: Scope, ref: str, cacheable: bool = True) -> Embeddings:
        """Return the version that serves this request. It stays the same even if `ref` moves during the request.

        Args:
            scope: The request's ASGI scope. The version is recorded in its context.
            ref: The model reference from the request.
            cacheable: Whether a GET request for a pinned version gets an ETag.

        Raises:
            NotModified: The request's If-None-Match header matches that ETag.
            FirthError: The version does not exist or cannot be loaded.
        """
        embeddings = await self.model_cache.get_embeddings(ref)
        scope[CONTEXT_KEY].model = embeddings.ref
        if ref == embeddings.ref and cacheable and scope["method"] == "GET":
            self.http_cache.set_etag(scope, ref, embeddings.version.manifest.digest)
        return embeddings

    def update_metrics(self) -> None:
        """Record the completed requests and sample the gauges."""
        self.recorder.flush()
        self.metrics.set_gauges(self.active_request_count, len(self.model_cache), self.model_cache.size)


def get_app_state(request: Request) -> AppState:
    """Return the state of the application that handles `request`."""
    state: AppState = request.app.state.server
    return state
