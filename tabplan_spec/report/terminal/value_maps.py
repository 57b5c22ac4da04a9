"""Values on a grid's map: those of a policy, and those after the first sweeps."""

from collections.abc import Sequence

from rich.columns import Columns
from rich.console import Group
from rich.text import Text

from tabplan_spec.core.arrays import Floats
from tabplan_spec.core.wording import counted
from tabplan_spec.mdp.tables import Table
from tabplan_spec.report.terminal.blocks import section
from tabplan_spec.report.terminal.policy_maps import Window, grid_cells, widest
from tabplan_spec.report.terminal.printing import console
from tabplan_spec.report.views.numbers import aligned
from tabplan_spec.report.views.text_table import Column, TextTable, words
from tabplan_spec.report.views.wording import heading
from tabplan_spec.solvers.first_sweeps import FirstSweeps
from tabplan_spec.spec import Spec

_ROWS_OF_A_MAP = 30


def value_maps(table: Table, spec: Spec | None, values: Sequence[Floats], rows: int, bound: float = 0.0) -> list[Text]:
    """A map for each array of values. There are none unless the states are cells, and the whole map fits."""
    if (cells := grid_cells(table, spec)) is None:
        return []
    window = Window(table, spec, cells, max(rows, _ROWS_OF_A_MAP), console().width // 2)
    if not window.is_whole:
        return []
    maps = [window.values(each, bound) for each in values]
    return maps if max(map(widest, maps)) <= console().width else []


def print_sweeps(sweeps: FirstSweeps, spec: Spec | None, rows: int) -> None:
    table, values = sweeps.table, sweeps.values
    title = f"{'Costs' if table.costs else 'Values'} after the first sweeps, from zero"
    how = "Each sweep uses only the values of the sweep before."
    if sweeps.in_place:
        how = "Each sweep takes the states in order, and uses each new value at once."
    if maps := value_maps(table, spec, list(values.values()), rows):
        titled = [Group(Text(counted(count, "sweep")), each, "") for count, each in zip(values, maps, strict=True)]
        section(title, Columns(titled, padding=(0, 4)), how)
        return
    shown = min(rows, table.own_state_count)
    names = words(heading(table.states, "state"), [table.states[state] for state in range(shown)])
    columns = [Column(counted(count, "sweep"), aligned(each[:shown], 4)) for count, each in values.items()]
    more = f"The first {shown:,} of {table.own_state_count:,} states. --rows N shows more; --json has them all."
    section(title, TextTable(names, *columns), how, more if shown < table.own_state_count else None)
