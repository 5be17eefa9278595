"""BM25 (Robertson & Zaragoza 2009) with Lucene's IDF. Its statistics cover the live records of all segments."""

import math
import threading
from collections import Counter, OrderedDict
from collections.abc import Sequence
from itertools import accumulate, chain
from os.path import commonprefix
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from firth.collection.collection import Collection
from firth.collection.lexical.analysis import Analyzer, LexicalSettings, normalize_ascii
from firth.collection.segment import Segment
from firth.collection.selection import Selection

K1, B = 1.2, 0.75

# The cache can hold the weights of a typical collection's whole vocabulary.
_MIN_CACHE_BYTES, _CACHE_BYTES_PER_ROW, _ENTRY_BYTES = 64 << 20, 500, 600
_MIN_PRODUCT_TERMS = 8  # From this many terms, one sparse product is faster than adding each term's weights.
_BLOCK_COUNT = 64  # See `_find_top_indices`.
_SEPARATORS = str.maketrans(dict.fromkeys("-_./'\"(\n\t", " "))


class TermWeights(NamedTuple):
    """One query word's contribution to the scores."""

    rows: Sequence[NDArray[np.int32]]  # for each segment, a view of the rows that contain its term
    weights: Sequence[NDArray[np.float32]]  # for each segment; 0 for a deleted row
    live_count: int
    idf: float
    stem: str  # the start that the word shares with its term


class Bm25Scorer:
    """Scores texts against a collection, and caches the weights of recent words. Thread-safe.

    Raises:
        UnsupportedVersionError: This release cannot analyse text as the collection's index does.
    """

    def __init__(self, collection: Collection) -> None:
        self._segments, self._record_count = collection.segments, collection.record.record_count
        try:
            self._analyzer = Analyzer(LexicalSettings.model_validate(collection.record.lexical))
        except ValueError as error:
            raise collection.version.make_unsupported_error("support for its lexical index") from error
        lengths = [segment.lexical.lengths.astype(np.float64) for segment in self._segments]
        total_length = sum(
            part.sum() - part[segment.deleted_rows].sum() for part, segment in zip(lengths, self._segments, strict=True)
        )
        mean_length = total_length / self._record_count or 1
        self._length_norms = [(K1 * (1 - B + B * part / mean_length)).astype(np.float32) for part in lengths]
        for norms, segment in zip(self._length_norms, self._segments, strict=True):
            norms[segment.deleted_rows] = np.inf
        self._max_cache_bytes = max(_MIN_CACHE_BYTES, _CACHE_BYTES_PER_ROW * self._record_count)
        self._cache: OrderedDict[str, TermWeights] = OrderedDict()
        self._cache_bytes, self._lock = 0, threading.Lock()

    def score_text(self, text: str) -> "Bm25Scores":
        """Return the score of every row. A word that `text` repeats counts each time."""
        words = Counter(chain.from_iterable(map(self._analyzer.split_chunk, normalize_ascii(text).split())))
        pairs = [(term, count) for word, count in words.items() if (term := self._get_weights(word)).live_count]
        scores = {part: _sum_weights(pairs, index, part.row_count) for index, part in enumerate(self._segments)}
        maximum = max([float(part.max()) for part in scores.values()]) if pairs else 0.0
        return Bm25Scores(scores, maximum, {term.stem: term.idf for term, _ in pairs})

    def _get_weights(self, word: str) -> TermWeights:
        with self._lock:
            if (term := self._cache.get(word)) is not None:
                self._cache.move_to_end(word)
                return term
        term = self._compute_weights(word)
        with self._lock:
            if self._cache.setdefault(word, term) is term:
                self._cache_bytes += _get_size(term)
            while self._cache_bytes > self._max_cache_bytes:
                self._cache_bytes -= _get_size(self._cache.popitem(last=False)[1])
        return term

    def _compute_weights(self, word: str) -> TermWeights:
        term = self._analyzer.reduce_word(word)
        rows, counts = zip(*(segment.lexical.find_postings(word, term) for segment in self._segments), strict=True)
        # As unsigned integers, the negative rows of a damaged file are out of range too.
        weights = [
            count / (count + norms.take(part.view(np.uint32)))
            for part, count, norms in zip(rows, counts, self._length_norms, strict=True)
        ]
        live_count = sum([int(np.count_nonzero(part)) for part in weights])
        idf = math.log(1 + (max(0, self._record_count - live_count) + 0.5) / (live_count + 0.5))
        for part in weights:
            part *= idf
        return TermWeights(rows, weights, live_count, idf, commonprefix([word, term]) or word)  # noqa: RUF071


def _sum_weights(pairs: list[tuple[TermWeights, int]], segment_index: int, row_count: int) -> NDArray[np.float32]:
    """Return the score of each row of one segment, for terms paired with their counts in the query."""
    rows, weights = [term.rows[segment_index] for term, _ in pairs], [term.weights[segment_index] for term, _ in pairs]
    if len(pairs) >= _MIN_PRODUCT_TERMS:
        from scipy.sparse import csc_array

        starts = np.array([*accumulate(map(len, rows), initial=0)], np.int32)
        matrix = csc_array((np.concatenate(weights), np.concatenate(rows), starts), (row_count, len(pairs)))
        return matrix @ np.array([count for _, count in pairs], np.float32)  # type: ignore[no-any-return]
    scores = np.zeros(row_count, np.float32)
    for (_, count), term_rows, term_weights in zip(pairs, rows, weights, strict=True):
        np.add.at(scores, term_rows, term_weights if count == 1 else term_weights * np.float32(count))
    return scores


class Bm25Scores(NamedTuple):
    """One query's scores."""

    by_segment: dict[Segment, NDArray[np.float32]]  # each row's score; 0 for a deleted row
    maximum: float  # over all live records, whatever the filter
    stem_weights: dict[str, float]  # the IDF of each query word that some record contains

    def find_top_rows(self, selection: Selection, k: int) -> NDArray[np.int64]:
        """Return the best `k` rows of `selection` that have a positive score, best first. Ties go to the lower id."""
        segment, scores = selection.segment, self.by_segment[selection.segment]
        if selection.rows is None or len(selection.rows) == segment.record.live_count:
            rows = _find_top_indices(scores, k)
        else:
            allowed = np.frombuffer(selection.rows.to_array(), np.uint32)
            rows = allowed.take(_find_top_indices(scores.take(allowed), k)).astype(np.int64)
        return rows.take(np.lexsort((segment.id_ranks.take(rows), -scores.take(rows)))[:k])

    def measure_overlap(self, passages: Sequence[str]) -> NDArray[np.float64]:
        """Return the fraction of the query's IDF whose stems each passage contains. It only selects one to show."""
        needles = {
            f" {stem}" if stem.isascii() and stem.isalpha() else stem: idf for stem, idf in self.stem_weights.items()
        }
        texts = [f" {passage.casefold().translate(_SEPARATORS)}" for passage in passages]
        totals = [sum([idf for needle, idf in needles.items() if needle in text]) for text in texts]
        return np.array(totals, np.float64) / (sum(needles.values()) or 1)


def _get_size(term: TermWeights) -> int:
    return sum([_ENTRY_BYTES + part.nbytes for part in term.weights])


def _find_top_indices(scores: NDArray[np.float32], k: int) -> NDArray[np.int64]:
    """Return the indices of a few positive `scores` that include the highest `k`, and all ties with them.

    The k-th highest of the column maxima of a reshaped array is a lower bound on the k-th highest score. Finding it is
    several times faster than partitioning all scores.
    """
    width = len(scores) // _BLOCK_COUNT
    maxima = scores[: width * _BLOCK_COUNT].reshape(_BLOCK_COUNT, -1).max(axis=0) if width > 4 * k else scores
    bound = np.partition(maxima, -k)[-k] if len(maxima) > k else 0
    return np.flatnonzero(scores >= bound if bound > 0 else scores > 0)
