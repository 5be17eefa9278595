"""Per-row learning rate damping, which keeps concurrent updates from diverging.

Concurrent updates use the same stale weights, so a frequent word's row receives hundreds of corrections for the same
error and overshoots. Such rows get a proportionally lower learning rate. They receive far more updates than they need
to converge, so quality does not suffer. Other rows are unaffected.
"""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

MAX_SUMMED_RATE = 2.0  # for word2vec: the limit on a row's concurrent loss terms times the learning rate


def compute_damping(collisions: NDArray[np.float64], max_collisions: float, device: torch.device) -> Tensor:
    """Return each row's learning rate multiplier, given its expected number of concurrent updates."""
    return torch.tensor(max_collisions / np.maximum(collisions, max_collisions), dtype=torch.float32, device=device)
