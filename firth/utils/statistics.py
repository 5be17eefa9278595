"""Rank correlation in NumPy, which avoids the import time of `scipy.stats`."""

import numpy as np
from numpy.typing import NDArray


def compute_spearman(first: NDArray[np.float64], second: NDArray[np.float64]) -> float | None:
    """Return Spearman's rho, or None if either array has fewer than two distinct values."""
    if min(len(np.unique(first)), len(np.unique(second))) < 2:
        return None
    return float(np.corrcoef(_compute_ranks(first), _compute_ranks(second))[0, 1])


def _compute_ranks(values: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return ranks from 1. Tied values get their mean rank."""
    _, inverse, counts = np.unique(values, return_inverse=True, return_counts=True)
    return (np.cumsum(counts) - (counts - 1) / 2)[inverse]
