"""Ranks a collection's records by the cosine of their best passage."""

import math

import numpy as np

from firth.collection.ranking import RecordMatch, RecordQuery
from firth.collection.selection import Selection

MAX_EXACT_PASSAGES = 10_000  # A collection with no more passages than this is searched exactly.
_MAX_PASSAGES_PER_RESULT = 4  # in a segment's first search, which is repeated if they belong to too few records


def estimate_dense_seconds(query: RecordQuery) -> float:
    """Return a rough estimate of the time that a `DenseRanking` of `query` takes on one core."""
    is_exact = _is_exact(query)
    return sum([part.segment.dense.estimate_seconds(query.k, part.passages, is_exact) for part in query.selections])


def _is_exact(query: RecordQuery) -> bool:
    return sum([selection.segment.passage_count for selection in query.selections]) <= MAX_EXACT_PASSAGES


class DenseRanking:
    """A `Ranking` by cosine.

    Args:
        query: Its `vector` must be set.
        candidate_count: Return this many records instead of `query.k`. Those after the k-th have a lower recall.
    """

    def __init__(self, query: RecordQuery, candidate_count: int | None = None) -> None:
        self._query, self._matches = query, list[RecordMatch]()
        self._result_count = candidate_count or query.k

    def run(self) -> None:
        """Search each segment."""
        is_exact = _is_exact(self._query)
        for selection in self._query.selections:
            self._matches += self._search_segment(selection, is_exact)

    def get_matches(self) -> list[RecordMatch]:
        """Return the best k records of all segments."""
        if len(self._query.selections) == 1:
            return self._matches
        return sorted(self._matches, key=lambda match: (-match.score, match.segment.ids[match.row]))[
            : self._result_count
        ]

    def _search_segment(self, selection: Selection, is_exact: bool) -> list[RecordMatch]:
        segment, vector, k = selection.segment, self._query.vector, self._result_count
        assert vector is not None
        count = math.ceil(k * min(_MAX_PASSAGES_PER_RESULT, (segment.passage_count / segment.row_count) ** 2))
        while True:
            passages, scores = segment.dense.search(
                vector, count * self._query.k // k, selection.passages, is_exact, count
            )
            rows = passages if segment.passage_rows is None else segment.passage_rows.take(passages)
            order = np.lexsort((passages, segment.id_ranks.take(rows), -scores))
            matches: dict[int, RecordMatch] = {}
            for score, row, passage in zip(
                *[array.take(order).tolist() for array in (scores, rows, passages)], strict=True
            ):
                if row not in matches:
                    matches[row] = RecordMatch(score if -1 <= score <= 1 else round(score, 0), segment, row, passage)
                    if len(matches) == k:
                        break
            if len(matches) == k or len(passages) < count:
                return list(matches.values())
            count *= _MAX_PASSAGES_PER_RESULT
