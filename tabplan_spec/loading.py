"""`load` and `validate`: from a path or a dict to a checked spec, or to every reason why it is not one."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from tabplan_spec.limits import Limits
from tabplan_spec.mdp import Mdp
from tabplan_spec.problems import Problem, SpecError
from tabplan_spec.spec import Spec
from tabplan_spec.spec.document import Misshapen
from tabplan_spec.spec.files import Files
from tabplan_spec.spec.settings import Setting
from tabplan_spec.spec.sources import drafted, included, with_settings
from tabplan_spec.spec.spec import as_settings

SpecSource = str | os.PathLike[str] | Mapping[str, Any]
Settings = Mapping[str, Any] | Iterable[Setting]
Check = Callable[[Spec], Iterable[Problem]]


def load(
    source: SpecSource,
    *,
    root: str | os.PathLike[str] | None = None,
    settings: Settings = (),
    limits: Limits = Limits(),
) -> Spec:
    """Read a spec from a YAML or JSON file, a model file or a dict. Raises SpecError, whose `problems` say why not.

    `root` confines the files that the spec may read to one folder; a dict reads none without it. `settings` replaces
    parameters, or values at dotted paths. Faults that show only once a large MDP is built are left to `validate`.
    """
    spec, problems = _read(source, root, settings, limits)
    if spec is not None:
        problems += _found(_quick_problems, spec)
    if errors := [problem for problem in problems if problem.severity == "error"]:
        raise SpecError(*_in_order(errors))
    assert spec is not None
    return spec


def validate(
    source: SpecSource | Spec,
    *,
    root: str | os.PathLike[str] | None = None,
    settings: Settings = (),
    limits: Limits = Limits(),
    quick: bool = False,
    progress: Callable[[int, int], None] | None = None,
) -> list[Problem]:
    """Every error and warning, at every point of the sweep. With `quick`, nothing large is built or read."""
    spec, problems = (source, []) if isinstance(source, Spec) else _read(source, root, settings, limits)
    if spec is None:
        return _in_order(problems)
    check = _quick_problems if quick else _all_problems
    problems += _found(check, spec)
    if spec.experiment.sweep and not _found(lambda spec: spec.sweep_problems(), spec):
        points = list(spec.sweep())
        for done, point in enumerate(points):
            problems += _new(problems, _problems_at(point, check, spec), _when(point))
            if progress:
                progress(done + 1, len(points))
    return _in_order(problems)


def _read(
    source: SpecSource, root: str | os.PathLike[str] | None, settings: Settings, limits: Limits
) -> tuple[Spec | None, list[Problem]]:
    """The spec, or as much of it as is sound, so that one mistake does not hide the others."""
    origin = Path(source) if isinstance(source, str | os.PathLike) else source
    confines = None if root is None else Path(root)
    files = Files(origin.absolute().parent if isinstance(origin, Path) else confines, confines, limits)
    problems: list[Problem] = []
    try:
        draft, noted = drafted(origin, files)
        problems += noted
        draft = included(with_settings(included(draft, files), as_settings(settings, files)), files)
        return Spec(draft, files), problems
    except Misshapen as error:
        try:
            return Spec(error.sound_part, files) if error.sound_part else None, problems + error.problems
        except SpecError:
            return None, problems + error.problems
    except SpecError as error:
        return None, problems + error.problems


def _found(check: Check, spec: Spec) -> list[Problem]:
    """What a check yields, and what it raises."""
    problems: list[Problem] = []
    try:
        for problem in check(spec):
            problems.append(problem)
    except SpecError as error:
        problems += error.problems
    return problems


def _problems_at(point: list[Setting], check: Check, spec: Spec) -> list[Problem]:
    return _found(lambda spec: check(spec.at(point)), spec)


def _quick_problems(spec: Spec) -> list[Problem]:
    return [*_found(Spec.sweep_problems, spec), *_found(lambda spec: _in_each_phase(_written_problems, spec), spec)]


def _all_problems(spec: Spec) -> list[Problem]:
    problems = _quick_problems(spec)
    if not _found(lambda spec: _in_each_phase(_written_problems, spec), spec):
        problems += _in_each_phase(_built_problems, spec)
    return problems


def _in_each_phase(check: Check, spec: Spec) -> Iterator[Problem]:
    problems = _found(check, spec)
    yield from problems
    for at_step, phase in spec.phases()[1:]:
        later = _new(problems, _found(check, phase), f"from step {at_step:,}")
        problems += later
        yield from later


def _written_problems(spec: Spec) -> Iterable[Problem]:
    """What is wrong with an MDP as written, short of building anything larger than the spec."""
    if spec.mdp.kind == "grid":
        from tabplan_spec.tables.maps import read_map

        read_map(spec.mdp, spec.place / "mdp")
    elif spec.mdp.kind == "table" and isinstance(spec.mdp.transitions, list):
        Mdp.from_spec(spec).build()
    elif spec.mdp.kind == "table" and not isinstance(spec.mdp.transitions, list):
        spec.file(spec.mdp.transitions.file, spec.place / "mdp" / "transitions" / "file")
    elif spec.mdp.kind == "file" or spec.mdp.kind == "log":
        spec.file(spec.mdp.path, spec.place / "mdp" / "path")
    return ()


def _built_problems(spec: Spec) -> Iterator[Problem]:
    Mdp.from_spec(spec).build()
    yield from ()


def _new(known: list[Problem], found: list[Problem], when: str) -> list[Problem]:
    """One cause is reported once, with the first circumstances in which it shows."""
    causes = {(problem.code, problem.file, problem.line, problem.column) for problem in known}
    return [
        replace(problem, message=f"{problem.message} ({when})")
        for problem in found
        if (problem.code, problem.file, problem.line, problem.column) not in causes
    ]


def _when(point: list[Setting]) -> str:
    return "with " + ", ".join(f"{setting.name}={setting.value}" for setting in point)


def _in_order(problems: list[Problem]) -> list[Problem]:
    files = list(dict.fromkeys(problem.file for problem in problems))
    return sorted(dict.fromkeys(problems), key=lambda p: (files.index(p.file), p.line or 0, p.column or 0))
