"""Solve a task that has split rows, whose carries the search propagates poorly.

Each is joined again and rounded. A solution that fails the exact check becomes a no-good.
"""

from collections.abc import Callable
from dataclasses import replace

from padd.arrays import Ints
from spnopt.constraints.carries import add_no_good, complete_carries, relax_carries
from spnopt.constraints.linear import LinearConstraints
from spnopt.solving.state import SolveState
from spnopt.solving.task import Task

_BITS, _MIP_BITS = 60, 40  # of a rounded row; HiGHS rejects coefficients of 50 bits
_MAX_NO_GOODS = 8  # more are needed only if large terms cancel, and leave the small ones to decide


def solve_rounded_rows(
    state: SolveState, run_solver: Callable[[SolveState], None], is_mip: bool
) -> None:
    """Report solutions and bounds to `state`, which may remain unsolved."""
    constraints = state.task.constraints
    relaxed: LinearConstraints | None = relax_carries(constraints, _MIP_BITS if is_mip else _BITS)
    for _ in range(_MAX_NO_GOODS + 1):
        if relaxed is None:
            return
        point = _solve_relaxation(state, relaxed, run_solver)
        if point is None or state.is_solved or state.deadline.is_expired:
            return
        relaxed = add_no_good(relaxed, constraints, point)


def _solve_relaxation(
    state: SolveState, relaxed: LinearConstraints, run_solver: Callable[[SolveState], None]
) -> Ints | None:
    checked = None

    def forward_progress(log_value: float, log_bound: float) -> None:
        nonlocal checked
        if (point := child.incumbent) is not checked and point is not None:
            checked = point
            state.submit_solution(complete_carries(state.task.constraints, point))
        state.update_upper_bound(log_bound)

    settings = replace(state.settings, progress=forward_progress)
    child = SolveState(
        Task(state.task.circuit, relaxed), settings, state.log_value, state.log_target
    )
    child.route = state.route
    run_solver(child)
    return child.incumbent
