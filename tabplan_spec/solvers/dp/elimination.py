"""Small chains, solved by taking out one state at a time (Grassmann, Taksar and Heyman, 1985).

No probability is ever subtracted from another, so the result is accurate however rare the way out is.
"""

import numpy as np

from tabplan_spec.core.arrays import Floats
from tabplan_spec.jit import inline, kernel, unsigned
from tabplan_spec.solvers.dp.rows import EPSILON, Rows

MOST_STATES = 200
_UNDERFLOW = 1e-140


def eliminate(rows: Rows, policy: Floats, must_end: bool = False) -> tuple[Floats, float]:
    """The values of a policy, given as the probability of each pair, and a bound on their error."""
    values, bounds = eliminate_each(rows, policy[None], must_end)
    return values[0], float(bounds[0])


def eliminate_each(rows: Rows, policies: Floats, must_end: bool) -> tuple[Floats, Floats]:
    """As `eliminate`, with a row for each policy."""
    states, count = rows.states, len(policies)
    matrix, values, bounds = np.empty((states + 1, states + 3)), np.empty((count, states)), np.empty(count)
    _eliminate_each(rows, policies, matrix, values, bounds, must_end)
    return values, bounds


@inline
def endless_total(gain: float, error: float, must_end: bool) -> float:
    """The total of staying for ever in states that pay `gain` on average, give or take `error` if they pay at all."""
    if must_end or gain < -error:
        return -np.inf
    if gain > error:
        return np.inf
    return 0.0 if error == 0 else np.nan


@kernel
def _eliminate_each(
    rows: Rows, policies: Floats, matrix: Floats, values: Floats, bounds: Floats, must_end: bool
) -> None:
    for each in range(len(policies)):
        for row in range(matrix.shape[0]):
            for column in range(unsigned(matrix.shape[1])):
                matrix[unsigned(row), column] = 0.0
        bounds[each] = _eliminate(rows, policies[each], matrix, values[each], must_end)


@inline
def _eliminate(rows: Rows, policy: Floats, matrix: Floats, values: Floats, must_end: bool) -> float:
    """A state's row of `matrix` holds its moves, its probability of ending, its reward and the size of its reward."""
    states = len(values)
    roundings = _write_chain(rows, policy, matrix)
    for state in range(states):
        row = matrix[state]
        if _leaving(row, state, states) == 0:
            # This is the last state of a closed class, and its row holds the rewards of one return to it.
            error = min(2 * EPSILON * roundings, 1e-6) * row[states + 2]
            row[states], row[states + 1], row[states + 2] = 1.0, endless_total(row[states + 1], error, must_end), 0.0
        roundings += _take_out(matrix, state, states)
    sizes, largest = matrix[states], 0.0
    for state in range(states - 1, -1, -1):
        row = matrix[state]
        value, size = row[states + 1], row[states + 2]
        for later in range(state + 1, states):
            if row[later] > 0:
                value += row[later] * values[later]
                size += row[later] * sizes[later]
        values[state], sizes[state] = value, size
        largest = max(largest, size) if abs(value) < np.inf or size == np.inf else largest
    # A relative change in one state's row moves each value by at most twice that share of its sum of reward sizes.
    # The discount's own rounding is such a change to the probability of ending.
    share = 2 * EPSILON * roundings + (EPSILON / 4 / (1 - rows.discount) if rows.discount < 1 else 0.0)
    return share * largest if share < 0.01 else np.inf


@inline
def _write_chain(rows: Rows, policy: Floats, matrix: Floats) -> float:
    states, roundings = len(matrix) - 1, 0.0
    for state in range(states):
        row, acts = matrix[state], False
        for pair in range(rows.first_pair[state], rows.first_pair[state + 1]):
            if policy[pair] > 0:
                acts = True
                for outcome in range(rows.first_outcome[pair], rows.first_outcome[pair + 1]):
                    row[rows.next_state[outcome]] += rows.discount * policy[pair] * rows.probability[outcome]
                    roundings += 2
                row[states + 1] += policy[pair] * rows.reward[pair]
                row[states + 2] += policy[pair] * abs(rows.reward[pair])
        row[states] = 1 - rows.discount if acts else 1.0
    return roundings


@inline
def _leaving(row: Floats, state: int, states: int) -> float:
    total = 0.0
    for probability in row[state + 1 : states + 1]:
        total += probability
    return total


@inline
def _take_out(matrix: Floats, state: int, states: int) -> float:
    """Send every move into `state` on to where it leads next. Returns how many roundings that took, row by row."""
    row, roundings = matrix[state], 2.0
    leaving = _leaving(row, state, states)
    for column in range(state + 1, states + 3):
        row[column] /= leaving
        if column <= states and row[column] > 0:
            roundings += np.inf if row[column] < _UNDERFLOW else 2.0
    for later in range(state + 1, states):
        other, weight = matrix[later], matrix[later, state]
        if weight > 0:
            roundings += np.inf if weight < _UNDERFLOW else 2.0
            for column in range(unsigned(state + 1), unsigned(states + 3)):
                other[column] += weight * row[column]
    return roundings
