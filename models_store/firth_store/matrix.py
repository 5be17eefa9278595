"""Dense matrices, stored as float32 or quantised with one scale per row."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from firth_store.npy import map_npy

Precision = Literal["float32", "float16", "int8"]
RowSelector = slice | list[int] | NDArray[np.integer]

_BLOCK_ELEMENT_COUNT = 1 << 18  # 1 MiB of float32, which fits in the CPU cache


@dataclass(frozen=True)
class DenseMatrix:
    """A matrix whose rows are returned as float32, however they are stored."""

    values: NDArray[Any]  # (rows, dim); each row has the same direction as its vector
    scales: NDArray[np.float32] | None = None  # (rows,); a vector is its row of `values` times its scale

    @classmethod
    def load(cls, directory: Path, name: str) -> "DenseMatrix":
        """Memory-map a draft's matrix without validation. For a published one, use `Version.load_matrix`."""
        paths = (directory / f"{name}.npy", directory / f"{name}.scales.npy")
        return cls(*(np.asarray(map_npy(path)) for path in paths if path.exists()))

    def __len__(self) -> int:
        return len(self.values)

    @property
    def dim(self) -> int:
        """The number of columns."""
        return int(self.values.shape[1])

    def __getitem__(self, rows: RowSelector) -> NDArray[np.float32]:
        """Return the selected rows, dequantised."""
        # `take` is faster than indexing, but would first copy a matrix that is not contiguous.
        uses_indexing = isinstance(rows, slice) or not self.values.flags.c_contiguous
        values = self.values[rows] if uses_indexing else self.values.take(rows, axis=0)  # type: ignore[arg-type]
        return values if self.scales is None else values * self.scales[rows][..., None]

    def iterate_blocks(self) -> Iterator[NDArray[np.float32]]:
        """Yield all rows as float32, in cache-sized blocks."""
        return map(self.__getitem__, make_block_slices(len(self), self.dim))


def get_block_row_count(dim: int) -> int:
    """Return the number of rows of `dim` values that fit in one cache-sized block."""
    return max(1, _BLOCK_ELEMENT_COUNT // dim)


def make_block_slices(row_count: int, dim: int) -> list[slice]:
    """Return consecutive row slices that split a (row_count, dim) matrix into cache-sized blocks."""
    step = get_block_row_count(dim)
    return [slice(start, min(start + step, row_count)) for start in range(0, row_count, step)]


def quantise(block: NDArray[np.float32], precision: Precision) -> tuple[NDArray[Any], NDArray[np.float32]]:
    """Convert a block of rows to `precision`.

    Each row is scaled by its largest absolute value, so nothing overflows.

    Returns:
        The values to store, and each row's scale. The scales are empty for float32.
    """
    if precision == "float32":
        return block, np.empty(0, np.float32)
    scales = np.abs(block).max(axis=1) / (127 if precision == "int8" else 1)
    values = block / np.where(scales > 0, scales, 1)[:, None]
    return (values.round().clip(-127, 127) if precision == "int8" else values).astype(precision), scales
