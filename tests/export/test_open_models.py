"""Open models, compared with enumeration."""

import math
import random
import subprocess
import sys
import warnings

import numpy as np
import pytest
from ortools.math_opt.python import mathopt
from ortools.sat.python import cp_model

import spnopt
from spnopt.constraints.linear import LinearConstraints
from spnopt.errors import ConstraintError, QueryError
from spnopt.export.decoding import ProofWarning, RangeWarning
from spnopt.export.model import compile_model
from spnopt.passes.encoding.sat_fixed_point import MESSAGE_SCALE, round_up_to_fractions
from spnopt.passes.options import CompileOptions
from spnopt.solving.task import Task
from tests import oracle
from tests.solving.ortools.cases import (
    build_factorised_circuit,
    check_all_solutions,
    generate_task,
    solve_model,
)

COMPILE_MODES = [("default", "mccormick"), ("paper", "mccormick"), ("default", "log-space")]


def test_fractions_are_tight_upper_bounds():
    rng = np.random.default_rng(0)
    values = np.concatenate(
        [rng.random(2000), np.exp(-27 * rng.random(2000)), [1, 0.5, 1 / MESSAGE_SCALE]]
    )
    numerator, denominator = round_up_to_fractions(values)
    excess = numerator / denominator / values - 1
    assert excess.min() > -2e-13 and np.median(excess) < 1e-10 and excess.max() < 2**-11
    assert (numerator[-3:-1].tolist(), denominator[-3:-1].tolist()) == ([1, 1], [1, 2])


@pytest.mark.parametrize(("formulation", "lowering"), COMPILE_MODES)
@pytest.mark.parametrize("seed", range(15))
def test_cp_sat_model_has_one_exact_solution_per_assignment(seed, formulation, lowering):
    task = generate_task(seed, variable_count=4, row_count=0)
    sat = compile_model(task, CompileOptions(formulation, lowering=lowering)).to_cp_sat()
    assert sat.lowering == lowering
    sat.model.clear_objective()
    sat.model.clear_hints()
    floor, ceiling = sat.log_range

    def check_solution(solution):
        variables = task.circuit.variables
        assignment = {
            x.name: v
            for x in variables
            for v in x.values
            if solution.value(sat.indicator(x.name, v))
        }
        expected = oracle.evaluate_circuit(task.circuit, assignment)
        actual = sat.log_objective(solution)
        assert expected - 1e-9 <= actual <= max(expected, floor) + sat.precision + 1e-9
        assert expected <= ceiling + 1e-9 and (expected == -math.inf) == (actual == -math.inf)

    assert check_all_solutions(sat.model, check_solution) == task.circuit.variables.sizes.prod()


@pytest.mark.parametrize("lowering", ["mccormick", "log-space"])
@pytest.mark.parametrize("seed", range(6))
def test_mathopt_objective_is_constrained_from_both_sides(seed, lowering):
    task = generate_task(seed, variable_count=3, row_count=0, include_edge_cases=False)
    mip = compile_model(task, CompileOptions(lowering=lowering)).to_mathopt()
    assignment = random.Random(seed).choice(
        list(oracle.enumerate_assignments(task.circuit.variables))
    )
    for name, value in assignment.items():
        mip.indicator(name, value).lower_bound = 1
    expected = oracle.evaluate_circuit(task.circuit, assignment)
    for mip.model.objective.is_maximize in (True, False):
        result = mathopt.solve(mip.model, mathopt.SolverType.GSCIP)
        assert expected - 1e-4 <= mip.log_objective(result) <= expected + mip.precision
        assert mip.decode(result).assignment == assignment


@pytest.mark.parametrize("lowering", ["auto", "mccormick", "log-space"])
@pytest.mark.parametrize("seed", range(20))
def test_decoded_status_and_bound_are_valid(seed, lowering):
    task = generate_task(seed, variable_count=4, helper_count=seed % 3, scale=10 ** (seed % 2 * 14))
    sat = compile_model(task, CompileOptions(lowering=lowering)).to_cp_sat()
    optimum = oracle.find_optimum(task)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", RangeWarning)
        result = sat.decode(solve_model(sat.model, use_safe_parameters=seed % 2 == 1))
    assert result.log_bound >= optimum - 1e-9
    assert (result.status == "infeasible") == (optimum == -math.inf)
    if result.status == "optimal":
        assert result.log_probability >= optimum - 1e-6
    if optimum >= sat.log_range[0]:
        assert result.log_probability >= optimum - sat.precision


@pytest.mark.parametrize(
    ("seed", "variable_count", "row_count", "digits"), [(5213, 5, 2, 10), (6007, 4, 1, 12)]
)
def test_rejects_proof_from_cp_sat_presolve_on_large_coefficients(
    seed, variable_count, row_count, digits
):
    task = generate_task(seed, variable_count, row_count, scale=10**digits)
    sat = compile_model(task, CompileOptions(lowering="log-space")).to_cp_sat()
    optimum = oracle.find_optimum(task)
    with pytest.warns(ProofWarning):
        assert sat.decode(solve_model(sat.model)).log_bound >= optimum - 1e-9
    result = sat.decode(solve_model(sat.model, use_safe_parameters=True), gap=sat.precision)
    assert result.status == "optimal" and result.log_bound >= optimum - 1e-9


def test_rejects_proof_on_large_coefficients_in_added_rows():
    probabilities = (0.3, 0.6, 0.8, 0.45, 0.1, 0.7, 0.35, 0.55)
    sat = (
        spnopt.Problem(build_factorised_circuit([[1 - p, p] for p in probabilities]))
        .compile()
        .to_cp_sat()
    )
    x = [sat.indicator(f"x{v}", 1) for v in range(8)]
    first = {1: 400000000000, 3: 299999999998, 4: 300000000003, 5: -100000000003, 6: -199999999998}
    second = {0: 199999999999, 1: 400000000003, 2: 100000000001}
    second |= {4: 99999999998, 5: -299999999997, 6: 200000000003}
    sat.model.add(sum(a * x[v] for v, a in first.items()) <= 300000000000)
    sat.model.add(sum(a * x[v] for v, a in second.items()) >= 4)
    with warnings.catch_warnings(action="ignore", category=ProofWarning):
        result = sat.decode(solve_model(sat.model))
    assert round(result.log_bound, 6) == -3.179136
    assert (result.status == "optimal") == (round(result.log_probability, 6) == -3.179136)
    result = sat.decode(solve_model(sat.model, use_safe_parameters=True))
    assert (result.status, round(result.log_probability, 6)) == ("optimal", -3.179136)


def add_wide_variable(model, a, b, magnitude):
    model.add(model.new_int_var(0, magnitude, "") >= a + b)


def add_element(model, a, b, magnitude):
    model.add_element(a, [0, magnitude], b)


CONSTRAINT_ADDERS = {
    "linear": lambda model, a, b, magnitude: model.add(magnitude * a + (magnitude + 1) * b >= 0),
    "enforced": lambda model, a, b, magnitude: model.add(magnitude * a - b >= -1).only_enforce_if(
        ~b
    ),
    "maximum": lambda model, a, b, magnitude: model.add_max_equality(
        magnitude + a, [magnitude + b, magnitude + a]
    ),
    "table": lambda model, a, b, magnitude: model.add_forbidden_assignments(
        [a, b], [(magnitude, 0)]
    ),
    "wide variable": add_wide_variable,
    "element": add_element,
}


@pytest.mark.parametrize("kind", CONSTRAINT_ADDERS)
@pytest.mark.parametrize(("magnitude", "status"), [(10**8, "optimal"), (10**12, "feasible")])
def test_checks_magnitude_of_every_added_constraint_type(figure1, kind, magnitude, status):
    sat = spnopt.Problem(figure1).compile().to_cp_sat()
    a, b = sat.indicator("A", 1), sat.indicator("B", 1)
    sat.model.add(a <= b)  # excludes the optimum, which the top of log_range would prove
    sat.model.add(a + b <= 10**15).with_name('coeffs: 10000000000000 " }')
    CONSTRAINT_ADDERS[kind](sat.model, a, b, magnitude)
    with warnings.catch_warnings(action="ignore", category=ProofWarning):
        assert sat.decode(solve_model(sat.model), gap=0.1).status == status


def test_rejects_proof_when_variables_are_fixed_to_hint(figure1):
    sat, solver = spnopt.Problem(figure1).compile().to_cp_sat(), cp_model.CpSolver()
    sat.model.clear_hints()
    sat.model.add_hint(sat.indicator("A", 0), 1)
    solver.parameters.fix_variables_to_their_hinted_value = True
    solver.solve(sat.model)
    with pytest.warns(ProofWarning, match="hint"):
        result = sat.decode(solver)
    assert result.status == "feasible" and result.log_bound >= math.log(0.4)


def test_rejects_mip_solution_that_violates_added_row_after_rounding(figure1):
    mip = spnopt.Problem(figure1).compile().to_mathopt()
    a, b = mip.indicator("A", 1), mip.indicator("B", 1)
    mip.model.add_linear_constraint(0.1 * a + 0.2 * b >= 0.3)
    result = mathopt.solve(mip.model, mathopt.SolverType.GSCIP)
    assert mip.decode(result).assignment == {"A": 1, "B": 1}
    mip.model.add_linear_constraint(1e11 * a <= 1e11 - 1000, name="cap")
    result.solutions[0].primal_solution.variable_values[a] = 1 - 1e-7
    with pytest.raises(ConstraintError, match="added constraint 'cap'"):
        mip.decode(result)


@pytest.mark.parametrize("call", ["problem.solve()", "sat.decode(solver)"])
def test_restores_sigint_handler_after_user_runs_cp_sat(call):
    program = f"""
import signal
from ortools.sat.python import cp_model
import spnopt
builder = spnopt.CircuitBuilder({{"a": 2}})
problem = spnopt.Problem(builder.build(builder.categorical("a", [1, 3])))
sat, solver = problem.compile().to_cp_sat(), cp_model.CpSolver()
solver.solve(sat.model)
{call}
try:
    signal.raise_signal(signal.SIGINT)
except KeyboardInterrupt:
    print("handled")
"""
    process = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (process.returncode, process.stdout) == (0, "handled\n")


def test_heuristic_solution_is_the_hint(figure1):
    hint = spnopt.Problem(figure1).compile().to_cp_sat().model.proto.solution_hint
    assert list(hint.values) == [0, 1, 1, 0]


def test_decodes_with_user_constraints_helpers_and_objective(figure1):
    constraints = oracle.generate_constraints(0, figure1.variables, row_count=0, helper_count=1)
    sat = compile_model(Task(figure1.simplified, constraints), CompileOptions()).to_cp_sat()
    result = sat.decode(solve_model(sat.model))
    assert (result.status, result.assignment) == ("optimal", {"A": 1, "B": 0})
    sat.model.add(sat.indicator("A", 1) + sat.helper("h0") == 0)
    sat.model.add(sat.helper("h0") == 0)
    result = sat.decode(solve_model(sat.model))
    assert (result.status, result.assignment["A"], result.helpers) == ("optimal", 0, {"h0": 0})
    sat.model.maximize(sat.indicator("B", 1))
    result = sat.decode(solve_model(sat.model))
    assert (result.status, result.objective, result.objective_bound) == ("optimal", 1, 1)
    with pytest.raises(QueryError, match="did you mean 'h0'"):
        sat.helper("h1")
    sat.model.add(sat.indicator("A", 1) == 1)
    solver = solve_model(sat.model)
    result = sat.decode(solver)
    assert (result.status, result.infeasibility) == ("infeasible", None)
    with pytest.raises(QueryError, match="no solution"):
        sat.log_objective(solver)


def test_timed_out_solver_decodes_as_unknown(figure1):
    sat, solver = spnopt.Problem(figure1).compile().to_cp_sat(), cp_model.CpSolver()
    solver.parameters.max_time_in_seconds = 0
    solver.solve(sat.model)
    result = sat.decode(solver)
    assert result.status == "unknown" and result.log_bound >= math.log(0.4)


def test_only_mccormick_warns_of_optimum_below_range():
    problem = spnopt.Problem(build_factorised_circuit([[1, 1e-5 * (k + 1)] for k in range(6)]))
    problem.add("x0 + x1 + x2 + x3 + x4 + x5 >= 4")
    optimum = problem.circuit.log_probability({f"x{k}": int(k > 1) for k in range(6)})
    sat, mip = problem.compile().to_cp_sat(), problem.compile().to_mathopt()
    assert sat.lowering == mip.lowering == "flow"
    assert sat.decode(solve_model(sat.model)).log_probability == pytest.approx(optimum)
    result = mathopt.solve(mip.model, mathopt.SolverType.GSCIP)
    assert mip.decode(result).log_probability == pytest.approx(optimum)
    mccormick = problem.compile(lowering="mccormick").to_cp_sat()
    with pytest.warns(RangeWarning, match="flow"):
        assert mccormick.decode(solve_model(mccormick.model)).status == "feasible"


@pytest.mark.parametrize("lowering", ["mccormick", "log-space"])
def test_empty_query_objective_is_evidence_probability(figure1, lowering):
    model = spnopt.Problem(figure1, [], {"A": 1}).compile(lowering=lowering)
    sat, mip = model.to_cp_sat(), model.to_mathopt()
    result = mathopt.solve(mip.model, mathopt.SolverType.GSCIP)
    for value in sat.log_objective(solve_model(sat.model)), mip.log_objective(result):
        assert value == pytest.approx(math.log(0.55))


def test_mathopt_rejects_coefficients_beyond_double_precision(figure1):
    arrays = (np.array(a) for a in ([0, 2], [0, 2], [2**55 + 1, 2**55], [0], [2**55]))
    constraints = LinearConstraints(*arrays, figure1.variables, (), np.array([0]))
    task = Task(figure1.simplified, constraints)
    with pytest.raises(ConstraintError, match="use CP-SAT"):
        compile_model(task, CompileOptions()).to_mathopt()
