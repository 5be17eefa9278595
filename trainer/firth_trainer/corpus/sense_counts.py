"""Counts a tagged word over all its senses, including those that `min_count` or `max_vocab` drops."""

from collections import Counter
from collections.abc import Callable, Iterable

import numpy as np
from numpy.typing import NDArray

from firth.text.tokenizer import strip_tag


def build_sense_filter(entries: Iterable[str]) -> Callable[[str], bool]:
    """Return a predicate that accepts every sense of the words in `entries`."""
    bare_words = set(map(strip_tag, entries))
    return lambda entry: strip_tag(entry) in bare_words


def sum_sense_counts(entries: list[str], counts: NDArray[np.int64]) -> NDArray[np.int64]:
    """Return, for each of `entries`, the sum of `counts` over the entries that have the same untagged word."""
    bare_words, totals = list(map(strip_tag, entries)), Counter[str]()
    for word, count in zip(bare_words, counts.tolist(), strict=True):
        totals[word] += count
    return np.array([totals[word] for word in bare_words], np.int64)
