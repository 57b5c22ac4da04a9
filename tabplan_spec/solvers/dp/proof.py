"""The stopping rule of the iterative methods, and computing a guaranteed error bound for their result."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from tabplan_spec.solvers.dp.interval_bounds import bracketed, past_plateaus
from tabplan_spec.solvers.dp.iterate import Iterate
from tabplan_spec.solvers.dp.job import HUGE, Solved, is_enough

_CHEAP_OUTCOMES = 1_000_000


def converges(iterate: Iterate, backups: Iterator[None]) -> bool:
    """Run until the last backup proves enough, or more backups would prove no more. False if the method gives up."""
    for _ in backups:
        iterate.iterations += 1
        iterate.report(iterate.residual)
        bound = iterate.bound()[0]
        unprovable = bound == np.inf and iterate.residual <= iterate.goal
        if bound <= iterate.job.tolerance or unprovable or iterate.is_settled:
            return True
    return False


def proved(iterate: Iterate, method: str, *, refine: bool = True) -> Solved:
    """The best that can be proved of the current iterate."""
    bound, shift = iterate.bound()
    values = np.where(iterate.policy < 0, 0.0, iterate.backed + shift) if shift else iterate.backed
    solved, tolerance = Solved(values, iterate.policy, bound, method, iterate.iterations), iterate.job.tolerance
    if bound <= tolerance or not refine or not iterate.size < np.inf:
        return solved
    if len(iterate.rows.next_state) > _CHEAP_OUTCOMES and is_enough(bound, tolerance, values):
        return solved
    iterate.make_policy_end()
    solved = solved._replace(policy=iterate.policy)
    for bracket in _brackets(iterate):
        solved = bracket(iterate, solved)
        if is_enough(solved.bounds, tolerance, solved.values):
            break
    return solved


def _brackets(iterate: Iterate) -> list[Callable[[Iterate, Solved], Solved]]:
    """In the order to try them. Elimination copes with policies that wander; other linear solves are slow to fail."""
    if iterate.job.reward_error or not iterate.may_wander:
        return [bracketed]
    first: list[Callable[[Iterate, Solved], Solved]]
    first = [bracketed, past_plateaus] if iterate.is_small else [past_plateaus, bracketed]
    return [*first, partial(past_plateaus, state_by_state=True)] if iterate.size > HUGE else first
