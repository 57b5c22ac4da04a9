import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

import tabplan_spec as tp
from tests.solvers.models import HIGH, MONTHS, ROBOT, TRAP, grid_spec, table_spec
from tests.strategies import tables


def test_a_fixed_agent_beside_the_optimum():
    result = tp.evaluate(ROBOT, "idle")
    assert (result.start_value, result.optimal_value, result.loss) == approx((10, HIGH, HIGH - 10))
    assert result.visits == approx([10, 0])
    assert np.isnan(result.values[1]), "the policy says nothing about `low`"


def test_optimal_is_optimal_for_the_criterion_that_was_asked_for():
    spec = table_spec([("s", "now", "end", 5), ("s", "stay", "s", 1)], discount=0.5, terminal=["end"])
    assert tp.evaluate(spec, "optimal").start_value == approx(5)
    assert tp.evaluate(spec, "optimal", criterion="average").start_value == approx(1)


def test_the_random_walk_of_figure_4_1():
    spec = grid_spec(["G...", ".S..", "....", "...G"], discount=1, step_reward=-1, cells={"G": {"terminal": True}})
    expected = [0, -14, -20, -22, -14, -18, -20, -20, -20, -20, -18, -14, -22, -20, -14, 0]
    assert tp.evaluate(spec, "random").values == approx(expected)


def test_a_rule_may_use_the_period_and_measures_add_up():
    result = tp.evaluate(MONTHS, {"rule": {"order": "1 - stock if period == 2 else 0"}})
    # Only in the last month is there one to sell: 8 (3/4) - 6 - 1. Mean demand is 1 a month.
    assert result.start_value == approx(-1)
    assert result.measures == approx({"lost": 3 - 3 / 4})
    assert result.optimal_value == approx(67 / 16)


def test_a_tiny_measure_has_all_its_digits_whoever_totals_it():
    """Too large to be solved directly. After the first step, x is odd half the time: 1e-9 * 0.9 / (1 - 0.9) in all."""
    mdp = {"kind": "rules", "discount": 0.9, "state": {"x": "0..4999"}, "start": {"x": 0}, "reward": 1}
    mdp |= {"next": {"x": "(7 * x + uniform(1, 4)) % 5000"}, "measures": {"risk": "2e-9 * (x % 2)"}}
    spec = {"tabplan": 1, "mdp": mdp}
    result = tp.evaluate(spec, "optimal")
    for totals in (result.measures, result.optimal_measures, tp.solve(spec).measures):
        assert totals == approx({"risk": 9e-9}, rel=1e-3, abs=0)


def test_a_final_cost_is_paid_at_the_horizon():
    mdp = {"kind": "rules", "horizon": 2, "discount": 0.5, "state": {"x": "0..2"}, "action": {"up": "bool"}}
    mdp |= {"start": {"x": 0}, "allowed": "x + up <= 2", "next": {"x": "x + up"}, "cost": 1, "final_cost": "8 * x"}
    result = tp.evaluate({"tabplan": 1, "mdp": mdp}, {"rule": {"up": "x < 2"}})
    assert (result.start_value, result.optimal_value) == approx((1.5 + 4, 1.5))


def test_a_policy_that_never_ends_costs_infinity():
    result = tp.evaluate(TRAP, {"s": "risky"})
    assert (result.start_value, result.optimal_value, result.loss) == (np.inf, 2, np.inf)


def test_a_policy_has_a_value_where_the_best_is_unbounded():
    spec = table_spec([("s", "spin", "s", 1), ("s", "exit", "end", 5)], discount=1, terminal=["end"])
    result = tp.evaluate(spec, {"s": "exit"})
    assert (result.start_value, result.optimal_value) == (5, None)
    assert "unbounded" in result.notes[0]


def test_a_total_with_no_limit_is_refused():
    spec = table_spec([("s", "a", "t", 1), ("t", "a", "s", -1), ("s", "b", "end", 5)], discount=1, terminal=["end"])
    with pytest.raises(tp.SpecError, match="no limit"):
        tp.evaluate(spec, {"s": "a"})


def test_the_average_and_the_shares_of_time():
    rows = [("a", "x", "b", 3), ("b", "x", "a", 0, 0.5), ("b", "x", "b", 0, 0.5), ("a", "y", "a", 2)]
    result = tp.evaluate(table_spec(rows, solve={"criterion": "average"}), {"a": "x"})
    assert (result.start_value, result.optimal_value, result.losses.sum()) == approx((1, 2, 1))
    assert result.visits == approx([1 / 3, 2 / 3])


@pytest.mark.parametrize(("label", "words"), [("idel", "did you mean `idle`"), ("learner", "no fixed policy")])
def test_labels_without_an_exact_value_are_refused(label, words):
    with pytest.raises(tp.SpecError, match=words):
        tp.evaluate(ROBOT | {"agents": ROBOT["agents"] | {"learner": "q-learning"}}, label)


@given(tables() | tables(horizon=3, discounts=(1, 0.5)))
def test_the_losses_of_the_states_add_up_to_the_whole_loss(table):
    result = tp.evaluate(tp.Mdp(table), "random")
    assert result.losses.sum() == approx(result.optimal_value - result.start_value, abs=1e-4)


@given(tables() | tables(horizon=3, discounts=(1,)) | tables(discounts=(1,), rewards=(0, -1)), st.booleans())
def test_the_policy_of_a_solution_attains_its_value(table, as_array):
    try:
        solution = tp.solve(tp.Mdp(table))
    except tp.SpecError:
        return
    result = tp.evaluate(tp.Mdp(table), np.asarray(solution.policy) if as_array else solution.policy)
    assert result.start_value == approx(solution.start_value, abs=2e-6)
    assert result.loss == 0
