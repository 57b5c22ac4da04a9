"""What the decision-time planners earn for their budget, and how well they keep to a deadline."""

from functools import partial
from itertools import product

import numpy as np

import tabplan_spec as tp
from benchmarks.timing import SPECS, seconds

PLANNERS = ("rollout", "uct", "mcts")
DISCOUNTED = {"mdp.discount": 0.9, "solve": {}}


def planner(name, act, **settings):
    agents = {"a": {"act": act, "model": "given"}}
    spec = tp.load(SPECS / f"{name}.yaml", settings={"agents": agents, **settings})
    return spec, tp.agent(spec)


def quickest(agent, state=None):
    return min((tp.decide(agent, state=state, optimum=False, nodes=1) for _ in range(4)), key=lambda made: made.seconds)


def act_of(kind, simulations, actions):
    """`rollout` shares the same number of simulations out among the actions."""
    budget = {"rollouts": max(simulations // actions, 1)} if kind == "rollout" else {"simulations": simulations}
    return {"kind": kind, **budget}


def returns():
    """In an MDP too large to compare each decision with the optimum."""
    for kind, count in product(PLANNERS, (30, 300, 1000)):
        spec, _ = planner("fleet", act_of(kind, count, 21), machines=20, experiment={"steps": 40, "runs": 20})
        totals = tp.run(spec, optimum=False).runs["total_reward"].to_numpy()
        error = totals.std(ddof=1) / len(totals) ** 0.5
        yield f"{kind} on 20 machines, the cost of 40 days, simulations {count:,}", f"{totals.mean():.4g} ± {error:.2g}"


def speeds():
    for what, name, act, settings in (
        ("the 4x3 world, depth 10,000", "four-by-three", {"depth": 10_000}, {}),
        ("6 machines, depth 4", "fleet", {"depth": 4}, {"machines": 6}),
        ("20 machines, depth 3, width 3", "fleet", {"depth": 3, "width": 3}, {"machines": 20}),
    ):
        made = quickest(planner(name, {"kind": "search", **act}, **settings)[1])
        yield f"search, {what}", f"{made.nodes:,} nodes in {made.seconds * 1e3:.0f} ms"


def on_a_simulator():
    world = tp.Mdp.from_simulator(lambda state, action, rng: (state + action, 0.0, False), [-1, 1], discount=0.9)
    made = quickest(tp.agent({"preset": "uct", "act": {"depth": 50}}, mdp=world), 0)
    yield "uct, a step of a Python simulator that does nothing", f"{made.seconds / made.simulations / 50 * 1e6:.1f} µs"


def deadlines():
    for budget in (0.001, 0.01, 0.1, 1):
        agent = planner("fleet", {"kind": "mcts", "seconds": budget}, machines=20)[1]
        _, *taken = (seconds(partial(agent.act, {"wear": [1] * 20})) for _ in range(4))
        yield f"mcts, 20 machines, a budget of {budget} s", f"{max(taken) / budget - 1:+.1%} at worst"


def losses(name, decisions=200, **settings):
    """The mean loss of one decision against the optimum, in states drawn evenly from those that offer a choice."""
    spec, _ = planner(name, "mcts", **settings)
    solution, table = tp.solve(spec), tp.Mdp.from_spec(spec).table
    actions = np.diff(table.first_pair)
    states = np.random.default_rng(0).choice(np.flatnonzero(actions > 1), decisions)
    for kind, count in product(PLANNERS, (30, 300, 1000)):
        _, agent = planner(name, act_of(kind, count, round(actions[states].mean())), **settings)
        made = [tp.decide(agent, state=table.states[state], optimum=False, nodes=1) for state in states]
        loss = np.mean([solution.losses(each.state)[each.action] for each in made])
        each = np.median([each.seconds for each in made])
        yield f"{kind} on {name}, simulations {count:,}", f"loses {loss:.3f} a decision, in {each * 1e3:.2f} ms"


def measure():
    yield from returns()
    yield from losses("four-by-three")
    yield from losses("blackjack")
    yield from losses("admission", **DISCOUNTED)
    yield from losses("inventory", **DISCOUNTED)
    yield from speeds()
    yield from on_a_simulator()
    yield from deadlines()
