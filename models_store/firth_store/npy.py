"""Thread-safe reading of NumPy's .npy files."""

import threading
from pathlib import Path
from typing import Any, BinaryIO, Literal

import numpy as np
from numpy.lib.format import read_array_header_1_0, read_array_header_2_0, read_magic

# NumPy parses headers with `ast`, which is not thread-safe in early Python 3.11 releases (CPython gh-106905).
_HEADER_LOCK = threading.Lock()


def map_npy(path: Path, mode: Literal["r", "r+"] = "r") -> np.memmap[Any, Any]:
    """Memory-map the array in `path`: read-only with mode "r", writable with "r+"."""
    with _HEADER_LOCK:
        array: np.memmap[Any, Any] = np.load(path, mmap_mode=mode)
    return array


def parse_npy_header(stream: BinaryIO) -> tuple[tuple[int, ...], bool, np.dtype]:
    """Read a .npy header, and leave `stream` at the start of the data.

    Returns:
        The array's shape, whether it is in Fortran order, and its dtype.

    Raises:
        ValueError: The header is malformed.
    """
    try:
        with _HEADER_LOCK:
            return read_array_header_1_0(stream) if read_magic(stream) == (1, 0) else read_array_header_2_0(stream)
    except Exception as error:  # NumPy's parser raises several unrelated exception types.
        raise ValueError("invalid .npy header") from error
