"""A sheet with labels across the top and down the side, and numbers between them."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from tabplan_spec.core.spreadsheet.columns import Columns
from tabplan_spec.core.spreadsheet.sheet import TOTAL, Sheet

_OWN_LABELS = "give each a label of its own: the first column labels the rows, and the first row labels the columns"


def matrix_rows(sheet: Sheet, normalise: bool) -> dict[Any, dict[Any, float]]:
    """Each row as a mapping by column. An empty cell is 0, unless the matrix writes its zeros elsewhere."""
    side, *headers = sheet.headers
    sheet.require_rows()
    top = replace(sheet, frame=pl.DataFrame({side: headers}), lines=pl.Series([sheet.header_line] * len(headers)))
    rows, columns = _labels(sheet, "row"), _labels(top, "column")
    cells = Columns(sheet, headers)
    numbers = np.column_stack([cells.numbers(index, len(sheet)) for index in range(len(headers))])
    is_empty = ~cells.is_filled.T
    if is_empty.any() and (numbers[~is_empty] == 0).any():
        row, column = np.argwhere(is_empty)[0].tolist()
        message = f"in column `{headers[column]}`, the cell is empty, though other cells write their zeros"
        raise (sheet.place / row).error("empty-cell", message, "fill it in, with 0 if it is 0")
    if normalise:
        totals = numbers.sum(axis=1, keepdims=True)
        for row in np.flatnonzero((numbers < 0).any(axis=1) | (totals[:, 0] == 0)).tolist():
            message = f"the row `{rows[row]}` cannot be scaled to probabilities"
            raise (sheet.place / row).error("bad-distribution", message, "it needs a number above 0, and none below")
        numbers /= totals
    return {label: dict(zip(columns, row, strict=True)) for label, row in zip(rows, numbers.tolist(), strict=True)}


def _labels(sheet: Sheet, what: str) -> list[Any]:
    """The first column: numbers if all are, and otherwise names, as `0`, `1` and `2+` are."""
    column = sheet.headers[0]
    names = sheet.names(column)
    for position in names.str.contains(TOTAL).arg_true():
        hint = f"delete the {what}; if it is data like the others, give it a label that says so"
        raise (sheet.place / position).error("totals-row", f"the {what} `{names[position]}` looks like a total", hint)
    labels = names.to_list() if sheet.parsed(names).has_nulls() else Columns(sheet, [column]).lists()[column]
    for position in (~pl.Series(labels).is_first_distinct()).arg_true():
        message = f"two {what}s are labelled `{names[position]}`"
        raise (sheet.place / position).error("duplicate-value", message, _OWN_LABELS)
    return labels
