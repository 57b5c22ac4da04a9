"""The best policy whose measures keep within limits, by column generation (Dantzig and Wolfe).

The totals that any policy attains are those of some mixture of deterministic policies. A small linear program, the
master problem, finds the best mixture of those met so far, and puts a price on each constraint. Dynamic programming on
the priced rewards finds the next policy. Its optimum also bounds what any policy within the limits can earn, which
proves the answer.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from tabplan_spec.core.arrays import Floats, Integers
from tabplan_spec.core.problems import SpecError
from tabplan_spec.core.progress import Progress
from tabplan_spec.jit.stopwatch import stopwatch
from tabplan_spec.mdp.tables import Table
from tabplan_spec.solvers import dp
from tabplan_spec.solvers.dp.job import RELATIVE_TOLERANCE
from tabplan_spec.solvers.flat_answer import FlatAnswer
from tabplan_spec.solvers.solution import Solution, Task, from_start
from tabplan_spec.solvers.stochastic_policies import (
    StochasticSolution,
    highest_pairs,
    state_visits_by_pair,
    within_states,
)

_MOST_POLICIES = 1_000
_ROUNDING = 1e-12
_LP_TOLERANCE = 1e-10
_WIDEST_RANGE = 1e5
_RELAXATION = 1e-8
"""At a kink in the best value, a price is not unique. With limits relaxed by this, it is the gain from relaxing."""


@dataclass(frozen=True, eq=False, repr=False)
class ConstrainedSolution(StochasticSolution):
    """Values are those of the policy, which is the best from the start. Losses count measures at their prices."""

    constraints: list[str]
    shadow_prices: list[float]
    """For each constraint, what loosening its limit would gain or save, for each unit."""
    priced: Solution
    """Of the MDP in which the constraints are not limits, but are charged for."""

    def flat(self, periods: range | None = None) -> FlatAnswer:
        flat = super().flat(periods)
        is_taken = flat.is_chosen if flat.probability is None else flat.probability > 0
        return replace(flat, losses=np.where(is_taken, 0.0, self.priced.flat(periods).losses))

    def summary(self) -> dict[str, Any]:
        figures = {"measures": self.measures, "constraints": self.constraints, "shadow_prices": self.shadow_prices}
        return super().summary() | figures


def solve(task: Task, table: Table, progress: Progress | None = None) -> ConstrainedSolution:
    with stopwatch(*task.libraries, "scipy.optimize") as seconds:
        search = _ColumnGeneration(task, table, progress)
        search.make_feasible()
        mixture, priced = search.best_mixture(0.0)
        probability = search.stationary(search.with_fewest_random_choices(mixture), priced.answer)
        answer = search.proved(probability, mixture.prices, priced.answer)
        relaxed, priced = search.best_mixture(_RELAXATION)
    texts = [constraint.text for constraint in task.constraints]
    return ConstrainedSolution(
        table, answer, task.mdp.spec, seconds(), probability, texts, relaxed.prices.tolist(), priced
    )


class _Column(NamedTuple):
    """A deterministic policy, and what it attains from the start."""

    pair: Integers
    value: float
    excess: Floats
    """[constraints]: how far it goes past each limit; negative where it has slack."""
    error: float


class _Mixture(NamedTuple):
    columns: list[_Column]
    weights: Floats
    prices: Floats

    @property
    def value(self) -> float:
        return float(self.weights @ [column.value for column in self.columns])

    @property
    def excess(self) -> Floats:
        return np.asarray(self.weights @ np.array([column.excess for column in self.columns]))


def _solve_master(columns: list[_Column], violation: float | None) -> tuple[_Mixture, float]:
    """The best mixture with at most that `violation`; or, with None, the one that violates the limits least.

    Returns its violation too. That is scaled by each constraint's smaller excesses, so that a tiny limit is kept too.
    """
    from scipy.optimize import linprog

    excess, values = np.array([each.excess for each in columns]), np.array([each.value for each in columns])
    largest, least = np.abs(excess).max(axis=0), np.abs(excess).min(axis=0, where=excess != 0, initial=np.inf)
    scale, spread = np.where(largest > 0, np.maximum(least, largest / _WIDEST_RANGE), 1.0), np.ptp(values) or 1.0
    losses = (values.max() - values) / spread
    found: Any = linprog(
        np.append(0 * losses, 1.0) if violation is None else np.append(losses, 0.0),
        A_ub=np.column_stack([(excess / scale).T, -np.ones(len(scale))]),
        b_ub=np.zeros(len(scale)),
        A_eq=[[1.0] * len(columns) + [0.0]],
        b_eq=[1.0],
        bounds=[(0, None)] * len(columns) + [(0, violation)],
        method="highs-ds",
        options={"primal_feasibility_tolerance": _LP_TOLERANCE, "dual_feasibility_tolerance": _LP_TOLERANCE},
    )
    if not found.success:
        return _solve_master(columns, None)
    used = np.flatnonzero(found.x[:-1] > _ROUNDING)
    prices = np.abs(found.ineqlin.marginals) / scale * (1.0 if violation is None else spread)
    return _Mixture([columns[each] for each in used], found.x[used] / found.x[used].sum(), prices), found.x[-1]


class _ColumnGeneration:
    def __init__(self, task: Task, table: Table, progress: Progress | None) -> None:
        constraints = task.constraints
        self.task, self.table, self.constraints, self.progress = task, table, constraints, progress
        self.limits = np.array([each.limit for each in constraints])
        self.amounts = np.array(
            [sum(weight * self.table.measures[name] for name, weight in each.weights.items()) for each in constraints]
        )
        self.place, self.least_violation = constraints[0].place, 0.0
        self.columns = [self.column(self.optimum(self.table).pair)]

    @cached_property
    def finer(self) -> Task:
        """The errors of several solutions add up in the proof."""
        return Task(self.task.mdp, self.task.method, self.task.tolerance / 16, self.task.criterion)

    def optimum(self, table: Table) -> dp.Answer:
        return self.finer.optimum(table, self.progress)

    def evaluated(self, probability: Floats, amounts: Floats | None = None) -> dp.Evaluation:
        """As closely as is cheap, because an error in a measure is multiplied by its price."""
        tolerance = self.task.tolerance / 1e6
        return self.task.policy_values(self.table, probability, reward=amounts, tolerance=tolerance, strict=False)

    def totals(self, probability: Floats) -> tuple[dp.Evaluation, Floats, Floats]:
        """The policy's values; and for each constraint its excess, and a bound on the error of that."""
        measured = [self.evaluated(probability, amounts) for amounts in self.amounts]
        excess = np.array([from_start(self.table, each) for each in measured]) - self.limits
        errors = np.array([each.error_bound for each in measured]) + _ROUNDING * np.abs(self.limits)
        return self.evaluated(probability), np.where(np.abs(excess) <= errors, 0.0, excess), errors

    def column(self, pair: Integers) -> _Column:
        found, excess, _ = self.totals(dp.pair_probabilities(self.table, pair))
        if not np.isfinite([value := from_start(self.table, found), *excess]).all():
            message = "a policy can go on for ever, with no limit to its total or to a constrained measure"
            hint = "use a discount below 1, a `horizon`, `must_end: true` or `criterion: average`"
            raise self.place.error("unbounded-value", message, hint)
        return _Column(pair, value, excess, found.error_bound)

    def add(self, pair: Integers, mixture: _Mixture, weight_of_value: float) -> bool:
        """Add the policy if, at the mixture's prices, it does better than the mixture."""
        if len(self.columns) >= _MOST_POLICIES or any(np.array_equal(pair, each.pair) for each in self.columns):
            return False
        column = self.column(pair)
        gain = weight_of_value * (column.value - mixture.value) - mixture.prices @ (column.excess - mixture.excess)
        if is_better := bool(gain > weight_of_value * (column.error + _ROUNDING * abs(column.value))):
            self.columns.append(column)
        return is_better

    def cheapest(self, prices: Floats) -> dp.Answer:
        """The policy with the least priced measures, whatever it earns."""
        table = replace(self.table, reward=-prices @ self.amounts, outcome_reward=None, final_reward=None)
        answer = self.optimum(table)
        if table.discount == 1 and not table.horizon and self.task.criterion == "total":
            value = from_start(table, self.evaluated(dp.pair_probabilities(table, answer.pair)))
            if not np.isfinite(value):  # going round for ever may meet the limits, but at an infinite cost
                return self.optimum(replace(table, must_end=True))
        return answer

    def make_feasible(self) -> None:
        """Add policies until some mixture of them keeps within the limits. Raises SpecError if none can."""
        while True:
            nearest, self.least_violation = _solve_master(self.columns, None)
            if self.least_violation <= _LP_TOLERANCE:
                return
            if not self.add((answer := self.cheapest(nearest.prices)).pair, nearest, 0.0):
                if -from_start(self.table, answer) - nearest.prices @ self.limits > answer.error_bound:
                    raise self.infeasible(nearest)
                return

    def best_mixture(self, relaxation: float) -> tuple[_Mixture, Solution]:
        """With the solution of the MDP in which measures are charged at that mixture's prices."""
        while True:
            mixture, _ = _solve_master(self.columns, self.least_violation + relaxation)
            table = replace(self.table, reward=self.table.reward - mixture.prices @ self.amounts, outcome_reward=None)
            if not self.add((answer := self.optimum(table)).pair, mixture, 1.0):
                return mixture, Solution(table, answer, None, 0.0)

    def with_fewest_random_choices(self, mixture: _Mixture) -> _Mixture:
        """Halve the number of states in which the two mixed policies differ, for as long as no value is lost."""
        while len(mixture.columns) == 2:
            first, second = mixture.columns
            if len(differing := np.flatnonzero(first.pair != second.pair)) < 2:
                break
            pair, half = first.pair.copy(), differing[: len(differing) // 2]
            pair.flat[half] = second.pair.flat[half]
            if not np.isfinite(from_start(self.table, self.evaluated(dp.pair_probabilities(self.table, pair)))):
                break
            between, enough = self.column(pair), mixture.value - self.task.tolerance / 256
            allowed = self.least_violation + _LP_TOLERANCE
            tries = (_solve_master([kept, between], self.least_violation) for kept in (first, second))
            closer = [each for each, violation in tries if violation <= allowed and each.value >= enough]
            if not closer:
                break
            mixture = closer[0]
        return mixture

    def stationary(self, mixture: _Mixture, priced: dp.Answer) -> Floats:
        """One policy that takes each pair as often as the mixture does, and follows `priced` in unvisited states.

        Under `average`, states that are only passed through go by their expected visits (Hordijk and Kallenberg).
        """
        table, is_average = self.table, self.task.criterion == "average"
        policies = [dp.pair_probabilities(table, column.pair) for column in mixture.columns]
        counted = replace(table, discount=1.0) if is_average else table
        result = dp.pair_probabilities(table, priced.pair)
        for criterion in dict.fromkeys(("total", self.task.criterion)):
            visits = [state_visits_by_pair(counted, policy, criterion, self.task.mdp.limits) for policy in policies]
            flows = np.nan_to_num(visits, posinf=1 / _ROUNDING) * policies
            flow = np.tensordot(mixture.weights, flows, 1)
            through_state = within_states(np.add, table, flow)
            np.divide(flow, through_state, out=result, where=through_state > 0)
        return result

    def proved(self, probability: Floats, prices: Floats, priced: dp.Answer) -> dp.Answer:
        """No policy within the limits earns more than the `priced` optimum and the price of the limits."""
        ceiling = from_start(self.table, priced) + prices @ self.limits
        found, excess, errors = self.totals(probability)
        value = from_start(self.table, found)
        over = np.maximum(excess, 0)  # even a tiny excess may earn much, where the price is high
        gaps = np.append(over + errors, abs(ceiling - value) + prices @ over + priced.error_bound + found.error_bound)
        sizes = np.abs(np.append(self.limits, value))
        if not (gaps <= np.maximum(self.task.tolerance, RELATIVE_TOLERANCE * sizes)).all():
            raise self.not_proved(float(gaps.max()), ceiling)
        pair, method = highest_pairs(self.table, probability), "column-generation"
        bounds = np.full(found.values.shape, gaps.max())
        return replace(priced, values=found.values, gain=found.gain, pair=pair, error_bounds=bounds, method=method)

    def not_proved(self, gap: float, ceiling: float) -> SpecError:
        if self.task.criterion == "average" and gap > 1e3 * self.task.tolerance:
            message = (
                f"the best within these limits, {self.table.shown(ceiling):.7g} for each step, shares the time between "
                "sets of states that never lead to each other, and a policy that sees only the state cannot do that"
            )
            return self.place.error("no-stationary-policy", message, "use a `discount` near 1, or a `horizon`")
        message = f"the tolerance of {self.task.tolerance:g} could not be reached under these constraints"
        hint = f"the error is proved to be under {gap:.2g}; raise `solve.tolerance`, or loosen the limits"
        return self.place.error("tolerance-not-reached", message, hint)

    def infeasible(self, nearest: _Mixture) -> SpecError:
        binding: list[int] = np.flatnonzero(nearest.prices).tolist()
        for index in binding:
            alone = self.column(self.cheapest(1.0 * (np.arange(len(self.limits)) == index)).pair)
            if alone.excess[index] > 0:
                constraint, best = self.constraints[index], _Mixture([alone], np.ones(1), nearest.prices)
                message = f"no policy has `{constraint.text}`: the nearest has {self.described(best, [index])}"
                hint = f"loosen the limit by at least {alone.excess[index]:.7g}"
                return constraint.place.error("infeasible-constraint", message, hint)
        texts = " and ".join(f"`{self.constraints[index].text}`" for index in binding)
        message = f"no policy has {texts} at once, though each can hold alone"
        hint = f"loosen one of them; the nearest policy has {self.described(nearest, binding)}"
        return self.constraints[binding[-1]].place.error("infeasible-constraint", message, hint)

    def described(self, mixture: _Mixture, constraints: Iterable[int]) -> str:
        policies = [dp.pair_probabilities(self.table, column.pair) for column in mixture.columns]

        def total(name: str) -> float:
            each = [from_start(self.table, self.evaluated(policy, self.table.measures[name])) for policy in policies]
            return float(mixture.weights @ each)

        names = dict.fromkeys(name for index in constraints for name in self.constraints[index].weights)
        return " and ".join(f"{name} = {total(name):z.7g}" for name in names)
