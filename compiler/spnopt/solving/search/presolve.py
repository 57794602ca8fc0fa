"""Presolve for OR-Tools: an incumbent, a smaller task, and a bound that needs no branching."""

import math

from padd.arrays import Ints
from spnopt.solving.search.auxiliary import AuxiliaryResult, ProgressEvents
from spnopt.solving.search.branching import DIVE, TIGHTEN
from spnopt.solving.search.encoding import Encoding
from spnopt.solving.search.message_passing import run_message_passing
from spnopt.solving.search.neighbourhoods import search_neighbourhoods
from spnopt.solving.search.presolved import PresolvedTask
from spnopt.solving.search.relaxation import Region, Relaxation
from spnopt.solving.search.shrinking import shrink_region
from spnopt.solving.search.visit import VisitResult, visit_region
from spnopt.solving.state import SolveState

# These trade the time in presolve against the size of the task that the solver gets.
_WORK_LIMIT = 20_000_000  # loop steps in one visit
_AUXILIARY_WORK_PER_EDGE = 4000  # loop steps of an auxiliary search, for each edge
_MAX_ROUNDS = 12
_STALL_FRACTION = 0.95  # a round that keeps more of the choices, and the incumbent, has stalled


def presolve(state: SolveState) -> PresolvedTask | None:
    """Return the task over the points that may improve the incumbent; None if there are none."""
    state.route.append("presolve")
    encoding = Encoding(state.task.circuit, state.task.constraints)
    base, gap, closed_bound = encoding.base, state.settings.gap, -math.inf

    def run_visit(region: Region, mode: int) -> VisitResult:
        state.deadline.check()
        visit = visit_region(region, state.log_value, gap / 2, mode, _WORK_LIMIT)
        if improvement := visit.improvement:
            state.submit_solution(encoding.to_point(improvement[1]))
        return visit

    def get_incumbent() -> tuple[float, Ints | None]:
        point = state.incumbent
        return state.log_value, None if point is None else encoding.to_slots(point)

    region, has_run_neighbourhoods = (
        Relaxation(base, state.log_value, dense=False).to_region(),
        False,
    )
    for round_index in range(_MAX_ROUNDS + 1):
        previous, root = state.log_value, run_visit(region, TIGHTEN)
        closed_bound = max(closed_bound, root.closed_bound)
        if root.is_finished:
            break
        region = root.merge_open_regions()
        state.update_upper_bound(max(closed_bound, region.log_bound))
        if round_index == 0 and not state.is_solved:
            _run_auxiliary(run_message_passing(base, gap), state, encoding)
        if state.is_solved:
            return None
        run_visit(region, DIVE)  # only for its solution
        can_stall = round_index > 0 and not region.is_reduced_to(_STALL_FRACTION)
        if can_stall and state.log_value == previous and not has_run_neighbourhoods:
            events = search_neighbourhoods(base, get_incumbent, state.settings.seed)
            _run_auxiliary(events, state, encoding)
            has_run_neighbourhoods = True
        if (can_stall and state.log_value == previous) or round_index == _MAX_ROUNDS:
            presolved = PresolvedTask.from_region(encoding, region)
            if presolved.task.circuit.log_scale > -math.inf:
                return presolved
            closed_bound = max(closed_bound, presolved.log_dropped)
            break
        reduced, multipliers = shrink_region(region, state.log_value, gap)
        if reduced.log_scale == -math.inf:
            closed_bound = max(closed_bound, reduced.log_dropped)
            break
        relaxation = Relaxation(reduced, state.log_value, dense=False).enable_lookahead()
        region = relaxation.to_region(multipliers, region.log_bound)
    state.update_upper_bound(closed_bound)
    return None


def _run_auxiliary(events: ProgressEvents, state: SolveState, encoding: Encoding) -> None:
    """Report the results in `events` to `state`, for work in proportion to the circuit's size."""
    remaining_work = _AUXILIARY_WORK_PER_EDGE * encoding.base.net.edges
    for event in events:
        state.deadline.check()
        if isinstance(event, AuxiliaryResult):
            if event.slots is not None:
                state.submit_solution(encoding.to_point(event.slots))
            state.update_upper_bound(event.log_bound)
        elif (remaining_work := remaining_work - event) < 0:
            return
