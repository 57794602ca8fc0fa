"""The builder of `LinearConstraints`, and the exact arithmetic that turns comparisons into rows."""

import math
from collections.abc import Mapping
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from spnopt.circuit import Variables
from spnopt.constraints.carries import split_row
from spnopt.constraints.expressions import Number
from spnopt.constraints.formulas import Formula, Literal, Range, make_literal
from spnopt.constraints.linear import INFINITY, Helper, LinearConstraints
from spnopt.constraints.objective import ProbabilityRow
from spnopt.constraints.sparse import SparseRowsBuilder
from spnopt.constraints.unrolled import UnrolledAutomaton
from spnopt.errors import BudgetError

MAX_TERMS = 5_000_000  # in all the rows of one constraint; it bounds memory use
# A row with a larger coefficient is split. HiGHS rejects the first. From the second on, an outside
# solver's tolerance can hide a unit, which matters where scaling the user's fractions caused it.
_MAX_INTEGER, _MAX_SCALED_FRACTION = 10**15, 2**30

Terms = dict[int, Number]  # column -> coefficient


def normalise_row(terms: Terms, sense: str, bound: Number) -> tuple[dict[int, int], Any, Any]:
    """Return coprime integer terms, a lower bound and an upper bound. An absent bound is None."""
    scaled: dict[int, Any] = terms
    if 0 in terms.values():
        scaled = {column: a for column, a in terms.items() if a}
    try:
        divisor = math.gcd(*scaled.values())
    except TypeError:
        scale = math.lcm(*(a.denominator for a in scaled.values()))
        scaled, bound = {column: int(a * scale) for column, a in scaled.items()}, bound * scale
        divisor = math.gcd(*scaled.values())
    if divisor > 1:
        scaled, bound = {c: a // divisor for c, a in scaled.items()}, Fraction(bound, divisor)
    if sense == "<=":
        return scaled, None, math.floor(bound)
    if sense == ">=":
        return scaled, math.ceil(bound), None
    if sense == "=":
        return scaled, math.ceil(bound), math.floor(bound)
    if sense == "<":
        return scaled, None, math.ceil(bound) - 1
    return scaled, math.floor(bound) + 1, None


class Checkpoint(NamedTuple):
    row_count: int
    helper_count: int
    probability_row_count: int
    automaton_count: int
    carry_count: int


class ConstraintBuilder:
    def __init__(self, variables: Variables) -> None:
        self.variables = variables
        self.slot_count = variables.slot_count
        self.helpers: list[Helper] = []
        self.origins: list[int] = []  # per row
        self.probability_rows: list[ProbabilityRow] = []
        self.automata: list[UnrolledAutomaton] = []
        self._carries: list[int] = []
        # Per column, the first column and the domain size of its variable.
        self.first_column: list[int] = variables.start[variables.slot_variable].tolist()
        self._domain_size: list[int] = variables.sizes[variables.slot_variable].tolist()
        self._rows = SparseRowsBuilder()
        self.origin, self._first_entry = -1, 0  # of the constraint being added
        self.has_fractions = False

    def begin_constraint(self, origin: int) -> None:
        self.origin, self._first_entry = origin, len(self._rows.column)
        self.has_fractions = False

    def get_checkpoint(self) -> Checkpoint:
        lists: tuple[list[Any], ...] = (
            self.origins,
            self.helpers,
            self.probability_rows,
            self.automata,
            self._carries,
        )
        return Checkpoint(*map(len, lists))

    def roll_back(self, checkpoint: Checkpoint) -> None:
        self._rows.truncate(checkpoint.row_count)
        del self.origins[checkpoint.row_count :], self.helpers[checkpoint.helper_count :]
        del self.first_column[self.slot_count + checkpoint.helper_count :]
        del self.probability_rows[checkpoint.probability_row_count :]
        del self.automata[checkpoint.automaton_count :], self._carries[checkpoint.carry_count :]

    def get_magnitude(self, column: int) -> int:
        """Return the maximum absolute value of a column, but at least 1."""
        if column < self.slot_count:
            return 1
        _, lower, upper = self.helpers[column - self.slot_count]
        return max(-lower, upper, 1)

    def add_helper(self, helper: Helper) -> int:
        """Return the new helper's column."""
        self.helpers.append(helper)
        self.first_column.append(len(self.first_column))
        return self.first_column[-1]

    def add_row(self, terms: Mapping[int, int], lower: int | None, upper: int | None) -> None:
        """Add a row. A redundant one is dropped, and an infeasible one becomes `0 >= 1`."""
        max_activity = sum(map(abs, terms.values()))  # in absolute value
        if self.helpers:
            helper_terms = ((c, a) for c, a in terms.items() if c >= self.slot_count)
            max_activity += sum(abs(a) * (self.get_magnitude(c) - 1) for c, a in helper_terms)
        low = -max_activity if lower is None else max(lower, -max_activity)
        high = max_activity if upper is None else min(upper, max_activity)
        limit = _MAX_SCALED_FRACTION if self.has_fractions else _MAX_INTEGER
        if low > high:
            self._append_row({}, 1, INFINITY)
        elif max_activity >= INFINITY or (
            max_activity >= limit and max(map(abs, terms.values())) >= limit
        ):
            for sign, bound in ((1, high), (-1, -low)):
                if bound < max_activity:
                    signed = {column: sign * a for column, a in terms.items()}
                    for row in split_row(signed, bound, self.get_magnitude, self._add_carry):
                        self._append_row(row[0], -INFINITY, row[1])
        elif high - low < 2 * max_activity:
            low, high = (
                -INFINITY if low == -max_activity else low,
                INFINITY if high == max_activity else high,
            )
            self._append_row(terms, low, high)

    def _append_row(self, terms: Mapping[int, int], lower: int, upper: int) -> None:
        self._rows.add_row(terms, terms.values(), lower, upper)
        self.origins.append(self.origin)
        if len(self._rows.column) - self._first_entry > MAX_TERMS:
            raise BudgetError(f"the constraint's rows would have more than {MAX_TERMS:,} terms")

    def _add_carry(self, helper: Helper) -> int:
        self._carries.append(len(self.helpers))
        return self.add_helper(helper)

    def build(self) -> LinearConstraints:
        return self._rows.build(
            LinearConstraints,
            np.int64,
            variables=self.variables,
            helpers=tuple(self.helpers),
            origin=np.array(self.origins, np.int64),
            automata=tuple(self.automata),
            carries=tuple(self._carries),
        )

    def list_contributions(self, terms: Mapping[int, Any], column: int) -> list[Any] | None:
        """Tabulate the terms of the variable that starts at `column`; None for a non-0/1 helper."""
        if column < self.slot_count:
            return [terms.get(s, 0) for s in range(column, column + self._domain_size[column])]
        if self.helpers[column - self.slot_count][1:] == (0, 1):
            return [0, terms.get(column, 0)]
        return None

    def bound_contributions(self, terms: Mapping[int, int]) -> dict[int, tuple[int, int]]:
        """Return each variable's minimum and maximum contribution, keyed by its first column."""
        bounds = {}
        for column in dict.fromkeys(self.first_column[c] for c in terms):
            values = self.list_contributions(terms, column)
            if values is None:
                values = [terms[column] * x for x in self.helpers[column - self.slot_count][1:]]
            bounds[column] = min(values), max(values)
        return bounds

    def make_range(self, terms: dict[int, int], lower: int | None, upper: int | None) -> Formula:
        """Return a row as a formula, simplified to a constant or a literal where possible."""
        bounds = self.bound_contributions(terms)
        minimum, maximum = sum(b[0] for b in bounds.values()), sum(b[1] for b in bounds.values())
        low = minimum if lower is None else max(lower, minimum)
        high = maximum if upper is None else min(upper, maximum)
        if low > high or (low, high) == (minimum, maximum):
            return low <= high
        first_column = next(iter(bounds))
        if len(bounds) == 1 and (values := self.list_contributions(terms, first_column)):
            mask = sum(1 << k for k, value in enumerate(values) if low <= value <= high)
            return make_literal(first_column, mask, len(values))
        lower, upper = None if low == minimum else low, None if high == maximum else high
        return Range(tuple(sorted(terms.items())), lower, upper)

    def add_literal(self, terms: dict[int, Any], literal: Literal, factor: Any) -> Any:
        """Add `factor` times the literal's truth value to `terms`, and return the constant part."""
        first_column, mask, domain_size = literal
        constant = 0
        if first_column >= self.slot_count:
            constant, factor = (0, factor) if mask == 0b10 else (factor, -factor)
            mask = 1
        elif 2 * mask.bit_count() > domain_size:
            constant, factor, mask = factor, -factor, mask ^ ((1 << domain_size) - 1)
        while mask:
            column = first_column + (mask & -mask).bit_length() - 1
            terms[column] = terms.get(column, 0) + factor
            mask &= mask - 1
        return constant
