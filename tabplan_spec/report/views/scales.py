"""Ranges and colours that several charts share, so that a reader can compare them by eye."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tabplan_spec.report.views.numbers import extent


class Scales:
    """A chart adds its data to a scale, and gets a function to call when it is drawn, after the others have added."""

    def __init__(self) -> None:
        self._ends: dict[str, list[float]] = {}
        self._names: dict[str, list[str]] = {}

    def extent(self, scale: str, values: Any) -> Callable[[], tuple[float, float]]:
        """For the least and the greatest finite value."""
        ends = self._ends.setdefault(scale, [])
        if np.isfinite(values).any():
            ends += extent(values)
        return lambda: extent(ends)

    def names(self, scale: str, names: Sequence[str]) -> Callable[[], list[str]]:
        """For all the names, in the order in which they first came."""
        known = self._names.setdefault(scale, [])
        known += names
        return lambda: list(dict.fromkeys(known))
