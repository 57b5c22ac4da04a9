"""Dynamic programming with proved error bounds. All values are rewards: `Table.shown` turns them into costs."""

from tabplan_spec.solvers.dp.methods import METHODS
from tabplan_spec.solvers.dp.optimal import Answer, action_values, expected_next, optimum
from tabplan_spec.solvers.dp.policy_evaluation import (
    Evaluation,
    occupancy,
    pair_probabilities,
    pair_visits,
    policy_values,
)

__all__ = [
    "METHODS",
    "Answer",
    "Evaluation",
    "action_values",
    "expected_next",
    "occupancy",
    "optimum",
    "pair_probabilities",
    "pair_visits",
    "policy_values",
]
