"""States in order of their distance from a goal, in which one sweep carries values a long way."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tabplan_spec.core.arrays import Floats, Indices, Mask, marked, run_members, run_starts
from tabplan_spec.jit import kernel, unsigned
from tabplan_spec.jit.heap import Heap
from tabplan_spec.solvers.dp.rows import Derived, Rows, derive

_STATES_IN_A_SLICE = 200_000


def nearest_first(rows: Rows, ends: Mask) -> Indices:
    """The states that can reach `ends`, by Dijkstra's algorithm. A move's length is its cost over its probability.

    In a deterministic model with costs alone, this is the order of the optimal values.
    """
    cost = np.maximum(-rows.reward, 0.0)
    least = cost.min(initial=np.inf, where=cost > 0)
    cost = np.maximum(cost, max(least / 1024, cost.max() * 1e-12)) / cost.max() if least < np.inf else cost + 1
    outcomes = len(rows.next_state)
    into = _Predecessors(
        np.zeros(rows.states + 2, np.uint32), np.empty(outcomes, np.uint32), np.empty(outcomes, np.float32)
    )
    _list_predecessors(rows, cost, into)

    heap, distance = Heap.empty(rows.states), np.where(ends, 0.0, np.inf)
    _queue_ends(heap, ends)
    order, done = np.empty(rows.states, np.uint32), 0
    while heap.size[0]:
        done = _settle(into, heap, distance, order, done)
    return order[:done]


def reordered(rows: Rows, order: Indices, ends: Mask) -> Derived:
    """The model with its states renumbered in `order`, those it leaves out last, and with `ends` made terminal."""
    order = np.concatenate([order, np.flatnonzero(~marked(order, rows.states)).astype(np.uint32)])
    index = np.empty(rows.states, np.int64)
    index[order] = np.arange(rows.states)
    counts = np.where(ends, 0, np.diff(rows.first_pair))[order]
    return derive(rows, index, run_members(rows.first_pair[order], counts).astype(np.int64), run_starts(counts))


class _Predecessors(NamedTuple):
    """The moves into each state, as compressed rows."""

    first: Indices
    source: Indices
    length: NDArray[np.float32]


@kernel
def _list_predecessors(rows: Rows, cost: Floats, into: _Predecessors) -> None:
    for successor in rows.next_state:
        into.first[successor + unsigned(2)] += 1
    for state in range(2, len(into.first)):
        into.first[state] += into.first[state - 1]
    for state in range(len(rows.first_pair) - 1):
        for pair in range(rows.first_pair[state], rows.first_pair[state + 1]):
            for outcome in range(rows.first_outcome[pair], rows.first_outcome[pair + 1]):
                cursor = rows.next_state[outcome] + unsigned(1)
                slot = into.first[cursor]
                into.first[cursor] += 1
                into.source[slot], into.length[slot] = state, min(cost[pair] / rows.probability[outcome], 1e30)


@kernel
def _queue_ends(heap: Heap, ends: Mask) -> None:
    for state in range(len(ends)):
        if ends[state]:
            heap.promote(state, 0.0)


@kernel
def _settle(into: _Predecessors, heap: Heap, distance: Floats, order: Indices, done: int) -> int:
    """Dijkstra's loop, for a slice of the states so that Ctrl-C is heard. Returns how many are now in `order`."""
    pause = done + _STATES_IN_A_SLICE
    while heap.size[0] and done < pause:
        state = order[done] = unsigned(heap.pop(True))
        done += 1
        for move in range(into.first[state], into.first[state + unsigned(1)]):
            source, length = into.source[move], distance[state] + into.length[move]
            if length < distance[source]:
                distance[source] = length
                heap.promote(source, -length)
    return done
