"""P(word | unknown): one word's fraction of the probability that a language model gives to all unknown words."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

_BYTE_VALUES = 256
_BOUNDARY = 0xFF  # marks a word's start and end; UTF-8 never contains this byte


class UnknownWordModel:
    """A bigram model of the UTF-8 bytes of the vocabulary's words, which is a distribution over all strings."""

    def __init__(self, vocabulary: Sequence[str], unknown_token_count: int) -> None:
        """`unknown_token_count` is the number of training tokens that are outside `vocabulary`."""
        encoded = _encode_words(vocabulary)
        counts = np.bincount(encoded[:-1] * _BYTE_VALUES + encoded[1:], minlength=_BYTE_VALUES**2)
        counts = counts.reshape(_BYTE_VALUES, _BYTE_VALUES)  # (previous byte, next byte)
        unigram = _smooth_counts(counts.sum(axis=0), np.full(_BYTE_VALUES, 1 / _BYTE_VALUES))
        self._bigram_logs = np.log(_smooth_counts(counts, unigram))
        # The bigram model overrates short strings. The word may never have occurred in training, so it gets at most
        # the fraction that it would have as one additional unknown token.
        self._max_log_probability = -math.log(1 + max(0, unknown_token_count))

    def score_words(self, words: Sequence[str]) -> NDArray[np.float64]:
        """Return the natural log of P(word | unknown) for each of `words`."""
        encoded = _encode_words(words)
        starts = np.flatnonzero(encoded[:-1] == _BOUNDARY)
        logs = np.add.reduceat(self._bigram_logs[encoded[:-1], encoded[1:]], starts)
        return np.asarray(np.minimum(logs, self._max_log_probability))


def _encode_words(words: Sequence[str]) -> NDArray[np.int32]:
    """Return the UTF-8 bytes of `words`, with `_BOUNDARY` before, between and after them."""
    encoded = bytes([_BOUNDARY]).join([b"", *(word.encode(errors="replace") for word in words), b""])
    return np.frombuffer(encoded, np.uint8).astype(np.int32)


def _smooth_counts(counts: NDArray[np.int64], fallback: NDArray[np.float64]) -> NDArray[np.float64]:
    """Witten-Bell smoothing along the last axis: `fallback` is weighted by the number of distinct outcomes."""
    weight = np.maximum(1, np.count_nonzero(counts, axis=-1, keepdims=True))
    return np.asarray((counts + weight * fallback) / (counts.sum(axis=-1, keepdims=True) + weight))
