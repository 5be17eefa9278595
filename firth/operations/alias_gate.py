"""Moving an alias, subject to the bias limits that are stored with it."""

import os
from collections.abc import Mapping

from pydantic import Field

from firth.catalog.audit_records import read_gates, write_audit_record
from firth.core.embeddings import Embeddings
from firth.core.responses import QueryResponse
from firth.errors import InputError, LimitError
from firth.queries.bias.audit import run_audit
from firth.queries.bias.suite import SuiteLike, load_suite
from firth_store.store import Store


class AliasResult(QueryResponse):
    """An alias that now points to the version `model`."""

    alias: str
    limits: dict[str, float] = Field(description="The limits that this version met, and that later versions must meet.")
    unchecked: list[str] = Field(description="Probes that have a limit, but were skipped or are unreliable.")


def alias(
    ref: str,
    alias: str,
    *,
    suite: SuiteLike = None,
    limits: Mapping[str, float] | None = None,
    drop_limits: bool = False,
    store: str | os.PathLike[str] | None = None,
) -> AliasResult:
    """Point `alias` to a version, provided that the version meets the alias's bias limits.

    The limits and their suite are stored with the alias, and apply to every later move.

    Args:
        ref: The version, as NAME, NAME@NUMBER or NAME@ALIAS.
        alias: The alias to create or move, such as `prod`.
        suite: A suite, or the path of one, that replaces the alias's probes and limits. It must have limits.
        limits: Limits that are added to the alias's, by finding id or kind.
        drop_limits: Whether to discard the alias's stored suite and limits first.
        store: The store's directory. The default is FIRTH_STORE, or else the user data directory.

    Returns:
        The version's REF, and the limits that the alias now has.

    Raises:
        LimitError: The version fails a limit. The alias and its limits are unchanged.
        UnknownModelError: The version does not exist.
        InputError: The alias name, the suite or a limit is invalid, or the stored limits are damaged.
    """
    target = Store(store)
    version = target.open(ref)
    name = version.ref.partition("@")[0]
    target.check_writable_alias(name, alias)
    gates = read_gates(target, name)
    if alias in gates and suite is None and not drop_limits and (suite := gates[alias]) is None:
        raise InputError(f"The limits of {name}@{alias} are damaged. Use `drop_limits=True`, and give them again.")
    request = load_suite(suite, limits)
    if suite is not None and not request.limits:
        raise InputError("The suite has no limits, so every version would pass. Add some to it, or give `limits`.")
    audit = run_audit(Embeddings(version), request) if request.limits else None
    if audit:
        write_audit_record(target, version, audit, alias)
        if not audit.passed:
            raise LimitError(f"{name}@{alias} was not moved, because {version.ref} fails. {' '.join(audit.failures)}")
        target.set_gate(name, alias, request.model_dump_json(indent=2, exclude_defaults=True).encode())
    target.set_alias(version.ref, alias)
    if drop_limits and not request.limits:
        target.set_gate(name, alias, None)
    unchecked = audit.unchecked if audit else []
    return AliasResult(model=version.ref, alias=alias, limits=request.limits, unchecked=unchecked)
