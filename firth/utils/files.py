"""Opening users' files, which may be compressed, and reporting errors in reading them."""

import bz2
import codecs
import errno
import gzip
import io
import lzma
import os
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO, TextIO

from firth_store.errors import InputError
from firth_store.formats.common import SAMPLE_BYTES, FormatError
from firth_store.formats.decoding import open_text

StrPath = str | os.PathLike[str]

_COMPRESSION_OPENERS: dict[str, Callable[..., Any]] = {
    ".gz": lambda raw, mode: gzip.GzipFile("", mode, 6, raw),  # "" keeps the temporary file's name out of the header.
    ".bz2": bz2.open,
    ".xz": lzma.open,
}
_READ_ERRORS = (OSError, EOFError, UnicodeError, lzma.LZMAError, zlib.error, zipfile.BadZipFile, tarfile.TarError)


def format_path(path: Path) -> str:
    """Return `path` as valid Unicode for JSON or a terminal. Undecodable bytes become U+FFFD."""
    return os.fsencode(path).decode(errors="replace")


def format_file_name(path: Path) -> str:
    """Return the last component of `path` as valid Unicode."""
    return format_path(Path(path.name))


def get_uncompressed_name(path: Path) -> str:
    """Return the file name without its compression suffix: "a.vec" for "a.vec.gz"."""
    return path.stem if path.suffix.lower() in _COMPRESSION_OPENERS else path.name


def get_uncompressed_suffix(path: Path) -> str:
    """Return the lower-case suffix before any compression suffix: ".vec" for "a.VEC.gz"."""
    return Path(get_uncompressed_name(path)).suffix.lower()


def wrap_compression(path: Path, raw: BinaryIO, mode: str) -> BinaryIO:
    """Wrap `raw` in the codec that the suffix of `path` implies, if any. `mode` is "rb" or "wb"."""
    opener = _COMPRESSION_OPENERS.get(path.suffix.lower())
    return opener(raw, mode) if opener else raw


def open_buffered(path: Path, raw: BinaryIO) -> io.BufferedReader:
    """Return the decompressed content of `raw`, with a buffer large enough to detect its format with `peek`."""
    return io.BufferedReader(wrap_compression(path, raw, "rb"), SAMPLE_BYTES)  # type: ignore[arg-type]


def resolve_encoding(encoding: str) -> str:
    """Return the codec name for reading `encoding`. For UTF-8 that is the codec that drops a byte order mark.

    Raises:
        InputError: `encoding` is not a known text encoding.
    """
    try:
        "".encode(encoding)
    except (LookupError, ValueError) as error:
        raise InputError(f"Unknown encoding {encoding!r}. Use a name such as utf-8, utf-16 or cp1252.") from error
    return "utf-8-sig" if codecs.lookup(encoding).name == "utf-8" else encoding


@contextmanager
def translate_read_errors(path: StrPath) -> Iterator[None]:
    """Convert read, decompression and format errors inside the block to an `InputError` that names `path`."""
    try:
        yield
    except FormatError as error:
        raise InputError(f"{path}: {error}") from error
    except _READ_ERRORS as error:
        if getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):  # These are write errors.
            raise
        if isinstance(error, OSError) and error.strerror:
            raise InputError(f"Cannot read {path}: {error.strerror}. Check the path and its permissions.") from error
        raise InputError(f"Cannot read {path}: {error}. If it is truncated or misnamed, download it again.") from error


@contextmanager
def open_text_file(path: Path, raw: BinaryIO, encoding: str, remedy: str) -> Iterator[TextIO]:
    """Yield a file's decompressed and decoded text.

    Args:
        path: The file's path, which selects the decompression and appears in error messages.
        raw: The open binary file.
        encoding: The encoding. A byte order mark overrides it.
        remedy: A sentence to append to the message of a decoding error.

    Raises:
        InputError: Reading or decoding fails inside the block.
    """
    with translate_read_errors(path):
        try:
            with wrap_compression(path, raw, "rb") as source, open_text(source, encoding) as text:
                yield text
        except UnicodeDecodeError as error:
            excerpt = error.object[max(0, error.start - 20) : error.end + 20]
            codec_name = encoding if error.encoding == "charmap" else error.encoding
            raise InputError(
                f"{path} is not {codec_name.upper()} text: it is binary or in another encoding "
                f"(found {excerpt!r}). {remedy}"
            ) from error
