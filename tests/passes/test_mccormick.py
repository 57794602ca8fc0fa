"""With the indicators fixed, an LP solver must recover the circuit's value from the rows."""

import math
from dataclasses import replace

import numpy as np
import pytest

from spnopt.passes.mccormick import MIN_COEFFICIENT
from spnopt.passes.options import FORMULATIONS
from spnopt.passes.rows import SourceKind
from spnopt.passes.scaling import scale_program
from tests import oracle
from tests.passes.circuits import compile_circuit
from tests.passes.linear_programs import optimise_column, to_matrix


@pytest.mark.parametrize("formulation", FORMULATIONS)
def test_objective_equals_circuit_at_fixed_indicators(formulation):
    for seed in range(16):
        circuit = oracle.generate_circuit(seed, variable_count=3, include_edge_cases=seed > 3)
        model = compile_circuit(circuit, formulation=formulation, lowering="mccormick")
        log_scale = model.objective.log_ceiling + oracle.evaluate_circuit(circuit, {})
        for x in oracle.enumerate_assignments(circuit.variables):
            expected = math.exp(oracle.evaluate_circuit(circuit, x) - log_scale)
            for sign in (1, -1):
                assert optimise_column(model, x, sign) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("formulation", FORMULATIONS)
def test_scaled_program_never_underestimates(formulation):
    for seed in range(40):
        circuit = oracle.generate_circuit(seed, variable_count=3).condition({})
        model = compile_circuit(circuit, formulation=formulation, lowering="mccormick")
        rows, scaled = model.rows, scale_program(model.lowered, MIN_COEFFICIENT)
        assert to_matrix(rows).has_canonical_format
        assert abs(rows.coefficient).min() > MIN_COEFFICIENT / 5
        steps = rows.source[rows.has_source_kind(SourceKind.STEP)]
        assert set(steps) == set(range(model.lowered.step_count))
        program = replace(model.lowered, log_coefficient=np.log(scaled.coefficient))
        for x in oracle.enumerate_assignments(circuit.variables):
            log_value = program.evaluate_terms(program.variables.encode_evidence(x))[0][-1]
            expected = oracle.evaluate_circuit(circuit, x)
            assert log_value + scaled.log_scale >= expected - 1e-9
            assert (log_value == -math.inf) == (expected == -math.inf)
