"""A problem's objective and probability limits in the exports, compared with enumeration."""

import math
import warnings

import pytest
from ortools.math_opt.python import mathopt
from ortools.sat import cp_model_pb2
from ortools.sat.python import cp_model

import spnopt
from spnopt.errors import ConstraintError, QueryError
from spnopt.export.decoding import ProofWarning
from spnopt.solving.ortools.sat_trust import has_trusted_magnitudes
from tests.export.objectives import FORMS, ObjectiveCase, create_case
from tests.export.test_files import read_model
from tests.solving.ortools.cases import build_factorised_circuit, solve_model

SEEDS = range(2)
MIP_SOLVERS = (mathopt.SolverType.GSCIP, mathopt.SolverType.HIGHS)


def solve_mip(mip, solver=mathopt.SolverType.GSCIP):
    parameters = mathopt.SolveParameters(relative_gap_tolerance=0)
    return mathopt.solve(mip.model, solver, params=parameters)


def check_reported_value(case, encoded, value):
    """`value` is an outside solver's optimum, or None. Limits are exact only up to a margin."""
    error = 1.2 * encoded.precision + 3e-4
    is_in_range = encoded.is_logarithmic or case.find_optimum() == -math.inf
    maximum = case.find_optimum(-1e-5) + abs(case.weight) * error + 3e-4
    minimum = case.find_optimum(2 * error) - abs(case.weight) * error - 3e-4
    value = -math.inf if value is None else case.sign * value
    assert value >= minimum
    if is_in_range or min(v["log"] for v in case.points) > encoded.log_floor:
        assert value <= maximum


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("seed", SEEDS)
def test_every_solve_is_exact(seed, form):
    case, model = create_case(seed, form)
    replaced = model.replace_diagram("x0", model.diagrams["x0"] * 1)
    for solvable in (model, replaced)[seed % 2], model.to_cp_sat(), model.to_mathopt():
        case.check_result(solvable.solve())


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("seed", SEEDS)
def test_cp_sat_reports_the_objective_and_meets_the_limits(seed, form):
    case, model = create_case(seed, form)
    sat = model.to_cp_sat()
    solver = solve_model(sat.model)
    has_solution = bool(len(solver.response_proto.solution))
    value = solver.objective_value if has_solution else None
    if has_solution and case.problem.objective is None:
        value = sat.log_objective(solver)
    check_reported_value(case, sat._objective, value)
    with warnings.catch_warnings(action="error" if sat.lowering != "mccormick" else "ignore"):
        result = sat.decode(solver)
    case.check_result(result, is_proven=False)
    if sat.lowering != "mccormick":
        assert (result.assignment is not None) == has_solution
    if not case.slacks:
        assert sat.decode(solver, gap=3 * sat.precision + 1e-3).status == "optimal"


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("seed", SEEDS)
def test_mip_solvers_report_the_objective(seed, form, tmp_path):
    case, model = create_case(seed, form)
    mip = model.to_mathopt()
    answer = solve_mip(mip, MIP_SOLVERS[seed % 2])
    has_solution = answer.has_primal_feasible_solution()
    check_reported_value(case, model.objective, answer.objective_value() if has_solution else None)
    with warnings.catch_warnings(action="ignore"):
        case.check_result(mip.decode(answer), is_proven=False)
    for suffix in ".lp", ".mps":
        encoded = model.write(tmp_path / f"model{suffix}")
        highs, _ = read_model(tmp_path / f"model{suffix}")
        highs.run()
        value = highs.getObjectiveValue() if highs.getSolution().value_valid else None
        check_reported_value(case, encoded, value)


@pytest.mark.parametrize("name", ["model.pb", "model.pb.txt"])
def test_cp_sat_file_has_the_objective_and_the_limit(name, figure1, tmp_path):
    problem = spnopt.Problem(figure1)
    problem.add("log_probability() >= -1.5")
    problem.minimize("7 + 0.5 * A - B - 0.1 * log_probability()")
    problem.compile().write(tmp_path / name)
    data, model = (tmp_path / name).read_bytes(), cp_model.CpModel()
    is_text = name.endswith("txt")
    text = data.decode() if is_text else str(cp_model_pb2.CpModelProto.FromString(data))
    assert model.proto.parse_text_format(text)
    solver = solve_model(model)
    assert solver.objective_value == pytest.approx(7 - 0.1 * math.log(0.3), abs=1e-4)
    offset, _, variable, _, divisor = model.name.split(" = ")[1].split()
    root = solver.response_proto.solution[int(variable.removeprefix("variables[")[:-1])]
    assert float(offset) + root / float(divisor) == pytest.approx(math.log(0.3), abs=1e-3)


@pytest.mark.parametrize("form", FORMS)
def test_cp_sat_numbers_are_in_the_trusted_range(form):
    proto = create_case(1, form)[1].to_cp_sat().model.proto
    parts = [x for x in proto.constraints if x.name and len(x.linear.vars) > 1]
    assert has_trusted_magnitudes(proto, [*parts, proto.objective])


@pytest.mark.parametrize("export", ["to_cp_sat", "to_mathopt"])
@pytest.mark.parametrize("lowering", ["flow", "log-space", "mccormick"])
def test_solve_follows_edits_of_the_limit_and_the_objective(figure1, lowering, export):
    problem = spnopt.Problem(figure1)  # P(A, B) is 0.4 at (1, 0), 0.3 at (0, 0), and else 0.15
    problem.add(f"log_probability() >= {math.log(0.4)}")
    problem.minimize("2 * A - B")
    exported, is_sat = getattr(problem.compile(lowering=lowering), export)(), export == "to_cp_sat"
    assert exported.solve().assignment == {"A": 1, "B": 0}
    if is_sat:
        constraints = exported.model.proto.constraints
        limit = next(constraint for constraint in constraints if constraint.name == "_limit0")
        limit.linear.domain[0] = exported._objective.compute_threshold(math.log(0.2))
    else:
        limit = exported.model.get_linear_constraint(0)
        limit.lower_bound += -limit.lower_bound / 2 if lowering == "mccormick" else math.log(0.5)
    assert exported.solve().assignment == {"A": 0, "B": 0}
    limit.clear_linear() if is_sat else exported.model.delete_linear_constraint(limit)
    answer = solve_model(exported.model) if is_sat else solve_mip(exported)
    for result in exported.solve(), exported.decode(answer):
        assert (result.status, result.objective) == ("optimal", -1)
    exported.model.maximize(3 * exported.indicator("A", 1) + exported.indicator("B", 1))
    assert (exported.solve().objective, exported.decode(answer).objective) == (4, 1)
    assert exported.decode(answer).status == "feasible"


@pytest.mark.parametrize("form", ["cost above a threshold", "upper limit", "McCormick"])
@pytest.mark.parametrize("is_helper_relaxed", [False, True])
def test_limits_are_exact_beside_continuous_variables(form, is_helper_relaxed):
    case, model = create_case(1, form)
    mip = model.to_mathopt()
    mip.model.add_linear_constraint(mip.model.add_variable(lb=0, ub=1) >= mip.indicator("x2", 1))
    if is_helper_relaxed:
        mip.helper("h").integer = False
        mip.model.add_linear_constraint(mip.helper("h") == mip.model.add_integer_variable())
    result = mip.solve()
    case.check_result(result, is_proven=False)
    assert "scip" in result.route
    assert case.sign * result.objective == pytest.approx(case.find_optimum())


@pytest.mark.parametrize("export", ["to_cp_sat", "to_mathopt"])
@pytest.mark.parametrize("seed", range(4))
def test_added_threshold_and_cost_need_only_the_search(seed, export):
    case = ObjectiveCase(seed)
    exported, rng = getattr(case.problem.compile(), export)(), case.rng
    threshold = rng.choice(case.points)["log"]
    costs = {x: rng.choice([rng.uniform(-3, 3), 0.1, 7]) for x in case.circuit.variables.names}
    exported.model.minimize(sum(a * exported.indicator(x, 1) for x, a in costs.items()))
    if export == "to_cp_sat":
        exported.model.add(exported.at_least(threshold))
    else:
        exported.model.add_linear_constraint(0.5 * exported.log_probability >= threshold / 2)
    case.sign, case.slacks = -1, [lambda v: v["log"] - threshold]
    case.evaluate_objective = lambda v: -sum(a for x, a in costs.items() if v[x] == 1)
    result = exported.solve()
    case.check_result(result)
    assert result.route == ("search",)


def create_inexact_problem():
    """Return a problem whose flow has an error, with all but one variable fixed."""
    builder = spnopt.CircuitBuilder({f"x{k}": 2 for k in range(12)})
    leaves = ([builder.categorical(f"x{k}", [p, 1 - p]) for k in range(12)] for p in (0.5, 0.53))
    builder.sum(list(map(builder.product, leaves)), [0.3, 0.7])
    problem = spnopt.Problem(builder.build())
    problem.add([f"x{k} = {k % 2}" for k in range(1, 12)])
    return problem


@pytest.mark.parametrize("direction", [1, -1])
def test_limit_excludes_an_assignment_within_the_error(direction):
    problem = create_inexact_problem()
    problem.add("x0 = 0")
    excess = direction * (problem.log_probability - problem.solve().log_probability)
    problem.add(excess >= 2e-5)
    model = problem.compile(lowering="log-space")
    assert not solve_mip(model.to_mathopt()).has_primal_feasible_solution()
    assert solve_model(model.to_cp_sat().model).response_proto.status == cp_model.INFEASIBLE


def test_decoded_bound_includes_the_flows_error():
    problem = create_inexact_problem()
    problem.maximize("10 * log_probability() + x0")
    sat = problem.compile().to_cp_sat()
    solver = solve_model(sat.model)
    result = sat.decode(solver)
    assert result.status == "feasible"
    assert result.objective_bound >= solver.best_objective_bound + 10 * sat.precision - 1e-9


def test_decode_rejects_a_solution_beyond_a_limit(figure1):
    problem = spnopt.Problem(figure1)
    problem.add(f"log_probability() >= {math.log(0.3) + 1e-8}")
    problem.minimize("A")
    mip = problem.compile().to_mathopt()
    with pytest.warns(ProofWarning, match="violates constraint '_r0'"):
        result = mip.decode(solve_mip(mip))
    assert (result.status, result.objective, result.objective_bound) == ("unknown", None, 0)
    sat = spnopt.Problem(figure1).compile(lowering="log-space").to_cp_sat()
    sat.model.minimize(sat.indicator("A", 1))
    solver = solve_model(sat.model)
    sat.model.add(sat.at_least(math.log(0.35))).with_name("late")
    with pytest.warns(ProofWarning, match="violates constraint 'late'"):
        assert sat.decode(solver).assignment is None


def test_decode_rejects_a_float_row_that_holds_only_within_the_tolerance(figure1):
    mip = spnopt.Problem(figure1).compile().to_mathopt()
    a, b = mip.indicator("A", 1), mip.indicator("B", 0)
    mip.model.add_linear_constraint(0.1 * a + 0.2 * b <= 0.3 - 1e-12, name="budget")
    with pytest.raises(ConstraintError, match="'budget'"):
        mip.decode(solve_mip(mip))


@pytest.mark.parametrize("lowering", ["flow", "log-space", "mccormick"])
def test_cost_does_not_select_probability_zero(lowering):
    problem = spnopt.Problem(build_factorised_circuit([[0, 1, 1], [1, 1]]))
    problem.minimize("x0 + x1")
    sat = problem.compile(lowering=lowering).to_cp_sat()
    result = sat.decode(solve_model(sat.model))
    assert (result.status, result.objective) == ("optimal", 1)


@pytest.mark.parametrize(
    ("objective", "expected"),
    [
        ("3", 3),
        ("1e90 * A + 1e80", 1e90 + 1e80),
        ("1e-300 * A + 5", 5),
        ("1e12 * A + B", 1e12 + 1),
        ("1e-90 * log_probability() + B", 1),
    ],
)
def test_cp_sat_takes_extreme_objectives(figure1, objective, expected):
    problem = spnopt.Problem(figure1)
    problem.add(["log_probability() >= -1e90", "log_probability() + 1e20 * A >= -1e30"])
    problem.maximize(objective)
    sat = problem.compile().to_cp_sat()
    assert solve_model(sat.model).objective_value == pytest.approx(expected, rel=1e-13, abs=1e-4)
    assert sat.solve().objective == pytest.approx(expected, rel=1e-13)
    with pytest.raises(ConstraintError, match="rescale it, or use CP-SAT"):
        problem.compile().to_mathopt()


@pytest.mark.parametrize(
    ("statement", "is_downward"),
    [
        ("minimize log_probability()", True),
        ("log_probability() <= -1", True),
        ("A = 1 -> log_probability() >= -1", False),
        ("A = 1 <-> log_probability() >= -1", True),
        ("maximize log_probability() - A", False),
        ("log_probability() + A >= -1", False),
    ],
)
def test_lowering_is_selected_or_rejected(figure1, statement, is_downward):
    problem = spnopt.Problem(figure1)
    problem.add(statement)
    assert problem.compile().lowering == ("log-space" if is_downward else "flow")
    if is_downward:
        with pytest.raises(QueryError, match=r"down.*lowering='log-space'"):
            problem.compile(lowering="flow")
    for name, value in ("formulation", "paper"), ("lowering", "mccormick"):
        with pytest.raises(QueryError, match=f"{name}='{value}' is linear in the probability"):
            problem.compile(**{name: value})


@pytest.mark.parametrize("formulation", ["default", "paper"])
def test_limit_rows_have_their_constraint_as_origin(figure1, formulation):
    problem = spnopt.Problem(figure1)
    problem.add(["A + B <= 1", "-2 * log_probability() <= 3", "A >= B", "minimize A - 0.5"])
    model = problem.compile(formulation)
    assert [model.get_origin(row).constraint for row in range(4)] == [0, 1, 2, None]
    assert model.get_origin("_r1").description == "a limit on the probability"
    if formulation == "default":
        assert model.trace(1).row == "_log_probability >= -1.5"
    assert repr(model).endswith("; minimize A_1 - 0.5; log_probability() >= -1.5>")
    for solvable in model.to_cp_sat(), model.to_mathopt():
        assert solvable.solve().assignment == {"A": 0, "B": 0}
