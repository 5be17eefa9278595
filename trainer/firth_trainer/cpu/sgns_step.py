"""Negative sampling without subwords, in groups of three windows. It is twice as fast as `word2vec_step`.

The windows of a group share their negatives (after Ji et al. 2016), so the group's scores are a small matrix product
of input rows with tiles of output rows. The first tile starts with the three centre words. For skip-gram, the input
rows are the context words; a word in several windows is scored once with a larger weight. For CBOW, the input rows
are the means of the three windows.
"""

import numpy as np
from numpy.typing import NDArray

from firth_trainer.core.examples import RowCopies, redirect_row, sample_negative
from firth_trainer.cpu.tiles import Floats, Ints, Tile, compute_updates, get_tile, score_tile
from firth_trainer.numba_utils.jit import inlined, kernel
from firth_trainer.numba_utils.simd import (
    FLOATS_PER_CACHE_LINE,
    LANES,
    Float8,
    broadcast,
    load,
    prefetch,
    splat,
    store,
    sum_lanes,
)

GROUP_SIZE = 3  # windows per group
ROUND_SIZE = 15  # input rows that are scored before any is updated; a larger batch overshoots
_PREFETCH_ROWS = 12  # one tile, plus the words that enter the next group's windows
_REUSE_COUNT = 4  # groups that share a set of negatives, whose rows are then still in the CPU cache
_REUSE_STRIDE = 4  # distance between those groups, so that they share no context words

Offsets = NDArray[np.int64]  # row offsets into a flattened table


@kernel
def build_groups(
    words: Ints, negative: int, alias: Ints, seed: int, input_copies: RowCopies, output_copies: RowCopies
) -> tuple[Ints, Ints]:
    """Return the input row of each token, and the output rows of each group: its centres, then its negatives."""
    groups, slots = -(-len(words) // GROUP_SIZE), -(-(GROUP_SIZE + negative) // LANES) * LANES
    rows, targets = np.empty(len(words), np.int32), np.zeros((groups, slots), np.int32)
    for index in range(len(words)):
        word = max(words[index], 0)  # A line break is in no window, so any row will do.
        rows[index] = redirect_row(word, input_copies)
        targets[index // GROUP_SIZE, index % GROUP_SIZE] = redirect_row(word, output_copies)
    for group in range(groups):
        for slot in range(GROUP_SIZE, slots):
            if group // _REUSE_STRIDE % _REUSE_COUNT > 0:
                targets[group, slot] = targets[group - _REUSE_STRIDE, slot]
            else:
                targets[group, slot] = redirect_row(sample_negative(alias, seed, group * slots + slot), output_copies)
    return rows, targets


@kernel
def sgns_step(
    inputs: Floats,
    outputs: Floats,
    rows: Ints,
    targets: Ints,
    extents: Ints,
    cbow: bool,
    negative: int,
    first_rate: float,
    last_rate: float,
) -> float:
    """Apply one SGD step per group, and return the summed loss.

    Args:
        inputs: The input table, (rows, padded dim). Updated in place.
        outputs: The output table, with the same layout. Updated in place.
        rows: The input row of each token, from `build_groups`.
        targets: The output rows of each group, from `build_groups`.
        extents: (tokens, 2): the number of context words to the left and to the right of each token.
        cbow: Whether to train CBOW instead of skip-gram.
        negative: The number of negatives per predicted word.
        first_rate: The learning rate of the first group.
        last_rate: The learning rate after the last group. The rate is interpolated linearly.
    """
    width, groups, tiles = inputs.shape[1], len(targets), targets.shape[1] // LANES
    tile_rows = targets.reshape(-1, LANES)
    # terms[t, w]: the loss weights of an input row in window w, for the first tile (t = 0) and for the others (t = 1).
    terms = np.full((2, GROUP_SIZE, LANES), negative / (targets.shape[1] - GROUP_SIZE), np.float32)
    for window in range(GROUP_SIZE):
        for slot in range(GROUP_SIZE):
            terms[0, window, slot] = -(slot == window)
    max_extent = extents.max() if len(extents) else 0
    capacity = 2 * max_extent + 2 * GROUP_SIZE
    contexts, members = np.empty(capacity, np.int64), np.empty((capacity, GROUP_SIZE), np.float32)
    means, steps = np.empty((2 * GROUP_SIZE, width), np.float32), np.empty((ROUND_SIZE, LANES), np.float32)
    mean_rows = np.arange(2 * GROUP_SIZE) * width  # offsets of the three means, then of their accumulated updates
    mean_mask = np.zeros((GROUP_SIZE, GROUP_SIZE), np.float32)
    upcoming, loss = np.empty(_PREFETCH_ROWS, np.int64), 0.0
    to_inputs = (np.int64(inputs.ctypes.data) - np.int64(outputs.ctypes.data)) // inputs.itemsize  # for prefetching

    for group in range(groups):
        count = _collect_contexts(rows, extents, group * GROUP_SIZE, width, contexts, members)
        rate, losses = splat(first_rate + (last_rate - first_rate) * group / groups), splat(0.0)
        for slot in range(LANES, _PREFETCH_ROWS):
            entering = min((group + 1) * GROUP_SIZE + max_extent + slot - LANES, len(rows) - 1)
            upcoming[slot] = to_inputs + rows[np.uintp(entering)] * width
        if cbow:
            _compute_means(inputs, contexts, members, count, means, mean_rows, mean_mask)
        for tile in range(group * tiles, (group + 1) * tiles):
            for slot in range(LANES):
                upcoming[slot] = tile_rows[np.uintp(min(tile + 1, len(tile_rows) - 1)), slot] * width
            offset, offsets = min(tile - group * tiles, 1) * GROUP_SIZE * LANES, get_tile(tile_rows, tile, width)
            deltas = load(terms, offset), load(terms, offset + LANES), load(terms, offset + 2 * LANES)
            if cbow:
                losses += _score_rows(means, mean_rows, mean_mask, 0, GROUP_SIZE, outputs, offsets, deltas, rate, steps)
                _update_means(means, outputs, offsets, steps, upcoming, offset == 0)
                continue
            for start in range(0, count, ROUND_SIZE):
                stop = min(count, start + ROUND_SIZE)
                losses += _score_rows(inputs, contexts, members, start, stop, outputs, offsets, deltas, rate, steps)
                _update_contexts(inputs, contexts, start, stop, outputs, offsets, steps, upcoming)
        if cbow:
            ones = splat(1.0), splat(1.0), splat(1.0)
            for start in range(0, count, GROUP_SIZE):
                offset = start * GROUP_SIZE
                _multiply_add(
                    inputs, contexts, start, means, mean_rows, GROUP_SIZE, members, offset, GROUP_SIZE, 1, ones
                )
        loss += sum_lanes(losses)
    return loss


@inlined
def _collect_contexts(rows: Ints, extents: Ints, first: int, width: int, contexts: Offsets, members: Floats) -> int:
    """Write the group's context rows to `contexts` and their window membership to `members`. Return their count."""
    a, b, c = _get_bounds(extents, first), _get_bounds(extents, first + 1), _get_bounds(extents, first + 2)
    count, stop = 0, min(max(a[1], b[1], c[1]) + 1, len(rows))
    for pos in range(min(a[0], b[0], c[0]), stop):
        in_a = (a[0] <= pos) & (pos <= a[1]) & (pos != first)
        in_b = (b[0] <= pos) & (pos <= b[1]) & (pos != first + 1)
        in_c = (c[0] <= pos) & (pos <= c[1]) & (pos != first + 2)
        i = np.uintp(count)
        contexts[i], members[i, 0], members[i, 1], members[i, 2] = rows[np.uintp(pos)] * width, in_a, in_b, in_c
        count += in_a | in_b | in_c
    for padding in range(count, count + GROUP_SIZE - 1):  # `_multiply_add` reads three rows at a time.
        i = np.uintp(padding)
        contexts[i], members[i, 0], members[i, 1], members[i, 2] = contexts[0], 0, 0, 0
    return count


@inlined
def _get_bounds(extents: Ints, centre: int) -> tuple[int, int]:
    if centre >= len(extents):
        return centre, centre
    return centre - extents[np.uintp(centre), 0], centre + extents[np.uintp(centre), 1]


@inlined
def _score_rows(
    table: Floats,
    rows: Offsets,
    members: Floats,
    start: int,
    stop: int,
    outputs: Floats,
    tile: Tile,
    deltas: tuple[Float8, Float8, Float8],
    rate: Float8,
    steps: Floats,
) -> Float8:
    """Write the step sizes of `rows[start:stop]` against `tile` to `steps`, and return the losses."""
    for row in range(start, stop):
        store(steps, (row - start) * LANES, score_tile(table, rows[np.uintp(row)], outputs, tile))
    losses = splat(0.0)
    for row in range(start, stop):
        i = row * GROUP_SIZE
        weights = broadcast(members, i) * deltas[0] + broadcast(members, i + 1) * deltas[1]
        weights += broadcast(members, i + 2) * deltas[2]
        step, loss = compute_updates(load(steps, (row - start) * LANES), weights, rate)
        store(steps, (row - start) * LANES, step)
        losses += loss
    return losses


@inlined
def _update_contexts(
    inputs: Floats, rows: Offsets, start: int, stop: int, outputs: Floats, tile: Tile, steps: Floats, upcoming: Offsets
) -> None:
    """Apply `output[j] += Σ_i steps[i, j] * input[i]` and `input[i] += Σ_j steps[i, j] * output[j]`."""
    for column in range(0, outputs.shape[1], LANES):
        _prefetch_rows(outputs, upcoming, column)
        # Four output vectors and their accumulators are the most that fit in AVX2's 16 registers.
        _update_half(inputs, rows, start, stop, outputs, tile[:4], steps, 0, column)
        _update_half(inputs, rows, start, stop, outputs, tile[4:], steps, 4, column)


@inlined
def _update_half(
    inputs: Floats,
    rows: Offsets,
    start: int,
    stop: int,
    outputs: Floats,
    half: tuple[int, int, int, int],
    steps: Floats,
    first_slot: int,
    column: int,
) -> None:
    y0, y1 = load(outputs, half[0] + column), load(outputs, half[1] + column)
    y2, y3 = load(outputs, half[2] + column), load(outputs, half[3] + column)
    d0 = d1 = d2 = d3 = splat(0.0)
    for row in range(start, stop):
        i, offset = (row - start) * LANES + first_slot, rows[np.uintp(row)] + column
        s0, s1, s2, s3 = broadcast(steps, i), broadcast(steps, i + 1), broadcast(steps, i + 2), broadcast(steps, i + 3)
        x = load(inputs, offset)
        d0, d1, d2, d3 = d0 + s0 * x, d1 + s1 * x, d2 + s2 * x, d3 + s3 * x
        store(inputs, offset, x + s0 * y0 + s1 * y1 + s2 * y2 + s3 * y3)
    changes = (d0, d1, d2, d3)
    for slot in range(4):  # Reload each row, because one row may occupy two slots.
        store(outputs, half[slot] + column, load(outputs, half[slot] + column) + changes[slot])


@inlined
def _update_means(means: Floats, outputs: Floats, tile: Tile, steps: Floats, upcoming: Offsets, first: bool) -> None:
    """Update the tile against the three CBOW means. The means' updates accumulate in rows 3 to 5 of `means`."""
    width = outputs.shape[1]
    for column in range(0, width, LANES):
        _prefetch_rows(outputs, upcoming, column)
        a, b, c = load(means, column), load(means, width + column), load(means, 2 * width + column)
        i = GROUP_SIZE * width + column
        da = db = dc = splat(0.0)
        if not first:
            da, db, dc = load(means, i), load(means, i + width), load(means, i + 2 * width)
        for slot in range(LANES):
            sa, sb, sc = broadcast(steps, slot), broadcast(steps, LANES + slot), broadcast(steps, 2 * LANES + slot)
            y = load(outputs, tile[slot] + column)
            da, db, dc = da + sa * y, db + sb * y, dc + sc * y
            store(outputs, tile[slot] + column, y + sa * a + sb * b + sc * c)
        store(means, i, da)
        store(means, i + width, db)
        store(means, i + 2 * width, dc)


@inlined
def _prefetch_rows(outputs: Floats, upcoming: Offsets, column: int) -> None:
    """Prefetch one cache line of half the upcoming rows. Prefetching whole rows at once would stall on memory."""
    second = column % FLOATS_PER_CACHE_LINE // LANES * (_PREFETCH_ROWS // 2)
    for slot in range(_PREFETCH_ROWS // 2):
        prefetch(outputs, upcoming[np.uintp(second + slot)] + column)


@inlined
def _compute_means(
    inputs: Floats, contexts: Offsets, members: Floats, count: int, means: Floats, mean_rows: Offsets, mean_mask: Floats
) -> None:
    """Write the mean of each window to `means`, and mask out empty windows in `mean_mask`."""
    for column in range(0, GROUP_SIZE * means.shape[1], LANES):
        store(means, column, splat(0.0))
    a = b = c = np.float32(0)
    for row in range(count):
        a, b, c = a + members[row, 0], b + members[row, 1], c + members[row, 2]
    mean_mask[0, 0], mean_mask[1, 1], mean_mask[2, 2] = a > 0, b > 0, c > 0
    one = np.float32(1)
    scales = splat(one / max(a, one)), splat(one / max(b, one)), splat(one / max(c, one))
    for start in range(0, count, GROUP_SIZE):
        _multiply_add(means, mean_rows, 0, inputs, contexts, start, members, start * GROUP_SIZE, 1, GROUP_SIZE, scales)


@inlined
def _multiply_add(
    table: Floats,
    rows: Offsets,
    first: int,
    source: Floats,
    source_rows: Offsets,
    source_first: int,
    factors: Floats,
    offset: int,
    row_stride: int,
    stride: int,
    scales: tuple[Float8, Float8, Float8],
) -> None:
    """Add `scales * (M @ three rows of source)` to three rows of `table`. M is 3 x 3, at `offset` in `factors`."""
    matrix = (
        _load_factors(factors, offset, stride, scales[0]),
        _load_factors(factors, offset + row_stride, stride, scales[1]),
        _load_factors(factors, offset + 2 * row_stride, stride, scales[2]),
    )
    targets = rows[np.uintp(first)], rows[np.uintp(first + 1)], rows[np.uintp(first + 2)]
    a, b, c = source_rows[source_first], source_rows[source_first + 1], source_rows[source_first + 2]
    for column in range(0, table.shape[1], LANES):
        x, y, z = load(source, a + column), load(source, b + column), load(source, c + column)
        for row in range(GROUP_SIZE):
            value = load(table, targets[row] + column) + matrix[row][0] * x + matrix[row][1] * y + matrix[row][2] * z
            store(table, targets[row] + column, value)


@inlined
def _load_factors(values: Floats, i: int, step: int, scale: Float8) -> tuple[Float8, Float8, Float8]:
    return scale * broadcast(values, i), scale * broadcast(values, i + step), scale * broadcast(values, i + 2 * step)
