import math
import random

import pytest

import padd
from spnopt import CircuitBuilder
from spnopt.circuit import LEAF, SUM
from spnopt.errors import QueryError
from spnopt.passes.options import FORMULATIONS, CompileOptions
from spnopt.passes.pipeline import Pipeline
from spnopt.passes.replacement import replace_diagram
from tests import oracle
from tests.passes.circuits import build_chain

A0, A1, B1 = (padd.binary(f"[{x}={k}]", group=x) for x, k in ("A0", "A1", "B1"))


def build_diagrams(circuit, formulation="default"):
    return Pipeline(circuit, CompileOptions(formulation)).diagrams


def evaluate_sum_product(diagrams, replacements, x):
    """Multiply and sum out with plain diagram operations, at one assignment."""
    point = {f"[{v.name}={k}]": int(x[v.name] == k) for v in diagrams.variables for k in v.values}
    factors = (replacements.get(name, diagrams[name]) for name in diagrams)
    total = math.prod(u.substitute({p: point[p] for p in u.parameters}) for u in factors)
    for name, weights in reversed(list(diagrams.weights.items())):
        total = (total * replacements.get(name, weights)).sum_out(name)
    return total.value * math.exp(diagrams.log_scale)


def generate_replacement(rng, diagrams, name):
    if name not in diagrams:
        weights = [rng.choice([0, 0.5, 3]) for _ in range(diagrams.manager.vars[name] - 1)]
        return diagrams.manager.branch(name, [*weights, 2])
    indicator = padd.binary(f"[{name}=1]", group=name)
    diagram = diagrams[name].map_leaves(
        lambda leaf: rng.choice([leaf, leaf, 2 * leaf + 0.25, 0, 1.5, 1 - indicator, leaf * leaf])
    )
    if diagram.is_leaf:
        return diagram + 1
    # Every path tests the old root's latent, so this copies the components that its values share.
    root = diagrams[name].var
    return diagram + diagrams.manager.var(root) * indicator


@pytest.mark.parametrize("formulation", FORMULATIONS)
def test_replaced_circuit_equals_the_sum_of_products(formulation):
    for seed in range(30):
        rng, circuit = random.Random(seed), oracle.generate_circuit(seed, 3, 3, False)
        diagrams = build_diagrams(circuit, formulation)
        for name in (rng.choice(list(diagrams)), rng.choice([*diagrams.weights] or ["x0"])):
            diagram = generate_replacement(rng, diagrams, name)
            replaced = replace_diagram(diagrams, name, diagram)
            assert replaced.variables == circuit.variables
            for x in oracle.enumerate_assignments(circuit.variables):
                expected = evaluate_sum_product(diagrams, {name: diagram}, x)
                actual = math.exp(oracle.evaluate_circuit(replaced, x))
                assert actual == pytest.approx(expected, rel=1e-9, abs=1e-12)


def test_an_unchanged_diagram_keeps_values_that_underflow_and_node_ids():
    for seed in range(30):
        circuit = oracle.generate_circuit(seed, 4).simplified
        diagrams = build_diagrams(circuit)
        replaced = replace_diagram(diagrams, "x1", diagrams["x1"])
        for x in oracle.enumerate_assignments(circuit.variables):
            expected = oracle.evaluate_circuit(circuit, x)
            assert oracle.evaluate_circuit(replaced, x) == pytest.approx(expected)
        for kind in (SUM, LEAF):
            assert {*replaced.ids[replaced.net.kind == kind]} <= {
                *circuit.ids[circuit.net.kind == kind]
            }


def test_scaling_keeps_the_latents_and_changes_the_total(figure1):
    diagrams = build_diagrams(figure1)
    replaced = replace_diagram(diagrams, "A", diagrams["A"] * 3)
    assert replaced.log_total == pytest.approx(math.log(3))
    assert build_diagrams(replaced).latents.keys() == diagrams.latents.keys()


def test_a_new_leaf_that_equals_an_old_one_is_the_same_node(figure1):
    diagrams = build_diagrams(figure1)
    constant = diagrams.manager.constant(diagrams["A"].leaves[0])
    assert diagrams.replace("A", constant).get_cursor("A").value == constant.value


def test_accepts_an_exact_manager_and_a_rounded_zero(figure1):
    diagrams = build_diagrams(figure1)
    for manager in (padd.Manager(exact=True), padd.Manager()):
        leaf = manager.constant(0.3 - (0.1 + 0.2) * padd.parameter("[A=1]"))
        assert replace_diagram(diagrams, "A", leaf).marginals()["A"] == {0: 1, 1: 0}


def test_replaces_the_deepest_variable_of_a_long_chain():
    circuit = build_chain(2000)
    diagrams = build_diagrams(circuit)
    replaced = replace_diagram(diagrams, "x0", diagrams["x0"] * padd.binary("[x0=1]", group="x0"))
    expected = oracle.evaluate_circuit(circuit, {"x0": 1})
    assert replaced.log_total == pytest.approx(expected, abs=1e-8)


@pytest.mark.parametrize(
    ("name", "leaf", "message"),
    [
        ("a", 1, "'a' is neither a query variable nor a latent; did you mean 'A'"),
        ("A", B1, r"parameter '\[B=1\]', which is not an indicator of 'A'"),
        ("A", 1 - 3 * A1, r"leaf 1 - 3 \[A=1\] of 'A' is negative \(-2\) at A = 1"),
        ("A", math.inf * A0, "is not a finite float at A = 0"),
        ("A", 0, "every assignment probability zero"),
        ("Y8", 0, "every assignment probability zero"),
        ("Y8", -1, "the leaf -1 of 'Y8' is negative"),
        ("Y8", A1, "a weight cannot have"),
    ],
)
def test_rejects_invalid_names_and_leaves(figure1, name, leaf, message):
    diagrams = build_diagrams(figure1)
    with pytest.raises(QueryError, match=message):
        replace_diagram(diagrams, name, diagrams.manager.constant(leaf))


def test_rejects_other_types_and_latents_off_the_paths(figure1):
    diagrams = build_diagrams(figure1, "paper")
    with pytest.raises(QueryError, match=r"expected a padd\.Diagram to replace 'A', got Poly"):
        replace_diagram(diagrams, "A", A1)
    latent = min(diagrams["B"].support - diagrams["A"].support)
    with pytest.raises(QueryError, match=f"'A' tests '{latent}', which is on none of its paths"):
        replace_diagram(diagrams, "A", diagrams.manager.var(latent))


def test_a_zero_weight_removes_its_branch():
    builder = CircuitBuilder({"A": 2, "B": 2})
    builder.sum([builder.product([builder.indicator(x, k) for x in "AB"]) for k in (0, 1)], [1, 1])
    diagrams = build_diagrams(builder.build())
    (latent,) = diagrams.weights
    replaced = replace_diagram(diagrams, latent, diagrams.manager.var(latent))
    assert replaced.marginals()["B"] == {0: 0, 1: 1} and not build_diagrams(replaced).weights
