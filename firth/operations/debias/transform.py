"""The fitted form of every debiasing method: one linear map, with replacement vectors for a few rows."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from firth.core.embeddings import Embeddings
from firth.errors import InputError
from firth.operations.static_derivation import TokenVectors
from firth.queries.bias.subspace import EPSILON


@dataclass(frozen=True)
class DebiasTransform:
    """A linear map for all vectors, except for `rows`, which get `vectors` instead."""

    matrix: NDArray[np.float64]  # (dim, dim): a row vector v becomes v @ matrix
    rows: NDArray[np.int64] = field(default_factory=lambda: np.empty(0, np.int64))  # in ascending order
    vectors: NDArray[np.float32] | None = None  # (len(rows), dim)
    token_vectors: TokenVectors | None = None  # replaces `rows` and `vectors` for a static text model
    details: dict[str, int] = field(default_factory=dict)  # counts for `DebiasResult`
    notes: list[str] = field(default_factory=list)  # warnings for `DebiasResult`

    def apply_matrix(self, block: NDArray[np.float32]) -> NDArray[np.float32]:
        """Return `block @ matrix`. The map is linear, so it also debiases sums of subword vectors or word vectors.

        Raises:
            InputError: The result overflows float32.
        """
        with np.errstate(over="ignore", invalid="ignore"):
            result = block @ self.matrix.astype(np.float32)
            before, after = np.vecdot(block, block), np.vecdot(result, result)  # squared norms
        if not np.isfinite(after).all() and not np.isfinite(result).all():
            raise InputError("Some debiased vectors overflow float32. Scale the vectors down, and import them again.")
        result[(after < before * EPSILON**2) & np.isfinite(before)] = 0  # Such a remainder is only rounding error.
        return result

    def transform_rows(self, embeddings: Embeddings, span: slice) -> NDArray[np.float32]:
        """Return the debiased word vectors of the rows in `span`."""
        result = self.apply_matrix(embeddings.vectors[span])
        if self.vectors is not None:
            start, stop = self.rows.searchsorted([span.start, span.stop])
            result[self.rows[start:stop] - span.start] = self.vectors[start:stop]
        return result
