"""The CP-SAT model of an `ExtendedTask`, whose first variables are the task's columns."""

import math
from collections.abc import Sequence

from spnopt.constraints.linear import LinearConstraints
from spnopt.constraints.objective import Exact, ExactTerms, scale_terms
from spnopt.passes.encoding.sat_builder import CpSatBuilder
from spnopt.solving.ortools.sat_trust import MAX_TRUSTED_MAGNITUDE

_MAX_BOUND = 2**62


class ExtendedSatBuilder(CpSatBuilder):
    def __init__(self) -> None:
        super().__init__()
        self.has_trusted_magnitudes = True  # in the rows and the objective with exact terms
        self._magnitudes: list[int] = []

    @classmethod
    def from_task(cls, constraints: LinearConstraints, residual: list[str]) -> ExtendedSatBuilder:
        builder = cls.from_constraints(constraints, [""] * constraints.column_count)
        builder._lines[:0] = residual  # first, since they refer to intervals by index
        return builder

    def add_variable(self, lower: int, upper: int, name: str = "") -> int:
        self._magnitudes.append(max(-lower, upper))
        return super().add_variable(lower, upper, name)

    def add_assumptions(self, literals: list[int]) -> None:
        self._lines.append(f"assumptions:{literals}")

    def add_relaxed_row(
        self, terms: ExactTerms, lower: Exact, upper: Exact, literals: Sequence[int] = ()
    ) -> None:
        """Add a row that `literals` enforce: exactly if it fits in integers, or else relaxed."""
        scaled, scale, error = self._scale_terms(terms)
        low = math.ceil(min(max(lower * scale - error, -_MAX_BOUND), _MAX_BOUND))
        high = math.floor(min(max(upper * scale + error, -_MAX_BOUND), _MAX_BOUND))
        if low > high or not scaled:
            if not low <= 0 <= high:
                self.add_clause([~literal for literal in literals])
            return
        body = f"vars:{[*scaled]} coeffs:{[*scaled.values()]} domain:[{low},{high}]"
        self._lines.append(f"constraints{{enforcement_literal:{[*literals]} linear{{{body}}}}}")

    def maximise_terms(self, terms: ExactTerms) -> tuple[dict[int, int], Exact, Exact]:
        """Set the objective. Return its integer terms, their scale and their error."""
        scaled, scale, error = self._scale_terms(terms)
        if scaled:
            body = f"vars:{[*scaled]} coeffs:{[-a for a in scaled.values()]}"
            self._lines.append(f"objective{{{body} scaling_factor:-1}}")
        return scaled, scale, error

    def _scale_terms(self, terms: ExactTerms) -> tuple[dict[int, int], Exact, Exact]:
        scaled, scale, error = scale_terms(terms, self._magnitudes.__getitem__)
        activity = sum(abs(a) * max(self._magnitudes[c], 1) for c, a in scaled.items())
        self.has_trusted_magnitudes &= activity < MAX_TRUSTED_MAGNITUDE
        return scaled, scale, error
