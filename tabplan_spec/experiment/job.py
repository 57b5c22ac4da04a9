"""One experiment from start to end: check every arm, compile, make the runs, and run the optimal policy beside them."""

from __future__ import annotations

import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import wait
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

from tabplan_spec.compiled.threads import cores
from tabplan_spec.experiment.arms import Arm, Point, described, worlds_of
from tabplan_spec.experiment.bench import Bench
from tabplan_spec.experiment.folder import Folder
from tabplan_spec.experiment.optimum import LABEL, NoOptimum, optimal_bench
from tabplan_spec.experiment.results import Fresh, Optima
from tabplan_spec.experiment.sample import Sample
from tabplan_spec.experiment.schedule import TICK, Entry, Schedule
from tabplan_spec.experiment.workers import Threads, Workers, connected
from tabplan_spec.fit import misfits
from tabplan_spec.mdp import Mdp
from tabplan_spec.problems import Problem, SpecError
from tabplan_spec.spec import Spec

Progress = Callable[[float, float | None, str], None]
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
            self._workers: Workers = stack.enter_context(connected(self._cluster)) if self._cluster else self._threads
            yield

    def _aside(self, task: Callable[[], Result]) -> Result:
        """Building and compiling cannot be interrupted, so a thread does them while this one stays awake to Ctrl-C."""
        future = self._threads.call(task)
        while not wait([future], TICK).done:
            self._progress(0, None, self._doing)
        return future.result()

    def _prepare(self) -> None:
        """Every arm is checked before any runs, so that a mistake at the last point does not cost the others' time."""
        problems: dict[Any, Problem] = {}
        room = _ROOM_AHEAD
        for point, world in enumerate(worlds_of(self._points)):
            self._threads.check_open()
            (settings, spec), bench = self._points[point], self._benches[point]
            for problem in _errors_at(spec, self._labels):
                when = f" (with {described(settings)})" if settings else ""
                cause = (problem.code, problem.file, problem.line, problem.column) if problem.line else problem
                problems.setdefault(cause, replace(problem, message=problem.message + when))
            for label in () if problems else self._labels:
                room -= self._prepare_arm(point, world, label)
                if room < 0 and len(self._arms) > 1:
                    bench.drop_runners(label)
            if room < 0 and point > 0:
                bench.clear()
        if problems:
            raise SpecError(*problems.values())

    def _prepare_arm(self, point: int, world: int, label: str) -> int:
        """Returns the size of what it has built."""
        (settings, spec), bench = self._points[point], self._benches[point]
        runner = bench.borrow(label)
        if not self._cluster:
            if not runner.is_compiled():
                self._doing = f"compiling {label}"
            runner.compile()
            self._doing = "building"
        bench.hand_back(label, runner)
        stage, experiment = runner.assembly.stage, spec.experiment
        if stage.mdp.is_built:
            self._notes |= dict.fromkeys(stage.mdp.table.notes)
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
        entries = [Entry(self._benches[arm.point], arm.agent, f"arm-{arm.index}") for arm in self._arms]
        schedule, began = Schedule(entries, self._workers, folder), time.perf_counter()
        samples = schedule.carry_out(lambda done, total: self._progress(done, total, "running"))
        seconds = time.perf_counter() - began
        optima: Callable[[], Optima] = partial(self._optima_later, samples)
        if not optimum or folder or self._cluster or self._progress_is_heard:
            found = self._optima(samples, folder) if optimum else ({}, [])
            optima = lambda: found  # noqa: E731
        results = Fresh(self._spec, self._arms, samples, list(self._notes), optima)
        results.seconds, results.resumed_runs = seconds, schedule.recalled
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
            try:
                optimal = self._aside(partial(optimal_bench, bench.spec, [samples[arm.index] for arm in arms]))
            except NoOptimum as reason:
                reasons[f"No optimum is shown: {reason}."] = None
            else:
                schedule = Schedule([Entry(optimal, LABEL, f"optimum-{world}")], self._workers, folder)
                [optima[world]] = schedule.carry_out(lambda done, total: self._progress(done, total, self._doing))
            bench.clear()
        return optima, list(reasons)


def _errors_at(spec: Spec, labels: Sequence[str]) -> list[Problem]:
    try:
        mdps = [(phase, Mdp.from_spec(spec, at_step)) for at_step, phase in spec.phases()]
        problems = [problem for phase, mdp in mdps for label in labels for problem in misfits(phase, label, mdp)]
    except SpecError as error:
        problems = error.problems
    return [problem for problem in problems if problem.severity == "error"]
