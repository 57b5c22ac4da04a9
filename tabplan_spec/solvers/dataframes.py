"""Tidy Polars tables, with a column for each variable."""

from collections.abc import Mapping

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tabplan_spec.core.forking import require_polars
from tabplan_spec.core.wording import folded
from tabplan_spec.mdp.tables import Names, Variable
from tabplan_spec.mdp.tables.names import written
from tabplan_spec.solvers.flat_answer import FlatAnswer

Column = NDArray[np.generic] | pl.Series | None


def state_frame(flat: FlatAnswer, value: str | None, *, actions: bool = True) -> pl.DataFrame:
    """A row for each state: the action chosen there, which is null if it is terminal, and its `value`."""
    keys, chosen = columns(flat.states), pl.Series(flat.chosen).replace(-1, None)
    figures: dict[str, Column] = {} if value is None else {value: flat.values, "gain": flat.gains}
    if actions:
        keys += [column.gather(pl.Series(flat.action).gather(chosen)) for column in columns(flat.actions)]
        figures["count"] = None if flat.counts is None else pl.Series(flat.counts).gather(chosen)
    return tidy(keys, figures)


def pair_frame(flat: FlatAnswer, value: str) -> pl.DataFrame:
    """A row for each action in each state."""
    keys = _pair_columns(flat, slice(None))
    choice: dict[str, Column] = {"chosen": flat.is_chosen, "probability": flat.probability}
    return tidy(keys, {value: flat.action_values, "loss": flat.losses, **choice, "count": flat.counts})


def policy_frame(flat: FlatAnswer) -> pl.DataFrame:
    """A row for each action that the policy takes in each state, the likeliest first, as `evaluate` reads a policy."""
    if flat.probability is None:
        return state_frame(flat, None).filter(flat.chosen >= 0)
    taken = np.flatnonzero(flat.probability)
    taken = taken[np.lexsort((-flat.probability[taken], flat.state_of_pair[taken]))]
    counts = None if flat.counts is None else flat.counts[taken]
    return tidy(_pair_columns(flat, taken), {"probability": flat.probability[taken], "count": counts})


def _pair_columns(flat: FlatAnswer, pairs: NDArray[np.intp] | slice) -> list[pl.Series]:
    states = [column.gather(flat.state_of_pair[pairs]) for column in columns(flat.states)]
    return states + [column.gather(flat.action[pairs]) for column in columns(flat.actions)]


def tidy(keys: list[pl.Series], figures: Mapping[str, Column]) -> pl.DataFrame:
    """Variables keep their names: a later column that would share one gets an underscore after its own."""
    taken: set[str] = set()
    named = [*keys, *(pl.Series(name, column) for name, column in figures.items() if column is not None)]
    for index, column in enumerate(named):
        name = column.name
        while name in taken or (index >= len(keys) and folded(name) in map(folded, taken)):
            name += "_" if not name.endswith("_") else "2"
        taken.add(name)
        named[index] = column.alias(name)
    return pl.DataFrame(named)


def columns(names: Names) -> list[pl.Series]:
    """A column for each variable. A vector is written as in a name: `[0,3,1]`."""
    require_polars()
    found = []
    for variable, part in names.space.columns:
        items = [_decoded(variable, codes) for codes in names.codes[:, part].T]
        if variable.size is None:
            found.append(items[0].alias(variable.name))
        else:
            inside = pl.concat_str(items, separator=",") if items else pl.repeat("", len(names))
            found.append(pl.select("[" + inside + "]").to_series().alias(variable.name))
    return found


def _decoded(variable: Variable, codes: NDArray[np.int64]) -> pl.Series:
    if variable.labels is None:
        return pl.Series(codes)
    kinds = set(map(type, variable.labels))
    if kinds <= {int, float}:
        return pl.Series(np.array(variable.labels)).gather(codes)
    is_plain = kinds in ({bool}, {str})
    return pl.Series(list(variable.labels if is_plain else map(written, variable.labels))).gather(codes)
