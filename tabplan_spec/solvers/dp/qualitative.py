"""Qualitative analysis: the graph alone gives the values where moving is free and all are sure of the best exit."""

import numpy as np

from tabplan_spec.jit import compact_kernel, inline
from tabplan_spec.solvers.dp.known import Known, larger, on_leaving, smaller, store
from tabplan_spec.solvers.dp.rows import EPSILON, outcomes_of, pairs_of

_MOST_VISITS = 10
"""How often, on average, the sweeps that look for ways out may visit a state."""


@compact_kernel
def solve_from_graph(known: Known, start: int, stop: int) -> bool:
    """The run may hold several components. Where staying for ever is allowed and possible, it is an exit worth 0."""
    staying = 0.0 if known.rows.discount == 1 and not known.must_end else -np.inf
    may_apply, floor, worst, best, ceiling = _survey_exits(known, start, stop, staying)
    if not may_apply:
        return False
    if -np.inf < best < staying and _is_as_good(worst, best) and not some_may_stay(known, start, stop, True):
        value = worst
    else:
        best, ceiling = larger(best, staying), larger(ceiling, staying)
        must_leave = known.rows.discount == 1 and best > staying
        any_policy_will_do = floor >= best and not must_leave
        floor, value = (best, best) if any_policy_will_do else _choose_best_exits(known, start, stop, best, must_leave)
    if np.isnan(value):
        return False
    for state in known.parts.order[start:stop]:
        store(known, state, floor, value, ceiling)
    return True


@inline
def _survey_exits(known: Known, start: int, stop: int, staying: float) -> tuple[bool, float, float, float, float]:
    """Whether the graph may give the values; and its exits' least low, worst and best value, and greatest high."""
    rows, floor, worst, best, ceiling, forced = known.rows, np.inf, np.inf, -np.inf, -np.inf, np.inf
    for state in known.parts.order[start:stop]:
        known.policy[state], its_best = rows.first_pair[state], -np.inf
        for pair in pairs_of(rows, state):
            leaving, low, value, high = on_leaving(known, pair, state, False)
            if leaving > 0:
                floor, ceiling, its_best = smaller(floor, low), larger(ceiling, high), larger(its_best, value)
                worst, best = smaller(worst, value), larger(best, value)
            elif rows.reward[pair] == 0:
                its_best = np.inf
            else:
                return False, floor, worst, best, ceiling
        forced = smaller(forced, its_best)
        if not ((_is_as_good(forced, larger(best, staying)) or _is_as_good(worst, best)) and ceiling < np.inf):
            return False, floor, worst, best, ceiling
    return True, floor, worst, best, ceiling


@inline
def some_may_stay(known: Known, start: int, stop: int, by_looping: bool) -> bool:
    """False if a few sweeps show that no policy stays in the run for nothing. Each state then has its first pair."""
    rows, states = known.rows, known.parts.order[start:stop]
    waiting, before, visits = len(states), len(states) + 1, 0
    for state in states:
        known.policy[state] = -1
    while _is_worth_a_sweep(waiting, before, visits, len(states)):
        before, visits = waiting, visits + waiting + len(states) // 16
        for state in states:
            if known.policy[state] < 0:
                for pair in pairs_of(rows, state):
                    onward, moves = _heading_out(known, pair, state)
                    if onward == 0 and (moves or by_looping) and rows.reward[pair] == 0:
                        break
                else:
                    known.policy[state], waiting = rows.first_pair[state], waiting - 1
    return waiting > 0


@inline
def _choose_best_exits(known: Known, start: int, stop: int, best: float, must_leave: bool) -> tuple[float, float]:
    """Give each state a pair that risks no lesser exit. Returns their low and value, or NaN if a few sweeps fail."""
    states, floor, least = known.parts.order[start:stop], best, best
    waiting, before, visits = len(states), len(states) + 1, 0
    for state in states:
        known.policy[state] = -1
    while _is_worth_a_sweep(waiting, before, visits, len(states)):
        before, visits = waiting, visits + waiting + len(states) // 16
        for state in states:
            if known.policy[state] < 0:
                for pair in pairs_of(known.rows, state):
                    if must_leave and _heading_out(known, pair, state)[0] < 0.5:
                        continue
                    leaving, low, value, _ = on_leaving(known, pair, state, False)
                    if leaving == 0 or _is_as_good(value, best):
                        if leaving > 0:
                            floor, least = smaller(floor, low), smaller(least, value)
                        known.policy[state], waiting = pair, waiting - 1
                        break
    return (np.nan, np.nan) if waiting else (floor, least)


@inline
def _is_worth_a_sweep(waiting: int, before: int, visits: int, states: int) -> bool:
    """The first sweep starts from the exits alone, so it need not get far."""
    return 0 < waiting < before - (before // 64 if visits > 2 * states else 0) and visits < _MOST_VISITS * states


@inline
def _is_as_good(value: float, best: float) -> bool:
    return value >= best - 64 * EPSILON * abs(best)


@inline
def _heading_out(known: Known, pair: int, state: int) -> tuple[float, bool]:
    """The probability of leaving the run or reaching a state that has a pair; and whether it does more than loop."""
    rows, label, onward, moves = known.rows, known.parts.label, 0.0, False
    for outcome in outcomes_of(rows, pair):
        after = rows.next_state[outcome]
        onward += rows.probability[outcome] * ((label[after] != label[state]) | (known.policy[after] >= 0))
        moves |= after != state
    return onward, moves
