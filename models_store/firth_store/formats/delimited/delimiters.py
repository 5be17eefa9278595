"""Delimiter detection."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import NamedTuple

from firth_store.formats.common import FormatError
from firth_store.formats.delimited.cells import is_number
from firth_store.formats.delimited.rows import WHITESPACE, NumberedLine, split_line, trim_cells

DELIMITERS = "\t;|,"
MAX_TITLE_LINES = 10
_SAMPLE_LINES = 200
_SAMPLE_CHARACTERS = 200_000
_SEP_DIRECTIVE = re.compile(r'"?sep=([^\w\r\n"])"?[\s,;]*', re.IGNORECASE)


class _DelimiterCandidate(NamedTuple):
    delimiter: str
    rows: list[list[str]]  # the sample, split by `delimiter`
    regular_row_count: int  # rows with the most common cell count
    numbers: list[str]  # the numeric cells of those rows

    def get_rank(self) -> tuple[int, bool, int, int]:
        """Numeric characters rank first: `good;1,5` has a decimal comma, and `duck|NOUN 0.1 0.2` is a vector."""
        stray_quote_count = sum(cell.startswith('"') for cells in self.rows for cell in cells)
        return sum(map(len, self.numbers)), self.delimiter != WHITESPACE, -stray_quote_count, self.regular_row_count


def number_lines(lines: Iterable[str]) -> tuple[str | None, Iterator[NumberedLine]]:
    """Return the delimiter declared by Excel's `sep=` line, if any, and the other lines with their numbers."""
    numbered = enumerate(lines, 1)
    first = next(numbered, None)
    if first and (directive := _SEP_DIRECTIVE.fullmatch(first[1])):
        return directive[1], numbered
    return None, chain([first] if first else [], numbered)


def detect_delimiter(
    lines: Iterable[NumberedLine], delimiters: Sequence[str] = DELIMITERS, min_columns: int = 2
) -> str | None:
    """Return the member of `delimiters` that splits most lines into at least `min_columns` cells, or None.

    Raises:
        FormatError: Two delimiters fit equally well and give different cells.
    """
    sample = _take_sample(lines)
    texts = [line for _, line in sample]
    evaluated = (_evaluate_delimiter(texts, delimiter, min_columns) for delimiter in delimiters)
    candidates = {candidate.delimiter: candidate for candidate in evaluated if candidate}
    if tab := candidates.get("\t"):  # Cells do not contain tabs, but `word<TAB>0.1 0.2` is whitespace-delimited.
        spaces = candidates.get(WHITESPACE)
        return WHITESPACE if spaces and not tab.numbers and len(spaces.numbers) >= len(texts) else "\t"
    if not candidates:  # One column may still be padded with empty columns.
        return next((delimiter for delimiter in delimiters if _has_empty_columns(texts, delimiter)), None)
    best, *others = sorted(candidates.values(), key=_DelimiterCandidate.get_rank, reverse=True)
    for other in others:
        # `Apollo 11,5` has either a decimal comma or a number in its first cell.
        is_tie = other.get_rank() == best.get_rank() or (
            best.delimiter == WHITESPACE
            and other.regular_row_count >= best.regular_row_count
            and len(other.numbers) >= len(best.numbers)
        )
        if is_tie and other.rows != best.rows:
            index = next(index for index in reversed(range(len(texts))) if best.rows[index] != other.rows[index])
            cells_by_delimiter = {best.delimiter: best.rows[index], other.delimiter: other.rows[index]}
            raise create_delimiter_error(sample[index][0], cells_by_delimiter)
    return best.delimiter


def create_delimiter_error(line_number: int, cells_by_delimiter: dict[str, list[str]]) -> FormatError:
    """Return the error for a line that several delimiters split differently. It suggests the first of them."""
    alternatives = " and ".join(
        f"{delimiter!r} gives {[cell[:40] for cell in cells[:6]]}" for delimiter, cells in cells_by_delimiter.items()
    )
    return FormatError(
        f"line {line_number:,}: ambiguous delimiter: {alternatives}. Declare it in a first line such as "
        f"'sep={next(iter(cells_by_delimiter))}', or save the file with tabs."
    )


def _take_sample(lines: Iterable[NumberedLine]) -> list[NumberedLine]:
    sample, size = list[NumberedLine](), 0
    for line_number, line in lines:
        if line.strip(' \t\r\n,;|"'):
            sample.append((line_number, line))
            size += len(line)
        if len(sample) == _SAMPLE_LINES or (size > _SAMPLE_CHARACTERS and len(sample) > MAX_TITLE_LINES):
            break
    return sample


def _evaluate_delimiter(lines: list[str], delimiter: str, min_columns: int) -> _DelimiterCandidate | None:
    """Return None unless `delimiter` splits most of `lines`, or most of those below possible titles."""
    rows = [trim_cells(split_line(line, delimiter)) for line in lines]
    fits = [len(cells) >= min_columns and sum(map(bool, cells)) > 1 for cells in rows]
    body = fits[min(MAX_TITLE_LINES, len(fits) // 2) :]  # Titles may outnumber the rows of a short table.
    if not rows or (2 * sum(fits) < len(fits) and 2 * sum(body) <= len(body)) or not any(body):
        return None
    widths = Counter(len(cells) for cells, is_fit in zip(rows[::-1], fits[::-1], strict=True) if is_fit)
    [(width, regular_row_count)] = widths.most_common(1)
    numbers = [cell for cells in rows if len(cells) == width for cell in cells if is_number(cell)]
    return _DelimiterCandidate(delimiter, rows, regular_row_count, numbers)


def _has_empty_columns(lines: list[str], delimiter: str) -> bool:
    """Whether most lines start or end with `delimiter`. Spaces are stripped, so `WHITESPACE` never matches."""
    stripped = [line.strip(" \r\n") for line in lines]
    return 2 * sum(line.startswith(delimiter) or line.endswith(delimiter) for line in stripped) > len(lines)
