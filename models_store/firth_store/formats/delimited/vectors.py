"""Delimited lines of one word and several numbers: vector files, word lists and counts.

These files can be gigabytes of bytes that are not all UTF-8, so only a sample goes through the table reader. They also
differ from other tables in two ways: a word may contain spaces even where spaces delimit the numbers (`route 66`), and
a quotation mark is often part of a word.
"""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from itertools import islice

from firth_store.formats.common import FormatError, format_excerpt
from firth_store.formats.delimited.delimiters import DELIMITERS, detect_delimiter, number_lines
from firth_store.formats.delimited.rows import WHITESPACE, NumberedLine, Row, split_line, trim_cells
from firth_store.formats.delimited.tables import build_table

NUMBER = re.compile(rb"[-+]?(?:(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?|nan|inf(?:inity)?)", re.IGNORECASE)
_SAMPLE_ROWS = 50
_MAX_SAMPLE_LINES = 1_000
_QUOTED_WORD = re.compile(rb'"(?:[^"]|"")+"')
_GROUPED_DIGITS = re.compile(rb"[1-9]\d{0,2}([,.' ]|\xc2\xa0|\xe2\x80\xaf)\d{3}(?:\1\d{3}){0,4}")
_DECIMAL_COMMA = re.compile(r"[-+]?\d*,\d+(?:e[-+]?\d+)?", re.IGNORECASE)
_DECIMAL_POINT = re.compile(r"[-+]?\d*\.\d+(?:e[-+]?\d+)?", re.IGNORECASE)
_FRACTION_IN_WORD = re.compile(rb" [-+]?\d*[.,]\d+(?:[eE][-+]?\d+)?(?: |$)| -\d+$")


class CellCountError(FormatError):
    """A line has fewer or more cells than the other lines."""

    def __init__(self, cells: list[bytes], expected_count: int) -> None:
        super().__init__(
            f"found {len(cells)} cells in the row of {format_excerpt(cells[0])}, expected {expected_count}."
        )
        self.cells = cells
        self.is_short = len(cells) < expected_count


@dataclass(frozen=True)
class VectorDialect:
    """The delimiter, the decimal mark and the quoting of a vector file."""

    delimiter: bytes | None  # None: any run of spaces and tabs
    has_decimal_comma: bool = False
    quotes_every_word: bool = False  # as R does

    def is_empty(self, line: bytes) -> bool:
        """Whether `line` has only spaces, tabs and delimiters."""
        return not line.strip(b" \t" + (self.delimiter or b""))

    def split_cells(self, line: bytes) -> list[bytes]:
        """Split `line` at every delimiter, without regard to the expected number of cells."""
        if self.delimiter is None:
            return line.split()
        if b'"' in line and self.delimiter != b"\t":
            return _split_quoted(line, self.delimiter)
        return [cell.strip() for cell in line.rstrip(b" \t" + self.delimiter).split(self.delimiter)]

    def normalize_number(self, cell: bytes) -> bytes | None:
        """Return `cell` in the syntax of `float`, or None if it is not a number."""
        if NUMBER.fullmatch(cell) and not (self.has_decimal_comma and b"." in cell):
            return cell
        cell = cell.strip(b'"') if self.delimiter else cell
        if self.has_decimal_comma:
            cell = b"" if b"." in cell else cell.replace(b",", b".")
        cell = cell.replace("\u2212".encode(), b"-")
        return cell if NUMBER.fullmatch(cell) else None

    def parse_count(self, cell: bytes) -> int | None:
        """Parse a non-negative integer such as 5120, 5120.0, 5.12E+03 or 5,120. Return None for anything else."""
        if cell.isdigit() and len(cell) < 19:
            return int(cell)
        if grouped := _GROUPED_DIGITS.fullmatch(cell):
            uses_decimal_comma = self.delimiter == b";" or (self.has_decimal_comma and self.delimiter != b",")
            if grouped[1] != (b"," if uses_decimal_comma else b"."):
                return int(cell.replace(grouped[1], b""))
        value = float(self.normalize_number(cell) or b"nan")
        return int(value) if value.is_integer() and 0 <= value < 2**63 else None

    def split_row(self, line: bytes, cell_count: int, word_index: int | None) -> list[bytes]:
        """Split a non-empty line into `cell_count` cells. The word takes every space that no other cell accounts for.

        Raises:
            CellCountError: The line has another number of cells.
        """
        if self.delimiter is not None or word_index is None:
            cells = self.split_cells(line)
        else:
            leading = line.split(None, word_index) if word_index else [line]
            cells = leading[:-1] + leading[-1].rsplit(None, cell_count - word_index - 1)
            if len(cells) == cell_count - 1 and line[:1].isspace() and self.normalize_number(cells[0]):
                return [b"", *cells]  # The word is blank.
        may_have_quoted_tab = len(cells) > cell_count and self.delimiter == b"\t"
        if may_have_quoted_tab and len(quoted := _split_quoted(line, b"\t")) == cell_count:
            return quoted
        if len(cells) != cell_count:
            check_closed_quote(line)
            raise CellCountError(cells, cell_count)
        if word_index is not None and self.delimiter in (None, b"\t"):
            cells[word_index] = self._parse_word(cells[word_index].strip(), line, cell_count)
        return cells

    def _parse_word(self, word: bytes, line: bytes, cell_count: int) -> bytes:
        """Between spaces or tabs, quotation marks are part of the word unless a CSV writer would have needed them."""
        has_tabs = b"\t" in line
        needs_quotes = b" " in word or (has_tabs and b'""' in word)
        if (self.quotes_every_word or needs_quotes) and _QUOTED_WORD.fullmatch(word):
            return _remove_quotes(word)
        if b"\t" in word or (not has_tabs and _FRACTION_IN_WORD.search(word)):
            raise CellCountError(line.split(), cell_count)
        return word


@dataclass(frozen=True)
class VectorSample:
    """The first rows of a file."""

    dialect: VectorDialect
    preamble: list[bytes]  # the titles and the header
    column_names: list[str] | None  # from the header, which may be shorter than the rows
    shape_line: bytes | None
    first_line_number: int  # of the data
    lines: list[bytes]  # of the data
    numeric_columns: list[bool]  # for each cell of a typical line, whether most rows have a number there

    def get_notes(self) -> list[str]:
        """Return a message for each skipped title or header line."""
        return [f"Skipped the heading {format_excerpt(line)}." for line in self.preamble]


def read_sample(
    lines: list[bytes], is_header: Callable[[list[str]], bool], shape_pattern: re.Pattern[bytes] | None = None
) -> VectorSample | None:
    """Detect the dialect, the titles and the header of `lines`. Return None if they have fewer than two columns.

    Args:
        lines: The first lines of a file, without terminators.
        is_header: Whether some cells include a column name that the caller knows.
        shape_pattern: Matches a line above the data that belongs to the file format, such as word2vec's "ROWS DIM".
    """
    declared, numbered = number_lines(line.decode(errors="surrogateescape") for line in lines[:_MAX_SAMPLE_LINES])
    content = list(islice(((number, text) for number, text in numbered if text.strip(" \t,;|")), _SAMPLE_ROWS))
    if (delimiter := declared or _detect_delimiter(content)) is None:
        return None
    rows = [Row(number, trim_cells(split_line(text, delimiter))) for number, text in content]
    rows = [row for row in rows if row.cells]
    if not rows:
        return None
    title_count = _count_comment_rows(rows, delimiter)
    top = rows[: title_count + 1]
    shape_row = next(
        (row for row in top if shape_pattern and shape_pattern.fullmatch(lines[row.line_number - 1])), None
    )
    if shape_row:
        shape_index = rows.index(shape_row)
        preamble_rows, header, body = rows[:shape_index], None, rows[shape_index + 1 :]
    else:
        table = build_table(delimiter, rows, is_header)
        preamble_count = len(table.get_preamble())
        header = rows[preamble_count - 1] if table.header else None
        preamble_count = preamble_count if header else max(preamble_count, title_count)
        preamble_rows, body = rows[:preamble_count], rows[preamble_count:]
    preamble = [lines[row.line_number - 1] for row in preamble_rows]
    for line in preamble:
        check_closed_quote(line)
    data_lines = [lines[row.line_number - 1] for row in body]
    dialect = _create_dialect(delimiter, body, data_lines)
    return VectorSample(
        dialect=dialect,
        preamble=preamble,
        column_names=header.cells if header else None,
        shape_line=lines[shape_row.line_number - 1] if shape_row else None,
        first_line_number=body[0].line_number if body else rows[-1].line_number + 1,
        lines=data_lines,
        numeric_columns=_find_numeric_columns(dialect, data_lines),
    )


def unquote_words(words: list[bytes]) -> list[bytes]:
    """Remove CSV quoting from a single column: from every word if all have it, otherwise only where it was needed."""
    if all(map(_QUOTED_WORD.fullmatch, words)):
        return list(map(_remove_quotes, words))
    return [
        _remove_quotes(word) if _QUOTED_WORD.fullmatch(word) and re.search(rb'[,;]|""', word) else word
        for word in words
    ]


def check_closed_quote(line: bytes) -> None:
    """Reject a line that is not a complete row because it is the first part of a quoted multi-line word."""
    if re.match(rb'"[^\s"]', line) and line.count(b'"') % 2:
        raise FormatError(f"found the unclosed quote {format_excerpt(line)}. A word cannot have a line break in it.")


def _split_quoted(line: bytes, delimiter: bytes) -> list[bytes]:
    cells = trim_cells(split_line(line.decode("latin-1"), delimiter.decode()))  # Latin-1 preserves any bytes.
    return [cell.encode("latin-1") for cell in cells] or [b""]


def _remove_quotes(word: bytes) -> bytes:
    return word[1:-1].replace(b'""', b'"')


def _detect_delimiter(content: list[NumberedLine]) -> str | None:
    """A tab is the delimiter only if spaces never are: `word<TAB>0.1 0.2` is whitespace-delimited."""
    delimiter = detect_delimiter(content, DELIMITERS.replace("\t", "") + WHITESPACE)
    rows = [text.strip(" \t").split("\t") for _, text in content[len(content) // 2 :]]
    if rows and all(len(cells) > 1 for cells in rows):
        has_spaced_numbers = any(re.fullmatch(r"[-+.,\deE]+(?: +[-+.,\deE]+)+", cells[-1].strip()) for cells in rows)
        return WHITESPACE if has_spaced_numbers else "\t"
    return delimiter


def _count_comment_rows(rows: list[Row], delimiter: str) -> int:
    """Count the first rows that are mostly words and do not end with as many numbers as the last row does."""

    def count_trailing_numbers(row: Row) -> int:
        is_number = [bool(NUMBER.fullmatch(cell.replace(",", ".").encode(errors="replace"))) for cell in row.cells[1:]]
        return [*reversed(is_number), False].index(False)

    [(expected_count, _)] = Counter(map(count_trailing_numbers, reversed(rows[len(rows) // 2 :]))).most_common(1)
    for index, row in enumerate(rows):
        number_count = sum(bool(re.fullmatch(r"[-+.,\deE]*\d", cell)) for cell in row.cells[1:])
        is_prose = row.cells[0].startswith("#") or 2 * number_count < len(row.cells)
        is_shape = all(cell.isdigit() for cell in row.cells)
        has_other_delimiter = len(row.cells) == 1 and re.search(r"\d[.,]\d", row.cells[0]) and delimiter != WHITESPACE
        if count_trailing_numbers(row) >= expected_count or not is_prose or is_shape or has_other_delimiter:
            return index
    return 0


def _create_dialect(delimiter: str, rows: list[Row], lines: list[bytes]) -> VectorDialect:
    cells = [cell for row in rows for cell in row.cells[1:]]
    comma_count = sum(1 for cell in cells if _DECIMAL_COMMA.fullmatch(cell))
    point_count = sum(1 for cell in cells if _DECIMAL_POINT.fullmatch(cell))
    is_quoted = len(lines) > 1 and all(re.search(rb'(^|[ \t])".+"([ \t]|$)', line) for line in lines)
    return VectorDialect(None if delimiter == WHITESPACE else delimiter.encode(), comma_count > point_count, is_quoted)


def _find_numeric_columns(dialect: VectorDialect, lines: list[bytes]) -> list[bool]:
    rows = [[dialect.normalize_number(cell) is not None for cell in dialect.split_cells(line)] for line in lines]
    if dialect.delimiter is None:  # Consecutive cells of text are one word.
        rows = [[cell for index, cell in enumerate(row) if cell or not index or row[index - 1]] for row in rows]
    widths = Counter(map(len, rows))
    width = max(widths, key=lambda width: (widths[width], width), default=0)
    regular = [row for row in rows if len(row) == width]
    return [2 * sum(column) > len(regular) for column in zip(*regular, strict=True)]
