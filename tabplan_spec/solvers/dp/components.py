"""A model's strong components, successors first, and an order in which to sweep each.

`reachability.strong_components` serves wherever labels are enough. SciPy's search gives no order, and cannot stop
early or split one run again from compiled code.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tabplan_spec.core.arrays import Indices
from tabplan_spec.jit import compact_kernel, inline, unsigned
from tabplan_spec.solvers.dp.rows import Rows, moves_of

_UNSEEN, DONE = -1, 2**31 - 1


class Partition(NamedTuple):
    """Sets of states, each of which is a run of `order` and is known by the position at which it starts."""

    order: Indices
    label: Indices
    """For each state, where its run starts."""
    end: Indices
    """For the position at which a run starts, where it ends."""


class Search(NamedTuple):
    """A graph, and the stacks of Gabow's path-based search for its strong components."""

    first_pair: Indices
    first_outcome: Indices
    target: Indices
    depth: NDArray[np.int32]
    """For each state, how many were open when it was found."""
    path: Indices
    cursor: Indices
    boundary: NDArray[np.int32]
    finished: Indices
    roots: Indices


def unsplit(rows: Rows) -> tuple[Partition, Search]:
    """The last state comes first. Models tend to number states as they are found, so searches from there are short."""
    depth, boundary = np.empty((2, rows.states), np.int32)
    label, end, path, cursor, finished, roots = np.empty((6, rows.states), np.uint32)
    search = Search(
        rows.first_pair, rows.first_outcome, rows.next_state, depth, path, cursor, boundary, finished, roots
    )
    return Partition(np.arange(rows.states - 1, -1, -1, dtype=np.uint32), label, end), search


@compact_kernel
def split(search: Search, parts: Partition, start: int, stop: int, most: int) -> int:
    """Split a run into components, each after all that it leads to, and with its states as they were finished.

    Edges may leave the run only for states that this search has placed. Returns the position up to which it is split,
    which is short of `stop` if a component was seen to have more than `most` states.
    """
    for position in range(unsigned(start), unsigned(stop)):
        state = search.roots[position] = parts.order[position]
        search.depth[state] = _UNSEEN
    placed, top, last, opened, waiting = start, -1, -1, 0, 0
    for position in range(unsigned(start), unsigned(stop)):
        state = search.roots[position]
        while top >= 0 or search.depth[state] == _UNSEEN:
            if search.depth[state] == _UNSEEN:
                top, last = top + 1, last + 1
                search.path[unsigned(top)] = state
                search.cursor[unsigned(top)] = search.first_outcome[search.first_pair[state]]
                search.depth[state] = search.boundary[unsigned(last)] = opened
                opened += 1
            state = search.path[unsigned(top)]
            edge = unsigned(search.cursor[unsigned(top)])
            end = search.first_outcome[search.first_pair[state + unsigned(1)]]
            while edge < end and search.depth[search.target[edge]] != _UNSEEN:
                while search.boundary[unsigned(last)] > search.depth[search.target[edge]]:
                    last -= 1
                edge += unsigned(1)
            size = opened - search.boundary[unsigned(last)]
            if size > most:
                return placed
            if edge < end:
                search.cursor[unsigned(top)], state = edge + unsigned(1), search.target[edge]
                continue
            search.finished[unsigned(waiting)] = state
            top, waiting = top - 1, waiting + 1
            if search.depth[state] == search.boundary[unsigned(last)]:
                last, opened, waiting = last - 1, opened - size, waiting - size
                for offset in range(size):
                    member = parts.order[unsigned(placed + offset)] = search.finished[unsigned(waiting + offset)]
                    parts.label[member], search.depth[member] = placed, DONE
                parts.end[unsigned(placed)] = placed + size
                placed += size
    return placed


@compact_kernel
def lump_rest(search: Search, parts: Partition, placed: int) -> int:
    """After `split` has stopped short, place the states that go nowhere, and make one run of the others.

    Returns where that starts.
    """
    count = 0
    for state in search.roots:
        if search.depth[state] != DONE:
            edge = unsigned(search.first_outcome[search.first_pair[state]])
            end = search.first_outcome[search.first_pair[state + unsigned(1)]]
            while edge < end and search.target[edge] == state:
                edge += unsigned(1)
            if edge < end:
                search.finished[count], count = state, count + 1
            else:
                parts.order[placed], parts.label[state], parts.end[placed] = state, placed, placed + 1
                search.depth[state], placed = DONE, placed + 1
    for offset in range(count):
        state = parts.order[placed + offset] = search.finished[offset]
        parts.label[state] = placed
    parts.end[placed] = placed + count
    return placed


@inline
def order_for_sweeps(rows: Rows, parts: Partition, search: Search, start: int, stop: int) -> None:
    """Put states after their successors as far as cycles allow, by Kahn's algorithm from the end of the run backwards.

    Where every state waits for another, the one that was met first goes next. That cuts the cycles at one depth, where
    a depth-first order cuts each many times, and a value needs a sweep to cross each cut.
    """
    states, waiting, is_met, met = parts.order[start:stop], search.depth, search.boundary, search.path
    for state in states:
        waiting[state], is_met[state] = 0, False
    for state in states:
        for move in moves_of(rows, state):
            after = rows.next_state[move]
            if parts.label[after] == start:
                waiting[after] += after != state
    met[0], first_met, last_met, placed = states[-1], 0, 1, len(states)
    for position in range(len(states) - 1, -1, -1):
        while placed > position:
            state, first_met = met[first_met], first_met + 1
            if waiting[state] > 0:
                placed -= 1
                states[placed], waiting[state] = state, 0
        for move in moves_of(rows, states[position]):
            after = rows.next_state[move]
            if parts.label[after] == start and waiting[after] > 0:
                waiting[after] -= 1
                if not waiting[after]:
                    placed -= 1
                    states[placed] = after
                elif not is_met[after]:
                    met[last_met], is_met[after], last_met = after, True, last_met + 1
