"""The truncated SVD, against LAPACK."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from scipy.sparse import block_diag, csr_array, eye_array, random_array

from firth_trainer.algorithms.svd import compute_truncated_svd


def assert_matches_lapack(matrix, dim, tolerance, threads=2):
    left, values, right = compute_truncated_svd(csr_array(matrix), dim, 1, threads)
    expected = np.linalg.svd(matrix.astype(np.float64), compute_uv=False)
    assert len(values) == min(dim, np.linalg.matrix_rank(matrix, rtol=2e-5))
    assert values == pytest.approx(expected[: len(values)], rel=tolerance, abs=2e-6 * expected[0])
    for vectors in (left, right):
        assert vectors.T @ vectors == pytest.approx(np.eye(len(values)), abs=2e-3)
    residual = np.linalg.norm(matrix - left * values @ right.T)
    assert residual == pytest.approx(np.linalg.norm(expected[dim:]), rel=tolerance, abs=1e-4 * expected[0])
    assert (left.max(axis=0) >= -left.min(axis=0)).all()


@given(arrays(np.float32, array_shapes(min_dims=2, max_dims=2), elements=st.integers(-3, 9)), st.integers(1, 8))
def test_small_matrices_are_reduced_exactly(matrix, dim):
    assert_matches_lapack(matrix, dim, 1e-4)


def make_zipf_counts(rows, columns):
    """Return counts with Zipf-distributed margins, whose singular values span three orders of magnitude."""
    return np.random.default_rng(0).poisson(3000 / np.outer(np.arange(rows) + 1, np.arange(columns) + 1))


@pytest.mark.parametrize(
    "make_matrix",
    [
        lambda: make_zipf_counts(600, 400),
        lambda: make_zipf_counts(400, 600),
        lambda: random_array((500, 400), density=0.05, rng=0).toarray(),
        lambda: make_zipf_counts(500, 7) @ make_zipf_counts(7, 400) / 1e6,
        lambda: np.pad([[2.0]], (0, 399)),
        lambda: block_diag([eye_array(380), 3 * eye_array(20)]).toarray(),
    ],
    ids=["tall", "wide", "flat spectrum", "low rank", "one cell", "equal values"],
)
def test_larger_matrices_agree_with_lapack(make_matrix):
    assert_matches_lapack(make_matrix().astype(np.float32), 30, 2e-3)


def test_same_seed_gives_identical_result():
    matrix = csr_array(make_zipf_counts(300, 300).astype(np.float32))
    first, second = (compute_truncated_svd(matrix, 4, 5, 1) for _ in range(2))
    assert np.array_equal(first.left, second.left)
