"""Sparse matrices in CSR form, stored as the arrays NAME.values, NAME.columns and NAME.starts."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from firth_store.errors import InputError
from firth_store.matrix import RowSelector, make_block_slices
from firth_store.npy import map_npy

CsrArray = Any  # scipy.sparse.csr_array. SciPy is slow to import, and has no type annotations.
CSR_ARRAY_NAMES = ("values", "columns", "starts")

_MAX_QUERY_VALUES = 12_000_000  # A query's copies of this many values take about 300 MB.
_ANALOGY_TERM_COUNT = 3  # This many rows can always be densified, so that analogies work at any width.


def check_value_count(value_count: int) -> None:
    """Raise `InputError` if one query may not hold `value_count` values of sparse vectors in memory."""
    if value_count > _MAX_QUERY_VALUES:
        raise InputError(
            f"These sparse vectors have at least {value_count:,} values, and the limit for one query is "
            f"{_MAX_QUERY_VALUES:,}. Request fewer vectors, or use a dense model such as ppmi-svd or lsa."
        )


@dataclass(frozen=True)
class SparseMatrix:
    """A CSR matrix over plain or memory-mapped arrays. SciPy is imported only when `csr` is used."""

    values: NDArray[np.float32]  # the nonzero values, row by row
    columns: NDArray[np.integer]  # each value's column, ascending within a row
    starts: NDArray[np.integer]  # (rows + 1,): each row's offset in `values`; same dtype as `columns`
    dim: int

    @classmethod
    def from_scipy(cls, matrix: CsrArray) -> "SparseMatrix":
        """Convert a SciPy sparse array to canonical form, without duplicates or zeros. This may modify `matrix`."""
        matrix = matrix.tocsr().astype(np.float32, copy=False)
        matrix.sum_duplicates()
        if not matrix.data.all():
            matrix.eliminate_zeros()
        index_dtype = np.int32 if max(matrix.nnz, *matrix.shape) < 2**31 else np.int64
        columns, starts = (part.astype(index_dtype, copy=False) for part in (matrix.indices, matrix.indptr))
        return cls(matrix.data, columns, starts, int(matrix.shape[1]))

    @classmethod
    def from_arrays(cls, load_array: Callable[[str], NDArray[Any]], name: str, dim: int) -> "SparseMatrix":
        """Build the matrix `name` with `dim` columns. `load_array` returns a stored array, given its name."""
        values, columns, starts = (load_array(f"{name}.{part}") for part in CSR_ARRAY_NAMES)
        return cls(values, columns, starts, dim)

    @classmethod
    def load(cls, directory: Path, name: str, dim: int) -> "SparseMatrix":
        """Memory-map a draft's matrix without validation. For a published one, use `Version.load_sparse`."""
        return cls.from_arrays(lambda part: np.asarray(map_npy(directory / f"{part}.npy")), name, dim)

    def __len__(self) -> int:
        return len(self.starts) - 1

    @cached_property
    def csr(self) -> CsrArray:
        """A SciPy `csr_array` that shares this matrix's memory."""
        from scipy.sparse import csr_array

        matrix = csr_array((len(self), self.dim), dtype=np.float32)
        # Assign the arrays directly, because the constructor would copy views.
        matrix.data, matrix.indices, matrix.indptr = self.values, self.columns, self.starts
        matrix.has_canonical_format = True
        return matrix

    def get_row(self, row: int) -> tuple[NDArray[np.integer], NDArray[np.float32]]:
        """Return the columns and the values of a row's nonzero entries."""
        span = slice(self.starts[row], self.starts[row + 1])
        return self.columns[span], self.values[span]

    def get_row_sizes(self, rows: list[int] | NDArray[np.integer]) -> NDArray[np.integer]:
        """Return the number of nonzero values in each of `rows`."""
        return self.starts[1:][rows] - self.starts[:-1][rows]

    def select_rows(self, rows: list[int] | NDArray[np.integer]) -> CsrArray:
        """Return a sparse copy of `rows`, or raise `InputError` if it would exceed the limit for one query."""
        check_value_count(int(self.get_row_sizes(rows).sum()))
        return self.csr[np.asarray(rows, self.starts.dtype)]

    def __getitem__(self, rows: RowSelector) -> NDArray[np.float32]:
        """Return a dense copy of `rows`, or raise `InputError` if it would exceed the limit for one query."""
        indexes = np.arange(*rows.indices(len(self))) if isinstance(rows, slice) else np.asarray(rows, np.int64)
        if indexes.size > _ANALOGY_TERM_COUNT:
            check_value_count(indexes.size * self.dim)
        dense = np.zeros((indexes.size, self.dim), np.float32)
        for vector, row in zip(dense, (indexes.ravel() % len(self)).tolist(), strict=True):
            columns, values = self.get_row(row)
            vector[columns] = values
        return dense.reshape(*indexes.shape, self.dim)

    def has_valid_shape(self, row_count: int) -> bool:
        """Return whether the arrays' types and lengths describe `row_count` rows. This takes constant time."""
        return bool(
            self.values.dtype == np.float32
            and self.starts.dtype == self.columns.dtype in (np.int32, np.int64)
            and self.values.shape == self.columns.shape == (self.values.size,)
            and self.starts.shape == (row_count + 1,)
            and (self.starts[0], self.starts[-1]) == (0, self.values.size)
            and 0 < self.dim < 2**31
        )

    def has_valid_values(self) -> bool:
        """Return whether all indexes are sorted and in range, and all values are finite and nonzero.

        SciPy does not check indexes, so an invalid one would cause an out-of-bounds access. Call `has_valid_shape`
        first.
        """
        if (self.starts[1:] < self.starts[:-1]).any():
            return False
        for block in make_block_slices(len(self.values), 1):
            first = max(block.start - 1, 0)
            columns, values = self.columns[first : block.stop], self.values[block]
            decreases = first + 1 + np.flatnonzero(columns[1:] <= columns[:-1]).astype(self.starts.dtype)
            # The column index may decrease only at the start of a row.
            is_sorted = np.array_equal(self.starts[self.starts.searchsorted(decreases)], decreases)
            is_in_range = 0 <= columns.min() <= columns.max() < self.dim
            if not (is_sorted and is_in_range and np.isfinite(values).all() and values.all()):
                return False
        return True
