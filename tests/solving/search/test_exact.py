"""The search and presolve against enumeration."""

import itertools
import math
import random

import numpy as np
import pytest

import spnopt
from spnopt.solving import registry
from spnopt.solving.search import tree
from spnopt.solving.search.presolve import presolve
from spnopt.solving.state import Settings, SolveState
from spnopt.solving.task import Task
from tests import oracle


def generate_task(seed, max_variables=7):
    rng = random.Random(seed)
    circuit = oracle.generate_circuit(
        seed, rng.randint(1, max_variables), rng.choice([2, 2, 3]), seed % 3 > 0
    )
    names = circuit.variables.names
    circuit = circuit.condition({}, rng.sample(names, max(len(names) - rng.randint(0, 2), 0)))
    shape = rng.randint(0, 4), rng.choice([0, 0, 2]), rng.choice([1, 1, 10**15])
    return Task(circuit, oracle.generate_constraints(seed, circuit.variables, *shape))


def assert_optimal(state, expected):
    assert state.is_solved
    assert state.log_value == pytest.approx(expected, abs=state.settings.gap)
    assert state.log_bound >= expected - 1e-10


@pytest.mark.parametrize("solver", ["search", "auto"])
def test_matches_enumeration(solver):
    for seed in range(250):
        task = generate_task(seed)
        assert_optimal(registry.solve(task, solver, Settings()), oracle.find_optimum(task))


def test_matches_enumeration_with_zero_work_limit(monkeypatch):
    monkeypatch.setattr(tree, "_MAX_WORK_LIMIT", 0)
    for seed in range(250, 500):
        task = generate_task(seed, max_variables=9)
        gap = [1e-6, 1e-9, 0.3][seed % 3]
        assert_optimal(registry.solve(task, "search", Settings(gap=gap)), oracle.find_optimum(task))


def test_presolve_preserves_optimum_and_values(monkeypatch):
    monkeypatch.setattr("spnopt.solving.search.presolve._MAX_ROUNDS", 0)
    open_count = 0
    for seed in range(400):
        task = generate_task(seed, max_variables=6)
        state, expected = SolveState(task, Settings()), oracle.find_optimum(task)
        presolved = presolve(state)
        if presolved is None:
            assert_optimal(state, expected)
            continue
        assert state.log_bound >= expected - 1e-10
        sizes = presolved.task.constraints.variables.sizes
        if math.prod(sizes.tolist()) > 5000:
            continue
        open_count += 1
        best_value = -math.inf
        for point in map(np.array, itertools.product(*map(range, sizes))):
            if (
                presolved.task.constraints.is_satisfied(point)
                and (value := presolved.task.evaluate(point)) > -np.inf
            ):
                lifted = presolved.lift_point(point)
                assert task.constraints.is_satisfied(lifted)
                assert task.evaluate(lifted) == pytest.approx(value, abs=1e-6)
                assert presolved.project_point(lifted) is not None
                best_value = max(best_value, value)
        assert max(best_value, state.log_value) == pytest.approx(expected, abs=1e-6)
    assert open_count > 10


def test_encodes_helper_with_range_above_infinity_exactly(figure1):
    problem, magnitude = spnopt.Problem(figure1), 2**60 - 2**10
    helper = problem.int_var("n", -magnitude, magnitude)
    problem.add(helper + problem["A"] >= magnitude + 1)
    result = problem.solve("search")
    assert (result.status, result.assignment["A"]) == ("optimal", 1)
    assert result.helpers == {"n": magnitude}
