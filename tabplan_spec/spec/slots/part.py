"""What each kind of part declares (its needs, what it provides, its pseudocode), and options that kinds share."""

from __future__ import annotations

import enum
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import PurePath
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, NamedTuple

from tabplan_spec.spec.expressions import names_used
from tabplan_spec.spec.fields import Expression, FileReference, Name, Numeric, Probability, Scope, Section
from tabplan_spec.spec.mistakes import Mistake, not_one_of
from tabplan_spec.spec.unions import Choose

Lines = Iterator[tuple[int, str]]
"""Lines of pseudocode, each with its indentation within the part."""
SCHEDULE_VARIABLES = ("t", "episode", "visits")
BONUS_VARIABLES = ("tau", "tries", "t")
ACTION_VALUE_TABLE = "Q(s,a) ← {} for all s, a; a terminal state is worth 0"


class Capability(enum.Flag):
    """Something that a part may need, and that another part or the MDP provides."""

    NONE = 0
    ACTION_VALUES = enum.auto()
    STATE_VALUES = enum.auto()
    VALUES = ACTION_VALUES | STATE_VALUES
    """Either will do."""
    MODEL = enum.auto()
    MODEL_OF_PAIRS = enum.auto()
    """One that can be asked what a pair of the planner's choosing leads to."""
    ACTION_PROBABILITIES = enum.auto()
    COVERAGE = enum.auto()
    """Action probabilities that are not all on the greedy actions, as importance sampling assumes."""
    SIMULATED_CHOICE = enum.auto()
    """A way to act that a planner can follow in simulated states."""
    SEARCH_TREE = enum.auto()
    """A tree to show that goes deeper than the first actions."""

    # Whether these are provided depends on the MDP.
    TABLE = enum.auto()
    """A number for each state."""
    DISTRIBUTION_MODEL = enum.auto()
    VALUE_BOUND = enum.auto()
    EPISODE_ENDS = enum.auto()


class Need(NamedTuple):
    capability: Capability
    reason: str = ""
    """The first half of the message for an agent that lacks it. The second half says what is lacking."""
    key: str | None = None
    """The option that gives rise to the need, if the kind alone does not."""
    remedy: str = ""
    """How the part could do without it."""


@dataclass(frozen=True)
class Notation:
    """What a part's pseudocode needs to know of its agent and its MDP."""

    alpha: str
    gamma: str
    costs: bool
    is_deterministic: Callable[[], bool]
    """A function, because the answer may take building a table."""
    keeps_action_values: bool
    learns_directly: bool
    model_is_given: bool
    replays: bool
    updates: int | None
    """The length of an experiment of planning alone."""

    @property
    def best(self) -> str:
        return "min" if self.costs else "max"

    @property
    def reward(self) -> str:
        return "C" if self.costs else "R"

    @property
    def plus(self) -> str:
        """The sign of a bonus, which makes an action look better."""
        return "−" if self.costs else "+"

    def bonus(self, bonus: Bonus, pair: str) -> str:
        if isinstance(bonus, BonusRule):
            return f" {self.plus} {number(bonus.rule)}"
        return f" {self.plus} {number(bonus)} √τ({pair})" if bonus else ""


def number(written: float | str) -> str:
    """A number or an expression, as pseudocode shows it."""
    return f"({' '.join(written.split())})" if isinstance(written, str) else f"{written:.10g}"


class Part(Section):
    """A kind that can fill one of an agent's slots."""

    if TYPE_CHECKING:
        kind: str
    value_table: ClassVar[str] = ""
    """The line of pseudocode that sets up the values which it updates, with a gap for the initial value."""

    def needs(self) -> Iterator[Need]:
        yield from ()

    def provides(self) -> Capability:
        return Capability.NONE

    def setup(self, notation: Notation) -> Lines:
        """Pseudocode for before the first episode."""
        yield from ()

    def pseudocode(self, notation: Notation) -> Lines:
        """For each real step."""
        yield from ()

    def after_episode(self, notation: Notation) -> Lines:
        yield from ()


class Nothing(Part):
    """An empty slot."""

    kind: Literal["none"] = "none"
    """The slot is not used."""


@dataclass(frozen=True)
class NumberOrFormula(Numeric):
    """A number, unless it is an expression over more than the parameters: that is kept as text."""

    variables: tuple[str, ...] = ()

    def check(self, written: Any, scope: Scope) -> Any:
        if isinstance(written, str):
            names = names_used(written)
            if names is None and not self.variables and re.search(r"\w\(|@\w", written):
                return written  # it may name a ground fluent, such as `running(c1)`, which only the MDP can tell
            names = names or set()
            if clashes := sorted(names.intersection(self.variables, scope.parameters)):
                message = f"`{clashes[0]}` is both a parameter and something that a schedule counts"
                raise Mistake("reserved-name", message, "give the parameter another name")
            if any(name not in scope.parameters and name not in scope.broken for name in names):
                return written
        return super().check(written, scope)


StepSize = Annotated[float | str, NumberOrFormula(above=0, most=1, variables=SCHEDULE_VARIABLES)]
Epsilon = Annotated[float | str, NumberOrFormula(least=0, most=1, variables=SCHEDULE_VARIABLES)]
Leaf = Annotated[float | str, NumberOrFormula()]
InitialValue = Annotated[
    Leaf | FileReference, Choose(lambda value: FileReference if isinstance(value, Mapping) else Leaf)
]


class BonusRule(Section):
    """An exploration bonus of your own."""

    rule: Expression
    """An expression over the parameters, `t` (the step), `tau` (the real steps since the pair was last tried) and
    `tries` (how often it was really tried, but at least 1)."""


def _bonus_form(value: Any) -> Any:
    return BonusRule if isinstance(value, Mapping) else _Kappa


@dataclass(frozen=True)
class _KappaAlone(Numeric):
    """Says how to write a whole formula, where one is given in place of kappa."""

    def check(self, written: Any, scope: Scope) -> Any:
        names = names_used(written) if isinstance(written, str) else None
        if (names or set()).difference(scope.parameters, scope.broken).intersection(BONUS_VARIABLES):
            message = "a bonus that stands alone is a number: the kappa of kappa * sqrt(tau)"
            raise Mistake("wrong-type", message, f'write `bonus: {{rule: "{written}"}}`')
        return super().check(written, scope)


_Kappa = Annotated[float, _KappaAlone(least=0)]
Bonus = Annotated[_Kappa | BonusRule, Choose(_bonus_form)]


class PolicyRule(Section):
    """A policy computed from the state."""

    rule: dict[str, Expression]
    """An expression over the state for each variable of the action."""


PolicyFile = FileReference
PolicyWord = Literal["random", "greedy", "optimal"]
_Probabilities = dict[str, Probability]
_Choice = Annotated[Name | _Probabilities, Choose(lambda value: _Probabilities if isinstance(value, Mapping) else Name)]
PolicyMapping = dict[str, _Choice]


def _policy_form(value: Any) -> Any:
    if not isinstance(value, Mapping):
        if value not in ("random", "greedy", "optimal"):
            raise not_one_of(value, ["random", "greedy", "optimal", "{STATE: ACTION}", "{file: PATH}"], "policy")
        return PolicyWord
    if value.keys() - {"sheet"} == {"file"} and not isinstance(value["file"], Mapping):
        return PolicyFile
    return PolicyRule if list(value) == ["rule"] and isinstance(value["rule"], Mapping) else PolicyMapping


Policy = Annotated[PolicyWord | PolicyFile | PolicyRule | PolicyMapping, Choose(_policy_form)]


def policy_needs(key: str, policy: Policy) -> Iterator[Need]:
    if policy == "greedy":
        yield Need(Capability.ACTION_VALUES, "a `greedy` policy needs action values", key)
    if not (policy == "random" or isinstance(policy, PolicyRule)):
        yield Need(Capability.TABLE)


def policy_text(policy: Policy) -> str:
    if isinstance(policy, str):
        return f"the {policy} policy"
    if isinstance(policy, PolicyRule):
        return "the rule " + "; ".join(f"{name} = {' '.join(text.split())}" for name, text in policy.rule.items())
    if isinstance(policy, Mapping):
        sure = [f"{state} → {action}" for state, action in policy.items() if isinstance(action, str)]
        return f"the policy {', '.join(sure)}" if len(sure) == len(policy) <= 4 else "the policy listed in the spec"
    return f"the policy in {PurePath(policy.file).name}"
