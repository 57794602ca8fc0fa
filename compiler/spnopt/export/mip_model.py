"""The open model for MathOpt."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any

import numpy as np

from padd.arrays import Bools
from spnopt.constraints.objective import FLOAT_ERROR, Exact
from spnopt.errors import ConstraintError, QueryError
from spnopt.export.decoding import AnswerDecoder
from spnopt.export.open_models import OpenModel
from spnopt.export.readback import mip_proto
from spnopt.export.readback.mip import MipReader
from spnopt.export.readback.mip_export import MipExport
from spnopt.passes.encoding.mip import MIP_TOLERANCE
from spnopt.result import Result
from spnopt.solving.extended.task import ExtendedTask, MipRow, to_exact


@dataclass(frozen=True, eq=False, repr=False)
class MipModel(OpenModel):
    """`model` is a `mathopt.Model` with the problem's constraints and objective."""

    _export: MipExport

    def log_objective(self, result: Any) -> float:
        """Return the log-probability that the model assigns to a `SolveResult`'s solution."""
        if not result.has_primal_feasible_solution():
            raise QueryError("the solver has no solution")
        value = result.variable_values(self._get_variable(self._objective.column))
        return self._objective.to_log_probability(value)

    def decode(self, result: Any, gap: float = 1e-6) -> Result:
        """Re-evaluate a `SolveResult`. A floating-point solver's bound is not accepted as proof."""
        export, proto, root = self._export, self.model.export_model(), self._objective.column
        is_changed = mip_proto.find_changed_rows(proto, export.rows)
        unchanged = export.side_ids[~is_changed[export.side_ids]].tolist()
        linear_rows = mip_proto.read_linear_rows(proto, {*export.internal_rows, *unchanged})
        rows = list(mip_proto.iter_nonlinear_rows(proto))
        root_bounds = self._get_variable(root).lower_bound, self._get_variable(root).upper_bound
        rows.append(MipRow("the bound on its variable", {root: 1.0}, *root_bounds))
        objective, products = export.read_objective(proto.objective)
        self._check_downward_uses(objective.weight, products, [*linear_rows.values(), *rows])
        decoder = self._create_decoder(gap, proto)
        if result.has_primal_feasible_solution():
            values = {
                x.id: round(value) if x.integer else Fraction(value)
                for x, value in result.variable_values().items()
            }
            columns = [round(values.get(c, 0)) for c in range(self._task.constraints.column_count)]
            self._check_side_rows(columns, is_changed)
            log_value, violated = decoder.evaluate_circuit(columns), None
            if log_value > -math.inf:
                if self._objective.is_logarithmic:
                    values[root] = Fraction(log_value)
                for row_id, limit in export.read_limits(linear_rows, is_changed).items():
                    label = linear_rows.pop(row_id).label
                    violated = violated if limit.is_satisfied(log_value, columns) else label
                violated = self._check_rows([*linear_rows.values(), *rows], values) or violated
            decoder.submit_solution(values, violated, _sum_products(products, values))
        return decoder.build_result("mathopt", result.solve_time().total_seconds())

    def _get_variable(self, column: int) -> Any:
        return self.model.get_variable(column)

    def _get_id(self, variable: Any) -> int:
        return int(variable.id)

    def _encode_threshold(self, log_probability: float) -> float:
        return log_probability

    def _read_model(self) -> ExtendedTask:
        return MipReader(self._export).read_model(self.model)

    def _create_decoder(self, gap: float, proto: Any = None) -> AnswerDecoder:
        def get_bounds(variable_id: int) -> tuple[Exact, Exact]:
            variable = self._get_variable(variable_id)
            return to_exact(variable.lower_bound), to_exact(variable.upper_bound)

        source = (self.model.export_model() if proto is None else proto).objective
        objective, products = self._export.read_objective(source)
        objective = replace(objective, residual_bound=math.inf) if products else objective
        return AnswerDecoder(self._task, self._objective, objective, get_bounds, gap)

    def _check_downward_uses(
        self, weight: Exact, products: Sequence[tuple[int, int, float]], rows: list[MipRow]
    ) -> None:
        root = self._objective.column
        if weight < 0 or any(root in product[:2] for product in products):
            self._reject_downward_use("the objective")
        for row in rows:
            weight = row.terms.get(root, 0)
            is_limited = weight and math.isfinite(row.upper if weight > 0 else row.lower)
            if is_limited or any(root in product[:2] for product in row.products):
                self._reject_downward_use(row.label)

    def _check_side_rows(self, columns: list[int], is_changed: Bools) -> None:
        constraints = self._task.constraints
        activities = constraints.compute_activities(np.array(columns, np.int64))
        is_violated = (activities < constraints.lower) | (activities > constraints.upper)
        if (is_violated & self._export.find_unchanged_side_rows(is_changed)).any():
            raise ConstraintError("the solution violates a constraint after rounding to integers")

    def _check_rows(self, rows: list[MipRow], values: Mapping[int, Exact]) -> str | None:
        """Return the label of a violated row on the log-probability. Raise for an integer row."""
        root, violated = self._objective.column, None
        for row in rows:
            variables = {*row.terms, *(x for product in row.products for x in product[:2])}
            is_limit = self._objective.is_logarithmic and root in variables
            is_integer = all(isinstance(values[x], int) for x in variables - {root})
            is_enforced = row.indicator is None or values[row.indicator[0]] == row.indicator[1]
            if not is_enforced or not (is_limit or (is_integer and root not in variables)):
                continue
            weight = abs(row.terms.get(root, 1))
            tolerance = weight * FLOAT_ERROR * is_limit
            if not is_integer:  # an equality defines a continuous variable from the model's value
                tolerance += MIP_TOLERANCE + weight * self.precision * (row.lower == row.upper)
            activity = sum(to_exact(a) * values[x] for x, a in row.terms.items())
            activity += _sum_products(row.products, values)
            if max(to_exact(row.lower) - activity, activity - to_exact(row.upper)) <= tolerance:
                continue
            if not is_limit:
                raise ConstraintError(
                    f"the solution violates the added {row.label} after rounding to integers: "
                    "call solve(), which is exact"
                )
            violated = row.label
        return violated


def _sum_products(products: Sequence[tuple[int, int, float]], values: Mapping[int, Exact]) -> Exact:
    return sum(to_exact(a) * values[x] * values[y] for x, y, a in products)
