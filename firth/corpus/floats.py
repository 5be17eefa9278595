"""Restores the decimal values of float32 columns, which table libraries widen: 19.99 becomes 19.989999771118164."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

# The names of the types in Arrow, pandas and Polars, which may be nested in a list or a struct.
_FLOAT32_TYPE, _FLOAT64_TYPE = re.compile(r"\bfloat(32)?\b(?!:)", re.I), re.compile(r"\b(double|float64)\b", re.I)
_MAX_LIST_LENGTH = 32  # A longer list is a vector, which is converted back to float32 anyway.


def restore_decimals(rows: Iterable[dict[str, Any]], column_types: Mapping[str, object]) -> Iterator[dict[str, Any]]:
    """Yield `rows`, with each value of a float32 column replaced by the shortest decimal that identifies it."""
    types = {name: str(column_type) for name, column_type in column_types.items()}
    names = [name for name, text in types.items() if _FLOAT32_TYPE.search(text) and not _FLOAT64_TYPE.search(text)]
    for row in rows:
        for name in names:
            row[name] = _shorten_value(row[name])
        yield row


def _shorten_value(value: Any) -> Any:
    if isinstance(value, float):
        return float(str(np.float32(value)))
    if isinstance(value, list) and len(value) <= _MAX_LIST_LENGTH:
        return [*map(_shorten_value, value)]
    return {key: _shorten_value(member) for key, member in value.items()} if isinstance(value, dict) else value
