"""The batch forms of the vector queries. Each query of a batch gets its own response or error."""

from collections.abc import Callable

from firth.core.embeddings import Embeddings
from firth.core.requests import QueryRequest
from firth.core.responses import QueryResponse
from firth.queries import cost_limits
from firth.queries.registry import HandlerT, register_query
from firth.queries.spec import Examples, Tag
from firth.queries.vectors import schemas
from firth.queries.vectors.batch_runner import run_batch
from firth.queries.vectors.fields import BatchFields
from firth.queries.vectors.schemas import BatchRequest, BatchResponse

# The time of one search in a sparse model, as a multiple of `Searcher.typical_seconds`.
_SPARSE_SEARCH_FACTORS: dict[type[QueryRequest], int] = {schemas.NeighboursRequest: 2, schemas.AnalogyRequest: 6}


def _register_batch(
    path: str, tag: Tag, response_type: type[QueryResponse], examples: Examples
) -> Callable[[HandlerT], HandlerT]:
    cost = cost_limits.LARGE_COST
    return register_query(
        path, ["POST"], tag=tag, response_type=response_type, cost=cost, check_limits=_check_limits, examples=examples
    )


def _check_limits(embeddings: Embeddings, batch: BatchRequest) -> None:
    query_count, is_text = len(batch.queries), batch.item_type is schemas.TextVectorRequest
    if is_text or batch.item_type is schemas.VectorRequest:
        dim = embeddings.text_dim if is_text else embeddings.version.manifest.content.dim
        cost_limits.check_response_size(embeddings, query_count, dim)
    if embeddings.is_sparse:
        search_seconds = embeddings.searcher.typical_seconds * _SPARSE_SEARCH_FACTORS.get(batch.item_type, 0)
        query_seconds = search_seconds + 3 * embeddings.vectors.dim * cost_limits.SECONDS_PER_COLUMN
        cost_limits.check_count(embeddings, "queries", query_count, cost_limits.MAX_QUERY_SECONDS / query_seconds)
    if embeddings.is_sparse or is_text:
        cost_limits.check_word_count(embeddings, [batch.queries, batch.options])


@_register_batch(
    "neighbours/batch",
    "neighbours",
    BatchResponse[schemas.NeighboursResponse],
    {"with an unknown word": {"queries": ["war", "libertty", {"text": "public schools"}], "options": {"k": 3}}},
)
def search_neighbours_batch(embeddings: Embeddings, batch: schemas.NeighboursBatchRequest) -> BatchFields:
    """Run many `neighbours` queries. Each gets its own response or error."""
    return _run_vector_batch(embeddings, batch)


@_register_batch(
    "analogy/batch",
    "neighbours",
    BatchResponse[schemas.AnalogyResponse],
    {"two analogies": {"queries": [["france", "french", "spain"], ["he", "his", "she"]], "options": {"k": 1}}},
)
def solve_analogy_batch(embeddings: Embeddings, batch: schemas.AnalogyBatchRequest) -> BatchFields:
    """Solve many analogies. Each gets its own response or error."""
    return _run_vector_batch(embeddings, batch)


@_register_batch(
    "similarity/batch",
    "similarity",
    BatchResponse[schemas.SimilarityResponse],
    {"two pairs": {"queries": [["army", "navy"], ["army", "wheat"]]}},
)
def get_similarity_batch(embeddings: Embeddings, batch: schemas.SimilarityBatchRequest) -> BatchFields:
    """Return the cosine similarities of many pairs of words. Each pair gets its own response or error."""
    return _run_vector_batch(embeddings, batch)


@_register_batch(
    "vector/batch", "words", BatchResponse[schemas.VectorResponse], {"two words": {"queries": ["liberty", "justice"]}}
)
def get_vector_batch(embeddings: Embeddings, batch: schemas.VectorBatchRequest) -> BatchFields:
    """Return the vectors of many words. Each word gets its own response or error."""
    return _run_vector_batch(embeddings, batch)


@_register_batch(
    "text/vector/batch",
    "texts",
    BatchResponse[schemas.TextVectorResponse],
    {"two texts": {"queries": ["The army won the war.", "Our troops were victorious in battle."]}},
)
def get_text_vector_batch(embeddings: Embeddings, batch: schemas.TextVectorBatchRequest) -> BatchFields:
    """Return the vectors of many texts. Each text gets its own response or error."""
    return _run_vector_batch(embeddings, batch)


def _run_vector_batch(embeddings: Embeddings, batch: BatchRequest) -> BatchFields:
    embeddings.require_ability("texts" if batch.item_type is schemas.TextVectorRequest else "vectors")
    return run_batch(embeddings, batch)
