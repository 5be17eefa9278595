"""A file of JSON objects, one for each row, with an array of their offsets."""

from collections.abc import Iterable, Sequence
from itertools import repeat
from typing import Any

import numpy as np
import orjson
from numpy.typing import NDArray

from firth.errors import InputError
from firth_store.draft import Draft
from firth_store.version import Version

_BUFFER_BYTES = 1 << 18


class RowReader:
    """Random access to the rows in `data`. Row i is `data[offsets[i]:offsets[i + 1]]`."""

    def __init__(self, data: NDArray[np.uint8], offsets: NDArray[np.int64]) -> None:
        self._data, self._offsets = data.data, offsets.data

    @classmethod
    def load(cls, version: Version, name: str, row_count: int) -> "RowReader":
        """Open the files that a `RowWriter` wrote under `name`."""
        return cls(version.load_file(f"{name}.jsonl"), version.load_array(f"{name}.offsets", np.int64, row_count + 1))

    def get_row(self, row: int) -> dict[str, Any]:
        """Return a new dict with the fields of `row`."""
        fields: dict[str, Any] = orjson.loads(self._data[self._offsets[row] : self._offsets[row + 1]])
        return fields

    def get_members(self, row: int) -> bytes:
        """Return the JSON of `row` without its braces."""
        return self._data[self._offsets[row] : self._offsets[row + 1]].tobytes().strip()[1:-1].strip()

    def is_valid(self, value_types: set[type]) -> bool:
        """Return whether every row is a JSON object whose values have one of `value_types`, and are not nested."""
        try:
            for row in range(len(self._offsets) - 1):
                for value in self.get_row(row).values():
                    if type(value) not in value_types or (type(value) is list and {list, dict} & {*map(type, value)}):
                        return False
        except (ValueError, AttributeError):
            return False
        return True


class RowWriter:
    """Streams rows to NAME.jsonl and NAME.offsets.npy."""

    def __init__(self, draft: Draft, name: str) -> None:
        self._draft, self._name = draft, name
        self._path = draft.directory / f"{name}.jsonl"
        self._path.touch()
        self._lengths = [np.zeros(1, np.int64)]

    def add(self, ids: Sequence[str], rows: Iterable[dict[str, Any]]) -> None:
        """Append `rows`, and raise `InputError`, naming one of `ids`, if a row is not valid JSON."""
        lengths: list[int] = []
        lines = map(orjson.dumps, rows, repeat(None), repeat(orjson.OPT_APPEND_NEWLINE))
        try:
            with self._path.open("ab", buffering=_BUFFER_BYTES) as file:
                lengths.extend(map(file.write, lines))  # orjson over-allocates, so keeping the lines is slow.
        except orjson.JSONEncodeError as error:
            raise InputError(f"Cannot store record {ids[len(lengths)][:80]!r}: {error}. Correct its text.") from error
        self._lengths.append(np.array(lengths, np.int64))

    def finish(self) -> RowReader:
        """Write the offsets, and return a reader of the rows."""
        offsets = np.concatenate(self._lengths).cumsum()
        self._draft.add_array(f"{self._name}.offsets", offsets)
        return RowReader(np.memmap(self._path, mode="r") if offsets[-1] else np.empty(0, np.uint8), offsets)
