"""Truncation of a sparse model's search results at the first word that shares no context with the query.

All such words have the same score, so their order is only their order in the vocabulary.
"""

from typing import get_args

import numpy as np

from firth.core.embeddings import Embeddings
from firth.search.scoring import Metric, compute_scores

_DISJOINT_SCORES = {
    metric: float(compute_scores(metric, np.zeros((1, 3, 1)), np.ones(1))[0, 0]) for metric in get_args(Metric)
}


def count_overlapping(embeddings: Embeddings, scores: list[float], metric: Metric = "cosine") -> int:
    """Return how many of the descending `scores` precede the first such word. For a dense model, that is all."""
    if embeddings.is_sparse and _DISJOINT_SCORES[metric] in scores:
        return scores.index(_DISJOINT_SCORES[metric])
    return len(scores)
