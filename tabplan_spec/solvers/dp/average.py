"""The long-run average reward of any model, periodic or with many closed classes."""

from collections import deque
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from tabplan_spec.core.arrays import Floats, Mask, marked
from tabplan_spec.jit.parallel import Threads
from tabplan_spec.mdp.tables import reachability
from tabplan_spec.mdp.tables.reachability import Labels
from tabplan_spec.solvers.dp import bellman
from tabplan_spec.solvers.dp.decomposition import by_components
from tabplan_spec.solvers.dp.gains import Gains, corrected_gains
from tabplan_spec.solvers.dp.job import Job, Solved, allowed_error, between
from tabplan_spec.solvers.dp.quotient import merge
from tabplan_spec.solvers.dp.rows import Rows, following, keeping
from tabplan_spec.solvers.dp.total import CycleError


class Averaged(NamedTuple):
    gain: Solved
    """The gain of each state, as values."""
    bias: Floats


class _Settled(NamedTuple):
    gain: Solved
    label: Labels
    inside: Mask
    within: Gains


def average(rows: Rows, job: Job) -> Averaged:
    """A terminal state gains nothing. The bias is the total by which the policy's rewards exceed its gain."""
    rows = rows._replace(discount=1.0)
    return _with_bias(rows, _best_gains(rows, job), job)


def chain_gain(chain: Rows, job: Job) -> tuple[Solved, Callable[[], Floats]]:
    """The gain where no state has a choice, and a way to find the bias, which takes twice as long again."""
    chain = chain._replace(discount=1.0)
    settled = _best_gains(chain, job)
    gain = settled.gain if settled else Solved(np.zeros(chain.states), chain.any_policy, 0.0, job.method)
    return gain, partial(_bias, chain, settled, job.tolerance, job.reward_error)


def _bias(chain: Rows, settled: _Settled | None, tolerance: float, reward_error: float) -> Floats:
    with Threads() as threads, np.errstate(all="ignore"):
        return _with_bias(chain, settled, Job(threads, tolerance, reward_error=reward_error)).bias


def _with_bias(rows: Rows, settled: _Settled | None, job: Job) -> Averaged:
    if settled is None:
        solved = by_components(rows, job)
        return Averaged(solved._replace(values=np.zeros(rows.states), bounds=0.0), solved.values)
    gain, relative = settled.gain, settled.within.relative
    if (settled.label < 0).any() or settled.label.max() > 0:
        gain, relative = _with_best_transient(rows, settled, job)
    # Relative values are known up to a constant in each closed class. The bias has a long-run mean of zero.
    chain = following(rows, gain.policy)
    mean = _best_gains(chain.with_reward(relative[gain.policy >= 0]), _for_subproblem(job))
    return Averaged(gain, relative - mean.gain.values if mean else relative)


def _for_subproblem(job: Job) -> Job:
    return replace(job, method="auto", progress=None)


def _best_gains(rows: Rows, job: Job) -> _Settled | None:
    """Find the gain within each end component, then the best component to settle in. None if every policy ends."""
    label, inside = reachability.end_components(rows, np.ones(len(rows.reward), bool))
    if not inside.any():
        return None
    within = deque(corrected_gains(rows, label, inside, job), maxlen=1)[0]
    middle = (within.low + within.high) / 2
    if len(middle) == 1 and not rows.terminal.any():  # every policy comes to the one component
        policy = np.where(label < 0, rows.any_policy, within.policy)
        bound = float(np.maximum(within.high - middle, middle - within.low)[0])
        return _Settled(Solved(middle.repeat(rows.states), policy, bound, within.method), label, inside, within)
    unpaid, choosing = rows.with_reward(np.zeros(len(inside))), _for_subproblem(job)

    def best_for(gains: Floats) -> Solved:
        merged = merge(unpaid, label, inside, gains)
        choice = by_components(merged.rows, replace(choosing, tolerance=job.tolerance / 256, reward_error=0.0))
        return merged.parent_answer(choice, within.policy)._replace(method=within.method)

    if (spread := float(np.maximum(within.high - middle, middle - within.low).max())) <= job.tolerance / 2:
        gain = best_for(middle)
        gain = gain._replace(bounds=gain.bounds + spread)
    else:  # the error of a huge gain must count only in the states that settle for it
        gain = between(best_for(within.low), best_for(within.high))
    return _Settled(gain, label, inside, within)


def _with_best_transient(rows: Rows, settled: _Settled, job: Job) -> tuple[Solved, Floats]:
    """Among the pairs that keep the gain, those that collect the most on the way, and the relative values."""
    gain, label, inside, within = settled
    owner, chosen = rows.owner, marked(gain.policy[gain.policy >= 0], len(inside))
    drift, rounding = bellman.advantages(rows.with_reward(np.zeros(len(inside))), gain.values)
    keeps = chosen | (drift >= -rounding - 2 * gain.each_bound[owner])
    is_best_to_stay = (label >= 0) & (gain.values <= within.high[label] + 2 * gain.bounds)
    excess = bellman.advantages(rows, within.relative)[0] - gain.values[owner]
    stays = inside & is_best_to_stay[owner]
    excess[stays] = np.minimum(excess[stays], 0.0)
    excess[within.policy[is_best_to_stay]] = 0.0

    kept = keeping(rows.with_reward(excess), keeps)
    try:
        way = by_components(kept.rows, _for_subproblem(job))
    except CycleError:  # gains too close to tell apart
        return gain, within.relative
    policy = kept.parent_policy(way.policy)
    # Pairs that seem to keep the gain may lose it too slowly to see, so the policy is judged as a whole.
    attained = _best_gains(following(rows, policy), _for_subproblem(job))
    shortfall = np.abs(attained.gain.values - gain.values) + attained.gain.bounds if attained else np.abs(gain.values)
    if (shortfall <= np.maximum(gain.bounds, allowed_error(job.tolerance, gain.values))).all():
        gain = gain._replace(policy=policy, bounds=np.maximum(gain.bounds, shortfall))
    return gain, within.relative + way.values
