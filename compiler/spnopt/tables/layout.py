"""Find where the table starts among a file's first rows, and whether it has a header."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from spnopt.circuit import Variables
from spnopt.tables.cells import is_numeric
from spnopt.tables.header import detect_header
from spnopt.tables.markers import is_marker
from spnopt.tables.reader import CellReader
from spnopt.tables.table import NameMatcher, is_range_header

type RawRows = list[list[str]]  # a file's first rows, excluding blank lines


class TableLayout(NamedTuple):
    start: int  # the index of the first row after the titles
    has_header: bool | None  # None if that row may be either a header or a record
    width: int


def find_modal_width(rows: RawRows) -> int:
    """Return the most frequent row length. One-cell rows, which may be titles, count half."""
    counts = Counter(map(len, rows))
    return max(counts, key=lambda width: (counts[width] * min(width, 2), width), default=0)


def find_layout(rows: RawRows, variables: Variables | None, has_header: bool | None) -> TableLayout:
    # Trailing delimiters on every line do not add a column.
    used_width = max((c + 1 for row in rows for c in _list_filled_columns(row)), default=0)
    rows = [row[: max(used_width, 1 if variables is None else len(variables))] for row in rows]
    width = find_modal_width(rows)
    if variables is None:
        start, has_header = _infer_start(rows, width, has_header)
    elif has_header is not False and (index := _find_header_by_names(rows, variables)) is not None:
        start, has_header = index, True
    else:
        readers = [CellReader(x) for x in variables] if len(variables) == width else []
        start, has_header = _infer_start_by_domains(rows, width, has_header, readers)
    return TableLayout(start, has_header, len(rows[start]) if has_header else width)


def _infer_start(rows: RawRows, width: int, has_header: bool | None) -> tuple[int, bool | None]:
    """Skip only rows that cannot be records: those above a header, and one-cell lines."""
    start = _skip_titles(rows, width)
    while has_header is not False and _is_group_header(rows, start):
        start += 1
    if has_header is None:
        has_header = detect_header(rows[start], rows[start + 1 :])
    return _skip_one_cell_lines(rows, start) if has_header is False else start, has_header


def _infer_start_by_domains(
    rows: RawRows, width: int, has_header: bool | None, readers: list[CellReader]
) -> tuple[int, bool]:
    start = _skip_titles(rows, width, readers)
    if has_header is None:
        filled = _list_filled_columns(rows[start])
        if len(filled) > 2 and is_range_header(rows[start]):
            has_header = _is_out_of_domain(rows, start, filled[-1], readers)
        else:
            has_header = 2 * sum(_is_heading(rows, start, c, readers) for c in filled) > len(filled)
    # Without a header, only a blank row below it tells a padded title from an invalid record.
    is_filled = [any(map(str.strip, row)) for row in rows[:start]]
    has_blank_below_title = any(is_filled) and not is_filled[-1]
    if not has_header and not has_blank_below_title:
        start = _skip_one_cell_lines(rows, start)
    return start, has_header


def _list_filled_columns(row: list[str]) -> list[int]:
    return [c for c, cell in enumerate(row) if cell.strip()]


def _skip_one_cell_lines(rows: RawRows, end: int) -> int:
    return next(r for r, row in enumerate(rows) if r == end or len(row) > 1)


def _find_header_by_names(rows: RawRows, variables: Variables) -> int | None:
    """Return the index of the first row with the maximum number of variable names, if any."""
    match_name = NameMatcher(variables)
    names = {cell: match_name(cell) for cell in {cell for row in rows for cell in row}}
    counts = [len({names[cell] for cell in row} - {None}) for row in rows]
    best = counts.index(max(counts))
    # In a table without a header, a label may equal the name of another variable.
    is_record = counts[best] < len(variables) == len(rows[best]) and all(
        CellReader(x).accepts(cell) for x, cell in zip(variables, rows[best], strict=True)
    )
    return best if counts[best] and not is_record else None


def _is_heading(rows: RawRows, r: int, c: int, readers: Sequence[CellReader] = ()) -> bool:
    cell = rows[r][c]
    return not (is_marker(cell) or is_numeric(cell)) and _is_out_of_domain(rows, r, c, readers)


def _is_out_of_domain(rows: RawRows, r: int, c: int, readers: Sequence[CellReader]) -> bool:
    """Return whether column c's reader rejects the cell or, with no reader, no later row has it."""
    if c < len(readers):
        return not readers[c].accepts(rows[r][c])
    return all(row[c : c + 1] != [rows[r][c]] for row in rows[r + 1 :])


def _skip_titles(rows: RawRows, width: int, readers: Sequence[CellReader] = ()) -> int:
    """Return the index of the first row after the titles, which spreadsheets pad to `width`."""
    for r, row in enumerate(rows):
        if filled := _list_filled_columns(row):
            is_short = len(row) < width or (width > 1 and filled == [0])
            if not (is_short and _is_heading(rows, r, filled[0], readers)):
                return r
    return 0


def _is_group_header(rows: RawRows, r: int) -> bool:
    """Return whether row r only labels groups of the columns that the next row names."""
    if r + 2 >= len(rows):
        return False
    upper, lower = ({cell.strip() for cell in row[1:]} - {""} for row in rows[r : r + 2])
    headings = (_is_heading(rows, k, c) for k in (r, r + 1) for c in _list_filled_columns(rows[k]))
    if len(lower) <= len(upper) or not all(headings):
        return False
    return bool(detect_header(rows[r + 1], rows[r + 2 :]))
