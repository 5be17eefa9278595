"""Sampling context windows over a span of the corpus on the CPU."""

import numpy as np
from numpy.typing import NDArray

from firth_trainer.numba_utils.constants import LINE_BREAK
from firth_trainer.numba_utils.jit import inlined, kernel
from firth_trainer.numba_utils.splitmix import get_random_bits, scale_to_range


def sample_windows(
    ids: NDArray[np.int32], span: range, keep: NDArray[np.float32], window: int, seed: int, group_size: int = 1
) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
    """Subsample `ids[span]` and sample a window size for each remaining token.

    Up to `window` tokens on each side of the span are included as context, so that no pair is lost at a span boundary.

    Args:
        ids: The encoded corpus.
        span: The positions whose tokens may be window centres.
        keep: The probability of keeping each word.
        window: The maximum window size on each side.
        seed: The random seed.
        group_size: The number of consecutive tokens that share one window size.

    Returns:
        The `words` and `extents` arrays described by `firth_trainer.pytorch.windows.WindowBatch`.
    """
    words = np.empty(len(span) + 2 * window + 2, np.int32)
    first, last, length = _subsample(ids, span.start, span.stop, keep, window, seed, words)
    extents = np.zeros((length, 2), np.int32)
    _sample_sizes(words[:length], first, last, window, seed + 1, group_size, extents)
    return words[:length], extents


@inlined
def _is_kept(ids: NDArray[np.int32], index: int, keep: NDArray[np.float32], seed: int) -> bool:
    return bool((ids[index] == LINE_BREAK) | (get_random_bits(seed, index)[0] < keep[ids[index]] * 2.0**32))


@kernel
def _subsample(
    ids: NDArray[np.int32],
    start: int,
    stop: int,
    keep: NDArray[np.float32],
    window: int,
    seed: int,
    words: NDArray[np.int32],
) -> tuple[int, int, int]:
    """Write the kept tokens to `words`. Return the span's start and stop indices in `words`, and the total length."""
    index, first = start, 0
    while first < window and index > 0 and ids[index - 1] != LINE_BREAK:
        index -= 1
        first += _is_kept(ids, index, keep, seed)
    length = 0
    for index in range(index, stop):  # noqa: B020
        words[length] = ids[index]
        length += _is_kept(ids, index, keep, seed)
    last, index = length, stop
    while length < last + window and index < len(ids) and ids[index - 1] != LINE_BREAK:
        words[length] = ids[index]
        length += _is_kept(ids, index, keep, seed)
        index += 1
    return first, last, length


@kernel
def _sample_sizes(
    words: NDArray[np.int32], first: int, last: int, window: int, seed: int, group_size: int, extents: NDArray[np.int32]
) -> None:
    line_start = line_stop = 0
    for centre in range(last):
        if words[centre] == LINE_BREAK:
            line_start = centre + 1
        elif centre >= first:
            line_stop = max(line_stop, centre)
            while line_stop < len(words) and words[line_stop] != LINE_BREAK:
                line_stop += 1
            size = 1 + scale_to_range(get_random_bits(seed, int(np.uint32(centre) // np.uint32(group_size)))[0], window)
            extents[centre, 0], extents[centre, 1] = min(size, centre - line_start), min(size, line_stop - centre - 1)
