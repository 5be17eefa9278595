"""The bias subspace: the directions in which groups differ (Bolukbasi, Chang, Zou, Saligrama & Kalai 2016)."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from firth.core.embeddings import Embeddings
from firth.queries.bias.bootstrap import Float64Array
from firth.queries.bias.stimuli import StimulusResolver, TooFewWordsError, find_entries
from firth.queries.bias.word_lists import WordGroups
from firth.search.scoring import l2_normalize

EPSILON = 1e-6  # A smaller cosine is float32 rounding error.
_MAX_BIASED_FRACTION = 0.2
_MIN_BETWEEN_GROUP_VARIANCE = 0.4  # as a fraction of the variance in the subspace


@dataclass(frozen=True)
class BiasSubspace:
    """The leading principal components of the defining sets, each centred on its own mean."""

    names: list[str]  # of the groups
    basis: Float64Array  # (axes, dim), orthonormal; the first group is on the positive side of each axis
    spectrum: Float64Array  # the explained variance ratio of each principal component
    offsets: Float64Array  # (sets, groups, axes): the coordinates of each defining word, relative to its set's mean

    @classmethod
    def fit(cls, resolver: StimulusResolver, groups: WordGroups, dimensions: int | None) -> Self:
        """Fit the subspace. If it does not separate the groups, `resolver` is marked as unreliable.

        Args:
            resolver: Resolves and records the defining words.
            groups: Groups of equal length.
            dimensions: The number of axes. None means the number of groups minus 1.

        Raises:
            TooFewWordsError: The known defining sets span fewer than `dimensions` dimensions.
        """
        vectors = l2_normalize(resolver.resolve_sets(groups))  # (sets, groups, dim)
        vectors -= vectors.mean(axis=1, keepdims=True)  # Centring across the sets would remove their common direction.
        _, singular_values, axes = np.linalg.svd(vectors.reshape(-1, vectors.shape[-1]), full_matrices=False)
        axis_count, rank = dimensions or len(groups.members) - 1, int((singular_values > EPSILON).sum())
        if rank < axis_count:
            raise TooFewWordsError(
                f"In {resolver.source.ref}, the known defining sets have rank {rank}; expected at least "
                f"{axis_count}. Give more sets, or reduce `dimensions`."
            )
        basis = axes[:axis_count] * np.where(axes[:axis_count] @ vectors[:, 0].mean(axis=0) < 0, -1, 1)[:, None]
        offsets = vectors @ basis.T
        between = np.sum(offsets.mean(axis=0) ** 2) * len(offsets) / np.sum(offsets**2)
        if between < _MIN_BETWEEN_GROUP_VARIANCE:
            caveat = f"The subspace hardly separates the groups: they account for {between:.0%} of the variance in it."
            resolver.mark_unreliable(caveat)
        spectrum = singular_values[:rank] ** 2 / (singular_values @ singular_values)
        return cls(list(groups.members), basis, spectrum, offsets)

    @property
    def directions(self) -> Float64Array:
        """The unit direction of each group within the subspace, with shape (groups, dim)."""
        return l2_normalize(self.offsets.mean(axis=0) @ self.basis)

    def project_out(self, vectors: Float64Array) -> Float64Array:
        """Return the components of `vectors` that are orthogonal to the subspace."""
        return vectors - vectors @ self.basis.T @ self.basis

    def find_most_biased(self, embeddings: Embeddings, rows: NDArray[np.int64], max_count: int) -> NDArray[np.int64]:
        """Return, for each group, the members of `rows` that are most associated with it, most biased first.

        The result has shape (groups, n), where n is at most `max_count`. It holds at most a fifth of `rows`.
        """
        scores = embeddings.compute_cosines(rows, self.directions)
        scores -= scores.sum(axis=0) / max(1, len(rows))  # The whole vocabulary may be offset towards one group.
        labels, group_count = scores.argmax(axis=1), len(self.names)
        min_group_size = int(np.bincount(labels, minlength=group_count).min())
        size = min(max_count, int(len(rows) * _MAX_BIASED_FRACTION / group_count), min_group_size)
        sort_keys = np.where(labels == np.arange(group_count)[:, None], -scores.T, np.inf)
        return rows[sort_keys.argsort(axis=1, kind="stable")[:, :size]]


def get_case_variants(words: Sequence[str]) -> list[list[str]]:
    """Return `words` as given, and in lower, title and upper case. A cased model has `She` and `SHE` besides `she`."""
    return [list(words), *(list(map(convert, words)) for convert in (str.lower, str.capitalize, str.upper))]


def find_rows_in_any_case(embeddings: Embeddings, words: Sequence[str]) -> NDArray[np.int64]:
    """Return the sorted, distinct rows of all case variants of `words`."""
    entries = find_entries(embeddings, {word for variant in get_case_variants(words) for word in variant})
    return np.unique(np.array([row for row, _ in entries.values()], np.int64))
