"""Versions and aliases in object storage.

URL/wiki/files/SHA256/vectors.npy    content-addressed, so concurrent writers cannot corrupt each other's files
URL/wiki/versions/3                  the version record: the manifest's checksum on one line, then the manifest
URL/wiki/aliases/prod                a version number, as text
URL/wiki/reservations/3/DIGEST.ID    exists while that record is written, on services without conditional writes

The record is written last and only once, so a version appears atomically.
"""

import hashlib
import os
import re
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from firth_store import refs
from firth_store.errors import (
    ConflictError,
    DamagedVersionError,
    InputError,
    StorageError,
    UnknownModelError,
    UnsupportedVersionError,
)
from firth_store.manifest import MANIFEST_FILE, FileRecord, Manifest, compute_file_checksum, parse_manifest
from firth_store.object_storage import ObjectStorage
from firth_store.registry import VersionRegistry
from firth_store.reservations import create_with_reservation, probe_conditional_writes
from firth_store.version import Version

_TRANSFER_THREAD_COUNT = 4
_CHECKSUM = re.compile(r"[0-9a-f]{64}")
_REPAIR_REMEDY = "Push it with `repair=True` from a store that has an undamaged copy."


class RemoteStore(VersionRegistry):
    """The destination of a push and the source of a pull. Every method raises `StorageError` if the storage fails.

    Args:
        url: A URL that fsspec supports, or a local directory.

    Raises:
        InputError: `url` is malformed, or is the directory of a local store.
    """

    empty_remedy = "Check the URL, and that something has been pushed to it."

    def __init__(self, url: str | os.PathLike[str]) -> None:
        self.storage = ObjectStorage(os.fspath(url))
        self.label = self.storage.display_url
        self._writable_names: set[str] = set()
        self._cached_names: set[str] = set()
        self._has_conditional_writes: bool | None = None  # None until it has been probed
        directory = self.storage.local_directory
        if directory and (any(directory.glob("*/claims")) or any(directory.glob(f"*/[1-9]*/{MANIFEST_FILE}"))):
            raise InputError(f"{directory} is a store, whose layout differs. Push to an empty directory, then pull.")

    def check_bucket(self) -> None:
        """Raise `StorageError` if the bucket does not exist. Some services would silently create a misspelt one."""
        if self.storage.is_object_store and not self.list_names():
            self.storage.check_bucket()

    def list_names(self) -> list[str]:
        return sorted(self.storage.list_entries("", refs.NAME_PATTERN))

    def list_versions(self, name: str) -> list[int]:
        return sorted(map(int, self.storage.list_entries(f"{name}/versions", refs.VERSION_NUMBER_PATTERN)))

    def list_aliases(self, name: str) -> dict[str, int]:
        return {alias: self._read_alias_file(name, alias) for alias in self._list_alias_names(name)}

    def read_alias(self, name: str, alias: str) -> int | None:
        return self._read_alias_file(name, alias) if alias in self._list_alias_names(name) else None

    def has_version(self, name: str, number: int) -> bool:
        """Return whether the version's record exists."""
        return self.storage.get_size(f"{name}/versions/{number}") is not None

    def has_case_conflict(self, name: str) -> bool:
        return not self.storage.is_object_store and bool(refs.find_case_conflict(name, self._get_cached_names(name)))

    def set_alias(self, name: str, alias: str, number: int) -> None:
        """Point `alias` at the version `number`.

        Raises:
            ConflictError: `alias` differs only in letter case from an existing alias.
        """
        with self.storage.lock():
            refs.check_case_conflict(alias, self._list_alias_names(name), "alias", f"of {name} at {self.label}")
            self.storage.write_bytes(f"{name}/aliases/{alias}", f"{number}\n".encode(), replace=True)

    def read_manifest(self, name: str, number: int) -> tuple[Manifest, bytes]:
        """Return a version's manifest, both parsed and as stored.

        Raises:
            UnknownModelError: The version has no record.
            DamagedVersionError: The record is invalid.
            UnsupportedVersionError: The version needs a newer release of Firth.
        """
        ref = f"{name}@{number}"
        try:
            checksum, _, raw_manifest = self.storage.read_bytes(f"{name}/versions/{number}").partition(b"\n")
            return parse_manifest(f"{ref} at {self.label}", raw_manifest, checksum), raw_manifest
        except StorageError as error:
            if isinstance(error.__cause__, FileNotFoundError):
                raise UnknownModelError(f"{ref} is not at {self.label}. Push it, or move its alias.") from error
            raise
        except DamagedVersionError as error:
            raise self._make_damaged_error(ref, "its manifest is invalid") from error

    def upload(self, version: Version, repair: bool = False) -> bool:
        """Verify a local version and upload it under the same name and number.

        Args:
            version: A published version.
            repair: If the version is already there, verify its objects and upload the damaged ones again.

        Returns:
            Whether anything was written.

        Raises:
            ConflictError: The number is in use for different content.
            DamagedVersionError: The local version is damaged, or the remote record is damaged and `repair` is False.
        """
        name, number = version.directory.parent.name, int(version.directory.name)
        self._prepare_name(name)
        exists = has_valid_record = self.has_version(name, number)
        if exists:
            try:
                self._check_same_digest(name, number, version)
            except DamagedVersionError:
                if not repair:
                    raise
                has_valid_record = False
            if not repair:
                return False
        shared_files = set() if repair else self._find_shared_files(name, number, version)
        files = {file: record for file, record in version.manifest.files.items() if file not in shared_files}
        version.verify(files)
        uploaded = _transfer_files(files, lambda file: self._upload_file(name, version.directory / file, files[file]))
        if not has_valid_record:
            try:
                self._write_record(name, number, version, replace=exists)
            except StorageError:  # Services report a lost race with different errors, so look for the winner's record.
                if exists or not self.has_version(name, number):
                    raise
            self._check_same_digest(name, number, version)
        return any(uploaded) or not has_valid_record

    def download(self, name: str, number: int, files: dict[str, FileRecord], directory: Path) -> None:
        """Download some `files` of a version into `directory`.

        Raises:
            DamagedVersionError: A file is missing, or does not match its size or checksum.
        """

        def download_file(file: str) -> bool:
            key = _get_file_key(name, file, files[file])
            if self.storage.get_size(key) != files[file].size:
                raise self._make_damaged_error(f"{name}@{number}", f"{file} is missing or has the wrong size")
            self.storage.download_file(key, directory / file)
            if compute_file_checksum(directory / file) != files[file].sha256:
                raise self._make_damaged_error(f"{name}@{number}", f"{file} does not match its checksum")
            return True

        _transfer_files(files, download_file)

    def _find_shared_files(self, name: str, number: int, version: Version) -> set[str]:
        """Return the files of a collection that the nearest pushed version lists, and whose objects exist.

        That push verified them, and reading them back for every update would transfer the whole collection.
        """
        if not version.manifest.content.collection or not (numbers := self.list_versions(name)):
            return set()
        try:
            pushed = self.read_manifest(name, min(numbers, key=lambda other: abs(other - number)))[0].files
        except (DamagedVersionError, UnsupportedVersionError):
            return set()
        files = {file: record for file, record in version.manifest.files.items() if pushed.get(file) == record}
        with ThreadPoolExecutor(_TRANSFER_THREAD_COUNT) as executor:
            sizes = executor.map(self.storage.get_size, (_get_file_key(name, *item) for item in files.items()))
            return {file for file, size in zip(files, sizes, strict=True) if size == files[file].size}

    def _prepare_name(self, name: str) -> None:
        """Create the model's directory, unless it has a letter case conflict or files that no push wrote."""
        if name in self._writable_names:
            return
        with self.storage.lock():
            refs.check_case_conflict(name, self._get_cached_names(name), "name", f"at {self.label}")
            has_records = self.list_versions(name) or self._list_alias_names(name)
            if has_records and not self.storage.list_entries(f"{name}/files", _CHECKSUM):  # A push writes files first.
                raise InputError(
                    f"{name}/versions or {name}/aliases at {self.label} has files that Firth did not write. "
                    "Push to an empty directory."
                )
            self.storage.make_directory(name)
        self._writable_names.add(name)

    def _get_cached_names(self, name: str) -> set[str]:
        """Return the model names. The cached listing is reused only if it contains `name`."""
        if name not in self._cached_names:
            self._cached_names = set(self.list_names())
        return self._cached_names

    def _list_alias_names(self, name: str) -> list[str]:
        return sorted(self.storage.list_entries(f"{name}/aliases", refs.ALIAS_PATTERN))

    def _read_alias_file(self, name: str, alias: str) -> int:
        return refs.parse_alias_target(self.storage.read_bytes(f"{name}/aliases/{alias}").decode(errors="replace"))

    def _upload_file(self, name: str, source: Path, record: FileRecord) -> bool:
        """Upload a file and read it back. Return False if an identical object already exists."""
        key = _get_file_key(name, source.name, record)
        if self._matches_record(key, record):
            return False
        self.storage.upload_file(source, key)
        if not self._matches_record(key, record):
            raise StorageError(f"{source.name} at {self.label} does not match its checksum after upload. Push again.")
        return True

    def _matches_record(self, key: str, record: FileRecord) -> bool:
        return self.storage.get_size(key) == record.size and self.storage.compute_checksum(key) == record.sha256

    def _write_record(self, name: str, number: int, version: Version, *, replace: bool) -> None:
        """Write the version record. Without `replace`, at most one of several concurrent writers succeeds."""
        key, prefix = f"{name}/versions/{number}", f"{name}/reservations/{number}"
        record = hashlib.sha256(version.raw_manifest).hexdigest().encode() + b"\n" + version.raw_manifest
        with self.storage.lock():
            if replace or self.storage.local_directory or self._supports_conditional_writes(name, version):
                self.storage.write_bytes(key, record, replace=replace)
            else:
                digest = version.manifest.digest.partition(":")[2]
                create_with_reservation(self.storage, key, record, prefix=prefix, digest=digest)

    def _supports_conditional_writes(self, name: str, version: Version) -> bool:
        """Probe an object store once, using the smallest uploaded file. Other back ends only emulate the condition."""
        if self._has_conditional_writes is None and self.storage.is_object_store:
            file, record = min(version.manifest.files.items(), key=lambda item: item[1].size)
            key, content = _get_file_key(name, file, record), version.load_file(file).tobytes()
            self._has_conditional_writes = probe_conditional_writes(self.storage, key, content)
        return bool(self._has_conditional_writes)

    def _check_same_digest(self, name: str, number: int, version: Version) -> None:
        remote_digest = self.read_manifest(name, number)[0].digest
        if remote_digest != version.manifest.digest:
            raise ConflictError(
                f"{version.ref} at {self.label} is a different version ({remote_digest[:19]}, not "
                f"{version.manifest.digest[:19]}), and version numbers are never reused. Push to another URL, or "
                "pull before publishing, so that new versions get unused numbers."
            )

    def _make_damaged_error(self, ref: str, problem: str) -> DamagedVersionError:
        return DamagedVersionError(f"{ref} at {self.label} is damaged: {problem}. {_REPAIR_REMEDY}")


def _get_file_key(name: str, file: str, record: FileRecord) -> str:
    return f"{name}/files/{record.sha256}/{file}"


def _transfer_files(files: dict[str, FileRecord], transfer: Callable[[str], bool]) -> list[bool]:
    """Call `transfer` on each file name in a thread pool, largest file first."""
    with ThreadPoolExecutor(_TRANSFER_THREAD_COUNT) as executor:
        return list(executor.map(transfer, sorted(files, key=lambda file: -files[file].size)))
