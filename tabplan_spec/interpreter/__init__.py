"""From a checked agent and an MDP to engine parts, and the Python that drives them. Only this knows both sides."""

from tabplan_spec.interpreter.assembly import Assembly
from tabplan_spec.interpreter.parts import Recipe
from tabplan_spec.interpreter.runner import Batch, Runner
from tabplan_spec.interpreter.stage import Stage
from tabplan_spec.interpreter.staging import stages_for

__all__ = ["Assembly", "Batch", "Recipe", "Runner", "Stage", "stages_for"]
