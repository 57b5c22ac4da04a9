"""Draws in steps, draws that were taken for continuous, and tails that matter."""

import math

import numpy as np
import pytest
from scipy import stats

import tabplan_spec as tp
from tests.mdp.rules.worlds import problem_of, rules_of, sampled_steps, spec_of


def test_a_normal_goes_to_the_nearest_multiple_of_its_step():
    values = np.arange(-200, 200) / 100
    chances = stats.norm.cdf(values + 0.005, 0.05, 0.15) - stats.norm.cdf(values - 0.005, 0.05, 0.15)
    mean = chances @ np.maximum(values, 0)
    rules = rules_of(reward="max(normal(0.05, 0.15, step=0.01), 0)")
    assert rules.table().reward[0] == pytest.approx(mean, rel=1e-12)
    assert sampled_steps(rules, [0], count=50_000)[2].mean() == pytest.approx(mean, abs=0.002)


def test_a_step_of_1_draws_what_no_step_does():
    plain, stepped = (rules_of(reward=f"normal(2.2, 3{step})") for step in ("", ", step=1"))
    assert (sampled_steps(plain, [0], count=99)[2] == sampled_steps(stepped, [0], count=99)[2]).all()


@pytest.mark.parametrize(
    ("mdp", "code", "words"),
    [
        ({"reward": "100 * exp(normal(0.05, 0.15))"}, "whole-draw", "step=0.01"),
        ({"reward": "normal(1, 0.1 * x)"}, "whole-draw", "step="),
        ({"parameters": {"sd": {0: 0.1, 3: 0.2}}, "reward": "normal(1, sd[x])"}, "whole-draw", "step="),
        ({"next": {"x": "round(x * (1 + normal(0, 0.3)))"}}, "whole-draw", "step="),
        ({"reward": "normal(0, 1) > 1.96"}, "whole-draw", "step=0.1"),
        ({"reward": "exp(0.05 + 0.15 * normal(0, 1))"}, "whole-draw", "step=0.1"),
        ({"reward": "uniform(0, 1) < 0.2"}, "whole-draw", "bernoulli"),
        ({"let": {"u": "uniform(0.0, 1.0)"}, "next": {"x": "x / 4 >= u"}}, "whole-draw", "bernoulli"),
        ({"reward": "sum(u > 0.9 for u in [uniform(0, 1) for i in range(3)])"}, "whole-draw", "bernoulli"),
        ({"reward": "100 * uniform(0, 1) < 20"}, "whole-draw", "bernoulli"),
        ({"reward": "1 - uniform(0, 1) > 0.8"}, "whole-draw", "bernoulli"),
        ({"let": {"u": "uniform(0, 1)"}, "reward": "u - 0.2 < 0"}, "whole-draw", "bernoulli"),
        ({"reward": "floor(6 * uniform(0, 1))"}, "whole-draw", "only ever 0 or 1"),
        ({"next": {"x": "floor(x * uniform(0,1))"}}, "whole-draw", "only ever 0 or 1"),
        ({"let": {"u": "uniform(0, 1)"}, "reward": "2 + (5 - 2) * u"}, "whole-draw", "only ever 0 or 1"),
        ({"reward": "x * (uniform(0, 1) - 0.5)"}, "whole-draw", "only ever 0 or 1"),
        ({"reward": "uniform(0, 1) ** 2"}, "whole-draw", "only ever 0 or 1"),
        ({"reward": "sqrt(uniform(0, 1))"}, "whole-draw", "only ever 0 or 1"),
        ({"reward": "floor(uniform(0, 6))"}, "whole-draw", "both ends"),
        ({"reward": "uniform(2.0, 5.0)"}, "whole-draw", "both ends"),
        ({"reward": "0.15 * normal(0, 1)"}, "whole-draw", "step=0.1"),
        ({"let": {"z": "normal(0, 1)"}, "reward": "100 + z * 15"}, "whole-draw", "step=0.1"),
        ({"reward": "normal(0, 1) / 10"}, "whole-draw", "step=0.1"),
        ({"reward": "normal(0, 1, stp=2)"}, "wrong-arguments", "step=..."),
        ({"reward": "normal(0, 1, step=2, step=3)"}, "wrong-arguments", "twice"),
        ({"reward": "max(x, 1, default=2)"}, "wrong-arguments", "default="),
        ({"reward": "uniform(0, 1) < [0.1, 0.2, 0.3, 0.4][x]"}, "whole-draw", "bernoulli"),
        ({"reward": "exp(poisson(poisson(3)))"}, "endless-tail", "poisson(3)"),
        ({"reward": "2.0 ** geometric(0.5)"}, "endless-tail", "geometric(0.5)"),
        ({"measures": {"m": "exp(normal(0, 2) ** 2)"}}, "endless-tail", "normal(0, 2)"),
    ],
)
def test_mistaken_draws_are_refused_before_anything_runs(mdp, code, words):
    problem = problem_of(lambda: rules_of(**mdp))
    assert problem.code == code
    assert words in str(problem)


COIN = {"parameters": {"n": 1}}


@pytest.mark.parametrize(
    "mdp",
    [
        {"reward": "(uniform(1, 6) > 3.5) + (uniform(0, 1) < 0.5) + (uniform(0, 1) == x) + 0.2 * uniform(0, 2)"},
        {"reward": "normal(-0.1, 1) + normal(x, 0.2 * x) + normal(2, 0) + normal(0, 0.2, step=1)"},
        COIN | {"let": {"d": "10 * uniform(0, n)"}, "reward": "(d > 3) + (d > 2.5) + min(10 * uniform(0, n), 3)"},
        {"reward": "(2 * uniform(0, 1) < x) + (x + uniform(0, 1) > 2.5) + (2 * uniform(0, 1) - 1 > 0)"},
        COIN | {"reward": "(uniform(0, 1) > 0) + (uniform(0, 1) >= 1) + min(2.5 * uniform(0, n), 1)"},
        {"reward": "(x > 0) * uniform(0, 1) - uniform(0, 1) + 3 * [[1, 2], [3, 4]][uniform(0, 1)][uniform(0, 1)]"},
        {"reward": "floor(uniform(0, 6) / 2) + uniform(0, 100) / 100 + choice([0.5, 1.5]) + 2 ** uniform(0, 1)"},
        {"reward": "3 * (x + uniform(0, 1)) + uniform(0, round(x / 2.0)) + -uniform(0, 1) + 5 * (uniform(0, 1) == 1)"},
        {"reward": "0.01 * normal(5, 15) + (x > 1) * normal(0, 1) + -1 * normal(0, 1)"},
        {"next": {"x": "clip(x + normal(0, 0.4), 0, 3)"}},
        {"reward": "exp(-geometric(0.1)) + 2.0 ** min(geometric(0.5), 9) + poisson(3) ** 2 + (poisson(2) > 18)"},
        {"reward": "poisson(geometric(0.3)) ** 2 + normal(poisson(9), 2)"},
        {"let": {"d": "geometric(0.2)"}, "reward": "exp(min(d, x) - d) + (exp(d) if d < 5 else 0) + 1 / d"},
    ],
)
def test_honest_draws_are_accepted_and_listed_no_further(mdp):
    assert rules_of(**mdp).tails == {}


def mean_of(function, chance):
    return math.fsum(function(k) * chance(k) for k in range(-150, 151))


POISSON = math.exp(20 * (math.e - 1))


@pytest.mark.parametrize(
    ("amount", "mean"),
    [
        ("exp(poisson(20))", POISSON),
        ("exp(min(poisson(20), 200))", POISSON),
        ("sum(exp(poisson(mean)) for mean in [20, 0])", POISSON + 1),
        ("1e30 if x == 3 else exp(poisson(20))", POISSON),
        ("exp(sum(1 for customer in range(poisson(20))))", POISSON),
        ("1.8 ** geometric(0.5)", 9),
        ("1e25 * (poisson(3) > 30)", 1e25 * stats.poisson.sf(30, 3)),
        (
            "exp(-normal(0, 6))",
            mean_of(math.exp, lambda k: stats.norm.sf(abs(k) - 0.5, 0, 6) - stats.norm.sf(abs(k) + 0.5, 0, 6)),
        ),
    ],
)
def test_a_tail_is_listed_for_as_long_as_it_matters(amount, mean):
    assert rules_of(reward=amount).table().reward[0] == pytest.approx(mean, rel=1e-8)
    assert rules_of(measures={"m": amount}).table().measures["m"][0] == pytest.approx(mean, rel=1e-8)


@pytest.mark.parametrize(
    "mdp",
    [
        {"next": {"x": "poisson(20)"}, "reward": "exp(next.x)"},
        {"next": {"x": "min(x + poisson(20), 200)"}, "final_reward": "exp(x)"},
        {"start": {"x": "poisson(20)"}, "reward": "exp(x)"},
    ],
)
def test_a_tail_may_matter_through_the_state(mdp):
    spec = spec_of(state={"x": "0..200"}, horizon=1, discount=1, **mdp)
    assert tp.solve(spec).start_value == pytest.approx(POISSON, rel=1e-8)
