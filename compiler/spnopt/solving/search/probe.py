"""One short branch and bound with the side constraints relaxed, for batches of easy tasks."""

import math

from spnopt.solving.search.branching import EXHAUSTIVE
from spnopt.solving.search.relaxation import Relaxation
from spnopt.solving.search.subproblem import Subproblem
from spnopt.solving.search.visit import visit_region
from spnopt.solving.state import SolveState

_REWRITE_THRESHOLD = 32  # variables; with more, the tighter bound saves more time than it costs
_WORK_LIMIT = 2_000_000  # loop steps; beyond this the full search is faster


def solve_relaxed(state: SolveState) -> None:
    """Report the unconstrained optimum, which is a bound and solves the task if it is feasible."""
    circuit, start, gap = state.task.circuit, state.task.circuit.variables.start, state.settings.gap
    problem = Subproblem.create_base(circuit.net, circuit.log_scale, start, rows=None)
    relaxation = Relaxation(problem, -math.inf, rewrite=problem.variable_count > _REWRITE_THRESHOLD)
    visit = visit_region(relaxation.to_region(), -math.inf, gap / 2, EXHAUSTIVE, _WORK_LIMIT)
    if visit.is_finished and (improvement := visit.improvement):
        state.submit_solution(improvement[1] - start[:-1])
        state.update_upper_bound(visit.closed_bound)
