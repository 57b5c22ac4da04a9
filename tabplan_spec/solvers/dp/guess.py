"""Rough values and a policy that ends, for a model whose states are in order of their distance from a goal."""

from typing import NamedTuple

import numpy as np

from tabplan_spec.core.arrays import Floats, Indices, Integers, Mask, marked
from tabplan_spec.jit import kernel
from tabplan_spec.solvers.dp.ordering import nearest_first, reordered
from tabplan_spec.solvers.dp.rows import Rows, keeping

_MOST_OVERSHOOT = 0.1


class Guess(NamedTuple):
    values: Floats
    policy: Integers
    """Moves to an earlier state with some probability wherever it can, so it ends if any policy does."""
    overshoot: Floats
    """For `bellman.sweep`."""
    moves: Indices
    """How many moves it takes to end, always making for the earliest state."""


def first_guess(rows: Rows) -> Guess:
    """For states in order of nearness: the values if each move to a later state undid a move to an earlier one.

    That errs on the low side, as it should: sweeps raise low values quickly, but lower high ones a step at a time.
    """
    guess = Guess(
        np.zeros(rows.states), np.full(rows.states, -1), np.empty(len(rows.reward)), np.zeros(rows.states, np.uint32)
    )
    _guess(rows, guess)
    return guess


def routes(rows: Rows, pairs: Mask, targets: Mask) -> Integers:
    """A policy made of `pairs` that heads for `targets`; -1 where it has arrived, or cannot."""
    allowed = keeping(rows._replace(reward=np.full(len(pairs), -1.0), discount=1.0), pairs)
    order = nearest_first(allowed.rows, targets)
    near = reordered(allowed.rows, order, targets | ~marked(order, rows.states))
    return allowed.parent_policy(near.parent_policy(first_guess(near.rows).policy))


@kernel
def _guess(rows: Rows, guess: Guess) -> None:
    for state in range(len(guess.values)):
        best, surest, nearest = -np.inf, 0.0, np.int64(state)
        for pair in range(rows.first_pair[state], rows.first_pair[state + 1]):
            earlier, later, total = 0.0, 0.0, 0.0
            for outcome in range(rows.first_outcome[pair], rows.first_outcome[pair + 1]):
                successor, probability = rows.next_state[outcome], rows.probability[outcome]
                nearest = min(nearest, np.int64(successor))
                earlier += probability if successor < state else 0.0
                later += probability if successor > state else 0.0
                total += probability * guess.values[successor] if successor < state else 0.0
            leaving = 1 - rows.discount + rows.discount * earlier
            # Later states will change much as this one does, so a sweep may count on that: up to a point.
            damping = leaving + rows.discount * later - min(rows.discount * later, _MOST_OVERSHOOT * leaving)
            guess.overshoot[pair] = 1 / damping - 1 if earlier > 0 else 0.0
            drift = rows.discount * max(earlier - later, earlier / 4)
            ahead = drift * total / earlier if earlier > 0 else 0.0
            value = (rows.reward[pair] + ahead) / (1 - rows.discount + drift) if leaving > 0 else -np.inf
            if value > best or (value == best and earlier > surest):
                best, surest, guess.policy[state] = value, earlier, pair
        guess.moves[state] = guess.moves[nearest] + 1
        guess.values[state] = best if abs(best) < np.inf else 0.0
