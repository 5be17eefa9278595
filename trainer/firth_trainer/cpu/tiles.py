"""Operations that the word2vec kernels share. A tile is eight output rows, one per SIMD lane."""

import numpy as np
from numpy.typing import NDArray

from firth_trainer.cpu.logistic import sigmoid_and_softplus
from firth_trainer.numba_utils.jit import inlined
from firth_trainer.numba_utils.simd import LANES, Float8, absolute, load, select_less, splat, sum_each

Floats = NDArray[np.float32]
Ints = NDArray[np.int32]
Tile = tuple[int, int, int, int, int, int, int, int]  # the rows' offsets into the flattened table


@inlined
def get_tile(targets: Ints, index: int, width: int) -> Tile:
    """Return the offsets of the rows in `targets[index]`, for a table with `width` columns."""
    rows = targets[np.uintp(index)]
    return (
        *(rows[0] * width, rows[1] * width, rows[2] * width, rows[3] * width),
        *(rows[4] * width, rows[5] * width, rows[6] * width, rows[7] * width),
    )


@inlined
def score_tile(table: Floats, row: int, outputs: Floats, tile: Tile) -> Float8:
    """Return the dot products of the row of `table` at offset `row` with the tile's rows."""
    s0 = s1 = s2 = s3 = s4 = s5 = s6 = s7 = splat(0.0)
    for column in range(0, outputs.shape[1], LANES):
        x = load(table, row + column)
        s0, s1 = s0 + x * load(outputs, tile[0] + column), s1 + x * load(outputs, tile[1] + column)
        s2, s3 = s2 + x * load(outputs, tile[2] + column), s3 + x * load(outputs, tile[3] + column)
        s4, s5 = s4 + x * load(outputs, tile[4] + column), s5 + x * load(outputs, tile[5] + column)
        s6, s7 = s6 + x * load(outputs, tile[6] + column), s7 + x * load(outputs, tile[7] + column)
    return sum_each((s0, s1, s2, s3, s4, s5, s6, s7))


@inlined
def compute_updates(scores: Float8, weights: Float8, rate: Float8) -> tuple[Float8, Float8]:
    """Return `-rate * d(loss)/d(score)` and the loss. A negative weight marks a positive example."""
    zero = splat(0.0)
    sigmoid, softplus = sigmoid_and_softplus(select_less(weights, zero, zero - scores, scores))
    return (zero - rate * weights) * sigmoid, absolute(weights) * softplus
