"""Finds a corpus's files, and opens each with its format, decompression, encoding and checksum."""

import hashlib
import io
import os
import re
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from itertools import chain
from pathlib import Path
from typing import IO, Any, BinaryIO, NamedTuple

from firth.corpus.detection import PARQUET_SIGNATURE, detect_format, get_format_by_suffix
from firth.corpus.options import CorpusFormat
from firth.errors import InputError
from firth.utils.files import (
    format_file_name,
    format_path,
    get_uncompressed_suffix,
    open_text_file,
    resolve_encoding,
    translate_read_errors,
)
from firth_store.formats.chunked import CHUNK_CHARACTERS
from firth_store.manifest import SourceFile

STANDARD_INPUT = Path("-")
_MAX_LISTED_SOURCES = 1_000  # A document corpus with more files records them as one combined source.
_MAX_LEADING_NULS = 3  # in the first 100 characters. Scraped records have an occasional NUL, and UTF-16 has dozens.
_ENCODING_REMEDY = 'Set the encoding, such as `encoding="cp1252"` or `encoding="utf-16"`, or unpack or omit the file.'
_ARCHIVES = {".zip", ".tar", ".tgz", ".7z", ".rar"}
_SYSTEM_FILES = {"Thumbs.db", "desktop.ini", "__MACOSX"}
_CONTROL = re.compile(r"[\0-\x08\x0e-\x19]")


def find_files(paths: Sequence[Path], store: Path) -> list[Path]:
    """Expand directories recursively, in sorted order.

    Within directories, hidden files, system files, the store and files that were already found are skipped.

    Args:
        paths: Files, directories, or `STANDARD_INPUT`.
        store: The root directory of the store.

    Raises:
        InputError: A path does not exist, a file is an archive, or there are no files.
    """
    files: list[Path] = []
    seen = {store.resolve(), *(path.resolve() for path in paths if not path.is_dir())}
    for path in paths:
        if path != STANDARD_INPUT and not path.exists():
            raise InputError(f"{path} does not exist. Pass a text file or a directory.")
        files += _walk_directory(path, seen) if path.is_dir() else [path]
    if not files:
        raise InputError(f"Found no files in {', '.join(map(str, paths))}. Pass a text file or a non-empty directory.")
    if archive := next((file for file in files if get_uncompressed_suffix(file) in _ARCHIVES), None):
        raise InputError(f"{archive} is an archive. Unpack it and pass the directory.")
    return files


def _walk_directory(directory: Path, seen: set[Path]) -> Iterator[Path]:
    for path in sorted(directory.iterdir()):
        if path.name.startswith(".") or path.name in _SYSTEM_FILES or (real_path := path.resolve()) in seen:
            continue
        seen.add(real_path)
        yield from _walk_directory(path, seen) if path.is_dir() else [path]


class _ChecksumReader(io.RawIOBase):
    """Checksums and counts bytes as they are read, so that a file or a pipe is read only once."""

    def __init__(self, file: BinaryIO, on_read: Callable[[int], object]) -> None:
        self._file, self._on_read = file, on_read
        self.checksum, self.size = hashlib.sha256(), 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        size: int = self._file.readinto(buffer)  # type: ignore[attr-defined]
        self.checksum.update(buffer[:size])
        self.size += size
        self._on_read(size)
        return size


class CorpusFile(NamedTuple):
    """An open file. Read either `chunks` or, for Parquet, `open_seekable`."""

    path: Path
    format: CorpusFormat
    file: BinaryIO
    stream: BinaryIO  # reads from `file`, and updates the checksum
    chunks: Iterator[str]  # reads from `stream`, and decompresses and decodes it

    @contextmanager
    def open_seekable(self, scratch_directory: Path) -> Iterator[IO[bytes]]:
        """Checksum the file in a sequential pass, and yield it, or a temporary copy if it is a pipe."""
        with tempfile.TemporaryFile(dir=scratch_directory) as copy:
            while data := self.stream.read(1 << 20):
                copy.write(b"" if self.file.seekable() else data)
            yield self.file if self.file.seekable() else copy


class FileOpener:
    """Opens the files of a corpus once, in order.

    Args:
        format: The format of every file, or None to detect each file's.
        encoding: The text encoding. A byte order mark overrides it.
        column: The name that identifies a table's header.
        on_read: Called with the number of bytes after each read.
        chunk_characters: The length of the decoded chunks.

    Attributes:
        sources: The name, size and checksum of each file that has been read to its end.
    """

    def __init__(
        self,
        format: CorpusFormat | None,
        encoding: str,
        column: str,
        on_read: Callable[[int], object],
        chunk_characters: int = CHUNK_CHARACTERS,
    ) -> None:
        self._format, self._encoding, self._column = format, resolve_encoding(encoding), column
        self._on_read, self._chunk_characters = on_read, chunk_characters
        self.sources: list[SourceFile] = []

    def open_files(self, paths: Sequence[Path]) -> Iterator[CorpusFile]:
        """Yield each file, which stays open until the next one is requested."""
        for path in paths:
            with nullcontext(sys.stdin.buffer) if path == STANDARD_INPUT else path.open("rb") as file:
                reader = _ChecksumReader(file, self._on_read)
                stream = io.BufferedReader(reader, 1 << 20)
                format = self._format or get_format_by_suffix(path)
                chunks = self._read_chunks(path, stream)
                with translate_read_errors(path):
                    if format is None and stream.peek().startswith(PARQUET_SIGNATURE):
                        format = "parquet"
                    elif format is None:
                        first = next(chunks, "")
                        format, chunks = detect_format(path, first, self._column), chain([first], chunks)
                yield CorpusFile(path, format, file, stream, _check_text(path, chunks) if format == "text" else chunks)
            checksum = reader.checksum.hexdigest()
            self.sources.append(SourceFile(name=format_file_name(path), size=reader.size, sha256=checksum))

    def combine_sources(self) -> None:
        """Replace very many `sources` by one, to keep the manifest small, because every `open` parses it."""
        if len(self.sources) > _MAX_LISTED_SOURCES:
            checksum = hashlib.sha256("".join(source.sha256 or "" for source in self.sources).encode()).hexdigest()
            size = sum(source.size or 0 for source in self.sources)
            self.sources = [SourceFile(name=f"{len(self.sources):,} files", size=size, sha256=checksum)]

    def _read_chunks(self, path: Path, stream: BinaryIO) -> Iterator[str]:
        with open_text_file(path, stream, self._encoding, _ENCODING_REMEDY) as text:
            first = text.read(self._chunk_characters)
            if first.count("\0", 0, 100) > _MAX_LEADING_NULS:
                raise _create_binary_error(path)
            yield first
            yield from iter(lambda: text.read(self._chunk_characters), "")


class PathIds:
    """Generates ids from the paths of `files`, relative to the deepest directory that contains all of them."""

    def __init__(self, files: Sequence[Path]) -> None:
        self._root = Path(os.path.commonpath([Path(os.path.abspath(file)).parent for file in files]))  # noqa: PTH100
        self.has_multiple_files = len(files) > 1

    def get_file_id(self, path: Path) -> str:
        """Return the id of a file that is one document."""
        return format_path(Path(os.path.relpath(path, self._root))).replace(os.sep, "/")

    def get_prefix(self, path: Path) -> str:
        """Return the text that precedes the number of a line or record in its id."""
        return f"{self.get_file_id(path)}:" if self.has_multiple_files else ""


def _check_text(path: Path, chunks: Iterator[str]) -> Iterator[str]:
    for chunk in chunks:
        if "\0" in chunk or len(_CONTROL.findall(chunk, 0, 1000)) > 50:
            raise _create_binary_error(path)
        yield chunk


def _create_binary_error(path: Path) -> InputError:
    return InputError(f"{path} has NUL or control bytes: it is binary, an archive or UTF-16. {_ENCODING_REMEDY}")
