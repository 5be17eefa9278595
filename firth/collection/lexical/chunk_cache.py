"""Splits bytes at spaces and numbers the chunks, without creating a Python object for a chunk that is cached."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

_SLOT_BITS = 19
_KEY_BYTES = 16  # A longer chunk is never cached.
_MASKS = np.array([(1 << 8 * byte_count) - 1 for byte_count in range(9)], np.uint64)
_MULTIPLIERS = np.uint64(0x9E3779B97F4A7C15), np.uint64(0xC2B2AE3D27D4EB4F)


class ChunkCache:
    """A direct-mapped cache in front of `get_number`. It compares whole keys, so a collision is only a miss."""

    def __init__(self, get_number: Callable[[bytes], int]) -> None:
        self._get_number = get_number
        # Each slot has the two zero-padded halves of a chunk, and its number. No chunk equals an empty slot's key.
        self._slots = np.zeros((1 << _SLOT_BITS, 3), np.uint64)

    def number_chunks(self, data: bytes) -> NDArray[np.int64]:
        """Return `get_number` of each run of bytes between spaces. `data` must not contain a zero byte."""
        data = b" " + data + b" " * _KEY_BYTES
        is_space = np.frombuffer(data, np.uint8) == ord(" ")
        edges = np.flatnonzero(is_space[1:] != is_space[:-1]) + 1
        starts, stops = edges[::2], edges[1::2]
        lengths = stops - starts
        windows = np.ndarray((len(data) - 7,), "<u8", data, strides=(1,))  # the 8 bytes at each offset
        first = windows[starts] & _MASKS.take(lengths, mode="clip")
        second = windows[starts + 8] & _MASKS.take(lengths - 8, mode="clip")
        indexes = ((first + second * _MULTIPLIERS[0]) * _MULTIPLIERS[1] >> np.uint64(64 - _SLOT_BITS)).view(np.int64)
        slots = self._slots.take(indexes, axis=0)
        numbers: NDArray[np.int64] = slots[:, 2].astype(np.int64)
        misses = np.flatnonzero((slots[:, 0] != first) | (slots[:, 1] != second) | (lengths > _KEY_BYTES))
        chunks = map(data.__getitem__, map(slice, starts[misses].tolist(), stops[misses].tolist()))
        numbers[misses] = np.fromiter(map(self._get_number, chunks), np.int64, len(misses))
        misses = misses[lengths[misses] <= _KEY_BYTES]
        misses = misses[np.unique(indexes[misses], return_index=True)[1]]  # One write per slot keeps its row whole.
        self._slots[indexes[misses]] = np.column_stack([first[misses], second[misses], numbers[misses].view(np.uint64)])
        return numbers
