"""A component solved by sweeping a lower and an upper bound on each value until the two meet."""

from typing import NamedTuple, Self

import numpy as np

from tabplan_spec.core.arrays import Floats, Indices, Mask
from tabplan_spec.jit import inline, signed, unsigned
from tabplan_spec.solvers.dp.acceleration import accelerate, empty_history
from tabplan_spec.solvers.dp.components import Partition
from tabplan_spec.solvers.dp.known import Known, larger, on_leaving, smaller, store
from tabplan_spec.solvers.dp.rows import EPSILON, Rows, outcomes_of, pairs_of

_RELATIVE_AIM = 1e-4
"""A value is also allowed this share of the aim for each unit of its size."""
_FIRST_MARGIN = 2.0**-12
"""As a share of the aim. The bounds end up apart by the margin times the number of steps."""
_PLAIN_SWEEPS = 32
_SWEEPS_IN_A_STEP = 6
_STEPS_TO_HALVE = 50
_MOST_WORK = 1e9
"""The visits to an outcome that one component may take, though even the largest gets `_LEAST_SWEEPS`."""
_LEAST_SWEEPS = 2000


class Packed(NamedTuple):
    """Room for one component: a state for each group, in the order of a sweep, with what its exits bring as rewards."""

    number: Indices
    """For each state of the model, twice the number of its group."""
    first_pair: Indices
    first_outcome: Indices
    origin: Indices
    reward: Floats
    """A low and a high for each pair."""
    next_state: Indices
    weight: Floats
    bounds: Floats
    """A low and a high for each group."""
    chosen: Indices
    history: Floats
    is_cancelled: Mask
    """One flag, which another thread may set to end the sweeps."""

    @classmethod
    def allocated_for(cls, rows: Rows, states: int) -> Self:
        """For components of up to so many `states`. Memory that is never written costs nothing."""
        pairs, outcomes = len(rows.reward) + 1, len(rows.next_state)
        indices = (np.empty(size, np.uint32) for size in (rows.states, states + 1, pairs, pairs))
        moves = np.empty(outcomes, np.uint32), np.empty(outcomes)
        bounds, history = np.empty(2 * states), empty_history(2 * states)
        chosen, flag = np.empty(states, np.uint32), np.zeros(1, bool)
        return cls(*indices, np.empty(2 * pairs), *moves, bounds, chosen, history, flag)  # type: ignore[call-arg, arg-type]


@inline
def sweep_until_proved(known: Known, groups: Partition, packed: Packed, start: int, stop: int, aim: float) -> int:
    """Returns the number of sweeps, or 0 if they are too slow. Each state gets its group's pair.

    From a floor and a ceiling, the bounds close in and hold throughout. Without those, or if that is slow, the
    bounds are guesses, and each backup is widened by a margin. Once none moves outwards by as much as that, no action
    beats the upper ones and the policy beats the lower ones, both strictly, which proves them and that it ends.
    """
    count, floor, ceiling, best_exit, share = _pack(known, groups, packed, start, stop)
    if not count:
        return 0
    bounds, margin = packed.bounds[: 2 * count], 0.0 if floor > -np.inf else aim * _FIRST_MARGIN
    for group in range(count):
        bounds[2 * group], bounds[2 * group + 1] = (best_exit, best_exit) if margin else (floor, ceiling)
        packed.chosen[group] = packed.first_pair[group]

    least, before, patience, held = np.inf, np.inf, 0, signed(-2)
    work = packed.first_outcome[packed.first_pair[count]] + count
    for sweep in range(1, max(int(_MOST_WORK / work), _LEAST_SWEEPS)):
        if packed.is_cancelled[0]:
            break
        if margin and sweep > _PLAIN_SWEEPS and sweep % _SWEEPS_IN_A_STEP:
            _sweep(packed, count, floor, ceiling, margin, share, 0.0)  # the compiler drops the unused measurements
            continue
        widening, change, width, size = _sweep(packed, count, floor, ceiling, margin, share, aim * _RELATIVE_AIM)
        if width <= aim and size < np.inf and (not margin or widening + EPSILON * size < margin / 2):
            _unpack(known, groups, packed, start, stop, best_exit if floor > -np.inf else np.inf)
            return sweep
        if change < margin / 2:  # the bounds have settled, but too far apart
            margin, held = margin * aim / max(width, aim) / 4, signed(-2)
        if sweep % _SWEEPS_IN_A_STEP:
            continue
        if sweep > _PLAIN_SWEEPS and (change > before / 4 or held > -2):
            if not margin:  # the bound that began further from 0 lags wherever a policy can put off leaving
                margin, ahead = aim * _FIRST_MARGIN, abs(ceiling) < abs(floor)
                for group in range(count):
                    bounds[2 * group] = bounds[2 * group + 1] = bounds[2 * group + ahead]
                least = change = np.inf
            held = accelerate(bounds, packed.history, held)
        margin = margin and max(margin, 16 * EPSILON * size)
        least, patience = (change, 0) if change < least / 2 else (least, patience + 1)
        before = change
        if patience > _STEPS_TO_HALVE:
            break
    return 0


@inline
def _sweep(
    packed: Packed, count: int, floor: float, ceiling: float, margin: float, share: float, relative_aim: float
) -> tuple[float, float, float, float]:
    """The most that a bound moved outwards, and either way; the widest gap; and the largest size.

    Each bound is stored wider by a `share` of itself, which covers the rounding wherever it is next used.
    """
    bounds, widening, change, width, size = packed.bounds, -np.inf, 0.0, 0.0, 0.0
    one, pair, outcome = unsigned(1), unsigned(0), unsigned(0)
    for group in range(unsigned(count)):
        low, high, chosen, last_pair = -np.inf, -np.inf, pair, packed.first_pair[group + one]
        while True:  # every group has a pair
            its_low, its_high = packed.reward[pair + pair], packed.reward[pair + pair + one]
            while outcome < packed.first_outcome[pair + one]:
                after = unsigned(packed.next_state[outcome])
                its_low += packed.weight[outcome] * bounds[after]
                its_high += packed.weight[outcome] * bounds[after + one]
                outcome += one
            chosen = pair if its_low > low else chosen
            low, high, pair = larger(low, its_low), larger(high, its_high), pair + one
            if pair == last_pair:
                break
        old_low, old_high = bounds[group + group], bounds[group + group + one]
        low, high = low - (share * abs(low) + margin), high + (share * abs(high) + margin)
        packed.chosen[group] = chosen if margin or low > old_low else packed.chosen[group]
        low, high = larger(low, floor if margin else old_low), smaller(high, ceiling if margin else old_high)
        bounds[group + group], bounds[group + group + one] = low, high
        widening = larger(widening, larger(old_low - low, high - old_high))
        change = larger(change, larger(abs(old_low - low), abs(high - old_high)))
        width = larger(width, high - low - relative_aim * abs(low))
        size = larger(size, larger(-low, high)) if high - low + old_high - old_low < np.inf else np.inf
    return widening, change, width, size


@inline
def _pack(
    known: Known, groups: Partition, packed: Packed, start: int, stop: int
) -> tuple[int, float, float, float, float]:
    """The number of groups, a floor and a ceiling, the best exit's value, and the share of rounding in a backup.

    If the pairs that cannot leave are free, every policy's value is a mean of what exits bring, which gives the floor
    and the ceiling. The number is 0 if a group is a dead end or has a cycle that gains.
    """
    rows, count = known.rows, 0
    for position in range(start, stop):
        count += groups.label[groups.order[position]] == position
        packed.number[groups.order[position]] = 2 * count - 2
    floor, ceiling, best_exit, roundings, is_free = np.inf, -np.inf, -np.inf, 0.0, True
    pairs, outcomes, one = unsigned(0), unsigned(0), unsigned(1)
    packed.first_pair[0] = packed.first_outcome[0] = 0
    for state in groups.order[start:stop]:
        for pair in pairs_of(rows, state):
            out, low, value, high = on_leaving(known, pair, state, False)
            reward, leaving, begun = rows.reward[pair], out, outcomes
            for outcome in outcomes_of(rows, pair):
                after = rows.next_state[outcome]
                if known.parts.label[after] == start and packed.number[after] != packed.number[state]:
                    packed.next_state[outcomes] = packed.number[after]
                    packed.weight[outcomes] = rows.discount * rows.probability[outcome]
                    leaving, outcomes = leaving + packed.weight[outcomes], outcomes + one
            if high == np.inf or (leaving == 0 and reward > 0):
                return 0, 0.0, 0.0, 0.0, 0.0
            if leaving == 0 and reward == 0 and not known.must_end:  # staying for ever is an exit that brings 0
                out, leaving, low, value, high = 1.0, 1.0, 0.0, 0.0, 0.0
            if leaving == 0 or (out > 0 and high == -np.inf):
                outcomes = begun
                continue
            if out > 0:
                floor, ceiling, best_exit = smaller(floor, low), larger(ceiling, high), larger(best_exit, value)
                low, high = low * out, high * out
            else:
                low, high = reward - known.reward_error, reward + known.reward_error
                is_free &= low == 0 and high == 0
            own = 2.0 * (rows.first_outcome[pair + one] - rows.first_outcome[pair]) + 8
            own += 0.25 / leaving if rows.discount < 1 else 0.0
            packed.reward[pairs + pairs] = low - own * EPSILON * abs(low)
            packed.reward[pairs + pairs + one] = high + own * EPSILON * abs(high)
            if leaving != 1:
                packed.reward[pairs + pairs] /= leaving
                packed.reward[pairs + pairs + one] /= leaving
                for outcome in range(begun, outcomes):
                    packed.weight[outcome] /= leaving
            packed.origin[pairs], pairs, roundings = pair, pairs + one, larger(roundings, own)
            packed.first_outcome[pairs] = outcomes
        packed.first_pair[packed.number[state] // 2 + 1] = pairs
    for group in range(count):
        if packed.first_pair[group] == packed.first_pair[group + 1] or best_exit == -np.inf:
            return 0, 0.0, 0.0, 0.0, 0.0
    share = roundings * EPSILON
    if not is_free:
        return count, -np.inf, np.inf, best_exit, share
    return count, floor - share * abs(floor), ceiling + share * abs(ceiling), best_exit, share


@inline
def _unpack(known: Known, groups: Partition, packed: Packed, start: int, stop: int, highest: float) -> None:
    for state in groups.order[start:stop]:
        number = signed(packed.number[state])
        low, high = packed.bounds[number], packed.bounds[number + 1]
        store(known, state, low, max(low, min(low / 2 + high / 2, highest)), high)
        known.policy[state] = packed.origin[packed.chosen[number // 2]]
