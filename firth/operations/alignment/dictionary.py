"""Reader of bilingual dictionaries: a word and its translation on each line."""

import re
from pathlib import Path

from firth.text.word_list_files import strip_comments
from firth.utils.files import translate_read_errors
from firth.utils.text_files import read_text
from firth_store.formats.common import FormatError
from firth_store.formats.delimited.cells import is_number
from firth_store.formats.delimited.delimiters import DELIMITERS
from firth_store.formats.delimited.rows import WHITESPACE
from firth_store.formats.delimited.tables import build_table, read_rows

_COLUMN_NAME = re.compile(
    r"(source|target|src|tgt|from|to|word|translation|language|english|spanish|french|german|italian|portuguese|dutch"
    r"|russian|arabic|chinese|japanese|en|es|fr|de|it|pt|nl|ru|ar|zh|ja)([ _]?(word|\d))?",
    re.IGNORECASE,
)


def read_dictionary(path: Path) -> tuple[list[tuple[str, str]], list[str]]:
    """Read the word pairs of a dictionary file.

    The pairs are in the first two columns with a recognised name, or else in the first two non-numeric columns.

    Returns:
        The pairs, and a note that lists the skipped lines, if there are any.

    Raises:
        InputError: If the file cannot be read, or if fewer than half of its rows are pairs of words.
    """
    lines = strip_comments(read_text(path).split("\n"))
    with translate_read_errors(path):
        table = build_table(*read_rows(lines, delimiters=DELIMITERS + WHITESPACE, padding=None), _is_header)
        names = table.get_column_names()
        columns = [index for index, is_numeric in enumerate(table.numeric_columns) if not is_numeric]
        if len(named := [index for index in columns if _COLUMN_NAME.fullmatch(names[index])]) >= 2:
            columns = named
        pairs, skipped = list[tuple[str, str]](), [row.line_number for row in table.get_preamble()]
        for line_number, cells in table.rows:
            words = [cells[index] for index in columns[:2] if index < len(cells) and cells[index]]
            # With spaces as the delimiter, the boundary between two phrases is unknown.
            has_phrases = table.delimiter == WHITESPACE and sum(not is_number(cell) for cell in cells) > 2
            if len(words) == 2 and not has_phrases:
                pairs.append((words[0], words[1]))
            else:
                skipped.append(line_number)
        if not pairs or 2 * len(pairs) < len(table.rows):
            raise FormatError(
                f"found {len(pairs):,} pairs in {len(table.rows):,} lines. Expected a word and its translation on "
                "each line, separated by a tab, comma, semicolon or space."
            )
    line_list = ", ".join(map(str, skipped[:10])) + (", ..." if len(skipped) > 10 else "")
    return pairs, [f"Skipped as a heading, or as not a pair of words: line {line_list}."] if skipped else []


def _is_header(cells: list[str]) -> bool:
    return sum(bool(_COLUMN_NAME.fullmatch(cell)) for cell in cells) >= 2
