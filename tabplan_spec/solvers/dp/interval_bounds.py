"""Upper and lower bounds on the optimal values, verified by Bellman inequalities that allow for rounding error.

Values that no action can beat lie above the optimum. Values that a policy which ends does beat lie below that
policy's, and so below the optimum too. Both are found by solving for the error of rough values, which is the optimal
value when advantages are the rewards: once with all rounding taken upwards, and once downwards.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from tabplan_spec.core.arrays import Floats, Integers
from tabplan_spec.mdp.tables import reachability
from tabplan_spec.solvers.dp import bellman
from tabplan_spec.solvers.dp.guess import routes
from tabplan_spec.solvers.dp.iterate import Iterate
from tabplan_spec.solvers.dp.job import Solved, allowed_error, is_enough, largest
from tabplan_spec.solvers.dp.methods import policy_iteration
from tabplan_spec.solvers.dp.quotient import merge
from tabplan_spec.solvers.dp.rows import EPSILON, Rows

STEP_PENALTY = 1e-12
"""A policy that pays this share of the largest value for each step takes no more steps than floats can count."""
_ATTEMPTS = 4
_CORRECTIONS = 4
_LEAST_MARGIN = 1e-200
_PLATEAU_HEIGHTS = (1e-11, 1e-13, 1e-15)
"""Values that differ by no more than this share of their size count as level. Each is tried in turn."""


class _Error(NamedTuple):
    """What to add to rough values."""

    amounts: Floats
    policy: Integers
    is_checked: bool


def bracketed(iterate: Iterate, rough: Solved) -> Solved:
    """Each step gets a margin that outweighs its rounding, so the gap grows with the number of steps."""
    rows, job = iterate.rows, iterate.job
    best, values, policy, scale = rough, rough.values, rough.policy, 1.0
    for _ in range(_ATTEMPTS):
        optimistic, pessimistic = _advantages(rows, values, job.reward_error)
        residual = max(largest(pessimistic.reward[policy[policy >= 0]]), optimistic.reward.max(initial=0.0))
        least_allowed = allowed_error(job.tolerance, values).min(initial=np.inf, where=policy >= 0)
        margin = scale * min(residual / 16, least_allowed / 1000)
        above = _error(iterate, optimistic, policy, max(margin, _LEAST_MARGIN))
        below = _error(iterate, pessimistic, above.policy, -max(margin, _LEAST_MARGIN))
        if above.is_checked and below.is_checked:
            best = _better(best, values, below.amounts, above.amounts, below.policy, job.tolerance)
        if is_enough(best.bounds, job.tolerance, best.values) or not np.isfinite(below.amounts).all():
            break
        values, policy, scale = values + below.amounts, below.policy, scale / 100
    return best


def past_plateaus(iterate: Iterate, rough: Solved, *, state_by_state: bool = False) -> Solved:
    """For discount 1, where tied actions that pay nothing can wander for so long that no margin is small enough.

    From below, a slight cost for each step picks a policy that does not wander. From above, states of level values are
    merged: that lets a policy move among them at will, which can only raise the optimum, and ends the wandering.
    Both "slight" and "level" are shares of the largest value or, `state_by_state`, of each state's own.
    """

    def sizes(values: Floats) -> Floats:
        return np.maximum(np.abs(values), 1.0) if state_by_state else np.full(len(values), largest(values))

    def from_below(values: Floats, policy: Integers, cost: float) -> tuple[Floats, Integers, bool]:
        costs, rows = np.maximum(cost * sizes(values), _LEAST_MARGIN), _advantages(iterate.rows, values)[1]
        margin = float(costs.min())
        rows = rows.with_reward(rows.reward - (costs - margin)[rows.owner])
        below = _error(iterate, rows, policy, -margin, _CORRECTIONS if np.ptp(costs) else 1)
        return values + below.amounts, below.policy, below.is_checked

    # The equations of a policy that wanders are close to singular, so the rough values may be far out.
    best, (values, policy, _) = rough, from_below(rough.values, rough.policy, STEP_PENALTY)
    for height in _PLATEAU_HEIGHTS:
        values, policy, is_checked = from_below(values, policy, height * 1e-4)
        if is_checked:
            high = _above_with_plateaus_merged(iterate, values, height * sizes(values))
            best = _better(best, values, np.zeros(len(values)), high, policy, iterate.job.tolerance)
        if is_enough(best.bounds, iterate.job.tolerance, best.values):
            break
    return best


def _above_with_plateaus_merged(iterate: Iterate, values: Floats, height: Floats) -> Floats:
    """No pair that is dropped pays anything or leaves its plateau, so none beats values that are level there."""
    label = _plateaus(iterate.rows, values, height)
    level = merge(iterate.rows, label, (iterate.rows.reward <= 0) & reachability.stays_in(iterate.rows, label), None)
    acyclic = merge(level.rows, *reachability.end_components(level.rows, level.rows.reward == 0), None)
    rows, image = acyclic.rows, acyclic.derived.image[level.derived.image]
    highest = np.where(rows.terminal, 0.0, -np.inf)
    np.maximum.at(highest, image, values)

    merged = Iterate(rows, iterate.job, ending=routes(rows, np.ones(len(rows.reward), bool), rows.terminal))
    merged.values = highest
    merged.back_up()
    merged.make_policy_end()
    margin, corrections = max(height.min() * 1e-9, _LEAST_MARGIN), _CORRECTIONS if np.ptp(height) else 2
    above = _error(merged, _advantages(rows, highest)[0], merged.policy, margin, corrections)
    return highest[image] - values + above.amounts[image] if above.is_checked else np.full(len(values), np.inf)


def _plateaus(rows: Rows, values: Floats, height: Floats) -> reachability.Labels:
    """The groups of states joined by free moves between level values. A terminal state is in none."""
    widths, live = np.diff(rows.first_outcome), ~rows.terminal
    rise = values[rows.next_state] - np.repeat(values[rows.owner], widths)
    is_level = np.repeat(rows.reward == 0, widths) & (np.abs(rise) <= height[rows.next_state]) & live[rows.next_state]
    return reachability.renumbered(reachability.joined_by(rows, is_level), live)


def _advantages(rows: Rows, values: Floats, reward_error: float = 0.0) -> tuple[Rows, Rows]:
    """The model with advantages for rewards: at their highest, and at their lowest."""
    advantage, rounding = bellman.advantages(rows, values)
    rounding += reward_error
    return rows.with_reward(advantage + rounding), rows.with_reward(advantage - rounding)


def _error(iterate: Iterate, rows: Rows, policy: Integers, margin: float, corrections: int = _CORRECTIONS) -> _Error:
    """An upper bound on the error if `margin` is positive, and a lower one if it is negative.

    The rounding of a large error in one state hides a slight margin in the others. What is left is then solved for
    in the same way, and each such correction gains about as many digits as a float holds.
    """
    side, amounts, sizes, last = np.sign(margin), np.zeros(rows.states), np.zeros(rows.states), np.inf
    for _ in range(corrections):
        error = _solved_error(iterate, rows, policy, margin)
        amounts, sizes, policy = amounts + error.values, sizes + np.abs(error.values), error.policy
        advantage, rounding = bellman.advantages(rows, error.values)
        rows = rows.with_reward(advantage + side * rounding)
        excess = (rows.reward if margin > 0 else -rows.reward[policy[policy >= 0]]).max(initial=0.0)
        if not 0 < excess < last / 16:
            break
        last = excess
    return _Error(amounts + side * corrections * EPSILON * sizes, policy, bool(excess <= 0))


def _solved_error(iterate: Iterate, rows: Rows, policy: Integers, margin: float) -> Iterate:
    """With `margin` added to every reward: values whose residual is well within it, and a policy that ends."""
    job = replace(iterate.job, tolerance=0.0, progress=None, reward_error=0.0)
    error = Iterate(rows.with_reward(rows.reward + margin), job, steps=iterate.steps, ending=iterate.ending)
    error.policy = policy.copy()
    error.evaluate_policy()
    for _ in policy_iteration(error, inexact=True):
        if error.residual <= max(abs(margin) / 4, 2 * error.slack):
            break
    error.make_policy_end()
    return error


def _better(known: Solved, values: Floats, low: Floats, high: Floats, policy: Integers, tolerance: float) -> Solved:
    """The middle of `values + low` and `values + high`, if that comes nearer to the tolerance than what is known."""
    middle = values + (high + low) / 2
    bounds = (high - low) / 2 + 2 * EPSILON * (np.abs(middle) + np.abs(high) + np.abs(low))
    allowed = allowed_error(tolerance, middle)
    is_better = (bounds / allowed).max() < (known.bounds / allowed).max()
    return known._replace(values=middle, policy=policy, bounds=bounds) if is_better else known
