"""Deciding which space ends a key in word2vec's binary format.

gensim writes keys such as "new york" unescaped, and about one vector in 150 starts with bytes that are also text and a
space. So a record can have several parses. A wrong one shifts the floats, and adds or removes bytes of the next key.
Each parse gets a score, a log-likelihood in bits, from its floats' exponents, its key, its terminator and the next key.
The best parse must lead by `_MIN_MARGIN` bits; otherwise the file is rejected.
"""

import math
import re

import numpy as np
from numpy.typing import NDArray

from firth_store.formats.common import MAX_WORD_BYTES, FormatError, format_excerpt

_MIN_MARGIN = 10
_MAX_SPACES_PER_KEY = 1_000
_MAX_OBSERVED_VALUES = 50_000

# A float32's class is its high byte without the sign: 7 bits of exponent. 0x3e covers 0.125 to 0.5.
_CLASS_COUNT = 128
_TYPICAL_CLASS = 0x3E
_RESCALED_CLASSES = range(0x28, 0x54)  # about 1e-14 to 1e12
_PRIOR_COUNTS = 0.5 * 2.0 ** -np.maximum(0, np.abs(np.arange(_CLASS_COUNT) - _TYPICAL_CLASS) - 2) + 1e-3

_INNER_SPACE_PENALTY = 3
_OUTER_SPACE_PENALTY = 6  # also for an empty key
_PUNCTUATION_PENALTY = 2
_INVALID_BYTE_PENALTY = 12
_TERMINATOR_BITS = 8
_PUNCTUATION = re.compile(r"[!-,:-@\[-^`{-~]")
_INVALID = re.compile("[\0-\x1f\x7f-\x9f\ufffd]")
_NEXT_KEY = re.compile(rb"\n*+([^ ]{0,%d})" % MAX_WORD_BYTES)


class KeyResolver:
    """Chooses among the possible parses of an ambiguous record.

    Args:
        dim: The vector dimension.
        encoding: The encoding of the keys.
        text_and_space: Matches what a key can contain after one of its spaces, up to and including the next space.
    """

    def __init__(self, dim: int, encoding: str, text_and_space: re.Pattern[bytes]) -> None:
        self._dim, self._encoding, self._text_and_space = dim, encoding, text_and_space
        self._observed_count = 0
        self._class_counts = _PRIOR_COUNTS.copy()
        self._zero_count = 1
        self._update_scores()

    def needs_vectors(self) -> bool:
        """Return whether `observe_vectors` has not yet seen a large enough sample."""
        return self._observed_count < _MAX_OBSERVED_VALUES

    def observe_vectors(self, vectors: NDArray[np.float32]) -> None:
        """Learn the distribution of exponents from the file's first vectors."""
        values = vectors.view("<u4").ravel()[:_MAX_OBSERVED_VALUES]
        nonzero = values[values << 1 != 0]
        self._class_counts += np.bincount(nonzero >> 24 & 0x7F, minlength=_CLASS_COUNT)
        self._zero_count += len(values) - len(nonzero)
        self._observed_count += len(values)
        self._update_scores()

    def find_vector_start(self, buffer: bytes, offset: int, row: int) -> int:
        """Return the offset in `buffer` at which a record's vector starts.

        Args:
            buffer: Contains the record, and the next key unless the file ends.
            offset: The offset of the record's key, or of the LF before it.
            row: The record's index in the file.

        Raises:
            FormatError: No parse is clearly more likely than the others.
        """
        starts = [buffer.index(b" ", offset) + 1]
        limit = min(offset + MAX_WORD_BYTES, len(buffer) - 4 * self._dim)
        while len(starts) <= _MAX_SPACES_PER_KEY and (match := self._text_and_space.match(buffer, starts[-1], limit)):
            starts.append(match.end())
        if starts[-1] > starts[0] + 4 * self._dim and self._score_vector(buffer, starts[0], row) > 0:
            # A key that spans a whole plausible vector would change the row count, which the header verifies.
            starts = [start for start in starts if start <= starts[0] + 4 * self._dim]
        if len(starts) == 1:
            return starts[0]
        vector_scores = {start: self._score_vector(buffer, start, row) for start in starts}
        if max(vector_scores.values()) <= 0:  # A rare word's vector can be far smaller than the first vectors.
            vector_scores = {start: self._score_rescaled_vector(buffer, start, row) for start in starts}
        scores = {start: vector_scores[start] + self._score_context(buffer, offset, start, row) for start in starts}
        best, second = sorted(starts, key=scores.__getitem__, reverse=True)[:2]
        # Implausible floats or an empty key suggest that the scores do not describe this file.
        is_typical = vector_scores[best] > 0 and buffer[offset : best - 1].strip(b"\n")
        min_margin = _MIN_MARGIN if is_typical else 2 * _MIN_MARGIN
        if scores[best] - scores[second] < min_margin or len(starts) > _MAX_SPACES_PER_KEY:
            shorter, longer = (format_excerpt(buffer[offset : end - 1].lstrip(b"\n")) for end in sorted((best, second)))
            raise FormatError(
                f"vector {row + 1:,}: the word could be {shorter} or {longer}. If a word contains a space, "
                "word2vec's binary format does not mark the start of the vector. Save the vectors as text "
                "(in gensim, binary=False), and import that file."
            )
        return best

    def _update_scores(self) -> None:
        """Log-likelihood ratios against uniformly random bytes, which is what a shifted float resembles."""
        total = self._class_counts.sum() + self._zero_count
        scores = np.log2(_CLASS_COUNT * self._class_counts / total).tolist()
        self._high_byte_scores: list[float] = [*scores, *scores]  # for both signs
        self._zero_bonus = math.log2(self._zero_count / self._class_counts[0])  # Zero shares class 0 with subnormals.

    def _score_vector(self, buffer: bytes, start: int, row: int) -> float:
        score = sum(map(self._high_byte_scores.__getitem__, buffer[start + 3 : start + 4 * self._dim : 4]))
        if buffer.find(b"\0\0\0", start, start + 4 * self._dim) >= 0:
            values = np.frombuffer(buffer, "<u4", self._dim, start)
            score += self._zero_bonus * int(np.count_nonzero(values << 1 == 0))
        # Any row may be an outlier with arbitrary values, so improbable floats are bounded evidence.
        return max(score, -math.log2(16 + row))

    def _score_rescaled_vector(self, buffer: bytes, start: int, row: int) -> float:
        """Score the floats against the prior, moved to their own median magnitude."""
        classes = np.frombuffer(buffer, "<u4", self._dim, start) >> 24 & 0x7F
        median = int(np.median(classes))
        probabilities = np.roll(_PRIOR_COUNTS, median - _TYPICAL_CLASS)[classes] / _PRIOR_COUNTS.sum()
        score = np.log2(_CLASS_COUNT * probabilities).sum() - math.log2(_CLASS_COUNT)
        return (max(0.0, float(score)) if median in _RESCALED_CLASSES else 0.0) - math.log2(16 + row)

    def _score_context(self, buffer: bytes, offset: int, start: int, row: int) -> int:
        """Score the key, the terminator and the next key of the vector at `start`."""
        score, end = 0, start + 4 * self._dim
        is_terminated = buffer.startswith(b"\n", end)
        if row == 0 or buffer.startswith(b"\n", offset):
            score += _TERMINATOR_BITS if is_terminated else -_TERMINATOR_BITS if row else 0
        elif is_terminated:
            score -= _INVALID_BYTE_PENALTY
        score -= self._get_key_penalty(buffer[offset : start - 1].lstrip(b"\n"))
        next_key = _NEXT_KEY.match(buffer, end)
        assert next_key is not None  # The pattern matches the empty string.
        if next_key.end() + 4 * self._dim < len(buffer):
            return score - self._get_key_penalty(next_key[1])
        return score - 2 * _INVALID_BYTE_PENALTY if next_key.start(1) < len(buffer) else score  # a partial record

    def _get_key_penalty(self, key: bytes) -> int:
        if key.isalnum():
            return 0
        text = key.decode(self._encoding, "replace")
        penalty = _PUNCTUATION_PENALTY * len(_PUNCTUATION.findall(text))
        penalty += _INVALID_BYTE_PENALTY * len(_INVALID.findall(text))
        if not text or text != text.strip(" "):
            return penalty + _OUTER_SPACE_PENALTY
        return penalty + _INNER_SPACE_PENALTY if " " in text else penalty
