"""Every operation against truth tables."""

import operator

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
    to_table,
)

P, Q = padd.parameter("p"), padd.parameter("q")
X0, X1, B = padd.binary("x0", group="x"), padd.binary("x1", group="x"), padd.binary("bit")
OPERATORS = {"+": operator.add, "-": operator.sub, "*": operator.mul, "max": max, "min": min}


@pytest.mark.parametrize("name", OPERATORS)
def test_apply(name):
    for rng, manager in generate_cases():
        f, g = generate_table(rng), generate_table(rng)
        result = manager.apply(name, build_diagram(manager, f), build_diagram(manager, g))
        assert_matches_table(result, {row: OPERATORS[name](f[row], g[row]) for row in ROWS})


def test_polynomial_leaves_agree_with_numbers_at_every_point():
    for rng, manager in generate_cases(25):
        f = generate_table(rng, [0, P, 1 - P, X0, 2 * X1 + B, P * B])
        g = generate_table(rng, [1, Q, X0, X1 * Q, 1 - B])
        u, v = build_diagram(manager, f), build_diagram(manager, g)
        manager.constant(P + Q + X0 + X1 + B)
        x = rng.randrange(3)
        point = {"p": 3, "q": -7, "x0": int(x == 0), "x1": int(x == 1), "bit": rng.randrange(2)}
        left, right = to_table(u.substitute(point)), to_table(v.substitute(point))
        expected = {row: left[row] * right[row] - left[row] for row in ROWS}
        assert_matches_table((u * v - u).substitute(point), expected)
        assert all(u.evaluate(to_assignment(row), point) == left[row] for row in ROWS)


@pytest.mark.parametrize(("method", "fold"), [("sum_out", sum), ("max_out", max), ("min_out", min)])
def test_variable_elimination(method, fold):
    for rng, manager in generate_cases():
        f, names = generate_table(rng), rng.sample(list(SIZES), rng.randint(0, 5))
        expected = {row: fold(map(f.get, rows)) for row, rows in group_rows(names).items()}
        assert_matches_table(getattr(build_diagram(manager, f), method)(*names), expected)


def test_custom_leaf_operators():
    for rng, manager in generate_cases(20):
        f, g = generate_table(rng), generate_table(rng)
        u, v = build_diagram(manager, f), build_diagram(manager, g)

        def combine_leaves(a, b, manager=manager):
            manager.collect_garbage()
            return 3 * a - b

        expected = {row: 3 * f[row] - g[row] for row in ROWS}
        assert_matches_table(manager.apply(combine_leaves, u, v), expected)
        assert manager.merge_out(lambda a, b: (a + b) / 2, ["a", "c"], u) is u.sum_out("a", "c") / 4


def test_ite():
    for rng, manager in generate_cases():
        guard, f, g = generate_table(rng, [0, 1]), generate_table(rng), generate_table(rng, [P, 2])
        result = manager.ite(*(build_diagram(manager, table) for table in (guard, f, g)))
        assert_matches_table(result, {row: f[row] if guard[row] else g[row] for row in ROWS})


def test_let_restricts_renames_and_composes_simultaneously():
    for rng, manager in generate_cases():
        f, g, value = generate_table(rng), generate_table(rng, [0, 1, 2]), rng.randrange(2)
        result = build_diagram(manager, f).let(a="c", c="a", b=build_diagram(manager, g), e=value)
        assert_matches_table(result, {r: f[r[2], g[r], r[0], r[3], value] for r in ROWS})


def test_map_leaves_support_and_paths():
    for rng, manager in generate_cases():
        f = generate_table(rng)
        u = build_diagram(manager, f)
        assert_matches_table(u.map_leaves(abs), {row: abs(f[row]) for row in ROWS})
        assert_matches_table(u / 3 * 3, f)
        expected_support = {
            name
            for i, name in enumerate(SIZES)
            if any(f[row] != f[(*row[:i], 0, *row[i + 1 :])] for row in ROWS)
        }
        assert manager.support(u) == expected_support
        assert sorted(u.leaves) == sorted(set(f.values()))
        for row in ROWS:
            assignment = to_assignment(row)
            reached = [leaf for path, leaf in u.paths() if path.items() <= assignment.items()]
            assert reached == [f[row]]


@pytest.mark.parametrize("use_sifting", [False, True])
def test_reordering_preserves_functions(use_sifting):
    for rng, manager in generate_cases():
        tables = [generate_table(rng), generate_table(rng, [P, Q, 0])]
        diagrams = [build_diagram(manager, table) for table in tables]
        manager.collect_garbage()
        old_node_count = len(manager)
        order = None if use_sifting else rng.sample(list(SIZES), len(SIZES))
        manager.reorder(order)
        assert len(manager) <= old_node_count if use_sifting else list(manager.var_levels) == order
        for diagram, table in zip(diagrams, tables, strict=True):
            assert_matches_table(diagram, table)


def test_sifting_finds_the_interleaved_order():
    manager = padd.Manager()
    manager.declare(*(f"{prefix}{i}" for prefix in "xy" for i in range(7)))
    equality = manager.constant(1)
    for i in range(7):
        x, y = manager.var(f"x{i}"), manager.var(f"y{i}")
        equality *= manager.ite(x, y, 1 - y)
    assert equality.dag_size == 3 * 2**7 - 1
    manager.reorder()
    assert equality.dag_size == 3 * 7 + 2
