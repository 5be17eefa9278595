"""Greedy merging for Brown clustering, restricted to a window of clusters as in Liang (2005).

With f(x) = x log x, the mutual information is the sum of f over the clusters' bigram counts, minus one term per
cluster. A count affects only the merge losses of pairs that include one of its two clusters. Adding a word therefore
costs O(window size × adjacent clusters) instead of O(window size²).
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from firth.utils.progress import create_progress_bar
from firth_store.sparse import CsrArray
from firth_trainer.numba_utils.jit import inlined, kernel

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]

_LOOKUP_TABLE_SIZE = 1 << 18


class _ClusterWindow(NamedTuple):
    """The clusters that may currently merge, one per slot. A slot with size 0 is free."""

    xlogx: Floats  # lookup table of x log x
    bigrams: Ints  # (2, slots, slots): the bigram counts and their transpose
    sizes: Ints  # the total frequency of each cluster's words
    ends: Ints  # the number of bigrams in the window that start or end with each cluster
    weighted: Floats  # ends × log(size)
    gains: Floats  # gains[s, t] + gains[t, s] is the increase in Σ f from summing rows s and t, and columns s and t
    corners: Floats  # the correction to `gains` for the four cells where those rows and columns intersect
    logs: Floats  # log(sizes[s] + sizes[t])
    # Each slot's minimum merge loss when it was last scanned, or -inf if it has changed since. A lower bound overall.
    min_losses: Floats
    words: Ints  # each cluster's most frequent word, which is its representative
    parents: Ints  # per word: its slot if it is a representative, otherwise -1 - (the word that it was merged into)


def compute_greedy_merges(bigrams: CsrArray, counts: Ints, clusters: int) -> Ints:
    """Cluster the vocabulary by greedily merging the pair that loses the least mutual information.

    Args:
        bigrams: The bigram counts, (words, words), with words in order of decreasing frequency.
        counts: The frequency of each word.
        clusters: The window size.

    Returns:
        (words - 1, 2): the representatives of each merged pair. The last `clusters - 1` merges form the cluster tree.
    """
    words, slots, numbers = len(counts), clusters + 1, np.arange(_LOOKUP_TABLE_SIZE, dtype=np.float64)
    window = _ClusterWindow(
        xlogx=numbers * np.log(np.maximum(numbers, 1)),
        bigrams=np.zeros((2, slots, slots), np.int64),
        sizes=np.zeros(slots, np.int64),
        ends=np.zeros(slots, np.int64),
        weighted=np.zeros(slots),
        gains=np.zeros((slots, slots)),
        corners=np.zeros((slots, slots)),
        logs=np.zeros((slots, slots)),
        min_losses=np.full(slots, np.inf),
        words=np.zeros(slots, np.int64),
        parents=np.zeros(words, np.int64),
    )
    tables = bigrams, bigrams.T.tocsr()
    slot_counts, merges = np.zeros(slots, np.int64), []
    with create_progress_bar("clustering", words + clusters - 1, " words") as bar:
        for word in range(words + clusters - 1):
            if word < words:
                window.parents[word] = slot = int(window.sizes.argmin())
                window.words[slot], window.sizes[slot] = word, counts[word]
                for side, table in enumerate(tables):
                    span = slice(table.indptr[word], table.indptr[word + 1])
                    # The diagonal is in both tables, so `word - side` excludes it from the second.
                    _gather_counts(window.parents, table.indices[span], table.data[span], word - side, slot_counts)
                    _add_counts(window, side, slot, slot_counts, 1)
                _update_size_terms(window, slot)
            if word >= clusters:
                merges.append(_merge_clusters(window, *_find_best_merge(window)))
            bar.update()
    return np.array(merges)


def _merge_clusters(window: _ClusterWindow, first: int, second: int) -> tuple[int, int]:
    """Merge the smaller cluster, which has fewer counts to move, into the larger. Return both representatives."""
    kept, freed = (first, second) if window.sizes[first] >= window.sizes[second] else (second, first)
    for side in range(2):
        moved = window.bigrams[side, freed].copy()
        _add_counts(window, side, freed, moved, -1)
        _add_counts(window, side, kept, moved, 1)
    root, child = sorted((int(window.words[kept]), int(window.words[freed])))
    window.words[kept], window.parents[root], window.parents[child] = root, kept, -1 - root
    window.sizes[kept] += window.sizes[freed]
    window.sizes[freed], window.min_losses[freed] = 0, np.inf
    window.gains[freed] = window.gains[:, freed] = 0
    _update_size_terms(window, kept)
    return root, child


@inlined
def _xlogx(table: Floats, x: int) -> float:
    return table[np.uint64(x)] if x < _LOOKUP_TABLE_SIZE else x * np.log(x)  # type: ignore[no-any-return]


@kernel
def _gather_counts(parents: Ints, others: NDArray[np.integer], counts: Ints, last: int, slot_counts: Ints) -> None:
    """Sum a word's bigram counts by the slot of the other word, for other words with ids up to `last`."""
    for slot in range(len(slot_counts)):
        slot_counts[slot] = 0
    for cell in range(len(others)):
        if others[cell] <= last:
            parent = parents[others[cell]]
            while parent < 0:
                parent = parents[-1 - parent]
            slot_counts[parent] += counts[cell]


@kernel
def _add_counts(window: _ClusterWindow, side: int, slot: int, counts: Ints, sign: int) -> None:
    """Add `sign * counts` to the slot's row (side 0) or column (side 1). `sign` is -1 only for a slot being freed."""
    f, row, columns, gains = window.xlogx, window.bigrams[side, slot], window.bigrams[1 - side], window.gains
    linked, links = np.empty(len(row), np.int64), 0
    for other in range(len(row)):
        linked[links] = other
        links += row[other] + counts[other] > 0
    for other in range(len(row)):
        if not counts[other]:
            continue
        old, new, column = row[other], row[other] + sign * counts[other], columns[other]
        baseline = _xlogx(f, new) - _xlogx(f, old)
        for partner in range(len(row) if sign > 0 else 0):
            gains[slot, partner] += _xlogx(f, new + column[partner]) - _xlogx(f, old + column[partner]) - baseline
        for link in range(links):
            partner = linked[link]
            gains[other, partner] += _xlogx(f, new + row[partner]) - _xlogx(f, old + row[partner]) - baseline
        row[other] = column[slot] = new
        for end in (slot, other):
            window.ends[end] += new - old
            window.weighted[end] = window.ends[end] * np.log(window.sizes[end])
            window.min_losses[end] = -np.inf


@kernel
def _update_size_terms(window: _ClusterWindow, slot: int) -> None:
    f, rows, columns = window.xlogx, window.bigrams[0], window.bigrams[1]
    for other in range(len(rows)):
        a, b, c, d = rows[slot, slot], rows[slot, other], columns[slot, other], rows[other, other]
        corner = _xlogx(f, a + b + c + d) + _xlogx(f, a) + _xlogx(f, b) + _xlogx(f, c) + _xlogx(f, d)
        corner -= _xlogx(f, a + b) + _xlogx(f, c + d) + _xlogx(f, a + c) + _xlogx(f, b + d)
        window.corners[slot, other] = window.corners[other, slot] = corner
        window.logs[slot, other] = window.logs[other, slot] = np.log(window.sizes[slot] + window.sizes[other])
    window.weighted[slot] = window.ends[slot] * np.log(window.sizes[slot])
    window.min_losses[slot] = -np.inf


@kernel
def _find_best_merge(window: _ClusterWindow) -> tuple[int, int]:
    """Return the two slots whose merge loses the least mutual information."""
    gains, min_losses, ends, weighted = window.gains, window.min_losses, window.ends, window.weighted
    best, pair = np.inf, (0, 0)
    for changed_only in (True, False):
        for slot in range(len(min_losses)):
            if min_losses[slot] == -np.inf if changed_only else min_losses[slot] < best:
                lowest, partner = np.inf, 0
                for other in range(len(min_losses)):
                    loss = (ends[slot] + ends[other]) * window.logs[slot, other] - weighted[slot] - weighted[other]
                    loss -= gains[slot, other] + gains[other, slot] + window.corners[slot, other]
                    if loss < lowest and other != slot and window.sizes[other]:
                        lowest, partner = loss, other
                min_losses[slot] = lowest
                if lowest < best:
                    best, pair = lowest, (slot, partner)
    return pair
