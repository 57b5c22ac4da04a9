"""What a given policy is worth, and where it spends its time.

A policy is the probability of each pair: [pairs], or [horizon, pairs]. A state where all are 0 counts as terminal.
"""

from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from tabplan_spec.core.arrays import Floats, Integers, Mask, run_members, run_starts
from tabplan_spec.core.limits import Limits
from tabplan_spec.jit.parallel import Threads
from tabplan_spec.mdp.tables import Table, reachability
from tabplan_spec.mdp.tables.reachability import Labels
from tabplan_spec.solvers.dp import elimination
from tabplan_spec.solvers.dp.average import chain_gain
from tabplan_spec.solvers.dp.chain import Chain, adopt
from tabplan_spec.solvers.dp.decomposition import by_components
from tabplan_spec.solvers.dp.gains import corrected_gains
from tabplan_spec.solvers.dp.horizon import action_values_within
from tabplan_spec.solvers.dp.job import Job, Solved, between, is_enough, largest, require
from tabplan_spec.solvers.dp.linear import LinearSolver, transposed
from tabplan_spec.solvers.dp.optimal import Criterion, check_request, within_range
from tabplan_spec.solvers.dp.rows import EPSILON, Rows, keeping
from tabplan_spec.solvers.dp.total import CANCELS

_LIMITS = Limits()


@dataclass(frozen=True, eq=False)
class Evaluation:
    _values: Floats | Callable[[], Floats]
    """Relative values are found when they are asked for, since most callers want only the gain."""
    error_bounds: Floats | float
    """For each value, or each gain; or one for all."""
    gain: Floats | None = None

    @cached_property
    def values(self) -> Floats:
        """As in `Answer`. A total that grows for ever is infinite, and one with no limit is NaN."""
        return self._values() if callable(self._values) else self._values

    @property
    def error_bound(self) -> float:
        return float(np.max(self.error_bounds))


def pair_probabilities(table: Table, pair: Integers) -> Floats:
    """The policy that takes these pairs, one for each state or for each period and state."""
    policy = np.zeros((*pair.shape[:-1], table.pair_count))
    live = pair >= 0
    policy[(*np.nonzero(live)[:-1], pair[live])] = 1.0
    return policy


def policy_values(
    table: Table,
    policy: Floats,
    *,
    reward: Floats | None = None,
    criterion: Criterion = "total",
    tolerance: float = 1e-6,
    strict: bool = True,
    limits: Limits = _LIMITS,
) -> Evaluation:
    """With `reward`, the total of that amount, for which `must_end` and the final reward do not count.

    Raises SpecError if the tolerance is not reached, unless not `strict`.
    """
    check_request(table, criterion, tolerance, limits)
    policy, rows = _checked(table, policy), Rows.of(table)
    must_end = table.must_end and reward is None
    if reward is not None:
        rows = rows.with_reward(np.array(np.broadcast_to(reward, table.pair_count), float))
    if table.horizon is None and criterion == "total" and table.state_count <= elimination.MOST_STATES:
        values, bound = elimination.eliminate(rows, policy, must_end)
        if bound <= tolerance:
            return Evaluation(values, bound)

    with Threads() as threads, np.errstate(all="ignore"):
        job = Job(threads, tolerance)
        if table.horizon is not None:
            result = _over_periods(rows, policy, table.final_reward if reward is None else None)
        else:
            result = _for_ever(rows, policy, criterion, must_end, job)
    if strict:
        require(result.error_bounds, job, result.values if result.gain is None else result.gain, table.place)
    return result


def occupancy(table: Table, policy: Floats, *, criterion: Criterion = "total") -> Floats:
    """The expected discounted number of decisions in each state, from the start; under `average`, their shares."""
    policy, rows = _checked(table, policy), Rows.of(table)
    if table.horizon is not None:
        return np.asarray(np.bincount(table.state_of_pair, pair_visits(table, policy), table.state_count))
    chain = _chain_of(rows, policy)
    if criterion == "total" and table.discount < 1:
        return np.where(chain.terminal, 0.0, _visits(chain, table.start))
    chain = chain._replace(discount=1.0)
    label, inside = reachability.end_components(chain, np.ones(len(chain.reward), bool))
    arrivals = _visits(keeping(chain, ~inside).rows, table.start)
    seen = reachability.reached(chain, table.start > 0)
    if criterion == "total":
        return np.where(chain.terminal | ~seen, 0.0, np.where(label >= 0, np.inf, arrivals))
    return _long_run_shares(chain, label, np.where((label >= 0) & seen, arrivals, 0.0))


def _checked(table: Table, policy: Floats) -> Floats:
    shape = (table.pair_count,) if table.horizon is None else (table.horizon, table.pair_count)
    policy = np.ascontiguousarray(policy, float)
    return policy if policy.shape == shape else np.broadcast_to(policy, shape)


def _chain_of(rows: Rows, policy: Floats) -> Rows:
    """The model with one pair for each state, which mixes those of the policy."""
    taken = keeping(rows, policy > 0)
    mixed, weight = taken.rows, policy[taken.origin]
    live = ~mixed.terminal
    first = mixed.first_pair[np.append(live, True)]
    probability = mixed.probability
    if (weight != 1).any():
        probability = probability * np.repeat(weight, np.diff(mixed.first_outcome))
    reward = np.add.reduceat(weight * mixed.reward, first[:-1]) if len(weight) else weight
    return Rows(run_starts(live), mixed.first_outcome[first], mixed.next_state, probability, reward, rows.discount)  # type: ignore[arg-type]


def _for_ever(rows: Rows, policy: Floats, criterion: Criterion, must_end: bool, job: Job) -> Evaluation:
    chain, mixing = _chain_of(rows, policy), (policy > 0) & (policy < 1)
    if mixing.any():
        job = replace(job, reward_error=EPSILON * np.diff(rows.first_pair).max() * largest(rows.reward[mixing]))
    if criterion == "average":
        gain, bias = chain_gain(chain, job)
        gain = _past_mixing(gain, lambda each, its_job: chain_gain(each, its_job)[0], rows, policy, chain, job)
        return Evaluation(bias, gain.bounds, gain.values)
    endless = np.zeros(rows.states)
    if rows.discount < 1:
        return _evaluated(rows, policy, chain, job, endless)

    label, inside = reachability.end_components(chain, np.ones(len(chain.reward), bool))
    if inside.any():
        pays = np.bincount(rows.owner, (policy > 0) & (rows.reward != 0), rows.states) > 0
        totals = np.append(_endless_totals(chain, label, inside, pays, must_end, job), 0.0)[label]
        for total, states in [(np.inf, totals > 0), (-np.inf, totals < 0), (np.nan, np.isnan(totals))]:
            if states.any():
                endless[reachability.reaching(chain, states)] += total
    ends = chain.terminal | (label >= 0) | (endless != 0)
    return _evaluated(rows, policy, keeping(chain, ~ends[chain.owner]).rows, job, endless)


def _evaluated(rows: Rows, policy: Floats, chain: Rows, job: Job, endless: Floats) -> Evaluation:
    """The values of a policy's chain, which ends or is discounted."""
    solved = within_range(chain, None, _past_mixing(by_components(chain, job), by_components, rows, policy, chain, job))
    return Evaluation(solved.values + endless, solved.bounds)


def _past_mixing(
    solved: Solved, solve: Callable[[Rows, Job], Solved], rows: Rows, policy: Floats, chain: Rows, job: Job
) -> Solved:
    """The rounding in a mix of huge rewards must count only in the states that come to it."""
    if not job.reward_error or is_enough(solved.bounds, job.tolerance, solved.values):
        return solved
    sizes = np.bincount(rows.owner, policy * np.abs(rows.reward), rows.states)[~chain.terminal]
    error, exact = EPSILON * (np.diff(rows.first_pair).max() + 1) * sizes, replace(job, reward_error=0.0)
    return between(*(solve(chain.with_reward(chain.reward + each), exact) for each in (-error, error)))


def _endless_totals(chain: Rows, label: Labels, inside: Mask, pays: Mask, must_end: bool, job: Job) -> Floats:
    """The total of staying for ever in each closed class."""
    classes, of_pair, reward = label.max() + 1, label[chain.owner[inside]], chain.reward[inside]
    earned, lost = (np.bincount(of_pair, np.maximum(sign * reward, 0.0), classes) for sign in (1, -1))
    # Only as much as the smaller of the two can cancel, so a penalty sets no scale.
    gain, size = earned - lost, 2 * np.minimum(earned, lost)
    if not must_end and size.any():
        closely = replace(job, tolerance=CANCELS * size[size > 0].min() / 16)
        gains = deque(corrected_gains(chain, label, inside, closely), maxlen=1)[0]
        gain = np.where(size > 0, np.clip(0.0, gains.low, gains.high), gain)
    size = np.maximum(size, 1e-200 * (np.bincount(label[label >= 0], pays[label >= 0], classes) > 0))
    return np.array(
        [elimination.endless_total(*each, must_end) for each in zip(gain, CANCELS * size / 16, strict=True)]
    )


def _over_periods(rows: Rows, policy: Floats, final: Floats | None) -> Evaluation:
    values, owner = np.zeros((len(policy) + 1, rows.states)), rows.owner
    values[-1] = 0.0 if final is None else final
    bounds, actions = np.zeros_like(values), int(np.diff(rows.first_pair).max())
    for period in reversed(range(len(policy))):
        found = action_values_within(rows, values[period + 1], bounds[period + 1], actions)
        values[period], bounds[period] = (
            np.bincount(owner, np.where(policy[period] > 0, policy[period] * each, 0.0), rows.states) for each in found
        )
    return Evaluation(values, bounds if np.isfinite(values).all() else np.inf)


def pair_visits(table: Table, policies: Iterable[Floats]) -> Floats:
    """The expected discounted number of times that each pair is taken, with one policy for each period."""
    here, visits, widths = table.start, np.zeros(table.pair_count), np.diff(table.first_outcome)
    for policy in policies:
        pairs = np.flatnonzero(policy)
        taken = here[table.state_of_pair[pairs]] * policy[pairs]
        visits[pairs] += taken
        pairs, taken = pairs[taken > 0], taken[taken > 0]
        outcomes = run_members(table.first_outcome[pairs], widths[pairs])
        flow = np.repeat(taken, widths[pairs]) * table.probability[outcomes]
        here = np.asarray(table.discount * np.bincount(table.next_state[outcomes], flow, table.state_count))
    return visits


def _visits(chain: Rows, start: Floats) -> Floats:
    """Arriving at a terminal state counts as one visit."""
    equations = Chain.allocated_for(chain)
    adopt(equations, chain, chain.any_policy, 0, chain.states)
    return np.maximum(LinearSolver().solve(transposed(equations), start, 1e-13), 0.0)


def _long_run_shares(chain: Rows, label: Labels, shares: Floats) -> Floats:
    """Spread what arrives in each closed class by visits under a discount so mild that the start is forgotten."""
    group = label + 1
    in_group = np.bincount(group, shares)
    for _ in range(20):
        visits = np.where(label >= 0, _visits(chain._replace(discount=1 - 1e-10), shares), 0.0)
        shares, before = visits * (in_group / np.maximum(np.bincount(group, visits), 1e-300))[group], shares
        if np.abs(shares - before).sum() < 1e-7:
            break
    return shares
