"""The baselines as solvers. Each reports to a SolveState, and none supports side constraints."""

from collections.abc import Callable
from functools import partial
from itertools import islice

import numpy as np

from padd.arrays import Ints
from spnopt.bayesnet.network import BayesNet
from spnopt.bayesnet.propagation import iterate_beliefs
from spnopt.errors import ConstraintError
from spnopt.solving.baselines.argmax_product import run_argmax_product
from spnopt.solving.baselines.beam_search import run_beam_search
from spnopt.solving.baselines.max_search import run_max_search
from spnopt.solving.search import heuristics
from spnopt.solving.state import SolveState

ITERATION_COUNT = 10  # of belief propagation from each start, and of mini-bucket

Solver = Callable[[SolveState], None]


def _define_baseline(route: str) -> Callable[[Solver], Solver]:
    return lambda method: partial(_run_baseline, route, method)


def _run_baseline(route: str, method: Solver, state: SolveState) -> None:
    """Reject constraints, set an upper bound that may prove optimality, and run `method`."""
    circuit, constraints = state.task.circuit, state.task.constraints
    if constraints.row_count or constraints.helpers:
        hint = "use an exact solver, such as auto"
        raise ConstraintError(f"{route} does not support side constraints; {hint}")
    state.route.append(route)
    if len(circuit.variables):
        state.update_upper_bound(heuristics.compute_upper_bound(circuit))
        method(state)
    else:
        state.submit_solution(np.zeros(0, np.int64))


@_define_baseline("max-product")
def solve_max_product(state: SolveState) -> None:
    _submit_max_product(state)


@_define_baseline("local-search")
def solve_local_search(state: SolveState) -> None:
    _submit_local_optimum(state, _submit_max_product(state))


@_define_baseline("argmax-product")
def solve_argmax_product(state: SolveState) -> None:
    _submit_max_product(state)
    _submit_local_optimum(state, run_argmax_product(state.task.circuit, state.deadline))


@_define_baseline("beam-search")
def solve_beam_search(state: SolveState) -> None:
    run_beam_search(state, _submit_max_product(state))


@_define_baseline("belief-propagation")
def solve_belief_propagation(state: SolveState) -> None:
    warm_start = _submit_max_product(state)
    network = BayesNet.from_circuit(state.task.circuit)
    for initial in (warm_start, None):
        child_state = state.create_child(state.task)  # local search uses each start's incumbent
        if initial is not None:
            child_state.submit_solution(initial)
        for positions, _ in islice(iterate_beliefs(network, initial), ITERATION_COUNT):
            if child_state.submit_solution(positions):
                state.submit_solution(positions)
            state.deadline.check()
        if child_state.incumbent is not None:
            _submit_local_optimum(state, child_state.incumbent)


@_define_baseline("mini-bucket")
def solve_mini_bucket(state: SolveState) -> None:
    from spnopt.bayesnet.mini_bucket import iter_assignments

    network = BayesNet.from_circuit(state.task.circuit)
    for positions in islice(iter_assignments(network, state.deadline), ITERATION_COUNT):
        state.submit_solution(positions)


@_define_baseline("max-search")
def solve_max_search(state: SolveState) -> None:
    _submit_max_product(state)
    run_max_search(state)


def _submit_max_product(state: SolveState) -> Ints:
    """Submit max-product's solution, so that `state` has an incumbent at any deadline."""
    positions = heuristics.run_max_product(state.task.circuit)
    state.submit_solution(positions)
    return positions


def _submit_local_optimum(state: SolveState, initial: Ints) -> None:
    state.submit_solution(initial)
    state.deadline.check()
    state.submit_solution(heuristics.run_local_search(state.task.circuit, initial, state.deadline))
