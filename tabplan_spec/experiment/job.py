"""One experiment from start to end: check every arm, compile, make the runs, and run the optimal policy beside them."""

from __future__ import annotations

import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import wait
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from typing import Any, TypeVar

from tabplan_spec.compiled.threads import cores
from tabplan_spec.exact.task import stopwatch
from tabplan_spec.experiment.arms import Arm, Point, Progress, described, worlds_of
from tabplan_spec.experiment.bench import Bench
from tabplan_spec.experiment.folder import Folder
from tabplan_spec.experiment.optimum import LABEL, NoOptimum, optimal_bench
from tabplan_spec.experiment.results import Fresh, Optima
from tabplan_spec.experiment.sample import Sample
from tabplan_spec.experiment.schedule import TICK, Entry, Schedule
from tabplan_spec.experiment.workers import Cluster, Threads, Workers, connected
from tabplan_spec.fit import misfits
from tabplan_spec.interpreter.runner import curves_asked
from tabplan_spec.loading.checks import found, has_errors, new_ones, problems_of
from tabplan_spec.mdp import Mdp
from tabplan_spec.problems import Problem, SpecError
from tabplan_spec.spec import Spec

Result = TypeVar("Result")

_ROOM_AHEAD = 5_000_000
"""How much of what checking has built is kept for the runs, in pairs and outcomes. The rest is built again."""


class Job:
    def __init__(
        self,
        spec: Spec,
        points: Sequence[Point],
        labels: Sequence[str],
        threads: int | None,
        cluster: Any,
        progress: Progress | None,
    ) -> None:
        self._spec, self._points, self._labels = spec, points, labels
        self._width, self._cluster = threads or cores(), cluster
        self._progress_is_heard = progress is not None
        self._progress: Progress = progress or (lambda done, total, doing: None)
        self._benches = [Bench(point, owns_mdp=point.kept is not spec.kept) for _, point in points]
        self._arms: list[Arm] = []
        self._notes: dict[str, None] = {}
        self._listed_worlds: set[int] = set()
        self._doing = "building"

    def results(self, optimum: bool) -> Fresh:
        with self._crew():
            self._aside(self._prepare)
            return self._run(optimum, None)

    def stored_results(self, optimum: bool, folder: Folder, identity: dict[str, Any]) -> Fresh:
        with self._crew():
            self._aside(self._prepare)
            manifest = folder.begin(identity, self._spec.resolved())
            results = self._run(optimum, folder)
        results.store(folder, manifest)
        return results

    @contextmanager
    def _crew(self) -> Iterator[None]:
        with ExitStack() as stack:
            self._threads = stack.enter_context(closing(Threads(self._width)))
            self._workers: Workers = self._threads
            if self._cluster is not None:
                self._workers = stack.enter_context(connected(self._cluster))
            yield

    def _aside(self, task: Callable[[], Result]) -> Result:
        """Building and compiling cannot be interrupted, so a thread does them while this one stays awake to Ctrl-C."""
        future = self._threads.call(task)
        while not wait([future], TICK).done:
            self._progress(0, None, self._doing)
        return future.result()

    def _wait_until(self, is_over: Callable[[], object], doing: str) -> None:
        while not is_over():
            self._progress(0, None, doing)
            time.sleep(TICK)

    def _ready_cluster(self, cluster: Cluster) -> None:
        self._wait_until(lambda: cluster.width, "waiting for workers to join the cluster")
        futures = [future for label in self._labels for future in cluster.compile(self._benches[0], label)]
        self._wait_until(lambda: all(future.done() for future in futures), "preparing the workers")

    def _prepare(self) -> None:
        """Every arm is checked before any runs, so that a mistake at the last point does not cost the others' time."""
        problems: list[Problem] = []
        room = _ROOM_AHEAD
        for point, world in enumerate(worlds_of(self._points)):
            self._threads.check_open()
            (settings, spec), bench = self._points[point], self._benches[point]
            errors = _errors_at(spec, self._labels, is_swept=bool(settings))
            problems += new_ones(errors, problems, f"with {described(settings)}") if settings else errors
            for label in () if problems else self._labels:
                room -= self._prepare_arm(point, world, label)
                if room < 0 and len(self._arms) > 1:
                    bench.drop_runners(label)
            if room < 0 and point > 0:
                bench.clear()
        if problems:
            raise SpecError(*dict.fromkeys(problems))

    def _prepare_arm(self, point: int, world: int, label: str) -> int:
        """Returns the size of what it has built."""
        (settings, spec), bench = self._points[point], self._benches[point]
        runner = bench.borrow(label)
        if self._cluster is None:
            if self._progress_is_heard and not runner.is_compiled():
                self._doing = f"compiling {label}"
            runner.compile()
            self._doing = "building"
        bench.hand_back(label, runner)
        stage, experiment = runner.assembly.stage, spec.experiment
        if stage.mdp.is_built:
            self._listed_worlds.add(world)
            self._notes |= dict.fromkeys(stage.mdp.table.notes)
        for curve in curves_asked(experiment):
            if curve not in runner.curves:
                self._notes[f"{label} has no `{curve}` curve: it keeps no values from which to work one out."] = None
        name = described(settings) if len(self._labels) == 1 else f"{label} ({described(settings)})"
        arm = Arm(
            index=len(self._arms),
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
            costs=stage.mdp.costs,
            measures=list(stage.measures),
        )
        self._arms.append(arm)
        return 1_000 + int(stage.first_pair[-1]) + (len(stage.mdp.table.next_state) if stage.mdp.is_built else 0)

    def _run(self, optimum: bool, folder: Folder | None) -> Fresh:
        if isinstance(self._workers, Cluster):
            self._ready_cluster(self._workers)
        entries = [Entry(self._benches[arm.point], arm.agent, f"arm-{arm.index}") for arm in self._arms]
        schedule = Schedule(entries, self._workers, folder)
        with stopwatch() as seconds:  # an exact curve may yet need one more of the solver's kernels
            samples = schedule.carry_out(lambda done, total: self._progress(done, total, "running"))
        optima: Callable[[], Optima] = partial(self._optima_later, samples)
        if not optimum or folder or self._cluster is not None or self._progress_is_heard:
            known = self._optima(samples, folder) if optimum else ({}, [])
            optima = lambda: known  # noqa: E731
        results = Fresh(self._spec, self._arms, samples, list(self._notes), optima)
        results.seconds, results.resumed_runs = seconds(), schedule.recalled
        return results

    def _optima_later(self, samples: Sequence[Sample]) -> Optima:
        with self._crew():
            return self._optima(samples, None)

    def _optima(self, samples: Sequence[Sample], folder: Folder | None) -> Optima:
        worlds = defaultdict(list)
        for arm in self._arms:
            worlds[arm.world].append(arm)
        self._doing = "finding the optimum"
        optima: dict[int, Sample] = {}
        reasons: dict[str, None] = {}
        for world, arms in worlds.items():
            bench = self._benches[arms[0].point]
            own, is_listed = [samples[arm.index] for arm in arms], world in self._listed_worlds
            try:
                optimal = self._aside(partial(optimal_bench, bench.spec, own, is_listed))
                schedule = Schedule([Entry(optimal, LABEL, f"optimum-{world}")], self._workers, folder)
                [optima[world]] = schedule.carry_out(lambda done, total: self._progress(done, total, self._doing))
            except NoOptimum as reason:
                reasons[f"No optimum is shown: {reason}."] = None
            except SpecError as error:
                reasons[f"No optimum is shown: {error.problems[0].message}."] = None
            bench.clear()
        return optima, list(reasons)


def _errors_at(spec: Spec, labels: Sequence[str], is_swept: bool) -> list[Problem]:
    def unfit(phase: Spec) -> Iterator[Problem]:
        return (problem for label in labels for problem in misfits(phase, label, Mdp.from_spec(phase)))

    as_loaded = problems_of(spec, quick=True) if is_swept else []
    problems = as_loaded if has_errors(as_loaded) else found(unfit, spec, each_phase=True)
    return [problem for problem in problems if problem.severity == "error"]
