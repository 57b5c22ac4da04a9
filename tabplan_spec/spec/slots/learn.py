"""The kinds of `learn`: direct reinforcement learning from real steps."""

from collections.abc import Iterator
from typing import Annotated, ClassVar, Literal

from tabplan_spec.spec.fields import PositiveCount, Probability
from tabplan_spec.spec.slots.part import (
    ACTION_VALUE_TABLE,
    Capability,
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

_RATIO = "π(A|S) / b(A|S)"


class Learner(Part):
    value_table: ClassVar[str] = ACTION_VALUE_TABLE

    def needs(self) -> Iterator[Need]:
        yield Need(Capability.TABLE)

    def provides(self) -> Capability:
        return Capability.ACTION_VALUES


class Traced(Learner):
    """A learner that can keep eligibility traces."""

    trace_decay: Probability = 0.0
    """Lambda: how far back along the episode an error reaches. At 0 there are no traces."""
    traces: Literal["accumulating", "replacing"] = "accumulating"
    """Whether a repeated visit adds 1 to a trace (`accumulating`), or resets it to 1 (`replacing`)."""

    def td_lines(self, notation: Notation, value: str, next_value: str, first: str = "", weight: str = "") -> Lines:
        """A TD update of `value`. `first` is what happens to the traces before they decay."""
        error = f"{notation.reward} + {notation.gamma} {next_value} − {value}"
        if not self.trace_decay:
            yield 0, f"{value} ← {value} + {notation.alpha}{weight} [{error}]"
            return
        trace = f"z{value[1:]}"
        if first:
            yield 0, first
        yield 0, f"z ← {notation.gamma} × {number(self.trace_decay)} × z, or 0 on an episode's first step"
        yield 0, f"{trace} ← {'1' if self.traces == 'replacing' else f'{trace} + 1'}"
        yield 0, f"δ ← {error}"
        yield 0, f"{value[0]} ← {value[0]} + {notation.alpha}{weight} δ z, wherever there is a trace"


class Targeted(Learner):
    """A learner that can evaluate a policy other than the one that acts."""

    target: Policy | None = None
    """The policy to learn about, for off-policy learning. By default it is the agent's own."""

    @property
    def samples_importance(self) -> bool:
        return self.target is not None

    def needs(self) -> Iterator[Need]:
        yield from super().needs()
        if self.target is not None:
            yield from policy_needs("target", self.target)
        if self.samples_importance:
            reason = "importance sampling needs a known probability of every action that `target` may take"
            yield Need(Capability.COVERAGE, reason, "target")

    def setup(self, notation: Notation) -> Lines:
        if self.target:
            yield 0, f"π ← {policy_text(self.target)}; b is the policy that acts"


class QLearning(Traced):
    """Move Q towards the reward plus the best next value (section 6.5)."""

    kind: Literal["q-learning"] = "q-learning"
    """Learn the optimal action values, however the agent acts."""

    def pseudocode(self, notation: Notation) -> Lines:
        return self.td_lines(notation, "Q(S,A)", f"{notation.best}_a Q(S′,a)", "If A was not greedy: z ← 0")


class DoubleQ(Learner):
    """Q-learning with two tables: one picks the next action and the other values it (section 6.7)."""

    kind: Literal["double-q"] = "double-q"
    """Learn the optimal action values without maximisation bias."""

    value_table: ClassVar[str] = "Q₁(s,a), Q₂(s,a) ← {} for all s, a; Q is their mean, and 0 in a terminal state"

    def pseudocode(self, notation: Notation) -> Lines:
        yield 0, "(i, j) ← (1, 2) or (2, 1), with equal probability"
        target = f"{notation.reward} + {notation.gamma} Qⱼ(S′, arg{notation.best}_a Qᵢ(S′,a))"
        yield 0, f"Qᵢ(S,A) ← Qᵢ(S,A) + {notation.alpha} [{target} − Qᵢ(S,A)]"


class Sarsa(Traced, Targeted):
    """Move Q towards the reward plus the value of the next action taken (section 6.4)."""

    kind: Literal["sarsa"] = "sarsa"
    """Learn the action values of the agent's policy, or of `target`."""

    def pseudocode(self, notation: Notation) -> Lines:
        yield 0, "A′ ← the action that is really taken next; the update waits for it"
        off_policy = () if self.target is None else (f"z ← z {_RATIO}", " π(A′|S′) / b(A′|S′)")
        yield from self.td_lines(notation, "Q(S,A)", "Q(S′,A′)", *off_policy)


class ExpectedSarsa(Traced, Targeted):
    """Move Q towards the reward plus the policy's mean next value (section 6.6)."""

    kind: Literal["expected-sarsa"] = "expected-sarsa"
    """Sarsa without the noise of the next action."""

    @property
    def samples_importance(self) -> bool:
        return self.target is not None and self.trace_decay > 0

    def needs(self) -> Iterator[Need]:
        yield from super().needs()
        if self.target is None:
            reason = "`expected-sarsa` needs the probability of each action"
            yield Need(Capability.ACTION_PROBABILITIES, reason, remedy="give a `target`")

    def pseudocode(self, notation: Notation) -> Lines:
        if self.target is None:
            return self.td_lines(notation, "Q(S,A)", "Σ_a Pr(a|S′) Q(S′,a)")
        return self.td_lines(notation, "Q(S,A)", "Σ_a π(a|S′) Q(S′,a)", f"z ← z {_RATIO}")


class Td(Traced, Targeted):
    """Move V towards the reward plus the next state's value (section 6.1)."""

    kind: Literal["td"] = "td"
    """Learn the state values of the agent's policy, or of `target`."""

    value_table: ClassVar[str] = "V(s) ← {} for all s; a terminal state is worth 0"

    def provides(self) -> Capability:
        return Capability.STATE_VALUES

    def pseudocode(self, notation: Notation) -> Lines:
        off_policy = () if self.target is None else ("z ← z times the last step's π / b", f" {_RATIO}")
        return self.td_lines(notation, "V(S)", "V(S′)", *off_policy)


class NStep(Targeted):
    """Move Q towards n rewards plus the value reached after them (section 7.2)."""

    kind: Literal["n-step"] = "n-step"
    """n-step Sarsa."""
    n: PositiveCount = 4
    """The number of real rewards in each return. The agent's own estimate stands for the rest."""
    weighting: Literal["ordinary", "weighted"] = "ordinary"
    """The kind of importance sampling to use with `target`. `weighted` ignores `step_size`: its step is the return's
    weight divided by the sum of the weights so far."""

    def pseudocode(self, notation: Notation) -> Lines:
        reward, gamma = notation.reward, notation.gamma
        if self.n == 1:
            yield 0, "For the pair (s,a) taken just before (S,A), if there is one:"
            yield 1, f"G ← the {reward} between them + {gamma} Q(S,A)"
        else:
            yield 0, f"For the pair (s,a) taken {self.n} steps before (S,A), if there is one:"
            yield 1, f"G ← the {self.n} {reward}s since, discounted by {gamma}, + {gamma}^{self.n} Q(S,A)"
        yield from _update_to_return(self, notation)

    def after_episode(self, notation: Notation) -> Lines:
        yield 0, "For each waiting pair (s,a) of the episode:"
        yield from _update_to_final_return(self, notation)


class MonteCarlo(Targeted):
    """Move Q towards whole returns, at the end of each episode (chapter 5)."""

    kind: Literal["monte-carlo"] = "monte-carlo"
    """Learn from complete episodes."""
    visits: Literal["first", "every"] = "first"
    """Whether a pair learns from its first occurrence in an episode, or from each."""
    weighting: Literal["ordinary", "weighted"] = "weighted"
    """The kind of importance sampling to use with `target`. `weighted` ignores `step_size`: its step is the return's
    weight divided by the sum of the weights so far."""

    def needs(self) -> Iterator[Need]:
        yield from super().needs()
        yield Need(Capability.EPISODE_ENDS, "`monte-carlo` learns when an episode ends", remedy="use `learn: n-step`")

    def pseudocode(self, notation: Notation) -> Lines:
        yield 0, f"Add S, A, {notation.reward} to the episode"

    def after_episode(self, notation: Notation) -> Lines:
        visit = "the first" if self.visits == "first" else "every"
        yield 0, f"For {visit} visit to each pair (s,a) of the episode, last first:"
        yield from _update_to_final_return(self, notation)


def _update_to_final_return(learn: NStep | MonteCarlo, notation: Notation) -> Lines:
    rewards = f"the {notation.reward}s that followed, discounted by {notation.gamma}"
    yield 1, f"G ← {rewards}; if it was cut, Q completes them"
    yield from _update_to_return(learn, notation)


def _update_to_return(learn: NStep | MonteCarlo, notation: Notation) -> Lines:
    step, error = notation.alpha, "G − Q(s,a)"
    if learn.target is not None:
        yield 1, "W ← the product of π / b over the actions after (s,a) that G depends on"
        if learn.weighting == "weighted":
            yield 1, "D(s,a) ← D(s,a) + W"
            step = "W / D(s,a)"
        elif isinstance(learn, NStep):
            step += " W"
        else:
            error = f"W {error}"
    yield 1, f"Q(s,a) ← Q(s,a) + {step} [{error}]"


Learn = Annotated[Nothing | QLearning | DoubleQ | Sarsa | ExpectedSarsa | Td | NStep | MonteCarlo, ByKind()]
