"""Ranks a collection's records by BM25, or by a weighted mean of their cosine and their normalised BM25 score.

BM25 is divided by the query's highest score, as in Bruch, Gai & Ingber (2023). The best fused candidates then move the
query vector towards themselves (Rocchio feedback), and the candidates are scored again.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from firth.collection.bm25 import Bm25Scorer, Bm25Scores
from firth.collection.dense_ranking import DenseRanking, estimate_dense_seconds
from firth.collection.ranking import RecordMatch, RecordQuery
from firth.collection.segment import Segment

_MIN_CANDIDATE_COUNT = 20  # from each of the two rankings
_FEEDBACK_COUNT, _FEEDBACK_TEMPERATURE = 10, 0.1  # The feedback vector is a softmax-weighted mean.
_BASE_SECONDS, _SECONDS_PER_ROW, _SECONDS_PER_CHARACTER, _SECONDS_PER_ROW_AND_CHARACTER = 1e-4, 5e-10, 1e-6, 1e-11


def estimate_text_seconds(query: RecordQuery) -> float:
    """Return a rough estimate of the time that a `TextRanking` of `query` takes on one core."""
    row_count = sum([selection.segment.row_count for selection in query.selections])
    text_seconds = len(query.text or "") * (_SECONDS_PER_CHARACTER + row_count * _SECONDS_PER_ROW_AND_CHARACTER)
    dense_seconds = 0 if query.vector is None else estimate_dense_seconds(query)
    return _BASE_SECONDS + row_count * _SECONDS_PER_ROW + text_seconds + dense_seconds


def _widen_query(query: RecordQuery) -> RecordQuery:
    return replace(query, k=max(_MIN_CANDIDATE_COUNT, query.k))


class _Candidates(NamedTuple):
    """The candidate rows of one segment."""

    segment: Segment
    rows: NDArray[np.int64]
    lexical_scores: NDArray[np.float32]
    vectors: NDArray[np.float32]  # of all their passages, or empty if the query has no vector
    starts: NDArray[np.int64] | None  # the index in `vectors` of each row's first passage; None if each has one
    lexical_weight: float

    def compute_scores(self, vector: NDArray[np.float32]) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        """Return each row's fused score, and each passage's cosine."""
        cosines = np.vecdot(self.vectors, vector)
        best_cosines = cosines if self.starts is None else np.maximum.reduceat(cosines, self.starts)
        return (best_cosines + self.lexical_weight * self.lexical_scores) / (1 + self.lexical_weight), cosines

    def get_passage_slice(self, index: int) -> slice:
        """Return the part of `vectors` that belongs to `rows[index]`."""
        start = index if self.starts is None else self.starts[index]
        return slice(start, start + len(self.segment.get_passage_range(self.rows[index])))


class TextRanking:
    """A `Ranking` in lexical or hybrid mode. In hybrid mode, a query without a vector has a cosine of 0."""

    def __init__(self, query: RecordQuery, scorer: Bm25Scorer, lexical_weight: float) -> None:
        self._query, self._scorer, self._matches = query, scorer, list[RecordMatch]()
        self._lexical_weight = lexical_weight

    def run(self) -> None:
        """Find the candidates in each segment, and rank them."""
        query, bm25 = self._query, self._scorer.score_text(self._query.text or "")
        if not (parts := self._find_candidates(bm25)):
            return
        if query.vector is None:
            scale = 1 if query.mode == "lexical" else (1 + 1 / self._lexical_weight) * bm25.maximum
            results = [(bm25.by_segment[part.segment].take(part.rows) / scale, None) for part in parts]
        else:
            vector = _apply_feedback(parts, query.vector)
            results = [part.compute_scores(vector) for part in parts]  # type: ignore[misc]
        for part, (scores, cosines) in zip(parts, results, strict=True):
            segment = part.segment
            order = np.lexsort((segment.id_ranks.take(part.rows), -scores))[: query.k]
            for index, row, score in zip(
                order.tolist(), part.rows[order].tolist(), scores[order].tolist(), strict=True
            ):
                passage = row if segment.passage_starts is None else _choose_passage(part, index, cosines, bm25)
                self._matches.append(
                    RecordMatch(score if query.vector is None else min(score, 1), segment, row, passage)
                )
        if len(parts) > 1:
            self._matches = _select_best(self._matches, query.k)

    def get_matches(self) -> list[RecordMatch]:
        """Return the best k records of all segments."""
        return self._matches

    def _find_candidates(self, bm25: Bm25Scores) -> list[_Candidates]:
        """Return the union of the two rankings' best records. It does not depend on the division into segments."""
        query = self._query if self._query.vector is None else _widen_query(self._query)
        rows = {part.segment: bm25.find_top_rows(part, query.k).tolist() for part in query.selections}
        matches: list[RecordMatch] = []
        if len(rows) > 1:
            for segment, top_rows in rows.items():
                scores = bm25.by_segment[segment][top_rows].tolist()
                matches += [RecordMatch(score, segment, row, 0) for score, row in zip(scores, top_rows, strict=True)]
            matches, rows = _select_best(matches, query.k), {segment: [] for segment in rows}
        if query.vector is not None:
            (dense := DenseRanking(self._query, query.k)).run()
            matches += dense.get_matches()
        for match in matches:
            rows[match.segment].append(match.row)
        return [self._read_candidates(segment, part, bm25) for segment, part in rows.items() if part]

    def _read_candidates(self, segment: Segment, row_list: list[int], bm25: Bm25Scores) -> _Candidates:
        rows = np.array([*dict.fromkeys(row_list)])
        scores = bm25.by_segment[segment].take(rows) / np.float32(bm25.maximum or 1)
        passages, starts = (rows[:0], None) if self._query.vector is None else segment.list_passages(rows)
        return _Candidates(segment, rows, scores, segment.vectors.take(passages, axis=0), starts, self._lexical_weight)


def _select_best(matches: list[RecordMatch], k: int) -> list[RecordMatch]:
    return sorted(matches, key=lambda match: (-match.score, match.segment.ids[match.row]))[:k]


def _apply_feedback(parts: list[_Candidates], vector: NDArray[np.float32]) -> NDArray[np.float32]:
    """Return the direction of `vector` plus the weighted mean of the best candidates' best passages."""
    all_scores, all_vectors = [], []
    for part in parts:
        scores, cosines = part.compute_scores(vector)
        all_scores.append(scores)
        if part.starts is None:
            all_vectors.append(part.vectors)
        else:
            owners = part.starts.searchsorted(np.arange(len(cosines)), "right")
            all_vectors.append(part.vectors[np.lexsort((-cosines, owners))[part.starts]])
    scores, vectors = np.concatenate(all_scores), np.concatenate(all_vectors)
    ranked = np.sort(scores)[-_FEEDBACK_COUNT:]
    weights = np.exp((scores - ranked[-1]) / _FEEDBACK_TEMPERATURE) * (scores >= ranked[0])
    moved: NDArray[np.float32] = vector + weights @ vectors / weights.sum()
    return moved / norm if (norm := moved.dot(moved) ** 0.5) > 1e-3 else vector


def _choose_passage(part: _Candidates, index: int, cosines: NDArray[np.float32] | None, bm25: Bm25Scores) -> int:
    """Return the passage of `part.rows[index]` with the highest sum of cosine and overlap with the query's words."""
    segment, row = part.segment, int(part.rows[index])
    assert segment.passage_starts is not None
    if row not in segment.split_rows:
        return int(segment.passage_starts[row])
    assert segment.passage_spans is not None
    passages = segment.get_passage_range(row)
    text, spans = segment.get_text(row), segment.passage_spans[passages.start : passages.stop].tolist()
    scores = bm25.measure_overlap([text[start:stop] for start, stop in spans])
    return passages[int((scores if cosines is None else scores + cosines[part.get_passage_slice(index)]).argmax())]
