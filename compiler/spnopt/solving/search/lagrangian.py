"""The Lagrangian relaxation of the rows in one component's bound, tuned by subgradient steps.

For a row `a.x <= b` and any m >= 0, a feasible x has `S(x) <= S(x) exp(m (b - a.x))`, and that
factor splits over the variables. A negative multiplier does the same for the row's lower bound.
"""

import math

from padd.arrays import Floats
from spnopt._support.jit import kernel
from spnopt.circuit.sweeps import BOUND
from spnopt.solving.search.components import compute_marginals, evaluate_component
from spnopt.solving.search.domains import NOT_REMOVED, Domains, can_be_violated
from spnopt.solving.search.rows import GroupedRows
from spnopt.solving.search.state import VisitState

_MAX_PENALTY = 2000.0  # nats for one term; more would only add rounding error
_ROUNDING_ERROR = 4e-16  # relative; added to the bound, so that it stays valid
_MIN_SQUARED_NORM = 1e-12  # the step size divides by it
_DEFLECTION_WEIGHT = 0.5  # of the new subgradient in the direction; the rest damps zigzagging
_MAX_WORK_FACTOR = 4  # tuning may exceed the visit's work limit by this factor, to finish a node
# Polyak's step aims `delta` nats below the best bound, at first a fraction of the way to `target`.
# `delta` grows after a step that achieves enough of it, and halves after two failed steps.
_MIN_DELTA, _MAX_DELTA, _DELTA_DIVISOR = 0.005, 2.0, 5
_CASES_DELTA_DIVISOR = 2  # a dense bound with cases owes more of its gap to the multipliers
_DELTA_GROWTH, _MIN_ACHIEVED_FRACTION = 1.5, 0.3


@kernel
def list_active_rows(rows: GroupedRows, domains: Domains, state: VisitState) -> None:
    count = 0
    for r in range(len(rows.lower)):
        if rows.scale[r] > 0 and can_be_violated(rows, domains, r):
            state.active_rows[count] = r
            count += 1
    state.scalars.active_row_count = count


@kernel
def evaluate_lagrangian(
    rows: GroupedRows, domains: Domains, state: VisitState, k: int, multipliers: Floats, mode: int
) -> float:
    """Sweep up component `k` under `multipliers`, which are clipped in place."""
    inputs, constant = state.inputs, 0.0
    for s in range(len(inputs)):
        inputs[s] = 0.0 if domains.removed_at[s] == NOT_REMOVED else -math.inf
    for i in range(state.scalars.active_row_count):
        r = state.active_rows[i]
        limit = _MAX_PENALTY * rows.scale[r]  # the sign selects a bound, which must be violable
        maximum = limit if domains.row_max[r] > rows.upper[r] else 0.0
        minimum = -limit if domains.row_min[r] < rows.lower[r] else 0.0
        m = multipliers[r] = float(min(max(multipliers[r], minimum), maximum))
        if m != 0.0:
            low, high = rows.term_start[rows.start[r]], rows.term_start[rows.start[r + 1]]
            for t in range(low, high):
                inputs[rows.slot[t]] -= m * rows.coefficient[t]
            offset = m * (rows.upper[r] if m > 0 else rows.lower[r])
            constant += offset + _ROUNDING_ERROR * (abs(offset) + abs(m) * rows.magnitude[r])
            state.scalars.work += (high - low) // 2
    return constant + evaluate_component(state, k, mode)


@kernel
def _compute_subgradient(rows: GroupedRows, state: VisitState, weight: float) -> float:
    """Move `state.subgradient` by `weight` towards the violations by `state.marginals`.

    Return its squared norm, which is raised where the two cancel, so that the step stays short.
    """
    squared_norm = min_squared_norm = 0.0
    for i in range(state.scalars.active_row_count):
        r, activity = state.active_rows[i], 0.0
        low, high = rows.term_start[rows.start[r]], rows.term_start[rows.start[r + 1]]
        for t in range(low, high):
            activity += rows.coefficient[t] * state.marginals[rows.slot[t]]
        state.scalars.work += (high - low) // 2
        m, over, under = state.trial[r], activity - rows.upper[r], activity - rows.lower[r]
        violation = over if m > 0 else under if m < 0 else max(over, 0.0) + min(under, 0.0)
        violation *= rows.scale[r]
        state.subgradient[r] += weight * (violation - state.subgradient[r])
        squared_norm += state.subgradient[r] ** 2
        min_squared_norm += weight * violation**2
    return max(squared_norm, min_squared_norm)


@kernel
def tune_multipliers(
    rows: GroupedRows, domains: Domains, state: VisitState, k: int, target: float, max_steps: int
) -> None:
    """Lower the bound of swept component `k` towards `target`; the tape keeps its best sweep."""
    scalars, trial, depth = state.scalars, state.trial, state.scalars.depth
    multipliers, best = state.multipliers[depth, k], state.bounds[depth, k]
    for r in range(len(trial)):
        trial[r] = multipliers[r]
    mean, has_cases = state.mean_marginals, state.dense.tape.case_limit > 1
    divisor = _CASES_DELTA_DIVISOR if has_cases else _DELTA_DIVISOR
    value, delta, failure_count = best, min((best - target) / divisor, _MAX_DELTA), 0
    for step in range(max_steps):
        if best <= target or scalars.work > _MAX_WORK_FACTOR * scalars.work_limit:
            break
        compute_marginals(state, k, BOUND, True)
        squared_norm = _compute_subgradient(rows, state, _DEFLECTION_WEIGHT if step else 1.0)
        for s in range(len(mean) if has_cases else 0):
            mean[s] += (state.marginals[s] - mean[s]) / (step + 1)
        if squared_norm < _MIN_SQUARED_NORM:
            break
        step_size = (value - best + delta) / squared_norm
        for i in range(scalars.active_row_count):
            r = state.active_rows[i]
            m = trial[r] + step_size * state.subgradient[r] * rows.scale[r]
            trial[r] = 0.0 if m * trial[r] < 0 and rows.lower[r] < rows.upper[r] else m
        value = evaluate_lagrangian(rows, domains, state, k, trial, BOUND)
        if value < best:
            delta *= _DELTA_GROWTH if best - value > _MIN_ACHIEVED_FRACTION * delta else 1.0
            best, failure_count = value, 0
            for r in range(len(trial)):
                multipliers[r] = trial[r]
        else:
            failure_count += 1
            delta *= 0.5 if failure_count % 2 == 0 else 1.0
        if delta < _MIN_DELTA:
            break
    if value != best:
        evaluate_lagrangian(rows, domains, state, k, multipliers, BOUND)
    state.bounds[depth, k] = best
