"""Random functions as plain truth tables, and as diagrams."""

import itertools
import random
from fractions import Fraction

import padd

SIZES = {"a": 2, "b": 3, "c": 2, "d": 1, "e": 2}
ROWS = list(itertools.product(*map(range, SIZES.values())))


def to_assignment(row):
    return dict(zip(SIZES, row, strict=True))


def group_rows(names):
    """Map each row to the rows that differ from it only in `names`."""
    is_fixed = [name not in names for name in SIZES]
    keys = {row: tuple(itertools.compress(row, is_fixed)) for row in ROWS}
    return {row: [other for other in ROWS if keys[other] == keys[row]] for row in ROWS}


def create_shuffled_manager(rng, exact=True):
    manager = padd.Manager(exact=exact)
    for name in rng.sample(list(SIZES), len(SIZES)):
        manager.declare(name, size=SIZES[name])
    return manager


def generate_table(rng, leaves=(0, 1, -2, Fraction(1, 3), 5)):
    """Return a table that ignores some variables, so that its diagram skips levels."""
    is_used, values = [rng.random() < 0.65 for _ in SIZES], {}
    keys = {row: tuple(itertools.compress(row, is_used)) for row in ROWS}
    return {row: values.setdefault(key, rng.choice(leaves)) for row, key in keys.items()}


def build_diagram(manager, table):
    def build_cofactor(prefix):
        if len(prefix) == len(SIZES):
            return manager.constant(table[prefix])
        name = list(SIZES)[len(prefix)]
        return manager.branch(name, [build_cofactor((*prefix, k)) for k in range(SIZES[name])])

    return build_cofactor(())


def to_table(diagram):
    return {row: diagram.evaluate(to_assignment(row)) for row in ROWS}


def assert_matches_table(diagram, table):
    """Assert that `diagram` has the values of `table`, and is canonical, ordered and reduced."""
    assert to_table(diagram) == table
    assert diagram is build_diagram(diagram.manager, table)
    for node in diagram.descendants():
        assert all(child.level > node.level for child in node.children)
        assert node.is_leaf or len(set(node.children)) > 1


def generate_cases(case_count=60, exact=True):
    for seed in range(case_count):
        rng = random.Random(seed)
        yield rng, create_shuffled_manager(rng, exact)
