"""What a policy learned from a log earns on rows that it has not seen, by cross-validation.

In each fold a policy is learned without some of the rows, and those of them in which it agrees with the log then stand
for it. The rows of all the folds make one Markov chain, whose value is the estimate. Its variance comes from each row's
influence on that value: the visits to its state, times its weight there, times its temporal-difference error.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from tabplan_spec.core.arrays import Floats, Mask, ranks, run_starts
from tabplan_spec.core.problems import SpecError
from tabplan_spec.core.progress import Progress
from tabplan_spec.jit.stopwatch import stopwatch
from tabplan_spec.mdp.tables import Table
from tabplan_spec.mdp.tables.logged_rows import LoggedRows
from tabplan_spec.mdp.tables.reshaping import unrolled
from tabplan_spec.solvers import dp
from tabplan_spec.solvers.learning import LearnedSolution, learned, mixed, sparse_rows
from tabplan_spec.solvers.solution import Task, from_start
from tabplan_spec.solvers.stochastic_policies import within_states

_FOLDS = 5
_CAUTIOUS_COUNT = 20
"""The `min_count` of the cautious policy that is tried beside the one asked for, unless the spec has its own."""
_MOST_STEPS = 20_000_000
"""Rows times periods."""
_SHARED_TRAINING = 2.0
"""Each fold is tested on rows that trained the others, which can double the variance."""
_MILD_DISCOUNT = 0.999


@dataclass(frozen=True, eq=False, repr=False)
class LogSolution(LearnedSolution):
    """`start_value` and the other values are those of the estimated MDP, which overrates its own best policy."""

    held_out: dict[str, float] | None = None
    """The `mean`, `low` and `high` of a 95% interval for what a policy learned this way earns on unseen rows."""
    logged_value: float | None = None
    """What the behaviour in the log earns."""
    against_logged: str | None = None
    """`better`, `worse`, or `unclear` if the log cannot tell the two apart."""
    remarks: tuple[str, ...] = ()

    @property
    def notes(self) -> list[str]:
        return [*self.remarks, *super().notes]

    def summary(self) -> dict[str, Any]:
        figures = {"held_out": self.held_out, "logged_value": self.logged_value, "against_logged": self.against_logged}
        return figures | super().summary()


def solve(task: Task, log: LoggedRows, progress: Progress | None = None) -> LogSolution:
    min_count = log.min_count if log.rare_as_logged else 0
    with stopwatch(*task.libraries, "scipy.sparse", "scipy.special") as seconds:
        found = learned(task, task.mdp.table, min_count, progress)
        try:
            predicted = from_start(found.table, found.answer)
            figures = _held_out_figures(_CrossValidation(task, log), min_count, predicted)
        except SpecError as error:
            warning = "The value shown is likely to be too good, as the policy could not be tried on unseen rows"
            figures = {"remarks": (f"{warning}: {error.problems[0].message}.",)}
    return LogSolution(found.table, found.answer, task.mdp.spec, seconds(), found.probability, found.is_rare, **figures)


class _Estimate(NamedTuple):
    value: float
    influence: Floats
    """[rows]: how far each row moves the value."""
    hidden_variance: float
    """What states with very few rows cannot show, because their own mean fits those rows too well."""
    untested: float
    """What the policy expects to gain by choices that no unseen row bears on. `value` counts none of it."""


def _held_out_figures(validation: "_CrossValidation", min_count: int, predicted: float) -> dict[str, Any]:
    shown, log = validation.task.mdp.table.shown, validation.log
    own, logged = validation.held_out(validation.is_used, min_count), validation.logged()
    margin = validation.margin(own, own.influence)
    is_clear = abs(own.value - logged.value) > max(margin, validation.margin(own, own.influence - logged.influence))
    more = _gain_from_all_rows(own.value - logged.value, predicted - logged.value)
    low, high = sorted([shown(own.value - margin), shown(own.value + margin + more)])
    remarks = []
    count = log.min_count if log.min_count > 1 else _CAUTIOUS_COUNT
    if not min_count and (is_rare := validation.counts[validation.pair] < count).any():
        cautious = validation.held_out(validation.is_used | is_rare, count).value
        if cautious > own.value + validation.task.tolerance:
            remarks.append(
                f"A cautious policy does better on the unseen rows, with {shown(cautious):,.4g} against "
                f"{shown(own.value):,.4g}. It keeps to the logged behaviour where the evidence is thin: write "
                f"`rare_actions: as-logged` and `min_count: {count}` under `mdp`."
            )
    return {
        "held_out": {"mean": shown(own.value), "low": low, "high": high},
        "logged_value": shown(logged.value),
        "against_logged": "unclear" if not is_clear else "better" if own.value > logged.value else "worse",
        "remarks": tuple(remarks),
    }


def _gain_from_all_rows(gained: float, predicted: float) -> float:
    """About how much more than a fold's policy the final one earns, as it also learns from the rows held out.

    With normal errors, the gain over the behaviour grows as the root of the share of signal in the estimates, and that
    share is the ratio of what is gained to what the estimated MDP predicts.
    """
    return math.log(_FOLDS / (_FOLDS - 1)) / 2 * gained * (1 - gained / predicted) if 0 < gained < predicted else 0.0


class _CrossValidation:
    def __init__(self, task: Task, log: LoggedRows) -> None:
        self.task, self.log, table = task, log, task.mdp.table
        count, self.periods = len(log.pair), table.horizon or 1
        if self.periods > 1 and count * self.periods > _MOST_STEPS:
            raise table.place.error("over-limit", f"the rows times the periods are more than {_MOST_STEPS:,}")
        rng = np.random.default_rng(0)
        order = np.argsort(log.pair * count + rng.permutation(count))
        rows, self.pair, self.is_used = log.rows.select(order), log.pair[order], log.is_used[order]
        self.counts = np.bincount(self.pair)
        episodes = None if log.episode is None else ranks(log.episode[order])
        self.episode = None if episodes is None else rng.permutation(episodes.max() + 1)[episodes]
        self.steps = replace(
            table,
            first_pair=run_starts(np.bincount(rows.state, minlength=len(log.states))),
            action=rows.action.astype(np.uint32),
            reward=rows.reward,
            first_outcome=np.arange(count + 1, dtype=np.uint32),
            next_state=rows.next_state.astype(np.uint32),
            probability=np.ones(count),
            outcome_reward=None,
            start=log.start,
            states=log.states,
            discount=1.0 if task.criterion == "average" else table.discount,
            counts=None,
            has_sink=True,
        )
        """An MDP with a pair for each row, so that any weighting of the rows is a policy."""
        self.share = 1 / self.in_state(np.ones(count))

    def in_state(self, amounts: Floats | Mask) -> Floats:
        """For each row, the total over the rows of its state."""
        return within_states(np.add, self.steps, np.asarray(amounts, float))

    def logged(self) -> _Estimate:
        return self.estimate(np.tile(self.share, (self.periods, 1)), 0.0)

    def folds(self, is_usable: Mask) -> Iterator[Mask]:
        """The rows to hold out. Without episodes, a pair that was seen twice has rows on both sides of every fold."""
        rank, count = np.arange(len(self.pair)) - run_starts(self.counts)[self.pair], self.counts[self.pair]
        cycle = np.minimum(count, _FOLDS)
        for fold in range(_FOLDS):
            is_held = (
                ((rank - fold) % cycle == 0) & (count > 1) if self.episode is None else self.episode % _FOLDS == fold
            )
            yield is_held & (self.in_state(is_usable & ~is_held) > 0)  # a state must keep something to learn from

    def trained(self, is_seen: Mask, min_count: int) -> tuple[LearnedSolution, Any]:
        """The solution from those rows, and the log's number for each of its pairs."""
        rows = np.flatnonzero(is_seen)
        counts = np.bincount(self.pair[rows])
        pairs = np.flatnonzero(counts)
        first = run_starts(counts[pairs])
        weights = sparse_rows(1 / counts[self.pair[rows]], rows, first, len(is_seen))
        table = mixed(self.steps, weights, self.steps.state_of_pair[rows[first[:-1]]])
        table = replace(table, counts=self.counts[pairs].astype(np.uint32))
        try:
            return learned(self.task, table, min_count), pairs
        except SpecError:  # the only way out of a cycle may be among the rows held out
            return learned(self.task, replace(table, discount=min(table.discount, _MILD_DISCOUNT)), min_count), pairs

    def held_out(self, is_usable: Mask, min_count: int) -> _Estimate:
        """Where no held-out row has the chosen action, the logged behaviour stands in for it."""
        is_free = self.counts[self.pair] >= min_count
        free_share = self.in_state(self.share * is_free)
        weights, untested = np.zeros((2, self.periods, len(self.pair)))
        for is_held in self.folds(is_usable):
            solution, pairs = self.trained(is_usable & ~is_held, min_count)
            chosen = np.append(pairs, -1)[np.atleast_2d(solution.answer.pair)][:, self.steps.state_of_pair]
            tests = self.in_state(is_test := (chosen == self.pair) & is_held & is_free)
            weights += np.where(is_free & (tests > 0), is_test * free_share / np.maximum(tests, 1), self.share)
            losses = np.zeros((self.periods, len(self.counts)))
            losses[:, pairs] = np.nan_to_num(solution.flat().losses, posinf=0.0).reshape(self.periods, -1)
            untested += (tests == 0) * self.share * losses[:, self.pair]
        return self.estimate(weights / _FOLDS, untested.ravel() / _FOLDS)

    def estimate(self, weights: Floats, untested: Floats | float) -> _Estimate:
        """Of the chain that takes each row, in each period, with the probability `weights`."""
        steps = unrolled(self.steps, self.task.mdp.limits)
        live, owner = np.flatnonzero(~steps.terminal).astype(np.uint32), steps.state_of_pair
        by_state = sparse_rows(weights.ravel(), np.arange(weights.size), steps.first_pair, weights.size)[live]
        chain, always = mixed(steps, by_state, live), np.ones(len(live))
        found = self.task.policy_values(chain, always)
        if not math.isfinite(value := from_start(chain, found)):
            raise chain.place.error("unbounded-value", "on some of the log's rows, episodes never end")
        visits = np.nan_to_num(dp.occupancy(chain, always, criterion=self.task.criterion), posinf=0.0)[owner]
        errors = _temporal_differences(steps, found)
        flow = visits.reshape(weights.shape) * weights
        spread = max(np.mean(errors**2), self.steps.reward.var())
        hidden = spread * np.sum(flow.sum(axis=0) * (flow * self.in_state(weights**2)).sum(axis=0))
        influence = (flow * errors.reshape(weights.shape)).sum(axis=0)
        return _Estimate(value, influence, float(hidden), float(np.sum(visits * untested)))

    def margin(self, estimate: _Estimate, influence: Floats) -> float:
        """Half the width of a 95% interval. Rows of one episode may err together."""
        from scipy.special import stdtrit

        samples = influence if self.episode is None else np.bincount(self.episode, influence)
        variance = _SHARED_TRAINING * (max(samples @ samples, influence @ influence) + estimate.hidden_variance)
        return float(stdtrit(max(len(samples) - 1, 1), 0.975) * math.sqrt(variance) + estimate.untested)


def _temporal_differences(steps: Table, found: dp.Evaluation) -> Floats:
    """0 where values are infinite, since a chain with a finite value never comes there."""
    here = found.values if found.gain is None else found.values + found.gain
    with np.errstate(invalid="ignore"):
        errors = dp.action_values(steps, found.values) - here[steps.state_of_pair]
    return np.where(np.isfinite(errors), errors, 0.0)
