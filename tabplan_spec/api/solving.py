"""`solve` and `evaluate`: the optimal policy, and the exact value of a fixed one."""

from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from typing import Any, Protocol, cast

from tabplan_spec.api.reports import ShownInNotebook, Viewable
from tabplan_spec.core.problems import Place, SpecError
from tabplan_spec.core.progress import Progress
from tabplan_spec.interpreter.checks.loading import SpecSource, as_spec
from tabplan_spec.interpreter.checks.warning_notes import warning_notes
from tabplan_spec.mdp import Mdp
from tabplan_spec.mdp.tables.reshaping import unrolled
from tabplan_spec.report.views.wording import breaking
from tabplan_spec.solvers import constrained, evaluation, held_out, learning, solution
from tabplan_spec.solvers.evaluation import Given
from tabplan_spec.solvers.first_sweeps import FirstSweeps, first_sweeps
from tabplan_spec.solvers.policy_visits import range_notes
from tabplan_spec.solvers.solution import Task
from tabplan_spec.spec import Spec

Source = Spec | Mdp | SpecSource


class HasPolicy(Protocol):
    """Such as an `Agent`, which is not imported here so that solving never waits for the engine."""

    def policy(self) -> Mapping[Any, Any]: ...


class Solution(solution.Solution, Viewable):
    """The optimal values and policy. Every value is in the user's own terms: a cost, if the MDP has costs."""

    @property
    def notes(self) -> list[str]:
        """What a reader of these results must be told, with what `validate` would warn of."""
        return [*super().notes, *self._range_notes, *warning_notes(self.spec)]

    @cached_property
    def _range_notes(self) -> list[str]:
        return range_notes(self)

    def sweeps(self, counts: Iterable[int], *, in_place: bool = False) -> FirstSweeps:
        """The values after each of those numbers of sweeps of value iteration, from zero."""
        table = unrolled(self.table, self.limits)
        return first_sweeps(table, counts, None, in_place=in_place, is_average=self.gain is not None)


class ConstrainedSolution(Solution, constrained.ConstrainedSolution):
    """The best policy within the limits of `subject_to`, with its `measures` and the limits' `shadow_prices`."""

    def sweeps(self, counts: Iterable[int], *, in_place: bool = False) -> FirstSweeps:
        raise Place().error("no-sweeps", "sweeps cannot keep to `subject_to`", "leave out one or the other")


class LogSolution(Solution, held_out.LogSolution):
    """A policy learned from a log, with its `held_out` value beside the `logged_value` of the behaviour there."""


def solve(
    source: Source,
    *,
    method: str | None = None,
    tolerance: float | None = None,
    criterion: str | None = None,
    at_step: int = 0,
    progress: Progress | None = None,
) -> Solution:
    """The optimal values and policy of a spec, an `Mdp` or a file, as they are after `at_step` real steps.

    Raises SpecError if the values are unbounded, or cannot be proved to lie within the tolerance.
    """
    task = Task(source if isinstance(source, Mdp) else as_spec(source), method, tolerance, criterion, at_step)
    if task.constraints:
        return ConstrainedSolution.of(constrained.solve(task, task.mdp.table, progress))
    if log := task.mdp.logged_rows:
        return LogSolution.of(held_out.solve(task, log, progress))
    return Solution.of(solution.solve(task, progress))


class Evaluation(evaluation.Evaluation, ShownInNotebook):
    """What a policy is worth, beside the optimum. Every value is in the user's own terms."""

    @property
    def notes(self) -> list[str]:
        """What a reader of these results must be told, with what `validate` would warn of."""
        warnings = warning_notes((self.earlier or self).task.spec)
        return [*super().notes, *self._constraint_notes(), *warnings]

    def _constraint_notes(self) -> Iterator[str]:
        if self.task.constraints:
            yield from map(breaking, self.task.broken_constraints(self.measures))

    def sweeps(self, counts: Iterable[int], *, in_place: bool = False) -> FirstSweeps:
        """The values after each of those numbers of sweeps of iterative policy evaluation, from zero."""
        is_average = self.task.criterion == "average"
        return first_sweeps(self.table, counts, self.probability, in_place=in_place, is_average=is_average)


def evaluate(
    source: Source,
    policy: Given | HasPolicy,
    *,
    method: str | None = None,
    tolerance: float | None = None,
    criterion: str | None = None,
    at_step: int = 0,
    progress: Progress | None = None,
) -> Evaluation:
    """The exact value of a policy, beside the optimum. The other arguments are as for `solve`.

    `policy` is the label of a fixed agent, a policy as a spec writes it, `Solution.policy`, the Path of a CSV file,
    an array with the index of each state's action, a matrix with the probability of each action in each state, or
    an `Agent`, for its greedy policy.
    """
    task = Task(source if isinstance(source, Mdp) else as_spec(source), method, tolerance, criterion, at_step)
    greedy = getattr(policy, "policy", None)
    return evaluate_task(task, greedy() if callable(greedy) else cast(Given, policy), progress)


def evaluate_task(
    task: Task, policy: Given, progress: Progress | None, earlier: Evaluation | None = None
) -> Evaluation:
    """`earlier` is another policy's evaluation on the same MDP, which then is neither listed nor solved again."""
    if earlier:
        task.mdp = earlier.task.mdp
    found = evaluation.evaluate(task, policy, progress, earlier)
    optimum = earlier.optimum if earlier else _viewable(found.optimum, task)
    return Evaluation(task, found.table, found.probability, found.found, optimum, found.seconds, earlier)


def _viewable(optimum: solution.Solution | SpecError, task: Task) -> Solution | SpecError:
    if isinstance(optimum, constrained.ConstrainedSolution):
        return ConstrainedSolution.of(optimum)
    if isinstance(optimum, learning.LearnedSolution):
        return LogSolution(optimum.table, optimum.answer, task.mdp.spec, 0.0, optimum.probability, optimum.is_rare)
    return optimum if isinstance(optimum, SpecError) else Solution.of(optimum)
