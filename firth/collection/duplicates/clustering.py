"""Leader clustering of unit vectors, in memory that is linear in their number.

A vector becomes a leader unless an existing leader is within `min_score`, and every other vector joins its nearest
leader. Unlike connected components, this never merges the ends of a chain, and it needs no list of pairs.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from firth.collection.duplicates.partition import Cell, Rows
from firth.collection.duplicates.record_vectors import RecordVectors

_BLOCK_SIZE = 1_024
_CHUNK_SIZE = 2_048


class LeaderClustering:
    """The state of a clustering of `records`, to which cells are added one at a time.

    Attributes:
        leaders: For each row, the row of its leader, or -1 if it has none.
        scores: For each row that has a leader, their score.
    """

    def __init__(self, records: RecordVectors, min_score: float) -> None:
        vectors = records.vectors
        self._records, self._vectors, self._min_score = records, vectors, min_score
        self._is_leader = np.zeros(len(vectors), bool)
        self.leaders = np.full(len(vectors), -1, np.int64)
        self.scores = np.full(len(vectors), -np.inf, np.float32)

    def add_cell(self, cell: Cell, report_progress: Callable[[int], object]) -> None:
        """Decide which members of `cell` are leaders, and compare them with its other members and its visitors."""
        is_leader = self._is_leader[cell.visitors]
        visiting_leaders = cell.visitors[is_leader]
        candidates = np.concatenate([cell.members, cell.visitors[~is_leader]])
        for start in range(0, len(cell.members), _BLOCK_SIZE):
            block = cell.members[start : start + _BLOCK_SIZE]
            self._assign_rows(block, visiting_leaders)
            new_leaders = self._select_leaders(block[self.leaders[block] < 0])
            candidates = candidates[~self._is_leader[candidates]]
            self._assign_rows(candidates, new_leaders)
            report_progress(len(block))

    def _select_leaders(self, rows: Rows) -> Rows:
        vectors = self._vectors[rows]
        cosines = vectors @ vectors.T
        is_leader = np.ones(len(rows), bool)
        for index in np.flatnonzero(np.tril(cosines >= self._min_score, -1).any(axis=1)).tolist():
            leader_cosines = np.where(is_leader[:index], cosines[index, :index], -1)
            nearest = leader_cosines.argmax()
            if leader_cosines[nearest] >= self._min_score:
                is_leader[index] = not self._try_leader(rows[index], rows[nearest], leader_cosines[nearest])
        self._is_leader[rows[is_leader]] = True
        self._update_leaders(rows[~is_leader], rows[is_leader], cosines[~is_leader][:, is_leader])
        return rows[is_leader]

    def _assign_rows(self, rows: Rows, leaders: Rows) -> None:
        for leader_start in range(0, len(leaders), _CHUNK_SIZE):
            leader_chunk = leaders[leader_start : leader_start + _CHUNK_SIZE]
            leader_vectors = self._vectors[leader_chunk]
            for start in range(0, len(rows), _CHUNK_SIZE):
                chunk = rows[start : start + _CHUNK_SIZE]
                self._update_leaders(chunk, leader_chunk, self._vectors[chunk] @ leader_vectors.T)

    def _update_leaders(self, rows: Rows, leaders: Rows, cosines: NDArray[np.float32]) -> None:
        """Try to assign each of `rows` to the nearest of `leaders`."""
        if not cosines.size:
            return
        nearest = cosines.argmax(axis=1)
        best = cosines[np.arange(len(rows)), nearest]
        is_better = (best >= self._min_score) & (best > self.scores[rows])
        for index in np.flatnonzero(is_better).tolist():
            self._try_leader(rows[index], leaders[nearest[index]], best[index])

    def _try_leader(self, row: int, leader: int, cosine: float) -> bool:
        """Assign `row` to `leader` if their score is within `min_score` and an improvement. Return whether it was."""
        if self.leaders[row] == leader:
            return False
        score = cosine
        if self._records.is_long[row] or self._records.is_long[leader]:
            score = min(cosine, self._records.score_passages(row, leader))
        if is_better := bool(score >= self._min_score and score > self.scores[row]):
            self.leaders[row], self.scores[row] = leader, score
        return is_better
