"""`solve` and `evaluate` at each point of a sweep, or for the one spec, with the results stored in a folder."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, Literal, TypeVar

from tabplan_spec.api.reports import report_beside
from tabplan_spec.api.solving import Evaluation, Solution, evaluate_task, solve
from tabplan_spec.core.problems import NoTableError, OverLimitError, Place, Problem, SpecError
from tabplan_spec.core.progress import ProgressBars, no_bars
from tabplan_spec.interpreter.checks.compatibility import chosen_label
from tabplan_spec.mdp import Mdp
from tabplan_spec.report.views.rankings import best_first
from tabplan_spec.report.views.wording import written_settings
from tabplan_spec.solvers.evaluation import fixed_policy
from tabplan_spec.solvers.first_sweeps import FirstSweeps
from tabplan_spec.solvers.listed_policies import nearest_hint
from tabplan_spec.solvers.solution import Task
from tabplan_spec.spec import Spec
from tabplan_spec.spec.scalars import unspelt
from tabplan_spec.spec.settings import Setting

if TYPE_CHECKING:
    from tabplan_spec.solvers.solution_folder import Folder

Answer = TypeVar("Answer", Solution, Evaluation)
Settings = Mapping[str, Any]
Job = Callable[[Spec, Settings, "Folder | None"], None]
Sweep = Mapping[str, list[Any]] | None
"""The values of each swept setting. Empty stands for the spec's own sweep, and None for no sweep."""
_MDPS_KEPT, _OUTCOMES_KEPT = 32, 10_000_000


@dataclass
class Findings(Generic[Answer]):
    """A summary of each point. Only the last exact answer is kept whole, so that few tables are in memory at once."""

    is_sweep: bool
    summaries: list[dict[str, Any]] = field(default_factory=list)
    last: Answer | None = None
    files: list[str] = field(default_factory=list)
    """The names of those written in the folder."""
    warnings: list[Problem] = field(default_factory=list)

    def as_data(self) -> dict[str, Any]:
        return {"results": self.summaries} if self.is_sweep else self.summaries[0]


class Ranking(Findings[Evaluation]):
    """With several policies it counts as a sweep: the summaries are by point, and then by policy."""

    def as_data(self) -> dict[str, Any]:
        return super().as_data() | ({"best": best_first(self.summaries)[0]} if self.is_sweep else {})


def add_sweeps(found: Findings[Any], spec: Spec, counts: list[int], method: str | None) -> FirstSweeps:
    """The values after the first sweeps of the one exact answer. They are added to its summary too."""
    if found.last is None or len(found.summaries) > 1:
        hint = "leave out --sweep, and give one policy that is fixed, on an MDP that can be listed"
        raise Place().error("no-sweeps", "--show-sweeps needs a single exact answer", hint)
    sweeps: FirstSweeps = found.last.sweeps(counts, in_place=(method or spec.solve.method) == "in-place")
    found.summaries[0]["sweeps"] = {str(count): values for count, values in sweeps.by_name().items()}
    return sweeps


def solve_points(
    spec: Spec,
    sweep: Sweep = None,
    *,
    out: Path | None = None,
    state: str | None = None,
    at_step: int = 0,
    on_solution: Callable[[Solution, Settings], object] | None = None,
    bars: ProgressBars = no_bars,
    **solver_options: Any,
) -> Findings[Solution]:
    """With a `state`, each summary has the values of its actions. With `out`, the report is written there too."""
    spec, found = _with_sweep(spec, sweep), Findings[Solution](sweep is not None)

    def solve_point(point: Spec, settings: Settings, folder: Folder | None) -> None:
        _build(point, at_step, bars)
        with bars(f"Solving {written_settings(settings)}") as progress:
            found.last = solution = solve(point, at_step=at_step, progress=progress, **solver_options)
        values = {} if state is None else {"state": state, "action_values": _action_values(solution, state)}
        measures = {"measures": solution.measures} if found.is_sweep else {}
        found.summaries.append({"settings": settings, **solution.summary(), **measures, **values})
        if folder:
            with bars("Writing"):
                folder.add(solution, settings, **measures)
        if on_solution:
            on_solution(solution, settings)

    _at_each_point(solve_point, spec, spec.sweep() if found.is_sweep else [[]], found, out, "solution", at_step=at_step)
    if out:
        page, found.warnings = report_beside(out, bars=bars)
        if page:
            found.files.insert(0, page.name)
    return found


def evaluate_points(
    spec: Spec,
    sweep: Sweep = None,
    *,
    labels: Sequence[str] = (),
    policies: Sequence[str] = (),
    out: Path | None = None,
    episodes: int | None = None,
    at_step: int = 0,
    bars: ProgressBars = no_bars,
    **solver_options: Any,
) -> Ranking:
    """Evaluate the agents with these `labels`, and then `policies`: each `random`, `optimal` or the name of a file.

    Where there is no exact value it is estimated by simulation.
    """
    spec, recent = _with_sweep(spec, sweep), _RecentEvaluations()
    names = (
        [_agent_or_policy(spec, label) for label in labels] if labels or policies else [_agent_or_policy(spec, None)]
    )
    asked: dict[str, str | Path] = {name: name for name in names}
    asked |= {policy: policy if policy in ("random", "optimal") else Path(policy) for policy in policies}
    found = Ranking(sweep is not None or len(asked) > 1)

    def evaluate_point(point: Spec, settings: Settings, folder: Folder | None) -> None:
        for name, given in asked.items():
            earlier, about = recent.on(point), {"agent": name}
            task = Task(point, at_step=at_step, **solver_options)
            is_exact = _has_exact_value(point, given, at_step, bars, is_built=earlier is not None)
            with bars(f"Evaluating {name} {written_settings(settings)}") as progress:
                if is_exact:
                    found.last = result = evaluate_task(task, given, progress, earlier)
                    recent.add(result)
                    summary = result.summary()
                else:
                    from tabplan_spec.experiment.estimation import estimate

                    estimated = estimate(point, name, episodes=episodes, at_step=at_step, progress=progress)
                    summary = estimated.summary()
            if task.constraints:
                summary["broken_constraints"] = task.broken_constraints(summary["measures"])
            found.summaries.append({**about, "settings": settings, **summary})
            if folder and is_exact:
                folder.add(result, settings, **about)
            elif folder:
                folder.add_estimate(about | summary, settings)

    points = spec.sweep() if sweep is not None else [[]]
    _at_each_point(evaluate_point, spec, points, found, out, "evaluation", at_step=at_step, policy=", ".join(asked))
    return found


class _RecentEvaluations:
    """The first evaluation on each recent MDP, so that other policies can use its table and its optimum."""

    def __init__(self) -> None:
        self._kept: list[Evaluation] = []

    def on(self, point: Spec) -> Evaluation | None:
        found = (each for each in reversed(self._kept) if each.task.spec and point.has_optimum_of(each.task.spec))
        return next(found, None)

    def add(self, result: Evaluation) -> None:
        if result.earlier is None:
            self._kept = [*self._kept[1 - _MDPS_KEPT :], result]
            while sum(len(each.table.next_state) for each in self._kept[:-1]) > _OUTCOMES_KEPT:
                del self._kept[0]


def _with_sweep(spec: Spec, sweep: Sweep) -> Spec:
    if sweep is None:
        return spec
    if sweep:
        spec = spec.at({"experiment.sweep": dict(sweep)})
    if not spec.experiment.sweep:
        hint = "name the values, as in `--sweep price=6,8,10`, or write `experiment: {sweep: {price: [6, 8, 10]}}`"
        raise (spec.place / "experiment").error("nothing-to-sweep", "the spec has no sweep", hint)
    if problems := list(spec.sweep_problems()):
        raise SpecError(*problems)
    return spec


def _at_each_point(
    job: Job,
    spec: Spec,
    points: Iterable[list[Setting]],
    found: Findings[Any],
    out: Path | None,
    kind: Literal["solution", "evaluation"],
    **about: Any,
) -> None:
    """A problem at one point of a sweep says which, and leaves the folder `out` as it was."""
    storing: AbstractContextManager[Folder | None] = nullcontext()
    if out:
        from tabplan_spec.solvers.solution_folder import EVALUATION, SOLUTION, results_folder  # which loads Polars

        storing = results_folder(out, SOLUTION if kind == "solution" else EVALUATION, spec, found.is_sweep, **about)
    with storing as folder:
        for point in points:
            settings = {setting.name: unspelt(setting.value) for setting in point}
            try:
                job(spec.at(point), settings, folder)
            except SpecError as error:
                when = f" (with {written_settings(settings)})" if settings else ""
                raise SpecError(*(replace(each, message=each.message + when) for each in error.problems)) from None
    found.files = folder.files if folder else []


def _build(spec: Spec, at_step: int, bars: ProgressBars) -> None:
    """Build the table under a bar of its own; the spec keeps it."""
    with bars("Listing the states") as progress:
        Mdp.from_spec(spec, at_step).build(progress)


def _action_values(solution: Solution, state: str) -> dict[str, float]:
    try:
        return solution.action_values(state)
    except KeyError:
        hint = nearest_hint("state", state, solution.table.states)
        raise Place().error("unknown-state", f"there is no state `{state}`", hint) from None


def _agent_or_policy(spec: Spec, label: str | None) -> str:
    if label in ("random", "optimal"):
        return label
    if not spec.agents:
        raise (spec.place / "agents").error("no-agents", "this spec has no agents", "add one, or use --policy FILE")
    return chosen_label(spec, label)


def _has_exact_value(spec: Spec, given: str | Path, at_step: int, bars: ProgressBars, *, is_built: bool) -> bool:
    """If so, the table has been built. A policy that is itself a table cannot be simulated without one."""
    if given in spec.agents and fixed_policy(spec, str(given)) is None:
        return False
    try:
        if not is_built:
            _build(spec, at_step, bars)
    except (OverLimitError, NoTableError):
        if given not in (*spec.agents, "random"):
            raise
        return False
    return True
