"""The flow lowering, compared with the circuit at every assignment."""

import math
import random

import numpy as np
import pytest

from spnopt import CircuitBuilder, Problem
from spnopt.passes.diagrams import to_diagrams
from spnopt.passes.encoding import mip
from spnopt.passes.flow import tables
from spnopt.passes.flow.coupling import CouplingLimits
from spnopt.passes.flow.program import to_flow_program
from spnopt.passes.rows import RowKind
from tests import oracle
from tests.passes.circuits import build_chain, build_hidden_tree, compile_circuit
from tests.passes.linear_programs import optimise_column
from tests.solving.ortools.cases import solve_model

LP_TOLERANCE = 1e-6


@pytest.fixture
def no_tables(monkeypatch):
    """Tables alone represent most small circuits, which would leave the choices untested."""
    monkeypatch.setattr(tables, "_MAX_TABLE_SIZE", 0)


def generate_circuit(seed, variable_count=4):
    return oracle.generate_circuit(seed, variable_count, include_edge_cases=seed % 2).condition({})


def build_mixture(component_count, variable_count, seed=0):
    rng, builder = random.Random(seed), CircuitBuilder({f"x{i}": 2 for i in range(variable_count)})
    products = [
        builder.product(
            [builder.categorical(x, [rng.random(), rng.random()]) for x in builder.variables.names]
        )
        for _ in range(component_count)
    ]
    return builder.build(builder.sum(products, [1] * component_count))


def check_every_assignment(circuit, model, signs=(1,)):
    """Check the stated error, and return the largest actual one."""
    objective, max_error = model.objective, 0.0
    for x in oracle.enumerate_assignments(circuit.variables):
        expected = oracle.evaluate_circuit(circuit, x)
        for sign in signs:
            actual = optimise_column(model, x, sign)
            assert (actual is None) == (expected == -math.inf)
            if actual is not None:
                assert -LP_TOLERANCE <= expected - actual <= objective.precision
                assert objective.log_floor - 1e-9 <= expected <= objective.log_ceiling + 1e-9
                max_error = max(max_error, expected - actual)
    return max_error


@pytest.mark.parametrize("max_table_size", [0, 6, 512])
def test_rows_equal_the_circuit_within_their_error(max_table_size, monkeypatch):
    monkeypatch.setattr(tables, "_MAX_TABLE_SIZE", max_table_size)
    row_kinds = set()
    for seed in range(16):
        circuit = generate_circuit(seed)
        model = compile_circuit(circuit)
        assert model.lowering == "flow" and model.lowered.error <= 0.03
        assert model.rows.is_integer.sum() == circuit.variables.slot_count
        check_every_assignment(circuit, model)
        row_kinds.update(map(model.rows.get_kind, range(len(model.rows))))
    assert max_table_size == 512 or {RowKind.PIECES, RowKind.COUPLING} <= row_kinds


@pytest.mark.parametrize("circuit", [build_chain(6), build_hidden_tree(2, 3), build_mixture(7, 6)])
def test_error_bound_is_true_and_not_vacuous_on_shared_and_wide_sums(circuit, no_tables):
    circuit = circuit.condition({})
    model = compile_circuit(circuit)
    assert check_every_assignment(circuit, model) > model.objective.precision / 10


@pytest.mark.parametrize("seed", range(8))
def test_log_space_rows_are_within_their_error_from_both_sides(seed, no_tables):
    circuit = generate_circuit(seed, 3)
    check_every_assignment(circuit, compile_circuit(circuit, lowering="log-space"), signs=(1, -1))


@pytest.mark.parametrize("max_table_size", [0, 512])
@pytest.mark.parametrize("seed", range(10))
def test_cp_sat_model_equals_the_circuit_within_its_error(seed, max_table_size, monkeypatch):
    monkeypatch.setattr(tables, "_MAX_TABLE_SIZE", max_table_size)
    circuit = generate_circuit(seed, 3)
    model = compile_circuit(circuit)
    for x in oracle.enumerate_assignments(circuit.variables):
        sat, expected = model.to_cp_sat(), oracle.evaluate_circuit(circuit, x)
        sat.model.add_bool_and([sat.indicator(name, value) for name, value in x.items()])
        solver = solve_model(sat.model)
        status = solver.response_proto.status.name
        assert status == ("INFEASIBLE" if expected == -math.inf else "OPTIMAL")
        if status == "OPTIMAL":
            assert 0 <= expected - sat.log_objective(solver) <= sat.precision < 0.05


def test_small_circuit_is_one_exact_table(figure1):
    model = compile_circuit(figure1)
    assert model.lowered.sizes == {"tables": 1, "choices": 0, "pieces": 0}
    assert check_every_assignment(figure1.condition({}), model) < 1e-9


def test_values_with_disjoint_supports_need_no_pieces(no_tables):
    builder = CircuitBuilder({"a": 3, "b": 2, "c": 2})
    branches = [
        builder.product(
            [builder.indicator("a", a), *(builder.categorical(x, [w, 1]) for x in "bc")]
        )
        for a, w in [(0, 2), (1, 3), (0, 0.1), (2, 5)]
    ]
    circuit = builder.build(builder.sum(branches, [1, 2, 3, 4])).condition({})
    model = compile_circuit(circuit)
    assert model.lowered.sizes["choices"] == 1
    check_every_assignment(circuit, model)


def test_coupling_tightens_the_relaxation(monkeypatch):
    circuit = build_mixture(4, 12)
    optimum = Problem(circuit).solve().log_probability
    coupled_gap = optimise_column(compile_circuit(circuit)) - optimum
    monkeypatch.setattr(mip, "_COUPLING", CouplingLimits(0, 0))
    assert -0.03 < coupled_gap < (optimise_column(compile_circuit(circuit)) - optimum) / 2


def test_pieces_follow_the_requested_error():
    diagrams = to_diagrams(build_mixture(8, 12).simplified)
    programs = [to_flow_program(diagrams, error, 128) for error in (0.3, 0.03, 0.003)]
    assert [program.error <= 3 * 0.1**k for k, program in enumerate(programs, 1)] == [True] * 3
    assert np.diff([program.sizes["pieces"] for program in programs]).min() > 0
    assert to_flow_program(diagrams, 0.003, max_pieces=8).error > 0.03


def test_size_is_linear_in_the_circuit():
    for circuit in build_chain(3000), build_hidden_tree(7):
        assert len(compile_circuit(circuit).rows.column) < 40 * circuit.net.edges
