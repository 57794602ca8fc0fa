"""Tiny problems that call the search's kernels, for the registry in `solving/kernel_groups.py`."""

import math

import numpy as np

from spnopt._support import jit
from spnopt._support.deadline import NO_DEADLINE
from spnopt.circuit import Circuit, CircuitBuilder
from spnopt.constraints.linear import LinearConstraints
from spnopt.solving.search import branching, decomposition, lookahead, message_passing, shrinking
from spnopt.solving.search.encoding import Encoding
from spnopt.solving.search.heuristics import run_local_search, run_max_product
from spnopt.solving.search.relaxation import Relaxation
from spnopt.solving.search.subproblem import Subproblem
from spnopt.solving.search.visit import visit_region

_GAP = 1e-6


def run_branching() -> None:
    with jit.set_threshold(math.inf):  # another process can compile the setup's kernels meanwhile
        region = Relaxation(build_sample_problem(), -math.inf).to_region()
    visit_region(region, -math.inf, _GAP, branching.TIGHTEN, 0)


def run_circuit_passes() -> None:
    circuit = build_sample_circuit()
    circuit.evaluate_inputs(np.zeros(circuit.variables.slot_count))


def run_rewriting() -> None:
    problem = build_sample_problem()
    region = Relaxation(problem, -math.inf).to_region()
    lookahead.build_layout(region.relaxation.net, problem.start)
    shrinking.shrink_region(region, -math.inf, _GAP)
    decomposition.find_independent_parts(problem)


def run_messages() -> None:
    list(message_passing.run_message_passing(build_sample_problem(), _GAP))


def run_heuristics() -> None:
    circuit = build_sample_circuit()
    run_local_search(circuit, run_max_product(circuit), NO_DEADLINE)


def build_sample_problem() -> Subproblem:
    circuit = build_sample_circuit()
    return Encoding(circuit, LinearConstraints.create_empty(circuit.variables)).base


def build_sample_circuit() -> Circuit:
    """Return a structured product of a sum to tabulate and a larger sum to split."""
    builder = CircuitBuilder(dict.fromkeys("abcdefghi", 2))

    def add_mixture(names: str) -> int:
        children = [builder.product([builder.indicator(x, k) for x in names]) for k in range(2)]
        return builder.sum(children, [1, 2])

    return builder.build(builder.product([add_mixture("abcdefg"), add_mixture("hi")])).simplified
