"""Sort-based co-occurrence counting, which is efficient on a GPU."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

_PAIR_BATCH_SIZE = 1 << 26


def count_pairs(ids: NDArray[np.int32], window: int, device: torch.device) -> tuple[Tensor, Tensor, Tensor]:
    """Return the rows, columns and counts of the lower triangle of the co-occurrence matrix.

    Two tokens at distance d in the same line, for d up to `window`, add 1/d to their cell.
    """
    keys = torch.empty(0, dtype=torch.int64, device=device)
    counts = torch.empty(0, dtype=torch.float64, device=device)
    length = max(1, _PAIR_BATCH_SIZE // window)
    for start in range(0, len(ids), length):
        words = torch.from_numpy(ids[start : start + length + window]).to(device).long()
        lines = (words < 0).cumsum(0)
        all_keys, all_counts = [keys], [counts]
        for distance in range(1, min(window + 1, len(words))):
            size = min(length, len(words) - distance)
            left, right = words[:size], words[distance : distance + size]
            same_line = (left >= 0) & (lines[:size] == lines[distance : distance + size])
            all_keys.append((torch.maximum(left, right) << 32 | torch.minimum(left, right))[same_line])
            all_counts.append(counts.new_full(all_keys[-1].shape, 1 / distance))
        keys, inverse = torch.cat(all_keys).unique(return_inverse=True)
        counts = counts.new_zeros(len(keys)).index_add_(0, inverse, torch.cat(all_counts))
    rows, columns = (keys >> 32).int(), (keys & 0xFFFFFFFF).int()
    return rows, columns, (counts * (1 + (rows == columns))).float()  # A diagonal pair counts in both directions.
