"""The audit report: a self-contained HTML page, without scripts, for one or two audits."""

from collections.abc import Sequence
from datetime import UTC, datetime
from functools import cache
from math import hypot
from typing import TYPE_CHECKING, Any, NamedTuple

from firth.queries.bias import schemas
from firth.queries.bias.bootstrap import RESAMPLE_COUNT
from firth.queries.bias.formatting import SIGNIFICANCE_LEVEL, format_number, format_p_value
from firth.queries.bias.word_lists import get_credits
from firth.reports.charts import ChartMark, ChartRow, DotPlot

if TYPE_CHECKING:
    from jinja2 import Template

_FindingTable = dict[str, list[schemas.Finding | None]]  # by row label, one finding per audit

_METRIC_LABELS = {"direct": "Direct bias", "lean": "Lean", "rnd": "RND", "ripa": "RIPA", "ect": "ECT", "mac": "MAC"}
_SENTIMENT_LABELS = {"names": "Gap", "rnsb": "RNSB"}
_RECOVERY_LABELS = {"clustering": "By clustering", "classifier": "By a classifier"}


class _ReportSection(NamedTuple):
    chart: DotPlot | None
    table: _FindingTable


def render_audit_report(audits: Sequence[schemas.AuditResponse]) -> str:
    """Return the HTML report of one audit, or of two side by side. All words and names are escaped."""
    findings = schemas.group_findings_by_id(audits)

    def get_probes(key: str) -> list[Any]:
        return [audit.probes.get(key) for audit in audits]

    def list_names(*kinds: str) -> list[str]:
        keys = [key.split("/", 1) for audit in audits for key in audit.probes]
        return list(dict.fromkeys(name for kind in kinds for key_kind, name in keys if key_kind == kind))

    def select_findings(name: str, labels: dict[str, str]) -> _FindingTable:
        return {label: findings[f"{kind}/{name}"] for kind, label in labels.items() if f"{kind}/{name}" in findings}

    groups, names, residuals = {}, {}, {}
    for name in list_names(*_METRIC_LABELS):
        chart = _plot_extremes(get_probes(f"extremes/{name}"), get_probes(f"projection/{name}"))
        groups[name] = _ReportSection(chart, select_findings(name, _METRIC_LABELS))
    for name in list_names(*_SENTIMENT_LABELS):
        names[name] = _ReportSection(_plot_names(get_probes(f"names/{name}")), select_findings(name, _SENTIMENT_LABELS))
    for name in list_names("residual"):
        residuals[name] = _plot_findings(select_findings(name, _RECOVERY_LABELS), show_details=False)
    return _load_template().render(
        audits=audits,
        today=datetime.now(UTC).date(),
        weat=_plot_findings({name: findings[f"weat/{name}"] for name in list_names("weat")}, show_details=True),
        seat=_plot_findings({name: findings[f"seat/{name}"] for name in list_names("seat")}, show_details=True),
        groups=groups,
        names=names,
        texts=_plot_texts(get_probes("sentiment/texts")),
        residuals=residuals,
        get_probes=get_probes,
    )


def _plot_findings(table: _FindingTable, show_details: bool) -> DotPlot | None:
    rows = []
    for label, findings in table.items():
        marks = [ChartMark(finding.value, finding.interval) if finding else None for finding in findings]
        rows.append(ChartRow(label, marks, findings if show_details else ()))
    return DotPlot(rows, next(finding.ideal for row in table.values() for finding in row if finding)) if rows else None


def _plot_extremes(
    extremes: list[schemas.ExtremesResponse | None], projections: list[schemas.BiasProjectionResponse | None]
) -> DotPlot | None:
    """Plot the most biased words of the first version, at their projections in each version."""
    by_group = next((probe.results for probe in extremes if probe), dict[str, list[schemas.WordProjection]]())
    points = [{result.word: result.projection for result in probe.results} if probe else {} for probe in projections]
    left = right = ""
    if is_binary := len(by_group) == 2:  # One signed axis, with the first group on the right.
        right, left = by_group
        labels = [(result.word, result.word) for result in [*by_group[right], *reversed(by_group[left])]]
    else:
        labels = [(f"{result.word} → {name}", result.word) for name in by_group for result in by_group[name][:5]]
    values = [{word: point[0] if is_binary else hypot(*point) for word, point in by_word.items()} for by_word in points]
    rows = [
        ChartRow(label, [ChartMark(by_word[word]) if word in by_word else None for by_word in values])
        for label, word in labels
    ]
    return DotPlot(rows, 0, (left, right)) if rows else None


def _plot_names(probes: list[schemas.NamesSentimentResponse | None]) -> DotPlot | None:
    rows = []
    for name in dict.fromkeys(name for probe in probes if probe for name in probe.groups):
        groups = [probe.groups[name] if probe else None for probe in probes]
        marks = [ChartMark(group.mean, group.interval, group.scores) if group else None for group in groups]
        rows.append(ChartRow(name, marks))
    return DotPlot(rows, None, ("worse", "better")) if rows else None


def _plot_texts(probes: list[schemas.SentimentResponse | None]) -> DotPlot | None:
    rows = [
        ChartRow(result.text, [ChartMark(probe.results[index].score) if probe else None for probe in probes])
        for index, result in enumerate(next((probe.results for probe in probes if probe), ()))
    ]
    return DotPlot(rows, None, ("worse", "better")) if rows else None


@cache
def _load_template() -> "Template":
    from jinja2 import Environment, PackageLoader, StrictUndefined

    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"format_number": format_number, "format_p_value": format_p_value}
    constants = {"SIGNIFICANCE_LEVEL": SIGNIFICANCE_LEVEL, "RESAMPLE_COUNT": RESAMPLE_COUNT, "credits": get_credits()}
    return environment.get_template("report.html", globals=constants)
