"""Chooses which two state variables to plot, which to split into panels, and which to hold fixed."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from tabplan_spec.core.arrays import Integers, row_keys
from tabplan_spec.core.problems import Place, SpecError, did_you_mean
from tabplan_spec.mdp.tables.names import written
from tabplan_spec.report.views.numbers import spread
from tabplan_spec.report.views.plane import Axis, Plane
from tabplan_spec.report.views.wording import written_settings

Settings = Mapping[str, Any]
MOST_PANELS = 4


@dataclass(frozen=True)
class Focus:
    """The part of a large answer that the reader wants drawn."""

    axes: tuple[str, ...] = ()
    """The variables, or the settings of a sweep, to draw over; the first runs across."""
    at: Settings = field(default_factory=dict)
    """Variables, or settings of a sweep, held at one value each."""

    def points(self, sweep: Sequence[Settings]) -> list[int]:
        """Which of these points of a sweep agree with `at`."""
        kept = list(range(len(sweep)))
        for name in sweep[0].keys() & self.at.keys():
            values = [written(point[name]) for point in sweep]
            wanted = values[self.position(name, values)]
            kept = [index for index in kept if values[index] == wanted]
        return kept

    def position(self, name: str, values: Sequence[str]) -> int:
        """Where among `values` is the one at which `name` is held."""
        wanted = written(self.at[name])
        for index, value in enumerate(values):
            if value == wanted or _is_same_number(value, wanted):
                return index
        raise _unknown(f"`{name}` is never `{wanted}`", "unknown-value", wanted, values)

    def without(self, names: Collection[str]) -> Focus:
        axes = tuple(name for name in self.axes if name not in names)
        return Focus(axes, {name: value for name, value in self.at.items() if name not in names})

    def only(self, names: Collection[str]) -> Focus:
        return self.without({*self.axes, *self.at} - set(names))

    def check(self, known: Sequence[str]) -> None:
        for name in (*self.axes, *self.at):
            if name not in known:
                raise _unknown(f"there is no variable or swept setting `{name}`", "unknown-name", name, known)


def _is_same_number(one: str, other: str) -> bool:
    try:
        return float(one) == float(other)
    except ValueError:
        return False


def _unknown(message: str, code: str, word: str, known: Sequence[str]) -> SpecError:
    known = list(dict.fromkeys(known))
    some = known if len(known) <= 12 else [*known[:3], "…", known[-1]]
    choices = f"use one of {', '.join(some)}" if known else "leave it out"
    return Place().error(code, message, did_you_mean(word, known[:1000], choices))


@dataclass(frozen=True)
class Slices:
    x: Axis
    y: Axis
    """It has no name, and one value, where only one variable is drawn."""
    panels: dict[str, Integers]
    """The states in each, by its title."""
    held: str
    """The values at which the other variables are held."""

    def titled(self, title: str) -> str:
        return f"{title}, with {self.held}" if self.held else title

    @property
    def states(self) -> Integers:
        return np.concatenate(list(self.panels.values()))

    def planes(self, most: int, *, is_map: bool = False) -> dict[str, Plane]:
        """One for each panel, of at most so many cells along a side."""
        x, y = self.x, self.y
        return {title: Plane(x.of_states(own), y.of_states(own), most, is_map) for title, own in self.panels.items()}


def ranked(axes: Sequence[Axis], focus: Focus) -> list[Axis]:
    """The variables that are free, from the one most worth drawing: as asked for, then by their number of values."""
    by_name = {axis.name: axis for axis in axes}
    free = [axis for axis in axes if axis.name not in focus.at and axis.name not in focus.axes and len(axis) > 1]
    free.sort(key=lambda axis: -len(axis))
    if not focus.axes and len(free) > 1 and free[1].name == "period" and len(free[1]) > MOST_PANELS:
        free[:2] = free[1], free[0]  # time runs across
    return [by_name[name] for name in dict.fromkeys(focus.axes)] + free or [axes[0]]


def first_two(drawn: Sequence[Axis]) -> tuple[Axis, Axis]:
    nothing = Axis("", drawn[0].values.head(1).cast(str).str.head(0), np.zeros_like(drawn[0].index))
    return drawn[0], drawn[1] if len(drawn) > 1 else nothing


def sliced(axes: Sequence[Axis], focus: Focus) -> Slices:
    """Variables that cannot be drawn are held at their first values that leave nearly as many states as any do."""
    focus.check([axis.name for axis in axes])
    order = ranked(axes, focus)
    count = min(len(focus.axes) or 3, 3)
    drawn, others = order[:count], order[count:]
    asked = [axis for axis in axes if axis.name in focus.at]
    states = np.arange(len(axes[0].index))
    for axis in asked:
        states = states[axis.index[states] == focus.position(axis.name, axis.labels())]
    if not len(states):
        raise Place().error("unknown-state", f"no state has {written_settings(focus.at)}", "hold fewer variables")
    if others:
        keys = row_keys((axis.index[states] for axis in others), len(states))
        distinct, counts = np.unique(keys, return_counts=True)
        states = states[keys == distinct[np.argmax(counts >= 0.6 * counts.max())]]
    held = written_settings({axis.name: axis.values[int(axis.index[states[0]])] for axis in asked + others})
    panels = {"": states}
    if len(drawn) > 2:
        third, index = drawn[2], drawn[2].index[states]
        present = np.unique(index)
        shown = present[spread(len(present), MOST_PANELS)].tolist()
        panels = {f"{third.name} = {written(third.values[each])}": states[index == each] for each in shown}
    return Slices(*first_two(drawn), panels, held)
