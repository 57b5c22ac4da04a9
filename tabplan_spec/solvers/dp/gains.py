"""The long-run average reward within end components, in each of which the best gain is one number."""

from collections import deque
from collections.abc import Iterator
from dataclasses import replace
from itertools import count
from typing import NamedTuple

import numpy as np

from tabplan_spec.core.arrays import Floats, Integers, Mask
from tabplan_spec.core.progress import Progress
from tabplan_spec.mdp.tables.reachability import Labels
from tabplan_spec.solvers.dp import auto, bellman
from tabplan_spec.solvers.dp.job import Job, allowed_error, largest
from tabplan_spec.solvers.dp.rows import EPSILON, Rows, keeping

_LEAST_DISCOUNT_RATE = 1e-13


class Gains(NamedTuple):
    low: Floats
    """For each component: `policy` gains at least this from every state."""
    high: Floats
    """For each component: no policy that stays in it gains more."""
    relative: Floats
    """For each state, its relative value; 0 outside the components."""
    policy: Integers
    """For each state, a pair that stays in its component; -1 outside them."""
    method: str


def corrected_gains(rows: Rows, label: Labels, inside: Mask, job: Job) -> Iterator[Gains]:
    """As `narrowing_gains`, and then closer still if that ends short of the tolerance.

    The rounding of a huge reward blurs the gain of its whole component, even if a good policy pays it at most once.
    So what is left is solved for again, with advantages for rewards: once rounded down, and once up.
    """
    closely = replace(job, tolerance=job.tolerance / 256)
    for gains in narrowing_gains(rows, label, inside, closely):
        yield gains
    before = np.inf
    while 0 < (missed := _missed(gains, job)) < before / 16:
        low, high = (_corrected(rows, label, inside, gains, side, job) for side in (-1.0, 1.0))
        gains, before = low._replace(high=high.high, method=gains.method), missed
        yield gains


def _corrected(rows: Rows, label: Labels, inside: Mask, gains: Gains, side: float, job: Job) -> Gains:
    """With rounding taken to one `side`. Each correction gains about as many digits as a float holds."""
    # Values are measured from each component's best state, so that those of the states near it stay small.
    order = np.lexsort((gains.relative, label))
    best_state = order[np.searchsorted(label[order], label, "right") - 1]
    relative, before = np.zeros(rows.states), np.inf
    closely = replace(job, tolerance=job.tolerance / 256, progress=None)
    while True:
        change = gains.relative - gains.relative[best_state]
        advantage, rounding = bellman.advantages(rows, change)
        rows, relative = rows.with_reward(advantage + side * rounding), relative + change
        gains = deque(narrowing_gains(rows, label, inside, closely), maxlen=1)[0]
        if not 0 < (missed := _missed(gains, job)) < before / 16:
            return gains._replace(relative=relative + gains.relative)
        before = missed


def _missed(gains: Gains, job: Job) -> float:
    """The widest gap between two bounds that is not well within the tolerance."""
    gaps = gains.high - gains.low
    return float(gaps.max(initial=0.0, where=2 * gaps > allowed_error(job.tolerance, gains.low)))


def narrowing_gains(rows: Rows, label: Labels, inside: Mask, job: Job) -> Iterator[Gains]:
    """Ever closer bounds, until floats can do no better or the bounds are within the tolerance.

    For any relative values, the gain lies between the least and the greatest change that a backup makes. Solving a
    discounted model of the advantages evens out those changes, and is not troubled by periodic chains.
    """
    members = label >= 0
    part = keeping(rows, inside, members)
    within, label = part.rows._replace(discount=1.0), label[members]
    by_label = np.argsort(label, kind="stable")
    starts = np.searchsorted(label[by_label], np.arange(label.max() + 1))

    relative, method = np.zeros(within.states), job.method
    advantage, rounding = within.reward, np.zeros(len(within.reward))
    discount_rate = {"auto": 1e-6, "policy-iteration": 1e-6, "linear-programming": 1e-4}.get(job.method, 0.1)
    owner, last_width = within.owner, np.inf
    for turn in count():
        assured = within.best_of(advantage - rounding)
        low = np.minimum.reduceat(assured[by_label], starts) - job.reward_error
        high = np.maximum.reduceat(within.best_of(advantage + rounding)[by_label], starts) + job.reward_error
        policy = np.empty(within.states, np.int64)
        best = np.flatnonzero(advantage - rounding == assured[owner])[::-1]
        policy[owner[best]] = best
        yield Gains(low, high, np.append(relative, 0.0)[part.image], part.parent_policy(policy), method)

        # Each component is judged by its own rounding. One that is done pays nothing more, so it blurs no other.
        floor = 8 * (np.maximum.reduceat(rounding[policy][by_label], starts) + job.reward_error)
        is_open = high - low > np.maximum(job.tolerance, floor)
        width = (high - low).max(initial=0.0, where=is_open)
        discount_rate /= 1 if width < last_width / 4 else 10 if job.method != "auto" else 100
        if not 0 < width < np.inf or discount_rate < _LEAST_DISCOUNT_RATE:
            return
        last_width = width
        above_gain = np.where(is_open[label[owner]], advantage - ((low + high) / 2)[label[owner]], 0.0)
        excess = within._replace(reward=above_gain, discount=1 - discount_rate)
        accuracy = max(width * 1e-4, job.tolerance / 8) / discount_rate
        solved = auto.discounted(excess, replace(job, tolerance=accuracy, reward_error=0.0, progress=_share(job, turn)))
        if solved.bound == np.inf:
            return
        change, method = solved.values - solved.values[by_label[starts]][label], solved.method
        relative += change
        if width > 1e6 * EPSILON * largest(relative):
            advantage, rounding = bellman.advantages(within, relative)
        else:  # one float cannot hold such small changes to such large values, but the advantages can
            advantage, more = bellman.advantages(within.with_reward(advantage), change)
            rounding = rounding + more


def _share(job: Job, turn: int) -> Progress | None:
    """Each turn counts for half of what is left."""
    progress = job.progress
    return None if progress is None else lambda done, total: progress(1 - 0.5**turn * (1 - done / total / 2), 1.0)
