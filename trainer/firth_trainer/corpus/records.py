"""Extracts texts and token lists from JSON, CSV, Parquet, CoNLL-U and wikiextractor files."""

import ast
import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import IO, Any

from firth.corpus import wikiextractor
from firth.corpus.conllu import read_conllu_sentences
from firth.corpus.fields import ABSENT, find_top_level_name, format_field_names, get_field, is_path_component
from firth.corpus.structured import open_table, read_json_values
from firth.utils.progress import log_warning
from firth_store.formats import chunked
from firth_store.formats.chunked import ChunkedList, ChunkedText, TextBuffer, iterate_batches, iterate_chunks
from firth_store.formats.common import FormatError
from firth_store.formats.delimited.streaming import find_column

Content = str | list[str]  # running text, or tokens; either may be chunked
# The content, the id (None if absent or not requested), and the location as a unit and a number: "line", 7.
CorpusRecord = tuple[Content, object, str, int]
Records = Iterator[CorpusRecord]

_MAX_RECORDS_SEARCHED = 1_000  # If none of these first records has the text field, it is reported as missing.
_FIELD_REMEDY = "Set `text_field` to the one that contains the text."
_STRING_LITERAL = re.compile(r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+["]""")
_LIST_LITERAL = re.compile(rf"\[(?:(?:{_STRING_LITERAL.pattern}),?\s*)++\]")


@dataclass(frozen=True)
class FieldSelection:
    """The fields to read from each record. A name can be a dotted path, such as a.b."""

    text: str
    id: str | None
    split_lists: bool  # whether a list's elements are running text rather than tokens

    def is_selected(self, key: str) -> bool:
        """Return whether `key`, at any depth, may lead to one of the fields."""
        return is_path_component(key, (self.text, self.id, "url"))


def read_json_records(path: Path, chunks: Iterable[str], fields: FieldSelection, is_json_lines: bool) -> Records:
    """Return the records of a JSON or JSON Lines file. Markup is removed if they are wikiextractor pages."""
    return _select_fields(path, "line", read_json_values(chunks, fields.is_selected, is_json_lines), fields)


def read_wikiextractor_records(path: Path, chunks: Iterable[str], fields: FieldSelection) -> Records:
    """Return one record for each `<doc>` element."""
    return _select_fields(path, "line", wikiextractor.read_pages(chunks), fields)


def read_csv_records(path: Path, chunks: Iterator[str], fields: FieldSelection, quoting: str | None) -> Records:
    """Yield one record for each row of a delimited file. `quoting` is "csv", "none", or None to detect it.

    Raises:
        FormatError: The text column is missing, a row is malformed, or the quoting is ambiguous.
    """
    with open_table(path, chunks, fields.text, quoting, _FIELD_REMEDY) as (names, rows):
        text_index = find_column(names, fields.text) or 0
        id_index = find_column(names, fields.id) if fields.id else None
        for line_number, cells in rows:
            content: Content = cells[text_index]
            if cells[text_index].startswith(("['", '["')) and (tokens := _parse_list_cell(cells[text_index])):
                content = _convert_list(tokens, fields, "line", line_number)
            yield content, None if id_index is None else cells[id_index], "line", line_number


def _parse_list_cell(cell: str) -> list[str] | None:
    """Parse a list of strings in JSON's syntax, or as pandas writes a list or an array. Return None for other text."""
    if isinstance(cell, ChunkedText) or not _LIST_LITERAL.fullmatch(cell):
        return None
    with suppress(ValueError):
        return list(json.loads(cell))
    with suppress(ValueError, SyntaxError):
        return [
            ast.literal_eval(literal) if "\\" in literal else literal[1:-1] for literal in _STRING_LITERAL.findall(cell)
        ]
    return None


def read_conllu_records(path: Path, chunks: Iterable[str], tagged: bool) -> Records:
    """Return one record for each sentence, with WORD|TAG entries if `tagged`."""
    texts = read_conllu_sentences(path, chunked.split_lines(chunks, as_records=True), tagged)
    return ((text, None, "sentence", number) for number, text in enumerate(texts, 1))


def read_parquet_records(path: Path, file: IO[bytes], fields: FieldSelection) -> Records:
    """Return one record for each row of a seekable Parquet file. Only the selected columns are read."""
    from firth.corpus.parquet import read_rows  # pyarrow takes 0.1 seconds to import.

    def select_columns(names: list[str]) -> list[str]:
        if find_top_level_name(names, fields.text) is None:
            raise _create_missing_field_error(fields.text, names)
        selected = {find_top_level_name(names, field) for field in (fields.text, fields.id or fields.text)}
        return [name for name in selected if name is not None]

    return _select_fields(path, "row", enumerate(read_rows(file, select_columns), 1), fields)


def _select_fields(path: Path, unit: str, values: Iterable[tuple[int, Any]], fields: FieldSelection) -> Records:
    """Extract the content and the id from (line or row number, value) pairs. A non-object value is the content."""
    names: dict[str, None] = {}
    found_count = missing_count = 0
    empty: Content = ""  # of the same type as the preceding content, so that both go into one block
    for number, record in values:
        value = get_field(record, fields.text) if isinstance(record, dict) else record
        if value is ABSENT:
            missing_count += 1
            if not found_count:
                names |= dict.fromkeys(record)
                if missing_count == _MAX_RECORDS_SEARCHED:
                    break
            yield empty, None, unit, number  # The placeholder keeps the generated ids of later records stable.
            continue
        found_count += 1
        if isinstance(value, list):
            value = _convert_list(value, fields, unit, number)
            empty = "" if fields.split_lists else []
        elif value is None or value != value:  # pandas writes NaN for an empty cell.
            value = empty
        elif not isinstance(value, str):
            raise _create_type_error(type(value).__name__, fields, unit, number)
        record_id = get_field(record, fields.id) if fields.id else None
        yield value, None if record_id is ABSENT else record_id, unit, number
    if missing_count and not found_count:
        raise _create_missing_field_error(fields.text, list(names))
    if missing_count:
        total = found_count + missing_count
        log_warning(f"{path}: skipped {missing_count:,} of {total:,} records, which have no {fields.text!r}")


def _convert_list(values: list[Any], fields: FieldSelection, unit: str, number: int) -> Content:
    def convert_batch(batch: list[Any]) -> list[str]:
        types = set(map(type, batch))
        if types == {str}:
            return batch if all(batch) else [*filter(None, batch)]
        if types == {int}:
            return [*map(str, batch)]
        return [
            convert_element(element)
            for element in batch
            if element is not None and element == element and element != ""
        ]

    def convert_element(element: Any) -> str:
        if isinstance(element, str):
            return element
        if type(element) is int or (isinstance(element, float) and element.is_integer()):  # pandas writes 7 as 7.0.
            return str(int(element))
        type_name = "list" if isinstance(element, list) else type(element).__name__  # A ChunkedList is a list.
        raise _create_type_error(f"list of {type_name}", fields, unit, number)

    if not isinstance(values, ChunkedList) and not fields.split_lists:
        return convert_batch(values)
    batches = map(convert_batch, iterate_batches(values))
    return _join_elements(batches) if fields.split_lists else ChunkedList(batches)


def _join_elements(batches: Iterable[list[str]]) -> str:
    text = TextBuffer()
    for batch in batches:
        if ChunkedText in map(type, batch):
            for chunk in chain.from_iterable(chain(iterate_chunks(element), " ") for element in batch):
                text.append(chunk)
        else:
            text.append(" ".join(batch) + " ")
    return text.build_text()


def _create_type_error(type_name: str, fields: FieldSelection, unit: str, number: int) -> FormatError:
    return FormatError(
        f"{unit} {number:,}: {fields.text!r} has type {type_name}, expected text, or a list of strings or integers. "
        "Set `text_field` to another field; a.b selects a nested field."
    )


def _create_missing_field_error(field: str, names: list[str]) -> FormatError:
    return FormatError(f"it has no field or column {field!r}; found {format_field_names(names)}. {_FIELD_REMEDY}")
