import itertools
import math
import random
import runpy
from pathlib import Path

import pytest

import spnopt
from spnopt.solving import registry
from tests import oracle
from tests.constraints.enumeration import create_problem
from tests.constraints.generator import KINDS, ConstraintGenerator
from tests.solving.ortools import spies

QUERY, EVIDENCE = ["x0", "x1", "x2"], {"x3": 1}
parametrize_solvers = pytest.mark.parametrize("solver", registry.EXACT)


def generate_case(seed, kind):
    """Return a problem with one random constraint, its predicate, and its ranked solutions."""
    circuit = oracle.generate_circuit(seed, include_edge_cases=seed % 3 == 0)
    evidence = EVIDENCE if oracle.evaluate_circuit(circuit, EVIDENCE) > -math.inf else {"x3": 0}
    if oracle.evaluate_circuit(circuit, evidence) == -math.inf:
        evidence = {"x3": 2}
    domains = {name: circuit.variables[name].values for name in [*QUERY, "x3"]}
    generator = ConstraintGenerator(random.Random(seed), domains | {"n": (-1, 0, 1)})
    sample = generator.draw_constraint(kind)
    problem = spnopt.Problem(circuit, QUERY, evidence)
    problem.int_var("n", -1, 1)
    problem.add(sample.text if seed % 2 else sample.python)

    def is_allowed(x):
        return any(sample.evaluate(x | evidence | {"n": n}) for n in (-1, 0, 1))

    return problem, sample.evaluate, oracle.rank_assignments(circuit, QUERY, evidence, is_allowed)


def count_differences(x, y):
    return sum(x[name] != y[name] for name in x)


@pytest.fixture
def assert_solver_reported(solver_reports):
    """Return a check that the named solver ran, and itself reported the results' solutions."""

    def check_results(solver, results):
        stage = "search" if solver == "auto" else solver
        solutions = [result for result in results if result.assignment is not None]
        assert all(result.route and "presolve" not in result.route for result in results)
        # CP-SAT's first solution needs no other solver if it meets a bound that is already known.
        solutions = [result for result in solutions if stage in result.route]
        assert solutions
        # SCIP and HiGHS maximise the flow, which approximates the circuit.
        tolerance = 0.05 if solver in ("scip", "highs") else 1e-6
        for result in solutions if stage != "search" else ():
            distances = (abs(x - result.log_probability) for x in solver_reports[solver])
            assert min(distances, default=math.inf) < tolerance

    return check_results


def check_solve(solver, seed, kind):
    problem, predicate, ranked = generate_case(seed, kind)
    result = problem.solve(solver)
    assert result.status == ("optimal" if ranked else "infeasible")
    if ranked:
        assignment = result.assignment | problem.evidence
        assert predicate(assignment | result.helpers)
        assert result.log_probability == problem.circuit.log_probability(assignment)
        assert result.log_probability == pytest.approx(ranked[0][0], abs=1.1e-6)
        assert 0 <= result.log_bound - result.log_probability <= 1e-6
    return result


def check_top(solver, seed, k, distance):
    problem, _, remaining = generate_case(seed, KINDS[seed % len(KINDS)])
    results = problem.top(k, distance, solver=solver)
    for result in results:
        assert result.status == "optimal"
        assert result.assignment in [x for _, x in remaining]
        assert result.log_probability == pytest.approx(remaining[0][0], abs=1.1e-6)
        assert result.log_bound >= remaining[0][0] - 1e-9
        remaining = [
            (value, x)
            for value, x in remaining
            if count_differences(x, result.assignment) >= distance
        ]
    assert len(results) == k or not remaining
    values = [result.log_probability for result in results]
    assert values == sorted(values, reverse=True)
    return results


@parametrize_solvers
@pytest.mark.parametrize("kind", KINDS)
def test_optimum_matches_enumeration(solver, kind, assert_solver_reported):
    first_seed = 2 * KINDS.index(kind)
    results = [check_solve(solver, seed, kind) for seed in range(first_seed, first_seed + 4)]
    assert_solver_reported(solver, results)


@parametrize_solvers
@pytest.mark.parametrize(("seed", "k", "distance"), [(0, 5, 1), (7, 5, 1), (4, 99, 2), (5, 9, 7)])
def test_top_matches_enumeration(solver, seed, k, distance, assert_solver_reported):
    assert_solver_reported(solver, check_top(solver, seed, k, distance))


def test_top_is_distinct_over_query_variables_only(figure1):
    problem = spnopt.Problem(figure1)
    problem.add(problem.int_var("slack", 0, 9) >= problem["A"])
    probabilities = [math.exp(result.log_probability) for result in problem.top(10)]
    assert probabilities == pytest.approx([0.4, 0.3, 0.15, 0.15])


def test_top_handles_empty_query_infeasibility_and_invalid_k(figure1):
    (result,) = spnopt.Problem(figure1, [], {"A": 1}).top(3)
    assert (result.assignment, math.exp(result.log_probability)) == ({}, pytest.approx(0.55))
    problem = spnopt.Problem(figure1)
    problem.add("A + B >= 3")
    assert problem.top(3) == []
    with pytest.raises(spnopt.SpnoptError, match="k must be an integer"):
        problem.top(0)


def stop_from_call(monkeypatch, call, stop):
    """Call `stop` in place of the solver, from its `call`-th invocation on."""
    run_solver, calls = registry._run_solver, itertools.count(1)
    monkeypatch.setattr(
        registry, "_run_solver", lambda *args: run_solver(*args) if next(calls) < call else stop()
    )


def raise_interrupt():
    raise KeyboardInterrupt


@pytest.mark.parametrize("stop", [lambda: None, raise_interrupt], ids=["timeout", "interrupt"])
def test_stopped_top_ends_with_unknown(figure1, monkeypatch, stop):
    stop_from_call(monkeypatch, 3, stop)
    results = spnopt.Problem(figure1).top(4)
    assert [result.status for result in results] == ["optimal", "optimal", "unknown"]
    assert results[2].log_bound == pytest.approx(results[1].log_bound)
    assert results[2].interrupted == (stop is raise_interrupt)


def test_top_with_zero_time_limit_ends_with_unknown(figure1):
    assert spnopt.Problem(figure1).top(4, time_limit=0)[-1].status == "unknown"


def check_conflict(seed, solver="auto"):
    circuit = oracle.generate_circuit(seed, variable_count=3)
    domains = {x.name: x.values for x in circuit.variables}
    generator = ConstraintGenerator(random.Random(seed), domains)
    samples = [generator.draw_constraint(generator.rng.choice(KINDS)) for _ in range(40)]
    assignments = list(oracle.enumerate_assignments(circuit.variables))
    samples = [s for s in samples if 2 * sum(map(s.evaluate, assignments)) >= len(assignments)][:7]
    problem = spnopt.Problem(circuit)
    for k, sample in enumerate(samples):
        problem.add(sample.text, name=str(k))
    support = [x for x in assignments if oracle.evaluate_circuit(circuit, x) > -math.inf]

    def is_feasible(subset, candidates):
        return any(all(sample.evaluate(x) for sample in subset) for x in candidates)

    conflict = problem.conflicts(solver)
    assert conflict.minimal
    if is_feasible(samples, support):
        assert (conflict, conflict.kind) == ([], None)
        return None
    candidates = support if is_feasible(samples, assignments) else assignments
    assert conflict.kind == ("constraints" if candidates is assignments else "zero-probability")
    members = [samples[int(rule.name)] for rule in conflict]
    assert not is_feasible(members, candidates)
    assert all(is_feasible(members[:k] + members[k + 1 :], candidates) for k in range(len(members)))
    return conflict.kind


def test_conflicts_are_minimal():
    assert {check_conflict(seed) for seed in range(112, 126)} == {None, *spnopt.Infeasibility}


@pytest.mark.parametrize("solver", ["search", "cp-sat"])
def test_zero_probability_conflict_names_file_and_line(tmp_path, solver, monkeypatch):
    log_values = spies.record_solutions(monkeypatch)
    builder = spnopt.CircuitBuilder({"rain": 2, "wet": 2})
    indicator_pairs = [[builder.indicator(name, k) for name in ("rain", "wet")] for k in (0, 1)]
    builder.sum([builder.product(pair) for pair in indicator_pairs], [0.5, 0.5])
    path = tmp_path / "rules.txt"
    path.write_text("rain = 1\nrain + wet >= 1\n\ndry: wet = 0\n")
    problem = spnopt.Problem(builder.build())
    problem.add_file(path)
    conflict = problem.conflicts(solver)
    assert bool(log_values) == (solver == "cp-sat")
    assert conflict.kind == problem.solve(solver).infeasibility == "zero-probability"
    assert conflict[0].line in (1, 2) and len(conflict) == 2
    assert str(conflict).endswith(f"{path}, line 4, dry: wet = 0")


def create_large_infeasible_problem():
    problem = create_problem(dict.fromkeys("abc", (0, 1, 2)))
    conflicting = {3: "a < b", 70: "b < c", 130: "c < a"}
    for k in range(200):
        problem.add(conflicting.get(k, f"a + b + {k % 3} c >= 1"))
    return problem


def test_conflict_search_needs_few_solves(monkeypatch):
    solve, calls = registry.solve, []
    monkeypatch.setattr(registry, "solve", lambda *a, **k: calls.append(1) or solve(*a, **k))
    conflict = create_large_infeasible_problem().conflicts()
    assert [rule.text for rule in conflict] == ["a < b", "b < c", "c < a"]
    assert len(calls) < 50


@pytest.mark.parametrize("call", [1, 4])
def test_interrupted_conflict_search_is_not_minimal(monkeypatch, call):
    stop_from_call(monkeypatch, call, raise_interrupt)
    conflict = create_large_infeasible_problem().conflicts()
    assert not conflict.minimal
    texts = {rule.text for rule in conflict}
    assert texts == set() if call == 1 else texts > {"a < b", "b < c", "c < a"}


def test_solves_schedule_on_digits_network(monkeypatch, corpus):
    directory = Path(__file__).parents[2] / "examples" / "benchmarks"
    monkeypatch.syspath_prepend(directory)
    script = runpy.run_path(directory / "constraints.py")
    circuit = spnopt.load(corpus / "networks" / "digits.spn")
    problem = spnopt.Problem(circuit, script["JOBS"])
    problem.add(script["SCHEDULE"])
    result = problem.solve(threads=1)
    x = {int(name[1:]): value for name, value in result.assignment.items()}
    finish, rush = result.helpers["finish"], result.helpers["rush"]
    assert result.status == "optimal"
    assert len(set(x.values())) == 15
    assert max(x[2], x[10], x[18]) <= finish <= 12 - 3 * rush
    assert x[3] < x[4] and rush == (x[26] + x[27] >= 20)
    assert (x[11] < 10 or x[12] + x[13] <= 14) and (x[19] <= x[20] or x[21] <= 5)
    log_partition = oracle.evaluate_circuit(circuit, {})
    expected = oracle.evaluate_circuit(circuit, result.assignment) - log_partition
    assert result.log_probability == pytest.approx(expected)
