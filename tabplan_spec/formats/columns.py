"""Between Polars columns of names and the indices that a table holds."""

from __future__ import annotations

from typing import IO

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tabplan_spec.formats.reshaping import rows_of
from tabplan_spec.tables import Table

MAY_MEAN_TERMINATED = ("terminated", "done", "terminal", "is_terminal", "ended")


def numbered(names: pl.Series) -> tuple[NDArray[np.uint32], pl.Series]:
    """An index for each name, and the different names in the order in which they first appear."""
    rows = names.to_frame("name").with_row_index()
    first = rows.select(pl.col("index").first().over("name")).to_series().to_numpy()
    is_first = first == np.arange(len(first))
    return (np.cumsum(is_first, dtype=np.uint32) - np.uint32(1))[first], names.filter(is_first)


def outcome_frame(table: Table) -> pl.DataFrame:
    """A row for each outcome, by index, with its reward or cost in the user's terms."""
    rows = rows_of(table)
    columns = rows.state, rows.action, rows.next_state, rows.probability, table.shown(rows.reward)
    return pl.DataFrame(dict(zip(("from", "action", "to", "p", "reward"), columns, strict=True)))


def write_lines(lines: pl.DataFrame, file: IO[bytes]) -> None:
    lines.write_csv(file, include_header=False, quote_style="never")
