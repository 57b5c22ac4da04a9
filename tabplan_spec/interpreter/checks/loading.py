"""`load` and `validate`, which read a spec and run its checks."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from tabplan_spec.core.limits import Limits
from tabplan_spec.core.problems import Problem, SpecError
from tabplan_spec.core.progress import Progress
from tabplan_spec.core.textfile import TextFile
from tabplan_spec.interpreter.checks.spec_checks import (
    collected,
    has_errors,
    new_problems,
    problems_of,
    size_problems,
    slot_problems,
)
from tabplan_spec.spec import Spec
from tabplan_spec.spec.files import Files
from tabplan_spec.spec.includes import drafted, included
from tabplan_spec.spec.recovery import Recovered, recovered
from tabplan_spec.spec.settings import Setting
from tabplan_spec.spec.spec import as_settings

SpecSource = str | os.PathLike[str] | Mapping[str, Any]
Root = str | os.PathLike[str] | None
Settings = Mapping[str, Any] | Iterable[Setting]


def load(
    source: SpecSource | None = None,
    *,
    text: str | None = None,
    root: Root = None,
    settings: Settings = (),
    limits: Limits = Limits(),
) -> Spec:
    """Read a spec from a YAML or JSON file, a model file, a dict or `text`. A SpecError's `problems` say why not.

    `root` confines the files that the spec may read to one folder; a dict or text reads none without it. `settings`
    replaces parameters, or values at dotted paths. Faults that show only once a large MDP is built are left to
    `validate`.
    """
    if (source is None) == (text is None):
        raise TypeError("`load` takes a path or a dict, or else `text=`")
    origin = TextFile(Path("<text>"), (text or "").replace("\r\n", "\n")) if source is None else source
    return accepted(_read(origin, root, settings, limits))


def load_stored(source: SpecSource, root: Path | None = None, limits: Limits = Limits()) -> Spec:
    """The spec of a saved agent or a run folder, without the checks for what is only likely to be a mistake.

    It was accepted when it was stored, perhaps before such a check existed, and what was learned from it must open.
    """
    return accepted(_read(source, root, (), limits, is_stored=True))


def accepted(read: Recovered) -> Spec:
    if errors := [problem for problem in _problems(read, quick=True) if problem.severity == "error"]:
        raise SpecError(*_in_order(errors))
    assert read.spec is not None
    return read.spec


def as_spec(source: Spec | SpecSource) -> Spec:
    return source if isinstance(source, Spec) else load(source)


def validate(
    source: SpecSource | Spec,
    *,
    root: Root = None,
    settings: Settings = (),
    limits: Limits | None = None,
    quick: bool = False,
    progress: Progress | None = None,
) -> list[Problem]:
    """Every error and warning, at every point of the sweep. With `quick`, nothing large is built or read.

    The other arguments are as for `load`. A spec that is already loaded keeps its own, where none are given.
    """
    if isinstance(source, Spec) and not (root or settings or limits):
        read = Recovered(source, [], True)  # so that what it has built is used, and kept
    else:
        read = _read(source, root, settings, limits)
    problems = _problems(read, quick)
    if read.spec and read.spec.experiment.sweep and not collected(Spec.sweep_problems, read.spec):
        problems += _sweep_problems(read.spec, problems, quick, progress)
    if read.spec and read.spec.agents:
        with suppress(SpecError):  # a point that cannot be read has been reported
            problems += size_problems([point for _, point in read.spec.points()], len(read.spec.agents))
    if read.spec and not has_errors(problems):
        problems += read.spec.unused_parameters()
    return _in_order(problems)


def _read(
    source: SpecSource | Spec | TextFile, root: Root, settings: Settings, limits: Limits | None, is_stored: bool = False
) -> Recovered:
    origin = Path(source) if isinstance(source, str | os.PathLike) else source
    confines = None if root is None else Path(root).absolute()
    if isinstance(origin, Spec):
        own = origin.files
        files = Files(own.folder or confines, confines or own.root, limits or own.limits, own.is_stored, own.given_mdp)
    else:
        folder = origin.absolute().parent if isinstance(origin, Path) else confines
        files = Files(folder, confines, limits or Limits(), is_stored)
    noted: tuple[Problem, ...] = ()
    try:
        draft = origin.draft if isinstance(origin, Spec) else drafted(origin, files)
        noted = draft.problems
        changes = list(as_settings(settings, files))
        draft = included(draft.with_settings([change for change in changes if change.name == "mdp"]), files)
        read = recovered(draft.with_settings([change for change in changes if change.name != "mdp"]), files)
    except SpecError as error:
        read = Recovered(None, error.problems)
    except RecursionError:  # only with the limit on nesting raised
        read = Recovered(None, [Problem(code="over-limit", message="the spec is nested too deeply to be read")])
    return replace(read, problems=[*noted, *read.problems])


def _problems(read: Recovered, quick: bool) -> list[Problem]:
    if read.spec is None:
        return read.problems
    if not read.has_own_mdp:
        return read.problems + slot_problems(read.spec)
    return read.problems + collected(Spec.sweep_problems, read.spec) + problems_of(read.spec, quick)


def _sweep_problems(spec: Spec, known: list[Problem], quick: bool, progress: Progress | None) -> list[Problem]:
    """What goes wrong only at some point of the sweep."""

    def problems_at(settings: list[Setting], spec: Spec) -> list[Problem]:
        point = spec.at(settings)
        found = problems_of(point, quick)
        if point.kept is not spec.kept and not has_errors(found):
            point.forget_built()
        return found

    problems, points = list(known), list(spec.sweep())
    for done, settings in enumerate(points, 1):
        when = "with " + ", ".join(f"{setting.name}={setting.value}" for setting in settings)
        problems += new_problems(collected(partial(problems_at, settings), spec), problems, when)
        if progress:
            progress(done, len(points))
    return problems[len(known) :]


def _in_order(problems: list[Problem]) -> list[Problem]:
    files = {file: rank for rank, file in enumerate(dict.fromkeys(problem.file for problem in problems))}
    return sorted(dict.fromkeys(problems), key=lambda p: (files[p.file], p.line or 0, p.column or 0))
