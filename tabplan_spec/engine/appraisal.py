"""A log for the loop that adds up discounted totals, to estimate the value of the start."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from tabplan_spec.compiled import part
from tabplan_spec.engine.memory import Counts
from tabplan_spec.engine.protocols import Step
from tabplan_spec.tables import Floats

if TYPE_CHECKING:
    from tabplan_spec.engine.agent import Agent


@part
class Appraisal(NamedTuple):
    """It stands in for a `Log` of one run."""

    seed: int
    first_run: int
    checkpoints: Counts
    measures: Floats
    """[1, measures]: those of the step in hand."""
    discount: float
    first_episode: int
    totals: Floats
    """[episodes, 1 + measures]"""
    weights: Floats
    """[episodes]: the discount so far; 0 once the episode has ended, so that what is left was cut."""
    largest: Floats
    """[1]: the size of the largest reward."""

    def add_step(self, row: int, episode: int, step: Step) -> None:
        index = episode - self.first_episode
        totals, weight = self.totals[index], self.weights[index]
        totals[0] += weight * step.reward
        for each in range(self.measures.shape[1]):
            totals[1 + each] += weight * self.measures[0, each]
            self.measures[0, each] = 0.0
        self.weights[index] = weight * self.discount if not step.ended else 0.0
        self.largest[0] = max(self.largest[0], abs(step.reward))

    def add_checkpoint(self, row: int, checkpoint: int, agent: Agent) -> None:
        pass
