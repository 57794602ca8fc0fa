"""The pass before any row is solved: count the rows, check markers and collect spellings."""

from collections import Counter
from collections.abc import Sequence
from itertools import batched
from typing import Any, NamedTuple

from spnopt.errors import FormatError
from spnopt.tables import MISSING, CellReader, Table
from spnopt.tables.cells import normalise_cell
from spnopt.tables.digit_grouping import format_grouping_error, is_grouped
from spnopt.tables.markers import AmbiguousCellError
from spnopt.tables.spellings import infer_spellings

_BATCH_CELLS = 200_000  # trades memory against the overhead of each batch
_MAX_SPELLINGS = 100_000  # per column, so that memory does not grow with the table


class TableProfile(NamedTuple):
    row_count: int
    modal_cells: dict[str, dict[int, Any]]  # the most frequent cell, by variable name and position

    def infer_spellings(self, reader: CellReader) -> tuple[str, ...]:
        """Return the text to write for each label of the reader's variable."""
        variable = reader.variable
        cells = self.modal_cells.get(variable.name, {})
        observed = {k: normalise_cell(cell) for k, cell in cells.items() if isinstance(cell, str)}
        return infer_spellings(variable.values, observed, variable.spellings)


def build_profile(table: Table, readers: Sequence[CellReader]) -> TableProfile:
    """Read the remaining rows, and raise AmbiguousCellError at the first ambiguous cell."""
    readers = [reader for reader in readers if reader.variable.name in table.columns]
    counters: list[Counter[Any]] = [Counter() for _ in readers]
    row_count = 0
    for batch in batched(table.rows, _BATCH_CELLS // (table.width + 1) + 1, strict=False):
        row_count += len(batch)
        rows = [row for row in batch if not row.error]
        columns = list(zip(*(row.cells for row in rows), strict=True))
        for reader, counter in zip(readers, counters, strict=True) if rows else ():
            column = columns[table.columns[reader.variable.name]]
            try:
                counts = Counter(column)
            except TypeError as error:
                message = f"{table.source}: a cell is not a single value: {error}"
                raise FormatError(message) from None
            for cell, count in counts.items():
                try:
                    if table.dialect.may_group_digits:
                        _check_grouping(reader, cell)
                    if _is_spelling(reader, cell) and len(counter) < _MAX_SPELLINGS:
                        counter[cell] += count
                except AmbiguousCellError as error:
                    row = next(row for row, x in zip(rows, column, strict=True) if x is cell)
                    raise AmbiguousCellError(f"{table.format_location(row)}: {error}") from None
    modal_cells: dict[str, dict[int, Any]] = {}
    for reader, counter in zip(readers, counters, strict=True):
        by_position = modal_cells[reader.variable.name] = {}
        for cell, _ in counter.most_common():
            by_position.setdefault(reader[cell], cell)
    return TableProfile(row_count, modal_cells)


def _check_grouping(reader: CellReader, cell: str) -> None:
    variable = reader.variable
    if is_grouped(cell) and cell.strip() not in (*variable.spellings, *map(str, variable.values)):
        raise AmbiguousCellError(format_grouping_error(variable.name, cell))


def _is_spelling(reader: CellReader, cell: Any) -> bool:
    """Return whether `cell` spells a label. A measurement that falls in a bin does not."""
    is_value = reader.accepts(cell) and reader[cell] != MISSING
    return is_value and not reader.variable.densities and reader.bins is None
