"""Parsers of the word lists and defining sets that users give as option values or as files."""

import re
from pathlib import Path

from firth.text.word_list_files import log_preamble, strip_comments
from firth.utils.files import translate_read_errors
from firth.utils.text_files import read_text
from firth_store.formats.common import FormatError
from firth_store.formats.delimited.delimiters import DELIMITERS
from firth_store.formats.delimited.rows import WHITESPACE, Row
from firth_store.formats.delimited.tables import Table, build_table, read_rows

_GROUP_NAME = re.compile(
    r"(word|term|group|set|pair|col(umn)?)s?[ _-]?(\d*|[a-z])|[abxyfm]|(fe)?male|feminine|masculine", re.IGNORECASE
)
_EXTRA_GROUP_NAME = re.compile(r"[cdz]|\d+|neut(ral|er)|non-?binary|other", re.IGNORECASE)
_METADATA_NAME = re.compile(
    r"(\w+[ _])?(remark|note|comment|annotation|description|explanation|source|reference|citation|status|category"
    r"|type|kind|tag|label|example|reason|review(er|ed)?|checked|verified|author|date|pos|id|index|weight|todo"
    r"|bemerkung(en)?|anmerkung(en)?|kommentare?|notiz(en)?|remarque|commentaire|comentario|observaci[oó]n(es)?|nota"
    r"|примечани[ея]|комментари[йи]|备注|備考)s?( by)?\W*",
    re.IGNORECASE,
)


def split_words(text: str) -> list[str]:
    """Split `text` at commas, or at whitespace if it has no comma."""
    return [word.strip() for word in text.split("," if "," in text else None) if word.strip()]


def split_set(joined: str) -> list[str]:
    """Split a defining set such as `she/he` into its words."""
    return [word.strip() for word in joined.split("/")]


def read_sets(path: Path, encoding: str | None = None) -> list[list[str]]:
    """Read defining sets: one delimited set per line, or cells such as `she/he`.

    Numeric columns and columns of remarks are ignored. Skipped titles and headers are logged.

    Raises:
        InputError: The file is unreadable, has no sets or rows of different lengths, or a column is ambiguous.
    """
    lines = strip_comments(read_text(path, encoding).split("\n"))
    with translate_read_errors(path):
        delimiter, rows = read_rows(lines, delimiters=DELIMITERS + WHITESPACE, padding=None)
        if rows and all("/" in cell for cell in rows[-1].cells):
            first_index = next(index for index, row in enumerate(rows) if all("/" in cell for cell in row.cells))
            log_preamble(path, rows[:first_index])
            rows = [Row(number, split_set(cell)) for number, cells in rows[first_index:] for cell in cells]
        table = build_table(delimiter, rows, _is_header)
        names, is_numeric = table.get_column_names(), table.numeric_columns
        columns = [i for i in range(table.column_count) if not is_numeric[i] and not _METADATA_NAME.fullmatch(names[i])]
        if len(columns) < 2:
            raise FormatError("found no sets. Expected a word for each group on each line, such as she,he.")
        for line_number, cells in table.rows:
            if not table.has_valid_length(cells, columns[-1]) or not all(cells[index] for index in columns):
                raise FormatError(
                    f"line {line_number}: found {cells[:12]}, expected {table.column_count} fields as on the other "
                    "lines. If a column holds remarks, add a header such as 'group1,group2,remarks'."
                )
        _check_group_columns(table, columns)
    log_preamble(path, table.get_preamble())
    return [[cells[index] for index in columns] for _, cells in table.rows]


def _is_header(cells: list[str]) -> bool:
    return any(map(_GROUP_NAME.fullmatch, cells))


def _check_group_columns(table: Table, columns: list[int]) -> None:
    """Reject a third or later column that may hold remarks. A known group name in the header exempts a column."""
    if len(columns) == 2:
        return
    names = table.get_column_names()
    is_named = {i: bool(_GROUP_NAME.fullmatch(names[i]) or _EXTRA_GROUP_NAME.fullmatch(names[i])) for i in columns}
    values = {index: [row.cells[index] for row in table.rows] for index in columns}
    for index, cells in values.items():
        others = [other for other_index, other in values.items() if other_index != index]
        if is_named[index]:
            continue
        if any(is_named.values()):
            cause = f"{names[index]!r} is not a known group name"
        elif not (cause := _describe_remarks(cells, others)):
            continue
        raise FormatError(
            f"line {(table.header or table.rows[0]).line_number}: column {index + 1} may hold remarks instead of a "
            f"group's words: {cause}. Delete the column, or use a header such as 'group1,group2,remarks' or "
            "'group1,group2,group3'."
        )


def _describe_remarks(cells: list[str], other_columns: list[list[str]]) -> str:
    """Return the evidence that `cells` are remarks, or an empty string."""
    first, *rest = cells
    is_only_capital = first[0].isupper() and not any(column[0][0].isupper() for column in other_columns)
    if _METADATA_NAME.fullmatch(first) or (is_only_capital and 2 * sum(c[0].isupper() for c in rest) < len(rest)):
        return f"{first!r} looks like a column name"
    if 2 * len(set(cells)) <= len(cells) and all(len(set(column)) > len(set(cells)) for column in other_columns):
        return "its values repeat"
    if is_only_capital and not any(cell[0].isupper() for column in other_columns for cell in column):
        return "only this column is capitalised"
    has_phrases = 2 * sum(" " in cell for cell in cells) >= len(cells)
    if has_phrases and not any(" " in cell for column in other_columns for cell in column):
        return "only this column has phrases"
    return ""
