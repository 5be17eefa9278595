"""Brown clustering's greedy merges, against a brute-force search."""

from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from firth_trainer.algorithms.brown import count_bigrams
from firth_trainer.cpu.brown_merge import compute_greedy_merges


def compute_mutual_information(bigrams, counts, clusters):
    """Return the mutual information between the clusters of adjacent words, multiplied by the token count."""
    members = np.array([np.isin(np.arange(len(counts)), cluster) for cluster in clusters], float)
    joint, sizes = members @ bigrams @ members.T, members @ counts
    return (joint * np.log(np.where(joint > 0, joint * counts.sum() / np.outer(sizes, sizes), 1))).sum()


def merge_clusters(clusters, target, source):
    others = {name: words for name, words in clusters.items() if name != source}
    return others | {target: clusters[target] + clusters[source]}


@given(st.integers(0, 2**32), st.integers(2, 9), st.integers(2, 9), st.sampled_from([1, 100_000]))
def test_each_merge_maximizes_mutual_information(seed, word_count, window, scale):
    random_ids = np.random.default_rng(seed).zipf(1.3, 60) % (word_count + 1) - 1  # -1 ends a line
    ids = np.concatenate([np.arange(word_count), random_ids, [-1]])
    table, counts = count_bigrams(ids, word_count) * scale, np.bincount(ids[ids >= 0]) * scale
    window, bigrams = min(window, word_count), table.toarray()
    clusters = {word: [word] for word in range(window)}
    for word, pair in enumerate(compute_greedy_merges(table, counts, window).tolist(), window):
        clusters |= {word: [word]} if word < word_count else {}
        information_after = {
            candidate: compute_mutual_information(bigrams, counts, merge_clusters(clusters, *candidate).values())
            for candidate in combinations(clusters, 2)
        }
        assert information_after[tuple(pair)] == pytest.approx(max(information_after.values()), abs=1e-8 * scale)
        clusters = merge_clusters(clusters, *pair)
    assert sorted(clusters[0]) == list(range(word_count))


def test_bigrams_span_blocks_but_not_lines(monkeypatch):
    monkeypatch.setattr("firth_trainer.algorithms.brown._TOKEN_BATCH_SIZE", 2)
    assert count_bigrams(np.array([0, 1, 1, 0, -1, 0, 1, -1]), 2).toarray().tolist() == [[0, 2], [1, 1]]
