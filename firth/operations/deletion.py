"""Deleting versions, aliases and orphaned files. Each deletion is planned first, so that a caller can confirm it."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import suppress

from pydantic import Field

from firth.core.responses import Schema
from firth.queries.bias.audit import DEBIASED_ALGORITHM
from firth.utils.files import StrPath
from firth_store.errors import FirthError, InputError
from firth_store.orphan_cleanup import delete_path, find_orphans, get_freed_size
from firth_store.refs import VersionId, check_name, parse_ref
from firth_store.store import Store

DEFAULT_KEEP = 3


class RemovalResult(Schema):
    """What `remove` or `prune` deleted, or would delete."""

    versions: list[str]
    leftovers: int = Field(description="The number of temporary files and directories left by killed writers.")
    size: int = Field(description="The bytes that are freed. Files that another version shares are not counted.")
    deleted: bool = Field(description="False for a dry run.")


class UnaliasResult(Schema):
    """The alias that `unalias` deleted."""

    alias: str
    model: str | None = Field(description="The version that the bare name now resolves to.")


ApprovalCallback = Callable[[RemovalResult], bool]


def remove(
    *refs: str, all_versions: bool = False, approve: ApprovalCallback | None = None, store: StrPath | None = None
) -> RemovalResult:
    """Delete versions, even damaged ones, and any temporary files of killed writers.

    Args:
        *refs: The versions to delete, such as "wiki@3". With `all_versions`, bare names instead.
        all_versions: Delete every version of each name.
        approve: Called with the planned deletion. Nothing is deleted unless it returns True.
        store: The store's directory. The default is FIRTH_STORE, or else the user data directory.

    Returns:
        What was deleted, or with `deleted=False` the plan that `approve` declined.

    Raises:
        ConflictError: One of the versions has an alias. Nothing is deleted.
        InputError: A REF is a bare name without `all_versions`, or a version with it.
        UnknownModelError: One of the versions does not exist.
    """
    target, selected = Store(store), list[VersionId]()
    for ref in refs:
        is_bare_name = parse_ref(ref).selector is None
        if all_versions and not is_bare_name:
            raise InputError(f"`all_versions=True` takes a name, but {ref} is a version. Give the name or omit it.")
        version = target.resolve(f"{ref}@latest" if is_bare_name else ref)
        if is_bare_name and not all_versions:
            raise InputError(f"{ref} is a name. Give a version, such as {version.ref}, or add `all_versions=True`.")
        selected += _list_version_ids(target, [version.name]) if all_versions else [version]
    return _delete_versions(target, list(dict.fromkeys(selected)), approve)


def prune(
    *names: str,
    keep: int = DEFAULT_KEEP,
    interrupted_runs: bool = False,
    approve: ApprovalCallback | None = None,
    store: StrPath | None = None,
) -> RemovalResult:
    """Delete old versions, and any temporary files of killed writers.

    Versions that have an alias are kept. So are the parents of debiased versions, which audits need.

    Args:
        *names: The models to prune. The default is all of them.
        keep: The number of newest undamaged versions to keep for each name.
        interrupted_runs: Also delete the checkpoints of training runs that could be resumed.
        approve: Called with the planned deletion. Nothing is deleted unless it returns True.
        store: The store's directory. The default is FIRTH_STORE, or else the user data directory.

    Returns:
        What was deleted, or with `deleted=False` the plan that `approve` declined.

    Raises:
        ConflictError: An alias is damaged, or was set on a selected version in the meantime. Nothing is deleted.
        InputError: `keep` is below 1, or the store does not exist.
        UnknownModelError: One of the names does not exist.
    """
    if keep < 1:
        raise InputError(f"`keep` is {keep}, expected 1 or more. To delete every version, use `firth.remove`.")
    target = Store(store)
    if not target.root.is_dir():
        raise InputError(f"There is no store at {target.root}. Check `store` or FIRTH_STORE.")
    model_names = [target.resolve(f"{check_name(name)}@latest").name for name in names] or target.list_names()
    candidates = [version for name in dict.fromkeys(model_names) for version in _find_old_versions(target, name, keep)]
    retained = set(_list_version_ids(target, target.list_names())) - set(candidates)
    required_refs = _find_debiased_parents(target, retained) if candidates else set()
    selected = [version for version in candidates if version.ref not in required_refs]
    return _delete_versions(target, selected, approve, interrupted_runs=interrupted_runs)


def unalias(ref: str, store: StrPath | None = None) -> UnaliasResult:
    """Delete an alias. Its version is kept, and its bias limits apply again if the alias is set again.

    Args:
        ref: The alias, such as "wiki@staging".
        store: The store's directory. The default is FIRTH_STORE, or else the user data directory.

    Returns:
        The deleted alias, and the version that the bare name now resolves to.

    Raises:
        InputError: `ref` is not of the form NAME@ALIAS.
        UnknownModelError: The alias does not exist.
    """
    target, parsed, default_ref = Store(store), parse_ref(ref), None
    if parsed.selector is None:
        raise InputError(f"{ref} is a name, expected an alias such as {ref}@prod.")
    target.remove_alias(parsed.name, parsed.selector)
    with suppress(FirthError):
        default_ref = target.resolve(parsed.name).ref
    return UnaliasResult(alias=ref, model=default_ref)


def _list_version_ids(store: Store, names: Iterable[str]) -> list[VersionId]:
    return [VersionId(name, number) for name in names for number in store.list_versions(name)]


def _find_old_versions(store: Store, name: str, keep: int) -> list[VersionId]:
    """Return the versions without an alias that precede the newest `keep` undamaged ones.

    Damaged versions do not count towards `keep`, so they never cause the last usable version to be deleted.
    """
    numbers, aliased_numbers = store.list_versions(name), set(store.list_aliases(name).values())
    if set(numbers[:-keep]) <= aliased_numbers:  # Nothing could be deleted, so skip the verification.
        return []
    while numbers and keep:
        with suppress(FirthError):
            store.open(f"{name}@{numbers.pop()}").verify()
            keep -= 1
    return [VersionId(name, number) for number in numbers if number not in aliased_numbers]


def _find_debiased_parents(store: Store, versions: Iterable[VersionId]) -> set[str]:
    """Return the REFs of the parents of the debiased `versions`. An audit compares each with its parent."""
    parent_refs = set()
    for version in versions:
        with suppress(FirthError):
            provenance = store.open(version.ref).manifest.provenance
            if provenance.algo == DEBIASED_ALGORITHM and provenance.parent:
                parent_refs.add(provenance.parent.ref)
    return parent_refs


def _delete_versions(
    store: Store, versions: list[VersionId], approve: ApprovalCallback | None, *, interrupted_runs: bool = False
) -> RemovalResult:
    """Delete `versions` and the store's orphans, if all can be removed and `approve` accepts the plan."""
    numbers_by_name = defaultdict(list)
    for name, number in versions:
        numbers_by_name[name].append(number)
    for name, numbers in numbers_by_name.items():
        store.check_removable(name, numbers)
    orphans = set(find_orphans(store.root, interrupted_runs))
    size = get_freed_size([*orphans, *(store.get_version_path(*version) for version in versions)])
    refs = [version.ref for version in versions]
    plan = RemovalResult(versions=refs, leftovers=len(orphans), size=size, deleted=False)
    if approve and not approve(plan):
        return plan
    for name, numbers in numbers_by_name.items():  # An alias may have been set while `approve` was waiting.
        store.check_removable(name, numbers)
    for path in find_orphans(store.root, interrupted_runs):  # Iterate again, so that each is locked when deleted.
        if path in orphans:
            delete_path(path)
    for name, numbers in numbers_by_name.items():
        store.remove(name, *numbers)
    return plan.model_copy(update={"deleted": True})
