"""Transitions in a CSV file or a workbook, with the columns of a table spec's rows."""

import re
from dataclasses import replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tabplan_spec.core.costs import negate_costs
from tabplan_spec.core.problems import did_you_mean
from tabplan_spec.core.spreadsheet import Sheet, read_sheet
from tabplan_spec.core.spreadsheet.sheet import CURRENCIES, numbered
from tabplan_spec.core.wording import folded
from tabplan_spec.mdp.tables import Table
from tabplan_spec.mdp.tables.objective import UNIFORM_START, settings, with_written_values
from tabplan_spec.mdp.tables.transitions import Transitions, from_named_rows
from tabplan_spec.spec import Spec
from tabplan_spec.spec.mdps import FileMdp, TableMdp

_COLUMNS = ("from", "action", "to", "p", "reward", "cost")
_OTHER_NAMES = {"state": "from", "next_state": "to", "probability": "p", "prob": "p", "chance": "p"}
MAY_MEAN_TERMINATED = ("terminated", "done", "terminal", "is_terminal", "ended")
_AMOUNT = re.compile(
    r"reward|revenue|profit|payoff|penalt|expense|expenditure|umsatz|kosten|gewinn|ertrag|erlös|einnahme|ausgabe"
    r"|costs?(?![a-z])|(?<![a-z])(income|earning|earned|sale|gain|payout|payment|benefit|bonus|utility|utilitie|price"
    r"|margin|fee|loss|losse|rev|turnover|taking|proceed|receipt|inflow|outflow|cash|salvage|refund|rebate|prize"
    r"|winning|qaly|pnl|p&l|spend|toll|tax|taxe|subsidy|commission|dividend|capex|opex|dollar|euro|usd|eur|gbp|chf"
    r"|recette|coût|ingreso|coste|costo|custo|receita|ricavi|opbrengst)s?(?![a-z])"
)
"""The first stems count even within a word, as in `netprofit` or `Betriebskosten`."""
_OPPOSITE_OF_A_COST = ("r", "return", "value", "amount")
"""Beside a reward, these are more often worked out from it."""
_CURRENCY = f"[{CURRENCIES}]"
_MONEY = rf"^\W*(({_CURRENCY}|USD|EUR|GBP|CHF)[-\s]*[0-9]|[0-9][0-9.,\s]*({_CURRENCY}|USD|EUR|GBP|CHF)$)"
_ABOUT_AN_AMOUNT = re.compile(
    r"^cum|episode|running(?!.?(cost|expense))|_(sd|std|stdev|se|var|variance|id|code|centre|center)$"
)
_NEW_WORD = re.compile(r"(?<=[a-z])(?=[A-Z])")


def read(spec: Spec, mdp: TableMdp | FileMdp) -> Table:
    """States and actions are numbered as they would be if the rows stood in the spec."""
    place = spec.place / "mdp"
    if mdp.kind == "file":
        path, sheet_name = spec.file(mdp.path, place / "path"), mdp.sheet
    else:
        assert not isinstance(mdp.transitions, list)
        path, sheet_name = spec.file(mdp.transitions.file, place / "transitions" / "file"), mdp.transitions.sheet
    given = mdp.columns.model_dump(by_alias=True, exclude_none=True) if mdp.columns else {}
    if given.keys() >= {"reward", "cost"}:
        raise (place / "columns").error("reward-and-cost", "this MDP has both rewards and costs", "use one throughout")
    sheet = _renamed(read_sheet(path, [*given.values(), *_COLUMNS, *_OTHER_NAMES], sheet_name, spec.limits), given)
    if isinstance(mdp.terminal, dict) and set(sheet.headers) <= set(_COLUMNS[:4]):  # only terminal states pay
        sheet = replace(sheet, frame=sheet.frame.with_columns(reward=pl.lit("0")))
    amount = _amount_column(sheet, given, spec.is_stored)
    sheet.require_rows()
    spec.limits.check("outcomes", len(sheet), sheet.place)
    _check_endings(sheet, list(mdp.terminal))
    state, states = _numbered(pl.concat([sheet.names("from"), sheet.names("to")]))
    spec.limits.check("states", len(states), sheet.place)
    action, actions = _numbered(sheet.names("action"))
    amounts = sheet.numbers(amount, 0.0) if spec.is_stored else sheet.amounts(amount)
    reward = negate_costs(amounts, amount == "cost")
    rows = Transitions(state[: len(sheet)], action, state[len(sheet) :], sheet.numbers("p", 1.0), reward, sheet.place)
    assert not isinstance(mdp.start, list)
    start = states[0] if mdp.start is None else mdp.start
    fields = {"costs": amount == "cost", "check_spelling": not spec.is_stored, **settings(spec)}
    table = from_named_rows(rows, states.to_list(), actions.to_list(), start, mdp.terminal, **fields)
    table = with_written_values(table, mdp)
    if mdp.start is None and table.pair_count:
        table = replace(table, start=~table.terminal / np.count_nonzero(~table.terminal), notes=(UNIFORM_START,))
    # No list of names holds every word for an amount, so the user is told of each column that could be one.
    others = [header for header in sheet.headers if header not in (*_COLUMNS, *MAY_MEAN_TERMINATED)]
    unread = ", ".join(f"`{name}`" for name in others[:20] if sheet.parsed(sheet.frame[name].head(100)).count())
    if unread and amount not in given:
        return replace(table, notes=(*table.notes, f"Only `{amount}` counts. These columns are not read: {unread}."))
    return table


def _numbered(cells: pl.Series) -> tuple[NDArray[np.uint32], pl.Series]:
    """Unicode has two ways to write `é`. They are one name, which is kept as it was first written."""
    index, names = numbered(cells)
    composed = names.str.normalize("NFC")
    if composed.equals(names):
        return index, names
    return numbered(composed)[0][index], names.filter(composed.is_first_distinct())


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


def _renamed(sheet: Sheet, given: dict[str, str]) -> Sheet:
    """The sheet with the usual name for each column that has one of its `_OTHER_NAMES`, or one `given` in the spec."""
    headers = {name: sheet.header(header) for name, header in given.items()}
    for other, name in {**{name: name for name in _COLUMNS}, **_OTHER_NAMES}.items():
        if name not in headers and sheet.has(other) and sheet.header(other) not in headers.values():
            headers[name] = sheet.header(other)
    for name in _COLUMNS[:3]:
        if name not in headers:
            hint = f"rename it, or write `columns: {{{name}: NAME}}`; the header has {', '.join(sheet.headers[:20])}"
            raise sheet.place.error("missing-column", f"there is no column `{name}`", hint)
    columns = []
    for header in sheet.headers:
        names = [name for name in headers if headers[name] == header]
        if not names and folded(header) not in headers:
            names = [header]
        columns += [sheet.frame[header].alias(name) for name in names]
    return replace(sheet, frame=pl.DataFrame(columns))


def _amount_column(sheet: Sheet, given: dict[str, str], is_stored: bool) -> str:
    """`reward` or `cost`. Further columns are the user's own, unless one of them may be part of that amount."""
    if named := given.keys() & {"reward", "cost"}:
        return named.pop()
    if sheet.has("reward") and sheet.has("cost"):
        raise sheet.place.error("reward-and-cost", "this MDP has both rewards and costs", "use one throughout")
    if is_stored:
        return "cost" if sheet.has("cost") else "reward"
    for key in filter(sheet.has, ("reward", "cost")):
        check_only_amount(sheet, key, [key, *_COLUMNS[:4]])
        return key
    if others := [header for header in sheet.headers if header not in _COLUMNS]:
        hint = did_you_mean(others[0], _COLUMNS, "call one `reward` or `cost`, or write `columns: {reward: NAME}`")
        raise sheet.place.error("unknown-column", f"unknown column `{others[0]}`, and no column of rewards", hint)
    hint = "add one; without it, every policy is worth 0"
    raise sheet.place.error("missing-column", "there is no column `reward` or `cost`", hint)


def check_only_amount(sheet: Sheet, key: str, used: list[str]) -> None:
    """Refuse a further column that may be part of the `key`, a reward or a cost, and would be left out of it."""
    for header in sheet.headers:
        name, cells = folded(_NEW_WORD.sub("_", header)), sheet.frame[header]
        if folded(header) in map(folded, used) or _ABOUT_AN_AMOUNT.search(name):
            continue
        is_text = cells.dtype == pl.String
        is_money = is_text and cells.head(100).str.contains(_MONEY).any()
        is_named = re.search(_CURRENCY, name) or _AMOUNT.search(name) or (key == "cost" and name in _OPPOSITE_OF_A_COST)
        if is_money or (is_named and (not is_text or cells.str.contains(r"^\W*[0-9]").any())):
            raise sheet.place.error(
                "ambiguous-column",
                f"the column `{header}` stands beside `{sheet.header(key)}`, and only one of them can count",
                f"put the net amount in one column; or, to leave `{header}` out, write `columns: {{{key}: {key}}}`",
            )
