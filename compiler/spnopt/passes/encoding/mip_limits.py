"""A problem's objective and probability limits over the columns of a mixed-integer program."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from spnopt._support.readonly import ReadOnly
from spnopt.constraints.linear import LinearConstraints
from spnopt.constraints.objective import Objective, ProbabilityRow
from spnopt.passes.encoding.objective import EncodedObjective
from spnopt.passes.rows import RowKind, RowsBuilder

_MAX_BOUND = 1e12  # beyond the activity's range, a bound is clipped: solvers read 1e20 as infinite


@dataclass(frozen=True)
class LinearObjective(ReadOnly):
    """`terms + offset`, in the direction and the units of the problem's objective."""

    terms: Mapping[int, float]  # by column, in ascending order
    offset: float
    is_maximised: bool


def to_linear_objective(objective: Objective, encoded: EncodedObjective) -> LinearObjective:
    """The log-probability's column is in nats, unless it is maximised alone."""
    exact = sorted({**objective.terms, encoded.column: objective.weight * encoded.unit}.items())
    terms = {column: value for column, a in exact if (value := objective.to_user_value(a))}
    return LinearObjective(terms, objective.to_user_value(objective.offset), objective.sign > 0)


def add_limit_rows(
    builder: RowsBuilder,
    limits: Iterable[ProbabilityRow],
    constraints: LinearConstraints,
    encoded: EncodedObjective,
) -> None:
    """Add a row for each normalised limit, tightened by the lowering's error."""
    column_bounds, (min_error, max_error) = constraints.compute_column_bounds(), encoded.error_range
    for limit in limits:
        # The row is `sign * terms >= sign * bound`.
        sign, terms = 1 if limit.is_lower_limit else -1, {encoded.column: encoded.unit}
        bound = float(limit.lower) - min_error if sign > 0 else float(limit.upper) - max_error
        if encoded.is_logarithmic:
            terms |= {column: float(a) for column, a in limit.terms.items()}
            ends = [sorted(terms[c] * column_bounds[c]) for c in limit.terms]
            minimum = sum(end[0] for end in ends) + encoded.log_floor - encoded.precision - 1
            maximum = sum(end[1] for end in ends) + encoded.log_ceiling + 1
            bound = min(max(bound, min(minimum, -_MAX_BOUND)), max(maximum, _MAX_BOUND))
            big_m = sign * max(bound - minimum if sign > 0 else maximum - bound, 1)
            for literal in limit.literals:
                column = max(literal, ~literal)
                terms[column] = terms.get(column, 0) + (-big_m if literal >= 0 else big_m)
                bound -= big_m * (literal >= 0)
        else:
            bound = math.exp(min(bound, encoded.log_ceiling + 1) - encoded.log_scale)
        bounds = (bound, math.inf) if sign > 0 else (-math.inf, bound)
        row = builder.add_rows(RowKind.PROBABILITY, [limit.origin], *bounds)
        builder.add_entries(row, [*terms], [*terms.values()])
