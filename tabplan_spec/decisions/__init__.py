"""What an agent would do and why, and what it is worth where only simulation can tell."""

from tabplan_spec.decisions.deciding import decide
from tabplan_spec.decisions.decision import Decision, Move
from tabplan_spec.decisions.estimating import Estimate, estimate

__all__ = ["Decision", "Estimate", "Move", "decide", "estimate"]
