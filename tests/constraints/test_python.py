import itertools
import random
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pytest
import sympy

import spnopt
from spnopt import var
from spnopt.constraints.bdd import from_bdd
from spnopt.constraints.rules import parse
from spnopt.errors import BudgetError, ConstraintError
from tests import oracle
from tests.constraints.enumeration import (
    create_problem,
    create_store,
    enumerate_points,
    list_solutions,
)

DOMAINS = {"a": (0, 1), "b": (0, 1, 2), "c": (0, 1)}
ASSIGNMENTS = list(itertools.product(*DOMAINS.values()))
a, b, c = map(var, DOMAINS)


@pytest.mark.parametrize(
    ("constraint", "predicate"),
    [
        (np.int64(2) * a + np.float32(0.5) * b <= np.float64(2.5), lambda a, b, c: 4 * a + b <= 5),
        (np.int64(2) <= np.array([1, 2, 3]) @ np.array([a, b, c]), lambda a, b, c: b or c),
        (Fraction(1, 3) * b + Decimal("0.5") * a > 1, lambda a, b, c: a and b == 2),
        (spnopt.total("abc"[:1], [3]) - b / 2 >= 2.5, lambda a, b, c: a and b < 2),
        (2 * (b == 0) + sum([a == 1, c != 1]) == 2, lambda a, b, c: 2 * (b == 0) + a - c == 1),
        ((a == 1) == (b >= 1), lambda a, b, c: a == (b >= 1)),
        (a ^ c, lambda a, b, c: a != c),
        (True & (a | ~c), lambda a, b, c: a >= c),
        (spnopt.allowed("b", [0, 2]), lambda a, b, c: b != 1),
        (spnopt.allowed([a, b], np.array([[0, 2]])), lambda a, b, c: (a, b) == (0, 2)),
        (spnopt.any_of([]), lambda a, b, c: False),
        ([a <= c, "b = 1", sum([]) <= 1], lambda a, b, c: a <= c and b == 1),
    ],
)
def test_operators_match_predicate(constraint, predicate):
    assert list_solutions(DOMAINS, constraint) == [x for x in ASSIGNMENTS if predicate(*x)]


def test_labels_compare_as_strings():
    problem = create_problem({"sky": ("clear", "grey"), "mood": ("grey", "fine")})
    problem.add((problem["sky"] != "clear") & (problem["sky"] == problem["mood"]))
    assert enumerate_points(problem) == [{"sky": "grey", "mood": "grey"}]


@pytest.mark.parametrize(
    ("action", "message"),
    [
        (lambda p: 0 <= b <= 1, "neither true nor false"),
        (lambda p: (a == 1) or (c == 1), "neither true nor false"),
        (lambda p: bool(a), "neither true nor false"),
        (lambda p: a == 1 & c == 1, "add parentheses"),
        (lambda p: a * b, "not linear"),
        (lambda p: a <= float("nan"), "finite number"),
        (lambda p: a + "1", "finite number"),
        (lambda p: p.add(a + b), "not a condition"),
        (lambda p: p.add(None), "not a condition"),
        (lambda p: p.add({"a": 1}), "not a condition"),
        (lambda p: p["aa"], "did you mean 'a'"),
        (lambda p: p.add(var("z") <= 1, name="cap"), "cap: unknown variable 'z'"),
        (lambda p: p.int_var("n", 0, 2.5), "integer bounds"),
        (lambda p: p.bool_var("a"), "already a variable"),
        (lambda p: spnopt.total([a, b], [1]), "expected 2 weights, one per item, got 1"),
        (lambda p: p.add(sympy.Symbol("a") ** 2 <= 1), "neither linear"),
        (lambda p: p.add(sympy.Symbol("a") * sympy.Symbol("b") <= 1), "not linear"),
    ],
)
def test_errors_name_the_cause(action, message):
    with pytest.raises(ConstraintError, match=message):
        action(create_problem(DOMAINS))


def test_rejects_exponential_expansion_of_shared_subtrees():
    doubled = a == 1
    with pytest.raises(BudgetError, match="more than 1,000,000 conditions"):
        for _ in range(40):
            doubled = doubled.iff(doubled)


def test_sympy_relations_match_substitution():
    x, y, z = sympy.symbols("a b c")
    relations = [
        x / 3 + 0.5 * y <= 1,
        sympy.Eq(2 * (x + z), y),
        sympy.Ne(y, 1) & ((x > 0) | ~(z >= y)),
        sympy.Implies(y < 2, x + z >= 1),
        sympy.Equivalent(x > 0, y > 0, z > 0),
        sympy.Xor(x > 0, y > 1, z > 0),
        sympy.ITE(x > 0, y > 1, z < 1),
        sympy.false,
    ]
    for relation in relations:
        expected = [v for v in ASSIGNMENTS if relation.subs(dict(zip((x, y, z), v, strict=True)))]
        assert list_solutions(DOMAINS, relation) == expected, relation


@pytest.mark.parametrize("max_atoms", [0, 16], ids=["by node", "by clause"])
@pytest.mark.parametrize("module", ["dd.autoref", "dd.cudd"])
def test_bdd_matches_its_minterms(module, max_atoms, monkeypatch):
    monkeypatch.setattr("spnopt.constraints.bdd._MAX_ATOMS", max_atoms)
    bdd, rng = pytest.importorskip(module).BDD(), random.Random(0)
    names = ["a", "b=0", "b = 2", "c"]
    bdd.declare(*names)
    for _ in range(20):
        minterms = rng.sample(list(itertools.product((False, True), repeat=4)), rng.randint(1, 15))
        function = bdd.false
        for bits in minterms:
            function |= bdd.cube(dict(zip(names, bits, strict=True)))
        expected = [(a, b, c) for a, b, c in ASSIGNMENTS if (a, b == 0, b == 2, c) in minterms]
        assert list_solutions(DOMAINS, function) == expected
        conditioned = [x[1:] for x in expected if x[0]]
        assert list_solutions(DOMAINS, function, evidence={"a": 1}) == conditioned


def test_deep_bdd_is_converted_without_recursion():
    from dd.autoref import BDD

    names = [f"x{v}" for v in range(1500)]
    bdd = BDD()
    bdd.declare(*names)
    function = bdd.false
    for name in reversed(names):
        function = bdd.var(name) | function
    store = create_store(names, observed=set(names) - {"x700"})
    store.add([spnopt.Rule(from_bdd(function))])
    constraints = store.builder.build()
    assert [oracle.is_satisfiable(constraints, {"x700": x}) for x in (0, 1)] == [False, True]


def test_float_coefficients_print_as_decimals():
    x, y = spnopt.var("x"), spnopt.var("y")
    text = repr(0.35 * x - Fraction(1, 3) * y + 2e-7 * spnopt.var("z") <= 2.123456789)
    assert text == "0.35 x - 1/3 y + 2e-07 z <= 2.123456789"
    assert repr(parse(text)[0].body) == text
