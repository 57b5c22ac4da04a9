"""An agent that plans in one MDP and acts in another."""

import json

import pytest
from pytest import approx

import tabplan_spec as tp
from tabplan_spec.interpreter.trace import Trace

BET = {
    "kind": "rules",
    "discount": 1,
    "state": {"done": "0..1"},
    "action": {"move": ["bet", "fold"]},
    "start": {"done": 0},
    "next": {"done": 1},
    "terminal": "done == 1",
    "reward": "prize if move == bet else 0",
}
WALK = {
    "kind": "rules",
    "discount": 0.5,
    "state": {"x": "0..4"},
    "action": {"go": "0..1"},
    "start": {"x": 0},
    "next": {"x": "min(x + go * stride, 4)"},
    "terminal": "x == 4",
    "reward": "next.x == 4",
}
SETTLED = {"act": "greedy", "plan": {"kind": "prioritized", "update": "expected", "steps": 1000}}


def spec(mdp, agent, root=None, **parameters):
    return tp.load({"tabplan": 1, "parameters": parameters, "mdp": mdp, "agents": {"a": agent}}, root=root)


def believing(**keys):
    return {"model": {"kind": "given", **keys}}


@pytest.mark.parametrize("preset", ["heuristic-search", "rollout", "uct", "mcts"])
def test_a_look_ahead_simulates_its_belief_and_is_paid_by_the_world(preset):
    fooled = spec(BET, {"preset": preset, **believing(parameters={"prize": "-2 * prize"})}, prize=-1)
    assert tp.decide(fooled).values == approx({"bet": 2, "fold": 0})
    assert tp.run(fooled.at({"experiment": {"runs": 1, "episodes": 5}})).runs["total_reward"].item() == -5


def test_a_planner_has_values_for_the_states_of_both_worlds():
    """The world only reaches the even places. The belief, with half the stride, reaches the odd ones too."""
    slow = spec(WALK, SETTLED | believing(parameters={"stride": 1}), stride=2)
    [step] = Trace(slow, "a", planning=True).steps(1)
    assert {state: row["1"] for state, row in step.q.items()} == {"0": 0.125, "2": 0.5}
    assert step.updates[0] == ("3", "1", 0, 1)
    fast = spec(WALK, SETTLED | believing(parameters={"stride": 2}), stride=1)
    [step] = Trace(fast, "a", planning=True).steps(1)
    assert {state: row["1"] for state, row in step.q.items()} == {"0": 0.5, "1": 0.5, "2": 1, "3": 1}


@pytest.mark.parametrize("is_in_spec", [True, False])
def test_another_spec_as_the_model_is_stored_with_the_agent(tmp_path, is_in_spec):
    other = tmp_path / "other.json"
    other.write_text(json.dumps({"tabplan": 1, "parameters": {"prize": 7}, "mdp": BET}))
    keys = {"preset": "heuristic-search", **believing(mdp="other.json")}
    whole = spec(BET, keys, tmp_path, prize=-1)
    agent = tp.agent(whole) if is_in_spec else tp.agent(keys, mdp=tp.Mdp.from_spec(whole))
    agent.save(tmp_path / "agent")
    other.unlink()
    loaded = tp.load_agent(tmp_path / "agent")
    assert loaded.act("0") == "bet"
    assert tp.solve(loaded.model()).start_value == 7


def test_a_map_with_a_wall_that_is_not_there():
    grid = {"kind": "grid", "discount": 0.5, "map": "S.G\n..."}
    [step] = Trace(spec(grid, SETTLED | believing(mdp=grid | {"map": "S#G\n..."})), "a", planning=True).steps(1)
    assert step.q["0,0"] == {"up": 0.0625, "down": 0.125, "left": 0.0625, "right": 0.0625}


@pytest.mark.parametrize(
    ("model", "words"),
    [
        ({"parameters": {"strid": 1}}, "did you mean `stride`"),
        ({"mdp": WALK | {"allowed": "go == 1"}}, "has the actions 0, 1, but in the agent's model it has 1"),
        ({"mdp": WALK | {"horizon": 3}}, "the same `horizon`"),
        ({"mdp": {"kind": "grid", "discount": 0.5, "map": "SG"}}, "none of the MDP's states"),
        ({"mdp": "nowhere.yaml"}, "there is no file"),
    ],
)
def test_a_model_that_does_not_fit_is_refused(tmp_path, model, words):
    data = {"tabplan": 1, "parameters": {"stride": 1}, "mdp": WALK}
    [problem] = tp.validate(data | {"agents": {"a": {"preset": "rollout", **believing(**model)}}}, root=tmp_path)
    assert words in str(problem)


@pytest.mark.parametrize(("true", "believed"), [(1, 100), (100, 1)])
def test_an_optimistic_start_is_above_the_values_of_both_worlds(true, believed):
    agent = {"preset": "rtdp", "initial_value": "optimistic", **believing(parameters={"prize": believed})}
    assert tp.agent(spec(BET | {"discount": 0.1}, agent, prize=true)).action_values("0")["bet"] >= 100
