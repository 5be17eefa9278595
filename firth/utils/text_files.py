"""Readers of text, JSON and TOML files that fit in memory."""

import json
import sys
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any

from firth.errors import InputError
from firth.utils.files import get_uncompressed_suffix, open_text_file, resolve_encoding, translate_read_errors

MAX_CHARACTERS = 50_000_000
_DEFAULT_ENCODING = ContextVar("default_encoding", default=("utf-8", "`encoding`, if the function takes it"))


@contextmanager
def use_encoding(encoding: str, option_name: str) -> Iterator[None]:
    """Set the default encoding of `read_text` inside the block. Decoding errors suggest `option_name`."""
    token = _DEFAULT_ENCODING.set((resolve_encoding(encoding), option_name))
    try:
        yield
    finally:
        _DEFAULT_ENCODING.reset(token)


def get_default_encoding() -> str:
    """Return the encoding that `use_encoding` set, or UTF-8."""
    return _DEFAULT_ENCODING.get()[0]


def read_text(path: Path, encoding: str | None = None, remedy: str | None = None) -> str:
    """Return the decompressed and decoded content of a file.

    Args:
        path: The file, or `-` for standard input.
        encoding: The encoding, which a byte order mark overrides. The default is that of `use_encoding`, or UTF-8.
        remedy: The advice in the message of a decoding error.

    Raises:
        InputError: The file cannot be read or decoded, contains NUL bytes, or exceeds `MAX_CHARACTERS`.
    """
    default_encoding, option_name = _DEFAULT_ENCODING.get()
    remedy = remedy or f"Save it as UTF-8, or name its encoding with {option_name}."
    with (
        translate_read_errors(path),
        sys.stdin.buffer if str(path) == "-" else path.open("rb") as raw,
        open_text_file(path, raw, resolve_encoding(encoding or default_encoding), remedy) as file,
    ):
        text = file.read(MAX_CHARACTERS + 1)
    if len(text) > MAX_CHARACTERS:
        raise InputError(f"{path} exceeds the limit of {MAX_CHARACTERS:,} characters for a list or a table.")
    if "\0" in text:
        raise InputError(f"{path} contains NUL bytes: it is binary, or UTF-16 without a byte order mark. {remedy}")
    return text


def read_json_or_toml(path: Path, encoding: str | None = None, toml: bool = False) -> Any:
    """Parse a file as TOML if its suffix is `.toml` or `toml` is true, and otherwise as JSON.

    Both formats specify UTF-8, so that is the default `encoding`, regardless of `use_encoding`.

    Raises:
        InputError: The file is unreadable or malformed, or an object repeats a key with different values.
    """
    kind = "TOML" if toml or get_uncompressed_suffix(path) == ".toml" else "JSON"
    text = read_text(path, encoding) if encoding else read_text(path, "utf-8", "Save it as UTF-8.")
    try:
        return tomllib.loads(text) if kind == "TOML" else json.loads(text, object_pairs_hook=_build_object)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid {kind}: {error}. Expected JSON, or TOML in a .toml file.") from error


def _build_object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for key, value in pairs:
        if key in fields and fields[key] != value:
            raise ValueError(f"the key {key!r} is repeated with different values")
        fields[key] = value
    return fields


def is_json_or_toml(path: Path) -> bool:
    """Return whether the suffix of `path`, without any compression suffix, is `.json` or `.toml`."""
    return get_uncompressed_suffix(path) in (".json", ".toml")
