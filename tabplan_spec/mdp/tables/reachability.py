"""Graph algorithms on a table: reachability, strong components and end components. Small tables need no Numba."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, Protocol

import numpy as np
import scipy  # which loads `sparse` only when that is first used
from numpy.typing import NDArray

from tabplan_spec.core.arrays import Indices, Mask, marked, owners, run_starts

Labels = NDArray[np.int64]
"""A number for each state, shared by the states of one group and counted from 0; -1 for a state in no group."""

_WORTH_COMPILING = 300_000


class Successors(Protocol):
    """The rows of a `Table`, or of a model that a solver derived from one."""

    @property
    def first_pair(self) -> Indices: ...
    @property
    def first_outcome(self) -> Indices: ...
    @property
    def next_state(self) -> Indices: ...


def state_graph(rows: Successors, pairs: Mask | None = None) -> scipy.sparse.csr_array[Any]:
    """An edge from each state to each successor of its pairs, or of those among `pairs`. Edges may repeat."""
    first, targets = rows.first_outcome, rows.next_state
    if pairs is not None and not pairs.all():
        lengths = np.diff(first)
        first, targets = run_starts(lengths * pairs), targets[np.repeat(pairs, lengths)]
    return _graph(first[rows.first_pair], targets)


def _graph(first: Indices, targets: Indices) -> scipy.sparse.csr_array[Any]:
    edges = (np.ones(len(targets), bool), targets.astype(np.int32), first.astype(np.int32))
    return scipy.sparse.csr_array(edges, shape=(len(first) - 1,) * 2)


def breadth_first(graph: scipy.sparse.csr_array[Any], sources: Mask) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
    """The states that `sources` lead to, nearest first, and the state before each; a source has none (negative)."""
    root = len(sources)
    targets = np.concatenate([graph.indices, np.flatnonzero(sources)], dtype=np.int32)
    first = np.append(graph.indptr, len(targets)).astype(np.int32)
    rooted = scipy.sparse.csr_array((np.ones(len(targets)), targets, first), shape=(root + 1, root + 1))
    order, before = scipy.sparse.csgraph.breadth_first_order(rooted, root)
    return order[1:], np.where(before == root, -1, before)[:root]


def reached(rows: Successors, sources: Mask, pairs: Mask | None = None) -> Mask:
    """The states that `sources` may lead to, themselves included."""
    return marked(breadth_first(state_graph(rows, pairs), sources)[0], len(sources))


def reaching(rows: Successors, targets: Mask, pairs: Mask | None = None) -> Mask:
    """The states that may lead to `targets`, themselves included."""
    return marked(breadth_first(state_graph(rows, pairs).T.tocsr(), targets)[0], len(targets))


def strong_components(rows: Successors, pairs: Mask | None = None) -> Labels:
    graph = state_graph(rows, pairs)
    graph.sum_duplicates()  # SciPy's search may never return if an edge is listed twice
    return scipy.sparse.csgraph.connected_components(graph, connection="strong")[1].astype(np.int64)


def joined_by(rows: Successors, outcomes: Mask) -> Labels:
    """The groups of states that these outcomes join, whichever way they lead."""
    first = run_starts(outcomes)[rows.first_outcome]  # type: ignore[arg-type]
    graph = _graph(first[rows.first_pair], rows.next_state[outcomes])
    return scipy.sparse.csgraph.connected_components(graph, directed=False)[1].astype(np.int64)


def end_components(rows: Successors, pairs: Mask) -> tuple[Labels, Mask]:
    """The largest sets of states in which a policy made of `pairs` can stay, visiting all, and the pairs that stay."""
    owner, states = owners(rows.first_pair), len(rows.first_pair) - 1
    if not pairs.any():
        return np.full(states, -1), pairs
    loops = pairs & stays_in(rows, np.arange(states))
    kept, label, is_chain = pairs & ~loops, np.arange(states), np.diff(rows.first_pair).max() == 1
    while _drop_pairs_into_stuck_states(rows, kept, np.zeros(states, bool)):
        label = strong_components(rows, kept)
        leaving = kept & ~stays_in(rows, label)
        if is_chain:  # with no other pair to take, one way out of a group is a way out for all its states
            kept &= ~marked(label[owner[leaving]], states)[label[owner]]
        if is_chain or not leaving.any():
            break
        kept &= ~leaving
        label = np.arange(states)
    inside = kept | loops
    return renumbered(label, marked(owner[inside], states)), inside


def renumbered(label: Labels, members: Mask) -> Labels:
    """The same groups of `members`, counted from 0."""
    numbered = np.full(len(label), -1)
    numbered[members] = np.unique(label[members], return_inverse=True)[1]
    return numbered


def sure_to_reach(rows: Successors, targets: Mask) -> tuple[Mask, Mask]:
    """The states from which some policy reaches `targets` with probability 1, and the pairs that keep that open."""
    owner = owners(rows.first_pair)
    kept = ~targets[owner] & ~stays_in(rows, np.arange(len(targets)))
    while True:
        sure = reaching(rows, targets, kept)
        if sure[owner[kept]].all() and not (kept & may_enter(rows, ~sure)).any():
            return sure, sure[owner] & ~may_enter(rows, ~sure)
        kept &= sure[owner]
        _drop_pairs_into_stuck_states(rows, kept, targets)


def may_enter(rows: Successors, states: Mask) -> Mask:
    """The pairs with an outcome among `states`."""
    return _any_outcome(rows, states[rows.next_state])


def _any_outcome(rows: Successors, outcomes: Mask) -> Mask:
    return np.logical_or.reduceat(outcomes, rows.first_outcome[:-1]) if len(outcomes) else outcomes


def stays_in(rows: Successors, label: Labels) -> Mask:
    """The pairs whose every outcome has the label of their own state."""
    compact = label.astype(np.int32)
    own = np.repeat(compact, np.diff(rows.first_outcome[rows.first_pair]))
    return ~_any_outcome(rows, compact[rows.next_state] != own)


def _drop_pairs_into_stuck_states(rows: Successors, kept: Mask, spared: Mask) -> bool:
    """Clear from `kept` each pair that may enter a state with no kept pair, until none does. Is any pair left?"""
    owner, states = owners(rows.first_pair), len(spared)

    def stuck() -> Mask:
        return ~marked(owner[kept], states) & ~spared

    at_first = stuck()
    kept &= ~may_enter(rows, at_first)
    queue = np.flatnonzero(stuck() & ~at_first)
    if len(queue) and kept.any():
        edges = (np.ones(len(rows.next_state), bool), rows.next_state.astype(np.int32), rows.first_outcome)
        into = scipy.sparse.csr_array(edges, shape=(len(kept), states)).tocsc()
        left = np.bincount(owner[kept], minlength=states) + spared
        arrays = (into.indptr, into.indptr[1:], into.indices, owner, kept, left, np.resize(queue, states))
        cascade = _compiled_cascade() if len(rows.next_state) > _WORTH_COMPILING else _interpreted_cascade
        cascade(*arrays, height=len(queue))
    return bool(kept.any())


def drop_pairs_into(first: Any, last: Any, into: Any, owner: Any, kept: Any, left: Any, stack: Any, height: int) -> int:
    """Each stuck state on `stack` clears the pairs into it from `kept`, which may leave others with no pair `left`.

    Returns how many were stuck in the end. They are listed in their order, from the far end of `stack` backwards.
    """
    count = 0
    while height:
        height, count = height - 1, count + 1
        state = stack[-count] = stack[height]
        for pair in into[first[state] : last[state]]:
            if kept[pair]:
                kept[pair] = False
                left[owner[pair]] -= 1
                if left[owner[pair]] == 0:
                    stack[height] = owner[pair]
                    height += 1
    return count


def _interpreted_cascade(*arrays: NDArray[Any], height: int) -> int:
    """Python indexes a memoryview several times faster than an array."""
    views: list[Any] = [array.data for array in arrays]
    return drop_pairs_into(*views, height=height)  # type: ignore[misc]


@functools.cache
def _compiled_cascade() -> Callable[..., int]:
    from tabplan_spec.jit import kernel

    return kernel(drop_pairs_into)
