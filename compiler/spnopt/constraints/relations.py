"""Tight encodings of comparisons, equality of labels, `agree_at_most` and tables as formulas."""

from collections.abc import Sequence
from fractions import Fraction
from itertools import combinations, permutations, product
from typing import NamedTuple

from spnopt.constraints import formulas
from spnopt.constraints.builder import MAX_TERMS, ConstraintBuilder, Terms, normalise_row
from spnopt.constraints.expressions import Number
from spnopt.constraints.formulas import Formula, Literal, make_junction, make_or, negate
from spnopt.constraints.lowering import Lowering
from spnopt.errors import BudgetError

MAX_PAIRS = 50_000  # operands that are not single circuit variables are compared pairwise
_MAX_SUPPORT_COLUMNS = 6  # a table's support clauses grow with the square of its column count

Cases = dict[object, Literal | bool]  # value -> the condition under which it is taken


def build_cases(first_column: int, values: Sequence[object]) -> Cases:
    masks: dict[object, int] = {}
    for position, value in enumerate(values):
        masks[value] = masks.get(value, 0) | 1 << position
    return {x: formulas.make_literal(first_column, mask, len(values)) for x, mask in masks.items()}


class Quantity(NamedTuple):
    """An operand: by cases if one variable determines its value, and otherwise only as a sum."""

    cases: Cases | None
    terms: Terms | None = None  # None when the values are non-numeric labels
    constant: Number = 0

    @classmethod
    def from_sum(cls, builder: ConstraintBuilder, terms: Terms, constant: Number) -> Quantity:
        columns = [*{builder.first_column[column] for column in terms}]
        if not columns:
            return cls({constant: True}, terms, constant)
        if len(columns) == 1 and (values := builder.list_contributions(terms, columns[0])):
            return cls(build_cases(columns[0], [x + constant for x in values]), terms, constant)
        return cls(None, terms, constant)


def encode_comparison(
    builder: ConstraintBuilder, terms: Terms, sense: str, bound: Number
) -> Formula:
    if sense in ("=", "!=") and len(columns := {builder.first_column[c] for c in terms}) == 2:
        first_column = min(columns)
        left_terms = {c: a for c, a in terms.items() if builder.first_column[c] == first_column}
        right_terms = {c: -a for c, a in terms.items() if c not in left_terms}
        left = Quantity.from_sum(builder, left_terms, 0)
        right = Quantity.from_sum(builder, right_terms, bound)
        if left.cases and right.cases:
            return _encode_cases(left.cases, right.cases, sense)
    if sense == "!=":
        return negate(builder.make_range(*normalise_row(terms, "=", bound)))
    return builder.make_range(*normalise_row(terms, sense, bound))


def encode_equality(
    builder: ConstraintBuilder, left: Quantity, right: Quantity, sense: str = "="
) -> Formula:
    """Return the formula for `left = right`, or for `left != right` if `sense` is "!="."""
    if left.cases and right.cases:
        return _encode_cases(left.cases, right.cases, sense)
    if left.terms is not None and right.terms is not None:
        terms = left.terms | {c: left.terms.get(c, 0) - a for c, a in right.terms.items()}
        return encode_comparison(builder, terms, sense, right.constant - left.constant)
    labelled, linear = (left, right) if left.cases else (right, left)
    clauses = []
    for value, condition in (labelled.cases or {}).items():
        result: Formula = sense == "!="  # a sum never equals a non-numeric label
        if isinstance(value, int | Fraction):
            result = encode_equality(builder, linear, Quantity.from_sum(builder, {}, value), sense)
        clauses.append(make_or(negate(condition), result))
    return make_junction(True, clauses)


def _encode_cases(left: Cases, right: Cases, sense: str) -> Formula:
    if sense == "!=":
        shared = (value for value in left if value in right)
        return make_junction(True, (make_or(negate(left[x]), negate(right[x])) for x in shared))
    # With two values each, one direction already propagates fully.
    directions = [(left, right), (right, left)][: 1 + (max(len(left), len(right)) > 2)]
    clauses = (make_or(negate(a[x]), b.get(x, False)) for a, b in directions for x in a)
    return make_junction(True, clauses)


def encode_agree_at_most(lowering: Lowering, max_count: int, operands: list[Quantity]) -> Formula:
    """Return the formula that no value is taken by more than `max_count` of the operands."""
    conditions: dict[object, list[Formula]] = {}  # by value
    for operand in operands:
        for value, condition in (operand.cases or {}).items():
            conditions.setdefault(value, []).append(condition)
    sums = [operand for operand in operands if not operand.cases]
    enumerated = [operand for operand in operands if operand.cases]
    if len(sums) * len(operands) > 2 * MAX_PAIRS:
        raise BudgetError(f"the constraint compares more than {MAX_PAIRS:,} pairs of expressions")
    # Pigeonhole bound: each value must take the operands that exceed the other values' capacity.
    min_count = len(enumerated) - max_count * (len(conditions) - 1)
    parts = [_encode_count(lowering, group, min_count, max_count) for group in conditions.values()]
    if max_count == 1:
        pairs = [*combinations(sums, 2), *product(sums, enumerated)]
        parts += [encode_equality(lowering.builder, left, right, "!=") for left, right in pairs]
    else:
        for k, left in enumerate(sums):  # a set of equal operands is counted at its first sum
            equal = [encode_equality(lowering.builder, left, x) for x in sums[k + 1 :] + enumerated]
            parts.append(_encode_count(lowering, equal, 0, max_count - 1))
    return make_junction(True, parts)


def _encode_count(lowering: Lowering, conditions: list[Formula], lower: int, upper: int) -> Formula:
    terms: dict[int, int] = {}
    builder, offset = lowering.builder, 0
    for literal in map(lowering.reify, conditions):
        offset += literal if isinstance(literal, bool) else builder.add_literal(terms, literal, 1)
    return builder.make_range({c: a for c, a in terms.items() if a}, lower - offset, upper - offset)


def encode_forbidden(table: list[list[Formula]]) -> Formula:
    return make_junction(True, (make_or(*map(negate, row)) for row in table))


def encode_allowed(table: list[list[Formula]]) -> Formula:
    """Return clauses without helpers: each prefix of a row implies one of its continuations."""
    rows = [tuple(row) for row in table if False not in row]
    if not rows:
        return False
    width = len(rows[0])
    if len(rows) * width * width > 2 * MAX_TERMS:
        raise BudgetError(f"a table's rows times its columns squared exceed {2 * MAX_TERMS:,}")
    # (column, prefix) -> the ordered set of that column's cells, one of which the prefix implies
    successors: dict[tuple[int, tuple[Formula, ...]], dict[Formula, None]] = {}
    for row in rows:
        for k, cell in enumerate(row):
            successors.setdefault((k, row[:k]), {})[cell] = None
            successors.setdefault((k, ()), {})[cell] = None
    supports: dict[tuple[int, int, Formula], dict[Formula, None]] = {}
    for j, k in permutations(range(width), 2) if width <= _MAX_SUPPORT_COLUMNS else ():
        for row in rows if (j, k) != (0, 1) else ():
            supports.setdefault((j, k, row[j]), {})[row[k]] = None
    clauses = [make_or(*map(negate, prefix), *cells) for (_, prefix), cells in successors.items()]
    # The support clauses are redundant, but they propagate in every direction.
    clauses += [make_or(negate(cell), *cells) for (_, _, cell), cells in supports.items()]
    return make_junction(True, clauses)
