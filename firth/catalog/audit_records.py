"""The bias metadata in a store: the latest audit records of each version, and the suites that gate aliases."""

from contextlib import suppress
from datetime import UTC, datetime

from pydantic import Field, ValidationError

from firth.core.responses import Schema
from firth.queries.bias.schemas import AuditRequest, AuditResponse
from firth_store.store import Store
from firth_store.version import Version

_NOTE_TITLE = "audit"


class AuditRecord(Schema):
    """The stored summary of an audit."""

    created: datetime
    passed: bool | None = Field(description="Whether every limit was met; null if there were no limits.")
    limits: dict[str, float]
    findings: dict[str, float]


def write_audit_record(store: Store, version: Version, audit: AuditResponse, alias: str | None = None) -> None:
    """Store a summary of `audit` as the note `audit` of `version`, or as `audit@ALIAS` for the gate of `alias`."""
    created = datetime.now(UTC).replace(microsecond=0)
    findings = {finding.id: finding.value for finding in audit.findings}
    record = AuditRecord(created=created, passed=audit.passed, limits=audit.limits, findings=findings)
    title = f"{_NOTE_TITLE}@{alias}" if alias else _NOTE_TITLE
    store.set_note(version, title, record.model_dump_json(indent=2).encode())


def read_audit_records(store: Store, version: Version) -> dict[str, AuditRecord]:
    """Return the audit records of `version` by title. A corrupt record is ignored, so the version stays usable."""
    records = {}
    for title, note in store.read_notes(version).items():
        if title.startswith(_NOTE_TITLE):
            with suppress(ValidationError):
                records[title] = AuditRecord.model_validate_json(note)
    return records


def read_gates(store: Store, name: str) -> dict[str, AuditRequest | None]:
    """Return the suite of each gated alias of the model `name`. It is None if it is corrupt or has no limits."""
    suites: dict[str, AuditRequest | None] = {}
    for alias, content in store.read_gates(name).items():
        try:
            suites[alias] = suite if (suite := AuditRequest.model_validate_json(content)).limits else None
        except ValidationError:
            suites[alias] = None
    return suites


def read_alias_limits(store: Store, name: str) -> dict[str, dict[str, float] | None]:
    """Return the limits of each gated alias of the model `name`, or None for a corrupt gate."""
    return {alias: suite.limits if suite else None for alias, suite in read_gates(store, name).items()}
