"""One interface to the two model types that can embed a circuit: `CpModel` and `mathopt.Model`."""

import math
import sys
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from spnopt.constraints.objective import FLOAT_ERROR
from spnopt.errors import BudgetError, QueryError
from spnopt.export.error_budget import ErrorBudget
from spnopt.passes.diagrams import Diagrams
from spnopt.passes.encoding.mip import add_circuit_rows, add_tangent_rows, estimate_tolerance
from spnopt.passes.encoding.sat_builder import CpSatBuilder
from spnopt.passes.encoding.sat_flow import FLOW_ROUNDING_SHARE, add_flow
from spnopt.passes.encoding.sat_log_space import add_log_space, choose_rounding_error
from spnopt.passes.flow.program import FlowProgram
from spnopt.passes.log_space import ZERO_MARGIN
from spnopt.passes.piecewise_linear import APPROXIMATION_SHARE, LinearisedProgram
from spnopt.passes.rows import RowsBuilder

_CP_MODEL = "ortools.sat.python.cp_model"
_MATHOPT = "ortools.math_opt.python"


class CpSatAdapter:
    def __init__(self, model: Any) -> None:
        self._model, self._library = model, sys.modules[_CP_MODEL]

    def is_expression(self, item: object) -> bool:
        return isinstance(item, self._library.LinearExpr)

    def is_representable(self, value: float) -> bool:
        return float(value).is_integer() and abs(value) < 2**53

    def check_expression(self, name: str, item: Any) -> None:
        if not self.is_expression(item) or not item.is_integer():
            raise QueryError(f"the input for {name} must be an integer variable or expression")
        variables = self._library.cmh.FlatIntExpr(item).vars
        if any(variable.model_proto is not self._model.proto for variable in variables):
            raise QueryError(f"the input for {name} belongs to another model")

    def add_one_hot(self, count: int) -> list[Any]:
        indicators = [self._model.new_bool_var("") for _ in range(count)]
        self._model.add_exactly_one(indicators)
        return indicators

    def add_equality(self, indicators: list[Any], weights: Sequence[Any], target: Any) -> None:
        total = self._library.LinearExpr.weighted_sum(indicators, [int(w) for w in weights])
        self._model.add(total == target)

    def lower_circuit(self, diagrams: Diagrams, budget: ErrorBudget, two_sided: bool) -> None:
        """Prepare a lowering without changing the model. Only log space is two-sided here."""
        self._lowered: FlowProgram | LinearisedProgram
        if two_sided:
            self._lowered = budget.linearise(diagrams, APPROXIMATION_SHARE)
            _compute_nonzero_threshold(self._lowered, self._lowered.error)
        else:
            self._lowered = budget.lower_flow(diagrams, 1 / (1 + FLOW_ROUNDING_SHARE))

    def add_lowering(self, slots: list[Any]) -> tuple[Any, float]:
        """Return a lower bound on the circuit over the indicators `slots`, and its error."""
        builder, lowered = CpSatBuilder(len(self._model.proto.variables)), self._lowered
        indices = [x.index for x in slots]
        if isinstance(lowered, FlowProgram):
            objective = add_flow(builder, lowered, indices)
        else:
            objective = add_log_space(builder, lowered, indices, choose_rounding_error(lowered))
            log_scale = objective.log_scale - FLOAT_ERROR
            precision = objective.precision + 2 * FLOAT_ERROR
            objective = replace(objective, log_scale=log_scale, precision=precision)
            threshold = objective.compute_threshold(_compute_nonzero_threshold(lowered, precision))
            builder.add_row([objective.column], [1], threshold, 2**62)
        builder.merge_into(self._model.proto)
        self._objective = objective
        self._root = self._model.get_int_var_from_proto_index(objective.column)
        return objective.unit * self._root + objective.log_scale, objective.precision

    def build_lower_bound(self, log_probability: float) -> Any:
        return self._root >= self._objective.compute_threshold(log_probability)

    def get_values(self, solution: Any, indicators: list[Any]) -> list[float]:
        if not len(solution.response_proto.solution):
            raise QueryError("the solver has no solution")
        return [solution.value(x) for x in indicators]


class MathOptAdapter:
    def __init__(self, model: Any) -> None:
        self._model, self._library = model, sys.modules[f"{_MATHOPT}.variables"]

    def is_expression(self, item: object) -> bool:
        return isinstance(item, self._library.LinearBase)

    def is_representable(self, value: float) -> bool:
        return math.isfinite(value)

    def check_expression(self, name: str, item: Any) -> None:
        if not self.is_expression(item):
            raise QueryError(f"the input for {name} must be a variable or a linear expression")
        try:
            for variable in self._library.as_flat_linear_expression(item).terms:
                self._model.check_compatible(variable)
        except ValueError:
            raise QueryError(f"the input for {name} belongs to another model") from None

    def add_one_hot(self, count: int) -> list[Any]:
        indicators = [self._model.add_binary_variable() for _ in range(count)]
        self.add_equality(indicators, [1] * count, 1)
        return indicators

    def add_equality(self, indicators: list[Any], weights: Sequence[Any], target: Any) -> None:
        total = sum(float(w) * x for w, x in zip(weights, indicators, strict=True))
        self._model.add_linear_constraint(expr=total - target, lb=0, ub=0)

    def lower_circuit(self, diagrams: Diagrams, budget: ErrorBudget, two_sided: bool) -> None:
        """Prepare the rows without changing the model."""
        share, builder = APPROXIMATION_SHARE / (1 + two_sided), RowsBuilder()
        builder.add_columns("x", diagrams.variables.slot_count, 0, 1)
        flow = budget.lower_flow(diagrams, share)
        self._objective, self._margin = add_circuit_rows(builder, flow), estimate_tolerance(flow)
        if two_sided:
            self._objective = add_tangent_rows(
                builder, budget.linearise(diagrams, share), self._objective
            )
        self._rows = builder.build_rows()

    def add_lowering(self, slots: list[Any]) -> tuple[Any, float]:
        """Return a lower bound on the circuit over the indicators `slots`, and its error."""
        rows, variables, objective = self._rows, slots.copy(), self._objective
        domains = zip(rows.column_lower.tolist(), rows.column_upper.tolist(), strict=True)
        for lower, upper in list(domains)[len(slots) :]:
            variables.append(self._model.add_variable(lb=lower, ub=upper))
        for columns, coefficients, lower, upper in rows.iter_rows():
            row = self._model.add_linear_constraint(lb=lower, ub=upper)
            for column, coefficient in zip(columns, coefficients, strict=True):
                row.set_coefficient(variables[column], coefficient)
        self._root, error = (
            variables[objective.column] - self._margin,
            objective.precision + self._margin,
        )
        self._min_threshold = objective.log_floor - error - 1
        self._max_threshold = objective.log_ceiling + 1
        return self._root, error

    def build_lower_bound(self, log_probability: float) -> Any:
        return self._root >= min(max(log_probability, self._min_threshold), self._max_threshold)

    def get_values(self, solution: Any, indicators: list[Any]) -> list[float]:
        if not solution.has_primal_feasible_solution():
            raise QueryError("the solver has no solution")
        return list(solution.variable_values(indicators))


type ModelAdapter = CpSatAdapter | MathOptAdapter


def create_adapter(model: object) -> ModelAdapter:
    # If `model` has one of these types, its library is already imported.
    if _CP_MODEL in sys.modules and isinstance(model, sys.modules[_CP_MODEL].CpModel):
        return CpSatAdapter(model)
    mathopt = sys.modules.get(f"{_MATHOPT}.model")
    if mathopt is not None and isinstance(model, mathopt.Model):
        return MathOptAdapter(model)
    raise QueryError(f"model must be a CpModel or a mathopt.Model, got {type(model).__name__}")


def _compute_nonzero_threshold(linearised: LinearisedProgram, error: float) -> float:
    """Return a log-value that exactly the points of nonzero probability reach in the model."""
    if error + 1 >= ZERO_MARGIN + 2 * linearised.program.error_term_count:
        raise BudgetError(f"the circuit is too large to embed: its error would be {error:.3g} nats")
    return linearised.program.log_floor - error - 1
