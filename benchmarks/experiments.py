"""Experiments: the demo, what scheduling costs, how threads scale, and very many runs or sweep points."""

import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import tabplan_spec as tp
from benchmarks.timing import SPECS, seconds, tabplan
from tabplan_spec.interpreter.runner import Runner

DEMO, MAZE = SPECS / "shortcut-maze.yaml", SPECS / "dyna-maze.yaml"


def maze(runs, **settings):
    """Figure 8.2 at n = 5, compiled."""
    spec = tp.load(MAZE, settings={"n": 5, "experiment.runs": 1, **settings})
    tp.run(spec).summary  # noqa: B018
    return spec.at({"experiment.runs": runs})


def bare_loop(spec):
    runner, runs = Runner(spec, next(iter(spec.agents))), spec.experiment.runs
    for first in range(0, runs, 1000):
        runner.run(range(first, min(first + 1000, runs)))


def demo():
    with tempfile.TemporaryDirectory() as cache:
        cold = tabplan("run", DEMO, TABPLAN_CACHE=cache).seconds
        warm = tabplan("run", DEMO, tries=3, TABPLAN_CACHE=cache).seconds
    yield "`run`, the demo: first time, and after", f"{cold:.1f} s, {warm:.1f} s"


def overhead():
    spec = maze(500)
    bare, whole = seconds(lambda: bare_loop(spec), 9), seconds(lambda: tp.run(spec, workers=1), 9)
    yield "`tp.run` on one thread, beside the bare loop", f"{1e3 * whole:.1f} ms, {1e3 * bare:.1f} ms"


def threads():
    for what, spec in [
        ("", maze(130_000)),
        (", with exact curves", maze(20_000, **{"experiment.curves": ["greedy_value"]})),
    ]:
        one, two = (seconds(lambda: tp.run(spec, workers=workers)) for workers in (1, 2))  # noqa: B023
        yield f"one worker and two{what}", f"{one:.1f} s, {two:.1f} s: {one / two:.2f}x"


def many_runs():
    spec = maze(100_000)
    with tempfile.TemporaryDirectory() as folder:
        bare, whole = seconds(lambda: bare_loop(spec)), seconds(lambda: tp.run(spec, workers=1, out=Path(folder, "a")))
        usage = tabplan("run", MAZE, "--set=n=5", "--set=experiment.runs=100000", "--out", Path(folder, "b"))
    what = "100,000 runs of figure 8.2 at n = 5, on one thread, with the optimum and storing"
    yield what, f"{whole:.1f} s, {bare / whole:.0%} of the bare loop's speed, {usage.megabytes:.0f} MB"


def many_points():
    for count in (100, 1000):
        spec = maze(4, **{"experiment.sweep": {"mdp.discount": [0.9, 0.95], "n": list(range(count // 2))}})
        spec = spec.at({"experiment.episodes": 2})
        with tempfile.TemporaryDirectory() as folder:
            yield f"a sweep of {count:,} tiny points, stored", f"{seconds(lambda: tp.run(spec, out=folder)):.1f} s"  # noqa: B023


def interruption():
    maze(1)
    endless = ("-m", "tabplan_spec", "run", MAZE, "--set=n=100000000000", "--limit=planning_steps=1e11")
    with subprocess.Popen([sys.executable, *endless], stderr=subprocess.DEVNULL) as child:
        time.sleep(4)
        child.send_signal(signal.SIGINT)
        waited = seconds(child.wait)
    assert child.returncode == 130
    yield "Ctrl-C inside one endless step", f"{waited:.2f} s"


PARTS = (demo, overhead, threads, many_runs, many_points, interruption)


def measure(names=()):
    for part in PARTS:
        if not names or part.__name__ in names:
            yield from part()
