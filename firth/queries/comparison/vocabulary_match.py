"""Matching the entries of two vocabularies."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from firth.core.embeddings import Embeddings
from firth_store.pieces import TOKENIZER_FILE

Rows = NDArray[np.int64]
RowPairs = NDArray[np.int64]  # (pairs, 2): a row of each version


class VocabularyOverlap(NamedTuple):
    """The shared and unshared words of two versions. Each array is ordered by descending count."""

    pairs: RowPairs
    counts: NDArray[np.float64]  # the harmonic mean of each pair's counts, since the lower one dominates the noise
    lost: Rows  # of the first version
    gained: Rows  # of the second version


def have_same_tokenizer(first: Embeddings, second: Embeddings) -> bool:
    """Return whether two versions split and spell words alike, including a static text model's word pieces."""
    first_file, second_file = (side.version.manifest.files.get(TOKENIZER_FILE) for side in (first, second))
    return first.tokenizer == second.tokenizer and first_file == second_file


def match_vocabularies(first: Embeddings, second: Embeddings, most_frequent: int) -> VocabularyOverlap:
    """Look up the `most_frequent` words of each version in the whole vocabulary of the other.

    If the tokenizers differ, `Paris` matches `paris`. Of several entries that match one, the most frequent is paired.
    """
    rows = first.get_frequent_rows(most_frequent), second.get_frequent_rows(most_frequent)
    words = _get_words(first, rows[0]), _get_words(second, rows[1])
    normalise = not have_same_tokenizer(first, second)
    forward = _find_rows(words[0], second, dict(zip(words[1], rows[1].tolist(), strict=True)), normalise)
    backward = _find_rows(words[1], first, dict(zip(words[0], rows[0].tolist(), strict=True)), normalise)
    pairs = np.concatenate([np.stack([rows[0], forward], axis=1), np.stack([backward, rows[1]], axis=1)])
    pairs = pairs[(pairs >= 0).all(axis=1)]
    counts = 2 / (1 / first.counts[pairs[:, 0]].clip(1) + 1 / second.counts[pairs[:, 1]].clip(1))
    kept = (-counts).argsort(kind="stable")
    for side in (0, 1):  # Keep only the first pair in which each row occurs.
        kept = kept[np.sort(np.unique(pairs[kept, side], return_index=True)[1])]
    lost = rows[0][(forward < 0) & ~np.isin(rows[0], backward)]
    gained = rows[1][(backward < 0) & ~np.isin(rows[1], forward)]
    return VocabularyOverlap(pairs[kept], counts[kept], lost, gained)


def _get_words(embeddings: Embeddings, frequent_rows: Rows) -> list[str]:
    if embeddings.frequency_order is None:  # The rows are a prefix of the vocabulary, which is faster to decode.
        return embeddings.words.get_first_words(len(frequent_rows))
    return [embeddings.words[row] for row in frequent_rows.tolist()]


def _find_rows(words: list[str], embeddings: Embeddings, frequent_rows: dict[str, int], normalise: bool) -> Rows:
    """Return each word's row in `embeddings`, or -1.

    `frequent_rows` maps its frequent words to their rows. With `normalise`, other spellings are tried as well.
    """
    rows = np.array([frequent_rows.get(word, -1) for word in words], np.int64)
    for index in np.flatnonzero(rows < 0).tolist() if normalise or len(frequent_rows) < len(embeddings.words) else ():
        row = embeddings.words.find_row(words[index])
        if row is None and normalise and (entry := embeddings.find_entry(words[index])):
            row = entry[0]
        rows[index] = -1 if row is None else row
    return rows
