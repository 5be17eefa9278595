"""A read position in a stream of text, for parsers that need bounded lookahead."""

import re
from collections.abc import Iterable

_NON_BLANK = re.compile(r"[^\s\ufeff]")  # Files joined by `cat` keep their byte order marks.


class TextCursor:
    """`buffer[index:]` is the unread text that is in memory. Parsers advance `index` themselves."""

    def __init__(self, chunks: Iterable[str], lookahead: int) -> None:
        self._lookahead = lookahead
        self.buffer, self.index = "", 0
        self.is_exhausted = False  # whether `buffer` reaches the end of the stream
        self._chunks = iter(chunks)
        self._buffer_offset = self._counted_index = 0
        self._line_number = 1

    def fill_buffer(self) -> None:
        """Read until `lookahead` characters are unread, or the stream ends. This may change `index`."""
        while len(self.buffer) - self.index < self._lookahead and not self.is_exhausted:
            chunk = next(self._chunks, None)
            self.is_exhausted = chunk is None
            self.get_line_number()
            self._buffer_offset += self.index
            self.buffer, self.index, self._counted_index = self.buffer[self.index :] + (chunk or ""), 0, 0

    def skip_whitespace(self) -> str:
        """Return the next character without consuming it, or "" at the end. The buffer is then filled."""
        while not (match := _NON_BLANK.search(self.buffer, self.index)):
            self.index = len(self.buffer)
            if self.is_exhausted:
                return ""
            self.fill_buffer()
        self.index = match.start()
        self.fill_buffer()
        return match[0]

    def get_offset(self) -> int:
        """Return the number of characters consumed since the start of the stream."""
        return self._buffer_offset + self.index

    def get_line_number(self) -> int:
        """Return the 1-based line number of the next unread character."""
        self._line_number += self.buffer.count("\n", self._counted_index, self.index)
        self._counted_index = self.index
        return self._line_number
