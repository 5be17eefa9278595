"""Partitions vectors into k-means cells, so that near duplicates are found without comparing all pairs."""

import math
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from firth.utils.progress import log_warning

Vectors: TypeAlias = NDArray[np.float32]
Rows: TypeAlias = NDArray[np.integer]

_TARGET_RECALL = 0.995
_SAMPLE_SIZE = 1_000
_MIN_SAMPLE_PAIRS = 200
_MIN_PROBES, _MAX_PROBES = 4, 64
_TRAINING_ROWS_PER_CELL = 24
_KMEANS_ITERATIONS = 4
_CHUNK_SIZE = 4_096


class Cell(NamedTuple):
    """The rows that are nearest to one centroid, and the other rows that probe it."""

    members: Rows
    visitors: Rows


def partition_rows(vectors: Vectors, rows: Rows, min_score: float) -> list[Cell]:
    """Return about 2 × √len(rows) cells. For almost every row, its nearest duplicate visits its cell, or vice versa."""
    generator = np.random.default_rng(0)
    centroids = _train_centroids(vectors, rows, 2 * math.isqrt(len(rows)), generator)
    probe_count = _calibrate_probe_count(vectors, rows, centroids, min_score, generator)
    homes, probes = np.empty(len(rows), np.int32), np.empty((len(rows), probe_count - 1), np.int32)
    for start in range(0, len(rows), _CHUNK_SIZE):
        chunk = slice(start, start + _CHUNK_SIZE)
        cosines = vectors[rows[chunk]] @ centroids.T
        for column in [homes[chunk], *probes[chunk].T]:  # Repeated argmax is faster than argpartition.
            column[:] = cosines.argmax(axis=1)
            cosines[np.arange(len(cosines)), column] = -np.inf
    members, visitors = (_invert_assignment(rows, cells, len(centroids)) for cells in (homes[:, None], probes))
    return list(map(Cell, members, visitors))


def _train_centroids(vectors: Vectors, rows: Rows, cell_count: int, generator: np.random.Generator) -> Vectors:
    """Run spherical k-means on a sample. FAISS is not used, because it cannot share a process with torch on macOS."""
    sample = vectors[generator.choice(rows, min(len(rows), cell_count * _TRAINING_ROWS_PER_CELL), replace=False)]
    centroids: Vectors = sample[:cell_count]
    for _ in range(_KMEANS_ITERATIONS):
        chunks = np.array_split(sample, 1 + len(sample) // _CHUNK_SIZE)
        homes = np.concatenate([(chunk @ centroids.T).argmax(axis=1) for chunk in chunks])
        sums = csr_array((np.ones(len(sample), np.float32), (homes, np.arange(len(sample))))) @ sample
        norms = np.linalg.norm(sums, axis=1)
        centroids = sums[norms > 0] / norms[norms > 0, None]
    return centroids


def _calibrate_probe_count(
    vectors: Vectors, rows: Rows, centroids: Vectors, min_score: float, generator: np.random.Generator
) -> int:
    """Return the number of probes that reaches `_TARGET_RECALL` on the exact nearest neighbours of a sample."""
    sample = generator.choice(rows, min(len(rows), _SAMPLE_SIZE), replace=False)
    queries, indexes = vectors[sample], np.arange(len(sample))
    neighbours, scores = sample.copy(), np.full(len(sample), -np.inf)
    for start in range(0, len(rows), _CHUNK_SIZE):
        chunk = rows[start : start + _CHUNK_SIZE]
        cosines = queries @ vectors[chunk].T
        is_inside = np.isin(sample, chunk)
        cosines[is_inside, chunk.searchsorted(sample[is_inside])] = -np.inf
        nearest = cosines.argmax(axis=1)
        is_better = cosines[indexes, nearest] > scores
        neighbours[is_better], scores[is_better] = chunk[nearest[is_better]], cosines[indexes, nearest][is_better]
    # If duplicates are rare, the next closest pairs are added. They are harder to find, so the count errs upwards.
    selected = np.argsort(-scores)[: max(_MIN_SAMPLE_PAIRS, int((scores >= min_score).sum()))]
    first, second = queries[selected] @ centroids.T, vectors[neighbours[selected]] @ centroids.T
    needed_counts = np.minimum(_rank_home_cells(first, second), _rank_home_cells(second, first))
    is_duplicate = scores[selected] >= min_score
    if is_duplicate.any() and (recall := (needed_counts[is_duplicate] <= _MAX_PROBES).mean()) < 0.98:
        log_warning(f"At this `min_score`, only about {recall:.0%} of duplicates are found. Use `exact=True` for all.")
    probe_count = np.clip(np.quantile(needed_counts, _TARGET_RECALL, method="higher"), _MIN_PROBES, _MAX_PROBES)
    return min(int(probe_count), len(centroids))


def _rank_home_cells(visitor_cosines: Vectors, member_cosines: Vectors) -> Rows:
    """For pairs of vectors, return how many cells the first must probe to reach the nearest cell of the second."""
    home_cosines = np.take_along_axis(visitor_cosines, member_cosines.argmax(axis=1)[:, None], axis=1)
    ranks: Rows = (visitor_cosines > home_cosines).sum(axis=1) + 1
    return ranks


def _invert_assignment(rows: Rows, cells: NDArray[np.int32], cell_count: int) -> list[Rows]:
    """Given the cells of each row as (rows, n), return the rows of each cell in ascending order."""
    starts = np.arange(len(rows) + 1, dtype=np.int32 if cells.size < 2**31 else np.int64) * cells.shape[1]
    by_cell = csr_array((np.ones(cells.size, bool), cells.ravel(), starts), (len(rows), cell_count)).tocsc()
    return np.split(rows.astype(np.uint32)[by_cell.indices], by_cell.indptr[1:-1])
