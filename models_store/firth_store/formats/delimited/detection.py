"""Distinguishing a delimited table from prose, for a file whose name does not say which it is."""

import csv
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice

from firth_store.formats.delimited.cells import is_number
from firth_store.formats.delimited.delimiters import DELIMITERS, MAX_TITLE_LINES, number_lines
from firth_store.formats.delimited.rows import split_line, split_literally, trim_cells
from firth_store.formats.delimited.streaming import find_column

_SAMPLE_ROWS = 50
_MIN_REGULAR_FRACTION = 0.8
_COLUMN_NAME = re.compile(r"(?:[^\W\d][\w./()%#:-]{0,30}(?: [\w/()%#-]{1,20}){0,2}(?<![.:]))?")
_TIGHT_DELIMITER = re.compile(r"\t|[;|,][^ ]")  # In prose, a space follows a comma or a semicolon.
_KEY = re.compile(r"(?=\D*\d)[\w.:/#-]{1,64}")  # 17, D0017, 2024-01-31
_LABEL = re.compile(r"[\w.:/#-]{1,64}", re.ASCII)


def infer_tsv_column_names(sample: str, column: str) -> list[str] | None:
    """Return names for a headerless TSV file of one text column and one of ids or labels, or else None.

    The text is named `column`. The other column is named `id` if it comes first and its values are distinct.
    """
    lines = sample.split("\n", _SAMPLE_ROWS)
    rows = [trim_cells(split_line(line, "\t")) for line in (lines[:-1] if len(lines) > 2 else lines) if line.strip()]
    if len(rows) < 2 or any(len(cells) != 2 for cells in rows):
        return None
    first, second = zip(*rows, strict=True)
    for keys, texts in (first, second), (second, first):
        has_header = texts[0].casefold() == column.casefold()
        is_text = _is_text_column(texts) or not any(map(str.isascii, texts))  # Chinese has no spaces.
        if (all(map(_KEY.fullmatch, keys)) or _is_label_column(keys)) and is_text and not has_header:
            return [column, ""] if keys is second else ["id" if len(set(keys)) == len(keys) else "", column]
    return None


def is_table(sample: str, column: str) -> bool:
    """Whether `sample`, the start of a file, has rows of one length below a header, or with a numeric column.

    A header that contains `column` needs less evidence. Lines of delimited words, such as baskets, are not a table.
    """
    lines = sample.split("\n", MAX_TITLE_LINES + 1)[: MAX_TITLE_LINES + 1]
    if number_lines(lines[:1])[0] or infer_tsv_column_names(sample, column):
        return True
    start = 0
    for line in lines:
        if _TIGHT_DELIMITER.search(line) or (not start and column.casefold() in line.casefold()):
            for delimiter in DELIMITERS:
                if delimiter in line and _starts_table(line, sample[start + len(line) + 1 :], delimiter, column):
                    return True
        start += len(line) + 1
    return False


def _starts_table(line: str, rest: str, delimiter: str, column: str) -> bool:
    cells = trim_cells(split_line(line, delimiter))
    names = [cell for cell in cells if cell]
    is_tight = f"{delimiter} " not in line.partition('"')[0][:30]
    has_names = len(set(names)) == len(names) and all(map(_COLUMN_NAME.fullmatch, names))
    has_column = find_column(names, column) is not None
    may_be_data = is_tight and any(map(is_number, names))
    if len(cells) < 2 or not (has_column or (has_names and is_tight) or may_be_data):
        return False
    for rows in _parse_rows(rest, delimiter):
        if has_column and is_tight:  # Unquoted delimiters in the text make rows longer, which the reader reports.
            regular = [row for row in rows if len(row) >= len(cells)]
        else:
            regular = [row for row in rows if len(trim_cells(row)) <= len(cells) <= len(row)]
        if len(regular) < max(1 if has_column and is_tight else 2, _MIN_REGULAR_FRACTION * len(rows) - has_column):
            continue
        columns = list(zip(*regular, strict=False))
        has_numbers = any(all(is_number(cell.strip()) for cell in column_cells) for column_cells in columns)
        has_text = any(map(_is_text_column, columns))
        if has_column or (has_names and (has_numbers or has_text)) or (may_be_data and has_numbers and has_text):
            return True
    return False


def _is_label_column(cells: Sequence[str]) -> bool:
    """Whether `cells` are a few recurring single words, such as ham and spam. A header's name would not recur."""
    return cells[0] in cells[1:] and 2 * len(set(cells)) <= len(cells) and all(map(_LABEL.fullmatch, cells))


def _is_text_column(cells: Sequence[str]) -> bool:
    return sum(cell.strip().count(" ") for cell in cells) >= 2 * len(cells)


def _parse_rows(text: str, delimiter: str) -> Iterator[list[list[str]]]:
    """Yield the first rows with quotes as literal text, and then with quotes as CSV quoting."""
    lines = text.split("\n")
    del lines[max(len(lines) - 1, 2) :]  # The last line may be incomplete.
    content = [line for line in lines if line.strip(f" {delimiter}")]
    yield [split_literally(line, delimiter) for line in content[:_SAMPLE_ROWS]]
    with suppress(csv.Error):
        yield list(islice(csv.reader(content, delimiter=delimiter, skipinitialspace=True), _SAMPLE_ROWS))
