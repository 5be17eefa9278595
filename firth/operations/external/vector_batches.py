"""Validation of the vectors that a function or a service returns for a batch of texts."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from firth.errors import FirthError


class BatchValidator:
    """Converts each batch of one model to a float32 matrix, and checks that the dimension never changes.

    Args:
        model_name: The model, for error messages.
        error_type: The exception to raise for an invalid batch.
    """

    def __init__(self, model_name: str, error_type: type[FirthError]) -> None:
        self._model_name, self._error_type = model_name, error_type
        self._dim: int | None = None

    def convert_batch(self, texts: Sequence[str], batch: object) -> NDArray[np.float32]:
        """Return `batch` as (texts, dim). It is an array, a tensor, or an iterable of lists, arrays or tensors."""
        if not isinstance(batch, Iterable) or isinstance(batch, str | bytes | Mapping):
            raise self._make_error(f"a value of type {type(batch).__name__}; expected one vector per text.")
        try:
            # Unlike `np.asarray`, `tolist` accepts a tensor that has gradients, is bfloat16 or is on a GPU.
            rows = [np.asarray(row.tolist() if hasattr(row, "detach") else row) for row in batch]
        except (TypeError, ValueError):
            raise self._make_error("values that do not form a matrix; expected one vector per text.") from None
        if len(rows) != len(texts):
            raise self._make_error(f"{len(rows):,} vectors for {len(texts):,} texts; expected one vector per text.")
        for text, row in zip(texts, rows, strict=True):
            if row.dtype.kind not in "fiu":
                raise self._make_error(f"non-numeric values for {text[:60]!r}; expected a vector of numbers.")
            if row.ndim != 1 or not row.size:
                raise self._make_error(f"shape {row.shape} for {text[:60]!r}; expected one pooled, non-empty vector.")
            self._dim = self._dim or row.size
            if row.size != self._dim:
                raise self._make_error(f"{row.size:,} dimensions for {text[:60]!r}, and {self._dim:,} before that.")
        with np.errstate(over="ignore"):
            vectors = np.array(rows, np.float32)
        if not (is_finite := np.isfinite(vectors).all(axis=1)).all():
            text = texts[int(np.argmin(is_finite))]
            raise self._make_error(f"NaN or infinity for {text[:60]!r}; expected zeros if a text has no vector.")
        return vectors

    def _make_error(self, description: str) -> FirthError:
        return self._error_type(f"{self._model_name} returned {description}")
