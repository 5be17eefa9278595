"""Read-only access to a local store: listing models and resolving REFs. Readers take no locks."""

import os
import re
from contextlib import suppress
from pathlib import Path

from platformdirs import user_data_path

from firth_store import refs
from firth_store.errors import ConflictError, DamagedVersionError, InputError, UnknownModelError
from firth_store.manifest import MANIFEST_FILE
from firth_store.refs import ALIAS_PATTERN, DEFAULT_ALIAS, NAME_PATTERN, check_case_conflict, find_case_conflict
from firth_store.registry import VersionRegistry
from firth_store.version import Version

_JSON_FILE_NAME = re.compile(r"[^.].*\.json")


class StoreReader(VersionRegistry):
    """A read-only view of a store. Names and aliases are case-sensitive, even if the file system is not.

    Args:
        root: The store's directory. The default is FIRTH_STORE, or else the platform's user data directory.

    Raises:
        InputError: `root` is an empty string.
    """

    label = "The store"
    empty_remedy = "Check `store` and FIRTH_STORE, or run `firth import`, `firth train` or `firth demo`."

    def __init__(self, root: str | os.PathLike[str] | None = None) -> None:
        if root == "":
            raise InputError("The store's path is empty. Give a directory, or omit `store` to use the default.")
        self.root = Path(root or os.environ.get("FIRTH_STORE") or user_data_path("firth")).expanduser().absolute()
        self._root_listing: tuple[int, frozenset[str]] = 0, frozenset()  # the root's mtime in ns, and its entries

    def list_names(self) -> list[str]:
        """Return the sorted names of the models that have at least one version."""
        return [name for name in sorted(list_entries(self.root, NAME_PATTERN)) if self.list_versions(name)]

    def list_versions(self, name: str) -> list[int]:
        return sorted(map(int, self._list_entries(name, "", refs.VERSION_NUMBER_PATTERN)))

    def list_aliases(self, name: str) -> dict[str, int]:
        aliases = sorted(self._list_entries(name, "aliases", ALIAS_PATTERN))
        return {alias: _read_alias_file(self.root / name / "aliases" / alias) or 0 for alias in aliases}

    def read_alias(self, name: str, alias: str) -> int | None:
        return self._read_exact_alias(name, "aliases", alias)

    def read_synced_alias(self, name: str, remote_id: str, alias: str) -> int | None:
        """Return the alias's version number at the last push to or pull from `remote_id`, or None if there was none."""
        return self._read_exact_alias(name, f"synced/{remote_id}", alias)

    def has_version(self, name: str, number: int) -> bool:
        """Return whether the version's directory exists. Its content is not checked."""
        return os.path.lexists(self.get_version_path(name, number)) and not self.has_case_conflict(name)

    def has_case_conflict(self, name: str) -> bool:
        return find_case_conflict(name, self._list_root(name)) is not None

    def check_writable_name(self, name: str) -> str:
        """Return `name` if a version can be published under it. Call this before any long-running work.

        Raises:
            InputError: `name` is not a valid model name.
            ConflictError: `name` differs only in letter case from an existing name.
        """
        check_case_conflict(name, self._list_root(name), "name", "in this store")
        return name

    def check_writable_alias(self, name: str, alias: str) -> None:
        """Check that setting `alias` can neither overwrite another alias nor bypass another alias's bias limits.

        Raises:
            InputError: `name` or `alias` is invalid.
            ConflictError: `alias` differs only in letter case from an existing, gated or default alias.
        """
        aliases = self._list_entries(self.check_writable_name(name), "aliases", ALIAS_PATTERN)
        gated_aliases = [entry.removesuffix(".json") for entry in self._list_entries(name, "gates", _JSON_FILE_NAME)]
        check_case_conflict(refs.check_alias(alias), aliases, "alias", f"of {name}")
        # A store from a case-sensitive file system may have both spellings as aliases, each with its own limits.
        if find_case_conflict(alias, gated_aliases) not in aliases:
            check_case_conflict(alias, gated_aliases, "alias", f"in the bias limits of {name}")
        if alias not in aliases and alias not in gated_aliases:
            check_case_conflict(alias, [DEFAULT_ALIAS], "alias", "(the default alias)")

    def resolve(self, ref: str) -> refs.VersionId:
        """Return the name and version number that `ref` currently resolves to.

        Raises:
            InputError: `ref` is malformed.
            UnknownModelError: The model, version or alias does not exist.
            DamagedVersionError: The alias file contains no version number.
        """
        parsed = refs.parse_ref(ref)
        name, target = parsed.name, self._read_alias_target(parsed)
        # Fast path. Listing the versions for each REF would make bulk operations quadratic.
        if (number := parsed.number or target) and self.has_version(name, number):
            return refs.VersionId(name, number)
        while True:  # Retry if the alias moves during the listing, which could then miss the alias's target.
            numbers, previous_target, target = self.list_versions(name), target, self._read_alias_target(parsed)
            if target == previous_target:
                break
        if numbers and target == 0:
            alias_ref = f"{name}@{parsed.alias or DEFAULT_ALIAS}"
            raise DamagedVersionError(f"The alias {alias_ref} has no version number. Set it again with `firth alias`.")
        return refs.VersionId(name, self.select_version(parsed, numbers, target))

    def get_version_path(self, name: str, number: int) -> Path:
        """Return the directory of a version, whether or not it exists."""
        return self.root.joinpath(name, str(number))

    def open(self, ref: str) -> Version:
        """Resolve `ref` and open that version. This raises the errors of `resolve` and of `Version`."""
        while True:
            version_id = self.resolve(ref)
            with suppress(UnknownModelError):  # After a concurrent removal, `ref` may resolve to another version.
                return Version(version_id.ref, self.get_version_path(*version_id))

    def read_gates(self, name: str) -> dict[str, bytes]:
        """Return, for each gated alias, the JSON audit suite that a version must pass to take that alias."""
        return {} if self.has_case_conflict(name) else _read_json_files(self.root / name / "gates")

    def read_notes(self, version: Version) -> dict[str, bytes]:
        """Return the JSON documents attached to `version` after publication, such as audit results, by title."""
        return _read_json_files(version.notes_directory)

    def contains_path(self, path: Path) -> bool:
        """Return whether `path` is inside the directory of one of the store's models."""
        # Compare inodes, because a path in another letter case may be the same directory.
        ancestors = {_get_inode(parent) for parent in path.resolve().parents if parent.exists()}
        names = (name for name in list_entries(self.root, NAME_PATTERN) if (self.root / name).is_dir())
        return any(_get_inode(self.root / name) in ancestors and self.list_versions(name) for name in names)

    def check_version_digest(self, name: str, number: int, digest: str) -> bool:
        """Check that `number` can be used for the content with `digest`, and return whether that version exists.

        Raises:
            ConflictError: This store has, or once had, different content under that number.
        """
        claim_path = self._get_claim_path(self.check_writable_name(name), number)
        exists = self.has_version(name, number)
        local_digest = claim_path.read_text(errors="replace").strip() if claim_path.exists() else ""
        with suppress(DamagedVersionError):
            local_digest = self.open(f"{name}@{number}").manifest.digest if exists else local_digest
        if local_digest and local_digest != digest:
            raise ConflictError(
                f"{name}@{number} {'is' if exists else 'was'} a different version in this store ({local_digest[:19]}, "
                f"not {digest[:19]}), and version numbers are never reused. Pull into another `store`."
            )
        return exists

    def was_published(self, name: str, number: int) -> bool:
        """Return whether this store has, or once had, that version."""
        manifest_path = self.get_version_path(name, number) / MANIFEST_FILE
        return self._get_claim_path(name, number).exists() or manifest_path.exists()

    def _get_claim_path(self, name: str, number: int) -> Path:
        """Return the file that marks a number as used. It is kept when the version is removed."""
        return self.root / name / "claims" / str(number)

    def _list_entries(self, name: str, subdirectory: str, pattern: re.Pattern[str]) -> list[str]:
        return [] if self.has_case_conflict(name) else list_entries(self.root / name / subdirectory, pattern)

    def _list_root(self, name: str) -> frozenset[str]:
        """Return the root's entries as spelled on disk. A cached listing is reused only if it contains `name`."""
        refs.check_name(name)
        try:
            modified_ns = self.root.stat().st_mtime_ns
        except (FileNotFoundError, NotADirectoryError):
            return frozenset()
        cached_ns, listing = self._root_listing
        if cached_ns != modified_ns or name not in listing:
            listing = frozenset(list_entries(self.root, NAME_PATTERN))
            self._root_listing = modified_ns, listing
        return listing

    def _read_alias_target(self, ref: refs.ParsedRef) -> int | None:
        if ref.selector is None:
            # Skip the letter case check, so that an existing `PROD` on a case-insensitive disk stays the default.
            return _read_alias_file(self.root.joinpath(ref.name, "aliases", DEFAULT_ALIAS))
        return self.read_alias(ref.name, ref.alias) if ref.alias else None

    def _read_exact_alias(self, name: str, subdirectory: str, alias: str) -> int | None:
        """Read an alias file, unless `name` or `alias` exists only in another letter case."""
        directory = self.root.joinpath(name, subdirectory)
        if self.has_case_conflict(name) or find_case_conflict(alias, list_entries(directory, ALIAS_PATTERN)):
            return None
        return _read_alias_file(directory / alias)


def list_entries(directory: Path, pattern: re.Pattern[str]) -> list[str]:
    """Return the names in `directory` that fully match `pattern`, or [] if there is no such directory."""
    try:
        return [entry.name for entry in directory.iterdir() if pattern.fullmatch(entry.name)]
    except (FileNotFoundError, NotADirectoryError):
        return []


def _get_inode(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_dev, status.st_ino


def _read_alias_file(path: Path) -> int | None:
    try:
        return refs.parse_alias_target(path.read_text(errors="replace"))
    except FileNotFoundError:
        return None
    except (NotADirectoryError, IsADirectoryError):
        return 0


def _read_json_files(directory: Path) -> dict[str, bytes]:
    documents = {}
    for name in sorted(list_entries(directory, _JSON_FILE_NAME)):
        with suppress(FileNotFoundError):  # A writer may delete the file after the listing.
            documents[name.removesuffix(".json")] = (directory / name).read_bytes()
    return documents
