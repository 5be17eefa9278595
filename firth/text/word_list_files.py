"""Readers of word list files and stop-word files."""

import ast
import re
from collections.abc import Iterable
from pathlib import Path

from firth.utils.files import translate_read_errors
from firth.utils.progress import log_warning
from firth.utils.text_files import read_text
from firth_store.formats.common import FormatError
from firth_store.formats.delimited.cells import is_number
from firth_store.formats.delimited.rows import Row
from firth_store.formats.delimited.tables import Table, build_table, read_rows

# A space must follow the marker, because #metoo and ;) are words. Hu & Liu's lists use semicolons.
_LINE_COMMENT = re.compile(r'\s*"?(#(\s|#|"?$)|;+ |;+\s*$|(//+|--|%+) +[^\W\d])')
_INLINE_COMMENT = re.compile(r'(?<=\S) +(#|//) [^"]*$|(?<=\S)\t+(#|//) +[^\W\d].*')
_STOP_WORD_COMMENT = re.compile(r"^\s*(#|;\s*\w).*|(^|\s)(#|//|%|--)[#/%-]*\s*\w.*|(?<=\w)#\s.*")
_BLOCK_COMMENT = re.compile(r"(?<!\S)(/\*(?:(?!/\*).)*?\*/|<!--(?:(?!<!--).)*?-->)", re.DOTALL)
_ANNOTATION = re.compile(r"(^|\s)([^\w\s,;]+\s+\w|[(\[{<]\w)|\w:(\s|$)")
_COLUMN_NAME = re.compile(
    r"(stop[ _-]?)?(word|token|term|name|occupation|profession|job|role|trait)s?|query|queries|texts?", re.IGNORECASE
)
_SINGLE_COLUMN_NAME = re.compile(r"[A-Z].*|(stop[ _-]?)?(word|token)s?")  # In lower case, `job` may be a list entry.
_MAX_PHRASE_WORDS = 3


def read_words(path: Path, encoding: str | None = None) -> list[str]:
    """Read one word or phrase per line, one line of words, or a table's word column. Comments are skipped.

    Raises:
        InputError: The file is unreadable or has no words, or the word column is ambiguous.
    """
    lines = strip_comments(_strip_bar_comments(read_text(path, encoding).split("\n")))
    with translate_read_errors(path):
        delimiter, rows = read_rows(lines, padding=None)
        if not rows:
            raise FormatError("found no words. Expected one on each line.")
        if len(rows) > 1:
            return _select_word_column(path, build_table(delimiter, rows, _is_header))
    cells = [cell for cell in rows[0].cells if cell]
    return words if len(cells) == 1 and len(words := cells[0].split()) > _MAX_PHRASE_WORDS else cells


def read_word_column(path: Path) -> list[str]:
    """Read the word column of a CSV or TSV file. No line is a comment."""
    with translate_read_errors(path):
        delimiter, rows = read_rows(read_text(path).split("\n"), multiline_cells=True)
        return _select_word_column(path, build_table(delimiter, rows, _is_header))


def read_stop_words(path: Path) -> list[str]:
    """Read stop words in any layout of `read_words`, wrapped over lines, or as a JSON or Python list.

    A stop word is one token, so a phrase is split. Text that may be an unrecognised comment is rejected.
    """
    text = read_text(path)
    with translate_read_errors(path):
        entries = _parse_list_literal(text) if re.match(r"""\s*[\[{(]\s*["']\w""", text) else _parse_entries(path, text)
        if not (words := [word for entry in entries for word in re.findall(r"[^\s,;]+", entry)]):
            raise FormatError("found no stop words outside comments. Expected one on each line.")
    return words


def strip_comments(lines: Iterable[str]) -> list[str]:
    """Remove comments. Their lines remain, empty, so that line numbers do not change."""
    return ["" if _LINE_COMMENT.match(line) else _INLINE_COMMENT.sub("", line) for line in lines]


def log_preamble(path: Path, rows: list[Row]) -> None:
    """Log a warning for each skipped title or header, because it might have been intended as data."""
    for row in rows:
        log_warning(f"{path}: skipped {' '.join(row.cells)[:80]!r} as a title or header")


def _strip_bar_comments(lines: list[str]) -> list[str]:
    """Remove Snowball's `| comment`, unless the bars separate the cells of a table or of a single line."""
    content = [line for line in strip_comments(lines) if line.strip()]
    last_cells = content[-1].split("|") if content else []
    is_table = len(last_cells) > 1 and is_number(last_cells[0].strip())
    if is_table or all(re.fullmatch(r"\s*[^\s|]+(\s*\|\s*[^\s|]+){2,}\s*", line) for line in content):
        return lines
    has_comments = any(re.search(r"(^|\s)\|.*\w|\w\|\s+\w", line) for line in content)
    return [line.partition("|")[0] for line in lines] if has_comments else lines


def _is_header(cells: list[str]) -> bool:
    if len(cells) == 1:
        return cells == ["0"] or bool(_COLUMN_NAME.fullmatch(cells[0]) and _SINGLE_COLUMN_NAME.fullmatch(cells[0]))
    return any(map(_COLUMN_NAME.fullmatch, cells))


def _select_word_column(path: Path, table: Table) -> list[str]:
    names = table.header.cells if table.header else []
    index = next((index for index, name in enumerate(names) if _COLUMN_NAME.fullmatch(name)), None)
    if index is None:
        index, *others = [index for index, is_numeric in enumerate(table.numeric_columns) if not is_numeric] or [0]
        # Without a named column, a narrower row above the data may be a word.
        rows = table.rows if table.header else [*(row for row in table.titles if " " not in row.cells[0]), *table.rows]
        invalid_rows = [row for row in rows if others or len(row.cells) != table.column_count]
    else:
        invalid_rows = [row for row in table.rows if len(row.cells) > len(names)]
    if invalid_rows:
        line_number, cells = invalid_rows[0]
        raise FormatError(
            f"line {line_number}: found {cells[:12]}. Put one word on each line, or all on one line, or give the "
            "column of words the header 'word'."
        )
    log_preamble(path, table.get_preamble())
    words = [cells[index] for _, cells in table.rows if index < len(cells) and cells[index]]
    if table.rows and not words:
        raise FormatError(f"column {index + 1} is empty. Expected a word on each line.")
    return words


def _parse_list_literal(text: str) -> list[str]:
    try:
        words = ast.literal_eval(text.strip())
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        words = None
    if not isinstance(words, list | tuple | set) or not all(isinstance(word, str) for word in words):
        raise FormatError('expected a flat list of strings, such as ["a", "the"], or one word on each line.')
    return sorted(words) if isinstance(words, set) else list(words)


def _parse_entries(path: Path, text: str) -> list[str]:
    text = _BLOCK_COMMENT.sub(lambda comment: "\n" * comment[0].count("\n"), text)
    lines = [_STOP_WORD_COMMENT.sub("", line) for line in strip_comments(_strip_bar_comments(text.split("\n")))]
    delimiter, rows = read_rows(lines, padding=None)
    table = build_table(delimiter, rows, _is_header)
    is_table = table.header or any(table.numeric_columns) or len({len(row.cells) for row in table.rows}) == 1
    if len(rows) > 1 and is_table:
        entries = _select_word_column(path, table)
    elif len(rows) > 1 and delimiter not in (",", ";"):
        raise FormatError(f"line {rows[0].line_number}: the rows have different lengths. Keep one column of words.")
    else:  # a list that is wrapped over lines
        entries = [cell for row in rows for cell in row.cells]
    is_phrase = [bool(re.search(r"\w\s+\w", entry)) for entry in entries]
    has_title = len(entries) > 2 and is_phrase[0] and entries[0][0].isupper() and not any(is_phrase[2:])
    for entry in entries:
        if _ANNOTATION.search(entry) or re.search(r"\w[\t|]\w", entry) or (has_title and entry is entries[0]):
            line_number = next(row.line_number for row in rows if entry in row.cells)
            raise FormatError(
                f"line {line_number}: {entry[:80]!r} may contain a title or a comment. Start a comment with '#', and "
                "put each stop word on a line of its own."
            )
    return entries
