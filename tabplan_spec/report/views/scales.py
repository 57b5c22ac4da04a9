"""Ranges and colours that several charts share, so that a reader can compare them by eye."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from tabplan_spec.report.views.numbers import extent


class Scales:
    """Each scale grows to cover all that it has been asked about. So charts that are drawn twice share every one."""

    def __init__(self) -> None:
        self._ends: dict[str, list[float]] = {}
        self._names: dict[str, list[str]] = {}

    def extent(self, scale: str, values: Any) -> tuple[float, float]:
        """The least and the greatest finite value so far."""
        ends = self._ends.setdefault(scale, [])
        if np.isfinite(values).any():
            ends += extent(values)
        return extent(ends)

    def names(self, scale: str, names: Sequence[str]) -> list[str]:
        """All so far, in the order in which they first came."""
        self._names[scale] = list(dict.fromkeys([*self._names.get(scale, ()), *names]))
        return self._names[scale]
