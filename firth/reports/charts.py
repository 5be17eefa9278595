"""The dot plot of the audit report: labelled rows of marks on a shared horizontal axis."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from firth.queries.bias.schemas import Finding

_MAX_TICKS = 6
_MARGIN_PERCENT = 3  # of the width, so that a mark at either end is not clipped


@dataclass(frozen=True)
class ChartMark:
    """An estimate, optionally with its confidence interval."""

    value: float
    interval: tuple[float, float] | None = None
    words: Mapping[str, float] = field(default_factory=dict)  # the individual scores, if `value` is their mean


class ChartRow(NamedTuple):
    """One row of a dot plot. `marks` and `findings` have one element per audited version."""

    label: str
    marks: Sequence[ChartMark | None]
    findings: Sequence[Finding | None] = ()


class DotPlot:
    """The rows of a chart, and axis ticks at round values that cover all of their marks.

    Args:
        rows: The rows, from top to bottom.
        baseline: The position of a vertical reference line, or None.
        end_labels: The labels of the left and the right end of the axis.
    """

    def __init__(
        self, rows: Sequence[ChartRow], baseline: float | None, end_labels: tuple[str, str] = ("", "")
    ) -> None:
        self.rows, self.baseline, self.end_labels = rows, baseline, end_labels
        marks = [mark for row in rows for mark in row.marks if mark]
        values = [value for mark in marks for value in (mark.value, *(mark.interval or ()), *mark.words.values())]
        values += [] if baseline is None else [baseline]
        low, high = min(values, default=0), max(values, default=0)
        power = 10 ** math.floor(math.log10(max(high - low, 0.01) / _MAX_TICKS))
        step = next(power * factor for factor in (1, 2, 5, 10, 20) if high - low <= power * factor * (_MAX_TICKS - 1))
        first = math.floor(low / step)
        self.ticks = [step * index for index in range(first, max(math.ceil(high / step), first + 1) + 1)]

    def get_x(self, value: float) -> str:
        """Return the horizontal position of `value`, as an SVG percentage."""
        fraction = (value - self.ticks[0]) / (self.ticks[-1] - self.ticks[0])
        return f"{_MARGIN_PERCENT + fraction * (100 - 2 * _MARGIN_PERCENT):.2f}%"
