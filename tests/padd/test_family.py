"""Families against plain diagram operations: conversion, elimination and replacement."""

import math
import pickle
import random
from fractions import Fraction

import pytest

import padd
from padd.drawing import DiagramSource

SIZES = {"a": 2, "b": 3, "c": 2, "d": 1, "e": 2, "f": 2, "g": 3}


def create_manager(rng, exact=True):
    manager = padd.Manager(exact=exact)
    for name in rng.sample(list(SIZES), len(SIZES)):
        manager.declare(name, size=SIZES[name])
    return manager


def generate_diagram(rng, manager, member, variables):
    """Return a diagram whose paths test different subsets of `variables`."""
    if not variables or rng.random() < 0.15:
        p, b = padd.parameter(f"p_{member}"), padd.binary("shared")
        return manager.constant(rng.choice([0, 1, 1, -2, Fraction(1, 3), p, 1 - p, 3 * p * b - 2]))
    name, *rest = rng.sample(variables, len(variables))
    children = [generate_diagram(rng, manager, member, rest[:2]) for _ in range(SIZES[name])]
    return manager.branch(name, children)


def generate_weights(rng, manager, name):
    q = padd.parameter(f"q_{name}")
    if SIZES[name] == 2 and rng.random() < 0.2:
        return manager.branch(name, [q, 2 - q])
    values = [rng.choice([0, 1, 2, Fraction(1, 7), -1]) for _ in range(SIZES[name])]
    return manager.branch(name, values if sum(values) else [3] * len(values))


def generate_cases(case_count=80, exact=True):
    for seed in range(case_count):
        rng = random.Random(seed)
        manager = create_manager(rng, exact)
        diagrams = {
            f"m{k}": generate_diagram(rng, manager, k, rng.sample(list(SIZES), rng.randint(0, 4)))
            for k in range(rng.randint(1, 5))
        }
        weights = {v: generate_weights(rng, manager, v) for v in SIZES if rng.random() < 0.7}
        yield rng, diagrams, weights


def compute_sum_product(diagrams, weights):
    variables = set(weights).union(*(diagram.support for diagram in diagrams.values()))
    return math.prod([*diagrams.values(), *weights.values()]).sum_out(*variables).value


def assert_cursor_matches(cursor, diagram):
    """Check that the two graphs are isomorphic, and not only equal as functions."""
    images, stack = {}, [(cursor, diagram)]
    while stack:
        cursor, node = stack.pop()
        if cursor not in images:
            assert (cursor.var, cursor.level) == (node.var, node.level)
            assert not node.is_leaf or cursor.value == node.value
            stack += zip(cursor.children, node.children, strict=True)
        assert images.setdefault(cursor, node) is node
    assert len(images) == diagram.dag_size


def assert_family_matches(family, diagrams):
    assert list(family) == list(diagrams)
    for name, diagram in diagrams.items():
        assert family[name] is diagram
        assert_cursor_matches(family.get_cursor(name), diagram)
        tested = [node.var for node in diagram.descendants() if not node.is_leaf]
        assert sorted(family.names[c] for c in family.get_clique(name)) == sorted(tested)


@pytest.mark.parametrize("exact", [True, False])
def test_round_trip_returns_the_same_diagrams(exact):
    for _, diagrams, weights in generate_cases(exact=exact):
        family = padd.Family.from_diagrams(diagrams, weights)
        assert_family_matches(family, diagrams)
        assert family.weights.keys() == set(weights).union(*(u.support for u in diagrams.values()))
        for variable, diagram in family.weights.items():
            assert diagram is weights.get(variable, family.manager.constant(1))


def test_elimination_equals_multiplying_and_summing_out_in_any_order():
    for rng, diagrams, weights in generate_cases():
        family = padd.Family.from_diagrams(diagrams, weights)
        expected = compute_sum_product(diagrams, weights)
        for order in ((), rng.sample(list(family.weights), len(family.weights))):
            program = family.eliminate(order)
            assert program.expand() == expected
            assert family.predict_term_count(order) == program.term_count
        values = {"p_0": Fraction(2, 5), "shared": 1}
        assert program.expand(values) == padd.Polynomial.of(expected).substitute(values)


def test_replacement_equals_multiplying_and_summing_out():
    replaced_count = 0
    for rng, diagrams, weights in generate_cases(120):
        family = padd.Family.from_diagrams(diagrams, weights)
        weights = dict(family.weights)
        for _ in range(4):
            name = rng.choice([*diagrams, *diagrams, *weights])
            state, manager = rng.random(), create_manager(rng)
            variables = sorted(diagrams[name].support) if name in diagrams else []
            new, expected = (
                generate_weights(random.Random(state), each, name)
                if name in weights
                else generate_diagram(random.Random(state), each, name[1:], variables)
                for each in (manager, family.manager)
            )
            try:
                family = family.replace(name, new)
            except padd.VariableError as error:
                assert any(f"tests {variable!r}" in str(error) for variable in new.support)
                continue
            replaced_count += name in diagrams and not new.is_leaf
            (weights if name in weights else diagrams)[name] = expected
            assert_family_matches(family, diagrams)
            assert dict(family.weights) == weights
            assert family.eliminate().expand() == compute_sum_product(diagrams, weights)
    assert replaced_count > 50


def test_transformed_leaves_are_always_accepted():
    for _, diagrams, weights in generate_cases(30):
        family = padd.Family.from_diagrams(diagrams, weights)
        diagrams["m0"] = diagrams["m0"] * 2 - 1
        family.manager.reorder(sorted(SIZES))
        assert family.replace("m0", diagrams["m0"])["m0"] is diagrams["m0"]


@pytest.fixture
def manager():
    manager = padd.Manager()
    manager.declare("a", "b", "c")
    return manager


def test_independent_diagrams_become_separate_components(manager):
    b, c = manager.var("b"), manager.var("c")
    diagrams = {"u": manager.branch("a", [b, b + 1]), "v": manager.branch("a", [c, c + 1])}
    family = padd.Family.from_diagrams(diagrams)
    assert sorted(family.names.values()) == ["a", "b", "b", "c", "c"]
    for order in (["b", "c"], ["c", "b"]):
        components = family.eliminate(order).component.tolist()
        assert [family.names[c] for c in components if c in family.names][:2] == order


def test_replacement_copies_a_component_whose_contexts_it_distinguishes(manager):
    a, b, c = map(manager.var, "abc")
    diagrams = {"u": (a + b) * c, "v": c + 1}
    family = padd.Family.from_diagrams(diagrams)
    diagrams["v"] = c + 5 * a
    replaced = family.replace("v", diagrams["v"])
    assert len(replaced.branches) > len(family.branches)
    assert_family_matches(replaced, diagrams)
    assert replaced.eliminate().expand() == pytest.approx(compute_sum_product(diagrams, {}))


def test_a_cursor_draws_the_same_graph_as_its_diagram():
    source = DiagramSource({"a": 1, "b": 2, "c": 0, "e": 1, "f": 0, "g": 1}, {"shared"})
    for _, diagrams, weights in generate_cases(20):
        cursor = padd.Family.from_diagrams(diagrams, weights).get_cursor("m0")
        assert source.build_graph(cursor, 100) == source.build_graph(diagrams["m0"], 100)


def test_a_diagram_of_thousands_of_levels_needs_no_recursion():
    manager, names = padd.Manager(), [f"v{k}" for k in range(3000)]
    manager.declare(*names)
    diagram = manager.constant(padd.parameter("p"))
    for name in reversed(names):
        diagram = manager.branch(name, [0, diagram])
    family = padd.Family.from_diagrams({"all": diagram}, {v: manager.constant(3) for v in names})
    assert family["all"] is diagram
    program = family.replace("all", diagram * 2).eliminate()
    assert program.term_count == family.predict_term_count() < 5 * len(names)
    assert program.evaluate_log({"p": 0.25}) == pytest.approx(3000 * math.log(3) + math.log(0.5))


def test_a_family_is_read_only_and_can_be_pickled(manager):
    family = padd.Family.from_diagrams({"u": manager.var("a") + manager.var("b")})
    restored, diagram = pickle.loads(pickle.dumps((family, family["u"])))
    assert restored["u"] is diagram and restored.eliminate().expand() == 4
    for each in (family, restored):
        with pytest.raises(TypeError):
            each.branches[0] = ()
        with pytest.raises(ValueError, match="read-only"):
            each.log_weight[0] = 1


def test_an_empty_family_equals_one():
    program = padd.Family.from_diagrams({}).eliminate()
    assert (program.step_count, program.expand(), program.evaluate_log()) == (0, 1, 0)
