"""The live rows that pass a filter, in the forms that the indexes take, and a cache of them."""

import threading
from collections import OrderedDict
from collections.abc import Mapping
from functools import cached_property

import numpy as np
import orjson
from pyroaring import AbstractBitMap, FrozenBitMap

from firth.collection.collection import Collection
from firth.collection.fields import Filter, parse_filter
from firth.collection.segment import Segment

# The cache holds at least this many bytes, or this fraction of the size of the collection's vectors.
_MIN_CACHE_BYTES, _CACHE_FRACTION = 64 << 20, 0.25
_ENTRY_BYTES, _OPERAND_BYTES = 2_000, 200  # the approximate sizes of a cache entry's Python objects
_ONLY_JSON_TYPES = orjson.OPT_PASSTHROUGH_DATACLASS | orjson.OPT_PASSTHROUGH_DATETIME | orjson.OPT_PASSTHROUGH_SUBCLASS


class Selection:
    """A set of one segment's rows.

    Attributes:
        rows: None means every row of the segment.
        passages: The passages of those rows that have a vector.
    """

    def __init__(self, segment: Segment, rows: AbstractBitMap | None) -> None:
        self.segment, self.rows = segment, None if rows is None or len(rows) == segment.row_count else rows
        passages = None
        if self.rows is not None:
            passages, _ = segment.list_passages(np.frombuffer(self.rows.to_array(), np.uint32).astype(np.int64))
        self.passages = segment.dense.create_subset(passages)

    @property
    def size_bytes(self) -> int:
        """An upper bound on its memory use."""
        return _ENTRY_BYTES + self.passages.size_bytes + 2 * len(self.rows or ())


class SelectionCache:
    """Evaluates filters on a collection, and keeps the most recently used results within a size limit. Thread-safe."""

    def __init__(self, collection: Collection) -> None:
        self._segments, self._field_types = collection.segments, collection.record.field_types
        self._entries: OrderedDict[bytes | Filter, tuple[list[Selection], int]] = OrderedDict()
        self._lock, self._total_bytes = threading.Lock(), 0
        self._max_bytes = max(_MIN_CACHE_BYTES, _CACHE_FRACTION * sum(part.vectors.nbytes for part in self._segments))

    def is_cached(self, conditions: Mapping[str, object]) -> bool:
        """Return whether `select` would return without parsing or evaluating `conditions`."""
        return _make_key(conditions) in self._entries

    def select(self, conditions: Mapping[str, object] | None) -> list[Selection]:
        """Return the live rows of each segment that match a filter. None matches every row.

        Raises:
            InputError: `conditions` is not a valid filter for the collection's fields.
        """
        if not conditions:
            return self._live_rows
        key = _make_key(conditions) or parse_filter(conditions, self._field_types)
        with self._lock:
            if entry := self._entries.get(key):
                self._entries.move_to_end(key)
                return entry[0]
        filter = parse_filter(conditions, self._field_types) if isinstance(key, bytes) else key
        return self._add_entry(key, filter, self._evaluate(filter))

    def prefetch_if_small(self, conditions: Mapping[str, object], max_row_count: int) -> bool:
        """Cache a filter's selections if it matches at most `max_row_count` rows, and return whether it did.

        A simple filter is quick to evaluate, but converting its matches for the indexes takes time for each row.
        """
        row_sets = self._evaluate(filter := parse_filter(conditions, self._field_types))
        if is_small := sum(map(len, row_sets)) <= max_row_count:
            self._add_entry(_make_key(conditions) or filter, filter, row_sets)
        return is_small

    def _evaluate(self, filter: Filter) -> list[FrozenBitMap]:
        return [segment.fields.evaluate(filter) - segment.deleted for segment in self._segments]

    def _add_entry(self, key: bytes | Filter, filter: Filter, row_sets: list[FrozenBitMap]) -> list[Selection]:
        selections = list(map(Selection, self._segments, row_sets))
        key_bytes = len(key if isinstance(key, bytes) else repr(key)) + _OPERAND_BYTES * filter.operand_count
        size = key_bytes + sum(selection.size_bytes for selection in selections)
        with self._lock:
            if key not in self._entries:
                self._entries[key] = selections, size
                self._total_bytes += size
            while self._total_bytes > self._max_bytes:
                self._total_bytes -= self._entries.popitem(last=False)[1][1]
        return selections

    @cached_property
    def _live_rows(self) -> list[Selection]:
        return [
            Selection(segment, FrozenBitMap(range(segment.row_count)) - segment.deleted if segment.deleted else None)
            for segment in self._segments
        ]


def _make_key(conditions: Mapping[str, object]) -> bytes | None:
    """Return a filter as JSON, which is much faster than parsing it, or None if different filters could share that."""
    try:
        key = orjson.dumps(conditions, option=_ONLY_JSON_TYPES)
    except TypeError:
        return None
    return None if b"null" in key else key  # NaN and infinity are also written as null.
