"""Auditing versions in a store, and external models, for bias."""

import os
from collections.abc import Mapping
from contextlib import suppress

from pydantic import Field

from firth.catalog.audit_records import write_audit_record
from firth.core.embeddings import Embeddings
from firth.core.responses import Schema
from firth.model import Model
from firth.operations.external.encoders import EncoderLike, create_encoder
from firth.queries.bias.audit import run_audits
from firth.queries.bias.schemas import AuditResponse
from firth.queries.bias.sources import ProbeSource
from firth.queries.bias.suite import SuiteLike, load_suite
from firth.reports.audit_report import render_audit_report
from firth_store.store import Store


class AuditReport(Schema):
    """The audits of one model, or of two."""

    audits: list[AuditResponse] = Field(description="One audit per model, in the order of the arguments.")

    @property
    def passed(self) -> bool:
        """Whether no model fails a limit."""
        return all(audit.passed is not False for audit in self.audits)

    def html(self) -> str:
        """Return the report as a self-contained HTML page."""
        return render_audit_report(self.audits)


def audit(
    ref: str | Model | EncoderLike,
    other: str | Model | EncoderLike | None = None,
    *,
    suite: SuiteLike = None,
    limits: Mapping[str, float] | None = None,
    name: str | None = None,
    store: str | os.PathLike[str] | None = None,
) -> AuditReport:
    """Audit one model for bias, or two side by side.

    If the store is writable, a summary of each REF's audit is recorded there, and `firth.describe` returns it.
    Nothing is stored about an external model.

    Args:
        ref: A REF, an opened `Model`, or an external model. An external model is a `firth.Endpoint`, a function from a
            list of texts to one vector per text, or an object with such a method named `encode`.
        other: A second model, such as a debiased child of the first.
        suite: The path of a TOML or JSON suite, or its parsed content. The default is the built-in suite.
        limits: The maximum distance from the ideal value, by finding id or kind, in addition to the suite's limits.
        name: The external model's name in the results. The default is the endpoint's model or the function's name.
        store: The store's directory. The default is FIRTH_STORE, or else the user data directory.

    Returns:
        One audit per model. A failed limit sets `passed` to false, and raises no error.

    Raises:
        UnknownModelError: A version does not exist.
        UnsupportedQueryError: A version has no dense vectors.
        InputError: The suite or a limit is invalid, no probe could be run, or a function returned invalid vectors.
        ServerError: An endpoint is unreachable, timed out, failed, or returned invalid vectors.
    """
    request = load_suite(suite, limits)
    models = [ref] if other is None else [ref, other]
    sources = [_open_source(model, name, store) for model in models]
    if len(sources) == 2 and sources[0].ref == sources[1].ref and not isinstance(sources[1], Embeddings):
        sources[1].ref += " (2)"
    audits = run_audits(sources, request)
    for model, source, result in zip(models, sources, audits, strict=True):
        if isinstance(model, str) and isinstance(source, Embeddings):
            with suppress(OSError):
                write_audit_record(Store(store), source.version, result)
    return AuditReport(audits=audits)


def _open_source(
    model: str | Model | EncoderLike, name: str | None, store: str | os.PathLike[str] | None
) -> ProbeSource:
    if isinstance(model, str):
        return Embeddings(Store(store).open(model))
    return model.embeddings if isinstance(model, Model) else create_encoder(model, name)
