"""Inference of each column's role in a text file of vectors: word, dimension, count, or ignored."""

import math
import re
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from statistics import median

from firth_store.formats.column_names import align_names, get_column_role, has_word_column
from firth_store.formats.common import FormatError, format_excerpt
from firth_store.formats.delimited.vectors import VectorDialect, VectorSample, read_sample
from firth_store.formats.validation import check_dim

# word2vec's "ROWS DIM". The lookahead excludes pandas' header for an index and two columns.
_SHAPE_LINE = re.compile(rb"(?!\s0\s1\s*$)\s*(\d{1,12})[ \t,;|]+(\d{1,12})[\s,;|]*")
_INTEGER = re.compile(rb"-?\d+")
_SERIES_NAME = re.compile(r"(\D*)\d{1,9}(\D*)")  # d1, dim_2, v[3], 4
_DIMENSION_LABEL = re.compile(rb"(?i)(?:d|dim|dimension|v|x|pc)?[ _]?(\d{1,9})")
_MIN_CONCLUSIVE_ROWS = 10


@dataclass(frozen=True)
class ColumnLayout:
    """How to parse the rows of a text file of vectors. Column indexes start at 0, and line numbers at 1."""

    dialect: VectorDialect
    first_line_number: int  # the first data row
    column_count: int
    word_index: int | None  # None if the words are in a separate file
    vector_indexes: list[int]  # in the order of the dimensions
    notes: list[str]  # messages about skipped lines and ignored columns
    count_index: int | None = None
    declared_row_count: int | None = None  # from the line "ROWS DIM"

    @property
    def dim(self) -> int:
        """The vector dimension."""
        return len(self.vector_indexes)


def find_layout(lines: list[bytes], read_associated_words: Callable[[], list[bytes] | None]) -> ColumnLayout:
    """Infer the column layout of a file.

    Args:
        lines: The file's first lines.
        read_associated_words: Returns the word list that belongs to the file, if any. It is called only if every
            column is numeric, since the first column could then be a dimension or numeric ids, such as graph nodes.

    Raises:
        FormatError: The file is not a table of vectors, or its columns are ambiguous.
    """
    sample = read_sample(lines, has_word_column, _SHAPE_LINE)
    if sample is None or not (sample.shape_line or any(sample.numeric_columns)):
        first_line = next((line for line in lines if line.strip(b" \t,;")), None)
        if first_line is None:
            raise FormatError("found no vectors: the file is empty.")
        raise FormatError(
            f"this is not a vector file: it starts with {format_excerpt(first_line)}, and each line should have "
            "a word and then its numbers, in separate columns. To train vectors on text, use `firth train`."
        )
    if sample.shape_line:
        return _find_declared_layout(sample)
    layout = _ColumnClassifier(sample).find_layout(read_associated_words)
    check_dim(layout.dim)
    return layout


def _find_declared_layout(sample: VectorSample) -> ColumnLayout:
    """Return the layout of a sample that starts with the line "ROWS DIM"."""
    shape = _SHAPE_LINE.fullmatch(sample.shape_line or b"")
    assert shape is not None
    row_count, dim = map(int, shape.groups())
    check_dim(dim)
    numeric = sample.numeric_columns
    word_index = numeric.index(False) if False in numeric else 0
    actual_dim = len(numeric) - word_index - 1
    if actual_dim > dim and not any(len(sample.dialect.split_cells(line)) == dim + 1 for line in sample.lines):
        raise FormatError(
            f"the header declares {dim} dimensions, and the rows have {actual_dim}. Correct the header, or remove the "
            "columns that are not dimensions."
        )
    word_index = word_index if actual_dim == dim and len(sample.lines) > 1 else 0
    notes = [*sample.get_notes(), *(f"Ignored column {index + 1}, before the words." for index in range(word_index))]
    column_count = word_index + 1 + dim
    vector_indexes = list(range(word_index + 1, column_count))
    return ColumnLayout(
        sample.dialect, sample.first_line_number, column_count, word_index, vector_indexes, notes, None, row_count
    )


class _ColumnClassifier:
    """Infers the column roles of a sample that has no line "ROWS DIM", from the columns' names and values."""

    def __init__(self, sample: VectorSample) -> None:
        self._sample, self._numeric = sample, sample.numeric_columns
        self._names = align_names(sample.column_names, len(self._numeric))
        stems = [match.groups() if (match := _SERIES_NAME.fullmatch(name)) else None for name in self._names]
        series_stem, series_length = (Counter(filter(None, stems)).most_common(1) or [((), 0)])[0]
        # The series is the largest set of columns whose names differ only in a number, such as d1, d2 and d3.
        self._series = {index for index, stem in enumerate(stems) if stem == series_stem and series_length > 1}
        self._roles = [
            None if index in self._series else get_column_role(name) for index, name in enumerate(self._names)
        ]
        self._cells: list[list[bytes]] = []  # the sample's cells, by column

    def find_layout(self, read_associated_words: Callable[[], list[bytes] | None]) -> ColumnLayout:
        word_index = self._find_text_column()
        self._cells = self._read_columns(word_index)
        if word_index is None:
            word_index = self._find_identifier_column(read_associated_words())
        other_indexes = [index for index in range(len(self._numeric)) if index != word_index]
        unlabelled = [index for index in other_indexes if self._numeric[index] and self._roles[index] in (None, "word")]
        if self._sample.column_names is not None and not self._names[0]:  # pandas' index column
            unlabelled = [index for index in unlabelled if index]
        vector_indexes = [index for index in unlabelled if word_index is not None and index > word_index] or unlabelled
        self._check_orientation(vector_indexes, word_index)
        self._check_vector_columns(vector_indexes, word_index)
        if self._series:  # The columns may be in any order, such as d3, d2, d1.
            vector_indexes.sort(key=lambda index: int(re.sub(r"\D", "", self._names[index])))
        count_index = next((index for index in other_indexes if self._is_count_column(index)), None)
        notes = self._sample.get_notes()
        for index in sorted(set(other_indexes) - set(vector_indexes)):
            if index == count_index:
                notes.append(f"Used {self._describe_column(index)} as the counts.")
            elif any(self._cells[index]):
                notes.append(f"Ignored {self._describe_column(index)}, which is not a dimension.")
        dialect, first_line = self._sample.dialect, self._sample.first_line_number
        return ColumnLayout(dialect, first_line, len(self._numeric), word_index, vector_indexes, notes, count_index)

    def _read_columns(self, word_index: int | None) -> list[list[bytes]]:
        """Return the cells of the well-formed rows, by column. The parser later reports the malformed rows."""
        rows = []
        for line in self._sample.lines:
            with suppress(FormatError):
                rows.append(self._sample.dialect.split_row(line, len(self._numeric), word_index))
        return [[row[index] for row in rows] for index in range(len(self._numeric))]

    def _find_text_column(self) -> int | None:
        """Return the column of words, or None if all columns are numeric and none is named as the words."""
        named = [index for index, role in enumerate(self._roles) if role == "word"]
        text_indexes = [index for index, is_numeric in enumerate(self._numeric) if not is_numeric]
        if len(text_indexes) > 1:  # A spreadsheet may have empty columns.
            columns = self._read_columns(text_indexes[0])
            text_indexes = [index for index in text_indexes if any(columns[index])] or text_indexes
        unlabelled = [index for index in text_indexes if self._roles[index] is None]
        if len(unlabelled) > 1 and not named:
            raise FormatError(
                f"found text in {self._describe_column(unlabelled[0])} and {self._describe_column(unlabelled[1])}, "
                "expected one column of words and then numbers. Remove the other column, or add a header row in which "
                "the column of words is named 'word'."
            )
        candidates = [index for index in named if index in text_indexes] or unlabelled or named or text_indexes
        return candidates[0] if candidates else None

    def _find_identifier_column(self, associated_words: list[bytes] | None) -> int | None:
        """In a file of numbers alone, return the column whose numbers are the words, if there is one."""
        index = self._roles.index("id") if "id" in self._roles else 0
        cells = self._cells[index]
        if associated_words is not None:
            return index if associated_words[: len(cells)] == cells else None
        if not all(map(self._sample.dialect.normalize_number, cells)):
            return index  # Most of the first words are numbers, but not all.
        if self._sample.column_names is not None:
            if self._roles[index] == "id" or not self._names[index]:
                return index
            if self._roles[index] or not self._series or index in self._series:  # Continue only for `node,d1,d2`.
                return None
        has_fractions = not all(_INTEGER.fullmatch(cell) for column in self._cells[1:] for cell in column)
        return 0 if has_fractions and all(map(_INTEGER.fullmatch, cells)) and len(set(cells)) == len(cells) else None

    def _is_count_column(self, index: int) -> bool:
        """Return whether the column is named as counts and has no fractions, which would be relative frequencies."""
        dialect, cells = self._sample.dialect, self._cells[index]
        has_fractions = any(dialect.normalize_number(cell) and dialect.parse_count(cell) is None for cell in cells)
        return self._roles[index] == "count" and any(cells) and not has_fractions

    def _get_values(self, index: int) -> list[float]:
        return [float(self._sample.dialect.normalize_number(cell) or b"nan") for cell in self._cells[index]]

    def _describe_column(self, index: int) -> str:
        return f"column {index + 1}" + (f" ({self._names[index][:40]!r})" if self._names[index] else "")

    def _check_orientation(self, indexes: list[int], word_index: int | None) -> None:
        """Reject a table whose columns have words as names and whose rows are numbered like dimensions."""
        names = [self._names[index] for index in indexes]
        if word_index is None or self._roles[word_index] or self._series or len(names) < 2 or not all(names):
            return
        labels = [_DIMENSION_LABEL.fullmatch(cell) for cell in self._cells[word_index]]
        numbers = [int(label[1]) if label else None for label in labels]
        if len(numbers) > 1 and any(numbers == list(range(start, start + len(numbers))) for start in (0, 1)):
            raise FormatError(
                f"the rows are numbered and the columns are named ({names[0][:40]!r}, {names[1][:40]!r}), so each "
                "vector may be a column. If so, transpose the table; otherwise name the first column 'word'."
            )

    def _check_vector_columns(self, indexes: list[int], word_index: int | None) -> None:
        values = {index: self._get_values(index) for index in indexes}
        if word_index is not None and len(indexes) <= 1 and all(map(_is_count, values.get([*indexes, 0][0], []))):
            raise FormatError("this is not a vector file: it lists words with their counts. Pass it as `counts`.")
        remedy = (
            "If it is not a dimension, remove it, or name it 'count' or 'id' in a header row. If it is one, number "
            "the dimensions in a header row, such as 'word,d1,d2,d3'."
        )
        if self._series:
            if (index := next((index for index in indexes if index not in self._series), None)) is not None:
                example = self._names[min(self._series)]
                raise FormatError(f"{self._describe_column(index)} is not named like {example!r}. {remedy}")
        elif (index := _find_integer_column(values, word_index is None, any(self._names))) is not None:
            examples = ", ".join(cell.decode(errors="replace") for cell in self._cells[index][:3])
            raise FormatError(
                f"{self._describe_column(index)} contains integers ({examples}) that resemble counts or ids, unlike "
                f"the other columns. {remedy}"
            )


def _is_count(value: float) -> bool:
    return value.is_integer() and 0 <= value < 2**63


def _find_integer_column(columns: dict[int, list[float]], is_bare_matrix: bool, has_header: bool) -> int | None:
    """Return a column that looks like counts, ids or class labels rather than a dimension, or None.

    Such a column contains only integers, while the other columns contain fractions or far smaller values.
    """
    row_count = len(next(iter(columns.values()), []))
    if row_count < (_MIN_CONCLUSIVE_ROWS if is_bare_matrix else 2):
        return None
    varying = {index: values for index, values in columns.items() if len(set(values)) > 1}
    integers = {index: values for index, values in columns.items() if all(map(_is_count, values))}
    # A constant 0 or 1 is an unused dimension or a bias term.
    integers = {index: values for index, values in integers.items() if index in varying or values[0] > 1}
    fractional_count = sum(sum(value % 1 != 0 for value in values) >= 0.6 * row_count for values in varying.values())
    magnitudes = {index: max(filter(math.isfinite, map(abs, values)), default=0) for index, values in varying.items()}
    scale = median(sorted(magnitudes.values())[: (len(magnitudes) + 1) // 2] or [0])
    for index, values in integers.items():
        is_row_number = any(values == list(range(start, start + row_count)) for start in (0, 1))
        is_large = len(varying) > 2 and median(values) > 20 * scale
        is_dense = values.count(0) <= 1 and max(values) > 1
        is_class = has_header or (row_count >= _MIN_CONCLUSIVE_ROWS and fractional_count == len(columns) - 1)
        if is_large or (fractional_count >= 2 and (is_row_number or ((is_dense or is_class) and not is_bare_matrix))):
            return index
    return None
