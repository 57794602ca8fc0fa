"""Beam search over one-variable changes (Mei, Jiang and Tu 2018)."""

import heapq
import math
from collections.abc import Iterator

import numpy as np

from padd.arrays import Floats, Ints
from spnopt.circuit import Circuit
from spnopt.circuit.sweeps import Tape, sweep_rows
from spnopt.solving.state import SolveState

BEAM_WIDTH = 10  # trades solution quality against time per iteration
# With this input at each unselected slot, its marginal is epsilon times the neighbour's value,
# relative to the current one. One forward and backward pass thus evaluates every neighbour.
_LOG_EPSILON = -300.0


def run_beam_search(state: SolveState, initial: Ints) -> None:
    """Replace the beam by the best of its members and their neighbours, until a fixed point.

    The first beam consists of `initial` and random assignments.
    """
    circuit, rng = state.task.circuit, np.random.default_rng(state.settings.seed)
    sizes, tape = circuit.variables.sizes, Tape.allocate(circuit.net)
    random_rows = rng.integers(sizes, size=(BEAM_WIDTH - 1, len(sizes)))
    beam = {row.tobytes(): -math.inf for row in (initial, *random_rows)}
    expanded: set[bytes] = set()
    while frontier := [key for key in beam if key not in expanded]:
        for key in frontier:
            state.deadline.check()
            for positions, value in _iter_neighbours(circuit, np.frombuffer(key, np.int64), tape):
                if positions.tobytes() not in expanded:
                    beam[positions.tobytes()] = value
            expanded.add(key)
        beam = dict(heapq.nlargest(BEAM_WIDTH, beam.items(), key=lambda item: item[1]))
        state.submit_solution(np.frombuffer(next(iter(beam)), np.int64))


def _iter_neighbours(circuit: Circuit, positions: Ints, tape: Tape) -> Iterator[tuple[Ints, float]]:
    """Yield `positions` and then its best neighbours, each with its log-value."""
    net, variables = circuit.net, circuit.variables
    inputs = np.maximum(variables.encode_positions(positions), _LOG_EPSILON)[np.newaxis]
    log_value, marginals = np.empty(1), np.empty_like(inputs)
    sweep_rows.select_implementation(BEAM_WIDTH * net.edges)(
        net, inputs, tape, log_value, marginals
    )
    yield positions, float(log_value[0])
    scores: Floats = np.where(inputs[0] < 0, marginals[0], 0.0)
    for slot in np.argsort(-scores)[:BEAM_WIDTH].tolist():
        if scores[slot] > 0:
            v, neighbour = variables.slot_variable[slot], positions.copy()
            neighbour[v] = slot - variables.start[v]
            yield neighbour, float(log_value[0]) + math.log(scores[slot]) - _LOG_EPSILON
