"""Opens the parent of an update, so that no other update of the same name is lost."""

from collections.abc import Iterator
from contextlib import contextmanager

from firth.errors import ConflictError
from firth.utils.progress import log_warning
from firth_store.locks import lock_directory
from firth_store.refs import parse_ref
from firth_store.store import Store
from firth_store.version import Version


@contextmanager
def lock_parent(store: Store, ref: str, name: str) -> Iterator[tuple[Version, int | None]]:
    """Wait for the other updates of `name`, and yield the version that `ref` then resolves to.

    Yields:
        The parent, and the number that the new version must get. That is None if `name` is not the parent's name.

    Raises:
        ConflictError: The new version would lack the changes of the latest one, and `ref` does not show that this is
            intended: it is a bare name, or the latest version was published during this call.
    """
    parsed = parse_ref(ref)
    store.resolve(ref)
    if parsed.name != name:
        yield store.open(ref), None
        return
    initial_latest = store.list_versions(name)[-1:]
    with lock_directory(store.root / name):
        number, parent = store.get_next_number(name), store.open(ref)
        if (latest_ref := store.resolve(f"{name}@latest").ref) != parent.ref:
            problem = f"{ref} is {parent.ref}, but " if ref != parent.ref else ""
            problem += f"{latest_ref} is newer than {parent.ref}, and this update would lack its changes."
            if parsed.selector is None or store.list_versions(name)[-1:] != initial_latest:
                raise ConflictError(
                    f'{problem} Use `parent="{name}@latest"` to keep them, or `parent="{parent.ref}"` to drop them.'
                )
            log_warning(problem)
        yield parent, number
