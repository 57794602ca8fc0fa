"""Which circuits are bounded on dense layers under the default limits, and what that gains."""

import math
import random

import pytest

import spnopt
from spnopt.solving.search import message_passing, relaxation
from spnopt.solving.search.auxiliary import AuxiliaryResult
from spnopt.solving.search.branching import TIGHTEN
from spnopt.solving.search.relaxation import Relaxation
from spnopt.solving.search.subproblem import Subproblem
from spnopt.solving.search.visit import visit_region


def build_hidden_tree(variable_count, state_count, min_weight=0.01):
    """Return a circuit in which the latent variable v has the children 2v + 1 and 2v + 2."""
    rng, names = random.Random(0), [f"x{v}" for v in range(variable_count)]
    builder, states = spnopt.CircuitBuilder(dict.fromkeys(names, 2)), {}

    def add_sum(children):
        weights = [min_weight, *(rng.random() ** 6 for _ in children[1:])]
        return builder.sum(children, rng.sample(weights, len(weights)))

    for v in reversed(range(variable_count)):
        subtrees = [states[child] for child in (2 * v + 1, 2 * v + 2) if child in states]
        leaves = [
            builder.categorical(names[v], [rng.random(), rng.random()]) for _ in range(state_count)
        ]
        states[v] = [builder.product([leaf, *map(add_sum, subtrees)]) for leaf in leaves]
    return builder.build(add_sum(states[0])).simplified


def create_problem(circuit):
    return Subproblem.create_base(circuit.net, circuit.log_scale, circuit.variables.start, None)


def test_only_large_circuits_are_dense():
    assert Relaxation(create_problem(build_hidden_tree(20, 32)), -math.inf).dense
    assert not Relaxation(create_problem(build_hidden_tree(20, 4)), -math.inf).dense


@pytest.mark.parametrize("min_weight", [0.0, 1e-200])
def test_zero_and_tiny_weights_need_an_incumbent(min_weight):
    problem = create_problem(build_hidden_tree(20, 32, min_weight))
    assert not Relaxation(problem, -math.inf).dense
    assert Relaxation(problem, -100.0).dense


def test_cases_tighten_root_bound():
    problem, bounds = create_problem(build_hidden_tree(40, 32)), []
    for is_dense in (False, True):
        root = Relaxation(problem, -math.inf, dense=is_dense).to_region()
        visit = visit_region(root, -math.inf, 1e-6, TIGHTEN, 10**6)
        bounds.append(
            visit.closed_bound if visit.is_finished else visit.merge_open_regions().log_bound
        )
    assert bounds[1] < bounds[0] - 1


def test_dense_and_sparse_searches_agree(monkeypatch):
    problem = spnopt.Problem(build_hidden_tree(18, 32))
    problem.add(" + ".join(f"{v % 5 + 1} [x{v} = 1]" for v in range(18)) + " = 9")
    dense = problem.solve(solver="search", threads=1)
    monkeypatch.setattr(relaxation, "select_dense_layers", lambda *_: None)
    sparse = problem.solve(solver="search", threads=1)
    assert dense.status == sparse.status == "optimal"
    assert dense.log_probability == pytest.approx(sparse.log_probability, abs=1e-6)


def test_message_passing_skips_wide_dense_layers():
    problem = create_problem(build_hidden_tree(20, 32))
    assert not list(message_passing.run_message_passing(problem, 1e-6))


def test_message_passing_yields_between_batches(monkeypatch):
    problem = create_problem(build_hidden_tree(10, 3))
    whole = list(message_passing.run_message_passing(problem, 1e-6))
    monkeypatch.setattr(message_passing, "_BATCH_EDGES", 1)
    batched = list(message_passing.run_message_passing(problem, 1e-6))
    assert len(batched) > len(whole) and isinstance(batched[-1], AuxiliaryResult)
    assert batched[-1].log_bound == whole[-1].log_bound
