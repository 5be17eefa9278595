"""Exact search by matrix multiplication. All queries of a batch share one pass over the vectors."""

import numpy as np
from numpy.typing import NDArray

from firth.search import scoring
from firth.search.scoring import SHORTLIST_MARGIN, Metric, QueryTerms, RankedRows
from firth_store.matrix import DenseMatrix

RowFilter = int | NDArray[np.int64]  # the number of leading rows, or row indices in ascending order

_ELEMENT_BATCH_SIZE = 1 << 21
_SCORE_BATCH_SIZE = 1 << 19


def scan_rows(
    matrix: DenseMatrix, inverse_norms: NDArray[np.floating], metric: Metric, terms: QueryTerms, k: int, rows: RowFilter
) -> RankedRows:
    """Return each query's top `k` among `rows`. The scan uses the dtype of `inverse_norms`; rescoring uses float64."""
    flat_terms = scoring.l2_normalize(terms).astype(inverse_norms.dtype).reshape(-1, matrix.dim)
    row_count = rows if isinstance(rows, int) else len(rows)
    top_k = _TopKBuffer(len(terms), min(k + SHORTLIST_MARGIN, row_count), inverse_norms.dtype)
    block_size = max(1, min(_ELEMENT_BATCH_SIZE // matrix.dim, _SCORE_BATCH_SIZE // len(flat_terms)))
    for start in range(0, row_count, block_size):
        block = slice(start, min(start + block_size, row_count))
        block_rows = block if isinstance(rows, int) else rows[block]
        dots = (flat_terms @ matrix[block_rows].T).reshape(*terms.shape[:2], -1)
        top_k.add_scores(scoring.compute_scores(metric, dots, inverse_norms[block_rows]), start)
    indices = top_k.get_indices()
    shortlists = indices if isinstance(rows, int) else np.where(indices < 0, -1, rows[indices])
    return scoring.rescore_shortlists(matrix, metric, terms, shortlists, k)


class _TopKBuffer:
    """Each query's running top k. Few scores exceed the current k-th best, so a comparison replaces most selection."""

    def __init__(self, query_count: int, k: int, dtype: np.dtype) -> None:
        self._indices = np.full((query_count, k), -1)
        self._thresholds = np.full((query_count, 1), -np.inf, dtype)
        self._candidates: list[tuple[NDArray[np.int64], NDArray[np.int64], NDArray[np.floating]]] = []
        self._pending_count = 0

    def add_scores(self, scores: NDArray[np.floating], offset: int) -> None:
        """Add a block of shape (queries, rows), whose first column has the index `offset`."""
        k, thresholds = self._indices.shape[1], self._thresholds
        if not offset and scores.shape[1] > k:
            kth_scores = -np.partition(-scores, k - 1)[:, k - 1 : k]
            thresholds = np.fmax(thresholds, np.nextafter(kth_scores, -np.inf))
        queries, columns = np.divmod(np.flatnonzero(scores > thresholds), scores.shape[1])
        self._candidates.append((queries, columns + offset, scores[queries, columns]))
        self._pending_count += len(queries)
        if self._pending_count >= self._indices.size:
            self._merge_candidates()

    def get_indices(self) -> NDArray[np.int64]:
        """Return an array of shape (queries, k), padded with -1."""
        if self._pending_count:
            self._merge_candidates()
        return self._indices

    def _merge_candidates(self) -> None:
        queries, indices, scores = map(np.concatenate, zip(*self._candidates, strict=True))
        order = np.lexsort((-scores, queries))
        ranks = np.arange(len(order)) - np.searchsorted(queries[order], queries[order])
        k = self._indices.shape[1]
        kept, kth = order[ranks < k], order[ranks == k - 1]
        self._indices[queries[kept], ranks[ranks < k]] = indices[kept]
        self._thresholds[queries[kth], 0] = scores[kth]
        self._candidates, self._pending_count = [(queries[kept], indices[kept], scores[kept])], 0
