"""`kind: log`: the MDP that logged transitions suggest, with observed frequencies and mean rewards."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tabplan_spec.core.arrays import Mask, marked, run_starts
from tabplan_spec.core.costs import negate_costs
from tabplan_spec.core.problems import SpecError
from tabplan_spec.core.spreadsheet import Sheet, read_parquet, read_sheet
from tabplan_spec.core.spreadsheet.escaping import MISSING
from tabplan_spec.core.spreadsheet.sheet import numbered
from tabplan_spec.core.wording import first_few
from tabplan_spec.mdp.formats.csv import MAY_MEAN_TERMINATED, check_only_amount
from tabplan_spec.mdp.tables import Names, Space, Table, Variable
from tabplan_spec.mdp.tables.logged_rows import LoggedRows
from tabplan_spec.mdp.tables.names import look_alike_problem, look_alikes
from tabplan_spec.mdp.tables.objective import UNIFORM_START, named, settings
from tabplan_spec.mdp.tables.reachability import drop_pairs_into
from tabplan_spec.mdp.tables.reshaping import without_states
from tabplan_spec.mdp.tables.transitions import Transitions, from_rows, start_distribution
from tabplan_spec.spec import Spec
from tabplan_spec.spec.mdps import LogMdp

_INTEGER = r"^(0|-?[1-9][0-9]{0,16})(\.0+)?$"


@dataclass(frozen=True)
class _Log:
    rows: Transitions
    """A row for each logged transition. One that ended its episode leads to the sink."""
    states: Names
    """The last is the sink."""
    actions: Names
    pair: NDArray[np.intp]
    """For each row. Pairs are in the order of their states, then of their actions."""
    costs: bool
    episode: NDArray[np.uint32] | None


def read(spec: Spec, mdp: LogMdp) -> tuple[Table, LoggedRows]:
    place = spec.place / "mdp"
    log = _log(spec, mdp)
    rows, is_end = log.rows, named(log.states, mdp.terminal, place / "terminal")
    count, is_end[-1] = len(log.states), True
    counts = np.bincount(log.pair)
    is_rare, after_end = counts[log.pair] < mdp.min_count, is_end[rows.state]
    as_logged = mdp.rare_actions == "as-logged"
    kept = (~is_rare | as_logged) & ~after_end
    notes = []
    if is_rare.any():
        fate = "keep their logged share of their state, in `solve`" if as_logged else "are left out"
        notes.append(f"Pairs seen fewer than {mdp.min_count:,} times {fate}: {(counts < mdp.min_count).sum():,}.")
    elif as_logged and mdp.min_count == 1:
        notes.append("No action is rare while `min_count` is 1, so `rare_actions` changes nothing.")
    if after_end.any():
        notes.append(f"Transitions out of terminal states are left out: {after_end.sum():,}.")
    dead = marked(rows.next_state[kept], count) & ~marked(rows.state[kept], count) & ~is_end
    if dead.any():
        kept, note = _settle_dead_ends(log, kept, dead, mdp)
        notes.append(note)
    if not kept.any():
        hint = "lower `min_count`, list the states that end an episode under `terminal`, or log more"
        raise place.error("empty-log", "no logged transition is left to estimate from", hint)

    acts = marked(rows.state[kept], count)
    is_state = acts | marked(rows.next_state[kept], count)
    start = acts / acts.sum() if mdp.start is None else start_distribution(mdp.start, log.states, place / "start")
    if (unseen := (start > 0) & ~acts).any():
        message = f"the log has no usable action in `{log.states[unseen.argmax()]}`"
        raise (place / "start").error("dead-end", message, "start in another state, or lower `min_count`")
    if mdp.start is None:
        notes.append(UNIFORM_START)
    counts = counts[np.unique(log.pair[kept])]
    table = from_rows(
        _estimates(log, kept),
        log.states,
        log.actions,
        start,
        costs=log.costs,
        counts=counts.astype(np.uint32),
        has_sink=bool(is_state[-1]),
        notes=(_described(counts), *notes),
        **settings(spec),
    )
    logged_rows = LoggedRows(
        rows=rows.select(~after_end),
        pair=log.pair[~after_end],
        episode=None if log.episode is None else log.episode[~after_end],
        is_used=kept[~after_end],
        states=log.states,
        start=start,
        min_count=mdp.min_count,
        rare_as_logged=as_logged,
    )
    return without_states(table, ~is_state), logged_rows


def _log(spec: Spec, mdp: LogMdp) -> _Log:
    path, columns = spec.file(mdp.path, spec.place / "mdp" / "path"), mdp.columns
    wanted = [columns.state, columns.action, columns.reward, columns.cost or "cost", columns.next_state]
    episode = [] if columns.episode is None else [columns.episode]
    if path.suffix.lower() in (".parquet", ".pq"):
        sheet = read_parquet(path, [*wanted, columns.terminated or "terminated", *episode], spec.limits)
    else:
        sheet = read_sheet(path, wanted, mdp.sheet, spec.limits)
        spec.limits.check("outcomes", len(sheet), sheet.place)
    if not columns.model_fields_set & {"reward", "cost"} and sheet.has("cost") and not sheet.has("reward"):
        columns = columns.model_copy(update={"cost": "cost"})
    for key in ("state", "action", "cost" if columns.cost else "reward", "next_state", "episode"):
        if (column := getattr(columns, key)) is not None and not sheet.has(column):
            hint = f"name the right one under `columns`, as `{key}: NAME`; there are {', '.join(sheet.headers[:20])}"
            raise sheet.place.error("missing-column", f"there is no column `{column}`", hint)
    if not len(sheet):
        raise sheet.place.error("empty-file", "the log has no transitions")
    if not (spec.is_stored or mdp.columns.model_fields_set & {"reward", "cost"}):
        key = "cost" if columns.cost else "reward"
        check_only_amount(sheet, key, [key, columns.state, columns.action, columns.next_state, *episode])
    before, taken = sheet.names(columns.state), sheet.names(columns.action)
    ends = _terminated(sheet, mdp)
    after = sheet.names(columns.next_state, required=False)
    # Where nothing follows, `NaN` or `None` is no state, unless the log or the spec uses it as one.
    blanks = after.filter(ends).unique().drop_nulls()
    blanks = blanks.filter(blanks.str.to_lowercase().is_in(MISSING))
    for word in (word for word in blanks if word not in before and word not in mdp.terminal):
        after = after.set((after == word) & pl.Series(ends), None)
    if (unknown := after.is_null().to_numpy() & ~ends).any():
        hint = "fill it in, delete the row, or mark it in a `terminated` column"
        cell = sheet.place / int(unknown.argmax()) / columns.next_state
        raise cell.error("empty-cell", "the next state is missing, and the episode did not end", hint)
    index, states = _coded(pl.concat([before, after.drop_nulls()]), "state", sink=True)
    spec.limits.check("states", len(states), sheet.place)
    state, next_state = index[: len(sheet)], np.zeros(len(sheet), np.uint32)
    next_state[after.is_not_null().to_numpy()] = index[len(sheet) :]
    next_state[ends] = len(states) - 1
    action, actions = _coded(taken, "action", sink=False)
    if not spec.is_stored:
        _check_spellings(sheet, states, {columns.state: state, columns.next_state: next_state})
        _check_spellings(sheet, actions, {columns.action: action})
    reward = negate_costs(sheet.numbers(columns.cost or columns.reward), bool(columns.cost))
    pair = np.unique(state.astype(np.int64) * len(actions) + action, return_inverse=True)[1]
    rows = Transitions(state, action, next_state, np.ones(len(sheet)), reward, sheet.place)
    episodes = None if columns.episode is None else numbered(sheet.names(columns.episode))[0]
    return _Log(rows, states, actions, pair, columns.cost is not None, episodes)


def _terminated(sheet: Sheet, mdp: LogMdp) -> Mask:
    column = mdp.columns.terminated
    if "terminated" not in mdp.columns.model_fields_set:
        column = "terminated" if sheet.has("terminated") else None
        if column is None and (other := next(filter(sheet.has, MAY_MEAN_TERMINATED), None)):
            message = f"does the column `{sheet.header(other)}` mark the end of an episode, with nothing more to earn?"
            hint = f"write `terminated: {other}` under `columns`, or `terminated: null` if it may mark a time limit"
            raise sheet.place.error("ambiguous-column", message, hint)
    return np.zeros(len(sheet), bool) if column is None else sheet.flags(column)


def _coded(cells: pl.Series, variable: str, *, sink: bool) -> tuple[NDArray[np.uint32], Names]:
    """Integers are put in order, and are numbers to a rule. pandas writes 3 as 3.0 in a column that has gaps."""
    is_ascii = (cells.str.len_bytes() == cells.str.len_chars()).all()
    index, labels = numbered(cells if is_ascii else cells.str.normalize("NFC"))  # é has two spellings
    if labels.str.contains(_INTEGER).all() and not labels.str.ends_with(".0").all():
        values, rank = np.unique(labels.str.replace(r"\.0+$", "").cast(pl.Int64).to_numpy(), return_inverse=True)
        codes = np.append(values, values[-1] + 1) if sink else values
        return rank.astype(np.uint32)[index], Names(Space((Variable(variable),)), codes[:, None])
    whole = labels.str.replace(_INTEGER, "${1}")
    if (is_twin := (whole != labels) & whole.is_in(labels.implode())).any():
        merged, labels = numbered(whole.zip_with(is_twin, labels))
        index = merged[index]
    end = "(end)"
    while end in labels:
        end = f"({end})"
    return index, Names.listed(variable, [*labels.to_list(), end] if sink else labels.to_list())


def _check_spellings(sheet: Sheet, names: Names, columns: dict[str, NDArray[np.uint32]]) -> None:
    """In a log, a misspelt name splits the logged_rows without breaking any sum. The rarer spelling is blamed."""
    variable = names.space.variables[0]
    for pair in look_alikes([str(label) for label in variable.labels or ()]):
        uses = {name: sum((cells == name).sum() for cells in columns.values()) for name in pair}
        rare, usual = sorted(pair, key=lambda name: (uses[name], -name))
        if not uses[rare]:  # it follows only the end of an episode
            continue
        row, column = min((int((cells == rare).argmax()), key) for key, cells in columns.items() if rare in cells)
        raise SpecError(look_alike_problem(variable.name, names[rare], names[usual], sheet.place / row / column))


def _settle_dead_ends(log: _Log, kept: Mask, dead: Mask, mdp: LogMdp) -> tuple[Mask, str]:
    """The rows to keep, and what to tell the reader, when states are reached but never left."""
    some = first_few(np.flatnonzero(dead), 5, lambda state: f"`{log.states[state]}`")
    if mdp.dead_ends == "terminal":
        return kept, f"States that are reached but never left are taken as terminal: {some}."
    if mdp.dead_ends == "avoid":
        safe = _avoiding(log, kept, dead)
        dropped = len(np.unique(log.pair[kept & ~safe]))
        return safe, f"Pairs that can lead to a state that is never left ({some}) are left out: {dropped:,}."
    often = f" by an action seen {mdp.min_count} times" if mdp.min_count > 1 and mdp.rare_actions == "drop" else ""
    raise (log.rows.place / int(np.argmax(kept & dead[log.rows.next_state])) / mdp.columns.next_state).error(
        "dead-end",
        f"the log does not say what follows {some}: reached, but never left{often}",
        "list the states that end an episode under `terminal`; for the rest, write `dead_ends: terminal` to give them "
        "the value 0, or `dead_ends: avoid` to drop the actions that can lead to them",
    )


def _avoiding(log: _Log, kept: Mask, dead: Mask) -> Mask:
    """A state that loses its last action is a dead end in turn. That can spread along a whole episode."""
    pair, state, after = log.pair[kept], log.rows.state[kept], log.rows.next_state[kept]
    first_into, into = run_starts(np.bincount(after, minlength=len(dead))).tolist(), pair[np.argsort(after)].tolist()
    owner = dict(zip(pair.tolist(), state.tolist(), strict=True))
    actions_left = np.bincount(list(owner.values()), minlength=len(dead)).tolist()
    is_safe, stack = [True] * (int(log.pair.max()) + 1), np.resize(np.flatnonzero(dead), len(dead)).tolist()
    drop_pairs_into(first_into, first_into[1:], into, owner, is_safe, actions_left, stack, int(dead.sum()))
    return np.asarray(kept & np.array(is_safe)[log.pair])


def _estimates(log: _Log, kept: Mask) -> Transitions:
    rows, pair = log.rows.select(kept), log.pair[kept]
    keys, outcome, seen = np.unique(pair * len(log.states) + rows.next_state, return_inverse=True, return_counts=True)
    example = np.empty(len(keys), np.intp)
    example[outcome] = np.arange(len(outcome))
    base = rows.reward[example]  # a reward that never varies is then its own mean, with no rounding
    mean = base + np.bincount(outcome, rows.reward - base[outcome]) / seen
    return replace(rows.select(example), probability=seen / np.bincount(pair)[pair[example]], reward=mean)


def _described(counts: NDArray[np.intp]) -> str:
    return (
        f"Estimated from {counts.sum():,} logged transitions. Each of the {len(counts):,} pairs of state and action "
        f"was seen from {counts.min():,} to {counts.max():,} times (median {np.median(counts):,.0f}). "
        "Error bounds do not cover the error of this estimate."
    )
