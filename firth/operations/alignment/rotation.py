"""Fitting, refining and evaluating a rotation between two languages, following Conneau et al. (2018)."""

import numpy as np
from numpy.typing import NDArray

from firth.core.embeddings import Embeddings
from firth.operations.alignment.schemas import TranslationAccuracy
from firth.queries.comparison.cross_version import CSLS_NEIGHBOUR_COUNT, rank_by_csls
from firth.queries.comparison.procrustes import Floats, solve_procrustes
from firth.queries.comparison.vocabulary_match import RowPairs
from firth.search.scoring import l2_normalize

_REFINEMENT_WORD_COUNT = 4_000  # the most frequent words of each version
_MAX_ITERATIONS = 30
_CONVERGENCE_FRACTION = 0.98  # of an iteration's pairs that the previous iteration also had


class RotationFitter:
    """Fits rotations of shape (source dim, target dim) to pairs of a source row and a target row."""

    def __init__(self, source: Embeddings, target: Embeddings) -> None:
        self._source, self._target = source, target
        self._rows = [version.get_frequent_nonzero_rows(_REFINEMENT_WORD_COUNT) for version in (source, target)]
        self._unit_vectors = source.get_unit_vectors(self._rows[0]), target.get_unit_vectors(self._rows[1])

    def fit(self, pairs: RowPairs) -> Floats:
        """Return the orthogonal Procrustes solution for `pairs`."""
        u, _, v = solve_procrustes(
            self._source.get_unit_vectors(pairs[:, 0]), self._target.get_unit_vectors(pairs[:, 1])
        )
        return u @ v.T

    def fit_with_refinement(self, pairs: RowPairs) -> Floats:
        """Fit to `pairs`, then add the frequent words that are mutual nearest neighbours by CSLS, until convergence."""
        rotation, previous_keys = self.fit(pairs), np.empty(0, np.int64)
        for _ in range(_MAX_ITERATIONS if all(map(len, self._rows)) else 0):
            scores = self._unit_vectors[0] @ rotation.astype(np.float32) @ self._unit_vectors[1].T
            source_hubness, target_hubness = _compute_hubness(scores), _compute_hubness(np.ascontiguousarray(scores.T))
            scores -= source_hubness[:, None] / 2
            scores -= target_hubness / 2
            best = scores.argmax(axis=1)
            mutual = np.flatnonzero(scores[np.arange(len(best)), best] >= scores.max(axis=0)[best])
            induced = np.stack([self._rows[0][mutual], self._rows[1][best[mutual]]], axis=1)
            rotation = self.fit(np.concatenate([pairs, induced[~np.isin(induced[:, 0], pairs[:, 0])]]))
            if np.isin(keys := mutual * scores.shape[1] + best[mutual], previous_keys).mean() >= _CONVERGENCE_FRACTION:
                break
            previous_keys = keys
        return rotation

    def measure_accuracy(self, rotation: Floats, pairs: RowPairs) -> TranslationAccuracy:
        """Translate the source words of `pairs` as `translate` would, searching the whole target vocabulary.

        Any translation that `pairs` lists for a word counts as correct.
        """
        rows, expected = np.unique(pairs[:, 0]), set(map(tuple, pairs.tolist()))
        queries = l2_normalize(self._source.get_vectors(rows) @ rotation)
        rankings = zip(rows.tolist(), rank_by_csls(self._source, self._target, queries, 5, rotation.T), strict=True)
        is_correct = [[(row, candidate) in expected for candidate, _ in ranking] for row, ranking in rankings]
        at_1, at_5 = (sum(any(flags[:k]) for flags in is_correct) / len(rows) for k in (1, 5))
        return TranslationAccuracy(words=len(rows), at_1=at_1, at_5=at_5)


def _compute_hubness(cosines: NDArray[np.float32]) -> NDArray[np.float32]:
    """Return the mean of the `CSLS_NEIGHBOUR_COUNT` largest values in each row."""
    k = min(CSLS_NEIGHBOUR_COUNT, cosines.shape[1])
    return np.asarray(np.partition(cosines, -k)[:, -k:].mean(axis=1))
