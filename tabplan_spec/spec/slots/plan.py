"""The kinds of `plan`: background planning, with each kind's search control."""

from collections.abc import Iterator
from typing import Annotated, ClassVar, Literal

from tabplan_spec.spec.fields import Count, Expression, NonNegative
from tabplan_spec.spec.slots.part import (
    ACTION_VALUE_TABLE,
    Bonus,
    Capability,
    Lines,
    Need,
    Notation,
    Nothing,
    Part,
    StepSize,
    number,
)
from tabplan_spec.spec.unions import ByKind

RELATIVE_THRESHOLD = 1e-4


class Planning(Part):
    """What the background planners share."""

    update: Literal["sample", "expected"] = "sample"
    """`sample` moves a value towards one sampled outcome, by `step_size`. `expected` replaces it by the mean over all
    outcomes."""
    bonus: Bonus = 0.0
    """A bonus that is added to simulated rewards. A number is the kappa of Dyna-Q+'s kappa * sqrt(tau), and `{rule:
    ...}` is a formula of your own."""
    step_size: StepSize | None = None
    """The step size of planning's sample updates. By default it is the agent's `step_size`."""

    value_table: ClassVar[str] = ACTION_VALUE_TABLE
    needs_known_states: ClassVar[bool] = False
    """It picks states that the agent need not have been in."""

    def needs(self) -> Iterator[Need]:
        yield Need(Capability.TABLE)
        yield Need(Capability.MODEL, "planning needs a model")
        if self.kind != "uniform":
            yield Need(Capability.MODEL_OF_PAIRS, f"`{self.kind}` chooses the pair to update", remedy="use `uniform`")
        elif self.update == "expected":
            reason = "an expected update needs every outcome of an action"
            yield Need(Capability.MODEL_OF_PAIRS, reason, "update", "use `update: sample`")
        if self.needs_known_states:
            reason = f"`{self.kind}` needs a model whose states are all known"
            yield Need(Capability.DISTRIBUTION_MODEL, reason, remedy="plan with `uniform` or `current`")
        elif self.update == "expected":
            reason = "an expected update needs every outcome of an action"
            yield Need(Capability.DISTRIBUTION_MODEL, reason, "update", "use `update: sample`")

    def provides(self) -> Capability:
        return Capability.ACTION_VALUES

    def update_lines(self, notation: Notation) -> Lines:
        reward = notation.reward.lower()
        target = f"{reward}{notation.bonus(self.bonus, 's,a')} + {notation.gamma} {notation.best}_a′ Q(s′,a′)"
        if self.update == "expected":
            yield 1, f"Q(s,a) ← Σ p(s′,{reward}|s,a) [{target}], over Model(s,a)"
        else:
            if not notation.replays:
                yield 1, f"({reward}, s′) ← a sample of Model(s,a)"
            alpha = notation.alpha if self.step_size is None else number(self.step_size)
            yield 1, f"Q(s,a) ← Q(s,a) + {alpha} [{target} − Q(s,a)]"


class Budgeted(Planning):
    """A planner that makes a set number of updates after each real step."""

    steps: Count = 10
    """The number of updates for each real step."""


def _repeat(steps: int) -> str:
    return "Once" if steps == 1 else f"Repeat {steps} times"


class Uniform(Budgeted):
    """Pick a random state in which the agent has acted, and update a random action of its model (section 8.2)."""

    kind: Literal["uniform"] = "uniform"
    """Update pairs at random, as Dyna-Q does."""

    def pseudocode(self, notation: Notation) -> Lines:
        yield 0, f"{_repeat(notation.updates or self.steps)}:"
        if notation.replays:
            yield 1, f"(s, a, {notation.reward.lower()}, s′) ← a random transition of Model"
        else:
            yield 1, f"s ← a random state{'' if notation.updates else ' in which the agent has acted'}"
            yield 1, "a ← a random action that Model has for s"
        yield from self.update_lines(notation)


class Prioritized(Budgeted):
    """Update the pair with the largest error, then queue the pairs that lead to its state (section 8.4)."""

    kind: Literal["prioritized"] = "prioritized"
    """Prioritized sweeping."""
    threshold: NonNegative | None = None
    """The book's theta: a pair is queued only if its error is above this. By default, it is 0.0001 of the smallest gap
    between two of the MDP's rewards."""
    priority: Expression = "error"
    """The order of the queue, highest first: an expression over `error`, `tau`, `tries`, `t` and the parameters."""

    needs_known_states: ClassVar[bool] = True

    @property
    def _priority_text(self) -> str:
        return "error" if self.priority == "error" else number(self.priority)

    def setup(self, notation: Notation) -> Lines:
        yield 0, f"Queue ← {f'every pair, by its {self._priority_text}' if notation.model_is_given else 'empty'}"

    def pseudocode(self, notation: Notation) -> Lines:
        default = f"{number(RELATIVE_THRESHOLD)} of the least gap between rewards"
        threshold = default if self.threshold is None else number(self.threshold)
        if not notation.updates:
            priority = "it" if self.priority == "error" else self._priority_text
            yield 0, f"If the expected error of Q(S,A) is above {threshold}: queue (S,A) by {priority}"
            if notation.learns_directly:
                yield 0, "Likewise for each pair that leads to S"
        yield 0, f"{_repeat(notation.updates or self.steps)}, while Queue is not empty:"
        yield 1, f"(s,a) ← the pair with the largest {self._priority_text}, taken from Queue"
        yield from self.update_lines(notation)
        pairs = "(s,a) and each pair" if notation.updates and self.update == "sample" else "each pair"
        yield 1, f"Queue {pairs} that leads to s, if its expected error is above {threshold}"


class Trajectory(Budgeted):
    """Update pairs along simulated episodes that follow the agent's own policy (section 8.6)."""

    kind: Literal["trajectory"] = "trajectory"
    """Trajectory sampling."""

    needs_known_states: ClassVar[bool] = True

    def needs(self) -> Iterator[Need]:
        yield from super().needs()
        reason = "`trajectory` follows the agent's policy in simulation"
        yield Need(Capability.SIMULATED_CHOICE, reason, remedy="use another `plan`")

    def pseudocode(self, notation: Notation) -> Lines:
        yield 0, f"{_repeat(notation.updates or self.steps)}:"
        yield 1, "s ← where the simulated episode stands, or the start if it is over"
        yield 1, "a ← the agent's own choice in s, among the actions that Model has"
        yield from self.update_lines(notation)
        yield 1, "Move the simulated episode on to a state drawn from Model(s,a)"


class Sweep(Budgeted):
    """Update every state-action pair in the model, in turn."""

    kind: Literal["sweep"] = "sweep"
    """Cycle through the pairs."""

    needs_known_states: ClassVar[bool] = True

    def pseudocode(self, notation: Notation) -> Lines:
        yield 0, f"{_repeat(notation.updates or self.steps)}:"
        yield 1, "(s,a) ← the next pair of Model, in turn"
        yield from self.update_lines(notation)


class Current(Planning):
    """Update the actions of the current state, before acting (section 8.7)."""

    kind: Literal["current"] = "current"
    """Update where the agent stands, as RTDP does."""
    steps: Count | None = None
    """The number of updates before each real step. By default, one for each of the state's actions."""

    def pseudocode(self, notation: Notation) -> Lines:
        if self.steps:
            yield 0, f"{_repeat(self.steps)}, with s = S and a its next action in turn:"
        else:
            yield 0, "With s = S, for each action a:"
        yield from self.update_lines(notation)


Plan = Annotated[Nothing | Uniform | Prioritized | Trajectory | Sweep | Current, ByKind()]
