import operator
import random
from fractions import Fraction

import numpy as np
import pytest

import spnopt
from spnopt.constraints.carries import complete_carries, relax_carries
from spnopt.solving import registry
from tests import oracle
from tests.constraints.enumeration import create_problem

SENSES = [operator.le, operator.lt, operator.ge, operator.gt, operator.eq, operator.ne]


def generate_case(seed):
    """Return a problem whose row ties with one point, or misses it by far less than an ulp."""
    rng, circuit = random.Random(seed), oracle.generate_circuit(seed, 4, include_edge_cases=False)
    problem, names = spnopt.Problem(circuit), circuit.variables.names
    exponent = rng.choice([2, 2, 30])
    weights = [rng.gauss(0, 1) * 10.0 ** rng.randint(-exponent, exponent) for _ in names]

    def evaluate(x):
        return sum(Fraction(repr(w)) * x[name] for w, name in zip(weights, names, strict=True))

    ranked, sense = oracle.rank_assignments(circuit, names), SENSES[seed % len(SENSES)]
    bound = evaluate(rng.choice(ranked[:2])[1]) + rng.choice([0, 0, 1, -1]) * Fraction(1, 10**60)
    row, is_nested = sense(spnopt.total(names, weights), bound), seed % 5 == 0
    problem.add(row ^ (problem["x0"] == 1) if is_nested else row)
    return problem, [
        (value, x)
        for value, x in ranked
        if sense(evaluate(x), bound) != (is_nested and x["x0"] == 1)
    ]


@pytest.mark.parametrize("solver", registry.EXACT)
def test_optimum_matches_enumeration(solver, solver_reports):
    is_search = solver in ("auto", "search")
    for seed in range(30 if is_search else 6):
        problem, ranked = generate_case(seed + 30 * (solver == "auto"))
        result = problem.solve(solver, threads=1)
        assert result.status == ("optimal" if ranked else "infeasible")
        assert result.assignment in (
            [x for value, x in ranked if value > ranked[0][0] - 1e-6] or [None]
        )
        assert "search" in result.route or not is_search
    assert is_search or solver_reports[solver]


def test_carries_decide_what_rounded_row_admits():
    weights = [1e300, 0.1234567890123456, -5e-324, -1e300]
    problem = create_problem(dict.fromkeys("abcd", (0, 1)))
    problem.add(spnopt.total(["a", "b", "c", "d"], weights) < 0.1234567890123456)
    constraints = problem.to_task().constraints
    relaxed, admitted_count = relax_carries(constraints, 60), 0
    for a, b, c, d in np.ndindex(2, 2, 2, 2):
        point = np.array([a, b, c, d] + [0] * len(constraints.helpers))
        is_feasible = a < d or (a == d and (c or not b))
        assert constraints.is_satisfied(complete_carries(constraints, point)) == is_feasible
        assert relaxed.is_satisfied(point) >= is_feasible
        admitted_count += relaxed.is_satisfied(point) and not is_feasible
    assert admitted_count and not problem.solve().helpers


def test_skewed_row_within_60_bits_needs_no_other_solver():
    names = [f"x{v}" for v in range(20)]
    problem = create_problem(dict.fromkeys(["b", *names], (0, 1)))
    problem.add(1e9 * problem["b"] + 1e-6 * spnopt.total(names) <= 1e9 + 3e-6)
    problem.add("b = 1")
    result = problem.solve()
    assert problem.to_task().constraints.carries
    assert (result.status, result.route) == ("optimal", ("search",))
    assert [*result.assignment.values()] == [1] * 4 + [0] * 17


def test_rounded_row_and_no_good_suffice_for_tie(monkeypatch):
    run_solver, tasks = registry._run_solver, []
    monkeypatch.setattr(
        registry, "_run_solver", lambda s, x: tasks.append(s.task) or run_solver(s, x)
    )
    names, weights = [f"x{v}" for v in range(30)], np.random.default_rng(0).normal(size=30)
    problem = create_problem(dict.fromkeys(names, (0, 1)))
    problem.add(spnopt.total(names, weights) >= 5)
    result = problem.solve()
    assert result.status == "optimal" and weights @ [*result.assignment.values()] >= 5
    assert [task.constraints.row_count for task in tasks] == [1]
    best = sum(
        Fraction(str(w)) * x for w, x in zip(weights, result.assignment.values(), strict=True)
    )
    problem.add(spnopt.total(names, weights) > best)
    other = problem.solve()
    assert (other.status, other.route) == ("optimal", ("search",))
    assert weights @ [*other.assignment.values()] > best + 1e-9
    assert [task.constraints.row_count for task in tasks[-2:]] == [2, 3]
