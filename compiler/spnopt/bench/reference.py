"""The two variants of max-product that serve as the denominator of the benchmark's ratios."""

import time
from dataclasses import replace

from spnopt import Problem, Result, Status
from spnopt.circuit import CircuitArrays
from spnopt.solving.search import heuristics

FOLDED_MAX_PRODUCT = "max-product"  # on the conditioned circuit, whose constant sums are folded
UNFOLDED_MAX_PRODUCT = "unfolded-max-product"  # on the original circuit: every sum is a maximum


def run_solver(
    problem: Problem, solver: str, time_limit: float | None = None, seed: int = 0
) -> Result:
    """Run a solver or UNFOLDED_MAX_PRODUCT. Ctrl-C raises: a partial result would bias tables."""
    if solver == UNFOLDED_MAX_PRODUCT:
        return _run_unfolded_max_product(problem)
    result = problem.solve(solver, time_limit, seed=seed)
    if result.interrupted:
        raise KeyboardInterrupt
    return result


def _run_unfolded_max_product(problem: Problem) -> Result:
    start_time, circuit = time.monotonic(), problem.circuit
    kind, start, child, log_weight = circuit.net
    is_leaf_edge, log_weight = circuit.net.find_leaf_edges(), log_weight.copy()
    inputs = circuit.variables.encode_evidence(problem.evidence)
    log_weight[is_leaf_edge] += inputs[child[is_leaf_edge]]
    net = CircuitArrays.from_arrays(kind, start, child, log_weight)
    labels = circuit.variables.to_assignment(heuristics.run_max_product(replace(circuit, net=net)))
    assignment = {name: labels[name] for name in problem.query}
    log_value = circuit.log_probability({**assignment, **problem.evidence})
    log_bound, seconds = problem.conditioned.log_total, time.monotonic() - start_time
    return Result(Status.FEASIBLE, assignment, log_value, log_bound, seconds=seconds)
