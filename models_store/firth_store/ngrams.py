"""Character n-grams, hashed to buckets as fastText does it (Bojanowski et al. 2017)."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from firth_store.manifest import SubwordConfig
from firth_store.matrix import DenseMatrix, make_block_slices

SUBWORD_ROWS = "subwords.rows"  # the name under which `SubwordTable.rows` is stored
_END_OF_SENTENCE = b"</s>"  # fastText gives this token no n-grams.
_FNV_OFFSET_BASIS, _FNV_PRIME = np.uint32(2166136261), np.uint32(16777619)


def hash_ngrams(words: Sequence[bytes], config: SubwordConfig) -> tuple[NDArray[np.uint32], NDArray[np.int64]]:
    """Hash the character n-grams of each word. For n = 3, "cat" has the n-grams "<ca", "cat" and "at>".

    Args:
        words: The encoded words. There must be at least one.
        config: The n-gram lengths and the bucket count.

    Returns:
        The concatenated bucket indexes of all words, and the number of n-grams of each word.
    """
    marked_words = [b"<" if word == _END_OF_SENTENCE else b"<%b>" % word for word in words]
    text = np.frombuffer(b"".join(marked_words), np.int8)
    signed = text.astype(np.uint32)  # fastText sign-extends each byte, unlike standard FNV-1a.
    starts = np.flatnonzero(text >= -64)  # each character's byte offset; skips UTF-8 continuation bytes
    sizes = np.diff(starts, append=len(text))  # each character's size in bytes
    ends = np.searchsorted(starts, np.cumsum([len(word) for word in marked_words]))  # each word's end, in characters
    lengths = np.diff(ends, prepend=0)  # each word's length in characters
    remaining = np.repeat(ends, lengths) - np.arange(len(starts))  # each character's distance to the word's end

    max_n = min(config.max_n, int(lengths.max()))
    hashes, is_ngram = np.empty((len(starts), max_n), np.uint32), np.empty((len(starts), max_n), bool)
    running_hashes = np.full(len(starts), _FNV_OFFSET_BASIS)
    for n in range(1, max_n + 1):
        # Extend, in place, the hash of the (n - 1)-gram that starts at each character.
        extended = running_hashes[: len(starts) - n + 1]
        extended[:] = (extended ^ signed[starts[n - 1 :]]) * _FNV_PRIME
        for byte in range(1, int(sizes.max())):
            multibyte = np.flatnonzero(sizes[n - 1 :] > byte)
            extended[multibyte] = (extended[multibyte] ^ signed[starts[multibyte + n - 1] + byte]) * _FNV_PRIME
        hashes[:, n - 1], is_ngram[:, n - 1] = running_hashes, (remaining >= n) & (n >= config.min_n)
    is_ngram[ends - 1, 0] = is_ngram[ends - lengths, 0] = False  # "<" and ">" alone are not n-grams.
    return hashes[is_ngram] % np.uint32(config.buckets), np.add.reduceat(is_ngram.sum(axis=1), ends - lengths)


@dataclass(frozen=True)
class SubwordTable:
    """The vectors of a model's n-gram buckets."""

    config: SubwordConfig
    table: DenseMatrix
    # (buckets,): each bucket's row in `table`, or -1 for a zero vector. None if `table` has a row for every bucket.
    rows: NDArray[np.int32] | None = None

    def __getitem__(self, buckets: NDArray[np.integer]) -> NDArray[np.float32]:
        """Return the vectors of `buckets`, with shape `(*buckets.shape, dim)`."""
        if self.rows is None:
            return self.table[buckets]
        rows = self.rows[buckets]
        vectors = self.table[rows]
        vectors[rows < 0] = 0
        return vectors

    def iterate_blocks(self) -> Iterator[NDArray[np.float32]]:
        """Yield the vectors of all buckets, in cache-sized blocks."""
        for block in make_block_slices(self.config.buckets, self.table.dim):
            yield self[np.arange(block.start, block.stop)]

    def sum_ngram_vectors(self, words: Sequence[bytes]) -> tuple[NDArray[np.float32], NDArray[np.int64]]:
        """Return the sum of each word's n-gram vectors, of shape (words, dim), and each word's n-gram count."""
        buckets, counts = hash_ngrams(words, self.config)
        offsets, sums = np.cumsum(counts) - counts, np.zeros((len(words), self.table.dim), np.float32)
        for count in set(counts.tolist()) - {0}:  # Words with equal n-gram counts share one rectangular gather.
            indexes = np.flatnonzero(counts == count)
            for block in make_block_slices(len(indexes), count * self.table.dim):
                sums[indexes[block]] = self[buckets[offsets[indexes[block], None] + np.arange(count)]].sum(axis=1)
        return sums, counts

    def compute_word_vectors(self, words: Sequence[bytes], input_rows: NDArray[np.float32]) -> NDArray[np.float32]:
        """Return each word's vector: the mean of its row in `input_rows` and its n-gram vectors."""
        sums, counts = self.sum_ngram_vectors(words)
        return np.asarray((input_rows + sums) / (1 + counts[:, None]).astype(np.float32))

    def recover_input_rows(self, words: Sequence[bytes], vectors: NDArray[np.float32]) -> NDArray[np.float64]:
        """Invert `compute_word_vectors`: return the input rows that give the word `vectors`."""
        sums, counts = self.sum_ngram_vectors(words)
        return vectors * (1.0 + counts[:, None]) - sums
