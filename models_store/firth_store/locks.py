"""Advisory locks between writers. The OS releases a lock when its process exits, so none is ever stale."""

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

LOCK_FILE = ".lock"


@contextmanager
def lock_directory(directory: Path, blocking: bool = True) -> Iterator[None]:
    """Hold an exclusive lock on `directory` for the duration of the block.

    Raises:
        BlockingIOError: `blocking` is False and the lock is already held.
    """
    # Lock a file, because on NFS a lock on the directory itself is not visible to other machines.
    with (directory / LOCK_FILE).open("ab") as file:
        fcntl.flock(file, fcntl.LOCK_EX | (0 if blocking else fcntl.LOCK_NB))
        yield
