"""Text formats with a word and its numbers on each line: word2vec, GloVe, fastText's .vec, TSV and CSV."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from io import BufferedReader
from itertools import chain
from typing import BinaryIO

import numpy as np
import orjson
from numpy.typing import NDArray

from firth_store.formats.common import SAMPLE_BYTES, TRUNCATION_REMEDY, FormatError, TruncatedFileError, format_excerpt
from firth_store.formats.delimited.vectors import CellCountError
from firth_store.formats.text_dialect import ColumnLayout, find_layout
from firth_store.formats.validation import (
    check_word_count,
    make_count_error,
    make_non_finite_error,
    make_row_count_error,
)
from firth_store.formats.vector_file import VectorBlock, VectorFile, WordSource, to_float32

_CHUNK_BYTES = 1 << 18
_JSON_NUMBERS = b"0123456789.-+eE,"
_GLOVE_UNKNOWN_WORD = b"<unk>"  # Stanford's GloVe appends this row, and does not count it in its header.


def read_text_vectors(stream: BufferedReader, word_source: WordSource) -> VectorFile:
    """Detect the column layout of a text file, and start reading it.

    Args:
        stream: UTF-8 text without a byte order mark.
        word_source: Supplies the words if the file contains only numbers, as the Embedding Projector's does.

    Raises:
        FormatError: The file is not a table of vectors, or its columns are ambiguous.
    """
    head = stream.read(SAMPLE_BYTES)
    complete_lines = head.splitlines()[: -1 if stream.peek(1) else None]
    layout = find_layout(complete_lines or [head], word_source.read_associated_words)
    words = word_source.read_words(None) if layout.word_index is None else None
    parser = _TextVectorParser(layout, words)
    blocks = parser.parse_blocks(chain([head], iter(lambda: stream.read(_CHUNK_BYTES), b"")))
    format = "projector" if words is not None else "glove" if layout.declared_row_count is None else "word2vec-text"
    return VectorFile(format, blocks, counts=parser.counts, notes=parser.notes, is_transcoded=True)


def _split_lines(chunks: Iterable[bytes]) -> Iterator[tuple[list[bytes], bool]]:
    """Yield batches of lines, each with whether its last line is terminated.

    Only LF, CRLF and CR end a line, because U+0085 and U+2028 occur in real words.
    """
    remainder = b""
    for chunk in chunks:
        text = remainder + chunk
        end = text.rfind(b"\n") + 1 or text.rfind(b"\r", 0, -1) + 1
        remainder = text[end:]
        if len(remainder) > SAMPLE_BYTES:
            raise FormatError(f"found a line of over {SAMPLE_BYTES:,} bytes, expected a word and its numbers.")
        yield text[:end].splitlines(), True
    yield remainder.splitlines(), remainder.endswith(b"\r")


class _TextVectorParser:
    """Parses the rows of one file. `listed_words` is the separate word list of a file that contains only numbers."""

    def __init__(self, layout: ColumnLayout, listed_words: list[bytes] | None) -> None:
        self._layout, self._dialect, self._listed_words = layout, layout.dialect, listed_words
        self._is_in_order = layout.vector_indexes == sorted(layout.vector_indexes)
        self._row_count = 0
        self.counts: dict[bytes, int] = {}
        self.notes = list(layout.notes)

    def parse_blocks(self, chunks: Iterable[bytes]) -> Iterator[VectorBlock]:
        """Yield the words and vectors in `chunks`, and finally validate the row count."""
        line_number, last_word = 1, b""
        for lines, is_terminated in _split_lines(chunks):
            skipped = min(len(lines), max(0, self._layout.first_line_number - line_number))
            try:
                block = self._parse_fast(lines[skipped:]) or self._parse_general(lines[skipped:], line_number + skipped)
            except FormatError as error:
                if is_terminated:
                    raise
                raise TruncatedFileError(f"{error} That last line has no newline. {TRUNCATION_REMEDY}") from None
            line_number += len(lines)
            if not (row_count := len(block[1])):
                continue
            words = self._get_words(block[0], self._row_count)
            self._row_count += row_count
            if len(words) < row_count:
                continue  # The word list is too short. Count the remaining rows for the error message.
            last_word = words[-1]
            if not is_terminated:
                self.notes.append(
                    f"Line {line_number - 1:,} has no final newline, so the file may be truncated inside the last "
                    f"number of {format_excerpt(last_word)}. {TRUNCATION_REMEDY}"
                )
            yield words, block[1]
        if self._listed_words is not None:
            check_word_count(self._row_count, self._listed_words)
        declared_count = self._layout.declared_row_count
        is_glove_header = last_word == _GLOVE_UNKNOWN_WORD and declared_count == self._row_count - 1
        if declared_count is not None and declared_count != self._row_count and not is_glove_header:
            raise make_row_count_error(declared_count, self._row_count)

    def _get_words(self, parsed_words: list[bytes], start: int) -> list[bytes]:
        return parsed_words if self._listed_words is None else self._listed_words[start : start + len(parsed_words)]

    def _parse_fast(self, lines: list[bytes]) -> VectorBlock | None:
        """Parse all numbers at once, by rewriting them as a JSON array. Return None to request `_parse_general`."""
        layout, dialect, dim = self._layout, self._dialect, self._layout.dim
        if layout.word_index is None and layout.column_count == dim and dialect.delimiter:
            lines = [dialect.delimiter + line for line in lines if line]  # Give each row an empty word.
        elif layout.word_index != 0 or layout.column_count != dim + 1:
            return None
        if not lines or not self._is_in_order or (dialect.has_decimal_comma and dialect.delimiter == b","):
            return None
        delimiter = dialect.delimiter or (b"\t" if lines[0].count(b"\t") >= dim else b" ")
        irregular_mark = b"\t" if delimiter == b" " else b'"'
        words, rows = [], []
        for line in lines:
            word, _, numbers = line.rstrip().partition(delimiter)
            is_plain_word = word.strip() == word and irregular_mark not in word and not dialect.quotes_every_word
            if numbers.count(delimiter) != dim - 1 or not is_plain_word:
                # Handle the irregular line here, so that one phrase or empty line does not slow its whole block.
                if dialect.is_empty(line):
                    continue
                try:
                    word, *cells = dialect.split_row(line, dim + 1, 0)
                except FormatError:
                    return None
                numbers = delimiter.join(cells)
            words.append(word)
            rows.append(numbers)
        numbers = delimiter.join(rows)
        if delimiter != b",":  # The decimal mark that this file does not use becomes "?", which is rejected below.
            marks = b".?" if dialect.has_decimal_comma else b"?."
            numbers = numbers.translate(bytes.maketrans(b",." + delimiter, marks + b","))
        if numbers.translate(None, _JSON_NUMBERS):
            return None
        with suppress(ValueError):
            vectors = to_float32(np.fromiter(orjson.loads(b"[%b]" % numbers), np.float64)).reshape(len(words), dim)
            if np.isfinite(vectors).all():
                return words, vectors
        return None

    def _parse_general(self, lines: list[bytes], first_line_number: int) -> VectorBlock:
        """Parse line by line. This handles every layout, and reports the line and cause of any error."""
        words, vectors = list[bytes](), []
        for line_number, line in enumerate(lines, first_line_number):
            if self._dialect.is_empty(line):
                continue
            try:
                word, vector = self._parse_row(line, self._row_count + len(words))
            except FormatError as error:
                raise FormatError(f"line {line_number:,}: {error}") from None
            if not np.isfinite(vector).all():
                raise make_non_finite_error(f"line {line_number:,}", word)
            words.append(word)
            vectors.append(vector)
        return words, np.array(vectors, np.float32)

    def _parse_row(self, line: bytes, row: int) -> tuple[bytes, NDArray[np.float32]]:
        layout = self._layout
        try:
            cells = self._dialect.split_row(line, layout.column_count, layout.word_index)
        except CellCountError as error:
            raise self._make_cell_count_error(error) from None
        word = b"".join(self._get_words([cells[layout.word_index or 0]], row))
        number_cells = [cells[index] for index in layout.vector_indexes]
        if None in (numbers := list(map(self._dialect.normalize_number, number_cells))):
            invalid_cell = number_cells[numbers.index(None)]
            raise FormatError(f"found {format_excerpt(invalid_cell)} among the numbers of {format_excerpt(word)}.")
        if layout.count_index is not None:
            if (count := self._dialect.parse_count(cells[layout.count_index])) is None:
                raise make_count_error(cells[layout.count_index], word)
            self.counts.setdefault(word, count)
        return word, to_float32(np.array(numbers).astype(np.float64))

    def _make_cell_count_error(self, error: CellCountError) -> FormatError:
        layout, cells = self._layout, error.cells
        if layout.word_index is None:
            return FormatError(f"found {len(cells)} numbers, expected {layout.column_count} as on the other lines.")
        word, expected = format_excerpt(cells[min(layout.word_index, len(cells) - 1)]), layout.column_count - 1
        if error.is_short:
            return FormatError(f"found {len(cells) - 1} numbers for {word}, expected {expected}. Correct that row.")
        return FormatError(
            f"found more than {expected} fields after {word}, expected {expected} numbers. Keep only one column of "
            "words, and quote any word that contains the delimiter."
        )


def write_word2vec(file: BinaryIO, blocks: Iterable[VectorBlock], row_count: int, dim: int) -> None:
    """Write word2vec's text format: the line "ROWS DIM", then each word and its numbers."""
    file.write(b"%d %d\n" % (row_count, dim))
    write_glove(file, blocks, row_count, dim)


def write_glove(file: BinaryIO, blocks: Iterable[VectorBlock], row_count: int, dim: int) -> None:
    """Write GloVe's format: each word and its numbers, without a header."""
    for words, vectors in blocks:
        file.write(b"".join(map(b"%b %b\n".__mod__, zip(words, _format_rows(vectors, b" "), strict=True))))


def write_projector(file: BinaryIO, blocks: Iterable[VectorBlock], row_count: int, dim: int) -> None:
    """Write the Embedding Projector's format: tab-separated numbers, without the words."""
    for _, vectors in blocks:
        file.write(b"\n".join(_format_rows(vectors, b"\t")) + b"\n")


def _format_rows(vectors: NDArray[np.float32], separator: bytes) -> list[bytes]:
    """Format each row with the fewest digits that round-trip to the same float32 values."""
    json = orjson.dumps(np.ascontiguousarray(vectors), option=orjson.OPT_SERIALIZE_NUMPY)
    return json[2:-2].replace(b",", separator).split(b"]%b[" % separator)
