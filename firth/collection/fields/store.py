"""Reads the fields of one segment, and evaluates filters on them."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import orjson
from pyroaring import BitMap, FrozenBitMap

from firth.collection.fields.columns import Column, get_column_name
from firth.collection.fields.filters import Combination, Condition, Filter, Range
from firth.collection.fields.rows import RowReader
from firth.collection.fields.values import FIELD_TYPES, get_element_type
from firth_store.version import Version


class FieldStore:
    """The memory-mapped files that a `FieldWriter` wrote.

    Args:
        version: The version that has the files.
        prefix: The common start of their names.
        field_types: The collection's field types. A field that was added later has no values in this segment.
        row_count: The number of records in the segment, including deleted ones.
    """

    def __init__(self, version: Version, prefix: str, field_types: Mapping[str, str], row_count: int) -> None:
        self._version, self._prefix, self._field_types, self._row_count = version, prefix, field_types, row_count
        self._texts = RowReader.load(version, f"{prefix}texts", row_count)
        self._values = RowReader.load(version, f"{prefix}values", row_count)
        self._columns: dict[str, Column | None] = {}

    def get_fields(self, row: int) -> dict[str, Any]:
        """Return the text fields and other fields of `row` as JSON values, without the id and missing values."""
        fields = self._texts.get_row(row)
        fields.update(self._values.get_row(row))
        return fields

    def get_json(self, row: int) -> orjson.Fragment:
        """Return `get_fields(row)` for `orjson.dumps`, without parsing it."""
        texts, values = self._texts.get_members(row), self._values.get_members(row)
        return orjson.Fragment(b"{%b,%b}" % (texts, values) if texts and values else b"{%b}" % (texts or values))

    def get_texts(self, row: int) -> dict[str, str]:
        """Return only the text fields of `row`."""
        return self._texts.get_row(row)

    def evaluate(self, filter: Filter) -> FrozenBitMap:
        """Return the rows that match `filter`, including deleted ones."""
        return FrozenBitMap(self._match_condition(filter.root), optimize=False)

    def check_files(self) -> None:
        """Read all files, and raise `DamagedVersionError` if a query on them could fail. For untrusted stores."""
        for name, field_type in self._field_types.items():
            if field_type not in FIELD_TYPES:
                raise self._version.make_unsupported_error(f"support for fields of type {field_type[:40]!r}")
            if (column := self._get_column(name)) and not column.is_valid(self._row_count):
                raise self._version.make_damaged_error(f"the index of field {name[:80]!r} does not match its records")
        if not (self._texts.is_valid({str}) and self._values.is_valid({str, int, float, bool, list})):
            raise self._version.make_damaged_error(f"the {self._prefix}* files contain an invalid record")

    def _match_condition(self, condition: Condition) -> BitMap:
        if isinstance(condition, Combination):
            children = map(self._match_condition, condition.children)
            matches = next(children) if condition.children else BitMap(range(self._row_count))
            for child in children:
                matches = matches & child if condition.requires_all else matches | child
            return matches
        column = self._get_column(condition.field_name)
        if isinstance(condition, Range):
            return column.match_range(condition.bounds) if column else BitMap()
        matches = column.match_keys(condition.keys) if column else BitMap()
        if condition.matches_missing:
            matches |= (column.match_range(()) if column else BitMap()).flip(0, self._row_count)
        return matches.flip(0, self._row_count) if condition.is_negated else matches

    def _get_column(self, name: str) -> Column | None:
        if name not in self._columns:
            self._columns[name] = self._load_column(name)
        return self._columns[name]

    def _load_column(self, name: str) -> Column | None:
        version, field_type = self._version, self._field_types[name]
        column_name = get_column_name(self._prefix, name)
        if f"{column_name}.keys.npy" not in version.manifest.files:
            return None
        keys = version.load_array(f"{column_name}.keys")
        if get_element_type(field_type) == "string":
            has_valid_type = keys.dtype.kind == "S" and keys.itemsize > 0
        else:
            has_valid_type = keys.dtype == np.complex128 and field_type != "null"
        if keys.ndim != 1 or not has_valid_type:
            raise version.make_damaged_error(f"{column_name}.keys.npy does not match its manifest")
        rows, elements = version.load_array(f"{column_name}.rows", np.uint32, len(keys)), None
        if f"{column_name}.elements.npy" in version.manifest.files:
            elements = version.load_array(f"{column_name}.elements", np.uint32, len(keys))
        reader = self._texts if field_type == "text" else self._values
        if field_type == "id" and f"{self._prefix}long-ids.jsonl" in version.manifest.files:
            reader = RowReader.load(version, f"{self._prefix}long-ids", self._row_count)
        return Column(keys, rows, elements, lambda row: reader.get_row(row)[name])
