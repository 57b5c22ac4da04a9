"""A graph over states, in flat arrays. An edge is an action of a state, with the outcomes that it is known to have.

Outcomes say what the model does, which is the same however many steps are left. So a graph can have cycles, and can
be kept from one decision to the next.
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tabplan_spec.core.arrays import Floats
from tabplan_spec.engine.lookahead.model_access import copy_row
from tabplan_spec.engine.protocols import NONE
from tabplan_spec.jit import part, signed, unsigned
from tabplan_spec.jit.programs import Words
from tabplan_spec.jit.row_index import RowIndex

END = 0
"""A node that is worth 0 and has no state. What lies beyond the model ends in it."""
NODE = np.dtype(
    [
        ("value", "f8"),  # by its latest backup; until it is expanded, by a playout
        ("leaf", "f8"),  # its value with no steps left
        ("playout", "f8"),  # its playout's return, at the agent's own discount
        ("span", "f8"),  # that playout's steps, each counted by its discount
        ("mark", "i8"),  # of the latest walk that came here
        ("first_edge", "i4"),
        ("edge_count", "i4"),  # 0 until it is expanded
        ("level", "i4"),  # its distance from the root, in the latest breadth-first walk
        ("since_novel", "i4"),  # its distance from the last novel state, in that walk
        ("sample", "i4"),  # which of an edge's samples first came here
        ("is_end", "?"),
    ],
    align=True,
)
EDGE = np.dtype(
    [
        ("value", "f8"),
        ("weight", "f8"),  # of its outcomes together
        ("visits", "i8"),
        ("samples", "i8"),  # after the first
        ("action", "i4"),
        ("outcome", "i4"),  # the first
        ("is_exact", "?"),  # its outcomes are all known, with their probabilities
    ],
    align=True,
)
OUTCOME = np.dtype([("weight", "f8"), ("reward", "f8"), ("node", "i4"), ("next", "i4")])
SIZE = np.dtype([("edges", "i8"), ("outcomes", "i8"), ("walks", "i8")])
_SETTLED = 1e-9


@part
class StateGraph(NamedTuple):
    numbers: RowIndex
    """Numbers the nodes by a 64-bit hash of their states, which is quicker than comparing long rows."""
    multipliers: Words
    key: Words
    states: Words
    nodes: NDArray[Any]
    edges: NDArray[Any]
    outcomes: NDArray[Any]
    used: NDArray[Any]
    layers: Floats
    """[2, nodes]: the values with some number of steps left, and with one more."""
    discount: float
    """That of the nodes' values. It is below 1 wherever there can be a cycle, so that they settle."""
    is_bellman: bool
    """A state is worth its best action, and not the mean of its actions by their visits."""

    @classmethod
    def empty(cls, nodes: int, edges: int, width: int, discount: float, is_bellman: bool) -> StateGraph:
        multipliers = np.random.SeedSequence(0).generate_state(width + 1, np.uint64).view(np.int64) | 1
        hashing = RowIndex.empty(nodes, 1), multipliers, np.zeros(1, np.int64), np.zeros((nodes, width), np.int64)
        records = np.zeros(nodes, NODE), np.zeros(edges, EDGE), np.zeros(4 * edges, OUTCOME), np.zeros(1, SIZE)
        return cls(*hashing, *records, np.zeros((2, nodes)), discount, is_bellman)

    def clear(self) -> None:
        self.numbers.forget_rows()
        self.used[0].edges = self.used[0].outcomes = 0
        self.key[0] = 0
        self.numbers.number_row(self.key)  # END
        self.nodes[END].is_end, self.nodes[END].span = True, 1.0

    def node_count(self) -> int:
        return signed(self.numbers.filled[0])

    def is_nearly_full(self, outcomes: int) -> bool:
        """Whether a tenth of it is not free, after a state whose actions have that many outcomes in all."""
        used, free = self.used[0], 0.9 * len(self.nodes) - self.node_count()
        free = min(free, 0.9 * len(self.edges) - used.edges, 0.9 * len(self.outcomes) - used.outcomes)
        return bool(free < outcomes)

    def has_room_for_edge(self, outcomes: int) -> bool:
        used, has_nodes = self.used[0], self.node_count() + outcomes <= len(self.nodes)
        return bool(has_nodes and used.edges < len(self.edges) and used.outcomes + outcomes <= len(self.outcomes))

    def hash_of(self, state: Words, salt: int) -> int:
        total = self.multipliers[len(state)] * (salt + 1)
        for each in range(len(state)):
            total += self.multipliers[each] * state[each]
        return signed(total)

    def node_of(self, state: Words, ended: bool, salt: int) -> int:
        """Equal states with equal salts share a node. It is the old `node_count` if new, or NONE if it does not fit."""
        self.key[0], count = self.hash_of(state, 2 * salt + ended), self.node_count()
        number = self.numbers.number_row(self.key)
        if number == count:
            copy_row(state, self.states[unsigned(number)])
            node = self.nodes[unsigned(number)]
            node.value = node.leaf = node.playout = 0.0
            node.edge_count, node.span, node.is_end = 0, 1.0, ended
        return number

    def add_outcome(self, edge: Any, node: int, reward: float, weight: float) -> None:
        """An outcome that does not fit is left out."""
        number, used = signed(edge.outcome), self.used[0]
        while number != NONE and self.outcomes[unsigned(number)].node != node:
            number = signed(self.outcomes[unsigned(number)].next)
        if number == NONE:
            if used.outcomes == len(self.outcomes):
                return
            number, used.outcomes = used.outcomes, used.outcomes + 1
            new = self.outcomes[unsigned(number)]
            new.weight, new.reward, new.node, new.next, edge.outcome = 0.0, 0.0, node, edge.outcome, number
        outcome = self.outcomes[unsigned(number)]
        outcome.weight += weight
        outcome.reward += (reward - outcome.reward) * weight / outcome.weight
        edge.weight += weight

    def outcome_at(self, edge: Any, share: float) -> int:
        """The node of the outcome that a number from 0 to 1 falls on."""
        outcome, left = self.outcomes[unsigned(edge.outcome)], share * edge.weight
        while outcome.next != NONE and left >= outcome.weight:
            outcome, left = self.outcomes[unsigned(outcome.next)], left - outcome.weight
        return signed(outcome.node)

    def back_up(self, number: int) -> None:
        """Value each action of a node by its outcomes. One that may stay put is valued as if repeated until it left."""
        node = self.nodes[unsigned(number)]
        best, weighted, visits = -math.inf, 0.0, 0
        for each in range(node.first_edge, node.first_edge + node.edge_count):
            edge = self.edges[unsigned(each)]
            total, staying, cursor = 0.0, 0.0, signed(edge.outcome)
            while cursor != NONE:
                outcome = self.outcomes[unsigned(cursor)]
                later = 0.0 if outcome.node == number else self.nodes[unsigned(outcome.node)].value
                total += outcome.weight * (outcome.reward + self.discount * later)
                staying += outcome.weight * (outcome.node == number)
                cursor = signed(outcome.next)
            edge.value = total / (edge.weight - self.discount * staying)
            best, visits = max(best, edge.value), visits + edge.visits + 1
            weighted += edge.value * (edge.visits + 1)
        if visits:
            node.value = best if self.is_bellman else weighted / visits

    def expected(self, edge: Any, values: Floats, discount: float) -> float:
        total, cursor = 0.0, signed(edge.outcome)
        while cursor != NONE:
            outcome = self.outcomes[unsigned(cursor)]
            total += outcome.weight * (outcome.reward + discount * values[unsigned(outcome.node)])
            cursor = signed(outcome.next)
        return float(total / edge.weight)

    def backward_induction(self, steps: int, discount: float) -> None:
        """Put each node's value with that many steps left in `layers[0]`.

        A node that is not expanded is taken to earn its playout's return evenly over the playout's steps.
        """
        values, following, count = self.layers[0], self.layers[1], self.node_count()
        for number in range(count):
            values[number] = self.nodes[number].leaf
        span = 0.0
        for _ in range(steps):
            span, change, size = 1 + discount * span, 0.0, 0.0
            for number in range(count):
                node = self.nodes[number]
                best = (
                    -math.inf if node.edge_count else node.leaf + (node.playout - node.leaf) * min(span / node.span, 1)
                )
                for each in range(node.first_edge, node.first_edge + node.edge_count):
                    best = max(best, self.expected(self.edges[unsigned(each)], values, discount))
                following[number], change, size = best, max(change, abs(best - values[number])), max(size, abs(best))
            copy_row(following[:count], values)
            if change <= _SETTLED * size:
                break
