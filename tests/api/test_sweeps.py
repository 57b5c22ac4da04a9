"""What `solve --sweep` and `evaluate` do, called from Python."""

import json

import polars as pl
import pytest
from pytest import approx

import tabplan_spec as tp
from tabplan_spec.api.sweeps import evaluate_points, solve_points
from tabplan_spec.mdp.kinds import FromRules
from tabplan_spec.solvers.solution import Task
from tests.calling import tabplan

# One state, whose one action pays r for ever: at discount 1/2 it is worth 2r.
LOOP = {
    "tabplan": 1,
    "parameters": {"r": 1},
    "mdp": {
        "kind": "table",
        "discount": 0.5,
        "start": "s",
        "transitions": [{"from": "s", "action": "go", "to": "s", "reward": "r"}],
    },
}


def test_each_point_is_solved_and_stored(tmp_path):
    seen = []
    found = solve_points(tp.load(LOOP), {"r": [1, 3]}, out=tmp_path, on_solution=lambda _, at: seen.append(at))
    assert [each["start_value"] for each in found.summaries] == approx([2, 6])
    assert seen == [{"r": 1}, {"r": 3}]
    assert {"report.html", "sweep.csv", "policy-2.csv"} <= set(found.files) <= {p.name for p in tmp_path.iterdir()}


def test_a_problem_names_its_point():
    with pytest.raises(tp.SpecError, match=r"with mdp\.discount=1"):
        solve_points(tp.load(LOOP), {"mdp.discount": [0.5, 1]})


def test_an_mdp_too_large_to_list_is_simulated_instead():
    mdp = {"kind": "rules", "discount": 0.5, "state": {"x": "0..9"}, "start": {"x": 0}, "action": {"a": "0..0"}}
    spec = {"tabplan": 1, "mdp": mdp | {"next": {"x": "min(x + 1, 9)"}, "reward": "bernoulli(0.5)"}}
    exact = evaluate_points(tp.load(spec), policies=["random"]).as_data()
    simulated = evaluate_points(tp.load(spec, limits=tp.Limits(states=3)), policies=["random"], episodes=500).as_data()
    assert (exact["exact"], exact["start_value"]) == (True, approx(1))
    assert not simulated["exact"] and simulated["low"] < 1 < simulated["high"]


@pytest.mark.parametrize(("agents", "code"), [({}, "no-agents"), ({"a": "sarsa", "b": "sarsa"}, "which-agent")])
def test_it_must_be_clear_what_to_evaluate(agents, code):
    with pytest.raises(tp.SpecError) as raised:
        evaluate_points(tp.load(LOOP | {"agents": agents}))
    assert raised.value.problems[0].code == code


# A step costs the squared distance of the action from `2 * half`, so at discount 1/2 a rule costs twice that.
AIMING = {
    "tabplan": 1,
    "parameters": {"half": 1, "target": "2 * half", "guess": 0, "aim": "guess + 1"},
    "mdp": {
        "kind": "rules",
        "discount": 0.5,
        "state": {"x": "0..0"},
        "start": {"x": 0},
        "action": {"a": "0..5"},
        "cost": "(a - target) ** 2",
        "measures": {"height": "a"},
    },
    "agents": {
        "tuned": {"act": {"kind": "fixed", "policy": {"rule": {"a": "aim"}}}},
        "low": {"act": {"kind": "fixed", "policy": {"rule": {"a": "0"}}}},
        "searching": {"preset": "heuristic-search", "act": {"depth": 1}},
    },
}


def test_each_mdp_of_a_sweep_is_listed_and_solved_once(monkeypatch):
    calls = []
    for owner, name in [(FromRules, "make_table"), (Task, "optimum")]:
        real = getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *given, real=real, name=name: calls.append(name) or real(*given))
    found = evaluate_points(tp.load(AIMING), {"guess": [0, 2, 3], "half": [1, 2]}, labels=["tuned", "low"]).as_data()
    points = [(action, target) for guess in (0, 2, 3) for target in (2, 4) for action in (guess + 1, 0)]
    assert [each["start_value"] for each in found["results"]] == approx([2 * (a - b) ** 2 for a, b in points])
    assert [each["optimal_measures"]["height"] for each in found["results"]] == approx([2 * b for _, b in points])
    assert found["best"] == points.index((4, 4))
    assert calls == ["make_table", "optimum"] * 2


def test_a_rule_on_rddl_sees_the_parameters_of_its_own_point(tmp_path):
    (tmp_path / "lamp.rddl").write_text(
        "domain d { pvariables { lit : {state-fluent, bool, default = false};"
        " go : {action-fluent, bool, default = false}; };"
        " cpfs { lit' = go; }; reward = go; }"
        " instance i { domain = d; max-nondef-actions = 1; horizon = 3; discount = 1.0; }"
    )
    rule = {"act": {"kind": "fixed", "policy": {"rule": {"action": "go if period < stop else noop"}}}}
    written = {"parameters": {"stop": 0}, "mdp": {"kind": "file", "path": "lamp.rddl"}, "agents": {"early": rule}}
    found = evaluate_points(tp.load({"tabplan": 1, **written}, root=tmp_path), {"stop": [1, 3, 2]})
    assert [each["start_value"] for each in found.summaries] == approx([1, 3, 2])


def test_agents_and_policies_are_ranked_and_stored(tmp_path):
    (tmp_path / "spec.json").write_text(json.dumps(AIMING))
    asked = ["--agent", "low", "--agent", "tuned", "--policy", "random", "--out", tmp_path / "out"]
    lines = [line.split() for line in tabplan("evaluate", tmp_path / "spec.json", *asked).output.splitlines()]
    assert [line[0] for line in lines if line and line[0] in ("low", "tuned", "random")] == ["tuned", "random", "low"]
    assert ["Best:", "tuned."] in lines
    stored = pl.read_csv(tmp_path / "out" / "evaluation-sweep.csv")
    assert dict(stored.select("agent", "start_value").rows()) == approx({"low": 8, "tuned": 2, "random": 19 / 3})


def test_a_tie_goes_to_the_first_and_is_named(tmp_path):
    (tmp_path / "spec.json").write_text(json.dumps(AIMING))
    shown = tabplan("evaluate", tmp_path / "spec.json", "--agent", "tuned", "--sweep", "guess=3,2,0").output
    assert "Best: tuned with guess=2. It ties with tuned with guess=0." in shown


def test_a_simulated_agent_is_ranked_among_exact_ones():
    found = evaluate_points(tp.load(AIMING), labels=["tuned", "searching"], episodes=4).as_data()
    assert ([each["exact"] for each in found["results"]], found["best"]) == ([True, False], 1)


def test_the_best_keeps_to_the_constraints():
    spec = tp.load(AIMING | {"solve": {"subject_to": ["height <= 3"]}})
    found = evaluate_points(spec, {"guess": [1, -1, 0]}, labels=["tuned"]).as_data()
    assert [each["broken_constraints"] for each in found["results"]] == [["height <= 3"], [], []]
    assert found["best"] == 2
