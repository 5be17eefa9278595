"""An LRU cache of the versions that a worker has open."""

import asyncio
import errno
import gc
import os
import time
from collections import OrderedDict
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

from firth.core.embeddings import Embeddings
from firth_app.api.json_logger import JsonLogger
from firth_app.api.model_loader import load_model
from firth_app.api.settings import ServerSettings
from firth_store.errors import FirthError, UnknownModelError
from firth_store.store import Store

_REF_CACHE_TTL_SECONDS = 0.05
# While a new version loads, a REF stays on its previous version if it was resolved this shortly before the load began.
_SWAP_GRACE_SECONDS = 1.0
_WORD_CACHE_BYTES = 32 << 20  # estimated size of an open version's per-word caches
_MAX_VERIFICATION_RESULTS = 1_000


@dataclass(frozen=True)
class _VersionKey:
    """Identifies a version and the state of its files, so damaged or restored files give a new key."""

    name: str
    number: int
    files: frozenset[tuple[str, int, int, int]]  # name, size, inode and mtime
    # The latest ctime. It also changes when another version links or unlinks a file, which must not cause a reload.
    change_time: int = field(default=0, compare=False)

    @property
    def ref(self) -> str:
        return f"{self.name}@{self.number}"


class _Failure(NamedTuple):
    error_type: type[FirthError]
    message: str
    change_time: int  # The version is verified again after any change, such as one to its permissions.


@dataclass
class _CacheEntry:
    key: _VersionKey
    load_task: asyncio.Task[Embeddings | None]  # Its result is None if the version was rejected or removed.
    start_time: float
    size: int = 0
    access_time: float = 0


class ModelCache:
    """Loads versions on demand, in threads. Use it only from the event loop, except for `get_load_error`."""

    def __init__(self, store: Store, settings: ServerSettings, logger: JsonLogger) -> None:
        self.store, self._settings, self._logger = store, settings, logger
        self._entries: dict[_VersionKey, _CacheEntry] = {}
        self._resolved_refs: dict[str, tuple[float, _VersionKey, Embeddings]] = {}  # with the time of resolution
        self._verification_results: OrderedDict[_VersionKey, _Failure | None] = OrderedDict()  # None if it passed
        self._needs_gc = False

    def __len__(self) -> int:
        return len(self._entries)

    @property
    def size(self) -> int:
        """The estimated total size of the open versions, in bytes."""
        return sum(entry.size for entry in self._entries.values())

    def has_model(self, name: str) -> bool:
        """Return whether any version of the model `name` is open or loading."""
        return any(key.name == name for key in self._entries)

    async def get_embeddings(self, ref: str) -> Embeddings:
        """Return the version that `ref` resolves to, loading it if necessary.

        One request waits for a new version to load. Meanwhile other requests for `ref` get its previous version.

        Raises:
            FirthError: The version does not exist, is damaged or is unsupported.
        """
        while True:
            now, (resolve_time, _, previous) = time.monotonic(), self._resolved_refs.get(ref, (0, None, None))
            if previous and now - resolve_time < _REF_CACHE_TTL_SECONDS:
                return previous
            key = self._compute_key(*self.store.resolve(ref))
            if error := self._get_recorded_error(key):
                if key != self._compute_key(*self.store.resolve(ref)):  # It failed because it was being removed.
                    continue
                raise error
            if (entry := self._entries.get(key)) is None:
                entry = self._entries[key] = _CacheEntry(key, asyncio.create_task(self._load_version(key)), now)
            elif not entry.load_task.done():
                is_in_use = entry.start_time - resolve_time < _SWAP_GRACE_SECONDS
                if previous and previous.ref != key.ref and is_in_use:
                    return previous
            entry.access_time, task = now, entry.load_task
            if embeddings := task.result() if task.done() else await asyncio.shield(task):
                # A concurrent request may have stored a more recent resolution while this one waited.
                if key in self._entries and now > self._resolved_refs.get(ref, (0,))[0]:
                    self._resolved_refs[ref] = now, key, embeddings
                return embeddings

    def evict_stale_entries(self) -> None:
        """Evict versions whose files were removed or changed, to free their memory and disk space."""
        for key, entry in list(self._entries.items()):
            with suppress(OSError):
                if entry.load_task.done() and self._compute_key(key.name, key.number) != key:
                    self._evict_entry(key, "removed or changed")
        if self._needs_gc:
            self._needs_gc = False
            gc.collect()  # An exception's traceback can keep a version alive through a reference cycle.

    def get_load_error(self, ref: str) -> FirthError | None:
        """Return the error with which the version failed to load, or None. This method is thread-safe."""
        with suppress(UnknownModelError):  # The version was removed concurrently.
            return self._get_recorded_error(self._compute_key(*self.store.resolve(ref)))
        return None

    def _get_recorded_error(self, key: _VersionKey) -> FirthError | None:
        failure = self._verification_results.get(key)
        return failure.error_type(failure.message) if failure and failure.change_time == key.change_time else None

    def _compute_key(self, name: str, number: int) -> _VersionKey:
        directory = self.store.get_version_path(name, number)
        with suppress(FileNotFoundError, NotADirectoryError), os.scandir(directory) as entries:
            stats = {entry.name: entry.stat() for entry in entries}
            files = frozenset((file, stat.st_size, stat.st_ino, stat.st_mtime_ns) for file, stat in stats.items())
            return _VersionKey(name, number, files, max((stat.st_ctime_ns for stat in stats.values()), default=0))
        return _VersionKey(name, number, frozenset())

    async def _load_version(self, key: _VersionKey) -> Embeddings | None:
        start_time, is_verified = time.perf_counter(), self._verification_results.get(key, False) is None
        try:
            embeddings = await asyncio.to_thread(lambda: load_model(self.store.open(key.ref), is_verified))
        except BaseException as error:
            del self._entries[key]
            if not isinstance(error, FirthError) or _is_transient(error):
                raise
            if not isinstance(error, UnknownModelError):  # After a concurrent removal, the caller resolves again.
                self._reject_version(key, error)
            return None
        self._entries[key].size = embeddings.version.size + _WORD_CACHE_BYTES
        self._logger.write("info", "version opened", model=key.ref, ms=round((time.perf_counter() - start_time) * 1e3))
        self._record_verification(key, None)
        self._evict_over_limit(key)
        return embeddings

    def _reject_version(self, key: _VersionKey, error: FirthError) -> None:
        self._record_verification(key, _Failure(type(error), str(error), key.change_time))
        self._needs_gc = True
        if self.store.get_version_path(key.name, key.number).exists():
            self._logger.write("error", "version refused", model=key.ref, code=error.code, detail=str(error))

    def _record_verification(self, key: _VersionKey, failure: _Failure | None) -> None:
        self._verification_results[key] = failure
        if len(self._verification_results) > _MAX_VERIFICATION_RESULTS:
            self._verification_results.popitem(last=False)

    def _evict_over_limit(self, newest: _VersionKey) -> None:
        others = [entry for entry in self._entries.values() if entry.load_task.done() and entry.key != newest]
        for entry in sorted(others, key=lambda entry: entry.access_time):
            if len(self) > self._settings.max_open_models or self.size > self._settings.max_open_size:
                self._evict_entry(entry.key, "least recently used")

    def _evict_entry(self, key: _VersionKey, reason: str) -> None:
        """Remove a version from the cache. In-flight requests keep their reference to it."""
        del self._entries[key]
        self._resolved_refs = {ref: value for ref, value in self._resolved_refs.items() if value[1] != key}
        self._needs_gc = True
        self._logger.write("info", "version closed", model=key.ref, reason=reason)


def _is_transient(error: FirthError) -> bool:
    """Return whether `error` comes from an I/O failure, such as an NFS outage, and not from the version's content."""
    return getattr(error.__cause__, "errno", None) in (errno.EIO, errno.ESTALE, errno.ETIMEDOUT)
