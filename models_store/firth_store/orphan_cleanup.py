"""Finding orphans: the temporary files of writers that were killed. A running writer keeps its directory locked."""

import re
import shutil
import time
import uuid
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from firth_store.atomic_io import TEMPORARY_FILE_PATTERN
from firth_store.locks import LOCK_FILE, lock_directory

SCRATCH_DIR, CHECKPOINTS_DIR = ".scratch", ".checkpoints"
CHECKPOINT_FILE = "tables.npz"  # A training run can be resumed once its directory contains this file.

_WORKSPACE_NAME = re.compile(r"[0-9a-f]{32}")
_LOCK_GRACE_SECONDS = 60  # The creator of a newer empty directory may not have locked it yet.


def make_unique_path(parent: Path) -> Path:
    """Return an unused path in `parent`, with a name that `find_orphans` recognises. Nothing is created."""
    return parent / uuid.uuid4().hex


def delete_path(path: Path) -> None:
    """Delete a file or directory tree, if it exists. Symbolic links are not followed."""
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path, ignore_errors=True)
    else:
        path.unlink(missing_ok=True)


def get_freed_size(paths: Iterable[Path]) -> int:
    """Return the bytes that deleting these files or trees frees. A file with a hard link elsewhere frees none."""
    link_counts, size = Counter[int](), 0
    for path in paths:
        with suppress(FileNotFoundError):  # Another writer may be deleting the tree.
            for entry in [] if path.is_symlink() else filter(Path.is_file, [path, *path.rglob("*")]):
                status = entry.lstat()
                link_counts[status.st_ino] += 1
                size += status.st_size if link_counts[status.st_ino] == status.st_nlink else 0
    return size


def find_orphans(root: Path, interrupted_runs: bool = False) -> Iterator[Path]:
    """Yield the orphaned files and directories of a store.

    Each path stays locked until the iterator advances, so the caller can safely delete it.

    Args:
        root: The store's directory.
        interrupted_runs: Also yield the directories of training runs that could be resumed.
    """
    for directory in [*root.glob(f"{SCRATCH_DIR}/*"), *root.glob(f"{CHECKPOINTS_DIR}/*")]:
        if not _WORKSPACE_NAME.fullmatch(directory.name):
            continue
        keeps_checkpoint = directory.parent.name == CHECKPOINTS_DIR and not interrupted_runs
        if directory.is_symlink() or not directory.is_dir():
            yield directory
        elif keeps_checkpoint and _is_resumable(directory) and not any(directory.glob(TEMPORARY_FILE_PATTERN)):
            continue  # Even a brief lock could make a concurrent resume fail.
        else:
            with suppress(OSError), lock_directory(directory, blocking=False):
                if keeps_checkpoint and _is_resumable(directory):
                    yield from directory.glob(TEMPORARY_FILE_PATTERN)
                elif not _is_in_grace_period(directory):
                    yield directory


def _is_resumable(directory: Path) -> bool:
    return (directory / CHECKPOINT_FILE).exists()


def _is_in_grace_period(directory: Path) -> bool:
    is_empty = all(path.name == LOCK_FILE for path in directory.iterdir())
    return is_empty and time.time() - directory.stat().st_mtime < _LOCK_GRACE_SECONDS
