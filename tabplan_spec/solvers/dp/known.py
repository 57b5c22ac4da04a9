"""What is known of each state's value, and the backup that solves a state which is a component by itself.

A group is one state, or a free end component. Its moves back to itself are divided out, and all rounding is taken
outwards, so each state gets bounds of its own.
"""

from typing import NamedTuple

import numpy as np

from tabplan_spec.core.arrays import Floats, Integers
from tabplan_spec.jit import inline, kernel, signed, unsigned
from tabplan_spec.solvers.dp.components import Partition
from tabplan_spec.solvers.dp.rows import EPSILON, Rows, outcomes_of, pairs_of

LOW, VALUE, HIGH = range(3)


class Known(NamedTuple):
    rows: Rows
    parts: Partition
    """The strong components."""
    values: Floats
    """[states, 3]: what `policy` is sure to earn, the value, and what no policy can beat."""
    policy: Integers
    must_end: bool
    reward_error: float


@kernel
def values_and_bounds(known: Floats, values: Floats, bounds: Floats) -> None:
    for state in range(unsigned(len(values))):
        value = values[state] = known[state, VALUE]
        distance = larger(known[state, HIGH] - value, value - known[state, LOW])
        bounds[state] = distance * (1 + 2 * EPSILON) if value > -np.inf else 0.0


@inline
def larger(first: float, second: float) -> float:
    """One instruction, where `max` takes several in order to look for NaN."""
    return second if second > first else first


@inline
def smaller(first: float, second: float) -> float:
    return second if second < first else first


@inline
def store(known: Known, state: int, low: float, value: float, high: float) -> None:
    known.values[state, LOW], known.values[state, VALUE], known.values[state, HIGH] = low, value, high


@inline
def on_leaving(known: Known, pair: int, state: int, alone: bool) -> tuple[float, float, float, float]:
    """The probability that a pair leaves its component, and the low, value and high of repeating it until it does.

    The discount counts as a way to leave. No probability is subtracted from 1, so a rare way out keeps its digits.
    """
    rows, label, low, value, high, size, leaving = known.rows, known.parts.label, 0.0, 0.0, 0.0, 0.0, 0.0
    first, last = rows.first_outcome[pair], rows.first_outcome[pair + unsigned(1)]
    if last == first + unsigned(1) and rows.discount == 1:  # a sure move, which needs no arithmetic if it is free
        after = rows.next_state[first]
        if after == state if alone else label[after] == label[state]:
            return 0.0, -np.inf, -np.inf, -np.inf
        if rows.reward[pair] == 0 and known.reward_error == 0:
            return 1.0, known.values[after, LOW], known.values[after, VALUE], known.values[after, HIGH]
    for outcome in outcomes_of(rows, pair):
        after, probability = rows.next_state[outcome], rows.probability[outcome]
        if after != state if alone else label[after] != label[state]:
            leaving += probability
            low += probability * known.values[after, LOW]
            value += probability * known.values[after, VALUE]
            high += probability * known.values[after, HIGH]
            size += probability * larger(-known.values[after, LOW], known.values[after, HIGH])
    reward, discount, roundings = rows.reward[pair], rows.discount, last - first + 4.0
    leaving = 1 - discount + discount * leaving
    if leaving == 0 or high == -np.inf:
        return leaving, -np.inf, -np.inf, -np.inf
    if discount < 1:  # a discount such as 0.999999 has no exact float, and the difference counts at every repeat
        roundings += 0.25 / leaving
    error = roundings * EPSILON * (abs(reward) + size) + known.reward_error
    low, value, high = reward + discount * low - error, reward + discount * value, reward + discount * high + error
    if leaving != 1:
        low, value, high = low / leaving, value / leaving, high / leaving
    return leaving, low, value, high if high - low < np.inf else np.inf


@inline
def back_up_single_state(known: Known, state: int) -> bool:
    """Back up a state that is a component by itself. False if it has a loop that gains, or its value overflows."""
    rows = known.rows
    first, last = rows.first_pair[state], rows.first_pair[state + unsigned(1)]
    best_low, best, best_high, chosen, staying = -np.inf, -np.inf, -np.inf, signed(first), -1
    for pair in pairs_of(rows, state):
        leaving, low, value, high = on_leaving(known, pair, state, True)
        if leaving == 0 and rows.reward[pair] > 0:
            return False
        if leaving == 0 and rows.reward[pair] == 0 and staying < 0 and not known.must_end:
            staying = signed(pair)
        best_high = larger(best_high, high)
        if value > best:
            best_low, best, chosen = low, value, signed(pair)
    if first == last or staying >= 0:
        best_high = max(best_high, 0.0)
        if best < 0:
            best_low, best, chosen = 0.0, 0.0, staying
    store(known, state, best_low, best, best_high)
    known.policy[state] = chosen
    return best_high < np.inf
