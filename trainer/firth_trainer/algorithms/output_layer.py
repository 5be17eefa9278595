"""The stored output layer of a word2vec model, with which it predicts words."""

import numpy as np
from numpy.typing import NDArray

from firth.algorithms.word2vec import BRANCHES_ARRAY, TREE_ARRAY, Word2vecSettings
from firth_store.draft import Draft
from firth_store.manifest import MethodRecord
from firth_trainer.config.word_vector_options import Word2vecOptions
from firth_trainer.core.huffman import build_huffman_paths
from firth_trainer.core.sampling import build_sampling_tables
from firth_trainer.core.tables import Floats


def write_output_layer(
    options: Word2vecOptions,
    outputs: Floats,
    trained_rows: NDArray[np.integer],
    draft: Draft,
    counts: NDArray[np.int64],
) -> MethodRecord:
    """Write the tree of a hierarchical softmax, if there is one, and return the record for serving the model.

    `trained_rows` has each published word's index in `counts`, or -1 if only the parent has the word.
    """
    if options.loss == "hs":
        frequencies = build_sampling_tables(counts, options.sample, options.ns_exponent).subsampled_frequencies
        inner, leaves = _compute_branches(frequencies)
        draft.add_array(TREE_ARRAY, outputs)
        draft.add_array(BRANCHES_ARRAY, np.concatenate([inner, np.where(trained_rows < 0, -1, leaves[trained_rows])]))
    settings = options.model_dump(include=set(Word2vecSettings.model_fields))
    return MethodRecord(name="cbow" if options.algo == "cbow" else "skip-gram", settings=settings)


def _compute_branches(frequencies: NDArray[np.float64]) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
    """Return the branch (2 × parent + side) that leads to each inner node, and to each word."""
    starts, steps = build_huffman_paths(frequencies)
    nodes = np.maximum(steps, ~steps)
    branches = 2 * nodes + (steps < 0)
    inner = np.empty(len(frequencies) - 1, np.int32)
    inner[nodes[:-1]] = branches[1:]
    inner[0] = -1  # The root ends each path, so the step after it belongs to another word.
    return inner, branches[starts[:-1]]
