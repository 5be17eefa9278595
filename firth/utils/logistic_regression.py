"""L2-regularised logistic regression by Newton's method, for up to a few hundred features."""

from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

_FloatT = TypeVar("_FloatT", bound=np.floating)

_MAX_ITERATIONS = 30
_STEP_SIZES = [0.5**exponent for exponent in range(20)]


def sigmoid(logits: NDArray[_FloatT]) -> NDArray[_FloatT]:
    """Return 1 / (1 + exp(-logits)), in a form that cannot overflow."""
    return (1 + np.tanh(logits / 2)) / 2  # type: ignore[no-any-return]


def add_intercept_column(samples: NDArray[_FloatT]) -> NDArray[_FloatT]:
    """Append a column of ones, whose weight is the intercept."""
    return np.column_stack([samples, np.ones(len(samples), samples.dtype)])


def fit_logistic_regression(
    samples: NDArray[np.floating],
    labels: NDArray[np.bool_],
    l2_penalty: float,
    initial_weights: NDArray[np.float64] | None = None,
) -> NDArray[np.float64]:
    """Return the weights that minimise the summed log loss plus `l2_penalty` · |weights|² / 2.

    Each step uses a backtracking line search, because the classes are often linearly separable.

    Args:
        samples: The features, with shape (samples, features). Matrix products are computed in their dtype.
        labels: The class of each sample.
        l2_penalty: The regularisation strength, which applies to an intercept too.
        initial_weights: The starting point. The default is zero.
    """
    signs, dtype = np.where(labels, -1.0, 1.0), samples.dtype
    weights = np.zeros(samples.shape[1]) if initial_weights is None else initial_weights
    logits = (samples @ weights.astype(dtype)).astype(np.float64)

    def compute_loss(weights: NDArray[np.float64], logits: NDArray[np.float64]) -> float:
        return float(np.logaddexp(0, signs * logits).sum() + l2_penalty * weights @ weights / 2)

    for _ in range(_MAX_ITERATIONS):
        probabilities, loss = sigmoid(logits), compute_loss(weights, logits)
        scaled = samples * np.sqrt(probabilities * (1 - probabilities)).astype(dtype)[:, None]
        hessian = scaled.T @ scaled + l2_penalty * np.eye(len(weights))
        step = np.linalg.solve(hessian, (labels - probabilities).astype(dtype) @ samples - l2_penalty * weights)
        delta = samples @ step.astype(dtype)
        size = next((t for t in _STEP_SIZES if compute_loss(weights + t * step, logits + t * delta) <= loss), 0)
        weights, logits = weights + size * step, logits + size * delta
        if not size or np.abs(step).max() < 1e-2:
            break
    return weights
