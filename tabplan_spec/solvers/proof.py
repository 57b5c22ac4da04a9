"""Running a method until its answer is proved."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from tabplan_spec.solvers import bellman
from tabplan_spec.solvers.job import Solved, is_enough, largest
from tabplan_spec.solvers.methods import policy_iteration
from tabplan_spec.solvers.rows import EPSILON
from tabplan_spec.solvers.search import Search
from tabplan_spec.tables import Floats

_ATTEMPTS = 3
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
    rows, job, best = search.rows, search.job, rough
    advantage, doubt = bellman.advantages(rows, rough.values)
    doubt += job.doubt
    chosen = rough.policy[rough.policy >= 0]
    margin = max((np.abs(advantage) + doubt)[chosen].max(initial=0.0), advantage.max(initial=0.0)) / 16 or 1e-200
    for _ in range(_ATTEMPTS):
        above = _error_search(search, advantage + doubt + margin, margin)
        below = _error_search(search, advantage - doubt - margin, margin)
        high, low = above.values, below.values
        beaten, rounding = bellman.advantages(rows.paying(advantage + doubt), high)
        holds = (beaten + rounding <= 0).all()
        beaten, rounding = bellman.advantages(rows.paying(advantage - doubt), low)
        holds &= (beaten >= rounding)[below.policy[below.policy >= 0]].all()
        values = rough.values + (high + low) / 2
        bound = float((high - low).max() / 2 + 2 * EPSILON * (largest(values) + largest(high) + largest(low)))
        if holds and bound < best.bound:
            best = Solved(values, below.policy, bound, rough.method)
        if best.bound <= job.tolerance:
            break
        margin *= min(max(job.tolerance / bound / 4, 1e-3), 0.1) if holds else 1e-3
    return best


def _error_search(search: Search, reward: Floats, margin: float) -> Search:
    """Values whose residual is well within `margin`, with a policy that ends."""
    job = replace(search.job, tolerance=0.0, progress=None, doubt=0.0)
    error = Search(search.rows.paying(reward), job, steps=search.steps, ending=search.policy)
    error.evaluate_policy()
    for _ in policy_iteration(error, hurried=True):
        if error.residual <= max(margin / 4, 2 * error.slack):
            break
    error.make_policy_end()
    return error
