"""Terminal states with values of their own, and the probability of reaching a label. All figures are hand-worked."""

import numpy as np
import pytest
from pytest import approx

import tabplan_spec as tp
from tests.calling import problems_raised, tabplan

ROWS = [
    {"from": "s", "action": "walk", "to": "t", "reward": 1},
    {"from": "s", "action": "quit", "to": "lost", "reward": 5},
    {"from": "t", "action": "walk", "to": "won", "reward": 2},
]
WALKING, QUITTING = 1 + 0.5 * (2 + 0.5 * 10), 5 + 0.5 * -4


def game(**changes):
    mdp = {"kind": "table", "discount": 0.5, "start": "s", "terminal": {"won": 10, "lost": -4}, "transitions": ROWS}
    agents = {"planner": {"preset": "heuristic-search", "act": {"depth": 2}}}
    return {"tabplan": 1, "mdp": mdp | changes, "agents": agents, "experiment": {"episodes": 2, "runs": 2}}


def test_a_terminal_value_is_discounted_like_any_next_value():
    solution = tp.solve(game())
    assert dict(zip(solution.states, solution.values, strict=True)) == approx({"s": 4.5, "t": 7, "won": 10, "lost": -4})
    assert solution.action_values("s") == approx({"walk": WALKING, "quit": QUITTING})
    assert solution.frame()["value"].to_list() == approx(list(solution.values))
    quitting = tp.evaluate(game(), {"s": "quit"})
    assert (quitting.start_value, quitting.values[solution.states.index("won")]) == approx((QUITTING, 10))


def test_beside_costs_it_is_a_cost():
    rows = [{"cost" if key == "reward" else key: value for key, value in row.items()} for row in ROWS]
    solution = tp.solve(game(transitions=rows))
    assert (solution.start_value, solution.start_action, solution.value("won")) == (approx(QUITTING), "quit", 10)


@pytest.mark.parametrize(("horizon", "value"), [(1, QUITTING), (2, WALKING)])
def test_it_counts_if_it_is_reached_by_the_horizon(horizon, value):
    assert tp.solve(game(horizon=horizon)).start_value == approx(value)
    assert tp.evaluate(game(horizon=horizon), "optimal").start_value == approx(value)


def test_an_agent_is_paid_it():
    assert tp.estimate(game(), "planner", episodes=4).start_value == approx(WALKING)


def test_only_exact_answers_accept_a_start_that_is_worth_something_at_once():
    spec = game(start={"s": 0.5, "won": 0.5})
    assert problems_raised(tp.load, spec)[0].code == "terminal-start"
    spec["agents"] = {}
    assert tp.solve(spec).start_value == approx((WALKING + 10) / 2)
    assert tp.evaluate(spec, {"s": "quit"}).start_value == approx((QUITTING + 10) / 2)
    assert problems_raised(tp.estimate, spec, "random")[0].code == "terminal-start"


@pytest.mark.parametrize("name", ["m.yaml", "m.npz", "m.drn", "m.mdp"])
def test_a_converted_file_has_the_same_value(tmp_path, name):
    (tmp_path / "rows.csv").write_text("from,action,to,p\ns,go,won,0.75\ns,go,lost,0.25\n")
    mdp = "{kind: file, path: rows.csv, discount: 0.5, start: s, terminal: {won: prize, lost: -4}}"
    (tmp_path / "game.yaml").write_text(f"tabplan: 1\nparameters: {{prize: 12}}\nmdp: {mdp}")
    output = tabplan("convert", tmp_path / "game.yaml", tmp_path / name).output
    assert ("Terminal states' values are encoded" in output) == (name != "m.npz")
    assert tp.solve(tmp_path / name).start_value == approx(0.5 * (9 - 1))


def test_a_misspelt_terminal_state_is_found():
    problems = problems_raised(tp.solve, game(terminal={"wonn": 10, "lost": -4}))
    assert "`won`" in problems[0].message


# State 0 pays 1 and then stays or moves on to state 1, which stays put for nothing.
P, R = [[[0.5, 0.5], [0, 1]]], [1, 0]


@pytest.mark.parametrize("costs", [False, True])
def test_the_final_reward_of_arrays(costs):
    options = {"discount": 0.5, "costs": costs}
    assert tp.solve(tp.Mdp.from_arrays(P, R, final_reward=[0, 8], **options)).values == approx([4, 8])
    finite = tp.Mdp.from_arrays(P, R, final_reward=[4, 8], horizon=1, **options)
    assert tp.solve(finite).values == approx(np.array([[1 + 0.5 * 6, 4], [4, 8]]))
    assert "not terminal" in problems_raised(tp.Mdp.from_arrays, P, R, final_reward=[4, 8], **options)[0].message


CHANCES = """@type: MDP
@reward_models
time
@model
state 0 [1] init
	action slow [0]
		0 : 0.5
		1 : 0.375
		2 : 0.125
	action fast [0]
		1 : 0.5
		2 : 0.5
state 1 [0] won
	action 0 [0]
		0 : 1
state 2 [1]
	action 0 [0]
		2 : 1
"""


@pytest.mark.parametrize(
    ("keys", "chance"),
    [
        ({"objective": "maximize"}, 0.75),
        ({"objective": "minimize"}, 0.5),
        ({"objective": "maximize", "horizon": 1}, 0.5),
        ({"objective": "maximize", "horizon": 2}, 0.375 + 0.5 * 0.5),
        ({"objective": "minimize", "horizon": 1}, 0.375),
        ({"objective": "minimize", "target": "init"}, 1),
    ],
)
@pytest.mark.parametrize("has_rewards", [True, False])
def test_the_probability_of_reaching_a_label(tmp_path, keys, chance, has_rewards):
    bare = CHANCES.replace(" [0]", "").replace(" [1]", "").replace("time", "")
    (tmp_path / "m.drn").write_text(CHANCES if has_rewards else bare)
    mdp = {"kind": "file", "path": "m.drn", "target": "won", **keys}
    solution = tp.solve(
        tp.load({"tabplan": 1, "mdp": mdp | ({"reward_model": "none"} if has_rewards else {})}, root=tmp_path)
    )
    assert (solution.start_value, solution.value("2")) == approx((chance, 0))
    assert "probability of reaching" in solution.notes[0]
