"""Word lists in text form: one word per line, or a table that also has counts or row numbers."""

import re
from dataclasses import dataclass, field

from firth_store.formats.column_names import align_names, get_column_role, has_word_column
from firth_store.formats.common import FormatError, format_excerpt
from firth_store.formats.delimited.vectors import VectorSample, check_closed_quote, read_sample, unquote_words
from firth_store.formats.validation import make_count_error

_VECTOR_LINE_END = re.compile(rb"\d\.\d+[ \t,;]+-?\d*\.\d+$")
_MIN_REGULAR_FRACTION = 0.9  # With fewer well-formed rows, the lines are plain words, of which some contain numbers.


@dataclass(frozen=True)
class VocabularyTable:
    """The words of a word list as UTF-8, their counts if it has any, and messages about how it was interpreted."""

    words: list[bytes]
    counts: list[int] | None = None
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class _ParsedColumns:
    sample: VectorSample
    names: list[str]
    word_index: int
    columns: list[list[bytes]]
    malformed_lines: list[tuple[int, bytes]]  # each with its line number


def read_words(lines: list[bytes], row_count: int | None) -> VocabularyTable:
    """Parse `lines` as a plain word list or as a table, whichever they are.

    Args:
        lines: The file's lines, as UTF-8.
        row_count: The expected number of words, if it is known. It distinguishes a header from a word.

    Raises:
        FormatError: The lines are vectors, or they are a table with a malformed row.
    """
    words = [line for line in lines if line]
    if row_count is None or len(words) > row_count:
        words = [line for line in words if line.strip(b" \t")]
    if row_count is not None and len(words) > row_count + 1:
        words = [line for line in words if line.strip(b" \t,;")]
    if words and all(_VECTOR_LINE_END.search(line.rstrip()[-80:]) for line in words[:20]):
        raise FormatError("found vectors, expected a word list. Pass the word list as `words`.")
    # A header may have any column names. The Projector's metadata has a header whenever it has several columns.
    if row_count is None:
        header_line = next((line for line in words[:20] if b"\t" in line), b"")
    else:
        header_line = words[-row_count - 1] if len(words) > row_count else b""
    # Without a header, tabs or numbers, the lines are words or phrases, whatever punctuation they have.
    has_columns = 2 * sum(bool(re.search(rb"[\d\t]", line)) for line in words[:50]) >= len(words[:50])
    has_word_header = has_word_column(re.findall(r"\w+", b"".join(words[:1]).decode("latin-1")))
    table = _read_table(lines, header_line) if header_line or has_columns or has_word_header else None
    if table and _is_word_table(table):
        if table.malformed_lines:
            line_number, line = table.malformed_lines[0]
            raise FormatError(
                f"line {line_number:,}: found {format_excerpt(line)}, expected {len(table.columns)} columns as on the "
                "other lines. Correct that line, or keep only the words."
            )
        return _build_vocabulary_table(table)
    notes = []
    if len(words) - 1 == row_count and _is_single_column_header(words[0]):
        notes.append(f"Skipped the header {format_excerpt(words.pop(0))}.")
    return VocabularyTable(unquote_words([line.strip(b" \t") or line for line in words]), notes=notes)


def _is_single_column_header(line: bytes) -> bool:
    return has_word_column([line.strip(b' ",;').decode("latin-1")]) or line == b"0"  # pandas' default column name


def read_counts(lines: list[bytes]) -> VocabularyTable:
    """Parse `lines` as a table of words and counts, or raise `FormatError` if they are not one."""
    table = _read_table(lines, b"")
    if table and not table.malformed_lines and (result := _build_vocabulary_table(table, expects_counts=True)).counts:
        return result
    description = "found no column of counts"
    if table and table.malformed_lines:
        description = f"line {table.malformed_lines[0][0]:,}: found {format_excerpt(table.malformed_lines[0][1])}"
    elif table:
        last_cells = (cell for cell in table.columns[-1] if table.sample.dialect.parse_count(cell) is None)
        description = f"found {format_excerpt(next(last_cells, b''))} in column {len(table.columns)}"
    raise FormatError(f"{description}, expected a word and its integer count on each line.")


def _read_table(lines: list[bytes], header_line: bytes) -> _ParsedColumns | None:
    """Split `lines` into columns, or return None if there is only one.

    `header_line` is a line to treat as the header if it has no numbers, whatever its column names are.
    """
    header_parts = re.findall(r"\w+", header_line.decode(errors="surrogateescape"))

    def is_header(cells: list[str]) -> bool:
        return has_word_column(cells) or (len(cells) > 1 and re.findall(r"\w+", " ".join(cells)) == header_parts != [])

    sample = read_sample(lines, is_header)
    if sample is None or len(numeric := sample.numeric_columns) < 2:
        return None
    dialect, names = sample.dialect, align_names(sample.column_names, len(numeric))
    roles = list(map(get_column_role, names))
    text_indexes = [index for index, is_numeric in enumerate(numeric) if not is_numeric and roles[index] is None]
    sample_rows = [cells for line in sample.lines if len(cells := dialect.split_cells(line)) == len(numeric)]
    # A column that is empty, or that repeats its values, is not the words.
    text_indexes.sort(key=lambda index: len({cells[index] for cells in sample_rows} - {b""}) < 0.9 * len(sample_rows))
    word_index = roles.index("word") if "word" in roles else [*text_indexes, 0][0]
    number_indexes = [index for index, is_numeric in enumerate(numeric) if is_numeric and index != word_index]
    # Below a header, the last columns may be empty in some rows, or in most.
    is_ragged = dialect.delimiter is not None and sample.column_names is not None
    max_cell_count = max(len(numeric), len(sample.column_names or ()))

    def is_number(cell: bytes) -> bool:
        return dialect.parse_count(cell) is not None or dialect.normalize_number(cell) is not None

    rows, malformed_lines = [], []
    for line_number, line in enumerate(lines[sample.first_line_number - 1 :], sample.first_line_number):
        if dialect.is_empty(line):
            continue
        cell_count = max(word_index + 1, len(dialect.split_cells(line))) if is_ragged else len(numeric)
        try:
            cells = dialect.split_row(line, cell_count, word_index)
            if cell_count < len(numeric):
                check_closed_quote(line)
                cells += [b""] * (len(numeric) - cell_count)
        except FormatError:
            malformed_lines.append((line_number, line))
            continue
        if cell_count <= max_cell_count and (is_ragged or all(is_number(cells[index]) for index in number_indexes)):
            rows.append(cells)
        else:
            malformed_lines.append((line_number, line))
    columns = [[cells[index] for cells in rows] for index in range(len(numeric))]
    return _ParsedColumns(sample, names, word_index, columns, malformed_lines)


def _is_word_table(table: _ParsedColumns) -> bool:
    """Return whether the lines really are a table, and not a plain list of phrases."""
    sample, words = table.sample, table.columns[table.word_index]
    if sample.dialect.delimiter == b"\t" or (sample.dialect.delimiter and sample.column_names):
        return True
    line_count = len(words) + len(table.malformed_lines)
    if not any(sample.numeric_columns) or len(words) < _MIN_REGULAR_FRACTION * line_count:
        return False
    # Repeated words, as in "Apollo 11" and "Apollo 13", mean that the numbers are part of the words. So does a first
    # line that is a single word, which is then not a title.
    has_word_as_title = any(len(line.split()) == 1 and line.isalpha() for line in sample.preamble)
    return bool(sample.column_names) or (len(set(words)) >= 0.9 * len(words) and not has_word_as_title)


def _build_vocabulary_table(table: _ParsedColumns, expects_counts: bool = False) -> VocabularyTable:
    """Classify each other column as counts, row numbers or irrelevant. Row numbers reorder the words."""
    words, counts, order = table.columns[table.word_index], None, None
    notes = [*table.sample.get_notes(), f"Used column {table.word_index + 1} as the words."]
    for index, (name, column) in enumerate(zip(table.names, table.columns, strict=True)):
        if index == table.word_index or not any(column):
            continue
        dialect, role = table.sample.dialect, get_column_role(name)
        numbers = [number for number in map(dialect.parse_count, column) if number is not None]
        if len(numbers) < len(column):
            for word, cell in zip(words, column, strict=True):
                if role == "count" and dialect.parse_count(cell) is None and not dialect.normalize_number(cell):
                    raise make_count_error(cell, word)
            notes.append(f"Ignored column {index + 1}, which is not all integers.")
            continue
        first = min(numbers)
        consecutive = list(range(first, first + len(numbers)))
        is_descending = first > 0 and len(numbers) > 1 and numbers == consecutive[::-1]
        is_only_number = expects_counts and len(table.columns) == 2 and role is None
        is_numbering = numbers == consecutive or (first <= 1 and sorted(numbers) == consecutive)
        if role == "id" or (is_numbering and not name and not is_descending and not is_only_number):
            order = order or (sorted(range(len(numbers)), key=numbers.__getitem__) if is_numbering else None)
            note = "Used column {} as the row numbers." if is_numbering else "Ignored column {}, which contains ids."
        elif role == "count" or (counts is None and role is None and (expects_counts or not name)):
            counts, note = numbers, "Used column {} as the counts."
        else:
            note = "Ignored column {}, which is neither counts nor row numbers."
        notes.append(note.format(index + 1))
    if order:
        words, counts = [words[row] for row in order], counts and [counts[row] for row in order]
    return VocabularyTable(words, counts, notes)
