"""`compile`: fill the cache of machine code, by doing each job of a spec on a tiny budget."""

import tempfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from tabplan_spec.api.decisions import decide
from tabplan_spec.api.experiments import run
from tabplan_spec.api.explanations import trace
from tabplan_spec.api.reports import Viewable
from tabplan_spec.api.solving import solve
from tabplan_spec.api.sweeps import evaluate_points
from tabplan_spec.core.problems import OverLimitError, Place, SpecError
from tabplan_spec.core.progress import StagedProgress, ignore_progress
from tabplan_spec.engine.host_calls import cut_episode
from tabplan_spec.interpreter.checks.loading import SpecSource, as_spec, validate
from tabplan_spec.interpreter.embedding.embedded_agent import agent
from tabplan_spec.jit import ready
from tabplan_spec.jit.cache import cache_folder
from tabplan_spec.mdp import Mdp
from tabplan_spec.spec import Spec

_MOST_STATES, _MOST_OUTCOMES = 2_000_000, 20_000_000
_LARGE_ENTRY = 2**20
_BUDGETS = {"simulations": 20, "rollouts": 2, "seconds": 0.001, "depth": 2}


class Compiled(NamedTuple):
    cache: Path
    """The folder that holds the machine code."""
    notes: list[str]


def compile(source: Spec | SpecSource, *, progress: StagedProgress | None = None) -> Compiled:
    """Compile now all that any job on this spec would compile on first use. Nothing but the cache is written."""
    _writable_cache()
    spec, notes = _afresh(_shortened(as_spec(source)), states=_MOST_STATES, outcomes=_MOST_OUTCOMES), []
    if _is_too_large(spec):
        spec = _afresh(spec, states=1000)  # so that each job finds that out at once
        notes.append("This MDP is too large to list here, so a job that needs its table may still compile.")
    if errors := [each for each in validate(spec) if each.severity == "error" and each.code != "over-limit"]:
        raise SpecError(*errors)
    jobs = list(_jobs(spec))
    for done, job in enumerate(jobs):
        (progress or ignore_progress)(done, len(jobs), "Compiling")
        with suppress(SpecError):  # such as solving what has no table, which would be refused later too
            job()
    return Compiled(_writable_cache(), notes)  # the disk may have filled meanwhile


def _writable_cache() -> Path:
    """The cache's folder. Raises SpecError unless it can take one more entry."""
    folder = cache_folder()
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with tempfile.TemporaryFile(dir=folder) as probe:
            probe.write(bytes(_LARGE_ENTRY))
    except OSError as error:
        message = f"the cache of machine code, {folder}, cannot be written: {error.strerror}"
        raise Place().error("system-error", message, "set TABPLAN_CACHE to a folder that you can write in") from None
    return folder


def _shortened(spec: Spec) -> Spec:
    """The same parts with less to do. Numbers are data, so only the ends of a range, such as 0, can need other code."""
    sweep = {
        name: sorted({min(values), max(values)}) if all(isinstance(each, int | float) for each in values) else values
        for name, values in spec.experiment.sweep.items()
    }
    steps = len(spec.phases()) + 1
    settings: dict[str, Any] = {"experiment.sweep": sweep, f"experiment.{spec.experiment.length[0]}": steps}
    settings |= {"experiment.runs": 2, "experiment.max_episode_steps": steps}
    settings |= {f"mdp.changes.{index}.at_step": index + 1 for index in range(len(spec.mdp.changes))}
    for label, written in spec.agents.items():
        budgets = {key: most for key, most in _BUDGETS.items() if (getattr(written.act, key, None) or 0) > most}
        settings |= {f"agents.{label}.act.{key}": most for key, most in budgets.items()}
    return spec.at(settings)


def _afresh(spec: Spec, **ceilings: int) -> Spec:
    """The spec with nothing built, and with those limits lowered."""
    return Spec(spec.draft, replace(spec.files, limits=spec.limits.at_most(**ceilings)))


def _is_too_large(spec: Spec) -> bool:
    try:
        Mdp.from_spec(spec).build()
    except SpecError as error:  # `validate` reports any other
        return isinstance(error, OverLimitError)
    return False


def _jobs(spec: Spec) -> Iterator[Callable[[], object]]:
    yield partial(_draw, solve, spec)
    yield partial(evaluate_points, spec, policies=["random"], episodes=2)
    for label, written in spec.agents.items():
        yield partial(_draw, partial(run, agents=label), spec)
        yield partial(evaluate_points, spec, labels=[label], episodes=2)
        yield partial(trace, spec, label, steps=2, planning=True)
        # Where no table has been built, `decide` lists one from its own state.
        yield partial(decide, spec if written.keeps_values else _afresh(spec), label)
        yield partial(_embed, spec, label)


def _draw(job: Callable[[Spec], Viewable], spec: Spec) -> None:
    with tempfile.TemporaryDirectory(dir=cache_folder()) as folder:
        job(spec).report(Path(folder, "report.html"))


def _embed(spec: Spec, label: str) -> None:
    embedded, step = agent(spec, label), trace(spec, label, steps=1)[0]
    with suppress(ValueError):  # from a state that only the traced world can name
        embedded.observe(step["state"], embedded.act(step["state"]), 0, step["next_state"])
    with embedded.acting_in(None) as (compiled, _):
        ready(cut_episode, compiled.agent, 0)  # whether a job calls it is a matter of chance
    embedded.train(steps=1)
