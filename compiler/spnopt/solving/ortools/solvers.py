"""The loop behind `cp-sat`, `scip` and `highs`: presolve, solve, re-evaluate, refine.

Only CP-SAT proves bounds. Its models never underestimate a point, so their upper bounds hold for
the circuit too. SCIP and HiGHS run first as primal heuristics, for CP-SAT to verify or improve.
"""

import math

from spnopt.solving.ortools.refinement import RefinementLoop, RefinementState
from spnopt.solving.search.presolve import presolve
from spnopt.solving.state import SolveState


def solve_cp_sat(state: SolveState, mip_solver: str | None = None) -> None:
    """Solve with CP-SAT, after one search by `mip_solver` if that is given."""
    history, loop, has_searched_constraints = RefinementState(), None, False
    while not state.is_solved:
        state.deadline.check()
        if loop is None:
            if (presolved := presolve(state)) is None:
                return
            loop = RefinementLoop(state, presolved, history)
        previous_value = state.log_value
        if state.log_value == -math.inf and not has_searched_constraints:
            has_searched_constraints = True
            loop.find_feasible_point()
        elif mip_solver is not None:
            loop.run_mip_heuristic(mip_solver)
            mip_solver = None
        elif loop.search_above_cutoff():
            return
        if state.log_value > previous_value:
            loop = None  # with a better incumbent, presolve removes more and rescales the model


def solve_scip(state: SolveState) -> None:
    solve_cp_sat(state, "scip")


def solve_highs(state: SolveState) -> None:
    solve_cp_sat(state, "highs")


def find_feasible_point(state: SolveState) -> None:
    """Stop at the first feasible point, or at a proof of infeasibility."""
    if (presolved := presolve(state)) is not None and state.incumbent is None:
        RefinementLoop(state, presolved, RefinementState()).find_feasible_point()
