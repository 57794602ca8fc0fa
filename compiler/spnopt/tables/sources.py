"""Open a CSV file, a DataFrame or an array as a Table."""

import csv
import io
import os
import re
from collections.abc import Collection, Generator, Iterable, Iterator
from contextlib import closing, contextmanager
from itertools import chain, islice
from typing import Any

import numpy as np

from padd.arrays import Ints
from spnopt._support.files import PathLike
from spnopt._support.formatting import format_count
from spnopt.circuit import Variables
from spnopt.errors import BudgetError, FormatError, QueryError
from spnopt.tables.digit_grouping import detect_digit_grouping
from spnopt.tables.layout import find_layout, find_modal_width
from spnopt.tables.reader import CellReader
from spnopt.tables.table import CsvDialect, Row, Table, match_columns
from spnopt.text import open_bytes, prefix_errors

MAX_LINE_LENGTH = 2**24  # in characters; bounds the memory used for a file without line breaks

_DELIMITERS = ",;\t|"
_ARFF = re.compile(r"(?i)(\s|%.*+)*+@relation\s")
_PADDED_QUOTE = re.compile(r' +"')
_LOOKAHEAD_LINES = 200  # buffered to detect the delimiter, the titles and the header
_BLOCK_CELLS = 100_000  # bounds the cells of an array that exist as Python objects at one time


@contextmanager
def open_table(
    source: Any,
    variables: Variables | None = None,
    header: bool | None = None,
    skip_lines: Collection[int] = (),
    name: str | None = None,
) -> Iterator[Table]:
    """Open a path, a DataFrame, a 2-D array or a list of rows.

    Columns are matched to `variables` by name or, without a header, by index. `header` says
    whether a file has one; by default that is detected. The records that start on `skip_lines`
    are skipped. `name` replaces the path in error messages.
    """
    if not isinstance(source, str | os.PathLike):
        if skip_lines:
            raise QueryError("skip_lines applies to files: drop the rows from the table instead")
        yield _open_in_memory(source, variables)
        return
    name = name or str(source)
    with closing(_iter_lines(source, name)) as lines:
        yield _open_csv(name, lines, variables, header, frozenset(skip_lines))


def read_positions(source: Any, variables: Variables) -> Ints:
    """Return a table as a matrix of positions or MISSING, with a column for each variable."""
    with open_table(source, variables) as table:
        table.require_columns(variables.names)
        readers = [(CellReader(x), table.columns[x.name]) for x in variables]
        positions: list[int] = []
        for row in table:
            try:
                positions += [reader[row.cells[c]] for reader, c in readers]
            except QueryError as error:
                raise QueryError(f"{table.format_location(row)}: {error}") from None
    return np.array(positions, np.int64).reshape(-1, len(variables))


def _open_in_memory(source: Any, variables: Variables | None) -> Table:
    if hasattr(source, "iloc") and source.ndim == 2:
        name, header = "the DataFrame", [str(column) for column in source.columns]
    else:
        name, header = "the array", None
        source = source if isinstance(source, np.ndarray) else np.array(source, dtype=object)
        if source.ndim != 2:
            raise FormatError("expected a path, a DataFrame, or rows of equal length as the table")
    width = source.shape[1]
    rows = (Row(number, cells) for number, cells in enumerate(_iter_array_rows(source)))
    return Table(name, header, width, match_columns(name, header, width, variables), rows)


def _iter_array_rows(source: Any) -> Iterator[list[Any]]:
    block_size = _BLOCK_CELLS // (source.shape[1] + 1) + 1
    block: Any
    for start in range(0, len(source), block_size):
        if isinstance(source, np.ndarray):
            block = source[start : start + block_size]
            if block.dtype in ("M8[ns]", "m8[ns]"):  # `tolist` would return integers
                block = block.astype(f"{block.dtype.kind}8[us]")
        else:
            frame = source.iloc[start : start + block_size]
            block = np.where(frame.isna().to_numpy(), None, frame.astype(object).to_numpy())
        if block.dtype.kind == "f":  # NaN != NaN, so each one would miss the CellReader's cache
            block = np.where(np.isnan(block), None, block.astype(object))
        yield from block.tolist()


def _iter_lines(path: PathLike, name: str) -> Generator[str]:
    with prefix_errors(name), open_bytes(path) as stream:
        text = io.TextIOWrapper(stream, encoding="utf-8", newline="")
        try:
            while line := text.readline(MAX_LINE_LENGTH):
                if len(line) == MAX_LINE_LENGTH:
                    raise BudgetError(f"a line is longer than {MAX_LINE_LENGTH:,} characters")
                if "\0" in line:
                    raise UnicodeError
                yield line
        except UnicodeError:
            raise FormatError("this is not UTF-8 text: save it as CSV UTF-8") from None


def _open_csv(
    name: str,
    lines: Iterator[str],
    variables: Variables | None,
    has_header: bool | None,
    skip_lines: frozenset[int],
) -> Table:
    head = list(islice(lines, _LOOKAHEAD_LINES)) or [""]
    encoding = "utf-8-sig" if head[0].startswith("\ufeff") else "utf-8"
    newline = "\r\n" if head[0].endswith("\r\n") else "\n"
    head[0] = head[0].removeprefix("\ufeff")
    if _ARFF.match("".join(head)):
        raise FormatError(f"{name}: this is an ARFF file: save it as CSV")
    delimiter = max(_DELIMITERS, key=lambda candidate: _score_delimiter(candidate, head))
    all_records = _parse_records(name, chain(head, lines), delimiter)
    records = (row for row in all_records if row.number not in skip_lines)
    if not (lookahead := list(islice(records, _LOOKAHEAD_LINES))):
        raise FormatError(f"{name}: the table is empty")
    cells = [row.cells for row in lookahead]
    start, has_header, width = find_layout(cells, variables, has_header)
    if has_header is None:
        raise FormatError(
            f"{name}, line {lookahead[start].number}: this row may be a header or a record: pass "
            "--header or --no-header (in Python, header=True or False)"
        )
    header = cells[start][:width] if has_header else None
    columns = match_columns(name, header, width, variables)
    rows = (_fit_to_width(row, width) for row in chain(lookahead[start + has_header :], records))
    has_digit_grouping = detect_digit_grouping(chain.from_iterable(cells[start:]), delimiter)
    dialect = CsvDialect(delimiter, newline, encoding, cells[:start], has_digit_grouping)
    return Table(name, header, width, columns, rows, is_file=True, dialect=dialect)


def _score_delimiter(delimiter: str, lines: list[str]) -> tuple[int, int]:
    """Return how many rows `delimiter` splits into the modal width, and that width."""
    try:
        rows = [row for row in csv.reader(lines, delimiter=delimiter, skipinitialspace=True) if row]
    except csv.Error:
        return 0, 0
    width = find_modal_width(rows)
    return (sum(len(row) == width for row in rows), width) if width > 1 else (0, 0)


def _parse_records(name: str, lines: Iterable[str], delimiter: str) -> Iterator[Row]:
    line, number = "", 1
    reader = csv.reader(((line := text) for text in lines), delimiter=delimiter, strict=True)
    try:
        for cells in reader:
            if ' "' in line and reader.line_num == number and any(map(_PADDED_QUOTE.match, cells)):
                # Strip the padding from these rows only: the others are written back verbatim.
                cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
            if len(cells) > 1 or (cells and not cells[0].isspace()):
                yield Row(number, cells)
            number = reader.line_num + 1
    except csv.Error as error:
        raise FormatError(f"{name}, line {number}: {error}; check its quotation marks") from None


def _fit_to_width(row: Row, width: int) -> Row:
    if not any(map(str.strip, row.cells)):
        return Row(row.number, [""] * width, is_blank=True)
    cell_count = len(row.cells)
    if cell_count == width:
        return row
    if cell_count > width and not "".join(row.cells[width:]).strip():
        return Row(row.number, row.cells[:width])
    return row._replace(error=f"{format_count(cell_count, 'cell')} in a table of {width} columns")
