"""States laid out over two variables. Where there are too many to draw, neighbours share a cell."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tabplan_spec.core.arrays import Floats, Integers
from tabplan_spec.mdp.tables.grid import Map
from tabplan_spec.mdp.tables.names import written
from tabplan_spec.report.views.grids import cells_of

_VECTOR = r"^\[.*\]$"


@dataclass(frozen=True, eq=False)
class Axis:
    name: str
    values: pl.Series
    """Each once: numbers in order, false before true, and other names in the order in which they first come."""
    index: Integers
    """[states]: a position in `values`, or -1 where there is none."""

    @classmethod
    def of(cls, column: pl.Series) -> Axis:
        values = column.drop_nulls().unique(maintain_order=True)
        numbers = _as_numbers(values)
        if numbers is not None:
            values, numbers = values.gather(numbers.arg_sort()), numbers.sort()
        elif len(values) == 2 and set(values.cast(pl.String)) == {"false", "true"}:
            values = values.sort()
        positions = pl.int_range(len(values), eager=True)
        index = column.replace_strict(values, positions, default=-1, return_dtype=pl.Int64).to_numpy()
        return cls(column.name, values.cast(pl.String) if numbers is None else numbers, index)

    @classmethod
    def counting(cls, name: str, count: int, index: Integers) -> Axis:
        return cls(name, pl.int_range(count, eager=True), index)

    def __len__(self) -> int:
        return len(self.values)

    @property
    def is_numeric(self) -> bool:
        return self.values.dtype.is_numeric()

    def labels(self, every: int = 1) -> list[str]:
        return list(map(written, self.values.gather_every(every)))

    def places(self, block: int) -> list[str]:
        """In words, each run of so many consecutive values."""
        lasts = self.values.gather(np.minimum(np.arange(block, len(self) + block, block), len(self)) - 1)
        return [
            f"{self.name} = {first}" if first == last else f"{self.name} {first} to {last}"
            for first, last in zip(self.labels(block), map(written, lasts), strict=True)
        ]

    def of_states(self, states: Integers) -> Axis:
        return replace(self, index=self.index[states])


def axes_of(frame: pl.DataFrame) -> list[Axis]:
    """An axis for each variable, and for each item of a vector."""
    return [Axis.of(item) for column in frame for item in _items(column)]


def map_axes(
    axes: Sequence[Axis], actions: Sequence[str], kind: str | None, maps: Sequence[Map | None]
) -> tuple[Axis, Axis] | None:
    """Columns and rows, with none left out, if these variables place each state on a map."""
    own = [axis for axis in axes if axis.name != "period"]
    if len(own) != 2 or not all(axis.is_numeric for axis in own):
        return None
    cells = cells_of({axis.name: axis.values.to_numpy()[axis.index] for axis in own}, actions, kind, maps)
    if cells is None:
        return None
    rows, columns = map(Axis.counting, cells.names, cells.shape, cells.positions)
    return columns, rows


def _items(column: pl.Series) -> list[pl.Series]:
    if column.dtype != pl.String or not column.count() or not column.str.contains(_VECTOR).all():
        return [column]
    items = column.str.strip_chars("[]").str.split(",")
    if len(sizes := items.list.len().drop_nulls().unique()) > 1:
        return [column]
    return [items.list.get(index).alias(f"{column.name}[{index}]") for index in range(sizes[0])]


def _as_numbers(values: pl.Series) -> pl.Series | None:
    """Names such as `3` are numbers, unless that would make two of them one."""
    if values.dtype != pl.String:
        return values if values.dtype.is_numeric() else None
    numbers = values.cast(pl.Float64, strict=False)
    is_exact = numbers.is_finite().fill_null(False).all() and numbers.n_unique() == len(values)
    return numbers if is_exact and not values.str.contains(r"^0[0-9]").any() else None


@dataclass(frozen=True, eq=False)
class Plane:
    """Arrays over cells go row by row, and cover the whole rectangle."""

    x: Axis
    y: Axis
    most: int
    """Cells along either side."""
    is_map: bool = False
    """Cells are square, and rows count down from the top."""

    @cached_property
    def block(self) -> tuple[int, int]:
        """How many values of x, and of y, share a cell."""
        across, down = (_round_at_least(len(axis) / self.most) for axis in (self.x, self.y))
        return (max(across, down),) * 2 if self.is_map else (across, down)

    @property
    def is_exact(self) -> bool:
        return self.block == (1, 1)

    @property
    def rises(self) -> bool:
        """The first row is drawn at the bottom."""
        return self.y.is_numeric and not self.is_map

    @cached_property
    def labels(self) -> tuple[list[str], list[str]]:
        return self.x.labels(self.block[0]), self.y.labels(self.block[1])

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def shape(self) -> tuple[int, int]:
        """Cells across, and down."""
        return len(self.labels[0]), len(self.labels[1])

    @cached_property
    def cell(self) -> Integers:
        """[states]"""
        return self.cell_at(self.x.index, self.y.index)

    def cell_at(self, x: Integers, y: Integers) -> Integers:
        return y // self.block[1] * self.shape[0] + x // self.block[0]

    def mean(self, values: Floats) -> Floats:
        """Of the finite values in each cell. A cell with none has an infinite one's value or, if empty, nan."""
        finite, means = np.isfinite(values), np.full(self.size, np.nan)
        means[self.cell[~finite]] = values[~finite]
        counts = np.bincount(self.cell[finite], minlength=self.size)
        sums = np.bincount(self.cell[finite], values[finite], self.size)
        np.divide(sums, counts, out=means, where=counts > 0)
        return means

    def commonest(self, codes: Integers) -> Integers:
        """In each cell, among the codes from 0 up; -1 where there is none."""
        width, found = int(codes.max(initial=0)) + 1, np.full(self.size, -1)
        keys, counts = np.unique((self.cell * width + codes)[codes >= 0], return_counts=True)
        keys = keys[np.lexsort((-counts, keys // width))]
        cells, firsts = np.unique(keys // width, return_index=True)
        found[cells] = keys[firsts] % width
        return found

    def frame(self, cells: NDArray[Any], **columns: Any) -> pl.DataFrame:
        """These cells, as `x` and `y`, beside columns that have an item for each."""
        down, across = np.divmod(cells, self.shape[0])
        x, y = (pl.Series(labels, dtype=pl.String) for labels in self.labels)
        return pl.DataFrame({"x": x.gather(across), "y": y.gather(down), **columns})

    def places(self, cells: Integers) -> list[str]:
        """Each of these cells in words."""
        down, across = np.divmod(cells, self.shape[0])
        sides = [
            np.array(axis.places(block), object)[index]
            for axis, block, index in zip((self.x, self.y), self.block, (across, down), strict=True)
            if axis.name
        ]
        return [", ".join(parts) for parts in zip(*sides[:: -1 if self.is_map else 1], strict=True)]


def _round_at_least(least: float) -> int:
    power = 10 ** max(math.floor(math.log10(least)), 0)
    return next(int(factor * power) for factor in (1, 2, 3, 4, 5, 10) if factor * power >= least)
