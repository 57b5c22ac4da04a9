"""Each update rule, on numbers worked by hand. The discount and the step size are 0.5."""

import math

import pytest
from pytest import approx

import tabplan_spec as tp
from tests.hosting import learned, taught

EPISODE = [("a", "x", 2, "b"), ("b", "x", 4, "c"), ("c", "x", 8, "end")]
ALWAYS_X = {"a": "x", "b": "x", "c": "x"}


def learner(learn, act="epsilon-greedy", **keys):
    return {"act": act, "learn": learn, "step_size": 0.5, **keys}


def test_q_learning_looks_at_the_best_next_action():
    agent = taught(learner("q-learning"), [("b", "x", 8, "end"), ("a", "x", 2, "b"), ("b", "y", 0, "end")])
    assert learned(agent) == {"b x": 4, "a x": 2}  # 0.5 * (2 + 0.5 * 4)


def test_sarsa_waits_for_the_action_really_taken():
    steps = [("b", "x", 8, "end"), ("a", "x", 2, "b")]
    assert learned(taught(learner("sarsa"), steps)) == {"b x": 4}
    assert learned(taught(learner("sarsa"), [*steps, ("b", "y", 0, "end")])) == {"b x": 4, "a x": 1}


def test_expected_sarsa_averages_over_the_policy():
    act = {"kind": "epsilon-greedy", "epsilon": 0.5}
    agent = taught(learner("expected-sarsa", act), [("b", "x", 8, "end"), ("a", "x", 2, "b")])
    assert learned(agent)["a x"] == 1.75  # 0.5 * (2 + 0.5 * 0.75 * 4)


def test_expected_sarsa_under_softmax():
    act = {"kind": "softmax", "temperature": 4 / math.log(3)}  # so Q = 4 is three times as likely as Q = 0
    agent = taught(learner("expected-sarsa", act), [("b", "x", 8, "end"), ("a", "x", 2, "b")])
    assert learned(agent)["a x"] == approx(1.75)


def test_double_q_values_one_tables_choice_by_the_other():
    # One table holds 4 for (b, x) and the other 0. The first picks x, which the other values at 0; the other picks
    # either action, which the first values at 4 or 0. Plain Q-learning on the mean would always give 0.75.
    steps = [("b", "x", 8, "end"), ("a", "x", 2, "b")]
    seen = [learned(taught(learner("double-q"), steps, seed=seed)) for seed in range(40)]
    assert {values["b x"] for values in seen} == {2}
    assert {values["a x"] for values in seen} == {0.5, 1.0}


def test_td_keeps_state_values():
    assert taught(learner("td", "random"), EPISODE * 2).values() == {"a": 2, "b": 4, "c": 6}


def test_off_policy_td_weighs_each_step():
    agent = taught(learner({"kind": "td", "target": ALWAYS_X}, "random"), [("a", "x", 2, "b"), ("b", "y", 4, "end")])
    assert agent.values() == {"a": 2, "b": 0, "c": 0}  # ratios of 2 and 0


def test_two_step_sarsa():
    agent = taught(learner({"kind": "n-step", "n": 2}), EPISODE * 2)
    # First 0.5 * (2 + 2), 0.5 * (4 + 4) and 0.5 * 8; then a's target is 2 + 2 + 0.25 * 4.
    assert learned(agent) == {"a x": 3.5, "b x": 6, "c x": 6}


def test_off_policy_n_step_weighs_the_actions_after_the_first():
    agent = taught(learner({"kind": "n-step", "n": 2, "target": ALWAYS_X}, "random", step_size=0.125), EPISODE)
    assert learned(agent) == {"a x": 0.125 * 4 * 4, "b x": 0.125 * 2 * 8, "c x": 0.125 * 8}


@pytest.mark.parametrize(("visits", "value"), [("first", 2), ("every", 3)])
def test_monte_carlo_on_a_pair_visited_twice(visits, value):
    agent = taught(learner({"kind": "monte-carlo", "visits": visits}), [("a", "x", 2, "a"), ("a", "x", 4, "end")])
    assert learned(agent) == {"a x": value}  # both returns are 4


@pytest.mark.parametrize(("weighting", "value"), [("ordinary", (2 * 4 + 0 + 2 * 8) / 3), ("weighted", (4 + 8) / 2)])
def test_importance_sampling(weighting, value):
    learn = {"kind": "monte-carlo", "target": ALWAYS_X, "weighting": weighting}
    steps = [step for a, r in [("x", 8), ("y", 100), ("x", 16)] for step in [("a", "y", 0, "b"), ("b", a, r, "end")]]
    assert learned(taught(learner(learn, "random", step_size="1 / visits"), steps))["a y"] == approx(value)


def test_sarsa_traces_carry_an_error_back():
    agent = taught(learner({"kind": "sarsa", "trace_decay": 0.5}), EPISODE)
    assert learned(agent) == {"a x": 0.5 * (2 + 4 / 4 + 8 / 16), "b x": 0.5 * (4 + 8 / 4), "c x": 4}


@pytest.mark.parametrize(("traces", "value"), [("accumulating", 0.5 * 8 * 1.25), ("replacing", 0.5 * 8)])
def test_a_second_visit_adds_to_a_trace_or_replaces_it(traces, value):
    learn = {"kind": "sarsa", "trace_decay": 0.5, "traces": traces}
    assert learned(taught(learner(learn), [("a", "x", 0, "a"), ("a", "x", 8, "end")])) == {"a x": value}


def test_watkins_cuts_traces_at_an_action_that_is_not_greedy():
    keys, before = learner({"kind": "q-learning", "trace_decay": 1}), [("b", "x", 8, "end"), ("a", "x", 0, "b")]
    assert learned(taught(keys, [*before, ("b", "y", 8, "end")]))["a x"] == 1
    assert learned(taught(keys, [*before, ("b", "x", 8, "end")]))["a x"] == 2  # and 0.5 * 0.5 * (8 - 4) more


WAITING = ["sarsa", {"kind": "sarsa", "trace_decay": 0.5}, {"kind": "n-step", "n": 2}, "monte-carlo"]


@pytest.mark.parametrize("learn", WAITING, ids=str)
def test_a_cut_keeps_the_last_states_value_and_nothing_crosses_it(learn):
    agent = taught(learner(learn, initial_value=4), [("a", "x", 0, "b", "cut"), ("c", "x", 100, "end")])
    assert agent.action_values("a")["x"] == 3  # 4 + 0.5 * (0.5 * 4 - 4); as an end it would be 2


def test_a_step_that_starts_elsewhere_cuts_the_episode():
    agent = taught(learner("monte-carlo", initial_value=4), [("a", "x", 0, "b"), ("c", "x", 100, "end")])
    assert agent.action_values("a")["x"] == 3


def test_schedules_count_from_one():
    steps = [("a", "x", 8, "end"), ("b", "x", 8, "c"), ("c", "x", 8, "end"), ("a", "x", 0, "end")]
    by = {name: learned(taught(learner("q-learning", step_size=f"1 / {name}"), steps)) for name in ("t", "episode")}
    assert by["t"] == approx({"a x": 6, "b x": 4, "c x": 8 / 3})
    assert by["episode"] == approx({"a x": 16 / 3, "b x": 4, "c x": 4})
    assert learned(taught(learner("q-learning", step_size="1 / visits"), steps)) == {"a x": 4, "b x": 8, "c x": 8}


def test_a_schedule_that_leaves_its_range_is_a_located_error():
    with pytest.raises(tp.SpecError, match=r"1\.2"):
        taught(learner("q-learning", step_size="0.6 * t"), EPISODE)


def test_ucb_tries_everything_and_then_weighs_doubt():
    def choice(exploration, steps):
        return taught(learner("q-learning", {"kind": "ucb", "exploration": exploration}), steps).act("a")

    steps = [("a", "x", 1, "end")] * 4
    assert choice(0, steps) == "y"
    # Q(x) = 15/16 and Q(y) = 0, with doubts of c * sqrt(ln 6) * (1/2, 1): y wins once c is above 1.4007.
    assert [choice(c, [*steps, ("a", "y", 0, "end")]) for c in (1.39, 1.41)] == ["x", "y"]


@pytest.mark.parametrize(
    ("act", "share"),
    [({"kind": "epsilon-greedy", "epsilon": 0.5}, 0.75), ({"kind": "softmax", "temperature": 4 / math.log(9)}, 0.9)],
)
def test_actions_are_taken_with_their_chances(act, share):
    agent = taught(learner("expected-sarsa", act), [("a", "x", 8, "end")])
    assert sum(agent.act("a") == "x" for _ in range(4000)) / 4000 == approx(share, abs=0.03)
    assert sum(agent.act("b") == "x" for _ in range(4000)) / 4000 == approx(0.5, abs=0.035)
