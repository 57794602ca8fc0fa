"""The exact objective and probability limits of a `CpModel`, by variable index."""

import math
from collections.abc import Iterable
from fractions import Fraction
from typing import Any

from spnopt.constraints.objective import Exact, Objective, ProbabilityRow
from spnopt.export.readback.collector import convert_root, convert_row
from spnopt.passes.encoding.objective import EncodedObjective
from spnopt.passes.limits import normalise_limits
from spnopt.solving.extended.task import to_exact
from spnopt.solving.task import Task


def sum_terms(variables: Iterable[int], coefficients: Iterable[Exact]) -> dict[int, Exact]:
    terms: dict[int, Exact] = {}
    for x, a in zip(variables, coefficients, strict=True):
        terms[max(x, ~x)] = terms.get(max(x, ~x), 0) + (a if x >= 0 else -a)
    return {x: a for x, a in terms.items() if a}


def read_solver_objective(proto: Any) -> tuple[dict[int, Exact], Exact, int]:
    """Return the terms to maximise, their offset, and the sign that gives the user's objective."""
    if proto.has_floating_point_objective():
        source = proto.floating_point_objective
        sign, coefficients = 1 if source.maximize else -1, map(to_exact, source.coeffs)
        factor: Exact = sign
    elif proto.has_objective():
        source, coefficients = proto.objective, proto.objective.coeffs
        sign, factor = 1 if source.scaling_factor < 0 else -1, -abs(source.scaling_factor or 1)
        factor = to_exact(factor)
    else:
        return {}, 0, 1
    terms = sum_terms(source.vars, (factor * a for a in coefficients))
    return terms, factor * Fraction(source.offset), sign


class SatExport:
    """What was exported. Whatever still equals its rounded encoding stands for the exact form."""

    def __init__(
        self, task: Task, encoded: EncodedObjective, proto: Any, objective_error: Exact
    ) -> None:
        self.task, self.encoded, self.objective_error = task, encoded, objective_error
        self.proto = type(proto)()  # a copy, to detect edits
        self.proto.copy_from(proto)
        self.thresholds: dict[int, float] = {}  # `at_least`'s arguments, by rounded bound
        limits, first_row = normalise_limits(task.probability_rows), len(task.constraints.variables)
        self.side_rows = range(first_row, first_row + task.constraints.row_count)
        self.first_limit = len(proto.constraints) - len(limits)  # added constraints follow these
        self._limits = dict(enumerate(limits, self.first_limit))

    def has_exported_objective(self, proto: Any) -> bool:
        return read_solver_objective(proto) == read_solver_objective(self.proto)

    def read_objective(self, proto: Any) -> Objective:
        if self.has_exported_objective(proto):
            return self.task.objective
        (terms, offset, sign), encoded = read_solver_objective(proto), self.encoded
        coefficient = terms.pop(encoded.column, 0) if encoded.is_logarithmic else 0
        if coefficient and proto.has_floating_point_objective():
            # `unit` is a power of two, whose shortest decimal is not exact.
            unit = Fraction(encoded.unit)
            coefficient = to_exact(float(coefficient) / float(unit)) * unit
        weight, constant = convert_root(encoded, coefficient)
        return Objective(weight, terms, offset + constant, sign)

    def read_limit(self, index: int, constraint: Any) -> ProbabilityRow | None:
        """Return the limit that a constraint states; None if it is not a limit of this form."""
        if not constraint.has_linear():
            return None
        linear, literals = constraint.linear, list(constraint.enforcement_literal)
        if index in self._limits and str(linear) == str(self.proto.constraints[index].linear):
            limit = self._limits[index]
            return limit._replace(literals=literals)
        if self.encoded.column not in linear.vars and ~self.encoded.column not in linear.vars:
            return None
        terms, domain = sum_terms(linear.vars, linear.coeffs), list(linear.domain)
        if len(domain) != 2 or not (weight := terms.pop(self.encoded.column, 0)):
            return None
        lower = -math.inf if domain[0] <= -(2**62) else domain[0]
        upper = math.inf if domain[1] >= 2**62 else domain[1]
        if (weight, terms, upper) == (1, {}, math.inf) and domain[0] in self.thresholds:
            return ProbabilityRow(1, {}, to_exact(self.thresholds[domain[0]]), upper, literals)
        return convert_row(self.encoded, ProbabilityRow(weight, terms, lower, upper, literals))
