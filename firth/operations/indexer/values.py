"""Converts a raw field to a record's id, text or vector."""

from numbers import Real
from typing import Any

import numpy as np
import orjson
from numpy.typing import NDArray

from firth.corpus.fields import format_id
from firth.errors import InputError
from firth.text.tokenizer import is_unicode
from firth_store.collection import MAX_DIM
from firth_store.formats.chunked import ChunkedList, ChunkedText, iterate_batches, iterate_chunks

_MAX_EXACT_FLOAT = 2**53


def expand_value(value: Any) -> Any:
    """Return a value that the readers hold in chunks as a plain string or list."""
    if type(value) is ChunkedText:
        return "".join(iterate_chunks(value))
    if type(value) is ChunkedList:
        return [expand_value(element) for batch in iterate_batches(value) for element in batch]
    return value


def convert_id(value: Any, location: str) -> str | None:
    """Return the id as a string, or None if it is missing. Raise InputError, starting with `location`, if invalid."""
    value = value.tolist() if isinstance(value, np.generic | np.ndarray) else value
    if isinstance(value, float) and abs(value) >= _MAX_EXACT_FLOAT:
        raise InputError(f"{location}: the id {value!r} is a float that has lost digits. Save the ids as text.")
    if (record_id := format_id(value, location)) and not is_unicode(record_id):
        raise InputError(f"{location}: the id {record_id[:80]!r} is not valid Unicode. Remove its lone surrogate.")
    return record_id


def convert_text(value: Any) -> str:
    """Return a text field's value as a string, which is empty if it is missing. A list's elements are joined.

    Raises:
        ValueError: The value is not a string, a number or a flat list of those.
    """
    value = value.tolist() if isinstance(value, np.generic | np.ndarray) else expand_value(value)
    if isinstance(value, list | tuple):
        return " ".join(filter(None, map(_convert_scalar, value)))
    return _convert_scalar(value)


def _convert_scalar(value: Any) -> str:
    if isinstance(value, str):
        return str.encode(expand_value(value), errors="replace").decode()  # A lone surrogate becomes "?".
    if value is None or (isinstance(value, float) and value != value):
        return ""
    if isinstance(value, bool) or not isinstance(value, Real):
        raise ValueError(f"has type {type(value).__name__}, expected text. Use a.b to select a nested field.")
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def convert_vector(value: Any, dim: int | None) -> NDArray[np.float64]:
    """Return a list or array of numbers, or its text from a delimited file, as a unit vector.

    Raises:
        ValueError: The value is not a non-zero vector of finite numbers, or its length is not `dim`.
    """
    if isinstance(value := expand_value(value), str):
        value = _parse_vector(value)
    if value is None:
        raise ValueError("is missing. Give every record a vector.")
    try:
        vector = np.asarray(value)
    except ValueError:  # It has nested lists of different lengths.
        vector = np.asarray(None)
    if vector.ndim != 1 or vector.dtype.kind not in "fiu" or (type(value) is list and bool in map(type, value)):
        raise ValueError(f"is {value!r:.60}, expected a flat list of numbers.")
    if len(vector) != dim and (dim or not 0 < len(vector) <= MAX_DIM):
        expected = f"{dim:,} like the other records'" if dim else f"1 to {MAX_DIM:,}"
        raise ValueError(f"has {len(vector):,} numbers, expected {expected}.")
    if not 0 < (largest := np.abs(scaled := vector.astype(np.float64)).max()) < np.inf:
        problem = "is all zeros, so it has no cosine" if largest == 0 else "has a number that is NaN or infinite"
        raise ValueError(f"{problem}. Remove the record, or compute its vector again.")
    scaled /= largest  # The norm can then neither overflow nor underflow.
    scaled /= np.sqrt(scaled.dot(scaled))
    return scaled


def _parse_vector(cell: str) -> Any:
    """Parse JSON's syntax, PostgreSQL's {1,2}, or NumPy's [1. 2.]. Return other text unchanged."""
    try:
        return orjson.loads(cell)
    except ValueError:
        if "..." in cell:
            raise ValueError(
                "was abbreviated with '...' when it was saved. Save it as a list, or in Parquet."
            ) from None
    try:
        return [*map(float, cell.strip().strip("[](){}").replace(",", " ").split())] or None
    except ValueError:
        return cell
