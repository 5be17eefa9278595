"""Selects and validates the fields of raw records."""

from array import array
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain, islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from firth.collection.segment import join_text_fields
from firth.corpus.fields import ABSENT, find_top_level_name, format_field_names, get_field
from firth.corpus.options import MAX_ID_LENGTH
from firth.errors import InputError
from firth.operations.indexer.schemas import FieldSettings, RecordBatch
from firth.operations.indexer.sources import RecordSource
from firth.operations.indexer.values import convert_id, convert_text, convert_vector, expand_value
from firth.utils.progress import log_progress, log_warning

DEFAULT_ID_FIELDS = ("id", "_id")
DEFAULT_TEXT_FIELD = "text"
_SAMPLE_RECORD_COUNT = 100  # The first records of the input determine the default fields.
_MAX_BATCH_RECORDS, _MAX_BATCH_CHARACTERS = 2_048, 1 << 21
_MAX_FIELD_NAMES = 1_000


class RecordParser:
    """Converts the sources of one run to batches, and checks that ids are unique across them.

    Args:
        settings: The fields to read.
        dim: The length of the records' own vectors, if it is already known.
        is_update: Whether the records replace stored ones. A field that they all lack is then not an error.

    Attributes:
        settings: The fields to read, with the defaults that the first records determined.
        ids: The ids read so far, as an ordered set.
        input_label: The name of the input, for error messages.
    """

    def __init__(self, settings: FieldSettings, dim: int | None, is_update: bool) -> None:
        self.settings, self.dim, self._is_update = settings, dim, is_update
        self.ids: dict[str, None] = {}
        self._has_defaults = self._generates_ids = False
        self.input_label = "The input"
        self._input_names: dict[str, None] = {}
        self._unseen_fields = {*settings.stored_fields, *(settings.text_fields or ())}
        self._numbers = array("q")  # of each record in its source
        self._source_starts: list[int] = []
        self._source_locations: list[str] = []

    def parse_sources(self, sources: Iterable[RecordSource]) -> Iterator[RecordBatch]:
        """Yield the records of `sources` in batches.

        Raises:
            InputError: A field is missing from every record, an id is missing or repeated, or a value is invalid.
        """
        for source in sources:
            self.input_label = source.label if source.is_only else self.input_label
            records = iter(source.records)
            if sample := list(islice(records, _SAMPLE_RECORD_COUNT)):
                if not self._has_defaults:
                    self._choose_defaults(source, [_to_dict(record) for _, record in sample])
                yield from self._parse_source(source, chain(sample, records))
        if self.ids and self._unseen_fields:
            self._report_unseen_fields()

    def list_omitted_fields(self) -> list[str]:
        """Return the top-level fields of the input that are not read."""
        settings, names = self.settings, list(self._input_names)
        fields = [settings.id_field, settings.vector_field, *(settings.text_fields or ()), *settings.stored_fields]
        exact_names = {field.casefold() for field in fields if field}
        outer_names = {find_top_level_name(names, field) for field in fields if field}
        return [name for name in names if name and name not in outer_names and name.casefold() not in exact_names]

    def _choose_defaults(self, source: RecordSource, sample: list[dict[str, Any]]) -> None:
        def has_field(field: str) -> bool:
            return any(get_field(record, field) is not ABSENT for record in sample)

        names = source.column_names or list(dict.fromkeys(chain.from_iterable(sample)))
        id_field, text_fields = self.settings.id_field, self.settings.text_fields
        if text_fields is None:
            text_fields = (DEFAULT_TEXT_FIELD,) if has_field(DEFAULT_TEXT_FIELD) else ()
            if not text_fields and not self.settings.vector_field:
                raise InputError(
                    f"{source.label} has no field {DEFAULT_TEXT_FIELD!r}; found {format_field_names(names)}. "
                    "Set `text_field` to each field that contains text to search."
                )
        if id_field is None:
            id_field = next(filter(has_field, DEFAULT_ID_FIELDS), None)
            self._generates_ids = id_field is None
            if id_field not in (None, DEFAULT_ID_FIELDS[0]):
                log_progress(f"Reading the ids from the field {id_field!r}")
            elif id_field is None and names != [DEFAULT_TEXT_FIELD]:
                log_warning(
                    f"{source.label} has no field 'id', so the records are numbered from 1. To use your own ids, set "
                    f"`id_field` to one of {format_field_names(names)}."
                )
        id_field = id_field or DEFAULT_ID_FIELDS[0]
        implied = {name.casefold() for name in (id_field, *text_fields)}
        stored_fields = tuple(name for name in self.settings.stored_fields if name.casefold() not in implied)
        self.settings = replace(self.settings, id_field=id_field, text_fields=text_fields, stored_fields=stored_fields)
        self._unseen_fields, self._has_defaults = {*text_fields, *stored_fields}, True

    def _parse_source(self, source: RecordSource, records: Iterator[tuple[int, Any]]) -> Iterator[RecordBatch]:
        self._source_starts.append(len(self._numbers))
        self._source_locations.append(location := f"{source.label}, {source.unit}")
        self._input_names |= dict.fromkeys(source.column_names or ())
        batch, vectors, character_count = RecordBatch(source.label, [], [], [], source.values_are_text), [], 0
        text_fields, vector_field = self.settings.text_fields or (), self.settings.vector_field
        for position, (number, raw_record) in enumerate(records, 1):
            record = _to_dict(raw_record)
            fields = self._read_fields(record, location, number)
            text, record_id = join_text_fields(fields, text_fields), self._read_id(record, location, number)
            if not (record_id or text.strip()) and ((self._generates_ids and not vector_field) or _is_blank(record)):
                continue
            if bool(record_id) == self._generates_ids:
                raise self._create_id_error(f"{location} {number:,}", record, has_id=bool(record_id))
            if (record_id := record_id or f"{source.id_prefix}{position}") in self.ids:
                raise self._create_duplicate_error(record_id, f"{location} {number:,}")
            if vector_field:
                vectors.append(self._read_vector(record, vector_field, f"{location} {number:,}"))
            self.ids[record_id] = None
            self._numbers.append(number)
            batch.ids.append(record_id)
            batch.fields.append(fields)
            batch.texts.append(text)
            character_count += len(text)
            if len(batch.ids) == _MAX_BATCH_RECORDS or character_count > _MAX_BATCH_CHARACTERS:
                self._check_columns(source)
                yield batch._replace(vectors=np.array(vectors, np.float32) if vectors else None)
                batch, vectors, character_count = batch._replace(ids=[], fields=[], texts=[]), [], 0
        if batch.ids:
            yield batch._replace(vectors=np.array(vectors, np.float32) if vectors else None)

    def _read_fields(self, record: dict[str, Any], location: str, number: int) -> dict[str, Any]:
        if not record.keys() <= self._input_names.keys() and len(self._input_names) < _MAX_FIELD_NAMES:
            self._input_names |= dict.fromkeys(map(str, record))
        fields: dict[str, Any] = {}
        for name in self.settings.text_fields or ():
            if (value := get_field(record, name)) is not ABSENT:
                self._unseen_fields.discard(name)
                try:
                    if text := value if type(value) is str and value.isascii() else convert_text(value):
                        fields[name] = text
                except ValueError as error:
                    raise InputError(f"{location} {number:,}: {name!r} {error}") from error
        for name in self.settings.stored_fields:
            if (value := get_field(record, name)) is not ABSENT:
                self._unseen_fields.discard(name)
                fields[name] = expand_value(value)
        return fields

    def _read_id(self, record: dict[str, Any], location: str, number: int) -> str | None:
        value = get_field(record, self.settings.id_field or "")
        if type(value) is str and value.isascii() and len(value) <= MAX_ID_LENGTH:
            return value.strip()
        return None if value is ABSENT else convert_id(value, f"{location} {number:,}")

    def _read_vector(self, record: dict[str, Any], name: str, location: str) -> NDArray[np.float64]:
        try:
            vector = convert_vector(None if (value := get_field(record, name)) is ABSENT else value, self.dim)
        except ValueError as error:
            raise InputError(f"{location}: {name!r} {error}") from error
        self.dim = len(vector)
        return vector

    def _check_columns(self, source: RecordSource) -> None:
        """Report a misspelled column of a table after one batch. In JSON, a field may first occur in any record."""
        names = source.column_names if source.is_only and not self._is_update else None
        if names and any(find_top_level_name(names, field) is None for field in self._unseen_fields):
            self._report_unseen_fields()

    def _report_unseen_fields(self) -> None:
        text_fields, unseen = self.settings.text_fields or (), format_field_names(sorted(self._unseen_fields))
        problem = f"No record has the field {unseen}; found {format_field_names(self._input_names)}."
        if not self._is_update:
            option = "text_field" if self._unseen_fields.intersection(text_fields) else "field"
            raise InputError(f"{problem} Check `{option}`.")
        if not self.settings.vector_field and self._unseen_fields.issuperset(text_fields):
            raise InputError(f"{problem} An update replaces whole records, so it needs their text.")
        log_warning(f"{problem} An update replaces whole records, so these records now lack it.")

    def _create_id_error(self, location: str, record: dict[str, Any], has_id: bool) -> InputError:
        if has_id:
            return InputError(f"{location} has an id, but the first records have none. Give every record an id.")
        remedy = "" if self._is_update else ", or set `id_field` to the field that contains the ids"
        return InputError(
            f"{location}: found no id in the field {self.settings.id_field!r}; the record has "
            f"{format_field_names(record)}. Give every record an id{remedy}."
        )

    def _create_duplicate_error(self, record_id: str, location: str) -> InputError:
        index = list(self.ids).index(record_id)
        first_location = self._source_locations[bisect_right(self._source_starts, index) - 1]
        return InputError(
            f"{location}: the id {record_id[:80]!r} is a duplicate of the one at {first_location} "
            f"{self._numbers[index]:,}. Make the ids unique, or set `id_field` to another field."
        )


def _to_dict(record: Any) -> dict[str, Any]:
    """Return a record that is not an object, such as a line of text or a JSON string, as its text field."""
    return record if isinstance(record, dict) else {DEFAULT_TEXT_FIELD: record}


def _is_blank(record: dict[str, Any]) -> bool:
    return all(value is None or (isinstance(value, str) and not value.strip()) for value in record.values())
