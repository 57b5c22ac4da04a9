"""Transitions in a CSV file, with the columns of a table spec's rows."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from tabplan_spec.formats.columns import MAY_MEAN_TERMINATED, numbered
from tabplan_spec.formats.settings import UNIFORM_START, settings
from tabplan_spec.problems import did_you_mean
from tabplan_spec.spreadsheet import Sheet, read_sheet
from tabplan_spec.spreadsheet.sheet import folded
from tabplan_spec.tables import Table
from tabplan_spec.tables.rows import Rows, from_named_rows

if TYPE_CHECKING:
    from tabplan_spec.spec import Spec
    from tabplan_spec.spec.mdps import FileMdp, TableMdp

_COLUMNS = ("from", "action", "to", "p", "reward", "cost")
_OTHER_NAMES = {"state": "from", "next_state": "to", "probability": "p", "prob": "p", "chance": "p"}


def read(spec: Spec, mdp: TableMdp | FileMdp) -> Table:
    """States and actions are numbered as they would be if the rows stood in the spec."""
    place = spec.place / "mdp"
    if mdp.kind == "file":
        path = spec.file(mdp.path, place / "path")
    else:
        assert not isinstance(mdp.transitions, list)
        path = spec.file(mdp.transitions.file, place / "transitions" / "file")
    sheet = _checked(read_sheet(path, [*_COLUMNS, *_OTHER_NAMES]))
    spec.limits.check("outcomes", len(sheet), sheet.place)
    _check_endings(sheet, mdp.terminal)
    state, states = numbered(pl.concat([sheet.names("from"), sheet.names("to")]))
    spec.limits.check("states", len(states), sheet.place)
    action, actions = numbered(sheet.names("action"))
    reward = sheet.numbers("reward", 0.0) - sheet.numbers("cost", 0.0)
    rows = Rows(state[: len(sheet)], action, state[len(sheet) :], sheet.numbers("p", 1.0), reward, sheet.place)
    assert not isinstance(mdp.start, list)
    start = states[0] if mdp.start is None else mdp.start
    fields = {"costs": sheet.has("cost"), **settings(spec)}
    table = from_named_rows(rows, states.to_list(), actions.to_list(), start, mdp.terminal, **fields)
    if mdp.start is None and table.pair_count:
        return replace(table, start=~table.terminal / np.count_nonzero(~table.terminal), notes=(UNIFORM_START,))
    return table


def _check_endings(sheet: Sheet, terminal: list[str]) -> None:
    """A column such as `done` is not read, so it must not say more than `terminal` does."""
    for column in filter(sheet.has, MAY_MEAN_TERMINATED):
        goes_on = sheet.flags(column) & ~sheet.names("to").is_in(terminal).to_numpy()
        if goes_on.any():
            raise (sheet.place / int(goes_on.argmax()) / column).error(
                "ambiguous-column",
                f"`{sheet.header(column)}` says that this row ends the episode, but it leads to no terminal state",
                "list that state under `terminal`; or use `kind: log` for logged steps; or rename the column",
            )


def _checked(sheet: Sheet) -> Sheet:
    """Further columns are the user's own, unless one of them may be the rewards under another name."""
    for other, name in _OTHER_NAMES.items():
        if sheet.has(other) and not sheet.has(name):
            sheet = replace(sheet, frame=sheet.frame.rename({sheet.header(other): name}))
    for column in _COLUMNS[:3]:
        sheet.header(column)
    if sheet.has("reward") and sheet.has("cost"):
        raise sheet.place.error("reward-and-cost", "this MDP has both rewards and costs", "use one throughout")
    others = [header for header in sheet.headers if folded(header) not in _COLUMNS]
    if others and not sheet.has("reward") and not sheet.has("cost"):
        hint = did_you_mean(others[0], _COLUMNS, "call it `reward` or `cost`, or delete it")
        raise sheet.place.error("unknown-column", f"unknown column `{others[0]}`, and no column of rewards", hint)
    if not len(sheet):
        raise sheet.place.error("empty-file", "there are no rows under the header")
    return sheet
