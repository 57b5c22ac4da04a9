"""A policy as a picture: arrows on a grid's map, or a chart of the action against two variables."""

from collections.abc import Callable, Iterator
from itertools import groupby, starmap

import numpy as np
from rich.cells import cell_len
from rich.text import Text

from tabplan_spec.core.arrays import Floats, Mask
from tabplan_spec.mdp.tables import Table
from tabplan_spec.mdp.tables.grid import FLOOR, GOAL, MOVES, WALL
from tabplan_spec.mdp.tables.names import written
from tabplan_spec.report.terminal.printing import console, visible
from tabplan_spec.report.views.grids import Cells, cells_of, map_of
from tabplan_spec.report.views.numbers import formatter
from tabplan_spec.solvers.flat_answer import FlatAnswer
from tabplan_spec.spec import Spec

_ARROWS, _PLAIN_ARROWS = ("↖↑↗", "←·→", "↙↓↘"), ("7^9", "<.>", "1v3")


def diagonals_legend(table: Table) -> str:
    """Plain text has no diagonal arrows, so a map uses the digits that stand in those corners of a keypad."""
    needs_it = console().options.ascii_only and any(all(MOVES[move]) for move in table.actions)
    return "7, 9, 1 and 3 are the diagonal moves, as on a number pad." if needs_it else ""


def grid_cells(table: Table, spec: Spec | None) -> Cells | None:
    variables = table.states.space.variables
    if len(variables) != 2 or any(each.labels is not None or each.size is not None for each in variables):
        return None
    codes = {each.name: table.states.codes[: table.own_state_count, at] for at, each in enumerate(variables)}
    return cells_of(codes, table.actions, spec.mdp.kind if spec else None, [map_of(spec)])


class Window:
    """As much of a map as fits on the screen, round the start."""

    def __init__(self, table: Table, spec: Spec | None, cells: Cells, most_rows: int, most_columns: int) -> None:
        count = table.own_state_count
        state, letters = np.full(cells.shape, -1), np.full(cells.shape, WALL)
        state[cells.positions] = np.arange(count)
        if grid := map_of(spec):
            letters[: grid.cells.shape[0], : grid.cells.shape[1]] = np.array(list(grid.letters))[grid.cells]
        else:  # no map was written, so it is drawn from the states
            letters[cells.positions] = np.where(table.terminal[:count], GOAL, FLOOR)
        start = [each[table.start.argmax()] for each in cells.positions]
        self.rows, self.columns = map(_around, start, cells.shape, (most_rows, most_columns))
        part = np.ix_(self.rows, self.columns)
        self.state = state[part]
        """[rows, columns]: -1 in a cell that is no state."""
        self.letters, self.starts = letters[part], table.start[:count] > 0
        self._terminal = table.terminal[:count]
        self.is_whole = self.letters.size == letters.size

    def arrows(self, flat: FlatAnswer, period: int = 0) -> Text:
        pad = _PLAIN_ARROWS if console().options.ascii_only else _ARROWS
        arrow = {move: pad[down + 1][right + 1] for move, (down, right) in MOVES.items()}

        def cell(state: int) -> Text:
            if np.isinf(flat.values[state]):
                return Text("×", "red")
            arrows = [arrow[flat.action_name(pair)] for pair in flat.pairs(state) if flat.tied[pair]]
            chosen = arrow[flat.action_name(flat.chosen[state])]
            return Text.assemble((chosen, "green"), ("+" if len(arrows) > 1 else "".join(arrows), "dim"))

        return _aligned(list(self._cells(flat.chosen < 0, period * len(self.starts), cell)), right=False)

    def values(self, values: Floats, bound: float) -> Text:
        as_value = formatter(values[self.state[self.state >= 0]], 3, bound)
        return _aligned(list(self._cells(self._terminal, 0, lambda state: Text(as_value(values[state])))), right=True)

    def unchanged_periods(self, flat: FlatAnswer) -> Iterator[range]:
        """The ranges of periods over which the arrows stay the same."""
        layer, seen = len(self.starts), self.state[self.state >= 0]
        action = np.where(flat.chosen >= 0, flat.action[flat.chosen], -1).reshape(-1, layer)[:, seen]
        for _, same in groupby(range(len(action)), lambda period: action[period].tobytes()):
            periods = list(same)
            yield range(periods[0], periods[-1] + 1)

    def _cells(self, terminal: Mask, first_state: int, draw: Callable[[int], Text]) -> Iterator[list[Text]]:
        for states, letters in zip(self.state.tolist(), self.letters.tolist(), strict=True):
            row = []
            for state, letter in zip(states, letters, strict=True):
                if state < 0 or letter == WALL or terminal[first_state + state]:
                    row.append(Text(visible(letter), "dim" if letter == WALL else "bold"))
                else:
                    row.append(draw(first_state + state))
                    if self.starts[state]:
                        row[-1].stylize("reverse")
            yield row


def action_chart(flat: FlatAnswer, most_rows: int, width: int) -> Text | None:
    """The action at each value of two variables; None if the state is not two variables, or they do not fit."""
    variables = flat.states.space.variables
    if len(variables) != 2 or flat.states.space.width != 2 or any(each.size for each in variables):
        return None
    acting = np.flatnonzero(flat.chosen >= 0)
    down, across = (1, 0) if variables[1].name == "period" else (0, 1)
    (rows, row), (columns, column) = (
        np.unique(flat.states.codes[acting, axis], return_inverse=True) for axis in (down, across)
    )
    if len(rows) > most_rows or 2 * len(columns) > width:
        return None

    def label(axis: int, code: int) -> Text:
        return Text(visible(written(variables[axis].decode([code]))), "bold")

    cells = [[label(down, code), *(Text() for _ in columns)] for code in rows]
    for state, i, j in zip(acting.tolist(), row.tolist(), column.tolist(), strict=True):
        cells[i][j + 1] = Text(visible(flat.action_name(flat.chosen[state])), "green")
    corner = Text(visible(f"{variables[down].name} \\ {variables[across].name}"), "dim")
    picture = _aligned([[corner, *(label(across, code) for code in columns)], *cells], right=True, own_first=True)
    return picture if widest(picture) <= width else None


def widest(picture: Text) -> int:
    return max(map(cell_len, picture.plain.splitlines()))


def _around(centre: int, size: int, most: int) -> range:
    first = int(np.clip(centre - most // 2, 0, max(size - most, 0)))
    return range(first, min(first + most, size))


def _aligned(cells: list[list[Text]], *, right: bool, own_first: bool = False) -> Text:
    """Cells of one width, a space apart. The first column may have a width of its own."""
    width = max(cell.cell_len for row in cells for cell in row[own_first:])
    first = max(row[0].cell_len for row in cells) if own_first else width

    def padded(column: int, cell: Text) -> Text:
        gap = " " * ((width if column else first) - cell.cell_len)
        return Text.assemble(gap, cell) if right else Text.assemble(cell, gap)

    return Text("\n", no_wrap=True).join(Text(" ").join(starmap(padded, enumerate(row))) for row in cells)
