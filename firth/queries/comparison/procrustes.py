"""Orthogonal Procrustes alignment of two versions (Schönemann 1966)."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from firth.core.embeddings import Embeddings
from firth.errors import InputError
from firth.queries.comparison.vocabulary_match import match_vocabularies
from firth.search.scoring import l2_normalize

Floats = NDArray[np.float64]

MIN_ANCHORS, MAX_ANCHORS = 3, 10_000  # Anchors are the frequent shared words that a rotation is fitted to.
_MIN_RELATED_COSINE = 0.2  # A lower median cosine is no evidence of a common space.
_MIN_ROTATION_GAIN = 0.01  # in the anchors' median cosine


def solve_procrustes(first: NDArray[np.floating], second: NDArray[np.floating]) -> tuple[Floats, Floats, Floats]:
    """Return (u, singular values, v) such that `first @ u` is nearest to `second @ v`.

    The rotation from `first` to `second` is `u @ v.T`. The two may have different numbers of columns.
    """
    u, singular_values, vt = np.linalg.svd((first.T @ second).astype(np.float64), full_matrices=False)
    return u, singular_values, vt.T


@dataclass(frozen=True)
class ProcrustesAlignment:
    """Projections of two versions onto shared axes. Side 0 is the first version, and side 1 the second.

    Both are centred before a rotation, because only some models are centred in training.
    """

    means: tuple[Floats, Floats]
    axes: tuple[Floats, Floats]  # each (dim, shared dim)
    weights: Floats  # of the shared axes; those with small singular values are mostly noise
    rotated: bool  # False if the versions are already in one space
    anchor_count: int
    similarity: float  # the mean cosine between the two vectors of an anchor
    unrotated_ratio: float  # the anchors' median cosine without the rotation, divided by that with it

    @classmethod
    def between(cls, first: Embeddings, second: Embeddings) -> Self:
        """Return the alignment of two versions, which is cached on `first`.

        Raises:
            UnsupportedQueryError: If either version has no dense word vectors.
            InputError: If they share fewer than `MIN_ANCHORS` words.
        """
        first.require_ability("dense")
        second.require_ability("dense")
        return first.get_or_compute(f"alignment with {second.version.manifest.digest}", lambda: cls._fit(first, second))

    @classmethod
    def _fit(cls, first: Embeddings, second: Embeddings) -> Self:
        pairs = match_vocabularies(first, second, MAX_ANCHORS).pairs[:MAX_ANCHORS]
        a, b = first.get_unit_vectors(pairs[:, 0]), second.get_unit_vectors(pairs[:, 1])
        is_nonzero = a.any(axis=1) & b.any(axis=1)
        if (count := int(is_nonzero.sum())) < MIN_ANCHORS:
            raise InputError(
                f"Aligning {first.ref} with {second.ref} needs {MIN_ANCHORS} shared words, and they have {count}."
            )
        a, b = a[is_nonzero], b[is_nonzero]
        means = a.mean(axis=0, dtype=np.float64), b.mean(axis=0, dtype=np.float64)
        x, y = l2_normalize(a - means[0]), l2_normalize(b - means[1])
        u, singular_values, v = solve_procrustes(x, y)
        cosines = np.vecdot(x @ u, y @ v)
        rotated = max(float(np.median(cosines)), _MIN_RELATED_COSINE)
        unrotated = float(np.median(np.vecdot(x, y))) if x.shape == y.shape else -1
        if unrotated < rotated - _MIN_ROTATION_GAIN and (a.shape != b.shape or np.median(np.vecdot(a, b)) <= 0.9999):
            return cls(means, (u, v), np.sqrt(singular_values), True, count, float(cosines.mean()), unrotated / rotated)
        # Fit nothing in a common space: that would hide real changes, such as a direction removed by debiasing.
        identity, zeros = np.eye(len(u)), np.zeros(len(u))
        return cls((zeros, zeros), (identity, identity), zeros + 1, False, count, float(np.vecdot(a, b).mean()), 1)

    def project(self, vectors: NDArray[np.floating], side: int) -> Floats:
        """Normalise and centre vectors of the version at `side`, and project them onto the shared axes."""
        return l2_normalize(l2_normalize(vectors) - self.means[side]) @ self.axes[side]

    def compute_distances(self, first: NDArray[np.floating], second: NDArray[np.floating]) -> Floats:
        """Return the cosine distance between corresponding rows of the two versions, or NaN if either row is zero.

        The result has shape (2, rows): the plain distances, and then the distances with `weights` on the axes.
        """
        x, y = self.project(first, 0), self.project(second, 1)
        cosines = np.stack([np.vecdot(x, y), np.vecdot(l2_normalize(x * self.weights), l2_normalize(y * self.weights))])
        return np.where(first.any(axis=1) & second.any(axis=1), 1 - cosines.clip(-1, 1), np.nan)
