"""Turns the `records` argument of `firth.index` into a stream of raw records."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

from firth.corpus.floats import restore_decimals
from firth.errors import InputError

_FRAME_BLOCK_ROWS = 4_096


class RecordSource(NamedTuple):
    """The raw records of one file or Python object."""

    label: str  # for error messages
    unit: str  # of the records' numbers: "line", "row" or "record"
    records: Iterable[tuple[int, Any]]  # each record's number, and a dict or the record's text
    column_names: list[str] | None = None  # all fields of a table, including those that `records` omits
    values_are_text: bool = False
    id_prefix: str = ""  # of the ids that are generated from the records' positions
    is_only: bool = True  # whether the input has no other source


def split_paths(records: Any) -> tuple[list[Path], Any]:
    """Return the paths in `records` and None, or no paths and an equivalent of `records`, which may be a generator."""
    if isinstance(records, str | os.PathLike):
        return [Path(records)], None
    if not isinstance(records, Iterable) or isinstance(records, Mapping | bytes) or hasattr(records, "columns"):
        return [], records
    iterator = iter(records)
    if not (first := list(islice(iterator, 1))) or not isinstance(first[0], str | os.PathLike):
        return [], chain(first, iterator)
    paths = [*first, *iterator]
    for path in paths:
        if not isinstance(path, str | os.PathLike) or not (str(path) == "-" or os.path.lexists(path)):
            raise InputError(
                f"{str(path)[:80]!r} does not exist. Pass files, or records as dicts such as "
                '{"id": "a1", "text": "..."}.'
            )
    return list(map(Path, paths)), None


def open_object(records: Any, on_read: Callable[[int], object]) -> RecordSource:
    """Return the records of a pandas or Polars DataFrame, an Arrow table, or an iterable of dicts.

    `on_read` is called with 1 for each record.

    Raises:
        InputError: `records` is none of these.
    """

    def count_records(numbered_records: Iterable[tuple[int, Any]]) -> Iterator[tuple[int, Any]]:
        for numbered_record in numbered_records:
            on_read(1)
            yield numbered_record

    source = _create_source(records)
    return source._replace(records=count_records(source.records))


def _create_source(records: Any) -> RecordSource:
    if hasattr(records, "iloc") and hasattr(records, "columns"):
        frame = records.reset_index([name for name in records.index.names if name and name not in records.columns])
        if not frame.columns.is_unique:
            raise InputError(f"The DataFrame has two columns named {frame.columns[frame.columns.duplicated()][0]!r}.")
        names = list(map(str, frame.columns))
        return _create_table_source("The DataFrame", _iterate_pandas_rows(frame, names), names, frame.dtypes)
    if hasattr(records, "iter_rows") and hasattr(records, "columns"):
        return _create_table_source("The DataFrame", records.iter_rows(named=True), records.columns, records.dtypes)
    if hasattr(records, "to_batches") and hasattr(records, "column_names"):
        rows = chain.from_iterable(batch.to_pylist() for batch in records.to_batches(_FRAME_BLOCK_ROWS))
        return _create_table_source("The table", rows, records.column_names, records.schema.types)
    if isinstance(records, Mapping | bytes) or not isinstance(records, Iterable):
        raise InputError(
            f"`records` is of type {type(records).__name__}, expected paths, an iterable of dicts or a DataFrame. "
            "Put a single record in a list."
        )
    return RecordSource("`records`", "record", _iterate_mappings(records))


def _create_table_source(
    label: str, rows: Iterable[dict[str, Any]], names: list[str], types: Iterable[object]
) -> RecordSource:
    return RecordSource(label, "row", enumerate(restore_decimals(rows, dict(zip(names, types, strict=True))), 1), names)


def _iterate_pandas_rows(frame: Any, names: list[str]) -> Iterator[dict[str, Any]]:
    for start in range(0, len(frame), _FRAME_BLOCK_ROWS):
        block = frame.iloc[start : start + _FRAME_BLOCK_ROWS].astype(object)
        for values in block.where(block.notna(), None).to_numpy().tolist():
            yield dict(zip(names, values, strict=True))


def _iterate_mappings(records: Iterable[Any]) -> Iterator[tuple[int, dict[str, Any]]]:
    for number, record in enumerate(records, 1):
        if not isinstance(record, Mapping):
            raise InputError(
                f"`records`, record {number:,}: found {record!r:.60} ({type(record).__name__}), expected a dict such "
                'as {"id": "a1", "text": "..."}.'
            )
        yield number, dict(record)  # A generator may reuse one dict.
