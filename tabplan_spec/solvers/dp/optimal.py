"""The optimal values and policy of a table, under every criterion."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

from tabplan_spec.core.arrays import Floats, Integers
from tabplan_spec.core.limits import Limits
from tabplan_spec.core.problems import SpecError, did_you_mean
from tabplan_spec.core.progress import Progress
from tabplan_spec.jit import kernel
from tabplan_spec.jit.parallel import Threads
from tabplan_spec.mdp.tables import Table, structure
from tabplan_spec.solvers.dp import bellman
from tabplan_spec.solvers.dp.average import average
from tabplan_spec.solvers.dp.decomposition import by_components
from tabplan_spec.solvers.dp.horizon import backward_induction
from tabplan_spec.solvers.dp.job import Job, Solved, largest, require
from tabplan_spec.solvers.dp.methods import METHODS
from tabplan_spec.solvers.dp.rows import Rows
from tabplan_spec.solvers.dp.total import CycleError

Criterion = Literal["total", "average"]


@dataclass(frozen=True, eq=False)
class Answer:
    values: Floats
    """[states], or [horizon + 1, states]. Minus infinity in a dead end. Under `average`, the bias."""
    pair: Integers
    """[states], or [horizon, states]: the pair to take; -1 on terminal states."""
    error_bounds: Floats
    """On the distance from each value, or each gain, to the optimum and to what `pair` attains."""
    method: str
    gain: Floats | None = None
    """[states], under `average`."""
    iterations: int = 0
    """Sweeps, or rounds of improvement; where components are solved in turn, the most that one took."""

    @cached_property
    def error_bound(self) -> float:
        return float(self.error_bounds.max())


def optimum(
    table: Table,
    *,
    criterion: Criterion = "total",
    method: str = "auto",
    tolerance: float = 1e-6,
    progress: Progress | None = None,
    limits: Limits | None = None,
) -> Answer:
    """Raises SpecError if the value is unbounded, or if no bound within `tolerance` can be proved."""
    check_request(table, criterion, tolerance, limits or Limits(), method)
    rows, bias = Rows.of(table), None
    with Threads() as threads, np.errstate(all="ignore"):
        job = Job(threads, tolerance, method, progress)
        if table.horizon is not None:
            solved = backward_induction(rows, table.horizon, table.final_reward, job)
        elif criterion == "average":
            solved, bias = average(rows, job)
        else:
            solved = _for_ever(table, rows, job)
    require(solved.bounds, job, solved.values, table.place)
    if progress:
        progress(1.0, 1.0)
    if bias is None:
        solved = within_range(rows, table.final_reward, solved)
    values, gain = (solved.values, None) if bias is None else (bias, solved.values)
    return Answer(values, solved.policy, solved.each_bound, solved.method, gain, solved.iterations)


def action_values(table: Table, values: Floats) -> Floats:
    """For each pair, its reward and the discounted `values` of where it leads."""
    if np.shape(values) != (table.state_count,):
        raise ValueError(f"expected {table.state_count} values, not an array of shape {np.shape(values)}")
    return bellman.action_values(Rows.of(table), np.ascontiguousarray(values, float))


def expected_next(table: Table, amounts: Floats) -> Floats:
    """For each pair, the discounted mean of `amounts` where it leads."""
    return action_values(replace(table, reward=np.zeros(table.pair_count)), amounts)


def within_range(rows: Rows, final: Floats | None, solved: Solved) -> Solved:
    """Put back values that an error has taken past 0, or a probability past 1, where the rewards rule that out."""
    values, bounds, bound, reward = solved.values, solved.bounds, solved.bound, rows.reward
    least, most = float(values.min()), float(values.max())
    for side, near, far in [(1.0, least, most), (-1.0, -most, -least)]:
        is_past = -bound <= near < 0 or 1 < far <= 1 + 2 * bound
        if not is_past or _has_losses(reward, side) or (final is not None and _has_losses(final, side)):
            continue
        if near < 0:
            values = np.where((side * values < 0) & np.isfinite(values), 0.0, values)
        is_over = 1 < far <= 1 + 2 * bound and (final is None or largest(final) <= 1)
        if is_over and _pays_only_for_ending(rows, side):
            # Rewards may exceed the probability of ending by their rounding, and then so may the truth exceed 1.
            bounds = bounds + min(far - 1, 2e-12) * (side * values > 1)
            values = np.minimum(values, 1.0) if side > 0 else np.maximum(values, -1.0)
    return solved._replace(values=values, bounds=bounds)


def _has_losses(amounts: Floats, side: float) -> bool:
    return bool(amounts.min(initial=0.0) < 0 if side > 0 else amounts.max(initial=0.0) > 0)


@kernel
def _pays_only_for_ending(rows: Rows, side: float) -> bool:
    """Whether no pair pays more than its probability of ending, so that no total is above 1."""
    for pair, reward in enumerate(rows.reward):
        ending = 0.0
        for outcome in range(rows.first_outcome[pair], rows.first_outcome[pair + (reward != 0)]):
            after = rows.next_state[outcome]
            ending += rows.probability[outcome] * (rows.first_pair[after] == rows.first_pair[after + 1])
        if side * reward > ending * (1 + 1e-12):
            return False
    return True


def check_request(table: Table, criterion: str, tolerance: float, limits: Limits, method: str = "auto") -> None:
    for what, word, known in [("method", method, METHODS), ("criterion", criterion, ("total", "average"))]:
        if word not in known:
            hint = did_you_mean(str(word), known, f"use one of {', '.join(known)}")
            raise table.place.error(f"unknown-{what}", f"there is no {what} `{word}`", hint)
    if not tolerance > 0:
        raise table.place.error("bad-tolerance", f"the tolerance must be above 0, not {tolerance}")
    if table.horizon is not None:
        if criterion == "average":
            message = "a problem with a `horizon` has no long run to average over"
            raise table.place.error("average-with-horizon", message, "leave out one of the two")
        limits.check("states", table.horizon * table.state_count, table.place / "horizon", "shorten the horizon")


def _for_ever(table: Table, rows: Rows, job: Job) -> Solved:
    try:
        solved = by_components(rows, job, must_end=table.must_end)
    except CycleError as cycle:
        raise SpecError((structure.cancelling if cycle.cancels else structure.unbounded)(table, cycle.pairs)) from None
    if solved.values.min() == -np.inf and solved.bound < np.inf and (solved.values[table.start > 0] == -np.inf).all():
        raise SpecError(structure.endless(table))
    return solved
