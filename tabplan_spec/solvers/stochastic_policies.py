"""A solution whose policy may choose at random. A policy is the probability of each pair, by period under a horizon."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from tabplan_spec.core.arrays import Floats, Integers
from tabplan_spec.core.limits import Limits
from tabplan_spec.mdp.tables import Table
from tabplan_spec.mdp.tables.reshaping import unrolled
from tabplan_spec.solvers import dp
from tabplan_spec.solvers.dp.optimal import Criterion
from tabplan_spec.solvers.flat_answer import FlatAnswer
from tabplan_spec.solvers.solution import Key, Policy, Solution, find


@dataclass(frozen=True, eq=False, repr=False)
class StochasticSolution(Solution):
    """`answer` has the values of the policy, and its main pair in each state."""

    probability: Floats

    @cached_property
    def policy(self) -> Policy:
        return _StochasticPolicy(self.table, self.answer.pair, self.probability) if self._is_random else super().policy

    @property
    def policy_probabilities(self) -> Floats:
        return self.probability

    @property
    def notes(self) -> list[str]:
        remark = "Where the policy is random, its table or chart has only the main action; policy.csv has all."
        return [*super().notes, remark] if self._is_random else super().notes

    def flat(self, periods: range | None = None) -> FlatAnswer:
        if not self._is_random:
            return super().flat(periods)
        probability = self.probability if self.table.horizon is None or not periods else self.probability[periods]
        return replace(super().flat(periods), probability=probability.ravel())

    @cached_property
    def _is_random(self) -> bool:
        return bool(((self.probability > 0) & (self.probability < 1)).any())


class _StochasticPolicy(Policy):
    """Where it chooses at random, it answers with the probability of each action, by the action's name."""

    def __init__(self, table: Table, pair: Integers, probability: Floats) -> None:
        super().__init__(table, pair)
        self._probability = np.atleast_2d(probability)

    def __getitem__(self, key: Key) -> Any:
        period, state = find(self._table, key)
        probability, table = self._probability[period], self._table
        taken = {table.action_name(pair): float(probability[pair]) for pair in table.pairs(state) if probability[pair]}
        return taken if len(taken) > 1 else super().__getitem__(key)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        raise ValueError(
            "this policy chooses at random, so it cannot be an array of actions; see `Solution.action_frame()`"
        )


def likeliest_first(pairs: range, probability: Floats) -> list[int]:
    """Those of a state's pairs that the policy takes."""
    return sorted((pair for pair in pairs if probability[pair]), key=lambda pair: -probability[pair])


def within_states(operation: np.ufunc, table: Table, amounts: NDArray[Any]) -> NDArray[Any]:
    """For each pair, the sum or the largest, say, of the amounts of all the pairs in its state."""
    live = ~table.terminal
    reduced = operation.reduceat(amounts, table.first_pair[:-1][live], axis=-1)
    return np.repeat(reduced, np.diff(table.first_pair)[live], axis=-1)


def highest_pairs(table: Table, score: NDArray[Any]) -> Integers:
    """In each state, the first pair with the highest score; -1 in a terminal state."""
    highest = np.where(score == within_states(np.maximum, table, score), np.arange(table.pair_count), table.pair_count)
    pair, live = np.full((*score.shape[:-1], table.state_count), -1), ~table.terminal
    pair[..., live] = np.minimum.reduceat(highest, table.first_pair[:-1][live], axis=-1)
    return pair


def state_visits_by_pair(table: Table, probability: Floats, criterion: Criterion, limits: Limits) -> Floats:
    """For each pair, and in each period, how often the policy comes to its state, as `dp.occupancy` counts that."""
    table = unrolled(table, limits)
    visits = dp.occupancy(table, probability.ravel(), criterion=criterion)
    return visits[table.state_of_pair].reshape(probability.shape)
