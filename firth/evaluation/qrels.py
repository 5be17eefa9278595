"""Reads relevance judgements (qrels) in BEIR's and TREC's layouts."""

import math
import re
from pathlib import Path

from firth.utils.files import translate_read_errors
from firth.utils.text_files import read_text
from firth_store.formats.common import FormatError
from firth_store.formats.delimited.cells import is_number
from firth_store.formats.delimited.delimiters import DELIMITERS, MAX_TITLE_LINES
from firth_store.formats.delimited.rows import WHITESPACE, Row
from firth_store.formats.delimited.tables import parse_column, read_rows

Qrels = dict[str, dict[str, float]]  # query id -> document id -> grade

_COLUMN_NAMES = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        r"(query|topic|q)[ _-]?(id)?",
        r"(corpus|document|doc|record|passage|d|p)[ _-]?(id|no)?",
        r"score|grade|label|rel|relevance",
    )
]
_TREC_COLUMNS, _BEIR_COLUMNS = [0, 2, 3], [0, 1, 2]
_EXPECTED = "Expected the columns query-id, corpus-id and score, or TREC's query, iteration, document and grade."


def read_qrels(path: Path, encoding: str | None = None) -> tuple[Qrels, list[str]]:
    """Return the judgements, and the lines that were skipped as titles or as a header with unknown names.

    Raises:
        InputError: The file is unreadable or empty, a row is malformed, or a pair has two different grades.
    """
    text = read_text(path, encoding)
    with translate_read_errors(path):
        _, rows = read_rows(text.split("\n"), delimiters=DELIMITERS + WHITESPACE, padding=None)
        titles, rows, columns, width = _split_preamble(rows)
        return _parse_rows(rows, columns, width), [" ".join(row.cells) for row in titles]


def _split_preamble(rows: list[Row]) -> tuple[list[Row], list[Row], list[int], int]:
    """Return the titles, the data rows, the indexes of the query, document and grade columns, and the column count."""
    top = rows[: MAX_TITLE_LINES + 1]
    for index, (_, cells) in enumerate(top):
        matches = [[column for column, cell in enumerate(cells) if name.fullmatch(cell)] for name in _COLUMN_NAMES]
        # A list of relevant pairs needs no grades, but a third column with an unknown name may hold them.
        if [*map(len, matches)] == [1, 1, 1] or (len(cells) == 2 and all(matches[:2])):
            return rows[:index], rows[index + 1 :], [match[0] for match in matches if match], len(cells)
    for index, (line_number, cells) in enumerate(top):
        if len(cells) in (3, 4) and is_number(cells[-1]):
            if len(cells) == 4 and not (is_number(cells[1]) or cells[1].upper() == "Q0"):
                raise FormatError(f"line {line_number:,}: found {cells!r:.200}. {_EXPECTED}")
            return rows[:index], rows[index:], _TREC_COLUMNS if len(cells) == 4 else _BEIR_COLUMNS, len(cells)
    raise FormatError(f"found {f'lines like {top[-1].cells!r:.200}' if top else 'no data'}. {_EXPECTED}")


def _parse_rows(rows: list[Row], columns: list[int], width: int) -> Qrels:
    if not rows:
        raise FormatError(f"found a header but no judgements. {_EXPECTED}")
    query_column, document_column, *grade_columns = columns
    for line_number, cells in rows:
        has_columns = max(columns) < len(cells) <= width and cells[query_column] and cells[document_column]
        if not (has_columns and all(is_number(cells[column]) for column in grade_columns)):
            raise FormatError(f"line {line_number:,}: found {cells!r:.200}. {_EXPECTED}")
    grades = parse_column(rows, grade_columns[0]) if grade_columns else [1.0] * len(rows)
    qrels: Qrels = {}
    for (line_number, cells), grade in zip(rows, grades, strict=True):
        query_id, document_id = cells[query_column], cells[document_column]
        if not math.isfinite(grade):
            raise FormatError(f"line {line_number:,}: the grade is {grade}, expected a finite number.")
        if (earlier := qrels.setdefault(query_id, {}).setdefault(document_id, grade)) != grade:
            raise FormatError(
                f"line {line_number:,}: the query {query_id[:80]!r} and the document {document_id[:80]!r} have the "
                f"grade {grade:g}, and {earlier:g} on an earlier line. Delete one of the lines."
            )
    return qrels
