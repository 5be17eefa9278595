"""The routes under /v1/models that are not JSON queries: listings, descriptions, the synonyms file and the report."""

from hashlib import sha256
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import HTMLResponse, PlainTextResponse

from firth.catalog import descriptions
from firth.catalog.redaction import redact_description
from firth.queries.bias.audit import run_audits
from firth.queries.bias.schemas import AuditRequest
from firth.queries.cost_limits import LARGE_COST
from firth.queries.vectors.schemas import SynonymsRequest, SynonymsResponse
from firth.reports.audit_report import render_audit_report
from firth_app.api.openapi import MODEL_PROBLEMS, describe_ref
from firth_app.api.paths import MODELS_PATH
from firth_app.api.request_context import get_request_context
from firth_app.api.routes.queries import run_query
from firth_app.api.state import get_app_state

Ref = Annotated[str, describe_ref("sotu")]

_NO_SNIFF = {"X-Content-Type-Options": "nosniff"}

router = APIRouter(prefix=MODELS_PATH, responses=MODEL_PROBLEMS)


@router.get("", tags=["models"])
def list_models(request: Request) -> descriptions.ModelList:
    """List each name in the store, with the version that the name alone resolves to."""
    state = get_app_state(request)
    listing = descriptions.models(state.store.root)
    for model in list(listing.data):
        if error := state.model_cache.get_load_error(model.model):
            listing.data.remove(model)
            listing.unavailable[model.id] = str(error)
    return listing


@router.get("/{ref}", tags=["models"])
def describe_model(request: Request, ref: Ref) -> descriptions.ModelDescription:
    """Describe a version's content and provenance. Only `firth show` has its file names, word lists and audits."""
    state = get_app_state(request)
    description = redact_description(descriptions.describe(ref, state.store.root))
    get_request_context(request.scope).model = description.model
    if error := state.model_cache.get_load_error(description.model):
        raise error
    digest = sha256(description.model_dump_json().encode()).hexdigest()
    state.http_cache.set_etag(request.scope, description.model, digest, immutable=False)  # Its aliases can change.
    return description


@router.get("/{ref}/synonyms.txt", tags=["words"], response_class=PlainTextResponse)
async def get_synonyms_file(request: Request, ref: Ref, query: Annotated[SynonymsRequest, Query()]) -> Response:
    """Return near neighbours as a synonyms file for Solr, Elasticsearch or OpenSearch."""
    state = get_app_state(request)
    body = await run_query(state, request.scope, ref, query)
    text = await state.scheduler.run_task(len(body), lambda: SynonymsResponse.model_validate_json(body).solr())
    return PlainTextResponse(text, headers=_NO_SNIFF)


@router.get("/{ref}/bias/report", tags=["bias"], response_class=HTMLResponse)
async def get_bias_report(
    request: Request,
    ref: Ref,
    before: Annotated[str | None, Query(description="The REF of an earlier version to compare with.")] = None,
) -> Response:
    """Return the built-in audit as an HTML page with charts. Open this URL in a browser."""
    state, refs = get_app_state(request), [ref] if before is None else [before, ref]
    versions = [await state.resolve_model(request.scope, version, cacheable=before is None) for version in refs]
    page = await state.scheduler.run_task(LARGE_COST, lambda: render_audit_report(run_audits(versions, AuditRequest())))
    return HTMLResponse(page, headers=_NO_SNIFF)
