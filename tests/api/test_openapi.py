"""The properties of the OpenAPI document that client generators rely on."""

import json
import re
from collections import Counter
from pathlib import Path

import pytest
from fastapi.testclient import TestClient

from firth_app.api.error_handlers import Problem
from firth_app.api.main import create_app
from firth_app.api.settings import ServerSettings
from firth_store.store import Store

# Generated clients name their functions after these, so changing one needs a changelog entry.
OPERATION_IDS = json.loads(Path(__file__).with_name("operation_ids.json").read_text())


@pytest.fixture(scope="module")
def document(tmp_path_factory):
    """The document of a server with keys and a rate limit, which has every error response."""
    settings = ServerSettings(api_keys=["key"], rate_limit="100/second")
    with TestClient(create_app(Store(tmp_path_factory.mktemp("store")), settings)) as client:
        return client.get("/openapi.json").json()


@pytest.fixture(scope="module")
def operations(document):
    paths = document["paths"].items()
    return {f"{method.upper()} {path}": operation for path, methods in paths for method, operation in methods.items()}


def test_operation_ids_are_stable_and_unique(operations):
    assert {route: operation["operationId"] for route, operation in operations.items()} == OPERATION_IDS
    assert len(set(OPERATION_IDS.values())) == len(OPERATION_IDS)


def test_every_operation_has_snake_case_id_one_tag_and_description(operations):
    for route, operation in operations.items():
        assert re.fullmatch(r"[a-z]+(_[a-z]+)+", operation["operationId"]), route
        [tag] = operation["tags"]
        assert re.fullmatch(r"[a-z]+", tag), route
        assert operation["description"], route
        assert "Args:" not in operation["description"], route


def test_error_responses_reference_problem_schema(document, operations):
    schemas = [
        response["content"]["application/problem+json"]["schema"]
        for operation in operations.values()
        for response in operation["responses"].values()
        if "application/problem+json" in response.get("content", {})
    ]
    assert len(schemas) > 5 * 60
    assert all(schema == {"$ref": "#/components/schemas/Problem"} for schema in schemas)
    assert json.dumps(document).count('"title": "Problem"') == 1


def test_422_response_matches_its_documented_schema(document, operations, client, royal_model):
    response = client.get("/v1/models/royal/neighbours?word=king&k=0")
    [media_type] = operations["GET /v1/models/{ref}/neighbours"]["responses"]["422"]["content"]
    schema = document["components"]["schemas"]["Problem"]
    assert (response.status_code, response.headers["content-type"]) == (422, media_type)
    assert set(schema["required"]) <= response.json().keys() <= schema["properties"].keys()
    assert Problem.model_validate_json(response.content).code == "invalid_input"


def test_schema_titles_are_unique_and_names_have_no_module_path(document):
    schemas = document["components"]["schemas"]
    title_counts = Counter(re.sub(r"[\W_]", "", schema["title"]).lower() for schema in schemas.values())
    assert [title for title, count in title_counts.items() if count > 1] == []
    assert [name for name in schemas if "__" in name or "-" in name] == []  # Pydantic's way of resolving a clash


def test_referenced_schemas_equal_defined_schemas(document):
    references = set(re.findall(r'"#/components/schemas/([^"]+)"', json.dumps(document)))
    assert references == document["components"]["schemas"].keys()


def test_swagger_ui_has_filter_box(client):
    assert '"filter": true' in client.get("/docs").text
