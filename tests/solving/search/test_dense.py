"""Dense layers against enumeration: their bounds, the search on them, and batch evaluation."""

import itertools
import math
import random
from functools import reduce
from unittest.mock import patch

import numpy as np
import pytest

import spnopt
from spnopt.circuit.dense import detection
from spnopt.circuit.dense.evaluation import evaluate_batch
from spnopt.circuit.sweeps import BOUND, run_forward_pass
from spnopt.constraints.sparse import SparseRows
from spnopt.solving.search import shrinking, tree
from spnopt.solving.search.auxiliary import AuxiliaryResult
from spnopt.solving.search.dense import selection, splitting
from spnopt.solving.search.dense.sweeps import BOUND_RATIOS, GRADIENT, UPWARD, sweep_tree
from spnopt.solving.search.dense.tape import DenseTape
from spnopt.solving.search.relaxation import Relaxation
from spnopt.solving.search.rows import group_rows
from spnopt.solving.search.subproblem import Subproblem
from tests.stress.cases import Case
from tests.stress.dense import DENSE_PATCHES, DenseNetwork
from tests.stress.networks import RandomNetwork

MODERATE_STYLES = ("uniform", "narrow", "skewed")


@pytest.fixture(autouse=True)
def force_dense_layers(monkeypatch):
    for name, value in DENSE_PATCHES.items():
        monkeypatch.setattr(f"spnopt.{name}", value)


def iter_networks(seeds, styles=None, family=None, assignment_count=256):
    """Yield each network that has dense layers, with its simplified circuit and its program."""
    found_count = 0
    for seed in seeds:
        network = DenseNetwork(random.Random(seed), assignment_count, 1e-6)
        if (styles and network.weight_style not in styles) or family not in (None, network.family):
            continue
        circuit = network.build_circuit().simplified
        if layers := detection.find_dense_layers(circuit.net, circuit.variables.start):
            found_count += 1
            yield network, circuit, layers.program
    assert found_count >= len(seeds) // 10


def draw_inputs(rng, circuit, scale):
    """Return log-inputs that remove some slots, but not all of any variable's."""
    start = circuit.variables.start
    inputs = rng.normal(0, scale, start[-1])
    is_removed = rng.random(start[-1]) < 0.2
    is_removed[rng.integers(start[:-1], start[1:])] = False
    return np.where(is_removed, -np.inf, inputs)


def enumerate_values(network, circuit, inputs):
    terms = np.split(inputs, circuit.variables.start[1:-1])
    return network.log_table - circuit.log_scale + reduce(np.add.outer, terms)


def sweep_program(program, inputs, case_limit, direction, sweep=None):
    """Return the log-bound of all the trees, and the weighted mean of their downward passes."""
    sweep = sweep or sweep_tree.select_implementation(10**6)
    tape = DenseTape.allocate(program, len(inputs), case_limit)
    trees, slots = range(program.tree_count), np.empty((program.tree_count, len(inputs)))
    bounds = np.array([sweep(program, tape, k, UPWARD, inputs) for k in trees])
    for k in trees:
        sweep(program, tape, k, direction, slots[k])
    total = np.logaddexp.reduce(bounds)
    return total, np.exp(bounds - total) @ slots


@pytest.mark.parametrize("case_limit", [1, 2, 6, 16])
def test_bounds_cover_every_assignment(case_limit):
    rng, pruned_count = np.random.default_rng(case_limit), 0
    for network, circuit, program in iter_networks(range(100 * case_limit, 100 * case_limit + 80)):
        inputs = draw_inputs(rng, circuit, rng.choice([0, 1, 400]))
        values = enumerate_values(network, circuit, inputs)
        bound, ratios = sweep_program(program, inputs, case_limit, BOUND_RATIOS)
        expected = [part.max() for v in range(values.ndim) for part in np.moveaxis(values, v, 0)]
        assert bound >= values.max() - 1e-9
        assert (ratios >= np.exp(np.array(expected) - bound) * (1 - 1e-9)).all()
        pruned_count += ((ratios > 0) & (ratios < 0.5)).any()
    assert pruned_count > 20


def test_one_case_is_sparse_bound_and_enough_cases_are_exact():
    rng, tightened_count = np.random.default_rng(0), 0
    for network, circuit, program in iter_networks(range(90), MODERATE_STYLES):
        inputs = draw_inputs(rng, circuit, 0.3)
        values = enumerate_values(network, circuit, inputs)
        loose = run_forward_pass(circuit.net, inputs, BOUND).root_value
        assert sweep_program(program, inputs, 1, GRADIENT)[0] == pytest.approx(loose, abs=1e-9)
        if program.tree_count == 1:
            bound, ratios = sweep_program(program, inputs, values.size, BOUND_RATIOS)
            assert bound == pytest.approx(values.max(), abs=1e-9)
            assert ratios[0] == pytest.approx(np.exp(values[0].max() - bound))
            tightened_count += bound < loose - 0.01
    assert tightened_count > 5


@pytest.mark.parametrize("case_limit", [1, 4, 16])
def test_gradient_matches_finite_differences(case_limit):
    rng = np.random.default_rng(case_limit)
    for _, circuit, program in iter_networks(range(60), MODERATE_STYLES):
        inputs = draw_inputs(rng, circuit, 1)
        step = rng.normal(0, 1e-7, len(inputs))
        bound, gradient = sweep_program(program, inputs, case_limit, GRADIENT)
        shifted, _ = sweep_program(program, inputs + step, case_limit, GRADIENT)
        assert shifted - bound == pytest.approx(gradient @ step, abs=1e-11)


@pytest.mark.parametrize("direction", [GRADIENT, BOUND_RATIOS])
def test_plain_python_matches_machine_code(direction):
    rng = np.random.default_rng(0)
    for _, circuit, program in iter_networks(range(30), MODERATE_STYLES):
        inputs = draw_inputs(rng, circuit, 1)
        expected = np.hstack(sweep_program(program, inputs, 4, direction))
        assert np.hstack(sweep_program(program, inputs, 4, direction, sweep_tree)) == pytest.approx(
            expected
        )


@pytest.mark.parametrize(("case_limit", "work_limit"), [(1, 0), (2, 10**6), (4, 0), (16, 2000)])
def test_search_matches_enumeration(case_limit, work_limit, monkeypatch):
    monkeypatch.setattr(selection, "_CASE_LIMIT", case_limit)
    monkeypatch.setattr(selection, "_OUTER_PRODUCT_CASE_LIMIT", case_limit)
    monkeypatch.setattr(tree, "_MAX_WORK_LIMIT", work_limit)
    dense_count = 0
    for seed in range(100 * case_limit, 100 * case_limit + 100):
        case = Case(seed, (6, 8, 10), DenseNetwork)
        with patch.object(
            selection, "get_kernel_address", wraps=selection.get_kernel_address
        ) as spy:
            result = case.build_problem().solve(solver="search", gap=case.gap, threads=1)
        case.check_result(result, case.allowed, may_stop=False)
        dense_count += spy.called
    assert dense_count > 30


def test_dropped_trees_stay_in_bound():
    dropped_count = 0
    for network, circuit, program in iter_networks(range(120), MODERATE_STYLES, "rat"):
        problem = Subproblem.create_base(
            circuit.net, circuit.log_scale, circuit.variables.start, None
        )
        region, inputs = Relaxation(problem, 0.0).to_region(), np.zeros(problem.slot_count)
        tape = DenseTape.allocate(program, len(inputs), 1)
        region.bounds[:] = [
            sweep_tree(program, tape, k, UPWARD, inputs) for k in range(program.tree_count)
        ]
        if program.tree_count == 1:
            continue
        log_incumbent = region.bounds.min() + circuit.log_scale + math.log(801 * program.tree_count)
        reduced, _ = shrinking.shrink_region(region, log_incumbent, 0.01)
        assert reduced.net.edges < problem.net.edges
        if reduced.variable_count == problem.variable_count and reduced.log_scale > -math.inf:
            dropped_count += 1
            for point in itertools.islice(np.ndindex(network.log_table.shape), 0, None, 7):
                value = reduced.evaluate(problem.start[:-1] + point)
                assert np.logaddexp(value, reduced.log_dropped) >= network.log_table[point] - 1e-9
    assert dropped_count > 3


def test_latent_splitting_tightens_valid_bounds(monkeypatch):
    monkeypatch.setattr(splitting, "_MIN_EXCESS", 0.0)
    monkeypatch.setattr(splitting, "_MIN_PROGRESS", 0.0)
    monkeypatch.setattr(splitting, "_REPORT_INTERVAL", 1)
    tightened_count = solution_count = 0
    for network, circuit, _ in iter_networks(range(60), family="rat", assignment_count=1024):
        start, table = circuit.variables.start, network.log_table
        count = len(start) - 1  # each row allows the first value in at most one of two variables
        slots = np.sort([start[:-1], np.roll(start[:-1], 1)], axis=0).T.ravel()
        limits = np.zeros(count, np.int64), np.ones(count, np.int64)
        rows = SparseRows(2 * np.arange(count + 1), slots, np.ones_like(slots), *limits)
        is_first = np.indices(table.shape) == 0
        optimum = np.where((is_first & np.roll(is_first, 1, 0)).any(0), -np.inf, table).max()
        problem = Subproblem.create_base(
            circuit.net, circuit.log_scale, start, group_rows(start, rows)[0]
        )
        events = splitting.split_latents(problem, lambda value=optimum: value - 5)
        results = [x for x in itertools.islice(events, 100) if isinstance(x, AuxiliaryResult)]
        bounds = [result.log_bound for result in results if result.slots is None]
        values = [problem.evaluate(result.slots) for result in results if result.slots is not None]
        assert min(bounds, default=math.inf) >= optimum - 1e-9
        assert max(values, default=-math.inf) <= optimum + 1e-9
        tightened_count += bool(bounds) and min(bounds) < bounds[0] - 0.01
        solution_count += bool(values)
    assert tightened_count > 3 and solution_count > 3


def test_batch_evaluation_is_exact_or_declines():
    rng, exact_count, declined_count = np.random.default_rng(0), 0, 0
    for network, circuit, program in iter_networks(range(80), assignment_count=64):
        inputs = np.array([draw_inputs(rng, circuit, scale) for scale in [0, 1, 5, 400] * 8])
        inputs[0, : circuit.variables.start[1]] = -np.inf
        tables = [enumerate_values(network, circuit, row).ravel() for row in inputs]
        expected, values = np.logaddexp.reduce(tables, axis=1), evaluate_batch(program, inputs)
        is_exact = ~np.isnan(values)
        assert values[is_exact] == pytest.approx(expected[is_exact], abs=1e-9)
        exact_count, declined_count = (
            exact_count + is_exact.sum(),
            declined_count + (~is_exact).sum(),
        )
        with patch("spnopt.circuit.circuit.evaluate_batch", wraps=evaluate_batch) as spy:
            actual = circuit.evaluate_inputs(inputs) - circuit.log_scale
        assert spy.called and actual == pytest.approx(expected, abs=1e-9)
    assert exact_count > 1000 and declined_count > 100


def test_other_structures_are_rejected_or_evaluated_exactly():
    outcomes = set()
    for seed in range(150):
        network = RandomNetwork(random.Random(seed), 64, 1e-6)
        for circuit in (network.build_circuit(), network.build_circuit().simplified):
            layers = detection.find_dense_layers(circuit.net, circuit.variables.start)
            inputs = np.zeros((32, circuit.variables.slot_count))
            expected = np.logaddexp.reduce(network.log_table.ravel())
            assert circuit.evaluate_inputs(inputs) == pytest.approx(expected, abs=1e-9)
            outcomes.add(layers is None)
    assert outcomes == {False, True}


def test_batch_evaluation_recovers_unit_that_underflows():
    names = [f"x{v}" for v in range(8)]
    builder = spnopt.CircuitBuilder(dict.fromkeys(names, 2))
    leaf_weights = [1, 1e-100], [1e-100, 1]
    products = [builder.product([builder.categorical(x, w) for x in names]) for w in leaf_weights]
    circuit = builder.build(builder.sum(products, [1, 1]))
    rows = np.array(list(itertools.product(range(2), repeat=len(names))))
    log_tiny = math.log(1e-100)
    expected = np.logaddexp(log_tiny * rows.sum(1), log_tiny * (1 - rows).sum(1)) - math.log(2)
    assert circuit.log_probabilities(rows) == pytest.approx(expected, abs=1e-9)
