"""The registry of queries, which the local model, the client, the routes, the fast path and the scheduler all read.

A handler is registered when its module is imported. The modules of a family are imported when one of its queries is
first looked up, so a program loads only the families that it uses.
"""

import inspect
from collections.abc import Callable, Sequence
from importlib import import_module
from pkgutil import walk_packages
from typing import Any, TypeVar, get_args, get_type_hints

from firth.core.embeddings import Embeddings
from firth.core.requests import QueryRequest
from firth.core.responses import QueryResponse
from firth.queries.spec import Examples, HttpMethod, QueryResult, QuerySpec, RequestT, SearchPlan, SourceT, Tag

HandlerT = TypeVar("HandlerT", bound=Callable[..., QueryResult])

_SPECS: dict[type[QueryRequest], QuerySpec[Any, Any]] = {}


def register_query(
    path: str,
    methods: Sequence[HttpMethod],
    *,
    tag: Tag,
    response_type: type[QueryResponse] | None = None,
    plan: Callable[[SourceT, RequestT], SearchPlan] | None = None,
    cost: int | Callable[[Embeddings, RequestT], int] = 0,
    check_limits: Callable[[SourceT, RequestT], None] | None = None,
    examples: Examples | None = None,
    example_model: str | None = "sotu",
) -> Callable[[HandlerT], HandlerT]:
    """Return a decorator that registers a handler as a query, and leaves the function unchanged.

        @register_query("similarity", ["GET"], tag="similarity")
        def get_similarity(embeddings: Embeddings, request: SimilarityRequest) -> SimilarityResponse: ...

    The handler's name is the OpenAPI operation id, and the first paragraph of its docstring is the operation's
    description. The annotation of its second parameter is the request type, which identifies the query.

    Args:
        path: The URL path under `/v1/models/{ref}/`.
        methods: The HTTP methods. GET reads the request from the query string, and POST from a JSON body.
        tag: The section of the OpenAPI document.
        response_type: The response model, if the handler returns a TypedDict. Defaults to its return annotation.
        plan: For a query that consists of one search: prepares that search. The server and the batch queries call
            this instead of the handler, so that they can run many searches together.
        cost: The running time beyond that of looking up the request's words, or a function that estimates it. The
            server chooses a thread pool by it. See `cost_limits` for the unit.
        check_limits: Raises `InputError` if a request is too expensive for the queried model. Only a server calls it.
        examples: Requests for the OpenAPI document, by title.
        example_model: The demo model that the examples work on, or None if no demo model supports the query.
    """

    def register(handler: HandlerT) -> HandlerT:
        _, request_type, return_type = get_type_hints(handler).values()
        _SPECS[request_type] = QuerySpec(
            name=handler.__name__,
            description=" ".join((inspect.getdoc(handler) or "").partition("\n\n")[0].split()),
            path=path,
            methods=methods,
            tag=tag,
            request_type=request_type,
            response_type=response_type or return_type,
            handler=handler,
            plan=plan,
            cost=cost,
            check_limits=check_limits,
            examples=examples or {},
            example_model=example_model,
        )
        return handler

    return register


def get_spec(request_type: type[RequestT]) -> QuerySpec[Any, RequestT]:
    """Return the query that takes `request_type`."""
    if request_type not in _SPECS:
        _import_package(request_type.__module__.rpartition(".")[0])
    return _SPECS[request_type]


def list_specs() -> list[QuerySpec[Any, QueryRequest]]:
    """Return every query, sorted by tag, path and method."""
    _import_package("firth.queries")
    return sorted(_SPECS.values(), key=lambda spec: (get_args(Tag).index(spec.tag), spec.path, spec.methods))


def _import_package(name: str) -> None:
    for module in walk_packages(import_module(name).__path__, f"{name}."):
        import_module(module.name)
