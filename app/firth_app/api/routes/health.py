"""Routes for liveness, readiness and metrics."""

import asyncio

from fastapi import APIRouter, Request, Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4
from pydantic import BaseModel

from firth import FirthError
from firth_app.api.error_handlers import ProblemResponse, describe_problems
from firth_app.api.http_protocol import is_stopping
from firth_app.api.request_context import FLUSH_DELAY_SECONDS, get_request_context
from firth_app.api.state import get_app_state

router = APIRouter(tags=["health"])


class HealthResponse(BaseModel):
    """The result of a successful health check."""

    status: str


@router.get("/healthz")
async def get_liveness() -> HealthResponse:
    """Check that the process is running."""
    return HealthResponse(status="ok")


@router.get("/readyz", response_model=HealthResponse, responses=describe_problems({503: "The server is not ready."}))
async def get_readiness(request: Request) -> HealthResponse | Response:
    """Check that the server is not stopping, and that every required model (by default, any one) is loaded."""
    reason = "The server is stopping." if is_stopping(request.scope) else await _find_unready_reason(request)
    return ProblemResponse(503, "not_ready", reason) if reason else HealthResponse(status="ready")


@router.get("/metrics", responses={200: {"content": {"text/plain": {}}}}, response_class=Response)
async def get_metrics(request: Request) -> Response:
    """Get the metrics in the Prometheus text format, summed over all workers."""
    state = get_app_state(request)
    if state.settings.workers_directory:  # Wait for the other workers to flush their completed requests.
        await asyncio.sleep(3 * FLUSH_DELAY_SECONDS)
    state.update_metrics()
    return Response(await asyncio.to_thread(state.metrics.render_text), media_type=CONTENT_TYPE_PLAIN_0_0_4)


async def _find_unready_reason(request: Request) -> str | None:
    """Return why the server is not ready, or None. Models that are already open are tried first."""
    state = get_app_state(request)
    # This route is public and accepts any Host header, and an error message can list the store's models.
    hides_errors = state.settings.api_keys or not get_request_context(request.scope).is_host_allowed
    required, reason = state.settings.required_models, "The store is empty: run `firth import`, `train` or `demo`."
    for ref in required or sorted(state.store.list_names(), key=lambda name: not state.model_cache.has_model(name)):
        try:
            await state.model_cache.get_embeddings(ref)
        except FirthError as error:
            reason = f"A model cannot be served ({error.code})." if hides_errors else str(error)
            if required:
                return reason
        else:
            if not required:
                return None
    return None if required else reason
