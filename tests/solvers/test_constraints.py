import json

import numpy as np
import polars as pl
import pytest
import yaml

import tabplan_spec as tp
from tests.calling import problems_raised, tabplan

# Running fast earns 8 more for each unit of wear. At discount 0.9, there are ten steps' worth to share out.
MACHINE = {
    "kind": "rules",
    "state": {"x": "0..0"},
    "action": {"fast": "bool"},
    "start": {"x": 0},
    "reward": "1 + 8 * fast",
    "measures": {"wear": "fast", "rest": "1 - fast"},
}


def machine(*constraints, criterion="total", **keys):
    solve = {"subject_to": list(constraints), "criterion": criterion}
    return {"tabplan": 1, "parameters": {"most": 2.5}, "mdp": MACHINE | (keys or {"discount": 0.9}), "solve": solve}


@pytest.mark.parametrize(
    ("constraints", "value", "prices"),
    [
        (["wear <= most"], 30, [8]),
        (["rest >= 7.5"], 30, [8]),
        (["wear <= (wear + rest) / 4"], 30, [8]),
        (["-2 * wear >= -5", "rest >= 1"], 30, [4, 0]),
        (["wear <= 0"], 10, [8]),
        (["wear <= 10"], 90, [0]),
        (["wear <= 3", "wear >= 3"], 34, [8, 0]),
    ],
)
def test_values_and_prices_worked_by_hand(constraints, value, prices):
    solution = tp.solve(machine(*constraints))
    assert abs(solution.start_value - value) <= solution.error_bound <= 1e-6
    assert solution.shadow_prices == pytest.approx(prices)


def test_a_tiny_limit_with_a_high_price_is_kept():
    """Each level of care costs 1 and divides the risk by 10. The limit is halfway from 1e-10 to 1e-9."""
    keys = {"horizon": 1, "action": {"care": "0..12"}, "reward": "-care", "measures": {"risk": "0.1 ** care"}}
    solution = tp.solve(machine("risk <= 5.5e-10", **keys))
    assert solution.start_value == pytest.approx(-9.5)


def test_specs_that_share_an_mdp_keep_their_own_constraints():
    spec = tp.load(machine())
    values = [tp.solve(spec.at({"solve.subject_to": each})).start_value for each in ([], ["wear <= 5"], [])]
    assert values == pytest.approx([90, 50, 90])


def test_the_policy_is_random_and_is_worth_what_was_said():
    spec = tp.load(machine("wear <= most"))
    solution = tp.solve(spec)
    assert solution.policy["0"] == pytest.approx({"false": 0.75, "true": 0.25})
    assert solution.measures == pytest.approx({"wear": 2.5, "rest": 7.5})
    assert tp.evaluate(spec, solution.policy).start_value == pytest.approx(30)
    with pytest.raises(ValueError, match="at random"):
        np.asarray(solution.policy)


def test_one_constraint_takes_one_coin_however_many_periods_tie():
    solution = tp.solve(machine("wear <= most", horizon=9))
    assert solution.start_value == pytest.approx(29)
    assert [isinstance(solution.policy[period, "0"], dict) for period in range(9)].count(True) == 1


def test_a_cost_is_saved_and_waiting_for_ever_is_no_way_to_avoid_risk():
    mdp = {
        "kind": "rules",
        "discount": 1,
        "state": {"x": "0..1"},
        "action": {"way": ["wait", "short", "long"]},
        "start": {"x": 0},
        "next": {"x": "0 if way == 'wait' else 1"},
        "terminal": "x == 1",
        "cost": "5 if way == 'long' else 1",
        "measures": {"risk": "0 if way == 'wait' else 0.5 if way == 'short' else 0.1"},
    }
    solution = tp.solve({"tabplan": 1, "mdp": mdp, "solve": {"subject_to": ["risk <= 0.2"]}})
    assert (solution.start_value, *solution.shadow_prices) == pytest.approx((4, 10))


def test_an_average_that_needs_two_separate_regimes_is_explained():
    keys = {"state": {"x": "0..1"}, "next": {"x": "1 * fast"}, "reward": "x * fast - 9 * (x != fast)"}
    (problem,) = problems_raised(tp.solve, machine("wear <= 0.5", criterion="average", **keys))
    assert problem.code == "no-stationary-policy" and "0.5 for each step" in problem.message


def test_a_limit_out_of_reach_says_how_near_one_can_get():
    (problem,) = problems_raised(tp.solve, machine("wear <= 5", "rest >= 12"))
    assert problem.code == "infeasible-constraint" and "`rest >= 12`: the nearest has rest = 10" in problem.message
    (problem,) = problems_raised(tp.solve, machine("wear <= 4", "rest <= 4"))
    assert "at once" in problem.message and "wear = 5 and rest = 5" in problem.hint


@pytest.mark.parametrize(
    ("text", "code", "hint"),
    [
        ("waer <= 1", "unknown-measure", "`wear`"),
        ("wear < 1", "bad-constraint", "lost <= 0.1"),
        ("wear / rest <= 0.1", "bad-constraint", "0.02 * demand"),
        ("most <= 3", "bad-constraint", "measures"),
    ],
)
def test_a_constraint_is_checked_when_the_spec_is_loaded(text, code, hint):
    (problem,) = problems_raised(tp.load, machine(text))
    assert problem.code == code and hint in problem.hint


def test_the_commands_show_store_and_read_back_a_random_policy(tmp_path):
    (path := tmp_path / "machine.yaml").write_text(yaml.safe_dump(machine("wear <= most")))
    shown = tabplan("solve", path, "--out", tmp_path / "best").output
    assert "false (75.0%), true (25.0%)" in shown and "loosening that limit raises the value" in shown
    assert "loosening that limit raises the value" in (tmp_path / "best/report.html").read_text()
    again = json.loads(tabplan("evaluate", path, "--policy", tmp_path / "best/policy.csv", "--json").stdout)
    assert again["start_value"] == pytest.approx(30) and "does not keep" not in str(again["notes"])
    assert "does not keep to `wear <= most`" in tabplan("evaluate", path, "--policy", "random").output


@pytest.mark.parametrize(("keys", "best", "slow"), [({}, 30, 10), ({"horizon": 9}, 29, 9)])
def test_a_policy_is_compared_with_the_best_within_the_limits(keys, best, slow):
    spec = tp.load(machine("wear <= most", **keys))
    found = [tp.evaluate(spec, policy) for policy in ("optimal", {"rule": {"fast": False}}, "random")]
    assert [each.optimal_value for each in found] == pytest.approx([best] * 3)
    assert [each.loss for each in found] == [0, pytest.approx(best - slow), None]
    assert found[1].optimal_measures["wear"] == pytest.approx(2.5)


def test_a_run_says_that_it_ignores_the_limits():
    agents = {"best": {"act": {"kind": "fixed", "policy": "optimal"}}}
    results = tp.run(machine("wear <= most") | {"agents": agents, "experiment": {"runs": 1, "steps": 3}})
    assert "ignore `subject_to`" in str(results.notes)


def test_a_sweep_traces_the_trade_off(tmp_path):
    (path := tmp_path / "machine.yaml").write_text(yaml.safe_dump(machine("wear <= most")))
    assert "shadow price" in tabplan("solve", path, "--sweep", "most=1,5,20", "--out", tmp_path / "out").output
    rows = pl.read_csv(tmp_path / "out/sweep.csv").select("start_value", "wear", "shadow_price_1").to_numpy()
    assert rows == pytest.approx(np.array([[18, 1, 8], [50, 5, 8], [90, 10, 0]]))
    free = json.loads(tabplan("solve", path, "--set", "solve.subject_to=[]", "--sweep", "most=1,2", "--json").stdout)
    assert free["results"][0]["measures"] == pytest.approx({"wear": 10, "rest": 0})
