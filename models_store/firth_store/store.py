"""Write access to a local store: publishing versions, moving aliases and removing versions."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from firth_store.atomic_io import fsync_path, open_atomic
from firth_store.draft import Draft
from firth_store.errors import ConflictError, FirthError, InputError, UnknownModelError
from firth_store.locks import lock_directory
from firth_store.orphan_cleanup import CHECKPOINTS_DIR, SCRATCH_DIR, delete_path, find_orphans, make_unique_path
from firth_store.reader import StoreReader, list_entries
from firth_store.refs import ALIAS_PATTERN, VERSION_NUMBER_PATTERN, check_alias, check_name, find_case_conflict
from firth_store.version import Version


class Store(StoreReader):
    """A writable store.

    Writers prepare their files in a scratch directory. They hold the store's lock only while they change what a REF
    resolves to.
    """

    def set_alias(self, ref: str, alias: str) -> str:
        """Verify the version that `ref` resolves to, and point `alias` at it. Bias limits are not checked here.

        Returns:
            The version's pinned REF, such as "wiki@3".

        Raises:
            DamagedVersionError: A file of the version does not match its checksum.
            ConflictError: `alias` differs only in letter case from another alias.
        """
        check_alias(alias)
        version = self.open(ref)
        version.verify()
        with self.create_workspace() as workspace, lock_directory(self.root):
            name, number = self.resolve(version.ref)  # Fails if the version was removed during verification.
            self.check_writable_alias(name, alias)
            _write_file(self.root / name / "aliases" / alias, f"{number}\n".encode(), workspace)
        return version.ref

    def remove_alias(self, name: str, alias: str) -> None:
        """Delete an alias and keep its gate.

        Raises:
            UnknownModelError: The model `name` has no such alias.
        """
        if check_alias(alias) not in (aliases := self.list_aliases(name)):
            raise UnknownModelError(f"{name} has no alias {alias!r}. It has {', '.join(aliases) or 'none'}.")
        delete_path(path := self.root / name / "aliases" / alias)
        fsync_path(path.parent)

    def set_gate(self, name: str, alias: str, suite_json: bytes | None) -> None:
        """Store the audit suite that a version must pass to take `alias`, or delete it if `suite_json` is None."""
        path = self.root / check_name(name) / "gates" / f"{check_alias(alias)}.json"
        with self.create_workspace() as workspace, lock_directory(self.root):
            self.check_writable_alias(name, alias)
            if suite_json is not None:
                _write_file(path, suite_json, workspace)
            elif path.exists():
                path.unlink()
                fsync_path(path.parent)

    def set_synced_alias(self, name: str, remote_id: str, alias: str, number: int) -> None:
        """Record `number` as the alias's version at the latest push to or pull from `remote_id`."""
        if self.read_synced_alias(name, remote_id, alias) != number:
            directory = self.root / self.check_writable_name(name) / "synced" / remote_id
            conflict = find_case_conflict(alias, list_entries(directory, ALIAS_PATTERN))
            if conflict and self.read_alias(name, conflict) is None:  # the stale record of a deleted alias
                delete_path(directory / conflict)
            self._save_file(directory / check_alias(alias), f"{number}\n".encode())

    def set_note(self, version: Version, title: str, note: bytes) -> None:
        """Attach the JSON document `note` to `version`, replacing any earlier note with the same `title`."""
        self._save_file(version.notes_directory / f"{title}.json", note)

    def ensure_scratch_directory(self) -> Path:
        """Return the directory for work in progress. It is inside the store, so a rename can publish from it."""
        (directory := self.root / SCRATCH_DIR).mkdir(parents=True, exist_ok=True)
        return directory

    def ensure_checkpoints_directory(self) -> Path:
        """Return the directory for training runs. Unlike scratch files, checkpoints are kept after a crash."""
        (directory := self.root / CHECKPOINTS_DIR).mkdir(parents=True, exist_ok=True)
        return directory

    def delete_orphans(self) -> None:
        """Delete the temporary files of writers that were killed."""
        for path in find_orphans(self.root):
            with suppress(OSError):  # The path may belong to another user.
                delete_path(path)

    @contextmanager
    def create_workspace(self) -> Iterator[Path]:
        """Yield a locked temporary directory. It is deleted on exit, or by the next writer if this one is killed."""
        self.delete_orphans()
        directory = make_unique_path(self.ensure_scratch_directory())
        directory.mkdir()
        try:
            with lock_directory(directory):
                yield directory
        finally:
            delete_path(directory)

    @contextmanager
    def create_draft(self) -> Iterator[Draft]:
        """Yield an empty draft, which is deleted on exit unless it has been published."""
        with self.create_workspace() as workspace:
            (workspace / "draft").mkdir()
            yield Draft(workspace / "draft")

    def get_next_number(self, name: str) -> int:
        """Return the lowest version number above all that `name` has ever had."""
        claims = list_entries(self.root / name / "claims", VERSION_NUMBER_PATTERN)
        return 1 + max([0, *map(int, claims), *self.list_versions(name)])

    def publish(self, name: str, draft: Draft, number: int | None = None) -> Version:
        """Atomically turn a sealed draft into a version, and open it.

        Args:
            name: The model's name.
            draft: A sealed draft from `create_draft`.
            number: The version number, for a copy from another store. The default is the next unused number.

        Raises:
            ConflictError: `number` has been used for different content, or `name` has a letter case conflict.
        """
        # Opening the draft validates its manifest and file sizes before it becomes visible.
        digest = Version(f"The new version of {name}", draft.directory).manifest.digest
        with lock_directory(self.root):
            self.check_writable_name(name)
            number = number or self.get_next_number(name)
            if not self.check_version_digest(name, number, digest):
                _write_file(self._get_claim_path(name, number), f"{digest}\n".encode(), draft.directory.parent)
                draft.directory.rename(self.get_version_path(name, number))
                fsync_path(self.root / name)
                fsync_path(self.root)
            return self.open(f"{name}@{number}")

    def restore(self, name: str, number: int, draft: Draft) -> None:
        """Replace a damaged version with a sealed draft. The caller must have checked that the digests are equal."""
        Version(f"The new copy of {name}@{number}", draft.directory)  # Validates the draft.
        with lock_directory(self.root):
            self.get_version_path(name, number).rename(draft.directory.with_name("damaged"))
            draft.directory.rename(self.get_version_path(name, number))
            fsync_path(self.root / name)

    def check_removable(self, name: str, numbers: Sequence[int]) -> None:
        """Check that the versions `numbers` of the model `name` may be removed.

        Raises:
            ConflictError: One of them has an alias, or a damaged alias may have pointed to it.
            InputError: One of the directories was not created by Firth.
        """
        aliases_by_number: dict[int, list[str]] = {}
        for alias, target in self.list_aliases(name).items():
            aliases_by_number.setdefault(target, []).append(alias)
        for number in numbers:
            if aliases := aliases_by_number.get(number):
                raise ConflictError(
                    f"{name}@{number} has the alias {', '.join(aliases)}. Move the alias with `firth alias`, or "
                    f"delete it with `firth unalias {name}@{aliases[0]}`."
                )
            if damaged := aliases_by_number.get(0):
                raise ConflictError(
                    f"The alias {name}@{damaged[0]} is damaged, so {name}@{number} may be in use. Set the alias again."
                )
            if not self.was_published(name, number):
                raise InputError(f"{self.get_version_path(name, number)} was not created by Firth. Check `store`.")

    def remove(self, name: str, *numbers: int) -> None:
        """Remove each version atomically. This needs no free disk space, and open versions stay readable.

        Nothing is removed if one of the versions does not exist or fails `check_removable`.
        """
        scratch_paths = [make_unique_path(self.ensure_scratch_directory()) for _ in numbers]
        with lock_directory(self.root):
            for number in numbers:
                self.resolve(f"{name}@{number}")
            self.check_removable(name, numbers)
            for claim_path in (self._get_claim_path(name, number) for number in numbers):
                if not claim_path.exists():  # An empty claim keeps the number reserved, and fits on a full disk.
                    claim_path.parent.mkdir(exist_ok=True)
                    claim_path.touch()
                    fsync_path(claim_path.parent)
            for number, path in zip(numbers, scratch_paths, strict=True):
                self.get_version_path(name, number).rename(path)
            fsync_path(self.root / name)
            self._delete_unused_notes(name)
        for path in scratch_paths:
            delete_path(path)

    def _save_file(self, path: Path, content: bytes) -> None:
        with self.create_workspace() as workspace:
            _write_file(path, content, workspace)

    def _delete_unused_notes(self, name: str) -> None:
        if directories := set((self.root / name / "notes").glob("*")):
            with suppress(FirthError):  # If a version cannot be opened, any of the notes may belong to it.
                used = {self.open(f"{name}@{number}").notes_directory for number in self.list_versions(name)}
                for directory in directories - used:
                    delete_path(directory)


def _write_file(path: Path, content: bytes, workspace: Path) -> None:
    """Write a file atomically and durably, creating its directory if necessary."""
    path.parent.mkdir(parents=True, exist_ok=True)
    fsync_path(path.parent.parent)
    with open_atomic(path, workspace) as file:
        file.write(content)
