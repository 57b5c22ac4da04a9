"""Tables as spreadsheets save them: the one reader and the one writer. Importing this imports Polars."""

from tabplan_spec.core.spreadsheet.columns import Columns, column_lists
from tabplan_spec.core.spreadsheet.escaping import write_sheet
from tabplan_spec.core.spreadsheet.matrix import matrix_rows
from tabplan_spec.core.spreadsheet.reading import read_parquet, read_sheet
from tabplan_spec.core.spreadsheet.sheet import Sheet

__all__ = ["Columns", "Sheet", "column_lists", "matrix_rows", "read_parquet", "read_sheet", "write_sheet"]
