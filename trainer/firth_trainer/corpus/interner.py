"""String interning in Numba kernels, which creates no Python object per token."""

from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from firth_trainer.numba_utils.constants import LINE_BREAK
from firth_trainer.numba_utils.jit import inlined, kernel
from firth_trainer.numba_utils.simd import prefetch

ScalarT = TypeVar("ScalarT", bound=np.generic)
END_OF_CONTEXT = ""  # ends a context in a list of tokens, as a newline does in text
_SPACE, _NEWLINE = b" \n"
_EMPTY = -1
_PREFETCH_DISTANCE = 12


class Interner:
    """A hash table that assigns consecutive ids to distinct strings, in order of first appearance."""

    def __init__(self) -> None:
        self.count = 0
        self._text = np.empty(1 << 16, np.uint8)  # the distinct strings, each followed by a newline
        self._starts = np.zeros(1 << 12, np.int64)  # string i begins at _text[_starts[i]]
        self._slots = np.full((1 << 12, 2), _EMPTY, np.int64)  # (key, id) rows, with linear probing

    @property
    def text_bytes(self) -> int:
        """The size of the distinct strings in UTF-8, including their terminators."""
        return int(self._starts[self.count])

    @property
    def memory_bytes(self) -> int:
        """An estimate of the peak memory use, including spare capacity and the copy made when an array grows."""
        return 3 * self.text_bytes + 120 * self.count

    def intern_text(self, text: str) -> NDArray[np.int32]:
        r"""Return the ids of the space-separated strings in `text`: "b a\nb" -> [0, 1, LINE_BREAK, 0]."""
        data = np.frombuffer(text.encode() + b" ", np.uint8)
        return self._intern_spans(data, _split_text(data))

    def intern_tokens(self, tokens: list[str]) -> NDArray[np.int32]:
        """Return the ids of `tokens`: ["a b", "c", END_OF_CONTEXT, "a b"] -> [0, 1, LINE_BREAK, 0].

        Raises:
            UnicodeError: A token contains NUL or a lone surrogate.
        """
        data = np.frombuffer("\0".join([*tokens, ""]).encode(), np.uint8)
        if len(spans := _split_tokens(data)) != len(tokens):
            raise UnicodeError("A token contains NUL.")
        return self._intern_spans(data, spans)

    def _intern_spans(self, data: NDArray[np.uint8], spans: NDArray[np.int64]) -> NDArray[np.int32]:
        self._text = ensure_capacity(self._text, self.text_bytes + len(data))
        self._starts = ensure_capacity(self._starts, self.count + len(spans) + 1)
        while 2 * (self.count + len(spans)) > len(self._slots):
            self._slots = _grow_table(self._slots)
        ids = np.empty(len(spans), np.int32)
        self.count = _intern(data, spans, self._slots, self._text, self._starts, self.count, ids)
        return ids

    def get_lines(self, start: int) -> str:
        """Return the strings whose id is at least `start`, one per line."""
        return self._text[self._starts[start] : self.text_bytes].tobytes().decode()

    def get_strings(self, ids: NDArray[np.intp]) -> list[str]:
        """Return the string for each of `ids`."""
        text = self._text.data
        bounds = zip(self._starts[ids].tolist(), self._starts[ids + 1].tolist(), strict=True)
        return [str(text[start : stop - 1], "utf-8") for start, stop in bounds]


def ensure_capacity(array: NDArray[ScalarT], length: int) -> NDArray[ScalarT]:
    """Return `array`, or a zero-padded copy if it is shorter than `length`. Doubling keeps the total cost linear."""
    return array if len(array) >= length else np.pad(array, (0, max(length, 2 * len(array)) - len(array)))


@inlined
def _add_byte(packed: int, hashed: int, byte: int) -> tuple[int, int]:
    return packed << 8 | byte, (hashed ^ byte) * 0x100000001B3  # one step of FNV-1a


@inlined
def _get_key(packed: int, hashed: int, length: int) -> int:
    """Return a string's key: its packed bytes if it has under 8, which is unique, or else a hash with bit 62 set."""
    return packed if length < 8 else (hashed & ((1 << 62) - 1)) | 1 << 62


@kernel
def _split_tokens(data: NDArray[np.uint8]) -> NDArray[np.int64]:
    """Return a (key, start, stop) row for each NUL-terminated token."""
    spans = np.empty((len(data) - np.count_nonzero(data), 3), np.int64)
    count = start = packed = hashed = 0
    for index in range(len(data)):
        if data[index]:
            packed, hashed = _add_byte(packed, hashed, int(np.int64(data[index])))
            continue
        spans[count, 0], spans[count, 1], spans[count, 2] = _get_key(packed, hashed, index - start), start, index
        count, start, packed, hashed = count + 1, index + 1, 0, 0
    return spans


@kernel
def _split_text(data: NDArray[np.uint8]) -> NDArray[np.int64]:
    """Return a (key, start, stop) row for each space-separated string. A newline gets a row with start == stop."""
    spans = np.empty((len(data), 3), np.int64)
    count = start = packed = hashed = 0
    for index in range(len(data)):
        byte = int(np.int64(data[index]))
        if byte != _SPACE and byte != _NEWLINE:
            packed, hashed = _add_byte(packed, hashed, byte)
            continue
        if index > start:
            spans[count, 0], spans[count, 1], spans[count, 2] = _get_key(packed, hashed, index - start), start, index
            count += 1
        if byte == _NEWLINE:
            spans[count, 0], spans[count, 1], spans[count, 2] = 0, index, index
            count += 1
        start, packed, hashed = index + 1, 0, 0
    return spans[:count]


@inlined
def _get_initial_slot(key: int, slot_count: int) -> int:
    return ((key ^ key >> 29) * 0x2545F4914F6CDD1D) >> 30 & (slot_count - 1)


@inlined
def _bytes_equal(text: NDArray[np.uint8], begin: int, end: int, data: NDArray[np.uint8], start: int, stop: int) -> bool:
    if end - 1 - begin != stop - start:
        return False
    for offset in range(stop - start):  # noqa: SIM110 (Numba does not compile generator expressions)
        if text[begin + offset] != data[start + offset]:
            return False
    return True


@kernel
def _intern(
    data: NDArray[np.uint8],
    spans: NDArray[np.int64],
    slots: NDArray[np.int64],
    text: NDArray[np.uint8],
    starts: NDArray[np.int64],
    count: int,
    ids: NDArray[np.int32],
) -> int:
    """Write the id of each span to `ids`, inserting new strings into the table. Return the new string count."""
    for item in range(len(spans)):
        prefetch(slots, 2 * _get_initial_slot(spans[min(item + _PREFETCH_DISTANCE, len(spans) - 1), 0], len(slots)))
        key, start, stop = spans[item, 0], spans[item, 1], spans[item, 2]
        if start == stop:
            ids[item] = LINE_BREAK
            continue
        slot = _get_initial_slot(key, len(slots))
        while slots[slot, 0] != _EMPTY and not (
            slots[slot, 0] == key
            and (
                stop - start < 8
                or _bytes_equal(text, starts[slots[slot, 1]], starts[slots[slot, 1] + 1], data, start, stop)
            )
        ):
            slot = (slot + 1) & (len(slots) - 1)
        if slots[slot, 0] == _EMPTY:
            slots[slot, 0], slots[slot, 1] = key, count
            for offset in range(stop - start):
                text[starts[count] + offset] = data[start + offset]
            starts[count + 1] = starts[count] + stop - start + 1
            text[starts[count + 1] - 1] = _NEWLINE
            count += 1
        ids[item] = slots[slot, 1]
    return count


def _grow_table(slots: NDArray[np.int64]) -> NDArray[np.int64]:
    larger = np.full((2 * len(slots), 2), _EMPTY, np.int64)
    _rehash(slots, larger)
    return larger


@kernel
def _rehash(old: NDArray[np.int64], new: NDArray[np.int64]) -> None:
    for entry in range(len(old)):
        if old[entry, 0] != _EMPTY:
            slot = _get_initial_slot(old[entry, 0], len(new))
            while new[slot, 0] != _EMPTY:
                slot = (slot + 1) & (len(new) - 1)
            new[slot, 0], new[slot, 1] = old[entry, 0], old[entry, 1]
