"""Dynamic programming with proved error bounds. All values are rewards: `Table.shown` turns them into costs."""

from tabplan_spec.solvers.fixed import Evaluation, chances, occupancy, policy_values
from tabplan_spec.solvers.methods import METHODS
from tabplan_spec.solvers.optimal import Answer, action_values, optimum

__all__ = ["METHODS", "Answer", "Evaluation", "action_values", "chances", "occupancy", "optimum", "policy_values"]
