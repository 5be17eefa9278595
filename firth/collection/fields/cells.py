"""Parses the cells of delimited files, in which every value is text."""

import ast
import json
import math
import re
import warnings
from collections.abc import Collection
from typing import Any

import orjson

from firth.collection.fields.values import INTEGER_RANGE

# These mean "no value" in a column of numbers, booleans, dates or lists. In a column of strings they are strings.
NULL_MARKERS = frozenset(["na", "n/a", "#n/a", "nan", "nat", "<na>", "null", "none", "\\n"])
BOOLEANS = {"true": True, "false": False}

# Codes such as 007, +4420 and 1e5 do not match. Programs write an exponent with a sign or after a decimal point.
_NUMBER = re.compile(
    r"-?(?:(?P<integer>0|[1-9]\d{0,19})|(?:0|[1-9]\d*)?\.\d+(?:[eE][+-]?\d+)?|[1-9][eE][+-]\d\d\d?)", re.ASCII
)
_PLAIN_NUMBERS = re.compile(r"(?:-?(?:0|[1-9]\d{0,17})(?:\.\d++)?,)++", re.ASCII)
_QUOTED_STRING = r"""'(?:[^'\\\n]|\\.)*+'|"(?:[^"\\\n]|\\.)*+["]"""
_ELEMENT = re.compile(rf"{_QUOTED_STRING}|[\w.+-]++")
_LIST = re.compile(rf"\[\s*+(?:(?:{_ELEMENT.pattern})(?:\s*+,\s*+|\s++|(?=\])))*+\]")
_NUMPY_FLOAT = re.compile(r"-?\d+\.")


def parse_number(cell: str) -> int | float | None:
    """Return the number in `cell`, or None if it is not a number or cannot be stored as one."""
    if not (match := _NUMBER.fullmatch(cell)):
        return None
    if match["integer"]:
        return integer if (integer := int(cell)) in INTEGER_RANGE else None
    return number if math.isfinite(number := float(cell)) else None


def parse_plain_numbers(cells: Collection[str]) -> list[float] | None:
    """Parse `cells` in one pass if all are unpadded numbers without an exponent. Otherwise return None."""
    if not _PLAIN_NUMBERS.fullmatch(joined := ",".join(cells) + ","):
        return None
    numbers: list[float] = orjson.loads(f"[{joined[:-1]}]")
    return numbers if len(numbers) == len(cells) else None  # A cell such as 1,5 yields two.


def parse_list(cell: str) -> list[Any] | None:
    """Parse a flat list in JSON's syntax, or as pandas writes a list or an array. Return None for other text."""
    if not _LIST.fullmatch(cell):
        return None
    try:
        return list(map(_parse_element, _ELEMENT.findall(cell)))
    except (ValueError, SyntaxError):
        return None


def _parse_element(literal: str) -> Any:
    if literal[0] in "'\"":
        return _unescape_string(literal) if "\\" in literal else literal[1:-1]
    if (lower_case := literal.lower()) in BOOLEANS or lower_case in NULL_MARKERS:
        return BOOLEANS.get(lower_case)
    if (number := parse_number(f"{literal}0" if _NUMPY_FLOAT.fullmatch(literal) else literal)) is None:
        raise ValueError(literal)
    return number


def _unescape_string(literal: str) -> str:
    try:
        return str(json.loads(literal))
    except ValueError:
        with warnings.catch_warnings(action="error"):  # An invalid escape sequence becomes a SyntaxError.
            return str(ast.literal_eval(literal))


def convert_cell(cell: str, field_type: str) -> Any:
    """Return the JSON value of `cell`, which must fit `field_type`, or None if it has none. Padding is removed."""
    if not (stripped := cell.strip()):
        return None
    if field_type == "string":
        return stripped
    if stripped.lower() in NULL_MARKERS:
        return None
    if (field_type.endswith("[]") or field_type == "null") and (elements := parse_list(stripped)) is not None:
        return elements
    if field_type.startswith("number"):
        return parse_number(stripped)
    if field_type.startswith("boolean"):
        return BOOLEANS.get(stripped.lower())
    return stripped


def convert_cells(cells: list[str | None], field_type: str) -> list[Any]:
    """Return `convert_cell` of each of `cells`, converting each distinct one once."""
    distinct = list(set(filter(None, cells)))
    values = parse_plain_numbers(distinct) if field_type == "number" else None
    converted: dict[str | None, Any] = dict(
        zip(distinct, values or [convert_cell(cell, field_type) for cell in distinct], strict=True)
    )
    return list(map(converted.get, cells))
