"""The annealing heuristic and each of its steps, against enumeration and planted optima."""

import itertools
import math

import numpy as np
import pytest

import spnopt
from spnopt.solving.search import tree
from spnopt.solving.search.annealing import gains, projection, solver, tabu
from spnopt.solving.search.annealing.annealer import Annealer
from spnopt.solving.search.annealing.projection import project_scores
from spnopt.solving.search.annealing.schedules import sample_schedule
from spnopt.solving.search.annealing.tabu import TabuSearch
from spnopt.solving.search.auxiliary import AuxiliaryResult
from spnopt.solving.search.encoding import Encoding
from tests import oracle
from tests.solving.search import networks
from tests.solving.search.test_chain_bounds import run_generator
from tests.solving.search.test_exact import generate_task


def encode_problem(circuit, constraints=()):
    problem = spnopt.Problem(circuit)
    problem.add(list(constraints))
    task = problem.to_task()
    return Encoding(task.circuit, task.constraints).base


def is_feasible(problem, slots):
    rows, chosen = problem.rows.to_sparse().iter_rows(), set(slots.tolist())
    return all(
        lower <= sum(a for s, a in zip(columns, coefficients, strict=True) if s in chosen) <= upper
        for columns, coefficients, lower, upper in rows
    )


def collect_solutions(problem, event_count, incumbent=(-math.inf, None), seed=0):
    """Return the initial and each improved (log-value, slots), which must all be feasible."""
    solutions = [incumbent]
    events = solver.run_annealing(problem, lambda: solutions[-1], seed)
    for event in itertools.islice(events, event_count):
        if isinstance(event, AuxiliaryResult):
            assert event.log_bound == math.inf
            assert is_feasible(problem, event.slots)
            assert problem.evaluate(event.slots) > solutions[-1][0]
            solutions.append((problem.evaluate(event.slots), event.slots))
    return solutions


def build_planted_problem(block_count, seed, width=6):
    """Return a problem and its optimum, which has the second most probable mode in every block.

    Quotas across the blocks hold there, and a row in each block excludes the most probable mode.
    """
    rng, count = np.random.default_rng(seed), block_count * width
    builder = spnopt.CircuitBuilder({f"x{v}": 3 for v in range(count)})
    planted, factors, rows = rng.integers(3, size=count), [], []
    for block in np.arange(count).reshape(block_count, width):
        modes = [
            builder.product(
                [
                    builder.categorical(f"x{v}", 1 + 20 * np.eye(3)[(planted[v] + k) % 3])
                    for v in block
                ]
            )
            for k in range(3)
        ]
        factors.append(builder.sum(modes, [3, 6, 1]))
        rows.append(" + ".join(f"(x{v} == {(planted[v] + 1) % 3})" for v in block) + " <= 4")
    for group in rng.permutation(count).reshape(-1, 2 * width):
        rows.append(" + ".join(f"x{v}" for v in group) + f" == {planted[group].sum()}")
    problem = encode_problem(builder.build(builder.product(factors)), rows)
    return problem, problem.evaluate(problem.start[:-1] + planted)


@pytest.mark.parametrize(("state_count", "is_dense"), [(2, False), (20, True)])
def test_gains_at_assignment_are_the_single_changes(state_count, is_dense):
    problem = encode_problem(networks.build_hidden_chain(16, state_count, seed=0, value_count=3))
    evaluator, start = gains.GainEvaluator(problem), problem.start
    assert isinstance(evaluator._sweeper, gains._DenseMarginals) == is_dense
    slots = start[:-1] + np.random.default_rng(0).integers(3, size=16)
    log_value, slot_gains, _ = evaluator.compute_gains(evaluator.encode_slots(slots))
    assert log_value == pytest.approx(problem.evaluate(slots), abs=1e-9)
    for slot, variable in enumerate(evaluator.slot_variable):
        changed = np.where(np.arange(16) == variable, slot, slots)
        gain = slot_gains[slot] - slot_gains[slots[variable]]
        assert gain == pytest.approx(problem.evaluate(changed) - log_value, abs=1e-9)


def test_projection_satisfies_rows_in_expectation():
    rows = ["x0 + x1 + x2 + x3 == 6", "3*x2 + 5*x4 + x5 <= 3", "x1 + x6 >= 3", "x6 + x7 >= 1"]
    problem = encode_problem(networks.build_hidden_chain(8, 2, seed=0, value_count=3), rows)
    scores, multipliers = np.random.default_rng(0).normal(0, 0.2, 24), np.zeros(4)
    logits, _ = project_scores(problem, scores, multipliers, sharpness=2.0, pass_count=50)
    weights = np.exp(logits).reshape(8, 3)
    x = weights @ np.arange(3) / weights.sum(axis=1)
    activities = [x[:4].sum(), 3 * x[2] + 5 * x[4] + x[5], x[1] + x[6]]
    assert activities == pytest.approx([6, 3, 3], abs=0.02)
    assert (x[6] + x[7] > 1.5, multipliers[3]) == (True, 0)


def test_tabu_search_maximizes_linear_scores():
    rng, feasible_count, optimal_count = np.random.default_rng(0), 0, 0
    for seed in range(150):
        task = generate_task(seed, max_variables=5)
        problem = Encoding(task.circuit, task.constraints).base
        domains = itertools.starmap(range, itertools.pairwise(problem.start))
        points = map(np.array, itertools.product(*domains))
        if not problem.variable_count:
            continue
        scores, multipliers = rng.normal(size=problem.slot_count), np.zeros(len(problem.rows.lower))
        values = [scores[point].sum() for point in points if is_feasible(problem, point)]
        search = TabuSearch(problem, rng).maximize_scores(scores, multipliers, problem.start[:-1])
        if (slots := run_generator(search)) is not None:
            assert is_feasible(problem, slots)
            optimal_count += scores[slots].sum() == max(values)
        feasible_count += bool(values)
    assert optimal_count >= 0.9 * feasible_count > 70


def test_finds_optimum_without_incumbent_despite_zeros_and_helpers():
    feasible_count = optimal_count = 0
    for seed in range(150):
        task = generate_task(seed)
        problem = Encoding(task.circuit, task.constraints).base
        log_value, expected = collect_solutions(problem, 300)[-1][0], oracle.find_optimum(task)
        assert log_value <= expected + 1e-9
        if expected > -math.inf and problem.variable_count:
            feasible_count += 1
            optimal_count += log_value >= expected - 1e-6
    assert optimal_count >= 0.95 * feasible_count > 70


@pytest.mark.parametrize("seed", range(3))
def test_finds_planted_optimum(seed):
    problem, expected = build_planted_problem(block_count=20, seed=seed)
    assert collect_solutions(problem, 2000)[-1][0] == pytest.approx(expected)


def test_annealing_beats_rounding_after_one_sweep():
    problem, _ = build_planted_problem(block_count=20, seed=0)
    rng, totals = np.random.default_rng(0), np.zeros(2)
    for _ in range(5):
        schedule = sample_schedule(problem, [], rng)
        for index, variant in enumerate([schedule, schedule._replace(sweep_count=1)]):
            totals[index] += run_generator(Annealer(problem, rng).run_schedule(variant))[0]
    assert totals[0] > totals[1] + 10


def test_ascent_changes_several_variables_under_an_equality():
    circuit = networks.build_hidden_chain(12, 3, seed=1)
    problem = encode_problem(circuit, [" + ".join(f"x{v}" for v in range(12)) + " == 5"])
    points = [
        problem.start[:-1] + np.isin(np.arange(12), ones)
        for ones in itertools.combinations(range(12), 5)
    ]
    points.sort(key=problem.evaluate)
    ascent = Annealer(problem, np.random.default_rng(0)).run_ascent(points[0], np.zeros(1))
    assert run_generator(ascent).slots.tolist() in [point.tolist() for point in points[-5:]]


def test_improves_an_incumbent_from_another_search():
    problem, expected = build_planted_problem(block_count=20, seed=0)
    start, optimum = problem.start[:-1], collect_solutions(problem, 2000)[-1][1]
    positions = optimum - start
    swaps = (
        start + np.r_[positions[v], positions[1:v], positions[0], positions[v + 1 :]]
        for v in np.flatnonzero(positions != positions[0])
    )
    slots = next(slots for slots in swaps if is_feasible(problem, slots))
    assert collect_solutions(problem, 45)[-1][0] < expected - 1
    solutions = collect_solutions(problem, 45, incumbent=(problem.evaluate(slots), slots))
    assert [log_value for log_value, _ in solutions[1:]] == [pytest.approx(expected)]


def test_warm_up_loads_the_only_signature_of_each_kernel():
    collect_solutions(build_planted_problem(block_count=4, seed=0)[0], 300)
    kernels = tabu._run_steps, projection._run_newton_passes
    assert [len(kernel._entry.signatures) for kernel in kernels] == [1, 1]


def test_is_repeatable_and_backs_off_when_stalled():
    problem, expected = build_planted_problem(block_count=4, seed=0)
    first, second = (
        list(itertools.islice(solver.run_annealing(problem, lambda: (expected, None), 0), 4000))
        for _ in range(2)
    )
    assert first == second
    assert sum(first[-500:]) > 5 * sum(first[:500])


def test_search_reports_the_annealed_solutions(monkeypatch):
    monkeypatch.setattr(tree, "_MAX_WORK_LIMIT", 0)
    monkeypatch.setattr(tree, "_ANNEALING_DELAY", 0)
    monkeypatch.setattr(tree, "_ANNEALING_RATIO", 10**6)
    problem, expected = build_planted_problem(block_count=20, seed=0)
    statistics = tree.SearchStatistics()
    search = tree.Search(problem, 1e-6, statistics)
    search.advance()
    assert search.log_value < expected - 1
    for _ in range(100):
        search.advance()
    assert search.log_value == pytest.approx(expected)
    assert statistics.node_count <= 2
