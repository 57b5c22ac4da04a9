"""Trial-based search (Keller and Helmert, 2013) on a graph over states, for MDPs in which outcomes repeat.

Trials follow the best actions and sample them once more. Around a new state the graph is grown breadth first, through
states that give some variable a new value (Lipovetzky and Geffner, 2012). Sweeps from the root reach what trials miss.
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tabplan_spec.engine.agent import Agent
from tabplan_spec.engine.lookahead.budget import SearchBudget
from tabplan_spec.engine.lookahead.expectimax import OutcomeSource, OutcomeStack
from tabplan_spec.engine.lookahead.model_access import (
    Base,
    SearchModel,
    are_equal,
    copy_row,
    retain_state,
    set_draws,
)
from tabplan_spec.engine.lookahead.search_tree import ROOT, Tree
from tabplan_spec.engine.lookahead.simulation import PlayOut, Simulation, discounted, playout_action
from tabplan_spec.engine.lookahead.state_graph import END, StateGraph
from tabplan_spec.engine.protocols import NONE
from tabplan_spec.jit import part, signed, unsigned
from tabplan_spec.jit.programs import COUPLED, MEDIAN, Words
from tabplan_spec.jit.rng import scramble

PROGRESS = np.dtype(
    [
        ("root", "i8"),
        ("left", "i8"),  # the steps that count, from the root
        ("seed", "u8"),  # of the graph: the k-th samples of a node's edges have common random numbers
        ("sweep_size", "i8"),  # the nodes that the next sweep may visit
        ("valued", "i8"),  # the nodes before this one have had their playout
        ("sweeps", "i8"),
        ("next_sweep", "i8"),  # in simulated steps
        ("repeats_first", "?"),  # playouts repeat the first action, in place of the base policy
        ("is_noisy", "?"),  # playouts have chance in them
        ("samples_all", "?"),  # the next trial samples every action of the states on its path
    ],
    align=True,
)
PLAYOUT = np.dtype(
    [("total", "f8"), ("weight", "f8"), ("steps", "i8"), ("repeats_first", "?"), ("has_median_draws", "?")], align=True
)
NOVELTY_SLOTS = 1 << 14
_FIRST_SWEEP_SIZE = 32
_EPSILON = 0.15
"""The chance that a trial takes any action in place of the best, with `exploration: 1`. At the root it is trebled."""
_MOST_REPEATS = 32
"""How many actions a trial may sample in states that it has already passed through, if it samples all actions."""
_LAST_SWEEP = 0.8
"""The share of the budget at which sweeps stop, which leaves time to back their nodes up."""
_TIE = 1e-9


@part
class GraphBase(NamedTuple):
    """The policy of a graph's playouts. It also adds up their rewards at the graph's own discount."""

    policy: Base
    discount: float
    drops_period: bool
    """A row ends with a period that has no bearing on a step. It is held at 0, so that all periods share nodes."""
    playout: NDArray[Any]
    """[1] of PLAYOUT."""

    def playout_action(self, agent: Agent, simulation: Simulation, state: Words) -> int:
        if self.playout[0].repeats_first:
            return simulation.model.action_after(agent, state, NONE)
        return playout_action(self.policy, agent, simulation, state)

    def on_playout_step(self, state: Words, reward: float, out: Words, ended: bool, left: int) -> int:
        """With median draws, a state that leads to itself would do so to the end, so that is paid at once."""
        now = self.playout[0]
        self.drop_period(out)
        repeats = left if now.has_median_draws and not ended and are_equal(state, out) else 1
        span, now.weight = discounted(now.weight, self.discount, repeats)
        now.total, now.steps = now.total + span * reward, now.steps + repeats
        return repeats

    def drop_period(self, state: Words) -> None:
        if self.drops_period:
            state[len(state) - 1] = 0


@part
class NoListing(NamedTuple):
    """In place of the outcomes of a model that can only be sampled."""

    def write_outcomes(
        self, agent: Agent, model: SearchModel, state: Words, action: int, stack: OutcomeStack, first: int, seed: int
    ) -> int:
        return signed(NONE)


@part
class GraphSearch(NamedTuple):
    graph: StateGraph
    simulation: Simulation
    base: GraphBase
    budget: SearchBudget
    listing: OutcomeSource
    listed: OutcomeStack
    exploration: float
    merges: bool
    has_medians: bool
    """The model can take a step with no chance in it: rules can put each draw at its median."""
    width: int
    """The most nodes that the search around a new state visits."""
    most_induction: int
    """The most outcomes times steps for which there is time to finish by backward induction."""
    path: Words
    queue: Words
    novelty: Words
    """By the hash of a variable and its value: the latest walk that met it."""
    progress: NDArray[Any]

    def is_noisy(self, repeats_first: bool) -> bool:
        return not (repeats_first and self.has_medians)

    def begin(self, agent: Agent, state: Words, left: int, keeps_graph: bool, repeats_first: bool) -> None:
        now, graph = self.progress[0], self.graph
        now.repeats_first = repeats_first
        now.samples_all = now.is_noisy = self.is_noisy(repeats_first)
        is_full = graph.is_nearly_full((len(agent.scratch) + 1) * len(self.listed.outcomes))
        if is_full or not keeps_graph or graph.node_count() == 0:
            graph.clear()
            now.seed, now.valued = agent.acting_rng.bits(), END + 1
        now.root, now.left, now.sweep_size, now.next_sweep = graph.node_of(state, False, 0), left, _FIRST_SWEEP_SIZE, 0
        graph.nodes[now.root].sample = now.sweeps = 0

    def iterate(self, agent: Agent) -> None:
        """A sweep, if trials have done twice the work of the last one; otherwise a trial."""
        now, clock = self.progress[0], agent.clock[0]
        before, is_sweep, length = clock.simulated_steps, clock.simulated_steps >= now.next_sweep, signed(0)
        start, nodes = now.root, self.graph.node_count()
        if not is_sweep:
            start, length = self.descend(agent)
        self.expand_from(agent, start, length, is_sweep)
        for each in range(length - 1, -1, -1):
            self.graph.back_up(self.path[each])
        if is_sweep:
            now.sweeps += 1
            now.sweep_size, now.next_sweep = (
                min(2 * now.sweep_size, len(self.queue)),
                3 * clock.simulated_steps - 2 * before,
            )
        else:
            now.samples_all = now.is_noisy or self.graph.node_count() == nodes

    def descend(self, agent: Agent) -> tuple[int, int]:
        """One trial. Returns the node not yet expanded at which it stopped, or END; and the length of its `path`.

        While the graph is still growing and its leaves have no noise, a trial samples only the actions that it takes,
        and stops where it has been before. Otherwise precision matters more, and it samples all of a state's actions.
        """
        graph, now, progress, length = self.graph, self.progress[0], self.simulation.progress[0], signed(0)
        graph.used[0].walks += 1
        progress.finished += 1
        number, mark, repeats, has_sampled = now.root, graph.used[0].walks, 0, False
        while length < min(now.left, len(self.path)):
            node = graph.nodes[unsigned(number)]
            repeats += node.edge_count * (node.mark == mark)
            if node.is_end or repeats > (_MOST_REPEATS if now.samples_all and has_sampled else 0):
                break
            if node.edge_count == 0:
                return number, length
            node.mark, self.path[length] = mark, number
            chosen = self.select(agent, node, self.exploration * _EPSILON * (1 if length else 3))
            edge, length = graph.edges[unsigned(chosen)], length + 1
            edge.visits += 1
            has_sampled |= not edge.is_exact
            number = self.follow(agent, number, chosen, now.samples_all)
            if self.budget.spent(agent, progress.finished + graph.node_count() - now.valued) >= 1:
                break
        return signed(END), length

    def follow(self, agent: Agent, number: int, chosen: int, samples_all: bool) -> int:
        """The node that an edge leads to this time. Sampling its siblings too keeps their random numbers common."""
        node, reached = self.graph.nodes[unsigned(number)], signed(END)
        first, count = (signed(node.first_edge), signed(node.edge_count)) if samples_all else (chosen, signed(1))
        for each in range(first, first + count):
            edge = self.graph.edges[unsigned(each)]
            if not edge.is_exact:
                edge.samples += 1
                agent.clock[0].simulated_steps += 1
                self.draw(agent, number, signed(edge.action), COUPLED, edge.samples)
                sampled = self.record(agent, each, self.listed.states[0], self.listed.outcomes[0])
                reached = sampled if each == chosen else reached
            elif each == chosen:
                agent.clock[0].simulated_steps += 1
                reached = self.graph.outcome_at(edge, agent.acting_rng.uniform())
        return reached

    def select(self, agent: Agent, node: Any, epsilon: float) -> int:
        """Epsilon-greedy. Bellman backups take no account of what was tried, so exploring costs only time."""
        first, count, edges = signed(node.first_edge), signed(node.edge_count), self.graph.edges
        best = first + signed(agent.acting_rng.below(count))
        if agent.acting_rng.uniform() >= min(epsilon, 0.9):
            for each in range(first, first + count):
                best = each if edges[unsigned(each)].value > edges[unsigned(best)].value else best
        return best

    def expand_from(self, agent: Agent, start: int, level: int, is_sweep: bool) -> None:
        """Expand nodes breadth first, and back them up in reverse.

        Around a new state it keeps to novel ones. Every other sweep may pass through one state in a row that is not
        novel, and the others through any number.
        """
        graph, now, queue = self.graph, self.progress[0], self.queue
        graph.used[0].walks += 1
        mark, most, head, tail = (
            graph.used[0].walks,
            now.sweep_size if is_sweep else self.width,
            0,
            signed(start != END),
        )
        queue[0], graph.nodes[start].mark, graph.nodes[start].level = start, mark, level
        most_since_novel = 0 if not is_sweep else 1 if now.sweeps & 1 else now.left
        graph.nodes[start].since_novel, stop_at = 0, _LAST_SWEEP if is_sweep else 1.0
        self.is_novel(start, mark)
        while True:
            self.value_new_nodes(agent)
            if head == tail or (head > 0 and self.spent(agent) >= stop_at) or agent.clock[0].failed:
                break
            node = graph.nodes[unsigned(queue[head])]
            if node.edge_count == 0:
                self.expand(agent, queue[head])
            head += 1
            agent.clock[0].simulated_steps += 1
            if node.level + 1 >= now.left:
                continue
            for each in range(node.first_edge, node.first_edge + node.edge_count):
                cursor = signed(graph.edges[unsigned(each)].outcome)
                while cursor != NONE and tail < most:
                    outcome = graph.outcomes[unsigned(cursor)]
                    number, cursor = signed(outcome.node), signed(outcome.next)
                    child = graph.nodes[unsigned(number)]
                    if child.is_end or child.mark == mark or (child.edge_count and not is_sweep):
                        continue
                    counts_as_novel = most_since_novel >= now.left or self.is_novel(number, mark)
                    child.since_novel = 0 if counts_as_novel else node.since_novel + 1
                    if child.since_novel <= most_since_novel:
                        queue[tail], child.mark, child.level, tail = number, mark, node.level + 1, tail + 1
        for each in range(head - 1, -1, -1):
            graph.back_up(queue[each])

    def is_novel(self, number: int, mark: int) -> bool:
        """Whether the state gives some variable a value that it has not yet had in this walk."""
        state, is_new = self.graph.states[unsigned(number)], False
        for each in range(len(state)):
            slot = unsigned((state[each] * 1021 + each) & (NOVELTY_SLOTS - 1))
            is_new |= self.novelty[slot] != mark
            self.novelty[slot] = mark
        return is_new

    def expand(self, agent: Agent, number: int) -> None:
        """Give each action its outcomes, if the model lists a few; or else one, with every draw at its median."""
        graph, model, listed, used = self.graph, self.simulation.model, self.listed, self.graph.used[0]
        state, first = graph.states[unsigned(number)], used.edges
        action = model.action_after(agent, state, NONE)
        while action != NONE:
            if not graph.has_room_for_edge(len(listed.outcomes)):
                used.edges = first
                return
            edge, count = graph.edges[unsigned(used.edges)], signed(0)
            edge.action, edge.weight, edge.outcome, edge.is_exact = action, 0.0, NONE, True
            edge.visits = edge.samples = 0
            if model.can_simulate(agent, state, action):
                count = self.listing.write_outcomes(agent, model, state, action, listed, signed(0), unsigned(0))
            else:
                graph.add_outcome(edge, END, self.simulation.leaf.evaluate(agent, model, state, action), 1.0)
            is_sampled = count < 0
            if is_sampled:
                edge.is_exact, count = self.draw(agent, number, action, MEDIAN, signed(0)), signed(1)
            for each in range(count):
                self.record(agent, used.edges, listed.states[each], listed.outcomes[each])
            agent.clock[0].simulated_steps += 1
            if is_sampled and edge.is_exact and number != self.progress[0].root and self.is_dominated(first):
                used.outcomes -= 1
            else:
                used.edges += 1
            action = model.action_after(agent, state, action)
        graph.nodes[unsigned(number)].first_edge, graph.nodes[unsigned(number)].edge_count = first, used.edges - first

    def is_dominated(self, first: int) -> bool:
        """Whether an earlier action is sure to lead where the newest one does, and pays at least as much."""
        graph, last = self.graph, self.graph.used[0].edges
        own = graph.outcomes[graph.edges[last].outcome]
        for each in range(first, last):
            other = graph.outcomes[graph.edges[each].outcome]
            if graph.edges[each].is_exact and other.node == own.node and other.reward >= own.reward:
                return True
        return False

    def draw(self, agent: Agent, number: int, action: int, draws: int, sample: int) -> bool:
        """Put one outcome first in `listed`. Returns whether chance had no part in it.

        With `samples_all` each state has random numbers of its own. Otherwise all states share them, so that their
        sampling errors are correlated.
        """
        model, rng, outcome = self.simulation.model, self.simulation.rng, self.listed.outcomes[0]
        now = self.progress[0]
        seed = scramble(now.seed + unsigned(number)) if now.samples_all else now.seed
        word = rng.word[0] = scramble(seed + unsigned(sample))
        set_draws(model, draws)
        state, outcome.probability = self.graph.states[unsigned(number)], 1.0
        outcome.reward, outcome.ended = model.simulate_step(agent, state, action, self.listed.states[0], rng)
        self.base.drop_period(self.listed.states[0])
        return bool(rng.word[0] == word)

    def record(self, agent: Agent, edge: int, state: Words, outcome: Any) -> int:
        """Add an outcome to an edge, and return its node. A sample whose state does not fit is left out."""
        graph, count = self.graph, self.graph.node_count()
        retain_state(self.simulation.model, agent, state)
        number = graph.node_of(state, outcome.ended, 0 if self.merges else edge + 1)
        if number == NONE:
            if graph.edges[unsigned(edge)].samples > 0 and not outcome.ended:
                return signed(END)
            number = signed(END)
        elif number == count:
            graph.nodes[unsigned(number)].sample = graph.edges[unsigned(edge)].samples
        graph.add_outcome(graph.edges[unsigned(edge)], number, outcome.reward, outcome.probability)
        return number

    def value_new_nodes(self, agent: Agent) -> None:
        graph, now = self.graph, self.progress[0]
        draws = COUPLED if now.is_noisy else MEDIAN
        for number in range(now.valued, graph.node_count()):
            node, state = graph.nodes[number], graph.states[number]
            if not node.is_end:
                node.leaf = self.simulation.leaf.evaluate(agent, self.simulation.model, state, NONE)
                node.value, node.playout, node.span = self.play_out(
                    agent, state, signed(node.sample), now.repeats_first, draws
                )
        self.simulation.progress[0].finished += graph.node_count() - now.valued
        now.valued = graph.node_count()

    def play_out(
        self, agent: Agent, start: Words, sample: int, repeats_first: bool, draws: int
    ) -> tuple[float, float, float]:
        """Follow the base policy, or repeat the first action.

        Returns the return at the graph's discount, the return at the agent's, and the sum of the latter's weights.
        """
        simulation, progress, own = self.simulation, self.simulation.progress[0], self.base.playout[0]
        simulation.start(sample)
        set_draws(simulation.model, draws)
        progress.left = simulation.depth - 1 if self.budget.spent(agent, 0) < 1 else 0
        progress.total, progress.weight, progress.leaf, own.total, own.weight, own.steps = 0.0, 1.0, 0.0, 0.0, 1.0, 0
        own.repeats_first, own.has_median_draws = repeats_first, draws == MEDIAN
        copy_row(start, simulation.rows[progress.left & 1])
        while not PlayOut(self.base, False).evaluate(agent, simulation, self.budget.times[0].next_check):
            if agent.clock[0].failed:
                break
            if self.budget.spent(agent, 0) >= 1:
                simulation.cut_short()
        span = discounted(1.0, agent.values.discount, own.steps)[0]
        return own.total + own.weight * progress.leaf, progress.total, max(span, 1.0)

    def spent(self, agent: Agent) -> float:
        return self.budget.spent(agent, self.simulation.progress[0].finished)

    def conclude(self, agent: Agent, tree: Tree) -> int:
        """Value the root's actions for the steps that are really left, and show them in the tree. Returns their number.

        The best gets the highest score in `agent.scratch`. Of equal actions, the graph's own discount prefers the one
        that pays sooner.
        """
        graph, now, discount = self.graph, self.progress[0], agent.values.discount
        root, highest = graph.nodes[now.root], -math.inf
        by_induction = graph.is_bellman and graph.used[0].outcomes * now.left <= self.most_induction
        if by_induction:
            graph.backward_induction(now.left - 1, discount)
        graph.back_up(now.root)
        tree.nodes[ROOT].first_edge, tree.nodes[ROOT].edge_count = 0, root.edge_count
        tree.used[0].edges = root.edge_count
        for each in range(root.edge_count):
            edge, shown = graph.edges[root.first_edge + each], tree.edges[each]
            shown.action, shown.visits = edge.action, edge.visits + 1
            shown.mean = graph.expected(edge, graph.layers[0], discount) if by_induction else edge.value
            highest = max(highest, shown.mean)
        for each in range(root.edge_count):
            is_best = tree.edges[each].mean >= highest - _TIE * abs(highest)
            agent.scratch[each] = graph.edges[root.first_edge + each].value if is_best else -math.inf
        return signed(root.edge_count)
