"""One experiment from start to end: check every arm, compile, make the runs, and run the optimal policy beside them."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from tabplan_spec.core.problems import Problem, SpecError
from tabplan_spec.engine.memory import memory_of
from tabplan_spec.experiment.arms import Arm, Point, is_passive, settings_text, worlds_of
from tabplan_spec.experiment.executor import RunnerPool, Task
from tabplan_spec.experiment.folder import Folder
from tabplan_spec.experiment.journal import Journal
from tabplan_spec.experiment.optimum import optima_later, optima_of, worlds_in
from tabplan_spec.experiment.results import Fresh, Results
from tabplan_spec.experiment.sample import EXACT_CURVES
from tabplan_spec.experiment.scheduler import Scheduler
from tabplan_spec.interpreter.checks.compatibility import curves_asked, needs_table
from tabplan_spec.interpreter.checks.spec_checks import agent_problems, has_errors, new_problems, problems_of
from tabplan_spec.interpreter.checks.warning_notes import unrestricted_notes, warning_notes
from tabplan_spec.interpreter.exact_curves import curves_of
from tabplan_spec.interpreter.runner import Runner
from tabplan_spec.interpreter.worlds.from_table import TableWorldBuilder
from tabplan_spec.jit.stopwatch import stopwatch
from tabplan_spec.mdp import Mdp
from tabplan_spec.mdp.tables import Table
from tabplan_spec.spec import Spec
from tabplan_spec.spec.agents import AgentSpec

_OUTCOMES_KEPT = 5_000_000
"""How many outcomes, of the MDPs that checking builds, are kept for the runs. The rest are built again."""
_OUTCOMES_FOR_A_RUNNER = 2_000
"""What a runner's own memory counts as."""
_QUICKLY_LISTED = 200_000
"""Outcomes of rules that are worth listing only to see how they pay."""


def run_experiment(
    spec: Spec,
    points: Sequence[Point],
    labels: Sequence[str],
    scheduler: Scheduler,
    optimum: bool,
    folder: Folder | None,
    identity: dict[str, Any],
) -> Results:
    """`identity` is what `folder` knows this experiment by. Where it can, the optimum waits until a table needs it."""
    prepared = scheduler.on_a_thread(partial(_Preparation, spec, points, labels, scheduler))
    arms, pools = prepared.arms, prepared.pools
    manifest = folder.begin(identity, spec.resolved()) if folder else {}
    journal = Journal(folder.unfinished) if folder else None
    scheduler.warm_up(pools[0], labels)

    scheduler.doing = "running"
    tasks = [Task(pools[arm.point], arm.agent, range(arm.runs), f"arm-{arm.index}") for arm in arms]
    with stopwatch() as seconds:  # an exact curve may yet need one more of the solver's kernels
        samples = scheduler.run(tasks, journal)

    worlds = worlds_in(arms, pools, samples) if optimum else []
    fresh = Fresh(spec, arms, samples, prepared.notes, partial(optima_later, worlds, scheduler.threads.workers))
    results = Results(spec.title, spec.description, arms, fresh, seconds(), scheduler.resumed_runs)
    if folder or scheduler.progress or not scheduler.is_local:  # these will be gone by the time that anyone asks
        fresh.optima = optima_of(worlds, scheduler, journal)
    if folder:
        folder.finish(results, manifest | {"optimum": optimum})
    return results


class _Preparation:
    """Checks and compiles every arm before any is run, so that a mistake at the last point wastes nobody's time.

    It holds the arms, a pool of runners for each point, and notes. Raises SpecError with the problems of every point.
    """

    def __init__(self, spec: Spec, points: Sequence[Point], labels: Sequence[str], scheduler: Scheduler) -> None:
        self.pools = [RunnerPool(point, owns_mdp=point.kept is not spec.kept) for _, point in points]
        self.arms: list[Arm] = []
        self.notes: list[str] = []
        self._points, self._labels, self._scheduler, self._outcomes_left = points, labels, scheduler, _OUTCOMES_KEPT
        problems: list[Problem] = []
        worlds, ranked_by = worlds_of(points), dict[int, str]()
        agents: defaultdict[int, list[AgentSpec]] = defaultdict(list)
        for world, (_, at_point) in zip(worlds, points, strict=True):
            agents[world] += [at_point.agents[label] for label in labels]
        for point, world in enumerate(worlds):
            scheduler.threads.raise_if_shut_down()
            settings, at_point = points[point]
            errors = _errors_at(at_point, labels, is_swept=bool(settings))
            problems += new_problems(errors, problems, f"with {settings_text(settings)}") if settings else errors
            for label in () if problems else labels:
                self._add_arm(point, world, label)
            self.notes += [] if problems else [*unrestricted_notes(at_point), *warning_notes(at_point, written=spec)]
            if not problems and world not in ranked_by:
                ranked_by[world] = _ranking_quantity(at_point, agents[world])
            if point > 0 and (problems or self._outcomes_left < 0):
                self.pools[point].clear()
        if problems:
            raise SpecError(*dict.fromkeys(problems))
        self.arms = [replace(arm, ranked_by=ranked_by[arm.world]) for arm in self.arms]
        self.notes = list(dict.fromkeys(self.notes))

    def _add_arm(self, point: int, world: int, label: str) -> None:
        (settings, spec), pool = self._points[point], self.pools[point]
        with pool.runner(label) as runner:
            if self._scheduler.is_local:
                self._compile(runner, label)
        self._scheduler.threads.fit_in_memory(sum(array.nbytes for _, array in memory_of(runner.compiled.agent)))
        builder, experiment = runner.compiled.builder, spec.experiment
        self._outcomes_left -= _OUTCOMES_FOR_A_RUNNER
        if isinstance(builder, TableWorldBuilder):
            self._outcomes_left -= len(builder.table.next_state)
            self.notes += builder.table.notes
        if self.arms and self._outcomes_left < 0:
            pool.discard(label)
        for curve in curves_asked(experiment):
            if curve not in runner.curves:
                message = f"{label} has no `{curve}` curve: there are no values to work one out from"
                if curve == experiment.rank_by:
                    hint = "rank by another quantity, or leave this agent out"
                    raise (spec.place / "experiment" / "rank_by").error("agent-does-not-fit", message, hint)
                self.notes.append(f"{message}.")
        name = settings_text(settings) if len(self._labels) == 1 else f"{label} ({settings_text(settings)})"
        arm = Arm(
            index=len(self.arms),
            agent=label,
            settings=settings,
            name=name if settings else label,
            point=point,
            world=world,
            runs=experiment.runs,
            seed=experiment.seed,
            unit=experiment.length[0],
            length=experiment.length[1],
            changes=[at_step for at_step, _ in spec.phases()[1:]],
            costs=builder.mdp.costs,
            measures=list(builder.mdp.measures),
            is_passive=is_passive(spec.agents[label]),
        )
        self.arms.append(arm)

    def _compile(self, runner: Runner, label: str) -> None:
        if self._scheduler.progress and not runner.is_compiled():
            self._scheduler.doing = f"compiling {label}"
        runner.compile()
        self._scheduler.doing = "building"


def _errors_at(spec: Spec, labels: Sequence[str], is_swept: bool) -> list[Problem]:
    as_loaded = problems_of(spec, quick=True) if is_swept else []
    problems = as_loaded if has_errors(as_loaded) else agent_problems(spec, labels)
    return [problem for problem in problems if problem.severity == "error"]


def _ranking_quantity(spec: Spec, agents: Sequence[AgentSpec]) -> str:
    """What ranks the arms of a world. It is chosen before any run is made, so no outcome can change it."""
    if (experiment := spec.experiment).rank_by:
        return experiment.rank_by
    if experiment.updates or all(map(is_passive, agents)):  # their rewards say nothing of what they learn
        for name in EXACT_CURVES:
            if name in curves_asked(experiment) and all(name in curves_of(agent) for agent in agents):
                return name
    return _ranked_by_mdp(spec, agents)


def _ranked_by_mdp(spec: Spec, agents: Sequence[AgentSpec]) -> str:
    """The total reward, unless the MDP pays every policy the same in a run of this length."""
    unit = spec.experiment.length[0]
    is_listed = any(needs_table(agent, spec.experiment) for agent in agents)
    found = [_table_to_rank_by(Mdp.from_spec(phase), is_listed) for _, phase in spec.phases()]
    tables = [table for table in found if table is not None]
    if len(tables) < len(found):
        return "total_reward"
    if unit == "episodes" and not Mdp.from_spec(spec).declared_horizon and not any(table.horizon for table in tables):
        payoffs = [table.reward_for_ending() or 0.0 for table in tables]
        if 0 < max(payoffs) <= min(payoffs) * (1 + 1e-9):  # as in a maze that pays at its goal: sooner is better
            return "real_steps"
    if unit == "steps" and all(table.final_reward is None for table in tables):
        is_charged = all((table.reward_for_any_step() or 0.0) < 0 for table in tables)
        if is_charged and any(table.termination_probability().any() for table in tables):  # more goals are better
            return "episodes"
    return "total_reward"


def _table_to_rank_by(mdp: Mdp, is_listed: bool) -> Table | None:
    return mdp.table if mdp.is_tabular or (is_listed and mdp.can_list) else mdp.small_table(_QUICKLY_LISTED)
