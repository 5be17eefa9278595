"""The vectors of whole records, with the rows of all segments numbered consecutively."""

from bisect import bisect_right
from collections.abc import Sequence
from itertools import accumulate

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from firth.collection.duplicates.partition import Vectors
from firth.collection.segment import Segment

_CHUNK_SIZE = 512


class RecordVectors:
    """One vector for each row, and a stricter score for records with several passages.

    Attributes:
        offsets: The number of each segment's first row.
        vectors: The unit or zero vector of each row: the mean of its passages, weighted by their lengths.
        is_long: Whether each row has several passages.
    """

    def __init__(self, segments: Sequence[Segment]) -> None:
        self._segments = segments
        self.offsets = list(accumulate((segment.row_count for segment in segments), initial=0))
        self.is_long = np.zeros(self.offsets[-1], bool)
        parts = []
        for offset, segment in zip(self.offsets, segments, strict=False):
            if (starts := segment.passage_starts) is None:
                parts.append(segment.vectors)
                continue
            self.is_long[offset : offset + segment.row_count] = np.diff(starts) > 1
            weights = csr_array((_get_lengths(segment, slice(None)), np.arange(segment.passage_count), starts))
            parts.append(_normalize_in_place(weights @ segment.vectors))
        self.vectors: Vectors = parts[0] if len(parts) == 1 else np.concatenate(parts)

    def locate_row(self, row: int) -> tuple[Segment, int]:
        """Return the segment of `row`, and its row in that segment."""
        index = bisect_right(self.offsets, row) - 1
        return self._segments[index], row - self.offsets[index]

    def score_passages(self, first_row: int, second_row: int) -> float:
        """Return how well the passages of each record are matched in the other, whichever is lower.

        The means of long documents on one topic are close even if they share no sentence. Their passages are not.
        """
        first, second = self._load_passages(first_row), self._load_passages(second_row)
        return min(_measure_coverage(*first, *second), _measure_coverage(*second, *first))

    def _load_passages(self, row: int) -> tuple[Vectors, NDArray[np.float32]]:
        segment, row = self.locate_row(row)
        passage_range = segment.get_passage_range(row)
        passages = slice(passage_range.start, passage_range.stop)
        vectors = segment.vectors[passages]
        return vectors, _get_lengths(segment, passages) * vectors.any(axis=1)


def _measure_coverage(
    vectors: Vectors, lengths: NDArray[np.float32], others: Vectors, other_lengths: NDArray[np.float32]
) -> float:
    """Return the mean, weighted by length, of each vector's best cosine with one or two adjacent `others`.

    An insertion shifts all later passage boundaries, so a passage's text may be split between two of the others.
    """
    weighted = others * other_lengths[:, None]
    targets = np.concatenate([others, _normalize_in_place(weighted[1:] + weighted[:-1])])
    best = [
        (vectors[start : start + _CHUNK_SIZE] @ targets.T).max(axis=1) for start in range(0, len(vectors), _CHUNK_SIZE)
    ]
    return float(np.concatenate(best) @ lengths / lengths.sum())


def _get_lengths(segment: Segment, passages: slice) -> NDArray[np.float32]:
    if (spans := segment.passage_spans) is None:
        return np.ones(1, np.float32)
    return np.array(np.maximum(spans[passages, 1] - spans[passages, 0], 1), np.float32)


def _normalize_in_place(vectors: Vectors) -> Vectors:
    vectors /= np.maximum(np.sqrt(np.vecdot(vectors, vectors)), 1e-30)[:, None]
    return vectors
