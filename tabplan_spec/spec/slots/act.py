"""The kinds of `act` that choose without looking ahead."""

from collections.abc import Iterator
from typing import Annotated, Literal

from tabplan_spec.spec.fields import NonNegative, Positive
from tabplan_spec.spec.slots.lookahead import LookAhead
from tabplan_spec.spec.slots.part import (
    Bonus,
    Capability,
    Epsilon,
    Lines,
    Need,
    Notation,
    Nothing,
    Part,
    Policy,
    number,
    policy_needs,
    policy_text,
)
from tabplan_spec.spec.unions import ByKind


class ExplicitPolicy(Part):
    """A way to act that gives the probability of each action."""

    @property
    def is_greedy(self) -> bool:
        return False

    def provides(self) -> Capability:
        coverage = Capability.NONE if self.is_greedy else Capability.COVERAGE
        return Capability.ACTION_PROBABILITIES | Capability.SIMULATED_CHOICE | coverage


class ValueBased(Part):
    def needs(self) -> Iterator[Need]:
        yield Need(Capability.ACTION_VALUES, f"`{self.kind}` chooses by action values")


def _greedy_choice(bonus: Bonus, notation: Notation) -> str:
    score = f"[Q(S,a){notation.bonus(bonus, 'S,a')}]" if bonus else "Q(S,a)"
    return f"A ← arg{notation.best}_a {score}, ties at random"


class Greedy(ValueBased, ExplicitPolicy):
    """Take an action with the best value. Ties are broken at random."""

    kind: Literal["greedy"] = "greedy"
    """Take an action with the best value."""
    bonus: Bonus = 0.0
    """A bonus that is added to each value only when choosing an action (exercise 8.4). A number is the kappa of kappa *
    sqrt(tau), and `{rule: ...}` is a formula of your own."""

    @property
    def is_greedy(self) -> bool:
        return True

    def pseudocode(self, notation: Notation) -> Lines:
        yield 0, _greedy_choice(self.bonus, notation)


class EpsilonGreedy(ValueBased, ExplicitPolicy):
    """Take a random action with probability `epsilon`, and otherwise one with the best value."""

    kind: Literal["epsilon-greedy"] = "epsilon-greedy"
    """Mostly take an action with the best value."""
    epsilon: Epsilon = 0.1
    """The probability of a random action. It may be an expression over `t` (the step), `episode` and `visits` (how
    often the state has been visited)."""
    bonus: Bonus = 0.0
    """A bonus that is added to each value only when choosing an action (exercise 8.4). A number is the kappa of kappa *
    sqrt(tau), and `{rule: ...}` is a formula of your own."""

    @property
    def is_greedy(self) -> bool:
        return self.epsilon == 0

    def pseudocode(self, notation: Notation) -> Lines:
        yield 0, f"With probability {number(self.epsilon)}: A ← a random action"
        yield 0, f"Otherwise: {_greedy_choice(self.bonus, notation)}"


class Softmax(ValueBased, ExplicitPolicy):
    """Take each action with a probability in proportion to exp(value / temperature)."""

    kind: Literal["softmax"] = "softmax"
    """Take better actions more often."""
    temperature: Positive = 1.0
    """Near 0, the choice is greedy. Far above the differences between the values, it is almost uniformly random."""

    def pseudocode(self, notation: Notation) -> Lines:
        sign = "−" if notation.costs else ""
        yield 0, f"A ← a, with a probability in proportion to exp({sign}Q(S,a) / {number(self.temperature)})"


class Ucb(ValueBased):
    """Take the action with the best upper confidence bound; a state's untried actions come first."""

    kind: Literal["ucb"] = "ucb"
    """Favour actions that have been tried less."""
    exploration: NonNegative = 2.0
    """The c in value + c * sqrt(ln(visits to the state) / tries of the action)."""

    def pseudocode(self, notation: Notation) -> Lines:
        bonus = f"{number(self.exploration)} √(ln N(S) / N(S,a))"
        yield 0, f"A ← arg{notation.best}_a [Q(S,a) {notation.plus} {bonus}], untried actions first"


class Random(ExplicitPolicy):
    """Take each allowed action with the same probability."""

    kind: Literal["random"] = "random"
    """Take any action."""

    def pseudocode(self, notation: Notation) -> Lines:
        yield 0, "A ← a random action"


class Fixed(ExplicitPolicy):
    """Follow a policy that is given."""

    kind: Literal["fixed"] = "fixed"
    """Follow `policy`."""
    policy: Policy
    """The policy to follow: `random`, `greedy`, `optimal`, `{file: ...}`, `{rule: ...}`, or a mapping from each state
    to an action or to probabilities."""

    @property
    def is_greedy(self) -> bool:
        return self.policy == "greedy"

    def needs(self) -> Iterator[Need]:
        return policy_needs("policy", self.policy)

    def pseudocode(self, notation: Notation) -> Lines:
        yield 0, f"A ← the action in S of {policy_text(self.policy)}"


class Custom(Part):
    """Stands for an agent that a program gives to `tp.run` in `custom`."""

    kind: Literal["python"] = "python"
    """Ask a program's own agent."""

    def pseudocode(self, notation: Notation) -> Lines:
        yield 0, "A ← the choice of a program's own agent, which is told of each step"


Act = Annotated[Nothing | Greedy | EpsilonGreedy | Softmax | Ucb | Random | Fixed | Custom | LookAhead, ByKind()]
