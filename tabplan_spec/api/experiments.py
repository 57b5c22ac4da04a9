"""`run` starts an experiment, resumes it, or finds it finished; `load_results` reads it back."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tabplan_spec import experiment
from tabplan_spec.api.reports import Viewable
from tabplan_spec.core.forking import require_polars
from tabplan_spec.core.problems import Place, SpecError
from tabplan_spec.core.progress import StagedProgress
from tabplan_spec.experiment.arms import chosen_labels
from tabplan_spec.experiment.folder import Folder, identity_of
from tabplan_spec.experiment.given import completed
from tabplan_spec.interpreter.checks.loading import SpecSource
from tabplan_spec.interpreter.checks.spec_checks import size_problems
from tabplan_spec.mdp import Mdp
from tabplan_spec.spec import Spec

if TYPE_CHECKING:
    from tabplan_spec.interpreter.custom_agent import CustomAgent


class Results(experiment.Results, Viewable):
    """Tidy Polars tables, each made when first asked for. An arm is one agent at one point of the sweep."""

    def verdicts(self) -> list[str]:
        """A sentence on each arm and the one ranked next."""
        require_polars()
        from tabplan_spec.report.views.experiments import verdicts

        return verdicts(self)


def run(
    spec: Spec | SpecSource,
    *,
    mdp: Mdp | None = None,
    custom: Mapping[str, Callable[[Mdp, int], CustomAgent]] | None = None,
    workers: int | None = None,
    out: str | os.PathLike[str] | None = None,
    cluster: Any = None,
    agents: str | Sequence[str] | None = None,
    optimum: bool = True,
    progress: StagedProgress | None = None,
) -> Results:
    """Run the spec's agents, or those of them named in `agents`, at every point of its sweep.

    The runs are made by `workers` threads, by default one for each core while memory allows, or on `cluster`: a Dask
    client or a scheduler's address. The results are the same, bit for bit. With `out` they are stored in that folder
    as they are made, and the same call resumes one that was stopped. `optimum=False` runs no optimal policy.
    `progress(done, total, doing)` is called on the caller's thread; `total` is None while it is not known.

    `mdp` takes the place of the spec's MDP, which may then be left out. `custom` adds agents of your own: for each
    run, `make(mdp, seed)` gives a new object with `act` and `observe`. Such agents, and a simulator, get one thread
    unless `workers` says otherwise.
    """
    # These need Numba, which reading stored results does not.
    from tabplan_spec.experiment.running import run_experiment
    from tabplan_spec.experiment.scheduler import Scheduler

    if workers is not None and workers < 1:
        raise ValueError(f"`workers` must be at least 1, not {workers}")
    if out is not None:
        require_polars()  # now, rather than after all the runs
    spec = completed(spec, mdp, custom or {})
    if cluster is not None and spec.files.has_objects:
        hint = "leave out `cluster`; a table can be sent once it is written to a file that the spec names"
        raise Place().error("needs-python", "a cluster gets only the spec, without your own MDP or agents", hint)
    if spec.files.custom_agents or Mdp.from_spec(spec).simulator:
        workers = workers or 1  # the program's code may not be safe on several, and would gain little
    labels, points = chosen_labels(spec, agents), spec.points()
    if problems := list(size_problems([point for _, point in points], len(labels))):
        raise SpecError(*problems)
    folder, identity = (None, {}) if out is None else (Folder(Path(out)), identity_of(points, labels))
    if folder and folder.holds_finished(identity):
        return _read_back(folder, optimum)
    with Scheduler(workers, cluster, progress) as scheduler:
        return Results.of(run_experiment(spec, points, labels, scheduler, optimum, folder, identity))


def load_results(folder: str | os.PathLike[str]) -> Results:
    """The results that `run` stored in `folder`."""
    return Results.of(experiment.load_results(Path(folder)))


def _read_back(folder: Folder, optimum: bool) -> Results:
    folder.tidy()
    results = load_results(folder.path)
    results.seconds, results.resumed_runs = 0.0, sum(arm.runs for arm in results.arms)
    if optimum and not (folder.manifest() or {}).get("optimum", True):
        results.notes.append("No optimum is shown: these results were stored without one. Run into a new folder.")
    return results
