"""Solvers by name, each imported when it is first used."""

import math
from contextlib import suppress
from dataclasses import replace
from pkgutil import resolve_name

from padd.arrays import Ints
from spnopt._support.deadline import DeadlineExceeded
from spnopt._support.interrupts import restore_sigint_handler
from spnopt._support.validation import check_choice
from spnopt.result import Infeasibility
from spnopt.solving.search import warmup
from spnopt.solving.search.probe import solve_relaxed
from spnopt.solving.split_rows import solve_rounded_rows
from spnopt.solving.state import Settings, SolveState
from spnopt.solving.task import Task

# Each is a function that takes a SolveState and reports to it.
EXACT = {
    "auto": "spnopt.solving.portfolio:solve",
    "search": "spnopt.solving.search.engine:solve",
    "cp-sat": "spnopt.solving.ortools.solvers:solve_cp_sat",
    "scip": "spnopt.solving.ortools.solvers:solve_scip",
    "highs": "spnopt.solving.ortools.solvers:solve_highs",
}
BASELINES = {
    "max-product": "spnopt.solving.baselines.solvers:solve_max_product",
    "local-search": "spnopt.solving.baselines.solvers:solve_local_search",
    "argmax-product": "spnopt.solving.baselines.solvers:solve_argmax_product",
    "beam-search": "spnopt.solving.baselines.solvers:solve_beam_search",
    "belief-propagation": "spnopt.solving.baselines.solvers:solve_belief_propagation",
    "mini-bucket": "spnopt.solving.baselines.solvers:solve_mini_bucket",
    "max-search": "spnopt.solving.baselines.solvers:solve_max_search",
}
SOLVERS = EXACT | BASELINES
WARM_START = "warm-start"  # in a route: an earlier answer was the first incumbent


def check_solver(solver: str) -> None:
    check_choice("solver", solver, SOLVERS)


def solve(
    task: Task,
    solver: str,
    settings: Settings,
    upper_bound: float = math.inf,
    *,
    explain: bool = True,
    initial_point: Ints | None = None,
) -> SolveState:
    """Solve a plain task until the solver ends, its deadline expires or Ctrl-C is pressed.

    With `explain`, an infeasible task is solved once more without its circuit, to classify the
    infeasibility. `upper_bound` is a known bound on the log-value.
    """
    check_solver(solver)
    restore_sigint_handler()
    state = SolveState(task, settings)
    try:
        state.update_upper_bound(upper_bound)
        if initial_point is not None and state.submit_solution(initial_point):
            state.route.append(WARM_START)
        if initial_point is None or not state.is_solved:
            advance_state(state, solver)
        if explain and state.is_solved and state.incumbent is None and not state.interrupted:
            state.infeasibility = classify_infeasibility(task, settings)
    except KeyboardInterrupt:
        state.interrupted = True
    return state


def advance_state(state: SolveState, solver: str) -> None:
    """Run a solver on `state`, and record Ctrl-C there."""
    assert state.task.is_plain
    try:
        if state.task.constraints.carries:
            solve_rounded_rows(state, lambda child: _run_solver(child, solver))
            if state.is_solved or state.deadline.is_expired:
                return
            solver = "cp-sat" if solver in ("auto", "search") else solver
        _run_solver(state, solver)
    except KeyboardInterrupt:
        state.interrupted = True


def classify_infeasibility(task: Task, settings: Settings) -> Infeasibility | None:
    state = SolveState(Task.from_constraints(task.constraints), replace(settings, progress=None))
    advance_state(state, "auto")
    if state.interrupted:
        raise KeyboardInterrupt
    if state.incumbent is not None:
        return Infeasibility.ZERO_PROBABILITY
    return Infeasibility.CONSTRAINTS if state.is_solved else None


def probe_task(task: Task, settings: Settings) -> SolveState:
    """Make one short attempt, with a fraction of `solve`'s setup. It may leave the task open."""
    state = SolveState(task, settings)
    if not task.constraints.helpers:
        solve_relaxed(state)
    return state


def _run_solver(state: SolveState, solver: str) -> None:
    seconds_left, is_baseline = state.deadline.remaining_seconds, solver in BASELINES
    with suppress(DeadlineExceeded), warmup.limit_compilation(seconds_left, is_baseline):
        resolve_name(SOLVERS[solver])(state)
