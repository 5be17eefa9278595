"""Runs a batch of queries of one type. Each query gets its own response or error."""

from collections.abc import Mapping

from firth.core.embeddings import Embeddings
from firth.core.requests import QueryRequest
from firth.core.responses import make_error_detail
from firth.core.served_embeddings import ServedEmbeddings
from firth.errors import InputError, UnknownWordError
from firth.queries.registry import get_spec
from firth.queries.spec import SearchPlan, add_suggestions
from firth.queries.vectors.fields import BatchFields, BatchItemFields
from firth.queries.vectors.schemas import BatchRequest

_MAX_ERRORS_WITH_SUGGESTIONS = 20  # Suggestions take milliseconds per word.
_MAX_SERVED_RESULTS = 100_000
_PER_QUERY_FIELDS = {"word", "id", "vector", "text", "positive", "negative", "a", "b", "c"}  # not in `options`


def run_batch(embeddings: Embeddings, batch: BatchRequest) -> BatchFields:
    """Run each query's handler, except that searches are collected and then run together."""
    option_names = [name for name in batch.item_type.model_fields if name not in _PER_QUERY_FIELDS]
    if unknown_options := batch.options.keys() - option_names:
        raise InputError(f"options: {min(unknown_options)[:60]!a} is not one of: {', '.join(option_names) or 'none'}.")
    spec, is_served = get_spec(batch.item_type), isinstance(embeddings, ServedEmbeddings)
    items: list[BatchItemFields] = [{"answer": None, "error": None} for _ in batch.queries]
    plans: list[tuple[BatchItemFields, SearchPlan]] = []
    result_count = unknown_word_count = 0

    for item, query in zip(items, batch.queries, strict=True):
        try:
            request = _parse_query(batch, query)
            if is_served:
                request.check_server_limits()
            if spec.plan:
                result_count += _count_results(request)
                plans.append((item, spec.plan(embeddings, request)))
            else:
                item["answer"] = spec.handler(embeddings, request)
        except (InputError, UnknownWordError) as error:
            if isinstance(error, UnknownWordError) and unknown_word_count < _MAX_ERRORS_WITH_SUGGESTIONS:
                unknown_word_count += 1
                add_suggestions(error, [embeddings])
            item["error"] = make_error_detail(error).model_dump()
        if is_served and result_count > _MAX_SERVED_RESULTS:
            raise InputError(
                f"This batch asks for over {_MAX_SERVED_RESULTS:,} results, where each excluded word and each ten "
                "allowed words of a query count as one result. Lower `k`, or send smaller batches."
            )

    results = plans[0][1].searcher.search([plan.search for _, plan in plans]) if plans else []
    for (item, plan), result in zip(plans, results, strict=True):
        try:
            item["answer"] = plan.build_response(result)
        except InputError as error:
            item["error"] = make_error_detail(error).model_dump()
    return {"model": embeddings.ref, "items": items}


def _count_results(request: QueryRequest) -> int:
    fields = vars(request)
    k: int = fields["k"]
    return k + len(fields.get("allow") or ()) // 10 + len(fields.get("exclude", ()))


def _parse_query(batch: BatchRequest, query: object) -> QueryRequest:
    """Validate one query, which is a mapping of fields or the values of `batch.positional_fields`."""
    if not isinstance(query, Mapping):
        names, values = batch.positional_fields, query if isinstance(query, list | tuple) else [query]
        if len(values) != len(names):
            raise InputError(f"Found {len(values)} values, expected {', '.join(names)}, or an object.")
        query = dict(zip(names, values, strict=True))
    return batch.item_type.parse({**batch.options, **query})
