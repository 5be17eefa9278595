"""Checks on the shape and values of a vector file. Each raises or returns a `FormatError`."""

import numpy as np
from numpy.typing import NDArray

from firth_store.formats.common import TRUNCATION_REMEDY, FormatError, TruncatedFileError, format_excerpt

MAX_DIM = 65_536


def check_dim(dim: int) -> None:
    """Reject a vector dimension outside 1 to `MAX_DIM`."""
    if not 1 <= dim <= MAX_DIM:
        raise FormatError(f"found {dim:,} dimensions, expected 1 to {MAX_DIM:,}. Check that this is a vector file.")


def check_finite(words: list[bytes], vectors: NDArray[np.float32], first_row: int) -> NDArray[np.float32]:
    """Return `vectors` if all values are finite. `first_row` is the index in the file of their first row."""
    if not np.isfinite(vectors).all():
        row = int(np.isfinite(vectors).all(axis=1).argmin())
        raise make_non_finite_error(f"vector {first_row + row + 1:,}", words[row])
    return vectors


def check_word_count(row_count: int, words: list[bytes]) -> None:
    """Reject a word list that does not have exactly `row_count` words."""
    if len(words) != row_count:
        raise FormatError(
            f"found {row_count:,} vectors and {len(words):,} words, from {format_excerpt(b''.join(words[:1]))} to "
            f"{format_excerpt(b''.join(words[-1:]))}. The word list must have exactly one word for each row."
        )


def make_non_finite_error(location: str, word: bytes) -> FormatError:
    """Return the error for a vector that is not finite. `location` is, for example, "line 4"."""
    return FormatError(
        f"{location}: the vector of {format_excerpt(word)} contains NaN, infinity or a number too large for float32. "
        "Remove or correct that row."
    )


def make_count_error(cell: bytes, word: bytes) -> FormatError:
    """Return the error for a `cell` that should be the count of `word` and is not an integer."""
    return FormatError(f"found {format_excerpt(cell)} as the count of {format_excerpt(word)}, expected an integer.")


def make_row_count_error(declared_count: int, actual_count: int) -> FormatError:
    """Return the error for a wrong row count in a header: a `TruncatedFileError` if rows are missing."""
    message = f"the header declares {declared_count:,} vectors, and the file has {actual_count:,}."
    if actual_count < declared_count:
        return TruncatedFileError(f"{message} {TRUNCATION_REMEDY}")
    return FormatError(f"{message} Correct the header.")
