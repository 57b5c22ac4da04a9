"""`kind: table` with its rows written in the spec."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from tabplan_spec.tables.rows import Rows, from_named_rows
from tabplan_spec.tables.table import Table

if TYPE_CHECKING:
    from tabplan_spec.spec import Spec
    from tabplan_spec.spec.mdps import Row, TableMdp


def inline_table(spec: Spec, mdp: TableMdp, written: list[Row]) -> Table:
    """States and actions are numbered in the order in which they first have a row."""
    place = spec.place / "mdp"
    states: dict[str, int] = {}
    actions: dict[str, int] = {}
    rows = Rows(
        state=np.array([states.setdefault(row.state, len(states)) for row in written]),
        action=np.array([actions.setdefault(row.action, len(actions)) for row in written]),
        next_state=np.array([states.setdefault(row.to, len(states)) for row in written]),
        probability=np.array([row.p for row in written]),
        reward=np.array([(row.reward or 0.0) - (row.cost or 0.0) for row in written]),
        place=place / "transitions",
    )
    spec.limits.check("states", len(states), place)
    spec.limits.check("outcomes", len(written), place)
    return from_named_rows(
        rows,
        list(states),
        list(actions),
        mdp.start,
        mdp.terminal,
        place=place,
        discount=spec.discount,
        horizon=mdp.horizon,
        must_end=mdp.must_end,
        costs=any(row.cost is not None for row in written),
    )
