"""`ProtocolRoute`, the single declaration of a route in another service's protocol."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Annotated, Generic, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field
from starlette.types import Scope

from firth.core.embeddings import Embeddings
from firth.core.requests import Weighting
from firth.queries.spec import Examples
from firth_app.api.state import AppState


class ProtocolRequest(BaseModel):
    """The body of a request, with Firth's additional field `weighting`."""

    model_config = ConfigDict(extra="ignore")  # API gateways add their own fields.

    weighting: Weighting = None


class ModelRequest(ProtocolRequest):
    """A request that names its model in the body, and not in the path."""

    model: str = Field(description="A model reference: NAME, NAME@NUMBER or NAME@ALIAS.")


RequestT = TypeVar("RequestT", bound=ProtocolRequest)


@dataclass(frozen=True, slots=True)
class ProtocolRoute(Generic[RequestT]):
    """A POST route, which FastAPI and the fast path both serve.

    Attributes:
        path: The path template. It contains `{ref}` unless the request is a `ModelRequest`.
        name: The OpenAPI operation id.
        tag: The section of the OpenAPI document.
        request_type: The body's schema.
        response_type: The response's schema, which is used only for the OpenAPI document.
        handler: Returns the response as JSON. Its docstring is the operation's description.
        examples: Requests for the OpenAPI document, by title.
    """

    path: str
    name: str
    tag: str
    request_type: type[RequestT]
    response_type: object
    handler: Callable[[AppState, Embeddings, RequestT], Awaitable[bytes]]
    examples: Examples

    async def run(self, state: AppState, scope: Scope, ref: str, request: RequestT) -> bytes:
        """Resolve the request's model, or else the path's `ref`, and return the handler's response."""
        embeddings = await state.resolve_model(scope, request.model if isinstance(request, ModelRequest) else ref)
        return await self.handler(state, embeddings, request)


def _reject_token_ids(value: object) -> object:
    first = value[0] if isinstance(value, list) and value else None
    if isinstance(first, int) or (isinstance(first, list) and first and isinstance(first[0], int)):
        raise ValueError(
            "found token ids, expected text. Token ids are specific to the tokenizer that produced them. "
            "In LangChain, use OpenAIEmbeddings(check_embedding_ctx_length=False)"
        )
    return value


TextList = Annotated[list[str], Field(fail_fast=True)]
TextInput = Annotated[str | TextList, BeforeValidator(_reject_token_ids)]
Dimensions = Annotated[
    int | None,
    Field(ge=1, description="Truncates and renormalises the vectors. The model's axes must be ordered by variance."),
]
