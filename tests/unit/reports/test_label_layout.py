"""The placement of labels in plots."""

from itertools import combinations

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from firth.reports.label_layout import position_labels


@given(st.integers(0, 999), st.integers(1, 25))
def test_labels_do_not_overlap_or_leave_page(seed, count):
    generator, page = np.random.default_rng(seed), np.array([200.0, 150])
    points, sizes = generator.uniform(50, 100, (count, 2)), generator.uniform((5, 8), (45, 12), (count, 2))
    centres = position_labels(points, sizes, np.full(count, 2.0), page, np.array([0.0, 15]), np.empty((0, 2)))
    visible = np.flatnonzero(np.isfinite(centres[:, 0]))
    assert visible[0] == 0
    assert (np.abs(centres - page / 2) + sizes / 2 <= page / 2 + 1e-9)[visible].all()
    for a, b in combinations(visible, 2):
        assert (np.abs(centres[a] - centres[b]) >= (sizes[a] + sizes[b]) / 2 - 1e-9).any()
