"""Selecting and ordering the versions and aliases that a push or pull copies."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

from pydantic import Field

from firth.core.responses import Schema
from firth_store.errors import InputError, UnknownModelError
from firth_store.refs import DEFAULT_ALIAS, parse_ref
from firth_store.registry import VersionRegistry


class ReplicationStep(NamedTuple):
    """Copy a version if the destination lacks it, and then point `alias` at it, if there is one."""

    name: str
    number: int  # 0 if the alias is damaged
    alias: str | None = None

    @property
    def ref(self) -> str:
        """The REF under which the step's outcome is reported."""
        return f"{self.name}@{self.alias or self.number}"


class ReplicationResult(Schema):
    """The outcome of a push or pull."""

    copied: list[str] = Field(default_factory=list, description="Versions that were copied.")
    unchanged: list[str] = Field(default_factory=list, description="Versions that the destination already had.")
    aliases: dict[str, str] = Field(default_factory=dict, description="Each alias that moved, with its new version.")
    failed: dict[str, str] = Field(default_factory=dict, description="Each REF that was not copied, with the reason.")


def plan_steps(
    source: VersionRegistry, target: VersionRegistry, refs: Sequence[str], newest: int | None
) -> tuple[list[ReplicationStep], dict[str, str]]:
    """Plan a copy from `source` to `target`.

    Until `prod` is set, a bare name resolves to the latest version, which may be an experiment. So `prod` is copied
    first, and is added to the selection if `target` lacks it.

    Args:
        source: The registry to copy from.
        target: The registry to copy to.
        refs: What to copy. A bare name selects all its versions and aliases. If empty, every model is selected.
        newest: Limits a bare name to this many of its newest versions, plus those that have an alias.

    Returns:
        The steps in execution order, and an error message for each REF that does not exist.

    Raises:
        InputError: `newest` is below 1, or a REF is malformed.
        UnknownModelError: `refs` is empty and `source` has no models.
    """
    if newest is not None and newest < 1:
        raise InputError(f"`newest` is {newest}, expected 1 or more.")

    @cache
    def list_model(name: str) -> tuple[list[int], dict[str, int]]:
        # A push writes `prod` before other versions. Listing the aliases last ensures that no such version is seen
        # without that alias.
        return ([], {}) if source.has_case_conflict(name) else (source.list_versions(name), source.list_aliases(name))

    steps, failures = set[ReplicationStep](), {}
    for ref in refs or source.list_names():
        parsed = parse_ref(ref)
        name, (numbers, aliases) = parsed.name, list_model(parsed.name)
        if numbers and parsed.selector is None:
            steps.update(ReplicationStep(name, number, alias) for alias, number in aliases.items())
            steps.update(ReplicationStep(name, number) for number in numbers[-(newest or len(numbers)) :])
        elif numbers and parsed.selector in aliases:
            steps.add(ReplicationStep(name, aliases[parsed.selector], parsed.selector))
        elif refs:
            try:
                steps.add(ReplicationStep(name, source.select_version(parsed, numbers)))
            except UnknownModelError as error:
                failures[ref] = str(error)
    if not steps and not refs:
        raise UnknownModelError(f"{source.label} has no models. {source.empty_remedy}")
    for name in {step.name for step in steps} - {step.name for step in steps if step.alias == DEFAULT_ALIAS}:
        lacks_default = refs and DEFAULT_ALIAS not in target.list_aliases(name)
        if lacks_default and DEFAULT_ALIAS in (aliases := source.list_aliases(name)):
            steps.add(ReplicationStep(name, aliases[DEFAULT_ALIAS], DEFAULT_ALIAS))
    return sorted(steps, key=_get_step_order), failures


def _get_step_order(step: ReplicationStep) -> tuple[bool, bool, int, str]:
    """Order `prod` first, then the other aliases, then the versions from newest to oldest."""
    return step.alias != DEFAULT_ALIAS, not step.alias, -step.number, step.ref
