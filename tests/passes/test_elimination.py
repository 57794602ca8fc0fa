import math
import pickle
import random

import numpy as np
import pytest
import sympy

import padd
from padd.drawing import DiagramSource
from padd.family_index import FamilyIndex
from spnopt import CircuitBuilder, Problem
from spnopt._support.deadline import NO_DEADLINE, Deadline, DeadlineExceeded
from spnopt.circuit import LEAF, PRODUCT
from spnopt.errors import BudgetError, QueryError
from spnopt.passes.eliminate import eliminate_latents, predict_term_count
from spnopt.passes.latent_order import to_order
from spnopt.passes.options import FORMULATIONS, ORDERS, CompileOptions
from spnopt.passes.pipeline import Pipeline
from spnopt.passes.steps import Equations
from tests import oracle
from tests.padd.test_family import assert_cursor_matches
from tests.passes.circuits import build_chain, build_hidden_tree, evaluate_program, to_program


@pytest.mark.parametrize("formulation", FORMULATIONS)
@pytest.mark.parametrize("order", [None, *ORDERS])
def test_program_equals_circuit_at_every_assignment(formulation, order):
    for seed in range(25):
        circuit = oracle.generate_circuit(seed, variable_count=3 if formulation == "paper" else 4)
        program = to_program(circuit, NO_DEADLINE, formulation, order)
        for x in oracle.enumerate_assignments(circuit.variables):
            expected = oracle.evaluate_circuit(circuit, x)
            assert evaluate_program(program, x) == pytest.approx(expected, abs=1e-9)


def build_circuit_polynomial(circuit, indicators):
    kinds, start, child, log_weight = (array.tolist() for array in circuit.net)
    values = []
    for n, kind in enumerate(kinds):
        inputs = indicators if kind == LEAF else values
        terms = [math.exp(log_weight[e]) * inputs[child[e]] for e in range(start[n], start[n + 1])]
        values.append(math.prod(terms) if kind == PRODUCT else sum(terms))
    return values[-1]


@pytest.mark.parametrize("formulation", FORMULATIONS)
@pytest.mark.parametrize("seed", range(6))
def test_eliminated_polynomial_equals_circuit_polynomial(formulation, seed):
    circuit = oracle.generate_circuit(seed, variable_count=3, include_edge_cases=False)
    indicators = []
    for x in circuit.variables:
        symbols = [sympy.Symbol(f"[{x.name}={value}]") for value in x.values]
        indicators += (
            [1 - symbols[1], symbols[1]]
            if formulation == "paper" and len(symbols) == 2
            else symbols
        )
    equations = Equations(to_program(circuit, formulation=formulation))
    messages = {}
    for equation in equations.to_sympy():
        messages[equation.lhs] = last = sympy.expand(equation.rhs.xreplace(messages))
    difference = last * math.exp(equations.log_scale) - build_circuit_polynomial(
        circuit, indicators
    )
    assert max(map(abs, sympy.expand(difference).as_coefficients_dict().values())) < 1e-12


@pytest.mark.parametrize("seed", range(12))
def test_sum_product_of_diagrams_equals_circuit(seed):
    circuit = oracle.generate_circuit(seed, variable_count=3, include_edge_cases=False)
    diagrams = Pipeline(circuit, CompileOptions("default")).diagrams
    for x in oracle.enumerate_assignments(circuit.variables):
        point = {
            f"[{v.name}={k}]": int(x[v.name] == k) for v in circuit.variables for k in v.values
        }
        factors = [u.substitute({p: point[p] for p in u.parameters}) for u in diagrams.values()]
        total = math.prod(factors)
        for name, weights in diagrams.weights.items():
            total = (total * weights).sum_out(name)
        expected = oracle.evaluate_circuit(circuit, x)
        assert math.log(total.value) + diagrams.log_scale == pytest.approx(expected)


def list_coefficients(leaf):
    return {monomial: c for monomial, c in padd.Polynomial.of(leaf).terms.items() if abs(c) > 1e-13}


@pytest.mark.parametrize("formulation", FORMULATIONS)
def test_elimination_equals_plain_multiplication_and_summing_out(formulation):
    for seed in range(20):
        circuit = oracle.generate_circuit(seed, variable_count=3, include_edge_cases=False)
        pipeline = Pipeline(circuit, CompileOptions(formulation))
        diagrams = pipeline.diagrams
        total = math.prod(diagrams.values())
        for name in reversed(list(diagrams.weights)):
            total = (total * diagrams.weights[name]).sum_out(name)
        rebuilt = padd.Family.from_diagrams(diagrams, diagrams.weights)
        assert (dict(rebuilt), dict(rebuilt.weights)) == (dict(diagrams), dict(diagrams.weights))
        for program in (pipeline.program, diagrams.eliminate(), rebuilt.eliminate()):
            actual = program.expand() * math.exp(-program.log_scale)
            assert list_coefficients(actual) == pytest.approx(list_coefficients(total.value))


@pytest.mark.parametrize("formulation", FORMULATIONS)
def test_cursors_and_cliques_match_the_reduced_diagrams(formulation):
    for seed in range(60):
        circuit = oracle.generate_circuit(seed, variable_count=6)
        diagrams = Pipeline(circuit, CompileOptions(formulation)).diagrams
        for name, diagram in diagrams.items():
            assert_cursor_matches(diagrams.get_cursor(name), diagram)
            assert sorted(map(diagrams.names.get, diagrams.get_clique(name))) == sorted(
                diagram.support
            )


def test_drawing_the_top_of_a_chain_reads_few_latents(monkeypatch):
    diagrams = Pipeline(build_chain(2000), CompileOptions()).diagrams
    expected = DiagramSource().build_graph(diagrams["x0"], 24)
    calls, find_children = [], FamilyIndex.find_children
    monkeypatch.delattr(FamilyIndex, "collect_children")
    monkeypatch.setattr(
        FamilyIndex, "find_children", lambda *args: calls.append(args) or find_children(*args)
    )
    graph = DiagramSource().build_graph(diagrams.get_cursor("x0"), 24)
    assert graph.edges == expected.edges and len(calls) < 30
    assert [node.lines for node in graph.nodes] == [node.lines for node in expected.nodes]


def test_a_compiled_model_can_be_pickled(figure1):
    model = Problem(figure1).compile(lowering="mccormick")
    restored, diagram = pickle.loads(pickle.dumps((model, model.diagrams["A"])))
    assert restored.diagrams["A"] is diagram
    assert list(map(repr, restored.steps)) == list(map(repr, model.steps))


def test_predicted_term_count_is_exact_in_any_order():
    for seed in range(40):
        diagrams = Pipeline(
            oracle.generate_circuit(seed, variable_count=7), CompileOptions()
        ).diagrams
        names = random.Random(seed).sample(list(diagrams.latents), len(diagrams.latents))
        for choice in ("widest", names):
            order = to_order(diagrams, choice, NO_DEADLINE)
            expected = len(eliminate_latents(order, NO_DEADLINE).slot)
            assert predict_term_count(order, 10**6, NO_DEADLINE) == expected


def test_order_ignores_sums_removed_by_simplification(figure1):
    assert to_program(figure1, order=[0, 1, 6, 8]).step_count == to_program(figure1).step_count


def test_program_size_is_linear_for_a_deep_chain():
    circuit = build_chain(1500)
    program = to_program(circuit)
    assert len(program.slot) <= 2 * circuit.net.edges
    x = {name: i % 2 for i, name in enumerate(circuit.variables.names)}
    assert evaluate_program(program, x) == pytest.approx(oracle.evaluate_circuit(circuit, x))


def test_budget_error_reports_the_term_count():
    size = len(to_program(build_hidden_tree(3)).slot)
    assert len(to_program(build_hidden_tree(3), budget=size).slot) == size
    with pytest.raises(BudgetError, match=f"{size:,} terms"):
        to_program(build_hidden_tree(3), budget=size - 1)
    with pytest.raises(BudgetError, match=r"have [\d,]{9,} terms"):
        to_program(build_hidden_tree(8))


@pytest.mark.parametrize("formulation", FORMULATIONS)
def test_raises_at_expired_deadline(figure1, formulation):
    with pytest.raises(DeadlineExceeded):
        to_program(figure1, Deadline(0.0), formulation)


@pytest.mark.parametrize("formulation", FORMULATIONS)
def test_compiles_circuits_with_no_sum_no_variable_or_no_mass(figure1, formulation):
    empty = to_program(figure1.condition({"A": 1}, []), formulation=formulation)
    assert (empty.step_count, math.exp(empty.log_scale)) == (0, pytest.approx(0.55))
    zero = figure1.fold_inputs(np.full(4, -np.inf), np.ones(2, bool))
    assert to_program(zero, formulation=formulation).log_scale == -math.inf
    builder = CircuitBuilder({"A": 2, "B": 1, "C": 3})
    builder.product(
        [builder.indicator("A", 1), builder.indicator("B", 0), builder.indicator("C", 2)]
    )
    program = to_program(builder.build(), formulation=formulation)
    assert [evaluate_program(program, {"A": a, "B": 0, "C": 2}) for a in (0, 1)] == [-math.inf, 0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"order": "min-fil"}, "did you mean 'min-fill'"),
        ({"order": [8, "Y8"]}, "twice"),
        ({"formulation": "papers"}, "did you mean 'paper'"),
    ],
)
def test_error_identifies_the_invalid_option(figure1, options, message):
    with pytest.raises(QueryError, match=message):
        Problem(figure1).compile(**options)
