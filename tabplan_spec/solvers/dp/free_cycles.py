"""The free end components within one strong component: sets in which a policy can move at will for nothing."""

from typing import NamedTuple, Self

import numpy as np

from tabplan_spec.core.arrays import Indices, Integers, Mask
from tabplan_spec.jit import inline, signed
from tabplan_spec.mdp.tables import reachability
from tabplan_spec.solvers.dp.components import DONE, Partition, Search, order_for_sweeps, split
from tabplan_spec.solvers.dp.known import Known
from tabplan_spec.solvers.dp.qualitative import some_may_stay
from tabplan_spec.solvers.dp.rows import Rows, outcomes_of, pairs_of

_WORTH_ORDERING = 200
_drop_pairs_into = inline(reachability.drop_pairs_into)


class FreeCycles(NamedTuple):
    """Room for one component. Its states are numbered as in the model."""

    groups: Partition
    """The end components, and the other states one by one. It shares its `order` with the strong components."""
    search: Search
    kept: Mask
    """The pairs that pay nothing and keep to their group."""
    owner: Indices
    first_into: Indices
    last_into: Indices
    into: Indices
    """The kept pairs that lead to each state."""
    left: Indices
    """For each state, how many of its pairs are kept."""

    @classmethod
    def allocated_for(cls, rows: Rows, parts: Partition, search: Search) -> Self:
        """The `target` of `search` is written to, and others may use it once the groups are found."""
        label, end, first_into, last_into, left = np.empty((5, rows.states), np.uint32)
        into = np.empty(len(rows.next_state), np.uint32)
        kept, owner = np.empty(len(rows.reward), bool), np.empty(len(rows.reward), np.uint32)
        groups = Partition(parts.order, label, end)
        return cls(groups, search, kept, owner, first_into, last_into, into, left)


@inline
def find_groups(known: Known, free: FreeCycles, start: int, stop: int) -> bool:
    """Split a component into groups, in the order of a sweep. Returns whether any has more than one state.

    Pairs that leave a run are dropped and the run is split again, until none does. Only that run is searched again.
    """
    rows, parts, groups = known.rows, known.parts, free.groups
    may_stay, is_ordered = False, stop - start <= _WORTH_ORDERING
    if not is_ordered and stop - start > len(parts.order) // 32:
        _in_reverse_of_the_model(parts, start)
    if rows.discount == 1 and some_may_stay(known, start, stop, False):
        is_free = _keep_free_pairs(rows, parts, free, start, stop)
        may_stay = _drop_into_stuck(free, start, stop) < stop - start
        if is_free and not may_stay:  # in the order in which they got stuck, one sweep takes the exits to every state
            is_ordered = True
            for offset in range(stop - start):
                groups.order[start + offset] = free.search.path[-1 - offset]
    if not is_ordered:
        order_for_sweeps(rows, parts, free.search, start, stop)
    for position in range(start, stop):
        groups.label[groups.order[position]] = start if may_stay else position

    position, is_first, found, groups.end[start] = start, True, False, stop
    while may_stay and position < stop:
        end = signed(groups.end[position])
        if end > position + 1 and (_drop_leaving(rows, free, position, end) or is_first):
            split(free.search, groups, position, end, end)
        else:
            position, found = end, found or end > position + 1
        is_first = False
    return found


@inline
def _in_reverse_of_the_model(parts: Partition, start: int) -> None:
    """Passes over a large component then read the model's arrays in sequence, which is several times faster."""
    position = start
    for state in range(len(parts.order) - 1, -1, -1):
        if parts.label[state] == start:
            parts.order[position], position = state, position + 1


@inline
def _stays(rows: Rows, pair: int, label: Indices, state: int) -> bool:
    """Whether a pair keeps to the run of its state, and does more than loop."""
    moves = False
    for outcome in outcomes_of(rows, pair):
        if label[rows.next_state[outcome]] != label[state]:
            return False
        moves |= rows.next_state[outcome] != state
    return moves


@inline
def _keep_free_pairs(rows: Rows, parts: Partition, free: FreeCycles, start: int, stop: int) -> bool:
    """List the free pairs that stay, by the states that they lead to. Returns whether no other pair stays."""
    states, slot, is_free = parts.order[start:stop], 0, True
    for state in states:
        free.left[state], free.last_into[state] = 0, 0
    for state in states:
        for pair in pairs_of(rows, state):
            stays = _stays(rows, pair, parts.label, state)
            kept = free.kept[pair] = stays and rows.reward[pair] == 0
            free.owner[pair], is_free = state, is_free and kept == stays
            free.left[state] += kept
            for outcome in outcomes_of(rows, pair):
                after = free.search.target[outcome] = rows.next_state[outcome] if kept else state
                free.last_into[after] += kept
    for state in states:
        free.first_into[state], slot = slot, slot + free.last_into[state]
        free.last_into[state] = free.first_into[state]
    for state in states[::-1]:  # so that of those which get stuck together, the first in the run is taken up first
        for pair in pairs_of(rows, state):
            if free.kept[pair]:
                for outcome in outcomes_of(rows, pair):
                    free.into[free.last_into[rows.next_state[outcome]]] = pair
                    free.last_into[rows.next_state[outcome]] += 1
    return is_free


@inline
def _drop_into_stuck(free: FreeCycles, start: int, stop: int) -> int:
    """Drop the pairs that may enter a state which has none left. Returns how many such states there are."""
    stuck, height = free.search.path, 0
    for state in free.groups.order[start:stop]:
        if not free.left[state]:
            stuck[height], height = state, height + 1
    return _drop_pairs_into(free.first_into, free.last_into, free.into, free.owner, free.kept, free.left, stuck, height)


@inline
def _drop_leaving(rows: Rows, free: FreeCycles, start: int, stop: int) -> bool:
    """Drop the pairs that leave the run. Returns whether its graph has changed since it was last split.

    The outcomes of a pair that was dropped become loops, which the search ignores.
    """
    states, changed = free.groups.order[start:stop], False
    for state in states:
        for pair in pairs_of(rows, state):
            if free.kept[pair] and not _stays(rows, pair, free.groups.label, state):
                free.kept[pair] = False
                free.left[state] -= 1
    _drop_into_stuck(free, start, stop)
    for state in states:
        for pair in pairs_of(rows, state):
            if not free.kept[pair]:
                for outcome in outcomes_of(rows, pair):
                    changed |= free.search.target[outcome] != state
                    free.search.target[outcome] = state
    return changed


@inline
def route_to_exits(rows: Rows, free: FreeCycles, policy: Integers, start: int, stop: int) -> None:
    """Each state holds the pair that was chosen for its group. Send the others of the group to that pair's state.

    The search goes breadth first and backwards, and takes the pair that is likeliest to lead to a state with a route.
    """
    groups, queue, mark, queued, routed = free.groups, free.search.path, free.search.depth, -2, -3
    while start < stop:
        queue[0], head, tail = free.owner[policy[groups.order[start]]], 0, signed(groups.end[start] > start + 1)
        while head < tail:
            state, head, surest = queue[head], head + 1, 0.0
            for pair in pairs_of(rows, state):
                if free.kept[pair] and head > 1:
                    nearer = 0.0
                    for outcome in outcomes_of(rows, pair):
                        nearer += rows.probability[outcome] * (mark[rows.next_state[outcome]] == routed)
                    if nearer > surest:
                        surest, policy[state] = nearer, pair
            mark[state] = routed
            for pair in free.into[free.first_into[state] : free.last_into[state]]:
                source = free.owner[pair]
                if free.kept[pair] and mark[source] == DONE and groups.label[source] == start:
                    mark[source], queue[tail], tail = queued, source, tail + 1
        start = signed(groups.end[start])
