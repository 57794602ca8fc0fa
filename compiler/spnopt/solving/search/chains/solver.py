"""Solve a chain by forward passes of growing width, under increasingly tight suffix bounds."""

from collections.abc import Generator

import numpy as np

from spnopt.circuit import Circuit
from spnopt.solving.search.auxiliary import AuxiliarySearch
from spnopt.solving.search.chains import beam, layout, pruning, scaling, suffix_bounds
from spnopt.solving.search.chains.completion import complete_assignment
from spnopt.solving.search.chains.matrices import Chain, build_chain
from spnopt.solving.search.chains.multipliers import tune_multipliers
from spnopt.solving.search.chains.state_space import StateSpace, build_state_space
from spnopt.solving.state import SolveState

_FIRST_WIDTH, _WIDTH_GROWTH = 32, 4
_TIGHTENING_WIDTH, _TIGHTENING_DEPTH = 512, 6  # narrower passes cost less than the tightening
_MAX_VECTOR_CELLS = 8_000_000  # limits the memory of one step's prefixes
_CUTOFF_DIVISOR, _ERROR_DIVISOR = 4, 8  # of the gap
_HIGH_WORK_RATIO, _LOW_WORK_RATIO = 24, 4  # loop steps for one step of branching
_HEAD_START, _DELAY = 60_000_000, 1_000_000  # loop steps of branching; the delay is per variable
_MIN_EDGES = 10_000  # on a smaller circuit, branching has the lower overhead


def create_chain_search(state: SolveState) -> AuxiliarySearch:
    """Return the chain solver, with work credit if the other searches are weak on the task."""
    circuit = state.task.circuit
    is_preferred = state.task.constraints.automata or _is_wide_hidden_chain(circuit)
    work_ratio = _HIGH_WORK_RATIO if is_preferred else _LOW_WORK_RATIO
    search = AuxiliarySearch(solve_chain(state), work_ratio)
    search.add_work_credit(_HEAD_START if is_preferred else -_DELAY * len(circuit.variables))
    return search


def _is_wide_hidden_chain(circuit: Circuit) -> bool:
    """Message passing solves narrow chains, and the root's bound those whose states are visible."""
    if circuit.net.edges < _MIN_EDGES or not (
        chain_layout := layout.find_chain_layout(circuit.simplified)
    ):
        return False
    width = np.median(np.diff(chain_layout.start))
    leaf_size = np.median(np.diff(circuit.simplified.net.start)[chain_layout.leaves])
    return bool(
        chain_layout.has_transitions and width > pruning.MAX_ENVELOPE_WIDTH and leaf_size > 1
    )


def solve_chain(state: SolveState) -> Generator[int]:
    """Yield the work, and report to `state`, until it is solved or a memory limit is reached.

    It ends at once if the circuit is not a chain.
    """
    circuit, constraints = state.task.circuit.simplified, state.task.constraints
    chain_layout = layout.find_chain_layout(circuit)
    if chain_layout is None or not (constraints.automata or chain_layout.has_transitions):
        return
    automata = sorted(constraints.automata, key=lambda x: -sum(map(np.size, x.successors)))
    order = layout.order_variables(chain_layout.height, automata)
    chain = yield from build_chain(circuit, chain_layout, order)
    if automata and (np.diff(order.argsort()[automata[0].variables]) < 0).all():
        chain = chain.reverse()  # cheaper than reversing the largest automaton
    if (space := (yield from build_state_space(chain, constraints))) is not None:
        state.route.append("chain")
        yield from _run_passes(state, chain, space)


def _run_passes(state: SolveState, chain: Chain, space: StateSpace) -> Generator[int]:
    multipliers = np.zeros(space.rows.row_count)
    bounds = [(yield from suffix_bounds.compute_suffix_bounds(chain, space, multipliers))]
    cell_count = max(max(x.shape) for x in chain.emissions) + space.column_count
    max_width = _MAX_VECTOR_CELLS // (beam.OVERSAMPLING * cell_count)
    max_width = max(min(max_width, scaling.MAX_CELLS // len(chain.variables)), 1)
    width, is_tightened = min(_FIRST_WIDTH, max_width), False
    while True:
        state.update_upper_bound(bounds[-1].root_log_bound + chain.log_scale)
        if state.is_solved:
            return
        is_exhaustive = yield from _run_pass(state, chain, space, bounds, width)
        if is_exhaustive or state.is_solved or (width == max_width and is_tightened):
            return
        if width == _FIRST_WIDTH and space.rows.row_count:
            tuned = yield from tune_multipliers(chain, space, bounds[0])
            bounds = [bounds[0], tuned] if tuned.multipliers.any() else bounds[:1]
        if width >= min(_TIGHTENING_WIDTH, max_width) and not is_tightened:
            graph, depth, is_tightened = space.graphs[0], _TIGHTENING_DEPTH, True
            yield from suffix_bounds.tighten_suffix_bounds(chain, graph, bounds[-1], depth)
        else:
            width = min(_WIDTH_GROWTH * width, max_width)


def _run_pass(
    state: SolveState,
    chain: Chain,
    space: StateSpace,
    bounds: list[suffix_bounds.SuffixBounds],
    width: int,
) -> Generator[int, None, bool]:
    """Report one pass's best feasible point and bound; return whether `width` was sufficient."""
    gap = state.settings.gap
    log_cutoff = state.log_value + gap / _CUTOFF_DIVISOR - chain.log_scale
    log_error = min(gap / _ERROR_DIVISOR, 1.0)
    search = beam.BeamPass(chain, space, bounds, width, log_cutoff, log_error)
    log_values, states = yield from search.run()
    order = (-log_values).argsort()
    # Assignments in the same state are feasible together, so only the best of each is tried.
    first = np.unique(states[order], axis=0, return_index=True)[1]
    log_best, log_dropped = log_cutoff, search.log_dropped
    for rank, index in enumerate(order[np.sort(first)].tolist()):
        if log_values[index] <= log_cutoff:
            break
        if log_dropped > log_values[index] and rank > width // _FIRST_WIDTH:
            break  # the bound is decided, and the next pass may find better assignments
        positions = search.backtrack_positions(index)
        point = yield from complete_assignment(state.task.constraints, positions)
        if point is not None:
            state.submit_solution(point)
            log_best = float(log_values[index])
            break
    state.update_upper_bound(max(log_best, log_dropped) + log_error + chain.log_scale)
    return log_dropped <= log_best
