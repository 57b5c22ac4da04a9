"""Value iteration (synchronous and in place), policy iteration, modified policy iteration and linear programming."""

from collections.abc import Callable, Iterator
from itertools import count
from typing import Any

import numpy as np

from tabplan_spec.core.arrays import Integers, Mask
from tabplan_spec.jit.parallel import interruptibly
from tabplan_spec.solvers.dp import bellman
from tabplan_spec.solvers.dp.guess import routes
from tabplan_spec.solvers.dp.iterate import Iterate
from tabplan_spec.solvers.dp.rows import absorbing_states

Method = Callable[[Iterate], Iterator[None]]

NO_OVERSHOOT = np.empty(0)
_POLICY_SWEEPS = 20
_SWEEPS_WITHOUT_HALVING = 100_000
_ROUNDS_BEFORE_SWEEPING = 4
_ROUNDS_BEFORE_REROUTING = 16


def value_iteration(iterate: Iterate) -> Iterator[None]:
    for _ in _while_converging(iterate):
        yield
        iterate.accept()


def in_place(iterate: Iterate) -> Iterator[None]:
    order = np.arange(iterate.rows.states, dtype=np.uint32)
    for _ in _while_converging(iterate, sweeps=10):
        yield
        for _ in range(10):
            bellman.sweep(iterate.rows, iterate.values, order, NO_OVERSHOOT)
        iterate.iterations += 9  # the backup that checks these sweeps counts for the tenth


def modified_policy_iteration(iterate: Iterate) -> Iterator[None]:
    if iterate.ending is not None:  # at discount 1, it is only sure to converge from below
        iterate.evaluate_policy()
    for _ in _while_converging(iterate, sweeps=_POLICY_SWEEPS):
        yield
        iterate.accept()
        iterate.adopt_policy()
        for _ in range(_POLICY_SWEEPS):
            iterate.follow_policy()


def policy_iteration(iterate: Iterate, *, inexact: bool = False) -> Iterator[None]:
    """When `inexact`, early policies are evaluated roughly, and sweeps spread what would move one state a round."""
    least, highest, idle, last_switched = np.inf, -np.inf, 0, 0
    for turn in count():
        before = iterate.policy.copy()
        iterate.back_up()
        yield
        iterate.make_policy_end()
        level = iterate.values.sum() if turn else -np.inf
        advancing = iterate.residual < least / 2 or (iterate.switched and level > highest)
        least, highest, idle = min(least, iterate.residual), max(highest, level), 0 if advancing else idle + 1
        if idle > (8 if iterate.switched else 2):
            return
        switched, rough = iterate.policy != before, inexact and iterate.switched and not idle
        iterate.evaluate_policy(1e-2 * 0.5**turn if rough else 0.0)
        if rough and iterate.ending is None and switched.mean() < 0.25:
            _improve_locally(iterate, np.flatnonzero(switched))
        is_slow, last_switched = switched.sum() > last_switched / 4, switched.sum()
        if inexact and is_slow and turn >= _ROUNDS_BEFORE_SWEEPING:
            if turn >= _ROUNDS_BEFORE_REROUTING and turn.bit_count() == 1 and iterate.rows.discount < 1:
                _try_heading_for(iterate, iterate.values >= iterate.values[switched].max())
            _sweep_both_ways(iterate)


def _improve_locally(iterate: Iterate, states: Integers) -> None:
    """With many actions a backup costs more than an evaluation, so settle the few states that are still changing."""
    for _ in range(10):
        if iterate.job.linear.work > len(iterate.rows.next_state):
            return
        switched = bellman.improve(iterate.rows, iterate.values, iterate.policy, iterate.rounding, states)
        iterate.evaluate_policy(1e-2 if switched else 0.0)
        if not switched:
            return


def _sweep_both_ways(iterate: Iterate) -> None:
    """For about half as long as the evaluation took."""
    forward = np.arange(iterate.rows.states, dtype=np.uint32)
    order = np.concatenate([forward, forward[::-1]])
    for _ in range(1 + int(min(iterate.job.linear.work / (4 * len(iterate.rows.next_state)), 100))):
        if bellman.sweep(iterate.rows, iterate.values, order, NO_OVERSHOOT) <= iterate.rounding:
            return


def _try_heading_for(iterate: Iterate, best: Mask) -> None:
    """Try heading for the `best` states from everywhere, and keep the values of that wherever they are higher."""
    policy, values = iterate.policy, iterate.values.copy()
    heading = routes(iterate.rows, np.ones(len(iterate.rows.reward), bool), best)
    iterate.policy = np.where(heading >= 0, heading, policy)
    iterate.evaluate_policy()
    iterate.policy, iterate.values = policy, np.maximum(values, iterate.values)


def linear_programming(iterate: Iterate) -> Iterator[None]:
    """The least values that no action can beat. HiGHS works to 1e-7 or so; its policy is then evaluated exactly."""
    from scipy.optimize import linprog
    from scipy.sparse import csr_array

    rows = iterate.rows
    shape, scale = (len(rows.reward), rows.states), np.abs(rows.reward).max(initial=0.0) or 1.0
    after = csr_array((rows.probability, rows.next_state, rows.first_outcome), shape=shape, copy=True)
    before = csr_array((np.ones(shape[0]), rows.owner, np.arange(shape[0] + 1)), shape=shape)
    limits: Any = np.where(absorbing_states(rows)[:, None], 0.0, [-np.inf, np.inf])
    beating: Any = rows.discount * after - before
    result = interruptibly(lambda: linprog(np.ones(rows.states), beating, -rows.reward / scale, bounds=limits))
    if result.x is not None:
        iterate.values = result.x * scale
        yield from policy_iteration(iterate)


def _while_converging(iterate: Iterate, sweeps: int = 1) -> Iterator[None]:
    """Back up, for as long as the residual keeps halving."""
    least, waited = np.inf, 0
    while waited < _SWEEPS_WITHOUT_HALVING + 4 * iterate.rows.states:
        iterate.back_up()
        least, waited = (iterate.residual, 0) if iterate.residual < least / 2 else (least, waited + sweeps)
        yield


NAMED: dict[str, Method] = {
    "value-iteration": value_iteration,
    "in-place": in_place,
    "policy-iteration": policy_iteration,
    "modified-policy-iteration": modified_policy_iteration,
    "linear-programming": linear_programming,
}
METHODS = ("auto", *NAMED)
