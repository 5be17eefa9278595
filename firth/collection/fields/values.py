"""Field types, and the conversion of Python values to JSON values and to sort keys.

A field's type is "number", "boolean", "date" or "string", with the suffix "[]" if it has lists. The id has type "id",
a text field has type "text", and a field without any value yet has type "null".
"""

import math
import re
from collections.abc import Sequence
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from enum import Enum
from itertools import repeat
from typing import Any, TypeAlias
from uuid import UUID

import numpy as np

from firth.utils.cache import memoize_by_word

# In order of preference, where the values fit several types.
SCALAR_TYPES = ("boolean", "number", "date", "string")
LIST_TYPES = tuple(f"{name}[]" for name in SCALAR_TYPES)
FIELD_TYPES = (*SCALAR_TYPES, *LIST_TYPES, "id", "text", "null")
INTEGER_RANGE = range(-(2**63), 2**64)  # the integers that orjson reads and writes exactly

# A complex number for numbers, booleans and dates, and bytes for strings.
SortKey: TypeAlias = complex | bytes

_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:[.,]\d+)?)?(?:Z| ?[+-]\d\d(?::?\d\d)?)?)?", re.ASCII)
_NAIVE_EPOCH = datetime(1970, 1, 1)
_UTC_EPOCH = _NAIVE_EPOCH.replace(tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)
_INCREMENT_TABLE = bytes([*range(1, 256), 255])  # UTF-8 never contains the byte 255.


class DateString(str):
    """The ISO 8601 form of a date object. Unlike a plain string, it fits only a field of type "date"."""


class UnsupportedValueError(ValueError):
    """A value cannot be stored. The message is a clause that describes the value, followed by the remedy."""


def get_element_type(field_type: str) -> str:
    """Return the type of a field's single values: "string" for "string[]", "id" and "text"."""
    return "string" if field_type in ("id", "text") else field_type.removesuffix("[]")


def normalize_value(value: Any, is_element: bool = False) -> Any:
    """Convert a Python, NumPy, pandas or Arrow value to None, a bool, an int, a float, a str or a list of those.

    Raises:
        UnsupportedValueError: The value has no such form.
    """
    if value is None or type(value) in (str, bool):
        return value
    if isinstance(value, Enum):
        return normalize_value(value.value, is_element)
    if isinstance(value, int):
        if int(value) not in INTEGER_RANGE:
            raise UnsupportedValueError("an integer of more than 64 bits. Convert the field to strings.")
        return int(value)
    if isinstance(value, float):
        if math.isinf(value):
            raise UnsupportedValueError(f"the value {value}, expected a finite number. Replace it with null.")
        return None if math.isnan(value) else float(value)
    if isinstance(value, list | tuple | set | frozenset):
        if is_element:
            raise UnsupportedValueError("a nested list, expected a list of single values. Flatten it.")
        elements = sorted(value, key=repr) if isinstance(value, set | frozenset) else value
        return [normalize_value(element, is_element=True) for element in elements]
    if type(value).__name__ in ("NAType", "NaTType"):  # pandas is not a dependency.
        return None
    if isinstance(value, date):
        return DateString(value.isoformat())
    if isinstance(value, str | UUID | time):
        return str(value)
    return normalize_value(_convert_to_builtin(value), is_element)


def _convert_to_builtin(value: Any) -> Any:
    if isinstance(value, Decimal):
        return int(value) if value.is_finite() and value == value.to_integral_value() else float(value)
    if isinstance(value, np.datetime64):
        converted = value.item()  # An int, if the unit is finer than microseconds or the year exceeds 9999.
        converted = value.astype("datetime64[us]").item() if isinstance(converted, int) else converted
        if not isinstance(converted, int):
            return converted
    elif isinstance(value, np.floating):
        return float(str(value))  # The shortest decimal, so that float32(0.1) equals the operand 0.1.
    elif isinstance(value, np.bool_ | np.integer) and not isinstance(value, np.timedelta64):
        return value.item()
    elif isinstance(value, np.ndarray):
        return list(value) if value.ndim else value[()]
    elif hasattr(value, "as_py"):
        return value.as_py()
    elif isinstance(value, dict):
        raise UnsupportedValueError("an object, expected a single value or a list. Select its members, as in a.b.")
    raise UnsupportedValueError(
        f"a value of type {type(value).__name__}, expected a string, number, boolean, date or list. Convert it."
    )


@memoize_by_word
def parse_date(text: str) -> int | None:
    """Return the microseconds since 1970 of an ISO 8601 date or datetime, or None for any other text.

    A date means midnight, and a time without an offset is in UTC.
    """
    if not _ISO_DATE.fullmatch(text):
        return None
    try:
        parsed = datetime.fromisoformat(text)
    except ValueError:
        return None
    return (parsed - (_UTC_EPOCH if parsed.tzinfo else _NAIVE_EPOCH)) // _MICROSECOND


def make_number_key(number: float) -> complex:
    """Return the nearest float64 as the real part, and its rounding error as the imaginary part.

    NumPy orders complex numbers lexicographically, so integers above 2**53 and floats compare exactly.
    """
    if isinstance(number, float):
        return complex(number)
    try:
        return complex(number, number - int(float(number)))
    except OverflowError:
        return complex(math.inf if number > 0 else -math.inf)


def make_string_key(text: str) -> bytes:
    """Return bytes that sort in code point order and contain no zero, which NumPy would strip as padding."""
    return text.encode("utf-8", "surrogatepass").translate(_INCREMENT_TABLE)


def make_string_keys(texts: Sequence[str]) -> list[bytes]:
    """Return `make_string_key` of each text, without a Python call for each."""
    try:
        return list(map(bytes.translate, map(str.encode, texts), repeat(_INCREMENT_TABLE)))
    except UnicodeEncodeError:
        return list(map(make_string_key, texts))
