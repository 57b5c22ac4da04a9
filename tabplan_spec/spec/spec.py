"""`Spec`, a schema-validated spec, and its variants: with overrides, at each sweep point, and after MDP changes."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from tabplan_spec.core.problems import Key, Place, Problem, SpecError, did_you_mean
from tabplan_spec.spec.agents import expanded
from tabplan_spec.spec.fields import MATRIX_KEYS, is_file
from tabplan_spec.spec.files import Files
from tabplan_spec.spec.includes import included
from tabplan_spec.spec.mdps import Change, MdpSpec
from tabplan_spec.spec.mistakes import described
from tabplan_spec.spec.parameters import unused, words_in
from tabplan_spec.spec.reading import DottedPath, read_data
from tabplan_spec.spec.scalars import SpeltFloat, SpeltInteger, as_text, unspelt
from tabplan_spec.spec.settings import Draft, Setting
from tabplan_spec.spec.top_level import FORMAT, checked

FILE_KEYS = ("mdp.path", "mdp.instance")
KEYS_WITH_A_PATH = ("file", "path", "instance", *FILE_KEYS)
"""Wherever one of these keys stands, its value may be the path of a file."""
_FIXED = ("kind", "changes", "horizon")
_NAME_KEYS = ("from", "action", "to", "start", "terminal", "target", "sheet", "title", "policy", "base")


class Spec:
    """Made by `load`. Every number in its sections is already worked out from the parameters."""

    def __init__(self, draft: Draft, files: Files, whole: Spec | None = None) -> None:
        sections, scope = checked(draft, files)
        self.draft, self.files = draft, files
        self.title, self.description = sections.title, sections.description
        self.parameters = scope.parameters
        self.mdp: MdpSpec = sections.mdp
        self.agents, self.experiment, self.solve = sections.agents, sections.experiment, sections.solve
        self.place, self.limits, self.is_stored = draft.place, files.limits, files.is_stored
        self.whole = whole or self
        """The spec of which this is a later phase, or else itself."""
        self.kept: dict[str, Any] = {}
        """What has been built from the MDP. It is shared with specs that differ elsewhere, and is not pickled."""

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "kept": {}}

    def __repr__(self) -> str:
        return f"<Spec {self.title or 'untitled'}: {self.mdp.kind} MDP, agents {list(self.agents)}>"

    @property
    def discount(self) -> float | None:
        """As written, or as the rest of the spec implies; None if a model file has to say."""
        implied = 1.0 if self.mdp.horizon or self.solve.criterion == "average" else self.mdp.default_discount
        return implied if self.mdp.discount is None else self.mdp.discount

    @property
    def restriction(self) -> str | None:
        """The setting that keeps `solve` from choosing among all policies, if there is one."""
        if self.solve.subject_to:
            return "subject_to"
        return "rare_actions: as-logged" if getattr(self.mdp, "rare_actions", None) == "as-logged" else None

    def file(self, name: str, place: Place) -> Path:
        """The file whose `name` was written at `place`, if this spec may read it."""
        return self.files.find(name, place)

    def at(self, settings: Mapping[str, Any] | Iterable[Setting]) -> Spec:
        """This spec with parameters, or the values at dotted paths, replaced. What is set is no longer swept."""
        changed = list(as_settings(settings, self.files))
        if not changed:
            return self
        spec = Spec(self.draft.with_settings(changed), self.files)
        same_numbers = not self.mdp.has_rules or repr(spec.parameters) == repr(self.parameters)
        if same_numbers and not self.mdp.changes and spec._identity == self._identity:
            spec.kept = self.kept
        return spec

    def has_optimum_of(self, other: Spec) -> bool:
        """Whether both surely have the same table and optimum, as where only a policy's own parameters differ."""
        if self is other or self.mdp.changes:
            return self is other
        same_numbers = not self.mdp.reads_parameters or self._read_by_mdp == other._read_by_mdp
        return same_numbers and self._identity == other._identity and self.solve == other.solve

    @cached_property
    def _read_by_mdp(self) -> str:
        words = words_in([self.draft.data["mdp"], self.draft.data.get("solve")])
        return repr({name: value for name, value in self.parameters.items() if name in words})

    @property
    def _identity(self) -> tuple[Any, ...]:
        """What, beside parameters and changes, decides the MDP."""
        return self.mdp, self.mdp.model_fields_set, self.solve.criterion, self.experiment.seed

    def sweep(self) -> Iterator[list[Setting]]:
        """The settings of each point of the sweep. With no sweep there is one point, which sets nothing."""
        sweep, place = self.experiment.sweep, self.place / "experiment" / "sweep"
        self._check_sweep_size()
        axes = [
            [Setting(name, value, place / name, place / name / index) for index, value in enumerate(values)]
            for name, values in sweep.items()
        ]
        return map(list, itertools.product(*axes))

    def sweep_problems(self) -> Iterator[Problem]:
        """What is wrong with the sweep itself, whatever its points turn out to be."""
        self._check_sweep_size()
        for name in self.experiment.sweep:
            place = self.place / "experiment" / "sweep" / name
            try:
                path, values = self.draft.path_of(name, place), self.experiment.sweep[name]
                if path[0] == "agents" and not self._keeps_labels(path, values):
                    hint = "write each agent under `agents`: all of them are run at every point"
                    yield place.problem("unknown-setting", "a sweep cannot add or remove agents", hint, on_key=True)
                elif path[:2] in (("experiment",), ("experiment", "sweep")):
                    yield place.problem("unknown-setting", "a sweep cannot replace itself", on_key=True)
                elif name == "mdp" and not all(isinstance(value, dict) for value in values):
                    hint = "write the MDPs out, sweep one of their keys, or run each with --set mdp=PATH"
                    yield place.problem("unknown-setting", "a sweep cannot include other specs", hint, on_key=True)
            except SpecError as error:
                yield from error.problems

    def _keeps_labels(self, path: Sequence[Any], values: list[Any]) -> bool:
        if len(path) > 1:
            return str(path[1]) in self.agents
        return all(isinstance(value, dict) and set(map(str, value)) == set(self.agents) for value in values)

    def unused_parameters(self) -> Iterator[Problem]:
        return unused(self.draft.data, self.place / "parameters")

    def _check_sweep_size(self) -> None:
        points = math.prod(float(len(values)) for values in self.experiment.sweep.values())
        self.limits.check("sweep_points", points, self.place / "experiment" / "sweep", "sweep fewer values")

    def points(self) -> list[tuple[dict[str, Any], Spec]]:
        return [({each.name: unspelt(each.value) for each in point}, self.at(point)) for point in self.sweep()]

    def phases(self) -> list[tuple[int, Spec]]:
        """This spec from step 0, then what each of its `changes` makes of it, with the step at which that starts."""
        return [(0, self), *self._later_phases]

    def forget_built(self) -> None:
        """Give back the memory of every phase's MDP, so that the tables of a long sweep do not pile up."""
        for _, phase in self.phases():
            phase.kept.clear()

    def phase(self, at_step: int) -> Spec:
        """The phase in force after `at_step` real steps."""
        return [phase for start, phase in self.phases() if start <= at_step][-1] if at_step > 0 else self

    @cached_property
    def _later_phases(self) -> list[tuple[int, Spec]]:
        draft, phases = self.draft.without(("mdp",), "changes"), [(0, self)]
        for index, change in enumerate(self.mdp.changes):
            place = self.place / "mdp" / "changes" / index
            if change.at_step <= phases[-1][0]:
                message = f"this change at step {change.at_step} follows one at step {phases[-1][0]}"
                raise (place / "at_step").error("bad-change", message, "list changes in order, one for each step")
            draft = self._changed(draft, change, place)
            phases.append((change.at_step, Spec(draft, self.files, whole=self)))
            if bool(phases[-1][1].mdp.paths_of("cost")) != bool(self.mdp.paths_of("cost")):
                raise place.error(
                    "reward-and-cost", "this change turns rewards into costs, or the reverse", "use one throughout"
                )
        return phases[1:]

    def _changed(self, draft: Draft, change: Change, place: Place) -> Draft:
        keys = dict(change.model_extra or {})
        if not keys:
            raise place.error("bad-change", "this change changes nothing", "add keys of the MDP, or `parameters`")
        parameters = keys.pop("parameters", {})
        if not isinstance(parameters, dict):
            raise (place / "parameters").error("wrong-type", f"expected a mapping, but this is {described(parameters)}")
        for name, value in parameters.items():
            origin = place / "parameters" / name
            path = draft.path_of(f"parameters.{name}", origin)
            draft = draft.replaced(path, value, origin)
        for key, value in keys.items():
            if key in _FIXED:
                raise (place / key).error("bad-change", f"`{key}` cannot change during a run", on_key=True)
            if key not in self.mdp.keys():  # noqa: SIM118 (a section is no dict)
                hint = f"write `parameters: {{{key}: ...}}`" if key in self.parameters else None
                hint = hint or self.mdp.key_meant(key) or did_you_mean(key, ["parameters"])
                raise (place / key).error("unknown-key", f"unknown key {described(key)}", hint, on_key=True)
            draft = draft.replaced(("mdp", key), value, place / key)
        return draft

    def as_believed(self, mdp: str | Mapping[str, Any] | None, parameters: Mapping[str, Any], place: Place) -> Spec:
        """This phase as a `model: given`, written at `place`, has it: with another `mdp`, or other `parameters`."""
        draft = self.draft.without((), "agents", "experiment")
        if isinstance(mdp, Mapping) and "mdp" not in mdp:
            draft = draft.replaced(("mdp",), mdp, place / "mdp")
        elif mdp is not None:
            other = self._other_spec(mdp, place / "mdp")
            paths = [("parameters", name) for name in other.data.get("parameters", {})]
            for path in [*paths, *((key,) for key in ("mdp", "solve") if key in other.data)]:
                draft = draft.replaced(path, other.get(path), other.place.along(path))
        for name, value in parameters.items():
            origin = place / "parameters" / name
            draft = draft.replaced(draft.path_of(f"parameters.{name}", origin), value, origin)
        return Spec(draft.without(("mdp",), "changes"), self.files)

    def _other_spec(self, written: str | Mapping[str, Any], place: Place) -> Draft:
        """The MDP and the parameters of the file that a model names, or of the spec that was stored in its place."""
        if not isinstance(written, str):
            return Draft(written, place)
        return included(Draft({"tabplan": FORMAT}, place).replaced(("mdp",), written, place), self.files)

    def resolved(self, name_of: Callable[[Path], str] = str) -> dict[str, Any]:
        """Plain data that loads as this spec from any folder: includes inlined, presets expanded, paths absolute.

        `name_of` gives what is written for each file's absolute path.
        """
        data = dict(self.draft.data)
        if self.agents:
            data["agents"] = {label: expanded(agent) for label, agent in data["agents"].items()}
        plain: dict[str, Any] = self._portable(data, self.place, (), name_of)
        return plain

    def _portable(self, value: Any, place: Place, path: tuple[Key, ...], name_of: Callable[[Path], str]) -> Any:
        if is_file(value):
            sheet = {} if value.get("sheet") is None else {"sheet": as_text(value["sheet"])}
            options = {key: value[key] for key in MATRIX_KEYS if key in value}
            return {"file": name_of(self.files.path(value["file"], place / "file").absolute()), **sheet, **options}
        if _is_believed_mdp(path) and value is not None:
            if isinstance(value, dict) and "mdp" not in value:
                return self._portable(value, place, ("mdp",), name_of)
            return Spec(self._other_spec(value, place), self.files).resolved(name_of)
        if isinstance(value, dict):
            return {key: self._portable(item, place / key, (*path, key), name_of) for key, item in value.items()}
        if isinstance(value, list):
            return [self._portable(item, place / index, (*path, index), name_of) for index, item in enumerate(value)]
        keys = [key for key in path if isinstance(key, str) and key not in ("changes", "transitions")]
        swept = keys[2] if keys[:2] == ["experiment", "sweep"] and len(keys) == 3 else ""
        if ".".join(keys) in FILE_KEYS or swept in FILE_KEYS or swept.endswith(".file"):
            return name_of(self.files.path(as_text(value), place).absolute())
        is_name = keys[0] != "parameters" and not self.mdp.reads_parameters and set(keys[-2:]) & set(_NAME_KEYS)
        return as_text(value) if is_name and isinstance(value, SpeltInteger | SpeltFloat) else unspelt(value)


def _is_believed_mdp(path: tuple[Key, ...]) -> bool:
    """Whether the path leads to the `mdp` of an agent's model, in the agent itself or among the values of a sweep."""
    if path[:2] == ("experiment", "sweep") and len(path) > 3:
        path = (*str(path[2]).split("."), *path[4:])
    return path[:1] == ("agents",) and len(path) > 3 and path[-2:] == ("model", "mdp")


def as_settings(settings: Mapping[str, Any] | Iterable[Setting], files: Files) -> Iterable[Setting]:
    if not isinstance(settings, Mapping):
        return settings
    place = Place(DottedPath(), ("settings",))
    values = read_data(settings, files.limits, place).data
    return [Setting(name, value, place / name, place / name) for name, value in values.items()]
