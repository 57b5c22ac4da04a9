"""Choosing a method from the model's structure, and changing it when it turns out slow."""

from collections.abc import Iterator

import numpy as np

from tabplan_spec.core.arrays import Indices, Mask
from tabplan_spec.solvers.dp import bellman, elimination, ordering
from tabplan_spec.solvers.dp.guess import Guess, first_guess
from tabplan_spec.solvers.dp.interval_bounds import STEP_PENALTY
from tabplan_spec.solvers.dp.iterate import Iterate
from tabplan_spec.solvers.dp.job import Job, Solved
from tabplan_spec.solvers.dp.methods import NAMED, modified_policy_iteration, policy_iteration
from tabplan_spec.solvers.dp.proof import converges, proved
from tabplan_spec.solvers.dp.rows import Derived, Rows, absorbing_states

_QUICK_MIXING = 0.75
"""A policy sweep must shrink the span of the changes to this share, or linear algebra will be faster."""
_SWEEPS_TO_HALVE = 12
_LOW_DISCOUNT = 0.96
"""Up to this discount a few hundred sweeps are enough, which is less work than linear algebra on all but a band."""
_NARROW_BAND = 50


def discounted(rows: Rows, job: Job) -> Solved:
    if job.method != "auto" or rows.states <= elimination.MOST_STATES:
        return by_requested_method(Iterate(rows, job))
    ends = absorbing_states(rows)
    solved = if_soon_over(rows, ends, job)
    if solved:
        return solved
    if ends.any():
        return in_order_of_distance(rows, ends, ordering.nearest_first(rows, ends), job)
    iterate = Iterate(rows, job)
    if converges(iterate, _while_mixing_quickly(iterate)):
        return proved(iterate, "modified-policy-iteration")
    sweeps_suffice = rows.discount <= _LOW_DISCOUNT and _bandwidth(rows) > _NARROW_BAND
    if sweeps_suffice and converges(iterate, modified_policy_iteration(iterate)):
        return proved(iterate, "modified-policy-iteration")
    return by_requested_method(iterate)


def by_requested_method(iterate: Iterate) -> Solved:
    """The method that was asked for; for `auto`, policy iteration, which is never far from the best."""
    method = iterate.job.method
    if method == "auto":
        converges(iterate, policy_iteration(iterate, inexact=True))
        return proved(iterate, "policy-iteration")
    finished = converges(iterate, NAMED[method](iterate))
    if not finished and iterate.ending is not None and method in ("value-iteration", "in-place"):
        # From zero, a cheap loop puts off a huge cost for as many sweeps as it is cheaper. From below it cannot.
        iterate.policy = iterate.ending.copy()
        iterate.evaluate_policy()
        finished = converges(iterate, NAMED[method](iterate))
    if iterate.high == np.inf:
        return Solved(iterate.values, iterate.policy, np.inf, method)
    return proved(iterate, method, refine=finished or method in ("policy-iteration", "linear-programming"))


def if_soon_over(rows: Rows, ends: Mask, job: Job) -> Solved | None:
    """The answer, if every pair has a fair probability of ending."""
    if not (ends.any() and (leak := _least_probability_of(rows, ends)) > 1e-3):
        return None
    iterate = Iterate(rows, job, steps=1.001 / leak)
    # The iteration takes absorbing states for terminal ones only while their values stay exactly 0.
    return by_requested_method(iterate) if rows.discount < 1 or np.array_equal(ends, rows.terminal) else None


def in_order_of_distance(rows: Rows, ends: Mask, order: Indices, job: Job) -> Solved:
    """Solve with the states renumbered by nearness to `ends`. At discount 1, `order` must hold all others."""
    near = ordering.reordered(rows, order, ends)
    guess = first_guess(near.rows)
    iterate = Iterate(near.rows, job, ending=guess.policy if rows.discount == 1 else None)
    iterate.step_penalty = STEP_PENALTY if iterate.may_wander else 0.0
    if job.method == "auto" and not iterate.is_small:
        iterate.values = guess.values
        if converges(iterate, _while_sweeping_helps(iterate, guess)):
            return _restored(rows, near, proved(iterate, "in-place"))
    return _restored(rows, near, by_requested_method(iterate))


def _restored(rows: Rows, near: Derived, solved: Solved) -> Solved:
    policy = near.parent_policy(solved.policy)
    policy = np.where(policy < 0, rows.any_policy, policy)
    return solved.in_parent(near, policy)


def _bandwidth(rows: Rows) -> int:
    """How far apart the successors of one state can be. No state may be terminal."""
    firsts = rows.first_outcome[rows.first_pair[:-1]]
    return int((np.maximum.reduceat(rows.next_state, firsts) - np.minimum.reduceat(rows.next_state, firsts)).max())


def _least_probability_of(rows: Rows, ends: Mask) -> float:
    counting = rows._replace(reward=np.zeros(len(rows.reward)), discount=1.0)
    return float(bellman.action_values(counting, ends.astype(float)).min(initial=1.0))


def _while_mixing_quickly(iterate: Iterate) -> Iterator[None]:
    """Modified policy iteration. Only the span of the changes has to vanish, so the discount does not slow it."""
    iterate.back_up(from_zero=True)
    for _ in range(30):
        yield
        iterate.accept()
        iterate.adopt_policy()
        span = iterate.high - iterate.low
        share_switched = iterate.switched / iterate.rows.states
        enough = max(span * min(share_switched, 0.05), iterate.goal * 2, iterate.slack)
        allowed = span / _QUICK_MIXING**2
        while span > enough:
            span, allowed = iterate.follow_policy(), allowed * _QUICK_MIXING
            if not span <= allowed:
                return
        iterate.back_up()


def _while_sweeping_helps(iterate: Iterate, guess: Guess) -> Iterator[None]:
    """Sweeps get time to cross the model, up to the cost of a few factorisations, and more while they converge well."""
    order = np.arange(iterate.rows.states, dtype=np.uint32)
    patience = 5 + min(int(guess.moves.max()), 30 + int(np.sqrt(iterate.rows.states) / 2))
    least, credit = np.inf, patience
    while credit:
        change = bellman.sweep(iterate.rows, iterate.values, order, guess.overshoot)
        if not change < 1e3 * least:
            iterate.values[:] = 0.0
            return
        least, credit = (
            (change, min(credit + _SWEEPS_TO_HALVE, patience)) if change < least / 2 else (least, credit - 1)
        )
        iterate.report(change)
        iterate.iterations += 1
        if not iterate.size or change <= max(iterate.goal, iterate.rounding):
            iterate.back_up()
            yield
