"""An experiment as arms, each one agent at one point of the sweep, and an arm as chunks of runs."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from tabplan_spec.interpreter.checks.compatibility import chosen_label
from tabplan_spec.mdp import Mdp
from tabplan_spec.spec import Spec, slots
from tabplan_spec.spec.agents import AgentSpec
from tabplan_spec.spec.jobs import Unit

Point = tuple[dict[str, Any], Spec]

_CHUNK_WORK = 12_000_000
"""Updates in a chunk: some hundredths of a second, beside which handing it out and storing it cost little."""
_UPDATES_TO_A_STEP, _STEPS_IN_AN_EPISODE = 4, 30
"""Guesses. A bad one makes chunks longer or shorter, and no result wrong."""
_FEW_CHUNKS, _MANY_CHUNKS = 16, 256
_CHUNK_CELLS = 1_000_000
"""Runs times episodes: what a worker holds at once."""


@dataclass(frozen=True, kw_only=True)
class Arm:
    """One agent at one point of the sweep."""

    index: int
    agent: str
    settings: dict[str, Any]
    name: str
    """For a legend: the agent's label, with the settings."""
    point: int
    world: int
    """Arms of one world have the same MDP, run length and random numbers, so they can be compared run by run."""
    runs: int
    seed: int
    unit: Unit
    length: int
    changes: list[int]
    """The real steps after which the MDP changes."""
    costs: bool
    """Every reward and value of this arm is a cost."""
    measures: list[str]
    is_passive: bool = False
    """What it learns does not change how it acts, so its rewards say nothing of it."""
    ranked_by: str | None = None
    """The quantity that ranks the arms of its world. A stored folder may have it only in its tables."""

    def meets_a_change(self, real_steps: float) -> bool:
        return bool(self.changes and real_steps >= self.changes[0])


def chosen_labels(spec: Spec, wanted: str | Sequence[str] | None) -> list[str]:
    """The labels of the agents to run, in the spec's order."""
    if not spec.agents:
        chosen_label(spec, None)  # which says how to add one
    labels = [wanted] if isinstance(wanted, str) else wanted or list(spec.agents)
    chosen = {chosen_label(spec, label) for label in labels}
    return [label for label in spec.agents if label in chosen]


def is_passive(agent: AgentSpec) -> bool:
    act = agent.act
    follows_a_policy = isinstance(act, slots.Random) or (isinstance(act, slots.Fixed) and act.policy != "greedy")
    return agent.keeps_values and follows_a_policy


def settings_text(settings: dict[str, Any]) -> str:
    return ", ".join(f"{name}={as_text(value)}" for name, value in settings.items())


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def worlds_of(points: Sequence[Point]) -> list[int]:
    """A number for each point, shared by those that differ only in their agents."""
    if len(points) == 1:
        return [0]
    numbers: dict[str, int] = {}
    return [numbers.setdefault(repr(list(_all_but_agents(spec))), len(numbers)) for _, spec in points]


def _all_but_agents(spec: Spec) -> Iterator[Any]:
    yield spec.experiment, spec.solve
    for at_step, phase in spec.phases():
        written = repr(phase.mdp.model_copy(update={"changes": []}))
        yield at_step, written
        if phase.mdp.reads_parameters:
            words = set(re.findall(r"\w+", written))
            yield {name: value for name, value in phase.parameters.items() if name in words}


def chunks_of(spec: Spec, label: str) -> list[range]:
    """The arm's runs, cut up. Sums are rounded chunk by chunk, so the cuts depend on the spec alone."""
    agent, experiment = spec.agents[label], spec.experiment
    (unit, length), runs = experiment.length, experiment.runs
    work = length * (1 if unit == "updates" else _UPDATES_TO_A_STEP + (getattr(agent.plan, "steps", 0) or 0))
    size = max(_CHUNK_WORK // (work * (_STEPS_IN_AN_EPISODE if unit == "episodes" else 1)), runs // _MANY_CHUNKS)
    may_cost_more = (
        unit != "steps"
        or isinstance(agent.act, slots.LookAhead)
        or getattr(agent.plan, "update", "sample") != "sample"
        or set(experiment.curves) - {"cumulative_reward"}
        or Mdp.from_spec(spec).may_be_slow
    )
    if may_cost_more:
        size = min(size, runs // _FEW_CHUNKS)
    size = max(1, min(size, _CHUNK_CELLS // (length if unit == "episodes" else 1_000), 10_000))
    return [range(first, min(first + size, runs)) for first in range(0, runs, size)]
