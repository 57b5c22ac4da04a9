"""Writing a table in any format. What a format cannot hold is encoded, or else said in a note."""

import json
import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import numpy as np
import polars as pl

from tabplan_spec.core.limits import Limits
from tabplan_spec.core.problems import file_error
from tabplan_spec.core.spreadsheet import write_sheet
from tabplan_spec.core.writing import replacing_file
from tabplan_spec.mdp.formats import cassandra, drn, npz
from tabplan_spec.mdp.tables import Table
from tabplan_spec.mdp.tables.reshaping import unrolled, with_self_loops
from tabplan_spec.mdp.tables.transitions import outcome_columns

_SPECS = (".yaml", ".yml", ".json", ".csv")
"""These are written as a spec, or with one beside them."""
WRITTEN = (*_SPECS, ".mdp", ".pomdp", ".drn", ".npz")
MOST_INLINE_ROWS = 10_000

Create = Callable[[Path], IO[bytes]]


@dataclass(frozen=True)
class Converted:
    files: list[Path]
    """The first is the one to load."""
    notes: list[str]


def convert(
    table: Table,
    path: Path,
    *,
    title: str | None = None,
    criterion: str = "total",
    overwrite: bool = False,
    limits: Limits = Limits(),
) -> Converted:
    """Write the format that the extension names. Files appear whole or not at all."""
    suffix, files, notes = check_destination(path, overwrite), [], []
    table.check_paid_by_steps()
    if table.terminal_values is not None and suffix != ".npz":
        notes.append("Terminal states' values are encoded: each is paid, discounted, with the steps that lead there.")
    if table.horizon and suffix != ".npz" and (suffix not in _SPECS or np.any(table.final_reward)):
        table = unrolled(table, limits)
        notes.append("The horizon is encoded: each state is repeated for each period.")
    lost = [*table.measures] if table.counts is None else [*table.measures, "a log's counts"]
    if suffix != ".npz" and lost:
        notes.append(f"Only .npz holds these, which are left out: {', '.join(lost)}.")
    if criterion != "total" and suffix not in _SPECS:
        notes.append(f"The criterion is not part of the MDP: solve the file with --set solve.criterion={criterion}.")

    with ExitStack() as stack:

        def create(new: Path) -> IO[bytes]:
            check_destination(new, overwrite)
            files.append(new)
            new.parent.mkdir(parents=True, exist_ok=True)
            return stack.enter_context(replacing_file(new))

        if suffix == ".npz":
            npz.write(table, create(path))
        elif suffix == ".drn":
            notes += drn.write(table, create(path), average=criterion == "average")
        elif suffix in (".mdp", ".pomdp"):
            notes += cassandra.write(table, create(path), limits, observed=suffix == ".pomdp")
        else:
            notes += _write_spec(table, path, create, title, criterion, limits)
    return Converted(files, notes)


def check_destination(path: Path, overwrite: bool) -> str:
    """The extension, in lower case."""
    if path.suffix.lower() not in WRITTEN:
        hint = f"end the name in one of {' '.join(WRITTEN)}"
        raise file_error(path, "unknown-format", "the extension names no format that can be written", hint)
    if path.is_dir() or (os.path.lexists(path) and not overwrite):
        hint = "choose another name, or pass --force to replace a file"
        raise file_error(path, "file-exists", "this exists already", hint)
    return path.suffix.lower()


def _write_spec(
    table: Table, path: Path, create: Create, title: str | None, criterion: str, limits: Limits
) -> Iterator[str]:
    """A table spec, with its rows inside it or in a CSV file."""
    # A terminal start that no row leads to would look like a misspelling, so it keeps a row that stays put.
    is_reached, whole = np.bincount(table.next_state, minlength=table.state_count) > 0, with_self_loops(table)
    has_rows = ~table.terminal | ((table.start > 0) & ~is_reached)
    states, actions = pl.Series(list(whole.states)), pl.Series(list(whole.actions))
    rows = pl.DataFrame(outcome_columns(whole)).rename({"reward": "cost" if table.costs else "reward"})
    rows = rows.filter(has_rows[rows["from"].to_numpy()])
    rows = rows.with_columns(states.gather(rows["from"]).alias("from"), states.gather(rows["to"]).alias("to"))
    rows = rows.with_columns(action=actions.gather(rows["action"]))
    starts = np.flatnonzero(table.start)
    start = dict(zip(states.gather(starts), table.start[starts].tolist(), strict=True))
    mdp: dict[str, Any] = {
        "kind": "table",
        "discount": table.discount,
        "horizon": table.horizon,
        "must_end": table.must_end or None,
        "start": next(iter(start)) if len(start) == 1 else start,
        "terminal": states.filter(table.terminal & (is_reached | has_rows)).to_list() or None,
    }
    spec_path, rows_path = path, path.with_suffix(".rows.csv") if len(rows) > MOST_INLINE_ROWS else None
    if path.suffix.lower() == ".csv":
        spec_path, rows_path = path.with_suffix(".spec.yaml"), path
        yield f"CSV holds only the rows. {spec_path.name} reads them, with the discount, start and terminal states."
    elif rows_path:
        yield f"There are more than {MOST_INLINE_ROWS:,} rows, so they are in {rows_path.name}."
    mdp["transitions"] = {"file": rows_path.name} if rows_path else rows.to_dicts()
    solve = None if criterion == "total" else {"criterion": criterion}
    spec = _given({"tabplan": 1, "title": title, "solve": solve, "mdp": _given(mdp)})
    text = (json.dumps(spec, indent=1) + "\n" if spec_path.suffix.lower() == ".json" else _yaml(spec)).encode()
    limits.check("spec_bytes", len(text), table.place, "write .npz instead")
    create(spec_path).write(text)
    if rows_path:
        write_sheet(rows, create(rows_path))
    if len(table.states.space.variables) > 1 or len(table.actions.space.variables) > 1:
        yield "States and actions keep their names, but a rule can no longer see their variables; .npz keeps those."


def _given(keys: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in keys.items() if value is not None}


def _yaml(spec: dict[str, Any]) -> str:
    """A line for each key and each row."""
    lines = [*(f"{key}: {_flow(value)}" for key, value in spec.items() if key != "mdp"), "mdp:"]
    for key, value in spec["mdp"].items():
        is_rows = key == "transitions" and isinstance(value, list)
        lines += [f"  {key}:", *(f"    - {_flow(row)}" for row in value)] if is_rows else [f"  {key}: {_flow(value)}"]
    return "\n".join([*lines, ""])


def _flow(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_flow(key)}: {_flow(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(_flow, value)) + "]"
    if not isinstance(value, str):
        return json.dumps(value).removesuffix(".0")
    if value.isidentifier() and value.lower() not in ("true", "false", "null"):
        return value
    return '"' + "".join(c if c.isprintable() and c not in '"\\' else f"\\U{ord(c):08x}" for c in value) + '"'
