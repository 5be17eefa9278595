"""`QuerySpec`, the single declaration of a query."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Generic, Literal, Protocol, TypeVar

from firth.core.embeddings import Embeddings
from firth.core.requests import QueryRequest
from firth.core.responses import QueryResponse
from firth.core.served_embeddings import ServedEmbeddings
from firth.errors import UnknownWordError
from firth.queries.cost_limits import MAX_MEDIUM_COST, estimate_lookup_count
from firth.search.batching import BatchSearcher

HttpMethod = Literal["GET", "POST"]
# In the order of the OpenAPI document's sections.
Tag = Literal["neighbours", "similarity", "texts", "words", "documents", "language", "contextual", "comparison", "bias"]
Examples = Mapping[str, Mapping[str, object]]
# A response model, or a TypedDict with the same fields in the same order.
QueryResult = QueryResponse | Mapping[str, object]

# What a handler reads: one version, or a list of versions if its request has `refs`.
SourceT = TypeVar("SourceT", bound=Embeddings | list[Embeddings])
RequestT = TypeVar("RequestT", bound=QueryRequest)


class SearchPlan(Protocol):
    """A query that is split around its nearest-neighbour search, so that several searches can run as one batch."""

    @property
    def searcher(self) -> BatchSearcher[Any, Any]:
        """The searcher that runs `search`."""

    @property
    def search(self) -> Any:
        """A query of the type that `searcher` takes."""

    def build_response(self, result: Any) -> QueryResult:
        """Return the query's response, given the result of `search`."""


@dataclass(frozen=True, slots=True, eq=False)
class QuerySpec(Generic[SourceT, RequestT]):
    """Everything that the library, the server and the client know about one query. See `register_query`."""

    name: str
    description: str
    path: str
    methods: Sequence[HttpMethod]
    tag: Tag
    request_type: type[RequestT]
    response_type: type[QueryResponse]
    handler: Callable[[SourceT, RequestT], QueryResult]
    plan: Callable[[SourceT, RequestT], SearchPlan] | None
    cost: int | Callable[[Embeddings, RequestT], int]
    check_limits: Callable[[SourceT, RequestT], None] | None
    examples: Examples
    example_model: str | None

    @property
    def paths(self) -> list[str]:
        """`path`, followed by its American spelling if that differs."""
        return list(dict.fromkeys([self.path, self.path.replace("neighbours", "neighbors")]))

    def estimate_cost(self, embeddings: Embeddings, request: RequestT) -> int:
        """Return the request's estimated running time, in the unit defined in `cost_limits`."""
        cost = self.cost if isinstance(self.cost, int) else self.cost(embeddings, request)
        return cost if cost > MAX_MEDIUM_COST else cost + estimate_lookup_count(request) * embeddings.word_cost

    def execute(self, versions: list[Embeddings], request: RequestT) -> QueryResult:
        """Run the handler, after `check_limits` if a server opened the versions.

        Args:
            versions: The queried version, followed by one version for each of `request.refs`.
            request: The validated request.

        Raises:
            UnknownWordError: Without suggestions; see `add_suggestions`.
        """
        source: Any = versions if len(versions) > 1 else versions[0]  # `SourceT`, which depends on the query
        if self.check_limits and isinstance(versions[0], ServedEmbeddings):
            self.check_limits(source, request)
        return self.handler(source, request)


def add_suggestions(error: UnknownWordError, versions: Sequence[Embeddings]) -> None:
    """Add similar words to `error`, from the version that raised it.

    This takes milliseconds, so it is separate from the handler, which a server may run on its event loop.
    """
    error.suggestions += next(version for version in versions if version.ref == error.model).suggest_words(error.word)
