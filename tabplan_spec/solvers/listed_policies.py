"""A policy listed by state in a mapping, an array or a file: read as entries, then matched to a table's pairs."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from numbers import Real
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from tabplan_spec.core.arrays import Floats, Integers, positions, ranks, row_keys
from tabplan_spec.core.limits import Limits
from tabplan_spec.core.problems import Place, SpecError, did_you_mean
from tabplan_spec.mdp.tables import Space, Table, Variable
from tabplan_spec.mdp.tables.names import Codes, Names, written
from tabplan_spec.spec.expressions.rounding import PROBABILITY_ROUNDING, SUM_TOLERANCE

if TYPE_CHECKING:
    from tabplan_spec.core.spreadsheet import Sheet

ANY_PERIOD = -1
"""The code of the period in an entry that holds for every period."""
_NAMES_SEARCHED = 2_000
_LEAST, _MOST = -PROBABILITY_ROUNDING, 1 + PROBABILITY_ROUNDING


@dataclass(frozen=True)
class Entries:
    """One row for each state and action that is named."""

    states: Integers
    actions: Integers
    """Codes, as in `Names`: the table may have no such state or action."""
    amount: Floats
    """A probability; or, where values are listed, a value."""
    place: Callable[[int], Place]


def period_column(space: Space) -> int | None:
    """Where the period stands among a state's codes, if it is there beside other variables."""
    names = [variable.name for variable in space.variables for _ in range(variable.width)]
    return names.index("period") if "period" in names and len(space.variables) > 1 else None


def from_mapping(policy: Mapping[Any, Any], table: Table, place: Place) -> Entries:
    """A program may write a state under a horizon as `(period, state)`."""
    rows = [
        (state if isinstance(state, tuple) else written(state), written(action), probability)
        for state, choice in policy.items()
        for action, probability in (choice.items() if isinstance(choice, Mapping) else [(choice, 1.0)])
    ]
    states, actions = [], []
    for state, action, probability in rows:
        if not isinstance(probability, Real) or not _LEAST <= float(probability) <= _MOST:
            raise _not_a_probability(probability, place / str(state))
        try:
            states.append(state_codes(table.states.space, state))
        except KeyError:
            raise unknown("state", str(state), table.states, place / str(state), on_key=True) from None
        try:
            actions.append(table.actions.space.encode(action))
        except KeyError:
            raise unknown("action", action, table.actions, place / str(state)) from None
    return Entries(
        np.array(states, np.int64).reshape(len(rows), table.states.space.width),
        np.array(actions, np.int64).reshape(len(rows), table.actions.space.width),
        np.array([probability for *_, probability in rows], np.float64).clip(0, 1),
        lambda row: place / str(rows[row][0]),
    )


def from_array(array: np.ndarray, table: Table, place: Place) -> Entries:
    """Whole numbers are action indices, unless they can only be a matrix with a 1 for each state's action."""
    has_periods = period_column(table.states.space) is not None
    is_one_hot = array.ndim == 2 + has_periods and array.shape[-1] == len(table.actions) > 1
    is_matrix = is_one_hot or (array.ndim > 1 and array.dtype.kind in "fb")
    return _from_matrix(array, table, place) if is_matrix else _from_indices(array, table, place)


def _from_matrix(matrix: np.ndarray, table: Table, place: Place) -> Entries:
    """[states, actions], which holds in every period, or [periods, states, actions]. Terminal rows are not read."""
    codes, ends = table.states.codes[: table.own_state_count], table.terminal
    shapes: list[tuple[int, ...]] = [(len(codes), len(table.actions))]
    if (period := period_column(table.states.space)) is not None:
        layer = int(np.count_nonzero(codes[:, period] == 0))
        if np.array_equal(codes[:, period], np.arange(len(codes)) // layer):  # every period has the same states
            shapes = [(layer, len(table.actions)), (len(codes) // layer - 1, layer, len(table.actions))]
            if matrix.shape == shapes[0]:
                matrix = np.broadcast_to(matrix, shapes[1])
    if matrix.shape not in shapes or matrix.dtype.kind not in "biuf":
        message = (
            f"a policy as a matrix has a row for each state and a column for each action, not shape {matrix.shape}"
        )
        raise place.error("bad-array", message, f"give numbers in the shape {' or '.join(map(str, shapes))}")
    rows = matrix.reshape(-1, len(table.actions)).astype(float)
    state, action = np.nonzero((rows != 0) & ~ends[: len(rows), None])
    probability = rows[state, action]
    if (wrong := _first(~((probability >= _LEAST) & (probability <= _MOST)))) is not None:
        raise _not_a_probability(f"{probability[wrong]} in state `{table.states[state[wrong]]}`", place)
    return Entries(codes[state], table.actions.codes[action], probability.clip(0, 1), lambda _: place)


def _from_indices(action: np.ndarray, table: Table, place: Place) -> Entries:
    """The index of each state's action, in the order of the states; -1 where there is none."""
    action = action.ravel()
    if action.dtype.kind not in "iu" or len(action) > table.state_count or action.max(initial=0) >= len(table.actions):
        hint = f"give up to {table.state_count:,} whole numbers, each below {len(table.actions):,}"
        raise place.error("unknown-action", "a policy as an array holds the index of each state's action", hint)
    states = np.flatnonzero(action >= 0)
    return Entries(
        table.states.codes[states], table.actions.codes[action[states]], np.ones(len(states)), lambda _: place
    )


def from_file(path: Path, table: Table, sheet_name: str | None = None, limits: Limits = Limits()) -> Entries:
    """Columns for the variables, or `state` and `action` for whole names; `probability` where a state has several."""
    from tabplan_spec.core.spreadsheet import read_sheet

    variables = [variable.name for names in (table.states, table.actions) for variable in names.space.variables]
    sheet = read_sheet(path, list(dict.fromkeys([*variables, "state", "action"])), sheet_name, limits)
    states, actions = read_codes(sheet, table.states, "state"), read_codes(sheet, table.actions, "action")
    probability = np.ones(len(sheet))
    for column in ("p", "probability"):
        if sheet.has(column) and column not in map(str.casefold, variables):
            probability = sheet.numbers(column, default=1.0)
    if len(wrong := np.flatnonzero((probability < _LEAST) | (probability > _MOST))):
        raise _not_a_probability(probability[wrong[0]], sheet.place / int(wrong[0]))
    return Entries(states, actions, probability.clip(0, 1), lambda row: sheet.place / row)


def unknown(what: str, name: str, names: Names, place: Place, *, on_key: bool = False) -> SpecError:
    message = f"the MDP has no {what} `{name}`"
    return place.error(f"unknown-{what}", message, nearest_hint(what, name, names), on_key=on_key)


def nearest_hint(what: str, name: str, names: Names) -> str | None:
    known = list(islice(names, _NAMES_SEARCHED))
    return did_you_mean(name, known, f"{what}s have names such as " + ", ".join(f"`{each}`" for each in known[:3]))


def _not_a_probability(value: Any, place: Place) -> SpecError:
    return place.error("bad-number", f"a probability is a number from 0 to 1, and this is {value}")


def state_codes(space: Space, state: str | tuple[Any, ...]) -> Codes:
    column = period_column(space)
    if column is None:
        return space.encode(",".join(map(written, state)) if isinstance(state, tuple) else state)
    if not isinstance(state, tuple):
        with suppress(KeyError):
            return space.encode(state)
    period, name = state if isinstance(state, tuple) else (ANY_PERIOD, state)
    codes = timeless(space).encode(written(name))
    return (*codes[:column], period, *codes[column:])


def timeless(space: Space) -> Space:
    return Space(tuple(variable for variable in space.variables if variable.name != "period"), space.positional)


def read_codes(sheet: Sheet, names: Names, what: str) -> Integers:
    """The codes of the state, or the action, in each row."""
    space, period = names.space, period_column(names.space)
    is_period = {variable.name: period is not None and variable.name == "period" for variable in space.variables}
    if sheet.has(what) and not all(sheet.has(name) or is_period[name] for name in is_period):
        codes = _read_column(sheet, what, lambda cell: state_codes(space, cell), names, what)
        if period is not None and sheet.has("period"):
            codes[:, period] = _read_periods(sheet)[:, 0]
        return codes
    columns = [
        _read_periods(sheet) if is_period[each.name] else _read_column(sheet, each.name, _reader(each), names, what)
        for each in space.variables
    ]
    return np.hstack(columns)


def _read_periods(sheet: Sheet) -> Integers:
    periods = sheet.numbers("period", default=ANY_PERIOD)
    if len(wrong := np.flatnonzero((periods != periods.round()) | (np.abs(periods) > 2**53))):
        raise (sheet.place / int(wrong[0]) / "period").error("unknown-state", "a period is a whole number, from 0")
    return periods.astype(np.int64)[:, None]


def _read_column(sheet: Sheet, column: str, read: Callable[[str], Any], names: Names, what: str) -> Integers:
    """Each different cell is read once."""
    cells = sheet.names(column)
    different = cells.unique(maintain_order=True)
    codes = []
    for cell in different:
        try:
            codes.append(np.array(read(cell), np.int64))
        except (KeyError, OverflowError):
            row = (cells == cell).arg_true()[0]
            if sheet.is_called_total(row):
                raise sheet.totals_error(row) from None
            place = sheet.place / row / column
            if column == what or len(names.space.variables) == 1:
                raise unknown(what, cell, names, place) from None
            hint = f"{what}s have names such as `{names[0]}`"
            raise place.error(f"unknown-{what}", f"`{cell}` is not a value of `{column}`", hint) from None
    if not codes:
        raise sheet.place.error("empty-file", "the file has no rows", "add a row for each state")
    return np.array(codes, np.int64).take(cells.replace_strict(different, range(len(different))).to_numpy(), axis=0)


def _reader(variable: Variable) -> Callable[[str], list[int]]:
    """Reads a value as it was written or, where only one is meant, as a spreadsheet has spelt it again."""
    respelt: dict[str, list[Any]] = {}

    def meant(cell: str) -> Any:
        if variable.labels is None:
            return _plain(cell)
        if not respelt:
            for label in variable.labels:
                respelt.setdefault(_plain(written(label)), []).append(label)
        if len(labels := respelt.get(_plain(cell), [])) != 1:
            raise KeyError(cell)
        return labels[0]

    def read(cell: str) -> list[int]:
        try:
            return variable.encode(cell)
        except KeyError:
            if variable.size is None:
                return variable.encode(meant(cell))
            return variable.encode([meant(item) for item in re.findall(r"[^\[\],\s]+", cell)])

    return read


def _plain(cell: str) -> str:
    """Text without what a spreadsheet changes: `true` becomes `TRUE`, `007` becomes `7`, and `0.5` perhaps `0,50`."""
    if re.fullmatch(r"[+-]?([0-9]+(\.[0-9]*|,[0-9]{1,2}|,[0-9]{4,})?|0,[0-9]+|\.[0-9]+)([eE][+-]?[0-9]+)?", cell):
        return written(float(f"{float(cell.replace(',', '.')):.15g}"))
    return {"true": "1", "false": "0"}.get(cell.casefold(), unicodedata.normalize("NFC", cell.casefold()))


def matched(entries: Entries, table: Table, *, lists_every_state: bool) -> Floats:
    """The probability of each pair; 0 throughout a state that has no entry.

    A table built from rules lists only the states that can be reached, so an entry for another is no mistake.
    """
    if not len(entries.amount):
        return np.zeros(table.pair_count)
    group_of_entry, group_of_state, is_known = entry_groups(entries, table)
    if lists_every_state and (row := _first(~is_known)) is not None:
        raise unknown("state", _state_name(entries, table, row), table.states, entries.place(row), on_key=True)

    both = row_keys(np.vstack([table.actions.codes, entries.actions]).T, len(table.actions) + len(entries.actions))
    action = positions(both[len(table.actions) :], both[: len(table.actions)])
    if lists_every_state and (row := _first(action < 0)) is not None:
        name = table.actions.space.name(entries.actions[row].tolist())
        raise unknown("action", name, table.actions, entries.place(row))
    probability = _normalised(entries, table, group_of_entry)

    slots = len(table.actions) + 1
    group_of_pair = group_of_state[table.state_of_pair]
    listed, slot_of_entry = np.unique(group_of_entry * slots + action + 1, return_inverse=True)
    slot = positions(group_of_pair * slots + table.action + 1, listed)
    probability_of_pair = np.where(slot >= 0, np.bincount(slot_of_entry, probability)[slot], 0.0)

    taken = np.bincount(table.state_of_pair, probability_of_pair, table.state_count)
    if (state := _first((group_of_state >= 0) & ~table.terminal & (taken < 1 - 1e-12))) is not None:
        allowed = table.action[table.pairs(state)]
        is_taken = (group_of_entry == group_of_state[state]) & (probability > 0)
        row = np.flatnonzero(is_taken & ~np.isin(action, allowed))[0]
        raise _not_allowed(entries, table, int(row), state)
    return probability_of_pair


def entry_groups(entries: Entries, table: Table) -> tuple[Integers, Integers, np.ndarray]:
    """The entries for one state make a group. Each entry's group, each state's (or -1), and which entries are used.

    A group that names the period comes before one that holds for every period.
    """
    spellings = [table.states.codes]
    if (period := period_column(table.states.space)) is not None:
        spellings.append(table.states.codes.copy())
        spellings[1][:, period] = ANY_PERIOD
    codes = np.vstack([*spellings, entries.states])
    keys = ranks(row_keys(codes.T, len(codes)))
    of_states, group_of_entry = keys[: -len(entries.states)], keys[-len(entries.states) :]
    has_entry = np.bincount(group_of_entry, minlength=len(keys)) > 0
    group_of_state = np.full(table.state_count, -1)
    for spelling in reversed(of_states.reshape(len(spellings), -1)):
        group_of_state = np.where(has_entry[spelling], spelling, group_of_state)
    return group_of_entry, group_of_state, np.isin(group_of_entry, of_states)


def _normalised(entries: Entries, table: Table, group: Integers) -> Floats:
    totals = np.bincount(group, entries.amount)[group]
    if (row := _first(np.abs(totals - 1) > SUM_TOLERANCE)) is None:
        return entries.amount / totals
    name, rows = _state_name(entries, table, row), np.flatnonzero(group == group[row])
    if (entries.amount[rows] == 1).all():
        hint = "keep one, or give each of its actions a `probability`"
        raise entries.place(int(rows[1])).error("duplicate-state", f"the policy has two entries for `{name}`", hint)
    message = f"the probabilities of the actions in `{name}` add up to {totals[row]:.6g}"
    raise entries.place(row).error("bad-sum", message, "make them add up to 1")


def _not_allowed(entries: Entries, table: Table, row: int, state: int) -> SpecError:
    action, pairs = table.actions.space.name(entries.actions[row].tolist()), table.pairs(state)
    allowed = ", ".join(f"`{table.action_name(pair)}`" for pair in pairs[:12]) + (" and more" if pairs[12:] else "")
    message = f"the policy takes `{action}` in `{table.states[state]}`, where it is not allowed"
    return entries.place(row).error("action-not-allowed", message, f"the actions there are {allowed}")


def _state_name(entries: Entries, table: Table, row: int) -> str:
    name = table.states.space.name(entries.states[row].tolist())
    return name.removesuffix(f",period={ANY_PERIOD}")


def _first(wrong: np.ndarray) -> int | None:
    return int(wrong.argmax()) if wrong.any() else None
