"""The discounted or total reward, one strong component at a time, each after all that it leads to."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple, Self

import numpy as np

from tabplan_spec.core.arrays import Floats, Indices, Integers, marked, run_members, run_starts
from tabplan_spec.jit import compact_kernel, signed, unsigned
from tabplan_spec.jit.parallel import interruptibly
from tabplan_spec.solvers.dp import auto, elimination
from tabplan_spec.solvers.dp.components import Partition, Search, lump_rest, split, unsplit
from tabplan_spec.solvers.dp.free_cycles import FreeCycles, find_groups, route_to_exits
from tabplan_spec.solvers.dp.interval_iteration import Packed, sweep_until_proved
from tabplan_spec.solvers.dp.job import Job, Solved, allowed_error, between
from tabplan_spec.solvers.dp.known import VALUE, Known, back_up_single_state, values_and_bounds
from tabplan_spec.solvers.dp.qualitative import solve_from_graph
from tabplan_spec.solvers.dp.rows import EPSILON, STOP, Derived, Rows, absorbing_states, derive
from tabplan_spec.solvers.dp.total import cycles_in_parent, total

_STATES_IN_A_SLICE = 50_000
_LEAST_GIANT = 100
"""A component with half of all states, and this many, leaves too little to be worth splitting off."""
_LEAST_DISCOUNTED_GIANT = 10_000
"""Under a discount the whole model is quick to solve, so the search gives up at an eighth of it, and this many."""
_FEW_PAIRS = 100
_LONG_SWEEP = 500_000
"""With more outcomes than this, one component may take too long for Ctrl-C to wait."""


class _Sweeping(NamedTuple):
    free: FreeCycles
    packed: Packed
    tolerance: float

    @classmethod
    def allocated_for(cls, rows: Rows, parts: Partition, search: Search, most: int, tolerance: float) -> Self:
        packed = Packed.allocated_for(rows, most)
        free = FreeCycles.allocated_for(rows, parts, search._replace(target=packed.next_state))
        return cls(free, packed, float(tolerance))


def by_components(rows: Rows, job: Job, *, must_end: bool = False) -> Solved:
    """A method that was asked for by name runs on the whole model, as it does in the textbooks."""
    if job.method != "auto" or rows.discount == 0:
        return _as_a_whole(rows, job, must_end)
    is_small = rows.states <= elimination.MOST_STATES
    giant = rows.states if is_small else max(rows.states // 2, _LEAST_GIANT)
    is_free = rows.discount == 1 and not is_small and _has_free_steps(rows)
    if rows.discount < 1:
        most = min(giant, max(rows.states // 8, _LEAST_DISCOUNTED_GIANT))
    else:
        most = rows.states if is_free else giant
    # Where steps are free, the search waits at the first cycle: the graph alone often gives all the other values.
    parts, search = unsplit(rows)
    rest = split(search, parts, 0, rows.states, 1 if is_free else most)
    if rest < rows.states:
        if not is_free:
            del parts, search
            return _as_a_whole(rows, job, must_end)
        rest = lump_rest(search, parts, rest)
    policy = np.empty(rows.states, np.int64)
    known = Known(rows, parts, np.empty((rows.states, 3)), policy, must_end, float(job.reward_error))

    start, sweeping, method, iterations, batch = 0, None, "in-place", 1, max(elimination.MOST_STATES, 1)
    while start < rows.states:
        if start == rest:
            if solve_from_graph(known, start, rows.states):
                break
            rest = split(search, parts, start, rows.states, most)
        pause = min(start + _STATES_IN_A_SLICE, rest)
        start, sweeps = _take_turn(known, sweeping, start, pause)
        if start < pause and sweeping is None and not is_small:
            sweeping = _Sweeping.allocated_for(rows, parts, search, most, job.tolerance)
        elif start < pause:
            # Each call of another method has a fixed cost, so each takes on twice as many states as the last.
            stop = _end_of_cycles(parts, start, min(batch, rest - start))
            if stop - start > giant or stop - start == np.count_nonzero(~rows.terminal):
                del sweeping, known, parts, search  # the whole model needs their memory
                return _as_a_whole(rows, job, must_end)
            solved = _solve_part(known, np.sort(parts.order[start:stop]), job)
            if not solved.bound < np.inf:
                return Solved(np.zeros(rows.states), rows.any_policy, np.inf, solved.method)
            start, method, sweeps, batch = stop, solved.method, max(sweeps, solved.iterations), 2 * batch
        iterations = max(iterations, sweeps)
        if job.progress:
            job.progress(0.99 * start / rows.states, 1.0)
    values, bounds = np.empty(rows.states), np.empty(rows.states)
    values_and_bounds(known.values, values, bounds)
    return Solved(values, policy, bounds, method, iterations)


def _take_turn(known: Known, sweeping: _Sweeping | None, start: int, pause: int) -> tuple[int, int]:
    """`_solve_in_turn`, which in a large model runs on a thread of its own, so that Ctrl-C can end its sweeps."""
    turn = partial(_solve_in_turn, known, sweeping, start, pause)
    if sweeping is None or len(known.rows.next_state) <= _LONG_SWEEP:
        return turn()
    try:
        return interruptibly(turn)
    except BaseException:
        sweeping.packed.is_cancelled[0] = True
        raise


@compact_kernel
def _solve_in_turn(known: Known, sweeping: _Sweeping | None, start: int, pause: int) -> tuple[int, int]:
    """Solve components from position `start` on. Returns where it stopped, and the most sweeps that one took.

    It stops short of `pause` only at a component that needs another method. Without `sweeping` that is any with a
    cycle, and the code for those is not compiled.
    """
    most = 1
    while start < pause:
        stop = signed(known.parts.end[unsigned(start)])
        if stop == start + 1:
            if not back_up_single_state(known, known.parts.order[unsigned(start)]):
                break
        elif sweeping is None:
            break
        elif not solve_from_graph(known, start, stop):
            has_groups = find_groups(known, sweeping.free, start, stop)
            # Errors are handed on to later components, so each may have a little more than the one before.
            aim = sweeping.tolerance * (0.1 + 0.8 * stop / len(known.policy))
            sweeps = sweep_until_proved(known, sweeping.free.groups, sweeping.packed, start, stop, aim)
            if not sweeps:
                break
            if has_groups:
                route_to_exits(known.rows, sweeping.free, known.policy, start, stop)
            most = max(most, sweeps)
        start = stop
    return start, most


def _end_of_cycles(parts: Partition, start: int, count: int) -> int:
    """Where the last component ends that has a cycle and a state among the next `count`; at least, the first one."""
    label = parts.label[parts.order[start : start + count]]
    end = parts.end[label]
    return int(end.max(initial=end[0], where=end - label > 1))


def _has_free_steps(rows: Rows) -> bool:
    """Whether more pairs pay nothing than those of an absorbing goal."""
    free = int(np.count_nonzero(rows.reward == 0))
    return free > 0 and (free > _FEW_PAIRS or not absorbing_states(rows)[_owners_of_free_pairs(rows)].all())


def _owners_of_free_pairs(rows: Rows) -> Integers:
    pairs = (rows.reward == 0).nonzero()[0].astype(np.uint32)
    return np.asarray(rows.first_pair[1:].searchsorted(pairs, "right"))


def _as_a_whole(rows: Rows, job: Job, must_end: bool) -> Solved:
    return auto.discounted(rows, job) if rows.discount < 1 else total(rows, job, must_end=must_end)


def _solve_part(known: Known, states: Indices, job: Job) -> Solved:
    """Solve some components as a model of their own, in which each state that they lead to pays its value and ends."""
    part, exits = _with_exits(known.rows, states, known.values[:, VALUE])
    job = replace(job, tolerance=job.tolerance * len(states) / known.rows.states / 16, progress=None)

    def paying(amounts: Floats) -> Solved:
        part.rows.reward[len(part.rows.reward) - len(exits) :] = np.where(amounts > -np.inf, amounts, -1.0)
        with cycles_in_parent(lambda own: marked(part.origin[own & (part.origin != STOP)], len(known.rows.reward))):
            return _as_a_whole(part.rows, job, known.must_end)

    low, value, high = known.values[exits].T
    solved = paying(value)
    inherited = np.max(high - low, initial=0.0, where=value > -np.inf)
    if inherited <= allowed_error(job.tolerance, solved.values[: len(states)]).min():
        solved = solved._replace(bounds=solved.bounds + inherited)
    else:  # the error of a huge value must count only in the states that go there
        solved = between(paying(low), paying(high))

    values, bounds = solved.values[: len(states)], solved.each_bound[: len(states)]
    bounds = np.where(values > -np.inf, bounds + EPSILON * (np.abs(values) + bounds), 0.0)
    known.values[states] = np.stack([values - bounds, values, values + bounds], axis=1)
    known.policy[states] = np.append(part.origin, -1)[solved.policy[: len(states)]]
    return solved


def _with_exits(rows: Rows, states: Indices, values: Floats) -> tuple[Derived, Integers]:
    """The model of `states`, then of the exits that they lead to, and then of an end. Those exits are returned too."""
    counts = rows.first_pair[states + 1] - rows.first_pair[states]
    pairs = run_members(rows.first_pair[states], counts).astype(np.int64)
    first, last = rows.first_outcome[rows.first_pair[states]], rows.first_outcome[rows.first_pair[states + 1]]
    beyond = marked(rows.next_state[run_members(first, last - first)], rows.states) & ~rows.terminal
    beyond[states] = False
    exits = np.flatnonzero(beyond)
    image = np.full(rows.states, len(states) + len(exits))
    image[np.concatenate([states, exits])] = np.arange(len(states) + len(exits))
    first_pair = run_starts(np.concatenate([counts, np.ones(len(exits), np.uint32), np.zeros(1, np.uint32)]))
    part = derive(rows, image, np.concatenate([pairs, np.full(len(exits), STOP)]), first_pair)
    dead = np.flatnonzero(values[exits] == -np.inf)  # these loop at a loss, so they are dead ends here too
    part.rows.next_state[part.rows.first_outcome[len(pairs) + dead]] = len(states) + dead
    return part, exits
