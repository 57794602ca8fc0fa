import itertools
import pickle
import random

import pytest

import spnopt
from spnopt.constraints import bdd
from spnopt.constraints.linear import INFINITY
from tests import oracle
from tests.constraints.enumeration import (
    create_problem,
    create_store,
    enumerate_points,
    list_solutions,
)
from tests.constraints.generator import KINDS, ConstraintGenerator

CIRCUIT_DOMAINS = {"a": (0, 1), "b": (0, 1, 2), "c": (-1, 2, 0), "observed": (0, 1, 2)}
HELPER_DOMAINS = {"flag": (0, 1), "n": (-1, 0, 1)}
BINARY_DOMAINS = {f"x{v}": (0, 1) for v in range(6)}


def enumerate_feasible(constraint):
    problem = create_problem(CIRCUIT_DOMAINS, evidence={"observed": 2})
    problem.add("bool flag\nint n in -1..1")
    problem.add(constraint)
    return enumerate_points(problem)


def check_against_predicate(kind, seeds):
    domains = CIRCUIT_DOMAINS | HELPER_DOMAINS
    free = {name: labels for name, labels in domains.items() if name != "observed"}
    assignments = [dict(zip(free, x, strict=True)) for x in itertools.product(*free.values())]
    for seed in seeds:
        sample = ConstraintGenerator(random.Random(seed), domains).draw_constraint(kind)
        constraint = [sample.text, sample.python, repr(sample.python)][seed % 3]
        expected = [x for x in assignments if sample.evaluate(x | {"observed": 2})]
        # Equal as lists, so each solution also determines every unnamed helper.
        assert enumerate_feasible(constraint) == expected, (seed, constraint)


@pytest.mark.parametrize("kind", KINDS)
def test_feasible_points_match_predicate(kind):
    check_against_predicate(kind, range(45))


def test_logic_over_atom_limit_is_reified(monkeypatch):
    monkeypatch.setattr(bdd, "_MAX_ATOMS", 0)
    check_against_predicate("logic", range(45, 75))


@pytest.mark.parametrize(
    ("text", "row_count"),
    [
        ("x0 + x1 + 2 [x2 = 0] <= 2", 1),
        ("x0 + x1 + x2 = 2", 1),
        ("x0 = 1 -> x4 + x5 <= 1", 1),
        ("x0 and x1 -> x2 or not x3", 1),
        ("x0 <-> x1 + x2 + x3 >= 2", 2),
        ("x0 and x1 or x2 and x3", 4),
        ("x0 != x1", 2),
        ("at_most(2, x0..x5)", 1),
        ("agree_at_most(3, x0..x5)", 2),
        ("(x0, x1, x2) not in {(0, 0, 1), (1, 1, 1)}", 2),
    ],
)
def test_common_forms_need_no_helpers(text, row_count):
    problem = create_problem(BINARY_DOMAINS)
    problem.add(text)
    constraints = problem.to_task().constraints
    assert (constraints.helpers, constraints.row_count) == ((), row_count)


def test_implication_uses_smallest_big_m():
    problem = create_problem(BINARY_DOMAINS)
    problem.add("x0 = 1 -> 5 x0 + x1 + x2 + x3 <= 6")
    constraints = problem.to_task().constraints
    assert (constraints.coefficient.tolist(), constraints.upper.tolist()) == ([5, 1, 1, 1], [6])
    problem = create_problem(BINARY_DOMAINS)
    problem.add("x0 = 1 -> x1 + x2 + x3 <= 1")
    assert problem.to_task().constraints.coefficient.tolist() == [1, 1, 1, -2]


def test_permutation_lowers_to_equality_rows():
    problem = create_problem(dict.fromkeys("abcd", (1, 2, 3, 4)))
    problem.add(spnopt.all_different(["a", "b", "c", "d"]))
    constraints = problem.to_task().constraints
    assert constraints.lower.tolist() == constraints.upper.tolist() == [1] * 4


def test_rows_are_exact_and_coprime():
    problem = create_problem(BINARY_DOMAINS)
    problem.add("0.1 x0 + 0.2 x1 <= 0.3 - 1/1000000000000000000000")
    problem.add("6e30 x0 + 9e30 x1 >= 7e30")
    constraints = problem.to_task().constraints
    assert constraints.coefficient.tolist() == [1, 2, 2, 3]
    assert constraints.lower.tolist() == [-INFINITY, 3]
    assert constraints.upper.tolist() == [2, INFINITY]
    x, y = spnopt.var("x0"), spnopt.var("x1")
    assert list_solutions(BINARY_DOMAINS, 0.1 * x + 0.2 * y == 0.3, query=["x0", "x1"]) == [(1, 1)]


def test_rejects_row_over_too_wide_helpers():
    with pytest.raises(spnopt.SpnoptError, match="overflow"):
        create_problem(BINARY_DOMAINS).add(f"int n in 0..{2**59}\n3 n + x0 <= 7")


def test_huge_bounds_are_folded_without_overflow():
    assert len(list_solutions(BINARY_DOMAINS, "x0 + x1 <= 1e50")) == 64
    assert list_solutions(BINARY_DOMAINS, "x0 + x1 >= 1e50") == []


def test_failed_add_is_rolled_back():
    problem = create_problem(BINARY_DOMAINS)
    problem.add("x0 + x1 + x2 != 1")
    before = enumerate_points(problem)
    with pytest.raises(spnopt.SpnoptError, match="line 3: unknown variable 'y'"):
        problem.add("int n in 0..3\nn + x3 + x4 != 2\nx0 + y <= 1")
    assert (enumerate_points(problem), len(problem.constraints)) == (before, 1)
    problem.add("bool n\nn = x0")
    assert enumerate_points(problem) == [x | {"n": x["x0"]} for x in before]


def test_parsed_rules_are_reusable_and_picklable():
    rules = spnopt.parse("bool b\nb <-> x0 + [x1 + x2 >= 1] = 2\nb or x1 = x2", "rules.txt")
    rules = pickle.loads(pickle.dumps(rules))
    for observed in (0, 1):
        problem = create_problem(BINARY_DOMAINS, ["x1", "x2"], {"x0": observed})
        problem.add(rules)
        constraints = problem.to_task().constraints
        for x in oracle.enumerate_assignments(constraints.variables):
            assert oracle.is_satisfiable(constraints, x) == bool(observed or x["x1"] == x["x2"])


def test_long_chains_are_flattened():
    names = [f"x{v}" for v in range(1500)]
    store = create_store(names)
    store.add(spnopt.parse(" -> ".join(names)))
    store.add(spnopt.parse("not " * 2001 + "x0"))
    assert store.builder.build().start.tolist() == [0, 1500, 1501]
    store.add(spnopt.parse(" or ".join(f"x{v} and x{v + 1}" for v in range(0, 1500, 2))))
    assert len(store.builder.helpers) == 749
