"""Index arithmetic on NumPy arrays."""

import numpy as np
from numpy.typing import NDArray


def concatenate_ranges(starts: NDArray[np.int64], counts: NDArray[np.int64]) -> NDArray[np.int64]:
    """Return the concatenation of `arange(start, start + count)` for each start and count."""
    indices: NDArray[np.int64] = np.repeat(starts - counts.cumsum() + counts, counts) + np.arange(counts.sum())
    return indices
