"""Undiscounted total reward: reduces the MDP to a stochastic shortest path problem by handling dead ends and cycles."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace

import numpy as np

from tabplan_spec.core.arrays import Mask, marked
from tabplan_spec.mdp.tables import reachability
from tabplan_spec.mdp.tables.reachability import Labels
from tabplan_spec.solvers.dp import auto, bellman, ordering
from tabplan_spec.solvers.dp.gains import Gains, corrected_gains
from tabplan_spec.solvers.dp.job import Job, Solved, between
from tabplan_spec.solvers.dp.quotient import merge
from tabplan_spec.solvers.dp.rows import EPSILON, Rows, absorbing_states, following, keeping

CANCELS = 2**10 * EPSILON
"""Rewards whose mean around a cycle is under this share of their size are taken to cancel, as 0.1 + 0.2 - 0.3 does."""


class CycleError(Exception):
    """A policy made of `pairs` has a total that grows without limit or, if `cancels`, swings for ever."""

    def __init__(self, pairs: Mask, *, cancels: bool = False) -> None:
        self.pairs, self.cancels = pairs, cancels


def total(rows: Rows, job: Job, *, must_end: bool) -> Solved:
    """Dead ends get minus infinity and their first pair."""
    ends = rows.terminal if must_end else absorbing_states(rows)
    solved = auto.if_soon_over(rows, ends, job)
    if solved:
        return solved
    if not ((rows.reward >= 0) & np.repeat(~ends, np.diff(rows.first_pair))).any():
        return shortest_paths(rows, ends, job)
    if must_end:
        return _avoiding_dead_ends(rows, ends, lambda safe, _: _past_free_cycles(safe, job, must_end))
    return _past_free_cycles(rows, job, must_end)


def shortest_paths(rows: Rows, ends: Mask, job: Job) -> Solved:
    """For a model in which every policy that may never reach `ends` loses without limit."""
    order = ordering.nearest_first(rows, ends)
    if len(order) == rows.states:
        return auto.in_order_of_distance(rows, ends, order, job)
    lost = ~marked(order, rows.states)
    if lost.all() or (reachability.may_enter(rows, lost) & ~lost[rows.owner]).any():
        return _avoiding_dead_ends(rows, ends, lambda safe, its_ends: shortest_paths(safe, its_ends, job))
    # Nothing leads into these dead ends, as with the walled-off cells of a map, so the model needs no pruning.
    solved = auto.in_order_of_distance(rows, ends | lost, order, job)
    return solved._replace(values=np.where(lost, -np.inf, solved.values))


def _avoiding_dead_ends(rows: Rows, ends: Mask, solve: Callable[[Rows, Mask], Solved]) -> Solved:
    sure, pairs = reachability.sure_to_reach(rows, ends)
    if sure.all():
        return solve(rows, ends)
    if not sure.any():
        return Solved(np.full(rows.states, -np.inf), rows.any_policy, 0.0, "structure")
    safe = keeping(rows, pairs, sure)
    with cycles_in_parent(lambda own: marked(safe.origin[own], len(pairs))):
        solved = solve(safe.rows, ends[sure])
    policy = np.where(sure, safe.parent_policy(solved.policy), rows.any_policy)
    return solved.in_parent(safe, policy)


def _past_free_cycles(rows: Rows, job: Job, must_end: bool) -> Solved:
    label, inside = reachability.end_components(rows, rows.reward == 0)
    if not inside.any():
        return _past_paying_cycles(rows, job, must_end)
    merged = merge(rows, label, inside, None if must_end else np.zeros(label.max() + 1))
    with cycles_in_parent(merged.parent_pairs):
        return merged.parent_answer(_past_paying_cycles(merged.rows, job, must_end))


def _past_paying_cycles(rows: Rows, job: Job, must_end: bool) -> Solved:
    """For a model with no free cycle."""
    gaining = (rows.reward > 0) & ~reachability.may_enter(rows, rows.terminal)
    if gaining.any():
        if (inside := reachability.end_components(rows, rows.reward >= 0)[1]).any():
            raise CycleError(inside)
        label, inside = reachability.end_components(rows, np.ones(len(gaining), bool))
        if (gaining & inside).any():
            # The costs of a cycle that cancels are on average no larger than its gains, so a penalty sets no scale.
            nothing = CANCELS * float(rows.reward[inside].max())
            gains = _signs_of_gains(rows, label, inside, nothing, job)
            if (gains.high >= -nothing).any():
                return _past_cancelling_cycles(rows, inside, gains, nothing, job, must_end)
    return shortest_paths(rows, rows.terminal, job)


def _signs_of_gains(rows: Rows, label: Labels, inside: Mask, nothing: float, job: Job) -> Gains:
    for gains in corrected_gains(rows, label, inside, replace(job, method="auto", tolerance=nothing, progress=None)):
        if (gains.low > nothing).any():
            raise CycleError(marked(gains.policy[np.append(gains.low > nothing, False)[label]], len(inside)))
        if (gains.high < -nothing).all():
            break
    return gains


def _past_cancelling_cycles(rows: Rows, inside: Mask, gains: Gains, nothing: float, job: Job, must_end: bool) -> Solved:
    """Measured against the relative values, a cycle that cancels is free, and can be merged as a free one is."""
    advantage, rounding = bellman.advantages(rows, gains.relative)
    noise = 4 * (nothing + CANCELS * np.abs(gains.relative))
    label, tight = reachability.end_components(rows, inside & (advantage + rounding >= -noise[rows.owner]))
    if not tight.any():
        return shortest_paths(rows, rows.terminal, job)
    if not reachability.reaching(rows, rows.terminal)[label >= 0].all():
        raise CycleError(tight, cancels=True)
    relative = np.where(label >= 0, gains.relative, 0.0)  # elsewhere it is not needed, and may be huge
    advantage, rounding = bellman.advantages(rows, relative)
    inexact = replace(job, tolerance=job.tolerance / 4)
    rounded = (merge(rows.with_reward(advantage + error), label, tight, None) for error in (-rounding, rounding))
    solved = between(*(each.parent_answer(shortest_paths(each.rows, each.rows.terminal, inexact)) for each in rounded))
    values = solved.values + relative
    # A policy that stops counting at a state gives up that state's value, and gains by it if the value is negative.
    tempting = (label >= 0) & (values < -solved.bounds - noise)
    if tempting.any() and not must_end:
        raise CycleError(tight & np.isin(label, label[tempting])[rows.owner], cancels=True)

    finite = np.isfinite(values)
    chain = following(rows, np.where(finite, solved.policy, -1))
    attained = shortest_paths(chain, chain.terminal, replace(inexact, method="auto"))
    shortfall = np.abs(attained.values - values) + attained.bounds
    bounds = np.where(finite, np.maximum(solved.bounds + EPSILON * np.abs(values), shortfall), solved.bounds)
    return solved._replace(values=values, bounds=bounds)


@contextmanager
def cycles_in_parent(parent_pairs: Callable[[Mask], Mask]) -> Iterator[None]:
    """Name a derived model's cycle by the parent's pairs."""
    try:
        yield
    except CycleError as cycle:
        cycle.pairs = parent_pairs(cycle.pairs)
        raise
