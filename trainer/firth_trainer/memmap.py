"""Memory-mapped scratch files."""

import mmap
from typing import IO

import numpy as np


class MappedInt32File:
    """A writable mapping of a whole file. It remains valid after the file is closed or unlinked.

    Args:
        file: An open, non-empty file.
        memory: The run's memory budget in bytes. `release_pages` has no effect on files up to half that size.

    Attributes:
        array: The file's content, as int32.
    """

    def __init__(self, file: IO[bytes], memory: int) -> None:
        file.flush()
        self._map = mmap.mmap(file.fileno(), 0)
        self._is_large = len(self._map) > memory // 2
        self.array = np.frombuffer(self._map, np.int32)

    def release_pages(self) -> None:
        """Remove a large file's pages from this process's resident set. They stay in the page cache."""
        if self._is_large:
            self._map.madvise(mmap.MADV_DONTNEED)

    def flush(self) -> None:
        """Write modified pages to disk."""
        self._map.flush()
