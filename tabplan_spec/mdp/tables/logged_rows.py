"""The rows that a table was estimated from, kept so that an answer can be tried on rows that it has not seen."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tabplan_spec.core.arrays import Floats, Indices, Mask
from tabplan_spec.mdp.tables.names import Names
from tabplan_spec.mdp.tables.transitions import Transitions


@dataclass(frozen=True, eq=False, kw_only=True)
class LoggedRows:
    """States are numbered as in the whole log, which may have more of them than the table has. The last is the sink."""

    rows: Transitions
    """Every logged transition but those out of terminal states."""
    pair: NDArray[np.intp]
    """[rows]. Pairs are in the order of their states, then of their actions."""
    episode: Indices | None
    """[rows], where a column says which belong together."""
    is_used: Mask
    """[rows]: whether the table was estimated from it."""
    states: Names
    start: Floats
    min_count: int
    rare_as_logged: bool
    """Pairs seen less than `min_count` times are in the table, and a policy must take them as often as the log does."""
