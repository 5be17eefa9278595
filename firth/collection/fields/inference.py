"""Infers a field's type from all of its values."""

import re
import reprlib
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from firth.collection.fields.cells import BOOLEANS, NULL_MARKERS, parse_list, parse_number, parse_plain_numbers
from firth.collection.fields.values import LIST_TYPES, SCALAR_TYPES, DateString, parse_date
from firth.errors import InputError
from firth.utils.progress import log_warning

_LOCALIZED_VALUE = re.compile(
    r"""
    [$€£]?\s?-?\d+(?:[.,'\s]\d+)+\s?[%€]? | [$€£]\s?\d+ | \d+\s?[%€]  # 1.234,5 or $12 or 31.12.2024
    | (?:\d{1,4}[/-]\d\d?[/-]\d{1,4} | \d\d?[ -][A-Z][a-z]{2,8}[ -]\d{4} | [A-Z][a-z]{2,8}\ \d\d?,\ \d{4})
      (?:[ T].{4,30})?  # 12/31/2024 or 31 Dec 2024 or Dec 31, 2024, with or without a time
    """,
    re.VERBOSE,
)


class _Kind(NamedTuple):
    """A class of values: its description for messages, and the field types that can store such a value."""

    description: str
    types: frozenset[str]


def _make_kind(description: str, *scalar_types: str) -> _Kind:
    return _Kind(description, frozenset([*scalar_types, *(f"{name}[]" for name in scalar_types)]))


_MISSING = _Kind("no value", frozenset([*SCALAR_TYPES, *LIST_TYPES, "null"]))
_NULL_MARKER = _make_kind("a null marker", *SCALAR_TYPES)
_STRING = _make_kind("a string", "string")
_DATE_STRING = _make_kind("a date", "date", "string")
_BOOLEAN_CELL = _make_kind("a boolean", "boolean", "string")
_NUMBER_CELL = _make_kind("a number", "number", "string")
_CODE_CELL = _make_kind("a code", "string")  # such as 007
_LOCALIZED_CELL = _make_kind("a formatted number or date", "string")
_NUMBER = _make_kind("a number", "number")
_KIND_BY_CLASS = {
    type(None): _MISSING,
    bool: _make_kind("a boolean", "boolean"),
    int: _NUMBER,
    float: _NUMBER,
    DateString: _make_kind("a date", "date"),
}
_LIST_DESCRIPTION = "a list"


def _classify_value(value: Any) -> _Kind:
    if type(value) is str:
        return _STRING if parse_date(value) is None else _DATE_STRING
    if type(value) is not list:
        return _KIND_BY_CLASS[type(value)]
    types = (_MISSING.types - set(SCALAR_TYPES)).intersection(
        *(kind.types for kind in set(map(_classify_value, value)))
    )
    return _Kind(_LIST_DESCRIPTION, types)


def _classify_cell(cell: str | None) -> _Kind:
    if not cell or not (stripped := cell.strip()):
        return _MISSING
    if parse_number(stripped) is not None:
        return _NUMBER_CELL
    if stripped.isdecimal():
        return _CODE_CELL
    if stripped[0] == "[" and (elements := parse_list(stripped)) is not None:
        return _Kind(_LIST_DESCRIPTION, _classify_value(elements).types | {"string"})
    if (lower_case := stripped.lower()) in BOOLEANS:
        return _BOOLEAN_CELL
    if lower_case in NULL_MARKERS:
        return _NULL_MARKER
    if parse_date(stripped) is not None:
        return _DATE_STRING
    return _LOCALIZED_CELL if _LOCALIZED_VALUE.fullmatch(stripped) else _STRING


class TypeInferrer:
    """Narrows down the type of one field as its values arrive.

    Args:
        name: The field's name.
        known_type: The type that the field already has in the collection, or "null". It is kept, except that a field
            of single values can become a field of lists.
    """

    def __init__(self, name: str, known_type: str) -> None:
        self._name = name
        self._known_type = known_type
        self._counts: Counter[_Kind] = Counter()
        self._examples: dict[_Kind, str] = {}  # the first value of each kind, with its record's id
        self._types = _MISSING.types
        if known_type != "null":
            self._types &= {known_type, f"{known_type}[]"}

    def add(self, ids: Sequence[str], values: Sequence[Any], values_are_text: bool) -> None:
        """Add the records' cells, or their results of `normalize_value`.

        Raises:
            InputError: No type fits all values so far.
        """
        classify: Callable[[Any], _Kind]
        value_types = set(map(type, values))
        if value_types <= _KIND_BY_CLASS.keys():
            keys: Sequence[Any] = list(map(type, values))
            classify = _KIND_BY_CLASS.__getitem__
        elif values_are_text and parse_plain_numbers(list(filter(None, values))):
            keys, classify = list(map(bool, values)), {True: _NUMBER_CELL, False: _MISSING}.__getitem__
        elif value_types <= {str, type(None)}:
            keys, classify = values, _classify_cell if values_are_text else _classify_value
        else:
            keys, classify = list(map(_classify_value, values)), lambda kind: kind
        for key, count in Counter(keys).items():  # Each distinct key is classified once.
            if (kind := classify(key)) not in self._examples:
                index = keys.index(key)
                self._add_kind(
                    kind, f"record {ids[index][:80]!r} has {kind.description}, {reprlib.repr(values[index])}"
                )
            self._counts[kind] += count

    def finish(self) -> str:
        """Return the field's type. Log a warning if some values suggest another type."""
        kinds = [kind for kind in self._counts if kind not in (_MISSING, _NULL_MARKER)]
        has_only_lists = all(kind.description == _LIST_DESCRIPTION for kind in kinds)
        if self._known_type in self._types:
            field_type = self._known_type
        elif not kinds:
            field_type = "string"  # Null markers alone are strings: NA may be a country code.
        else:
            preferences = (*LIST_TYPES, "string") if has_only_lists else (*SCALAR_TYPES, *LIST_TYPES)
            field_type = next(name for name in preferences if name in self._types)
        if field_type != "string" and (count := self._counts[_NULL_MARKER]):
            example = self._examples[_NULL_MARKER]
            log_warning(f"Field {self._name!r}: read {count:,} of its values as missing; {example}")
        if field_type == "string" and self._known_type == "null":
            self._warn_about_strings(kinds)
        return field_type

    def _add_kind(self, kind: _Kind, example: str) -> None:
        if not self._types & kind.types:
            if not kind.types:
                conflict = " of mixed types"
            elif self._known_type != "null":
                conflict = f", but the field has type {self._known_type} in the collection"
            else:
                others = sorted(self._examples, key=lambda other: (bool(other.types & kind.types), len(other.types)))
                conflict = f", but {self._examples[others[0]]}"
            raise InputError(
                f"Field {self._name!r} has mixed types: {example}{conflict}. "
                "Give all its values one type, and use null for a missing value."
            )
        self._types &= kind.types
        self._examples[kind] = example

    def _warn_about_strings(self, kinds: list[_Kind]) -> None:
        """Warn if at least half of the values look like numbers, booleans, dates or lists, unless they are codes."""
        kinds = sorted(kinds, key=self._counts.__getitem__, reverse=True)
        if not kinds or _CODE_CELL in kinds or 2 * self._counts[_STRING] > sum(self._counts[kind] for kind in kinds):
            return
        if _LOCALIZED_CELL in kinds and _STRING not in kinds:
            reason = f"{self._examples[_LOCALIZED_CELL]}. Write numbers as 1234.5 and dates as 2024-12-31"
        else:
            reason = f"{', but '.join(self._examples[kind] for kind in kinds[:2])}. Give all its values one type"
        log_warning(f"Field {self._name!r} is stored as strings: {reason} if filters should compare them by value")
