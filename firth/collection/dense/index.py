"""Searches one segment's passage vectors.

No parameter is tuned to the data. Each search checks its own results, and widens until they are unlikely to change, so
recall does not depend on the kind of query, on the filter or on the distribution of the vectors.
"""

import math
from collections.abc import Callable, Mapping
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from firth.collection.dense.builder import CLUSTERS_ARRAY, CODES_ARRAY
from firth.collection.dense.scanners import Candidates, CodeTable
from firth.search.cluster_selector import Floats, Indices
from firth_store.matrix import get_block_row_count
from firth_store.version import Version

_MAX_EXACT_PASSAGES = 128  # in addition to two shortlists; up to this many are scored without their codes
_MIN_PROBED_PASSAGES = 30_000  # Scanning fewer codes than this is faster than selecting clusters.
_MIN_PROBED_FRACTION = 0.5  # The codes of a smaller subset are packed and scanned instead.
_SHORTLIST_BASE, _SHORTLIST_PER_RESULT, _SHORTLIST_GROWTH = 48, 3, 8
_ERROR_MARGIN = 3.0  # in standard deviations of an approximate score
_ROUNDING_ERROR = 1e-4
_CLUSTER_MARGIN = 4.75  # in standard deviations of the scores in a cluster
_INITIAL_PROBE_FRACTION, _TYPICAL_PROBE_FRACTION = 0.1, 0.3
_PROBE_DEPTH_FACTOR = 4  # The best passages must come from the first 1 / this of the probed clusters.
_EXTRA_EVIDENCE_COUNT = 10  # passages beyond the k-th, which that test also counts
# Approximate costs per dimension of a passage, from which the server's scheduler classifies searches as fast or slow.
_SCORE_SECONDS, _SCAN_SECONDS, _PACK_SECONDS = 1e-9, 4e-11, 3e-10


class PassageSubset:
    """The passages that a search may return, with the FAISS objects that its first searches create.

    Attributes:
        indices: The passages in ascending order, without zero vectors.
        size_bytes: An upper bound on its memory use.
    """

    def __init__(self, indices: Indices, is_probed: bool, size_bytes: int) -> None:
        self.indices, self.is_probed, self.size_bytes = indices, is_probed, size_bytes
        self.packed_codes: Any = None
        self.selector: Any = None


class DenseIndex:
    """Finds the passages with the highest cosine to a query. Thread-safe.

    Args:
        version: The collection's version.
        prefix: The prefix of the segment's files.
        vectors: The segment's unit vectors, as (passages, dim). A zero vector is never a result.
        settings: The result of `write_dense_index`.
    """

    def __init__(self, version: Version, prefix: str, vectors: Floats, settings: Mapping[str, object]) -> None:
        self._version, self._prefix, self._vectors = version, prefix, vectors
        self._has_codes = f"{prefix}{CODES_ARRAY}.npy" in version.manifest.files

    def check_files(self) -> None:
        """Raise DamagedVersionError unless the index files are safe to query."""
        if self._has_codes:
            self._table  # noqa: B018

    def warm_up(self) -> None:
        """Run the lazy initialisation that would otherwise slow the first search."""
        if self._has_codes:
            self._table.inverted_file  # noqa: B018

    def create_subset(self, passages: Indices | None) -> PassageSubset:
        """Prepare searches of `passages`, which are in ascending order. None means all passages."""
        passage_count, dim = self._vectors.shape
        passages = np.arange(passage_count) if passages is None else passages
        if (is_nonzero := self._nonzero_mask) is not None:
            passages = passages[is_nonzero.take(passages)]
        is_probed = len(passages) >= max(_MIN_PROBED_PASSAGES, _MIN_PROBED_FRACTION * passage_count)
        faiss_bytes = passage_count // 8 if is_probed else (len(passages) // 4 + 100) * dim
        return PassageSubset(passages, is_probed, passages.nbytes + faiss_bytes)

    def estimate_seconds(self, k: int, subset: PassageSubset, is_exact: bool) -> float:
        """Return a rough estimate of the time that `search` takes on one core."""
        passage_count, dim, count = len(self._vectors), int(self._vectors.shape[1]), len(subset.indices)
        if is_exact or self._prefers_exact(k, subset):
            return count * dim * _SCORE_SECONDS
        scan_seconds = _SCAN_SECONDS * (passage_count * _TYPICAL_PROBE_FRACTION if subset.is_probed else count)
        pack_seconds = 0 if subset.is_probed or subset.packed_codes is not None else count * _PACK_SECONDS
        return dim * (scan_seconds + pack_seconds + _get_shortlist_size(k) * _SCORE_SECONDS)

    def search(
        self, vector: Floats, k: int, subset: PassageSubset, is_exact: bool = False, count: int | None = None
    ) -> Candidates:
        """Return the `k` passages of `subset` nearest to the unit `vector`, and any that tie with the last of them.

        They are in no particular order. Their scores are exact cosines. A `count` above `k` returns that many instead,
        but widens the search only as far as the best `k` require.

        Raises:
            DamagedVersionError: A vector is not finite.
        """
        count = count or k
        if is_exact or self._prefers_exact(k, subset):
            passages, scores = subset.indices, self._score_subset(vector, subset.indices)
        else:
            search = _ApproximateSearch(self._table, partial(self.compute_cosines, vector), vector, k)
            search.probe_clusters(subset) if subset.is_probed else search.scan_subset(subset)
            passages, scores = search.passages, search.scores
        if not math.isfinite(scores.sum()):
            raise self._version.make_non_finite_error()
        if len(scores) < min(count, len(subset.indices)) and count > k:
            return self.search(vector, count, subset)
        if len(scores) <= count:
            return passages, scores
        is_kept = scores >= _find_kth_score(scores, count)
        return passages[is_kept], scores[is_kept]

    def compute_cosines(self, vector: Floats, passages: Indices) -> Floats:
        """Return the cosine of each of `passages` with the unit `vector`. Equal vectors get equal scores."""
        if len(passages) <= (step := get_block_row_count(len(vector))):
            return np.vecdot(self._vectors.take(passages, axis=0), vector)  # type: ignore[no-any-return]
        blocks = (passages[start : start + step] for start in range(0, len(passages), step))
        return np.concatenate([self.compute_cosines(vector, block) for block in blocks])

    def _score_subset(self, vector: Floats, passages: Indices) -> Floats:
        if 2 * len(passages) < len(self._vectors):
            return self.compute_cosines(vector, passages)
        return np.vecdot(self._vectors, vector).take(passages)  # type: ignore[no-any-return]

    def _prefers_exact(self, k: int, subset: PassageSubset) -> bool:
        return not self._has_codes or len(subset.indices) <= _MAX_EXACT_PASSAGES + 2 * _get_shortlist_size(k)

    @cached_property
    def _table(self) -> CodeTable:
        return CodeTable(self._version, self._prefix, *self._vectors.shape)

    @cached_property
    def _nonzero_mask(self) -> NDArray[np.bool_] | None:
        """None if no vector is zero."""
        if self._has_codes:
            mask = self._version.load_array(self._prefix + CLUSTERS_ARRAY, np.int16, len(self._vectors)) >= 0
        else:
            mask = np.vecdot(self._vectors, self._vectors) != 0
        return None if mask.all() else mask


class _ApproximateSearch:
    """One query's scans of codes.

    Attributes:
        passages: The candidates that have been rescored.
        scores: Their exact cosines.
    """

    def __init__(self, table: CodeTable, compute_cosines: Callable[[Indices], Floats], vector: Floats, k: int) -> None:
        self._table, self._compute_cosines, self._vector, self._k = table, compute_cosines, vector, k
        self._query = vector.take(table.quantizer.columns)
        # A passage whose approximate score is this far below `_kth_score` is unlikely to be among the best k.
        self._margin = _ERROR_MARGIN * _compute_norm(self._query * table.quantizer.errors) + _ROUNDING_ERROR
        self._kth_score = -math.inf
        self.passages, self.scores = np.empty(0, np.int64), np.empty(0, np.float32)

    def scan_subset(self, subset: PassageSubset) -> None:
        """Scan the code of every passage in `subset`."""
        if subset.packed_codes is None:
            subset.packed_codes = self._table.pack_codes(subset.indices)
        self._add_candidates(partial(self._table.scan_packed, subset.packed_codes, subset.indices, self._query))

    def probe_clusters(self, subset: PassageSubset) -> None:
        """Scan the clusters from the most promising onwards, until the remaining ones are unlikely to matter.

        Two conditions must hold. No remaining cluster may reach the k-th score if its scores are normally distributed.
        And since scores of real data have heavier tails, the best passages must have come from the first clusters.
        """
        table = self._table
        if subset.selector is None and len(subset.indices) < table.inverted_file.ntotal:
            subset.selector = table.create_selector(subset.indices)
        bounds = table.radii * (_CLUSTER_MARGIN * _compute_norm(self._query * table.deviations))
        bounds += table.centroids @ self._vector
        clusters = (-bounds).argsort()
        # A filter can exclude the query's topic, which makes the order of the remaining clusters less informative.
        depth_factor = _PROBE_DEPTH_FACTOR * math.sqrt(len(table.codes) / len(subset.indices))
        start, stop = 0, math.ceil(_INITIAL_PROBE_FRACTION * len(clusters))
        while True:
            self._add_candidates(partial(table.scan_clusters, clusters[start:stop], subset.selector, self._query))
            if stop >= len(clusters):
                return
            required_count = int(np.count_nonzero(bounds > self._kth_score))
            if len(self.passages) >= self._k:
                best = self.passages.take(self.scores.argsort()[-self._k - _EXTRA_EVIDENCE_COUNT :])
                # One in twenty of them may come from any cluster.
                bound = _find_kth_score(bounds.take(table.cluster_ids.take(best)), len(best) - len(best) // 20)
                required_count = max(required_count, int(depth_factor * np.count_nonzero(bounds >= bound)))
            if required_count <= stop:
                return
            start, stop = stop, max(required_count, stop * 3 // 2)

    def _add_candidates(self, scan: Callable[[int], Candidates]) -> None:
        """Rescore the best `count` codes of `scan(count)`, and increase `count` until the rest are out of range."""
        count, earlier_passages, earlier_scores = _get_shortlist_size(self._k), self.passages, self.scores
        while True:
            passages, estimates = scan(count)
            if self._kth_score > -math.inf:
                passages = passages[: np.count_nonzero(estimates >= self._kth_score - self._margin)]
            scores = self._compute_cosines(passages)
            self.passages = np.concatenate([earlier_passages, passages]) if len(earlier_passages) else passages
            self.scores = np.concatenate([earlier_scores, scores]) if len(earlier_passages) else scores
            if len(self.scores) >= self._k:
                self._kth_score = _find_kth_score(self.scores, self._k)
            if len(passages) < count or estimates[-1] < self._kth_score - self._margin:
                return
            count *= _SHORTLIST_GROWTH


def _compute_norm(vector: Floats) -> float:
    return math.sqrt(vector.dot(vector))


def _get_shortlist_size(k: int) -> int:
    return _SHORTLIST_BASE + _SHORTLIST_PER_RESULT * k


def _find_kth_score(scores: Floats, k: int) -> float:
    """Return the k-th highest of `scores`."""
    copy = scores.copy()
    copy.partition(len(scores) - k)
    return float(copy[len(scores) - k])
