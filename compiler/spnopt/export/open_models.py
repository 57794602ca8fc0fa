"""Open models: they keep every possible assignment, so users can add constraints to them."""

import math
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from spnopt._support.formatting import format_suggestion
from spnopt.errors import QueryError
from spnopt.export.decoding import AnswerDecoder
from spnopt.passes.encoding.objective import EncodedObjective
from spnopt.passes.limits import describe_task
from spnopt.passes.options import FLOW
from spnopt.result import Result
from spnopt.solving import registry
from spnopt.solving.extended.decomposition import solve_extended
from spnopt.solving.extended.task import ExtendedTask
from spnopt.solving.query import QuerySource
from spnopt.solving.state import Settings
from spnopt.solving.task import Task


@dataclass(frozen=True, eq=False, repr=False)
class OpenModel(ABC):
    model: Any
    _task: Task
    _objective: EncodedObjective
    _source: QuerySource

    @property
    def lowering(self) -> str:
        """Either "flow", "mccormick" or "log-space"."""
        return self._objective.lowering

    @property
    def log_range(self) -> tuple[float, float]:
        """The log-probabilities that the model resolves. No assignment is above this range."""
        return self._objective.log_floor, self._objective.log_ceiling

    @property
    def precision(self) -> float:
        """The maximum error, in nats, of the best `log_probability` within `log_range`."""
        return self._objective.precision

    @property
    def log_probability(self) -> Any:
        """A linear expression, in nats. `solve` reads it as the exact log-probability."""
        root, objective = self._get_root(), self._objective
        is_in_nats = (objective.unit, objective.log_scale) == (1, 0)
        return root if is_in_nats else objective.unit * root + objective.log_scale

    def __repr__(self) -> str:
        task = self._task
        lines = describe_task(task.constraints, task.objective, task.probability_rows)
        details = "".join(f"; exported {label}: {text}" for label, text in lines)
        return f"<{type(self).__name__}: {self._objective}{details}>"

    def indicator(self, name: str, value: object) -> Any:
        """Return the binary variable that is 1 when the query variable `name` equals `value`."""
        return self._get_variable(self._task.circuit.variables.get_slot(name, value))

    def helper(self, name: str) -> Any:
        """Return the integer variable of the problem's helper `name`."""
        names = [helper.name for helper in self._task.constraints.helpers]
        if name is None or name not in names:
            suggestion = format_suggestion(name, filter(None, names))
            raise QueryError(f"unknown helper variable {name!r}{suggestion}")
        return self._get_variable(self._task.constraints.variables.slot_count + names.index(name))

    def at_least(self, log_probability: float) -> Any:
        """Return a constraint that excludes every assignment below `log_probability`."""
        root, (log_floor, log_ceiling) = self._get_root(), self.log_range
        if math.isnan(log_probability):
            raise QueryError("log_probability must be a number, got nan")
        minimum = log_floor - 2 * self.precision - 1
        return root >= self._encode_threshold(min(max(log_probability, minimum), log_ceiling + 1))

    def solve(
        self,
        solver: str = "auto",
        time_limit: float | None = None,
        *,
        gap: float = 1e-6,
        threads: int | None = None,
        seed: int = 0,
        progress: Callable[[float, float], None] | None = None,
    ) -> Result:
        """Solve `model` with every change made to it, on the exact circuit. It is not modified.

        `gap` and the arguments of `progress` are in the objective's units.

        Raises:
            ConstraintError: if the circuit's encoding was changed, or is used by a constraint.
        """
        started = time.monotonic()
        registry.check_solver(solver)
        settings = Settings.from_options(time_limit, threads, gap, seed, progress=progress)
        try:
            result = solve_extended(self._read_model(), solver, settings).to_result()
        except KeyboardInterrupt:
            result = replace(self._create_decoder(gap).state.to_result(), interrupted=True)
        return self._source.finish_result(result, started)

    def get_value(self, result: Result, variable: Any) -> float:
        """Return the value of an indicator, a helper or an added variable in `solve`'s result."""
        if (value := result.solver_values.get(self._get_id(variable))) is None:
            raise QueryError(f"the result has no value for {variable}")
        return value

    @abstractmethod
    def _get_variable(self, column: int) -> Any: ...

    @abstractmethod
    def _get_id(self, variable: Any) -> int: ...

    @abstractmethod
    def _encode_threshold(self, log_probability: float) -> float: ...

    @abstractmethod
    def _read_model(self) -> ExtendedTask: ...

    @abstractmethod
    def _create_decoder(self, gap: float) -> AnswerDecoder: ...

    def _get_root(self) -> Any:
        if not self._objective.is_logarithmic:
            raise QueryError(
                "the McCormick lowering has no linear log-probability: "
                'compile with lowering="flow" or lowering="log-space"'
            )
        return self._get_variable(self._objective.column)

    def _reject_downward_use(self, label: str) -> None:
        """Raise if the expression is one-sided, since `label` gains from underestimating it."""
        if self.lowering == FLOW:
            raise QueryError(
                f"{label} pushes log_probability down, but the flow lowering limits it only from "
                'above: compile with lowering="log-space", or call solve()'
            )
