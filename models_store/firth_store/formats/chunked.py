"""Strings and lists that are too large to hold as one Python object.

One emoji makes a `str` take 4 bytes per character, and a list takes about 60 bytes for each short string. So an
oversized value is represented by its first chunk, with the other chunks stored as UTF-8 or read on demand.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, pairwise
from typing import Any, Self

from firth_store.formats.common import FormatError

CHUNK_CHARACTERS = 1 << 20
MAX_RECORD_CHARACTERS = 256 << 20


class ChunkedText(str):
    """A long text. Its `str` value is only a prefix: use `iterate_chunks` to get all of it."""

    tail: Iterable[str]

    def __new__(cls, head: str, tail: Iterable[str]) -> Self:
        text = super().__new__(cls, head)
        text.tail = tail
        return text

    def isspace(self) -> bool:
        """False, so that callers do not skip the text because of a blank prefix."""
        return False


class ChunkedList(list[Any]):
    """A long list. Its `list` value is only a prefix: use `iterate_batches` to get all of it, once."""

    def __init__(self, batches: Iterable[list[Any]]) -> None:
        self.tail = filter(None, batches)
        super().__init__(next(self.tail, ()))


def iterate_chunks(text: str) -> Iterable[str]:
    """Return all chunks of `text`, which is a `ChunkedText` or a plain string."""
    return chain([str(text)], text.tail) if isinstance(text, ChunkedText) else (text,)


def iterate_batches(values: list[Any]) -> Iterable[list[Any]]:
    """Return all batches of `values`, which is a `ChunkedList` or a plain list."""
    return chain([values[:]], values.tail) if isinstance(values, ChunkedList) else (values,)


def map_chunks(transform: Callable[[str], str], text: str) -> str:
    """Apply `transform` to a plain string, or lazily to each chunk of a `ChunkedText`."""
    if isinstance(text, ChunkedText):
        return ChunkedText(transform(str(text)), map(transform, text.tail))
    return transform(text)


class TextBuffer:
    """Accumulates a text in about as many bytes as its UTF-8 encoding. Iteration yields its chunks."""

    def __init__(self) -> None:
        self.character_count = 0
        self._encoded = bytearray()  # One allocation: a list of chunks fragments the heap, and triples the memory.
        self._offsets = [0]
        self._pending: list[str] = []
        self._pending_size = 0

    def append(self, text: str) -> None:
        """Add `text` to the end of the buffer."""
        self._pending.append(text)
        self._pending_size += len(text)
        self.character_count += len(text)
        if self._pending_size >= CHUNK_CHARACTERS:
            self._encoded += "".join(self._pending).encode(errors="surrogatepass")
            self._offsets.append(len(self._encoded))
            self._pending, self._pending_size = [], 0

    def __iter__(self) -> Iterator[str]:
        for start, end in pairwise(self._offsets):
            yield self._encoded[start:end].decode(errors="surrogatepass")
        if self._pending_size:
            yield "".join(self._pending)

    def build_text(self) -> str:
        """Return the text, as a `ChunkedText` with a reusable tail if it is long. This consumes the buffer."""
        if not self._encoded:
            return "".join(self._pending)
        head = next(iter(self))
        del self._offsets[0]
        return ChunkedText(head, self)


def check_record_size(character_count: int, unit: str, number: int) -> None:
    """Raise `FormatError` if a record is too long. `unit` and `number` locate it, as in "line 7"."""
    if character_count > MAX_RECORD_CHARACTERS:
        raise FormatError(
            f"{unit} {number:,}: the record has over {MAX_RECORD_CHARACTERS:,} characters. Split that record."
        )


def split_lines(chunks: Iterable[str], as_records: bool = False) -> Iterator[str]:
    """Yield the lines of `chunks`. A long line is a `ChunkedText`, whose tail is valid until the next line.

    With `as_records`, lines keep their terminators, tails are stored, and `MAX_RECORD_CHARACTERS` applies.
    """
    source, buffer, line_count = iter(chunks), "", 0

    def read_tail() -> Iterator[str]:
        nonlocal buffer
        for chunk in source:
            part, newline, buffer = chunk.partition("\n")
            yield part + newline if as_records else part
            if newline:
                return

    while True:
        *lines, buffer = buffer.split("\n")
        yield from [line + "\n" for line in lines] if as_records else lines
        line_count += len(lines)
        if len(buffer) > CHUNK_CHARACTERS:
            head, buffer, tail, stored = buffer, "", read_tail(), TextBuffer()
            line_count += 1
            for part in tail if as_records else ():
                stored.append(part)
                check_record_size(len(head) + stored.character_count, "line", line_count)
            yield ChunkedText(head, stored if as_records else tail)
            deque(tail, 0)
        elif (chunk := next(source, None)) is not None:
            buffer += chunk
        else:
            break
    if buffer:
        yield buffer
