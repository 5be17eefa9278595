"""The query and result types that every ranking of a collection's records shares."""

from dataclasses import dataclass
from typing import Literal, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from firth.collection.segment import Segment
from firth.collection.selection import Selection


@dataclass(slots=True)
class RecordQuery:
    """One search of a collection."""

    mode: Literal["hybrid", "dense", "lexical"]
    k: int
    selections: list[Selection]  # the live rows that pass the filter, for each segment in order
    vector: NDArray[np.float32] | None = None  # unit length; None in lexical mode, or if no token is known
    text: str | None = None  # None in dense mode


class RecordMatch(NamedTuple):
    """A record with its score, and the index of its best passage in the segment."""

    score: float
    segment: Segment
    row: int
    passage: int


class Ranking(Protocol):
    """One query's search, in the three steps of a `BatchJob`. Its constructor and `get_matches` must be short."""

    def run(self) -> None:
        """Execute the search, mostly without the GIL."""

    def get_matches(self) -> list[RecordMatch]:
        """Return up to k distinct records, best first. Ties go to the lower id, so they do not depend on segments."""
