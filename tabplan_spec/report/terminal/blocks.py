"""The parts of a command's output: its title, sections, tables and notes."""

from collections.abc import Iterable

from rich import box
from rich.console import RenderableType
from rich.table import Table as Grid
from rich.text import Text

from tabplan_spec.core.wording import counted
from tabplan_spec.mdp import Mdp
from tabplan_spec.mdp.tables import Table
from tabplan_spec.mdp.tables.names import written
from tabplan_spec.report.terminal.printing import console, visible
from tabplan_spec.report.views.text_table import TextTable
from tabplan_spec.spec import Spec


def drawn(table: TextTable) -> Grid:
    """Without its caption."""
    grid, columns = Grid(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, border_style="dim"), table.columns
    for column in columns:
        grid.add_column(Text(visible(column.header)), justify="right" if column.is_numeric else "left", overflow="fold")
    for row in range(len(table.rows)):
        grid.add_row(*(Text(visible(each.cells[row]), "green" if row in each.highlighted else "") for each in columns))
    return grid


def section(heading: str, *parts: RenderableType | TextTable | None) -> None:
    """A part that is a plain string is a remark."""
    console().print()
    if heading:
        console().print(Text(visible(heading), "bold"))
    for part in parts:
        _print_part(part)


def _print_part(part: RenderableType | TextTable | None) -> None:
    if isinstance(part, TextTable):
        _print_part(drawn(part))
        _print_part(part.caption or None)
    elif isinstance(part, str | Text):
        console().print(Text(visible(part), "dim") if isinstance(part, str) else part, soft_wrap=True)
    elif part is not None:
        if isinstance(part, Grid) and not console().is_terminal:  # a file or a pipe may have long lines
            part.width = console().measure(part, options=console().options.update_width(10_000)).maximum
        console().print(part, crop=False)


def horizon_of(table: Table, spec: Spec | None) -> int | None:
    """A table that has the period among its variables no longer says that there is a horizon."""
    return table.horizon or (Mdp.from_spec(spec).declared_horizon if spec else None)


def print_opening(spec: Spec | None, table: Table, is_average: bool, *facts: str) -> None:
    """The title, and a line on what was solved."""
    horizon = horizon_of(table, spec)
    about = [counted(table.own_state_count, "state")]
    if horizon:
        about.append(counted(horizon, "period"))
    if is_average or table.discount < 1 or not horizon:
        about.append("long-run average" if is_average else f"discount {written(table.discount)}")
    if table.must_end:
        about.append("must end")
    print_title(spec.title if spec else None)
    console().print(Text(", ".join([*about, *facts]), "dim"))


def print_title(title: str | None) -> None:
    if title:
        console().print(Text(visible(title), "bold"))


def print_notes(notes: Iterable[str]) -> None:
    if lines := [Text.assemble(("note", "bold yellow"), f": {visible(note)}") for note in dict.fromkeys(notes)]:
        section("", *lines)
