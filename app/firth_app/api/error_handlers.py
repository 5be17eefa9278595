"""Error responses: RFC 9457 problem documents, or the format of the route's protocol."""

import json
from collections.abc import Mapping
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.types import Receive, Scope, Send

from firth.core.responses import ErrorDetail, make_error_detail
from firth.errors import BusyError, format_validation_errors
from firth_app.api.error_formats import ErrorFormat, get_error_format
from firth_app.api.http_cache import NotModified
from firth_app.api.request_context import get_request_context
from firth_store.errors import FirthError, InputError

PROBLEM_MEDIA_TYPE = "application/problem+json"

_STATUSES_BY_CODE = {
    **dict.fromkeys(("unknown_model", "unknown_word", "unknown_document"), 404),
    **dict.fromkeys(("damaged_version", "unsupported_version", BusyError.code), 503),
}
_CODES_BY_STATUS = {404: "not_found", 405: "method_not_allowed"}


class Problem(ErrorDetail):
    """An RFC 9457 problem document."""

    type: str = "about:blank"
    title: str
    status: int


class ProblemResponse(Response):
    """An error response. When it is sent, it records `code` in the request context and selects the route's format.

    Args:
        status: The HTTP status.
        code: The machine-readable error code.
        detail: The message for people.
        headers: Additional response headers.
        **fields: Additional fields of `ErrorDetail`.
    """

    def __init__(
        self, status: int, code: str, detail: str, headers: Mapping[str, str] | None = None, **fields: Any
    ) -> None:
        self._code, self._detail, self._extra_headers = code, detail, headers
        problem = Problem(title=HTTPStatus(status).phrase, status=status, code=code, detail=detail, **fields)
        # `detail` can quote a lone surrogate from the request. json.dumps escapes it, and pydantic's encoder fails.
        super().__init__(json.dumps(problem.model_dump(exclude_none=True)), status, headers, PROBLEM_MEDIA_TYPE)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        context = get_request_context(scope)
        context.error_code, error_format = self._code, get_error_format(context.method, context.route)
        respond = self._convert_format(error_format) if error_format else super().__call__
        await respond(scope, receive, send)

    def _convert_format(self, error_format: ErrorFormat) -> Response:
        status = error_format.invalid_input_status if self.status_code == 422 else self.status_code
        body = error_format.create_body(status, self._code, self._detail)
        return Response(json.dumps(body.model_dump()), status, self._extra_headers, "application/json")


def describe_problems(statuses: Mapping[int | str, str]) -> dict[int | str, dict[str, Any]]:
    """Return the OpenAPI `responses` for error statuses, given a description of each."""
    content = {PROBLEM_MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}}
    return {status: {"description": description, "content": content} for status, description in statuses.items()}


def make_error_response(error: FirthError | OSError | NotModified) -> Response:
    """Return the response for an expected exception. A `FirthError` gets status 422 unless its code has another."""
    if isinstance(error, NotModified):
        return Response(status_code=304)
    if isinstance(error, FirthError):
        headers = {"Retry-After": f"{error.retry_after:.0f}"} if isinstance(error, BusyError) else None
        status = _STATUSES_BY_CODE.get(error.code, 422)
        return ProblemResponse(status, headers=headers, **dict(make_error_detail(error)))
    return ProblemResponse(503, "store_unreadable", f"The server cannot read its store: {error.strerror}.")


def make_internal_error_response(scope: Scope) -> Response:
    """Return the 500 response for an unexpected exception. It gives the request id, and nothing about the exception."""
    detail = f"Internal server error. The log has the stack trace, under request id {get_request_context(scope).id}."
    return ProblemResponse(500, "internal_error", detail)


def install_error_handlers(app: FastAPI) -> None:
    """Register handlers that convert every exception in a FastAPI route to an error response."""

    @app.exception_handler(Exception)
    async def handle_internal_error(request: Request, error: Exception) -> Response:
        return make_internal_error_response(request.scope)

    @app.exception_handler(NotModified)
    @app.exception_handler(OSError)
    @app.exception_handler(FirthError)
    async def handle_firth_error(request: Request, error: FirthError | OSError | NotModified) -> Response:
        return make_error_response(error)

    @app.exception_handler(RequestValidationError)
    async def handle_validation_error(request: Request, error: RequestValidationError) -> Response:
        errors = error.errors()
        detail = format_validation_errors(errors)
        if any(isinstance(item.get("input"), bytes) for item in errors):
            detail = "The body was not sent as JSON. Add the header 'Content-Type: application/json'"
        elif errors[0]["type"] == "json_invalid":
            detail = f"The body is not valid JSON at character {errors[0]['loc'][-1]}: {errors[0]['ctx']['error']}"
        return make_error_response(InputError(f"{detail}. See /docs."))

    @app.exception_handler(HTTPException)
    async def handle_http_error(request: Request, error: HTTPException) -> Response:
        code = _CODES_BY_STATUS.get(error.status_code, InputError.code)
        return ProblemResponse(error.status_code, code, f"{error.detail}. See /docs.", error.headers)
