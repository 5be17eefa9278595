"""Writes a segment's dense index. It uses only NumPy, so it also runs in a process that has loaded torch."""

from typing import Any

import numpy as np

from firth.collection.dense.quantizer import DIMS_PER_BYTE, ProductQuantizer
from firth.search.cluster_selector import Indices
from firth.search.kmeans import assign_clusters, train_centroids
from firth.search.scoring import l2_normalize
from firth.utils.concurrency import parallel_map
from firth_store.draft import Draft
from firth_store.matrix import DenseMatrix, make_block_slices

# Array names, after the segment's prefix.
CODES_ARRAY, QUANTIZER_ARRAY = "dense.codes", "dense.quantizer"
CLUSTERS_ARRAY, CENTROIDS_ARRAY = "dense.clusters", "dense.centroids"

_MIN_INDEXED_PASSAGES = 1_000
_PASSAGES_PER_CLUSTER = 256
_MAX_CLUSTERS = 1_280  # This keeps the build time linear in the number of passages.
_SAMPLES_PER_CLUSTER = (8, 8, 16, 16, 32, 64)
_QUANTIZER_SAMPLE_SIZE = 4_096


def write_dense_index(draft: Draft, prefix: str) -> dict[str, Any]:
    """Index the unit vectors in `draft` named PREFIXvectors, and return the settings for `DenseIndex`.

    The files are derived. A small segment has none, and is searched exactly.
    """
    vectors, generator = DenseMatrix.load(draft.directory, f"{prefix}vectors"), np.random.default_rng(0)
    is_nonzero = np.vecdot(vectors.values, vectors.values) > 0
    if len(nonzero_rows := np.flatnonzero(is_nonzero)) < _MIN_INDEXED_PASSAGES:
        return {}

    def sample_rows(size: int) -> Indices:
        return generator.choice(nonzero_rows, min(size, len(nonzero_rows)), replace=False)

    cluster_count = min(_MAX_CLUSTERS, len(nonzero_rows) // _PASSAGES_PER_CLUSTER)
    centroids = train_centroids(vectors.__getitem__, sample_rows, cluster_count, _SAMPLES_PER_CLUSTER)
    directions = l2_normalize(centroids).astype(np.float32)
    quantizer = ProductQuantizer.train(vectors[sample_rows(_QUANTIZER_SAMPLE_SIZE)])
    codes = np.empty((len(vectors), len(quantizer.columns) // DIMS_PER_BYTE), np.uint8)
    cluster_ids = np.empty(len(vectors), np.int16)

    def encode_block(block: slice) -> None:
        codes[block], cluster_ids[block] = quantizer.encode(vectors[block]), assign_clusters(vectors[block], directions)

    parallel_map(encode_block, make_block_slices(len(vectors), vectors.dim), "Indexing")
    cluster_ids[~is_nonzero] = -1
    arrays: dict[str, Any] = {
        CODES_ARRAY: codes,
        QUANTIZER_ARRAY: quantizer.to_table(),
        CLUSTERS_ARRAY: cluster_ids,
        CENTROIDS_ARRAY: centroids,
    }
    for name, array in arrays.items():
        draft.add_array(prefix + name, array)
        draft.mark_derived(f"{prefix}{name}.npy")
    return {}
