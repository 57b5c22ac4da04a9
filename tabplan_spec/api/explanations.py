"""`trace` and `explain`: what an agent does, as data and as text."""

from collections.abc import Sequence
from typing import Any

from tabplan_spec.interpreter import pseudocode
from tabplan_spec.interpreter.checks.compatibility import chosen_label
from tabplan_spec.interpreter.checks.loading import SpecSource, as_spec
from tabplan_spec.spec import Spec


def trace(
    source: Spec | SpecSource,
    label: str | None = None,
    *,
    steps: int | None = None,
    actions: Sequence[str] = (),
    run: int = 0,
    planning: bool = False,
) -> list[dict[str, Any]]:
    """The first steps of one run, each as `tabplan trace --json` gives it.

    `actions` are taken first, in place of the agent's choices. By default there is a step for each, or 10.
    With `planning`, each step lists its planning `updates`.
    """
    from tabplan_spec.api import traces  # which needs Numba, as `explain` does not

    if run < 0 or (steps is not None and steps < 1):
        raise ValueError(f"`steps` counts from 1 and `run` from 0, and they are {steps} and {run}")
    written = actions if isinstance(actions, str) else "".join(f"{action};" for action in actions)
    _, traced = traces.trace(as_spec(source), label, steps=steps, actions=written, run=run, planning=planning)
    return [step.as_data() for step in traced]


def explain(source: Spec | SpecSource, label: str | None = None) -> str:
    """An agent as textbook pseudocode, with its own numbers."""
    spec = as_spec(source)
    lines = pseudocode.pseudocode(spec, chosen_label(spec, label))
    return "\n".join("  " * line.depth + line.text for line in lines)
