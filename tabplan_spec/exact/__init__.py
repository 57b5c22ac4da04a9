"""Exact answers in the user's own terms: `solve` for the best policy, `evaluate` for a given one."""

from tabplan_spec.exact.evaluation import Evaluation, evaluate
from tabplan_spec.exact.solution import Solution, solve

__all__ = ["Evaluation", "Solution", "evaluate", "solve"]
