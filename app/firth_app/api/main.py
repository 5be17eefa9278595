"""Application factories and the worker's lifespan."""

import asyncio
import gc
import logging
import multiprocessing
import signal
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import cache
from importlib.metadata import version

from fastapi import APIRouter, FastAPI
from fastapi_offline import FastAPIOffline
from starlette.types import ASGIApp
from threadpoolctl import threadpool_limits

from firth.queries.registry import list_specs
from firth_app.api import openapi
from firth_app.api.error_handlers import install_error_handlers
from firth_app.api.json_logger import JsonLogHandler
from firth_app.api.middleware.access_control import AccessControlMiddleware, ConcurrencyLimitMiddleware, CorsMiddleware
from firth_app.api.middleware.body_limit import BodyLimitMiddleware
from firth_app.api.middleware.fast_path import FastPathMiddleware
from firth_app.api.middleware.host_validation import HostValidationMiddleware
from firth_app.api.middleware.observability import ObservabilityMiddleware
from firth_app.api.paths import PUBLIC_ROUTES, SWAGGER_ASSETS_PATH
from firth_app.api.routes import explorer, health, models, protocols, queries
from firth_app.api.settings import ServerSettings, load_settings
from firth_app.api.state import AppState
from firth_store.store import Store

_GIL_SWITCH_SECONDS = 0.00002  # limits how long a slow query's thread can block the event loop
_MAINTENANCE_INTERVAL_SECONDS = 1


def create_app(store: Store | None = None, settings: ServerSettings | None = None) -> ObservabilityMiddleware:
    """Create the ASGI application.

    The middleware wraps FastAPI from outside, because FastAPI's own stack takes as long as a fast query.

    Args:
        store: The store to serve. The default is FIRTH_STORE, or else the user data directory.
        settings: Defaults to the FIRTH_* environment variables.

    Raises:
        InputError: `settings` is None, and an environment variable is invalid.
    """
    settings = settings or load_settings()
    state = AppState(store or Store(), settings)
    routers = [models.router, queries.create_query_router(*list_specs()), protocols.router, health.router]
    app: ASGIApp = FastPathMiddleware(_create_fastapi_app(state, routers), state)  # the innermost middleware
    app = BodyLimitMiddleware(ConcurrencyLimitMiddleware(app, state))
    if settings.api_keys or settings.rate_limit:
        app = AccessControlMiddleware(app, settings)
    if settings.allowed_hosts or not settings.api_keys:  # API keys also stop DNS rebinding: the page has no key.
        app = HostValidationMiddleware(app, settings)
    if settings.cors_origins:  # Outside the checks: a preflight has no key, and error responses need CORS headers too.
        app = CorsMiddleware(app, settings.cors_origins)
    paths = {route.path for router in routers for route in router.routes}  # type: ignore[attr-defined]
    return ObservabilityMiddleware(app, state, paths | PUBLIC_ROUTES)


def _create_fastapi_app(state: AppState, routers: list[APIRouter]) -> FastAPI:
    app = FastAPIOffline(
        title="Firth",
        version=version("firth"),
        description="Neighbours, analogies, text vectors and bias probes from versioned word vectors. "
        "The examples use the demo model, `sotu`; `GET /v1/models` lists this server's models.",
        redoc_url=None,
        static_url=SWAGGER_ASSETS_PATH,
        lifespan=_lifespan,
        telemetry={"tracing": False, "metrics": False, "logs": False},  # Spans would contain user text.
        generate_unique_id_function=lambda route: route.name,
        swagger_ui_parameters=openapi.SWAGGER_UI_PARAMETERS,
    )
    app.state.server = state
    install_error_handlers(app)
    for router in routers:
        app.include_router(router)
    generate = app.openapi
    app.openapi = cache(lambda: openapi.complete_document(generate(), state.settings))  # type: ignore[method-assign]
    explorer.add_explorer_routes(app)
    return app


def create_worker_app() -> ObservabilityMiddleware:
    """Create the application in a dedicated worker process, and tune that process's threads, logging and GC."""
    threadpool_limits(1, "blas")  # Run requests in parallel, and each matrix product in one thread.
    sys.setswitchinterval(_GIL_SWITCH_SECONDS)
    app = create_app()
    logging.basicConfig(handlers=[JsonLogHandler(app.state.logger)], force=True)
    logging.captureWarnings(True)
    gc.set_threshold(20_000)  # Requests make many short-lived objects, and few cycles.
    gc.freeze()  # Otherwise each full collection would spend tens of milliseconds on the imported modules.
    return app


@asynccontextmanager
async def _lifespan(app: FastAPI) -> AsyncIterator[None]:
    state: AppState = app.state.server
    with state.logger.run_writer():
        maintenance_task = asyncio.create_task(_run_maintenance(state))
        yield
        maintenance_task.cancel()
        state.recorder.flush()
        await asyncio.to_thread(state.scheduler.close)


async def _run_maintenance(state: AppState) -> None:
    supervisor = multiprocessing.parent_process() if state.settings.workers_directory else None
    while supervisor is None or supervisor.is_alive():
        state.model_cache.evict_stale_entries()
        state.update_metrics()
        await asyncio.sleep(_MAINTENANCE_INTERVAL_SECONDS)
    signal.raise_signal(signal.SIGTERM)  # The supervisor died. An orphaned worker would keep the port in use.
