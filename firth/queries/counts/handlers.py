"""Handlers for count-based models and Brown clusters."""

import numpy as np

from firth.algorithms.brown import BrownModel
from firth.algorithms.term_context import ColumnFields, TermContextModel
from firth.core.embeddings import Embeddings
from firth.core.lookup import Lookup
from firth.core.responses import LookupFields
from firth.queries.counts import schemas
from firth.queries.registry import register_query

_WORDS_PER_LOOKUP = 2_000  # bit strings scanned in the time of one word lookup


class ColumnValueFields(ColumnFields):
    value: float | None


class ColumnsFields(LookupFields):
    """A `ColumnsResponse` as a dict, which is faster to build and serialise for a large page."""

    word: str | None
    results: list[ColumnValueFields]
    total: int
    next_offset: int | None


@register_query("explain", ["GET"], tag="similarity", example_model="sotu-ppmi")
def explain_similarity(embeddings: Embeddings, request: schemas.ExplainRequest) -> schemas.ExplainResponse:
    """Return two words' similarity in a `counts` or `ppmi` model, and each shared context's contribution to it."""
    model = embeddings.get_algorithm("explain", TermContextModel)
    lookup, words = Lookup(embeddings), [request.a, request.b]
    products = np.multiply(*lookup.get_directions(words))
    score, shared = float(products.sum()), np.flatnonzero(products != 0)
    columns = shared[(-products[shared]).argsort(kind="stable")[: request.k]]
    values = lookup.get_vectors(words)[:, columns].T.tolist()
    results = [
        schemas.SharedContext(**model.describe_column(column), share=product / score, a=a, b=b)
        for column, product, (a, b) in zip(columns.tolist(), products[columns].tolist(), values, strict=True)
    ]
    a, b = map(lookup.get_spelling, words)
    return schemas.ExplainResponse(
        **lookup.get_fields(), a=a, b=b, score=min(score, 1.0), results=results, total=len(shared)
    )


@register_query("columns", ["GET"], tag="words", response_type=schemas.ColumnsResponse, example_model="sotu-ppmi")
def list_columns(embeddings: Embeddings, request: schemas.ColumnsRequest) -> ColumnsFields:
    """Return a page of a `counts` or `ppmi` model's contexts: all in column order, or one word's by value."""
    model = embeddings.get_algorithm("explain", TermContextModel)
    lookup, page = Lookup(embeddings), slice(request.offset, request.offset + request.limit)
    if request.word is None:
        total = model.table.dim
        cells = [(column, None) for column in range(total)[page]]
    else:
        columns, values = model.table.get_row(lookup.get_row(request.word))
        total, order = len(columns), (-values).argsort(kind="stable")[page]
        cells = list(zip(columns[order].tolist(), values[order].tolist(), strict=True))
    results: list[ColumnValueFields] = [{**model.describe_column(column), "value": value} for column, value in cells]
    word, next_offset = request.word and lookup.get_spelling(request.word), page.stop if page.stop < total else None
    return {**lookup.get_fields(), "word": word, "results": results, "total": total, "next_offset": next_offset}


def _estimate_cluster_cost(embeddings: Embeddings, _: schemas.ClusterRequest) -> int:
    return len(embeddings.words) // _WORDS_PER_LOOKUP


@register_query("cluster", ["GET"], tag="words", cost=_estimate_cluster_cost, example_model="sotu-brown")
def get_cluster(embeddings: Embeddings, request: schemas.ClusterRequest) -> schemas.ClusterResponse:
    """Return a word's bit string in a `brown` model, and the other words in its cluster."""
    model, lookup, words = embeddings.get_algorithm("clusters", BrownModel), Lookup(embeddings), embeddings.words
    bits = model.get_bits(row := lookup.get_row(request.word))
    members = model.find_rows_with_prefix(prefix := bits[: request.bits])
    results = [
        schemas.ClusterMember(word=words[member], count=int(embeddings.counts[member]), bits=model.get_bits(member))
        for member in members[members != row][: request.k].tolist()
    ]
    return schemas.ClusterResponse(
        **lookup.get_fields(), word=words[row], bits=bits, prefix=prefix, results=results, total=len(members) - 1
    )
