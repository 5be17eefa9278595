"""A streaming parser for JSON Lines, JSON arrays and concatenated (pretty-printed) JSON values.

The standard decoder parses each value that fits in the buffer. A larger one is divided into parts that fit.
"""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import Any

from firth.corpus.cursor import TextCursor
from firth_store.formats import chunked
from firth_store.formats.chunked import ChunkedList, ChunkedText, TextBuffer, check_record_size
from firth_store.formats.common import FormatError

_DECODER = json.JSONDecoder(strict=False)
_MAX_DEPTH = 32  # of containers that are larger than the buffer
_MAX_UNSELECTED_KEYS = 100
_ARRAY_OF_CONTAINERS = re.compile(r"\[\s*(?:null\s*,\s*)*+[\[{]")
_ESCAPE_LENGTH = len(r"\u0000")


class JsonReader(TextCursor):
    """Parses JSON records from a stream of text.

    Args:
        chunks: Consecutive parts of the text.
        is_selected: In an object that is larger than the buffer, only the keys that it accepts keep their values.
    """

    def __init__(self, chunks: Iterable[str], is_selected: Callable[[str], bool]) -> None:
        super().__init__(chunks, lookahead=chunked.CHUNK_CHARACTERS)
        self._is_selected = is_selected
        self._record_offset = self._record_line = 0

    def read_records(self, is_json_lines: bool) -> Iterator[tuple[int, Any]]:
        """Yield each record with its line number.

        The elements of a top-level array of objects or arrays are records. A top-level array of scalars is one
        record, a token list, unless it is the whole file and `is_json_lines` is False: then it is a list of texts.

        Raises:
            FormatError: The JSON is invalid, or a record is too large or too deeply nested.
        """
        may_list_texts = not is_json_lines
        try:
            while first := self.skip_whitespace():
                if first == "[" and _ARRAY_OF_CONTAINERS.match(self.buffer, self.index):
                    yield from (self._read_record() for _ in self._iterate_members("]"))
                elif first == "[" and may_list_texts and not self._is_followed_by_value():
                    yield from (self._read_record() for _ in self._iterate_members("]"))
                    if self.skip_whitespace():
                        raise self._create_error('Extra data after the array; for token lists, use `format="jsonl"`')
                else:
                    yield self._read_record()
                may_list_texts = False
        except json.JSONDecodeError as error:
            raise self._create_error(error.msg.removesuffix(" at").removesuffix(" starting")) from error

    def _create_error(self, cause: str) -> FormatError:
        line_number = self.get_line_number()
        start = f", in or after the record at line {self._record_line:,}" if 0 < self._record_line < line_number else ""
        return FormatError(
            f"line {line_number:,}: invalid JSON{start}: {cause} (found {self.buffer[self.index :][:20]!r}). Expected "
            'JSON Lines or a JSON array. If the file is truncated, replace it; if it is prose, use `format="text"`.'
        )

    def _is_followed_by_value(self) -> bool:
        with suppress(ValueError, RecursionError):
            return bool(self.buffer[_DECODER.raw_decode(self.buffer, self.index)[1] :].strip())
        return False

    def _read_record(self) -> tuple[int, Any]:
        self._record_offset, self._record_line = self.get_offset(), self.get_line_number()
        return self._record_line, self._read_value(0)

    def _check_record_size(self) -> None:
        check_record_size(self.get_offset() - self._record_offset, "line", self._record_line)

    def _read_value(self, depth: int) -> Any:
        try:
            value, self.index = _DECODER.raw_decode(self.buffer, self.index)
        except json.JSONDecodeError as error:
            first = self.buffer[self.index : self.index + 1]
            if self.is_exhausted or first not in ('"', "[", "{"):
                self.index = error.pos
                raise
        except (ValueError, RecursionError) as error:
            raise self._create_error("The value is too deeply nested, or a number is too long") from error
        else:
            return value
        # The value is either larger than the buffer or invalid. Parsing it in parts distinguishes the two.
        if depth > _MAX_DEPTH:
            raise self._create_error("The value is too deeply nested")
        if first == '"':
            return self._read_long_string()
        return self._read_long_array(depth + 1) if first == "[" else self._read_long_object(depth + 1)

    def _iterate_members(self, closing: str) -> Iterator[None]:
        """Yield with `index` at each member of the container that opens at `index`. The caller consumes it."""
        self.index += 1
        if self.skip_whitespace() != closing:
            yield
            while self.skip_whitespace() != closing:
                self._consume_delimiter(",")
                yield
        self.index += 1

    def _consume_delimiter(self, delimiter: str) -> None:
        if self.skip_whitespace() != delimiter:
            raise self._create_error(f"Expecting {delimiter!r} delimiter")
        self.index += 1
        self.skip_whitespace()

    def _read_long_string(self) -> str:
        text = TextBuffer()
        self.index += 1
        while True:
            self.fill_buffer()
            content = self.buffer[self.index :]
            if not self.is_exhausted and (last := content.rfind("\\", -_ESCAPE_LENGTH)) >= 0:
                preceding_backslashes = last - len(content[:last].rstrip("\\"))
                content = content[: last - preceding_backslashes % 2]  # The last escape may be incomplete.
            part, end = _DECODER.raw_decode(f'"{content}"')
            is_terminated, consumed = end < len(content) + 2, min(end - 1, len(content))
            if not is_terminated and self.is_exhausted:
                raise self._create_error("Unterminated string")
            if not is_terminated and "\ud800" <= part[-1:] <= "\udbff":  # Keep a surrogate pair together.
                part, consumed = part[:-1], consumed - _ESCAPE_LENGTH
            text.append(part)
            self.index += consumed
            self._check_record_size()
            if is_terminated:
                return text.build_text()

    def _read_long_object(self, depth: int) -> dict[str, Any]:
        members: dict[str, Any] = {}
        for _ in self._iterate_members("}"):
            if not self.buffer.startswith('"', self.index):
                raise self._create_error("Expecting property name enclosed in double quotes")
            key = self._read_value(depth)
            self._consume_delimiter(":")
            value = self._read_value(depth)
            self._check_record_size()
            if self._is_selected(key):
                members[key] = value
            elif len(members) < _MAX_UNSELECTED_KEYS:  # Error messages list the keys.
                members[key[:100]] = None
        return members

    def _read_long_array(self, depth: int) -> list[Any]:
        batches: list[bytes | list[Any]] = []  # stored as JSON, except for an element that is itself chunked
        elements: list[Any] = []
        batch_end_offset = 0
        for _ in self._iterate_members("]"):
            if self.get_offset() >= batch_end_offset:
                batches.append(json.dumps(elements).encode())
                elements = []
                self._check_record_size()
                if batch := self._read_batch():
                    batches.append(batch)
                    continue
                batch_end_offset = self.get_offset() + chunked.CHUNK_CHARACTERS // 4
            if isinstance(value := self._read_value(depth), ChunkedText | ChunkedList):
                batches += [json.dumps(elements).encode(), [value]]
                elements = []
            else:
                elements.append(value)
        batches.append(elements)
        return ChunkedList(_DECODER.decode(batch.decode()) if isinstance(batch, bytes) else batch for batch in batches)

    def _read_batch(self) -> bytes | None:
        """Consume array elements up to a distant comma. They parse only if that comma separates two elements."""
        comma_index = self.buffer.rfind(",", self.index, self.index + chunked.CHUNK_CHARACTERS // 4)
        if comma_index > self.index:
            with suppress(ValueError, RecursionError):
                _DECODER.decode(batch := f"[{self.buffer[self.index : comma_index]}]")
                self.index = comma_index
                return batch.encode()
        return None
