"""Replacing a value in a spec's plain data, as `--set`, a sweep and `changes` do."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

from tabplan_spec.core.problems import Key, Place, Problem, SpecError, did_you_mean
from tabplan_spec.spec.fields import sections_in
from tabplan_spec.spec.jobs import UNITS, Experiment, Solve
from tabplan_spec.spec.mdps import MdpSpec
from tabplan_spec.spec.mistakes import described, listed

_SECTIONS = ("title", "description", "parameters", "mdp", "agents", "experiment", "solve")
_NUMBERS_WITH_COMMAS = re.compile(r"-?[\d.]+(, ?-?[\d.]+)+")


@dataclass(frozen=True)
class Setting:
    """A parameter or a dotted path with its new value, and where each was written."""

    name: str
    value: Any
    name_place: Place
    value_place: Place


@dataclass(frozen=True)
class Draft:
    """A spec that is still plain data. A change makes a new draft, and shares what it does not touch."""

    data: Any
    place: Place
    problems: tuple[Problem, ...] = ()
    """Those of reading that leave the data fit to be checked further."""

    def get(self, path: Iterable[Key]) -> Any:
        """The value at `path`, or None."""
        return reduce(_child, path, self.data)

    def replaced(self, path: tuple[Key, ...], value: Any, origin: Place) -> Draft:
        return Draft(_replaced(self.data, path, value), self.place.with_origin(path, origin), self.problems)

    def without(self, section: tuple[Key, ...], *keys: str) -> Draft:
        parent = self.get(section)
        if not isinstance(parent, dict) or parent.keys().isdisjoint(keys):
            return self
        return replace(self, data=_replaced(self.data, section, {k: v for k, v in parent.items() if k not in keys}))

    def with_settings(self, settings: Iterable[Setting]) -> Draft:
        """Raises SpecError with the problem of every setting that leads nowhere."""
        draft, problems = self, list[Problem]()
        for setting in settings:
            try:
                draft = draft._with_setting(setting)
            except SpecError as error:
                problems += error.problems
        if problems:
            raise SpecError(*problems)
        return draft

    def _with_setting(self, setting: Setting) -> Draft:
        """What is set is no longer swept, and one length of a run replaces another."""
        path = self.path_of(setting.name, setting.name_place)
        is_a_number = path[0] == "parameters" and type(self.get(path)) in (int, float)
        if is_a_number and isinstance(setting.value, str) and _NUMBERS_WITH_COMMAS.fullmatch(setting.value):
            message = f"`{setting.name}` is a number, and {described(setting.value)} is not one"
            hint = "write one number without commas; to try several, use `--sweep` or `experiment.sweep`"
            raise setting.value_place.error("wrong-type", message, hint)
        spellings = {setting.name, setting.name.removeprefix("parameters."), ".".join(map(str, path))}
        draft = self.without(("experiment", "sweep"), *spellings)
        if path[0] == "experiment" and path[-1] in UNITS:
            draft = draft.without(("experiment",), *UNITS)
        return draft.replaced(path, setting.value, setting.value_place)

    def path_of(self, name: str, place: Place) -> tuple[Key, ...]:
        parts = name.split(".")
        if parts[0] in _keys(self.data.get("parameters")):
            parts.insert(0, "parameters")
        elif parts[0] not in _SECTIONS:
            message = f"{described(name)} is neither a parameter nor a dotted path into the spec"
            raise place.error("unknown-setting", message, self._meant(name), on_key=True)
        path: tuple[Key, ...] = ()
        while parts:
            key, parts = _next_key(self.get(path), parts, path, place)
            path += (key,)
        return path

    def _meant(self, name: str) -> str | None:
        parameters = _keys(self.data.get("parameters"))
        keys_in = {"mdp": [key for kind in sections_in(MdpSpec) for key in kind.keys()]}  # noqa: SIM118
        keys_in |= {"agents": _keys(self.data.get("agents"))}
        keys_in |= {"experiment": list(Experiment.keys()), "solve": list(Solve.keys())}
        first, dot, rest = name.partition(".")
        for section, keys in reversed(keys_in.items()):
            if first in keys:
                return f"did you mean `{section}.{name}`?"
        known = f"the parameters are {listed(parameters, 'and')}" if parameters else "declare it under `parameters`"
        paths = [f"{section}{dot}{rest}" for section in _SECTIONS] if dot else []
        return did_you_mean(name, [*parameters, *paths], f"{known}; a path looks like `mdp.discount`")


def _child(parent: Any, key: Key) -> Any:
    if isinstance(parent, list) and isinstance(key, int):
        return parent[key]
    return parent.get(key) if isinstance(parent, dict) else None


def _keys(section: Any) -> list[str]:
    return list(section) if isinstance(section, Mapping) else []


def _next_key(parent: Any, parts: list[str], path: tuple[Key, ...], place: Place) -> tuple[Key, list[str]]:
    where = ".".join(map(str, path))
    if isinstance(parent, list):
        if parts[0] not in map(str, range(len(parent))):
            message = f"`{where}` is a list of {len(parent)}, with no item {described(parts[0])}"
            raise place.error("unknown-setting", message, "items count from 0", on_key=True)
        return int(parts[0]), parts[1:]
    keys = _keys(parent)
    for length in range(len(parts), 0, -1):  # a label may itself hold dots
        if (key := ".".join(parts[:length])) in keys:
            return key, parts[length:]
    if path == ("parameters",) or (path == ("agents",) and len(parts) > 1):
        hint = did_you_mean(parts[0], keys, f"it has {listed(keys, 'and')}" if keys else None)
        raise place.error("unknown-setting", f"`{where}` has no {described(parts[0])}", hint, on_key=True)
    if parent is not None and not isinstance(parent, dict) and _shorthand(parent, path) is None:
        message = f"`{where}` is a single value, with no {described(parts[0])} inside"
        raise place.error("unknown-setting", message, on_key=True)
    return parts[0], parts[1:]


def _shorthand(value: Any, path: tuple[Key, ...]) -> dict[str, Any] | None:
    """The mapping that a bare preset or a bare kind stands for."""
    if not isinstance(value, str) or path[:1] != ("agents",):
        return None
    return {2: {"preset": value}, 3: {"kind": value}}.get(len(path))


def _replaced(parent: Any, path: tuple[Key, ...], value: Any, depth: int = 0) -> Any:
    if depth == len(path):
        return value
    key = path[depth]
    if isinstance(parent, list) and isinstance(key, int):
        return [*parent[:key], _replaced(parent[key], path, value, depth + 1), *parent[key + 1 :]]
    entries: dict[Any, Any] = parent if isinstance(parent, dict) else _shorthand(parent, path[:depth]) or {}
    return {**entries, key: _replaced(entries.get(key), path, value, depth + 1)}
