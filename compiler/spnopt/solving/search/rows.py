"""Constraint rows over slots, with each row's terms grouped by variable."""

from typing import NamedTuple

import numpy as np

from padd import arrays
from padd.arrays import Floats, Ints, compute_offsets, compute_segment_ids
from spnopt.constraints.sparse import SparseRows

# These rows get no multiplier.
_MAX_CLAUSE_LENGTH = 8  # on a longer clause, propagation does all that a multiplier could
_MAX_OFFSET_RATIO = 1000  # terms this much larger than their spans lose the penalty in rounding


class GroupedRows(NamedTuple):
    """Row r has the groups `start[r]:start[r + 1]`, each with the terms of one variable.

    A group's slots ascend; the variable's other slots have coefficient 0.
    """

    start: Ints
    term_start: Ints  # per group
    slot: Ints
    coefficient: Ints
    lower: Ints
    upper: Ints
    max_span: Ints  # per row, the largest change in activity that one variable can make
    magnitude: Ints  # per row, the maximum sum of its terms' absolute values
    scale: Floats  # per row, the factor that makes its coefficients about 1; 0 if no multiplier
    variable: Ints  # per group
    row: Ints  # per group
    variable_start: Ints  # per variable, its segment of `variable_groups`
    variable_groups: Ints

    @property
    def term_row(self) -> Ints:
        return self.row.repeat(self.term_start[1:] - self.term_start[:-1])

    def to_sparse(self) -> SparseRows:
        start = self.term_start[self.start]
        return SparseRows(start, self.slot, self.coefficient, self.lower, self.upper)


def create_empty_rows(variable_count: int) -> GroupedRows:
    zero, offsets = np.zeros(1, np.int64), np.zeros(variable_count + 1, np.int64)
    empty = GroupedRows._make([np.zeros(0, np.int64)] * len(GroupedRows._fields))
    return empty._replace(start=zero, term_start=zero, scale=np.zeros(0), variable_start=offsets)


def group_rows(start: Ints, rows: SparseRows) -> tuple[GroupedRows, Ints]:
    """Return the rows that can be violated, and their indices in `rows`, whose slots must ascend.

    `start` gives each variable's slots. Bounds are clipped to within 1 of the activity's range.
    """
    row, slot, coefficient = rows.entry_row, rows.column, rows.coefficient
    sizes, term_variable = start[1:] - start[:-1], compute_segment_ids(start)[slot]
    first = np.flatnonzero(np.diff(row * len(start) + term_variable, prepend=-1))
    term_start, variable, group_row = np.append(first, len(slot)), term_variable[first], row[first]
    low, high = np.minimum.reduceat(coefficient, first), np.maximum.reduceat(coefficient, first)
    is_partial = term_start[1:] - first < sizes[variable]
    low[is_partial & (low > 0)] = 0
    high[is_partial & (high < 0)] = 0
    minimum, maximum, max_span, magnitude = np.zeros((4, rows.row_count), np.int64)
    np.add.at(minimum, group_row, low)
    np.add.at(maximum, group_row, high)
    np.maximum.at(max_span, group_row, high - low)
    np.add.at(magnitude, group_row, np.maximum(high, -low))
    kept = np.flatnonzero((rows.lower > minimum) | (rows.upper < maximum))
    lower, upper = rows.lower.clip(minimum, maximum + 1), rows.upper.clip(minimum - 1, maximum)

    lengths, unit = np.bincount(group_row, minlength=rows.row_count), np.maximum(max_span, 1)
    is_clause = (max_span == 1) & (upper - lower == maximum - minimum - 1)
    has_offset = magnitude // _MAX_OFFSET_RATIO > unit * lengths
    scale = np.where(is_clause & (lengths > _MAX_CLAUSE_LENGTH) | has_offset, 0.0, 1.0 / unit)
    row_start, groups = arrays.gather_segments(compute_offsets(lengths), kept)
    term_start, terms = arrays.gather_segments(term_start, groups)
    return GroupedRows(
        start=row_start,
        term_start=term_start,
        slot=slot[terms],
        coefficient=coefficient[terms],
        lower=lower[kept],
        upper=upper[kept],
        max_span=max_span[kept],
        magnitude=magnitude[kept],
        scale=scale[kept],
        variable=variable[groups],
        row=compute_segment_ids(row_start),
        variable_start=compute_offsets(np.bincount(variable[groups], minlength=len(sizes))),
        variable_groups=variable[groups].argsort(kind="stable"),
    ), kept
