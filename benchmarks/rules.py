"""Rules: from a file to a policy, building a large table, and sampling beside the same step written by hand."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numba
import numpy as np
from scipy import stats

import tabplan_spec as tp
from tabplan_spec.compiled.rng import Rng
from tabplan_spec.rules import Rules

SPECS = Path(__file__).parent.parent / "specs"
STEPS = 5_000_000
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
compiled = numba.njit(_nrt=False, error_model="numpy")


def seconds(job):
    began = time.perf_counter()
    result = job()
    return time.perf_counter() - began, result


@compiled
def walk(sampler, states, scratch, rng, steps):
    """Random actions, through the pointers that the engine uses."""
    total, status = 0.0, 1
    for step in range(steps):
        state, following = states[step & 1], states[1 - (step & 1)]
        if status != 0:
            sampler.draw_start(state, rng)
        status = sampler.draw_step(state, sampler.draw_allowed(state, scratch, rng), following, rng)
        total += sampler.totals[0]
    return total / steps


@compiled
def below(sums, rng):
    real, value = rng.uniform(), 0
    while sums[value] <= real:
        value += 1
    return value


@compiled
def car_rental_by_hand(sums, rng, steps):
    total, a, b = 0.0, 10, 10
    for _ in range(steps):
        low, high = max(-5, -b), min(5, a)
        move = low + np.int64(rng.below(high - low + 1))
        a, b = min(a - move, 20), min(b + move, 20)
        rented_a, rented_b = min(below(sums[3], rng), a), min(below(sums[4], rng), b)
        a, b = min(a - rented_a + below(sums[3], rng), 20), min(b - rented_b + below(sums[2], rng), 20)
        total += 10 * (rented_a + rented_b) - 2 * abs(move)
    return total / steps


@compiled
def inventory_by_hand(sums, rng, steps):
    total, stock, is_high = 0.0, 0, False
    for _ in range(steps):
        order = np.int64(rng.below(21 - stock))
        stock += order
        sold = min(stock, below(sums[6 if is_high else 0], rng))
        stock, is_high = stock - sold, rng.uniform() < (0.8 if is_high else 0.1)
        total += 8 * sold - 3 * order - 6 * (order > 0) - 0.4 * stock
    return total / steps


@compiled
def fleet_by_hand(wear, rng, steps):
    total, loss = 0.0, (0, 1, 3, 10)
    for _ in range(steps):
        repair = np.int64(rng.below(len(wear) + 1)) - 1
        total -= 4 if repair >= 0 else 0
        for i in range(len(wear)):
            total -= loss[wear[i]]
            wear[i] = 0 if i == repair else min(3, wear[i] + (rng.uniform() < 0.05 + 0.05 * wear[i]))
    return total / steps


@compiled
def catch_by_hand(rows, rng, steps):
    total, row, paddle = 0.0, 0, 2
    for _ in range(steps):
        row, paddle = row + 1, min(max(paddle + np.int64(rng.below(3)) - 1, 0), 4)
        if row == rows - 1:
            total, row, paddle = total + (1 if paddle == 2 else -1), 0, 2
    return total / steps


def nanoseconds(kernel, *arguments):
    kernel(*arguments, Rng.seeded(0), 1)
    took, mean = min(seconds(lambda: kernel(*arguments, Rng.seeded(0), STEPS)) for _ in range(3))
    return took / STEPS * 1e9, mean


def sampling():
    sums = stats.poisson.cdf(np.arange(60), np.array([2.5, 1, 2, 3, 4, 5, 6])[:, None])
    for name, settings, by_hand, given in (
        ("car-rental", {}, car_rental_by_hand, sums),
        ("inventory", {}, inventory_by_hand, sums),
        ("fleet", {"machines": 20}, fleet_by_hand, np.ones(20, np.int64)),
        ("catch", {}, catch_by_hand, 10),
    ):
        rules = Rules(tp.load(SPECS / f"{name}.yaml", settings=settings))
        states, scratch = np.zeros((2, rules.states.width), np.int64), np.zeros(len(rules.action_names), np.int64)
        ours, mean = nanoseconds(walk, rules.sampler(), states, scratch)
        theirs, their_mean = nanoseconds(by_hand, given)
        assert abs(mean - their_mean) < 0.01 * abs(mean) + 0.01, (name, mean, their_mean)
        yield f"a random step of {name}.yaml", f"{ours:.1f} ns; {theirs:.1f} ns by hand in Numba"


def from_the_command_line():
    with tempfile.TemporaryDirectory() as cache:

        def solve(*arguments):
            command = [sys.executable, "-m", "tabplan_spec", "solve", SPECS / "car-rental.yaml", "--json", *arguments]
            subprocess.run(command, env={**os.environ, "TABPLAN_CACHE": cache}, check=True, capture_output=True)

        yield "car-rental.yaml from file to policy, the first time", f"{seconds(solve)[0]:.1f} s"
        yield "car-rental.yaml from file to policy, once cached", f"{seconds(solve)[0]:.2f} s"
        before = len(list(Path(cache).glob("*.program-*")))
        solve("--sweep", "moving=[1, 1.5, 2, 2.5, 3]")
        yield (
            "models compiled for a sweep of 5 points after that",
            str(len(list(Path(cache).glob("*.program-*"))) - before),
        )


def measure():
    Rules(tp.load(SPECS / "gambler.yaml")).table()
    for name, source in (("car-rental.yaml", SPECS / "car-rental.yaml"), ("two queues", MILLION)):
        took, table = seconds(Rules(tp.load(source)).table)
        yield f"the table of {name}: {table.state_count:,} states, {len(table.next_state):,} outcomes", f"{took:.2f} s"
    yield from sampling()
    yield from from_the_command_line()


if __name__ == "__main__":
    for what, figure in measure():
        print(f"{what}: {figure}", flush=True)
