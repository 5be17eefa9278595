"""Queries over a large part of the vocabulary: pages of words, and synonyms in bulk."""

from itertools import compress

import numpy as np
from numpy.typing import NDArray

from firth.core.embeddings import Embeddings
from firth.core.lookup import Lookup
from firth.queries import cost_limits
from firth.queries.registry import register_query
from firth.queries.vectors.fields import VocabularyFields
from firth.queries.vectors.overlap import count_overlapping
from firth.queries.vectors.schemas import SynonymsRequest, SynonymsResponse, VocabularyRequest, VocabularyResponse
from firth.search.scoring import get_nonzero_mask, l2_normalize
from firth.search.searcher import SearchQuery
from firth.text.solr import is_valid_term
from firth.text.tokenizer import Token, list_fallback_spellings

_DENSE_BATCH_SIZE, _SPARSE_BATCH_SIZE = 2_048, 32
_EXTRA_RESULTS_FOR_CASE_VARIANTS = 8


@register_query("vocabulary", ["GET"], tag="words", response_type=VocabularyResponse)
def list_vocabulary(embeddings: Embeddings, request: VocabularyRequest) -> VocabularyFields:
    """Return a page of words with their counts, most frequent first."""
    start, stop = (min(bound, len(embeddings.words)) for bound in (request.offset, request.offset + request.limit))
    rows = _find_prefix_rows(embeddings, request.prefix) if request.prefix else embeddings.get_frequent_rows(stop)
    page, total = rows[start:stop], len(rows if request.prefix else embeddings.words)
    return {
        "model": embeddings.ref,
        "results": [
            {"word": embeddings.words[row], "count": count, "row": row}
            for row, count in zip(page.tolist(), embeddings.counts[page].tolist(), strict=True)
        ],
        "total": total,
        "next_offset": stop if stop < total else None,
        "counts_estimated": embeddings.version.manifest.content.counts_estimated,
    }


def _find_prefix_rows(embeddings: Embeddings, prefix: str) -> NDArray[np.integer]:
    """Return the rows that start with `prefix`, or else with its first matching fallback spelling, by frequency."""
    spellings = filter(None, (prefix, *list_fallback_spellings(prefix, embeddings.tokenizer)))
    matches = map(embeddings.words.find_prefix_rows, spellings)
    rows = np.sort(next((rows for rows in matches if len(rows)), np.empty(0, np.int32)))
    return rows if embeddings.frequency_order is None else rows[(-embeddings.counts[rows]).argsort(kind="stable")]


def _check_search_count(embeddings: Embeddings, request: SynonymsRequest) -> None:
    if embeddings.is_sparse:
        count = min(request.most_frequent, len(embeddings.words)) if request.words is None else len(request.words)
        max_count = cost_limits.MAX_QUERY_SECONDS / (2 * embeddings.searcher.typical_seconds)
        cost_limits.check_count(embeddings, "words", count, max_count)


@register_query(
    "synonyms",
    ["POST"],
    tag="words",
    cost=cost_limits.LARGE_COST,
    check_limits=_check_search_count,
    examples={"three words": {"words": ["railroad", "increase", "navy"], "min_score": 0.5}},
)
def find_synonyms(embeddings: Embeddings, request: SynonymsRequest) -> SynonymsResponse:
    """Return the nearest neighbours of many words, for query expansion. Antonyms are often near neighbours too."""
    lookup, frequent_rows = Lookup(embeddings), embeddings.get_frequent_rows(request.most_frequent).tolist()
    terms = {row: word for row in frequent_rows if is_valid_term(word := embeddings.words[row])}
    row_filter, k = np.array(sorted(terms), np.int64), request.k + _EXTRA_RESULTS_FOR_CASE_VARIANTS
    words = [*map(Token, terms.values())] if request.words is None else [*filter(is_valid_term, request.words)]
    synonyms: dict[str, list[str]] = {}
    batch_size = _SPARSE_BATCH_SIZE if embeddings.is_sparse else _DENSE_BATCH_SIZE
    for start in range(0, len(words) if terms else 0, batch_size):
        batch = words[start : start + batch_size]
        indices, _, vectors = lookup.find_vectors(batch)
        indices = list(compress(indices, is_nonzero := get_nonzero_mask(vectors)))
        queries = l2_normalize(vectors[np.flatnonzero(is_nonzero)])
        searches = [SearchQuery(queries[row : row + 1], k, row_filter=row_filter) for row in range(len(indices))]
        for index, result in zip(indices, embeddings.searcher.search(searches), strict=True):
            hits = zip(result.rows[: count_overlapping(embeddings, result.scores)], result.scores, strict=False)
            neighbours = [terms[row] for row, score in hits if score >= request.min_score]
            if distinct := _drop_case_variants(neighbours, batch[index])[: request.k]:
                synonyms[str(batch[index])] = distinct
    return SynonymsResponse(**lookup.get_lenient_fields(), synonyms=synonyms)


def _drop_case_variants(neighbours: list[str], word: str) -> list[str]:
    """Drop the case variants of `word` and of earlier neighbours, because search engines fold case."""
    by_folded_form = {list_fallback_spellings(word)[-1]: word}
    for neighbour in neighbours:
        by_folded_form.setdefault(list_fallback_spellings(neighbour)[-1], neighbour)
    return list(by_folded_form.values())[1:]
