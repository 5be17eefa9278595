"""Parses MongoDB-style filters into trees of conditions on sort keys."""

import reprlib
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from difflib import get_close_matches
from typing import Any, TypeAlias

import numpy as np

from firth.collection.fields.values import (
    SortKey,
    UnsupportedValueError,
    get_element_type,
    make_number_key,
    make_string_key,
    make_string_keys,
    normalize_value,
    parse_date,
)
from firth.core.limits import MAX_FILTER_CONDITIONS, MAX_FILTER_DEPTH, MAX_FILTER_OPERANDS
from firth.errors import InputError

_RANGE_OPERATORS = ("$gt", "$gte", "$lt", "$lte")
_FIELD_OPERATORS = ("$eq", "$ne", *_RANGE_OPERATORS, "$in", "$nin")
_LOGICAL_OPERATORS = ("$and", "$or")
_MAX_NAMES_LISTED = 20
_EXPECTED_OPERANDS = {
    "string": "a string",
    "number": "a finite number",
    "boolean": "true or false",
    "date": 'an ISO 8601 date, such as "2024-12-31" or "2024-12-31T23:59:00Z"',
    "null": "a string, number or boolean",
}


@dataclass(frozen=True, slots=True)
class Membership:
    """Matches a record with a value in `keys`, or with no value if `matches_missing`. `is_negated` inverts that."""

    field_name: str
    keys: frozenset[SortKey]
    matches_missing: bool
    is_negated: bool


@dataclass(frozen=True, slots=True)
class Range:
    """Matches a record with a value that satisfies all `bounds`, which are (operator, key) pairs."""

    field_name: str
    bounds: tuple[tuple[str, SortKey], ...]


@dataclass(frozen=True, slots=True)
class Combination:
    """Matches a record that matches all `children` if `requires_all`, and otherwise any of them."""

    requires_all: bool
    children: tuple["Condition", ...]


Condition: TypeAlias = Membership | Range | Combination


@dataclass(frozen=True, slots=True)
class Filter:
    """A validated, hashable filter. The two counts indicate the cost of evaluating and caching it."""

    root: Condition
    condition_count: int = field(compare=False)
    operand_count: int = field(compare=False)


def parse_filter(mapping: Mapping[str, Any], field_types: Mapping[str, str]) -> Filter:
    """Validate a filter such as `{"genre": "Drama", "year": {"$gte": 1990}}`.

    Args:
        mapping: The filter. An empty one matches every record.
        field_types: The result of `FieldWriter.finish`.

    Raises:
        InputError: A field or operator is unknown, an operand has the wrong type, or the filter exceeds a limit.
    """
    parser = _FilterParser(field_types)
    root = parser.parse_object(mapping, depth=0)
    return Filter(root, parser.condition_count, parser.operand_count)


class _FilterParser:
    def __init__(self, field_types: Mapping[str, str]) -> None:
        self._field_types = field_types
        self.condition_count = self.operand_count = 0

    def parse_object(self, mapping: object, depth: int) -> Condition:
        if not isinstance(mapping, Mapping):
            raise InputError(f'filter: found {reprlib.repr(mapping)}, expected an object such as {{"year": 1990}}.')
        if not mapping:
            self._count_condition(operand_count=0)
        children: list[Condition] = []
        for name, value in mapping.items():
            if name in _LOGICAL_OPERATORS:
                children.append(self._parse_combination(name, value, depth + 1))
            else:
                children += self._parse_field(self._resolve_field(str(name)), value)
        return children[0] if len(children) == 1 else Combination(True, tuple(children))

    def _parse_combination(self, operator: str, operands: object, depth: int) -> Condition:
        if depth > MAX_FILTER_DEPTH:
            raise InputError(
                f"filter: $and and $or are nested deeper than the limit of {MAX_FILTER_DEPTH}. Flatten it."
            )
        if not isinstance(operands, list | tuple) or not operands:
            raise InputError(f"filter: {operator} has {reprlib.repr(operands)}, expected a non-empty list of filters.")
        return Combination(operator == "$and", tuple(self.parse_object(operand, depth) for operand in operands))

    def _resolve_field(self, name: str) -> str:
        if name in self._field_types:
            return name
        if name in _FIELD_OPERATORS:
            raise InputError(f'filter: {name} needs a field, as in {{"FIELD": {{"{name}": VALUE}}}}.')
        if name.startswith("$"):
            raise _make_unknown_name_error("operator", name, _LOGICAL_OPERATORS)
        # Results call the id "id", whatever its name was in the input.
        if name == "id" and (id_fields := [key for key, value in self._field_types.items() if value == "id"]):
            return id_fields[0]
        raise _make_unknown_name_error("field", name, self._field_types)

    def _parse_field(self, name: str, value: object) -> list[Condition]:
        operations = value if isinstance(value, Mapping) else {"$eq": value}
        if not operations:
            raise InputError(f'filter: {name!r} has an empty object, expected a value or an operator such as "$eq".')
        conditions: list[Condition] = []
        bounds = []
        for operator, operand in operations.items():
            if operator in _RANGE_OPERATORS:
                self._count_condition(operand_count=1)
                bounds.append((operator, self._make_key(name, operator, operand)))
            elif operator in _FIELD_OPERATORS:
                conditions.append(self._parse_membership(name, operator, operand))
            else:
                raise _make_unknown_name_error("operator", str(operator), _FIELD_OPERATORS)
        if self._field_types[name].endswith("[]"):  # As in MongoDB, each bound may match a different element.
            return [*conditions, *(Range(name, (bound,)) for bound in bounds)]
        return [*conditions, Range(name, tuple(bounds))] if bounds else conditions

    def _parse_membership(self, name: str, operator: str, operand: Any) -> Membership:
        operands = [operand] if operator in ("$eq", "$ne") else operand
        if not isinstance(operands, list | tuple | set | frozenset):
            raise InputError(f"filter: {operator} on {name!r} has {reprlib.repr(operand)}, expected a list.")
        self._count_condition(len(operands))
        values = [value for value in operands if value is not None]
        if self._field_types[name] == "id":  # Ids are stored as strings, so an integer has an equal but no order.
            values = [value if type(value) is str or not _is_integer(value) else str(value) for value in values]
        if get_element_type(self._field_types[name]) == "string" and set(map(type, values)) == {str}:
            keys: frozenset[SortKey] = frozenset(make_string_keys(values))
        else:
            keys = frozenset(self._make_key(name, operator, value) for value in values)
        return Membership(name, keys, len(values) < len(operands), operator in ("$ne", "$nin"))

    def _make_key(self, name: str, operator: str, operand: Any) -> SortKey:
        field_type = self._field_types[name]
        element_type = get_element_type(field_type)
        try:
            is_collection = isinstance(operand, list | tuple | set)
            value = operand if type(operand) is int or is_collection else normalize_value(operand, is_element=True)
        except UnsupportedValueError:
            value = None
        if isinstance(value, str):
            if element_type in ("string", "null"):
                return make_string_key(value)
            if element_type == "date" and (microseconds := parse_date(value)) is not None:
                return make_number_key(microseconds)
        numeric_type = "boolean" if isinstance(value, bool) else "number"
        if isinstance(value, int | float) and element_type in (numeric_type, "null"):
            return make_number_key(value)
        is_list_for_equality = is_collection and operator in ("$eq", "$ne")
        remedy = " Use $in to match any of several values, or $nin to exclude them." if is_list_for_equality else ""
        found = "a number" if type(operand) is int and abs(operand) > 1e100 else reprlib.repr(operand)
        raise InputError(
            f"filter: {operator} on {name!r} has {found}, expected {_EXPECTED_OPERANDS[element_type]}: "
            f"the field has type {field_type}.{remedy}"
        )

    def _count_condition(self, operand_count: int) -> None:
        self.condition_count += 1
        self.operand_count += operand_count
        if self.condition_count > MAX_FILTER_CONDITIONS:
            raise InputError(
                f"filter: found more conditions than the limit of {MAX_FILTER_CONDITIONS}. "
                "Combine those on one field with $in."
            )
        if self.operand_count > MAX_FILTER_OPERANDS:
            raise InputError(
                f"filter: found {self.operand_count:,} values, and the limit is {MAX_FILTER_OPERANDS:,}. "
                "Split the query, or store the criterion as a field."
            )


def _is_integer(value: object) -> bool:
    return (type(value) is int and abs(value) < 1e100) or isinstance(value, np.integer)


def _make_unknown_name_error(noun: str, name: str, known_names: Collection[str]) -> InputError:
    name = name[:80]
    by_lower_case = {known.lower(): known for known in known_names}
    matches = get_close_matches(name.lower(), by_lower_case, n=1, cutoff=0.7)
    suggestion = f" Did you mean {by_lower_case[matches[0]]!r}?" if matches else ""
    listed = ", ".join(map(repr, list(known_names)[:_MAX_NAMES_LISTED]))
    ellipsis = ", ..." if len(known_names) > _MAX_NAMES_LISTED else ""
    return InputError(f"filter: unknown {noun} {name!r}.{suggestion} Expected one of {listed}{ellipsis}.")
