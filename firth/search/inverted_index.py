"""Exact search over sparse vectors. An inverted index lets a query read only the columns in which it is nonzero."""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from firth.search import scoring
from firth.search.brute_force import RowFilter
from firth.search.index_builder import INVERTED_ARRAY
from firth.search.scoring import SHORTLIST_MARGIN, Metric, RankedRows, concatenate_ranked, to_dense, to_sparse
from firth.search.searcher import SECONDS_PER_RESULT, Searcher, SearchMethod, SearchQuery
from firth.utils.concurrency import parallel_map
from firth_store.sparse import CsrArray, SparseMatrix
from firth_store.version import Version

SECONDS_PER_VALUE = 1e-9  # for a stored value that is read without copying
_COPY_COST_FACTOR = 2  # for values that are first gathered into a new array
_OVERHEAD_SECONDS = 6e-4
_MIN_PARALLEL_QUERIES = 8


class InvertedSearcher(Searcher):
    """Searches a sparse matrix. Every result is exact."""

    def __init__(self, version: Version, matrix: SparseMatrix) -> None:
        super().__init__(version, matrix)  # type: ignore[arg-type]
        self._sparse = matrix

    @cached_property
    def _inverted(self) -> SparseMatrix:
        return self._version.load_sparse(INVERTED_ARRAY, self._sparse.dim, len(self._sparse))

    @cached_property
    def typical_seconds(self) -> float:
        return _OVERHEAD_SECONDS + len(self._sparse.values) * SECONDS_PER_VALUE / 2

    def estimate_seconds(self, query: SearchQuery) -> float:
        value_count = min(self._estimate_costs(to_sparse(query.terms), query.row_filter).values())
        return _OVERHEAD_SECONDS + value_count * SECONDS_PER_VALUE + query.k * SECONDS_PER_RESULT

    def search_exactly(self, method: SearchMethod, queries: list[SearchQuery], k: int) -> RankedRows:
        def search_one(query: SearchQuery) -> RankedRows:
            terms = to_sparse(query.terms)
            shortlist = self._find_shortlist(query.metric, terms, k + SHORTLIST_MARGIN, query.row_filter)
            return self._rescore_shortlist(query.metric, terms, shortlist, k)

        is_parallel = len(queries) >= _MIN_PARALLEL_QUERIES
        return concatenate_ranked(parallel_map(search_one, queries) if is_parallel else [*map(search_one, queries)])

    def _estimate_costs(self, terms: CsrArray, rows: RowFilter | None) -> dict[str, int]:
        """Return the cost, in values read, of using the inverted index, the filtered rows, or all rows."""
        matrix, term_count = self._sparse, terms.shape[0]
        filtered_count = matrix.get_row_sizes(rows).sum() if isinstance(rows, np.ndarray) else matrix.starts[rows or -1]
        index_cost = _COPY_COST_FACTOR * int(self._inverted.get_row_sizes(terms.indices).sum())
        filter_cost = _COPY_COST_FACTOR * term_count * int(filtered_count)
        return {"index": index_cost, "filter": filter_cost, "all": term_count * len(matrix.values)}

    def _find_shortlist(self, metric: Metric, terms: CsrArray, size: int, rows: RowFilter | None) -> NDArray[np.int64]:
        """Return the best `size` rows by float32 score, in ascending order. Ties go to the lower row."""
        selection, costs = rows if isinstance(rows, np.ndarray) else slice(rows), self._estimate_costs(terms, rows)
        plan, norms = min(costs, key=costs.__getitem__), scoring.compute_sparse_norms(terms)
        if plan == "index":
            spans = zip(map(slice, terms.indptr, terms.indptr[1:]), norms, strict=True)
            units = ((terms.indices[span], (terms.data[span] / norm).astype(np.float32)) for span, norm in spans)
            dots = np.array([self._inverted.csr[columns].T @ values for columns, values in units])[:, selection]
        else:
            matrix = self._sparse.csr[selection] if plan == "filter" else self._sparse.csr
            dots = np.array([matrix @ term for term in (to_dense(terms) / norms[:, None]).astype(np.float32)])
            dots = dots if plan == "filter" else dots[:, selection]
        scores = np.fmax(scoring.compute_scores(metric, dots[None], self.inverse_norms[selection])[0], -np.inf)
        # np.partition is slow when many values are equal, and most scores may be 0.
        positive = scores[scores > 0]
        candidates = positive if len(positive) >= size else scores
        cutoff = np.partition(candidates, kth := max(0, len(candidates) - size))[kth]
        above = np.flatnonzero(scores > cutoff)
        indices = np.sort(np.concatenate([above, np.flatnonzero(scores == cutoff)[: size - len(above)]]))
        return selection[indices] if isinstance(selection, np.ndarray) else indices

    def _rescore_shortlist(self, metric: Metric, terms: CsrArray, rows: NDArray[np.int64], k: int) -> RankedRows:
        """Score `rows` in float64. This avoids SciPy, which takes longer to construct a small matrix than to use it."""
        columns, values = map(np.concatenate, zip(*map(self._sparse.get_row, rows.tolist()), strict=True))
        row_ids, values = np.repeat(np.arange(len(rows)), self._sparse.get_row_sizes(rows)), values.astype(np.float64)
        squares = np.bincount(row_ids, values * values, len(rows))
        if not np.isfinite(squares).all():
            raise self._version.make_non_finite_error()
        dots = [np.bincount(row_ids, values * term.take(columns), len(rows)) for term in to_dense(terms)]
        inverse_norms = np.where(squares > 0, squares, np.nan) ** -0.5
        scores = scoring.compute_scores(metric, np.array([dots], float), inverse_norms)[0]
        scores = scores.clip(-1, 1) if metric == "cosine" else scores
        top_k = (-scores).argsort(kind="stable")[:k]
        return rows[None, top_k], scores[None, top_k]
