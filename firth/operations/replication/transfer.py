"""`push`, `pull` and `follow`. No version is ever deleted or changed, on either side."""

import time
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

from firth.operations import alias_gate
from firth.operations.replication.download import download_version
from firth.operations.replication.plan import ReplicationResult, ReplicationStep, plan_steps
from firth.utils.files import StrPath
from firth_store.errors import ConflictError, DamagedVersionError, FirthError, InputError
from firth_store.refs import DEFAULT_ALIAS, VersionId
from firth_store.registry import VersionRegistry
from firth_store.remote import RemoteStore
from firth_store.store import Store

_MAX_BACKOFF_SECONDS = 300


def push(
    url: StrPath, *refs: str, newest: int | None = None, repair: bool = False, store: StrPath | None = None
) -> ReplicationResult:
    """Copy versions and aliases from the store to object storage.

    Args:
        url: A URL such as "s3://bucket/firth", or a directory outside the store.
        *refs: What to copy. A bare name selects all its versions and aliases. The default is every model. An alias
            that is named here is moved even if it was moved at `url` from elsewhere.
        newest: Copy only this many of each name's newest versions, plus those that have an alias.
        repair: Also verify the versions that are already at `url`, and upload damaged files again.
        store: The store's directory. The default is FIRTH_STORE, or else the user data directory.

    Returns:
        What was copied. A REF that fails is listed in `failed`, and does not stop the others.

    Raises:
        InputError: `url`, `newest` or a REF is invalid.
        StorageError: The storage cannot be reached, or the bucket does not exist.
        UnknownModelError: No REF was given and the store has no models.
    """
    pusher = _Pusher(Store(store), RemoteStore(url), refs, newest, repair)
    pusher.remote.check_bucket()
    return pusher.run(pusher.store, pusher.remote)


def pull(
    url: StrPath,
    *refs: str,
    newest: int | None = None,
    trust_index: bool = False,
    repair: bool = False,
    store: StrPath | None = None,
) -> ReplicationResult:
    """Copy pushed versions and aliases from object storage into the store.

    Every file is verified, and the store's own bias limits apply to the aliases.

    Args:
        url: A URL such as "s3://bucket/firth", or a directory, that versions were pushed to.
        *refs: What to copy. A bare name selects all its versions and aliases. The default is every model. An alias
            that is named here is moved even if it was moved only in the store.
        newest: Copy only this many of each name's newest versions, plus those that have an alias.
        trust_index: Copy each search index instead of rebuilding it. A crafted index can run code, so use this only
            if nobody else can write to `url`.
        repair: Also verify the versions that are already in the store, and replace damaged ones.
        store: The store's directory. The default is FIRTH_STORE, or else the user data directory.

    Returns:
        What was copied. A REF that fails is listed in `failed`, and does not stop the others.

    Raises:
        InputError: `url`, `newest` or a REF is invalid.
        StorageError: The storage cannot be reached, or the bucket does not exist.
        UnknownModelError: No REF was given and `url` has no models.
    """
    puller = _Puller(Store(store), RemoteStore(url), refs, newest, repair, trust_index)
    puller.remote.check_bucket()
    return puller.run(puller.remote, puller.store)


def follow(
    url: StrPath,
    *refs: str,
    every: float = 5,
    newest: int | None = None,
    trust_index: bool = False,
    repair: bool = False,
    store: StrPath | None = None,
) -> Iterator[ReplicationResult]:
    """Pull repeatedly, so that the store is a replica of `url`. A failed REF is retried with exponential backoff.

    Args:
        url: As for `pull`.
        *refs: As for `pull`.
        every: The number of seconds to wait between pulls.
        newest: As for `pull`.
        trust_index: As for `pull`.
        repair: As for `pull`. Each version is verified once.
        store: As for `pull`.

    Yields:
        The result of each pull, without end. An outage is reported in `failed`, under the URL.

    Raises:
        InputError: `url`, `newest` or a REF is invalid.
    """
    puller = _Puller(Store(store), RemoteStore(url), refs, newest, repair, trust_index)
    while True:
        try:
            yield puller.run(puller.remote, puller.store)
        except InputError:
            raise
        except (FirthError, OSError) as error:
            yield ReplicationResult(failed={puller.remote.label: str(error)})
        time.sleep(every)


@dataclass
class _Replicator(ABC):
    """Runs a replication plan. Subclasses implement the two kinds of copy for one direction."""

    store: Store
    remote: RemoteStore
    refs: tuple[str, ...]
    newest: int | None
    repair: bool

    def __post_init__(self) -> None:
        self.named_refs, self.remote_id = set(self.refs), self.remote.storage.storage_id
        directory = self.remote.storage.local_directory
        if directory and directory.resolve().is_relative_to(self.store.root.resolve()):
            raise InputError(f"{self.remote.label} is inside the store. Use object storage or another directory.")

    @abstractmethod
    def copy_version(self, version: VersionId) -> bool:
        """Copy a version, and return False if the destination already had it."""

    @abstractmethod
    def copy_alias(self, step: ReplicationStep, alias: str) -> bool:
        """Point the destination's alias at the step's version if it should move, and return whether it moved."""

    def run(self, source: VersionRegistry, target: VersionRegistry) -> ReplicationResult:
        """Plan and run all steps. If `prod` fails and `target` has none, the model's other steps are skipped."""
        steps, failures = plan_steps(source, target, self.refs, self.newest)
        result, blocked_names, completed = ReplicationResult(failed=failures), set[str](), set[VersionId]()
        for step in steps:
            version = VersionId(step.name, step.number)
            try:
                if step.name in blocked_names:
                    raise FirthError(f"{step.ref} was skipped: it could be served instead of {step.name}@prod.")
                if not step.number:
                    raise DamagedVersionError(f"The alias {step.ref} has no version number. Set it and push it again.")
                if version not in completed:
                    (result.copied if self.copy_version(version) else result.unchanged).append(version.ref)
                    completed.add(version)
                if step.alias and self.copy_alias(step, step.alias):
                    result.aliases[step.ref] = version.ref
            except FirthError as error:
                result.failed[step.ref] = str(error)
                if step.alias == DEFAULT_ALIAS and target.read_alias(step.name, DEFAULT_ALIAS) is None:
                    blocked_names.add(step.name)
        return result


class _Pusher(_Replicator):
    """Copies from the store to the remote store."""

    def copy_version(self, version: VersionId) -> bool:
        return self.remote.upload(self.store.open(version.ref), self.repair)

    def copy_alias(self, step: ReplicationStep, alias: str) -> bool:
        name, remote_number = step.name, self.remote.read_alias(step.name, alias)
        synced_number = self.store.read_synced_alias(name, self.remote_id, alias)
        if remote_number == 0 and not self.repair and step.ref not in self.named_refs:
            raise ConflictError(
                f"{name}/aliases/{alias} at {self.remote.label} does not contain a version number, so it is "
                "damaged or Firth did not write it. Use `repair=True` to replace it."
            )
        if remote_number and remote_number != step.number and step.ref not in self.named_refs:
            if synced_number == step.number:  # The alias has moved only on the remote side.
                return False
            # Without a record of the last sync, any version that this store has had is an expected target.
            is_expected = synced_number == remote_number or (
                not synced_number and self.store.was_published(name, remote_number)
            )
            if not is_expected:
                raise ConflictError(
                    f"{step.ref} at {self.remote.label} was moved to version {remote_number} from another store. Pull "
                    f"first, or name {step.ref} in the push to move it to version {step.number} anyway."
                )
        if remote_number != step.number:
            self.remote.set_alias(name, alias, step.number)
        with suppress(OSError):  # The store may be read-only.
            self.store.set_synced_alias(name, self.remote_id, alias, step.number)
        return remote_number != step.number


@dataclass
class _Puller(_Replicator):
    """Copies from the remote store to the store.

    It keeps state between runs, so that an idle poll reads no manifest and a failing step is retried with backoff.
    """

    trust_index: bool
    _pulled_versions: set[VersionId] = field(default_factory=set)
    # For each failed operation: the time of its next attempt, the following backoff in seconds, and its error.
    _failures: dict[object, tuple[float, float, FirthError]] = field(default_factory=dict)

    def copy_version(self, version: VersionId) -> bool:
        with self._apply_backoff(version):
            if version in self._pulled_versions and self.store.get_version_path(*version).exists():
                return False
            is_copied = download_version(self.store, self.remote, version, self.trust_index, self.repair)
            self._pulled_versions.add(version)
            return is_copied

    def copy_alias(self, step: ReplicationStep, alias: str) -> bool:
        with self._apply_backoff(step):
            local_number = self.store.read_alias(step.name, alias)
            synced_number = self.store.read_synced_alias(step.name, self.remote_id, alias)
            is_local_move = local_number and synced_number == step.number
            if should_move := local_number != step.number and (not is_local_move or step.ref in self.named_refs):
                alias_gate.alias(f"{step.name}@{step.number}", alias, store=self.store.root)  # Applies bias limits.
            self.store.set_synced_alias(step.name, self.remote_id, alias, step.number)
            return should_move

    @contextmanager
    def _apply_backoff(self, key: object) -> Iterator[None]:
        """Record a failure of the block under `key`, and raise it again without running the block until it is due."""
        retry_time, backoff, failure = self._failures.get(key, (0, 1, None))
        if failure and time.monotonic() < retry_time:
            raise failure.with_traceback(None)
        try:
            yield
        except FirthError as error:
            self._failures[key] = time.monotonic() + backoff, min(2 * backoff, _MAX_BACKOFF_SECONDS), error
            raise
