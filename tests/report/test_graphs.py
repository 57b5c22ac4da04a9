"""The transition graph, as Vega draws it."""

from itertools import combinations, groupby, pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tabplan_spec as tp
from tests.documents import GALLERY
from tests.report.drawing import marks, rows_of


@st.composite
def small_mdps(draw):
    names = [f"s{index}" + "x" * draw(st.sampled_from([0, 4, 22])) for index in range(draw(st.integers(1, 10)))]
    rows = []
    for name in names:
        for action in ["go", "wait for a long time"][: draw(st.integers(1, 2))]:
            outcomes = draw(st.lists(st.sampled_from(names), min_size=1, max_size=2 if len(names) > 6 else 3))
            rows += [
                {"from": name, "action": action, "to": to, "p": 1 / len(outcomes), "reward": draw(st.integers(0, 1))}
                for to in outcomes
            ]
    return {"tabplan": 1, "mdp": {"kind": "table", "discount": 0.5, "start": names[0], "transitions": rows}}


def assert_untangled(chart):
    """An edge may enter a box's rectangle only at its own two ends, where the box's corners are rounded off."""
    boxes = [(box["x"], box["y"], box["x"] + box["width"], box["y"] + box["height"]) for box in marks(chart, "rect")]
    for one, other in combinations(boxes, 2):
        assert one[2] < other[0] or other[2] < one[0] or one[3] < other[1] or other[3] < one[1]
    left, top, right, bottom = np.array(boxes).T

    def inside(points, margin):
        x, y = np.array(points).T[:, :, None]
        return (left - margin < x) & (x < right + margin) & (top - margin < y) & (y < bottom + margin)

    edges = rows_of(chart, "edge").select("edge", "x", "y").rows()
    for _, rows in groupby(edges, lambda row: row[0]):
        points = np.concatenate([np.linspace(*ends, 20) for ends in pairwise(row[1:] for row in rows)])
        own = inside(points[[0, -1]], 8)
        assert own.sum(axis=1).tolist() == [1, 1]
        assert not inside(points, 1)[:, ~own.any(axis=0)].any()
        assert not inside(points, -5).any()
    labels = [(item["x"], item["y"]) for item in marks(chart, "text") if "stroke" in item]
    assert not labels or not inside(labels, 7).any()
    assert all(abs(x - other_x) > 24 or abs(y - other_y) > 14 for (x, y), (other_x, other_y) in combinations(labels, 2))


@pytest.mark.parametrize("name", ["machine-repair", "maximisation-bias"])
def test_no_edge_of_the_gallery_crosses_a_box(name):
    assert_untangled(tp.solve(GALLERY / f"{name}.yaml").charts()["graph"])


@settings(max_examples=settings.default.max_examples // 8)
@given(small_mdps())
def test_no_edge_crosses_a_box(spec):
    assert_untangled(tp.solve(spec).charts()["graph"])
