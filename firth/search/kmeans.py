"""Spherical k-means on samples of a large matrix."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from firth.search.cluster_selector import Floats, Indices
from firth.search.scoring import l2_normalize
from firth.utils.concurrency import parallel_map
from firth_store.matrix import make_block_slices


def train_centroids(
    read_units: Callable[[Indices], Floats],
    sample_rows: Callable[[int], Indices],
    cluster_count: int,
    samples_per_cluster: Sequence[int],
) -> Floats:
    """Return the mean vector of each cluster.

    Args:
        read_units: Returns the unit vectors of the given rows.
        sample_rows: Returns up to the given number of distinct random rows.
        cluster_count: The number of clusters.
        samples_per_cluster: The sample size of each iteration. New samples of increasing size give better clusters
            than one sample at the same cost.
    """
    centroids = read_units(sample_rows(cluster_count))
    for sample_count in samples_per_cluster:
        centroids = _update_centroids(centroids, read_units, np.sort(sample_rows(cluster_count * sample_count)))
    return centroids


def assign_clusters(vectors: Floats, directions: Floats) -> Indices:
    """Return the index of each vector's nearest unit vector in `directions`."""
    blocks = make_block_slices(len(vectors), len(directions))
    return np.concatenate([(vectors[block] @ directions.T).argmax(axis=1) for block in blocks])


def group_by_cluster(cluster_ids: NDArray[np.integer], cluster_count: int) -> list[Indices]:
    """Return the rows of each cluster, in ascending order. Rows with a negative cluster id are omitted."""
    order = cluster_ids.argsort(kind="stable")
    return np.split(order, np.searchsorted(cluster_ids[order], np.arange(cluster_count)))[1:]


def _update_centroids(centroids: Floats, read_units: Callable[[Indices], Floats], rows: Indices) -> Floats:
    """Run one iteration of spherical k-means. FAISS's own normalises the centroids, but residuals need their norms."""
    directions, blocks = l2_normalize(centroids).astype(np.float32), make_block_slices(len(rows), centroids.shape[1])
    assignments = parallel_map(lambda block: assign_clusters(read_units(rows[block]), directions), blocks)
    clusters = zip(group_by_cluster(np.concatenate(assignments), len(centroids)), centroids, strict=True)
    return np.array([read_units(rows[members]).mean(axis=0) if len(members) else old for members, old in clusters])
