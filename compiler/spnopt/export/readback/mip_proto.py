"""Extract the user's rows from a MathOpt proto, and check that the circuit's are unchanged."""

from collections.abc import Container, Iterator
from itertools import pairwise
from typing import Any

import numpy as np

from padd.arrays import Bools
from spnopt.errors import ConstraintError
from spnopt.export.readback.collector import create_edit_error
from spnopt.passes.rows import LinearRows
from spnopt.solving.extended.task import MipRow

_REJECTED_FIELDS = (
    "auxiliary_objectives",
    "second_order_cone_constraints",
    "sos1_constraints",
    "sos2_constraints",
)


def check_variables(proto: Any, exported: LinearRows, columns: range, root: int) -> None:
    """Raise `ConstraintError` if these `columns` changed, except for `root`'s bounds."""
    for name in _REJECTED_FIELDS:
        if len(getattr(proto, name)):
            raise ConstraintError(f"solve does not support the model's {name.replace('_', ' ')}")
    variables = proto.variables
    actual = [variables.ids, variables.lower_bounds, variables.upper_bounds, variables.integers]
    expected = [exported.column_lower, exported.column_upper, exported.is_integer]
    is_changed = _find_changes(actual, expected, root)
    if len(changed := np.flatnonzero(is_changed[columns.start : columns.stop])):
        raise create_edit_error(f"variable {exported.column_names[columns[changed[0]]]!r}")


def find_changed_rows(proto: Any, exported: LinearRows) -> Bools:
    """Return the mask of the exported rows that were edited or deleted."""
    constraints, matrix = proto.linear_constraints, proto.linear_constraint_matrix
    actual = [constraints.ids, constraints.lower_bounds, constraints.upper_bounds]
    is_changed = _find_changes(actual, [exported.lower, exported.upper])
    fields = matrix.row_ids, matrix.column_ids, matrix.coefficients
    new = np.column_stack([np.array(values, float) for values in fields])
    new = new[(new[:, 0] < exported.row_count) & (new[:, 2] != 0)]
    old = np.column_stack([exported.entry_row, exported.column, exported.coefficient])
    if not np.array_equal(new, old):
        entries = set(map(tuple, new.tolist())) ^ set(map(tuple, old.tolist()))
        is_changed[[int(row) for row, _, _ in entries]] = True
    return is_changed


def _find_changes(actual: list[Any], expected: list[Any], exempt: int = -1) -> Bools:
    """Compare the fields in `actual`, which start with the ids. `exempt` may change its bounds."""
    ids, *fields = (np.array(list(values)) for values in actual)
    is_changed = np.ones(len(expected[0]), bool)
    ids = ids[ids < len(is_changed)].astype(np.int64)  # a prefix, since they are sorted
    is_changed[ids] = False
    for new, old in zip(fields, expected, strict=True):
        is_changed[ids] |= ((ids != exempt) | (old.dtype == bool)) & (new[: len(ids)] != old[ids])
    return is_changed


def read_terms(vector: Any) -> dict[int, float]:
    return {x: a for x, a in zip(vector.ids, vector.values, strict=True) if a}


def read_products(matrix: Any) -> list[tuple[int, int, float]]:
    entries = zip(matrix.row_ids, matrix.column_ids, matrix.coefficients, strict=True)
    return [entry for entry in entries if entry[2]]


def read_linear_rows(proto: Any, skipped_ids: Container[int]) -> dict[int, MipRow]:
    """Return the linear constraints by id."""
    linear_rows = {}
    rows, matrix = proto.linear_constraints, proto.linear_constraint_matrix
    starts = np.searchsorted(matrix.row_ids, [*rows.ids, np.iinfo(np.int64).max]).tolist()
    for k, (row_id, (first, end)) in enumerate(zip(rows.ids, pairwise(starts), strict=True)):
        if row_id not in skipped_ids:
            entries = zip(matrix.column_ids[first:end], matrix.coefficients[first:end], strict=True)
            label = f"constraint {(rows.names and rows.names[k]) or row_id!r}"
            terms = {x: a for x, a in entries if a}
            linear_rows[row_id] = MipRow(label, terms, rows.lower_bounds[k], rows.upper_bounds[k])
    return linear_rows


def iter_nonlinear_rows(proto: Any) -> Iterator[MipRow]:
    """Yield the quadratic and the indicator constraints."""
    for row_id, row in sorted(proto.quadratic_constraints.items()):
        label, terms = f"quadratic constraint {row.name or row_id!r}", read_terms(row.linear_terms)
        yield MipRow(
            label, terms, row.lower_bound, row.upper_bound, read_products(row.quadratic_terms)
        )
    for row_id, row in sorted(proto.indicator_constraints.items()):
        if row.HasField("indicator_id"):  # MathOpt defines one without it as always satisfied
            label, terms = (
                f"indicator constraint {row.name or row_id!r}",
                read_terms(row.expression),
            )
            indicator = row.indicator_id, not row.activate_on_zero
            yield MipRow(label, terms, row.lower_bound, row.upper_bound, (), indicator)
