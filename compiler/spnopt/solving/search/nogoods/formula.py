"""A subproblem's rows as pseudo-Boolean constraints over literals.

Literal `2 * s` says that slot s is chosen, and `literal ^ 1` is the negation. A binary variable
has one Boolean, that of its first slot.
"""

from typing import NamedTuple

import numpy as np

from padd.arrays import Floats, Ints, compute_offsets, compute_segment_ids, gather_segments
from spnopt.solving.search.subproblem import Subproblem

_MAX_MAGNITUDE = 2.0**61  # the sum of a row's absolute values, so that slacks fit in 64 bits


class Formula(NamedTuple):
    """Row r requires that its true literals' coefficients sum to at most `capacity[r]`."""

    variable_start: Ints  # per variable, its first slot
    slot_literal: Ints
    start: Ints  # per row, its first term
    literal: Ints
    coefficient: Ints  # positive, and descending within a row
    capacity: Ints
    scale: Floats  # per row, the factor that makes its coefficients about 1; 0 if no multiplier
    occurrence_start: Ints  # per literal, its segment of the next two arrays
    occurrence_row: Ints
    occurrence_coefficient: Ints


def build_formula(problem: Subproblem) -> Formula | None:
    """Return None if a row's coefficients are too large."""
    rows, start = problem.rows.to_sparse(), np.array(problem.start)
    magnitude = np.bincount(rows.entry_row, np.abs(rows.coefficient.astype(float)))
    if magnitude.max(initial=0) >= _MAX_MAGNITUDE:
        return None
    sizes, slot_literal = np.diff(start), 2 * np.arange(problem.slot_count)
    slot_literal[start[:-1][sizes == 2] + 1] -= 1
    # The circuit chooses one slot for each variable, so those rows need no multiplier.
    domain_start, slots = gather_segments(start, np.flatnonzero(sizes != 2))
    row = np.append(rows.entry_row, rows.row_count + compute_segment_ids(domain_start))
    ones = np.ones(len(domain_start) - 1, np.int64)
    literal = slot_literal[np.append(rows.column, slots)]
    coefficient = np.append(rows.coefficient, np.ones_like(slots))
    upper, lower = np.append(rows.upper, ones), np.append(rows.lower, ones)
    row, literal, coefficient, capacity = _normalise_rows(
        np.append(row, row + len(upper)),
        np.tile(literal, 2),
        np.append(coefficient, -coefficient),
        np.append(upper, -lower),
    )
    scale = np.tile(np.append(problem.rows.scale, 0.0 * ones), 2)

    totals = np.zeros_like(capacity)
    np.add.at(totals, row, coefficient)
    kept = np.flatnonzero(totals > capacity)
    row_start, terms = gather_segments(compute_offsets(np.bincount(row, None, len(scale))), kept)
    terms = np.lexsort((-coefficient, row))[terms]
    literal, coefficient = literal[terms], coefficient[terms]
    order = literal.argsort(kind="stable")
    return Formula(
        variable_start=start,
        slot_literal=slot_literal,
        start=row_start,
        literal=literal,
        coefficient=coefficient,
        capacity=capacity[kept],
        scale=scale[kept],
        occurrence_start=compute_offsets(np.bincount(literal, None, 2 * problem.slot_count + 2)),
        occurrence_row=compute_segment_ids(row_start)[order],
        occurrence_coefficient=coefficient[order],
    )


def _normalise_rows(
    row: Ints, literal: Ints, coefficient: Ints, capacity: Ints
) -> tuple[Ints, Ints, Ints, Ints]:
    """Return the same rows with each Boolean at most once in a row, and positive coefficients."""
    is_negated = literal % 2 == 1
    np.subtract.at(capacity, row[is_negated], coefficient[is_negated])
    signed = np.where(is_negated, -coefficient, coefficient)
    width = literal.max(initial=0) + 1
    keys, entry = np.unique(row * width + literal // 2, return_inverse=True)
    merged = np.zeros_like(keys)
    np.add.at(merged, entry, signed)
    (row, boolean), merged = np.divmod(keys[merged != 0], width), merged[merged != 0]
    np.subtract.at(capacity, row, np.minimum(merged, 0))
    return row, 2 * boolean + (merged < 0), np.abs(merged), capacity
