"""The reader of sentence-similarity files: two texts and a score per row, as a delimited table or as JSON."""

import json
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from statistics import fmean

from firth.text.tokenizer import is_unicode
from firth_store.formats.column_names import get_column_role
from firth_store.formats.common import FormatError
from firth_store.formats.delimited.cells import is_number
from firth_store.formats.delimited.delimiters import detect_delimiter, number_lines
from firth_store.formats.delimited.rows import Row, split_line, trim_cells
from firth_store.formats.delimited.tables import Table, build_table, parse_column, read_rows

_SAMPLE_LINES = 1_000
_MIN_SENTENCE_WORDS = 4
_MIN_SENTENCE_FRACTION = 0.5
_MAX_RATING_LEVELS = 11
_COMMENT = re.compile(r'[ "]*#+(?: |\s*$)')  # `#hashtag` starts a text.
_JSON_START = re.compile(r'(?:\s*+(?:#|//|```).*+)*+\s*+(?P<array>\[\s*)?(?P<object>\{)\s*"')  # below any comments
_TEXT_NAME = re.compile(r"(?:sentence|sent|text|question|s)[ _-]?([012ab])", re.IGNORECASE)
_WORD_NAME = re.compile(r"(?:word|term|w)[ _-]?[012ab]", re.IGNORECASE)
# In order of precedence.
_SCORE_NAMES = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in ("^score$", "score|^sim|^human|^mean|^average|rating|gold|relatedness", "^labels?$")
]
# Chinese and Japanese, and then Thai and Lao, have no spaces between words.
_UNSPACED_SENTENCE = re.compile(r"[。？！]|[\u3040-\u309f\u4e00-\u9fff]{7}|[\u0e00-\u0eff]{20}")
# The STS benchmark's release has no header: genre, source file, year, index, score, two texts and optional licences.
_STS_BENCHMARK_GENRE = re.compile(r"main-(?:captions|news|forums?)")
_STS_BENCHMARK_NAMES = ["genre", "filename", "year", "index", "score", "sentence1", "sentence2", "source1", "source2"]
_HEADER_REMEDY = "Name the columns sentence1, sentence2 and score."


@dataclass(frozen=True)
class SentencePairDataset:
    """Pairs of texts with similarity ratings."""

    pairs: list[list[str]]
    scores: list[float]
    skipped: list[str] = field(compare=False, default_factory=list)  # the titles and the header


def is_sentence(cell: str) -> bool:
    """Whether `cell` is too long to be a vocabulary entry, or has several words and ends as a sentence does."""
    word_count = len(cell.split(maxsplit=_MIN_SENTENCE_WORDS))
    min_word_count = 2 if cell.endswith((".", "?", "!")) else _MIN_SENTENCE_WORDS
    return word_count >= min_word_count or bool(_UNSPACED_SENTENCE.search(cell))


def parse_sentence_pairs(text: str) -> SentencePairDataset | None:
    """Return the sentence pairs in a file's `text`, or None if it is another kind of file.

    A table holds sentence pairs if its header names two text columns, or else if two columns are mostly sentences.

    Raises:
        FormatError: The file holds sentences, but its columns are ambiguous or a row is malformed.
    """
    if start := _JSON_START.match(text):
        return _parse_table(_read_json_table(text, start.start("object"), is_array=bool(start["array"])))
    lines = text.split("\n")
    if not _has_sentence_columns(lines[:_SAMPLE_LINES]):
        return None
    delimiter, rows = read_rows(lines, comment=_COMMENT, padding=None, multiline_cells=True)
    if delimiter == "\t" and _has_literal_quotes(text, rows):
        rows = [Row(number, trim_cells(lines[number - 1].split("\t"), None)) for number, _ in rows]
    if rows and _STS_BENCHMARK_GENRE.fullmatch(rows[0].cells[0]) and len(rows[0].cells) >= 7:
        return _parse_table(_create_named_table(_STS_BENCHMARK_NAMES, rows))
    return _parse_table(build_table(delimiter, rows, lambda cells: len(_find_named_text_columns(cells)) == 2))


def _has_sentence_columns(lines: list[str]) -> bool:
    declared, numbered = number_lines(lines)
    sample = [(line_number, line) for line_number, line in numbered if not _COMMENT.match(line)]
    delimiter = declared
    with suppress(FormatError):  # The reader of word pairs also considers spaces, and reports what stays ambiguous.
        delimiter = declared or detect_delimiter(sample)
    if delimiter is None:
        return False
    rows = [cells for _, line in sample if len(cells := trim_cells(split_line(line, delimiter))) > 1]
    for index, cells in enumerate(rows):
        if sum(bool(_WORD_NAME.fullmatch(cell)) for cell in cells) > 1:
            return False
        if len(_find_named_text_columns(cells)) == 2:  # Single words are word pairs, whatever their columns' names.
            return any(" " in cell or is_sentence(cell) for following in rows[index + 1 :] for cell in following)
    return bool(rows) and fmean(min(2, sum(map(is_sentence, cells))) for cells in rows) > 2 * _MIN_SENTENCE_FRACTION


def _has_literal_quotes(text: str, rows: list[Row]) -> bool:
    """Whether a TSV file has quotes that no CSV writer escaped, so that those around a whole text belong to it."""
    cells = [cell for row in rows for cell in row.cells]
    return '""' not in text and any('"' in cell for cell in cells) and not any("\n" in cell for cell in cells)


def _find_named_text_columns(names: Sequence[str]) -> list[int]:
    """Return the indices of names such as `sentence1` and `text_b`, ordered by their suffixes."""
    suffixes = {index: match[1].lower() for index, name in enumerate(names) if (match := _TEXT_NAME.fullmatch(name))}
    return sorted(suffixes, key=suffixes.__getitem__)


def _read_json_table(text: str, position: int, *, is_array: bool) -> Table:
    """Read JSON Lines or a JSON array of objects, from the object at `position`. That object's keys are the header."""
    decoder, whitespace = json.JSONDecoder(parse_float=str, parse_int=str), re.compile(r"[\s,]*")
    text, records = text.rstrip().removesuffix("```").rstrip(), list[tuple[int, dict[str, object]]]()
    end, start, line_number = len(text) - (is_array and text.endswith("]")), 0, 1
    while position < end:
        line_number, start = line_number + text.count("\n", start, position), position
        try:
            record, position = decoder.raw_decode(text, position)
        except (ValueError, RecursionError) as error:
            raise FormatError(f"line {line_number:,}: invalid JSON: {error}. Expected one object per pair.") from error
        if not isinstance(record, dict):
            raise FormatError(f"line {line_number:,}: found a JSON {type(record).__name__}, expected an object.")
        records.append((line_number, record))
        position = match.end() if (match := whitespace.match(text, position)) else position
    if is_array and end == len(text):
        raise FormatError("the JSON array is not closed. If the file is truncated, get it again.")
    names = list(records[0][1])
    rows = [Row(number, [_format_json_value(record.get(name)) for name in names]) for number, record in records]
    return _create_named_table(names, rows)


def _format_json_value(value: object) -> str:
    """Numbers are already strings. Any other value gives an empty cell, which is an error in a required column."""
    return value.strip() if isinstance(value, str) and is_unicode(value) else ""


def _create_named_table(names: list[str], rows: list[Row]) -> Table:
    """Return a table whose header is not a line of the file, and so has line number 0."""
    columns = ([row.cells[index] for row in rows if index < len(row.cells)] for index in range(len(names)))
    numeric = [2 * sum(map(is_number, cells)) >= len(rows) for cells in columns]
    return Table("\t", [], Row(0, names), rows, len(names), numeric)


def _parse_table(table: Table) -> SentencePairDataset:
    text_columns, score_column = _find_text_columns(table), _find_score_column(table)
    # Directly above the data, a "title" of two sentences is a pair without its score.
    unscored = [row for row in table.titles[-1:] if not table.header and sum(map(is_sentence, row.cells)) > 1]
    for line_number, cells in [*unscored, *table.rows]:
        is_complete = table.has_valid_length(cells, max(score_column, *text_columns))
        if not (is_complete and all(cells[index] for index in text_columns) and is_number(cells[score_column])):
            raise FormatError(
                f"line {line_number:,}: found {[cell[:40] for cell in cells[:12]]}, expected {table.column_count} "
                "fields with two texts and a score, as on the other lines. Correct the line, or delete it. In a "
                "table, a text that contains the delimiter must be in quotation marks."
            )
    pairs = [[row.cells[index] for index in text_columns] for row in table.rows]
    skipped = [" ".join(row.cells) for row in table.get_preamble() if row.line_number]
    return SentencePairDataset(pairs, parse_column(table.rows, score_column), skipped)


def _find_text_columns(table: Table) -> list[int]:
    if len(named := _find_named_text_columns(table.get_column_names())) == 2:
        return named
    columns = [index for index, is_numeric in enumerate(table.numeric_columns) if not is_numeric]
    if len(columns) > 2:  # The others may be ids or labels.
        counts = Counter(index for row in table.rows for index, cell in enumerate(row.cells) if is_sentence(cell))
        columns = [index for index in columns if counts[index] >= _MIN_SENTENCE_FRACTION * len(table.rows)]
    if len(columns) != 2:
        found = f"found {len(columns)} columns of texts{_describe_header(table)}"
        raise FormatError(f"{found}, expected 2. {_HEADER_REMEDY}")
    return columns


def _find_score_column(table: Table) -> int:
    names = table.get_column_names()
    numeric = [index for index, is_numeric in enumerate(table.numeric_columns) if is_numeric]
    named = ([index for index in numeric if pattern.search(names[index])] for pattern in _SCORE_NAMES)
    columns = next(filter(None, named), None)
    if columns is None:
        columns = [index for index in numeric if index or not _starts_with_row_numbers(table)]
        if len(columns) == 1 and get_column_role(names[columns[0]]):  # an id or a count
            columns = []
    if not columns:
        raise FormatError(f"found no column of scores{_describe_header(table)}. {_HEADER_REMEDY}")
    if len(columns) > 1:
        raise FormatError(
            f"columns {', '.join(str(index + 1) for index in columns)} all hold numbers{_describe_header(table)}. "
            f"{_HEADER_REMEDY} If they are one number with a decimal comma, write it with a point."
        )
    return columns[0]


def _starts_with_row_numbers(table: Table) -> bool:
    """Whether the first column holds distinct integers, which in a table of a few rows may also be the only scores."""
    cells = [row.cells[0] for row in table.rows]
    may_be_scores = sum(table.numeric_columns) == 1 and len(cells) <= _MAX_RATING_LEVELS
    return not may_be_scores and all(map(str.isdigit, cells)) and len(set(cells)) == len(cells)


def _describe_header(table: Table) -> str:
    return f" among {[name[:40] for name in table.header.cells[:12]]}" if table.header else ""
