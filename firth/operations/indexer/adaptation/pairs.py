"""Reads the user's (query, id) pairs."""

import math
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from firth.corpus.fields import ABSENT, format_field_names, get_field
from firth.errors import InputError
from firth.operations.indexer.file_sources import ReadOptions, read_table_records
from firth.operations.indexer.sources import RecordSource, open_object
from firth.operations.indexer.values import convert_id, convert_text, expand_value
from firth.utils.progress import log_warning

QUERY_FIELD, _ID_FIELD = "query", "id"
_RELEVANCE_FIELDS = ("relevance", "relevant", "score", "label")
_RELEVANCE_WORDS = {"true": 1.0, "yes": 1.0, "false": 0.0, "no": 0.0}


def read_pairs(pairs: Any, id_field: str | None, options: ReadOptions) -> Iterator[tuple[str, str, str]]:
    """Yield each relevant pair's query, its id, and its location for error messages.

    Args:
        pairs: A path; a DataFrame; or an iterable of dicts, or of (query, id) tuples.
        id_field: The collection's id field, which the pairs may use instead of "id".
        options: A file's encoding and quoting.

    Raises:
        InputError: A pair is invalid, or there is none.
    """
    id_fields = list(dict.fromkeys([id_field or _ID_FIELD, _ID_FIELD, "_id"]))
    source, pair_count, irrelevant_count = _open_pairs(pairs, id_fields, options), 0, 0
    for number, record in source.records:
        location = f"{source.label}, {source.unit} {number:,}"
        query, value = get_field(record, QUERY_FIELD), _get_first_field(record, id_fields)
        if query is ABSENT or value is ABSENT:
            found = format_field_names(source.column_names or record) if isinstance(record, dict) else "plain text"
            raise InputError(
                f"{location}: a pair needs the fields {QUERY_FIELD!r} and {id_fields[0]!r}, found {found or 'neither'}."
            )
        try:
            query = " ".join(convert_text(query).split())
        except ValueError as error:
            raise InputError(f"{location}: the query {error}") from error
        record_id = convert_id(expand_value(value), location)
        if not query or record_id is None:
            raise InputError(f"{location}: the {'id' if query else 'query'} is empty. Fill it in, or remove the pair.")
        if _is_relevant(_get_first_field(record, _RELEVANCE_FIELDS), location):
            pair_count += 1
            yield query, record_id, location
        else:
            irrelevant_count += 1
    if not pair_count:
        raise InputError(f"{source.label} has no relevant pair. Add some, or omit `pairs`.")
    if irrelevant_count:
        log_warning(f"{source.label}: skipped {irrelevant_count:,} pairs whose relevance is not above 0.")


def _open_pairs(pairs: Any, id_fields: list[str], options: ReadOptions) -> RecordSource:
    if isinstance(pairs, str | os.PathLike):
        remedy = f"Pairs need a header with the columns {QUERY_FIELD} and {id_fields[0]}."
        return read_table_records(Path(pairs), [QUERY_FIELD, *id_fields, *_RELEVANCE_FIELDS], options, remedy)
    if hasattr(pairs, "columns"):
        return open_object(pairs, lambda _count: None)._replace(label="`pairs`")
    if isinstance(pairs, Mapping | bytes) or not isinstance(pairs, Iterable):
        raise InputError(f"`pairs` is of type {type(pairs).__name__}, expected a path or a list of (query, id) tuples.")
    records = (
        {QUERY_FIELD: pair[0], id_fields[0]: pair[1]} if isinstance(pair, tuple | list) and len(pair) == 2 else pair
        for pair in pairs
    )
    return RecordSource("`pairs`", "item", enumerate(records, 1))


def _get_first_field(record: Any, fields: Iterable[str]) -> Any:
    return next((value for field in fields if (value := get_field(record, field)) is not ABSENT), ABSENT)


def _is_relevant(value: Any, location: str) -> bool:
    if value is ABSENT:
        return True
    text = str(value).strip().lower()
    with suppress(ValueError):
        if not math.isnan(relevance := float(_RELEVANCE_WORDS.get(text, text))):
            return relevance > 0
    raise InputError(
        f"{location}: the relevance is {value!r:.60}, expected a number, true or false. Correct it, or keep only the "
        "relevant pairs and remove that field."
    )
