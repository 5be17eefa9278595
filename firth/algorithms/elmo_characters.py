"""ELMo's encoding of words as rows of character ids, shared by training and inference."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

ROW_LENGTH = 16  # ids per word, including its start and end markers
PADDING, _START, _END, _UNKNOWN, SPECIAL_ID_COUNT = range(5)  # The alphabet's ids start at SPECIAL_ID_COUNT.
_MAX_CHARACTERS = ROW_LENGTH - 2


def to_code_points(words: Sequence[str]) -> NDArray[np.int32]:
    """Return zero-padded code points of shape (words, ROW_LENGTH - 2). A longer word keeps its prefix and suffix."""
    half = _MAX_CHARACTERS // 2
    truncated = [word if len(word) <= _MAX_CHARACTERS else word[:half] + word[-half:] for word in words]
    return np.array(truncated, f"U{_MAX_CHARACTERS}").view(np.int32).reshape(-1, _MAX_CHARACTERS)


def encode_characters(words: Sequence[str], alphabet: NDArray[np.int32]) -> NDArray[np.int32]:
    """Return character ids of shape (words, ROW_LENGTH).

    Args:
        words: The words to encode. The empty string represents a sentence boundary.
        alphabet: The sorted code points of the known characters.
    """
    code_points = to_code_points(words)
    indices = alphabet[:-1].searchsorted(code_points)
    ids = np.where(alphabet[indices] == code_points, indices + SPECIAL_ID_COUNT, _UNKNOWN)
    rows = np.zeros((len(words), ROW_LENGTH), np.int32)
    rows[:, 0], rows[:, 1:-1] = _START, np.where(code_points, ids, PADDING)
    rows[np.arange(len(words)), np.count_nonzero(code_points, axis=1) + 1] = _END
    return rows
