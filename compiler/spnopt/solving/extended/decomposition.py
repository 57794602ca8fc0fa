"""Solve an `ExtendedTask` by logic-based Benders decomposition, with the search as the master.

The search bounds the relaxation and proposes an assignment. The fallback solver completes it in
the remaining constraints, or returns a no-good. If that stalls, the fallback takes the whole task.
"""

import math
import time
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction
from typing import Protocol

from padd.arrays import Ints
from spnopt._support.deadline import DeadlineExceeded
from spnopt._support.interrupts import restore_sigint_handler
from spnopt._support.validation import check_choice
from spnopt.constraints.objective import FLOAT_ERROR, Exact
from spnopt.result import Infeasibility
from spnopt.solving import registry
from spnopt.solving.extended.folding import FoldedTask, fold_objective
from spnopt.solving.extended.state import ExtendedState
from spnopt.solving.extended.task import ExtendedTask, MipResidual
from spnopt.solving.extended.thresholds import has_coarse_rewards, try_solve_threshold
from spnopt.solving.state import MIN_GAP, Settings, SolveState

_FIRST_ROUND_COUNT = 16  # master solves before the fallback's first turn; it doubles each turn
_MIN_TURN_SECONDS = 0.5
_MASTER_TIME_SHARE = 0.8  # of the remaining time; completing the candidate needs the rest


class Fallback(Protocol):
    def complete_candidate(self, point: Ints) -> None:
        """Submit the best solution with the assignment of `point`, and add a no-good for it."""

    def find_feasible_point(self, hint: Ints | None) -> bool | None:
        """Return whether the constraints alone are satisfiable; None if that is unknown."""

    def solve_whole_task(self, seconds: float) -> bool:
        """Search with the circuit's encoding. Return whether nothing remains to search."""


def solve_extended(
    task: ExtendedTask,
    solver: str,
    settings: Settings,
    upper_bound: Exact = math.inf,
    explain: bool = True,
    initial_point: Ints | None = None,
) -> ExtendedState:
    """Take the fastest route that is exact for the task's form. See `dispatch.solve_task`."""
    registry.check_solver(solver)
    restore_sigint_handler()
    state = ExtendedState(task, settings)
    try:
        folded = fold_objective(task.relaxation, task.objective)
        state.update_upper_bound(folded.to_objective_bound(folded.task.circuit.log_total))
        state.update_upper_bound(upper_bound)
        if initial_point is not None and state.submit_point(initial_point):
            state.route.append(registry.WARM_START)
        with suppress(DeadlineExceeded):
            is_direct = folded.is_exact and task.residual is None and not task.probability_rows
            if not is_direct or has_coarse_rewards(task, folded):
                check_choice(
                    "solver for this objective and these constraints", solver, registry.EXACT
                )
                try_solve_threshold(state, folded, solver)
            if not state.is_solved:
                (_solve_directly if is_direct else _solve_with_fallback)(state, folded, solver)
            if explain and state.is_solved and state.incumbent is None:
                state.infeasibility = _classify_infeasibility(state)
    except KeyboardInterrupt:
        state.interrupted = True
    return state


def _solve_directly(state: ExtendedState, folded: FoldedTask, solver: str) -> None:
    def report_progress(log_value: float, log_bound: float) -> None:
        state.report_progress(*map(folded.to_objective_bound, (log_value, log_bound)))

    settings = replace(state.settings, progress=state.settings.progress and report_progress)
    master = _run_master(state, folded, solver, settings, is_direct=True)
    state.interrupted = master.interrupted
    bound = folded.to_objective_bound(master.log_bound)
    if master.incumbent is not None:
        state.submit_point(folded.lift_point(master.incumbent))
        # Relative to the incumbent, so that the folding's rounding errors do not change the gap.
        bound = state.value + folded.weight * Fraction(master.log_bound - master.log_value)
    state.update_upper_bound(bound)


def _run_master(
    state: ExtendedState,
    folded: FoldedTask,
    solver: str,
    settings: Settings,
    is_direct: bool = False,
) -> SolveState:
    no_goods = [dict.fromkeys(slots, 1) for slots in state.no_goods] + state.conflicts
    task = folded.exclude_values(no_goods) if no_goods else folded.task
    if folded.weight > 0:
        settings = replace(settings, gap=max(float(settings.gap / max(folded.weight, 1)), MIN_GAP))
    master = SolveState(task, settings)
    if is_direct and folded.weight:
        master.update_upper_bound(folded.to_log_value(state.bound))
        if state.incumbent is not None:
            master.submit_solution(folded.project_point(state.incumbent))
    registry.advance_state(master, solver)
    state.route += master.route
    if not folded.has_rewards and not state.no_goods:
        state.log_bound = master.log_bound
    return master


def _create_fallback(state: ExtendedState) -> Fallback:
    if isinstance(state.task.residual, MipResidual):
        from spnopt.solving.extended.scip_fallback import ScipFallback

        return ScipFallback(state, state.task.residual)
    from spnopt.solving.extended.sat_fallback import SatFallback

    return SatFallback(state, state.task.residual)


def _solve_with_fallback(state: ExtendedState, folded: FoldedTask, solver: str) -> None:
    fallback, is_finished = _create_fallback(state), False
    is_guided = folded.weight > 0 or folded.is_exact
    round_count, seconds = _FIRST_ROUND_COUNT if is_guided else 1, _MIN_TURN_SECONDS
    while not is_finished:
        started = time.monotonic()
        rounds = (_run_round(state, folded, solver, fallback) for _ in range(round_count))
        if any(rounds):
            break
        seconds = max(2 * seconds, time.monotonic() - started) if is_guided else math.inf
        is_finished = fallback.solve_whole_task(seconds) or state.is_solved
        round_count *= 2


def _classify_infeasibility(state: ExtendedState) -> Infeasibility | None:
    if state.task.probability_rows:
        return Infeasibility.CONSTRAINTS
    if state.task.residual is None:
        return registry.classify_infeasibility(state.task.relaxation, state.settings)
    if (is_satisfiable := _create_fallback(state).find_feasible_point(None)) is None:
        return None
    return Infeasibility.ZERO_PROBABILITY if is_satisfiable else Infeasibility.CONSTRAINTS


def _run_round(state: ExtendedState, folded: FoldedTask, solver: str, fallback: Fallback) -> bool:
    """Solve the master and complete its candidate. Return whether no better candidate remains."""
    deadline, is_first = state.settings.deadline, not state.no_goods
    deadline.check()
    settings = state.settings.limit_time(_MASTER_TIME_SHARE * deadline.remaining_seconds)
    master = _run_master(state, folded, solver, replace(settings, gap=settings.gap / 2 + MIN_GAP))
    bound = folded.to_objective_bound(master.log_bound)
    threshold = max((row.log_threshold for row in state.task.probability_rows), default=-math.inf)
    if not folded.has_rewards and master.log_bound + FLOAT_ERROR < threshold:
        bound = -math.inf
    state.update_upper_bound(bound)
    if master.interrupted:
        raise KeyboardInterrupt
    if master.incumbent is not None and not state.is_dominated(bound):
        candidate = folded.lift_point(master.incumbent)
        fallback.complete_candidate(candidate)
        if is_first and state.incumbent is None:
            fallback.find_feasible_point(candidate)
    return state.is_solved or state.is_dominated(bound)
