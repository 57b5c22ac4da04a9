"""Sampling refuses rules that are over a limit, and never rules that are within it."""

import numpy as np
import pytest

import tabplan_spec as tp
from tabplan_spec.mdp.rules import model
from tabplan_spec.mdp.rules.sampled_size import SizeSample, least_mean, states_in
from tests.mdp.rules.worlds import problem_of, rules_of

DIGITS = {"state": {"x": {"each": "0..9", "size": 5}}, "start": {"x": 0}, "reward": 0}
SHIFTING = {**DIGITS, "action": {"digit": "0..9"}, "next": {"x": "x[1:] + [digit]"}}
WORLDS = {
    "shifting": SHIFTING,
    "with a horizon": {**SHIFTING, "horizon": 8},
    "by period": {**SHIFTING, "horizon": 6, "reward": "period"},
    "separate tracks": {
        "state": {"track": "0..1999", "at": "0..49"},
        "start": {"track": "uniform(0, 1999)", "at": 0},
        "next": {"at": "min(at + 1, 49)"},
        "reward": 0,
    },
    "one wide state": {
        "state": {"x": "0..1999"},
        "start": {"x": 0},
        "next": {"x": "uniform(0, 1999) if x == 0 else x"},
        "reward": 0,
    },
    "ends at once": {**DIGITS, "start": {"x": "[uniform(0, 1), 0, 0, 0, 0]"}, "terminal": "x[0] == 0", "next": {}},
}


@pytest.mark.parametrize("name", WORLDS)
def test_rules_that_just_fit_the_limits_are_not_refused(name):
    rules = rules_of(**WORLDS[name])
    table = rules.table()
    limits = tp.Limits(states=table.state_count, outcomes=len(table.next_state))
    sample = SizeSample(rules.sampled, limits)
    sample.check_by_listing(rules.listed)
    assert 0 < sample.seen <= table.state_count


def test_a_slow_listing_is_cut_short_by_states_that_were_never_seen(monkeypatch):
    monkeypatch.setattr(model, "_SLOW_TO_LIST", 0)
    rules = rules_of(**SHIFTING | {"state": {"x": {"each": "0..9", "size": 12}}})
    assert "random episodes show" in problem_of(rules.table).hint


def test_rare_outcomes_are_counted_by_listing():
    rare = {"x": "uniform(0, 999) if bernoulli(1e-9) else (x + 1) % 1000"}
    rules = rules_of(state={"x": "0..999"}, start={"x": "uniform(0, 999)"}, next=rare, reward=0)
    sample = SizeSample(rules.sampled, tp.Limits(outcomes=300_000))
    assert "too many outcomes" in problem_of(lambda: sample.check_by_listing(rules.listed)).message


@pytest.mark.parametrize("episodes", [30, 300, 3000])
def test_episodes_that_keep_apart_do_not_pass_for_more_states_than_there_are(episodes):
    tracks = np.random.default_rng(0).integers(5000, size=(200, episodes, 1))
    assert max(states_in(1 + 20 * each + np.arange(20))[1] for each in tracks) <= 5000 * 20


def test_a_few_huge_values_do_not_raise_the_least_mean():
    assert 2 < least_mean(np.array([1e9] * 20 + [3.0] * 980)) < 3
