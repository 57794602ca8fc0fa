"""The upper bound at a search node: each leaf at its maximum, summed over the components."""

import math

from padd.arrays import Floats
from spnopt._support.jit import kernel
from spnopt.circuit.simplify import log_add
from spnopt.circuit.sweeps import BOUND
from spnopt.solving.search.components import compute_lookahead_marginals, compute_marginals
from spnopt.solving.search.domains import Domains
from spnopt.solving.search.lagrangian import evaluate_lagrangian, list_active_rows, tune_multipliers
from spnopt.solving.search.rows import GroupedRows
from spnopt.solving.search.state import VisitState

UNDERFLOW = 1e-290  # exceeds the sum of all the marginals that can have been rounded to zero
THOROUGH_STEPS = 150  # subgradient steps; with this many, `_TUNING_MARGIN` does not apply

# Margins, in nats, trade the tightness of the bound for fewer sweeps of small components.
_STALE_MARGIN = 2.0  # below the cutoff: components that sum to less keep their stale bounds
_STALE_EXCESS = 0.7  # unless the node is within about twice their sum of being pruned
_NEGLIGIBLE_MARGIN, _MAX_TOLERANCE = 3, 1e-3  # below cutoff * tolerance: no marginals are computed
_TUNING_MARGIN = 6.0  # below the node's bound: multipliers are not tuned
_TARGET_MARGIN = 1  # above a component's part of the cutoff: tuning stops
_LOOKAHEAD_MARGIN = 4.0  # below the node's bound: no lookahead
# Lookahead costs several sweeps, so it is skipped for some nodes after it closes too small a
# fraction of the gap. The gap is clipped, since it is infinite without an incumbent.
_LOOKAHEAD_SKIP_COUNT, _MIN_GAP_FRACTION, _MAX_GAP = 16, 0.15, 5.0
_MIN_EXPONENT, _MAX_EXPONENT = -50.0, 200.0  # keep `exp` in range; clipping only raises a bound


@kernel
def _compute_log_sum(values: Floats) -> float:
    maximum = -math.inf
    for value in values:
        maximum = max(maximum, value)
    if maximum == -math.inf:
        return maximum
    total = 0.0
    for value in values:
        total += math.exp(max(value - maximum, _MIN_EXPONENT))
    return maximum + math.log(total)


@kernel
def _update_stale_bounds(
    rows: GroupedRows, domains: Domains, state: VisitState, depth: int, threshold: float
) -> float:
    """Recompute the stale bounds above `threshold`; return the log-sum of those left stale."""
    bounds, multipliers, stale = state.bounds[depth], state.multipliers[depth], -math.inf
    for k in range(len(bounds)):
        if state.is_swept[k]:
            continue
        if bounds[k] > threshold:
            bounds[k] = evaluate_lagrangian(rows, domains, state, k, multipliers[k], BOUND)
            state.is_swept[k] = True
        else:
            stale = log_add(stale, bounds[k])
    return stale


@kernel
def bound_node(
    rows: GroupedRows, domains: Domains, state: VisitState, depth: int, max_steps: int
) -> float:
    """Return the node's bound and, if that is above the cutoff, fill `state.bound_ratio`."""
    bounds, cutoff, tolerance = state.bounds[depth], state.scalars.cutoff, state.scalars.tolerance
    list_active_rows(rows, domains, state)
    mean_cutoff = cutoff - math.log(len(bounds))  # per component
    negligible = mean_cutoff + math.log(min(tolerance, _MAX_TOLERANCE)) - _NEGLIGIBLE_MARGIN
    for k in range(len(bounds)):
        state.is_swept[k] = False
    stale = _update_stale_bounds(rows, domains, state, depth, mean_cutoff - _STALE_MARGIN)
    total, target = _compute_log_sum(bounds), min(mean_cutoff + _TARGET_MARGIN, cutoff)
    margin = math.inf if max_steps == THOROUGH_STEPS else _TUNING_MARGIN
    for k in range(len(bounds) if state.scalars.active_row_count else 0):
        if total > cutoff and state.is_swept[k] and bounds[k] > max(mean_cutoff, total - margin):
            tune_multipliers(rows, domains, state, k, target, max_steps)
            total = _compute_log_sum(bounds)
    if cutoff < total <= log_add(cutoff, stale + _STALE_EXCESS):
        _update_stale_bounds(rows, domains, state, depth, negligible)
        total = _compute_log_sum(bounds)
    return total if total <= cutoff else _compute_bound_ratios(state, depth, total, negligible)


@kernel
def _compute_bound_ratios(state: VisitState, depth: int, total: float, negligible: float) -> float:
    """Fill `state.bound_ratio`, and return the bound `total`, which lookahead may have lowered."""
    bounds, ratio, scalars = state.bounds[depth], state.bound_ratio, state.scalars
    has_lookahead = len(state.lookahead_cells) > 0 and scalars.node_count >= scalars.next_lookahead
    common_ratio = UNDERFLOW
    for s in range(len(ratio)):
        ratio[s] = 0.0
    for k in range(len(bounds)):
        if not state.is_swept[k] or bounds[k] <= negligible:
            common_ratio += math.exp(bounds[k] - total)
            continue
        if has_lookahead and bounds[k] > total - _LOOKAHEAD_MARGIN:
            bounds[k] -= compute_lookahead_marginals(state, k)
        else:
            compute_marginals(state, k, BOUND, False)
        weight = math.exp(bounds[k] - total)
        for s in range(len(ratio)):
            ratio[s] += weight * min(state.marginals[s], 1.0)
    decrease = min(total - _compute_log_sum(bounds), _MAX_EXPONENT) if has_lookahead else 0.0
    if has_lookahead and decrease < _MIN_GAP_FRACTION * min(total - scalars.cutoff, _MAX_GAP):
        scalars.next_lookahead = scalars.node_count + _LOOKAHEAD_SKIP_COUNT
    scale = math.exp(decrease)
    for s in range(len(ratio)):
        ratio[s] = (ratio[s] + common_ratio) * scale
    return total - decrease
