"""`firth.plot`: render a map or a word's path as SVG or PNG. Lengths are in typographic points."""

import os
import re
import warnings
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from firth.errors import InputError
from firth.queries.comparison.schemas import WordPathResponse
from firth.queries.projection.schemas import MapResponse
from firth.reports.label_layout import position_labels
from firth.utils.extras import require_extra
from firth.utils.outputs import OutputFiles
from firth_store.store import Store

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_CREATOR = "Firth plot"
_METADATA: dict[str, dict[str, str | None]] = {
    ".svg": {"Creator": _CREATOR, "Date": None},
    ".png": {"Software": _CREATOR},
}
_PALETTE = "#2563b0 #c8560c #1b7f4d #b0336f #6c4ab6 #0d7f91 #8a6a00 #c22f2f #5a7a12 #7a5240".split()  # noqa: SIM905
_BLACK, _GREY = "#1c2128", "#656d76"
_MARGIN, _HEADER_HEIGHT, _LEGEND_ROW_HEIGHT = 48, 56, 16
_MIN_PAGE_WIDTH, _MAX_PAGE_WIDTH = 560, 1_500
_MAX_SMALL_PLOT_POINTS = 200  # Larger plots have smaller markers and labels, and no leader lines.
_MAX_LABEL_LENGTH = 40
_UNPRINTABLE = re.compile("[\0-\x1f\x7f-\x9f\ufffe\uffff]")


class _Marker(NamedTuple):
    label: str
    x: float
    y: float
    colour: str
    is_highlighted: bool


class _PlotSpec(NamedTuple):
    title: str
    subtitle: str
    markers: list[_Marker]  # in order of priority for a label
    legend: list[tuple[str, str]]  # (colour, text)
    path_length: int = 0  # the number of leading markers to connect with arrows


def check_plot_target(path: Path, store: Store, force: bool) -> OutputFiles:
    """Check that a plot can be written to `path`, and return the output to write it to. See `plot` for the errors."""
    require_extra("plot", "Plotting", "matplotlib")
    if path.suffix.lower() not in _METADATA:
        raise InputError(f"Found the file name {path}; expected one that ends in .svg or .png.")
    return OutputFiles(path, store, force=force)


def plot(
    answer: MapResponse | WordPathResponse,
    file: str | os.PathLike[str],
    *,
    force: bool = False,
    store: str | os.PathLike[str] | None = None,
) -> list[str]:
    """Render the result of `Model.map` or `Model.path` to an image file.

    Args:
        answer: The map or the word path.
        file: The output path. Its suffix, `.svg` or `.png`, selects the format.
        force: Whether to overwrite an existing file that is not one of Firth's plots.
        store: The store's directory, into which no plot may be written.

    Returns:
        Notes on anything that could not be shown, such as labels that did not fit.

    Raises:
        InputError: If `answer` has another type, if the suffix is unsupported, or if `file` may not be overwritten.
        FirthError: If the `plot` extra is not installed.
    """
    if not isinstance(answer, MapResponse | WordPathResponse):
        raise InputError(f"Found a {type(answer).__name__}; expected the result of a model's `map` or `path`.")
    output = check_plot_target(path := Path(file), Store(store), force)
    import matplotlib.style

    spec = _build_map_spec(answer) if isinstance(answer, MapResponse) else _build_path_spec(answer)
    settings, suffix = {"text.parse_math": False, "svg.fonttype": "none", "svg.hashsalt": _CREATOR}, path.suffix.lower()
    with matplotlib.style.context(["default", settings]), warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        figure, unlabelled = _draw_figure(spec)
        with output.open() as target:
            figure.savefig(target, format=suffix[1:], dpi=144, metadata=_METADATA[suffix])
    notes = [f"{unlabelled:,} of {len(spec.markers):,} points had no room for a label."] if unlabelled else []
    if suffix == ".png" and any("missing from font" in str(warning.message) for warning in caught):
        notes.append("The font lacks some of the characters. Write an .svg file, which uses the viewer's fonts.")
    return notes


def _build_map_spec(response: MapResponse) -> _PlotSpec:
    points, chosen = response.points, [point.word for point in response.points if point.chosen]
    title = f"{len(chosen):,} chosen words" if chosen else f"The {len(points):,} most frequent words"
    if has_neighbours := 0 < len(chosen) < len(points):
        title = f"Around {_format_label(', '.join(chosen))}"
    method = (
        "t-SNE" if response.explained is None else f"PCA, which shows {sum(response.explained):.0%} of the variance"
    )
    markers = [
        _Marker(point.word, point.x, point.y, _get_colour(point.cluster), point.chosen and has_neighbours)
        for point in points
    ]
    legend = [(_get_colour(index), ", ".join(cluster.words)) for index, cluster in enumerate(response.clusters)]
    return _PlotSpec(
        title, f"{response.model}, by {method}", markers, legend if 1 < len(legend) <= len(_PALETTE) else []
    )


def _build_path_spec(response: WordPathResponse) -> _PlotSpec:
    steps = response.steps
    sign = -1 if steps[-1].x < steps[0].x else 1  # Mirror the plot so that time runs to the right.
    markers = [_Marker(step.model, step.x * sign, step.y, _get_colour(index), True) for index, step in enumerate(steps)]
    for point in response.points:
        colour = _get_colour(point.steps[0]) if len(point.steps) == 1 else _GREY
        markers.append(_Marker(point.word, point.x * sign, point.y, colour, False))
    subtitle = "Each version's neighbours are in its colour, and those of several in grey"
    return _PlotSpec(f"The path of {_format_label(response.word)}", subtitle, markers, [], len(steps))


def _get_colour(index: int) -> str:
    return _PALETTE[index % len(_PALETTE)]


def _format_label(word: str) -> str:
    """Escape control characters, which XML cannot contain, and truncate to `_MAX_LABEL_LENGTH`."""
    text = _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], word)
    return text if len(text) <= _MAX_LABEL_LENGTH else f"{text[: _MAX_LABEL_LENGTH - 1]}…"


def _draw_figure(spec: _PlotSpec) -> tuple["Figure", int]:
    """Return the figure, and the number of markers whose labels did not fit."""
    from matplotlib.figure import Figure
    from matplotlib.font_manager import FontProperties
    from matplotlib.textpath import text_to_path

    markers, is_small = spec.markers, len(spec.markers) <= _MAX_SMALL_PLOT_POINTS
    coordinates = np.array([(marker.x, marker.y) for marker in markers])
    width = float(np.clip(300 + 36 * len(markers) ** 0.5, _MIN_PAGE_WIDTH, _MAX_PAGE_WIDTH))
    height = max(np.ptp(coordinates[:, 1]), 0.8) * (width / 2 - _MARGIN) + 2 * _MARGIN
    page = np.array([width, height])
    points = coordinates * (width / 2 - _MARGIN) + page / 2
    column_count = int(width // 260)
    footer_height = _LEGEND_ROW_HEIGHT * (-(-len(spec.legend) // column_count) + 1)

    figure = Figure(figsize=(width / 72, (height + _HEADER_HEIGHT + footer_height) / 72))
    axes = figure.add_axes((0, 0, 1, 1), xlim=(0, width), ylim=(-footer_height, height + _HEADER_HEIGHT))
    axes.axis("off")
    axes.text(20, height + 26, spec.title, size=15, weight="bold", color=_BLACK)
    axes.text(20, height + 9, spec.subtitle, size=9.5, color=_GREY)
    for index, (colour, text) in enumerate(spec.legend):
        row, column = divmod(index, column_count)
        x, y = 20 + column * (width - 40) / column_count, -_LEGEND_ROW_HEIGHT * (row + 0.7)
        axes.text(x, y, f"● {_format_label(text)}", size=9, color=colour)
    for start, end in pairwise(path := points[: spec.path_length]):
        arrow = {"arrowstyle": "-|>", "color": _BLACK, "linewidth": 1.2, "shrinkA": 7, "shrinkB": 7}
        axes.annotate("", tuple(end), tuple(start), arrowprops=arrow)
    radii = np.array([5 if marker.is_highlighted else 2.6 if is_small else 1.8 for marker in markers])
    colours = [marker.colour for marker in markers]
    axes.scatter(points[:, 0], points[:, 1], s=(2 * radii) ** 2, c=colours, linewidths=0, alpha=0.8)

    normal, bold = FontProperties(size=10 if is_small else 7.5, weight="normal"), FontProperties(size=12, weight="bold")
    labels = [(_format_label(marker.label), bold if marker.is_highlighted else normal) for marker in markers]
    measure_text = text_to_path.get_text_width_height_descent
    sizes = np.array([(measure_text(text, font, False)[0] + 3, font.get_size() * 1.15) for text, font in labels])
    arrows = np.linspace(path[:-1], path[1:], 100).reshape(-1, 2)
    centres = position_labels(points, sizes, radii, page, np.array([0.0, 10, 22, 36] if is_small else [0.0]), arrows)
    for index in (visible := np.flatnonzero(np.isfinite(centres[:, 0])).tolist()):
        (text, font), point, centre, half_size = labels[index], points[index], centres[index], sizes[index] / 2
        axes.text(centre[0], centre[1], text, fontproperties=font, color=colours[index], ha="center", va="center")
        if np.linalg.norm((edge := point.clip(centre - half_size, centre + half_size)) - point) > radii[index] + 1:
            axes.plot(*np.stack([point, edge], axis=1), color=colours[index], linewidth=0.5, alpha=0.6)
    return figure, len(markers) - len(visible)
