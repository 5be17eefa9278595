"""Parsing and validation of model names, aliases and REFs.

Names and aliases become path components, so their patterns exclude separators and leading dots.
"""

import re
from collections.abc import Collection
from typing import NamedTuple

from firth_store.errors import ConflictError, InputError

LATEST_SELECTOR = "latest"
DEFAULT_ALIAS = "prod"

NAME_PATTERN = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,63}")
ALIAS_PATTERN = re.compile(r"[A-Za-z][A-Za-z0-9._-]{0,63}")
VERSION_NUMBER_PATTERN = re.compile(r"[1-9][0-9]{0,8}")


class ParsedRef(NamedTuple):
    """A REF of the form NAME or NAME@SELECTOR.

    Attributes:
        name: The model's name.
        selector: The text after "@", or None for a bare name.
        number: The selector as a version number, if it is one.
        alias: The selector, if it is neither a number nor "latest".
    """

    name: str
    selector: str | None
    number: int | None
    alias: str | None

    def __str__(self) -> str:
        return f"{self.name}@{self.selector}" if self.selector else self.name


class VersionId(NamedTuple):
    """The name and number that identify a version in a store."""

    name: str
    number: int

    @property
    def ref(self) -> str:
        """The pinned REF, such as "wiki@3"."""
        return f"{self.name}@{self.number}"


def check_name(name: str) -> str:
    """Return `name`, or raise `InputError` if it is not a valid model name."""
    if not NAME_PATTERN.fullmatch(name):
        raise InputError(
            f"{name[:80]!r} is not a model name. Use 1 to 64 ASCII letters, digits, '.', '_' or '-', "
            "starting with a letter or digit."
        )
    return name


def check_alias(alias: str) -> str:
    """Return `alias`, or raise `InputError` if it is not a valid alias."""
    if not ALIAS_PATTERN.fullmatch(alias) or alias.lower() == LATEST_SELECTOR:
        raise InputError(
            f"{alias[:80]!r} cannot be an alias. Use 1 to 64 ASCII letters, digits, '.', '_' or '-', "
            f"starting with a letter; {LATEST_SELECTOR!r} is reserved for the newest version."
        )
    return alias


def find_case_conflict(spelling: str, existing: Collection[str]) -> str | None:
    """Return the entry that differs from `spelling` only in letter case, unless `spelling` is itself an entry.

    On a case-insensitive file system both would be the same path.
    """
    if spelling in existing:
        return None
    folded = spelling.lower()
    return next((entry for entry in existing if entry.lower() == folded), None)


def check_case_conflict(spelling: str, existing: Collection[str], kind: str, location: str) -> None:
    """Raise `ConflictError` if `spelling` differs only in letter case from an entry of `existing`.

    Args:
        spelling: The new name or alias.
        existing: The names or aliases in use.
        kind: "name" or "alias", for the message.
        location: Where `existing` is, such as "in this store", for the message.
    """
    if conflict := find_case_conflict(spelling, existing):
        raise ConflictError(
            f"The {kind} {spelling!r} differs only in letter case from {conflict!r} {location}, and case-insensitive "
            f"file systems cannot tell them apart. Use {conflict!r} or a different {kind}."
        )


def parse_alias_target(alias_text: str) -> int:
    """Return the version number in the text of an alias file, or 0 if the file is damaged."""
    return int(text) if VERSION_NUMBER_PATTERN.fullmatch(text := alias_text.strip()) else 0


def parse_ref(ref: str) -> ParsedRef:
    """Split `ref` into its name and selector, or raise `InputError` if it is malformed."""
    if not isinstance(ref, str):
        raise InputError(f"Found a {type(ref).__name__}, expected a REF such as 'wiki@3'. Pass a directory as `store`.")
    name, separator, selector = ref.partition("@")
    number = int(selector) if VERSION_NUMBER_PATTERN.fullmatch(selector) else None
    if separator and not (number or ALIAS_PATTERN.fullmatch(selector)):
        raise InputError(f"{ref[:80]!r} is not a REF. Write NAME, NAME@3, NAME@latest or NAME@ALIAS.")
    alias = selector if separator and not number and selector != LATEST_SELECTOR else None
    return ParsedRef(check_name(name), selector or None, number, alias)
