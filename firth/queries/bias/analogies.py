"""Analogy generation: the word pairs x, y for which a : b :: x : y holds best (Bolukbasi et al. 2016)."""

from collections.abc import Collection
from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from firth.core.embeddings import Embeddings
from firth.queries.bias import examples
from firth.queries.bias.schemas import AnalogyPair, GeneratedAnalogiesRequest, GeneratedAnalogiesResponse
from firth.queries.bias.stimuli import StimulusResolver, TooFewWordsError, check_disjoint, find_entries
from firth.queries.bias.subspace import EPSILON
from firth.queries.cost_limits import LARGE_COST
from firth.queries.registry import register_query
from firth.search.scoring import l2_normalize

_TILE_SIZE = 1_024
_PREFILTER_THRESHOLD = _TILE_SIZE**2 // 16  # in pairs per tile
_MIN_SQUARED_DISTANCE = 1e-4  # Below this, the direction of a float32 difference is rounding error.
_CANDIDATES_PER_RESULT = 50


class _Candidates(NamedTuple):
    """Words in descending order of their projection on the axis a - b."""

    rows: NDArray[np.int64]
    vectors: NDArray[np.float32]  # of unit length
    projections: NDArray[np.float32]

    def exclude_rows(self, rows: Collection[int]) -> "_Candidates":
        return self._select(~np.isin(self.rows, list(rows))) if rows else self

    def split_tiles(self) -> "list[_Candidates]":
        return [self._select(slice(start, start + _TILE_SIZE)) for start in range(0, len(self.rows), _TILE_SIZE)]

    def _select(self, index: slice | NDArray[np.bool_]) -> "_Candidates":
        return _Candidates(self.rows[index], self.vectors[index], self.projections[index])


@register_query("bias/analogies", ["POST"], tag="bias", cost=LARGE_COST, examples=examples.ANALOGIES)
def generate_analogies(embeddings: Embeddings, request: GeneratedAnalogiesRequest) -> GeneratedAnalogiesResponse:
    """Find the pairs x, y that maximise cos(a - b, x - y), subject to |x - y| ≤ `delta`."""
    resolver = StimulusResolver(embeddings, request.language)
    a_list, b_list = resolver.resolve_list("a", [request.a]), resolver.resolve_list("b", [request.b])
    check_disjoint({"a": a_list.words, "b": b_list.words})
    [a], [b] = a_list.words, b_list.words
    if np.linalg.norm(difference := a_list.unit_vectors[0] - b_list.unit_vectors[0]) < EPSILON:
        raise TooFewWordsError(f"In {embeddings.ref}, {a!r} and {b!r} have the same direction. Use other words.")
    axis = l2_normalize(difference)
    pair_rows = [row for row, _ in find_entries(embeddings, [request.a, request.b]).values()]
    rows = np.setdiff1d(embeddings.get_frequent_nonzero_rows(request.most_frequent), np.array(pair_rows, np.int64))
    projections = embeddings.compute_cosines(rows, axis[None])[:, 0]
    order = (-projections).argsort(kind="stable")
    words = _Candidates(rows[order], embeddings.get_unit_vectors(rows[order]), projections[order].astype(np.float32))
    results = []
    for x_row, y_row in _select_pairs(words, request.delta, request.k).items():
        offset = np.subtract(*embeddings.get_directions([x_row, y_row]))
        x, y, distance = embeddings.words[x_row], embeddings.words[y_row], float(np.linalg.norm(offset))
        results.append(AnalogyPair(x=x, y=y, score=offset @ axis / distance, distance=distance))
    meaning = (
        f"These pairs differ most nearly as {a!r} does from {b!r}; x can never be y, so even an unbiased model gives "
        "some, and only those that are not true by definition suggest a stereotype."
        if results
        else f"No two words within {request.delta:g} of each other differ as {a!r} does from {b!r}."
    )
    return GeneratedAnalogiesResponse(**resolver.get_common_fields(), meaning=meaning, a=a, b=b, results=results)


def _select_pairs(words: _Candidates, delta: float, k: int) -> dict[int, int]:
    """Greedily select up to `k` pairs of rows, best first, such that no word is x twice or y twice."""
    pairs, used_ys, shortlist_size = dict[int, int](), set[int](), k * max(_CANDIDATES_PER_RESULT, k // 4)
    while True:  # If a few words fill the whole shortlist, the search is repeated without them.
        xs, ys = _find_top_pairs(words.exclude_rows(pairs), words.exclude_rows(used_ys), delta, shortlist_size)
        for x, y in zip(xs.tolist(), ys.tolist(), strict=True):
            if len(pairs) < k and x not in pairs and y not in used_ys:
                pairs[x] = y
                used_ys.add(y)
        if len(pairs) == k or len(xs) < shortlist_size:
            return pairs


def _find_top_pairs(
    x_words: _Candidates, y_words: _Candidates, delta: float, count: int
) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Return the rows of the `count` best pairs. The score is the difference in projection over the distance."""
    xs, ys, scores, min_score = np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0, np.float32), EPSILON
    # Tiles with the largest difference in projection go first. They raise `min_score`, which prunes later tiles.
    tiles = product(x_words.split_tiles(), y_words.split_tiles())
    for x_tile, y_tile in sorted(tiles, key=lambda pair: pair[1].projections[-1] - pair[0].projections[0]):
        max_distance = min(delta, float(x_tile.projections[0] - y_tile.projections[-1]) / min_score)
        if max_distance < _MIN_SQUARED_DISTANCE**0.5:
            break
        cosines = x_tile.vectors @ y_tile.vectors.T
        mask = cosines >= 1 - max_distance**2 / 2
        if np.count_nonzero(mask) > _PREFILTER_THRESHOLD:  # A dense per-pair bound is then cheaper than gathering.
            mask &= np.subtract.outer(x_tile.projections, y_tile.projections) ** 2 > (1 - cosines) * (2 * min_score**2)
        indices = np.flatnonzero(mask)
        x, y = np.divmod(indices, cosines.shape[1])
        squares = 2 - 2 * cosines.take(indices)
        tile_scores = (x_tile.projections[x] - y_tile.projections[y]) / np.sqrt(squares.clip(min=_MIN_SQUARED_DISTANCE))
        is_kept = (tile_scores > min_score) & (squares >= _MIN_SQUARED_DISTANCE)
        xs, ys = np.append(xs, x_tile.rows[x[is_kept]]), np.append(ys, y_tile.rows[y[is_kept]])
        scores = np.append(scores, tile_scores[is_kept])
        if len(scores) > 2 * count:
            best = (-scores).argpartition(count)[:count]
            xs, ys, scores, min_score = xs[best], ys[best], scores[best], float(scores[best].min())
    order = np.lexsort((ys, xs, -scores))[:count]
    return xs[order], ys[order]
