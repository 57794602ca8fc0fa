"""Streaming readers for CSV files, DataFrames and arrays."""

from spnopt.tables.cells import escape_cell
from spnopt.tables.markers import MISSING
from spnopt.tables.reader import CellReader
from spnopt.tables.sources import open_table, read_positions
from spnopt.tables.table import Row, Table

__all__ = ["MISSING", "CellReader", "Row", "Table", "escape_cell", "open_table", "read_positions"]
