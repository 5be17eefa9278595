"""Applies upserts and deletions to a collection's segments, and chooses the segments to merge."""

from collections.abc import Iterable, Iterator
from itertools import islice

import numpy as np
import orjson
from numpy.typing import NDArray
from pyroaring import BitMap

from firth.collection.collection import Collection
from firth.collection.fields import normalize_record
from firth.collection.segment import DELETED_ARRAY, Segment, join_text_fields
from firth.errors import InputError
from firth.operations.indexer.schemas import RecordBatch
from firth_store.collection import SEGMENT_PREFIX, SegmentRecord
from firth_store.draft import Draft

_MIN_SEGMENT_ROWS = 1_000  # A smaller segment is merged with every new one, which takes milliseconds.
_MERGE_FACTOR = 4  # A segment is merged unless it has this many times the rows of all smaller ones.
_MAX_DELETED_FRACTION = 0.25
_MAX_BATCH_PASSAGES = 2_048


class CollectionUpdate:
    """The changes to a parent collection. Call `delete_records`, consume `filter_changed`, and then `plan_merge`.

    Attributes:
        absent_ids: The ids to delete that the parent does not have.
        merged_segments: The segments whose live rows must be written to the new segment.
    """

    def __init__(self, parent: Collection) -> None:
        self.parent = parent
        self.added_count = self.changed_count = self.unchanged_count = self.removed_count = 0
        self.absent_ids: list[str] = []
        self.merged_segments: list[Segment] = []
        self._deleted_ids: set[str] = set()
        self._deleted_rows = {segment: BitMap(segment.deleted) for segment in parent.segments}

    def get_next_prefix(self) -> str:
        """Return a prefix that none of the parent's segments has."""
        numbers = (int(segment.prefix.removeprefix(SEGMENT_PREFIX)[:-1]) for segment in self.parent.segments)
        return f"{SEGMENT_PREFIX}{max(numbers) + 1}."

    def delete_records(self, ids: Iterable[str]) -> None:
        """Delete the records with these `ids`. An id may be repeated or absent."""
        for record_id in dict.fromkeys(ids):
            self._deleted_ids.add(record_id)
            if found := self.parent.find_record(record_id):
                self._deleted_rows[found[0]].add(found[1])
                self.removed_count += 1
            else:
                self.absent_ids.append(record_id)

    def filter_changed(self, batches: Iterable[RecordBatch]) -> Iterator[RecordBatch]:
        """Yield the records that are new or differ from the stored ones, and delete the rows that they replace.

        Raises:
            InputError: A record's id is also to be deleted.
        """
        for batch in batches:
            indexes = []
            for index, record_id in enumerate(batch.ids):
                if record_id in self._deleted_ids:
                    raise InputError(
                        f"{batch.label}: the id {record_id[:80]!r} is also in `delete`. Remove it from one of them."
                    )
                if (found := self.parent.find_record(record_id)) is None:
                    self.added_count += 1
                elif self._is_unchanged(batch, index, *found):
                    self.unchanged_count += 1
                    continue
                else:
                    self._deleted_rows[found[0]].add(found[1])
                    self.changed_count += 1
                indexes.append(index)
            if indexes:
                yield batch.select(indexes)

    def plan_merge(self, merges_all: bool) -> None:
        """Choose `merged_segments`, so that the number of segments is logarithmic in the number of records."""
        segments = [segment for segment in self.parent.segments if self._count_live_rows(segment)]
        merged = {
            segment
            for segment in segments
            if merges_all or len(self._deleted_rows[segment]) > _MAX_DELETED_FRACTION * segment.row_count
        }
        row_count = self.added_count + self.changed_count + sum(map(self._count_live_rows, merged))
        for segment in sorted((segment for segment in segments if segment not in merged), key=self._count_live_rows):
            if not row_count or self._count_live_rows(segment) >= max(_MIN_SEGMENT_ROWS, _MERGE_FACTOR * row_count):
                break
            merged.add(segment)
            row_count += self._count_live_rows(segment)
        self.merged_segments = [segment for segment in segments if segment in merged]

    def read_live_records(self, segments: Iterable[Segment]) -> Iterator[RecordBatch]:
        """Yield the records of `segments` that this update keeps, with their stored passages and vectors.

        Raises:
            DamagedVersionError: A file does not match its checksum. A new checksum would hide the damage.
        """
        text_fields = self.parent.record.text_fields
        for segment in segments:
            self.parent.version.verify(self._list_files(segment))
            live_rows = iter(self._deleted_rows[segment].flip(0, segment.row_count))
            batch_size = max(1, _MAX_BATCH_PASSAGES * segment.row_count // segment.passage_count)
            while rows := list(islice(live_rows, batch_size)):
                fields = list(map(segment.fields.get_fields, rows))
                texts = [join_text_fields(record, text_fields) for record in fields]
                ids = list(map(segment.ids.__getitem__, rows))
                yield RecordBatch(self.parent.version.ref, ids, fields, texts, False, *_read_passages(segment, rows))

    def link_kept_segments(self, draft: Draft) -> list[SegmentRecord]:
        """Add the segments that are neither merged nor empty to `draft`, and return their records."""
        records = []
        for segment in self.parent.segments:
            if segment in self.merged_segments or not self._count_live_rows(segment):
                continue
            deleted, names = self._deleted_rows[segment], self._list_files(segment)
            if len(deleted) > segment.record.deleted_count:
                deleted_file = f"{segment.prefix}{DELETED_ARRAY}.npy"
                self.parent.version.verify([deleted_file] if deleted_file in names else [])
                draft.add_array(segment.prefix + DELETED_ARRAY, np.array(deleted.to_array(), np.uint32))
                names = [name for name in names if name != deleted_file]
            draft.link_files(self.parent.version, names)
            records.append(segment.record.model_copy(update={"deleted_count": len(deleted)}))
        return records

    def _count_live_rows(self, segment: Segment) -> int:
        return segment.row_count - len(self._deleted_rows[segment])

    def _list_files(self, segment: Segment) -> list[str]:
        return [name for name in self.parent.version.manifest.files if name.startswith(segment.prefix)]

    def _is_unchanged(self, batch: RecordBatch, index: int, segment: Segment, row: int) -> bool:
        if batch.vectors is not None and not np.array_equal(batch.vectors[index], segment.vectors[row]):
            return False
        try:
            fields = normalize_record(batch.fields[index], self.parent.record.field_types, batch.values_are_text)
            stored = segment.fields.get_fields(row)
            # In Python, True equals 1. Their JSON differs.
            return fields == stored and _get_boolean_count(fields) == _get_boolean_count(stored)
        except (ValueError, TypeError):  # The field writer reports the invalid value.
            return False


def _get_boolean_count(fields: dict[str, object]) -> int:
    encoded = orjson.dumps([value for value in fields.values() if type(value) is not str])
    return encoded.count(b"true") + encoded.count(b"false")


def _read_passages(segment: Segment, rows: list[int]) -> tuple[NDArray[np.float32], dict[int, list[tuple[int, int]]]]:
    if (spans := segment.passage_spans) is None:
        return segment.vectors[rows], {}
    ranges = list(map(segment.get_passage_range, rows))
    split = {
        index: [(start, stop) for start, stop in spans[passages.start : passages.stop].tolist()]
        for index, passages in enumerate(ranges)
        if len(passages) > 1
    }
    return segment.vectors[[index for passages in ranges for index in passages]], split
