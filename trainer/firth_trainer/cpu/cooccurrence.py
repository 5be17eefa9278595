"""Row-by-row co-occurrence counting, which needs neither a hash table nor a sort.

Word `w` belongs to block `w % blocks`, and a tile holds the cells of one pair of blocks. Training processes one tile
at a time, so that the rows it updates stay in the CPU cache.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from firth_trainer.config.count_options import WindowWeights
from firth_trainer.numba_utils.jit import kernel
from firth_trainer.numba_utils.simd import prefetch
from firth_trainer.numba_utils.splitmix import get_random_bits, scale_to_range

# The matrix is symmetric, so one record represents both (row, column) and (column, row).
COUNT_DTYPE = np.dtype([("row", np.int32), ("column", np.int32), ("count", np.float32)])
_PREFETCH_DISTANCE = 8
_POSITION_BYTES, _CELL_BYTES = 8, 2 * COUNT_DTYPE.itemsize  # Each cell is stored twice: before and after shuffling.


class WordGroup(NamedTuple):
    """The words of one block that are counted together: `range(first, stop, blocks)`."""

    first: int
    stop: int
    blocks: int  # a power of two


def partition_words(counts: NDArray[np.int64], window: int, blocks: int, memory: int) -> list[WordGroup]:
    """Split each block into groups that can be counted in `memory` bytes. A group has at least one word."""
    groups = []
    for block in range(min(blocks, len(counts))):
        word_counts = counts[block::blocks]
        max_cells = _get_max_cells(word_counts, window, len(counts))
        total_bytes, start = np.cumsum(_POSITION_BYTES * word_counts + _CELL_BYTES * max_cells), 0
        while start < len(word_counts):
            limit = memory + (total_bytes[start - 1] if start else 0)
            stop = max(start + 1, int(np.searchsorted(total_bytes, limit, "right")))
            groups.append(WordGroup(block + start * blocks, block + (stop - 1) * blocks + 1, blocks))
            start = stop
    return groups


def count_group(
    ids: NDArray[np.int32], counts: NDArray[np.int64], window: int, group: WordGroup, seed: int
) -> list[NDArray[np.void]]:
    """Return the shuffled tiles that pair the words of `group` with their own block and each earlier block."""
    cells, block = count_cells(ids, counts, get_distance_weights(window, "harmonic"), group), group.first % group.blocks
    ends = np.cumsum(np.bincount(cells["column"] & (group.blocks - 1), minlength=block + 1))
    begins = np.concatenate([[0], ends[:-1]])
    tiles = np.empty(len(cells), COUNT_DTYPE)
    _shuffle_into_tiles(cells, group.blocks, seed + group.first, begins, begins.copy(), tiles)
    return [tile for tile in np.split(tiles, ends[:-1]) if len(tile)]


def count_cells(
    ids: NDArray[np.int32], counts: NDArray[np.int64], weights: NDArray[np.float64], group: WordGroup
) -> NDArray[np.void]:
    """Count the cells that pair the words of `group` with their own block and each earlier block.

    Args:
        ids: The encoded corpus.
        counts: The frequency of each word.
        weights: The weight of a co-occurrence at each distance, starting from 1.
        group: The rows to count.

    Returns:
        The nonzero cells as `COUNT_DTYPE` records, ordered by row.
    """
    word_counts = counts[group.first : group.stop : group.blocks]
    starts = np.concatenate([[0], np.cumsum(word_counts)])
    # The positions of one very frequent word may not fit in memory, so a single-word group scans the corpus instead.
    positions = np.empty(starts[-1] if len(word_counts) > 1 else 0, np.int64)
    if len(positions):
        _find_positions(ids, *group, starts[:-1].copy(), positions)
    # Allocate the upper bound: pages that are never written use no memory.
    cells = np.empty(_get_max_cells(word_counts, len(weights), len(counts)).sum(), COUNT_DTYPE)
    return cells[: _count_rows(ids, positions, starts, *group, weights, np.zeros(len(counts)), cells)]


def get_distance_weights(window: int, kind: WindowWeights) -> NDArray[np.float64]:
    """Return the weight of a co-occurrence at each distance from 1 to `window`."""
    distances = np.arange(1, window + 1)
    return {"flat": np.ones(window), "linear": distances[::-1] / window, "harmonic": 1 / distances}[kind]


def _get_max_cells(counts: NDArray[np.int64], window: int, words: int) -> NDArray[np.int64]:
    """Return an upper bound on each row's nonzero cells: one per context token, and at most one per word."""
    return np.minimum(counts * 2 * window, words)


@kernel
def _find_positions(
    ids: NDArray[np.int32], first: int, stop: int, blocks: int, cursors: NDArray[np.int64], positions: NDArray[np.int64]
) -> None:
    """Write the corpus positions of the group's words to `positions`, grouped by word."""
    for position in range(len(ids)):
        if (ids[position] - first) & (blocks - 1) == 0 and first <= ids[position] < stop:
            member = np.uint32(ids[position] - first) // np.uint32(blocks)
            positions[cursors[member]] = position
            cursors[member] += 1


@kernel
def _count_rows(
    ids: NDArray[np.int32],
    positions: NDArray[np.int64],
    starts: NDArray[np.int64],
    first: int,
    stop: int,
    blocks: int,
    weights: NDArray[np.float64],
    sums: NDArray[np.float64],  # (words,), all zero; a float32 count would stop increasing at 2**24
    cells: NDArray[np.void],
) -> int:
    touched = np.empty(len(sums) + 1, np.int32)
    block, length = first & (blocks - 1), 0
    for member, row in enumerate(range(first, stop, blocks)):
        columns, position = 0, -1
        for occurrence in range(starts[member], starts[member + 1]):
            if len(positions):
                upcoming = positions[min(occurrence + _PREFETCH_DISTANCE, len(positions) - 1)]
                prefetch(ids, upcoming - _PREFETCH_DISTANCE)
                prefetch(ids, upcoming + _PREFETCH_DISTANCE)
                position = positions[occurrence]
            else:
                position += 1
                while ids[position] != row:
                    position += 1
            for side in (-1, 1):  # `ids` ends with a line break, so index -1 also stops the scan.
                for distance in range(1, len(weights) + 1):
                    column = ids[position + side * distance]
                    if column < 0:
                        break
                    touched[columns] = column
                    columns += sums[column] == 0
                    sums[column] += weights[distance - 1]
        for column in touched[:columns]:
            other_block = column & (blocks - 1)
            if other_block < block or (other_block == block and column <= row):
                cells[length]["row"], cells[length]["column"], cells[length]["count"] = row, column, sums[column]
                length += 1
            sums[column] = 0
    return length


@kernel
def _shuffle_into_tiles(
    cells: NDArray[np.void],
    blocks: int,
    seed: int,
    begins: NDArray[np.int64],
    filled: NDArray[np.int64],
    tiles: NDArray[np.void],
) -> None:
    """Insert each cell at a random index of its tile (inside-out Fisher-Yates shuffle)."""
    for cell in range(len(cells)):
        tile = cells[cell]["column"] & (blocks - 1)
        end = filled[tile]
        index = begins[tile] + scale_to_range(get_random_bits(seed, end)[0], end - begins[tile] + 1)
        tiles[end] = tiles[index]
        tiles[index] = cells[cell]
        filled[tile] = end + 1
