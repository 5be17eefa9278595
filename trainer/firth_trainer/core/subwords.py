"""Assigning table rows to the character n-grams of a vocabulary (Bojanowski et al. 2017)."""

import numpy as np
from numpy.typing import NDArray

from firth_store.manifest import SubwordConfig
from firth_store.matrix import DenseMatrix
from firth_store.ngrams import SubwordTable, hash_ngrams
from firth_trainer.core.examples import RaggedRows

_WORD_BATCH_SIZE = 20_000


class NgramRows:
    """The input table's layout: one row per used hash bucket, most frequent first, followed by the words' rows.

    Attributes:
        buckets: The bucket of each n-gram row.
        rows: The row of each bucket, or -1 if no word uses it.
        bags: Each word's input rows: those of its n-grams, then its own.
    """

    def __init__(self, words: list[str], frequencies: NDArray[np.float64], config: SubwordConfig) -> None:
        self._config = config
        batches = (words[start : start + _WORD_BATCH_SIZE] for start in range(0, len(words), _WORD_BATCH_SIZE))
        hashed = [hash_ngrams(self.encode_words(batch), config) for batch in batches]
        buckets, counts = (np.concatenate(arrays) for arrays in zip(*hashed, strict=True))
        bucket_frequencies = np.bincount(buckets, np.repeat(frequencies, counts))
        used = np.flatnonzero(bucket_frequencies)
        self.buckets = used[np.argsort(-bucket_frequencies[used], kind="stable")]
        self.rows = np.full(config.buckets, -1, np.int32)
        self.rows[self.buckets] = np.arange(len(used))
        items = np.insert(self.rows[buckets], np.cumsum(counts), len(used) + np.arange(len(words)))
        self.bags = RaggedRows(np.concatenate([[0], np.cumsum(counts + 1)]), items)

    def encode_words(self, words: list[str]) -> list[bytes]:
        """Encode `words` to the bytes that are hashed."""
        return [word.encode(self._config.encoding, "replace") for word in words]

    def wrap_table(self, table: NDArray[np.float32]) -> SubwordTable:
        """Return a `SubwordTable` view of the n-gram rows in `table`."""
        return SubwordTable(self._config, DenseMatrix(table), self.rows)
