"""Ranking of words by how far their vectors moved between two versions.

The vectors of rare words are noisy, so each word's distance is compared with that of words of similar frequency.
"""

from itertools import pairwise

import numpy as np

from firth.core.embeddings import Embeddings
from firth.queries.comparison.procrustes import Floats, ProcrustesAlignment
from firth.queries.comparison.schemas import CompareRequest, ShiftedWord
from firth.queries.comparison.vocabulary_match import Rows, VocabularyOverlap
from firth.search.searcher import SearchQuery
from firth_store.matrix import make_block_slices

_FIRST_BAND_SIZE = 200  # words in the most frequent band; each later boundary is at twice the rank of the previous one
_SHRINKAGE_COUNT = 30  # the count at which a score is halved
_MIN_DISTANCE = 1e-4  # A smaller distance is rounding error.
_NEIGHBOUR_COUNT = 5


def find_shifted_words(
    first: Embeddings, second: Embeddings, overlap: VocabularyOverlap, fit: ProcrustesAlignment, request: CompareRequest
) -> list[ShiftedWord]:
    """Return the `request.k` shared words with the highest positive scores.

    A word's score is its weighted distance under `fit`, minus the median at its frequency. It is shrunk towards 0 for
    rare words.
    """
    if not len(pairs := overlap.pairs):
        return []
    blocks = (pairs[span].T for span in make_block_slices(len(pairs), max(first.vectors.dim, second.vectors.dim)))
    all_distances = np.hstack([fit.compute_distances(first.get_vectors(a), second.get_vectors(b)) for a, b in blocks])
    if not (is_valid := ~np.isnan(all_distances[0])).any():
        return []
    (distances, weighted), pairs, counts = all_distances[:, is_valid], pairs[is_valid], overlap.counts[is_valid]
    scores = (weighted - _estimate_median_distances(weighted, counts)) * counts / (counts + _SHRINKAGE_COUNT)
    before, after = first.counts[pairs[:, 0]], second.counts[pairs[:, 1]]
    is_frequent = np.minimum(before, after) >= request.min_count
    eligible = np.flatnonzero((scores > 0) & (distances > _MIN_DISTANCE) & is_frequent)
    best = eligible[(-scores[eligible]).argsort(kind="stable")[: request.k]]
    columns = {
        "word": [second.words[row] for row in pairs[best, 1].tolist()],
        "score": scores[best].tolist(),
        "distance": distances[best].tolist(),
        "usual": _estimate_median_distances(distances, counts)[best].tolist(),
        "count_before": before[best].tolist(),
        "count_after": after[best].tolist(),
        "before": _find_neighbours(first, pairs[best, 0]),
        "after": _find_neighbours(second, pairs[best, 1]),
    }
    return [ShiftedWord(**dict(zip(columns, values, strict=True))) for values in zip(*columns.values(), strict=True)]


def _estimate_median_distances(distances: Floats, counts: Floats) -> Floats:
    """Return the median distance at each of `counts`, which are in descending order.

    It is interpolated, in log count, between the medians of frequency bands.
    """
    band_count = max(1, int(np.log2(len(counts) / _FIRST_BAND_SIZE)) + 1)
    edges = [0, *(_FIRST_BAND_SIZE * 2**band for band in range(band_count - 1)), len(counts)]
    samples = np.stack([np.log(counts), distances])
    medians = np.array([np.median(samples[:, start:stop], axis=1) for start, stop in pairwise(edges)])[::-1]
    return np.asarray(np.interp(samples[0], *medians.T))


def _find_neighbours(embeddings: Embeddings, rows: Rows) -> list[list[str]]:
    directions = embeddings.get_directions(rows.tolist())
    queries = [SearchQuery(direction[None], _NEIGHBOUR_COUNT + 1, is_word=True) for direction in directions]
    return [
        [embeddings.words[row] for row in result.rows if row != query_row][:_NEIGHBOUR_COUNT]
        for query_row, result in zip(rows.tolist(), embeddings.searcher.search(queries), strict=True)
    ]
