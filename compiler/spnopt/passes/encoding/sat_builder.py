"""A CP-SAT model in protobuf text format, which loads fastest and keeps integers exact."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any, Self

import numpy as np

from padd.arrays import Ints
from spnopt._support.deadline import NO_DEADLINE, Deadline
from spnopt.constraints.linear import LinearConstraints
from spnopt.constraints.sparse import SparseRows
from spnopt.errors import ConstraintError

_CHUNK_SIZE = 5000  # lines parsed between deadline checks
_MAX_HELPER_RANGE = 2**61  # CP-SAT requires the sum of all domain sizes to fit in 64 bits


class CpSatBuilder:
    """Appends to a model of `variable_count` variables. The literal `~variable` is a negation."""

    def __init__(self, variable_count: int = 0) -> None:
        self.variable_count = variable_count
        self._lines: list[str] = []

    @classmethod
    def from_constraints(cls, constraints: LinearConstraints, names: list[str]) -> Self:
        """Start with the columns of `constraints`, the exactly-one constraints, then the rows."""
        if sum(max(h.upper, 0) - min(h.lower, 0) for h in constraints.helpers) > _MAX_HELPER_RANGE:
            raise ConstraintError("CP-SAT requires the helper variables' ranges to sum below 2**61")
        builder, bounds = cls(), constraints.compute_column_bounds().tolist()
        for (lower, upper), name in zip(bounds, names, strict=True):
            builder.add_variable(lower, upper, name)
        for first, end in pairwise(constraints.variables.start.tolist()):
            builder._lines.append(f"constraints{{exactly_one{{literals:{[*range(first, end)]}}}}}")
        builder.add_rows(constraints, np.arange(constraints.column_count))
        return builder

    def add_variables(self, upper_bounds: Ints) -> None:
        """Add unnamed variables that range from 0 to `upper_bounds`."""
        self._lines += [f"variables{{domain:[0,{upper}]}}" for upper in upper_bounds.tolist()]
        self.variable_count += len(upper_bounds)

    def add_rows(self, rows: SparseRows, variables: Ints) -> None:
        """Add integer rows, whose column c is the variable `variables[c]`."""
        renumbered = replace(rows, column=variables[rows.column])
        for columns, coefficients, lower, upper in renumbered.iter_rows():
            if lower > upper:
                self.add_clause([])
            else:
                self.add_row(columns, coefficients, lower, upper)

    def add_variable(self, lower: int, upper: int, name: str = "") -> int:
        self._lines.append(f'variables{{name:"{name}" domain:[{lower},{upper}]}}')
        self.variable_count += 1
        return self.variable_count - 1

    def add_row(self, columns: list[int], coefficients: list[int], lower: int, upper: int) -> None:
        body = f"vars:{columns} coeffs:{coefficients} domain:[{lower},{upper}]"
        self._lines.append(f"constraints{{linear{{{body}}}}}")

    def add_enforced_row(
        self, name: str, terms: dict[int, int], lower: int, upper: int, literals: Sequence[int]
    ) -> None:
        body = f"linear{{vars:{[*terms]} coeffs:{[*terms.values()]} domain:[{lower},{upper}]}}"
        self._lines.append(f'constraints{{name:"{name}" enforcement_literal:{[*literals]} {body}}}')

    def add_clause(self, literals: list[int]) -> None:
        self._lines.append(f"constraints{{bool_or{{literals:{literals}}}}}")

    def add_maximum(self, target: int, expressions: list[tuple[list[int], list[int], int]]) -> None:
        """Add `target == max(expressions)`, each of which is (variables, coefficients, offset)."""
        body = "".join([f"exprs{{vars:{x} coeffs:{a} offset:{c}}}" for x, a, c in expressions])
        self._lines.append(f"constraints{{lin_max{{target{{vars:{target} coeffs:1}}{body}}}}}")

    def maximise_variable(self, variable: int, scale: float = 1.0) -> None:
        """Set the objective, which the solver reports multiplied by `scale`."""
        self._lines.append(f"objective{{vars:{variable} coeffs:-1 scaling_factor:{-scale!r}}}")

    def set_objective(self, terms: dict[int, int], offset: float, scale: float) -> None:
        """Maximise `terms + offset`, which the solver reports multiplied by `scale`."""
        body = f"vars:{[*terms]} coeffs:{[-a for a in terms.values()]} offset:{-offset!r}"
        self._lines.append(f"objective{{{body} scaling_factor:{-scale!r}}}")

    def add_hint(self, values: list[int]) -> None:
        """Add a solution hint for the first `len(values)` variables."""
        self._lines.append(f"solution_hint{{vars:{list(range(len(values)))} values:{values}}}")

    def set_name(self, name: str) -> None:
        self._lines.insert(0, f'name:"{name}"')

    def __str__(self) -> str:
        return "\n".join([*self._lines, ""])

    def merge_into(self, proto: Any, deadline: Deadline = NO_DEADLINE) -> None:
        for first in range(0, len(self._lines), _CHUNK_SIZE):
            deadline.check()
            if not proto.merge_text_format("\n".join(self._lines[first : first + _CHUNK_SIZE])):
                raise AssertionError("CP-SAT could not parse the model")
