import math
import sys

import numpy as np
import pytest

from spnopt import CircuitBuilder, Problem
from spnopt._support.deadline import NO_DEADLINE
from spnopt.circuit import LEAF, PRODUCT, Circuit
from spnopt.errors import ConstraintError, MissingExtraError
from spnopt.solving import registry
from spnopt.solving.baselines import argmax_product, max_search
from spnopt.solving.state import Settings
from spnopt.solving.task import Task, build_uniform_circuit
from tests import oracle

BUILT_IN_SOLVERS = [name for name in registry.BASELINES if name != "mini-bucket"]
LOCALLY_OPTIMAL_SOLVERS = ["local-search", "argmax-product", "belief-propagation", "beam-search"]


@pytest.mark.parametrize("seed", range(60))
def test_results_are_consistent_with_enumeration(seed):
    circuit = oracle.generate_circuit(seed, variable_count=5)
    query = circuit.variables.names[: 1 + seed % 5]
    ranked, problem = oracle.rank_assignments(circuit, query), Problem(circuit, query)
    results = {name: problem.solve(name) for name in BUILT_IN_SOLVERS}
    for name, result in results.items():
        assert result.route == (name,)
        value = next(value for value, x in ranked if x == result.assignment)
        assert result.log_probability == pytest.approx(value, abs=1e-9)
        assert result.log_bound >= ranked[0][0] - 1e-9
        assert result.status == "feasible" or value >= ranked[0][0] - 1.001e-6
        assert value >= results["max-product"].log_probability - 1e-9
    assert results["max-search"].status == "optimal"
    for name in LOCALLY_OPTIMAL_SOLVERS:
        result = results[name]
        neighbour_values = [
            value for value, x in ranked if len(x.items() - result.assignment.items()) == 1
        ]
        assert max(neighbour_values, default=-math.inf) <= result.log_probability + 1e-6


def run_reference_argmax_product(circuit):
    kinds, start, child, log_weight = circuit.net
    slots = [(x.name, value) for x in circuit.variables for value in x.values]
    best = []
    for n, kind in enumerate(kinds):
        edges = range(start[n], start[n + 1])
        if kind == LEAF:
            best.append(dict([slots[child[max(edges, key=log_weight.__getitem__)]]]))
        elif kind == PRODUCT:
            best.append({name: x for e in edges for name, x in best[child[e]].items()})
        else:
            subcircuit = Circuit(circuit.variables, circuit.net.truncate(n + 1), circuit.ids)
            candidates = (best[child[e]] for e in edges)
            best.append(max(candidates, key=lambda x: oracle.evaluate_circuit(subcircuit, x)))
    return best[-1]


@pytest.fixture(params=["default", "minimal"])
def chunk_size(request, monkeypatch):
    """With "minimal", the kernels run as Python and pause at every opportunity."""
    if request.param == "minimal":
        for module in (argmax_product, max_search):
            monkeypatch.setattr(module, "_EDGES_PER_DEADLINE_CHECK", 1)
        for kernel in (argmax_product._select_edges, max_search._resume_search):
            monkeypatch.setattr(kernel, "select_implementation", lambda work, k=kernel: k)


@pytest.mark.parametrize("seed", range(12))
def test_kernels_match_reference_results(seed, chunk_size):
    circuit = oracle.generate_circuit(seed, variable_count=5, include_edge_cases=False).simplified
    actual = circuit.variables.to_assignment(
        argmax_product.run_argmax_product(circuit, NO_DEADLINE)
    )
    expected = oracle.evaluate_circuit(circuit, run_reference_argmax_product(circuit))
    assert oracle.evaluate_circuit(circuit, actual) == pytest.approx(expected)
    optimum, _ = oracle.rank_assignments(circuit, circuit.variables.names)[0]
    assert Problem(circuit).solve("max-search").log_probability == pytest.approx(optimum)


def test_baselines_escape_local_optimum_of_max_product():
    builder = CircuitBuilder({"a": 2, "b": 2})
    distributions = [1, 0], [0.01, 0.99], [0.02, 0.98]
    builder.sum(
        [builder.product([builder.categorical(x, p) for x in "ab"]) for p in distributions],
        [0.4, 0.3, 0.3],
    )
    problem = Problem(builder.build())
    assert problem.solve("local-search").assignment == {"a": 0, "b": 0}
    for name in ("argmax-product", "belief-propagation", "beam-search", "max-search"):
        assert problem.solve(name).assignment == {"a": 1, "b": 1}


@pytest.mark.parametrize("name", registry.BASELINES)
def test_rejects_constraints_and_solves_empty_query(name, figure1):
    task = Problem(figure1).to_task()
    constrained = Task(task.circuit, task.constraints.add_row(np.array([1, 2]), 1, 0, 1))
    with pytest.raises(ConstraintError, match=f"{name} does not support"):
        registry.solve(constrained, name, Settings())
    result = Problem(figure1, [], {"A": 1}).solve(name)
    assert (result.status, result.assignment) == ("optimal", {})
    assert math.exp(result.log_probability) == pytest.approx(0.55)


@pytest.mark.parametrize("name", BUILT_IN_SOLVERS)
def test_zero_time_limit_returns_unproven_solution(name, figure1):
    result = Problem(figure1).solve(name, time_limit=0)
    assert result.status == "feasible" and result.log_bound > math.log(0.4)


def test_beam_search_terminates_on_plateau():
    uniform = build_uniform_circuit(CircuitBuilder({f"x{v}": 3 for v in range(20)}).variables)
    assert Problem(uniform).solve("beam-search").status == "optimal"


def test_mini_bucket_reports_missing_extra(figure1, monkeypatch):
    monkeypatch.setitem(sys.modules, "pygms", None)
    monkeypatch.delitem(sys.modules, "spnopt.bayesnet.mini_bucket", raising=False)
    with pytest.raises(MissingExtraError, match=r"\[pygms\]"):
        Problem(figure1).solve("mini-bucket")
