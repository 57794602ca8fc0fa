"""SCIP, for continuous and quadratic content. Its solutions are checked, and it proves nothing."""

import math
from collections.abc import Mapping
from datetime import timedelta
from fractions import Fraction
from functools import partial
from typing import Any

from ortools.math_opt.python import mathopt
from ortools.util.python.solve_interrupter import SolveInterrupter

from padd.arrays import Ints
from spnopt.constraints.objective import FLOAT_ERROR, Exact
from spnopt.errors import ConstraintError
from spnopt.passes.encoding.columns import decode_point
from spnopt.passes.encoding.mip import MIP_TOLERANCE
from spnopt.solving.extended.state import ExtendedState
from spnopt.solving.extended.task import MipResidual, MipRow, to_exact
from spnopt.solving.ortools.background import run_interruptibly

_MAX_TIME_LIMIT = 1e6  # seconds; a longer limit is treated as none
_TIME_SHARE = 0.8  # of the remaining time; completing the solution needs the rest


class ScipFallback:
    def __init__(self, state: ExtendedState, residual: MipResidual) -> None:
        self._state, self._residual, self._task = state, residual, state.task
        # Without the circuit's encoding, whose objective column is fixed at the exact value.
        self._model = model = mathopt.Model.from_model_proto(residual.proto)
        for row in residual.internal_rows:
            model.delete_linear_constraint(model.get_linear_constraint(row))
        kept_ids = {*self._task.variable_ids, residual.root}
        for variable in [x for x in model.variables() if x.id not in kept_ids]:
            model.delete_variable(variable)

    def complete_candidate(self, point: Ints) -> None:
        state, task, slots = self._state, self._task, self._state.list_slots(point)
        log_value, selected_slots = task.relaxation.evaluate(point), set(slots)
        if log_value == -math.inf:
            return
        slot_count = task.relaxation.circuit.variables.slot_count
        fixed = {slot: float(slot in selected_slots) for slot in range(slot_count)}
        for variable_id, value in (fixed | {self._residual.root: log_value}).items():
            variable = self._model.get_variable(variable_id)
            variable.lower_bound = variable.upper_bound = value
        if (values := self._run_solver(self._model)) is not None:
            values[self._residual.root] = log_value
            if all(self._is_satisfied(row, values) for row in self._residual.rows):
                columns = [values[variable_id] for variable_id in task.variable_ids]
                objective = task.objective.evaluate(log_value, columns)
                objective += _evaluate_row(self._residual.objective, values)
                state.submit_solution(objective, log_value, point, columns)
        state.add_no_good(slots, math.inf)

    def find_feasible_point(self, hint: Ints | None) -> bool | None:
        return None

    def solve_whole_task(self, seconds: float) -> bool:
        model = mathopt.Model.from_model_proto(self._residual.proto)
        if (values := self._run_solver(model)) is not None:
            constraints = self._task.relaxation.constraints
            slot_count = constraints.variables.slot_count
            point = decode_point(constraints, lambda c: int(values[c]) if c < slot_count else 0)
            self.complete_candidate(point)
        return True

    def _is_satisfied(self, row: MipRow, values: Mapping[int, float]) -> bool:
        """Check a row exactly, or within SCIP's tolerance if it has a continuous variable."""
        if row.indicator is not None and values[row.indicator[0]] != row.indicator[1]:
            return True
        root, factors = self._residual.root, (x for product in row.products for x in product[:2])
        tolerance = FLOAT_ERROR * abs(row.terms.get(root, 0))
        if any(x != root and isinstance(values[x], float) for x in (*row.terms, *factors)):
            finite_bounds = (abs(x) for x in (row.lower, row.upper) if math.isfinite(x))
            tolerance += MIP_TOLERANCE * max(1.0, 0.0, *finite_bounds)
        activity, slack = _evaluate_row(row, values), Fraction(tolerance)
        return bool(to_exact(row.lower) - slack <= activity <= to_exact(row.upper) + slack)

    def _run_solver(self, model: Any) -> dict[int, float] | None:
        """Return the best solution by variable id, with `int` values for integer variables."""
        settings, interrupter = self._state.settings, SolveInterrupter()
        settings.deadline.check()
        parameters = mathopt.SolveParameters(random_seed=settings.seed, relative_gap_tolerance=0)
        if (seconds := settings.deadline.remaining_seconds) < _MAX_TIME_LIMIT:
            parameters.time_limit = timedelta(seconds=_TIME_SHARE * seconds)
        for name in ("catchctrlc", "allowstrongdualreds", "allowweakdualreds"):
            parameters.gscip.bool_params[f"misc/{name}"] = False
        self._state.route.append("scip")
        solve = partial(mathopt.solve, model, mathopt.SolverType.GSCIP, params=parameters)
        future = run_interruptibly(
            lambda: solve(interrupter=interrupter), interrupter.interrupt, settings.deadline
        )
        if (error := future.exception()) is not None:
            raise ConstraintError(f"SCIP rejected the model: {error.__context__ or error}")
        result = future.result()
        if result.termination.reason is mathopt.TerminationReason.UNBOUNDED:
            raise ConstraintError("SCIP reports an unbounded objective: bound its variables")
        if not result.has_primal_feasible_solution():
            return None
        return {x.id: round(v) if x.integer else v for x, v in result.variable_values().items()}


def _evaluate_row(row: MipRow, values: Mapping[int, float]) -> Exact:
    linear_part = sum(to_exact(a) * to_exact(values[x]) for x, a in row.terms.items())
    products = (to_exact(a) * to_exact(values[x]) * to_exact(values[y]) for x, y, a in row.products)
    return linear_part + sum(products)
