"""Heuristic solutions and a quick upper bound for a conditioned circuit, ignoring constraints."""

import math

import numpy as np

from padd.arrays import Floats, Ints
from spnopt._support.deadline import Deadline
from spnopt._support.jit import kernel
from spnopt.circuit import Circuit, CircuitArrays, sweeps
from spnopt.circuit.sweeps import EXACT, MAX_PRODUCT, Tape, run_forward_pass, sweep_down, sweep_up

# An unchosen value gets this log-input in place of -inf. It is too small to change the circuit's
# value, but its marginal is then proportional to the circuit's value with that value chosen.
_LOG_EPSILON = -200.0
_MIN_GAIN = 1 + 1e-9  # a smaller ratio could be rounding error, on which moves could cycle
_BATCH_EDGES = 2_000_000  # edges swept between deadline checks


def compute_upper_bound(circuit: Circuit) -> float:
    """Return a log-value that no assignment exceeds."""
    inputs = np.zeros(circuit.variables.slot_count)
    return circuit.log_scale + run_forward_pass(circuit.net, inputs, sweeps.BOUND).root_value


def run_max_product(circuit: Circuit) -> Ints:
    """Return the value positions of the most probable induced tree."""
    net, indicators = circuit.net, np.zeros(circuit.variables.slot_count)
    tape = run_forward_pass(net, indicators, MAX_PRODUCT)
    backtrack = sweep_down.select_implementation(net.edges)
    backtrack(net, 0, net.nodes - 1, MAX_PRODUCT, tape, True, indicators)
    return np.flatnonzero(indicators) - circuit.variables.start[:-1]


def run_local_search(circuit: Circuit, positions: Ints, deadline: Deadline) -> Ints:
    """Run steepest ascent from `positions`, until no change of one variable improves the value."""
    net, start = circuit.net, circuit.variables.start
    slots, tape = start[:-1] + positions, Tape.allocate(net)
    inputs, marginals = np.full(start[-1], _LOG_EPSILON), np.empty(start[-1])
    inputs[slots] = 0.0
    while _apply_moves.select_implementation(net.edges)(net, start, slots, tape, inputs, marginals):
        deadline.check()
    return slots - start[:-1]


@kernel
def _apply_moves(
    net: CircuitArrays, start: Ints, slots: Ints, tape: Tape, inputs: Floats, marginals: Floats
) -> bool:
    """Apply a batch of best moves to `slots` and `inputs`; return False at a local optimum."""
    root = len(net.kind) - 1
    for _ in range(_BATCH_EDGES // (len(net.child) + 1) + 1):
        sweep_up(net, 0, root, inputs, EXACT, tape)
        sweep_down(net, 0, root, EXACT, tape, False, marginals)
        best_gain, variable, slot = math.exp(_LOG_EPSILON) * _MIN_GAIN, -1, -1
        for v in range(len(slots)):
            current = marginals[slots[v]]
            for s in range(start[v], start[v + 1]):
                if s != slots[v] and marginals[s] > best_gain * current:
                    best_gain, variable, slot = marginals[s] / max(current, 1e-300), v, s
        if variable < 0:
            return False
        inputs[slots[variable]], inputs[slot] = _LOG_EPSILON, 0.0
        slots[variable] = slot
    return True
