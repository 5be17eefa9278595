"""The approximate index of a large model: an inverted file (IVF) of 4-bit PQ codes, searched by FAISS FastScan."""

import re
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from firth.search.cluster_selector import ClusterSelector, Floats, ModelWeights
from firth.search.flat_index import pad_vectors
from firth.search.scoring import QueryTerms, RankedRows
from firth.utils.concurrency import parallel_map
from firth.utils.resources import get_cpu_count
from firth_store.matrix import DenseMatrix

KIND_PATTERN = re.compile(r"IVF\d+,PQ\d+x4fsr_64")
PER_QUERY_IMPLEMENTATION = 11  # FAISS's `implem` with a reservoir; the variants that batch queries measured slower
_MIN_ELEMENTS_PER_THREAD = 50_000_000  # about 1 ms of scanning


class IvfSearchParams(NamedTuple):
    """The parameters that trade an IVF search's speed against its recall."""

    weights: ModelWeights  # of the ClusterSelector
    threshold: float  # the minimum score of a probed cluster
    shortlist: int  # the number of candidates that are rescored from the stored vectors


def get_padded_dim(dim: int) -> int:
    """Round `dim` up to a multiple of 2, because each code quantises two dimensions."""
    return dim + dim % 2


class IvfIndex:
    """A `faiss.IndexIVFPQFastScan`, with the stored vectors that rescore its candidates."""

    def __init__(self, index: Any, matrix: DenseMatrix, inverse_norms: NDArray[np.floating]) -> None:
        import faiss

        index.implem = PER_QUERY_IMPLEMENTATION
        self._faiss: Any = faiss  # Its type stubs omit the low-level functions.
        self._index, self.matrix, self.inverse_norms = index, matrix, inverse_norms
        sizes = np.array([index.invlists.list_size(cluster) for cluster in range(index.nlist)])
        self.selector = ClusterSelector(index.quantizer.reconstruct_n(0, index.nlist), sizes)
        self._faiss_params: dict[int, faiss.SearchParametersIVF] = {}

    def search(self, terms: QueryTerms, k: int, params: IvfSearchParams) -> RankedRows:
        """Return each query's approximate top `k` by cosine."""
        return IvfSearch(self, terms, params).run().get_top_k(k)

    def scan_clusters(
        self, queries: Floats, cluster_ids: NDArray[np.int64], offsets: Floats, rows: NDArray[np.int64], dots: Floats
    ) -> None:
        """Fill `rows` with each query's candidates, and `dots` with their dot products from the stored vectors."""
        faiss, matrix, (query_count, shortlist) = self._faiss, self.matrix, rows.shape
        padded = pad_vectors(queries, matrix.dim + 1) if matrix.dim % 2 else queries
        # FAISS's Python wrapper accepts no search parameters, and the index's own `nprobe` is shared between threads.
        if (probe_count := cluster_ids.shape[1]) not in self._faiss_params:
            self._faiss_params[probe_count] = faiss.SearchParametersIVF(nprobe=probe_count)
        params, pointer = self._faiss_params[probe_count], faiss.swig_ptr
        outputs = dots_pointer, rows_pointer = pointer(dots), pointer(rows)
        self._index.search_preassigned_c(
            query_count, pointer(padded), shortlist, pointer(cluster_ids), pointer(offsets), *outputs, False, params
        )
        if matrix.scales is None:
            inputs = pointer(queries), pointer(matrix.values)
            faiss.fvec_inner_products_by_idx(dots_pointer, *inputs, rows_pointer, matrix.dim, query_count, shortlist)
        else:
            for index, query in enumerate(queries):
                dots[index] = matrix[rows[index]] @ query


class IvfSearch:
    """One search for a small batch of queries. `run` does nearly all the work, mostly without the GIL."""

    def __init__(self, index: IvfIndex, terms: QueryTerms, params: IvfSearchParams) -> None:
        self._index, self._queries = index, terms[:, 0].astype(np.float32)
        self._clusters, self._offsets = index.selector.select_clusters(self._queries, params.weights, params.threshold)
        self.rows = np.empty((len(terms), params.shortlist), np.int64)  # ordered by quantised score; padded with -1
        self._dots = np.empty(self.rows.shape, np.float32)

    def run(self) -> Self:
        """Fill `rows` with the candidates, on the calling thread."""
        self._index.scan_clusters(self._queries, self._clusters, self._offsets, self.rows, self._dots)
        return self

    def run_parallel(self) -> Self:
        """Like `run`, but a single query that scans many codes has its clusters divided among threads."""
        code_count = self._index.selector.costs[self._clusters].sum() if len(self._queries) == 1 else 0
        useful_threads = int(code_count * self._index.matrix.dim // _MIN_ELEMENTS_PER_THREAD)
        if (shard_count := min(get_cpu_count(), useful_threads, self._clusters.size)) < 2:
            return self.run()
        rows, dots = np.empty(shape := (shard_count, *self.rows.shape), np.int64), np.empty(shape, np.float32)

        def scan_shard(shard: int) -> None:
            columns = np.s_[:, shard::shard_count]
            cluster_ids, offsets = self._clusters[columns].copy(), self._offsets[columns].copy()
            self._index.scan_clusters(self._queries, cluster_ids, offsets, rows[shard], dots[shard])

        parallel_map(scan_shard, range(shard_count))
        self.rows, self._dots = rows.reshape(1, -1), dots.reshape(1, -1)
        return self

    def get_top_k(self, k: int) -> RankedRows:
        """Return each query's best `k` candidates by cosine. Ties go to the lower row."""
        scores = self._dots * self._index.inverse_norms.take(self.rows)
        scores[self.rows < 0] = np.nan
        query_indices = np.arange(len(scores))[:, None]
        top_k = query_indices, (-scores).argpartition(k - 1)[:, :k]
        rows, scores = self.rows[top_k], scores[top_k]
        order = query_indices, np.lexsort((rows, -scores))
        return rows[order], np.maximum(np.minimum(scores[order], 1), -1)
