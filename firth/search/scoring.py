"""Vector normalisation and scoring, for dense and sparse vectors."""

from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from firth.errors import InputError
from firth_store.matrix import DenseMatrix, make_block_slices
from firth_store.sparse import CsrArray

StoredVectors = Any  # a NumPy array or a SciPy CSR array; SciPy has no type annotations
Metric = Literal["cosine", "dot", "3cosmul"]
QueryTerms = NDArray[np.float64]  # (queries, 1, dim); for 3CosMul (queries, 3, dim), in the order b, c, a
RankedRows = tuple[NDArray[np.int64], NDArray[np.floating]]  # rows and scores, (queries, k) each; NaN scores pad

SHORTLIST_MARGIN = 6  # extra candidates, for rows that float32 rounding ranks in the wrong order
_COSMUL_EPSILON = 1e-6  # gensim's value
_MIN_FLOAT32_NORM, _MAX_FLOAT32_NORM = 1e-18, 1e18


def l2_normalize(vectors: NDArray[np.floating] | CsrArray) -> NDArray[np.float64]:
    """Scale the last axis to unit length. Zero vectors stay zero, and sparse input stays sparse.

    The result is float64, so that no finite float32 input overflows.
    """
    if not isinstance(vectors, np.ndarray):
        values = vectors.data / np.repeat(compute_sparse_norms(vectors), np.diff(vectors.indptr))
        return type(vectors)((values, vectors.indices, vectors.indptr), vectors.shape)  # type: ignore[no-any-return]
    normalized: NDArray[np.float64] = vectors.astype(np.float64)
    norms = np.sqrt(np.vecdot(normalized, normalized))[..., None]
    normalized /= norms + (norms == 0)
    return normalized


def compute_norms(vectors: StoredVectors) -> NDArray[np.float64]:
    """Return the norm of each dense or sparse row."""
    if not isinstance(vectors, np.ndarray):
        return compute_sparse_norms(vectors)
    values = vectors.astype(np.float64)
    return np.sqrt(np.vecdot(values, values))  # type: ignore[no-any-return]


def get_nonzero_mask(vectors: StoredVectors) -> list[bool]:
    """Return whether each row has a nonzero value."""
    mask = np.logical_or.reduce(vectors, axis=1) if isinstance(vectors, np.ndarray) else np.diff(vectors.indptr) > 0
    return mask.tolist()  # type: ignore[no-any-return]


def to_dense(vectors: StoredVectors) -> NDArray[Any]:
    """Return `vectors` as a NumPy array, without copying if it is one."""
    return vectors if isinstance(vectors, np.ndarray) else vectors.toarray()


def to_sparse(vectors: StoredVectors) -> CsrArray:
    """Return `vectors` as a CSR array, without copying if it is one."""
    if not isinstance(vectors, np.ndarray):
        return vectors
    from scipy.sparse import csr_array  # Its own conversion from a dense array is several times slower.

    nonzero, dim = np.flatnonzero(vectors != 0), vectors.shape[1]
    indptr = nonzero.searchsorted(np.arange(len(vectors) + 1) * dim)
    return csr_array((vectors.take(nonzero), (nonzero % dim).astype(np.int32), indptr.astype(np.int32)), vectors.shape)


def compute_sparse_norms(vectors: CsrArray) -> NDArray[np.float64]:
    """Return the L2 norm of each row."""
    squares, nonempty = np.zeros(vectors.shape[0]), np.diff(vectors.indptr) > 0
    squares[nonempty] = np.add.reduceat(np.square(vectors.data, dtype=np.float64), vectors.indptr[:-1][nonempty])
    return np.sqrt(squares)


def compute_dot_products(first: StoredVectors, second: StoredVectors, max_seconds: float = np.inf) -> NDArray[Any]:
    """Return `first @ second.T` as a dense array. Both arguments must be dense, or both sparse.

    Raises:
        InputError: The vectors are sparse, and the estimated time exceeds `max_seconds`.
    """
    if isinstance(first, np.ndarray):
        return first @ second.T  # type: ignore[no-any-return]
    row_count, dim = first.shape
    product_count = np.bincount(first.indices, minlength=dim) @ np.bincount(second.indices, minlength=dim)
    sparse_seconds, dense_seconds = product_count * 2e-9, row_count * (second.nnz + 4 * dim) * 5e-10
    if min(sparse_seconds, dense_seconds) > max_seconds:
        raise InputError(
            f"These {row_count:,} by {second.shape[0]:,} sparse vectors share too many columns to compare in one "
            "request. Send fewer vectors, or use a dense model such as ppmi-svd or lsa."
        )
    if sparse_seconds < dense_seconds:
        return to_dense(first @ second.T)
    blocks = make_block_slices(row_count, -(-dim // 8))
    return np.concatenate([(second @ first[block].T.toarray("C")).T for block in blocks])


def _compute_block_inverse_norms(vectors: NDArray[np.floating]) -> NDArray[np.float64]:
    vectors = vectors.astype(np.float64, copy=False)
    squares = np.vecdot(vectors, vectors)
    squares[squares == 0] = np.nan
    return squares**-0.5  # type: ignore[no-any-return]


def compute_inverse_norms(matrix: DenseMatrix) -> NDArray[np.floating]:
    """Return 1 / norm for each row. A zero row gets NaN, so its scores are NaN and it is never a result.

    The result's dtype is the one to scan in: float32, or float64 if a norm would overflow or underflow in float32.
    """
    inverse_norms = np.concatenate([_compute_block_inverse_norms(block) for block in matrix.iterate_blocks()])
    is_extreme = (inverse_norms < _MIN_FLOAT32_NORM) | (inverse_norms > _MAX_FLOAT32_NORM)
    return inverse_norms if is_extreme.any() else inverse_norms.astype(np.float32)


def compute_scores(metric: Metric, dots: NDArray[Any], inverse_norms: NDArray[Any]) -> NDArray[Any]:
    """Convert dot products of shape (queries, terms, rows) to scores of shape (queries, rows). Overwrites `dots`."""
    dots *= inverse_norms / inverse_norms if metric == "dot" else inverse_norms  # The division keeps a zero row's NaN.
    if metric != "3cosmul":
        return dots[:, 0]
    dots += 1  # Levy & Goldberg (2014) shift each cosine to (1 + cos) / 2.
    np.maximum(dots, 0, out=dots)
    return dots[:, 0] * dots[:, 1] / (2 * dots[:, 2] + 4 * _COSMUL_EPSILON)  # type: ignore[no-any-return]


def rescore_shortlists(
    matrix: DenseMatrix, metric: Metric, terms: QueryTerms, shortlists: NDArray[np.int64], k: int
) -> RankedRows:
    """Score each query's shortlist in float64, and return its top `k`. Ties go to the lower row.

    `shortlists` has the shape (queries, candidates), and is padded with -1.

    Raises:
        FloatingPointError: A shortlisted vector is not finite.
    """
    rows = np.sort(shortlists)
    vectors = matrix[rows].astype(np.float64)  # (queries, candidates, dim)
    if not np.isfinite(vectors).all():
        raise FloatingPointError
    dots = np.vecdot(terms[:, :, None], vectors[:, None])
    scores = compute_scores(metric, dots, _compute_block_inverse_norms(vectors)[:, None])
    scores[rows < 0] = np.nan
    if metric == "cosine":
        np.minimum(np.maximum(scores, -1, out=scores), 1, out=scores)
    top_k = np.arange(len(rows))[:, None], (-scores).argsort(kind="stable")[:, :k]
    return rows[top_k], scores[top_k]


def split_batches(terms: QueryTerms, batch_size: int) -> list[QueryTerms]:
    """Split `terms` into batches of at most `batch_size` queries."""
    return [terms[start : start + batch_size] for start in range(0, len(terms), batch_size)]


def concatenate_ranked(batches: list[RankedRows]) -> RankedRows:
    """Concatenate the results of several batches of queries."""
    return np.concatenate([rows for rows, _ in batches]), np.concatenate([scores for _, scores in batches])
