"""Decoding of users' text files. A UTF-8 or UTF-16 byte order mark takes precedence over the named encoding."""

import codecs
import io
from typing import Any, BinaryIO

import webencodings

from firth_store.formats.common import SAMPLE_BYTES

_CHUNK_BYTES = 1 << 16


class _Utf8Transcoder(io.RawIOBase):
    """A raw stream that decodes `source` and re-encodes it as UTF-8."""

    def __init__(self, source: BinaryIO, encoding: str, errors: str) -> None:
        codec = codecs.lookup(encoding)
        chunks = iter(lambda: source.read(_CHUNK_BYTES), b"")
        if codec.name.startswith("utf-32"):  # Its little-endian byte order mark starts with UTF-16's.
            self._texts = codecs.iterdecode(chunks, encoding, errors)
        else:
            self._texts, _ = webencodings.iter_decode(chunks, webencodings.Encoding(codec.name, codec), errors)
        self._errors = errors
        self._pending = memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if not self._pending:
            self._pending = memoryview(next(self._texts, "").encode(errors=self._errors))
        size = min(len(buffer), len(self._pending))
        buffer[:size], self._pending = self._pending[:size], self._pending[size:]
        return size


def transcode_to_utf8(source: BinaryIO, encoding: str = "utf-8", errors: str = "strict") -> io.BufferedReader:
    """Return `source` as a stream of UTF-8 without a byte order mark.

    With `errors="surrogateescape"`, invalid UTF-8 passes through unchanged; otherwise it raises `UnicodeDecodeError`.
    """
    return io.BufferedReader(_Utf8Transcoder(source, encoding, errors), SAMPLE_BYTES)


def open_text(source: BinaryIO, encoding: str = "utf-8") -> io.TextIOWrapper:
    """Return `source` as text with universal newlines."""
    return io.TextIOWrapper(transcode_to_utf8(source, encoding), "utf-8")
