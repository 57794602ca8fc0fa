"""Circuits embedded in a user's model, compared with enumeration."""

import math

import pytest
from ortools.math_opt.python import mathopt
from ortools.sat.python import cp_model

import spnopt
from spnopt.errors import BudgetError, QueryError
from spnopt.passes.flow import tables
from tests import oracle
from tests.solving.ortools.cases import check_all_solutions, solve_model

FREE_INPUTS = ["x0", "x2", "x4"]


def generate_case(seed, include_edge_cases=True):
    """Return a circuit with three free inputs, a constant, evidence and a marginalised variable."""
    circuit = oracle.generate_circuit(seed, variable_count=6, include_edge_cases=include_edge_cases)
    most_probable = oracle.rank_assignments(circuit, ["x1", "x3"])[0][1]
    return circuit, most_probable, oracle.rank_assignments(circuit, FREE_INPUTS, most_probable)


@pytest.mark.parametrize("seed", range(20))
def test_cp_sat_expression_is_a_lower_bound_within_error(seed):
    circuit, fixed, ranked = generate_case(seed)
    model = cp_model.CpModel()
    x = {name: model.new_int_var(-1, 5, name) for name in FREE_INPUTS}
    error = [None, 0.5, 0.002][seed % 3]
    inputs = x | {"x1": fixed["x1"]}
    handle = spnopt.add_circuit(model, circuit, inputs, {"x3": fixed["x3"]}, error=error)
    assert handle.error <= (error or 0.01)
    expected = {tuple(point.values()): value for value, point in ranked}

    def check_solution(solution):
        exact = expected[tuple(solution.value(x[name]) for name in FREE_INPUTS)]
        assert exact - handle.error <= solution.float_value(handle.log_probability) <= exact
        assert handle.exact(solution) == pytest.approx(exact)

    assert check_all_solutions(model, check_solution) == len(ranked)
    threshold = ranked[len(ranked) // 2][0] + 1e-12
    model.add(handle.at_least(threshold))
    guaranteed_count = sum(value - handle.error > threshold for value in expected.values())
    expected = {point: value for point, value in expected.items() if value >= threshold}
    assert check_all_solutions(model, check_solution) >= guaranteed_count


@pytest.mark.parametrize("solver_type", [mathopt.SolverType.GSCIP, mathopt.SolverType.HIGHS])
@pytest.mark.parametrize("seed", range(6))
def test_mathopt_objective_and_threshold(seed, solver_type):
    circuit, fixed, ranked = generate_case(seed, include_edge_cases=seed % 2)
    model = mathopt.Model()
    x = {name: model.add_integer_variable(lb=0, ub=5) for name in FREE_INPUTS}
    handle = spnopt.add_circuit(model, circuit, x, fixed, error=0.1)
    model.maximize(handle.log_probability)
    result = mathopt.solve(model, solver_type)
    objective = result.objective_value()
    assert objective <= handle.exact(result) <= objective + handle.error
    assert handle.exact(result) >= ranked[0][0] - handle.error
    threshold = min(ranked[len(ranked) // 2][0] + 1e-9, ranked[0][0] - 2 * handle.error)
    model.add_linear_constraint(handle.at_least(threshold))
    model.minimize(handle.log_probability)
    result = mathopt.solve(model, solver_type)
    assert handle.exact(result) >= threshold
    assert handle.assignment(result) == {
        n: round(result.variable_values(x[n])) for n in FREE_INPUTS
    }


@pytest.mark.parametrize("solver", ["cp-sat", "scip"])
@pytest.mark.parametrize("seed", range(6))
def test_one_sided_flow_finds_the_cheapest_plausible_point(seed, solver, monkeypatch):
    monkeypatch.setattr(tables, "_MAX_TABLE_SIZE", 512 * (seed % 3 == 0))
    circuit, fixed, ranked = generate_case(seed, include_edge_cases=seed % 2)
    is_sat = solver == "cp-sat"
    model = cp_model.CpModel() if is_sat else mathopt.Model()
    x = {
        name: model.new_int_var(0, 5, name) if is_sat else model.add_integer_variable(lb=0, ub=5)
        for name in FREE_INPUTS
    }
    handle = spnopt.add_circuit(model, circuit, x, fixed, error=0.05, two_sided=False)
    threshold = ranked[len(ranked) // 3][0] - 2 * handle.error
    (model.add if is_sat else model.add_linear_constraint)(handle.at_least(threshold))
    model.minimize(sum(x.values()))
    solution = solve_model(model) if is_sat else mathopt.solve(model, mathopt.SolverType.GSCIP)
    assert handle.exact(solution) >= threshold
    costs = [sum(point.values()) for value, point in ranked if value >= threshold + handle.error]
    assert sum(handle.assignment(solution).values()) <= min(costs)


@pytest.mark.parametrize("seed", range(6))
def test_mathopt_expression_can_be_minimised(seed, monkeypatch):
    monkeypatch.setattr(tables, "_MAX_TABLE_SIZE", 512 * (seed % 3 == 0))
    circuit, fixed, ranked = generate_case(seed, include_edge_cases=False)
    model = mathopt.Model()
    x = {name: model.add_integer_variable(lb=0, ub=5) for name in FREE_INPUTS}
    handle = spnopt.add_circuit(model, circuit, x, fixed, error=0.05)
    model.minimize(handle.log_probability)
    result = mathopt.solve(model, mathopt.SolverType.GSCIP)
    assert handle.error <= 0.05
    assert 0 <= handle.exact(result) - result.objective_value() <= handle.error
    assert handle.exact(result) <= ranked[-1][0] + handle.error


def build_weather_circuit():
    builder = spnopt.CircuitBuilder(
        {"sky": ["sun", "rain", "snow"], "degrees": [-5, 10, 30], "wind": 2}
    )
    cold = [
        builder.categorical("sky", [0.1, 0.3, 0.6]),
        builder.categorical("degrees", [0.9, 0.1, 0]),
    ]
    warm = [
        builder.categorical("sky", [0.8, 0.2, 0]),
        builder.categorical("degrees", [0, 0.3, 0.7]),
    ]
    wind = builder.categorical("wind", [0.7, 0.3])
    builder.sum([builder.product([*cold, wind]), builder.product([*warm, wind])], [0.4, 0.6])
    return builder.build()


def test_labels_expressions_negations_and_two_circuits_in_one_model():
    model, circuit = cp_model.CpModel(), build_weather_circuit()
    wet, half_degrees = model.new_bool_var("wet"), model.new_int_var(-50, 50, "half_degrees")
    first = spnopt.add_circuit(model, circuit, [{"rain": wet, "sun": ~wet}, 2 * half_degrees, None])
    second = spnopt.add_circuit(model, circuit, {"wind": ~wet})
    model.add(first.indicator("degrees", 30) == 0)
    model.maximize(first.log_probability + second.log_probability)
    solver = solve_model(model)
    assert first.assignment(solver) == {"sky": "sun", "degrees": 10}
    assert solver.value(half_degrees) == 5
    assert second.exact(solver) == pytest.approx(math.log(0.3))
    model.add(first.at_least(-math.inf))
    assert solve_model(model).response_proto.status == cp_model.OPTIMAL
    model.add(first.at_least(math.inf))
    with pytest.raises(QueryError, match="no solution"):
        first.exact(solve_model(model))


def test_invalid_input_leaves_model_unchanged():
    model, circuit = cp_model.CpModel(), build_weather_circuit()
    x, foreign_variable = model.new_int_var(0, 1, "x"), cp_model.CpModel().new_bool_var("y")
    original_proto = str(model.proto)
    for inputs, message in [
        ({"wind": x, "skye": x}, "did you mean 'sky'"),
        ({"wind": x, "sky": x}, "a dict from each value"),
        ({"wind": x, "sky": "fog"}, "no value 'fog'"),
        ({"wind": x, "sky": {"fog": x}}, "no value 'fog'"),
        ({"wind": foreign_variable}, "another model"),
        ({"wind": 0.5 * x}, "integer variable"),
        ({"wind": mathopt.Model().add_variable()}, "wind"),
        ([x], "expected 3 inputs, one per variable, got 1"),
        ({"wind": x, "sky": "snow", "degrees": 30}, "probability zero"),
    ]:
        with pytest.raises(QueryError, match=message):
            spnopt.add_circuit(model, circuit, inputs)
    with pytest.raises(QueryError, match="both an input and evidence"):
        spnopt.add_circuit(model, circuit, {"wind": x}, {"wind": 1})
    with pytest.raises(BudgetError, match="can reach"):
        spnopt.add_circuit(model, circuit, {"sky": {"sun": x}, "degrees": x}, error=1e-9)
    assert str(model.proto) == original_proto
    with pytest.raises(QueryError, match="CpModel or a mathopt"):
        spnopt.add_circuit("model", circuit, {})
    with pytest.raises(QueryError, match="another model"):
        spnopt.add_circuit(mathopt.Model(), circuit, {"wind": mathopt.Model().add_variable()})
