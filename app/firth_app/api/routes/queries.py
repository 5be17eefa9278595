"""The query routes under /v1/models/{ref}/, built from the query registry."""

from functools import cache
from typing import Annotated, Any

from fastapi import APIRouter, Body, Query, Request, Response
from pydantic import WrapValidator
from starlette.types import Scope

from firth.core.requests import QueryRequest, validate_with_error_limit
from firth.errors import InputError
from firth.queries.spec import HttpMethod, QuerySpec
from firth_app.api.openapi import EXAMPLES_KEY, MODEL_PROBLEMS, describe_ref
from firth_app.api.paths import MODELS_PATH
from firth_app.api.state import AppState, get_app_state


async def run_query(state: AppState, scope: Scope, ref: str, request: QueryRequest) -> bytes:
    """Resolve `ref` and `request.refs`, run the query, and return its response as JSON.

    Raises:
        FirthError: The request exceeds a limit, a version cannot be opened, or the query failed.
        NotModified: The client has the response cached.
    """
    request.check_server_limits()  # first, because one of them limits the number of versions to open
    # One version's digest is no valid ETag for a response from several. `ref` is resolved last, so the log names it.
    others = (
        [await state.resolve_model(scope, other, cacheable=False) for other in request.refs] if request.refs else []
    )
    embeddings = await state.resolve_model(scope, ref, cacheable=not others)
    return await state.scheduler.execute_query([embeddings, *others], request)


@cache
def create_query_router(*specs: QuerySpec[Any, QueryRequest]) -> APIRouter:
    """Return a router with a route for each method and path of each query. It is slow to build, so it is cached."""
    router = APIRouter(prefix=MODELS_PATH, responses=MODEL_PROBLEMS)
    for spec in specs:
        for model in (spec.request_type, spec.response_type):
            # FastAPI suppresses a spurious Pydantic warning only while it adds a route, so validators are built now.
            model.model_config["defer_build"] = False
            model.model_rebuild()
        for method in spec.methods:
            _add_routes(router, spec, method)
    return router


def _add_routes(router: APIRouter, spec: QuerySpec[Any, QueryRequest], method: HttpMethod) -> None:
    field_names = {field.alias or name: name for name, field in spec.request_type.model_fields.items()}

    async def endpoint(request: Request, ref: str, query: QueryRequest) -> Response:
        for name in request.query_params if method == "GET" else ():
            if len(request.query_params.getlist(name)) > 1 and not isinstance(getattr(query, field_names[name]), list):
                raise InputError(f"{name} is given more than once. For several queries, use a batch.")
        body = await run_query(get_app_state(request), request.scope, ref, query)
        return Response(body, media_type="application/json")

    examples: dict[str, Any] = {title: {"summary": title, "value": value} for title, value in spec.examples.items()}
    source = (
        [Query()] if method == "GET" else [WrapValidator(validate_with_error_limit), Body(openapi_examples=examples)]
    )
    endpoint.__annotations__["query"] = Annotated[spec.request_type, *source]
    endpoint.__annotations__["ref"] = Annotated[str, describe_ref(spec.example_model)]
    for path in spec.paths:
        router.add_api_route(
            f"/{{ref}}/{path}",
            endpoint,
            methods=[method],
            name=spec.name if method == spec.methods[0] else f"{spec.name}_{method.lower()}",
            tags=[spec.tag],
            description=spec.description,
            response_model=spec.response_type,
            include_in_schema=path == spec.path,
            openapi_extra=None if "POST" in spec.methods else {EXAMPLES_KEY: spec.examples},
        )
