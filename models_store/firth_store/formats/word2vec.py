"""word2vec's binary format: a line "ROWS DIM", then each word, a space and its float32 numbers."""

import codecs
import re
from collections.abc import Iterable, Iterator
from io import BufferedReader
from typing import BinaryIO

import numpy as np
from numpy.typing import NDArray

from firth_store.formats.common import MAX_WORD_BYTES, SAMPLE_BYTES, FormatError, format_excerpt
from firth_store.formats.validation import check_dim, check_finite, make_row_count_error
from firth_store.formats.vector_file import VectorBlock, VectorFile
from firth_store.formats.word2vec_keys import KeyResolver

# Patterns for a run of text, up to its first space.
_UTF8_TEXT = rb"(?:[\x01-\x1f!-\x7f]|[\xc2-\xdf][\x80-\xbf]|[\xe0-\xef][\x80-\xbf]{2}|[\xf0-\xf4][\x80-\xbf]{3})*+"
_LEGACY_TEXT = rb"[\t\n\r!-\xff]*+"


def read_binary(stream: BufferedReader, encoding: str) -> VectorFile:
    """Read the header, and return a lazy reader for the records. The words stay in `encoding`."""
    row_count, dim = map(int, stream.readline().split())
    check_dim(dim)
    return VectorFile("word2vec-bin", _read_blocks(stream, row_count, dim, encoding))


class _RecordParser:
    """Splits a buffer into records.

    A key ends at its first space, unless more text and another space follow. `KeyResolver` decides those cases.
    """

    def __init__(self, dim: int, encoding: str) -> None:
        self._vector_bytes = 4 * dim
        text = _UTF8_TEXT if codecs.lookup(encoding).name == "utf-8" else _LEGACY_TEXT
        # Text that reaches the end of the buffer, perhaps inside a character, may continue in the next chunk.
        self._unambiguous_records = re.compile(rb"(?s)(?:[^ ]*+ (?!%b(?: |.{0,3}\Z)).{%d})*+" % (text, 4 * dim))
        self._record = re.compile(rb"(?s)([^ ]*+) .{%d}" % (4 * dim))
        self._resolver = KeyResolver(dim, encoding, re.compile(text + b" "))
        self.row_count = 0

    def parse_records(self, buffer: bytes, is_last: bool) -> tuple[VectorBlock, int]:
        """Return the complete records in `buffer`, and the offset after them."""
        keys: list[bytes] = []  # Each key includes the optional LF after the previous vector.
        offset = 0
        while True:
            run = self._unambiguous_records.match(buffer, offset)
            assert run is not None  # The pattern matches the empty string.
            run_keys = self._record.findall(buffer, offset, run.end())
            if self._resolver.needs_vectors():
                self._resolver.observe_vectors(self._gather_vectors(buffer, offset, run_keys))
            keys += run_keys
            offset = run.end()
            lacks_lookahead = not is_last and len(buffer) - offset < 2 * MAX_WORD_BYTES + self._vector_bytes
            if lacks_lookahead or not self._record.match(buffer, offset):
                break
            start = self._resolver.find_vector_start(buffer, offset, self.row_count + len(keys))
            keys.append(buffer[offset : start - 1])
            if self._resolver.needs_vectors():
                self._resolver.observe_vectors(self._gather_vectors(buffer, offset, keys[-1:]))
            offset = start + self._vector_bytes
        self.row_count += len(keys)
        words = [key.lstrip(b"\n") for key in keys]
        if b" " in b"".join(words):
            words = [word if word.strip(b" \n") else b"" for word in words]
        return (words, self._gather_vectors(buffer, 0, keys)), offset

    def _gather_vectors(self, buffer: bytes, offset: int, keys: list[bytes]) -> NDArray[np.float32]:
        """Copy the vectors of the consecutive records at `offset` that have these `keys`."""
        size = self._vector_bytes
        ends = offset + np.cumsum(np.fromiter(map(len, keys), np.int64, len(keys)) + 1 + size)
        windows = np.ndarray(max(0, len(buffer) - size + 1), f"V{size}", buffer, strides=1)  # one at every offset
        return windows[ends - size].view("<f4").reshape(len(keys), size // 4)


def _read_blocks(stream: BufferedReader, row_count: int, dim: int, encoding: str) -> Iterator[VectorBlock]:
    parser, buffer, is_last = _RecordParser(dim, encoding), b"", False
    while not is_last:
        chunk = stream.read(SAMPLE_BYTES)
        buffer, is_last, first_row = buffer + chunk, not chunk, parser.row_count
        (words, vectors), offset = parser.parse_records(buffer, is_last)
        buffer = buffer[offset:]
        # A wrong DIM or a missing byte shifts parts of vectors into the following keys.
        if _is_binary(b"".join(words)) or len(buffer) > 2 * MAX_WORD_BYTES + 4 * dim:
            row = next((row for row, word in enumerate(words) if _is_binary(word)), len(words))
            after = f" after {format_excerpt(words[row - 1])}" if row else ""
            raise FormatError(
                f"vector {first_row + row + 1:,}: found a line break or binary data where a word was expected"
                f"{after}. The file is damaged, or its vectors are not {dim} float32 numbers as the header declares."
            )
        if words:
            yield words, check_finite(words, vectors, first_row)
    if parser.row_count != row_count:
        raise make_row_count_error(row_count, parser.row_count)
    if buffer.strip():
        raise FormatError(
            f"found {len(buffer):,} more bytes after the last of {row_count:,} vectors. The file is damaged, "
            f"or its vectors are not {dim} float32 numbers as the header declares."
        )


def _is_binary(word: bytes) -> bool:
    return b"\n" in word or b"\0" in word


def write_binary(file: BinaryIO, blocks: Iterable[VectorBlock], row_count: int, dim: int) -> None:
    """Write `row_count` records with a newline after each vector, as the original word2vec tool does."""
    file.write(b"%d %d\n" % (row_count, dim))
    for words, vectors in blocks:
        packed = np.ascontiguousarray(vectors, "<f4").view(f"V{4 * dim}").ravel().tolist()
        file.write(b"".join(map(b"%b %b\n".__mod__, zip(words, packed, strict=True))))
