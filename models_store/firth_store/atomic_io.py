"""Atomic and durable file writes."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

TEMPORARY_FILE_PATTERN = ".*.part"  # a glob for the temporary files that a killed writer leaves


def fsync_path(path: Path) -> None:
    """Flush a file's content, or a directory's entries, to disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def make_temporary_path(directory: Path) -> Path:
    """Return a unique path in `directory` that matches `TEMPORARY_FILE_PATTERN`. No file is created."""
    return directory / TEMPORARY_FILE_PATTERN.replace("*", uuid.uuid4().hex)


@contextmanager
def open_atomic(path: Path, temporary_directory: Path | None = None) -> Iterator[BinaryIO]:
    """Yield a temporary file that atomically replaces `path` if the block succeeds.

    Args:
        path: The destination. If it exists, its permissions are preserved.
        temporary_directory: Where to create the temporary file, on the same file system. The default is the
            directory of `path`.
    """
    temporary_path = make_temporary_path(temporary_directory or path.parent)
    try:
        with temporary_path.open("xb") as file:
            if path.exists():
                shutil.copymode(path, temporary_path)
            yield file
        fsync_path(temporary_path)
        temporary_path.replace(path)
        fsync_path(path.parent)
    finally:
        temporary_path.unlink(missing_ok=True)
