"""Hand-worked answers, and the models on which the usual tools go wrong."""

from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest

from tabplan_spec import Limits, SpecError
from tabplan_spec.solvers.dp import METHODS, action_values, optimum, pair_probabilities, policy_values
from tests.calling import problems_raised
from tests.strategies import table_of

FOREST = {
    0: {"wait": [(0.1, 0, 0), (0.9, 1, 0)], "cut": [(1, 0, 0)]},
    1: {"wait": [(0.1, 0, 0), (0.9, 2, 0)], "cut": [(1, 0, 1)]},
    2: {"wait": [(0.1, 0, 4), (0.9, 2, 4)], "cut": [(1, 0, 2)]},
}


def sure(**states):
    """Deterministic moves: `a={"go": ("b", 1)}`. The terminal state is T."""
    return {state: {action: [(1, *move)] for action, move in each.items()} for state, each in states.items()} | {
        "T": {}
    }


def actions(table, answer):
    return [table.action_name(pair) for pair in answer.pair if pair >= 0]


def refusal(table, **options):
    return problems_raised(optimum, table, **options)[0]


@pytest.mark.parametrize("method", METHODS)
def test_the_forest(method):
    answer = optimum(table_of(FOREST, discount=0.9), method=method)
    assert np.abs(answer.values - [26.244, 29.484, 33.484]).max() <= answer.error_bound <= 1e-6
    assert answer.method == ("policy-iteration" if method == "auto" else method)


@pytest.mark.parametrize("method", METHODS)
def test_a_tie_with_a_free_loop_goes_to_the_move_that_ends(method):
    moves = sure(a={"wait": ("a", 0), "on": ("b", 0)}, b={"back": ("a", 0), "go": ("T", 1)})
    table = table_of(moves, discount=1)
    assert actions(table, optimum(table, method=method)) == ["on", "go"]


@pytest.mark.parametrize(("must_end", "value", "action"), [(False, 0, "stay"), (True, -1, "go")])
def test_a_free_loop_beats_a_costly_end_unless_it_must_end(must_end, value, action):
    table = table_of(sure(s={"stay": ("s", 0), "go": ("T", -1)}), discount=1, must_end=must_end)
    answer = optimum(table)
    assert (answer.values[0], actions(table, answer)) == (pytest.approx(value), [action])


@pytest.mark.parametrize("probability", ["1e-7", "1e-12"])
def test_a_rare_way_out_of_a_cycle_that_costs(probability):
    rare = float(probability)
    moves = {"a": {"x": [(1 - rare, "b", -1), (rare, "T", -1)]}, "b": {"x": [(1, "a", -1)]}, "T": {}}
    answer = optimum(table_of(moves, discount=1))
    assert abs(Fraction(answer.values[0]) - (1 - 2 / Fraction(probability))) <= answer.error_bound <= 2e-9 / rare


def test_the_bound_covers_a_discount_that_no_float_holds():
    table = table_of({"s": {"x": [(1, "s", 1)]}}, discount=0.9999999)
    for result in optimum(table), optimum(table, method="value-iteration"), policy_values(table, np.ones(1)):
        assert 1e-4 < abs(result.values[0] - 1e7) <= result.error_bound <= 1e-2


def test_a_dead_end_that_can_be_avoided_is_infinite_there_alone():
    moves = sure(s={"go": ("T", -5)}, pit={"flail": ("pit", -1)})
    moves["s"]["dare"] = [(0.999, "T", 9), (0.001, "pit", 9)]
    assert optimum(table_of(moves, discount=1)).values.tolist() == [-5, -np.inf, 0]


@pytest.mark.parametrize(("must_end", "code"), [(False, "unbounded-value"), (True, "cannot-end")])
def test_a_dead_end_that_cannot_be_avoided_is_shown(must_end, code):
    moves = sure(s={}, pit={"flail": ("pit", -1)}) | {"s": {"dare": [(0.5, "T", 0), (0.5, "pit", 0)]}}
    problem = refusal(table_of(moves, discount=1, must_end=must_end))
    assert problem.code == code
    assert "pit -flail-> pit (reached by s -dare-> pit)" in problem.message


def cycle(*rewards, leaving):
    names = "abc"[: len(rewards)]
    moves = sure(**{name: {"on": (names[(i + 1) % len(names)], rewards[i])} for i, name in enumerate(names)})
    moves["a"]["out"] = [(1, "T", leaving)]
    return table_of(moves, discount=1)


def test_a_cycle_with_both_signs_is_judged_by_its_sum():
    assert optimum(cycle(3, -3.001, leaving=1)).values == pytest.approx([1, -2.001, 0])
    problem = refusal(cycle(3, -2.999, leaving=1))
    assert problem.code == "unbounded-value"
    assert "a -on-> b -on-> a" in problem.message


def test_a_cycle_that_cancels_is_an_error_only_where_it_could_matter():
    assert optimum(cycle(0.1, 0.2, -0.3, leaving=5)).values == pytest.approx([5, 4.9, 4.7, 0])
    tempting = cycle(0.1, 0.2, -0.3, leaving=0)
    assert refusal(tempting).code == "cancelling-cycle"
    assert optimum(replace(tempting, must_end=True)).values == pytest.approx([0, -0.1, -0.3, 0])


@pytest.mark.parametrize("method", METHODS)
def test_the_average_of_a_periodic_model_with_two_closed_classes(method):
    moves = sure(s={"grab": ("poor", 100)}, a={"x": ("b", 6)}, b={"x": ("a", 0)}, poor={"x": ("poor", 1)})
    moves["s"]["risk"] = [(0.5, "a", 0), (0.5, "poor", 0)]
    table = table_of(moves, discount=1)
    answer = optimum(table, criterion="average", method=method)
    assert answer.gain == pytest.approx([2, 3, 3, 1, 0], abs=1e-6)
    assert answer.values == pytest.approx([-1.25, 1.5, -1.5, 0, 0], abs=1e-5)
    assert actions(table, answer)[0] == "risk"


def test_a_huge_gain_in_one_class_blurs_no_other():
    moves = sure(s={"poor": ("p", 0), "rich": ("a", 0), "ruin": ("r", 0)}, p={"x": ("p", 1)}, r={"x": ("q", -1e20)})
    moves |= sure(a={"x": ("b", 3)}, b={"x": ("a", 0), "ruinous": ("a", -1e20)}, q={"x": ("r", -3e20)})
    table = table_of(moves, discount=1)
    answer = optimum(table, criterion="average")
    assert abs(answer.gain[0] - 1.5) <= answer.error_bounds[0] <= 1e-6
    assert actions(table, answer)[0] == "rich"


@pytest.mark.parametrize("penalty", [1e12, 1e20, 1e30])
def test_a_penalty_that_is_paid_once_blurs_neither_the_gain_nor_the_bias(penalty):
    moves = sure(broke={"starve": ("a", -penalty)}, a={"x": ("b", 0.3)}, b={"x": ("a", 0.1), "spend": ("broke", 5)})
    answer = optimum(table_of(moves, discount=1), criterion="average")
    assert (np.abs(answer.gain - [0.2, 0.2, 0.2, 0]) <= answer.error_bounds).all() and answer.error_bound <= 1e-6
    assert answer.values == pytest.approx([-penalty, 0.05, -0.05, 0], rel=1e-9, abs=1e-5)


@pytest.mark.parametrize("penalty", [1e9, 1e20, 1e30])
@pytest.mark.parametrize("other", [{"free": ("a", 0)}, {}])
def test_a_penalty_does_not_make_a_cycle_seem_to_cancel(penalty, other):
    def trading(price):
        moves = sure(a={"sell": ("b", 1), "stray": ("c", -1), "stop": ("T", 5)}, c={"x": ("a", -penalty), **other})
        return table_of(moves | sure(b={"buy": ("a", -price), "stop": ("T", 5)}), discount=1)

    for price in (1, 1.0001):
        table = trading(price)
        assert optimum(table).values[table.states.find("a")] == pytest.approx(6, abs=1e-6)
    assert refusal(trading(0.9999)).code == "unbounded-value"


@pytest.mark.parametrize("method", METHODS)
def test_a_cheap_loop_cannot_put_off_a_huge_cost_for_ever(method):
    table = table_of(sure(a={"wait": ("a", -1), "pay": ("T", -1e9)}, b={"go": ("T", -2), "x": ("a", 0)}), discount=1)
    answer = optimum(table, method=method)
    assert actions(table, answer) == ["pay", "go"] and answer.values == pytest.approx([-1e9, -2, 0], 1e-9, 1e-6)


def test_a_random_policy_that_risks_a_penalty_once_keeps_its_gain():
    table = table_of(sure(s={"cheat": ("a", -1e20), "go": ("a", 0)}, a={"x": ("a", 1), "y": ("a", 2)}), discount=1)
    found = policy_values(table, np.full(4, 0.5), criterion="average")
    assert found.gain == pytest.approx([1.5, 1.5, 0], abs=1e-6)


def test_a_policy_that_never_ends_is_judged_by_its_gain_however_rare_its_penalty():
    """The top of this queue is seen once in 1e24 steps, and so costs 1e-4 for each step."""
    moves = {n: {"x": [(1e-6, n + 1, 1), (1 - 1e-6, 0, 1)]} for n in range(4)} | {4: {"x": [(1, 0, -1e20)]}}
    table = table_of(moves | {f"end {n}": {} for n in range(200)}, discount=1)
    assert policy_values(table, np.ones(5)).values[0] == np.inf


def test_under_the_average_the_way_there_still_counts():
    table = table_of(sure(s={"dear": ("a", -9), "cheap": ("a", -1)}, a={"x": ("a", 2)}), discount=1)
    assert actions(table, optimum(table, criterion="average")) == ["cheap", "x"]


def test_the_policy_depends_on_the_period():
    table = table_of(sure(s={"cash": ("s", 1), "invest": ("u", 0)}, u={"x": ("T", 3)}), discount=1, horizon=2)
    answer = optimum(table)
    assert answer.values[:, 0].tolist() == [3, 1, 0]
    assert [table.action_name(pair) for pair in answer.pair[:, 0]] == ["invest", "cash"]
    assert action_values(table, answer.values[1]).tolist() == [2, 3, 3]
    assert pair_probabilities(table, answer.pair).tolist() == [[0, 1, 1], [1, 0, 1]]


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("states", [3, 300])
def test_a_huge_penalty_within_a_cycle_spoils_no_other_state(method, states):
    moves = {
        i: {"on": [(1, (i + 1) % states, 1)], "rest": [(1, i, 0.999)], "fall": [(1, "pit", 0)]} for i in range(states)
    }
    table = table_of(moves | {"pit": {"climb": [(1, 0, -1e30)]}}, discount=0.875)
    answer = optimum(table, method=method)
    assert (np.abs(answer.values[:states] - 8) <= answer.error_bounds[:states]).all()
    assert answer.error_bounds[:states].max() <= 1e-6
    assert actions(table, answer)[:states] == ["on"] * states


def test_a_tiny_probability_keeps_its_digits_beside_a_sure_one():
    moves = {i: {"wait": [(1, i, 0)], "try": [(0.001, i + 1, 0), (0.999, "T", 0)]} for i in range(8)}
    table = table_of(moves | {8: {"win": [(0.5, 9, 0), (0.5, "T", 1)]}, 9: {"on": [(1, 8, 0)]}, "T": {}}, discount=1)
    answer = optimum(table)
    assert abs(answer.values[0] - 1e-24) <= answer.error_bounds[0] <= 1e-33
    assert (answer.values.max(), actions(table, answer)[0]) == (1, "try")


def test_a_tolerance_out_of_reach_says_what_was_reached():
    problem = refusal(table_of(FOREST, discount=0.9), tolerance=1e-20)
    assert problem.code == "tolerance-not-reached"
    assert "only proved to be under" in problem.message


@pytest.mark.parametrize("options", [{"discount": 0.9}, {"discount": 1, "horizon": 5}])
def test_values_that_overflow_are_refused(options):
    assert refusal(table_of(sure(s={"x": ("s", 1e308)}), **options)).code == "tolerance-not-reached"


def test_a_chain_beyond_floating_point_is_right_or_refused():
    """Haddad and Monmege's: only 100 heads in a row reach an end, and any tail leads back to the middle."""
    moves = {i: {"x": [(0.5, i + 1, -1), (0.5, 0, -1)]} for i in range(100)} | {100: {}}
    try:
        answer = optimum(table_of(moves, discount=1))
    except SpecError as error:
        assert error.problems[0].code == "tolerance-not-reached"
    else:
        assert abs(answer.values[0] + 2**101 - 2) <= answer.error_bound


@pytest.mark.parametrize("criterion", ["total", "average"])
@pytest.mark.parametrize("discount", [0, 0.5, 1])
@pytest.mark.parametrize("method", METHODS)
def test_a_model_that_has_already_ended(method, discount, criterion):
    answer = optimum(table_of({"T": {}}, discount=discount), method=method, criterion=criterion)
    assert (answer.values.tolist(), answer.pair.tolist()) == ([0], [-1])


@pytest.mark.parametrize(
    ("horizon", "options", "code"),
    [
        (None, {"method": "policy_iteration"}, "unknown-method"),
        (None, {"criterion": "mean"}, "unknown-criterion"),
        (None, {"tolerance": float("nan")}, "bad-tolerance"),
        (3, {"criterion": "average"}, "average-with-horizon"),
        (10**12, {}, "over-limit"),
        (4, {"limits": Limits(states=11)}, "over-limit"),
    ],
)
def test_requests_that_make_no_sense(horizon, options, code):
    assert refusal(table_of(FOREST, discount=0.9, horizon=horizon), **options).code == code


@pytest.mark.parametrize("method", METHODS)
def test_a_dead_end_that_nothing_leads_into_is_infinite_there_alone(method):
    moves = sure(s={"go": ("T", -5), "dither": ("s", -1)}, a={"pace": ("b", -1)}, b={"pace": ("a", -1)})
    table = table_of(moves, discount=1)
    answer = optimum(table, method=method)
    assert (answer.values.tolist(), actions(table, answer)) == ([-5, -np.inf, -np.inf, 0], ["go", "pace", "pace"])
