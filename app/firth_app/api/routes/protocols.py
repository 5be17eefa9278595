"""The routes of OpenAI's, Cohere's and text-embeddings-inference's protocols."""

from typing import Annotated, Any

from fastapi import APIRouter, Body, Request, Response

from firth_app.api.error_formats import get_error_format
from firth_app.api.openapi import describe_ref
from firth_app.api.protocols import cohere, openai, tei
from firth_app.api.protocols.route import ProtocolRequest, ProtocolRoute
from firth_app.api.state import get_app_state

PROTOCOL_ROUTES: list[ProtocolRoute[Any]] = [*openai.ROUTES, *cohere.ROUTES, *tei.ROUTES]

router = APIRouter()


def _add_route(route: ProtocolRoute[Any]) -> None:
    async def handle_with_ref(request: Request, body: ProtocolRequest, ref: str) -> Response:
        content = await route.run(get_app_state(request), request.scope, ref, body)
        return Response(content, media_type="application/json")

    async def handle(request: Request, body: ProtocolRequest) -> Response:
        return await handle_with_ref(request, body, "")

    endpoint = handle_with_ref if "{ref}" in route.path else handle
    examples: dict[str, Any] = {title: {"value": value} for title, value in route.examples.items()}
    endpoint.__annotations__["body"] = Annotated[route.request_type, Body(openapi_examples=examples)]
    handle_with_ref.__annotations__["ref"] = Annotated[str, describe_ref("sotu")]
    error_format = get_error_format("POST", route.path)
    assert error_format is not None
    errors: dict[int | str, str] = {
        error_format.invalid_input_status: "The input is invalid.",
        404: "The model does not exist.",
        503: "The version cannot be loaded, or the server is overloaded.",
        "4XX": "The request was rejected.",
    }
    router.add_api_route(
        route.path,
        endpoint,
        methods=["POST"],
        name=route.name,
        tags=[route.tag],
        description=route.handler.__doc__,
        response_model=route.response_type,
        responses={status: {"model": error_format.body_type, "description": text} for status, text in errors.items()},
    )


for _route in PROTOCOL_ROUTES:
    _add_route(_route)
