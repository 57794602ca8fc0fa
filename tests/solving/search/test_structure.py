"""Each kind of structure that the search exploits, against an independent result."""

import itertools
import math

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import linprog

import spnopt
from spnopt.constraints.linear import LinearConstraints
from spnopt.solving.search.auxiliary import AuxiliaryResult
from spnopt.solving.search.branching import TIGHTEN
from spnopt.solving.search.decomposition import find_independent_parts
from spnopt.solving.search.dominance import prune_dominated_vectors
from spnopt.solving.search.encoding import Encoding
from spnopt.solving.search.engine import Engine
from spnopt.solving.search.message_passing import run_message_passing
from spnopt.solving.search.relaxation import Relaxation
from spnopt.solving.search.visit import visit_region
from spnopt.solving.state import Settings, SolveState
from spnopt.solving.task import Task
from tests import oracle
from tests.solving.search import networks


def run_search(problem):
    state = SolveState(problem.to_task(), Settings(threads=1))
    engine = Engine(state)
    engine.advance(math.inf)
    assert state.is_solved
    return state, engine.statistics


def test_deterministic_chain_is_solved_at_root():
    circuit, best = networks.build_markov_chain(3000, seed=0)
    state, statistics = run_search(spnopt.Problem(circuit))
    assert state.log_value == pytest.approx(best, abs=1e-6)
    assert (best < math.log(1e-308), statistics.node_count) == (True, 1)


def test_independent_mixtures_are_solved_separately():
    circuit, best = networks.build_mixture_product(
        block_count=30, width=10, component_count=6, seed=0
    )
    state, statistics = run_search(spnopt.Problem(circuit))
    assert state.log_value == pytest.approx(best, abs=1e-6)
    assert (
        len(find_independent_parts(Encoding(state.task.circuit, state.task.constraints).base)) == 30
    )
    assert statistics.node_count < 3000  # without decomposition, the blocks' counts multiply


def test_small_mixtures_are_tabulated():
    circuit, best = networks.build_mixture_product(
        block_count=60, width=3, component_count=3, seed=1
    )
    state, statistics = run_search(spnopt.Problem(circuit))
    assert (state.log_value, statistics.node_count) == (pytest.approx(best, abs=1e-6), 1)


def test_decomposition_respects_shared_rows():
    circuit, _ = networks.build_mixture_product(block_count=6, width=8, component_count=5, seed=2)
    problem = spnopt.Problem(circuit)
    unconstrained = problem.solve().assignment
    expected = 0.0
    for blocks, pairs in [((0, 1), [(0, 9), (3, 12)]), ((2, 5), [(17, 40)]), ((3, 4), [(30, 31)])]:
        names = [f"x{8 * block + k}" for block in blocks for k in range(8)]
        rows = pd.DataFrame(itertools.product((0, 1), repeat=16), columns=names)
        for a, b in ((f"x{a}", f"x{b}") for a, b in pairs):
            problem.add(f"[{a} = {unconstrained[a]}] + [{b} = {unconstrained[b]}] <= 1")
            rows = rows[(rows[a] != unconstrained[a]) | (rows[b] != unconstrained[b])]
        expected += circuit.log_probabilities(rows).max()  # the blocks are independent
    result = problem.solve("search", threads=2)
    assert (result.status, result.log_probability) == ("optimal", pytest.approx(expected, abs=1e-6))


def test_message_passing_matches_enumeration():
    solved_count = 0
    for seed in range(240):
        if seed % 2:
            circuit = networks.build_hidden_chain(
                6, 2 + seed % 5, seed, value_count=2 + seed % 3 // 2
            )
        else:
            circuit = oracle.generate_circuit(seed, 5)
        circuit = circuit.condition({}, circuit.variables.names[seed % 4 // 3 :])
        task = Task(
            circuit, oracle.generate_constraints(seed, circuit.variables, seed % 3, seed % 5 // 4)
        )
        encoding = Encoding(task.circuit, task.constraints)
        results = [
            x for x in run_message_passing(encoding.base, 1e-6) if isinstance(x, AuxiliaryResult)
        ]
        if results:
            solved_count += 1
            best = oracle.find_optimum(task)
            assert results[-1].log_bound == pytest.approx(best, abs=5e-7)
            if best > -math.inf:
                point = encoding.to_point(results[-1].slots)
                assert task.constraints.is_satisfied(point)
                assert task.evaluate(point) == pytest.approx(best, abs=5e-7)
    assert solved_count > 120


def test_long_hidden_chain_is_solved_to_optimality():
    problem = spnopt.Problem(networks.build_hidden_chain(300, 3, seed=0))
    result = problem.solve()
    assert result.status == "optimal"
    assert result.log_probability >= problem.solve("argmax-product").log_probability - 1e-9


@pytest.mark.parametrize("tolerance", [1e-9, 0.05])
def test_dominance_error_is_within_reported_bound(tolerance):
    rng = np.random.default_rng(0)
    for width in (1, 2, 4, 7):
        vectors = rng.random((40, width)) * (rng.random((40, width)) > 0.1)
        with np.errstate(divide="ignore"):
            kept, log_error, _ = prune_dominated_vectors(
                np.log(vectors), np.array([0, 40]), tolerance, 10**9
            )
        assert len(kept) < 40
        assert log_error <= tolerance
        for vector in vectors:
            max_ratio = -linprog(-vector, vectors[kept], np.ones(len(kept))).fun
            assert max_ratio <= math.exp(log_error) + 1e-9


def test_message_passing_distinguishes_activities_by_high_bits():
    for seed in range(25):
        rng = np.random.default_rng(seed)
        circuit = networks.build_hidden_chain(9, 2, seed).simplified
        weights, ones = rng.integers(1, 4, (6, 9)) << 55, np.arange(1, 18, 2)
        bounds = weights @ rng.integers(0, 2, 9)
        terms = np.arange(0, 55, 9), np.tile(ones, 6), weights.ravel()
        task = Task(
            circuit, LinearConstraints(*terms, bounds, bounds, circuit.variables, (), np.arange(6))
        )
        *_, result = run_message_passing(Encoding(circuit, task.constraints).base, 1e-6)
        assert result.log_bound == pytest.approx(oracle.find_optimum(task), abs=5e-7)


def test_wide_helper_is_branched_from_most_significant_bit():
    problem = spnopt.Problem(networks.build_hidden_chain(6, 2, seed=0))
    h, k = problem.int_var("h", 0, 10**12), problem.int_var("k", -(10**12), 10**12)
    problem.add([h + k == 777_777_777_777 + problem["x0"], k <= 5, k >= -5 + problem["x1"]])
    _, statistics = run_search(problem)
    assert statistics.node_count < 1000


def test_lookahead_prunes_no_improving_value():
    tighter_count = 0
    for seed in range(150):
        if seed % 3:
            circuit = oracle.generate_circuit(seed, 8, 2 + seed % 2).simplified
        else:
            circuit = networks.build_hidden_chain(10, 4, seed).simplified
        rows = np.array(list(itertools.product(*map(range, circuit.variables.sizes))))
        values = circuit.evaluate_inputs(circuit.variables.encode_positions(rows))
        cutoff = max(np.sort(values)[-4], values.max() - 5) - 1e-7
        problem = Encoding(circuit, LinearConstraints.create_empty(circuit.variables)).base
        bounds = []
        for relaxation in (
            Relaxation(problem, cutoff),
            Relaxation(problem, cutoff).enable_lookahead(),
        ):
            visit = visit_region(relaxation.to_region(), cutoff, 1e-9, TIGHTEN, 10**6)
            best = visit.improvement[0] if visit.improvement else cutoff
            improving_slots = rows[values > best + 1e-8] + circuit.variables.start[:-1]
            bounds.append(
                best if visit.is_finished else max(visit.merge_open_regions().log_bound, best)
            )
            assert bounds[-1] >= values.max() - 1e-8
            assert visit.is_finished or visit.merge_open_regions().is_allowed[improving_slots].all()
        tighter_count += bounds[1] < bounds[0] - 1e-3
    assert tighter_count > 10
