"""Read a table's records into arrays of cell ids, one id for each distinct cell."""

from collections.abc import Collection, Iterator, Mapping
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from spnopt._support.formatting import format_count, format_list
from spnopt.errors import FormatError
from spnopt.learning.summary_rows import find_summary_rows
from spnopt.tables import Table, open_table
from spnopt.tables.cells import is_null
from spnopt.tables.markers import MarkerSpec


class TableOptions(NamedTuple):
    """The options of `learn` that control how a table is read."""

    header: bool | None
    skip_lines: Collection[int] | None  # None for the validation table, to which it does not apply
    keep_rows: bool
    ignore: Collection[str]
    bins: Mapping[str, int]
    categorical: Collection[str]
    missing: MarkerSpec
    not_missing: MarkerSpec


class CellInterner(dict[Any, int]):
    """Assigns consecutive ids to distinct cells. All null values share the id of None."""

    def __missing__(self, cell: Any) -> int:
        is_alias = cell is not None and is_null(cell)
        return self[None] if is_alias else self.setdefault(cell, len(self))


class InternedTable(NamedTuple):
    table: Table  # its rows are exhausted
    columns: dict[str, NDArray[np.int32]]
    line_numbers: list[int]
    notes: list[str]


def intern_table(source: Any, interner: CellInterner, options: TableOptions) -> InternedTable:
    line_numbers: list[int] = []

    def iter_records(table: Table) -> Iterator[list[Any]]:
        for row in table:
            line_numbers.append(row.number)
            yield row.cells

    with open_table(source, header=options.header, skip_lines=options.skip_lines or ()) as table:
        cells = chain.from_iterable(iter_records(table))
        try:
            ids = np.fromiter(map(interner.__getitem__, cells), np.int32)
        except TypeError as error:
            raise FormatError(f"{table.source}: a cell is not a single value: {error}") from None
    if not len(ids):
        raise FormatError(f"{table.source}: the table has no rows")
    rows, notes = ids.reshape(-1, table.width), []
    if table.dialect.titles:
        notes.append(f"skipped {format_count(len(table.dialect.titles), 'row')} above the table")
    if table.header is None and table.is_file:
        notes.append("no header was found, so the columns are named x0, x1, ...")
    if table.is_file and not options.keep_rows:
        certain, ambiguous = find_summary_rows(rows, list(interner), table.header)
        if ambiguous:
            lines = [line_numbers[r] for r in sorted(ambiguous)]
            remedy = f"pass --skip-lines {','.join(map(str, lines[:50]))} (in Python, skip_lines=)"
            remedy = "delete it" if options.skip_lines is None else remedy
            raise FormatError(
                f"{table.source}, line {lines[0]}: this row may be a record or "
                f"{ambiguous[min(ambiguous)]}: to skip it, {remedy}; "
                "to keep it, pass --keep-rows (keep_rows=True)"
            )
        for kind in dict.fromkeys(certain.values()):
            lines = [line_numbers[r] for r in sorted(certain) if certain[r] == kind]
            notes.append(f"skipped as {kind}: line{'s' * (len(lines) > 1)} {format_list(lines, 8)}")
        rows = np.delete(rows, list(certain), axis=0)
        line_numbers = [line for r, line in enumerate(line_numbers) if r not in certain]
    for c in sorted(set(range(table.width)) - set(table.columns.values())):
        if (rows[:, c] != interner.get("", -1)).any():
            notes.append(f"skipped column {c + 1}, which has no heading")
    columns = {name: rows[:, c] for name, c in table.columns.items()}
    return InternedTable(table, columns, line_numbers, notes)
