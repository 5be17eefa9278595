"""Reads records, and ids to delete, from files in the corpus formats."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, groupby
from pathlib import Path
from typing import Any, NamedTuple

from firth.corpus import wikiextractor
from firth.corpus.conllu import read_conllu_sentences
from firth.corpus.fields import ABSENT, find_top_level_name, format_field_names, get_field, is_path_component
from firth.corpus.files import STANDARD_INPUT, CorpusFile, FileOpener, PathIds, find_files
from firth.corpus.options import CorpusFormat, Quoting
from firth.corpus.structured import open_table, read_json_values
from firth.errors import InputError
from firth.operations.indexer.parser import DEFAULT_ID_FIELDS, DEFAULT_TEXT_FIELD
from firth.operations.indexer.schemas import FieldSettings
from firth.operations.indexer.sources import RecordSource
from firth.operations.indexer.values import convert_id, expand_value
from firth.utils.extras import require_extra
from firth.utils.files import translate_read_errors
from firth_store.formats import chunked
from firth_store.formats.common import FormatError
from firth_store.formats.delimited.delimiters import DELIMITERS
from firth_store.formats.delimited.streaming import find_column

NumberedRecords = Iterator[tuple[int, Any]]

_UNITS = {"parquet": "row", "conllu": "sentence"}
_SAMPLE_LINE_COUNT = 50
_QUOTED_CELL = re.compile(r'"[^"]*"')


class ReadOptions(NamedTuple):
    """The options of `firth.index` that apply to files."""

    format: CorpusFormat | None
    encoding: str
    quoting: Quoting | None
    scratch_directory: Path  # receives a temporary copy of Parquet data that comes from a pipe


class RecordFiles:
    """The files with the records of one run.

    Args:
        paths: Files, directories, or "-" for standard input.
        store_root: The store, which a directory may contain.
        settings: The fields to read.
        options: The files' format and encoding.
        is_update: Whether the records update a collection. A directory's only text file is then one record too.

    Attributes:
        size: The total size in bytes, or 0 if it is unknown.
        on_read: Called with the number of bytes after each read.
        opener: Has the checksums of the files that have been read.
    """

    def __init__(
        self, paths: Sequence[Path], store_root: Path, settings: FieldSettings, options: ReadOptions, is_update: bool
    ) -> None:
        self._files, self._settings, self._options = find_files(paths, store_root), settings, options
        self._path_ids = PathIds(self._files)
        self._joins_lines = self._path_ids.has_multiple_files or (is_update and paths[0].is_dir())
        self.size = sum(file.stat().st_size for file in self._files) if all(map(Path.is_file, self._files)) else 0
        self.on_read: Callable[[int], object] = lambda _size: None
        self._column = (*(settings.text_fields or ()), settings.vector_field or DEFAULT_TEXT_FIELD)[0]
        self.opener = FileOpener(options.format, options.encoding, self._column, lambda size: self.on_read(size))

    def open_sources(self) -> Iterator[RecordSource]:
        """Yield the records of each file. With several files, each text file is one record."""
        numbered_files = enumerate(self.opener.open_files(self._files), 1)
        for is_text, group in groupby(numbered_files, lambda item: item[1].format == "text"):
            if is_text and self._joins_lines:  # One source, so that the files are encoded in batches.
                yield RecordSource("The input", "file", ((number, self._read_file(file)) for number, file in group))
            else:
                yield from (self._open_source(file) for _, file in group)
        self.opener.combine_sources()

    def _read_file(self, file: CorpusFile) -> dict[str, str]:
        self._check_text_settings(file.path)
        with translate_read_errors(file.path):
            text = _join_chunks(file.chunks, 1)
        return {DEFAULT_ID_FIELDS[0]: self._path_ids.get_file_id(file.path), DEFAULT_TEXT_FIELD: text.strip()}

    def _open_source(self, file: CorpusFile) -> RecordSource:
        settings, column_names = self._settings, list[str]()
        if file.format == "text":
            self._check_text_settings(file.path)
        fields = [
            *([settings.id_field] if settings.id_field else DEFAULT_ID_FIELDS),
            *(settings.text_fields or [DEFAULT_TEXT_FIELD]),
            *settings.stored_fields,
            *filter(None, [settings.vector_field]),
        ]
        is_vector = self._column == settings.vector_field
        remedy = "Check `vector_field`." if is_vector else "Set `text_field` to each column that contains text."
        return RecordSource(
            label="Standard input" if file.path == STANDARD_INPUT else str(file.path),
            unit=_UNITS.get(file.format, "line"),
            records=_read_records(file, self._options, fields, self._column, remedy, column_names),
            column_names=column_names,
            values_are_text=file.format == "csv",
            id_prefix=self._path_ids.get_prefix(file.path),
            is_only=not self._path_ids.has_multiple_files,
        )

    def _check_text_settings(self, path: Path) -> None:
        settings = self._settings
        fields = {settings.id_field, settings.vector_field, *(settings.text_fields or ())}
        if fields := fields - {None, DEFAULT_ID_FIELDS[0], DEFAULT_TEXT_FIELD}:
            raise InputError(
                f"{path} would be read as plain text, which has no field {format_field_names(sorted(map(str, fields)))}"
                ". Set `format` to jsonl, csv or parquet, or omit the file."
            )


def read_ids(path: Path, id_field: str, options: ReadOptions) -> Iterator[str]:
    """Yield the ids in a file: one on each line, a JSON list, or the field `id_field` of records in any format.

    Raises:
        InputError: The file is unreadable, or a record has no id.
    """
    with translate_read_errors(path):
        for file in FileOpener(None, options.encoding, id_field, lambda _size: None).open_files([path]):
            if file.format == "csv":
                file = _add_missing_header(file, id_field)
            remedy = f"Name the column of ids {id_field!r}, or put one id on each line."
            for number, record in _read_records(file, options, [id_field], id_field, remedy, []):
                location = f"{path}, {_UNITS.get(file.format, 'line')} {number:,}"
                if (value := get_field(record, id_field) if isinstance(record, dict) else record) is ABSENT:
                    raise InputError(f"{location}: the record has no field {id_field!r}, which holds the ids.")
                values = expand_value(value) if isinstance(record, list) else [expand_value(value)]
                yield from filter(None, (convert_id(element, location) for element in values))


def read_table_records(path: Path, fields: list[str], options: ReadOptions, remedy: str) -> RecordSource:
    """Return the records of one file, with at least `fields`. If a table lacks `fields[0]`, the error has `remedy`."""
    column_names: list[str] = []

    def iterate_records() -> NumberedRecords:
        with translate_read_errors(path):
            for file in FileOpener(None, options.encoding, fields[0], lambda _size: None).open_files([path]):
                yield from _read_records(file, options, fields, fields[0], remedy, column_names)

    return RecordSource(str(path), "row" if path.suffix == ".parquet" else "line", iterate_records(), column_names)


def _add_missing_header(file: CorpusFile, id_field: str) -> CorpusFile:
    """Give a header to a delimited file that is only a column of ids."""
    first_chunk = next(file.chunks, "")
    lines = first_chunk.split("\n", _SAMPLE_LINE_COUNT)[:_SAMPLE_LINE_COUNT]
    cells = [_QUOTED_CELL.sub("", line).strip(", ;\t") for line in lines]
    is_one_column = not any(delimiter in cell for cell in cells for delimiter in DELIMITERS)
    if is_one_column and find_column([line.strip(', ;\t"') for line in lines], id_field) is None:
        first_chunk = f"{id_field}\n{first_chunk}"
    return file._replace(chunks=chain([first_chunk], file.chunks))


def _read_records(
    file: CorpusFile, options: ReadOptions, fields: list[str], column: str, remedy: str, column_names: list[str]
) -> NumberedRecords:
    """Yield records that have at least `fields`. A table's header must have `column`, and fills `column_names`."""

    def select_columns(names: list[str]) -> list[str]:
        column_names.extend(names)
        selected = dict.fromkeys(name for field in fields if (name := find_top_level_name(names, field)) is not None)
        if repeated := [name for name in selected if names.count(name) > 1]:
            raise FormatError(f"it has two columns named {repeated[0]!r}. Rename one of them.")
        return list(selected)

    with translate_read_errors(file.path):
        if file.format == "parquet":
            require_extra("train", "Reading Parquet", "pyarrow")
            from firth.corpus.parquet import read_rows  # pyarrow takes 0.1 seconds to import.

            with file.open_seekable(options.scratch_directory) as seekable:
                yield from enumerate(read_rows(seekable, lambda names: select_columns(names) or names[:1]), 1)
        elif file.format == "csv":
            with open_table(file.path, file.chunks, column, options.quoting, remedy) as (names, rows):
                indexes = {name: names.index(name) for name in select_columns(names)}.items()
                for line_number, cells in rows:
                    yield line_number, {name: cells[index] for name, index in indexes}
        elif file.format == "text":
            for number, line in enumerate(chunked.split_lines(file.chunks), 1):
                yield number, line if type(line) is str else _join_chunks(chunked.iterate_chunks(line), number)
        elif file.format == "conllu":
            lines = chunked.split_lines(file.chunks, as_records=True)
            yield from enumerate(read_conllu_sentences(file.path, lines, tagged=False), 1)
        elif file.format == "wikiextractor":
            yield from wikiextractor.read_pages(file.chunks)
        else:
            keys = [*fields, "url"]  # The URL identifies a wikiextractor page.
            yield from read_json_values(file.chunks, lambda key: is_path_component(key, keys), file.format == "jsonl")


def _join_chunks(chunks: Iterable[str], line_number: int) -> str:
    parts, character_count = [], 0
    for chunk in chunks:
        parts.append(chunk)
        character_count += len(chunk)
        chunked.check_record_size(character_count, "line", line_number)
    return "".join(parts)
