"""Rules with so many nodes that they are compiled in parts, and sampled before they are listed."""

import numpy as np
import pytest

import tabplan_spec as tp
from tabplan_spec.jit.codegen.outlining import LARGE_PROGRAM
from tests.mdp.rules.worlds import problem_of, rules_of, sampled_steps

NAMES = [f"x{i}" for i in range(200)]


def large(formula, limits=tp.Limits(), **mdp):
    following = {name: formula.format(x=name, i=i) for i, name in enumerate(NAMES)}
    state, start = dict.fromkeys(NAMES, "0..9"), dict.fromkeys(NAMES, 0)
    rules = rules_of(limits=limits, state=state, start=start, next=following, **mdp)
    assert len(rules.form.nodes) > LARGE_PROGRAM
    return rules


def test_the_parts_share_their_draws_and_lists_and_pass_on_a_fault():
    steps = {"die": "uniform(0, 2)", "dice": "[bernoulli(0.5) for k in range(2)]"}
    rules = large("{x} + die + dice[{i} % 2]", let=steps, reward="die + 10 * dice[0] + 100 * dice[1]")
    before = np.arange(200) % 7
    _, states, totals = sampled_steps(rules, before, count=300)
    paid = totals.astype(int)
    assert len(np.unique(paid)) == 3 * 2 * 2
    assert (states == before + paid % 10 + np.tile(np.hstack([paid // 10 % 10, paid // 100]), 100)).all()
    before[77] = 9
    assert "`x77` would be" in problem_of(lambda: sampled_steps(rules, before, count=50)).message


def test_a_step_with_too_many_successors_is_refused_before_it_is_listed():
    rules = large("min({x} + bernoulli(0.5), 9)", reward=0)
    assert f"too many states: {2.0**200:.2g}" in problem_of(rules.table).message
    assert "listed" not in vars(rules)


@pytest.mark.parametrize(("allowed", "is_refused"), [("go >= 0", True), ("go < 2", False)])
def test_only_the_allowed_actions_of_sampled_states_count_against_the_limit(allowed, is_refused):
    # There are 1,000 states, and each pair has one outcome.
    counting = "({x} + (go % 2 + x0 // 9 * (x1 // 9 if {i} == 2 else {i})) * ({i} < 3)) % 10"
    rules = large(counting, tp.Limits(outcomes=10_000), action={"go": "0..99"}, allowed=allowed, reward=0)
    if is_refused:
        assert "a sample of its states" in problem_of(rules.table).hint
    else:
        assert rules.table().state_count == 1000


def test_a_long_chain_of_steps_is_listed_beside_draws_that_still_merge():
    steps = {"v0": "x", **{f"v{i}": f"(v{i - 1} + {i} * go) % 7" for i in range(1, 900)}}
    steps |= {"coins": "sum(bernoulli(0.5) * (v899 + 1) for k in range(40))"}
    written = {"state": {"x": "0..6"}, "start": {"x": "uniform(0, 6)"}, "action": {"go": "0..1"}}
    rules = rules_of(**written, let=steps, next={"x": "v450 if coins > 0 else v899"}, reward="coins + v899")
    assert len(rules.form.nodes) > LARGE_PROGRAM
    table = rules.table()
    x, go = np.divmod(np.arange(14), 2)
    assert table.reward == pytest.approx(21 * ((x + go * sum(range(900))) % 7) + 20)
    likely = table.probability > 0.5
    assert (table.next_state[likely] == (x + go * sum(range(451))) % 7).all()
