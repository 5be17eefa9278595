"""Shortens text vectors to their leading dimensions, if the version's axes are ordered by variance."""

import numpy as np
from numpy.typing import NDArray

from firth.core.embeddings import Embeddings
from firth.errors import InputError
from firth.search.scoring import l2_normalize

_CACHE_KEY = "has ordered axes"
_MAX_SAMPLE_SIZE = 30_000  # words
# `measure_axis_order` gives about 0 for GloVe and SGNS, 0.75 for potion-retrieval-32M, and 0.97 for potion-base-8M.
_MIN_AXIS_ORDER = 0.5
_MIN_RANK_CORRELATION = 0.7  # of variance with axis index; rejects a few dominant axes that come first by chance


def check_dimensions(embeddings: Embeddings, dimensions: int) -> None:
    """Raise `InputError` unless the text vectors can be truncated to `dimensions`. The first call samples the table."""
    if dimensions > (dim := embeddings.text_dim):
        raise InputError(f"dimensions is {dimensions:,}, but {embeddings.ref} has only {dim:,}.")
    if dimensions < dim and not embeddings.get_or_compute(_CACHE_KEY, lambda: _has_ordered_axes(embeddings)):
        remedy = ", or order the axes with `firth compress` and a `dim`" if _shares_word_axes(embeddings) else ""
        raise InputError(
            f"dimensions is {dimensions:,}, but the {dim:,} axes of {embeddings.ref} are not ordered by variance, so "
            f"truncating its vectors would distort their similarities. Omit dimensions{remedy}."
        )


def is_axis_order_cached(embeddings: Embeddings) -> bool:
    """Return whether `check_dimensions` has already sampled the table, and so now takes constant time."""
    return embeddings.is_cached(_CACHE_KEY)


def truncate_vectors(vectors: NDArray[np.float32], dimensions: int | None) -> NDArray[np.float32]:
    """Return the first `dimensions` columns of unit `vectors`, renormalised. Zero rows stay zero."""
    if dimensions is None or dimensions == vectors.shape[1]:
        return vectors
    return l2_normalize(vectors[:, :dimensions]).astype(np.float32)


def measure_axis_order(second_moments: NDArray[np.float64]) -> float:
    """Return how well truncation preserves variance: 1 for principal axes, and about 0 for a random rotation.

    For each k, the first k axes hold some excess over the k / dim of the variance that random axes hold. The result is
    the sum of these excesses, divided by the same sum for the principal axes, which is its upper bound.
    """
    mean_variance = np.trace(second_moments) / len(second_moments)
    actual = np.cumsum(np.diag(second_moments) - mean_variance).sum()
    optimal = np.cumsum(np.linalg.eigvalsh(second_moments)[::-1] - mean_variance).sum()
    return float(actual / optimal) if optimal > 1e-6 * mean_variance else 0.0


def _shares_word_axes(embeddings: Embeddings) -> bool:
    encoder = embeddings.text_encoder
    return "dense" in embeddings.abilities and (encoder is None or encoder.encodes_words)


def _has_ordered_axes(embeddings: Embeddings) -> bool:
    if (method := embeddings.version.manifest.content.method) and method.name == "lsa":
        return True  # Its axes are singular vectors, in order.
    encoder = embeddings.text_encoder
    if not (_shares_word_axes(embeddings) or (encoder and encoder.encodes_words)):
        return False
    # The word vectors decide, because whitening equalises the text vectors' variances. It keeps principal axes apart,
    # so truncating such text vectors is as good as compressing the word vectors.
    # The sample spans the whole vocabulary, because `compress` fits its axes to all words.
    rows = np.arange(0, len(embeddings.words), 1 + len(embeddings.words) // _MAX_SAMPLE_SIZE)
    if encoder and "dense" not in embeddings.abilities:  # A collection stores no word vectors of its static encoder.
        units = l2_normalize(encoder.encode_words([*map(embeddings.words.__getitem__, rows.tolist())]))
        moments = units.T @ units
    else:
        moments = embeddings.compute_second_moments(rows)
    if measure_axis_order(moments) < _MIN_AXIS_ORDER:
        return False
    variance_ranks = (-np.diag(moments)).argsort(kind="stable").argsort()
    return bool(np.corrcoef(variance_ranks, np.arange(len(moments)))[0, 1] >= _MIN_RANK_CORRELATION)
