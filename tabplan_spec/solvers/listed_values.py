"""Values listed by name, in a solution or in a file such as `solve` writes, and matched to a table's own."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import numpy as np

from tabplan_spec.core.arrays import Floats, Integers, Mask, positions, row_keys
from tabplan_spec.core.limits import Limits
from tabplan_spec.core.problems import Place
from tabplan_spec.mdp.tables import Names, Space, Table
from tabplan_spec.mdp.tables.names import Codes
from tabplan_spec.solvers.listed_policies import Entries, entry_groups, read_codes, state_codes, unknown
from tabplan_spec.solvers.solution import Solution


def values_in_file(
    path: Path, sheet_name: str | None, limits: Limits, table: Table, *, of_states: bool, lists_every_state: bool
) -> Floats:
    """The value of each pair or each state, as a reward; nan where the file has none."""
    from tabplan_spec.core.spreadsheet import read_sheet

    states, actions = ([each.name for each in names.space.variables] for names in (table.states, table.actions))
    sheet = read_sheet(path, list(dict.fromkeys([*states, *actions, "state", "action"])), sheet_name, limits)
    # Beside a variable called `value` or `cost`, the column of values has an underscore after its name.
    names = [f"{name}_" if name in states + actions else name for name in ("value", "cost" if table.costs else "value")]
    values = table.shown(sheet.numbers(next(filter(sheet.has, names), names[-1])))
    has_actions = not of_states and (sheet.has("action") or any(map(sheet.has, actions)))
    state = read_codes(sheet, table.states, "state")
    action = read_codes(sheet, table.actions, "action") if has_actions else np.zeros((len(sheet), 0), np.int64)
    entries = Entries(state, action, values, lambda row: sheet.place / row)
    return _matched(entries, table, of_states, lists_every_state)


def values_in_solution(solution: Solution, table: Table, *, of_states: bool) -> Floats:
    """As `values_in_file`. The solution may be of another MDP: the names that both have count."""
    flat = solution.flat()
    state, is_shared = _codes_in(table.states.space, flat.states, state_codes)
    action, values = np.zeros((len(state), 0), np.int64), flat.values
    if not of_states:
        action, has_action = _codes_in(table.actions.space, flat.actions, Space.encode)
        is_shared = is_shared[flat.state_of_pair] & has_action[flat.action]
        state, action, values = state[flat.state_of_pair], action[flat.action], flat.action_values
    if not is_shared.any():
        return np.full(table.state_count if of_states else table.pair_count, np.nan)
    entries = Entries(state[is_shared], action[is_shared], solution.table.shown(values[is_shared]), lambda _: Place())
    return _matched(entries, table, of_states, lists_every_state=False)


def _codes_in(space: Space, names: Names, encode: Callable[[Space, str], Codes]) -> tuple[Integers, Mask]:
    """The codes that the names have in that space, and which of them it has."""
    if names.space == space:
        return names.codes, np.ones(len(names), bool)
    codes, is_there = np.zeros((len(names), space.width), np.int64), np.zeros(len(names), bool)
    for row, name in enumerate(names):
        with suppress(KeyError):
            codes[row], is_there[row] = encode(space, name), True
    return codes, is_there


def _matched(entries: Entries, table: Table, of_states: bool, lists_every_state: bool) -> Floats:
    """An entry with no action gives its value to each action of its state; one with no period, in each period."""
    count, has_actions = len(entries.states), entries.actions.shape[1] > 0
    key_of_row, key_of_state, is_known = entry_groups(entries, table)
    if lists_every_state and not is_known.all():
        row = int(is_known.argmin())
        raise unknown("state", table.states.space.name(entries.states[row].tolist()), table.states, entries.place(row))
    wanted = key_of_state if of_states else key_of_state[table.state_of_pair]
    if has_actions:
        both = row_keys(np.vstack([table.actions.codes, entries.actions]).T, len(table.actions) + count)
        action = positions(both[len(table.actions) :], both[: len(table.actions)])
        if lists_every_state and action.min() < 0:
            row = int(action.argmin())
            name = table.actions.space.name(entries.actions[row].tolist())
            raise unknown("action", name, table.actions, entries.place(row))
        slots = len(table.actions) + 1
        key_of_row = np.where(action < 0, -slots - 1 - np.arange(count), key_of_row * slots + action)
        wanted = wanted * slots + table.action
    keys, first_row = np.unique(key_of_row, return_index=True)
    if len(keys) < count:
        row = int(np.setdiff1d(np.arange(count), first_row)[0])
        message = f"an earlier row gives the value of the same {'state and action' if has_actions else 'state'}"
        raise entries.place(row).error("duplicate-state", message, "keep one of them")
    found = positions(wanted, keys)
    return np.where(found < 0, np.nan, entries.amount[first_row][found])
