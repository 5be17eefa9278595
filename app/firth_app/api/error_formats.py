"""The error bodies of other services' protocols, which their clients parse."""

from collections.abc import Callable
from typing import Literal, NamedTuple

from pydantic import BaseModel

from firth_app.api import paths


class OpenAIError(BaseModel):
    """An error in OpenAI's format."""

    message: str
    type: str
    param: None = None
    code: str


class OpenAIErrorBody(BaseModel):
    """The body of an error response from `/v1/embeddings`."""

    error: OpenAIError


class CohereErrorBody(BaseModel):
    """An error in Cohere's format, with the additional field `code`."""

    message: str
    code: str


class TeiErrorBody(BaseModel):
    """An error in text-embeddings-inference's format, with the additional field `code`."""

    error: str
    error_type: Literal["Validation", "Overloaded", "Backend"]
    code: str


class ErrorFormat(NamedTuple):
    """How a protocol reports errors. `create_body` takes the HTTP status, Firth's error code and the message."""

    body_type: type[BaseModel]
    invalid_input_status: int
    create_body: Callable[[int, str, str], BaseModel]


def _create_openai_body(status: int, code: str, message: str) -> OpenAIErrorBody:
    error_type = "server_error" if status >= 500 else "invalid_request_error"
    code = "model_not_found" if code == "unknown_model" else code
    return OpenAIErrorBody(error=OpenAIError(message=message, type=error_type, code=code))


def _create_tei_body(status: int, code: str, message: str) -> TeiErrorBody:
    if code in ("overloaded", "rate_limited"):
        return TeiErrorBody(error=message, error_type="Overloaded", code=code)
    return TeiErrorBody(error=message, error_type="Backend" if status >= 500 else "Validation", code=code)


_COHERE_FORMAT = ErrorFormat(CohereErrorBody, 400, lambda _, code, message: CohereErrorBody(message=message, code=code))
_TEI_FORMAT = ErrorFormat(TeiErrorBody, 422, _create_tei_body)
_FORMATS = {
    paths.EMBEDDINGS_PATH: ErrorFormat(OpenAIErrorBody, 400, _create_openai_body),
    **dict.fromkeys(paths.RERANK_PATHS, _COHERE_FORMAT),
    **dict.fromkeys((paths.TEI_BASE_PATH, paths.TEI_EMBED_PATH, paths.TEI_RERANK_PATH), _TEI_FORMAT),
}


def get_error_format(method: str, route: str) -> ErrorFormat | None:
    """Return the error format of the path template `route`, or None if its errors are problem documents."""
    return None if route == paths.TEI_BASE_PATH and method != "POST" else _FORMATS.get(route)
