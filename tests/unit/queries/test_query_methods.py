"""The typed methods agree with the query registry, and are documented."""

import inspect

import pytest

import firth
from firth.queries.bias.schemas import BuiltInAuditRequest
from firth.queries.methods import QueryMethods
from firth.queries.registry import get_spec, list_specs
from firth.queries.vectors.schemas import WordNeighboursRequest

METHOD_NAMES = [name for name in vars(QueryMethods) if not name.startswith("_") and name != "execute"]
LIST_ARGUMENTS = {"rows", "candidates", "words", "queries", "pairs", "texts", "lines"}


class QueryIntercepted(Exception):
    pass


class InterceptingModel(QueryMethods):
    def execute(self, request, response_type, others=()):
        raise QueryIntercepted(type(request), response_type)


def intercept_query(name):
    """Call a method with placeholder arguments, and return the request type and response type that it passes on."""
    method = getattr(InterceptingModel(), name)
    arguments = [
        ["word"] if parameter.name in LIST_ARGUMENTS else "word"
        for parameter in inspect.signature(method).parameters.values()
        if parameter.default is parameter.empty and parameter.kind is not parameter.VAR_KEYWORD
    ]
    with pytest.raises(QueryIntercepted) as caught:
        method(*arguments)
    return caught.value.args


@pytest.mark.parametrize("name", METHOD_NAMES)
def test_method_expects_response_type_of_its_query(name):
    request_type, response_type = intercept_query(name)
    assert get_spec(request_type).response_type is response_type


def test_every_query_has_a_method():
    request_types = {intercept_query(name)[0] for name in METHOD_NAMES}
    get_only_types = {WordNeighboursRequest, BuiltInAuditRequest}  # Their methods use the POST form.
    assert {spec.request_type for spec in list_specs()} - request_types == get_only_types


def test_routes_are_unique():
    routes = [(method, path) for spec in list_specs() for method in spec.methods for path in spec.paths]
    assert len(routes) == len(set(routes))


@pytest.mark.parametrize("name", METHOD_NAMES)
def test_docstring_describes_every_argument_and_the_result(name):
    method = getattr(QueryMethods, name)
    parameters = list(inspect.signature(method).parameters)[1:]
    assert [parameter for parameter in parameters if f"{parameter}: " not in method.__doc__] == []
    assert "Returns:" in method.__doc__


def test_models_have_one_base_class():
    assert firth.Model.__bases__ == firth.RemoteModel.__bases__ == (QueryMethods,)


def test_modifying_an_audit_does_not_change_later_audits(bias_model):
    audit = bias_model.bias()
    expected = audit.model_dump()
    audit.findings[0].caveats.append("modified")
    audit.probes.clear()
    assert bias_model.bias().model_dump() == expected
