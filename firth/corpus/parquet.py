"""Reads the rows of a Parquet file as Python values. Oversized strings and lists are converted in chunks."""

import codecs
from collections.abc import Callable, Iterator
from typing import IO, Any

import pyarrow
from pyarrow import parquet

from firth.corpus.floats import restore_decimals
from firth_store.formats import chunked
from firth_store.formats.chunked import ChunkedList, ChunkedText, check_record_size
from firth_store.formats.common import FormatError

_MAX_BATCH_ROWS = 256
_MAX_UTF8_BYTES = 4  # for each character


def read_rows(file: IO[bytes], select_columns: Callable[[list[str]], list[str]]) -> Iterator[dict[str, Any]]:
    """Yield each row as a dict by column name.

    Args:
        file: A seekable Parquet file.
        select_columns: Receives the file's column names, and returns those to read.

    Raises:
        FormatError: The file is invalid, or a row is too large.
    """
    try:
        table = parquet.ParquetFile(file, buffer_size=1 << 20, pre_buffer=False)
        columns, row_count = select_columns(table.schema_arrow.names), 0
        for group_index in range(table.num_row_groups):
            row_bytes = _estimate_row_bytes(table.metadata.row_group(group_index), columns)
            check_record_size(row_bytes // _MAX_UTF8_BYTES, "row", row_count + 1)  # before anything is decompressed
            batch_size = max(1, min(_MAX_BATCH_ROWS, 4 * chunked.CHUNK_CHARACTERS // row_bytes))
            for batch in table.iter_batches(batch_size, [group_index], columns, use_threads=False):
                yield from restore_decimals(
                    _convert_batch(batch, row_count), {field.name: field.type for field in batch.schema}
                )
                row_count += len(batch)
    except (pyarrow.ArrowException, OSError) as error:
        raise FormatError(f"cannot read it as Parquet: {error} If it is truncated, replace it.") from error


def _estimate_row_bytes(group: Any, columns: list[str]) -> int:
    prefixes = tuple(f"{name}." for name in columns)
    chunks = (group.column(index) for index in range(group.num_columns))
    size = sum(
        chunk.total_uncompressed_size + chunk.num_values
        for chunk in chunks
        if f"{chunk.path_in_schema}.".startswith(prefixes)
    )
    return int(1 + size // max(group.num_rows, 1))


def _convert_batch(batch: Any, preceding_row_count: int) -> Iterator[dict[str, Any]]:
    if batch.nbytes <= 2 * chunked.CHUNK_CHARACTERS:
        yield from batch.to_pylist()
        return
    pyarrow.default_memory_pool().release_unused()  # Free the decompressed pages.
    for index in range(len(batch)):
        row_number = preceding_row_count + index + 1
        yield {name: _convert_value(batch[name][index], row_number) for name in batch.schema.names}


def _convert_value(scalar: Any, row_number: int) -> Any:
    if not scalar.is_valid:
        return None
    if isinstance(scalar, pyarrow.DictionaryScalar):
        return _convert_value(scalar.value, row_number)
    if isinstance(scalar, pyarrow.StructScalar):
        return {name: _convert_value(value, row_number) for name, value in scalar.items()}
    if isinstance(scalar, pyarrow.StringScalar) and len(data := scalar.as_buffer()) > chunked.CHUNK_CHARACTERS:
        check_record_size(sum(map(len, _decode_chunks(data))), "row", row_number)
        chunks = _decode_chunks(data)
        return ChunkedText(next(chunks), chunks)
    if isinstance(scalar, pyarrow.ListScalar) and scalar.values.nbytes > chunked.CHUNK_CHARACTERS:
        check_record_size(scalar.values.nbytes // _MAX_UTF8_BYTES, "row", row_number)
        return ChunkedList(_convert_elements(scalar.values, row_number))
    return scalar.as_py()


def _decode_chunks(data: Any) -> Iterator[str]:
    size = chunked.CHUNK_CHARACTERS
    return codecs.iterdecode((data[start : start + size].to_pybytes() for start in range(0, len(data), size)), "utf-8")


def _convert_elements(values: Any, row_number: int) -> Iterator[list[Any]]:
    if len(values) == 1:
        yield [_convert_value(values[0], row_number)]
    elif values.nbytes <= chunked.CHUNK_CHARACTERS // 2:
        yield values.to_pylist()
    else:
        yield from _convert_elements(values[: len(values) // 2], row_number)
        yield from _convert_elements(values[len(values) // 2 :], row_number)
