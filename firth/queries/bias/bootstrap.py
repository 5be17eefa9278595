"""95% percentile bootstrap intervals, which measure how much a statistic depends on the choice of words."""

from collections.abc import Callable, Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

RESAMPLE_COUNT = 1_000
_DRAW_BATCH_SIZE = 1 << 18

Float64Array = NDArray[np.float64]
# (words, resamples): how often each word was drawn, so that the sum over a resample is a matrix product.
DrawCounts = NDArray[np.float32]


def resample(statistic: Callable[..., Float64Array], sizes: Sequence[int], seed: int) -> Float64Array:
    """Evaluate `statistic` on `RESAMPLE_COUNT` resamples of several word lists.

    Args:
        statistic: Takes one `DrawCounts` array per list. The last axis of its result has one value per resample, which
            is NaN where the statistic is undefined.
        sizes: The length of each list.
        seed: The random seed.

    Returns:
        An array whose last axis has length `RESAMPLE_COUNT`.
    """
    batch_size = max(1, _DRAW_BATCH_SIZE // sum(sizes))
    starts = range(0, RESAMPLE_COUNT, batch_size)
    batches = (_draw_counts(tuple(sizes), seed, start, min(batch_size, RESAMPLE_COUNT - start)) for start in starts)
    return np.concatenate([statistic(*counts) for counts in batches], axis=-1)


def make_identity_counts(size: int) -> DrawCounts:
    """Return the counts of one resample that equals the original list of `size` words."""
    return np.ones((size, 1), np.float32)


def compute_interval(values: Float64Array, estimate: float) -> tuple[float, float]:
    """Return the 95% percentile interval of the resampled `values`, ignoring NaN.

    The interval is widened to include `estimate`, because the resamples of a bounded statistic can all lie on one side.
    """
    ordered = np.sort(values[~np.isnan(values)])
    if not len(ordered):
        return estimate, estimate
    tail_size = len(ordered) // 40
    return min(float(ordered[tail_size]), estimate), max(float(ordered[-1 - tail_size]), estimate)


def resample_means(samples: Sequence[Float64Array], seed: int) -> Float64Array:
    """Return the resampled means of each array in `samples`, with shape (samples, resamples)."""

    def compute_means(*draws: DrawCounts) -> Float64Array:
        return np.array([values @ counts / len(values) for values, counts in zip(samples, draws, strict=True)])

    return resample(compute_means, [len(values) for values in samples], seed)


def estimate_mean(samples: Sequence[Float64Array], seed: int) -> tuple[float, tuple[float, float]]:
    """Return the unweighted mean of the means of `samples`, and its 95% interval."""
    mean = sum(float(values.mean()) for values in samples) / len(samples)
    return mean, compute_interval(resample_means(samples, seed).mean(axis=0), mean)


@lru_cache(32)  # Drawing the resamples is slower than evaluating most statistics.
def _draw_counts(sizes: tuple[int, ...], seed: int, start: int, resample_count: int) -> list[DrawCounts]:
    generator, counts = np.random.default_rng([seed, start]), []
    for size in sizes:
        cells = generator.integers(size, size=(size, resample_count)) * resample_count + np.arange(resample_count)
        counts.append(np.bincount(cells.ravel(), minlength=cells.size).reshape(cells.shape).astype(np.float32))
    return counts
