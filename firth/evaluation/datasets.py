"""Detects the kind of an evaluation file, and reads analogies (four words) and word pairs (two words and a score)."""

import re
from dataclasses import dataclass, field
from pathlib import Path

from firth.evaluation.sentence_pairs import SentencePairDataset, is_sentence, parse_sentence_pairs
from firth.utils.files import format_file_name, translate_read_errors
from firth.utils.progress import log_warning
from firth.utils.text_files import read_text
from firth_store.formats.common import FormatError
from firth_store.formats.delimited.cells import is_number
from firth_store.formats.delimited.delimiters import DELIMITERS
from firth_store.formats.delimited.rows import WHITESPACE, Row
from firth_store.formats.delimited.tables import Table, build_table, parse_column, read_rows

_COMMENT = re.compile(r'[ "]*#')
_NUMBERED_NAME = re.compile(r"(?:word|term|w)[ _-]?([0-9]{1,9})", re.IGNORECASE)
_MAX_WORD_COLUMNS = 4
# Wider than the header pattern of batch query files, in which `a b` and `1 2` are valid queries.
_COLUMN_NAME = re.compile(r"(word|term|w)?[ _-]?[0-4ab]", re.IGNORECASE)
_SCORE_NAME = re.compile(r"score|sim|human|mean|average|rating|gold|relatedness", re.IGNORECASE)
_EXPECTED = "Expected lines of four words (analogies), or of two words or sentences and a score (similarity)."
_MAX_PHRASE_FRACTION, _MAX_SENTENCE_FRACTION = 0.5, 0.1


@dataclass(frozen=True)
class AnalogyDataset:
    """Analogy questions, optionally grouped into sections."""

    questions: list[list[str]]  # [a, b, c, d]: a is to b as c is to d
    sections: list[str]  # one per question; "" outside any section
    skipped: list[str] = field(compare=False, default_factory=list)  # the titles and the header


@dataclass(frozen=True)
class SimilarityDataset:
    """Word pairs with similarity ratings."""

    pairs: list[list[str]]
    scores: list[float]
    skipped: list[str] = field(compare=False, default_factory=list)  # the titles and the header


Dataset = AnalogyDataset | SimilarityDataset | SentencePairDataset


def read_dataset(path: Path, encoding: str | None = None) -> Dataset:
    """Read an evaluation file, and detect from its columns whether it holds analogies, word pairs or sentence pairs.

    Raises:
        InputError: The file is unreadable, its layout is ambiguous, or a row is malformed.
    """
    text = read_text(path, encoding)
    with translate_read_errors(path):
        dataset = parse_sentence_pairs(text) or _parse_word_dataset(text.split("\n"))
    if isinstance(dataset, SimilarityDataset) and _may_hold_texts(dataset):
        log_warning(
            f"{format_file_name(path)} was read as word pairs, but many of its entries have several words. To score "
            "them as texts, name the columns sentence1, sentence2 and score in a header."
        )
    return dataset


def _may_hold_texts(dataset: SimilarityDataset) -> bool:
    cells = [cell for pair in dataset.pairs for cell in pair]
    phrase_count, sentence_count = sum(" " in cell for cell in cells), sum(map(is_sentence, cells))
    return phrase_count > _MAX_PHRASE_FRACTION * len(cells) or sentence_count > _MAX_SENTENCE_FRACTION * len(cells)


def _parse_word_dataset(lines: list[str]) -> AnalogyDataset | SimilarityDataset:
    delimiters = DELIMITERS + WHITESPACE
    delimiter, rows = read_rows(lines, delimiters=delimiters, min_columns=3, comment=_COMMENT, padding=None)
    rows, sections = _split_sections(rows)
    starts_with_section = bool(rows) and rows[0].line_number in sections
    table = build_table(delimiter, rows, _is_header, known_headers_only=starts_with_section)
    numeric, names = table.numeric_columns, table.get_column_names()
    word_columns = [index for index, is_numeric in enumerate(numeric) if not is_numeric][:2]
    named_scores = [index for index in range(len(numeric)) if numeric[index] and _SCORE_NAME.match(names[index])]
    if named_scores and len(word_columns) == 2:  # The header allows any column order.
        named_words = [index for index, name in enumerate(names) if name and _COLUMN_NAME.fullmatch(name)]
        ordered = sorted(named_words, key=lambda index: names[index].lower())
        return _parse_pairs(table, ordered if len(ordered) == 2 else word_columns, named_scores[0])
    first = int(table.column_count > 3 and numeric[0] and not numeric[1])  # pandas and R write row numbers first.
    score_columns = [index for index in range(first + 2, table.column_count) if numeric[index]]
    if not (score_columns or table.column_count == first + 4) or any(numeric[first : first + 2]):
        description = f"lines like {table.rows[-1].cells[:6]}" if table.rows else "no data"
        raise FormatError(f"found {description}. {_EXPECTED}")
    if len(score_columns) > 1:
        raise FormatError(
            f"columns {', '.join(str(index + 1) for index in score_columns)} all hold numbers. Keep one, or name "
            "it 'score' in a header. If they are one number with a decimal comma, write it with a point."
        )
    if score_columns:
        return _parse_pairs(table, [first, first + 1], score_columns[0])
    return _parse_analogies(table, first, sections)


def _split_sections(rows: list[Row]) -> tuple[list[Row], dict[int, str]]:
    """Return the rows other than `: section` lines, and the section names by line number."""
    remaining, sections, section = [], {}, None
    for row in rows:
        if (text := " ".join(row.cells).lstrip()).startswith(":"):
            section = text[1:].strip()
            continue
        remaining.append(row)
        if section is not None:
            sections[row.line_number] = section
    return remaining, sections


def _is_header(cells: list[str]) -> bool:
    """Match word1, word2, ... or a, b, c, optionally after a column of row numbers."""
    if any((match := _NUMBERED_NAME.fullmatch(cell)) and int(match[1]) > _MAX_WORD_COLUMNS for cell in cells):
        return False  # A row of identifiers, such as w1 w2 w3 w9.
    return any(
        len(names) > 2 and all(map(_COLUMN_NAME.fullmatch, names[:2])) and not is_number(names[2])
        for names in (cells, cells[1:])
    )


def _parse_pairs(table: Table, word_columns: list[int], score_column: int) -> SimilarityDataset:
    for row in table.rows:
        is_complete = table.has_valid_length(row.cells, max(score_column, *word_columns))
        if not (is_complete and all(row.cells[index] for index in word_columns) and is_number(row.cells[score_column])):
            raise _create_row_error(row, f"{table.column_count} fields with two words and a score")
    pairs = [[row.cells[index] for index in word_columns] for row in table.rows]
    return SimilarityDataset(pairs, parse_column(table.rows, score_column), _join_cells(table.get_preamble()))


def _parse_analogies(table: Table, first: int, sections: dict[int, str]) -> AnalogyDataset:
    preamble, rows = table.get_preamble(), table.rows
    if len(rows) > 1 and rows[0].line_number not in sections and rows[1].line_number in sections:
        preamble, rows = [*preamble, rows[0]], rows[1:]  # a title of four words above the first section
    for row in rows:
        if len(row.cells) != table.column_count or not all(row.cells[first:]):
            raise _create_row_error(row, "four words")
    questions = [row.cells[first:] for row in rows]
    return AnalogyDataset(questions, [sections.get(row.line_number, "") for row in rows], _join_cells(preamble))


def _join_cells(rows: list[Row]) -> list[str]:
    return [" ".join(row.cells) for row in rows]


def _create_row_error(row: Row, expected: str) -> FormatError:
    return FormatError(
        f"line {row.line_number}: found {row.cells[:12]}, expected {expected} as on the other lines. "
        "Correct the line, or start it with '#'."
    )
