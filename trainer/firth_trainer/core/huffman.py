"""The tree of the hierarchical softmax (Morin & Bengio 2005), with Huffman codes as in word2vec."""

import numpy as np
from numpy.typing import NDArray

from firth_trainer.core.examples import RaggedRows
from firth_trainer.numba_utils.jit import kernel

Int64s = NDArray[np.int64]


def build_huffman_paths(frequencies: NDArray[np.float64]) -> RaggedRows:
    """Return each word's inner nodes, from its leaf to the root (node 0). A second branch is stored as ~node."""
    parents, depths = _build_tree(frequencies, np.argsort(frequencies, kind="stable"))
    starts = np.concatenate([[0], np.cumsum(depths[: len(frequencies)])])
    paths = RaggedRows(starts, np.empty(starts[-1], np.int32))
    _fill_paths(parents, *paths)
    return paths


@kernel
def _build_tree(frequencies: NDArray[np.float64], ascending: NDArray[np.intp]) -> tuple[Int64s, Int64s]:
    """Return each node's parent (~parent for a second child) and depth: the words first, then the inner nodes."""
    word_count = len(frequencies)
    weights, parents = np.full(2 * word_count - 1, np.inf), np.zeros(2 * word_count - 1, np.int64)
    leaf, inner = 0, word_count  # Both queues are sorted, so the minimum is at the head of one of them.
    for node in range(word_count, 2 * word_count - 1):
        total = 0.0
        for branch in range(2):
            if leaf < word_count and frequencies[ascending[leaf]] <= weights[inner]:
                child, weight, leaf = ascending[leaf], frequencies[ascending[leaf]], leaf + 1
            else:
                child, weight, inner = inner, weights[inner], inner + 1
            parents[child], total = node ^ -branch, total + weight
        weights[node] = total
    depths = np.zeros(2 * word_count - 1, np.int64)
    for node in range(2 * word_count - 3, -1, -1):
        depths[node] = depths[max(parents[node], ~parents[node])] + 1
    return parents, depths


@kernel
def _fill_paths(parents: Int64s, starts: Int64s, paths: NDArray[np.int32]) -> None:
    root = len(parents) - 1
    for word in range(len(starts) - 1):
        node = word
        for index in range(starts[word], starts[word + 1]):
            parent = parents[node]
            node = max(parent, ~parent)
            paths[index] = root - node if parent >= 0 else ~(root - node)
