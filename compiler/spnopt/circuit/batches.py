"""Encode rows of evidence as log-inputs by slot, in batches."""

from collections.abc import Iterator, Mapping
from itertools import islice
from typing import Any

import numpy as np

from padd.arrays import Floats
from spnopt.circuit.variables import Variables
from spnopt.errors import QueryError

_NUMERIC_KINDS = "biuf"  # values of numpy's `dtype.kind`


def iter_input_batches(variables: Variables, rows: Any, batch_size: int) -> Iterator[Floats]:
    """Yield up to `batch_size` rows at a time, from a DataFrame, a 2-D array, lists or dicts."""
    names = variables.names
    if hasattr(rows, "columns"):
        names, frame, rows = list(rows.columns), rows, rows.to_numpy()
        if rows.dtype.kind not in _NUMERIC_KINDS:
            rows = frame.to_numpy(dtype=object, na_value=None)
    is_numeric = isinstance(rows, np.ndarray) and rows.dtype.kind in _NUMERIC_KINDS
    if is_numeric and rows.shape[1:] == (len(names),):
        for first in range(0, len(rows), batch_size):
            yield _encode_numeric_rows(variables, names, rows[first : first + batch_size], first)
        return
    remaining = enumerate(rows)
    while batch := list(islice(remaining, batch_size)):
        yield np.array([_encode_row(variables, names, row, index) for index, row in batch])


def _encode_numeric_rows(variables: Variables, names: list[str], rows: Any, first: int) -> Floats:
    """Compare each column with all its labels at once; rows with no unique match fall back."""
    inputs, is_unmatched = np.zeros((len(rows), variables.slot_count)), np.zeros(len(rows), bool)
    for name, column in zip(names, rows.T, strict=True):
        v, is_observed = variables.index(name), column == column
        labels = [np.nan if isinstance(x, str) else x for x in variables[v].values]
        matches = (column[:, None] == np.array(labels)) & (not variables[v].densities)
        is_unmatched |= is_observed & (matches.sum(axis=1) != 1)
        variable_inputs = inputs[:, variables.start[v] : variables.start[v + 1]]
        variable_inputs[is_observed[:, None] & ~matches] = -np.inf
    for r in np.flatnonzero(is_unmatched).tolist():
        inputs[r] = _encode_row(variables, names, rows[r], first + r)
    return inputs


def _encode_row(variables: Variables, names: list[str], row: Any, row_index: int) -> Floats:
    if not isinstance(row, Mapping):
        # `np.shape` would treat a cell that is a list of labels as another axis.
        shape = (len(row),) if isinstance(row, list | tuple) else np.shape(row)
        if shape != (len(names),):
            raise QueryError(f"row {row_index} needs one cell for each of {len(names)} variables")
        row = dict(zip(names, row.tolist() if hasattr(row, "tolist") else row, strict=True))
    # Only NaN and NaT differ from themselves. An array's comparison has no truth value.
    cells = {k: x for k, x in row.items() if x is not None and (type(x) is np.ndarray or x == x)}
    try:
        return variables.encode_evidence(cells)
    except QueryError as error:
        raise QueryError(f"row {row_index}: {error}") from None
