"""Validates the arguments of `encode`. The client imports this module, so it must not import NumPy."""

from collections.abc import Iterable, Mapping, Set
from numbers import Integral

from firth.core.requests import Weighting, WeightingName
from firth.errors import InputError, check_choice

_is_ascii = str.isascii


def to_text_list(texts: Iterable[str]) -> list[str]:
    """Return `texts` as a list of valid Unicode strings. A lone surrogate, which JSON can encode, becomes "?".

    Raises:
        InputError: `texts` is not an ordered, one-dimensional collection of strings.
    """
    items = texts if type(texts) is list else _collect_items(texts)
    try:
        return [text if _is_ascii(text) else _replace_surrogates(text) for text in items]
    except TypeError:
        index, item = next((index, item) for index, item in enumerate(items) if not isinstance(item, str))
    remedy = "Decode it first." if isinstance(item, bytes) else 'Convert it, or replace a missing value with "".'
    raise InputError(f"texts[{index}] is {item!r:.60} ({type(item).__name__}), expected a string. {remedy}")


def check_encode_options(weighting: Weighting, dimensions: int | None) -> None:
    """Raise `InputError` if `weighting` is not a known name, or `dimensions` is not a positive integer."""
    if weighting is not None:
        check_choice("`weighting`", weighting, WeightingName)
    if dimensions is not None and (type(dimensions) is bool or not isinstance(dimensions, Integral) or dimensions < 1):
        raise InputError(f"`dimensions` is {dimensions!r}, expected a positive integer.")


def _replace_surrogates(text: str) -> str:
    try:
        text.encode()
    except UnicodeEncodeError:
        return text.encode(errors="replace").decode()
    return text


def _collect_items(texts: Iterable[str]) -> list[str]:
    # Iterating over a DataFrame or a mapping would yield its keys, and a set has no order for the result's rows.
    if (ndim := getattr(texts, "ndim", 1)) != 1:
        raise InputError(f"`texts` has {ndim} dimensions, expected 1. Pass one column of strings.")
    if isinstance(texts, Mapping | Set | bytes | bytearray) or not isinstance(texts, Iterable):
        raise InputError(f"`texts` is of type {type(texts).__name__}, expected a string or a sequence of strings.")
    return list(texts.tolist() if hasattr(texts, "tolist") else texts)
