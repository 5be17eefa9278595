"""The general word2vec update kernel: the mean of a bag of input rows is scored against tiles of output rows."""

import numpy as np

from firth_trainer.cpu.tiles import Floats, Ints, Tile, compute_updates, get_tile, score_tile
from firth_trainer.numba_utils.jit import inlined, kernel
from firth_trainer.numba_utils.simd import (
    FLOATS_PER_CACHE_LINE,
    LANES,
    broadcast,
    load,
    prefetch,
    splat,
    store,
    sum_lanes,
)

ROUND_SIZE = 4  # tiles that are scored before any is updated; a larger batch overshoots
_PREFETCH_DISTANCE = 3  # in tiles


@kernel
def word2vec_step(
    inputs: Floats,
    outputs: Floats,
    rate_scales: Floats,
    ends: Ints,
    bags: Ints,
    targets: Ints,
    weights: Floats,
    first_rate: float,
    last_rate: float,
) -> float:
    """Apply one SGD step per example, and return the summed loss.

    Args:
        inputs: The input table, (rows, padded dim). Updated in place.
        outputs: The output table, with the same layout. Updated in place.
        rate_scales: The learning rate multiplier of each input row.
        ends, bags, targets, weights: The fields of an `ExampleBatch`.
        first_rate: The learning rate of the first example.
        last_rate: The learning rate after the last example. The rate is interpolated linearly.
    """
    width, loss = inputs.shape[1], 0.0
    hidden, change = np.empty(width, np.float32), np.empty(width, np.float32)
    steps = np.empty((ROUND_SIZE, LANES), np.float32)
    first_row = first_tile = 0
    for example in range(len(ends)):
        last_row, last_tile = ends[example, 0], ends[example, 1]
        rate, losses = splat(first_rate + (last_rate - first_rate) * example / len(ends)), splat(0.0)
        for start in range(first_tile, last_tile, ROUND_SIZE):
            count = min(ROUND_SIZE, last_tile - start)
            _gather_mean(inputs, bags, first_row, last_row, hidden, change)
            for tile in range(count):
                store(steps, tile * LANES, score_tile(hidden, 0, outputs, get_tile(targets, start + tile, width)))
            for tile in range(count):
                step, term = compute_updates(load(steps, tile * LANES), load(weights, (start + tile) * LANES), rate)
                store(steps, tile * LANES, step)
                losses += term
            for tile in range(count):
                ahead = get_tile(targets, min(start + tile + _PREFETCH_DISTANCE, len(targets) - 1), width)
                _update_tile(
                    hidden, change, outputs, get_tile(targets, start + tile, width), steps, tile * LANES, ahead
                )
            _scatter_change(inputs, rate_scales, bags, first_row, last_row, change)
        loss += sum_lanes(losses)
        first_row, first_tile = last_row, last_tile
    return loss


@inlined
def _gather_mean(inputs: Floats, bags: Ints, first: int, last: int, hidden: Floats, change: Floats) -> None:
    """Write the mean of the rows `bags[first:last]` to `hidden`, and set `change` to zero."""
    width, scale = len(hidden), splat(1 / np.float32(last - first))
    remainder = (last - first - 1) % 3  # The first pass takes one to three rows, and each later pass three.
    a, b, c = _get_offsets(bags, first, first + min(remainder, 1), first + remainder, width)
    second, third = scale * splat(remainder > 0), scale * splat(remainder > 1)
    for column in range(0, width, LANES):
        partial_sum = scale * load(inputs, a + column) + second * load(inputs, b + column)
        store(hidden, column, partial_sum + third * load(inputs, c + column))
        store(change, column, splat(0.0))
    for index in range(first + remainder + 1, last, 3):
        a, b, c = _get_offsets(bags, index, index + 1, index + 2, width)
        for column in range(0, width, LANES):
            rows = load(inputs, a + column) + load(inputs, b + column) + load(inputs, c + column)
            store(hidden, column, load(hidden, column) + scale * rows)


@inlined
def _get_offsets(bags: Ints, a: int, b: int, c: int, width: int) -> tuple[int, int, int]:
    return bags[np.uintp(a)] * width, bags[np.uintp(b)] * width, bags[np.uintp(c)] * width


@inlined
def _scatter_change(inputs: Floats, rate_scales: Floats, bags: Ints, first: int, last: int, change: Floats) -> None:
    """Add `change` to every row of the bag, without dividing by the bag size, as word2vec and fastText do."""
    width = len(change)
    for index in range(first, last):
        row = bags[np.uintp(index)]
        upcoming = bags[np.uintp(min(index + max(last - first, 2), len(bags) - 1))] * width
        scale = broadcast(rate_scales, row)
        for column in range(0, width, LANES):
            prefetch(inputs, upcoming + column)
            store(inputs, row * width + column, load(inputs, row * width + column) + scale * load(change, column))


@inlined
def _update_tile(mean: Floats, change: Floats, outputs: Floats, tile: Tile, steps: Floats, i: int, ahead: Tile) -> None:
    """Apply `output[j] += steps[i + j] * mean` and `change += steps[i + j] * output[j]`, and prefetch `ahead`."""
    factors = (
        *(broadcast(steps, i), broadcast(steps, i + 1), broadcast(steps, i + 2), broadcast(steps, i + 3)),
        *(broadcast(steps, i + 4), broadcast(steps, i + 5), broadcast(steps, i + 6), broadcast(steps, i + 7)),
    )
    for column in range(0, len(mean), LANES):
        x, summed = load(mean, column), load(change, column)
        if column % FLOATS_PER_CACHE_LINE == 0:
            for slot in range(LANES):
                prefetch(outputs, ahead[slot] + column)
        for slot in range(LANES):
            y = load(outputs, tile[slot] + column)
            summed = summed + factors[slot] * y
            store(outputs, tile[slot] + column, y + factors[slot] * x)
        store(change, column, summed)
