"""Writes the fields of one segment."""

import tempfile
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import chain
from typing import Any

import numpy as np
import orjson
from numpy.typing import NDArray

from firth.collection.fields.cells import convert_cell, convert_cells
from firth.collection.fields.columns import Column, get_column_name
from firth.collection.fields.inference import TypeInferrer
from firth.collection.fields.rows import RowReader, RowWriter
from firth.collection.fields.values import (
    UnsupportedValueError,
    get_element_type,
    make_number_key,
    make_string_keys,
    normalize_value,
    parse_date,
)
from firth.errors import InputError
from firth_store.draft import Draft

_MAX_BATCH_RECORDS = 4_096
_MAX_KEY_BYTES = 64
_MAX_TEXT_KEY_BYTES = 24


class FieldWriter:
    """Streams records into a draft. A field's type depends on all its values, so they are spooled until `finish`.

    Args:
        draft: The version that is being written.
        prefix: The common start of the segment's file names.
        id_field: The name under which filters find the records' ids.
        text_fields: The fields whose values are always strings.
        known_types: The types that the collection's fields already have.
    """

    def __init__(
        self,
        draft: Draft,
        prefix: str,
        id_field: str,
        text_fields: Sequence[str],
        known_types: Mapping[str, str] | None = None,
    ) -> None:
        self._draft, self._prefix = draft, prefix
        self._id_field, self._text_fields = id_field, text_fields
        self._types = {id_field: "id", **(known_types or {}), **dict.fromkeys(text_fields, "text")}
        self._inferrers: dict[str, TypeInferrer] = {}
        self._texts = RowWriter(draft, f"{prefix}texts")
        self._spool = _Spool(draft)
        self._batches: list[tuple[range, bool]] = []  # the rows, and whether their values are text

    def add(self, ids: Sequence[str], records: Sequence[Mapping[str, Any]], values_are_text: bool = False) -> None:
        """Append records.

        Args:
            ids: The id of each record.
            records: The fields to store. The value of a text field must be a string or None.
            values_are_text: Whether the values are the cells of a delimited file, whose types must be inferred.

        Raises:
            InputError: A value cannot be stored, or a field has mixed types.
        """
        for start in range(0, len(ids), _MAX_BATCH_RECORDS):
            stop = start + _MAX_BATCH_RECORDS
            self._add_batch(ids[start:stop], records[start:stop], values_are_text)

    def finish(self) -> dict[str, str]:
        """Write the remaining files, and return the type of each field by name, including those of `known_types`."""
        with self._spool.file:
            self._types |= {name: inferrer.finish() for name, inferrer in self._inferrers.items()}
            texts, values = self._texts.finish(), self._write_values()
            for name, field_type in self._types.items():
                if field_type != "null":
                    self._write_column(name, texts if field_type == "text" else values)
        return self._types

    def _add_batch(self, ids: Sequence[str], records: Sequence[Mapping[str, Any]], values_are_text: bool) -> None:
        start = self._batches[-1][0].stop if self._batches else 0
        self._batches.append((range(start, start + len(ids)), values_are_text))
        self._spool.write("ids", start, ids, ids)
        text_rows: list[dict[str, str]] = [{} for _ in ids]
        for name in dict.fromkeys(chain(self._text_fields, chain.from_iterable(records))):
            values = [record.get(name) for record in records]
            if self._types.get(name) == "text":
                values = [value or None for value in values] if values_are_text else values
                _set_values(text_rows, name, values)
                values = [value and value[:_MAX_TEXT_KEY_BYTES] for value in values]
            elif self._types.get(name) == "id":
                continue
            else:
                values = values if values_are_text else _normalize_values(name, ids, values)
                if name not in self._inferrers:
                    self._inferrers[name] = TypeInferrer(name, self._types.get(name, "null"))
                self._inferrers[name].add(ids, values, values_are_text)
            self._spool.write(("field", name), start, values, ids)
        self._texts.add(ids, text_rows)

    def _write_values(self) -> RowReader:
        """Convert the spooled cells to their fields' types, and write the rows of all fields but the texts."""
        writer = RowWriter(self._draft, f"{self._prefix}values")
        for rows, values_are_text in self._batches:
            ids = self._spool.read("ids", rows.start)
            value_rows: list[dict[str, Any]] = [{} for _ in rows]
            for name in self._inferrers:
                values = self._spool.read(("field", name), rows.start)
                if values_are_text and values:
                    values = convert_cells(values, self._types[name])
                    self._spool.write(("field", name), rows.start, values, ids)
                _set_values(value_rows, name, values)
            writer.add(ids, value_rows)
        return writer.finish()

    def _write_column(self, name: str, reader: RowReader) -> None:
        field_type = self._types[name]
        batches = list(self._iterate_entries(name))
        if not batches:
            return
        keys, rows, elements = (np.concatenate(arrays) for arrays in zip(*batches, strict=True))
        del batches
        if field_type == "id" and keys.itemsize == _MAX_KEY_BYTES:
            reader = self._write_long_ids(name)
        column = Column(
            keys, rows, elements if field_type == "string[]" else None, lambda row: reader.get_row(row)[name]
        )
        column.sort_entries()
        column_name = get_column_name(self._prefix, name)
        for suffix in ("keys", "rows", "elements"):
            if (array := getattr(column, suffix)) is not None:
                self._draft.add_array(f"{column_name}.{suffix}", array)

    def _write_long_ids(self, name: str) -> RowReader:
        """Write the ids as rows, from which the column reads the keys that it truncated."""
        writer = RowWriter(self._draft, f"{self._prefix}long-ids")
        for rows, _ in self._batches:
            ids = self._spool.read("ids", rows.start)
            writer.add(ids, ({name: record_id} for record_id in ids))
        return writer.finish()

    def _iterate_entries(self, name: str) -> Iterator[tuple[NDArray[Any], NDArray[np.uint32], NDArray[np.uint32]]]:
        """Yield the keys, rows and element indexes of each batch that has values in the field `name`."""
        field_type = self._types[name]
        for batch_rows, _ in self._batches:
            values = self._spool.read("ids" if field_type == "id" else ("field", name), batch_rows.start)
            counts = np.ones(len(values), np.int64)
            if field_type.endswith("[]"):
                lists = [value if type(value) is list else [value] for value in values]
                counts[:] = list(map(len, lists))
                values = list(chain.from_iterable(lists))
            rows = np.repeat(np.arange(len(counts)) + batch_rows.start, counts)
            elements = np.arange(len(values)) - np.repeat(counts.cumsum() - counts, counts)
            if None in values:
                is_present = np.array([value is not None for value in values])
                rows, elements = rows[is_present], elements[is_present]
                values = [value for value in values if value is not None]
            if values:
                yield _make_keys(values, field_type), rows.astype(np.uint32), elements.astype(np.uint32)


def normalize_record(
    record: Mapping[str, Any], field_types: Mapping[str, str], values_are_text: bool = False
) -> dict[str, Any]:
    """Return what `FieldStore.get_fields` returns for a record that `FieldWriter.add` accepts with `field_types`."""
    fields = {}
    for name, value in record.items():
        field_type = field_types.get(name, "string")
        if not values_are_text:
            fields[name] = normalize_value(value)
        elif value:
            fields[name] = value if field_type == "text" else convert_cell(value, field_type)
    return {name: value for name, value in fields.items() if value is not None and field_types.get(name) != "id"}


class _Spool:
    """Lists of values in an unnamed temporary file, by key and by the first row of their batch."""

    def __init__(self, draft: Draft) -> None:
        self.file = tempfile.TemporaryFile(dir=draft.directory)  # noqa: SIM115
        self._extents: defaultdict[object, dict[int, tuple[int, int]]] = defaultdict(dict)

    def write(self, key: object, first_row: int, values: Sequence[Any], ids: Sequence[str]) -> None:
        try:
            data = orjson.dumps(list(values))
        except orjson.JSONEncodeError as error:
            raise InputError(f"Cannot store record {ids[_find_invalid_json(values)][:80]!r}: {error}.") from error
        self._extents[key][first_row] = self.file.seek(0, 2), self.file.write(data)

    def read(self, key: object, first_row: int) -> list[Any]:
        if first_row not in self._extents[key]:
            return []
        offset, size = self._extents[key][first_row]
        self.file.seek(offset)
        values: list[Any] = orjson.loads(self.file.read(size))
        return values


def _find_invalid_json(values: Sequence[Any]) -> int:
    for index, value in enumerate(values):
        try:
            orjson.dumps(value)
        except orjson.JSONEncodeError:
            return index
    return 0


def _set_values(rows: Sequence[dict[str, Any]], name: str, values: Sequence[Any]) -> None:
    for row, value in zip(rows, values, strict=False):  # `values` is empty if the batch lacks the field.
        if value is not None:
            row[name] = value


def _normalize_values(name: str, ids: Sequence[str], values: list[Any]) -> list[Any]:
    value_types = set(map(type, values))
    if value_types <= {str, bool, type(None)}:
        return values
    if value_types <= {int, float, type(None)}:
        with suppress(OverflowError):
            if sum(map(abs, filter(None, values))) < 2**63:  # False for NaN, infinity and an oversized integer.
                return values
    normalized: list[Any] = []
    try:
        for value in values:
            normalized.append(normalize_value(value))
    except UnsupportedValueError as error:
        raise InputError(f"Field {name!r} of record {ids[len(normalized)][:80]!r} has {error}") from error
    return normalized


def _make_keys(values: list[Any], field_type: str) -> NDArray[Any]:
    element_type = get_element_type(field_type)
    if element_type == "string":
        keys = make_string_keys(values)
        width = max(map(len, keys)) + 1  # A key that is shorter than the width is known to be complete.
        return np.array(keys, f"S{min(width, _MAX_TEXT_KEY_BYTES if field_type == 'text' else _MAX_KEY_BYTES)}")
    if element_type == "date":
        values = list(map({text: parse_date(text) for text in set(values)}.__getitem__, values))
    numbers = np.array(values, np.float64).astype(np.complex128)
    for index in np.flatnonzero(np.abs(numbers.real) >= 2**53).tolist():
        numbers[index] = make_number_key(values[index])
    return numbers
