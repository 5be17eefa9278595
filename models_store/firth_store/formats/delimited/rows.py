"""Splitting lines into rows for a known delimiter, and deciding whether a quote is CSV quoting or literal text."""

import csv
import re
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from firth_store.formats import chunked
from firth_store.formats.chunked import MAX_RECORD_CHARACTERS, ChunkedText
from firth_store.formats.common import FormatError
from firth_store.formats.delimited.cells import is_number
from firth_store.formats.delimited.oversized import parse_oversized

WHITESPACE = " "  # as a delimiter: any run of spaces and tabs
_UNUSED_DELIMITER = "\ud800"  # `csv.reader` requires a delimiter; decoded text never contains this surrogate.
_NON_WHITESPACE = re.compile(r"[^ \t]+")
_LEADING_ID = re.compile(r"(\d{1,20})[\t,;|]")
_CLOSING_QUOTE = re.compile(r'(?:[^"]++|"")*+"')

NumberedLine = tuple[int, str]


class AmbiguousQuotingError(FormatError):
    """A multi-line record is valid both with CSV quoting and with literal quotes."""


class _OversizedRecordError(Exception):
    """The record being read has over `CHUNK_CHARACTERS`."""


class Row(NamedTuple):
    """The cells of one record."""

    line_number: int  # of the row's first line, from 1
    cells: list[str]


def split_line(line: str, delimiter: str | None) -> list[str]:
    """Split one line, removing CSV quoting if it is valid. A `delimiter` of None gives one cell."""
    return ('"' in line and _parse_quoted([line], delimiter)) or split_literally(line, delimiter)


def split_literally(line: str, delimiter: str | None) -> list[str]:
    """Split one line, treating quotation marks as ordinary characters."""
    line = line.rstrip("\r\n")
    if delimiter == WHITESPACE:
        return _NON_WHITESPACE.findall(line)
    return line.split(delimiter) if delimiter else [line]


def trim_cells(cells: list[str], padding: str | None = " \t") -> list[str]:
    """Strip `padding` from each cell, and drop trailing empty cells."""
    trimmed = [cell.strip(padding) for cell in cells]
    while trimmed and not trimmed[-1]:
        trimmed.pop()
    return trimmed


def _create_reader(lines: Iterable[str], delimiter: str | None, is_quoted: bool = True) -> Iterator[list[str]]:
    csv.field_size_limit(MAX_RECORD_CHARACTERS)
    if delimiter == WHITESPACE:
        lines = (line.replace("\t", " ").strip(" \r\n") for line in lines)
    separator, quote = delimiter or _UNUSED_DELIMITER, '"' if is_quoted else None
    return csv.reader(lines, delimiter=separator, quotechar=quote, strict=True, skipinitialspace=True)


def _parse_quoted(lines: list[str], delimiter: str | None) -> list[str] | None:
    """Parse the first record of `lines` as RFC 4180 does. Return None if its quoting is invalid."""
    with suppress(csv.Error):
        return next(_create_reader(lines, delimiter))
    if len(lines) == 1 and delimiter != WHITESPACE:  # Aligned columns have spaces after a closing quote.
        unpadded = re.sub(rf'" +(?={re.escape(delimiter or _UNUSED_DELIMITER)}|$)', '"', lines[0])
        with suppress(csv.Error):
            return next(_create_reader([unpadded], delimiter))
    return None


def _create_unclosed_quote_error(line_number: int) -> FormatError:
    return FormatError(
        f"line {line_number:,}: a quotation mark opens a cell and is not closed at the end of a cell. Enclose "
        "the cell in quotation marks and double those inside it. If the file is truncated, get it again."
    )


class _RecordReader:
    """Reads RFC 4180 records from numbered lines, and can return lines to the input."""

    def __init__(self, lines: Iterable[NumberedLine], delimiter: str | None, max_characters: int) -> None:
        self.source, self.pending = iter(lines), deque[NumberedLine]()
        self.record: list[NumberedLine] = []  # the lines of the last record
        self._delimiter, self._max_characters, self._size = delimiter, max_characters, 0
        # Creating a reader costs more than parsing a row. Unlike a generator, this iterator survives exceptions.
        self._reader = _create_reader(iter(self._feed_line, None), delimiter)

    def read_line(self) -> NumberedLine | None:
        return self.pending.popleft() if self.pending else next(self.source, None)

    def unread_following_lines(self) -> None:
        self.pending.extendleft(reversed(self.record[1:]))

    def read_record(self, first: NumberedLine) -> list[str] | None:
        """Return the cells of the record that starts with `first`, or None if its quoting is invalid."""
        self.record, self._size = [first], 0
        if self._delimiter != WHITESPACE:
            try:
                return next(self._reader)
            except csv.Error:
                pass
        return _parse_quoted([first[1]], self._delimiter) if len(self.record) == 1 else None

    def _feed_line(self) -> str:
        if self._size:
            if not (following := self.read_line()):
                raise csv.Error("unexpected end of data")
            self.record.append(following)
            if self._size + len(following[1]) > self._max_characters:
                raise _OversizedRecordError
        line = self.record[-1][1]
        self._size += len(line)
        return line


class RowParser:
    """Parses records, and tracks whether the file has proved to use CSV quoting or literal quotes.

    A quote at the start of a cell is literal if CSV quoting is invalid there. Where both interpretations are valid
    and give different rows, evidence from the file's other records decides; without any, parsing fails.

    Args:
        delimiter: The delimiter, or None for a single column.
        column_count: The expected number of cells in a row.
        uses_quoting: Whether quotes are CSV quoting. None infers it.
        returns_chunks: Whether lines may be `ChunkedText`. Long cells are then `ChunkedText` too.
        defaults_to_quoting: Whether to accept a valid multi-line record unless there is evidence of literal quotes.
    """

    def __init__(
        self,
        delimiter: str | None,
        column_count: int,
        uses_quoting: bool | None = None,
        returns_chunks: bool = False,
        defaults_to_quoting: bool = False,
    ) -> None:
        self._returns_chunks, self._defaults_to_quoting = returns_chunks, defaults_to_quoting
        self._delimiter, self._column_count = delimiter, column_count
        self._is_quoting_declared = uses_quoting is not None
        self.uses_quoting = uses_quoting  # None: no evidence yet

    def collect_evidence(self, sample: list[NumberedLine]) -> None:
        """Set `uses_quoting` if the records in `sample` prove one interpretation."""
        reader, evidence = _RecordReader(sample, self._delimiter, MAX_RECORD_CHARACTERS), set()
        for first in reader.source:
            if '"' in first[1]:
                if (cells := reader.read_record(first)) is not None:
                    evidence.add(self._get_evidence(reader.record, cells))
                elif len(reader.record) == 1:  # A longer record may be truncated by the end of the sample.
                    evidence.add(False)
        evidence.discard(None)
        if len(evidence) == 1 and self.uses_quoting is None:
            self.uses_quoting = evidence.pop()

    def parse(self, lines: Iterable[NumberedLine], max_record_characters: int = MAX_RECORD_CHARACTERS) -> Iterator[Row]:
        """Yield one row per record.

        Raises:
            AmbiguousQuotingError: Several lines are valid both as one record and as separate rows.
            FormatError: A quoted cell is not closed, or a record exceeds `max_record_characters`.
        """
        delimiter = self._delimiter
        max_buffered = chunked.CHUNK_CHARACTERS if self._returns_chunks else max_record_characters
        reader = _RecordReader(lines, delimiter, max_buffered)
        source, pending = reader.source, reader.pending
        while first := (pending.popleft() if pending else next(source, None)):
            line_number, line = first
            cells: list[str] | None
            if type(line) is ChunkedText:
                reader.record = [first]
                cells = self._parse_oversized(reader, max_record_characters)
            elif '"' not in line:
                cells = split_literally(line, delimiter)
            else:
                try:
                    cells = reader.read_record(first)
                except _OversizedRecordError:
                    cells = self._parse_oversized(reader, max_record_characters)
                else:
                    if cells is None or not self._accept_quoted(reader.record, cells):
                        cells = self._parse_literal(reader.record)
                        reader.unread_following_lines()
            yield tuple.__new__(Row, (line_number, cells))  # twice as fast as `Row(...)`

    def _parse_oversized(self, reader: _RecordReader, max_characters: int) -> list[str]:
        """Parse the record that starts with `reader.record`. Further lines are not kept for backtracking."""
        record = reader.record
        line_number, line = record[0]
        if not self._returns_chunks:
            raise FormatError(
                f"line {line_number:,}: a quoted cell exceeds {max_characters:,} characters. Close its quotation "
                "mark, or split the record."
            )
        if len(record) > 1 and not self.uses_quoting and self._resembles_rows(record):
            reader.unread_following_lines()
            return self._parse_literal(record)

        def iterate_lines() -> Iterator[str]:
            yield from [text for _, text in record]
            while following := reader.read_line():
                record[1:] = [following]
                yield following[1]

        def parse_lines(lines: Iterable[str], is_quoted: bool) -> list[str]:
            create_reader = partial(_create_reader, delimiter=self._delimiter, is_quoted=is_quoted)
            return parse_oversized(line_number, lines, create_reader, self._delimiter or "", max_characters)

        with suppress(csv.Error):
            return parse_lines(iterate_lines(), is_quoted=True)
        if len(record) == 1 and not self.uses_quoting and self._delimiter in ("\t", None):
            with suppress(csv.Error):
                return parse_lines([line], is_quoted=False)
        raise _create_unclosed_quote_error(line_number)

    def _get_evidence(self, record: list[NumberedLine], cells: list[str]) -> bool | None:
        """For a valid CSV record: True if only a CSV writer would produce it, False if none would, otherwise None."""
        if len(record) > 1:
            return None if self._resembles_rows(record) else True
        literal_cells = split_literally(record[0][1], self._delimiter)
        if cells == literal_cells:
            return False  # A CSV writer quotes every cell that contains a quote.
        if len(cells) < len(literal_cells) == self._column_count:
            return None  # Stray quotes in two cells of a row would give this too.
        special_characters = ('"', self._delimiter or ",")
        return any(character in cell for cell in cells for character in special_characters) or None

    def _accept_quoted(self, record: list[NumberedLine], cells: list[str]) -> bool:
        """Return whether to keep `cells`, the CSV interpretation of `record`, instead of the literal one."""
        if len(record) == 1:
            if self.uses_quoting or len(cells) >= self._column_count:
                return True
            return len(trim_cells(split_literally(record[0][1], self._delimiter))) != self._column_count
        # Manually editing a quoted file can add stray quotes too.
        is_suspect = not self._is_quoting_declared and self._has_consecutive_ids(record)
        uses_quoting = self._defaults_to_quoting if self.uses_quoting is None else self.uses_quoting
        if (uses_quoting and not is_suspect) or not self._resembles_rows(record):
            return True
        if self.uses_quoting is not False:
            raise AmbiguousQuotingError(
                f"line {record[0][0]:,}: ambiguous quotation marks. Lines {record[0][0]:,} to {record[-1][0]:,} are "
                "either one row with a quoted multi-line cell, or separate rows with literal quotation marks. If they "
                "are separate rows, enclose each such cell in quotation marks and double those inside it; otherwise "
                "save the file with every cell quoted."
            )
        return False

    def _has_consecutive_ids(self, record: list[NumberedLine]) -> bool:
        second = _LEADING_ID.match(record[1][1])
        first = second and _LEADING_ID.match(record[0][1])
        return bool(first and second and int(first[1]) + 1 == int(second[1]))

    def _resembles_rows(self, record: list[NumberedLine]) -> bool:
        """Whether the lines of a multi-line record are also plausible as separate rows."""
        first, *others = (split_literally(line, self._delimiter) for _, line in record if line.strip())
        if len(first) < self._column_count or any(re.fullmatch(r'".*"', cell) for cell in first):
            return False
        if self._delimiter is None:
            return not any('""' in line for _, line in record)
        if self._delimiter != "\t" and others and not others[-1][-1].endswith('"'):
            # Columns follow the quoted cell. In `"Dear team, hello`, the text after the comma is not one of them.
            last_cell, closing_last_cell = first[-1], others[-1][-1]
            if not last_cell[:1].strip() and closing_last_cell[:1].strip():
                return False
        numeric_indexes = [index for index, cell in enumerate(first[: self._column_count]) if is_number(cell)]

        def is_row(cells: list[str]) -> bool:
            if len(cells) < self._column_count:
                return False
            if self._delimiter == "\t":
                return True
            # In prose, a space follows a comma or a semicolon.
            is_prose = cells[1].startswith(" ") and not first[1].startswith(" ")
            return not is_prose and all(is_number(cells[index]) for index in numeric_indexes)

        return 2 * sum(map(is_row, others)) >= len(others)

    def _parse_literal(self, record: list[NumberedLine]) -> list[str]:
        """Split the first line of `record` with literal quotes, unless the file is more likely to be damaged CSV."""
        line_number, line = record[0]
        is_unclosed = len(record) > 1 or not _CLOSING_QUOTE.match(line.partition('"')[2])
        expects_quoting = self.uses_quoting or (self.uses_quoting is None and self._delimiter not in ("\t", None))
        if is_unclosed and expects_quoting:
            raise _create_unclosed_quote_error(line_number)
        self.uses_quoting = bool(self.uses_quoting)
        return split_literally(line, self._delimiter)
