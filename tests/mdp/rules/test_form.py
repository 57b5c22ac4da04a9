"""Rules that are built straight from nodes, as a reader of another language would build them.

There are 5,000 ground actions: `noop`, one `reboot` for each of 2,500 computers, and 2,499 that reboot one and call a
technician at once. Only the computer c7 matters. It pays 1 for each step that it runs, and fails with probability 0.1.
Once it has failed, a reboot of it costs 0.5 and works with probability 0.5. A technician adds 1, and makes it sure.
"""

import pickle
from dataclasses import replace

import numpy as np
import pytest

import tabplan_spec as tp
from tabplan_spec.core.problems import Place
from tabplan_spec.jit.programs import ENDED
from tabplan_spec.mdp.rules import Rules
from tabplan_spec.mdp.rules.compiled import over_states
from tabplan_spec.mdp.rules.domains import Domain, Domains
from tabplan_spec.mdp.rules.form import GroundActions, RulesForm
from tabplan_spec.mdp.tables import Variable
from tabplan_spec.spec.expressions.arithmetic import operate
from tabplan_spec.spec.expressions.builder import ZERO, Builder
from tabplan_spec.spec.expressions.draws import draw
from tabplan_spec.spec.expressions.tree import Origin, literal
from tests.mdp.rules.worlds import outcomes_of, problem_of, sampled_steps

UP, DOWN = "running(c7)=true,linked(c1,c7)=false", "running(c7)=false,linked(c1,c7)=false"
SURE = "reboot(c7), call"


def network(computers=2500, **changes):
    at = Builder(Origin(Place()))
    running, linked, call = (
        Domain.listed(name, (False, True), Place()) for name in ("running(c7)", "linked(c1,c7)", "call")
    )
    state, action = Domains((running, linked)), Domains((Domain(Variable("reboot(?c)"), 0, computers, Place()), call))
    rows = {"noop": (0, 0)} | {f"reboot(c{c})": (c, 0) for c in range(1, computers + 1)}
    rows |= {f"reboot(c{c}), call": (c, 1) for c in range(2, computers + 1)}
    is_up, (target, is_called) = state.values("state")["running(c7)"], action.values("action").values()
    if_rebooted = at.choose(is_called, literal(1.0), literal(0.5))
    if_down = at.choose(at.compare("==", target, literal(7)), if_rebooted, literal(0.0))
    cost = operate(at, "+", operate(at, "*", literal(0.5), at.compare("!=", target, ZERO)), is_called)
    form = RulesForm(
        state_variables=state,
        action_variables=action,
        ground_actions=GroundActions(list(rows), np.array(list(rows.values()))),
        start={"running(c7)": ZERO, "linked(c1,c7)": ZERO},
        next={"running(c7)": running.encode(at, draw(at, "bernoulli", at.choose(is_up, literal(0.9), if_down)))},
        allowed=at.negate(at.both(is_up, is_called)),
        reward=operate(at, "-", is_up, cost),
        discount=0.9,
    )
    return Rules(replace(form, **changes), tp.Limits(), {})


def test_thousands_of_ground_actions_are_solved_to_the_value_worked_by_hand():
    # up = 1 + 0.9 (0.9 up + 0.1 down), and down = -1.5 + 0.9 up with a technician. Without one it is worse.
    rules, up = network(), 0.865 / 0.109
    table = rules.table()
    assert (len(rules.form.action_names), table.state_count, table.pair_count) == (5000, 2, 5000 + 2501)
    assert outcomes_of(table, DOWN, "reboot(c7)") == ({UP: 0.5, DOWN: 0.5}, -0.5)
    assert outcomes_of(table, DOWN, "reboot(c8), call") == ({DOWN: 1}, -1.5)
    solution = tp.solve(tp.Mdp(table))
    assert [solution.value(UP), solution.value(DOWN)] == pytest.approx([up, 0.9 * up - 1.5])
    assert (solution.ties(UP), solution.ties(DOWN)) == (["noop"], [SURE])


@pytest.mark.parametrize(
    ("state", "action", "share", "reward"),
    [(UP, "noop", 0.9, 1), (DOWN, "reboot(c7)", 0.5, -0.5), (DOWN, SURE, 1, -1.5), (DOWN, "reboot(c2500)", 0, -0.5)],
)
def test_they_are_sampled_by_name(state, action, share, reward):
    rules = pickle.loads(pickle.dumps(network()))
    _, states, totals = sampled_steps(rules, rules.codes_of(state), rules.form.action_names.find(action), 20_000)
    assert states.mean(axis=0) == pytest.approx([share, 0], abs=0.015)
    assert set(totals[:, 0]) == {reward}


def test_a_step_runs_the_same_code_however_many_actions_there_are():
    few, many = network(10).sampled.sampler(), network().sampled.sampler()
    assert (len(few.actions), few.step_address, len(few.memory)) == (20, many.step_address, len(many.memory))


def test_a_horizon_brings_the_period():
    rules = network(horizon=3)
    assert tp.solve(tp.Mdp(rules.table())).start_value == pytest.approx(-0.5 + 0.9 * 0.5 * (1 + 0.9 * 0.9))
    statuses, states, _ = sampled_steps(rules, [0, 0, 2])
    assert (statuses.tolist(), states.tolist()) == ([ENDED], [[0, 0, 3]])


def test_a_rule_names_a_ground_action_and_has_to_keep_to_those_allowed():
    rules = network()
    part = rules.formulas.rule({"action": SURE}, Place()).part()
    returned, _, _ = over_states(part.address, part.memory, np.array([[0, 0], [1, 0]]), part.scratch)
    assert returned.tolist() == [rules.form.action_names.find(SURE), -1]


def test_a_fault_names_the_ground_action():
    form, at = network().form, Builder(Origin(Place(), "1 / (?c - 9)", (0, 12)))
    target = form.action_variables.values("action")["reboot(?c)"]
    rules = network(reward=operate(at, "/", literal(1), operate(at, "-", target, literal(9))))
    message = f"`1 / (?c - 9)` divides by zero, in the state {DOWN}, on the action reboot(c9)"
    assert problem_of(rules.table).message == message


@pytest.mark.parametrize(("names", "codes"), [("ab", [[0, 0], [0, 2]]), ("ab", [[0], [1]]), ("aa", [[0, 0], [0, 1]])])
def test_ground_actions_that_the_variables_cannot_hold_are_refused(names, codes):
    with pytest.raises(ValueError, match="each ground action needs"):
        network(ground_actions=GroundActions(list(names), np.array(codes)))


def test_a_deep_tree_can_be_sent_to_another_process():
    at, reward = Builder(Origin(Place())), literal(0.0)
    for _ in range(3000):
        reward = operate(at, "+", reward, literal(1.0))
    rules = network(10, reward=reward)
    assert len(pickle.loads(pickle.dumps(rules)).form.nodes) == len(rules.form.nodes) > 6000
