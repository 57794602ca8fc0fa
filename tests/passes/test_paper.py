import dataclasses
import json
import math

import numpy as np
import pytest

import padd
import spnopt
from spnopt.errors import BudgetError
from tests import oracle
from tests.passes.circuits import build_chain, compile_circuit, evaluate_program, to_program

A, B = padd.binary("[A=1]", group="A"), padd.binary("[B=1]", group="B")
U = {k: padd.parameter(f"u{k}") for k in range(1, 10)}


@pytest.fixture(scope="module")
def model():
    """Figure 1 with the paper's node ids, in the order of Figure 4."""
    builder = spnopt.CircuitBuilder({"A": 2, "B": 2})
    a0, a1, b0, b1 = (builder.indicator(name, value) for name in "AB" for value in (0, 1))
    y5, y6 = builder.sum([a0, a1], [0.6, 0.4]), builder.sum([a0, a1], [0.1, 0.9])
    y7, y8 = builder.sum([b0, b1], [0.3, 0.7]), builder.sum([b0, b1], [0.8, 0.2])
    y1 = builder.sum([y5, y6], [0.625, 0.375])
    y0 = builder.sum([builder.product([y5, y7]), builder.product([y1, y8])], [0.2, 0.8])
    circuit, paper_ids = builder.build(), {y0: 0, y1: 1, y5: 5, y6: 6, y7: 7, y8: 8}
    ids = np.array([paper_ids.get(node, 10 + node) for node in circuit.ids])
    circuit = dataclasses.replace(circuit, ids=ids)
    return compile_circuit(circuit, formulation="paper", order=[5, 6, 1, 8, 0, 7])


def test_diagrams_match_figure_3(model):
    branch = model.diagrams.manager.branch
    y5, y6 = branch("Y5", [1 - A, A]), branch("Y6", [1 - A, A])
    assert model.diagrams["A"] is branch("Y0", [y5, branch("Y1", [y5, y6])])
    assert model.diagrams["B"] is branch("Y0", [branch("Y7", [1 - B, B]), branch("Y8", [1 - B, B])])
    assert model.diagrams.weights["Y1"].leaves == pytest.approx([0.625, 0.375])
    assert model.diagrams.weights["Y5"].leaves == pytest.approx([0.6, 0.4])


def test_path_decomposition_matches_figure_4(model):
    bags = ["".join(sorted(bag)) for bag in model.order.decomposition.path_bags]
    assert bags == ["Y0Y1Y5Y6", "Y0Y1Y6", "Y0Y1", "Y0Y7Y8", "Y0Y7", "Y7"]
    assert [step.variable for step in model.steps] == ["A", None, None, "B", None, None]


def test_first_step_has_the_expected_equations_and_message(model):
    first, branch = model.steps[0], model.diagrams.manager.branch
    assert list(map(repr, first.equations)) == [
        "u1 = 0.6 - 0.2 [A=1]",
        "u2 = 1 - [A=1]",
        "u3 = [A=1]",
    ]
    assert first.message is branch("Y0", [U[1], branch("Y1", [U[1], branch("Y6", [U[2], U[3]])])])
    assert model.steps[1].inputs["message"] is first.message
    assert repr(model.equations[-1]) == "u11 = 0.3 u9 + 0.7 u10"


def test_optimum_is_0_4_at_a_1_b_0(model):
    from ortools.sat.python.cp_model import CpSolver

    sat, solver = model.to_cp_sat(), CpSolver()
    solver.parameters.num_workers = 1
    solver.solve(sat.model)
    assert sat.decode(solver).assignment == {"A": 1, "B": 0}
    assert math.exp(sat.log_objective(solver)) == pytest.approx(0.4)


def test_each_product_has_the_three_mccormick_rows(model):
    rows = [row for row in model.rows if row.startswith("_z1 ") and "_z2" not in row]
    assert rows == ["_z1 - B_0 <= 0", "_z1 - _u5 <= 0", "_z1 - B_0 - _u5 >= -1"]


def test_reversed_order_enlarges_the_model_and_exceeds_the_budget():
    circuit = oracle.generate_circuit(5, variable_count=4, include_edge_cases=False)
    baseline = compile_circuit(circuit, formulation="paper")
    reversed_order = list(baseline.order)[::-1]
    assert len(compile_circuit(circuit, formulation="paper", order=reversed_order).rows) > 3 * len(
        baseline.rows
    )
    budget = 3 * baseline.stats["terms"]
    assert compile_circuit(circuit, formulation="paper", budget=budget).lowering == "mccormick"
    with pytest.raises(BudgetError, match=f"budget of {budget:,} at cluster"):
        compile_circuit(circuit, formulation="paper", order=reversed_order, budget=budget)


def test_rejects_long_chain_before_building_diagrams():
    with pytest.raises(BudgetError, match="diagrams of about"):
        to_program(build_chain(100), formulation="paper", budget=5000)


def test_program_equals_circuit_with_evidence_and_marginalisation():
    for seed in range(40):
        circuit = oracle.generate_circuit(seed, variable_count=5)
        evidence = {"x1": oracle.rank_assignments(circuit, ["x1"])[-1][1]["x1"]}
        log_total = oracle.evaluate_circuit(circuit, {})
        query = ["x0", "x3", "x4"][: seed % 4]
        model = compile_circuit(circuit, query, evidence, formulation="paper")
        for x in oracle.enumerate_assignments(model.circuit.variables):
            expected = oracle.evaluate_circuit(circuit, x | evidence) - log_total
            assert evaluate_program(model.lowered, x) == pytest.approx(expected, abs=1e-9)


def test_both_formulations_match_the_small_suite_reference_values(corpus):
    lines = (corpus / "suites" / "small.jsonl").read_text().splitlines()
    cases = {case["network"]: case for case in map(json.loads, lines) if case["assignment"]}
    for network, case in cases.items():
        x = {f"x{v}": value for v, value in zip(case["query"], case["assignment"], strict=True)}
        evidence = {f"x{v}": value for v, value in case["evidence"]}
        circuit = spnopt.load(corpus / "suites" / network).condition(evidence, x)
        for formulation in ("default", "paper"):
            value = evaluate_program(to_program(circuit, formulation=formulation), x)
            assert value == pytest.approx(case["log_probability"], abs=2e-6)
