"""The solve of an `ExtendedTask` in progress, in the units of its maximised objective."""

import math
from dataclasses import replace

from padd.arrays import Ints
from spnopt.constraints.objective import Exact
from spnopt.result import ObjectiveValue, Result
from spnopt.solving.extended.task import ExtendedTask
from spnopt.solving.search.heuristics import compute_upper_bound
from spnopt.solving.state import BaseState, Settings


class ExtendedState(BaseState):
    def __init__(self, task: ExtendedTask, settings: Settings) -> None:
        super().__init__(settings, -math.inf, math.inf)
        self.task = task
        self.log_bound = math.inf
        self.no_goods: list[list[int]] = []  # slots that later searches may not all select
        self.conflicts: list[dict[int, int]] = []  # values, by column, that no solution has
        self._excluded_bound: Exact = -math.inf  # on the points that `no_goods` exclude
        self._log_value, self._column_values = -math.inf, list[Exact]()  # of the incumbent

    def list_slots(self, point: Ints) -> list[int]:
        variables = self.task.relaxation.circuit.variables
        return list((variables.start[:-1] + point[: len(variables)]).tolist())

    def submit_point(self, point: Ints) -> bool:
        """Evaluate a point that satisfies the residual constraints. Return whether it is valid."""
        task, constraints = self.task, self.task.relaxation.constraints
        log_value, values = (
            task.relaxation.evaluate(point),
            constraints.encode_point(point).tolist(),
        )
        if log_value == -math.inf or not constraints.is_satisfied(point):
            return False
        if is_feasible := all(row.is_satisfied(log_value, values) for row in task.probability_rows):
            self.submit_solution(
                task.objective.evaluate(log_value, values), log_value, point, values
            )
        return is_feasible

    def submit_solution(
        self, objective: Exact, log_value: float, point: Ints, values: list[Exact]
    ) -> None:
        """Keep a checked solution, with `values` by column, if it improves the incumbent."""
        if objective > self.value:
            self._log_value, self._column_values = log_value, values
            self._update_incumbent(objective, point)

    def add_no_good(self, slots: list[int], bound: Exact) -> None:
        """Exclude the points that select all of `slots`, whose objective is at most `bound`."""
        self._excluded_bound = max(self._excluded_bound, bound)
        self.no_goods.append(slots)

    def update_upper_bound(self, bound: Exact) -> None:
        """Record that no point outside the no-goods is above both `bound` and the incumbent."""
        super().update_upper_bound(max(bound, self._excluded_bound))

    def report_progress(self, value: Exact, bound: Exact) -> None:
        sign = self.task.objective.sign
        super().report_progress(sign * value, sign * bound)

    def to_result(self) -> Result:
        task, objective, values = self.task, self.task.objective, self._column_values
        circuit, log_bound = task.relaxation.circuit, self.log_bound
        has_terms = objective.terms or objective.residual_bound is not None
        if self.bound == -math.inf or (objective.weight > 0 and not has_terms):
            log_bound = float((self.bound - objective.offset) / abs(objective.weight or 1))
        if log_bound == math.inf:
            log_bound = compute_upper_bound(circuit)
        helpers = {name: values[column] for name, column in task.names.items() if values}
        result = self._build_result(circuit, self._log_value, log_bound, helpers)
        value = None if self.incumbent is None else objective.to_user_value(self.value)
        custom = ObjectiveValue(value, objective.to_user_value(self.bound))
        return replace(
            result,
            custom_objective=None if objective.is_default else custom,
            solver_values=dict(zip(task.variable_ids, values, strict=False)),
        )
