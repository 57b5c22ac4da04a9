"""The rows of a sheet, read as names, numbers or flags, with a place for every cell."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tabplan_spec.core.problems import Key, Place, Position, Span, SpecError, did_you_mean
from tabplan_spec.core.spreadsheet.escaping import unescaped
from tabplan_spec.core.textfile import TextFile
from tabplan_spec.core.wording import folded

TOTAL = r"(?i)^\W*((grand|sub)[ -]?)?(total[se]?|totaal|sum|summe|somme|suma|gesamt(summe|ergebnis)?)\W*$"
"""What a row of totals is called."""
AMBIGUOUS = r"^[+\-−]?[1-9][0-9]{{0,2}}[{marks}][0-9]{{3}}$"
"""A number in which one of the `marks` may set off either thousands or decimals."""
CURRENCIES = "$€£¥₹"
_TRUE, _FALSE = ("true", "t", "yes", "y", "1", "1.0"), ("false", "f", "no", "n", "0", "0.0")
_FLAGS = dict.fromkeys(_TRUE, True) | dict.fromkeys(_FALSE, False)


@dataclass(frozen=True, eq=False)
class Sheet:
    """A table from a file. Columns are asked for by name, in any letter case."""

    frame: pl.DataFrame
    """A column for each header, as written. Empty cells are null; empty rows are gone."""
    file: TextFile
    header_line: int | None = None
    lines: pl.Series | None = None
    """The line of each row. Without lines (Parquet), a row's number stands for its line."""
    separator: str = ","

    def __len__(self) -> int:
        return self.frame.height

    @cached_property
    def headers(self) -> list[str]:
        return self.frame.columns

    @property
    def place(self) -> Place:
        """The header. `place / row` is a row, counted from 0, and `place / row / column` a cell."""
        return Place(self)

    def locate(self, path: tuple[Key, ...], span: Span | None, on_key: bool) -> Position:
        if not path or not isinstance(path[0], int):
            return self.file.position(self.header_line)
        position = self.file.position(path[0] + 1 if self.lines is None else self.lines[path[0]])
        if len(path) < 2 or not self.has(str(path[1])) or not position.excerpt:
            return position
        start, cell = 0, ""
        for header in self.headers[: self.headers.index(self.header(str(path[1]))) + 1]:
            after, cell = start + len(cell), self.frame[header][path[0]] or ""
            start = max(position.excerpt.find(cell, after), 0)
        return replace(position, column=start + 1, length=max(len(cell), 1))

    def require_rows(self) -> None:
        if not len(self):
            raise self.place.error("empty-file", "there are no rows under the header")

    def has(self, column: str) -> bool:
        return column in self.headers or folded(column) in map(folded, self.headers)

    def header(self, column: str) -> str:
        """A column's name as it is written in the file."""
        found = [column] if column in self.headers else [h for h in self.headers if folded(h) == folded(column)]
        if len(found) > 1:
            raise self.place.error("duplicate-column", f"two columns are called `{column}`", "rename one")
        if not found:
            known = "the columns are " + ", ".join(f"`{header}`" for header in self.headers[:20])
            hint = did_you_mean(column, self.headers, known)
            raise self.place.error("missing-column", f"there is no column `{column}`", hint)
        return found[0]

    def names(self, column: str, *, required: bool = True) -> pl.Series:
        """Text exactly as it was written: `NA` and `007` stay so. Empty cells are errors if `required`, else null."""
        cells = self._cells(column, required)
        return unescaped(cells) if self.lines is not None else cells

    def numbers(self, column: str, default: float | None = None) -> NDArray[np.float64]:
        """Finite numbers. With a `default`, cells may be empty and the column may be left out."""
        if default is not None and not self.has(column):
            return np.full(len(self), default, np.float64)
        cells = self.frame[self.header(column)]
        if cells.dtype.is_numeric() and not cells.has_nulls():
            numbers = cells.cast(pl.Float64)
        else:
            cells = self._cells(column, default is None)
            numbers = cells.cast(pl.Float64, strict=False)
            if numbers.null_count() > cells.null_count() or self.separator == ";":
                cells = without_currency(cells)
                self._refuse_ambiguous_marks(cells)
                numbers = self.parsed(cells)
        if (row := _first(cells.is_not_null() & ~numbers.is_finite().fill_null(False))) is not None:
            hint = "write it as 0.25, 1/4 or 25%, with no unit"
            raise self._error(row, column, "not-a-number", f"`{cells[row]}` is not a finite number", hint)
        return numbers.fill_null(default or 0.0).to_numpy(writable=True)

    def amounts(self, column: str) -> NDArray[np.float64]:
        """Rewards or costs. An empty cell is 0 only in a column that has some amounts and never writes 0 itself."""
        amounts, is_empty = self.numbers(column, 0.0), self.frame[self.header(column)].is_null()
        if (row := _first(is_empty)) is not None and (is_empty.all() or (amounts[~is_empty.to_numpy()] == 0).any()):
            why = "as is the whole column" if is_empty.all() else "though other rows write their zeros"
            raise self._error(row, column, "empty-cell", f"the cell is empty, {why}", "fill it in, with 0 if it is 0")
        return amounts

    def flags(self, column: str) -> NDArray[np.bool_]:
        """True or false; an empty cell is false."""
        cells = self._cells(column, False)
        flags = cells.fill_null("0").str.to_lowercase().replace_strict(_FLAGS, default=None, return_dtype=pl.Boolean)
        if (row := _first(flags.is_null())) is not None:
            hint = "write true or false, yes or no, 1 or 0"
            raise self._error(row, column, "not-a-flag", f"`{cells[row]}` is neither true nor false", hint)
        return flags.to_numpy(writable=True)

    def is_called_total(self, row: int) -> bool:
        return any(cell.dtype == pl.String and cell.str.contains(TOTAL).any() for cell in self.frame[row])

    def totals_error(self, row: int) -> SpecError:
        hint = "delete the row; if it is data like the others, give it a label that says so"
        return (self.place / row).error("totals-row", "this row looks like a total or a mean of other rows", hint)

    def _cells(self, column: str, required: bool) -> pl.Series:
        cells = self.frame[self.header(column)].cast(pl.String)
        if required and (row := _first(cells.is_null())) is not None:
            if self.is_called_total(row):
                raise self.totals_error(row)
            raise self._error(row, column, "empty-cell", "the cell is empty", "fill it in, or delete the row")
        return cells

    def parsed(self, cells: pl.Series) -> pl.Series:
        """Numbers in any of the usual spellings; null for anything else."""
        numbers = cells.cast(pl.Float64, strict=False)
        if numbers.null_count() == cells.null_count():
            return numbers
        text = pl.first().str.replace("−", "-").str.replace_all(r"([0-9])[\s'’]([0-9]{3})", "${1}${2}")
        plain = (
            pl.when(text.str.contains(r"^[+-]?[1-9][0-9]{0,2}((,[0-9]{3})+\.[0-9]*|(,[0-9]{3}){2,})$"))
            .then(text.str.replace_all(",", ""))
            .when(text.str.contains(r"^[+-]?[1-9][0-9]{0,2}((\.[0-9]{3})+,[0-9]*|(\.[0-9]{3}){2,})$"))
            .then(text.str.replace_all(".", "", literal=True))
            .otherwise(text)
            .str.replace(",", ".")
        )
        rows = numbers.is_null().arg_true()
        respelt = cells.gather(rows).to_frame().select(plain).select(fraction(pl.first().str.replace(r"\s*%$", "/100")))
        return numbers.scatter(rows, respelt.to_series())

    def _refuse_ambiguous_marks(self, cells: pl.Series) -> None:
        """`1,234` is about one or about a thousand. It is a decimal only where the file writes decimals so."""
        for mark, other in (".,", ",."):
            ambiguous = cells.str.contains(AMBIGUOUS.format(marks=mark))
            if (row := _first(ambiguous)) is None:
                continue
            plain = cells.filter(~ambiguous)
            is_usual = (mark == ",") == (self.separator == ";")
            is_decimal = is_usual or _has_decimals(plain, mark) or (mark == "." and self._decimal_marks == {"."})
            if _has_decimals(plain, other) or not is_decimal:
                cell = cells[row]
                hint = f"write {cell.replace(mark, '')} for thousands, or {cell}0 for a decimal"
                raise self._error(row, cells.name, "ambiguous-number", f"`{cell}` can be read in two ways", hint)

    @cached_property
    def _decimal_marks(self) -> set[str]:
        return {mark for mark in ".," if any(_has_decimals(column, mark) for column in self.frame)}

    def _error(self, row: int, column: str, code: str, message: str, hint: str) -> SpecError:
        return (self.place / row / column).error(code, f"in column `{self.header(column)}`, {message}", hint)


def fraction(text: pl.Expr) -> pl.Expr:
    """A number written as `0.25` or `1/4`; null for anything else."""
    parts = text.str.splitn("/", 2).struct
    above, below = parts[0].str.strip_chars(), parts[1].str.strip_chars().fill_null("1")
    return above.cast(pl.Float64, strict=False) / below.cast(pl.Float64, strict=False)


def without_currency(cells: pl.Series) -> pl.Series:
    """A spreadsheet saves money as it shows it: `-$5` or `5 €`. With two currencies in a column, both signs stay."""
    if not cells.str.contains_any(list(CURRENCIES)).any():
        return cells
    sign, *others = (sign for sign in CURRENCIES if cells.str.contains(sign, literal=True).any())
    return cells if others else cells.str.replace(rf"^([+\-−]?)[{sign}]\s*|\s*[{sign}]$", "${1}")


def _has_decimals(cells: pl.Series, mark: str) -> bool:
    """Whether some cell has `mark` where it cannot be setting thousands apart."""
    pattern = rf"^[+\-−]?(0?[{mark}][0-9]+|[0-9.,]*[{mark}]([0-9]{{1,2}}|[0-9]{{4,}}))$"
    return cells.dtype == pl.String and cells.str.contains(pattern).any()


def _first(wrong: pl.Series) -> int | None:
    rows = wrong.arg_true()
    return int(rows[0]) if len(rows) else None


def numbered(names: pl.Series) -> tuple[NDArray[np.uint32], pl.Series]:
    """An index for each name, and the different names in the order in which they first appear."""
    rows = names.to_frame("name").with_row_index()
    first = rows.select(pl.col("index").first().over("name")).to_series().to_numpy()
    is_first = first == np.arange(len(first))
    return (np.cumsum(is_first, dtype=np.uint32) - np.uint32(1))[first], names.filter(is_first)
