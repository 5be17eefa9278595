"""Neighbours and analogies. Each request is first turned into a plan, so that many searches can run as one batch."""

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from firth.core.embeddings import Embeddings
from firth.core.lookup import CANCELLATION_THRESHOLD, Lookup
from firth.errors import InputError
from firth.queries.cost_limits import MAX_INLINE_COST
from firth.queries.registry import register_query
from firth.queries.vectors import schemas
from firth.queries.vectors.fields import AnalogyFields, HitFields, NeighboursFields
from firth.queries.vectors.overlap import count_overlapping
from firth.queries.vectors.schemas import AnalogyRequest, NeighboursRequest, SearchRequest, WordNeighboursRequest
from firth.queries.vectors.similarity import get_unit_vectors, get_word_vectors
from firth.queries.vectors.variants import VariantMatcher
from firth.search.brute_force import RowFilter
from firth.search.scoring import Metric, l2_normalize, to_sparse
from firth.search.searcher import Searcher, SearchQuery, SearchResult
from firth.text.morphology import LOADED_DICTIONARIES

_EXTRA_RESULTS_FOR_VARIANTS = 8
_ANALOGY_SIGNS = np.array([1.0, 1.0, -1.0])  # b + c - a
_MAX_FLOAT32 = float(np.finfo(np.float32).max)
_DICTIONARY_LOAD_COST = 500_000  # Loading a language's lemma dictionary can take seconds.


@dataclass(slots=True)
class NeighbourSearchPlan:
    """A prepared search, and the filters to apply to its result. It implements `SearchPlan`."""

    request: SearchRequest
    lookup: Lookup
    search: SearchQuery
    excluded_rows: set[int]
    variants: VariantMatcher | None

    @property
    def searcher(self) -> Searcher:
        """The searcher of the word vectors."""
        return self.lookup.embeddings.searcher

    def run(self) -> NeighboursFields:
        """Run the search by itself, and return the response."""
        [result] = self.searcher.search([self.search])
        return self.build_response(result)

    def build_response(self, result: SearchResult) -> NeighboursFields:
        """Filter the result to `request.k` words, and return the response (`AnalogyFields` for an analogy)."""
        request, embeddings = self.request, self.lookup.embeddings
        k, min_score = request.k, -np.inf if request.min_score is None else request.min_score
        hits: list[HitFields] = []
        rows = result.rows[: count_overlapping(embeddings, result.scores, self.search.metric)]
        for row, score in zip(rows, result.scores, strict=False):
            if score < min_score or len(hits) == k:
                break
            if row not in self.excluded_rows:
                word = embeddings.words[row]
                if not self.variants or word not in self.variants:
                    hits.append({"word": word, "score": score})
        else:
            if len(hits) < k and len(rows) == self.search.k:  # Too many results were variants, so fetch more.
                return replace(self, search=replace(self.search, k=self.search.k * 3)).run()
        response: NeighboursFields = {**self.lookup.get_lenient_fields(), "results": hits, "exact": result.exact}
        if type(request) is not AnalogyRequest:
            return response
        if not result.rows:
            raise InputError("Every word that passes the filters has a zero vector. Widen `allow` or `most_frequent`.")
        return AnalogyFields(
            **response, unrestricted={"word": embeddings.words[result.rows[0]], "score": result.scores[0]}
        )


def plan_search(
    embeddings: Embeddings, request: WordNeighboursRequest | NeighboursRequest | AnalogyRequest
) -> NeighbourSearchPlan:
    """Look up the request's words and filters, and return the search that remains to be run."""
    lookup = Lookup(embeddings)
    # `isinstance` is several times slower on a Pydantic model than comparing types.
    if type(request) is AnalogyRequest:
        search = _build_analogy_query(lookup, request)
    elif type(request) is NeighboursRequest:
        search = _build_neighbours_query(lookup, request)
    else:
        search = _build_word_query(lookup, request.word, request.metric)  # type: ignore[arg-type, union-attr]
    excluded = lookup.used_rows.union(lookup.find_filter_rows(request.exclude)) if request.exclude else lookup.used_rows
    variants = VariantMatcher(lookup.get_used_words(), request.language) if request.exclude_variants else None
    search.k = request.k + len(excluded) + (_EXTRA_RESULTS_FOR_VARIANTS if variants else 0)
    search.row_filter, search.exact = _build_row_filter(lookup, request), request.exact
    if embeddings.is_sparse:  # A batch holds up to thousands of plans in memory.
        search.terms = to_sparse(search.terms)
    return NeighbourSearchPlan(request, lookup, search, excluded, variants)


def _estimate_cost(embeddings: Embeddings, request: SearchRequest) -> int:
    """Keep `exclude_variants` off the event loop, because its first use imports libraries and loads a dictionary."""
    if not request.exclude_variants:
        return 0
    is_loaded = request.language == "none" or request.language in LOADED_DICTIONARIES
    return MAX_INLINE_COST * embeddings.word_cost + (0 if is_loaded else _DICTIONARY_LOAD_COST)


@register_query(
    "neighbours",
    ["GET"],
    tag="neighbours",
    response_type=schemas.NeighboursResponse,
    plan=plan_search,
    cost=_estimate_cost,
)
def get_neighbours(embeddings: Embeddings, request: WordNeighboursRequest) -> NeighboursFields:
    """Return the words nearest to a word. The path may also be spelled `neighbors`."""
    return plan_search(embeddings, request).run()


@register_query(
    "neighbours",
    ["POST"],
    tag="neighbours",
    response_type=schemas.NeighboursResponse,
    plan=plan_search,
    cost=_estimate_cost,
    examples={
        "a sum of words": {"positive": ["army", "naval"], "negative": ["military"], "k": 5},
        "a weighted sum": {"positive": {"railroad": 1, "canal": 0.5}, "k": 5},
        "a text": {"text": "Children need good schools.", "weighting": "sif", "k": 5},
        "filtered": {"word": "railroad", "exclude_variants": True, "most_frequent": 5000, "k": 5},
    },
)
def search_neighbours(embeddings: Embeddings, request: NeighboursRequest) -> NeighboursFields:
    """Return the words nearest to a word, a vector, a text, or the weighted sum of `positive` minus `negative`."""
    return plan_search(embeddings, request).run()


@register_query(
    "analogy",
    ["GET", "POST"],
    tag="neighbours",
    response_type=schemas.AnalogyResponse,
    plan=plan_search,
    cost=_estimate_cost,
    examples={"3CosMul": {"a": "france", "b": "french", "c": "spain", "method": "3cosmul", "k": 3}},
)
def solve_analogy(embeddings: Embeddings, request: AnalogyRequest) -> NeighboursFields:
    """Return the words that best complete "a is to b as c is to ?". Use POST for filters too long for a URL."""
    return plan_search(embeddings, request).run()


# The builders below leave `SearchQuery.k` at 0 for `plan_search` to set.
def _build_analogy_query(lookup: Lookup, request: AnalogyRequest) -> SearchQuery:
    terms = lookup.get_directions([request.b, request.c, request.a])
    if request.method == "3cosmul":
        return SearchQuery(terms, 0, "3cosmul")
    return SearchQuery(_normalize_sum(_ANALOGY_SIGNS.dot(terms), 1), 0)


def _build_neighbours_query(lookup: Lookup, request: NeighboursRequest) -> SearchQuery:
    inputs = (request.word, request.vector, request.text, request.positive or request.negative or None)
    if inputs.count(None) != len(inputs) - 1:
        raise InputError("Give exactly one of: a word, a vector, a text, or positive and negative words.")
    if request.word is not None:
        return _build_word_query(lookup, request.word, request.metric)
    if request.text is not None:
        vector = lookup.compute_mean_vector(request.text, request.weighting)
    elif request.vector is not None:
        vector = parse_vector(lookup.embeddings, request.vector, lookup.embeddings.vectors.dim)
        if request.metric == "dot" and np.abs(vector).max() > _MAX_FLOAT32:
            raise InputError(f"For dot products, the vector's components must lie within ±{_MAX_FLOAT32:.1e}.")
    else:
        return _build_sum_query(lookup, request)
    if request.metric == "cosine":
        vector = normalize_query(vector)
    return SearchQuery(vector[None], 0, request.metric)


def _build_word_query(lookup: Lookup, word: str, metric: Metric) -> SearchQuery:
    terms = lookup.get_directions([word])  # This also rejects a zero vector, for either metric.
    if metric == "dot":
        terms = lookup.get_vectors([word]).astype(np.float64)
    return SearchQuery(terms, 0, metric, is_word=bool(lookup.used_rows))


def _build_sum_query(lookup: Lookup, request: NeighboursRequest) -> SearchQuery:
    words, weights = zip(*_list_weights(request.positive, 1), *_list_weights(request.negative, -1), strict=True)
    vectors = (get_word_vectors if request.metric == "dot" else get_unit_vectors)(lookup, words)
    terms = vectors * np.array(weights)[:, None]
    total = terms.sum(axis=0)
    direction = _normalize_sum(total, abs(terms).max())
    is_word = len(words) == 1 and weights[0] > 0 and bool(lookup.used_rows)
    return SearchQuery(total[None] if request.metric == "dot" else direction, 0, request.metric, is_word=is_word)


def _list_weights(words: list[str | tuple[str, float]] | dict[str, float], sign: int) -> list[tuple[str, float]]:
    items = words.items() if isinstance(words, dict) else words
    return [(item, float(sign)) if isinstance(item, str) else (item[0], sign * item[1]) for item in items]


def _normalize_sum(total: NDArray[np.float64], term_scale: float) -> NDArray[np.float64]:
    """Return `total` as a (1, dim) unit vector, unless it is only the rounding error of terms of size `term_scale`."""
    if (norm := math.sqrt(total.dot(total))) <= CANCELLATION_THRESHOLD * term_scale:
        raise InputError("The positive and negative words cancel out, so the query vector is zero. Change the words.")
    return (total / norm).reshape(1, -1)


def parse_vector(embeddings: Embeddings, values: list[float], dim: int) -> NDArray[np.float64]:
    """Return a request's vector as an array. Raise InputError if it is zero or does not have `dim` dimensions."""
    vector = np.array(values, np.float64)
    if len(vector) != dim:
        raise InputError(f"Found a vector of {len(vector)} dimensions, expected {dim} for {embeddings.ref}.")
    if not vector.any():
        raise InputError("The query vector is all zeros, so it has no neighbours.")
    return vector


def normalize_query(vector: NDArray[np.float64]) -> NDArray[np.float64]:
    """Scale a nonzero `vector` of any magnitude to unit length."""
    return l2_normalize(vector / np.abs(vector).max())  # Scaling first prevents overflow and underflow.


def _build_row_filter(lookup: Lookup, request: SearchRequest) -> RowFilter | None:
    """Return the rows that pass both `most_frequent` and `allow`, or None for all rows."""
    frequent = lookup.embeddings.make_frequency_filter(request.most_frequent)
    if request.allow is None:
        return frequent
    rows = np.array(sorted(set(lookup.find_filter_rows(request.allow))), np.int64)
    if frequent is not None:
        rows = rows[rows < frequent if isinstance(frequent, int) else np.isin(rows, frequent)]
    if not len(rows):
        scope = "the vocabulary" if frequent is None else f"the {request.most_frequent:,} most frequent words"
        raise InputError(f"None of the {len(request.allow):,} allowed words is in {scope} of {lookup.embeddings.ref}.")
    return rows
