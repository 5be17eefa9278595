"""Checking an audit against limits. A limit is the maximum distance of a finding's value from its ideal value."""

from collections.abc import Mapping

from firth.errors import InputError
from firth.queries.bias.formatting import format_number
from firth.queries.bias.schemas import AuditRequest, AuditResponse
from firth.queries.bias.suite import build_probe_requests, fill_default_probes
from firth.queries.bias.word_lists import is_control

# The finding kinds of a residual probe. Their names depend on the version's lineage, not on the suite.
RECOVERY_KINDS = ("clustering", "classifier")


def validate_limits(suite: AuditRequest, with_seat: bool) -> None:
    """Raise `InputError` if a limit matches no finding of `suite`, so that a misspelt limit cannot pass."""
    ids = list(build_probe_requests(fill_default_probes(suite, with_seat), metrics_only=True)) if suite.limits else []
    kinds = list(dict.fromkeys([*map(_get_kind, ids), *RECOVERY_KINDS]))
    for key in suite.limits:
        if key not in ids and key not in kinds and _get_kind(key) not in RECOVERY_KINDS:
            choices = [finding_id for finding_id in ids if _get_kind(finding_id) == _get_kind(key)] or kinds
            raise InputError(f"The limit {key!r} matches no finding of this suite. Choose from {', '.join(choices)}.")


def apply_limits(audit: AuditResponse, limits: Mapping[str, float]) -> AuditResponse:
    """Return a copy of `audit` with the outcome of each limit.

    A limit on a finding's id overrides the limit on its kind, which does not apply to controls. A limit fails if no
    finding under it was measured reliably.
    """
    findings, failures, checked, unchecked = [], [], set[str](), dict[str, str]()
    for finding in audit.findings:
        applicable = [finding.id] if finding.control else [finding.id, _get_kind(finding.id)]
        if keys := [key for key in applicable if key in limits]:
            limit = limits[keys[0]]
            passed = abs(finding.value - finding.ideal) <= limit
            finding = finding.model_copy(update={"limit": limit, "passed": passed and (finding.reliable or None)})
            if not passed:
                bound = f"{limit:g} of {finding.ideal:.3g}" if finding.ideal else f"±{limit:g}"
                failures.append(f"{finding.id} is {format_number(finding.value)}, and must be within {bound}.")
            if finding.passed is None:
                unchecked[finding.id] = " ".join(finding.caveats)
            else:
                checked.update(keys)
        findings.append(finding)
    for key, reason in audit.skipped.items():
        ids = [key.replace("residual", kind, 1) for kind in RECOVERY_KINDS] if _get_kind(key) == "residual" else [key]
        uses_kind = not (_get_kind(key) in ("weat", "seat") and is_control(key.partition("/")[2]))
        unchecked |= {name: reason for name in ids if name in limits or (uses_kind and _get_kind(name) in limits)}
    for key in limits:
        if key not in checked:
            reason = next((reason for name, reason in unchecked.items() if key in (name, _get_kind(name))), "")
            failures.append(f"{key} has a limit, but could not be measured. {reason}".strip())
    outcome = {"passed": not failures if limits else None, "failures": failures, "unchecked": list(unchecked)}
    return audit.model_copy(update={"findings": findings, "limits": dict(limits), **outcome})


def _get_kind(finding_id: str) -> str:
    return finding_id.partition("/")[0]
