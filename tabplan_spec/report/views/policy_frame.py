"""A data frame of the optimal policy and values for charts, from a `Solution` or the files of `solve --out`."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import polars as pl

from tabplan_spec.core.arrays import Floats
from tabplan_spec.core.problems import file_error
from tabplan_spec.core.stored_tables import scan_table
from tabplan_spec.core.writing import is_as_written
from tabplan_spec.mdp.tables.names import written
from tabplan_spec.report.views.plane import Axis
from tabplan_spec.report.views.slices import Focus
from tabplan_spec.solvers.dataframes import state_frame
from tabplan_spec.solvers.solution import Solution

_MOST_ROWS = 2_000_000
"""Of a long horizon, periods are left out until about this many states remain."""


@dataclass(frozen=True, eq=False)
class PolicyFrame:
    states: pl.DataFrame
    """A column for each variable, and a row for each state, in the table's order."""
    actions: pl.DataFrame
    """A column for each variable of the chosen action; null in a terminal state."""
    values: Floats
    value_name: str
    kind: str | None
    """That of the spec's MDP, if there is a spec."""
    is_random: bool
    """In some states the policy chooses at random, and `actions` has its likeliest action."""

    @cached_property
    def action(self) -> Axis:
        """The whole action, as one variable."""
        if self.actions.width == 1:
            return Axis.of(self.actions.to_series())
        parts = [pl.lit(f"{name} = ") + pl.nth(at).cast(pl.String) for at, name in enumerate(self.actions.columns)]
        return Axis.of(self.actions.select(action=pl.concat_str(parts, separator=", ")).to_series())

    @property
    def caption(self) -> str:
        if self.is_random:
            return "Where the policy chooses at random, only its likeliest action is drawn."
        return "Where several actions are best, only one is drawn."

    def without_terminal_states(self) -> PolicyFrame:
        """Their values are 0 by definition, which would only stretch a scale."""
        acts = self.actions.to_series().is_not_null().to_numpy()
        if not acts.any():
            return self
        states, actions = self.states.filter(acts), self.actions.filter(acts)
        return replace(self, states=states, actions=actions, values=self.values[acts])

    @classmethod
    def of_solution(cls, solution: Solution, focus: Focus) -> PolicyFrame:
        table = solution.table
        flat = solution.flat(_periods(table.own_state_count, table.horizon or 1, focus))
        frame = state_frame(flat, None)
        count = len(flat.states.space.variables)
        actions = frame[:, count : count + len(table.actions.space.variables)]
        kind = solution.spec.mdp.kind if solution.spec else None
        return cls(frame[:, :count], actions, flat.values, solution.value_name, kind, flat.probability is not None)

    @classmethod
    def of_folder(cls, folder: Path, index: Mapping[str, Any], point: int, focus: Focus) -> PolicyFrame:
        """`index` is the folder's solution.json. An edited policy is refused: it is no optimum."""
        result, digests, kind = index["results"][point], index["digests"], index["spec"]["mdp"]["kind"]
        paths = [folder / f"{name}{result['suffix']}.csv" for name in ("values", "policy")]
        for path in paths:
            if not is_as_written(path, digests):
                message, hint = "this file has changed or gone since it was written", "solve again, into another folder"
                raise file_error(path, "damaged-results", message, hint)
        states, actions = result["state_columns"], result["action_columns"]
        keys, chosen = [f"s{at}" for at in range(len(states))], [f"a{at}" for at in range(len(actions))]
        values, (*_, value_name) = _scan(paths[0], [*keys, "value"])
        policy, headers = _scan(paths[1], keys + chosen)
        horizon = values.select(pl.len()).collect().item() // result["states"]
        if len(periods := _periods(result["states"], horizon, focus)) < horizon:
            wanted = pl.col(keys[-1]).is_in(list(map(str, periods)))
            values, policy = values.filter(wanted), policy.filter(wanted)
        if is_random := "probability" in scan_table(paths[1], "").collect_schema():  # the likeliest action comes first
            policy = policy.unique(keys, keep="first", maintain_order=True)
        frame = values.join(policy, keys, "left", maintain_order="left").collect(engine="streaming")
        numbers = frame["value"].cast(pl.Float64).to_numpy()
        named = [frame[column].alias(name) for column, name in zip(keys + chosen, headers, strict=True)]
        frames = pl.DataFrame(named[: len(keys)]), pl.DataFrame(named[len(keys) :])
        return cls(*frames, numbers, value_name.replace("_", " "), kind, is_random)


def _periods(states: int, horizon: int, focus: Focus) -> range:
    """The first, and evenly spaced others; among them any that the reader asks for."""
    every = min(math.ceil(states * horizon / _MOST_ROWS), max(horizon // 4, 1))
    asked = written(focus.at.get("period", ""))
    if every > 1 and asked.isdecimal() and 0 < int(asked) < horizon:
        return range(0, int(asked) + 1, int(asked))
    return range(0, horizon, every)


def _scan(path: Path, columns: list[str]) -> tuple[pl.LazyFrame, list[str]]:
    """The first columns of a file, as text and under these names; and their own names."""
    rows = scan_table(path, "solve again, into another folder")
    headers = rows.collect_schema().names()[: len(columns)]
    return rows.select(pl.nth(index).alias(name) for index, name in enumerate(columns)), headers
