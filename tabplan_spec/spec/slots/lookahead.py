"""The kinds of `act` that plan at decision time. Each subclass of `LookAhead` with a `kind` is one."""

from collections.abc import Iterator
from typing import Literal, Self

from pydantic import model_validator

from tabplan_spec.spec.fields import Flag, NonNegative, Positive, PositiveCount
from tabplan_spec.spec.mistakes import Mistake
from tabplan_spec.spec.slots.part import (
    Capability,
    Leaf,
    Lines,
    Need,
    Notation,
    Part,
    Policy,
    number,
    policy_needs,
    policy_text,
)

DEFAULT_SIMULATIONS = 1000


class LookAhead(Part):
    """What the decision-time planners share."""

    leaf: Leaf = 0.0
    """The value of a state in which a look-ahead stops: a number, an expression over the state, or `learned` for the
    agent's own value."""

    def needs(self) -> Iterator[Need]:
        yield Need(Capability.MODEL, f"`{self.kind}` looks ahead, so it needs a model")
        if self.leaf == "learned":
            yield Need(Capability.VALUES, "a `learned` leaf is one of the agent's own values", "leaf")

    def leaf_text(self, notation: Notation) -> str:
        learned = f"{notation.best}_a Q(s,a)" if notation.keeps_action_values else "V(s)"
        return learned if self.leaf == "learned" else number(self.leaf)


class Search(LookAhead):
    """Depth-limited expectimax (section 8.9)."""

    kind: Literal["search"] = "search"
    """Look at every action and outcome to a fixed depth."""
    depth: PositiveCount = 3
    """How many rewards ahead to look, the first action's included."""
    width: PositiveCount | None = None
    """Sample this many outcomes of each action, instead of looking at them all."""

    def needs(self) -> Iterator[Need]:
        yield from super().needs()
        if self.width is None:
            remedy = "sample some with `width`, such as `width: 5`"
            yield Need(Capability.DISTRIBUTION_MODEL, "`search` lists every outcome of an action", remedy=remedy)

    def provides(self) -> Capability:
        return Capability.SEARCH_TREE

    def pseudocode(self, notation: Notation) -> Lines:
        over = f"{self.width} outcomes sampled from" if self.width else "the outcomes of"
        yield 0, f"Let v(s,0) = {self.leaf_text(notation)}, and v(s,d) = {notation.best}_a q(s,a,d)"
        yield 0, f"Let q(s,a,d) = the mean, over {over} Model(s,a), of {notation.reward} + {notation.gamma} v(s′,d−1)"
        yield 0, f"A ← arg{notation.best}_a q(S,a,{self.depth}), ties at random"


class Simulating(LookAhead):
    """What the planners that simulate episodes share."""

    base: Policy = "random"
    """The policy that simulated episodes follow."""
    depth: PositiveCount | None = None
    """How many rewards a simulation counts. By default it goes on until discounting has shrunk a reward to 0.001 of its
    size or, at discount 1, for 10,000 steps."""

    def needs(self) -> Iterator[Need]:
        yield from policy_needs("base", self.base)
        yield from super().needs()

    def simulation_lines(self, opening: str, notation: Notation) -> Lines:
        depth = f"{self.depth} steps in all" if self.depth else "as many steps as matter at the discount"
        yield 1, f"{opening} follow {policy_text(self.base)} in Model, to the end or for {depth}"
        total = f"the sum of each {notation.reward}, discounted by {notation.gamma}"
        yield 1, f"G ← {total}; a last state s that is cut off adds {self.leaf_text(notation)}"


class Rollout(Simulating):
    """Estimate each action by simulating a base policy after it (section 8.10)."""

    kind: Literal["rollout"] = "rollout"
    """Take the action that does best when `base` follows it."""
    rollouts: PositiveCount = 100
    """The number of simulations for each action."""

    def pseudocode(self, notation: Notation) -> Lines:
        yield 0, f"For each action a, repeat {self.rollouts} times, on the same random numbers:"
        yield from self.simulation_lines("Take a from S, then", notation)
        yield 0, f"A ← the action with the {'lowest' if notation.costs else 'highest'} mean G, ties at random"


class MonteCarloSearch(Simulating):
    """What the Monte Carlo tree searches share."""

    simulations: PositiveCount | None = None
    """The budget of a decision, in simulations; 1,000 if `seconds` is not given either."""
    seconds: Positive | None = None
    """The budget of a decision, in time. Results then depend on the machine."""

    @model_validator(mode="after")
    def _one_budget(self) -> Self:
        if self.simulations and self.seconds:
            message = "a decision has one budget, but `simulations` and `seconds` are both given"
            raise Mistake("conflicting-keys", message, "keep one", at=("seconds",), on_key=True)
        return self

    def provides(self) -> Capability:
        return Capability.SEARCH_TREE

    @property
    def budget_text(self) -> str:
        return f"for {self.seconds:g} s" if self.seconds else f"{self.simulations or DEFAULT_SIMULATIONS} times"


class Mcts(MonteCarloSearch):
    """Monte Carlo search that needs only a budget. It grows a graph of states, or races the actions by rollouts."""

    kind: Literal["mcts"] = "mcts"
    """Grow a graph of the most promising states or, where outcomes seldom repeat, race the actions by rollouts."""
    selection: Literal["auto", "greedy", "halving"] = "auto"
    """`greedy` always grows a graph, and `halving` always races the actions by rollouts. `auto` grows a graph if the
    outcomes of actions repeat, and otherwise races."""
    backup: Literal["bellman", "mean"] = "bellman"
    """How the graph values a state: by its best action (`bellman`), or by the mean of its actions weighted by their
    visits (`mean`)."""
    merge: Flag = True
    """Whether equal states share a node of the graph, however they were reached. If not, the graph is a tree."""
    evaluation: Literal["width", "playout"] = "width"
    """How the graph values a new state: by a width-based search around it (`width`), or only by a rollout after each
    action (`playout`)."""
    exploration: NonNegative = 1.0
    """How often the search of the graph takes a random action in place of the best. At 1, that is 15% of the time, and
    45% at the root."""
    reuse: Flag | None = None
    """Keep the graph from one decision to the next, if the model is a given table or rules. By default, this is on only
    with a budget in `seconds`."""

    @property
    def keeps_graph(self) -> bool:
        return bool(self.seconds) if self.reuse is None else self.reuse

    def pseudocode(self, notation: Notation) -> Lines:
        is_auto = self.selection == "auto"
        if is_auto:
            yield 0, "Play a few steps from S many times. If their outcomes repeat:"
        if self.selection != "halving":
            yield from ((is_auto + level, line) for level, line in self._graph_lines(notation))
        if is_auto:
            yield 0, "Otherwise:"
        if self.selection != "greedy":
            yield from ((is_auto + level, line) for level, line in self._halving_lines(notation))
        yield 0, "A ← the best action of S"

    def _graph_lines(self, notation: Notation) -> Lines:
        nodes = "one node for each state" if self.merge else "one node for each path"
        yield 0, f"Graph ← {'that of the last decision' if self.keeps_graph else 'a root for S'}, with {nodes}"
        yield 0, f"Repeat {self.budget_text}, now and then expanding breadth first from S instead:"
        yield 1, f"Selection: descend by the best actions, with exploration {number(self.exploration)}, sampling each"
        yield 2, "If playouts have chance in them, or the graph has stopped growing, sample the other actions too"
        around = ", and those after it that give a variable a new value" if self.evaluation == "width" else ""
        yield 1, f"Expansion: try each action of the first new state{around}"
        otherwise = ", or by repeating the first action if that does as well" if self.base == "random" else ""
        yield 1, f"Simulation: value each state that this adds by following {policy_text(self.base)}{otherwise}"
        over = f"{notation.best}_a" if self.backup == "bellman" else "the mean by visits of"
        yield 1, f"Backup: v(s) ← {over} [the mean, over outcomes, of {notation.reward} + {notation.gamma} v(s′)]"

    def _halving_lines(self, notation: Notation) -> Lines:
        yield 0, f"Repeat {self.budget_text}, dropping the actions with the worst mean G until two are left:"
        yield from self.simulation_lines("Take the next action from S, on the same random numbers, then", notation)


class Uct(MonteCarloSearch):
    """Monte Carlo tree search as the textbook has it (section 8.11)."""

    kind: Literal["uct"] = "uct"
    """Grow a tree by selection, expansion, simulation and backup."""
    exploration: NonNegative = 1.0
    """How strongly seldom-tried actions are favoured, relative to the spread of the returns seen."""
    reuse: Flag = False
    """Keep the subtree of the state that is really reached, unless `depth` stops simulations short of the end."""

    def pseudocode(self, notation: Notation) -> Lines:
        yield 0, f"Tree ← {'the subtree of S from the last decision' if self.reuse else 'a root for S'}"
        yield 0, f"Repeat {self.budget_text}:"
        yield 1, f"Selection: descend by upper confidence bounds, with exploration {number(self.exploration)}"
        yield 1, "Expansion: add the first state that is not in Tree"
        yield from self.simulation_lines("Simulation:", notation)
        yield 1, "Backup: add G to the mean of each action on the way down"
        yield 0, "A ← the root's best action"
