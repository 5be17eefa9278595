"""The parts of the OpenAPI document that FastAPI cannot derive from the routes."""

from typing import Any

from fastapi import Path
from fastapi.encoders import jsonable_encoder

from firth_app.api.error_formats import get_error_format
from firth_app.api.error_handlers import Problem, describe_problems
from firth_app.api.paths import MODELS_PATH, PUBLIC_ROUTES
from firth_app.api.settings import ServerSettings

JsonObject = dict[str, Any]

EXAMPLES_KEY = "x-examples"  # A GET route's example requests, which `complete_document` moves to its parameters.
MODEL_PROBLEMS = describe_problems(
    {
        404: "The model or a word is unknown.",
        422: "The request is invalid.",
        503: "The version cannot be opened, or the server is overloaded.",
    }
)
# Without a `validatorUrl`, Swagger UI contacts no external host.
SWAGGER_UI_PARAMETERS = {
    "validatorUrl": None,
    "filter": True,
    "displayRequestDuration": True,
    "defaultModelsExpandDepth": 0,
}
_SECURITY_SCHEME = "apiKey"


def describe_ref(example: str | None) -> object:
    """Return the `Annotated` metadata of the `ref` path parameter, with a demo model's name as its example."""
    return Path(
        description="NAME@3, NAME@latest, NAME@ALIAS, or NAME for its prod alias or else its latest version.",
        openapi_examples={"demo": {"summary": "the demo model", "value": example}} if example else None,
    )


def complete_document(document: JsonObject, settings: ServerSettings) -> JsonObject:
    """Add the `Problem` schema, the middleware's responses and parameter examples to `document`, and return it."""
    document["components"]["schemas"][Problem.__name__] = jsonable_encoder(
        Problem.model_json_schema(), exclude_none=True
    )
    if settings.api_keys:  # This adds the Authorize button to Swagger UI.
        document["components"]["securitySchemes"] = {_SECURITY_SCHEME: {"type": "http", "scheme": "bearer"}}
    for path, operations in document["paths"].items():
        for method, operation in operations.items():
            if path not in PUBLIC_ROUTES:
                _add_middleware_responses(path, method, operation, settings)
            _add_parameter_examples(operation)
    return document


def _add_parameter_examples(operation: JsonObject) -> None:
    """Swagger UI fills its form from a parameter's examples, but FastAPI leaves a field's examples in its schema."""
    requests = operation.pop(EXAMPLES_KEY, {}).values()
    for parameter in operation.get("parameters", ()):
        values = [request[parameter["name"]] for request in requests if parameter["name"] in request]
        if values := values or parameter["schema"].get("examples"):
            parameter["examples"] = {str(value): {"value": value} for value in values}


def _add_middleware_responses(path: str, method: str, operation: JsonObject, settings: ServerSettings) -> None:
    statuses: dict[int | str, str] = {413: "The body is too large."} if method == "post" else {}
    if settings.api_keys:
        operation["security"] = [{_SECURITY_SCHEME: []}]
        statuses[401] = "The API key is missing or invalid."
    if settings.rate_limit:
        statuses[429] = "The rate limit is exceeded. Retry-After gives the seconds to wait."
    responses = operation["responses"]
    for status, response in describe_problems(statuses).items():
        content = responses["404"]["content"] if get_error_format(method.upper(), path) else response["content"]
        responses.setdefault(str(status), response | {"content": content})
    responses |= describe_problems({"4XX": "The request is malformed or too slow, or its headers are rejected."})
    if method == "get" and path.startswith(f"{MODELS_PATH}/"):
        responses["304"] = {"description": "If-None-Match contains this response's ETag."}
    operation["responses"] = dict(sorted(responses.items()))
