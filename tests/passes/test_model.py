import itertools
import math
import re
from dataclasses import replace

import networkx as nx
import pytest

import padd
from spnopt import CircuitBuilder, Problem
from spnopt.errors import BudgetError, QueryError
from spnopt.passes.options import FORMULATIONS, ORDERS
from tests import oracle
from tests.passes.circuits import build_chain, build_hidden_tree, compile_circuit


def get_max_coefficient(leaf):
    return max(map(abs, padd.Polynomial.of(leaf).terms.values()), default=0)


@pytest.mark.parametrize("formulation", FORMULATIONS)
@pytest.mark.parametrize("seed", range(8))
def test_step_result_is_the_sum_product_of_its_inputs(formulation, seed):
    circuit = oracle.generate_circuit(seed, 3, include_edge_cases=False)
    # Formats that expand one line into several nodes repeat its id.
    model = compile_circuit(
        replace(circuit, ids=circuit.ids // (1 + 9 * seed)), formulation=formulation
    )
    for step in model.steps:
        product = math.prod(step.inputs.values())
        expected = product.sum_out(step.latent) if step.latent else product
        assert max(map(get_max_coefficient, (expected - step.result).leaves)) < 1e-12
        definitions = {equation.name: equation.polynomial for equation in step.equations}
        assert step.message.substitute(definitions) is step.result
    assert [e for step in model.steps for e in step.equations] == list(model.equations)


@pytest.mark.parametrize("formulation", FORMULATIONS)
def test_every_mccormick_row_is_traced_to_its_step_and_node(formulation):
    circuit = oracle.generate_circuit(5, 3, include_edge_cases=False)
    model = compile_circuit(circuit, formulation=formulation, lowering="mccormick")
    traces = [model.trace(row) for row in range(len(model.rows))]
    assert [trace.step for trace in traces[:3]] == [None] * 3
    for row, equation, step, node in traces[3:]:
        assert equation in step.equations
        assert node in circuit.ids
        expected_names = {p.name for p in equation.polynomial.parameters} | {equation.name}
        assert set(re.findall(r"_(u[0-9]+)", row)) <= expected_names
    nodes = [trace.node for trace in traces[3:]]
    assert model.rows_by_node() == {node: nodes.count(node) for node in nodes}


@pytest.mark.parametrize("lowering", ["flow", "log-space", "mccormick"])
def test_row_origins_name_the_constraint_or_the_diagram(lowering):
    problem = Problem(build_chain(12))
    problem.add(["x0 + x1 <= 2", "x0 + 2 x3 <= 2", "x5 + x6 + x7 != 1"])
    model = problem.compile(lowering=lowering)
    origins = list(map(model.get_origin, range(len(model.rows))))
    assert (model.rows["_r0"], origins[0].constraint) == ("x0_1 + 2 x3_1 <= 2", 1)
    assert {origin.constraint for origin in origins} == {None, 1, 2}
    assert {origin.diagram for origin in origins} >= set(problem.query)
    traced = [(row, origin) for row, origin in enumerate(origins) if origin.node is not None]
    assert len(traced) > len(origins) / 2
    for row, origin in traced:
        step = model.trace(f"_r{row}").step
        assert (step.latent or step.variable, step.node) == (origin.diagram, origin.node)
    with pytest.raises(QueryError, match="no row is named '_r99999'"):
        model.trace("_r99999")


def test_domain_graph_and_bags_match_diagram_supports():
    for seed in range(15):
        model = compile_circuit(oracle.generate_circuit(seed, 6), order="min-fill")
        supports = [diagram.support for diagram in model.diagrams.values()]
        pairs = {frozenset(p) for s in supports for p in itertools.combinations(s, 2)}
        assert set(map(frozenset, model.diagrams.domain_graph().edges)) == pairs
        assert sorted(model.order) == sorted(model.diagrams.weights)
        assert all(any(s <= bag for bag in model.order.bags) for s in supports if s)
        assert nx.is_tree(model.order.decomposition.tree_decomposition())


@pytest.mark.parametrize("formulation", FORMULATIONS)
def test_compare_orders_matches_compiled_sizes(formulation):
    circuit = oracle.generate_circuit(5, 4, include_edge_cases=False)
    costs = compile_circuit(circuit, formulation=formulation).compare_orders(math.inf)
    assert [cost.heuristic for cost in costs] == list(ORDERS)
    for cost in costs:
        model = compile_circuit(
            circuit, formulation=formulation, order=cost.heuristic, lowering="mccormick"
        )
        assert (cost.terms, cost.width) == (model.stats["terms"], model.order.width)
    assert {cost.terms for cost in model.compare_orders(0)} == {None}


def test_flow_has_rows_but_no_steps_over_budget():
    model = compile_circuit(build_hidden_tree(4), budget=100)
    assert (model.lowering, len(model.steps)) == ("flow", 0)
    assert model.diagrams["x0"].var == model.order[-1]
    trace = model.trace(len(model.rows) // 2)
    assert trace.step is None and trace.node in model.circuit.ids
    with pytest.raises(QueryError, match="exceeds the budget of 100"):
        _ = model.equations
    with pytest.raises(BudgetError):
        compile_circuit(build_hidden_tree(3), budget=100, lowering="mccormick")


def test_diagrams_are_built_lazily():
    model = compile_circuit(build_chain(300))
    assert repr(model).startswith("<Model (default formulation, flow): 300 variables")
    assert not {"manager", "_index", "names"} & vars(model.diagrams).keys()
    assert len(model.diagrams["x0"].support) == 597
    assert "eliminate" not in model._pipeline.seconds


@pytest.mark.parametrize(
    "options", [{}, {"lowering": "mccormick"}, {"formulation": "paper", "order": [8]}]
)
def test_replaced_diagram_is_compiled_with_the_same_options_and_constraints(figure1, options):
    problem = Problem(figure1)
    problem.add("A + B <= 1")
    model = problem.compile(**options)
    likelihood = 1 - 0.9 * padd.binary("[A=1]", group="A")
    replaced = model.replace_diagram("A", model.diagrams["A"] * likelihood)
    assert (replaced.lowering, replaced.formulation) == (model.lowering, model.formulation)
    assert model.solve().assignment == {"A": 1, "B": 0}
    result = replaced.solve()
    assert result.assignment == {"A": 0, "B": 0}
    assert result.log_probability == pytest.approx(figure1.log_probability(result.assignment))
    assert replaced.get_origin(0).constraint == 0
    assert replaced.circuit.evaluate_at([1, 0]) == pytest.approx(math.log(0.04))


def test_indicator_names_are_unambiguous():
    builder = CircuitBuilder({"a": ["b=c", "d"], "a=b": ["c", "d"], "u1": 2})
    branches = [[builder.categorical(x, [w, 1]) for x in builder.variables.names] for w in (2, 3)]
    builder.sum(list(map(builder.product, branches)), [1, 1])
    diagrams = compile_circuit(builder.build()).diagrams
    assert len({name for u in diagrams.values() for name in u.parameters}) == 6


@pytest.mark.parametrize(
    "options",
    [
        {"lowering": "logspace"},
        {"budget": 0},
        {"order": [99]},
        {"formulation": "paper", "lowering": "log-space"},
    ],
)
def test_rejects_invalid_options(figure1, options):
    with pytest.raises(QueryError):
        compile_circuit(figure1, **options)


def test_unknown_diagram_error_suggests_a_name(figure1):
    diagrams = compile_circuit(figure1).diagrams
    assert diagrams.get("a") is None
    with pytest.raises(QueryError, match="did you mean 'A'"):
        diagrams["a"]
