"""Handlers for a collection's records, and for the documents that a `tfidf`, `lsa` or `doc2vec` model stores."""

from itertools import islice

from firth.algorithms.document_model import DocumentModel
from firth.collection.search import open_searcher
from firth.core.embeddings import Embeddings
from firth.errors import InputError
from firth.queries import cost_limits
from firth.queries.documents import schemas
from firth.queries.documents.document_search import DocumentSearchPlan, plan_document_search
from firth.queries.documents.fields import DocumentsFields, DocumentSummaryFields
from firth.queries.documents.record_search import RecordSearchPlan, plan_record_search
from firth.queries.documents.schemas import RecordSearchRequest, SimilarDocumentsResponse
from firth.queries.registry import register_query
from firth.queries.spec import QueryResult, SearchPlan
from firth.queries.vectors.batch_runner import run_batch
from firth.queries.vectors.fields import BatchFields
from firth.queries.vectors.schemas import BatchResponse

_ROWS_PER_FILTER_COST = 2_000  # One condition is evaluated on this many rows in the time of one word lookup.
_MAX_PREFETCH_VALUES, _MAX_PREFETCH_COST, _MAX_PREFETCH_ROWS = 8, 1_000, 4_000


def plan_search(embeddings: Embeddings, request: RecordSearchRequest) -> RecordSearchPlan | DocumentSearchPlan:
    """Return the search that remains to be run after the request is validated and its text is embedded."""
    embeddings.require_ability("documents")
    if (request.text, request.id, request.vector).count(None) != 2:
        raise InputError("Give exactly one of: a text, a record's id, or a vector.")
    is_collection = embeddings.version.manifest.content.collection is not None
    return (plan_record_search if is_collection else plan_document_search)(embeddings, request)


def _estimate_plan_cost(embeddings: Embeddings, request: RecordSearchRequest) -> int:
    """Keep the evaluation of a new filter off the event loop, unless it is simple and matches few records."""
    record = embeddings.version.manifest.content.collection
    if not request.filter or record is None or open_searcher(embeddings).selections.is_cached(request.filter):
        return 0
    value_count = _count_values(request.filter, cost_limits.LARGE_COST)
    cost = value_count * (1 + record.record_count // _ROWS_PER_FILTER_COST)
    if cost_limits.MAX_INLINE_COST < cost <= _MAX_PREFETCH_COST and value_count <= _MAX_PREFETCH_VALUES:
        is_small = open_searcher(embeddings).selections.prefetch_if_small(request.filter, _MAX_PREFETCH_ROWS)
        return 0 if is_small else cost
    return cost


def _count_values(conditions: object, limit: int) -> int:
    """Return the number of JSON values in a filter, or at least `limit` if it has more."""
    values = [conditions]
    for value in values:
        if isinstance(value, dict | list):
            values += islice(value.values() if isinstance(value, dict) else value, limit)
        if len(values) >= limit:
            break
    return len(values)


@register_query(
    "search",
    ["POST"],
    tag="documents",
    response_type=SimilarDocumentsResponse,
    plan=plan_search,
    cost=_estimate_plan_cost,
    examples={
        "a text": {"text": "freedom of speech and of worship", "k": 5},
        "a filter": {"text": "health insurance", "filter": {"party": "Republican", "year": {"$gte": 1970}}, "k": 5},
        "a record": {"id": "1941-Roosevelt-2", "k": 5},
    },
    example_model="sotu-paragraphs",
)
def search_records(embeddings: Embeddings, request: RecordSearchRequest) -> QueryResult:
    """Return the records of a collection that best match a text, a stored record or a vector, among those that pass a
    filter. It also searches the documents of `tfidf`, `lsa` and `doc2vec` models.
    """
    plan: SearchPlan = plan_search(embeddings, request)
    return plan.build_response(*plan.searcher.search([plan.search]))


@register_query(
    "documents/similar",
    ["POST"],
    tag="documents",
    response_type=SimilarDocumentsResponse,
    plan=plan_search,
    cost=_estimate_plan_cost,
    examples={
        "a text": {"text": "Freedom of speech and of worship, freedom from want and from fear.", "k": 5},
        "a document": {"id": "1941-Roosevelt", "k": 5},
    },
    example_model="sotu-lsa",
)
def search_documents(embeddings: Embeddings, request: schemas.SimilarDocumentsRequest) -> QueryResult:
    """Return the documents most similar to a text or to a stored document. This is another path for `search`."""
    return search_records(embeddings, request)


def _check_batch_limits(embeddings: Embeddings, batch: schemas.RecordSearchBatchRequest) -> None:
    cost_limits.check_word_count(embeddings, batch.queries)


@register_query(
    "search/batch",
    ["POST"],
    tag="documents",
    response_type=BatchResponse[SimilarDocumentsResponse],
    cost=cost_limits.LARGE_COST,
    check_limits=_check_batch_limits,
    examples={"two queries": {"queries": ["the gold standard", {"id": "1941-Roosevelt-2"}], "options": {"k": 3}}},
    example_model="sotu-paragraphs",
)
def search_records_batch(embeddings: Embeddings, batch: schemas.RecordSearchBatchRequest) -> BatchFields:
    """Run many `search` queries. Each gets its own response or error."""
    embeddings.require_ability("documents")
    return run_batch(embeddings, batch)


@register_query(
    "documents", ["GET"], tag="documents", response_type=schemas.DocumentsResponse, example_model="sotu-lsa"
)
def list_documents(embeddings: Embeddings, request: schemas.DocumentsRequest) -> DocumentsFields:
    """Return a page of a collection's records or of a model's documents, in stored order."""
    stop = request.offset + request.limit
    results: list[DocumentSummaryFields] = []
    if embeddings.version.manifest.content.collection is None:
        model = embeddings.get_algorithm("documents", DocumentModel)
        rows = range(total := len(model.ids))[request.offset : stop]
        results = [{"id": model.ids[row], "fields": {}, "excerpt": model.get_excerpt(row)} for row in rows]
    else:
        total = 0
        for selection in open_searcher(embeddings).selections.select(None):
            segment, live_rows = selection.segment, selection.rows or range(selection.segment.row_count)
            for rank in range(len(live_rows))[max(0, request.offset - total) : max(0, stop - total)]:
                row = live_rows[rank]
                results.append({"id": segment.ids[row], "fields": segment.fields.get_fields(row), "excerpt": ""})
            total += len(live_rows)
    return {"model": embeddings.ref, "results": results, "total": total, "next_offset": stop if stop < total else None}
