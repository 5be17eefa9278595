"""Negative sampling for skip-gram and CBOW, with or without subwords, as one fused Triton kernel.

Each program processes a contiguous range of tokens, one tile of adjacent windows at a time. The windows of a tile
share their negatives, so scores and updates are matrix products of the windows' hidden vectors with a block of output
rows. Larger windows, more negatives and larger dimensions add iterations over blocks of the same shape. Updates are
atomic additions, so none is lost.
"""

from typing import NamedTuple

import triton.language as tl
from torch import Tensor

from firth_trainer.cuda.jit import kernel, load_uncached
from firth_trainer.pytorch.windows import WindowBatch

CENTRES = 32  # windows per tile
TARGETS = 64  # output rows per block
_TUNING = {"ENTRIES": 64, "BLOCK": 32, "num_warps": 4, "num_stages": 1}


class InputBags(NamedTuple):
    """The input rows of each token of a `WindowBatch`: token n has `rows[starts[n]:starts[n + 1]]`."""

    starts: Tensor  # int32
    rows: Tensor  # int32


@kernel()
def _update_block(
    hidden: tl.tensor,  # (CENTRES, 1) pointers to rows
    hidden_factors: tl.tensor,  # (CENTRES, 1) learning rate multipliers
    used: tl.tensor,  # (CENTRES, 1) mask
    targets: tl.tensor,  # (TARGETS, 1) pointers to output rows
    target_factors: tl.tensor,  # (TARGETS, 1) learning rate multipliers
    valid: tl.tensor,  # (TARGETS, 1) mask
    weights: tl.tensor,  # (TARGETS, CENTRES) loss weights; negative for a positive example
    rate: float,
    WIDTH: tl.constexpr,
    BLOCK: tl.constexpr,
) -> tl.tensor:
    """Score every (hidden, target) pair, update both rows, and return the loss of each target."""
    scores = tl.zeros(weights.shape, tl.float32)
    for first in range(0, WIDTH, BLOCK):
        columns = first + tl.arange(0, BLOCK)[None, :]
        u = load_uncached(targets + columns, valid & (columns < WIDTH))
        h = load_uncached(hidden + columns, used & (columns < WIDTH))
        scores = tl.dot(u, tl.trans(h), scores)

    margins = tl.where(weights < 0, -scores, scores)
    exp_term = tl.exp(-tl.abs(margins))
    losses = tl.abs(weights) * (tl.where(margins < 0, 0.0, margins) + tl.log(1 + exp_term))
    steps = -rate * weights * tl.where(margins < 0, exp_term, 1.0) / (1 + exp_term)

    for first in range(0, WIDTH, BLOCK):
        columns = first + tl.arange(0, BLOCK)[None, :]
        u_mask, h_mask = valid & (columns < WIDTH), used & (columns < WIDTH)
        u, h = load_uncached(targets + columns, u_mask), load_uncached(hidden + columns, h_mask)
        tl.atomic_add(targets + columns, tl.dot(steps, h) * target_factors, u_mask, sem="relaxed")
        tl.atomic_add(hidden + columns, tl.dot(tl.trans(steps), u) * hidden_factors, h_mask, sem="relaxed")
    return tl.sum(losses, axis=1)


@kernel()
def _gather_or_scatter(
    inputs: tl.tensor,
    factors: tl.tensor,
    starts: tl.tensor,  # InputBags.starts
    rows: tl.tensor,  # InputBags.rows
    means: tl.tensor,  # (CENTRES, 1) pointers to two scratch rows each: the mean being trained, then its initial value
    centres: tl.tensor,
    left: tl.tensor,
    right: tl.tensor,
    GATHER: tl.constexpr,
    CBOW: tl.constexpr,
    WIDTH: tl.constexpr,
    BLOCK: tl.constexpr,
    ENTRIES: tl.constexpr,  # elements of `rows` per iteration
) -> None:
    """With GATHER, compute the mean of each window's bag. Otherwise, add the mean's update to every row of its bag."""
    used = left + right > 0
    low, high = tl.load(starts + centres, used, other=0), tl.load(starts + centres + 1, used, other=0)
    skip_low, skip_high = low, low
    if CBOW:  # The bag is all rows of the window except those of the centre.
        skip_high = high
        low = tl.load(starts + centres - left, used, other=0)
        high = tl.load(starts + centres + right + 1, used, other=0)
    stop = tl.max(high)
    start = tl.min(tl.where(used, low, stop))
    sizes = tl.maximum(high - low - (skip_high - skip_low), 1).to(tl.float32)[:, None]

    for first_column in range(0, WIDTH, BLOCK):
        columns = first_column + tl.arange(0, BLOCK)[None, :]
        values = tl.zeros((centres.shape[0], BLOCK), tl.float32)
        if not GATHER:
            initial = load_uncached(means + WIDTH + columns, columns < WIDTH)
            values = load_uncached(means + columns, columns < WIDTH) - initial
        for first in range(start, stop, ENTRIES):
            entries = first + tl.arange(0, ENTRIES)
            row_ids = tl.load(rows + entries, entries < stop, other=0)[:, None]
            ptrs, mask = inputs + row_ids.to(tl.int64) * WIDTH + columns, (entries < stop)[:, None] & (columns < WIDTH)
            inside = (entries[None, :] >= low[:, None]) & (entries[None, :] < high[:, None])
            if CBOW:
                inside &= (entries[None, :] < skip_low[:, None]) | (entries[None, :] >= skip_high[:, None])
            if GATHER:
                values = tl.dot(inside.to(tl.float32), load_uncached(ptrs, mask), values)
            else:
                changes = tl.dot(tl.trans(inside.to(tl.float32)), values) * tl.load(factors + row_ids)
                tl.atomic_add(ptrs, changes, mask, sem="relaxed")
        if GATHER:
            tl.store(means + columns, values / sizes, columns < WIDTH)
            tl.store(means + WIDTH + columns, values / sizes, columns < WIDTH)


@kernel("length", "shared", "tiles")
def _word2vec_kernel(
    inputs: tl.tensor,
    outputs: tl.tensor,
    input_factors: tl.tensor,
    output_factors: tl.tensor,
    words: tl.tensor,
    extents: tl.tensor,
    bag_starts: tl.tensor,
    bag_rows: tl.tensor,
    negatives: tl.tensor,
    scratch: tl.tensor,
    losses: tl.tensor,
    length: int,
    shared: int,  # negatives per tile
    tiles: int,  # tiles per program
    negative_weight: float,
    first_rate: float,
    rate_change: float,
    CBOW: tl.constexpr,
    BAGS: tl.constexpr,
    WIDTH: tl.constexpr,
    CENTRES: tl.constexpr,
    TARGETS: tl.constexpr,
    ENTRIES: tl.constexpr,
    BLOCK: tl.constexpr,  # columns per iteration
) -> None:
    loss = tl.zeros((TARGETS,), tl.float32)
    for step in range(tiles):
        tile, rate = tl.program_id(0) * tiles + step, first_rate + rate_change * step
        centres = tile * CENTRES + tl.arange(0, CENTRES)
        left = tl.load(extents + 2 * centres, centres < length, other=0)
        right = tl.load(extents + 2 * centres + 1, centres < length, other=0)
        used = left + right > 0
        if BAGS:
            row_ids = tl.program_id(0) * CENTRES + tl.arange(0, CENTRES)[:, None]
            hidden, factors = scratch + row_ids.to(tl.int64) * (2 * WIDTH), 1.0
            _gather_or_scatter(
                inputs, input_factors, bag_starts, bag_rows, hidden, centres, left, right,
                True, CBOW, WIDTH, BLOCK, ENTRIES,
            )  # fmt: skip
            tl.debug_barrier()
        else:
            row_ids = tl.load(words + centres, used, other=0)[:, None]
            hidden, factors = inputs + row_ids.to(tl.int64) * WIDTH, tl.load(input_factors + row_ids)

        # The tile's output rows are its negatives, followed by the predicted tokens `words[start:stop]`.
        low, high, predicted = centres - left, centres + right + 1, left + right
        if CBOW:
            low, high, predicted = centres, centres + used, used.to(tl.int32)
        stop = tl.max(tl.where(used, high, -shared))
        start = tl.min(tl.where(used, low, length))
        for first in range(start - shared, stop, TARGETS):
            indices = first + tl.arange(0, TARGETS)
            sampled = tl.load(negatives + (tile + 1) * shared + indices - start, indices < start, other=-1)
            positives = tl.load(words + indices, (indices >= start) & (indices < stop), other=-1)
            rows = tl.maximum(sampled, positives)[:, None]
            paired = (indices[:, None] >= low[None, :]) & (indices[:, None] < high[None, :])
            if not CBOW:
                paired &= indices[:, None] != centres[None, :]
            weights = tl.where((indices < start)[:, None], negative_weight * predicted[None, :], -paired.to(tl.float32))
            loss += _update_block(
                hidden, factors, used[:, None],
                outputs + rows.to(tl.int64) * WIDTH, tl.load(output_factors + rows, rows >= 0, other=0.0), rows >= 0,
                weights, rate, WIDTH, BLOCK,
            )  # fmt: skip
            tl.debug_barrier()

        if BAGS:
            _gather_or_scatter(
                inputs, input_factors, bag_starts, bag_rows, hidden, centres, left, right,
                False, CBOW, WIDTH, BLOCK, ENTRIES,
            )  # fmt: skip
            tl.debug_barrier()
    tl.store(losses + tl.program_id(0), tl.sum(loss))


def word2vec_step(
    tables: tuple[Tensor, ...],
    factors: tuple[Tensor, ...],
    windows: WindowBatch,
    bags: InputBags | None,
    negatives: Tensor,
    cbow: bool,
    negative: int,
    first_rate: float,
    last_rate: float,
    programs: int,
) -> Tensor:
    """Apply one SGD step per tile of windows, and return the summed loss.

    Args:
        tables: The input and output tables, each (rows, padded dim). Updated in place.
        factors: The learning rate multiplier of each row of each table.
        windows: The windows to train on.
        bags: The input rows of each token, or None for plain skip-gram, whose input row is the centre word.
        negatives: (tiles, n): the negatives of each tile.
        cbow: Whether to train CBOW instead of skip-gram.
        negative: The total weight of a tile's negatives per predicted word.
        first_rate: The learning rate of each program's first tile.
        last_rate: The learning rate after its last tile.
        programs: The number of token ranges that are processed concurrently.
    """
    width, shared, tiles = tables[0].shape[1], negatives.shape[1], -(-len(negatives) // programs)
    losses, scratch = tables[0].new_empty(programs), tables[0].new_empty(programs * CENTRES * 2 * width if bags else 1)
    _word2vec_kernel[(programs,)](
        *tables, *factors, *windows, *(bags or (None, None)), negatives, scratch, losses,
        len(windows.words), shared, tiles, negative / shared, first_rate, (last_rate - first_rate) / max(tiles, 1),
        CBOW=cbow, BAGS=bool(bags), WIDTH=width, CENTRES=CENTRES, TARGETS=TARGETS, **_TUNING,
    )  # fmt: skip
    return losses.sum()
