"""Exact rows whose coefficients exceed 64 bits, as long addition over digits with carries.

With digits in base B, `a.x <= b` is `a[j].x + carry[j] - B carry[j + 1] <= b[j]` for every j.
A rounded copy of the row comes first. It is implied, and gives outside solvers a relaxation.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping

import numpy as np

from padd.arrays import Ints
from spnopt.constraints.linear import INFINITY, Helper, LinearConstraints
from spnopt.constraints.objective import scale_terms
from spnopt.constraints.sparse import SparseRowsBuilder
from spnopt.errors import ConstraintError

_DIGIT_BITS = 12  # small enough that a MIP solver's integrality tolerance cannot hide a unit
_ROUNDED_ACTIVITY = 2**29  # below the magnitudes at which CP-SAT's default settings are unsafe
_MIN_ROUNDED_BITS = 20  # of a coefficient, for a row over wide helpers

type UpperRow = tuple[dict[int, int], int]  # terms <= bound


def split_row(
    terms: Mapping[int, int],
    bound: int,
    get_magnitude: Callable[[int], int],
    add_carry: Callable[[Helper], int],
) -> Iterator[UpperRow]:
    """Yield rows that some values of the carries satisfy exactly when `terms <= bound`."""
    total_magnitude = sum(map(get_magnitude, terms))
    max_carry = total_magnitude + 2
    bits = min(_DIGIT_BITS, INFINITY.bit_length() - 3 - max_carry.bit_length())
    if bits < 1:
        raise ConstraintError(
            "overflow: the helper variables' bounds sum to 2**57 or more: tighten them"
        )
    max_activity = min(max(_ROUNDED_ACTIVITY, total_magnitude << _MIN_ROUNDED_BITS), INFINITY // 4)
    yield _round_row(terms, bound, get_magnitude, max_activity)
    base, carry_terms = 1 << bits, dict[int, int]()
    while max(map(abs, terms.values())) >= base:
        carry = add_carry(Helper(None, -max_carry, max_carry))
        digits = {column: a % (base if a > 0 else -base) for column, a in terms.items()}
        yield {c: a for c, a in digits.items() if a} | carry_terms | {carry: -base}, bound % base
        terms = {column: (a - digits[column]) >> bits for column, a in terms.items()}
        bound, carry_terms = bound >> bits, {carry: 1}
    yield {column: a for column, a in terms.items() if a} | carry_terms, bound


def relax_carries(constraints: LinearConstraints, bits: int) -> LinearConstraints:
    """Replace each split row by one that it implies, which is exact if it fits in `bits` bits.

    Points keep their layout.
    """
    helpers, rows = list(constraints.helpers), SparseRowsBuilder()
    magnitudes = constraints.list_column_magnitudes()
    for index in constraints.carries:
        helpers[index] = Helper(None, 0, 0)
    is_split = constraints.sum_by_row(_find_carry_entries(constraints)) > 0
    is_rounded_copy = np.append(is_split[1:], False) & ~is_split
    kept = constraints.select_rows(np.flatnonzero(~is_split & ~is_rounded_copy))
    rows.add_rows(kept)
    for terms, bound in _join_digit_rows(constraints.select_rows(np.flatnonzero(is_split))):
        max_activity = min(2**bits, INFINITY - 1 - sum(map(magnitudes.__getitem__, terms)))
        rounded, upper = _round_row(terms, bound, magnitudes.__getitem__, max_activity)
        rows.add_row(rounded, rounded.values(), -INFINITY, upper)
    origin = np.append(kept.origin, np.full(len(rows.lower) - kept.row_count, -1))
    fields = {"variables": kept.variables, "helpers": tuple(helpers), "automata": kept.automata}
    return rows.build(LinearConstraints, np.int64, origin=origin, **fields)


def _join_digit_rows(digit_rows: LinearConstraints) -> Iterator[UpperRow]:
    """Yield the weighted sums of consecutive rows in which the carries cancel."""
    carries = {digit_rows.variables.slot_count + index for index in digit_rows.carries}
    terms, bound, weight = Counter[int](), 0, 1
    for columns, coefficients, _, upper in digit_rows.iter_rows():
        row = dict(zip(columns, coefficients, strict=True))
        terms.update({column: weight * a for column, a in row.items()})
        bound += weight * upper
        if (base := -min(row[column] for column in carries.intersection(row))) > 0:
            weight *= base
            continue
        if carries.isdisjoint(nonzero := {column: a for column, a in terms.items() if a}):
            yield nonzero, bound
        terms, bound, weight = Counter[int](), 0, 1


def _round_row(
    terms: Mapping[int, int], bound: int, get_magnitude: Callable[[int], int], max_activity: int
) -> UpperRow:
    rounded, scale, error = scale_terms(terms, get_magnitude, max_activity)
    return rounded, min(max((bound * scale + error) // 1, -INFINITY), INFINITY)


def complete_carries(constraints: LinearConstraints, point: Ints) -> Ints:
    """Return a point of the relaxed constraints with each carry at its minimum."""
    variables, values = constraints.variables, constraints.encode_point(point)
    outgoing = np.flatnonzero(_find_carry_entries(constraints) & (constraints.coefficient < 0))
    for index in constraints.carries:
        values[variables.slot_count + index] = constraints.helpers[index].lower
    for entry, row in zip(outgoing, constraints.entry_row[outgoing], strict=True):
        span = slice(*constraints.start[row : row + 2])
        activity = constraints.coefficient[span] @ values[constraints.column[span]]
        excess = max(activity - constraints.upper[row], 0)
        values[constraints.column[entry]] -= excess // constraints.coefficient[entry]
    return np.append(point[: len(variables)], values[variables.slot_count :])


def add_no_good(
    relaxed: LinearConstraints, constraints: LinearConstraints, point: Ints
) -> LinearConstraints | None:
    """Return `relaxed` without the values that make `point` violate a split row, if one row can."""
    values = constraints.encode_point(complete_carries(constraints, point))
    is_violated = constraints.compute_activities(values) > constraints.upper
    is_carry, entry_row = _find_carry_entries(constraints), constraints.entry_row
    is_split = constraints.sum_by_row(is_carry) > 0
    if not ((is_violated := is_violated & is_split).any() and _has_intact_carries(constraints)):
        return None
    is_cause = is_split & (constraints.origin == constraints.origin[is_violated.argmax()])
    columns = np.unique(constraints.column[is_cause[entry_row] & (is_carry == 0)])
    if not np.isin(constraints.compute_column_bounds()[columns], (0, 1)).all():
        return None
    return relaxed.add_row(columns, 2 * values[columns] - 1, -INFINITY, values[columns].sum() - 1)


def _has_intact_carries(constraints: LinearConstraints) -> bool:
    """Whether minimal carries are best, which a user's edit of an exported model can change."""
    entries = np.flatnonzero(_find_carry_entries(constraints))
    rows, columns = constraints.entry_row[entries], constraints.column[entries]
    is_outgoing = constraints.coefficient[entries] < 0
    defining_row = np.full(constraints.column_count, -1)
    defining_row[columns[is_outgoing]] = rows[is_outgoing]
    is_ordered = np.where(is_outgoing, defining_row[columns] == rows, defining_row[columns] < rows)
    is_chain = is_ordered.all() and np.diff(rows[is_outgoing]).all()
    return bool(is_chain and (constraints.lower[rows] == -INFINITY).all())


def _find_carry_entries(constraints: LinearConstraints) -> Ints:
    is_carry = np.zeros(constraints.column_count, np.int64)
    is_carry[constraints.variables.slot_count + np.array(constraints.carries, np.int64)] = 1
    return is_carry[constraints.column]
