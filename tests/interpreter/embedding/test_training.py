import copy
import io
import pickle
import zipfile

import pytest

import tabplan_spec as tp
from tests.calling import problems_raised

CORRIDOR = {"tabplan": 1, "mdp": {"kind": "grid", "discount": 0.9, "map": "S..G"}, "agents": {"a": "dyna-q"}}
WALK = {
    "kind": "rules",
    "discount": 0.9,
    "state": {"x": "0..30"},
    "action": {"by": "1..2"},
    "start": {"x": 0},
    "next": {"x": "min(30, x + by)"},
    "terminal": "x == 30",
    "reward": "by",
}


def saved(agent):
    agent.save(file := io.BytesIO())
    with zipfile.ZipFile(file) as archive:
        return archive.read("sha256")


def test_a_trained_agent_is_evaluated_by_its_greedy_policy():
    agent = tp.agent(CORRIDOR)
    assert tp.evaluate(CORRIDOR, agent).start_value == 0  # it walks up, into the wall
    assert tp.evaluate(CORRIDOR, agent.train(episodes=50)).start_value == pytest.approx(0.81)


def test_episodes_are_counted_from_now():
    spec = {**CORRIDOR, "agents": {"a": {"act": {"kind": "fixed", "policy": "optimal"}}}}
    assert tp.agent(spec).train(episodes=2).train(steps=1).train(episodes=2).steps == 12


def test_training_follows_a_change_and_a_horizon():
    mdp = {**CORRIDOR["mdp"], "horizon": 5, "changes": [{"at_step": 40, "map": "S.G."}]}
    spec = {**CORRIDOR, "mdp": mdp}
    agent = tp.agent(spec).train(steps=40).train(steps=33)
    assert agent.action_values() == tp.trace(spec, steps=73)[-1]["q"]


@pytest.mark.parametrize("options", [{}, {"steps": 1, "episodes": 1}, {"steps": -1}, {"steps": 1.5}])
def test_a_bad_length_is_refused(options):
    with pytest.raises((TypeError, ValueError)):
        tp.agent(CORRIDOR).train(**options)


@pytest.mark.parametrize("drawn", ["S..", "S.#G"])
def test_episodes_that_cannot_end_are_refused(drawn):
    with pytest.raises(ValueError, match="steps"):
        tp.agent({**CORRIDOR, "mdp": {**CORRIDOR["mdp"], "map": drawn}}).train(episodes=1)


def test_a_simulator_needs_a_start():
    world = tp.Mdp.from_simulator(lambda state, action, rng: (0, 0, False), [0], discount=0.5)
    assert problems_raised(tp.agent("dyna-q", mdp=world).train, steps=1)[0].code == "no-start"


def test_states_keep_their_names_after_training_on_rules_that_are_not_listed():
    agent = tp.agent({"tabplan": 1, "mdp": WALK, "agents": {"a": {"act": "random"}}})
    agent.act("3")
    agent.train(episodes=1)
    assert tp.decide(agent, state="3", optimum=False).state == "3"


@pytest.mark.parametrize("keys", ["dyna-q", "rtdp", {"preset": "mcts", "act": {"reuse": True, "simulations": 50}}])
def test_acting_without_exploring_changes_nothing(keys):
    agent = tp.agent({**CORRIDOR, "agents": {"a": keys}}).train(steps=300)
    before = saved(agent)
    assert {agent.act("0,2", explore=False) for _ in range(50)} == {"right"}
    assert saved(agent) == before


@pytest.mark.parametrize("twin_of", [copy.copy, copy.deepcopy, lambda agent: pickle.loads(pickle.dumps(agent))])
def test_a_copy_goes_its_own_way(twin_of):
    agent = tp.agent(CORRIDOR, seed=5).train(steps=20)
    before, twin = agent.action_values(), twin_of(agent).train(steps=50)
    assert agent.action_values() == before != twin.action_values()
    assert agent.train(steps=50).action_values() == twin.action_values()


def test_a_file_object_must_hold_an_agent():
    assert problems_raised(tp.load_agent, io.BytesIO(b"no zip"))[0].code == "unreadable-agent"
    with pytest.raises(TypeError, match="wb"):
        tp.agent(CORRIDOR).save(io.StringIO())
