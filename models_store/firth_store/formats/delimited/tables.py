"""Tables that fit in memory: their titles, header, data rows and column types."""

import math
import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import takewhile

from firth_store.formats.common import FormatError
from firth_store.formats.delimited.cells import is_label, is_missing_value, is_number, parse_number
from firth_store.formats.delimited.delimiters import DELIMITERS, MAX_TITLE_LINES, detect_delimiter, number_lines
from firth_store.formats.delimited.rows import WHITESPACE, NumberedLine, Row, RowParser, split_line, trim_cells

_TYPE_SAMPLE_ROWS = 1_000
_YEAR = re.compile(r"(19|20)\d\d")
_TOTAL_LABEL = re.compile(r"(Total|TOTAL|Grand [Tt]otal|Sum|SUM):?")
_GROUPED_DIGITS = re.compile(r"[-+−]?[1-9]\d{0,2}[.,]\d{3}")

HeaderPredicate = Callable[[list[str]], bool]


@dataclass(frozen=True)
class Table:
    """A table whose titles and header are separated from its data rows."""

    delimiter: str | None  # None: one column
    titles: list[Row]  # the rows above the header, or above the data if there is no header
    header: Row | None
    rows: list[Row]  # without trailing empty cells; lengths may differ from `column_count`
    column_count: int  # the most common row length
    numeric_columns: list[bool]  # for each column, whether at least half of its cells are numbers

    def get_preamble(self) -> list[Row]:
        """Return the titles and the header."""
        return [*self.titles, self.header] if self.header else self.titles

    def get_column_names(self) -> list[str]:
        """Return at least `column_count` names; a column without one has an empty string."""
        names = self.header.cells if self.header else []
        return names + [""] * (self.column_count - len(names))

    def has_valid_length(self, cells: list[str], last_required_index: int) -> bool:
        """Return whether a row has a valid number of cells.

        Under a header, the cells after `last_required_index` may be empty. Otherwise all rows have the same length.
        """
        if self.header is None or self.delimiter == WHITESPACE:
            return len(cells) == self.column_count
        return last_required_index < len(cells) <= len(self.get_column_names())


def read_rows(
    lines: Iterable[str],
    *,
    delimiters: Sequence[str] = DELIMITERS,
    min_columns: int = 2,
    comment: re.Pattern[str] | None = None,
    padding: str | None = " \t",
    multiline_cells: bool = False,
) -> tuple[str | None, list[Row]]:
    """Return the delimiter and the non-empty rows, without trailing empty cells.

    Args:
        lines: Decoded lines, with or without line terminators.
        delimiters: The candidates. Add `WHITESPACE` where spaces may separate cells.
        min_columns: The cell count that a delimiter must give.
        comment: Lines that match at their start are skipped.
        padding: The characters to strip from each cell; None strips all Unicode whitespace.
        multiline_cells: Whether cells may be texts with line breaks. Otherwise they are words and numbers, so lines
            that are plausible as separate rows are never joined.
    """
    declared, numbered = number_lines(lines)
    uncommented = (numbered_line for numbered_line in numbered if not (comment and comment.match(numbered_line[1])))
    content = _strip_code_fence([(line_number, line.rstrip("\r\n") + "\n") for line_number, line in uncommented])
    delimiter = declared or detect_delimiter(content, delimiters, min_columns)
    widths = Counter(len(trim_cells(split_line(line, delimiter))) for _, line in content[:_TYPE_SAMPLE_ROWS])
    column_count = max(widths.keys() - {0}, key=widths.__getitem__, default=1)
    parser = RowParser(delimiter, column_count, uses_quoting=None if multiline_cells else False)
    if multiline_cells:
        parser.collect_evidence(content)
    parsed = parser.parse(content)
    return delimiter, [Row(row.line_number, cells) for row in parsed if (cells := trim_cells(row.cells, padding))]


def build_table(
    delimiter: str | None, rows: list[Row], is_header: HeaderPredicate, *, known_headers_only: bool = False
) -> Table:
    """Drop the columns that are empty in every row, and separate the titles and the header from the data.

    A header is a row with labels above the numeric columns, or one for which `is_header` returns True: that
    predicate recognises the column names of the caller's file type. With `known_headers_only`, every row is
    data unless `is_header` identifies a header.

    Raises:
        FormatError: The first row may be either a header or data, or the last row a total.
    """
    rows = _drop_empty_columns(rows)
    if not rows:
        return Table(delimiter, [], None, [], 0, [])
    sample = [row.cells for row in rows[:_TYPE_SAMPLE_ROWS]]
    body = sample[min(MAX_TITLE_LINES, len(sample) // 2) :]
    [(column_count, _)] = Counter(map(len, [*reversed(sample), *body])).most_common(1)
    regular = [cells for cells in body if len(cells) == column_count]
    regular = regular or [cells for cells in sample if len(cells) == column_count]
    numeric = [2 * sum(map(is_number, column)) >= len(regular) for column in zip(*regular, strict=True)]

    _check_last_row(rows, numeric)
    top = rows[: min(MAX_TITLE_LINES + 1, len(rows) - 1)]
    if any(numeric) and not known_headers_only:
        header_index = _find_numeric_header(top, numeric, delimiter, is_header)
    else:
        header_index = _find_text_header(top, column_count, is_header)
    if header_index is not None:
        header, *data_rows = rows[header_index:]
        return Table(delimiter, rows[:header_index], header, data_rows, column_count, numeric)
    if known_headers_only:
        return Table(delimiter, [], None, rows, column_count, numeric)
    titles = list(takewhile(lambda row: _is_title(row.cells, numeric, delimiter), top))
    while titles and delimiter != WHITESPACE and _is_incomplete_row(titles[-1].cells, column_count):
        titles.pop()
    if column_count == 1 and not titles:
        titles = _find_detached_titles(rows)
    if not any(numeric) and column_count > 1:
        _check_first_row(rows[len(titles) : _TYPE_SAMPLE_ROWS])
    return Table(delimiter, titles, None, rows[len(titles) :], column_count, numeric)


def parse_column(rows: list[Row], index: int) -> list[float]:
    """Convert a column whose cells all satisfy `is_number`.

    Raises:
        FormatError: A point or a comma may be either a decimal mark or a thousands separator.
    """
    cells = [row.cells[index] for row in rows]
    for mark, other_mark in (",.", ".,"):
        marked = [row for row in rows if mark in row.cells[index]]
        if not marked or not all(_GROUPED_DIGITS.fullmatch(row.cells[index]) for row in marked):
            continue
        if any(other_mark in cell or (mark == "," and cell.lstrip("+-−")[1:].isdigit()) for cell in cells):
            raise FormatError(
                f"line {marked[0].line_number:,}: in {marked[0].cells[index]!r}, {mark!r} may be a decimal mark or a "
                "thousands separator. Write the column with decimal points and without thousands separators."
            )
    return list(map(parse_number, cells))


def _strip_code_fence(lines: list[NumberedLine]) -> list[NumberedLine]:
    """Remove a Markdown code fence that encloses the whole file."""
    indexes = [index for index, (_, line) in enumerate(lines) if not line.isspace()]
    if len(indexes) > 2 and re.fullmatch(r"```\w*\s*", lines[indexes[0]][1]) and lines[indexes[-1]][1].strip() == "```":
        return lines[indexes[0] + 1 : indexes[-1]]
    return lines


def _check_last_row(rows: list[Row], numeric: list[bool]) -> None:
    """Reject a last row that is labelled as a total and equals the sum of a column."""
    line_number, cells = rows[-1]
    if not any(map(_TOTAL_LABEL.fullmatch, cells)):
        return
    for index, cell in enumerate(cells[: len(numeric)]):
        values = [parse_number(value) for row in rows[:-1] for value in row.cells[index:][:1] if is_number(value)]
        if is_number(cell) and len(values) > 1 and math.isclose(sum(values), parse_number(cell), abs_tol=1e-9):
            raise FormatError(
                f"line {line_number:,}: {cells[:12]} may be data or the sum of the rows above. If it is a sum, delete "
                "it. If it is data, move it above another row."
            )


def _find_detached_titles(rows: list[Row]) -> list[Row]:
    """Return the titles of a single-column table: up to two capitalised phrases above its only blank line."""
    gaps = [index for index in range(1, len(rows)) if rows[index].line_number > rows[index - 1].line_number + 1]
    titles = rows[: gaps[0]] if len(gaps) == 1 and gaps[0] <= 2 and len(rows) > 2 * gaps[0] else []
    is_title = (row.cells[0][:1].isupper() and re.search(r"\w \w", " ".join(row.cells)) for row in titles)
    return titles if all(is_title) else []


def _drop_empty_columns(rows: list[Row]) -> list[Row]:
    used = {index for row in rows for index, cell in enumerate(row.cells) if cell}
    if len(used) == max(used, default=-1) + 1:
        return rows
    return [Row(number, [cell for index, cell in enumerate(cells) if index in used]) for number, cells in rows]


def _is_title(cells: list[str], numeric: list[bool], delimiter: str | None) -> bool:
    """Whether a row above the data is a title, rather than a data row with the wrong length or delimiter."""
    if len(cells) == len(numeric):
        return False
    if not any(numeric):
        return len(cells) == 1 or delimiter == WHITESPACE or any(" " in cell for cell in cells)
    parts = re.split(r"[\s;|]+|,(?!\d+$)", " ".join(cells))
    ends_with_value = is_number(parts[-1]) and not _YEAR.fullmatch(parts[-1])
    return not (ends_with_value and (len(parts) == len(numeric) or (len(cells) > 1 and is_number(cells[-1]))))


def _is_incomplete_row(cells: list[str], column_count: int) -> bool:
    """Whether a short row directly above the data is a data row whose last cells are empty."""
    return 1 < len(cells) < column_count and not re.search(r"[ :#]", "".join(cells))


def _find_numeric_header(
    top: list[Row], numeric: list[bool], delimiter: str | None, is_header: HeaderPredicate
) -> int | None:
    """Return the index of the header among the first rows of a table that has numeric columns.

    A row that satisfies `is_header` takes precedence over one that only has labels above the numbers.
    """
    labelled, named = None, None
    for index, (_, cells) in enumerate(top):
        values = [cell for cell, is_numeric in zip(cells, numeric, strict=False) if is_numeric]
        is_named = is_header(cells)
        has_values = any(is_number(cell) or is_missing_value(cell) for cell in values)
        if len(cells) >= len(numeric) and _has_index_labels(cells, numeric, delimiter, is_named):
            return index
        if len(cells) != len(numeric) and _is_title(cells, numeric, delimiter):
            # R omits the row names' label, and a column of remarks may be empty in most rows.
            named = index if is_named and not has_values and len(cells) > 1 else named
        elif has_values or len(cells) != len(numeric):
            break
        elif is_named:
            named = index
        elif any(map(is_label, values)) or (numeric[0] and not cells[0]):  # R and pandas leave the index unnamed.
            labelled = index
    return labelled if named is None else named


def _has_index_labels(cells: list[str], numeric: list[bool], delimiter: str | None, is_named: bool) -> bool:
    """Whether the columns are named 0, 1, 2, ... or 1, 2, 3, ..., as pandas writes them."""
    numbers = [cell for cell in cells if is_number(cell)]
    if not numbers or not any(numbers == list(map(str, range(start, start + len(numbers)))) for start in (0, 1)):
        return False
    if numbers[0] == "0" and len(numbers) == sum(map(bool, cells)) > 1 and not all(numeric):
        return True
    has_label = any(is_label(cell) and is_numeric for cell, is_numeric in zip(cells, numeric, strict=False))
    is_long = len(numbers) > 3 and delimiter != WHITESPACE
    return len(numbers) > 1 and (is_named or has_label or not cells[0] or is_long)


def _find_text_header(top: list[Row], column_count: int, is_header: HeaderPredicate) -> int | None:
    """Return the index of the last of the first consecutive rows that have known column names."""
    header_index = None
    for index, (_, cells) in enumerate(top):
        is_pandas_header = len(cells) > 1 and cells == list(map(str, range(len(cells))))
        if len(cells) >= column_count and (is_pandas_header or is_header(cells)):
            header_index = index
        elif header_index is not None or (len(cells) == column_count and not re.match(r"[^a-z].* ", "".join(cells))):
            break  # A data row: a title is a capitalised phrase, or has another length.
    return header_index


def _check_first_row(rows: list[Row]) -> None:
    """Reject a first row that has no known column name but is the only capitalised row."""
    first, *others = rows
    is_capitalised = all(cell[:1].isupper() for cell in first.cells)
    if is_capitalised and len(others) > 1 and not any(all(cell[:1].isupper() for cell in row.cells) for row in others):
        raise FormatError(
            f"line {first.line_number:,}: {first.cells[:12]} may be a header or data: it is the only capitalised row. "
            "If it is a header, delete it. If it is data, move it below another row."
        )
