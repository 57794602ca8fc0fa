"""Convert a table's columns to variables and a matrix of positions."""

from typing import Any, NamedTuple

import numpy as np

from spnopt._support.formatting import format_suggestion
from spnopt.circuit import Variable, Variables
from spnopt.errors import BudgetError, FormatError, QueryError
from spnopt.learning.data_matrix import DataMatrix
from spnopt.learning.diagnostics import describe_missing_cells, diagnose_domain, diagnose_labels
from spnopt.learning.interned_table import CellInterner, InternedTable, TableOptions, intern_table
from spnopt.learning.labels import discretise_cells, encode_labels, find_spellings, infer_labels
from spnopt.tables import MISSING, Row
from spnopt.tables.cells import is_numeric
from spnopt.tables.digit_grouping import format_grouping_error, is_grouped
from spnopt.tables.markers import (
    AmbiguousCellError,
    Markers,
    format_marker_error,
    is_marker,
    parse_markers,
)
from spnopt.tables.table import is_range_header

MAX_SLOTS = 10_000  # over all columns: the matrix of pairwise counts must fit in memory


class Dataset(NamedTuple):
    variables: Variables
    training: DataMatrix
    validation: DataMatrix  # empty unless a second table was given
    notes: list[str]


def read_dataset(table: Any, validation: Any, options: TableOptions) -> Dataset:
    """Read both tables together, so that they share their variables."""
    interner = CellInterner()
    tables = [intern_table(table, interner, options)]
    main, columns, line_numbers, notes = tables[0]
    source = main.source
    for name in (*options.ignore, *options.bins, *options.categorical):
        if name not in columns:
            raise QueryError(f"{source} has no column {name!r}{format_suggestion(name, columns)}")
    markers = parse_markers(options.missing, options.not_missing, columns)
    columns = {name: column for name, column in columns.items() if name not in options.ignore}
    if not columns:
        raise QueryError(f"{source}: no column is left to learn from")
    if validation is not None:
        has_names = main.header is not None and not is_range_header(main.header)
        other_options = options._replace(header=has_names or options.header, skip_lines=None)
        tables.append(other := intern_table(validation, interner, other_options))
        if absent := [name for name in columns if name not in other.columns]:
            message = f"the validation table has no column {absent[0]!r}"
            raise FormatError(f"{other.table.source}: {message}")
        columns = {name: np.concatenate([columns[name], other.columns[name]]) for name in columns}

    cell_by_id = list(interner)
    variables, position_columns, errors = [], [], []
    for name, column in columns.items():
        ids, inverse, counts = np.unique(column, return_inverse=True, return_counts=True)
        location, cells = f"{source}: column {name!r}", [cell_by_id[k] for k in ids]
        is_missing = _classify_missing(cells, markers[name])
        may_group_digits = main.dialect.may_group_digits and name not in options.categorical
        for k, cell in enumerate(cells):
            if is_missing[k] is None or (may_group_digits and is_grouped(cell)):
                describe = format_marker_error if is_missing[k] is None else format_grouping_error
                row_location = _locate_row(tables, int((inverse == k).argmax()))
                raise AmbiguousCellError(f"{row_location}: {describe(name, cell)}")
        observed = np.flatnonzero(~np.array(is_missing, bool))
        if not len(observed):
            raise FormatError(f"{location} is empty: ignore it")
        cells, counts = [cells[k] for k in observed], counts[observed]
        if name in options.bins:
            labels, positions = discretise_cells(cells, counts, options.bins[name], location)
            variables.append(Variable(name, labels))
        else:
            labels, positions = encode_labels(infer_labels(cells, main.dialect.delimiter != ","))
            label_counts = np.bincount(positions, counts, len(labels)).astype(np.int64)
            if error := diagnose_domain(labels, int(counts.sum()), name in options.categorical):
                errors.append(f"column {name!r} ({len(labels):,} values) {error}")
            elif warning := diagnose_labels(labels, label_counts):
                notes.append(f"column {name!r} {warning}")
            spellings = find_spellings(labels, cells, positions, counts)
            variables.append(Variable(name, labels, (), spellings))
        position_by_cell = np.full(len(ids), MISSING, np.int16)
        position_by_cell[observed] = positions
        position_columns.append(position_by_cell[inverse])
    if errors:
        suffix = f"; and so on for {len(errors) - 4:,} more" * (len(errors) > 4)
        raise FormatError(f"{source}: {'; '.join(errors[:4])}{suffix}")
    schema = Variables(variables)
    if schema.slot_count > MAX_SLOTS:
        raise BudgetError(
            f"{source}: expected at most {MAX_SLOTS:,} values in total, got {schema.slot_count:,}"
        )
    cell_blocks = np.split(np.stack(position_columns, axis=1), [len(line_numbers)])
    training, held_out = (DataMatrix(block, schema.sizes) for block in cell_blocks)
    return Dataset(schema, training, held_out, notes + describe_missing_cells(training, schema))


def _classify_missing(cells: list[Any], markers: Markers) -> list[bool | None]:
    """Return whether each of a column's `cells` is missing, with None where that is ambiguous."""
    values = (x for x in cells if not is_marker(x) and not markers.get_declaration(x))
    is_numeric_column = all(map(is_numeric, values))
    return [markers.is_missing(cell, is_numeric_column) for cell in cells]


def _locate_row(tables: list[InternedTable], index: int) -> str:
    """Return the source and line of row `index` in the concatenation of `tables`."""
    table, _, line_numbers, _ = tables[0]
    if index >= len(line_numbers):
        return _locate_row(tables[1:], index - len(line_numbers))
    return table.format_location(Row(line_numbers[index], []))
