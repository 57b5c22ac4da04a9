"""One simulated episode: its steps through a tree, the value of the leaf that it reaches, and its backup."""

from __future__ import annotations

from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from tabplan_spec.engine.agent import Agent
from tabplan_spec.engine.lookahead.model_access import Base, Leaf, SearchModel, retain_state
from tabplan_spec.engine.lookahead.search_tree import Tree, add_return
from tabplan_spec.engine.memory import workspace
from tabplan_spec.engine.protocols import NONE
from tabplan_spec.jit import hook, inline, part, signed, unsigned
from tabplan_spec.jit.programs import Words
from tabplan_spec.jit.rng import Rng, scramble

PROGRESS = np.dtype(
    [
        ("total", "f8"),  # the return since leaving the tree
        ("weight", "f8"),  # the discount so far
        ("leaf", "f8"),  # the value that completed `total`, before its discount
        ("left", "i8"),  # rewards still to count; NONE once `total` is complete
        ("stream", "u8"),  # of the next draw
        ("edge", "i8"),  # by which it left the tree; NONE between simulations
        ("finished", "i8"),  # simulations in this decision
        ("seed", "u8"),  # of this decision
    ]
)
STRIDE = 0xD1342543DE82EF95
"""Between the streams of one simulation. It is unrelated to an `Rng`'s own stride, so that they do not overlap."""


@workspace
@part
class Simulation(NamedTuple):
    """Each choice and each step has a stream of its own, which depends only on the seed and on the step's number.

    Simulations that start with the same number thus have common random numbers, however many each step draws.
    """

    model: SearchModel
    leaf: Leaf
    depth: int
    rows: Words
    """[2, width]: with `left` rewards to go, the state is in row `left & 1`."""
    progress: NDArray[Any]
    rng: Rng

    @classmethod
    def of(cls, model: SearchModel, leaf: Leaf, depth: int) -> Simulation:
        scratch = np.zeros((2, model.row_width), np.int64), np.zeros(1, PROGRESS), Rng(np.zeros(1, np.uint64))
        return cls(model, leaf, depth, *scratch)

    def begin_decision(self, agent: Agent) -> None:
        progress = self.progress[0]
        progress.seed, progress.finished, progress.edge = agent.acting_rng.bits(), 0, NONE

    def start(self, number: int) -> None:
        progress = self.progress[0]
        progress.stream, progress.left = scramble(progress.seed + unsigned(number)), self.depth

    def next_stream(self) -> Rng:
        self.progress[0].stream += unsigned(STRIDE)
        self.rng.word[0] = self.progress[0].stream
        return self.rng

    def take_edge(self, agent: Agent, tree: Tree, number: int) -> int:
        """Simulate the action of an edge. Returns the node reached; NONE if the tree has no place for it."""
        progress, edge = self.progress[0], tree.edges[unsigned(number)]
        state, action, out = tree.states[unsigned(edge.owner)], signed(edge.action), self.rows[(progress.left - 1) & 1]
        progress.edge, progress.total, progress.weight = number, 0.0, 1.0
        agent.clock[0].simulated_steps += 1
        if not self.model.can_simulate(agent, state, action):
            edge.reward, progress.left = self.leaf.evaluate(agent, self.model, state, action), NONE
            return NONE
        edge.reward, ended = self.model.simulate_step(agent, state, action, out, self.next_stream())
        progress.left = NONE if ended else progress.left - 1
        if not tree.has_free_node() and edge.child == NONE:
            return NONE
        retain_state(self.model, agent, out)
        return tree.count_outcome(number, out, ended, edge.reward, 1.0)

    def cut_short(self) -> None:
        """Stop at the leaf within one more step. The state stays in its row."""
        self.progress[0].left = min(self.progress[0].left, self.progress[0].left & 1)

    def finish(self, agent: Agent, tree: Tree, backup: Backup) -> None:
        progress = self.progress[0]
        backup.back_up(tree, progress.edge, progress.total, agent.values.discount)
        progress.edge, progress.finished = NONE, progress.finished + 1


class LeafEvaluation(Protocol):
    def evaluate(self, agent: Agent, simulation: Simulation, pause_at: int) -> bool:
        """Put the value of the state where a simulation left the tree in its `total`. False means: call it again."""


@inline
def discounted(weight: float, discount: float, steps: int) -> tuple[float, float]:
    """The sum of the weights of some steps, of which the first has `weight`; and the weight of the step after them."""
    if steps == 1 or discount == 1:
        return weight * steps, weight * discount
    decay = discount ** float(steps)
    return weight * (1 - decay) / (1 - discount), weight * decay


@hook
def playout_action(self: Base, agent: Agent, simulation: Simulation, state: Words) -> int:
    return self.choose_action(agent, simulation.model, state, simulation.next_stream())


@hook
def on_playout_step(self: Base, state: Words, reward: float, out: Words, ended: bool, left: int) -> int:
    """The policy's action has led to `out`. Returns how many of the steps that are `left` this one stands for."""
    return 1


@part
class PlayOut(NamedTuple):
    """The return of following the base policy, completed by the simulation's `leaf` at its depth."""

    base: Any
    """A `Base`, or a part that has the two hooks above."""
    is_capped: bool
    """The depth is no part of the problem, so a simulation that reaches it is counted as cut."""

    def evaluate(self, agent: Agent, simulation: Simulation, pause_at: int) -> bool:
        progress, model, clock = simulation.progress[0], simulation.model, agent.clock[0]
        total, weight, left, steps, action = progress.total, progress.weight, progress.left, clock.simulated_steps, NONE
        while left > 0 and steps < pause_at:
            state, out = simulation.rows[unsigned(left & 1)], simulation.rows[unsigned(~left & 1)]
            chosen = playout_action(self.base, agent, simulation, state)
            if chosen == NONE or not model.can_simulate(agent, state, chosen):
                action = chosen
                break
            reward, ended = model.simulate_step(agent, state, chosen, out, simulation.next_stream())
            repeats = on_playout_step(self.base, state, reward, out, ended, left)
            span, weight = discounted(weight, agent.values.discount, repeats)
            total, steps, left = total + span * reward, steps + 1, NONE if ended else left - repeats
        if left == 0 or action != NONE:
            progress.leaf = simulation.leaf.evaluate(agent, model, simulation.rows[unsigned(left & 1)], action)
            total += weight * progress.leaf
            clock.cut_simulations += self.is_capped and left == 0
            left = NONE
        progress.total, progress.weight, progress.left, clock.simulated_steps = total, weight, left, steps
        return left == NONE and not clock.failed


class Backup(Protocol):
    def back_up(self, tree: Tree, last_edge: int, leaf_value: float, discount: float) -> None:
        """Update the statistics of each edge and node from `last_edge` up to the root."""


@part
class MeanBackup(NamedTuple):
    """The Monte Carlo backup: an edge's value is the mean of the returns that have followed it."""

    def back_up(self, tree: Tree, last_edge: int, leaf_value: float, discount: float) -> None:
        number, total = last_edge, leaf_value
        while number != NONE:
            edge = tree.edges[unsigned(number)]
            node, total = tree.nodes[unsigned(edge.owner)], edge.reward + discount * total
            add_return(edge, total)
            node.visits += 1
            node.lowest, node.highest = min(node.lowest, total), max(node.highest, total)
            number = signed(node.parent)
