"""Product quantisation (PQ) with 4 bits for each pair of dimensions."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from firth.search.cluster_selector import Floats, Indices

DIMS_PER_CODE = 2
DIMS_PER_BYTE = 2 * DIMS_PER_CODE
CENTROID_COUNT = 16
_ITERATION_COUNT = 8
_BLOCK_CODE_COUNT = 1 << 13  # Their scores against all centroids fit in the L2 cache.


@dataclass(frozen=True)
class ProductQuantizer:
    """Each subspace pairs a dimension of high variance with one of low variance, which reduces the error of a score.

    Attributes:
        columns: The dimension at each position of the subspaces. Padding repeats the last one, with centroids of 0.
        centroids: Shape (subspaces, CENTROID_COUNT, DIMS_PER_CODE).
        errors: The root mean square quantisation error at each position.
    """

    columns: Indices
    centroids: Floats
    errors: Floats

    @classmethod
    def train(cls, samples: Floats) -> Self:
        """Run k-means in each subspace of `samples`, which are in random order and number at least CENTROID_COUNT."""
        dim = samples.shape[1]
        samples = np.pad(samples, ((0, 0), (0, -dim % DIMS_PER_BYTE)))
        by_variance = samples.var(axis=0).argsort(kind="stable").reshape(DIMS_PER_CODE, -1)
        by_variance[1::2] = by_variance[1::2, ::-1]
        columns = by_variance.T.ravel()
        points = _split_subspaces(samples, columns)
        centroids = points[:, :, :CENTROID_COUNT].swapaxes(1, 2).copy()
        flat_centroids, offsets = centroids.reshape(-1, DIMS_PER_CODE), np.arange(len(points))[:, None] * CENTROID_COUNT
        for _ in range(_ITERATION_COUNT):
            cells = _find_nearest(points, centroids) + offsets
            sizes = np.bincount(cells.ravel(), minlength=len(flat_centroids))
            for axis in range(DIMS_PER_CODE):
                sums = np.bincount(cells.ravel(), points[:, axis].ravel(), len(flat_centroids))
                np.divide(sums, sizes, out=flat_centroids[:, axis], where=sizes > 0)
        errors = np.sqrt(np.square(flat_centroids[cells].swapaxes(1, 2) - points).mean(axis=2))
        return cls(np.minimum(columns, dim - 1), centroids, errors.ravel())

    @classmethod
    def from_table(cls, table: Floats) -> Self:
        """The inverse of `to_table`."""
        centroids = table[:, 2:].reshape(-1, DIMS_PER_CODE, CENTROID_COUNT).swapaxes(1, 2)
        return cls(table[:, 0].astype(np.int64), centroids.copy(), table[:, 1].copy())

    def to_table(self) -> Floats:
        """Return one row for each position: its column, its error and its value in each centroid."""
        values = self.centroids.swapaxes(1, 2).reshape(-1, CENTROID_COUNT)
        return np.column_stack([self.columns, self.errors, values]).astype(np.float32)

    def encode(self, vectors: Floats) -> NDArray[np.uint8]:
        """Return the codes of `vectors` in FAISS's layout: two subspaces in a byte, the first in its low bits."""
        codes = _find_nearest(_split_subspaces(vectors, self.columns), self.centroids)
        return (codes[0::2] | codes[1::2] << 4).T.astype(np.uint8, copy=False)


def _split_subspaces(vectors: Floats, columns: Indices) -> Floats:
    """Return the shape (subspaces, DIMS_PER_CODE, vectors)."""
    return vectors.T[columns].reshape(-1, DIMS_PER_CODE, len(vectors))


def _find_nearest(points: Floats, centroids: Floats) -> NDArray[np.uint8]:
    """Return the index of each point's nearest centroid, as (subspaces, points)."""
    codes = np.empty((len(points), points.shape[2]), np.uint8)
    step = max(1, _BLOCK_CODE_COUNT // points.shape[2])
    half_norms = np.vecdot(centroids, centroids)[:, :, None] / 2
    indices = np.arange(CENTROID_COUNT, dtype=np.uint8)[:, None]
    for start in range(0, len(points), step):
        block = slice(start, start + step)
        scores = centroids[block] @ points[block]
        scores -= half_norms[block]
        # This is several times faster than `argmax`, which is not vectorised over so short an axis.
        codes[block] = ((scores == scores.max(axis=1, keepdims=True)).view(np.uint8) * indices).max(axis=1)
    return codes
