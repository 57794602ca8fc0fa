"""The objective, and the rows that limit the log-probability. Numbers are exact, or infinite."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from padd.arrays import Floats
from spnopt._support.readonly import ReadOnly, read_only_property

type Exact = Any  # an int, a Fraction or an infinite float
type ExactTerms = Mapping[int, Exact]  # column -> coefficient

FLOAT_ERROR = 1e-9  # nats between two floating-point evaluations of one probability

_MAX_ACTIVITY = 2**56  # leaves room for a big-M term below the rows' limit of 2**60


def compute_activity(terms: ExactTerms, values: Sequence[Exact]) -> Exact:
    return sum(a * values[column] for column, a in terms.items())


def clear_denominators(terms: ExactTerms) -> tuple[dict[int, int], int]:
    """Return integer terms, and the denominator that they share."""
    denominator = math.lcm(*{a.denominator for a in terms.values()})
    return {c: a.numerator * (denominator // a.denominator) for c, a in terms.items()}, denominator


def scale_terms(
    terms: ExactTerms, get_magnitude: Callable[[int], int], max_activity: int = _MAX_ACTIVITY
) -> tuple[dict[int, int], Fraction, Exact]:
    """Return integer terms, their scale, and their maximum error in the scaled activity.

    The terms are exact, and coprime, if their activity is then at most `max_activity`.
    """
    integers, denominator = clear_denominators({c: a for c, a in terms.items() if a})
    magnitudes = {column: max(get_magnitude(column), 1) for column in integers}
    activity = sum(abs(integers[column]) * x for column, x in magnitudes.items())
    p, q = 1, math.gcd(*integers.values()) or 1  # each integer is multiplied by p / q
    if activity > max_activity * q:  # keep the widest column's coefficient exact
        widest = abs(integers[max(magnitudes, key=magnitudes.__getitem__)])
        p, q = max_activity * widest // activity, widest
        p, q = (p, q) if p else (max_activity, activity)
    scaled = {column: (2 * a * p + q) // (2 * q) for column, a in integers.items()}
    error = sum(abs(scaled[c] * q - integers[c] * p) * x for c, x in magnitudes.items())
    nonzero = {column: a for column, a in scaled.items() if a}
    return nonzero, Fraction(denominator * p, q), Fraction(error, q)


@dataclass(frozen=True)
class Objective(ReadOnly):
    """Maximise `weight * log-probability + terms + offset`. The user's is `sign` times that."""

    weight: Exact = 1
    terms: ExactTerms = field(default_factory=dict)
    offset: Exact = 0
    sign: int = 1
    residual_bound: Exact | None = None  # on the continuous and quadratic terms, if there are any

    @property
    def is_default(self) -> bool:
        return self == DEFAULT_OBJECTIVE

    def evaluate(self, log_value: float, values: Sequence[Exact]) -> Exact:
        numerators, denominator = self._integer_terms
        linear_part = compute_activity(numerators, values) / Fraction(denominator) + self.offset
        return self.weight * Fraction(log_value) + linear_part

    def to_user_value(self, value: Exact) -> float:
        return float(self.sign * value)

    @read_only_property
    def float_coefficients(self) -> Floats:
        return np.array([a.numerator / a.denominator for a in self.terms.values()])

    @cached_property
    def _integer_terms(self) -> tuple[dict[int, int], int]:
        return clear_denominators(self.terms)  # a sum of integers is far faster than of fractions


DEFAULT_OBJECTIVE = Objective()


class ProbabilityRow(NamedTuple):
    """`lower <= weight * log-probability + terms <= upper`, if all of `literals` are true.

    It holds if it does for some log-probability within `FLOAT_ERROR` of the evaluated one.
    """

    weight: Exact
    terms: ExactTerms
    lower: Exact
    upper: Exact
    literals: Sequence[int] = ()  # a column, or `~column` for its negation
    origin: int = -1  # as in `LinearConstraints`

    def bound_terms(self, log_lower: float, log_upper: float) -> tuple[Exact, Exact]:
        """Return the bounds on `terms`, given bounds on the log-probability."""
        ends = Fraction(log_lower - FLOAT_ERROR), Fraction(log_upper + FLOAT_ERROR)
        minimum, maximum = sorted(self.weight * end for end in ends)
        return self.lower - maximum, self.upper - minimum

    def is_satisfied(self, log_value: float, values: Sequence[Exact]) -> bool:
        if not all(values[x] if x >= 0 else not values[~x] for x in self.literals):
            return True
        lower, upper = self.bound_terms(log_value, log_value)
        return bool(lower <= compute_activity(self.terms, values) <= upper)

    @property
    def is_lower_limit(self) -> bool:
        """Whether a higher log-probability never violates the row."""
        return bool(abs(self.upper if self.weight > 0 else self.lower) == math.inf)

    @property
    def lower_limit(self) -> Exact:
        """The minimum of `log-probability + terms / weight`, where the literals are true."""
        return (self.lower if self.weight > 0 else self.upper) / Fraction(self.weight)

    @property
    def log_threshold(self) -> float:
        """The minimum log-probability that the row requires by itself."""
        return -math.inf if self.terms or self.literals else float(self.lower_limit)
