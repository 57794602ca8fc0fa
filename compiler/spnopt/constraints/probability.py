"""Comparisons that contain the log-probability, as `ProbabilityRow`s."""

import math
from fractions import Fraction

from spnopt.constraints.builder import ConstraintBuilder, Terms
from spnopt.constraints.expressions import Number
from spnopt.constraints.formulas import Literal
from spnopt.constraints.linear import Helper
from spnopt.constraints.objective import FLOAT_ERROR, Exact, ProbabilityRow
from spnopt.errors import ConstraintError

MAX_MAGNITUDE = 10**100  # of a number beside the log-probability, so that ratios fit in a float

_NEGATED_SENSES = {"<=": ">", "<": ">=", ">=": "<", ">": "<="}


def check_magnitudes(weight: Exact, terms: Terms, constant: Number) -> None:
    numbers = (weight, constant, *terms.values())
    is_too_small = 0 < abs(weight) * MAX_MAGNITUDE < 1
    if is_too_small or any(abs(x.numerator) > MAX_MAGNITUDE * x.denominator for x in numbers):
        raise ConstraintError(
            "in an objective or a limit on log_probability(), numbers must be at most 1e100 in "
            "magnitude, and the weight of log_probability() at least 1e-100"
        )


def add_probability_row(
    builder: ConstraintBuilder,
    weight: Number,
    terms: Terms,
    sense: str,
    bound: Number,
    literals: tuple[int, ...] = (),
) -> None:
    """Require `weight * log-probability + terms`, `sense`, `bound` where `literals` are true."""
    if sense not in _NEGATED_SENSES:
        raise ConstraintError(f"log_probability() is inexact, so use <= or >=, not {sense}")
    check_magnitudes(weight, terms, bound)
    # A strict comparison excludes all that its negation accepts within the tolerance.
    margin = 0 if "=" in sense else 2 * max(weight, -weight) * Fraction(FLOAT_ERROR)
    lower, upper = (bound + margin, math.inf) if ">" in sense else (-math.inf, bound - margin)
    nonzero = {column: a for column, a in terms.items() if a}
    row = ProbabilityRow(weight, nonzero, lower, upper, literals, builder.origin)
    builder.probability_rows.append(row)


def enforce_probability_row(
    builder: ConstraintBuilder, weight: Number, terms: Terms, sense: str, bound: Number
) -> Literal:
    """Return a literal that implies the comparison."""
    column = builder.add_helper(Helper(None, 0, 1))
    add_probability_row(builder, weight, terms, sense, bound, (column,))
    return Literal(column, 0b10, 2)


def reify_probability_row(
    builder: ConstraintBuilder, weight: Number, terms: Terms, sense: str, bound: Number
) -> Literal:
    """Return a literal that is equivalent to the comparison."""
    literal = enforce_probability_row(builder, weight, terms, sense, bound)
    negation = _NEGATED_SENSES[sense], bound, (~literal.first_column,)
    add_probability_row(builder, weight, terms, *negation)
    return literal
