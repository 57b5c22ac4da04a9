"""Finding the table in a CSV, workbook or Parquet file: its separator, its header, and the line of each row."""

import csv
import io
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

import polars as pl
import polars.selectors as cs

from tabplan_spec.core.limits import Limits
from tabplan_spec.core.problems import Place, SpecError
from tabplan_spec.core.spreadsheet.escaping import MISSING, NUMBER, unescaped
from tabplan_spec.core.spreadsheet.sheet import Sheet
from tabplan_spec.core.textfile import TextFile
from tabplan_spec.core.wording import folded

_LABEL_BOTH_SIDES = "put a label above each column, and one to the left of each row"
_HEAD_ROWS = 100
_HEAD_CHARACTERS = 100_000  # below the csv module's limit on one cell


@dataclass(frozen=True)
class _Row:
    separator: str
    line: int
    last_line: int
    cells: list[str]

    @property
    def filled(self) -> list[str]:
        return [cell for cell in self.cells if cell]

    @property
    def reach(self) -> int:
        """The number of cells up to the last that is filled."""
        return max(index for index, cell in enumerate(self.cells) if cell) + 1


def read_sheet(
    path: Path,
    expected: Sequence[str] = (),
    sheet: str | None = None,
    limits: Limits = Limits(),
    *,
    is_matrix: bool = False,
) -> Sheet:
    """Read every cell as text. The header is the row that holds most of the `expected` column names."""
    file = _text(path, sheet, limits)
    header = _find_column_labels(file) if is_matrix else _find_header(file, expected)
    _check_is_header(file, header, expected)
    names = unescaped(pl.Series(header.cells, dtype=pl.String)).to_list()
    width = max(index for index, name in enumerate(names) if name) + 1
    rows = pl.concat(_rows(file, header, width + 1))
    if len(too_long := rows.filter(pl.nth(width).is_not_null())):
        raise file.at(too_long["line"][0]).error(
            "too-many-cells",
            f"this row has more cells than the {width} that the header on line {header.line} names",
            f'put "quotes" round any name or number that holds {header.separator!r}',
        )
    seen = set()
    for name in filter(None, names):
        if name in seen:
            raise file.at(header.line).error("duplicate-column", f"two columns are called `{name}`", "rename one")
        seen.add(name)
    for index in range(width) if is_matrix else ():
        if not names[index] and rows.to_series(index).count():
            raise file.at(header.line).error("empty-cell", f"column {index + 1} has no label", "add one above it")
    frame = pl.DataFrame({name: rows.to_series(index) for index, name in enumerate(names) if name})
    return Sheet(frame, file, header.line, rows["line"], header.separator)


def _text(path: Path, sheet: str | None, limits: Limits) -> TextFile:
    if path.suffix.lower() in (".xlsx", ".xlsm"):
        from tabplan_spec.core.spreadsheet.workbook import workbook_text

        return workbook_text(path, sheet, limits)
    place = Place(TextFile(path))
    if sheet is not None:
        raise place.error("missing-sheet", f"there is no sheet `{sheet}`: only an .xlsx has sheets", "remove `sheet`")
    file = TextFile.in_any_encoding(path)
    if (nul := file.text.find("\0")) >= 0:
        place, hint = place / (file.text.count("\n", 0, nul) + 1), "save it as CSV in UTF-8, or as .xlsx"
        raise place.error("unreadable-file", "the file is not plain text: it holds a NUL character", hint)
    if file.text.startswith("```"):  # pasted from Markdown
        return TextFile(path, re.sub(r"(?m)^```\w*$", "", file.text))
    return file


def _check_is_header(file: TextFile, header: _Row, expected: Sequence[str]) -> None:
    """A row that lacks the expected names is data if it holds a number, or a cell that its column has again."""
    if not expected or set(map(folded, expected)) & set(map(folded, header.cells)):
        return
    below = [row.cells for row in _head(file, header.separator) if row.line > header.line]
    recurs = any(cell and cell == other for cells in below for cell, other in zip(header.cells, cells, strict=False))
    if recurs or any(re.match(NUMBER, cell.replace(",", ".")) for cell in header.filled):
        raise _no_header(file, header, expected)


def _no_header(file: TextFile, row: _Row, expected: Sequence[str]) -> SpecError:
    names = ", with names such as " + ", ".join(f"`{name}`" for name in expected[:5]) if expected else ""
    message = "there is no header: the columns have no names"
    return file.at(row.line).error("no-header", message, f"add a header above this row{names}")


def _find_header(file: TextFile, expected: Sequence[str]) -> _Row:
    heads = [_head(file, separator) for separator in "\t;,|"]
    if not any(heads):
        raise file.at(1).error("empty-file", "the file has no rows", "write a header that names the columns, then rows")
    wanted = set(map(folded, expected))
    best = max((row for head in heads for row in head), key=lambda row: len(wanted & set(map(folded, row.cells))))
    if len(wanted & set(map(folded, best.cells))) > 1:
        return best
    for head in heads:
        header = _widest(head)
        if header and len(header.cells) > 1 and _splits_rows(head, header):
            return header
    # One column, so that a comma in it is a decimal comma. Its header is the last line of text above any numbers.
    head = heads[1] or heads[0]
    first_number = next((index for index, row in enumerate(head) if _all_numbers(row)), None)
    if first_number == 0:
        raise _no_header(file, head[0], expected)
    if first_number is not None and all(map(_all_numbers, head[first_number:])):
        index = first_number - 1
        while index and head[index].line == head[index - 1].last_line + 1 and _is_failed_number(head[index]):
            index -= 1
        return head[index]
    has_title = len(head) > 2 and head[1].line > head[0].last_line + 1 and head[2].line == head[1].last_line + 1
    return head[has_title]


def _find_column_labels(file: TextFile) -> _Row:
    """The header of a matrix. Unlike other headers it may be all numbers, and its corner may be empty."""
    for head in (_head(file, separator) for separator in "\t;,|"):
        if 2 * sum(len(row.filled) > 1 for row in head) > len(head) or (head and len(head[-1].filled) > 1):
            width = max(max(len(row.filled) for row in head) - 1, 2)
            header = next(row for row in head if len(row.filled) >= width or _lacks_a_label(row, width))
            corner = min(row.cells.index(row.filled[0]) for row in head if row.line >= header.line)
            _check_corner(file, header, corner, [row for row in head if row.line > header.line])
            return replace(
                header,
                cells=[*header.cells[:corner], header.cells[corner] or "row labels", *header.cells[corner + 1 :]],
            )
    raise file.at(1).error("no-header", "the file does not hold a matrix", _LABEL_BOTH_SIDES)


def _lacks_a_label(row: _Row, width: int) -> bool:
    return not row.cells[0] and row.reach > width and len(row.filled) == width - 1 > 1


def _check_corner(file: TextFile, header: _Row, corner: int, below: list[_Row]) -> None:
    """Where labels are missing, the first numbers would be taken for them."""
    if not below or not header.cells[corner]:
        return
    if all(row.reach == header.reach + 1 for row in below):
        message = "the header has no cell above the rows' labels, so each row has one cell more"
        raise file.at(header.line).error("too-many-cells", message, f"begin this line with {header.separator!r}")
    has_both_sides = [row.filled[0] for row in below] == header.filled[1 : len(below) + 1]
    if _all_numbers(replace(header, cells=[header.cells[corner]])) and not has_both_sides:
        message = f"the corner holds the number `{header.cells[corner]}`, so labels seem to be missing"
        raise file.at(header.line).error("no-header", message, f"{_LABEL_BOTH_SIDES}; leave the corner empty")


def _head(file: TextFile, separator: str) -> list[_Row]:
    """The first rows that are not empty, as they would be with this separator."""
    reader = csv.reader(io.StringIO(file.text[:_HEAD_CHARACTERS], newline=""), delimiter=separator)
    rows, line = [], 1
    for cells in islice(reader, _HEAD_ROWS):
        rows.append(_Row(separator, line, reader.line_num, [cell.strip() for cell in cells]))
        line = reader.line_num + 1
    return [row for row in rows if row.filled]


def _widest(head: list[_Row]) -> _Row | None:
    """The first row that fills as many cells as most rows do, which a title does not. Numbers are no header."""
    if not head:
        return None
    usual = sorted(len(row.filled) for row in head)[len(head) // 2]
    has_index = all(len(row.cells) > 1 and row.cells[0].isdigit() for row in head[1:]) and not head[0].cells[0]
    least = min(max(usual, 2), max(len(row.filled) for row in head)) - has_index
    header = next(row for row in head if len(row.filled) >= least)
    return None if _all_numbers(header) else header


def _splits_rows(head: list[_Row], header: _Row) -> bool:
    below = [row for row in head if row.line > header.line]
    return any(len(row.cells) > 1 for row in below) if below else header is head[0]


def _all_numbers(row: _Row) -> bool:
    return all(re.match(NUMBER, re.sub(r"[,%/]", "", cell)) for cell in row.filled)


def _is_failed_number(row: _Row) -> bool:
    """A cell such as `NaN`, `#DIV/0!` or `about 3`, which is a faulty first value and no header."""
    cell = row.filled[0]
    return cell.lower() in (*MISSING, "inf", "-inf") or bool(re.search(r"^#[A-Z/0]+[!?]$|\b\d", cell))


def _rows(file: TextFile, header: _Row, width: int) -> Iterator[pl.DataFrame]:
    """For each chunk of the file, the rows that are not empty, each with its `line`."""
    line = header.last_line + 1
    for text in _whole_rows(file.chunks(header.last_line)):
        breaks = pl.sum_horizontal(pl.all().str.count_matches("\n", literal=True)) if '"' in text else pl.lit(0)
        yield (
            _cells(text, header.separator, width, file, line)
            .with_columns(pl.all().str.strip_chars().replace("", None), line=breaks.cast(pl.Int64) + 1)
            .with_columns(line=pl.col("line").cum_sum() - pl.col("line") + line)
            .filter(pl.any_horizontal(pl.exclude("line").is_not_null()))
        )
        line += text.count("\n")


def _whole_rows(chunks: Iterable[str]) -> Iterator[str]:
    """The chunks, joined wherever one ends inside quotes."""
    held: list[str] = []
    quotes = 0
    for chunk in chunks:
        if held and quotes % 2 == 0:
            yield "".join(held)
            held = []
        held.append(chunk)
        quotes += chunk.count('"')
    yield "".join(held)


def _cells(text: str, separator: str, width: int, file: TextFile, line: int) -> pl.DataFrame:
    # A header of our own sets the width, and keeps Polars from taking text for an archive.
    top = separator.join(map(str, range(width)))
    try:
        return pl.read_csv(
            f"{top}\n{text}".encode(), separator=separator, infer_schema=False, truncate_ragged_lines=True
        )
    except pl.exceptions.ComputeError:
        cell = rf'(?:"(?:[^"]++|"")*+"|[^"\n{separator}]*+)'
        sound = re.match(rf"(?:{cell}(?:[{separator}]|\r?\n))*+", text)
        raise file.at(line + text.count("\n", 0, sound.end() if sound else 0)).error(
            "stray-quote",
            "a quotation mark is never closed, or stands in the middle of a cell",
            'put quotes round the whole cell and double those inside it: "5"" pipe"',
        ) from None


def read_parquet(path: Path, wanted: list[str], limits: Limits) -> Sheet:
    """The `wanted` columns keep their types; the others are not read, and only their names are kept."""
    file, names = TextFile(path), set(map(folded, wanted))
    try:
        with path.open("rb") as data, _any_time_zone():
            rows = pl.scan_parquet(data)
            limits.check("outcomes", rows.select(pl.len()).collect().item(), Place(file))
            headers = rows.collect_schema().names()
            frame = rows.with_columns(pl.lit(None).alias(h) for h in headers if folded(h) not in names).collect()
    except (OSError, pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise Place(file).error("unreadable-file", f"the file cannot be read as Parquet: {error}") from None
    for header, kind in frame.schema.items():
        if kind.is_nested() or kind in (pl.Binary, pl.Duration, pl.Object):
            raise Place(file).error("wrong-type", f"the column `{header}` holds {kind}", "save it as text or numbers")
    # pandas marks a missing value with NaN, or with empty text.
    return Sheet(frame.with_columns(cs.float().fill_nan(None), cs.string().replace("", None)), file)


@contextmanager
def _any_time_zone() -> Iterator[None]:
    """Polars gives up on a file with a zone such as +05:30, even in a column that is not read, unless this is set."""
    switch = "POLARS_IGNORE_TIMEZONE_PARSE_ERROR"
    was_set = switch in os.environ
    os.environ.setdefault(switch, "1")
    try:
        yield
    finally:
        if not was_set:
            os.environ.pop(switch, None)
