"""Streaming a table of any size whose header contains a known column name."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import NamedTuple

from firth_store.formats.chunked import MAX_RECORD_CHARACTERS
from firth_store.formats.common import FormatError
from firth_store.formats.delimited.cells import is_label, is_number
from firth_store.formats.delimited.delimiters import DELIMITERS, MAX_TITLE_LINES, create_delimiter_error, number_lines
from firth_store.formats.delimited.rows import NumberedLine, Row, RowParser, split_line, trim_cells

_SAMPLE_LINES = 1_000
_SAMPLE_CHARACTERS = 1 << 20
_MAX_HEADER_CHARACTERS = 1 << 20
_MAX_LISTED_COLUMNS = 20
_FOOTER = re.compile(r"```|\(\d+ rows?(?: affected)?\)")  # Markdown, psql and sqlcmd


class MissingColumnError(FormatError):
    """The header lacks the requested column. `columns` lists those that it has."""

    def __init__(self, column: str, columns: list[str]) -> None:
        listed = ", ".join(repr(name[:40]) for name in columns[:_MAX_LISTED_COLUMNS])
        super().__init__(f"the header has no column {column!r}; found {listed}.")
        self.columns = columns


class _TableHeader(NamedTuple):
    line_index: int  # in the sample
    delimiter: str | None
    names: list[str]


def find_column(names: Sequence[str], column: str) -> int | None:
    """Return the index of `column` in `names`: an exact match, or else the first that ignores case and padding."""
    if column in names:
        return names.index(column)
    return next((index for index, name in enumerate(names) if name.strip().casefold() == column.casefold()), None)


def stream_table(
    lines: Iterable[str],
    column: str,
    *,
    uses_quoting: bool | None = None,
    max_record_characters: int = MAX_RECORD_CHARACTERS,
    returns_chunks: bool = False,
    is_declared_csv: bool = False,
    tsv_column_names: list[str] | None = None,
) -> tuple[list[str], Iterator[Row]]:
    """Return the header's names and an iterator over the data rows, each with one cell for each name.

    Empty rows are skipped, except in a single-column table, where they are empty values.

    Args:
        lines: Decoded lines with their terminators, which multi-line cells keep.
        column: A name that the header must contain, in any letter case.
        uses_quoting: Whether quotes are CSV quoting, for records that are valid either way. None infers it.
        max_record_characters: The size limit of a multi-line record.
        returns_chunks: Whether long lines and cells are `ChunkedText`, which bounds memory.
        is_declared_csv: Whether the file's suffix is `.csv`. A single column then follows RFC 4180 by default.
        tsv_column_names: The names for a TSV file without a header, from `infer_tsv_column_names`.

    Raises:
        MissingColumnError: The header lacks `column`.
        FormatError: The delimiter or the quoting is ambiguous, or a row has more cells than the header.
    """
    declared, numbered = number_lines(lines)
    sample, size = list[NumberedLine](), 0
    for line_number, line in numbered:
        if sample or line.strip():
            sample.append((line_number, line))
            size += len(line)
        if len(sample) == _SAMPLE_LINES or (size > _SAMPLE_CHARACTERS and len(sample) > 2):
            break
    if not sample:
        return [], iter(())
    if tsv_column_names:
        header, is_header_quoted = _TableHeader(-1, "\t", tsv_column_names), False
    else:
        header = _find_header(sample, column, declared or DELIMITERS)
        is_header_quoted = sample[header.line_index][1].lstrip().startswith('"')
    body = sample[header.line_index + 1 :]
    if is_header_quoted and _has_row_names(header, body):
        header.names.insert(0, "")
    defaults_to_quoting = is_declared_csv and header.delimiter is None
    parser = RowParser(header.delimiter, len(header.names), uses_quoting, returns_chunks, defaults_to_quoting)
    if uses_quoting is None and (is_header_quoted or tsv_column_names):
        parser.uses_quoting = is_header_quoted
    parser.collect_evidence([numbered_line for numbered_line in body if len(numbered_line[1]) <= _SAMPLE_CHARACTERS])
    return header.names, _fit_rows(parser.parse(chain(body, numbered), max_record_characters), header, column)


def _has_row_names(header: _TableHeader, body: list[NumberedLine]) -> bool:
    """Whether rows start with a quoted number for which the header has no name, as R's `write.table` writes them."""
    lines = [line for _, line in body[:2]]
    return bool(lines) and all(
        re.match(r'"\d+"\t', line) and len(trim_cells(split_line(line, header.delimiter))) == len(header.names) + 1
        for line in lines
    )


def _fit_rows(rows: Iterator[Row], header: _TableHeader, column: str) -> Iterator[Row]:
    """Pad or truncate each row to the header's length, and skip empty rows and footers."""
    column_count, is_first_column = len(header.names), find_column(header.names, column) == 0
    for row in rows:
        cells = row.cells
        if len(cells) != column_count:
            if any(map(str.strip, cells[column_count:])):
                raise FormatError(
                    f"line {row.line_number:,}: found {len(cells)} cells under a header of {column_count}. Enclose a "
                    f"cell that contains {header.delimiter!r} or a quotation mark in quotation marks, and double "
                    "those inside it."
                )
            if len(cells) == 1 and _FOOTER.fullmatch(cells[0]):
                continue
            if len(cells) == 1 and not is_first_column and " " in cells[0].strip():  # Padding would lose this text.
                raise FormatError(
                    f"line {row.line_number:,}: found only {cells[0][:40]!r} under a header of {column_count} columns. "
                    "If it continues the row above, enclose that cell in quotation marks; otherwise delete the line."
                )
            cells[:] = cells[:column_count] + [""] * (column_count - len(cells))
        if (cells[-1] and not cells[-1].isspace()) or column_count == 1 or not all(map(_is_blank, cells)):
            yield row


def _is_blank(cell: str) -> bool:
    return not cell or cell.isspace()


def _find_header(sample: list[NumberedLine], column: str, delimiters: str) -> _TableHeader:
    """The header is the first line that names `column`, provided that every line above it is a title."""
    lines = [line[:_MAX_HEADER_CHARACTERS] for _, line in sample]
    content_indexes = [index for index, line in enumerate(lines) if line.strip(' \t\r\n,;|"')][: MAX_TITLE_LINES + 1]
    parsed = (_parse_header(sample[index][0], lines, index, column, delimiters) for index in content_indexes)
    headers = [header for header in parsed if header]
    if len(headers) > 1 and _is_title_only(headers[0], headers[1], lines):
        del headers[0]
    if headers and _is_below_titles(headers[0], lines, column):
        return headers[0]
    splits = [
        max((trim_cells(split_line(lines[index], delimiter)) for delimiter in delimiters), key=len)
        for index in content_indexes
    ]
    labelled = (names for names in splits if len(names) > 1 and all(is_label(name) for name in names if name))
    first = splits[0] if splits else []
    raise MissingColumnError(column, first if len(first) > 1 else next(labelled, first))


def _parse_header(line_number: int, lines: list[str], index: int, column: str, delimiters: str) -> _TableHeader | None:
    """Parse `lines[index]` as a header that contains `column`, with the delimiter that fits most following lines."""
    splits = {delimiter: [cell.strip() for cell in split_line(lines[index], delimiter)] for delimiter in delimiters}
    matches = {delimiter: names for delimiter, names in splits.items() if find_column(names, column) is not None}
    if not matches:
        return None
    matches = {delimiter: names for delimiter, names in matches.items() if len(names) > 1} or matches
    following = [line for line in lines[index + 1 : index + 50] if line.strip()]
    row_counts = {
        delimiter: sum(len(split_line(line, delimiter)) == len(names) for line in following)
        for delimiter, names in matches.items()
    }
    best, *others = sorted(matches, key=row_counts.__getitem__, reverse=True)
    if len(matches[best]) == 1:
        return _TableHeader(index, None, matches[best])
    if others and row_counts[others[0]] == row_counts[best]:
        raise create_delimiter_error(line_number, {delimiter: matches[delimiter] for delimiter in (best, others[0])})
    return _TableHeader(index, best, matches[best])


def _is_title_only(first: _TableHeader, second: _TableHeader, lines: list[str]) -> bool:
    """Whether `first` is a title that equals the column name, with the real header as the next non-empty line."""
    between = "".join(lines[first.line_index + 1 : second.line_index])
    return sum(map(bool, first.names)) == 1 and not between.strip(" \t\r\n,;|")


def _is_below_titles(header: _TableHeader, lines: list[str], column: str) -> bool:
    """Distinguish a header below titles from a data row that contains the column name as a value."""
    above = [trim_cells(split_line(line, header.delimiter)) for line in lines[: header.line_index]]
    below = [trim_cells(split_line(line, header.delimiter)) for line in lines[header.line_index + 1 :][:50]]
    column_index = find_column(header.names, column) or 0
    repeats = [cells for cells in below if cells[column_index:][:1] == [header.names[column_index]]]
    if not any(above):  # Without a header, `7,text,hello there` is data. Concatenated files repeat the whole header.
        has_data = any(is_number(name) or name.count(" ") > 1 for name in header.names)
        return not (has_data and any(cells != trim_cells(header.names) for cells in repeats))
    if repeats or any(map(is_number, header.names)):
        return False
    width = len(trim_cells(header.names))
    is_separated = not above[-1] and bool(below and below[0])
    header_has_spaces = f"{header.delimiter} " in lines[header.line_index]

    def is_title(line: str, cells: list[str]) -> bool:
        if header.delimiter is None:  # A single word above is that column's real name.
            is_delimited = any(delimiter in line and f"{delimiter} " not in line for delimiter in DELIMITERS)
            return " " in line.strip() and not is_delimited
        is_prose = f"{header.delimiter} " in line and not header_has_spaces
        is_metadata = cells[0].startswith("#") or cells[0].endswith(":") or not all(map(is_label, filter(None, cells)))
        return len(cells) != width or sum(map(bool, cells)) == 1 or is_prose or is_metadata

    return is_separated or all(is_title(line, cells) for line, cells in zip(lines, above, strict=False) if cells)
