"""The kinds of `model`: an MDP that is given, one that is learned, or the latest transitions."""

from collections.abc import Callable, Iterator, Mapping
from pathlib import PurePath
from typing import Annotated, Any, Literal

from pydantic import ValidationInfo, field_validator

from tabplan_spec.spec.expressions import names_used
from tabplan_spec.spec.fields import PositiveCount, Probability, Text, scope_of
from tabplan_spec.spec.scalars import unspelt
from tabplan_spec.spec.slots.part import Capability, Lines, Need, Notation, Nothing, Part, number
from tabplan_spec.spec.unions import ByKind, Choose

_Keys = dict[str, Any]


class Given(Part):
    """The agent is given its model. By default that is the true MDP, and it changes whenever the true MDP does."""

    kind: Literal["given"] = "given"
    """Plan with the true MDP, or with a wrong one."""
    parameters: dict[str, Any] = {}
    """For a wrong model: the values that the agent believes some parameters to have. Each may be an expression over the
    true parameters."""
    mdp: Annotated[Text | _Keys, Choose(lambda value: _Keys if isinstance(value, Mapping) else Text)] | None = None
    """For a wrong model: the MDP that the agent believes in, which must use the same names for states and actions. Give
    the path of a spec or a model file, or write its keys here."""

    @field_validator("parameters")
    @classmethod
    def _evaluate(cls, parameters: dict[str, Any], info: ValidationInfo) -> dict[str, Any]:
        def is_expression(value: Any) -> bool:
            names = names_used(value) if isinstance(value, str) else None
            return bool(names) and all(name in scope.parameters for name in names or ())

        scope = scope_of(info)
        return {name: scope.evaluate(value) if is_expression(value) else value for name, value in parameters.items()}

    @property
    def is_true(self) -> bool:
        return self.mdp is None and not self.parameters

    def provides(self) -> Capability:
        return Capability.MODEL | Capability.MODEL_OF_PAIRS

    def setup(self, notation: Notation) -> Lines:
        source = "the true MDP" if self.is_true else "the MDP" if self.mdp is None else "another MDP"
        if isinstance(self.mdp, str):
            source = f"the MDP of {PurePath(self.mdp).name}"
        believed = ", ".join(f"{name} = {unspelt(value)}" for name, value in self.parameters.items())
        yield 0, f"Model ← {source} as it would be with {believed}" if believed else f"Model ← {source}"


class Replay(Part):
    """The latest real transitions themselves. `plan: uniform` draws one of them for each update."""

    kind: Literal["replay"] = "replay"
    """Keep the latest transitions, for experience replay."""
    capacity: PositiveCount = 1000
    """How many transitions are kept."""

    def needs(self) -> Iterator[Need]:
        yield Need(Capability.TABLE)

    def provides(self) -> Capability:
        return Capability.MODEL

    def setup(self, notation: Notation) -> Lines:
        yield 0, "Model ← empty"

    def pseudocode(self, notation: Notation) -> Lines:
        yield 0, f"Add (S, A, {notation.reward}, S′) to Model, and keep only the latest {self.capacity}"


class Learned(Part):
    """A model that is learned from real steps."""

    untried: Literal["skip", "stay", "optimistic"] = "skip"
    """What the model assumes about the untried actions of a visited state. `skip` leaves them out, `stay` has them stay
    put for no reward, and `optimistic` makes them as good as anything can be."""
    known_after: PositiveCount = 1
    """An action counts as untried in a state until it has been tried there this many times."""

    @property
    def retention(self) -> float:
        return 1.0

    def counts_outcomes(self, is_deterministic: Callable[[], bool]) -> bool:
        """Otherwise it keeps only the last outcome of each pair."""
        return False

    def needs(self) -> Iterator[Need]:
        yield Need(Capability.TABLE)
        if self.untried == "optimistic":
            yield Need(Capability.VALUE_BOUND, "`optimistic` needs a bound on values", "untried")

    def provides(self) -> Capability:
        return Capability.MODEL | Capability.MODEL_OF_PAIRS | Capability.DISTRIBUTION_MODEL

    def setup(self, notation: Notation) -> Lines:
        yield 0, "Model ← empty"

    def pseudocode(self, notation: Notation) -> Lines:
        if self.untried != "skip":
            supposed = "(0, S)" if self.untried == "stay" else "(the best conceivable value, the end)"
            yield 0, f"On the first visit to S: Model(S,a) ← {supposed} for each other action a"
        if self.retention < 1:
            yield 0, f"Multiply the counts of (S,A) by {number(self.retention)}"
        if self.counts_outcomes(notation.is_deterministic):
            yield 0, f"Count S′ as an outcome of Model(S,A), and add {notation.reward} to its mean"
        else:
            yield 0, f"Model(S,A) ← ({notation.reward}, S′)"
        if self.known_after > 1:
            yield 0, f"Until its try number {self.known_after}, Model treats (S,A) as untried all the same"


class LastOutcome(Learned):
    """Assume that each state-action pair does what it did last time. This suits a deterministic MDP."""

    kind: Literal["last-outcome"] = "last-outcome"
    """Remember the last outcome of each pair."""


class Counts(Learned):
    """Estimate the probability and the mean reward of each next state from what each state-action pair has done."""

    kind: Literal["counts"] = "counts"
    """Count the outcomes of each pair."""
    forgetting: Probability = 0.0
    """The share of a pair's counts that is dropped each time it is tried. Use it for a stochastic MDP that changes."""

    @property
    def retention(self) -> float:
        return 1 - self.forgetting

    def counts_outcomes(self, is_deterministic: Callable[[], bool]) -> bool:
        return True


class Auto(Learned):
    """`last-outcome` where the MDP is known to be deterministic, and otherwise `counts`."""

    kind: Literal["auto"] = "auto"
    """Learn whichever model suits the MDP."""

    def counts_outcomes(self, is_deterministic: Callable[[], bool]) -> bool:
        return not is_deterministic()


Model = Annotated[Nothing | Given | LastOutcome | Counts | Auto | Replay, ByKind()]
