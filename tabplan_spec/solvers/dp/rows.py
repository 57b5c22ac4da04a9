"""An MDP's sparse transition and reward arrays, and MDPs derived by dropping, merging or reordering states."""

from typing import NamedTuple, Self

import numpy as np

from tabplan_spec.core.arrays import Floats, Indices, Integers, Mask, owners, run_starts
from tabplan_spec.jit import inline, kernel, unsigned
from tabplan_spec.mdp.tables import Table

EPSILON = 2.0**-52
STOP = -1
"""In place of a pair: go straight to the last state."""


class Rows(NamedTuple):
    """The fields of `Table` that values depend on."""

    first_pair: Indices
    first_outcome: Indices
    next_state: Indices
    probability: Floats
    reward: Floats
    discount: float

    @classmethod
    def of(cls, table: Table) -> Self:
        arrays = (table.first_pair, table.first_outcome, table.next_state, table.probability, table.reward)
        return cls(*arrays, float(table.discount))

    @property
    def states(self) -> int:
        return len(self.first_pair) - 1

    @property
    def terminal(self) -> Mask:
        return np.asarray(self.first_pair[1:] == self.first_pair[:-1])

    @property
    def owner(self) -> Indices:
        return owners(self.first_pair)

    @property
    def any_policy(self) -> Integers:
        return np.where(self.terminal, -1, self.first_pair[:-1].astype(np.int64))

    def with_reward(self, reward: Floats) -> Self:
        return self._replace(reward=reward)

    def best_of(self, amounts: Floats) -> Floats:
        """For each state, the largest of its pairs' amounts; 0 on terminal states."""
        best, live = np.zeros(self.states), ~self.terminal
        best[live] = np.maximum.reduceat(amounts, self.first_pair[:-1][live])
        return best


@inline
def pairs_of(rows: Rows, state: int) -> range:
    return range(unsigned(rows.first_pair[state]), unsigned(rows.first_pair[state + unsigned(1)]))


@inline
def outcomes_of(rows: Rows, pair: int) -> range:
    return range(unsigned(rows.first_outcome[pair]), unsigned(rows.first_outcome[pair + unsigned(1)]))


@inline
def moves_of(rows: Rows, state: int) -> range:
    """The outcomes of all its pairs."""
    first, last = rows.first_pair[state], rows.first_pair[state + unsigned(1)]
    return range(unsigned(rows.first_outcome[first]), unsigned(rows.first_outcome[last]))


class Derived(NamedTuple):
    """A model made from a parent by dropping, merging or reordering its states and pairs."""

    rows: Rows
    image: Integers
    """For each state of the parent, the state that stands for it here; -1 if none does."""
    origin: Integers
    """For each pair here, the parent's pair, or STOP."""

    def parent_values(self, values: Floats) -> Floats:
        """Values for the parent. A state that was dropped is a dead end."""
        return np.append(values, -np.inf)[self.image]

    def parent_policy(self, policy: Integers) -> Integers:
        """For each state of the parent, the parent's pair that was chosen for it; -1 if none was."""
        return np.asarray(np.append(self.origin, -1)[np.append(policy, -1)[self.image]])


def absorbing_states(rows: Rows) -> Mask:
    """States that are terminal, or as good as: all their actions stay put and pay nothing."""
    absorbing = np.empty(rows.states, bool)
    _mark_absorbing(rows, absorbing)
    return absorbing


def derive(rows: Rows, image: Integers, pairs: Integers, first_pair: Indices) -> Derived:
    """The model whose states own `pairs`, in that order, with successors renamed by `image`. STOP pays nothing."""
    first_outcome, reward = np.empty(len(pairs) + 1, np.uint32), np.empty(len(pairs))
    outcomes = _lay_out(rows, pairs, first_outcome, reward)
    made = Rows(first_pair, first_outcome, np.empty(outcomes, np.uint32), np.empty(outcomes), reward, rows.discount)
    _copy_outcomes(rows, image, pairs, made)
    return Derived(made, image, pairs)


def keeping(rows: Rows, pairs: Mask, states: Mask | None = None) -> Derived:
    """The model with only these pairs, and only these states, which must hold all that the pairs touch."""
    kept = np.flatnonzero(pairs)
    if len(kept) == len(pairs) and (states is None or states.all()):
        return Derived(rows, np.arange(rows.states), kept)
    first_pair = run_starts(pairs)[rows.first_pair]  # type: ignore[arg-type]
    if states is None:
        return derive(rows, np.arange(rows.states), kept, first_pair)
    return derive(rows, np.where(states, np.cumsum(states) - 1, -1), kept, first_pair[np.append(states, True)])


def following(rows: Rows, policy: Integers) -> Rows:
    """The Markov chain of a policy."""
    live = policy >= 0
    return derive(rows, np.arange(rows.states), policy[live], run_starts(live)).rows  # type: ignore[arg-type]


@kernel
def _lay_out(rows: Rows, pairs: Integers, first_outcome: Indices, reward: Floats) -> int:
    count = np.int64(0)
    for new, pair in enumerate(pairs):
        first_outcome[new] = count
        count += 1 if pair == STOP else np.int64(rows.first_outcome[pair + 1] - rows.first_outcome[pair])
        reward[new] = 0.0 if pair == STOP else rows.reward[pair]
    first_outcome[len(pairs)] = count
    return int(count)


@kernel
def _copy_outcomes(rows: Rows, image: Integers, pairs: Integers, made: Rows) -> None:
    for new, pair in enumerate(pairs):
        to = unsigned(made.first_outcome[new])
        if pair == STOP:
            made.next_state[to], made.probability[to] = len(made.first_pair) - 2, 1.0
            continue
        for outcome in range(rows.first_outcome[pair], rows.first_outcome[pair + 1]):
            made.next_state[to] = image[rows.next_state[outcome]]
            made.probability[to] = rows.probability[outcome]
            to += unsigned(1)


@kernel
def _mark_absorbing(rows: Rows, absorbing: Mask) -> None:
    for state in range(len(absorbing)):
        pair, last_pair = rows.first_pair[state], rows.first_pair[state + 1]
        outcome, last = np.int64(rows.first_outcome[pair]), rows.first_outcome[last_pair]
        while outcome < last and rows.next_state[outcome] == state:
            outcome += 1
        absorbing[state] = outcome == last
        if outcome == last:
            for reward in rows.reward[pair:last_pair]:
                absorbing[state] &= reward == 0
