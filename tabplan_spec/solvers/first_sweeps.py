"""The values after the first few sweeps from zero, as in figure 4.1 of Sutton and Barto.

These are the textbook's plain sweeps, for a class to follow. The solvers take short cuts, so theirs are not shown.
"""

import operator
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from tabplan_spec.core.arrays import Floats, Indices
from tabplan_spec.core.problems import Place
from tabplan_spec.jit import kernel
from tabplan_spec.mdp.tables import Table
from tabplan_spec.solvers.policies import may_reach_left_out

MOST_SWEEPS, MOST_SHOWN = 100_000, 50


class FirstSweeps(NamedTuple):
    table: Table
    """Under a horizon, the period is one of its variables."""
    in_place: bool
    values: dict[int, Floats]
    """[states] after each number of sweeps, in the user's own terms."""

    def by_name(self) -> dict[int, dict[str, float]]:
        names = list(self.table.states)[: self.table.own_state_count]
        return {count: dict(zip(names, values.tolist(), strict=True)) for count, values in self.values.items()}


def checked_counts(counts: Iterable[int]) -> list[int]:
    wanted = sorted(set(map(operator.index, counts)))
    if not 0 < len(wanted) <= MOST_SHOWN or wanted[0] < 0 or wanted[-1] > MOST_SWEEPS:
        message = f"up to {MOST_SHOWN} numbers of sweeps can be shown, each from 0 to {MOST_SWEEPS:,}"
        raise Place().error("out-of-range", message, "ask for a few, such as 1,2,10")
    return wanted


def first_sweeps(
    table: Table, counts: Iterable[int], policy: Floats | None, *, in_place: bool, is_average: bool
) -> FirstSweeps:
    """Of value iteration or, given each pair's probability as `policy`, of iterative policy evaluation.

    A value is nan where the policy may come to a state that it leaves out.
    """
    values, done, found = np.zeros(table.state_count), 0, {}
    arrays = table.first_pair, table.reward, table.first_outcome, table.next_state, table.probability
    discount, probabilities = 1.0 if is_average else table.discount, np.zeros(0) if policy is None else policy
    is_unknown = np.zeros(len(values), bool) if policy is None else may_reach_left_out(policy, table)
    for count in checked_counts(counts):
        for _ in range(count - done):
            _sweep(*arrays, discount, probabilities, values if in_place else values.copy(), values)
        found[count], done = table.shown_values(np.where(is_unknown, np.nan, values)) + 0.0, count
    return FirstSweeps(table, in_place, found)


@kernel
def _sweep(
    first_pair: Indices,
    reward: Floats,
    first_outcome: Indices,
    next_state: Indices,
    probability: Floats,
    discount: float,
    policy: Floats,
    old: Floats,
    new: Floats,
) -> None:
    """Equation 4.5 or, with an empty `policy`, equation 4.10."""
    for state in range(len(new)):
        best, mean = -np.inf, 0.0
        for pair in range(first_pair[state], first_pair[state + 1]):
            value = reward[pair]
            for outcome in range(first_outcome[pair], first_outcome[pair + 1]):
                value += discount * probability[outcome] * old[next_state[outcome]]
            best = max(best, value)
            mean += policy[pair] * value if len(policy) else 0.0
        new[state] = mean if len(policy) or first_pair[state] == first_pair[state + 1] else best
