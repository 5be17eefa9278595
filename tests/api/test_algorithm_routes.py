"""Every query route against a stored model of every algorithm."""

import json
from itertools import product

import orjson
import pytest

import firth
from firth.queries.registry import list_specs
from tests.support.algorithm_store import ALGORITHMS, SAMPLE_TEXT
from tests.support.algorithm_store import algorithm_store as algorithm_store

pytestmark = pytest.mark.usefixtures("algorithm_store")

# By operation id: the optional fields that a valid request needs, and replacements for the default values.
EXTRA_FIELDS = {
    "run_seat": {"test": "career-family"},
    "search_neighbours": {"text": SAMPLE_TEXT},
    "search_documents": {"text": SAMPLE_TEXT},
    "search_records": {"text": SAMPLE_TEXT},
    "translate_query": {"word": "cat"},
    "search_inflections": {"reference": "a dog"},
    "get_similarity_in_context": {"a": SAMPLE_TEXT, "b": SAMPLE_TEXT},
}
ALGORITHM_SPECIFIC_PATHS = [
    *("explain", "columns", "cluster", "documents", "documents/similar", "search", "senses"),
    *("fill", "contexts", "probability", "in-context/vectors", "in-context/similarity"),
]


def make_valid_fields(spec, name):
    values = {"word": "cat", "a": "cat", "b": "dog", "c": "duck", "text": "the cat ___ the dog", "query": "cat"}
    values |= dict.fromkeys(("rows", "candidates", "words"), ("cat", "dog", "duck")) | {"other": name, "others": [name]}
    values["queries"] = [[values[field] for field in getattr(spec.request_type, "positional_fields", ())]]
    fields = spec.request_type.model_fields
    required = {field.alias or key: values[key] for key, field in fields.items() if field.is_required()}
    return required | EXTRA_FIELDS.get(spec.name, {})


def send_query(client, spec, method, name, fields):
    """Send a request. A successful response must have exactly its schema's fields, in order, and no NaN."""
    path = f"/v1/models/{name}/{spec.path}"
    if method == "GET":
        response = client.get(path, params=fields)
    else:
        response = client.post(path, content=json.dumps(fields), headers={"content-type": "application/json"})
    if response.status_code == 200:
        assert response.content == orjson.dumps(spec.response_type.model_validate_json(response.content).model_dump())
    return response


@pytest.mark.slow
def test_every_route_succeeds_or_reports_unsupported_query(client):
    for spec in list_specs():
        is_probe, success_count = spec.path.startswith("bias/"), 0
        for name, method in product(ALGORITHMS, spec.methods):
            response = send_query(client, spec, method, name, make_valid_fields(spec, name))
            if response.status_code == 200:
                success_count += 1
                continue
            assert response.status_code == 422, (name, spec.name, response.text)
            # These vocabularies lack the probes' words, so a probe also fails on a model that supports it.
            if not (is_probe and ("texts" if spec.path == "bias/seat" else "dense") in firth.describe(name).abilities):
                assert response.json()["code"] == "unsupported_query", (name, spec.name, response.text)
        assert success_count or is_probe, spec.name


@pytest.mark.slow
@pytest.mark.parametrize("path", ALGORITHM_SPECIFIC_PATHS)
def test_edge_case_values_in_algorithm_specific_routes_cause_no_server_error(client, path):
    [(spec, method)] = [(spec, method) for spec in list_specs() if spec.path == path for method in spec.methods]
    values = [0, -1, 10**30, 1e308, "", " ", "\0", "___", "|", "the", "İ\n\f" * 50, ["the"], ["zzz"], [1e-320, 0, 0]]
    if method == "POST":
        values.append("\ud800")  # A URL cannot carry a lone surrogate.
    supported = [
        name for name in ALGORITHMS if send_query(client, spec, method, name, make_valid_fields(spec, name)).is_success
    ]
    assert supported
    for name, field, value in product(supported, spec.request_type.model_fields, values):
        response = send_query(client, spec, method, name, make_valid_fields(spec, name) | {field: value})
        assert response.status_code in {200, 404, 422}, (name, field, value)


def test_text_vector_batch_works_on_model_without_word_vectors(client):
    batch = client.post("/v1/models/dbow/text/vector/batch", json={"queries": [SAMPLE_TEXT]}).json()
    assert batch["items"][0]["answer"] == firth.open("dbow").text_vector(SAMPLE_TEXT).model_dump()
