"""A printed policy reads as its shape. Each model pays for one known policy."""

import json

import pytest
from pytest import approx

import tabplan_spec as tp
from tabplan_spec.report.views import solutions as views
from tabplan_spec.solvers.policy_visits import pair_shares
from tests.calling import tabplan
from tests.documents import GALLERY


def spec_of(**mdp):
    return {"tabplan": 1, "mdp": {"kind": "rules", "discount": 0.5, **mdp}}


def policy_rows(path, columns):
    lines = tabplan("solve", path).output.split("\nPolicy\n")[1].split("\n\n")[0].splitlines()
    return [[cell.strip() for cell in line.split("   ") if cell.strip()][:columns] for line in [lines[0], *lines[2:]]]


@pytest.fixture
def printed(tmp_path):
    def rows(columns, **mdp):
        (tmp_path / "spec.json").write_text(json.dumps(spec_of(**mdp)))
        return policy_rows(tmp_path / "spec.json", columns)

    return rows


def test_ordering_up_to_a_level_takes_two_rows():
    assert policy_rows(GALLERY / "reorder-point.yaml", 2) == [
        ["stock", "level"],
        ["-50..15", "65"],
        ["16..100", "stock"],
    ]


@pytest.mark.parametrize("values", ["linspace(0, 1, 22)", "[(7 * i % 22) / 21 for i in range(22)]"])
def test_a_threshold_on_a_grid_is_a_rounded_range(printed, values):
    model = {"state": {"x": values}, "start": {"x": f"choice({values})"}, "reward": "go * (x - 0.5)"}
    rows = printed(2, action={"go": "bool"}, **model)
    assert rows == [["x", "go"], ["0 to 0.4762", "false"], ["0.5238 to 1", "true"]]


def test_what_the_policy_ignores_is_left_out(printed):
    state = {"noise": "0..2", "v": {"each": "0..3", "size": 3}}
    start = {"noise": "uniform(0, 2)", "v": "[uniform(0, 3) for i in range(3)]"}
    *rows, caption = printed(2, state=state, start=start, action={"go": "bool"}, reward="go * (v[1] - 1.5)")
    assert rows == [["v[1]", "go"], ["0..1", "false"], ["2..3", "true"]]
    assert caption[0].endswith(": noise, v[0], v[2].")


def test_a_markov_chain_shows_the_value_of_each_state(printed):
    rows = printed(3, state={"x": "0..19"}, start={"x": "uniform(0, 19)"}, reward="x")
    assert [(row[0], row[-1]) for row in rows[1:]] == [(str(x), str(2 * x)) for x in range(20)]


def test_a_markov_chain_has_no_actions_to_compare_and_its_grid_is_rounded(tmp_path):
    chain = spec_of(state={"x": "linspace(0, 1, 4)"}, start={"x": "1 / 3"}, next={"x": "2 / 3"}, reward="x")
    (path := tmp_path / "spec.json").write_text(json.dumps(chain))
    assert "Actions in" not in tabplan("solve", path).output
    output = tabplan("solve", path, "--state", "0.6667").output
    assert "starting in x=0.3333\n" in output
    assert "Actions in x=0.6667\n" in output


# It climbs from 0 to 3 and stays there, always with the action that equals its state.
CLIMB = {
    "state": {"x": "0..3"},
    "start": {"x": 0},
    "action": {"a": "0..5"},
    "next": {"x": "min(x + 1, 3)"},
    "reward": "a == x",
}


@pytest.mark.parametrize(
    ("changes", "criterion", "shares"),
    [
        ({}, "total", [1 / 2, 1 / 4, 1 / 8, 1 / 8]),
        ({"horizon": 5, "discount": 1}, "total", [0.2, 0.2, 0.2, 0.4]),
        ({}, "average", [0, 0, 0, 1]),
    ],
)
def test_shares_follow_where_the_policy_spends_its_time(changes, criterion, shares):
    solution = tp.solve(spec_of(**CLIMB | changes), criterion=criterion)
    found = pair_shares(solution)
    assert [found[solution.table.action == action].sum() for action in range(4)] == approx(shares, abs=1e-6)


def test_a_large_policy_counts_only_the_states_of_each_action(monkeypatch):
    solution = tp.solve(spec_of(**CLIMB))
    assert views.share_table(solution, solution.flat(), 2).rows == [("0", "50.0%", "1"), ("1", "25.0%", "1")]
    monkeypatch.setattr(views, "MOST_STATES", 3)
    table = views.share_table(solution, solution.flat(), 2)
    assert (table.rows, table.caption) == ([("0", "1"), ("1", "1")], "and 2 other actions")


@pytest.mark.parametrize(
    ("changes", "said"),
    [
        ({}, ["visits `x` = 3"]),
        ({"state": {"x": "0..9"}}, []),
        ({"state": {"x": "0..9"}, "action": {"a": "0..3"}}, ["chooses `a` = 3"]),
        ({"state": {"x": "0..9"}, "action": {"a": "-2..3"}, "reward": "-a"}, ["chooses `a` = -2"]),
        ({"state": {"x": "0..9"}, "action": {"a": [2, 5, 8]}, "reward": "a"}, ["chooses `a` = 8"]),
        ({"discount": 0.01}, []),
        ({"start": {"x": 3}}, []),
        ({"start": {"x": "uniform(2, 3)"}, "next": {"x": "max(x - 1, 0)"}}, []),
        ({"reward": "[0, 1, 2, 3][x] * (a == 0)"}, []),
        ({"state": {"x": "0..9"}, "action": {"a": "1..3"}, "reward": "[1, 2, 3][a - 1]"}, []),
        ({"reward": "[0, 1][min(x, 1)] * (a == 0)"}, ["visits `x` = 3"]),
        ({"start": {"x": "uniform(2, 3)"}, "next": {"x": "x"}}, []),
        ({"reward": "(x == 3) * (a == 0)"}, []),
        ({"reward": "(x == 2) * (a == 0)"}, ["visits `x` = 3"]),
        ({"state": {"x": "0..9"}, "reward": "a", "allowed": "a <= 2 + x"}, []),
        ({"state": {"x": "0..9"}, "reward": "a", "allowed": "a <= 3 + x"}, ["chooses `a` = 5"]),
        ({"state": {"x": "0..9"}, "reward": "a", "allowed": "a <= 2 + period", "horizon": 9}, ["chooses `a` = 5"]),
        (
            {"state": {"x": {"each": "0..9", "size": 2}}, "start": {"x": [0, 7]}, "next": {"x": "x"}}
            | {"reward": "a", "allowed": "a <= x[1]"},
            ["chooses `a` = 5"],
        ),
        ({"state": {"x": "0..9"}, "action": {"a": [2, 5, 8]}, "reward": "(a == 5) * (x < 3)"}, []),
    ],
)
def test_the_end_of_a_range_is_pointed_out_where_the_policy_gets_there(changes, said):
    notes = [note for note in tp.solve(spec_of(**CLIMB | changes)).notes if "declared range" in note]
    assert [note.removeprefix("The policy ").split(",")[0] for note in notes] == said


@pytest.mark.parametrize("name", ["blackjack", "gambler", "river-swim", "forest"])
def test_no_example_is_told_to_widen_a_range_that_is_part_of_its_problem(name):
    assert tp.solve(GALLERY / f"{name}.yaml").notes == []


def test_shares_say_how_often_the_action_makes_no_difference():
    solution = tp.solve(spec_of(**CLIMB | {"reward": "(a == 1) * (x < 2)"}))
    assert views.share_table(solution, solution.flat(), 2).caption == "In 25.0%, all actions do the same."


def test_a_note_on_a_sweep_names_its_points_unless_it_holds_at_them_all():
    summaries = [{"settings": {"n": n}, "notes": ["Always.", *["Large."] * (n > 1)]} for n in (1, 2, 3)]
    assert views.notes_of(summaries) == ["Always.", "At n=2; n=3: Large."]


def test_a_point_of_a_grid_may_be_named_as_it_is_shown():
    grid = {"state": {"x": "linspace(0, 1, 4)"}, "start": {"x": "1 / 3"}, "reward": "x", "discount": 0.5}
    solution = tp.solve({"tabplan": 1, "mdp": {"kind": "rules", **grid}})
    assert solution.value("0.3333") == approx(2 / 3)
    with pytest.raises(KeyError):
        solution.value("0.3")
