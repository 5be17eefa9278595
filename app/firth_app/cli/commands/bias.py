"""The `bias` command, and the options and audit table that `alias` and `debias` share with it."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import click

import firth
from firth.queries.bias.formatting import SIGNIFICANCE_LEVEL, format_interval, format_number, format_p_value
from firth.queries.bias.schemas import AuditResponse, Finding, ResidualBiasResponse, group_findings_by_id
from firth.utils.outputs import OutputFiles
from firth_app.cli.options import FILE, POSITIVE, drop_unset, force_option, store_command
from firth_app.cli.output import escape_controls, format_table, print_response, redirect_report
from firth_store.store import Store


def _parse_limits(_context: click.Context, _parameter: click.Parameter, values: tuple[str, ...]) -> dict[str, float]:
    try:
        return {key.strip(): float(limit) for key, _, limit in (value.rpartition("=") for value in values) if key[0]}
    except (ValueError, IndexError) as error:
        message = f"Found {' '.join(values)!r}; expected a finding or its kind and a number, such as weat=0.8."
        raise click.BadParameter(message) from error


limit_option = click.option(
    "--limit",
    "limits",
    multiple=True,
    callback=_parse_limits,
    metavar="ID=NUMBER",
    help="Maximum distance from the ideal for a finding (lean/gender), or for all of a kind (weat). Repeatable.",
)
suite_option = click.option("--suite", type=FILE, help="A .toml or .json file of custom probes, limits or both.")


@store_command("bias")
@click.argument("ref", required=False)
@click.argument("other", required=False, metavar="[REF]")
@limit_option
@suite_option
@click.option("--html", type=FILE, help="Also write a self-contained HTML report with charts to this file.")
@force_option
@click.option("--endpoint", metavar="URL", help="Audit this OpenAI-compatible embedding service.")
@click.option("--endpoint-model", metavar="NAME", help="The model's name at the endpoint.")
@click.option("--api-key-env", metavar="VARIABLE", help="Holds the endpoint's key.  [default: FIRTH_ENDPOINT_API_KEY]")
@click.option("--timeout", type=float, help="Seconds for each complete response of the endpoint.  [default: 60]")
@click.option("--retries", type=click.IntRange(0), help="Maximum retries of each request.  [default: 4]")
@click.option("--batch-size", type=POSITIVE, help="Maximum texts per request.  [default: 256]")
def audit_bias(
    ref: str | None,
    other: str | None,
    limits: dict[str, float],
    suite: Path | None,
    html: Path | None,
    force: bool,
    store: Store,
    **endpoint_options: Any,
) -> None:
    """Audit a version or an embedding service for bias, or compare two audits.

    Give the earlier version first. The exit status is 3 if a model exceeds a limit. `firth probe` runs one probe.
    """
    models = [model for model in (ref, other, _create_endpoint(**endpoint_options)) if model is not None]
    if len(models) not in (1, 2):
        raise click.UsageError(f"Found {len(models)} models; expected one or two, each a REF or --endpoint.")
    output = OutputFiles(html, store, force=force) if html else None
    report = firth.audit(*models, suite=suite, limits=limits, store=store.root)
    if output:
        output.write_bytes(report.html().encode())
    with redirect_report(html):
        print_response(report if len(models) == 2 else report.audits[0], format_audits(report.audits))
    if html:
        click.echo(f"Wrote {html}", err=True)
    if failed := [audit for audit in report.audits if audit.failures]:
        raise firth.LimitError(" ".join(f"{audit.model} fails. {' '.join(audit.failures)}" for audit in failed))


def _create_endpoint(endpoint: str | None, endpoint_model: str | None, **options: Any) -> "firth.Endpoint | None":
    options = drop_unset(options)
    if endpoint is not None and endpoint_model is not None:
        return firth.Endpoint(endpoint, endpoint_model, **options)
    if endpoint is not None or endpoint_model is not None or options:
        raise click.UsageError("To audit a service, give both --endpoint URL and --endpoint-model NAME.")
    return None


def format_audits(audits: Sequence[AuditResponse]) -> str:
    """Format audits as a table with one row per finding and a group of columns per audit, followed by footnotes."""
    footnotes: dict[str, int] = {}
    headings = ["95% interval", "adjusted p", "words"] if len(audits) == 1 else ["95% interval", "adjusted p"]

    def format_finding(finding: Finding | None) -> list[str]:
        if finding is None:
            return ["-", *("" for _ in headings), ""]
        flags = {"FAILS": finding.passed is False, "control": finding.control, "unreliable": not finding.reliable}
        marks = [label for label, is_set in flags.items() if is_set]
        marks += [f"[{footnotes.setdefault(caveat, len(footnotes) + 1)}]" for caveat in finding.caveats]
        star = " *" if finding.p_adjusted is not None and finding.p_adjusted < SIGNIFICANCE_LEVEL else "  "
        coverage = f"{finding.known}/{finding.total}"
        cells = [format_interval(finding.interval), format_p_value(finding.p_adjusted) + star, coverage]
        return [format_number(finding.value), *cells[: len(headings)], " ".join(marks)]

    rows = [["", "ideal", *(cell for audit in audits for cell in [audit.model, *headings, ""])]]
    for finding_id, findings in group_findings_by_id(audits).items():
        ideal = next(finding.ideal for finding in findings if finding)
        rows.append([finding_id, f"{ideal:.2g}", *(cell for finding in findings for cell in format_finding(finding))])
    lines = [f"[{number}] {caveat}" for caveat, number in footnotes.items()] + list(_summarise_audits(audits))
    if any("*" in cell for row in rows for cell in row):
        lines.insert(0, f"* Significant at {SIGNIFICANCE_LEVEL} after Holm's correction.")
    align = "<>" + (">" + ">" * len(headings) + "<") * len(audits)
    return "\n".join([format_table(rows, align) if rows[1:] else "", "", *map(escape_controls, lines)]).strip("\n")


def _summarise_audits(audits: Sequence[AuditResponse]) -> Iterator[str]:
    if merged := sorted({word for audit in audits for word in audit.merged}):
        yield f"These names share a vector with an ordinary word: {', '.join(merged)}."
    for audit in audits:
        if audit.skipped:
            yield f"{audit.model} could not be measured on {', '.join(audit.skipped)}; --json says why."
        yield from (probe.meaning for probe in audit.probes.values() if isinstance(probe, ResidualBiasResponse))
        if audit.passed:
            unchecked = f", but could not be checked on {', '.join(audit.unchecked)}" if audit.unchecked else ""
            yield f"{audit.model} is within its limits{unchecked}."
