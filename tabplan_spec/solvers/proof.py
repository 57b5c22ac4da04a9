"""Running a method until its answer is proved."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from tabplan_spec.solvers import bellman
from tabplan_spec.solvers.job import Solved, is_enough, largest
from tabplan_spec.solvers.methods import policy_iteration
from tabplan_spec.solvers.rows import EPSILON, Rows
from tabplan_spec.solvers.search import Search
from tabplan_spec.tables import Floats

_ATTEMPTS = 3
_RAISING_WORK = 400_000_000
_CHEAP_OUTCOMES = 1_000_000


def converges(search: Search, backups: Iterator[None]) -> bool:
    """Run until the last backup proves enough, or more backups would prove no more. False if the method gives up."""
    for _ in backups:
        search.report(search.residual)
        bound = search.bound()[0]
        unprovable = bound == np.inf and search.residual <= search.goal
        if bound <= search.job.tolerance or unprovable or search.is_settled:
            return True
    return False


def proved(search: Search, method: str, *, refine: bool = True) -> Solved:
    """The best that can be proved of where a search stands."""
    bound, shift = search.bound()
    values = np.where(search.policy < 0, 0.0, search.backed + shift) if shift else search.backed
    solved, tolerance = Solved(values, search.policy, bound, method), search.job.tolerance
    if bound <= tolerance or not refine or not search.size < np.inf:
        return solved
    if len(search.rows.next_state) > _CHEAP_OUTCOMES and is_enough(bound, tolerance, values):
        return solved
    search.make_policy_end()
    return _bracketed(search, solved._replace(policy=search.policy))


def _bracketed(search: Search, rough: Solved) -> Solved:
    """Solve for the error itself, once with every doubt in favour and once with every doubt against.

    The error is the optimal value when advantages are the rewards. Values that no action can beat lie above the
    optimum; values that a policy which ends does beat lie below that policy's, and so below the optimum too.
    """
    rows, job = search.rows, search.job
    advantage, doubt = bellman.advantages(rows, rough.values)
    doubt += job.doubt
    favoured, hindered = rows.paying(advantage + doubt), rows.paying(advantage - doubt)
    margin = max(largest(hindered.reward[rough.policy[rough.policy >= 0]]), favoured.reward.max(initial=0.0)) / 16
    margin = max(margin, 1e-200)

    high, low, policy = np.full(rows.states, np.inf), np.full(rows.states, -np.inf), rough.policy
    gap = np.inf
    for attempt in range(_ATTEMPTS):
        above = _error_search(search, favoured.reward + margin, margin)
        if (_shortfall(favoured, above.values) <= 0).all():
            high = np.minimum(high, above.values)
        below = _error_search(search, hindered.reward - margin, margin)
        surplus, rounding = bellman.advantages(hindered, below.values)
        if (surplus >= rounding)[below.policy[below.policy >= 0]].all() and below.values.sum() > low.sum():
            low, policy = below.values, below.policy
        if attempt == 0 and not job.doubt and not is_enough(high.max() / 100, job.tolerance, rough.values):
            high = np.minimum(high, _raised_until_unbeaten(rows, rough.values) - rough.values)
        gap, before = (high - low).max(), gap
        if gap <= job.tolerance or before / 2 < gap < before:
            break
        margin *= np.clip(job.tolerance / gap / 2, 1e-3, 0.1)
    values = rough.values + (high + low) / 2
    bound = float(gap / 2 + 2 * EPSILON * (largest(values) + largest(high) + largest(low)))
    return Solved(values, policy, bound, rough.method) if bound < rough.bound else rough


def _shortfall(rows: Rows, values: Floats) -> Floats:
    """For each state, the most by which an action may beat its value."""
    return rows.best_of(np.add(*bellman.advantages(rows, values)))


def _raised_until_unbeaten(rows: Rows, values: Floats) -> Floats:
    """Values above the optimum, or infinite ones.

    Where tied actions can wander almost for ever, no margin for each step is small enough. But such states all have
    one value, and between equal values there is no rounding.
    """
    has_plateaus = rows.discount == 1 and (rows.reward == 0).any()
    for _ in range(_RAISING_WORK // (len(rows.next_state) + 20_000) if has_plateaus else 0):
        shortfall = _shortfall(rows, values)
        if (shortfall <= 0).all():
            return values
        values = np.where(shortfall > 0, np.maximum(values + shortfall, np.nextafter(values, np.inf)), values)
    return np.full(len(values), np.inf)


def _error_search(search: Search, reward: Floats, margin: float) -> Search:
    """Values whose residual is well within `margin`, with a policy that ends."""
    job = replace(search.job, tolerance=0.0, progress=None, doubt=0.0)
    error = Search(search.rows.paying(reward), job, steps=search.steps, ending=search.ending)
    error.policy = search.policy.copy()
    error.evaluate_policy()
    for _ in policy_iteration(error, hurried=True):
        if error.residual <= max(margin / 4, 2 * error.slack):
            break
    error.make_policy_end()
    return error
