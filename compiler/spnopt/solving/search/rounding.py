"""The primal heuristic: round a component's relaxation to a feasible assignment."""

import math

from padd.arrays import Floats, Ints
from spnopt._support.jit import kernel
from spnopt.circuit.simplify import log_add
from spnopt.circuit.sweeps import BOUND, MAX_PRODUCT
from spnopt.solving.search.components import (
    compute_marginals,
    evaluate_component,
    evaluate_sparse_component,
)
from spnopt.solving.search.domains import (
    NOT_REMOVED,
    Domains,
    assign_slot,
    propagate_rows,
    restore_domains,
)
from spnopt.solving.search.lagrangian import evaluate_lagrangian
from spnopt.solving.search.rows import GroupedRows
from spnopt.solving.search.state import VisitState

# Each repair pass fixes the variables whose second-best marginal is at most this times the best.
_RATIO_THRESHOLDS = (1e-3, 0.05, 0.3, 0.6, 0.9, 0.99, math.inf)
_REPAIR_TERM_WORK, _REPAIR_SLOT_WORK = 6, 4  # the loop steps charged for a repair
# These limit the sweeps spent on candidates that are unlikely to improve the incumbent.
_MAX_ROOT_COMPONENTS = 6
_COMPONENT_MARGIN = 1  # nats below the cutoff: only the best component is rounded
_CANDIDATE_MARGIN = 2  # nats below the incumbent per component: evaluation stops after one
_LOG_EPSILON = -36  # a term this far below a sum is lost in float64 rounding


@kernel
def round_node(
    rows: GroupedRows, domains: Domains, state: VisitState, depth: int, bound: float
) -> None:
    """Round the component with the highest bound; at the root, several, the first in two modes."""
    bounds, previous, is_root = state.bounds[depth], math.inf, state.scalars.node_count == 0
    for rank in range(_MAX_ROOT_COMPONENTS if is_root else 1):
        best, cutoff = -1, state.scalars.cutoff
        for k in range(len(bounds)):
            if bounds[k] < previous and (best < 0 or bounds[k] > bounds[best]):
                best = k
        if best < 0 or bound <= cutoff or (rank > 0 and bounds[best] < cutoff - _COMPONENT_MARGIN):
            return
        for mode in range(BOUND, (MAX_PRODUCT if is_root and rank == 0 else BOUND) + 1):
            if _round_component(rows, domains, state, depth, best, mode):
                _evaluate_candidate(state, depth, best)
        previous = bounds[best]


@kernel
def evaluate_leaf(domains: Domains, state: VisitState) -> None:
    """Evaluate the assignment at a search node where every domain has one value."""
    for v in range(len(domains.size)):
        state.candidate[v] = _find_best_slot(domains, state.marginals, v)
    _encode_slots(state.candidate, state.inputs)
    value = -math.inf
    for k in range(len(state.is_swept)):
        value = log_add(value, evaluate_component(state, k, BOUND))
    _update_incumbent(state, value)


@kernel
def _round_component(
    rows: GroupedRows, domains: Domains, state: VisitState, depth: int, k: int, mode: int
) -> bool:
    """Set `state.candidate` to component `k`'s Lagrangian argmax; return whether it is feasible."""
    if evaluate_lagrangian(rows, domains, state, k, state.multipliers[depth, k], mode) == -math.inf:
        return False
    compute_marginals(state, k, mode, True)
    for v in range(len(state.candidate)):
        state.candidate[v] = _find_best_slot(domains, state.marginals, v)
    if _is_feasible(rows, state.candidate):
        return True
    compute_marginals(state, k, mode, False)
    is_repaired = _repair_candidate(rows, domains, state, depth + 1)
    restore_domains(rows, domains, depth + 1)
    state.scalars.work += _REPAIR_TERM_WORK * len(rows.slot) + _REPAIR_SLOT_WORK * len(state.inputs)
    return is_repaired


@kernel
def _find_best_slot(domains: Domains, marginals: Floats, variable: int) -> int:
    best = -1
    for s in range(domains.start[variable], domains.start[variable + 1]):
        if domains.removed_at[s] == NOT_REMOVED and (best < 0 or marginals[s] > marginals[best]):
            best = s
    return best


@kernel
def _is_feasible(rows: GroupedRows, slots: Ints) -> bool:
    for r in range(len(rows.lower)):
        activity = 0
        for g in range(rows.start[r], rows.start[r + 1]):
            for t in range(rows.term_start[g], rows.term_start[g + 1]):
                if rows.slot[t] == slots[rows.variable[g]]:
                    activity += rows.coefficient[t]
        if activity < rows.lower[r] or activity > rows.upper[r]:
            return False
    return True


@kernel
def _repair_candidate(rows: GroupedRows, domains: Domains, state: VisitState, depth: int) -> bool:
    """Fix and propagate, the most certain variables first; return False on a conflict."""
    candidate, marginals = state.candidate, state.marginals
    for threshold in _RATIO_THRESHOLDS:
        for v in range(len(candidate)):
            if domains.removed_at[candidate[v]] != NOT_REMOVED:
                candidate[v] = _find_best_slot(domains, marginals, v)
            if domains.size[v] == 1:
                continue
            second = 0.0
            for s in range(domains.start[v], domains.start[v + 1]):
                if s != candidate[v] and domains.removed_at[s] == NOT_REMOVED:
                    second = max(second, marginals[s])
            if second / threshold <= marginals[candidate[v]]:
                assign_slot(rows, domains, v, candidate[v], depth)
                if not propagate_rows(rows, domains, depth):
                    return False
    return True


@kernel
def _encode_slots(slots: Ints, inputs: Floats) -> None:
    for s in range(len(inputs)):
        inputs[s] = -math.inf
    for s in slots:
        inputs[s] = 0.0


@kernel
def _evaluate_candidate(state: VisitState, depth: int, component: int) -> None:
    """Evaluate `state.candidate`, unless its value is low in the `component` that proposed it."""
    bounds = state.bounds[depth]
    _encode_slots(state.candidate, state.inputs)
    value = evaluate_component(state, component, BOUND)
    if value < state.scalars.incumbent_value - _CANDIDATE_MARGIN - math.log(len(bounds)):
        return
    for k in range(len(bounds)):
        if k != component and bounds[k] > value + _LOG_EPSILON:
            value = log_add(value, evaluate_component(state, k, BOUND))
    _update_incumbent(state, value)


@kernel
def _update_incumbent(state: VisitState, value: float) -> None:
    """Accept `state.candidate`, which `state.inputs` encodes, if its `value` is an improvement."""
    scalars = state.scalars
    if state.dense.address:  # `value` is only a bound
        if value <= scalars.cutoff:
            scalars.pruned_bound = max(scalars.pruned_bound, value)
            return
        value = evaluate_sparse_component(state, 0, BOUND)
    if value > scalars.incumbent_value:
        scalars.incumbent_value, scalars.is_improved = value, True
        scalars.cutoff = max(scalars.cutoff, value + scalars.tolerance)
        for v in range(len(state.candidate)):
            state.incumbent[v] = state.candidate[v]
