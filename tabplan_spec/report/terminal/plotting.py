"""Line charts for the terminal, in Braille dots. Each line is named at its end, so none depends on colour."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from rich.text import Text

from tabplan_spec.core.arrays import Floats
from tabplan_spec.report.terminal.encoding import BLANK_BRAILLE
from tabplan_spec.report.terminal.printing import visible
from tabplan_spec.report.views.experiments import Line
from tabplan_spec.report.views.numbers import number
from tabplan_spec.report.views.wording import shortened

COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#f0e442")
"""Okabe and Ito's, which colour-blind readers can tell apart, and which show on a dark background too."""
_DOTS = np.array([[0x01, 0x08], [0x02, 0x10], [0x04, 0x20], [0x40, 0x80]])
"""The bit of each dot of a Braille character, by row and column."""
_ROWS = 11
_AXIS_WIDTH, _NAME_WIDTH, _WIDEST = 9, 26, 110
_RANGE_FOR_LOGARITHMS = 10


def chart(title: str, lines: Sequence[Line], *, unit: str, marks: Sequence[float], width: int) -> Text:
    """Later lines are drawn over earlier ones. `marks` are where the world changed."""
    lines = [line for line in lines if np.isfinite(line.y).any()]
    if not lines:
        return Text.assemble((title, "bold"), ": no finite value to draw")
    name_width = min(max(len(visible(line.name)) for line in lines), _NAME_WIDTH)
    canvas = _Canvas(lines, max(min(width, _WIDEST) - _AXIS_WIDTH - name_width - 3, 20))
    text = Text.assemble((title, "bold"), (" (log scale)" if canvas.is_logarithmic else "", "dim"), "\n")
    marked = {canvas.column_of(mark) for mark in marks if canvas.left <= mark < canvas.right}
    names = canvas.names_by_row()
    for row in range(_ROWS):
        is_labelled = row in (0, _ROWS // 2, _ROWS - 1)
        text.append(
            f"{number(canvas.value_at(row)):>{_AXIS_WIDTH}} ┤" if is_labelled else f"{'':{_AXIS_WIDTH}} │", "dim"
        )
        for column, (dots, owner) in enumerate(zip(canvas.dots[row], canvas.owner[row], strict=True)):
            if dots:
                text.append(chr(BLANK_BRAILLE + dots), _style(lines[owner]))
            else:
                text.append("┊" if column in marked else " ", "dim")
        if row in names:
            text.append(f" {shortened(visible(names[row].name), name_width)}", _style(names[row]))
        text.rstrip()
        text.append("\n")
    text.append(_x_axis(canvas, unit, marked), "dim")
    return text


def _style(line: Line) -> str:
    return "dim" if line.place is None else COLOURS[line.place]


def _x_axis(canvas: _Canvas, unit: str, marked: set[int]) -> str:
    indent = " " * (_AXIS_WIDTH + 1)
    rule = "".join("┴" if column in marked else "─" for column in range(canvas.columns))
    first, last = number(canvas.left), f"{number(canvas.right)} {unit}"
    axis = f"{indent}└{rule}\n{indent} {first}{last:>{canvas.columns - len(first)}}"
    if not marked:
        return axis
    return f"{axis}\n{indent} {' ' * min(marked)}^ the world changed"


class _Canvas:
    def __init__(self, lines: Sequence[Line], columns: int) -> None:
        self.columns, self._lines = columns, lines
        self.left, self.right = min(line.x[0] for line in lines), max(line.x[-1] for line in lines)
        values = np.concatenate([line.y[np.isfinite(line.y)] for line in lines])
        sizes, self._sign = np.abs(values), np.sign(values[0])
        has_one_sign = self._sign != 0 and (np.sign(values) == self._sign).all()
        # As the steps of early episodes do, a few large values would flatten all the rest.
        self.is_logarithmic = has_one_sign and sizes.max() > _RANGE_FOR_LOGARITHMS * np.median(sizes)
        low, high = float(self._scaled(values).min()), float(self._scaled(values).max())
        if not self.is_logarithmic:  # a scale without 0 would exaggerate noise
            low, high = min(low, 0.0), max(high, 0.0)
        self._low, self._high = (low, high) if low < high else (-1.0, 1.0)
        self.dots, self.owner = np.zeros((_ROWS, columns), int), np.zeros((_ROWS, columns), int)
        self._ends = [self._draw(index, line) for index, line in enumerate(lines)]

    def column_of(self, x: float) -> int:
        return int(self._across(np.array(x)) // 2)

    def value_at(self, row: int) -> float:
        down = row / (_ROWS - 1)
        scaled = self._high * (1 - down) + self._low * down  # exact at both ends
        return float(f"{self._sign * np.exp(self._sign * scaled) if self.is_logarithmic else scaled:.3g}")

    def names_by_row(self) -> dict[int, Line]:
        """Each line's name at the row where it ends, pushed apart where lines end together."""
        order = np.argsort(self._ends, kind="stable")
        names, row = {}, -1
        for place, index in enumerate(order):
            row = min(max(row + 1, round(self._ends[index]) // 4), _ROWS - len(order) + place)
            names[row] = self._lines[index]
        return names

    def _scaled(self, y: Floats) -> Floats:
        return np.asarray(self._sign * np.log(np.abs(y))) if self.is_logarithmic else y

    def _across(self, x: Floats) -> Floats:
        return np.asarray((x - self.left) / (self.right - self.left or 1) * (2 * self.columns - 1))

    def _draw(self, index: int, line: Line) -> float:
        """Returns how far down the line ends, in dots."""
        across = self._across(line.x)
        down = (self._high - self._scaled(line.y)) / (self._high - self._low) * (4 * _ROWS - 1)
        fine = np.union1d(np.arange(across[0], across[-1], 1 / (4 * _ROWS)), across)
        heights = np.interp(fine, across, down)
        drawn = np.isfinite(heights)
        x, y = fine[drawn].round().astype(int), heights[drawn].round().astype(int)
        np.bitwise_or.at(self.dots, (y // 4, x // 2), _DOTS[y % 4, x % 2])
        self.owner[y // 4, x // 2] = index
        return float(heights[drawn][-1])
