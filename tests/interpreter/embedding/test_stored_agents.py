"""Agents that release 0.1.0 saved. The files in format-1 are never written again.

Those on rules and on a simulator walk from 0 to 2, where the last step pays 8 and the discount is 1/2. Each was saved
after the steps 0 to 1, 1 to 2, and 0 to 1 again. The learners are Q-learning with a step size of 1/2, and the planners
are MCTS with `reuse` and 200 simulations.
"""

import copy
from pathlib import Path

import gymnasium
import pytest
from gymnasium.envs.registration import EnvSpec
from gymnasium.envs.toy_text import FrozenLakeEnv

import tabplan_spec as tp

STORED = Path(__file__).parent / "format-1"


def walk():
    def step(state, action, rng):
        at = state[1] + (action == "go")
        return ("at", at), 8.0 * (at == 2), at == 2

    return tp.Mdp.from_simulator(step, ["stay", "go"], discount=0.5)


def test_a_learner_on_rules_carries_on():
    agent = tp.load_agent(STORED / "rules-learner.zip")
    assert agent.action_values() == {"0": {"0": 0, "1": 1}, "1": {"0": 0, "1": 4}}
    agent.observe({"x": 1}, {"move": 1}, 8, {"x": 2})
    assert (agent.steps, agent.values()["1"]) == (4, 6)


def test_a_learner_on_a_simulator_carries_on():
    agent = tp.load_agent(STORED / "simulator-learner.zip", mdp=walk())
    assert agent.action_values() == {("at", 0): {"stay": 0, "go": 1}, ("at", 1): {"stay": 0, "go": 4}}
    agent.observe(("at", 1), "go", 8, ("at", 2), terminated=True)
    assert (agent.steps, agent.values()["at", 1]) == (4, 6)


def test_a_learner_on_an_mdp_with_no_spec_opens():
    agent = tp.load_agent(STORED / "no-spec.zip")
    assert (agent.action_values("a"), agent.policy()["a"]) == ({"x": 0, "y": 2.5}, "x")


def test_a_search_on_a_grid_keeps_its_tree():
    """It was saved in the corridor S..G, having searched in its second cell."""
    agent = tp.load_agent(STORED / "mcts-reuse.zip")
    agent.observe("0,1", "right", 0, "0,2")
    decision = tp.decide(agent, state="0,2")
    assert (agent.steps, decision.action, decision.values["right"]) == (2, "right", 1)
    assert sum(decision.visits.values()) > 300


def test_a_search_on_rules_keeps_its_tree():
    agent = tp.load_agent(STORED / "rules-planner.zip")
    decision = tp.decide(agent, state="1")
    assert (agent.steps, decision.action, decision.values["1"]) == (3, "1", pytest.approx(8))
    assert sum(decision.visits.values()) > 300


def test_a_search_on_a_simulator_opens():
    agent = tp.load_agent(STORED / "simulator-planner.zip", mdp=walk())
    decision = tp.decide(agent, state=("at", 1))
    assert (agent.steps, decision.action, decision.values["go"]) == (3, "go", pytest.approx(8))


def test_prioritized_sweeping_keeps_the_default_threshold_that_it_had():
    """It was saved after 400 steps in a maze whose prize is 0.001, of which the threshold was then a tenth."""
    agent = tp.load_agent(STORED / "prioritized.zip")
    agent.observe("0,0", "right", 0.00005, "0,1")
    assert agent.action_values("0,0")["up"] == pytest.approx(6.412358765760019e-05)  # as release 0.1.0 gives


def test_an_agent_opens_though_a_new_spec_like_its_own_would_be_refused():
    """Both were saved after one step that paid 1, with a step size of 0.1."""
    draws = tp.load_agent(STORED / "narrow-normal.zip")  # its values are listed as sums, such as 0.1 + 0.2
    assert draws.action_values("x=0.30000000000000004,y=0") == {"0.3": 0.1, "3.3": 0}
    rows = tp.load_agent(STORED / "doubtful-rows.zip")  # with `price` beside `reward`, a blank, and `A` beside `a`
    assert rows.action_values() == {"a": {"up": 0.1}, "A": {"down": 0}}


def opened_twice(name):
    """As it is after it has been saved again."""
    return copy.deepcopy(tp.load_agent(STORED / f"{name}.zip"))


def test_an_agent_opens_though_a_tail_is_now_refused_or_listed_further():
    """They pay `2.0 ** geometric(0.5)`, and `exp(x)` where x is `poisson(20)`. Each learned half of a reward of 4."""
    assert opened_twice("endless-tail").action_values() == {"0": {"on": 2}}
    values = opened_twice("long-tail").values()
    assert (len(values), values["0"], values["20"]) == (66, 2, 0)


def test_an_agent_opens_though_its_environment_is_a_new_one_each_time():
    assert opened_twice("random-map").action_values(0) == {0: 0, 1: 0, 2: 0.5, 3: 0}


def test_agents_open_though_their_environment_departs_from_its_table(monkeypatch):
    """The learner goes on in the environment itself, and the planner keeps the table as its model."""

    class Toll(FrozenLakeEnv):
        def step(self, action):
            state, reward, *rest = super().step(action)
            return state, reward - 1, *rest

    entry = EnvSpec("Toll-v0", Toll, kwargs={"desc": ["SFG"], "is_slippery": False})
    monkeypatch.setitem(gymnasium.registry, entry.id, entry)
    learner = opened_twice("stale-table")
    assert learner.action_values(0) == {0: 0, 1: 0, 2: -0.5, 3: 0}
    assert learner.train(steps=2000).values()["0"] == pytest.approx(-1)
    assert tp.solve(opened_twice("stale-given").model()).start_value == pytest.approx(0.5)
