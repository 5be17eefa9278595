"""The truncated SVD of a sparse matrix, by block Lanczos (Golub & Underwood 1977) on its shorter side."""

from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import eigh
from threadpoolctl import threadpool_limits

from firth.utils.progress import create_progress_bar
from firth_store.matrix import make_block_slices
from firth_store.sparse import CsrArray
from firth_trainer.core.tables import Floats, allocate_aligned_zeros
from firth_trainer.numba_utils.jit import kernel
from firth_trainer.numba_utils.simd import LANES, load, splat, store

Indices = NDArray[np.integer]

_BLOCK_SIZE = 4 * LANES  # vectors per multiplication; a row's sums fit in four registers
_EXTRA_BLOCKS = 6
_RANK_TOLERANCE = 2e-5  # A singular value below this fraction of the largest is float32 rounding error.
_REFINEMENT_THRESHOLD = 1e-4  # If a squared singular value is below this fraction of the largest, refine in float64.


class SvdResult(NamedTuple):
    """The matrix is approximately `left * values @ right.T`."""

    left: Floats  # (rows, rank)
    values: Floats  # (rank,), in descending order
    right: Floats  # (columns, rank)


def compute_truncated_svd(matrix: CsrArray, dim: int, seed: int, threads: int, depth: float = 3) -> SvdResult:
    """Compute the `dim` largest singular triplets, or fewer if the rank is lower.

    The Krylov subspace has about `depth` × `dim` dimensions. The result is exact if the matrix's shorter side is no
    larger than that. In each left vector, the component with the largest magnitude is positive.
    """
    is_tall = matrix.shape[0] >= matrix.shape[1]
    tall = (matrix if is_tall else matrix.T).tocsr().astype(np.float32, copy=False)
    block_count = int(depth * dim) // _BLOCK_SIZE + _EXTRA_BLOCKS
    if tall.shape[1] <= (block_count + 1) * _BLOCK_SIZE:
        with threadpool_limits(threads, "blas"):
            tall64 = tall.astype(np.float64)
            short = _compute_top_eigenvectors((tall64.T @ tall64).toarray(), dim)
        long = tall @ short
    else:
        # BLAS threads would busy-wait during the sparse products.
        with threadpool_limits(1, "blas"), ThreadPoolExecutor(threads) as pool:
            solver = _BlockLanczos(tall, (matrix.T if is_tall else matrix).tocsr(), pool, threads, seed)
            short, long = solver.compute_vectors(block_count, dim)
    values = np.sqrt(np.einsum("ij,ij->j", long, long, dtype=np.float64)).astype(np.float32)
    order = (-values).argsort(kind="stable")[: np.count_nonzero(values > _RANK_TOLERANCE * values.max())]
    long, short, values = long.take(order, axis=1), short.take(order, axis=1), values[order]
    long /= values
    left, right = (long, short) if is_tall else (short, long)
    signs = np.where(left.max(axis=0) >= -left.min(axis=0), 1, -1).astype(np.float32)
    left *= signs
    right *= signs
    return SvdResult(left, values, right)


def _compute_top_eigenvectors(symmetric: NDArray[np.float64], count: int) -> Floats:
    """Return the eigenvectors of the `count` largest eigenvalues. Only the upper triangle is read."""
    return np.asarray(eigh(symmetric, lower=False, driver="evd")[1][:, ::-1][:, :count], np.float32)


class _BlockLanczos:
    """Block Lanczos on tallᵀ tall. `wide` is the transpose of `tall`, also in CSR format."""

    def __init__(self, tall: CsrArray, wide: CsrArray, pool: ThreadPoolExecutor, threads: int, seed: int) -> None:
        self._tall, self._wide, self._pool, self._threads = tall, wide.astype(np.float32, copy=False), pool, threads
        self._generator = np.random.default_rng([seed, 3])
        self._slices = [slice(*bounds) for bounds in pairwise(np.linspace(0, tall.shape[1], threads + 1).astype(int))]

    def compute_vectors(self, block_count: int, dim: int) -> tuple[Floats, Floats]:
        """Return the singular vectors of the shorter side, and their products with `tall`."""
        basis = np.empty((self._tall.shape[1], block_count * _BLOCK_SIZE), np.float32)
        projected = np.zeros((block_count * _BLOCK_SIZE,) * 2)  # basisᵀ tallᵀ tall basis
        block = self._generator.standard_normal((len(basis), _BLOCK_SIZE), np.float32)
        # Start with a power iteration, or rounding error from the dominant singular vectors would mask the others.
        block = self._orthonormalise(self._multiply(self._wide, self._multiply(self._tall, block)))
        with create_progress_bar("reducing", block_count, " steps") as bar:
            for stop in range(_BLOCK_SIZE, block_count * _BLOCK_SIZE + 1, _BLOCK_SIZE):
                basis[:, stop - _BLOCK_SIZE : stop] = block
                block = self._multiply(self._wide, self._multiply(self._tall, block))
                # In exact arithmetic, it overlaps only the last two blocks. The second pass removes rounding error.
                recent = slice(max(0, stop - 2 * _BLOCK_SIZE), stop)
                projected[recent, stop - _BLOCK_SIZE : stop] = self._project_out(basis[:, recent], block)
                block = self._orthonormalise(block)
                while np.square(self._project_out(basis[:, :stop], block)).sum() > 0.5:  # It was mostly error.
                    block = self._orthonormalise(block)
                block = self._orthonormalise(block)
                bar.update()
        coefficients = _compute_top_eigenvectors(projected, -(-dim // _BLOCK_SIZE) * _BLOCK_SIZE)
        short = np.concatenate([*self._pool.map(lambda rows: basis[rows] @ coefficients, self._slices)])
        long = np.empty((self._tall.shape[0], short.shape[1]), np.float32)
        for start in range(0, short.shape[1], _BLOCK_SIZE):
            long[:, start : start + _BLOCK_SIZE] = self._multiply(self._tall, short[:, start : start + _BLOCK_SIZE])
        squares = np.einsum("ij,ij->j", long, long)
        if squares[dim - 1] < _REFINEMENT_THRESHOLD * squares[0]:
            parts = (long[rows].astype(np.float64) for rows in make_block_slices(*long.shape))
            rotation = _compute_top_eigenvectors(sum((part.T @ part for part in parts), np.zeros(1)), dim)
            return short @ rotation, long @ rotation
        return short[:, :dim], long[:, :dim]

    def _project_out(self, basis: Floats, block: Floats) -> Floats:
        """Subtract from `block`, in place, its projection on `basis`. Return the projection's coefficients."""
        overlaps: Floats = np.sum([*self._pool.map(lambda rows: basis[rows].T @ block[rows], self._slices)], axis=0)
        list(self._pool.map(lambda rows: np.subtract(block[rows], basis[rows] @ overlaps, block[rows]), self._slices))
        return overlaps

    def _orthonormalise(self, block: Floats) -> Floats:
        """Return an orthonormal basis of `block`. If it is rank-deficient, random vectors complete the basis."""
        block64 = block.astype(np.float64)
        eigenvalues, rotation = np.linalg.eigh(block64.T @ block64)
        is_kept = eigenvalues > 1e-13 * eigenvalues[-1]
        block = np.asarray(block64 @ (rotation / np.sqrt(np.where(is_kept, eigenvalues, np.inf))), np.float32)
        if is_kept.all():
            return block
        block[:, ~is_kept] = self._generator.standard_normal((len(block), _BLOCK_SIZE - is_kept.sum()), np.float32)
        return self._orthonormalise(block)

    def _multiply(self, matrix: CsrArray, block: Floats) -> Floats:
        aligned, product = allocate_aligned_zeros(*block.shape), np.zeros((matrix.shape[0], _BLOCK_SIZE), np.float32)
        aligned[:] = block  # Each row then occupies two cache lines instead of three.
        cell_offsets = np.linspace(0, matrix.nnz, 4 * self._threads + 1).astype(matrix.indptr.dtype)
        row_bounds = pairwise([*matrix.indptr.searchsorted(cell_offsets)[:-1], np.int64(len(product))])
        arrays = matrix.indptr, matrix.indices, matrix.data, aligned, product
        list(self._pool.map(lambda bounds: _multiply_rows(*arrays, *bounds), row_bounds))
        return product


@kernel
def _multiply_rows(
    starts: Indices, columns: Indices, values: Floats, block: Floats, product: Floats, first: int, stop: int
) -> None:
    for row in range(first, stop):
        sum0 = sum1 = sum2 = sum3 = splat(0)
        for cell in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
            value, offset = splat(values[cell]), columns[cell] * _BLOCK_SIZE
            sum0 = sum0 + value * load(block, offset)
            sum1 = sum1 + value * load(block, offset + LANES)
            sum2 = sum2 + value * load(block, offset + 2 * LANES)
            sum3 = sum3 + value * load(block, offset + 3 * LANES)
        store(product, row * _BLOCK_SIZE, sum0)
        store(product, row * _BLOCK_SIZE + LANES, sum1)
        store(product, row * _BLOCK_SIZE + 2 * LANES, sum2)
        store(product, row * _BLOCK_SIZE + 3 * LANES, sum3)
