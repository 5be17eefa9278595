"""Runs top-k searches on a version. Each query uses the fastest applicable method, and similar queries are batched."""

import hashlib
import logging
import math
import threading
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from firth.search import flat_index, ivf_index
from firth.search.batching import BatchSearcher
from firth.search.brute_force import RowFilter, scan_rows
from firth.search.index_builder import INDEX_FILE, INVERSE_NORMS_ARRAY
from firth.search.ivf_index import KIND_PATTERN, IvfIndex, IvfSearch, IvfSearchParams
from firth.search.scoring import Metric, RankedRows, compute_inverse_norms, concatenate_ranked, split_batches
from firth.utils.concurrency import parallel_map
from firth_store.manifest import IndexTuning
from firth_store.matrix import DenseMatrix, get_block_row_count
from firth_store.version import Version

if TYPE_CHECKING:
    from faiss import Index

SearchMethod = Literal["scan", "flat", "ivf"]
SearchStrategy = tuple[SearchMethod, IvfSearchParams | None]

_logger = logging.getLogger(__name__)

_TUNED_K = 16  # The index is tuned for ten results plus the query's own words.
_MIN_MATMUL_QUERIES = 6  # From this batch size, one matrix product is faster than the flat index.
_MAX_SCAN_BATCH_SIZE = 512
_MIN_PARALLEL_QUERIES = 64
# Approximate costs, from which the server's scheduler classifies searches as fast or slow.
_SECONDS_PER_ELEMENT = {"scan": 2.5e-10, "flat": 8e-11, "ivf": 2e-11}
SECONDS_PER_RESULT = 4e-6


@dataclass(slots=True)
class SearchQuery:
    """One top-k query."""

    terms: NDArray[np.float64]  # (terms, dim), unit length unless `metric` is "dot"; may be CSR for a sparse model
    k: int
    metric: Metric = "cosine"
    row_filter: RowFilter | None = None
    exact: bool = False
    is_word: bool = False  # A stored vector lies inside a cluster, so it needs fewer probes than a sum of vectors.


class SearchResult(NamedTuple):
    """A query's best rows, in descending order of score. `exact` is False if they come from the IVF index."""

    rows: list[int]
    scores: list[float]
    exact: bool


class Searcher(BatchSearcher[SearchQuery, SearchResult]):
    """Searches `matrix`, using the index of `version` if it has a usable one. Thread-safe."""

    def __init__(self, version: Version, matrix: DenseMatrix) -> None:
        self._version, self.matrix, self._record = version, matrix, version.manifest.index
        self._index: Index | IvfIndex | None = None
        self._index_disabled = False
        self._estimates: dict[tuple[int, Metric, bool, bool], float] = {}
        self._load_lock = threading.Lock()
        if self._record and (kind := self._record.kind) != flat_index.KIND and not KIND_PATTERN.fullmatch(kind):
            self._disable_index(f"this release does not support the index kind {kind!r}")

    def create_job(self, queries: Sequence[SearchQuery]) -> "SearchJob":
        """Prepare `queries` to run as one batch."""
        return SearchJob(self, queries)

    def open_index(self) -> "Index | IvfIndex | None":
        """Return the index, loading it on first use. None means that searches scan the stored vectors."""
        if self._index is None and self._record and not self._index_disabled:
            with self._load_lock:
                if self._index is None and not self._index_disabled:
                    self._index = self._load_index(self._record.exact)
        return self._index

    @cached_property
    def inverse_norms(self) -> NDArray[np.floating]:
        """1 / norm of each row; NaN for a zero vector."""
        if f"{INVERSE_NORMS_ARRAY}.npy" in self._version.manifest.files:
            return self._version.load_array(INVERSE_NORMS_ARRAY)
        return compute_inverse_norms(self.matrix)

    @cached_property
    def typical_seconds(self) -> float:
        """The estimated time of an unfiltered cosine search with the default k."""
        return self.estimate_seconds(SearchQuery(np.empty(0), _TUNED_K))

    def estimate_seconds(self, query: SearchQuery) -> float:
        """Return a rough estimate of the time that `query` takes on one core."""
        if query.row_filter is not None:
            return self._compute_estimate(query)
        key = query.k, query.metric, query.exact, query.is_word
        return self._estimates.get(key) or self._estimates.setdefault(key, self._compute_estimate(query))

    def choose_strategy(self, query: SearchQuery) -> SearchStrategy:
        """Return the fastest method that can run `query`, and its parameters if that method is "ivf"."""
        if self._record is None or self._index_disabled or query.metric != "cosine" or query.row_filter is not None:
            return "scan", None
        if self._record.exact:
            return "flat", None
        params = self._default_params[query.is_word]
        if (k_ratio := query.k / _TUNED_K) > 1:
            shortlist = max(int(params.shortlist * k_ratio**0.7), 3 * query.k)
            params = IvfSearchParams(params.weights, params.threshold - 0.7 * math.log(k_ratio), shortlist)
        if query.exact or params.shortlist > len(self.matrix) // 4 or self.open_index() is None:
            return "scan", None
        return "ivf", params

    def search_exactly(self, method: SearchMethod, queries: list[SearchQuery], k: int) -> RankedRows:
        """Return the exact top `k` of `queries`, which must have the same metric and row filter."""
        terms = np.array([query.terms for query in queries])
        index = self.open_index() if method == "flat" and len(queries) < _MIN_MATMUL_QUERIES else None
        try:
            if index is None or isinstance(index, IvfIndex):
                return self._scan(terms, k, queries[0])
            (rows, scores), is_exact = flat_index.search_flat_index(index, self.matrix, terms, k)
            if not is_exact.all():
                rows[~is_exact], scores[~is_exact] = self._scan(terms[~is_exact], k, queries[0])
            return rows, scores
        except FloatingPointError:
            raise self._version.make_non_finite_error() from None

    def _scan(self, terms: NDArray[np.float64], k: int, query: SearchQuery) -> RankedRows:
        """Scan with the metric and row filter of `query`."""
        matrix, metric = self.matrix, query.metric
        rows = len(matrix) if query.row_filter is None else query.row_filter
        batches = split_batches(terms, min(_MAX_SCAN_BATCH_SIZE, 16 * get_block_row_count(k * matrix.dim)))
        return concatenate_ranked([scan_rows(matrix, self.inverse_norms, metric, batch, k, rows) for batch in batches])

    def _compute_estimate(self, query: SearchQuery) -> float:
        method, params = self.choose_strategy(query)
        rows = len(self.matrix) if query.row_filter is None else query.row_filter
        row_count = rows if isinstance(rows, int) else 2 * len(rows)  # Gathering listed rows doubles the cost.
        fraction = self._get_tuning(query.is_word).scanned if params else 1
        return row_count * fraction * self.matrix.dim * _SECONDS_PER_ELEMENT[method] + query.k * SECONDS_PER_RESULT

    def _get_tuning(self, is_word: bool) -> IndexTuning:
        assert self._record is not None
        return self._record.efforts["word" if is_word else "other"]

    @cached_property
    def _default_params(self) -> list[IvfSearchParams]:
        """Indexed by `is_word`."""
        tunings = map(self._get_tuning, (False, True))
        return [IvfSearchParams(tuning.weights, tuning.threshold, tuning.shortlist) for tuning in tunings]

    def _load_index(self, is_flat: bool) -> "Index | IvfIndex | None":
        """Return None if the file is intact but the installed FAISS cannot use it."""
        import faiss

        mapped = self._version.load_file(INDEX_FILE)  # The index points into this mapping, which the version owns.
        dim, row_count = (flat_index if is_flat else ivf_index).get_padded_dim(self.matrix.dim), len(self.matrix)
        try:
            index = faiss.read_index(faiss.ZeroCopyIOReader(faiss.swig_ptr(mapped), len(mapped)))  # type: ignore[attr-defined]
            if index.d != dim or index.ntotal > row_count or (is_flat and index.ntotal < row_count):
                raise ValueError(f"The index has shape ({index.ntotal}, {index.d}), which does not match the vectors.")
            return index if is_flat else IvfIndex(index, self.matrix, self.inverse_norms)
        except (RuntimeError, MemoryError, ValueError, AttributeError, TypeError) as error:
            # AttributeError and TypeError come from a FAISS release whose Python classes have changed.
            if hashlib.sha256(mapped.data).hexdigest() != self._version.manifest.files[INDEX_FILE].sha256:
                raise self._version.make_damaged_error(f"{INDEX_FILE} does not match its checksum") from error
            self._disable_index(f"FAISS {faiss.__version__} cannot read {INDEX_FILE} ({type(error).__name__})")
            return None

    def _disable_index(self, reason: str) -> None:
        self._index_disabled = True
        self._estimates.clear()
        self.__dict__.pop("typical_seconds", None)
        _logger.warning("%s: %s. Searches use the exact scan, which is slower.", self._version.ref, reason)


class SearchJob:
    """A `BatchJob` of a `Searcher`."""

    def __init__(self, searcher: Searcher, queries: Sequence[SearchQuery]) -> None:
        groups, filter_bytes = defaultdict(list), dict[int, bytes]()
        for index, query in enumerate(queries):
            key: RowFilter | bytes | None = query.row_filter
            if isinstance(key, np.ndarray):  # Equal filters share a scan. Each array object is serialised only once.
                key = filter_bytes.get(id(key)) or filter_bytes.setdefault(id(key), key.tobytes())
            groups[searcher.choose_strategy(query), query.metric, key, query.k.bit_length()].append(index)
        self._groups = [
            (indices, _SearchGroup(searcher, strategy, [queries[index] for index in indices]))
            for (strategy, *_), indices in groups.items()
        ]

    def run(self) -> None:
        """Execute the searches."""
        for _, group in self._groups:
            group.run()

    def get_results(self) -> list[SearchResult]:
        """Return the results in the order of the queries. `run` must have finished."""
        results: dict[int, SearchResult] = {}
        for indices, group in self._groups:
            results.update(zip(indices, group.iter_results(), strict=True))
        return [results[index] for index in range(len(results))]


class _SearchGroup:
    """Queries with the same strategy, metric and filter, and a similar k, which run as one batch."""

    def __init__(self, searcher: Searcher, strategy: SearchStrategy, queries: list[SearchQuery]) -> None:
        self._searcher, (self._method, self._params), self._queries = searcher, strategy, queries
        self._k = min(len(searcher.matrix), max(query.k for query in queries))
        self._ivf_search: IvfSearch | None = None
        self._exact_results: dict[int, SearchResult] = {}
        if self._params and isinstance(index := searcher.open_index(), IvfIndex):
            self._index, self._terms = index, np.array([query.terms for query in queries])
            if len(queries) < _MIN_PARALLEL_QUERIES:
                self._ivf_search = IvfSearch(index, self._terms, self._params)

    def run(self) -> None:
        if self._ivf_search:
            rows = self._ivf_search.run_parallel().rows
        elif params := self._params:
            batches = split_batches(self._terms, 16)
            ranked = parallel_map(lambda terms: self._index.search(terms, self._k, params), batches)
            rows, _ = self._ranked = concatenate_ranked(ranked)
        else:
            self._ranked = self._searcher.search_exactly(self._method, self._queries, self._k)
            return
        for index, query in enumerate(self._queries):
            if rows[index, query.k - 1] < 0:  # The probed clusters contain fewer than k rows.
                [self._exact_results[index]] = self._searcher.search([replace(query, exact=True)])

    def iter_results(self) -> Iterator[SearchResult]:
        all_rows, all_scores = self._ivf_search.get_top_k(self._k) if self._ivf_search else self._ranked
        for index, (rows, scores) in enumerate(zip(all_rows.tolist(), all_scores.tolist(), strict=True)):
            count = min(self._queries[index].k, len(scores))
            while count and math.isnan(scores[count - 1]):
                count -= 1
            yield self._exact_results.get(index) or SearchResult(rows[:count], scores[:count], self._method != "ivf")
