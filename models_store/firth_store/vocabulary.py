"""A list of strings that is searched directly in its memory-mapped arrays, so opening it takes constant time."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

_MAX_SEARCH_SAMPLES = 32_768


@dataclass(frozen=True)
class Vocabulary:
    """A read-only list of words, with lookup by row and binary search by word."""

    text: memoryview  # the concatenated UTF-8 bytes of all words
    offsets: memoryview  # (words + 1,): word i is text[offsets[i]:offsets[i + 1]]
    order: memoryview  # (words,): the rows, sorted by their words' bytes

    def __len__(self) -> int:
        return len(self.order)

    def __getitem__(self, row: int) -> str:
        return str(self.text[self.offsets[row] : self.offsets[row + 1]], "utf-8", "replace")

    def get_bytes(self, row: int) -> bytes:
        """Return the word in `row` as UTF-8."""
        return self.text[self.offsets[row] : self.offsets[row + 1]].tobytes()

    def find_row(self, word: str) -> int | None:
        """Return the row of `word`, or None if it is absent. The match is exact."""
        encoded = word.encode()
        index = self._bisect(encoded)
        if index < len(self.order) and self.get_bytes(self.order[index]) == encoded:
            return self.order[index]
        return None

    def find_prefix_rows(self, prefix: str) -> NDArray[np.int32]:
        """Return the rows of the words that start with `prefix`, sorted by the words' bytes."""
        encoded = prefix.encode()
        return np.asarray(self.order)[self._bisect(encoded) : self._bisect(encoded + b"\xff")]

    def has_prefix(self, prefix: str) -> bool:
        """Return whether any word starts with `prefix`."""
        index = self.find_sorted_index(prefix)
        return index < len(self.order) and self.get_bytes(self.order[index]).startswith(prefix.encode())

    def find_sorted_index(self, word: str) -> int:
        """Return the index in `order` at which `word` is, or would be inserted."""
        return self._bisect(word.encode())

    def get_first_words(self, count: int) -> list[str]:
        """Return the words in the first `count` rows."""
        offsets = self.offsets[: count + 1].tolist()
        text = self.text[: offsets[-1]].tobytes()
        return [text[start:stop].decode(errors="replace") for start, stop in pairwise(offsets)]

    def is_valid(self) -> bool:
        """Return whether the offsets partition `text` into non-empty words and `order` is a permutation.

        This reads all offsets and rows. It is for arrays from an untrusted source.
        """
        offsets, order = np.asarray(self.offsets), np.asarray(self.order)
        is_contiguous = offsets[0] == 0 and offsets[-1] == len(self.text) and (offsets[1:] > offsets[:-1]).all()
        return bool(is_contiguous and np.array_equal(np.sort(order), np.arange(len(order))))

    def _bisect(self, encoded: bytes) -> int:
        stride, samples = self._search_samples
        end = bisect_left(samples, encoded) * stride
        return bisect_left(self.order, encoded, max(0, end - stride + 1), min(end, len(self.order)), key=self.get_bytes)

    @cached_property
    def _search_samples(self) -> tuple[int, list[bytes]]:
        """A stride, and every stride-th sorted word. Bisecting these first avoids most Python-level key calls."""
        stride = 1 + len(self) // _MAX_SEARCH_SAMPLES
        return stride, list(map(self.get_bytes, self.order[::stride]))


def make_vocabulary_arrays(encoded_words: Sequence[bytes], name: str = "words") -> dict[str, NDArray[Any]]:
    """Return the three arrays that store `encoded_words`, by array name. `Version.load_strings` reads them."""
    return {
        f"{name}.text": np.frombuffer(b"".join(encoded_words), np.uint8),
        f"{name}.offsets": np.cumsum([0, *map(len, encoded_words)], dtype=np.int64),
        f"{name}.order": np.array(sorted(range(len(encoded_words)), key=encoded_words.__getitem__), np.int32),
    }
