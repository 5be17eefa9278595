"""Permutation tests for differences between group means, and Holm's multiple-testing correction."""

from collections.abc import Iterator, Sequence
from math import comb
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from firth.errors import InputError
from firth.queries.bias.bootstrap import Float64Array

MAX_EXACT_VALUES = 32  # two halves of 2**16 subset sums each, which take a few milliseconds
_MAX_SHUFFLED_VALUES = 200_000_000  # takes a few seconds
_SHUFFLE_BATCH_SIZE = 1 << 20  # in values


class PermutationTestResult(NamedTuple):
    """One p-value per test, and the number of permutations that they were computed from."""

    values: Float64Array
    method: Literal["exact", "sampled"]
    permutations: int


def run_permutation_test(first: Float64Array, second: Float64Array, samples: int, seed: int) -> PermutationTestResult:
    """Run a one-sided permutation test for each row of `first` and `second`.

    A p-value is the fraction of partitions in which the first group's mean is at least its observed mean. The observed
    partition is counted, so p > 0. Up to `MAX_EXACT_VALUES` values per row, the test is exact.

    Args:
        first: The first group, with shape (tests, values).
        second: The second group, with shape (tests, values).
        samples: The number of random permutations, if the test is not exact.
        seed: The random seed.

    Raises:
        InputError: `samples` is too large for the number of values.
    """
    values, size = np.hstack([first, second]), first.shape[1]
    count = values.shape[1]
    # Group sizes are fixed, so the first group's sum orders partitions as the difference of means does.
    # The tolerance preserves ties when the summation order changes.
    thresholds = first.sum(axis=1) - 1e-12 * np.abs(values).sum(axis=1)
    if count <= MAX_EXACT_VALUES:
        counts = [_count_subsets(row, size, threshold) for row, threshold in zip(values, thresholds, strict=True)]
        return PermutationTestResult(np.array(counts) / comb(count, size), "exact", comb(count, size))
    masks = _generate_permutations((np.arange(count) < size).astype(np.float64), samples, seed, max(values.shape))
    hits = sum((batch @ values.T >= thresholds).sum(axis=0) for batch in masks)
    return PermutationTestResult((np.asarray(hits) + 1) / (samples + 1), "sampled", samples)


def run_anova_permutation_test(groups: Sequence[Float64Array], samples: int, seed: int) -> float:
    """Return the p-value of a one-way analysis of variance, from `samples` random permutations of the group labels."""
    values, sizes = np.concatenate(groups), np.array([len(group) for group in groups])
    values -= values.mean()

    def sum_between_squares(rows: Float64Array) -> Float64Array:
        return np.add.reduceat(rows, sizes.cumsum() - sizes, axis=1) ** 2 @ (1 / sizes)  # type: ignore[no-any-return]

    threshold = sum_between_squares(values[None])[0] - 1e-12 * values @ values
    batches = _generate_permutations(values, samples, seed, len(values))
    return (sum(int((sum_between_squares(batch) >= threshold).sum()) for batch in batches) + 1) / (samples + 1)


def adjust_holm(p_values: ArrayLike) -> list[float]:
    """Return Holm's (1979) adjusted p-values, which are valid under any dependence between the tests."""
    unadjusted = np.asarray(p_values, np.float64)
    order = unadjusted.argsort()
    adjusted = np.maximum.accumulate(unadjusted[order] * np.arange(len(unadjusted), 0, -1)).clip(max=1)
    return adjusted[order.argsort()].tolist()  # type: ignore[no-any-return]


def _generate_permutations(values: Float64Array, samples: int, seed: int, width: int) -> Iterator[Float64Array]:
    """Yield batches of random permutations. `width` is the number of values that the caller holds per permutation."""
    if samples * len(values) > _MAX_SHUFFLED_VALUES:
        raise InputError(
            f"Found {samples:,} permutations of {len(values):,} words; for that many words, the limit is "
            f"{_MAX_SHUFFLED_VALUES // len(values):,}. Reduce `permutations`, or use fewer words."
        )
    generator, batch_size = np.random.default_rng(seed), max(1, _SHUFFLE_BATCH_SIZE // width)
    for start in range(0, samples, batch_size):
        yield generator.permuted(np.tile(values, (min(batch_size, samples - start), 1)), axis=1)


def _count_subsets(values: Float64Array, size: int, threshold: float) -> int:
    """Count the subsets of `size` values whose sum is at least `threshold`, by meet-in-the-middle."""
    left, right = map(_compute_subset_sums, np.array_split(values, 2))
    return sum(
        int((len(right[size - left_size]) - np.searchsorted(right[size - left_size], threshold - sums)).sum())
        for left_size, sums in enumerate(left)
        if 0 <= size - left_size < len(right)
    )


def _compute_subset_sums(values: Float64Array) -> list[Float64Array]:
    """Return a list whose entry n holds the sorted sums of all subsets of n values."""
    sums = np.zeros(1)
    for value in values:
        sums = np.concatenate([sums, sums + value])
    sizes = np.bitwise_count(np.arange(len(sums)))
    return [np.sort(sums[sizes == size]) for size in range(len(values) + 1)]
