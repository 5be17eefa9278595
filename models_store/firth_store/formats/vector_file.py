"""The interface of vector file readers, and block-wise reading of packed matrices."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from io import BufferedReader
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from firth_store.formats.validation import check_dim, check_finite, check_word_count, make_row_count_error
from firth_store.manifest import SubwordConfig
from firth_store.matrix import get_block_row_count

VectorBlock = tuple[list[bytes], NDArray[np.float32]]  # words, and their vectors of shape (words, dim)


class WordSource(Protocol):
    """Supplies the words, as UTF-8, for a file that contains only numbers."""

    def read_words(self, row_count: int | None) -> list[bytes]:
        """Find and read the word list. `row_count` is the expected number of words, if it is known."""

    def read_associated_words(self) -> list[bytes] | None:
        """Return the word list only if the user named it, or if its file name associates it with the vector file."""


@dataclass
class VectorFile:
    """An open vector file whose header has been read.

    Attributes:
        format: The format's name, such as "word2vec-bin".
        blocks: Reads the vectors lazily, and validates the end of the file when it reaches it.
        counts: The words' counts, if the file has them. Reading `blocks` may add to them.
        ngrams: The n-gram parameters, if the file has subwords.
        subwords: The n-gram table, to be read after `blocks`. If it is present, `blocks` yields the words' input
            rows, which must still be averaged with their n-gram vectors.
        notes: Messages about how the file was interpreted. Reading `blocks` may append to them.
        is_transcoded: Whether the words are UTF-8, whatever the file's encoding.
    """

    format: str
    blocks: Iterator[VectorBlock]
    counts: dict[bytes, int] | None = None
    ngrams: SubwordConfig | None = None
    subwords: Iterator[NDArray[np.float32]] | None = None
    notes: list[str] = field(default_factory=list)
    is_transcoded: bool = False


def read_rows(stream: BufferedReader, row_count: int, dim: int, dtype: np.dtype) -> Iterator[NDArray[np.generic]]:
    """Yield blocks of a packed row-major matrix. Nothing is preallocated, so a wrong `row_count` costs no memory.

    Raises:
        TruncatedFileError: The stream ends early. The complete rows are yielded first.
    """
    check_dim(dim)
    for start in range(0, row_count, block_size := get_block_row_count(dim)):
        expected_count = min(row_count - start, block_size)
        raw = stream.read(expected_count * dim * dtype.itemsize)
        if complete_count := len(raw) // (dim * dtype.itemsize):
            yield np.frombuffer(raw, dtype, complete_count * dim).reshape(complete_count, dim)
        if complete_count < expected_count:
            raise make_row_count_error(row_count, start + complete_count)


def to_float32(values: NDArray[np.generic]) -> NDArray[np.float32]:
    """Convert `values` without warnings. An overflow gives infinity, which the caller must reject."""
    with np.errstate(over="ignore", invalid="ignore"):
        return values.astype(np.float32, copy=False)


def attach_words(words: list[bytes], row_count: int, blocks: Iterator[NDArray[np.generic]]) -> Iterator[VectorBlock]:
    """Pair the `blocks` of a matrix of `row_count` rows with their `words`, as validated float32 blocks."""
    check_word_count(row_count, words)
    start = 0
    for block in blocks:
        block_words = words[start : start + len(block)]
        yield block_words, check_finite(block_words, to_float32(block), start)
        start += len(block)
