"""Writing files at paths that users name. Every export, report and plot goes through `OutputFiles`."""

import os
import shutil
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, NamedTuple

from firth.utils.fingerprints import compute_fingerprint, matches_fingerprint, save_fingerprint
from firth_store.atomic_io import fsync_path, make_temporary_path
from firth_store.errors import InputError
from firth_store.store import Store

_DESCRIPTOR_DIRECTORIES = (Path("/dev/fd"), Path("/proc/self/fd"))
_STANDARD_DESCRIPTORS = {Path("/dev/stdout"): 1, Path("/dev/stderr"): 2}


class _FileState(NamedTuple):
    inode: int
    size: int
    modified_ns: int


class _Target(NamedTuple):
    path: Path  # with symlinks resolved
    checked_state: _FileState | None  # None if it did not exist


class OutputFiles:
    """A file and its side files, whose paths are checked on construction and which are written atomically.

    Args:
        path: The primary file. A symlink is followed; a pipe, a device or /dev/stdout is written directly.
        store: No file is written inside this store's models, even with `force`.
        force: Replace any regular file. Otherwise only an empty file or Firth's own unmodified output is replaced.
        side_files: The content of each file that belongs to the primary one, such as a word list.
        has_valid_checksum: For a format that embeds a checksum, tests whether an existing file matches it.

    Raises:
        InputError: A path cannot be written, or replacing it requires `force`.
    """

    def __init__(
        self,
        path: Path,
        store: Store,
        *,
        force: bool,
        side_files: Mapping[Path, bytes] | None = None,
        has_valid_checksum: Callable[[Path], bool] | None = None,
    ) -> None:
        self._force, self._has_valid_checksum = force, has_valid_checksum
        self._stream_path = path if _is_stream(path) else None
        self._primary_name = Path(os.path.realpath(path)).name
        side_files = side_files or {}
        if side_files and self._stream_path:
            raise InputError(f"Cannot write {path}: this format has side files. Name a regular file.")
        self._shared_paths = [file for file, content in side_files.items() if self._is_shared(file, content)]
        self._side_files = {file: content for file, content in side_files.items() if file not in self._shared_paths}
        paths = [] if self._stream_path else [path, *self._side_files]
        self._targets = [self._check_target(target_path, store) for target_path in paths]
        if len({target.path for target in self._targets}) < len(paths):
            raise InputError(f"Two of {', '.join(map(str, paths))} are the same file. Choose another name.")

    def write_bytes(self, content: bytes) -> None:
        """Write `content` to the primary file, and write the side files. See `open`."""
        with self.open() as file:
            file.write(content)

    @contextmanager
    def open(self) -> Iterator[BinaryIO]:
        """Yield the primary file. It and the side files are moved to their paths if the block succeeds.

        Raises:
            InputError: Another process changed one of the paths after it was checked. No file is replaced.
        """
        if self._stream_path:
            # Reopening /dev/stdout would give a file offset that the shell's redirection does not share.
            descriptor = _get_descriptor(self._stream_path)
            with (
                self._stream_path.open("ab") if descriptor is None else open(descriptor, "wb", closefd=False) as stream
            ):
                yield stream
            return
        temporary_paths = [make_temporary_path(target.path.parent) for target in self._targets]
        try:
            with ExitStack() as stack:
                files: list[BinaryIO] = [stack.enter_context(path.open("xb")) for path in temporary_paths]
                for target, path in zip(self._targets, temporary_paths, strict=True):
                    with suppress(FileNotFoundError):
                        shutil.copymode(target.path, path)
                for file, content in zip(files[1:], self._side_files.values(), strict=True):
                    file.write(content)
                yield files[0]
            self._commit(temporary_paths)
        finally:
            for path in temporary_paths:
                path.unlink(missing_ok=True)

    def _is_shared(self, path: Path, content: bytes) -> bool:
        """Return whether a side file already has `content` but belongs to another export, such as `v.npy`."""
        if self._force or not path.is_file() or path.stat().st_size != len(content):
            return False
        return path.read_bytes() == content and not self._is_unmodified_output(path.resolve())

    def _check_target(self, path: Path, store: Store) -> _Target:
        resolved = Path(os.path.realpath(path))
        if path.name == "-" or not resolved.parent.is_dir() or (os.path.lexists(resolved) and not resolved.is_file()):
            raise InputError(f"Cannot write {path}: expected a regular file in a directory that exists.")
        if store.contains_path(resolved):
            raise InputError(f"{path} is inside the store's versions, which are immutable. Choose another directory.")
        if not os.access(resolved.parent, os.W_OK):
            raise InputError(f"Cannot write {path}: the directory {resolved.parent} is not writable. Choose another.")
        state = _get_state(resolved)
        if state and state.size and not self._force and not self._is_unmodified_output(resolved):
            raise InputError(
                f"{path} exists, and Firth cannot verify that it is its own unmodified output for "
                f"{self._primary_name}. Choose another name, or use `force=True` to replace it."
            )
        return _Target(resolved, state)

    def _is_unmodified_output(self, path: Path) -> bool:
        if matches_fingerprint(path, self._primary_name):
            return True
        return self._has_valid_checksum is not None and self._has_valid_checksum(path)

    def _commit(self, temporary_paths: list[Path]) -> None:
        fingerprints = [compute_fingerprint(path, self._primary_name) for path in temporary_paths]
        for path in temporary_paths:
            fsync_path(path)
        with ExitStack() as transaction:
            # The primary file goes last, so that a process that watches it finds the side files complete.
            for target, path in reversed(list(zip(self._targets, temporary_paths, strict=True))):
                transaction.enter_context(self._install(path, target))
        for target, fingerprint in zip(self._targets, fingerprints, strict=True):
            save_fingerprint(target.path, fingerprint)
            fsync_path(target.path.parent)
        for path in self._shared_paths:  # Two exports now use it. Clear its fingerprint, so that neither replaces it.
            save_fingerprint(path.resolve(), b"")

    @contextmanager
    def _install(self, source: Path, target: _Target) -> Iterator[None]:
        """Move `source` to the target's path, and restore the previous state if the block raises."""
        path, backup, source_state = target.path, make_temporary_path(target.path.parent), _get_state(source)
        try:
            if path.is_file() and (self._force or target.checked_state):
                _link_or_rename(path, backup)
                if not self._force and _get_state(backup) != target.checked_state:
                    raise FileExistsError
                source.replace(path)
            else:
                _link_or_rename(source, path)
            yield
        except BaseException as error:
            if backup.exists():
                backup.replace(path)  # If this fails, the backup is kept.
                backup.unlink(missing_ok=True)  # Renaming one hard link over another removes neither.
            elif _get_state(path) == source_state:
                path.unlink()
            if isinstance(error, FileExistsError):
                raise InputError(
                    f"Another process created or modified {path} while Firth was writing, so nothing was replaced. "
                    "Choose another name, or use `force=True` to replace it."
                ) from None
            raise
        backup.unlink(missing_ok=True)


def is_standard_output(path: Path) -> bool:
    """Return whether `path` is the process's standard output, which then must carry nothing but the file."""
    try:
        return os.path.samestat(path.stat(), os.fstat(1))
    except OSError:
        return False


def _get_descriptor(path: Path) -> int | None:
    """Return the file descriptor that `path` names, such as 1 for /dev/stdout."""
    if path.parent in _DESCRIPTOR_DIRECTORIES and path.name.isdecimal() and path.exists():
        return int(path.name)
    return _STANDARD_DESCRIPTORS.get(path)


def _is_stream(path: Path) -> bool:
    """Return whether `path` is a pipe, a character device, or a descriptor, which may be redirected to a file."""
    return _get_descriptor(path) is not None or path.is_fifo() or path.is_char_device()


def _get_state(path: Path) -> _FileState | None:
    try:
        status = path.lstat()
    except FileNotFoundError:
        return None
    return _FileState(status.st_ino, status.st_size, status.st_mtime_ns)


def _link_or_rename(source: Path, destination: Path) -> None:
    """Link or move `source` to `destination`, or raise `FileExistsError`. With hard links, the check is atomic."""
    try:
        destination.hardlink_to(source)
    except OSError:
        if os.path.lexists(destination):
            raise FileExistsError from None
        source.rename(destination)
