"""Finds a record's fields by name, and converts its id to a string."""

from collections.abc import Iterable
from typing import Any

from firth.corpus.options import MAX_ID_LENGTH
from firth.errors import InputError
from firth_store.formats.delimited.streaming import find_column

ABSENT = object()
_MAX_FIELDS_LISTED = 20


def get_field(record: Any, field: str) -> Any:
    """Return the value of `field`, in any letter case, or `ABSENT`. The name a.b also selects a nested field."""
    if not isinstance(record, dict):
        return ABSENT
    if field in record:
        return record[field]
    if (index := find_column(names := [name for name in record if isinstance(name, str)], field)) is not None:
        return record[names[index]]
    outer, _, inner = field.partition(".")
    return get_field(get_field(record, outer), inner) if inner else ABSENT


def find_top_level_name(names: list[str], field: str) -> str | None:
    """Return the one of `names` that is `field` or contains it as a nested field, or None."""
    indexes = (find_column(names, name) for name in (field, field.partition(".")[0]))
    return next((names[index] for index in indexes if index is not None), None)


def is_path_component(key: str, fields: Iterable[str | None]) -> bool:
    """Return whether `key`, at any depth of a record, may lead to one of `fields`."""
    return any(f".{key.strip()}.".casefold() in f".{field}.".casefold() for field in fields)


def format_field_names(names: Iterable[object]) -> str:
    """Return a bounded list of quoted names, for a message."""
    quoted = [repr(str(name)[:40]) for name in names]
    return ", ".join(quoted[:_MAX_FIELDS_LISTED] + (["..."] if len(quoted) > _MAX_FIELDS_LISTED else []))


def format_id(value: object, location: str) -> str | None:
    """Convert an id to a string, or to None if it is missing. pandas writes 7 as 7.0, and a missing value as NaN.

    Raises:
        InputError: The id is too long, or is neither text nor a number. The message starts with `location`.
    """
    if isinstance(value, bool | list | dict | bytes):
        raise InputError(
            f"{location}: the id is a {type(value).__name__}, expected text or a number. Set `id_field` to another "
            "field; a.b selects a nested field."
        )
    if value is None or value != value:
        return None
    text = str(int(value) if isinstance(value, float) and value.is_integer() else value).strip()
    if len(text) > MAX_ID_LENGTH:
        raise InputError(f"{location}: the id has {len(text):,} characters, over {MAX_ID_LENGTH:,}. Check `id_field`.")
    return text or None
