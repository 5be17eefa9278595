"""Greedy placement of labels next to their points, without overlaps."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

_DIRECTIONS = np.array([(1, 0), (-1, 0), (0, 1), (0, -1), (1, 1), (-1, 1), (1, -1), (-1, -1)])
_LEADER_SAMPLES = np.linspace(0.1, 0.9, 6)[:, None, None]  # where along a leader line collisions are tested


def position_labels(points: Floats, sizes: Floats, radii: Floats, page: Floats, gaps: Floats, lines: Floats) -> Floats:
    """Choose the position of each label, in order. All lengths are in the same unit.

    Each label is tried in eight directions at each of `gaps`. Among the positions that overlap no label, it takes the
    nearest one with the fewest collisions: markers and lines under the label, and labels under its leader line.

    Args:
        points: The centres of the markers, with shape (labels, 2).
        sizes: The width and height of each label.
        radii: The radius of each marker.
        page: The width and height of the page.
        gaps: The distances to try between a marker and its label, in ascending order.
        lines: Points sampled along the lines that labels should avoid.

    Returns:
        The centre of each label, or NaN for a label that does not fit.
    """
    centres, obstacles = np.full(points.shape, np.nan), np.concatenate([points, lines])
    offsets, directions = np.repeat(gaps, len(_DIRECTIONS))[:, None], np.tile(_DIRECTIONS, (len(gaps), 1))
    for index, (point, half_size) in enumerate(zip(points, sizes / 2, strict=True)):
        anchors = point + directions * (radii[index] + offsets) / np.linalg.norm(directions, axis=1, keepdims=True)
        candidates, extent = anchors + directions * half_size, 2 * half_size + radii[index] + gaps.max()
        is_near = (np.abs(centres - point) < sizes / 2 + extent).all(axis=1)
        is_free = ((candidates >= half_size) & (candidates <= page - half_size)).all(axis=1)
        is_free &= ~_is_inside(candidates, centres[is_near], half_size + sizes[is_near] / 2).any(axis=-1)
        if is_free.any():
            leaders = point + _LEADER_SAMPLES * (anchors[is_free] - point)
            nearby = obstacles[(np.abs(obstacles - point) < extent + 2).all(axis=1) & (obstacles != point).any(axis=1)]
            covered = _is_inside(candidates[is_free], nearby, half_size + 1).sum(axis=-1)
            crossed = _is_inside(leaders, centres[is_near], sizes[is_near] / 2).any(axis=0).sum(axis=-1)
            best = (covered + crossed).argmin()
            centres[index] = candidates[is_free][best]
            obstacles = np.concatenate([obstacles, leaders[:, best]]) if offsets[is_free][best] else obstacles
    return centres


def _is_inside(points: Floats, centres: Floats, half_sizes: Floats) -> NDArray[np.bool_]:
    """Return whether each of `points` (..., 2) is inside each box, with shape (..., boxes)."""
    return np.asarray((np.abs(points[..., None, :] - centres) < half_sizes).all(axis=-1))
