"""The exact value of a fixed policy, beside the optimum."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from tabplan_spec.core.arrays import Floats
from tabplan_spec.core.problems import Place, SpecError, did_you_mean
from tabplan_spec.core.progress import Progress
from tabplan_spec.jit.stopwatch import stopwatch
from tabplan_spec.mdp.tables import Table
from tabplan_spec.mdp.tables.reshaping import unrolled
from tabplan_spec.solvers import constrained, dp, learning, policies
from tabplan_spec.solvers.solution import (
    Solution,
    Task,
    from_start,
    measure_totals,
    start_error_bound,
    start_value,
    value_column,
)
from tabplan_spec.spec import Spec
from tabplan_spec.spec.fields import is_file
from tabplan_spec.spec.slots import Fixed, PolicyFile, PolicyRule

if TYPE_CHECKING:
    import polars as pl

Given = str | PathLike[str] | Mapping[Any, Any] | Sequence[int] | np.ndarray


def evaluate(
    task: Task, policy: Given, progress: Progress | None = None, earlier: Evaluation | None = None
) -> Evaluation:
    """`earlier` is another policy's evaluation on the same MDP, whose table and optimum are used again."""
    written, place = _written(policy, task.spec)
    table = earlier.table if earlier else unrolled(task.mdp.table, task.mdp.limits)
    if earlier and earlier.task.spec and task.spec and task.spec.mdp.has_rules:
        from tabplan_spec.mdp.rules.reading import share_form

        share_form(earlier.task.spec, task.spec)
    is_optimal = isinstance(written, str) and written == "optimal"
    probability = None if is_optimal else policies.stated(written, table, task.spec, place)
    with stopwatch(*task.libraries) as seconds:
        optimum = earlier.optimum if earlier else _optimum(task, table, progress)
        if probability is None:
            if isinstance(optimum, SpecError):
                raise optimum
            probability = optimum.policy_probabilities
        found = task.policy_values(table, probability)
    evaluation = Evaluation(task, table, probability, found, optimum, seconds(), earlier)
    if np.isnan(evaluation.start_value):
        message = "the total of this policy has no limit: it may go on for ever, with gains and losses"
        raise place.error("cancelling-cycle", message, "use a discount below 1, a `horizon`, or `criterion: average`")
    return evaluation


def _optimum(task: Task, table: Table, progress: Progress | None) -> Solution | SpecError:
    """As `solve` finds it."""
    try:
        if task.constraints:
            return constrained.solve(task, table, progress)
        if (log := task.mdp.logged_rows) and log.rare_as_logged:
            return learning.learned(task, table, log.min_count, progress)
        return Solution(table, task.optimum(table, progress), task.mdp.spec, 0.0)
    except SpecError as error:
        return error


def fixed_policy(spec: Spec, label: str) -> Any:
    """The policy of an agent that acts in the same way whatever it has seen; None for any other agent."""
    act = spec.agents[label].act
    if isinstance(act, Fixed):
        return None if act.policy == "greedy" else act.policy
    return "random" if act.kind == "random" else None


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation:
    """Every value is in the user's own terms. Under a horizon, the period is one of the state's variables."""

    task: Task
    table: Table
    probability: Floats
    """[pairs]: the policy. It is 0 throughout a state that the policy leaves out."""
    found: dp.Evaluation
    optimum: Solution | SpecError
    """Or why there is none: a policy may have a value where the best is unbounded."""
    seconds: float
    earlier: Evaluation | None = None
    """Another policy's evaluation, whose table and optimum this one shares."""

    @cached_property
    def start_value(self) -> float:
        """The expected value of the start state or, under `average`, its gain."""
        return start_value(self.table, self.found)

    @property
    def error_bound(self) -> float:
        return float(self.found.error_bound)

    @property
    def start_error_bound(self) -> float:
        return start_error_bound(self.table, self.found)

    @property
    def optimal_value(self) -> float | None:
        return self.optimum.start_value if isinstance(self.optimum, Solution) else None

    @property
    def loss(self) -> float | None:
        """How much worse than the optimum the policy is: 0 where the error bounds cannot tell them apart.

        None if there is no optimum, or if the policy is seen not to keep to the limits that the optimum keeps to.
        """
        if not isinstance(self.optimum, Solution) or self._is_outside_limits:
            return None
        gap = abs(self.optimum.start_value - self.start_value)
        return gap if gap > self.start_error_bound + self.optimum.start_error_bound else 0.0

    @cached_property
    def values(self) -> Floats:
        """[states]; nan where the policy may come to a state that it leaves out. Under `average`, relative values."""
        return self._where_known(self.table.shown_values(self.found.values))

    @cached_property
    def measures(self) -> dict[str, float]:
        """The expected total of each measure, discounted as rewards are; under `average`, its mean for each step."""
        return measure_totals(self.table, self.probability, self.found, self.task.mdp.limits)

    @property
    def optimal_measures(self) -> dict[str, float]:
        return self.optimum.measures if isinstance(self.optimum, Solution) else {}

    @cached_property
    def visits(self) -> Floats:
        """[states]: expected decisions there, discounted as rewards are; under `average`, the share of all steps."""
        visits = dp.occupancy(self.table, self.probability, criterion=self.task.criterion)
        return np.where(self.table.terminal, 0.0, visits)[: self.table.own_state_count]

    @cached_property
    def step_losses(self) -> Floats:
        """[states]: what the policy's choice gives up at one visit, if all later choices were optimal.

        They are nan where the optimum keeps to limits, as its lead cannot then be shared out among the states.
        """
        if not isinstance(self.optimum, Solution) or self.task.restriction:
            return np.full(self.table.own_state_count, np.nan)
        taken = np.flatnonzero(self.probability)
        weighted = self.probability[taken] * self.optimum.flat().losses[taken]
        losses = np.bincount(self.table.state_of_pair[taken], weighted, self.table.state_count)
        return np.where(self._left_out, np.nan, losses)[: self.table.own_state_count]

    @cached_property
    def losses(self) -> Floats:
        """[states]: `visits` times `step_losses`. If the policy ends or is discounted, these add up to `loss`."""
        counts = (self.visits > 0) & (self.step_losses != 0)
        return np.multiply(self.visits, self.step_losses, out=np.zeros(len(counts)), where=counts)

    @property
    def notes(self) -> list[str]:
        notes = list(self.table.notes)
        if np.isinf(self.start_value):
            notes.append(f"This policy may never end, and its total is {self.start_value}.")
        if isinstance(self.optimum, SpecError):
            notes += [f"There is no optimum to compare with: {each.message}" for each in self.optimum.problems]
        elif self.task.restriction:
            notes.append(f"The optimum is the best policy that keeps to `{self.task.restriction}`.")
        if self._is_outside_limits and not self.task.constraints:
            notes.append(
                "A policy that seems to beat it relies on rare actions, which may have done well only by chance."
            )
        return notes

    def frame(self) -> pl.DataFrame:
        """A row for each state: its value and the optimal one, its visits, and what is lost there."""
        from tabplan_spec.solvers.dataframes import columns, tidy

        keys = [column.head(self.table.own_state_count) for column in columns(self.table.states)]
        name = value_column(self.table, self.found)
        figures = {
            name: self.values,
            "gain": None if self.found.gain is None else self._where_known(self.table.shown(self.found.gain)),
            f"optimal_{name}": self.optimum.values if isinstance(self.optimum, Solution) else None,
            "visits": self.visits,
            "step_loss": self.step_losses,
            "loss": self.losses,
        }
        return tidy(keys, figures).fill_nan(None)

    def summary(self) -> dict[str, Any]:
        """The headline figures, as `tabplan evaluate --json` prints them."""
        return {
            "exact": True,
            "start_value": self.start_value,
            **({} if self.found.gain is None else {"gain": self.start_value}),
            "error_bound": self.error_bound,
            "start_error_bound": self.start_error_bound,
            "optimal_value": self.optimal_value,
            "loss": self.loss,
            "measures": self.measures,
            "optimal_measures": self.optimal_measures,
            "costs": self.table.costs,
            "states": self.task.mdp.table.own_state_count,
            "seconds": self.seconds,
            "notes": self.notes,
        }

    def __repr__(self) -> str:
        figures = f"start_value={self.start_value!r}, optimal_value={self.optimal_value!r}"
        return f"Evaluation({figures}, error_bound={self.error_bound:.2g})"

    @property
    def _is_outside_limits(self) -> bool:
        if self.task.constraints:
            return bool(self.task.broken_constraints(self.measures))
        if not self.task.restriction or not isinstance(self.optimum, Solution):
            return False
        lead = from_start(self.table, self.found) - from_start(self.table, self.optimum.answer)
        return lead > self.start_error_bound + self.optimum.start_error_bound

    @cached_property
    def _left_out(self) -> np.ndarray:
        return policies.left_out(self.probability, self.table)

    def _where_known(self, values: Floats) -> Floats:
        count = self.table.own_state_count
        return np.where(policies.may_reach_left_out(self.probability, self.table)[:count], np.nan, values[:count])


def _written(policy: Given, spec: Spec | None) -> tuple[Any, Place]:
    """The policy in a form that `policies` reads, and where it was written."""
    if isinstance(policy, str):
        return _of_label(policy, spec)
    if isinstance(policy, PathLike):
        return Path(policy), Place()
    if not isinstance(policy, Mapping):
        return np.asarray(policy), Place()
    if spec is not None and is_file(policy):
        return PolicyFile(**policy), Place()
    if len(policy) != 1:
        return policy, Place()
    if list(policy) == ["file"] and not isinstance(policy["file"], Mapping):
        return (Path(policy["file"]) if spec is None else PolicyFile(file=str(policy["file"]))), Place()
    if list(policy) == ["rule"] and isinstance(policy["rule"], Mapping):
        return PolicyRule(rule=dict(policy["rule"])), Place()
    return policy, Place()


def _of_label(label: str, spec: Spec | None) -> tuple[Any, Place]:
    if spec is not None and label in spec.agents:
        place = spec.place / "agents" / label / "act"
        if (policy := fixed_policy(spec, label)) is None:
            message = f"`{label}` has no fixed policy, so it has no exact value"
            raise place.error("not-a-fixed-policy", message, "`tabplan evaluate` and `tabplan run` simulate it")
        return policy, place / "policy"
    known = [*(spec.agents if spec else ()), "random", "optimal"]
    if label not in known:
        hint = did_you_mean(label, known, f"use one of {', '.join(known)}; or give a file as a Path")
        raise Place().error("unknown-agent", f"there is no agent or policy `{label}`", hint)
    return label, Place()
