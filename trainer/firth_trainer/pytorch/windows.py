"""Sampling word2vec's context windows and negatives with PyTorch."""

from typing import NamedTuple

import torch
from torch import Tensor


class WindowBatch(NamedTuple):
    """A subsampled token sequence in which each token is the centre of one window."""

    words: Tensor  # (n,) int32: the tokens that subsampling kept, including line breaks
    extents: Tensor  # (n, 2) int32: the number of context words to the left and right; (0, 0) if not a centre


def sample_windows(ids: Tensor, centres: range, keep: Tensor, window: int, generator: torch.Generator) -> WindowBatch:
    """Subsample `ids` with the per-word probabilities `keep`, and sample a window around each token of `ids[centres]`.

    Tokens outside `centres` serve only as context.
    """
    uniform = torch.rand(len(ids), generator=generator, device=ids.device)
    origins = ((ids < 0) | (uniform < keep[ids])).nonzero()[:, 0]
    words = ids[origins]
    indices = torch.arange(len(words), device=ids.device)
    is_break = words < 0
    bounds = torch.cat([indices.new_tensor([-1]), is_break.nonzero()[:, 0], indices.new_tensor([len(words)])])
    line = is_break.cumsum(0)
    max_extent = torch.stack([indices - bounds[line], bounds[line + 1] - indices], dim=1) - 1
    is_centre = ~is_break & (origins >= centres.start) & (origins < centres.stop)
    sizes = 1 + _sample_integers(window, (len(words), 1), generator)
    return WindowBatch(words, torch.minimum(max_extent.int(), sizes) * is_centre[:, None])


def sample_negatives(alias: Tensor, shape: tuple[int, ...], generator: torch.Generator) -> Tensor:
    """Sample word ids from the noise distribution, given its alias table."""
    rows = _sample_integers(len(alias), shape, generator)
    return torch.where(_sample_integers(2**31 - 1, shape, generator) < alias[:, 0][rows], rows, alias[:, 1][rows])


def _sample_integers(bound: int, shape: tuple[int, ...], generator: torch.Generator) -> Tensor:
    return torch.randint(bound, shape, generator=generator, device=generator.device, dtype=torch.int32)
