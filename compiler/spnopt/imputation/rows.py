"""Solve single rows. A `RowSolver` holds only arrays and names, so any worker can unpickle it."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from padd.arrays import Bools, Ints
from spnopt.circuit import Circuit
from spnopt.constraints.linear import LinearConstraints
from spnopt.errors import ImpossibleEvidenceError, QueryError, SpnoptError
from spnopt.result import Infeasibility, Status
from spnopt.solving import registry
from spnopt.solving.state import Settings, SolveState, start_deadline
from spnopt.solving.task import Task
from spnopt.tables import MISSING

ERROR = "error"  # the status of a row that defines no valid task
BLANK = "blank"  # the status of a row that has only delimiters

Key = tuple[Any, ...]  # for each variable, its CellReader's value for the row's cell

_REASONS = {
    Infeasibility.CONSTRAINTS: "no way of filling the row meets the constraints",
    Infeasibility.ZERO_PROBABILITY: "whatever meets the constraints has probability zero",
    Status.INFEASIBLE: "nothing of probability above zero meets the constraints",
    Status.FEASIBLE: "the solver stopped before it had a proof",
    Status.UNKNOWN: "the solver stopped before it had an answer",
}


class Outcome(NamedTuple):
    status: str
    log_probability: float | None = None  # of the completed row
    slots: tuple[int, ...] = ()  # the values for its empty cells
    reason: str = ""


@dataclass(frozen=True, eq=False)
class RowSolver:
    circuit: Circuit  # simplified
    constraints: LinearConstraints  # over every variable that a constraint may reference
    rule_texts: list[str]
    fillable: Bools  # per variable; the empty cells of the others are summed out
    solver: str
    time_limit: float | None
    settings: Settings

    def probe_row(self, key: Key) -> Outcome | None:
        """Return the outcome of an invalid or easy row, and None if it needs `solve_row`."""
        try:
            task, is_empty = self._build_task(key)
        except QueryError as error:
            return Outcome(ERROR, reason=str(error))
        if self.solver == "auto" and self.time_limit != 0:
            state = registry.probe_task(task, self.settings)
            if state.status is Status.OPTIMAL:
                return self._to_outcome(state, is_empty)
        if (origin := task.constraints.find_violated_origin()) is not None:
            return Outcome(Status.INFEASIBLE.value, reason=f"it breaks {self.rule_texts[origin]}")
        return None

    def solve_row(self, key: Key) -> Outcome:
        task, is_empty = self._build_task(key)
        settings = replace(self.settings, deadline=start_deadline(self.time_limit))
        try:
            state = registry.solve(task, self.solver, settings)
        except SpnoptError as error:
            return Outcome(ERROR, reason=str(error))
        if state.interrupted:
            raise KeyboardInterrupt
        return self._to_outcome(state, is_empty)

    def _build_task(self, key: Key) -> tuple[Task, Bools]:
        """Return the task over the row's empty cells, and a mask of their variables."""
        variables, cells = self.circuit.variables, list(key)
        for v in self._continuous_variables:
            cells[v] = MISSING
        positions = np.array(cells, np.int64)
        inputs = variables.encode_positions(positions)
        for v in self._continuous_variables:
            if key[v] is not None:
                inputs[slice(*variables.start[v : v + 2])] = variables[v].evaluate_densities(key[v])
        is_missing = positions == MISSING
        if (is_invalid := self._is_required & is_missing).any():
            name = variables[int(is_invalid.argmax())].name
            raise QueryError(f"a constraint needs {name}, which is empty and summed out")
        is_empty, indices = self.fillable & is_missing, self._constraint_variables
        circuit = self.circuit.fold_inputs(inputs, is_empty, -self.circuit.log_scale)
        if circuit.log_scale == -math.inf:
            raise ImpossibleEvidenceError("the row's observed cells have probability zero")
        constraints = self.constraints.fix_variables(
            positions[indices], is_empty[indices], circuit.variables
        )
        return Task(circuit, constraints), is_empty

    def _to_outcome(self, state: SolveState, is_empty: Bools) -> Outcome:
        status, point = state.status, state.incumbent
        reason = _REASONS.get(state.infeasibility or status, "")
        if point is None:
            return Outcome(status.value, reason=reason)
        first_slots = self.circuit.variables.start[:-1][is_empty]
        slots = first_slots + point[: len(first_slots)]
        return Outcome(status.value, state.log_value, tuple(slots.tolist()), reason)

    @cached_property
    def _continuous_variables(self) -> list[int]:
        return [v for v, variable in enumerate(self.circuit.variables) if variable.densities]

    @cached_property
    def _constraint_variables(self) -> Ints:
        """The index in the circuit of each variable of `constraints`."""
        names = self.constraints.variables.names
        return np.array(list(map(self.circuit.variables.index, names)), np.int64)

    @cached_property
    def _is_required(self) -> Bools:
        """Per variable, whether a constraint references it although it cannot be filled."""
        variables, column = self.constraints.variables, self.constraints.column
        referenced = variables.slot_variable[column[column < variables.slot_count]]
        indices = np.arange(len(self.fillable))
        return np.isin(indices, self._constraint_variables[referenced]) & ~self.fillable
