"""Evaluate an outside solver's answer on the circuit, with the model's exact objective."""

import math
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from fractions import Fraction
from itertools import pairwise

from spnopt.constraints.objective import Exact, Objective, compute_activity
from spnopt.passes.encoding.columns import decode_point
from spnopt.passes.encoding.objective import EncodedObjective
from spnopt.result import Infeasibility, Result
from spnopt.solving.extended.state import ExtendedState
from spnopt.solving.extended.task import ExtendedTask
from spnopt.solving.state import Settings
from spnopt.solving.task import Task

type Values = Sequence[Exact] | Mapping[int, Exact]  # by variable id


class RangeWarning(UserWarning):
    """A solution's log-probability is below the model's `log_range`."""


class ProofWarning(UserWarning):
    """The solver's proof or solution is rejected, so the result does not have its status."""


class AnswerDecoder:
    """`objective` is over the solver's variable ids, whose bounds `get_bounds` returns."""

    def __init__(
        self,
        task: Task,
        encoded: EncodedObjective,
        objective: Objective,
        get_bounds: Callable[[int], tuple[Exact, Exact]],
        gap: float,
    ) -> None:
        self._task, self._encoded, self._objective = task, encoded, objective
        extended = ExtendedTask.from_task(Task(task.circuit, task.constraints, objective))
        self.state = state = ExtendedState(extended, Settings(gap=gap))
        state.log_bound = min(encoded.log_ceiling, task.circuit.log_total)
        log_end = state.log_bound if objective.weight > 0 else encoded.log_floor
        bound = objective.weight * Fraction(log_end) + objective.offset
        state.update_upper_bound(bound + self._bound_terms(get_bounds))

    def evaluate_circuit(self, columns: list[int]) -> float:
        """Return the log-probability of the solution with these values of the task's columns."""
        self._columns = columns
        self._point = decode_point(self._task.constraints, columns.__getitem__)
        self._log_value = self._task.evaluate(self._point)
        return self._log_value

    def submit_solution(self, values: Values, violated: str | None, residual: Exact = 0) -> None:
        """Accept the evaluated solution, unless it violates the limit with the label `violated`.

        `residual` is the value of the objective's quadratic terms.
        """
        objective, log_value, encoded = self._objective, self._log_value, self._encoded
        if violated is not None:
            cause = f"its exact log-probability {log_value:.9g} violates {violated}"
            warnings.warn(f"the solution is rejected, since {cause}: call solve()", ProofWarning, 3)
        elif log_value > -math.inf:
            value = objective.weight * Fraction(log_value) + objective.offset + residual
            value += compute_activity(objective.terms, values)  # type: ignore[arg-type]
            self.state.submit_solution(value, log_value, self._point, self._columns)
        if self.state.is_solved:
            if self.state.incumbent is None:
                self.state.infeasibility = Infeasibility.ZERO_PROBABILITY
        elif log_value < encoded.log_floor and not encoded.is_logarithmic:
            cause = f"log-probability {log_value:.6g} is below log_range[0] = "
            cause += f"{encoded.log_floor:.6g}, so a better solution may exist"
            warnings.warn(f'{cause}; use lowering="flow"', RangeWarning, 3)

    def build_result(self, solver_name: str, seconds: float) -> Result:
        return replace(self.state.to_result(), route=(solver_name,), seconds=seconds)

    def _bound_terms(self, get_bounds: Callable[[int], tuple[Exact, Exact]]) -> Exact:
        """Return the terms' maximum under the variables' domains alone."""
        terms, variables = self._objective.terms, self._task.constraints.variables
        maximum = self._objective.residual_bound or 0
        for first, end in pairwise(variables.start.tolist() if terms else ()):
            maximum += max(terms.get(slot, 0) for slot in range(first, end))
        others = ((x, a) for x, a in terms.items() if x >= variables.slot_count)
        return maximum + sum(a * get_bounds(x)[a > 0] for x, a in others)
