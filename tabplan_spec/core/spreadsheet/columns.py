"""Whole columns of a sheet as lists, and the rows that must not be among them.

A call of Polars costs far more than a cell does, so the cells of all the columns are looked at together.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from tabplan_spec.core.arrays import Floats, Mask
from tabplan_spec.core.spreadsheet.escaping import unescaped
from tabplan_spec.core.spreadsheet.sheet import AMBIGUOUS, CURRENCIES, TOTAL, Sheet, without_currency

_SUMMARY = r"(?i)\b((sub)?totals?|sum|all|overall|average|avg|mean)\b"


class Columns:
    """Some columns of a sheet, end to end. Each array has a row for each column."""

    def __init__(self, sheet: Sheet, headers: Sequence[str]) -> None:
        self.sheet, self.headers = sheet, headers
        columns = [sheet.frame.get_column(header) for header in headers]
        self.written = self.cells = pl.concat(columns, rechunk=True)
        self.is_filled = self._where(self.written.is_not_null())
        has_money = np.asarray(self._where(self.written.str.contains_any(list(CURRENCIES))).any(axis=1))
        if has_money.any():
            plain = (without_currency(each) if has_money[index] else each for index, each in enumerate(columns))
            self.cells = pl.concat(plain, rechunk=True)
        self.parsed = sheet.parsed(self.cells)

    @cached_property
    def amounts(self) -> Floats:
        """Unchecked; nan where a cell is empty or is no number."""
        return self.parsed.to_numpy().reshape(self.is_filled.shape)

    def matching(self, pattern: str) -> Mask:
        return self._where(self.cells.str.contains(pattern))

    def numbers(self, index: int, length: int) -> Floats:
        """The first cells of one column, with 0 for an empty one."""
        if self._is_doubtful[index]:
            return self.sheet.numbers(self.headers[index], 0.0)[:length]
        return np.where(self.is_filled[index, :length], self.amounts[index, :length], 0.0)

    def lists(self) -> dict[str, list[Any]]:
        """Each as a list of numbers, of booleans or of text. It may end before the other columns do."""
        lengths, lowered = self.is_filled.sum(axis=1), self.cells.str.to_lowercase()
        is_true = self._where(lowered == "true")
        are_flags = (is_true | self._where(lowered == "false")).sum(axis=1) == lengths
        # One typing mistake among numbers is an error, not a reason to make them all text. Codes such as 007 are text.
        are_names = 2 * self.matching(r"^[+\-−]?[.,]?[0-9][0-9.,/%eE+\-\s'’]*$").sum(axis=1) <= lengths
        are_names |= self.matching(r"^[0-9]+-[0-9]|^[0-9]+[./][0-9]{1,2}[./][0-9]+$").sum(axis=1) == lengths  # dates
        are_names |= self.matching(r"^0[0-9]+$").any(axis=1)
        names, lists = unescaped(self.written), {}
        for index, (header, length) in enumerate(zip(self.headers, lengths.tolist(), strict=True)):
            if not self.is_filled[index, :length].all():
                self.sheet.names(header)  # refuses the first empty cell
            if are_flags[index]:
                lists[header] = is_true[index, :length].tolist()
            elif are_names[index]:
                lists[header] = names.slice(index * len(self.sheet), length).to_list()
            else:
                numbers = self.numbers(index, length)
                is_whole = (numbers == np.round(numbers)).all() and (np.abs(numbers) <= 2**53).all()
                lists[header] = (numbers.astype(np.int64) if is_whole else numbers).tolist()
        return lists

    @cached_property
    def _is_doubtful(self) -> Mask:
        """The columns that `Sheet.numbers` might refuse."""
        is_respelt = self.is_filled & self._where(self.written.cast(pl.Float64, strict=False).is_null())
        has_marks = is_respelt.any(axis=1) | (self.sheet.separator == ";")
        is_ambiguous = has_marks & self.matching(AMBIGUOUS.format(marks=".,")).any(axis=1)
        return np.asarray(is_ambiguous | (self.is_filled & ~np.isfinite(self.amounts)).any(axis=1))

    def _where(self, truths: pl.Series) -> Mask:
        return truths.fill_null(False).to_numpy().reshape(len(self.headers), len(self.sheet))


def column_lists(sheet: Sheet) -> dict[str, list[Any]]:
    """A list for each column. No key or sum would show that a row is missing or is one too many, so it is checked."""
    sheet.require_rows()
    _check_gaps(sheet)
    columns = Columns(sheet, sheet.headers)
    if (row := _totals_row(columns)) is not None:
        raise sheet.totals_error(row)
    return columns.lists()


def _check_gaps(sheet: Sheet) -> None:
    """With one column, an empty row may be a missing value, and to skip it would move every later one up."""
    if len(sheet.headers) > 1 or sheet.lines is None or len(sheet) < 2:
        return
    ends = (sheet.lines + sheet.frame.to_series().str.count_matches("\n").fill_null(0)).to_numpy()
    above = np.append(sheet.header_line or 0, ends[:-1])
    gaps = sheet.lines.to_numpy() - above - 1
    is_double_spaced = (gaps == 1).all()  # as Python's csv module often writes on Windows
    if gaps.any() and not is_double_spaced:
        message = f"in column `{sheet.headers[0]}`, an empty row leaves a gap, which may be a missing value"
        raise sheet.file.at(above[gaps.nonzero()[0][0]] + 1).error("empty-cell", message, "fill it in, or delete it")


def _totals_row(columns: Columns) -> int | None:
    """A row that is called a total, or whose numbers show that it is one."""
    sheet, amounts = columns.sheet, columns.amounts.T
    if len(sheet) < 2:
        return None
    texts = columns.written.set(columns.parsed.is_not_null(), None)
    first_text = texts.is_not_null().to_numpy().reshape(-1, len(sheet)).argmax(axis=0)
    label = texts.gather(first_text * len(sheet) + np.arange(len(sheet)))
    if len(called := label.str.contains(TOTAL).arg_true()):
        return int(called[0])
    for row in label.str.contains(_SUMMARY).arg_true().tail(10):
        others = amounts[:row] if row else amounts[1:]
        counts = np.isfinite(others).sum(axis=0)
        total = np.nansum(others, axis=0)
        is_summary = _is_about(amounts[row], total) | _is_about(amounts[row], total / np.maximum(counts, 1))
        if (is_summary & (counts > 1)).any() and row in (0, *range(len(sheet) - 3, len(sheet))):
            return int(row)
    return len(sheet) - 1 if label[-1] is None and _is_bare_total(sheet, amounts) else None


def _is_bare_total(sheet: Sheet, amounts: np.ndarray) -> bool:
    """Whether the last row, which has no label, holds the sums of those above it by more than coincidence."""
    last, above = amounts[-1], amounts[:-1]
    is_filled, terms = np.isfinite(last), np.count_nonzero(np.nan_to_num(above), axis=0)
    is_sum = _is_about(last, np.nansum(above, axis=0)) & (terms > 1)
    if any(column[-1] is None and column.null_count() == 1 for column in sheet.frame):
        return bool(is_sum.any())
    # Rising numbers such as 1, 2, 3, 6, and shares of which the last is half, add up so by themselves.
    is_coincidence = (np.diff(above, axis=0) >= 0).all(axis=0) | np.isin(last, (0, 0.5, 50)) | (terms < 3)
    return bool(is_sum[is_filled].all() and (is_sum & ~is_coincidence).any())


def _is_about(shown: np.ndarray, exact: np.ndarray) -> np.ndarray:
    """A spreadsheet saves a sum as it shows it, which may be rounded."""
    roundings = [np.isclose(shown, exact.round(digits), rtol=1e-9, atol=0) for digits in (1, 2, 3, 12)]
    return np.asarray(np.any(roundings, axis=0))
