"""Opens JSON and delimited files as streams of records."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import Any

from firth.corpus import wikiextractor
from firth.corpus.json_reader import JsonReader
from firth.utils.files import get_uncompressed_suffix
from firth.utils.progress import log_warning
from firth_store.formats import chunked
from firth_store.formats.common import FormatError
from firth_store.formats.delimited.detection import infer_tsv_column_names
from firth_store.formats.delimited.rows import AmbiguousQuotingError, Row
from firth_store.formats.delimited.streaming import MissingColumnError, stream_table


def read_json_values(
    chunks: Iterable[str], is_selected: Callable[[str], bool], is_json_lines: bool
) -> Iterator[tuple[int, Any]]:
    """Yield each record of a JSON or JSON Lines file with its line number. See `JsonReader`.

    Markup is removed if the records are wikiextractor pages.
    """
    values = JsonReader(chunks, is_selected).read_records(is_json_lines)
    if first := next(values, None):
        values = chain([first], values)
        if wikiextractor.is_json_page(first[1]):
            values = ((number, wikiextractor.clean_json_page(value)) for number, value in values)
        yield from values


@contextmanager
def open_table(
    path: Path, chunks: Iterator[str], column: str, quoting: str | None, remedy: str
) -> Iterator[tuple[list[str], Iterator[Row]]]:
    """Yield the column names and the rows of a delimited file. Read the rows inside the block.

    Args:
        path: The file.
        chunks: Its decoded text.
        column: A name that the header must contain.
        quoting: "csv", "none", or None to detect it.
        remedy: The advice if the header lacks `column`.

    Raises:
        FormatError: The column is missing, a row is malformed, or the quoting is ambiguous.
    """
    first_chunk = next(chunks, "")
    # A non-default `text_field` implies that the file has a header.
    inferred_names = infer_tsv_column_names(first_chunk, "text") if column == "text" else None
    if inferred_names:
        log_warning(f"{path}: found no header, so read column {inferred_names.index('text') + 1} of 2 as the text")
    try:
        yield stream_table(
            chunked.split_lines(chain([first_chunk], chunks), as_records=True),
            column,
            uses_quoting=None if quoting is None else quoting == "csv",
            max_record_characters=chunked.MAX_RECORD_CHARACTERS,
            returns_chunks=True,
            is_declared_csv=get_uncompressed_suffix(path) == ".csv",
            tsv_column_names=inferred_names,
        )
    except MissingColumnError as error:
        raise FormatError(
            f'{error} {remedy} If the file has no header, add one; if it is prose, use `format="text"`.'
        ) from error
    except AmbiguousQuotingError as error:
        raise FormatError(f'{error} Or use `quoting="none"` for separate rows, or `quoting="csv"` for one.') from error
