"""`solve`, `evaluate` and `graph`."""

import json
from pathlib import Path

import networkx as nx
import pytest
from pytest import approx

from tests.calling import tabplan
from tests.solvers.models import HIGH, MONTHS, ROBOT, TRAP, grid_spec, table_spec

SHOP = {
    "tabplan": 1,
    "mdp": {
        "kind": "rules",
        "discount": 0.9,
        "state": {"stock": "0..19", "open": "bool"},
        "action": {"order": "0..5"},
        "start": {"stock": "uniform(0, 19)", "open": "bernoulli(0.5)"},
        "cost": "abs(stock + order - 5) if open else order",
    },
}


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(command, spec, *arguments, status=0):
    Path("spec.json").write_text(json.dumps(spec))
    result = tabplan(command, "spec.json", *arguments)
    assert result.exit_code == status, result.output
    return result.output


def data(*arguments, **options):
    return json.loads(run(*arguments, "--json", **options), parse_constant=pytest.fail)


def lines(*arguments):
    return [" ".join(line.split()) for line in run(*arguments).splitlines()]


def test_json_has_the_headline_figures():
    out = data("solve", ROBOT, "--method", "value-iteration", "--tolerance", "1e-3", "--state", "low")
    assert abs(out["start_value"] - HIGH) <= out["error_bound"] <= 1e-3
    assert (out["start_action"], out["states"], out["method"]) == ("search", 2, "value-iteration")
    assert list(out["action_values"]) == ["search", "wait", "recharge"]


def test_an_infinite_value_is_null_and_a_note_says_so():
    Path("risky.csv").write_text("state,action\ns,risky\n")
    out = data("evaluate", TRAP, "--policy", "risky.csv")
    assert (out["start_value"], out["optimal_value"]) == (None, 2)
    assert "inf" in out["notes"][0]


def test_a_grid_is_drawn_with_arrows_ties_and_its_own_letters():
    shown = lines("solve", grid_spec(["S.#", "..G", "P#."], discount=0.5, cells={"P": {"terminal": True}}))
    at = shown.index("Policy")
    assert shown[at + 1] in ("↓→ ↓ #", "→↓ ↓ #")
    assert shown[at + 2 : at + 4] == ["→ → G", "P # ↑"]


def test_a_grid_under_a_horizon_has_a_map_for_each_stretch_of_periods():
    spec = grid_spec(["gS.G"], horizon=4, step_reward=-0.1, cells={"g": {"reward": 0.5, "terminal": True}})
    shown = lines("solve", spec)
    assert shown[shown.index("Policy") + 1 :][:2] == ["periods 0..2 period 3", "g → → G g ← → G"]


def test_a_large_grid_shows_the_part_round_the_start():
    assert "Policy, in rows 0..0 and columns 161..200" in lines("solve", grid_spec(["." * 199 + "SG"], discount=0.999))


def test_like_states_are_merged_and_costs_are_called_costs():
    shown = lines("solve", SHOP)
    rows = [line.split()[:5] for line in shown]
    assert ["true", "0..4", "5", "-", "stock"] in rows
    assert any(row[:3] == ["false", "0..19", "0"] for row in rows)
    assert "open stock order cost others lose" in shown
    assert "value" not in " ".join(shown)


def test_names_are_shown_as_text():
    name = "[bold]x[/bold]\x1b[31m"
    output = run("solve", table_spec([(name, name, name, 1)], discount=0.5) | {"title": name})
    assert output.count("[bold]x[/bold]") >= 4
    assert "\x1b" not in output


def test_a_sweep_shows_where_the_policy_moves():
    results = data("solve", ROBOT, "--sweep", "beta=0.6,1")["results"]
    assert [(each["settings"], each["start_value"]) for each in results] == [
        ({"beta": 0.6}, approx(HIGH)),
        ({"beta": 1}, approx(30)),
    ]
    shown = lines("solve", ROBOT | {"experiment": {"sweep": {"beta": [0.5, 0.6, 1]}}}, "--sweep")
    assert "0.6 25.4237 search the same" in shown
    assert "1 30.0000 search changes in 1 of 2 states" in shown
    assert "1 10.0000 30.0000 20.0000" in lines("evaluate", ROBOT, "--sweep", "beta=0..1")


def test_a_failure_in_a_sweep_names_its_point_and_writes_nothing():
    problem = data("solve", ROBOT, "--sweep", "beta=0.5,2", "--out", "out", status=1)["problems"][0]
    assert "with beta=2" in problem["message"]
    assert not Path("out").exists()


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        (["solve", "--method", "policy"], 2, "policy-iteration"),
        (["solve", "--tolerance", "nan"], 2, "above 0"),
        (["solve", "beta=1"], 2, "--sweep"),
        (["solve", "--sweep"], 1, "no sweep"),
        (["solve", "--sweep", "bet=1,2"], 1, "`beta`"),
        (["solve", "--state", "hig"], 1, "did you mean `high`"),
        (["solve", "--out", "spec.json"], 1, "is a file"),
        (["evaluate", "--agent", "idel"], 1, "did you mean `idle`"),
        (["evaluate", "--policy", "absent.csv"], 1, "absent.csv"),
        (["graph", "--out", "spec.json"], 2, ".graphml"),
    ],
)
def test_bad_usage_is_explained(arguments, status, words):
    assert words in run(arguments[0], ROBOT, *arguments[1:], status=status)


AWKWARD = ["=1+1", " padded ", 'a,"b"', "007", "7", "-x", "TRUE", "true"]


@pytest.mark.parametrize(
    "spec",
    [
        SHOP,
        MONTHS,
        grid_spec(["S..", ".#G"], horizon=4, slip=0.2),
        table_spec([(s, a, a, float(s < a)) for s in AWKWARD for a in AWKWARD], discount=0.5),
    ],
)
def test_the_policy_that_is_written_reads_back(spec):
    best = data("solve", spec, "--out", "out")["start_value"]
    agent = {"act": {"kind": "fixed", "policy": {"file": "out/policy.csv"}}}
    assert data("evaluate", spec | {"agents": {"saved": agent}})["start_value"] == approx(best, abs=2e-6)


def test_a_saved_policy_can_be_tried_on_a_smaller_problem():
    run("solve", SHOP, "--out", "out")
    assert data("evaluate", SHOP, "--policy", "out/policy.csv", "--set", "mdp.start.stock=3")["loss"] == 0


def test_out_replaces_only_what_it_wrote_and_nobody_changed():
    Path("out").mkdir()
    Path("out/mine.txt").write_text("keep")
    run("solve", ROBOT, "--out", "out", "--sweep", "beta=0.5,1")
    assert Path("out/policy-2.csv").read_text() == "state,action\nhigh,search\nlow,search\n"
    run("solve", ROBOT, "--out", "out")
    run("evaluate", ROBOT, "--out", "out")
    written = {"action_values.csv", "evaluation.csv", "policy.csv", "values.csv"}
    assert {path.name for path in Path("out").glob("*.csv")} == written

    Path("out/policy.csv").write_text("state,action\nhigh,wait\n")
    assert "has been changed" in run("solve", ROBOT, "--out", "out", status=1)
    Path("out/solution.json").unlink()
    assert "not written by tabplan" in run("solve", ROBOT, "--out", "out", status=1)
    assert Path("out/policy.csv").read_text() == "state,action\nhigh,wait\n"
    assert Path("out/mine.txt").read_text() == "keep"


def test_evaluate_says_what_is_lost_and_where():
    shown = lines("evaluate", ROBOT)
    assert "idle earns 15.42 (60.7%) less than the optimum." in shown
    assert "high wait search 1.54 10 15.4" in shown


def test_graph_finds_dead_ends_cycles_and_islands():
    rows = [("s", "go", "end", 1), ("s", "fall", "pit", 0), ("pit", "wait", "pit", 0), ("isle", "go", "end", 0)]
    spec = table_spec(rows, discount=0.9, terminal=["end"])
    out = data("graph", spec)
    assert [out[key] for key in ("states", "reachable", "components", "dead_ends", "free_cycles")] == [4, 3, 4, 1, 1]
    assert out["examples"]["unreachable"] == ["isle"]
    assert "s -fall-> pit" in lines("graph", spec)


def test_graph_writes_files_and_replaces_only_its_own():
    for _ in range(2):
        run("graph", ROBOT, "--out", "g.graphml", "--out", "g.dot")
    assert nx.read_graphml("g.graphml").number_of_edges() == 7
    Path("g.dot").write_text("digraph { mine }")
    run("graph", ROBOT, "--out", "g.dot", status=1)
    assert Path("g.dot").read_text() == "digraph { mine }"
    assert "graph_edges" in run("graph", ROBOT, "--out", "h.dot", "--limit", "graph_edges=6", status=1)


def test_a_state_with_no_worse_action_is_printed_when_actions_have_several_variables():
    mdp = {"action": {"order": "0..1", "rush": "bool"}, "state": {"stock": "0..1"}, "start": {"stock": 0}}
    mdp |= {"next": {"stock": 1}, "cost": "stock * (1 - order)"}
    assert "1 or more" in run("solve", SHOP | {"mdp": SHOP["mdp"] | mdp})


def test_asking_about_a_terminal_state_gets_an_answer():
    assert "0,2 is terminal: it has no actions." in lines("solve", grid_spec(["S.G"], discount=0.9), "--state", "0,2")


@pytest.mark.parametrize(("best", "other", "said"), [(7, -50, "57"), (-2, -3, "1"), (8, 6, "2 (25.0%)")])
def test_a_loss_is_a_share_of_the_optimum_only_where_that_means_something(best, other, said):
    rows = [{"from": "s", "action": name, "to": "T", "reward": r} for name, r in (("best", best), ("other", other))]
    mdp = {"kind": "table", "discount": 0.9, "start": "s", "terminal": ["T"], "transitions": rows}
    agents = {"mine": {"act": {"kind": "fixed", "policy": {"s": "other"}}}}
    assert f"mine earns {said} less than the optimum." in run("evaluate", {"tabplan": 1, "mdp": mdp, "agents": agents})
