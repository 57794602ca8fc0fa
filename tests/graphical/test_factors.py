import itertools
import math

import numpy as np
import pytest

from spnopt.circuit import Variable, Variables
from spnopt.errors import BudgetError
from spnopt.graphical.factors import Factor, compile_factors


def create_variables(sizes):
    return Variables(Variable(f"x{v}", tuple(range(size))) for v, size in enumerate(sizes))


@pytest.mark.parametrize("seed", range(40))
def test_circuit_equals_the_product_of_its_factors(seed):
    rng = np.random.default_rng(seed)
    sizes = rng.integers(1, 4, rng.integers(1, 6))
    scopes = [rng.permutation(len(sizes))[: rng.integers(4)] for _ in range(rng.integers(7))]
    tables = [np.array(rng.integers(4, size=sizes[scope]) * 2.5) for scope in scopes]
    for table in tables:
        table.flat[0] = 1
    factors = [
        Factor.from_table(s.tolist(), table) for s, table in zip(scopes, tables, strict=True)
    ]
    circuit = compile_factors(create_variables(sizes), factors)

    assignments = np.array(list(itertools.product(*map(range, sizes))))
    expected = [
        math.prod(
            table[tuple(assignment[scope])] for scope, table in zip(scopes, tables, strict=True)
        )
        for assignment in assignments
    ]
    inputs = circuit.variables.encode_positions(assignments)
    assert np.exp(circuit.evaluate_inputs(inputs)) == pytest.approx(expected)
    assert circuit.log_total == pytest.approx(math.log(sum(expected)))


def test_long_chain_has_linear_size_and_does_not_overflow():
    table = np.array([[3e5, 1e5], [1e5, 3e5]])
    factors = [Factor.from_table([v, v + 1], table) for v in range(1499)]
    circuit = compile_factors(create_variables([2] * 1500), factors)
    assert circuit.net.nodes < 8 * 1500
    assert circuit.log_total == pytest.approx(math.log(2) + 1499 * math.log(4e5))


@pytest.mark.parametrize("variable_count", [30, 70])
def test_rejects_wide_model_and_reports_its_width(variable_count):
    factors = [
        Factor.from_table(pair, np.ones((2, 2)))
        for pair in itertools.combinations(range(variable_count), 2)
    ]
    with pytest.raises(BudgetError, match=f"width {variable_count - 1},"):
        compile_factors(create_variables([2] * variable_count), factors)
