"""`solver="auto"`: the search, in alternating time slices with CP-SAT until a point is feasible.

CP-SAT's presolve and linear programs refute counting arguments, on which nogoods are exponential.
"""

import math
from contextlib import suppress

from spnopt._support.deadline import DeadlineExceeded
from spnopt.solving.search.engine import Engine
from spnopt.solving.state import SolveState
from spnopt.solving.task import Task

_FIRST_SLICE_SECONDS = 1.0  # most tasks have an incumbent by then, and never import OR-Tools
_SAT_FACTOR, _SLICE_GROWTH = 2, 3  # CP-SAT restarts in each slice, so the slices must grow


def solve(state: SolveState) -> None:
    engine, seconds = Engine(state), _FIRST_SLICE_SECONDS
    while state.incumbent is None and state.task.constraints.row_count:
        engine.advance(seconds)
        if engine.is_finished:
            return
        state.deadline.check()
        if state.incumbent is None and _decide_feasibility(state, _SAT_FACTOR * seconds):
            break
        seconds *= _SLICE_GROWTH
    if not (state.is_solved and state.route):
        engine.advance(math.inf)


def _decide_feasibility(state: SolveState, seconds: float) -> bool:
    """Return whether CP-SAT has satisfied or refuted the constraints."""
    from spnopt.solving.ortools.solvers import find_feasible_point

    # Under a floor, the circuit's presolve would only repeat the search's work.
    has_floor = state.log_value > -math.inf
    task = Task.from_constraints(state.task.constraints) if has_floor else state.task
    child = SolveState(task, state.settings.limit_time(seconds))
    child.route = state.route
    with suppress(DeadlineExceeded):
        find_feasible_point(child)
    if child.incumbent is not None:
        state.submit_solution(child.incumbent)
    if not has_floor or child.log_bound == -math.inf:
        state.update_upper_bound(child.log_bound)
    return child.incumbent is not None or child.is_solved
