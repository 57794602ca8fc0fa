"""The open model for CP-SAT."""

import math
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from itertools import chain
from typing import Any

from spnopt._support.interrupts import restore_sigint_handler
from spnopt.constraints.objective import Exact, Objective, ProbabilityRow, compute_activity
from spnopt.errors import QueryError
from spnopt.export.decoding import AnswerDecoder, ProofWarning
from spnopt.export.open_models import OpenModel
from spnopt.export.readback import sat_text
from spnopt.export.readback.sat import SatReader
from spnopt.export.readback.sat_export import SatExport, read_solver_objective
from spnopt.passes.limits import is_threshold
from spnopt.passes.options import FLOW
from spnopt.result import Infeasibility, Result
from spnopt.solving.extended.task import ExtendedTask
from spnopt.solving.ortools.sat_trust import find_distrust_reason

_REPORTING_ERROR = Fraction(1, 2**48)  # relative, of an objective that CP-SAT reports as a double

type _Limits = list[tuple[str, ProbabilityRow | None]]  # with labels; None for any other use


@dataclass(frozen=True, eq=False, repr=False)
class SatModel(OpenModel):
    """`model` is a `CpModel` with the problem's constraints and objective."""

    _export: SatExport

    def log_objective(self, solver: Any) -> float:
        """Return the log-probability that the model assigns to the solution of `solver`."""
        solution = solver.response_proto.solution
        if not len(solution):
            raise QueryError("the solver has no solution")
        return self._objective.to_log_probability(solution[self._objective.column])

    def decode(self, solver: Any, gap: float = 1e-6) -> Result:
        """Re-evaluate a `CpSolver`'s solution. It is optimal only if the bound proves it."""
        restore_sigint_handler()
        response, decoder = solver.response_proto, self._create_decoder(gap)
        status, state, limits = response.status.name, decoder.state, list(self._iter_limits())
        self._check_downward_uses(state.task.objective, limits)
        if status not in ("OPTIMAL", "FEASIBLE", "INFEASIBLE"):
            return decoder.build_result("cp-sat", response.wall_time)
        reason = find_distrust_reason(self.model.proto, solver.parameters, self._iter_user_protos())
        if status != "INFEASIBLE":
            values = list(response.solution)
            if reason is None:
                state.update_upper_bound(self._read_bound(response, state.task.objective, limits))
            log_value = decoder.evaluate_circuit(values[: self._task.constraints.column_count])
            violated = (
                label
                for label, row in limits
                if row and log_value > -math.inf and not row.is_satisfied(log_value, values)
            )
            decoder.submit_solution(values, next(violated, None))
        elif reason is None and not limits:  # the model's error may decide a limit
            state.update_upper_bound(-math.inf)
            has_zeros = (
                self.lowering != FLOW and self._task.is_plain
            )  # assignments of probability 0
            state.infeasibility = Infeasibility.CONSTRAINTS if has_zeros else None
        if reason is not None and status not in ("FEASIBLE", state.status.name):
            warnings.warn(f"{status} is not accepted, since {reason}", ProofWarning, stacklevel=2)
        return decoder.build_result("cp-sat", response.wall_time)

    def _get_variable(self, column: int) -> Any:
        return self.model.get_int_var_from_proto_index(column)

    def _get_id(self, variable: Any) -> int:
        return int(variable.index)

    def _encode_threshold(self, log_probability: float) -> int:
        thresholds, min_error = self._export.thresholds, self._objective.error_range[0]
        bound = self._objective.compute_threshold(log_probability - min_error)
        thresholds[bound] = max(float(log_probability), thresholds.get(bound, -math.inf))
        return bound

    def _read_model(self) -> ExtendedTask:
        return SatReader(self._export).read_model(self.model)

    def _create_decoder(self, gap: float) -> AnswerDecoder:
        def get_bounds(index: int) -> tuple[int, int]:
            domain = list(self.model.proto.variables[index].domain)
            return domain[0], domain[-1]

        objective = self._export.read_objective(self.model.proto)
        return AnswerDecoder(self._task, self._objective, objective, get_bounds, gap)

    def _read_bound(self, response: Any, objective: Objective, limits: _Limits) -> Exact:
        """Convert the solver's bound to one on the exact objective, if that is sound."""
        proto, encoded = self.model.proto, self._objective
        # A limit may exclude feasible points. Below a threshold, these are less probable too.
        is_increasing = objective.weight > 0 and not objective.terms
        if not all(is_increasing and row and is_threshold(row) for _, row in limits):
            return math.inf
        if proto.has_floating_point_objective():  # CP-SAT scales it to unreliable magnitudes
            return math.inf
        terms, offset, sign = read_solver_objective(proto)
        value = compute_activity(terms, response.solution) + offset
        bound = sign * Fraction(response.best_objective_bound)
        error = _REPORTING_ERROR * (abs(value) + abs(bound) + abs(offset))
        if abs(sign * Fraction(response.objective_value) - value) > error:
            return math.inf  # the objective has changed since the solve
        is_exported = self._export.has_exported_objective(proto)
        if is_exported and objective.is_default:
            return encoded.to_log_bound(response.best_objective_bound / encoded.sat_scale)
        error += max(objective.weight * Fraction(end) for end in encoded.error_range)
        return bound + error + self._export.objective_error * is_exported

    def _iter_limits(self) -> Iterator[tuple[str, ProbabilityRow | None]]:
        """Yield every use of the log-probability, but for its term in the objective."""
        proto, export, root = self.model.proto, self._export, self._objective.column
        for index in range(export.first_limit, len(proto.constraints)):
            constraint = proto.constraints[index]
            row = export.read_limit(index, constraint)
            if row or root in sat_text.list_variables(str(constraint)):
                yield f"constraint {constraint.name or index!r}", row
        if list(proto.variables[root].domain) != list(export.proto.variables[root].domain):
            yield "the domain of its variable", None
        has_domain = proto.has_objective() and len(proto.objective.domain)
        if has_domain and root in read_solver_objective(proto)[0]:
            yield "the objective's domain", None

    def _check_downward_uses(self, objective: Objective, limits: _Limits) -> None:
        if objective.weight < 0:
            self._reject_downward_use("the objective")
        for label, row in limits:
            if row is None or not row.is_lower_limit:
                self._reject_downward_use(label)

    def _iter_user_protos(self) -> Iterator[Any]:
        """Yield the constraints outside the circuit's encoding, and the objective."""
        proto, export = self.model.proto, self._export
        indices = chain(export.side_rows, range(export.first_limit, len(proto.constraints)))
        parts = [proto.constraints[index] for index in indices]
        for part in [*parts, proto.objective] if proto.has_objective() else parts:
            if sat_text.list_variables(str(part)) != [self._objective.column]:
                yield part  # a threshold only tightens a domain of the encoding
