"""MaxSearch (Mei, Jiang and Tu 2018): depth-first search, bounded by marginal probabilities."""

import math
from typing import NamedTuple

import numpy as np

from padd.arrays import Floats, Ints
from spnopt._support.jit import kernel
from spnopt.circuit import CircuitArrays
from spnopt.circuit.sweeps import EXACT, Tape, sweep_down, sweep_up
from spnopt.solving.state import SolveState

MAX_ESTIMATED_PASSES = 20  # over the edges, one per variable; decides whether to compile
_EDGES_PER_DEADLINE_CHECK = 1_000_000  # trades call overhead against overrun of the deadline
_UNDERFLOW_MARGIN = 1e-290  # exceeds the error of a marginal that underflows to zero

_PAUSED, _IMPROVED, _EXHAUSTED = range(3)


class _MaxSearchState(NamedTuple):
    inputs: Floats  # per slot: 0 while its value is in the domain, else -inf
    marginals: Floats
    trail: Ints  # the removed slots, oldest first
    decision_slot: Ints  # per decision: the selected slot
    decision_mark: Ints  # per decision: `trail_length` before it
    trail_length: Ints  # one element
    depth: Ints  # one element: the number of decisions


def run_max_search(state: SolveState) -> None:
    """Improve the incumbent until the search tree is exhausted, which proves it optimal."""
    circuit = state.task.circuit
    net, variables, slot_count = circuit.net, circuit.variables, circuit.variables.slot_count
    indices = (np.zeros(size, np.int64) for size in (slot_count, slot_count, slot_count, 1, 1))
    search, tape = _MaxSearchState(*np.zeros((2, slot_count)), *indices), Tape.allocate(net)
    work = net.edges * min(len(variables), MAX_ESTIMATED_PASSES)
    resume_search = _resume_search.select_implementation(work)
    lower_bound, outcome = state.log_value - circuit.log_scale, _PAUSED
    while outcome != _EXHAUSTED:
        state.deadline.check()
        outcome = resume_search(net, variables.start, lower_bound, search, tape)
        if outcome == _IMPROVED:
            lower_bound = tape.root_value
            state.submit_solution(np.flatnonzero(search.inputs == 0.0) - variables.start[:-1])
    state.update_upper_bound(state.log_value)


@kernel
def _resume_search(
    net: CircuitArrays, first_slot: Ints, lower_bound: float, search: _MaxSearchState, tape: Tape
) -> int:
    inputs, marginals, trail, decision_slot, decision_mark, trail_length, depth = search
    root = len(net.kind) - 1
    for _ in range(_EDGES_PER_DEADLINE_CHECK // len(net.child) + 1):
        upper_bound = sweep_up(net, 0, root, inputs, EXACT, tape)
        if upper_bound <= lower_bound:  # marginal checking
            if depth[0] == 0:
                return _EXHAUSTED
            depth[0] -= 1
            while trail_length[0] > decision_mark[depth[0]]:
                trail_length[0] -= 1
                inputs[trail[trail_length[0]]] = 0.0
            _remove_value(search, decision_slot[depth[0]])
            continue
        if trail_length[0] == len(inputs) - (len(first_slot) - 1):
            return _IMPROVED
        sweep_down(net, 0, root, EXACT, tape, False, marginals)
        mark, threshold = trail_length[0], math.exp(lower_bound - upper_bound) - _UNDERFLOW_MARGIN
        for s in range(len(inputs)):  # forward checking
            if inputs[s] == 0.0 and marginals[s] < threshold:
                _remove_value(search, s)
        if trail_length[0] == mark:
            _make_decision(first_slot, search)
    return _PAUSED


@kernel
def _make_decision(first_slot: Ints, search: _MaxSearchState) -> None:
    """Fix the first unfixed variable to the first value in its domain."""
    mark, depth = search.trail_length[0], search.depth[0]
    for v in range(len(first_slot) - 1):
        selected = -1
        for s in range(first_slot[v], first_slot[v + 1]):
            if search.inputs[s] == 0.0 and selected < 0:
                selected = s
            elif search.inputs[s] == 0.0:
                _remove_value(search, s)
        if search.trail_length[0] > mark:
            search.decision_slot[depth], search.decision_mark[depth] = selected, mark
            search.depth[0] += 1
            return


@kernel
def _remove_value(search: _MaxSearchState, slot: int) -> None:
    search.inputs[slot], search.trail[search.trail_length[0]] = -math.inf, slot
    search.trail_length[0] += 1
