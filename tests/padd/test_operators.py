"""Comparisons, logic, division and derivatives against truth tables."""

import math
import operator
from fractions import Fraction

import numpy as np
import pytest

import padd
from tests.padd.truth_tables import (
    ROWS,
    SIZES,
    assert_matches_table,
    build_diagram,
    generate_cases,
    generate_table,
    group_rows,
    to_table,
)

P, Q, B = padd.parameter("p"), padd.parameter("q"), padd.binary("bit")
ORDERINGS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
RELATIONS = ORDERINGS | {"==": operator.eq, "!=": operator.ne}
CONNECTIVES = {"and": operator.and_, "or": operator.or_, "xor": operator.xor}


@pytest.mark.parametrize("exact", [False, True])
@pytest.mark.parametrize("symbol", RELATIONS)
def test_comparisons(symbol, exact):
    compare, numbers = RELATIONS[symbol], [0, 1, Fraction(1, 2), -2, math.inf, -math.inf]
    leaves = numbers[:4] if exact else numbers
    for rng, manager in generate_cases(20, exact):
        f, g = generate_table(rng, leaves), generate_table(rng, leaves)
        u, v = build_diagram(manager, f), build_diagram(manager, g)
        result = manager.apply(symbol, u, v)
        assert_matches_table(result, {row: int(compare(f[row], g[row])) for row in ROWS})
        assert manager.apply(symbol, u + P, v + P) is result
        assert symbol not in ORDERINGS or compare(u, v) is result
        for number in numbers:
            assert to_table(compare(u, number)) == {row: compare(f[row], number) for row in ROWS}
            assert to_table(compare(number, u)) == {row: compare(number, f[row]) for row in ROWS}
        assert compare(u + P, P + 1) is compare(u, 1)
        assert compare(P + 1, u + P) is compare(np.float64(1), u)


@pytest.mark.parametrize("symbol", RELATIONS)
def test_parameters_compare_only_with_infinities(symbol):
    manager = padd.Manager()
    for infinity in (math.inf, -math.inf):
        result = manager.apply(symbol, P, manager.constant(infinity))
        assert result.value == RELATIONS[symbol](0, infinity)
    for left, right in [(P, 0), (P, Q), (2 * P, P), (math.inf * P, math.inf)]:
        with pytest.raises(padd.LeafError, match="depends on parameters"):
            manager.apply(symbol, left, right)


def test_boolean_operators():
    for rng, manager in generate_cases():
        f, g = generate_table(rng, [0, 1]), generate_table(rng, [0, 1])
        u, v = build_diagram(manager, f), build_diagram(manager, g)
        for name, connective in CONNECTIVES.items():
            assert_matches_table(connective(u, v), {r: connective(f[r], g[r]) for r in ROWS})
            assert manager.apply(name, u, v) is connective(u, v)
            assert to_table(connective(1, v)) == {r: connective(1, g[r]) for r in ROWS}
        assert_matches_table(~u, {r: 1 - f[r] for r in ROWS})
        assert_matches_table(manager.apply("implies", u, v), {r: int(f[r] <= g[r]) for r in ROWS})


@pytest.mark.parametrize(("method", "fold"), [("exist", any), ("forall", all)])
def test_quantifiers(method, fold):
    for rng, manager in generate_cases():
        f, names = generate_table(rng, [0, 1]), rng.sample(list(SIZES), rng.randint(0, 3))
        expected = {row: int(fold(map(f.get, rows))) for row, rows in group_rows(names).items()}
        assert_matches_table(getattr(build_diagram(manager, f), method)(*names), expected)


@pytest.mark.parametrize("leaf", [2, 0.5, B])
def test_logic_rejects_other_leaves_even_in_terminal_cases(leaf):
    manager = padd.Manager()
    manager.declare("a")
    u = manager.branch("a", [1, leaf])
    for action in (lambda: u & 0, lambda: 1 | u, lambda: u ^ 0, u.__invert__, u.exist, u.forall):
        with pytest.raises(padd.LeafError, match=f"0 to 1 as leaves, got {leaf}"):
            action()


def test_division_is_exact():
    for rng, manager in generate_cases():
        f, g = generate_table(rng, [0, 1, 5, 2 * P + 1]), generate_table(rng, [1, 3, -7])
        u, v = build_diagram(manager, f), build_diagram(manager, g)
        assert_matches_table(u / v, {row: f[row] * Fraction(1, g[row]) for row in ROWS})
        assert_matches_table(2 / v, {row: Fraction(2, g[row]) for row in ROWS})
        assert_matches_table(P / v, {row: P * Fraction(1, g[row]) for row in ROWS})


def test_normalising_keeps_all_zero_rows():
    for rng, manager in generate_cases():
        f = generate_table(rng, [0, 0, 1, 2])
        u = build_diagram(manager, f)
        totals = {row: sum(map(f.get, rows)) for row, rows in group_rows(["a"]).items()}
        expected = {row: Fraction(f[row], totals[row] or 1) for row in ROWS}
        assert_matches_table(u / u.sum_out("a"), expected)


def test_division_rejects_zero_and_parametric_divisors():
    manager = padd.Manager()
    manager.declare("a")
    u = manager.var("a")
    assert (u * 49 * P / 49) is u * P
    for dividend, divisor in [(u, 0), (1, u), (P, u)]:
        with pytest.raises(padd.LeafError, match="by zero"):
            dividend / divisor
    with pytest.raises(padd.LeafError, match="divisor, got p"):
        (u * 0) / P


def test_derivative_equals_the_finite_difference():
    for rng, manager in generate_cases(30):
        u = build_diagram(manager, generate_table(rng, [3, P, 1 - P * Q / 3, B * P + Q, 2 * B]))
        manager.constant(P + Q + B)
        for name in ("p", "q", "bit"):
            assert u.differentiate(name) is u.substitute({name: 1}) - u.substitute({name: 0})
    assert [(2 * P * Q + 3 * P).differentiate(name) for name in "pqr"] == [2 * Q + 3, 2 * P, 0]
    for operand, name in [(u, "r"), (u, P), (Q, P)]:
        with pytest.raises(padd.VariableError, match="parameter"):
            operand.differentiate(name)
