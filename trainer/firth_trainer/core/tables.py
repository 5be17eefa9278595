"""The memory layout and initial values of the trained tables, which are the same on every device."""

import numpy as np
from numpy.typing import NDArray

from firth.errors import InputError
from firth.utils.resources import get_memory_limit
from firth_store.matrix import make_block_slices
from firth_trainer.numba_utils.simd import FLOATS_PER_CACHE_LINE, LANES

Floats = NDArray[np.float32]
Tables = dict[str, Floats]  # "input" and "output", each (words, dim), and any other trained state

# A GloVe row ends in one SIMD block with these values, so that an update touches only its two rows.
BIAS, VECTOR_SQUARES, BIAS_SQUARES = range(3)  # The last two are AdaGrad's accumulators.
_MAX_TABLE_MEMORY_FRACTION = 0.9


def get_padded_dim(dim: int) -> int:
    """Round `dim` up to a multiple of `LANES`. The padding is zero, and no update changes a zero column."""
    return -(-dim // LANES) * LANES


def initialise_word2vec_weights(input_rows: int, output_rows: int, dim: int, generator: np.random.Generator) -> Floats:
    """Return (input_rows + output_rows, padded dim): small random input rows, then larger random output rows.

    The original word2vec initialises its outputs to zero, and so learns nothing until they have grown.
    """
    weights = allocate_aligned_zeros(input_rows + output_rows, get_padded_dim(dim))
    _fill_uniform(weights[:input_rows, :dim], 0.3 * dim**-0.5, generator)
    _fill_uniform(weights[input_rows:, :dim], dim**-0.5, generator)
    return weights


def initialise_glove_weights(word_count: int, dim: int, generator: np.random.Generator) -> Floats:
    """Return (word_count, 2, padded dim + LANES). A word's input and output rows are adjacent; a cell needs both."""
    weights = allocate_aligned_zeros(word_count, 2, get_padded_dim(dim) + LANES)
    _fill_uniform(weights[..., :dim], 0.5 / dim, generator)
    weights[..., [VECTOR_SQUARES - LANES, BIAS_SQUARES - LANES]] = 1
    return weights


def get_glove_tables(weights: Floats, dim: int) -> Tables:
    """Return named views of an array from `initialise_glove_weights`."""
    return {
        "input": weights[:, 0, :dim],
        "output": weights[:, 1, :dim],
        "biases": weights[..., BIAS - LANES],
        "adagrad": weights[..., VECTOR_SQUARES - LANES : BIAS_SQUARES - LANES + 1],
    }


def _fill_uniform(table: Floats, bound: float, generator: np.random.Generator) -> None:
    for rows in make_block_slices(len(table), table[0].size):
        table[rows] = (generator.random(table[rows].shape, np.float32) - 0.5) * (2 * bound)


def allocate_aligned_zeros(*shape: int) -> Floats:
    """Return zeros that start on a cache line boundary, so that no SIMD block spans two cache lines."""
    size = int(np.prod(shape))
    buffer = np.zeros(size + FLOATS_PER_CACHE_LINE, np.float32)
    offset = -(buffer.ctypes.data // buffer.itemsize) % FLOATS_PER_CACHE_LINE
    return buffer[offset : offset + size].reshape(shape)


def check_table_memory(row_count: int, dim: int) -> None:
    """Raise `InputError` if `row_count` float32 rows of dimension `dim` would not fit in memory."""
    required_bytes, memory_limit = 4 * row_count * dim, get_memory_limit()
    if required_bytes > _MAX_TABLE_MEMORY_FRACTION * memory_limit:
        raise InputError(
            f"The tables' {row_count:,} rows of dimension {dim:,} need about {required_bytes / 1e9:,.1f} GB, and this "
            f"machine or container has {memory_limit / 1e9:,.1f} GB. Raise `min_count`, set `max_vocab` or lower `dim`."
        )
