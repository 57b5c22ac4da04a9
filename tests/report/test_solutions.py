import json
from collections import Counter, defaultdict

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tabplan_spec as tp
from tabplan_spec.report.page import stored_page
from tabplan_spec.report.views.plane import Axis, Plane, axes_of
from tabplan_spec.report.views.slices import Focus
from tests.calling import tabplan
from tests.documents import GALLERY
from tests.report.drawing import (
    AWKWARD,
    awkward_table,
    marks,
    rows_of,
    saved_words,
    texts,
    tooltips,
    unpacked,
    words_of,
)


def grid(rows, **keys):
    return {"tabplan": 1, "mdp": {"kind": "grid", "discount": 0.5, "map": rows, **keys}}


def counter(**keys):
    """It pays a + 10 b + 100 c at each step, and stays at the state in which it starts."""
    mdp = {
        "kind": "rules",
        "discount": 0,
        "state": {"a": "0..7", "b": "0..6", "c": "0..1"},
        "action": {"move": ["stay", "rest"]},
        "start": {"a": "uniform(0, 7)", "b": "uniform(0, 6)", "c": "uniform(0, 1)"},
        "next": {"a": "a"},
        "reward": "a + 10 * b + 100 * c - (move == rest)",
    }
    return {"tabplan": 1, "mdp": mdp | keys}


def solved_into(folder, spec, *options):
    (folder / "spec.json").write_text(json.dumps(spec))
    assert tabplan("solve", folder / "spec.json", "--out", folder / "out", *options).exit_code == 0
    return folder / "out"


def test_a_grid_shows_each_value_and_move_in_its_own_cell():
    chart = tp.solve(grid("S.\n#.\nG.")).charts()["grid"]
    cell = marks(chart, "rect")[0]["width"]

    def where(item):
        return int(item["y"] // cell), int(item["x"] // cell)

    arrows = {where(item): item["angle"] for item in marks(chart, "symbol") if "angle" in item}
    assert arrows == {(0, 0): 90, (0, 1): 180, (1, 1): 180, (2, 1): 270}
    shown = {(where(item), item["text"]) for item in marks(chart, "text")}
    assert shown >= {((0, 0), "0.125"), ((0, 1), "0.25"), ((1, 1), "0.5"), ((2, 1), "1"), ((0, 0), "S"), ((2, 0), "G")}
    assert [where(item) for item in marks(chart, "rect") if item["fill"] == "#39404a"] == [(1, 0)]


def test_a_cell_that_pays_and_sends_the_agent_back_is_not_coloured_as_a_hazard():
    cells = {"G": {"reward": 1, "to": "S"}, "X": {"reward": -1, "to": "S"}}
    fills = [item["fill"] for item in marks(tp.solve(grid("GSX", cells=cells)).charts()["grid"], "rect")]
    assert [fill for fill in fills if fill in ("#ffd75e", "#e9b7ad")] == ["#ffd75e", "#e9b7ad"]


def test_a_large_grid_is_pooled():
    rows = "\n".join(["S" + "." * 399, *["." * 400] * 298, "." * 399 + "G"])
    chart = tp.solve(grid(rows, discount=1, step_reward=-1)).charts()["grid"]
    cells = [item for item in marks(chart, "rect") if "description" in item]
    assert len(cells) == 100 * 75
    # 698 moves from the corner, and 695 on average from its 4 x 4 cells; the goal pays 1.
    assert cells[0]["description"].startswith("row 0 to 3, col 0 to 3\nvalue −694\n")


def test_a_horizon_is_drawn_at_some_periods_or_at_the_one_asked_for():
    solution = tp.solve(grid("S..G", horizon=10))
    titles = [panel["title"] for panel in solution.charts()["grid"].to_dict()["concat"]]
    assert titles == ["period = 0", "period = 3", "period = 6", "period = 9"]
    assert texts(solution.charts(at={"period": 8})["grid"])[:3] == ["0", "0.5", "1"]


def test_a_long_horizon_is_thinned_but_any_period_can_be_asked_for(monkeypatch, tmp_path):
    monkeypatch.setattr("tabplan_spec.report.views.policy_frame._MOST_ROWS", 20)
    spec = grid("S..G", horizon=20)
    for charts in (
        tp.solve(spec).charts(at={"period": 18}),
        stored_page(solved_into(tmp_path, spec), Focus(at={"period": "18"})).charts,
    ):
        assert texts(charts["grid"])[:3] == ["0", "0.5", "1"]


def test_a_dead_end_has_an_infinite_cost_and_no_arrow():
    chart = tp.solve(grid("SG\n##\n..", discount=1, step_cost=1)).charts()["grid"]
    assert texts(chart).count("∞") == 2
    assert [item["angle"] for item in marks(chart, "symbol") if "angle" in item] == [90]


def test_variables_can_be_chosen_and_held():
    solution = tp.solve(counter())
    assert len(solution.charts()["values"].to_dict()["concat"]) == 2
    line = rows_of(solution.charts(axes=["b"], at={"a": 3, "c": "1"})["values"], "value")
    assert line.select("at", "value").rows() == [(b, 103 + 10 * b) for b in range(7)]
    heat = rows_of(solution.charts(axes=["b", "a"])["values"], "value")
    assert sorted(heat.select("x", "y", "value").rows()) == [(b, a, a + 10 * b) for b in range(7) for a in range(8)]
    assert set(texts(solution.charts(axes=["b", "a"])["policy"])) == {"stay"}


@pytest.mark.parametrize(
    ("view", "code"),
    [({"axes": ["aa"]}, "unknown-name"), ({"at": {"d": 1}}, "unknown-name"), ({"at": {"a": 8}}, "unknown-value")],
)
def test_a_view_that_does_not_exist_is_refused(view, code):
    with pytest.raises(tp.SpecError) as caught:
        dict(tp.solve(counter()).charts(**view))
    assert caught.value.problems[0].code == code


def test_the_graph_picks_out_the_optimal_actions_and_no_boxes_overlap():
    chart = tp.solve(GALLERY / "recycling-robot.yaml").charts()["graph"]
    boxes = marks(chart, "rect")
    assert len(boxes) == 2 + 5
    assert {box["description"] for box in boxes if box["stroke"] == "#0072b2"} == {"search\nreward 3", "recharge"}
    for one in boxes:
        inside = [
            other
            for other in boxes
            if all(
                one[at] < other[at] + other[size] and other[at] < one[at] + one[size]
                for at, size in (("x", "width"), ("y", "height"))
            )
        ]
        assert inside == [one]


@pytest.mark.parametrize("spec", [awkward_table(), counter(horizon=3), grid("S.#\n..G", horizon=2)])
def test_a_folder_gives_the_charts_of_the_solution_itself(spec, tmp_path):
    stored, fresh = stored_page(solved_into(tmp_path, spec)).charts, tp.solve(spec).charts()
    assert list(stored) == list(fresh)
    for name in fresh:
        assert stored[name].to_dict() == fresh[name].to_dict()


def test_a_folder_is_drawn_after_its_model_file_has_gone(tmp_path):
    (tmp_path / "rows.csv").write_text("from,action,to,reward\n=a,go,b,1\nb,go,=a,0\n")
    mdp = {"kind": "table", "discount": 0.5, "start": "b", "transitions": {"file": "rows.csv"}}
    folder = solved_into(tmp_path, {"tabplan": 1, "mdp": mdp})
    assert str(tmp_path) not in (folder / "report.html").read_text(encoding="utf-8")
    (tmp_path / "rows.csv").unlink()
    rows = marks(stored_page(folder).charts["values"], "text")
    assert [item["text"] for item in rows] == ["1.333  ·  go", "0.6667  ·  go"]


def test_a_sweep_of_solutions(tmp_path):
    folder = solved_into(tmp_path, grid("S.G"), "--sweep", "mdp.discount=0.1,0.2,0.3,0.4")
    charts = stored_page(folder).charts
    assert list(charts) == ["sweep", "grid-1", "grid-3", "grid-4"]
    assert rows_of(charts["sweep"])["mean"].to_list() == pytest.approx([0.1, 0.2, 0.3, 0.4])
    assert texts(stored_page(folder, Focus(at={"mdp.discount": "0.20"})).charts["grid"])[0] == "0.2"


def test_names_stay_text_in_the_page(tmp_path):
    assert AWKWARD[0] in words_of(tp.solve(awkward_table()).report(tmp_path / "page.html"))
    assert "<b id" not in (tmp_path / "page.html").read_text(encoding="utf-8")


def test_variables_may_have_names_that_javascript_has_too():
    rules = {"state": {"constructor": "0..6", "valueOf": "bool"}, "action": {"toString": "0..1"}, "reward": "toString"}
    start = {"constructor": "uniform(0, 6)", "valueOf": "bernoulli(0.5) == 1"}
    charts = tp.solve(counter(**rules, start=start, next={"valueOf": "valueOf"})).charts()
    assert len(marks(charts["policy"], "symbol")) == 14


def test_the_value_of_a_random_start_is_not_put_beside_one_state(tmp_path):
    """The starts are worth 0 and 7, and the likelier is `a=0`."""
    spec = counter(state={"a": "0..7"}, start={"a": "7 * bernoulli(0.25)"}, reward="a - (move == rest)")
    words = words_of(solved_into(tmp_path, spec) / "report.html")
    assert words[words.index("value from the start") :][:4] == [
        *("value from the start", "1.75", "start", "one of 2 states, at random")
    ]
    assert "best first action" not in words
    assert "Actions in one of those starts, a=0" in tabplan("solve", tmp_path / "spec.json").output
    assert "in the likeliest start" in tabplan("solve", tmp_path / "spec.json", "--sweep", "mdp.discount=0,0.5").output
    words = words_of(tp.solve(counter(start={"a": 3, "b": 0, "c": 0})).report(tmp_path / "one.html"))
    assert words[words.index("start") :][:4] == ["start", "a=3,b=0,c=0", "best first action", "stay"]


def test_a_start_that_is_a_bare_number_is_given_its_variable(tmp_path):
    rules = {"state": {"stock": "0..3"}, "start": {"stock": 3}, "action": {"order": "0..1"}, "reward": "order"}
    spec = {"tabplan": 1, "mdp": {"kind": "rules", "horizon": 2, **rules}}
    for page in (solved_into(tmp_path, spec) / "report.html", tp.solve(spec).report(tmp_path / "own.html")):
        words = words_of(page)
        assert words[words.index("start") :][:4] == ["start", "stock=3", "best first action", "order=1"]


def test_a_pooled_line_shows_only_actions_that_exist():
    """Of each three states, two order 8 and one orders 9."""
    rules = {"state": {"a": "0..899"}, "action": {"order": "8..9"}, "start": {"a": "uniform(0, 899)"}}
    chart = tp.solve(counter(**rules, reward="order if a % 3 == 0 else -order")).charts()["policy"]
    assert set(rows_of(chart, "value")["value"]) == {8}
    assert tooltips(chart)[1] == "a 3 to 5\norder 8 to 9"


def test_a_legend_names_only_actions_that_exist():
    rules = {"state": {"x": "0..6", "y": "0..6"}, "start": {"x": "uniform(0, 6)", "y": "uniform(0, 6)"}}
    mdp = {
        "kind": "rules",
        "discount": 0.5,
        **rules,
        "action": {"price": [11, 17, 90]},
        "reward": "-abs(price - 15 * x)",
    }
    words = saved_words(tp.solve({"tabplan": 1, "mdp": mdp}).charts()["policy"])
    assert words[words.index("price") - 3 : words.index("price")] == ["11", "17", "90"]


def test_lines_that_coincide_can_all_be_seen_and_read():
    chart = tp.solve(GALLERY / "inventory.yaml").charts()["policy"]
    assert tooltips(chart)[20] == "stock = 20\nseason = low: order 0\nseason = high: order 0"
    under, over = (dot for dot in marks(chart, "symbol") if dot["x"] == 460)
    assert under["y"] == over["y"] and under["size"] > 2 * over["size"]
    first, *_, last = marks(chart, "line")
    assert first["strokeWidth"] >= last["strokeWidth"] + 2


@pytest.mark.parametrize(
    ("keys", "kind", "look"),
    [({"state": {"a": "0..7"}, "start": {"a": "uniform(0, 7)"}}, "symbol", "y"), ({}, "rect", "fill")],
)
def test_a_value_looks_the_same_at_every_point_of_a_sweep(keys, kind, look, tmp_path):
    keys = keys | {"reward": "k * a"}
    charts = stored_page(solved_into(tmp_path, counter(**keys) | {"parameters": {"k": 1}}, "--sweep", "k=1,2")).charts
    once, twice = ([item[look] for item in marks(charts[f"values-{point}"], kind)[:8]] for point in (1, 2))
    assert once[::2] == twice[:4] and len(set(once)) == 8


def test_a_saved_chart_says_which_slice_and_point_it_shows(tmp_path):
    folder = solved_into(tmp_path, counter(), "--sweep", "mdp.discount=0,0.5")
    assert tabplan("report", folder, "--at", "c=1", "--at", "mdp.discount=0.5", "--export", "svg").exit_code == 0
    assert ">Optimal value, with c=1, mdp.discount=0.5<" in (folder / "report-charts/values.svg").read_text("utf-8")
    assert "Optimal action: move, with b=2" in saved_words(tp.solve(counter()).charts(at={"b": 2})["policy"])


def test_an_action_keeps_its_colour_at_every_point_of_a_sweep(tmp_path):
    spec = counter(reward="k * (move == rest)") | {"parameters": {"k": 1}}
    charts = stored_page(solved_into(tmp_path, spec, "--sweep", "k=-1,1")).charts
    staying, resting = ({item["fill"] for item in marks(charts[f"policy-{point}"], "rect")} for point in (1, 2))
    assert len(staying) == len(resting) == 1 and staying != resting


def test_a_model_without_a_spec_shows_itself_in_a_notebook():
    solution = tp.solve(tp.Mdp.from_arrays(np.ones((2, 1, 1)), np.array([[1.0, 2.0]]), discount=0.5))
    assert "<h1>Solution</h1>" in unpacked(solution._repr_html_())
    assert "text/html" in solution.charts()["values"]._repr_mimebundle_()


def test_axes_order_numbers_and_split_vectors_but_keep_codes_as_names():
    frame = pl.DataFrame({"n": ["10", "9"], "code": ["007", "8"], "v": ["[1,b]", "[0,a]"]})
    found = {axis.name: (axis.labels(), axis.index.tolist()) for axis in axes_of(frame)}
    assert found == {
        "n": (["9", "10"], [1, 0]),
        "code": (["007", "8"], [0, 1]),
        "v[0]": (["0", "1"], [1, 0]),
        "v[1]": (["b", "a"], [0, 1]),
    }


@given(st.lists(st.tuples(st.integers(0, 11), st.integers(0, 5), st.integers(-1, 3)), min_size=1), st.integers(1, 12))
def test_pooling_agrees_with_a_plain_loop(states, most):
    x, y, codes = np.array(states).T
    plane = Plane(Axis.counting("x", 12, x), Axis.counting("y", 6, y), most)
    (across, down), pooled = plane.block, defaultdict(list)
    assert max(map(len, plane.labels)) <= most
    for column, row, code in states:
        pooled[str(column // across * across), str(row // down * down)].append(code)
    cells = plane.frame(np.arange(plane.size), mean=plane.mean(codes * 1.0), commonest=plane.commonest(codes))
    for column, row, mean, commonest in cells.rows():
        inside = pooled[column, row]
        counts = Counter(code for code in inside if code >= 0)
        assert mean == pytest.approx(np.mean(inside) if inside else np.nan, nan_ok=True)
        assert commonest == min(counts, key=lambda code: (-counts[code], code), default=-1)
