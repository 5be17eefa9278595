"""Sorted columns, which map a range of sort keys to a bitmap of rows.

A column has one entry for each value of a field, sorted by key: `keys[i]` is a value of the record `rows[i]`. A column
of strings stores only a fixed-width prefix of each key. Entries with equal prefixes are ordered by their full keys,
which are read from the stored record: element `elements[i]` of its list, or its single value.
"""

import hashlib
from array import array
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, field
from functools import reduce
from operator import or_
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pyroaring import BitMap, FrozenBitMap

from firth.collection.fields.values import SortKey, make_string_key
from firth.utils.arrays import concatenate_ranges

# Entries in each cached bitmap. Merging bitmaps is an order of magnitude faster than inserting their rows.
_BLOCK_SIZES = (262_144, 32_768, 4_096, 512)
_MAX_KEYS_SEARCHED_SINGLY = 8
_MAX_KEYS_SORTED_IN_MEMORY = 2_000
_REFINEMENT_BYTES = 32 << 20  # the memory for one pass over a large group of entries with equal prefixes


def get_column_name(prefix: str, field_name: str) -> str:
    """Return the common start of a column's file names. A field's name may contain any character."""
    return f"{prefix}column-{hashlib.sha256(field_name.encode()).hexdigest()[:16]}"


def make_bitmap(rows: NDArray[Any]) -> BitMap:
    """Return the bitmap of `rows`, which may be unsorted and repeated."""
    return BitMap(array("I", np.sort(rows).astype(np.uint32, copy=False).tobytes()), optimize=False)


@dataclass
class Column:
    """The entries of one field in one segment."""

    keys: NDArray[Any]  # complex128, or fixed-width bytes
    rows: NDArray[np.uint32]
    elements: NDArray[np.uint32] | None  # only for lists of strings
    get_value: Callable[[int], Any]  # returns the field's value in a row
    _blocks: dict[tuple[int, int], FrozenBitMap] = field(default_factory=dict)  # by (size, start), built on first use

    def sort_entries(self) -> None:
        """Sort the entries in place, by their full keys."""
        is_real = self.keys.dtype.kind == "c" and not self.keys.imag.any()
        self._permute(0, np.argsort(self.keys.real if is_real else self.keys, kind="stable"), includes_keys=True)
        if self.keys.dtype.kind != "S":
            return
        groups = [(start, stop, self.keys.itemsize) for start, stop in _find_truncated_groups(self.keys)]
        while groups:  # An MSD radix sort, so that memory use is independent of the strings' total length.
            start, stop, offset = groups.pop()
            keys = map(self._load_full_key, range(start, stop))
            if stop - start <= _MAX_KEYS_SORTED_IN_MEMORY:
                self._permute(start, np.array(sorted(range(stop - start), key=list(keys).__getitem__)))
                continue
            width = min(1_024, max(32, _REFINEMENT_BYTES // (stop - start)))
            digits = np.fromiter((key[offset : offset + width] for key in keys), f"S{width}", stop - start)
            order = np.argsort(digits, kind="stable")
            self._permute(start, order)
            groups += [
                (start + low, start + high, offset + width) for low, high in _find_truncated_groups(digits[order])
            ]

    def is_valid(self, row_count: int) -> bool:
        """Return whether all rows are in range, and all full keys that a search may need can be loaded."""
        if self.rows.max(initial=0) >= row_count:
            return False
        try:
            for entry in np.flatnonzero(_is_truncated(self.keys)).tolist() if self.keys.dtype.kind == "S" else ():
                self._load_full_key(entry)
        except (ValueError, LookupError, TypeError, AttributeError):
            return False
        return True

    def match_range(self, bounds: Iterable[tuple[str, SortKey]]) -> BitMap:
        """Return the rows with a value that satisfies all (operator, key) pairs, such as ("$gt", 5)."""
        start, stop = 0, len(self.rows)
        for operator, key in bounds:
            entry = self._find_entry(key, after_equal=operator in ("$gt", "$lte"))
            start, stop = (max(start, entry), stop) if operator in ("$gt", "$gte") else (start, min(stop, entry))
        return self._match_entries(start, stop)

    def match_keys(self, keys: Collection[SortKey]) -> BitMap:
        """Return the rows that have any of `keys`."""
        if 0 < len(keys) <= _MAX_KEYS_SEARCHED_SINGLY:
            return reduce(or_, (self.match_range((("$gte", key), ("$lte", key))) for key in keys))
        key_list = list(keys)
        prefixes = np.array(key_list, self.keys.dtype)
        order = np.argsort(prefixes)  # Sorted searches are more cache-friendly.
        prefixes = prefixes[order]
        starts, stops = self.keys.searchsorted(prefixes, "left"), self.keys.searchsorted(prefixes, "right")
        if self.keys.dtype.kind == "S":
            for index in np.flatnonzero(_is_truncated(prefixes) & (starts < stops)).tolist():
                key, start, stop = key_list[order[index]], int(starts[index]), int(stops[index])
                starts[index] = start = self._bisect_full_keys(key, start, stop, after_equal=False)
                stops[index] = self._bisect_full_keys(key, start, stop, after_equal=True)
        is_large = stops - starts >= 2 * _BLOCK_SIZES[-1]
        counts = np.where(is_large, 0, stops - starts)
        entries = concatenate_ranges(starts, counts)
        large_bitmaps = map(self._match_entries, starts[is_large].tolist(), stops[is_large].tolist())
        return make_bitmap(self.rows[entries]).union(*large_bitmaps)

    def _find_entry(self, key: SortKey, after_equal: bool) -> int:
        """Return the index of the first entry that is not less than `key`, or greater than it if `after_equal`."""
        if not isinstance(key, bytes) or len(key) < self.keys.itemsize:
            return int(self.keys.searchsorted(np.array(key, self.keys.dtype), "right" if after_equal else "left"))
        prefix = np.array(key, self.keys.dtype)
        start, stop = int(self.keys.searchsorted(prefix, "left")), int(self.keys.searchsorted(prefix, "right"))
        return self._bisect_full_keys(key, start, stop, after_equal)

    def _match_entries(self, start: int, stop: int) -> BitMap:
        """Return the rows of the entries from `start` to `stop`."""
        smallest_size = _BLOCK_SIZES[-1]
        if stop - start < 4 * smallest_size:
            return make_bitmap(self.rows[start:stop])
        low, high = start + -start % smallest_size, stop - stop % smallest_size
        edges = make_bitmap(np.concatenate([self.rows[start:low], self.rows[high:stop]]))
        return edges.union(*self._iterate_blocks(low, high))

    def _iterate_blocks(self, start: int, stop: int) -> Iterator[FrozenBitMap]:
        while start < stop:
            for size in _BLOCK_SIZES:
                if start % size == 0 and start + size <= stop:
                    break
            if (block := self._blocks.get((size, start))) is None:
                block = self._blocks[size, start] = FrozenBitMap(make_bitmap(self.rows[start : start + size]))
            yield block
            start += size

    def _bisect_full_keys(self, key: Any, start: int, stop: int, after_equal: bool) -> int:
        return (bisect_right if after_equal else bisect_left)(range(stop), key, start, stop, key=self._load_full_key)

    def _load_full_key(self, entry: int) -> bytes:
        value = self.get_value(self.rows.item(entry))
        if self.elements is not None and isinstance(value, list):
            value = value[self.elements.item(entry)]
        return make_string_key(value)

    def _permute(self, start: int, order: NDArray[np.intp], includes_keys: bool = False) -> None:
        for values in (self.rows, self.elements, self.keys if includes_keys else None):
            if values is not None:
                values[start : start + len(order)] = values[start + order]


def _is_truncated(keys: NDArray[np.bytes_]) -> NDArray[np.bool_]:
    """Return whether each key fills its width, and so may be the prefix of a longer one."""
    return keys.view(np.uint8)[keys.itemsize - 1 :: keys.itemsize].astype(bool)


def _find_truncated_groups(keys: NDArray[np.bytes_]) -> list[tuple[int, int]]:
    """Return the (start, stop) of each run of at least two equal, truncated keys."""
    is_tied = (keys[1:] == keys[:-1]) & _is_truncated(keys)[1:]
    edges = np.flatnonzero(np.diff(is_tied, prepend=False, append=False))
    return list(zip(edges[::2].tolist(), (edges[1::2] + 1).tolist(), strict=True))
