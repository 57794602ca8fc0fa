"""Argmax and argmin against enumeration."""

import math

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
    to_assignment,
)


@pytest.mark.parametrize("select", [max, min])
def test_first_optimum_in_the_variable_order_is_selected(select):
    for rng, manager in generate_cases(100, exact=False):
        f = generate_table(rng, [-math.inf, -1, 0, 2, math.inf])
        u, names = build_diagram(manager, f), rng.sample(list(SIZES), rng.randint(0, 5))
        keys = {row: [to_assignment(row)[name] for name in manager.var_levels] for row in ROWS}

        def find_best_row(rows, f=f, keys=keys):
            return to_assignment(select(sorted(rows, key=keys.get), key=f.get))

        assert getattr(u, f"arg{select.__name__}")() == find_best_row(ROWS)
        policy = getattr(u, f"arg{select.__name__}_out")(*names)
        expected = {row: find_best_row(rows) for row, rows in group_rows(names).items()}
        assert policy.keys() == set(names)
        for name in names:
            assert_matches_table(policy[name], {row: expected[row][name] for row in ROWS})


def test_argmax_depth_may_exceed_the_recursion_limit():
    manager, names = padd.Manager(), [f"v{i}" for i in range(3000)]
    manager.declare(*names)
    conjunction = manager.constant(1)
    for name in reversed(names):
        conjunction = manager.branch(name, [0, conjunction])
    assert conjunction.argmax() == dict.fromkeys(names, 1)


@pytest.mark.parametrize("method", ["argmax", "argmin", "argmax_out", "argmin_out"])
def test_leaves_must_be_numbers(method):
    manager = padd.Manager()
    manager.declare("a", values=["x", "y"])
    for u in (manager.constant(padd.parameter("p")), manager.var("a")):
        with pytest.raises(padd.LeafError, match=f"{method[:6]} expected numbers"):
            getattr(u, method)()
