"""Read access to one segment of a collection: its ids, deleted rows, passages, vectors and indexes."""

from collections.abc import Iterable, Mapping
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from pyroaring import FrozenBitMap

from firth.collection.dense.index import DenseIndex
from firth.collection.fields import FieldStore
from firth.collection.lexical.postings import LexicalIndex
from firth_store.collection import CollectionRecord, SegmentRecord
from firth_store.matrix import make_block_slices
from firth_store.version import Version

# Array names, after the segment's prefix.
IDS_ARRAY, VECTORS_ARRAY, DELETED_ARRAY = "ids", "vectors", "deleted"
PASSAGE_STARTS_ARRAY, PASSAGE_SPANS_ARRAY = "passages.starts", "passages.spans"

_NORM_TOLERANCE = 1e-2  # A float16 encoder rounds its unit vectors.


def join_text_fields(fields: Mapping[str, object], text_fields: Iterable[str]) -> str:
    """Return a record's text: its non-empty `text_fields`, joined by a space."""
    return " ".join([text for name in text_fields if isinstance(text := fields.get(name), str) and text])


class Segment:
    """A segment has rows (records), and one or more consecutive passages for each row. It is thread-safe.

    Attributes:
        ids: The id of each row, including the deleted rows.
        vectors: Shape (passages, dim). Each is a unit vector, or zero if the passage has no known token.
        passage_starts: Shape (rows + 1,): row i has the passages from `passage_starts[i]` up to
            `passage_starts[i + 1]`. None if every row has one passage, whose index is the row.

    Raises:
        DamagedVersionError: An array does not have the type and shape that the manifest implies.
    """

    def __init__(self, version: Version, collection_record: CollectionRecord, record: SegmentRecord) -> None:
        self.version, self.collection_record, self.record = version, collection_record, record
        self.prefix, self.row_count, self.passage_count = record.prefix, record.row_count, record.passage_count
        self.ids = version.load_strings(self.prefix + IDS_ARRAY, self.row_count)
        self.vectors: NDArray[np.float32] = version.load_array(self.prefix + VECTORS_ARRAY)
        has_valid_shape = self.vectors.shape == (self.passage_count, collection_record.dim)
        if not (has_valid_shape and self.vectors.dtype == np.float32 and self.vectors.flags.c_contiguous):
            raise version.make_damaged_error(f"{self.prefix}{VECTORS_ARRAY}.npy does not match its manifest")
        self.passage_starts: NDArray[np.int64] | None = None
        if self.passage_count > self.row_count:
            self.passage_starts = version.load_array(self.prefix + PASSAGE_STARTS_ARRAY, np.int64, self.row_count + 1)

    @cached_property
    def deleted_rows(self) -> NDArray[np.uint32]:
        """The rows that a later update deleted or replaced, in ascending order. They must never be served."""
        if not self.record.deleted_count:
            return np.empty(0, np.uint32)
        return self.version.load_array(self.prefix + DELETED_ARRAY, np.uint32, self.record.deleted_count)

    @cached_property
    def deleted(self) -> FrozenBitMap:
        """`deleted_rows` as a bitmap."""
        return FrozenBitMap(self.deleted_rows.tolist())

    @cached_property
    def passage_spans(self) -> NDArray[np.int64] | None:
        """Shape (passages, 2): the character range of each passage in its record's text. None like `passage_starts`."""
        if self.passage_starts is None:
            return None
        offsets = self.version.load_array(self.prefix + PASSAGE_SPANS_ARRAY, np.int64, 2 * self.passage_count)
        return offsets.reshape(-1, 2)

    @cached_property
    def fields(self) -> FieldStore:
        """The rows' stored fields."""
        return FieldStore(self.version, self.prefix, self.collection_record.field_types, self.row_count)

    @cached_property
    def dense(self) -> DenseIndex:
        """The index of `vectors`."""
        return DenseIndex(self.version, self.prefix, self.vectors, self.record.dense)

    @cached_property
    def lexical(self) -> LexicalIndex:
        """The inverted index of the rows' texts."""
        return LexicalIndex(self.version, self.prefix, self.row_count)

    @cached_property
    def passage_rows(self) -> NDArray[np.int32] | None:
        """The row of each passage. None like `passage_starts`."""
        if self.passage_starts is None:
            return None
        return np.repeat(np.arange(self.row_count, dtype=np.int32), np.diff(self.passage_starts))

    @cached_property
    def split_rows(self) -> FrozenBitMap:
        """The rows that have more than one passage."""
        starts = self.passage_starts
        return FrozenBitMap(() if starts is None else np.flatnonzero(np.diff(starts) > 1).tolist())

    @cached_property
    def id_ranks(self) -> NDArray[np.int32]:
        """The position of each row's id among the sorted ids. Equal scores are ranked by it."""
        ranks = np.empty(self.row_count, np.int32)
        ranks[np.asarray(self.ids.order)] = np.arange(self.row_count, dtype=np.int32)
        return ranks

    def find_live_row(self, record_id: str) -> int | None:
        """Return the row with this id, or None if there is none or it is deleted."""
        row = self.ids.find_row(record_id)
        return None if row is None or row in self.deleted else row

    def get_text(self, row: int) -> str:
        """Return the joined text fields of `row`."""
        return join_text_fields(self.fields.get_texts(row), self.collection_record.text_fields)

    def get_passage(self, index: int) -> str:
        """Return the text of the passage `index`."""
        text, spans = self.get_text(self.get_passage_row(index)), self.passage_spans
        return text if spans is None else text[spans[index, 0] : spans[index, 1]].strip()

    def get_passage_range(self, row: int) -> range:
        """Return the indexes of the passages of `row`."""
        return range(row, row + 1) if self.passage_starts is None else range(*self.passage_starts[row : row + 2])

    def list_passages(self, rows: NDArray[np.int64]) -> tuple[NDArray[np.int64], NDArray[np.int64] | None]:
        """Return the passages of `rows` in order, and the index of each row's first one (None if each has only one)."""
        if self.passage_starts is None:
            return rows, None
        firsts = self.passage_starts.take(rows)
        counts = self.passage_starts[1:].take(rows) - firsts
        if not len(rows) or (stops := counts.cumsum())[-1] == len(rows):
            return firsts, None
        starts = stops - counts
        return np.repeat(firsts - starts, counts) + np.arange(stops[-1]), starts

    def get_passage_row(self, index: int) -> int:
        """Return the row that the passage `index` belongs to."""
        return index if self.passage_starts is None else int(self.passage_starts.searchsorted(index, "right")) - 1

    def check_files(self) -> None:
        """Raise DamagedVersionError unless the files, which may come from an untrusted store, are safe to query."""
        deleted, starts, spans = self.deleted_rows, self.passage_starts, self.passage_spans
        if not self.ids.is_valid():
            raise self._make_damaged_error("ids")
        if (deleted[1:] <= deleted[:-1]).any() or deleted.max(initial=0) >= self.row_count:
            raise self._make_damaged_error("deleted rows")
        if starts is not None and spans is not None:
            is_partition = starts[0] == 0 and starts[-1] == self.passage_count and (starts[1:] > starts[:-1]).all()
            if not is_partition or spans.min() < 0 or (spans[:, 0] > spans[:, 1]).any():
                raise self._make_damaged_error("passages")
        with np.errstate(all="ignore"):
            for block in make_block_slices(*self.vectors.shape):
                squares = np.vecdot(self.vectors[block], self.vectors[block])
                if not ((squares == 0) | (abs(squares - 1) < _NORM_TOLERANCE)).all():
                    raise self._make_damaged_error("vectors")
        self.fields.check_files()
        self.lexical.check_files()
        self.dense.check_files()

    def warm_up(self) -> None:
        """Run the lazy initialisation that would otherwise slow a server's first request."""
        self.ids.find_row("")
        self.deleted, self.fields, self.passage_rows, self.split_rows, self.id_ranks  # noqa: B018
        self.dense.warm_up()

    def _make_damaged_error(self, part: str) -> Exception:
        return self.version.make_damaged_error(f"the {part} of {self.prefix.removesuffix('.')} are invalid")
