"""What `mcts` promises on any MDP, whether it reads a table's probabilities or can only sample a simulator."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tabplan_spec as tp
from tests.hosting import decision, mdp_of
from tests.strategies import moves, seeds


def with_rare_prizes(rng, states=5):
    """In each state one action has a 2% chance of a large gain or loss."""

    def outcomes(prize):
        common = [(p, f"s{rng.integers(states)}", float(rng.normal())) for p in (0.28, 0.7)]
        return [*common, (0.02, f"s{rng.integers(states)}", prize)]

    prizes = {"a": lambda: 0.0, "b": lambda: 0.0, "c": lambda: float(rng.choice([-100, 100]))}
    return {f"s{state}": {action: outcomes(prize()) for action, prize in prizes.items()} for state in range(states)}


def simulator(offered, discount):
    def step(state, action, rng):
        left = rng.random()
        for probability, after, reward in offered[state][action]:
            if (left := left - probability) < 0:
                return after, reward, not offered[after]
        raise AssertionError

    return tp.Mdp.from_simulator(step, lambda state: list(offered[state]), discount=discount)


def optimal_q(offered, discount, steps):
    v = dict.fromkeys(offered, 0.0)
    for _ in range(steps):
        q = {s: {a: sum(p * (r + discount * v[t]) for p, t, r in o) for a, o in offered[s].items()} for s in offered}
        v = {s: max(q[s].values(), default=0.0) for s in offered}
    return q


@pytest.mark.parametrize(("model_of", "budgets"), [(mdp_of, (1, 200)), (simulator, (30, 3000))])
def test_the_loss_of_a_decision_goes_to_zero(model_of, budgets):
    rng = np.random.default_rng(0)
    worlds = [with_rare_prizes(rng) for _ in range(20)]

    def loss(offered, simulations):
        q = optimal_q(offered, 0.75, 100)["s0"]
        agent = tp.agent({"preset": "mcts", "act": {"simulations": simulations}}, mdp=model_of(offered, 0.75))
        return max(q.values()) - q[agent.act("s0")]

    small, large = (np.mean([loss(offered, budget) for offered in worlds]) for budget in budgets)
    assert small > 0.05  # or these worlds would be too easy to show anything
    assert large < 0.01


@given(moves(), st.sampled_from([2, 2.0**-30, 2.0**40]), st.sampled_from(["auto", "greedy", "halving"]), seeds)
def test_doubling_every_reward_changes_no_choice(offered, scale, selection, seed):
    scaled = {
        state: {action: [(p, after, r * scale) for p, after, r in listed] for action, listed in actions.items()}
        for state, actions in offered.items()
    }
    one, other = (decision("mcts", each, seed=seed, selection=selection, simulations=50) for each in (offered, scaled))
    assert (one.action, one.visits) == (other.action, other.visits)


@given(moves(), st.integers(1, 6), st.sampled_from([0.5, 1]))
def test_reuse_never_changes_what_is_estimated(offered, depth, discount):
    """That is the best return within `depth`, whatever was searched before."""
    agent = tp.agent({"preset": "mcts", "act": {"depth": depth, "reuse": True}}, mdp=mdp_of(offered, discount))
    for state, q in optimal_q(offered, discount, depth).items():
        if q:
            assert tp.decide(agent, state=state, optimum=False, nodes=1).values == pytest.approx(q, abs=1e-6)


@pytest.mark.parametrize("preset", ["mcts", "uct"])
def test_reuse_sees_a_loss_that_lies_within_the_depth(preset):
    offered = {
        "s0": {"go": [(1, "s1", 0)]},
        "s1": {"safe": [(1, "end", 0)], "bait": [(1, "s2", 1)]},
        "s2": {"go": [(1, "s3", 0)]},
        "s3": {"go": [(1, "end", -3)]},
        "end": {},
    }
    agent = tp.agent({"preset": preset, "act": {"depth": 3, "reuse": True}}, mdp=mdp_of(offered, 1))
    agent.observe("s0", agent.act("s0"), 0, "s1")
    assert tp.decide(agent, state="s1").values == {"safe": 0, "bait": -2}


@pytest.mark.parametrize(
    "act", [{"kind": "rollout", "rollouts": 1}, {"kind": "mcts", "simulations": 1}, {"kind": "uct", "simulations": 2}]
)
def test_a_planner_never_sees_the_worlds_random_stream(act):
    """One that did would call a coin right every time, or wrong every time."""
    mdp = {
        "kind": "rules",
        "discount": 1,
        "horizon": 1,
        "state": {"coin": "0..1"},
        "start": {"coin": 0},
        "action": {"call": "0..1"},
        "next": {"coin": "1 if bernoulli(0.5) else 0"},
        "reward": "1 if next.coin == call else 0",
    }
    agents = {"planner": {"act": act, "model": "given"}}
    spec = {"tabplan": 1, "mdp": mdp, "agents": agents, "experiment": {"runs": 4, "episodes": 500}}
    assert tp.run(spec, optimum=False).runs["total_reward"].mean() == pytest.approx(250, abs=25)


def test_a_small_edge_shows_through_noise_that_all_actions_share():
    """The weather pays up to 10 whatever is done, and `better` adds 0.1. A few unpaired samples cannot tell."""

    def step(state, action, rng):
        return int(rng.integers(2)), 10 * rng.random() + 0.1 * (action == "better"), False

    world = tp.Mdp.from_simulator(step, ["worse", "better"], discount=0.5)
    keys = {"preset": "mcts", "act": {"simulations": 50, "selection": "greedy"}}
    assert {tp.agent(keys, mdp=world, seed=seed).act(0) for seed in range(20)} == {"better"}
