"""Start a solve from the last answer to a problem that has since changed."""

import math
import time
from dataclasses import dataclass, replace

import numpy as np

from padd.arrays import Bools, Ints
from spnopt.constraints.linear import LinearConstraints
from spnopt.constraints.objective import Exact
from spnopt.solving import registry
from spnopt.solving.dispatch import solve_task
from spnopt.solving.state import BaseState, Settings
from spnopt.solving.task import Task

_REPAIR_TIME_SHARE = 0.2  # of the last solve's time
_MIN_REPAIR_SECONDS = 0.01  # with less, the repair's setup costs more than an incumbent saves


@dataclass(frozen=True, eq=False)
class _Answer:
    method: tuple[object, ...]  # the solver and its compile options
    change_count: int
    relaxation_count: int
    point: Ints
    bound: Exact
    is_solved: bool
    seconds: float  # of the longest solve so far


class WarmStart:
    """One problem's last answer. A solver starts only from its own, so solvers stay comparable."""

    def __init__(self) -> None:
        self._answer: _Answer | None = None

    def solve_task(
        self, task: Task, solver: str, settings: Settings, change_count: int, relaxation_count: int
    ) -> BaseState:
        """Solve the problem's current task. The counts are those of its `ConstraintStore`."""
        last, method = self._answer, (solver, settings.compile_options)
        point, bound, seconds, started = None, math.inf, 0.0, time.monotonic()
        is_interrupted = False
        is_repeated = last is not None and last.is_solved and last.change_count == change_count
        if last is not None and last.method == method and not is_repeated:
            bound = last.bound if last.relaxation_count == relaxation_count else math.inf
            point, is_interrupted = _find_initial_point(last, task, solver, settings)
            seconds = last.seconds
            if is_interrupted:
                settings = settings.limit_time(0)
        state = solve_task(task, solver, settings, bound, initial_point=point)
        state.interrupted |= is_interrupted
        if state.incumbent is not None and solver in registry.EXACT:
            seconds, counts = (
                max(seconds, time.monotonic() - started),
                (change_count, relaxation_count),
            )
            self._answer = _Answer(
                method, *counts, state.incumbent, state.bound, state.is_solved, seconds
            )
        return state


def _find_initial_point(
    last: _Answer, task: Task, solver: str, settings: Settings
) -> tuple[Ints | None, bool]:
    """Return the last point if it satisfies the rows, or else a repair; and whether Ctrl-C came."""
    constraints, variables = task.constraints, task.constraints.variables
    has_same_size = len(last.point) == len(variables) + len(constraints.helpers)
    if has_same_size and constraints.is_satisfied(last.point):
        return last.point, False
    seconds = _REPAIR_TIME_SHARE * min(last.seconds, settings.deadline.remaining_seconds)
    positions = last.point[: len(variables)]
    if (
        seconds < _MIN_REPAIR_SECONDS
        or (is_free := _find_violating_variables(constraints, positions)).all()
    ):
        return None, False
    fixed_slots = (variables.start[:-1] + positions)[~is_free]
    restricted = constraints.add_row(fixed_slots, 1, len(fixed_slots), len(fixed_slots))
    subtask = replace(task, constraints=restricted)
    state = solve_task(subtask, solver, settings.limit_time(seconds), explain=False)
    return state.incumbent, state.interrupted


def _find_violating_variables(constraints: LinearConstraints, positions: Ints) -> Bools:
    """Return the mask of the variables in a row that `positions` violate, whatever the helpers."""
    variables, bounds = constraints.variables, constraints.compute_column_bounds()
    bounds[: variables.slot_count] = 0
    bounds[variables.start[:-1] + positions] = 1
    columns = constraints.column[constraints.find_violated_rows(bounds)[constraints.entry_row]]
    is_free = np.zeros(len(variables), bool)
    is_free[variables.slot_variable[columns[columns < variables.slot_count]]] = True
    return is_free
