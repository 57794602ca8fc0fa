"""The exact objective and probability limits of a MathOpt model, by variable id."""

import math
from typing import Any

import numpy as np

from padd.arrays import Bools
from spnopt.constraints.objective import Objective, ProbabilityRow
from spnopt.errors import ConstraintError
from spnopt.export.readback import mip_proto
from spnopt.export.readback.collector import convert_root, convert_row
from spnopt.passes.encoding.mip import list_side_rows
from spnopt.passes.encoding.mip_limits import LinearObjective, to_linear_objective
from spnopt.passes.encoding.objective import EncodedObjective
from spnopt.passes.limits import normalise_limits
from spnopt.passes.rows import LinearRows, RowKind
from spnopt.solving.extended.task import MipRow, to_exact
from spnopt.solving.task import Task


class MipExport:
    """What was exported. Whatever still equals its rounded encoding stands for the exact form."""

    def __init__(self, task: Task, encoded: EncodedObjective, rows: LinearRows) -> None:
        self.task, self.encoded, self.rows = task, encoded, rows
        self.side_ids = rows.find_rows(RowKind.CONSTRAINT)
        self.side_rows = list_side_rows(task.constraints)  # of the constraints, for each of those
        limit_ids = rows.find_rows(RowKind.PROBABILITY).tolist()
        self._limits = dict(zip(limit_ids, normalise_limits(task.probability_rows), strict=True))
        self.internal_rows = range(len(self.side_ids) + len(limit_ids), rows.row_count)

    def find_unchanged_side_rows(self, is_changed: Bools) -> Bools:
        """Convert a mask of changed rows by id to a mask of the constraints' unchanged rows."""
        is_unchanged = np.ones(self.task.constraints.row_count, bool)
        is_unchanged[self.side_rows] = ~is_changed[self.side_ids]
        return is_unchanged

    def read_limits(self, rows: dict[int, MipRow], is_changed: Bools) -> dict[int, ProbabilityRow]:
        """Return, by id, the exported limits in `rows` that are not exact as they are written."""
        limits, root = {}, self.encoded.column
        for row_id in self._limits.keys() & rows.keys():
            row = rows[row_id]
            if not is_changed[row_id]:
                limits[row_id] = self._limits[row_id]
            elif not self.encoded.is_logarithmic and row.terms.keys() == {root}:
                check_numbers(row)
                weight, *bounds = map(to_exact, (row.terms[root], row.lower, row.upper))
                if limit := convert_row(self.encoded, ProbabilityRow(weight, {}, *bounds)):
                    limits[row_id] = limit
        return limits

    def read_objective(self, source: Any) -> tuple[Objective, list[tuple[int, int, float]]]:
        """Return the linear part, and the products to maximise with it."""
        encoded, sign = self.encoded, 1 if source.maximize else -1
        linear_part = mip_proto.read_terms(source.linear_coefficients)
        quadratic_part = mip_proto.read_products(source.quadratic_coefficients)
        products = [(x, y, sign * a) for x, y, a in quadratic_part]
        actual = LinearObjective(linear_part, source.offset, source.maximize)
        for objective in (self.task.objective, Objective()):
            if not products and actual == to_linear_objective(objective, encoded):
                return objective, products
        check_numbers(MipRow("the objective", linear_part, abs(source.offset), math.inf, products))
        terms = {x: sign * to_exact(a) for x, a in linear_part.items()}
        coefficient = terms.pop(encoded.column, 0) if encoded.is_logarithmic else 0
        weight, constant = convert_root(encoded, coefficient)
        return Objective(weight, terms, sign * to_exact(source.offset) + constant, sign), products


def check_numbers(row: MipRow) -> None:
    coefficients = [*row.terms.values(), *(a for _, _, a in row.products)]
    if not (
        all(map(math.isfinite, coefficients)) and row.lower < math.inf and row.upper > -math.inf
    ):
        raise ConstraintError(f"{row.label} has a NaN, or an infinity where a number is required")
