"""Dynamics that are learned from real steps: the last outcome of each pair, or the frequencies of all.

They keep lists that are linked through arrays. A link is an index plus one, so that zeroed memory is an empty list and
a link less one is a cursor.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tabplan_spec.core.arrays import Floats, Indices
from tabplan_spec.engine.memory import Counts, counter
from tabplan_spec.engine.protocols import NONE
from tabplan_spec.jit import part, signed, unsigned
from tabplan_spec.jit.rng import Rng

LAST = np.dtype([("reward", "f8"), ("next_state", "u4"), ("ended", "?"), ("stored", "?")], align=True)
NEIGHBOURS = np.dtype([("before", "u4"), ("after", "u4")], align=True)
Listed = tuple[NDArray[Any], NDArray[Any], Floats, Floats]
"""Each outcome's pair, next state, probability and reward, in order of pair."""


@part
class LastOutcome(NamedTuple):
    """The model of the Dyna-Q box: each pair does what it did last time."""

    last: NDArray[Any]
    """[pairs] of LAST."""
    first_into: Indices
    """[states]: the head of the list of pairs that lead there."""
    neighbours: NDArray[Any]
    """[pairs] of NEIGHBOURS in that list."""

    @classmethod
    def empty(cls, states: int, pairs: int) -> LastOutcome:
        return cls(np.zeros(pairs, LAST), np.zeros(states, np.uint32), np.zeros(pairs, NEIGHBOURS))

    def store(self, pair: int, reward: float, next_state: int, ended: bool, afresh: bool) -> None:
        last = self.last[pair]
        if not last.stored or last.next_state != next_state:
            if last.stored:
                self.unlink(pair, signed(last.next_state))
            self.link(pair, next_state)
        last.reward, last.next_state, last.ended, last.stored = reward, next_state, ended, True

    def take_over(self, pair: int, other: LastOutcome) -> None:
        last = other.last[pair]
        self.store(pair, last.reward, signed(last.next_state), last.ended, True)

    def link(self, pair: int, state: int) -> None:
        head = self.first_into[state]
        self.neighbours[pair].before, self.neighbours[pair].after = 0, head
        if head:
            self.neighbours[head - 1].before = pair + 1
        self.first_into[state] = pair + 1

    def unlink(self, pair: int, state: int) -> None:
        before, after = self.neighbours[pair].before, self.neighbours[pair].after
        if before:
            self.neighbours[before - 1].after = after
        else:
            self.first_into[state] = after
        if after:
            self.neighbours[after - 1].before = before

    def outcome_count(self) -> int:
        """How many outcomes take up capacity: none, since each pair has a place of its own."""
        return 0

    def can_store(self, outcomes: int) -> bool:
        return True

    def sample(self, state: int, pair: int, rng: Rng) -> tuple[float, int, bool]:
        last = self.last[unsigned(pair)]
        return last.reward, signed(last.next_state), last.ended

    def first_outcome(self, state: int, pair: int) -> int:
        return pair

    def outcome(self, state: int, pair: int, cursor: int) -> tuple[float, float, int, int]:
        last = self.last[unsigned(pair)]
        return 1.0, last.reward, signed(last.next_state), NONE

    def first_predecessor(self, state: int) -> int:
        return signed(self.first_into[state]) - 1

    def predecessor(self, state: int, cursor: int) -> tuple[int, int]:
        return cursor, signed(self.neighbours[cursor].after) - 1

    def listed(self) -> Listed:
        pair = np.flatnonzero(self.last["stored"])
        return pair, self.last["next_state"][pair], np.ones(len(pair)), self.last["reward"][pair]


OBSERVED = np.dtype(
    [
        ("weight", "f8"),  # how often, less what has been forgotten
        ("reward", "f8"),  # the mean, by weight
        ("pair", "u4"),
        ("next_state", "u4"),
        ("next_of_pair", "u4"),  # the pair's next outcome
        ("next_into", "u4"),  # the next outcome that leads to the same state
        ("ended", "?"),
    ],
    align=True,
)


@part
class Frequencies(NamedTuple):
    """Each pair leads to its successors as often as it has, and pays the mean that it has paid for each."""

    retention: float
    """The share of a pair's weights that is kept each time it is tried."""
    observed: NDArray[Any]
    """OBSERVED outcomes, of which the first `used` are taken."""
    used: Counts
    first_of: Indices
    """[pairs]: the head of its list of outcomes."""
    total: Floats
    """[pairs]: their weight."""
    first_into: Indices
    """[states]: the head of the list of outcomes that lead there."""

    @classmethod
    def empty(cls, retention: float, states: int, pairs: int, capacity: int) -> Frequencies:
        by_pair = (np.zeros(pairs, np.uint32), np.zeros(pairs))
        return cls(retention, np.zeros(capacity, OBSERVED), counter(), *by_pair, np.zeros(states, np.uint32))

    def store(self, pair: int, reward: float, next_state: int, ended: bool, afresh: bool) -> None:
        if afresh:
            self.first_of[pair] = 0
        match, total = NONE, 1.0
        cursor = signed(self.first_of[pair]) - 1
        while cursor != NONE:
            entry = self.observed[cursor]
            entry.weight *= self.retention
            total += entry.weight
            match = cursor if entry.next_state == next_state else match
            cursor = signed(entry.next_of_pair) - 1
        entry = self.observed[self.add_outcome(pair, next_state, ended) if match == NONE else match]
        entry.weight += 1
        entry.reward += (reward - entry.reward) / entry.weight
        self.total[pair] = total

    def take_over(self, pair: int, counted: Frequencies) -> None:
        """Replace the pair's outcomes by those that `counted` has for it."""
        self.first_of[pair], self.total[pair] = 0, counted.total[pair]
        cursor = signed(counted.first_of[pair]) - 1
        while cursor != NONE:
            source = counted.observed[cursor]
            entry = self.observed[self.add_outcome(pair, signed(source.next_state), source.ended)]
            entry.weight, entry.reward = source.weight, source.reward
            cursor = signed(source.next_of_pair) - 1

    def add_outcome(self, pair: int, next_state: int, ended: bool) -> int:
        cursor = signed(self.used[0])
        entry = self.observed[cursor]
        entry.pair, entry.next_state, entry.ended = pair, next_state, ended
        entry.next_of_pair, entry.next_into = self.first_of[pair], self.first_into[next_state]
        self.first_of[pair] = self.first_into[next_state] = self.used[0] = cursor + 1
        return cursor

    def outcome_count(self) -> int:
        return signed(self.used[0])

    def can_store(self, outcomes: int) -> bool:
        return bool(self.used[0] + outcomes <= len(self.observed))

    def sample(self, state: int, pair: int, rng: Rng) -> tuple[float, int, bool]:
        entry = self.observed[unsigned(self.first_outcome(state, pair))]
        left = rng.uniform() * self.total[unsigned(pair)] - entry.weight
        while left >= 0 and entry.next_of_pair:
            entry = self.observed[unsigned(entry.next_of_pair - 1)]
            left -= entry.weight
        return entry.reward, signed(entry.next_state), entry.ended

    def first_outcome(self, state: int, pair: int) -> int:
        return signed(self.first_of[unsigned(pair)]) - 1

    def outcome(self, state: int, pair: int, cursor: int) -> tuple[float, float, int, int]:
        entry = self.observed[unsigned(cursor)]
        probability = entry.weight / self.total[unsigned(pair)]
        return probability, entry.reward, signed(entry.next_state), signed(entry.next_of_pair) - 1

    def first_predecessor(self, state: int) -> int:
        return signed(self.first_into[state]) - 1

    def predecessor(self, state: int, cursor: int) -> tuple[int, int]:
        return signed(self.observed[cursor].pair), signed(self.observed[cursor].next_into) - 1

    def listed(self) -> Listed:
        links, found = self.first_of[self.first_of > 0], []
        while len(links):
            found.append(self.observed[links - 1])
            links = found[-1]["next_of_pair"][found[-1]["next_of_pair"] > 0]
        rows = np.sort(np.concatenate(found), order=["pair", "next_state"])
        rows = rows[rows["weight"] > 0]
        return rows["pair"], rows["next_state"], rows["weight"] / self.total[rows["pair"]], rows["reward"]


LearnedDynamics = LastOutcome | Frequencies
