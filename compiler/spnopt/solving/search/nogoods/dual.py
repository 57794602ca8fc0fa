"""The Lagrangian bound of one mixture component under the trail, tuned by the volume algorithm."""

import math
from typing import Any, NamedTuple

import numpy as np

from padd.arrays import Floats, Ints
from spnopt._support.intrinsics import call_indirect
from spnopt._support.jit import kernel
from spnopt.circuit import CircuitArrays
from spnopt.circuit.sweeps import BOUND, Tape, sweep_down, sweep_up
from spnopt.solving.search.dense.selection import DenseSweeper
from spnopt.solving.search.dense.sweeps import BOUND_RATIOS, GRADIENT, UPWARD
from spnopt.solving.search.nogoods.formula import Formula
from spnopt.solving.search.nogoods.records import allocate_record
from spnopt.solving.search.nogoods.trail import FALSE, Trail

_MAX_PENALTY = 2000.0  # nats for one term; more would only add rounding error
_ROUNDING_ERROR = 1e-15  # relative; added to the bound, so that it stays valid
_MIN_SQUARED_NORM = 1e-9  # below this, the multipliers are optimal
_MAX_STACK_FLOATS = 1_000_000  # limits the memory of the per-level multipliers

# A step is `factor * (distance to the cutoff + _OVERSHOOT) / squared norm`. The factor grows after
# a step that lowers the bound, and shrinks after one that does not.
_FACTOR_GROWTH, _FACTOR_DECAY, _MAX_DISTANCE, _OVERSHOOT = 1.1, 0.7, 10.0, 0.5
_AVERAGE_WEIGHT = 0.35  # of the latest maximiser

NO_TREE = -1
_INTEGER_FIELDS = (
    "first_node",
    "root",
    "tree",  # the component in `dense`, or `NO_TREE` to sweep `net`
    "active_row_count",
    "tuned_level",  # the deepest level whose multipliers belong to the current trail
    "query_slot_count",  # the other slots are helpers' bits
    "is_improved",
)
_FLOAT_FIELDS = (
    "cutoff",  # for the value of `root`
    "target",  # for the value of the mixture
    "incumbent_value",
    "constant",  # the part of the Lagrangian that is not in `penalties`
)


class Dual(NamedTuple):
    """Values are logarithms. The component is the nodes `first_node` to `root` of `net`."""

    scalars: Any  # `_INTEGER_FIELDS` and `_FLOAT_FIELDS`
    net: CircuitArrays  # a flat mixture
    dense: DenseSweeper
    tape: Tape
    multipliers: Floats  # per level and row; deeper levels share the last entry
    active_rows: Ints  # the rows that have a multiplier and can be violated
    trial: Floats  # per active row, the multiplier at the current step
    best: Floats  # per active row, the multiplier that gave the lowest bound
    direction: Floats  # per active row, the moving average of its violation
    literal_values: Floats  # scratch
    # Per slot:
    penalties: Floats  # its input if it is allowed
    inputs: Floats
    marginals: Floats
    average: Floats  # the moving average of the bound's maximisers: a fractional solution

    @classmethod
    def allocate(cls, formula: Formula, net: CircuitArrays, dense: DenseSweeper) -> Dual:
        row_count, slot_count = len(formula.capacity), len(formula.slot_literal)
        height = min(slot_count, _MAX_STACK_FLOATS // (row_count + 1)) + 3
        return cls(
            scalars=allocate_record(_INTEGER_FIELDS, _FLOAT_FIELDS),
            net=net,
            dense=dense,
            tape=Tape.allocate(net),
            multipliers=np.zeros((height, row_count)),
            active_rows=np.zeros(row_count, np.int64),
            trial=np.zeros(row_count),
            best=np.zeros(row_count),
            direction=np.zeros(row_count),
            literal_values=np.zeros(2 * slot_count),
            penalties=np.zeros(slot_count),
            inputs=np.zeros(slot_count),
            marginals=np.zeros(slot_count),
            average=np.zeros(slot_count),
        )


@kernel
def _sweep_tree(trail: Trail, dual: Dual, direction: int, slots: Floats) -> float:
    address, program, tape = dual.dense
    log_bound = call_indirect(address, (program, tape, dual.scalars.tree, direction, slots))
    trail.scalars.work += tape.work[0]
    return log_bound


@kernel
def evaluate_inputs(trail: Trail, dual: Dual) -> float:
    """Return the Lagrangian bound for `dual.inputs`."""
    if dual.scalars.tree != NO_TREE:
        return float(dual.scalars.constant + _sweep_tree(trail, dual, UPWARD, dual.inputs))
    first, root = dual.scalars.first_node, dual.scalars.root
    trail.scalars.work += dual.net.start[root + 1] - dual.net.start[first] + len(dual.inputs)
    value = sweep_up(dual.net, first, root, dual.inputs, BOUND, dual.tape)
    return float(dual.scalars.constant + value)


@kernel
def compute_marginals(trail: Trail, dual: Dual, is_argmax: bool) -> None:
    if dual.scalars.tree != NO_TREE:
        _sweep_tree(trail, dual, GRADIENT if is_argmax else BOUND_RATIOS, dual.marginals)
        return
    first, root = dual.scalars.first_node, dual.scalars.root
    trail.scalars.work += dual.net.start[root + 1] - dual.net.start[first]
    sweep_down(dual.net, first, root, BOUND, dual.tape, is_argmax, dual.marginals)


@kernel
def set_inputs(formula: Formula, trail: Trail, dual: Dual, removed_offset: float) -> None:
    """Set the inputs to the penalties, plus `removed_offset` for the slots that are false."""
    for s in range(len(dual.inputs)):
        is_removed = trail.truth[formula.slot_literal[s]] == FALSE
        dual.inputs[s] = dual.penalties[s] + (removed_offset if is_removed else 0.0)


@kernel
def _list_active_rows(formula: Formula, trail: Trail, dual: Dual, multipliers: Floats) -> None:
    count = 0
    for r in range(len(formula.capacity)):
        if formula.scale[r] > 0:
            maximum = 0
            for t in range(formula.start[r], formula.start[r + 1]):
                maximum += formula.coefficient[t] * (trail.truth[formula.literal[t]] != FALSE)
            if maximum > formula.capacity[r]:
                dual.active_rows[count], dual.trial[count] = r, multipliers[r]
                count += 1
    dual.scalars.active_row_count = count
    trail.scalars.work += len(formula.literal)


@kernel
def _set_penalties(formula: Formula, dual: Dual, multipliers: Floats) -> None:
    """Split `multipliers * (capacity - activity)` into `dual.penalties` and a constant."""
    costs, constant, magnitude = dual.literal_values, 0.0, 0.0
    for literal in range(len(costs)):
        costs[literal] = 0.0
    for i in range(dual.scalars.active_row_count):
        if multipliers[i] > 0:
            r = dual.active_rows[i]
            constant += multipliers[i] * formula.capacity[r]
            for t in range(formula.start[r], formula.start[r + 1]):
                costs[formula.literal[t]] += multipliers[i] * formula.coefficient[t]
    for s in range(len(dual.penalties)):
        dual.penalties[s] = costs[2 * s + 1] - costs[2 * s]
        constant -= costs[2 * s + 1]
        magnitude += costs[2 * s] + costs[2 * s + 1]
    dual.scalars.constant = constant + _ROUNDING_ERROR * magnitude


@kernel
def _update_direction(formula: Formula, trail: Trail, dual: Dual) -> float:
    """Mix the marginals into `dual.average`; return the squared norm of its violations."""
    shares, squared_norm, work = dual.literal_values, 0.0, 0
    for s in range(len(dual.average)):
        dual.average[s] += _AVERAGE_WEIGHT * (dual.marginals[s] - dual.average[s])
        shares[2 * s], shares[2 * s + 1] = dual.average[s], 1 - dual.average[s]
    for i in range(dual.scalars.active_row_count):
        r, activity = dual.active_rows[i], 0.0
        for t in range(formula.start[r], formula.start[r + 1]):
            activity += formula.coefficient[t] * shares[formula.literal[t]]
        work += formula.start[r + 1] - formula.start[r]
        violation = (activity - formula.capacity[r]) * formula.scale[r]
        dual.direction[i] = violation if dual.trial[i] > 0 else max(violation, 0.0)
        squared_norm += dual.direction[i] ** 2
    trail.scalars.work += work
    return squared_norm


@kernel
def tune_bound(formula: Formula, trail: Trail, dual: Dual, max_steps: int) -> float:
    """Lower the bound towards the cutoff and return it. `dual.penalties` are those that give it."""
    scalars, trial = dual.scalars, dual.trial
    level = min(trail.scalars.level, len(dual.multipliers) - 1)
    _list_active_rows(formula, trail, dual, dual.multipliers[min(level, scalars.tuned_level)])
    row_count, best, factor = scalars.active_row_count, math.inf, 1.0
    for _ in range(max_steps):
        _set_penalties(formula, dual, trial)
        set_inputs(formula, trail, dual, -math.inf)
        value = evaluate_inputs(trail, dual)
        if value < best:
            best = value
            for i in range(row_count):
                dual.best[i] = trial[i]
            factor *= _FACTOR_GROWTH
        else:
            factor *= _FACTOR_DECAY
        if best <= scalars.cutoff:
            break
        compute_marginals(trail, dual, True)
        squared_norm = _update_direction(formula, trail, dual)
        if squared_norm < _MIN_SQUARED_NORM:
            break
        distance = min(best - scalars.cutoff, _MAX_DISTANCE) + _OVERSHOOT
        step_size = factor * distance / max(squared_norm, 1.0)
        for i in range(row_count):
            scale = formula.scale[dual.active_rows[i]]
            m = trial[i] + step_size * dual.direction[i] * scale
            trial[i] = min(max(m, 0.0), _MAX_PENALTY * scale)
    _set_penalties(formula, dual, dual.best)
    for skipped in range(scalars.tuned_level + 1, level + 1):
        for r in range(len(trial)):
            dual.multipliers[skipped, r] = dual.multipliers[skipped - 1, r]
    for i in range(row_count):
        dual.multipliers[level, dual.active_rows[i]] = dual.best[i]
    scalars.tuned_level = level
    return best
