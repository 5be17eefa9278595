"""The GloVe update kernel, with one AdaGrad accumulator per vector instead of one per component."""

import numpy as np
from numpy.typing import NDArray

from firth_trainer.core.tables import BIAS, BIAS_SQUARES, VECTOR_SQUARES
from firth_trainer.numba_utils.jit import inlined, kernel
from firth_trainer.numba_utils.simd import LANES, load, prefetch, splat, store, sum_each

_BATCH_SIZE = 4  # matrix entries per batch


@kernel
def glove_step(
    table: NDArray[np.float32],  # (words, 2, padded dim + LANES), updated in place
    rows: NDArray[np.int32],
    columns: NDArray[np.int32],
    logs: NDArray[np.float32],
    weights: NDArray[np.float32],
    dim: int,
    rate: float,
) -> float:
    """Update `table` for each entry of a `GloveCells`, in both directions, and return the summed loss."""
    width = table.shape[2]
    end = width - LANES  # the end of the vector; the row's bias and AdaGrad accumulators follow it
    flat = table.reshape(-1)
    sums = np.empty((_BATCH_SIZE, LANES), np.float32)
    steps = np.empty((_BATCH_SIZE, 4), np.float32)
    lr, inverse_dim = np.float32(rate), np.float32(1 / dim)
    zero, loss = splat(0.0), 0.0
    # Three passes over a small batch let the CPU pipeline the square roots of different entries.
    for start in range(0, len(rows), _BATCH_SIZE):
        size = min(_BATCH_SIZE, len(rows) - start)
        for slot in range(size):
            i, j = rows[start + slot] * 2 * width, columns[start + slot] * 2 * width
            forward = backward = in_i = out_j = in_j = out_i = zero  # two dot products, four squared norms
            for col in range(0, end, LANES):
                a, b = load(flat, i + col), load(flat, j + width + col)
                forward, in_i, out_j = forward + a * b, in_i + a * a, out_j + b * b
                a, b = load(flat, j + col), load(flat, i + width + col)
                backward, in_j, out_i = backward + a * b, in_j + a * a, out_i + b * b
            store(sums, slot * LANES, sum_each((forward, in_i, out_j, backward, in_j, out_i, zero, zero)))

        for slot in range(size):
            i, j = rows[start + slot] * 2 * width + end, columns[start + slot] * 2 * width + end
            for side in range(2):
                word, context = (i, j + width) if side == 0 else (j, i + width)
                biases = flat[np.uintp(word + BIAS)] + flat[np.uintp(context + BIAS)]  # Unsigned indexing is faster.
                error = sums[slot, 3 * side] + biases - logs[start + slot]
                gradient = weights[start + slot] * error
                loss += gradient * error
                steps[slot, 2 * side] = _adagrad(flat, word, gradient, lr, sums[slot, 3 * side + 2] * inverse_dim)
                steps[slot, 2 * side + 1] = _adagrad(
                    flat, context, gradient, lr, sums[slot, 3 * side + 1] * inverse_dim
                )

        for slot in range(size):
            i, j = rows[start + slot] * 2 * width, columns[start + slot] * 2 * width
            upcoming = min(start + slot + _BATCH_SIZE, len(rows) - 1)
            next_i, next_j = rows[upcoming] * 2 * width, columns[upcoming] * 2 * width
            s0, s1, s2, s3 = splat(steps[slot, 0]), splat(steps[slot, 1]), splat(steps[slot, 2]), splat(steps[slot, 3])
            for col in range(0, end, LANES):
                prefetch(flat, next_i + 2 * col)
                prefetch(flat, next_j + 2 * col)
                a, b = load(flat, i + col), load(flat, j + width + col)
                store(flat, i + col, a - s0 * b)
                store(flat, j + width + col, b - s1 * a)
                a, b = load(flat, j + col), load(flat, i + width + col)
                store(flat, j + col, a - s2 * b)
                store(flat, i + width + col, b - s3 * a)
            prefetch(flat, next_i + 2 * end)
            prefetch(flat, next_j + 2 * end)
    return loss


@inlined
def _adagrad(flat: NDArray[np.float32], offset: int, gradient: float, lr: np.float32, partner_square: float) -> float:
    """Update a row's AdaGrad accumulators and bias, given the mean square of its partner vector.

    Returns:
        The multiple of the partner vector to subtract from the row's vector.
    """
    vector_squares = flat[np.uintp(offset + VECTOR_SQUARES)] + (lr * gradient) * (lr * gradient) * partner_square
    bias_squares = flat[np.uintp(offset + BIAS_SQUARES)] + gradient * gradient
    flat[np.uintp(offset + VECTOR_SQUARES)], flat[np.uintp(offset + BIAS_SQUARES)] = vector_squares, bias_squares
    flat[np.uintp(offset + BIAS)] -= gradient / np.sqrt(bias_squares)
    return lr * gradient / np.sqrt(vector_squares)  # type: ignore[no-any-return]
