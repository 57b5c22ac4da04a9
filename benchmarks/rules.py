"""Rules: from a file to a policy, building a large table, and sampling beside the same step written by hand."""

import json
import tempfile
from pathlib import Path

import numba
import numpy as np
from scipy import stats

import tabplan_spec as tp
from benchmarks.timing import SPECS, shortest, tabplan
from tabplan_spec.jit.rng import Rng
from tabplan_spec.mdp.rules import read_rules

PAIRS, ROUNDS = 50_000, 40
MILLION = {
    "tabplan": 1,
    "mdp": {
        "kind": "rules",
        "discount": 0.95,
        "state": {"a": "0..999", "b": "0..999"},
        "action": {"serve": ["first", "second"]},
        "start": {"a": 0, "b": 0},
        "let": {"event": "categorical([0.2, 0.2, 0.1, 0.3, 0.2])"},
        "next": {
            "a": "clip(a + (event == 0) + (event == 2) - (event == 3 and serve == first), 0, 999)",
            "b": "clip(b + (event == 1) + (event == 2) - (event == 3 and serve == second), 0, 999)",
        },
        "cost": "a + 2 * b",
    },
}
compiled = numba.njit(_nrt=False, error_model="numpy", forceinline=True)


@compiled
def random_pairs(sampler, states, actions, scratch, rng):
    """Fill `states` and `actions` from episodes of random actions."""
    status = 1
    for i in range(len(actions)):
        if status != 0:
            sampler.draw_start(states[i], rng)
        actions[i] = sampler.draw_allowed(states[i], scratch, rng)
        status = sampler.draw_step(states[i], actions[i], states[i + 1], rng)


@compiled
def repeat(step, given, states, actions, out, totals, rng):
    """One step from each pair, again and again. Returns the mean reward and the share of steps that end an episode."""
    reward, ends = 0.0, 0
    for _ in range(ROUNDS):
        for i in range(len(actions)):
            ends += step(given, states[i], actions[i], out, totals, rng)
            reward += totals[0]
    return reward / (ROUNDS * len(actions)), ends / (ROUNDS * len(actions))


@compiled
def by_rules(sampler, state, action, out, totals, rng):
    return sampler.draw_step(state, action, out, rng)


# The steps by hand are inlined into the loop, have their parameters as constants, and check nothing.


@compiled
def below(sums, rng):
    real, value = rng.uniform(), 0
    while sums[value] <= real:
        value += 1
    return value


@compiled
def car_rental(sums, state, action, out, totals, rng):
    move = action - 5
    a, b = min(state[0] - move, 20), min(state[1] + move, 20)
    rented_a, rented_b = min(below(sums[3], rng), a), min(below(sums[4], rng), b)
    out[0], out[1] = min(a - rented_a + below(sums[3], rng), 20), min(b - rented_b + below(sums[2], rng), 20)
    totals[0] = 10 * (rented_a + rented_b) - 2 * abs(move)
    return 0


@compiled
def inventory(sums, state, order, out, totals, rng):
    stock, demand = state[0] + order, below(sums[6 if state[1] else 0], rng)
    sold = min(stock, demand)
    out[0], out[1] = stock - sold, rng.uniform() < (0.8 if state[1] else 0.1)
    totals[0], totals[1] = 8 * sold - 3 * order - 6 * (order > 0) - 0.4 * (stock - sold), demand - sold
    return 0


@compiled
def fleet(_, wear, action, out, totals, rng):
    repair, cost, loss = action - 1, 4 * (action > 0), (0, 1, 3, 10)
    for i in range(len(wear)):
        cost += loss[wear[i]]
        out[i] = 0 if i == repair else min(3, wear[i] + (rng.uniform() < 0.05 + 0.05 * wear[i]))
    totals[0] = -cost
    return 0


@compiled
def catch(_, state, action, out, totals, rng):
    row, ball, paddle = state[0] + 1, state[1], min(max(state[2] + action - 1, 0), 4)
    out[0], out[1], out[2] = row, ball, paddle
    totals[0] = 0 if row < 9 else 1 if paddle == ball else -1
    return int(row == 9)


def side_by_side(rules, by_hand):
    """The nanoseconds of a step by the rules and by hand: one loop drives both, over the same states and actions."""
    sums = stats.poisson.cdf(np.arange(60), np.array([2.5, 1, 2, 3, 4, 5, 6])[:, None])
    sampler, rng = rules.sampled.sampler(), Rng.seeded(0)
    states, actions = np.zeros((PAIRS + 1, rules.states.width), np.int64), np.zeros(PAIRS, np.int64)
    random_pairs(sampler, states, actions, np.zeros(len(rules.form.action_names), np.int64), rng)
    shared = states, actions, states[0].copy(), sampler.totals, rng
    ours, our_means = shortest(lambda: repeat(by_rules, sampler, *shared), tries=6)
    theirs, their_means = shortest(lambda: repeat(by_hand, sums, *shared), tries=6)
    np.testing.assert_allclose(our_means, their_means, rtol=0.01)
    return ours / (PAIRS * ROUNDS) * 1e9, theirs / (PAIRS * ROUNDS) * 1e9


def sampling():
    for name, settings, by_hand in (
        ("car-rental", {}, car_rental),
        ("inventory", {}, inventory),
        ("fleet", {"machines": 20}, fleet),
        ("catch", {}, catch),
    ):
        ours, theirs = side_by_side(read_rules(tp.load(SPECS / f"{name}.yaml", settings=settings)), by_hand)
        yield f"a step of {name}.yaml", f"{ours:.1f} ns; {theirs:.1f} ns by hand in Numba"


def from_the_command_line():
    with tempfile.TemporaryDirectory() as cache:

        def solve(*words):
            return tabplan("solve", SPECS / "car-rental.yaml", "--json", *words, TABPLAN_CACHE=cache)

        def compiled_models():
            return len(list(Path(cache).glob("*.program-*")))

        yield "car-rental.yaml from file to policy, the first time", f"{solve().seconds:.2f} s"
        yield "car-rental.yaml from file to policy, once cached", f"{solve().seconds:.2f} s"
        before = compiled_models()
        solve("--sweep", "moving=[1, 1.5, 2, 2.5, 3]")
        yield "models compiled for a sweep of 5 points after that", str(compiled_models() - before)


def tables():
    for name, source in (("car-rental.yaml", SPECS / "car-rental.yaml"), ("two queues", MILLION)):
        took, table = shortest(read_rules(tp.load(source)).table, tries=2)
        yield f"the table of {name}: {table.state_count:,} states, {len(table.next_state):,} outcomes", f"{took:.2f} s"


def long_specs(count=2400):
    counter = {"kind": "rules", "discount": 0.9, "state": {"x": "0..5"}, "action": {"a": "0..1"}, "start": {"x": 0}}
    counter["next"] = {"x": "min(x + a, 5)"}

    def chain(first, added):
        return {"v0": first} | {f"v{i + 1}": f"v{i} + {added}" for i in range(count)}

    with tempfile.TemporaryDirectory() as folder:
        header = ",".join(f"c{i}" for i in range(count))
        Path(folder, "wide.csv").write_text("\n".join([header, *[",".join(["1.5"] * count)] * 6]))
        for what, parameters, rules in [
            (None, {}, {"reward": "x"}),  # fills the cache with all but the program
            ("`let` steps in a chain", {}, {"let": chain("x", "a"), "reward": f"v{count}"}),
            ("parameters in a chain", chain(1, 1), {"reward": f"x * v{count}"}),
            ("columns in a parameter file", {"wide": {"file": "wide.csv"}}, {"reward": "wide[c1][x]"}),
        ]:
            path = Path(folder, "spec.json")
            path.write_text(json.dumps({"tabplan": 1, "parameters": parameters, "mdp": counter | rules}))
            usage = tabplan("solve", path, TABPLAN_CACHE=str(Path(folder, "cache")))
            if what:
                yield f"solve with {count:,} {what}, the first time", str(usage)


def measure():
    yield from tables()
    yield from long_specs()
    yield from sampling()
    yield from from_the_command_line()
