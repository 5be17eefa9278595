"""Builds the IVF index: spherical k-means, then product quantisation of the residuals."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from firth.search.cluster_selector import Floats, Indices
from firth.search.flat_index import pad_vectors
from firth.search.ivf_index import get_padded_dim
from firth.search.kmeans import assign_clusters, group_by_cluster, train_centroids
from firth.search.scoring import l2_normalize
from firth.utils.concurrency import parallel_map
from firth_store.matrix import DenseMatrix, make_block_slices

_CLUSTERS_PER_SQRT_WORDS = 1.75
_MAX_CLUSTERS = 30_000
_SAMPLES_PER_CLUSTER = (8, 8, 16, 16, 32, 32, 64, 128, 256)
_CODEBOOK_SAMPLE_SIZE = 4_096
_CODES_PER_BLOCK = 64


def build_ivf_index(matrix: DenseMatrix, inverse_norms: NDArray[np.floating]) -> tuple[Any, str, Indices]:
    """Build an index of the nonzero rows of `matrix`.

    Returns:
        The `faiss.IndexIVFPQFastScan`, its factory string, and each row's cluster id (-1 for a zero vector).
    """
    import faiss

    generator, dim = np.random.default_rng(0), get_padded_dim(matrix.dim)
    nonzero_rows = np.flatnonzero(~np.isnan(inverse_norms))

    def read_units(rows: Indices) -> Floats:
        return pad_vectors(matrix[rows] * inverse_norms[rows, None], dim)

    def sample_rows(size: int) -> Indices:
        return generator.choice(nonzero_rows, min(size, len(nonzero_rows)), replace=False)

    cluster_count = min(_MAX_CLUSTERS, math.ceil(_CLUSTERS_PER_SQRT_WORDS * math.sqrt(len(nonzero_rows))))
    centroids = train_centroids(read_units, sample_rows, cluster_count, _SAMPLES_PER_CLUSTER)
    directions = l2_normalize(centroids).astype(np.float32)
    quantizer = faiss.IndexFlatIP(dim)
    quantizer.add(centroids)
    ivfpq: Any = faiss.IndexIVFPQ(quantizer, dim, len(centroids), dim // 2, 4, faiss.METRIC_INNER_PRODUCT)
    samples = read_units(sample_rows(_CODEBOOK_SAMPLE_SIZE))
    ivfpq.pq.cp.min_points_per_centroid = 1  # Suppresses FAISS's warning about small training sets.
    ivfpq.pq.train(samples - centroids[assign_clusters(samples, directions)])
    ivfpq.is_trained = True

    cluster_ids, codes = np.full(len(matrix), -1), np.empty((len(matrix), ivfpq.code_size), np.uint8)

    def encode_block(block: slice) -> None:
        units = read_units(rows := nonzero_rows[block])
        cluster_ids[rows] = assign_clusters(units, directions)
        codes[rows] = ivfpq.pq.compute_codes(units - centroids[cluster_ids[rows]])

    parallel_map(encode_block, make_block_slices(len(nonzero_rows), dim), "Indexing")
    index = pack_inverted_lists(ivfpq, codes, cluster_ids, _CODES_PER_BLOCK)
    faiss.add_to_referenced_objects(index, quantizer)  # type: ignore[attr-defined]
    return index, f"IVF{len(centroids)},PQ{dim // 2}x4fsr_{_CODES_PER_BLOCK}", cluster_ids


def pack_inverted_lists(ivfpq: Any, codes: NDArray[np.uint8], cluster_ids: NDArray[np.integer], block_size: int) -> Any:
    """Fill the empty `faiss.IndexIVFPQ` with each row whose cluster id is not -1, and return its FastScan form."""
    import faiss

    for cluster_id, rows in enumerate(group_by_cluster(cluster_ids, ivfpq.nlist)):
        cluster_codes = codes.take(rows, axis=0)  # The variable keeps the array alive while FAISS holds its pointer.
        ivfpq.invlists.add_entries(cluster_id, len(rows), faiss.swig_ptr(rows), faiss.swig_ptr(cluster_codes))
    ivfpq.ntotal = int(np.count_nonzero(cluster_ids >= 0))
    index: Any = faiss.IndexIVFPQFastScan(ivfpq, block_size)
    index.orig_invlists = None  # This points into `ivfpq`, which the caller frees.
    return index
