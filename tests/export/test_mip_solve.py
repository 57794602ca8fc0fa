"""`MipModel.solve`, compared with enumeration."""

import math
from fractions import Fraction

import pytest

import spnopt
from spnopt.errors import ConstraintError
from tests.export.extensions import DOMAINS, LOWERINGS, Case


def create_case(seed, lowering):
    case = Case(seed, lowering, "to_mathopt")
    for name, domain in DOMAINS.items():
        bounds = {"lb": domain[0] - 0.5 * (name == "u"), "ub": domain[-1]}
        case.terms[name] = case.model.add_integer_variable(**bounds, name=name)
    return case


def draw_row(case):
    expression, evaluate = case.draw_sum((-0.5, 0.25, 1, 2, -3))
    lower, upper = case.rng.choice([(-math.inf, 0.5), (1, math.inf), (-1, 1.25), (1, 1)])
    return {"expr": expression, "lb": lower, "ub": upper}, lambda v: lower <= evaluate(v) <= upper


def add_row(case):
    row, holds = draw_row(case)
    case.model.add_linear_constraint(**row)
    return holds


def add_decimal_row(case):
    case.model.add_linear_constraint(0.1 * case.terms["x2"] + 0.2 * case.terms["x3"] == 0.3)
    return lambda v: v["x2"] + 2 * v["x3"] == 3


def add_indicator_constraint(case):
    (row, holds), value = draw_row(case), case.rng.randrange(2)
    row = {f"implied_{name}": field for name, field in row.items()}
    indicator = case.open.indicator("x2", 1)
    case.model.add_indicator_constraint(indicator=indicator, activate_on_zero=not value, **row)
    return lambda v: (v["x2"] == 1) != value or holds(v)


def edit_bounds(case):
    value = case.rng.randrange(2)
    case.open.indicator("x3", value).lower_bound = case.terms["h"].lower_bound = 1
    return lambda v: v["x3"] == value and v["h"] == 1


def edit_side_constraint(case):
    row = case.model.get_linear_constraint(0)
    for term in list(row.terms()):
        row.set_coefficient(term.variable, 0)
    row.set_coefficient(case.terms["u"], 1)
    row.set_coefficient(case.open.indicator("x0", 0), 2)
    row.lower_bound, row.upper_bound = 3, 3
    case.side_predicate = lambda v: v["u"] + 2 * (v["x0"] == 0) == 3
    return lambda v: True


def delete_side_constraint(case):
    case.model.delete_linear_constraint(case.model.get_linear_constraint(0))
    case.side_predicate = lambda v: True
    return lambda v: True


def add_continuous_variable(case):
    (expression, evaluate), slack = case.draw_sum(), case.model.add_variable(lb=0)
    case.model.add_linear_constraint(expression == 2 * slack)
    case.model.add_linear_constraint(slack <= 1.25)
    return lambda v: 0 <= evaluate(v) <= 2


def add_quadratic_row(case):
    case.model.add_quadratic_constraint(case.terms["x2"] * case.terms["u"] <= -1)
    return lambda v: v["x2"] * v["u"] <= -1


def add_float_row(case):
    weights = {"x1": 1e-3 / 7, "x2": 1e4 / 3, "u": -1e3 / 9}
    case.model.add_linear_constraint(sum(a * case.terms[x] for x, a in weights.items()) <= 3200)
    return lambda v: sum(Fraction(repr(a)) * v[x] for x, a in weights.items()) <= 3200


SUPPORTED = [add_row, add_decimal_row, add_indicator_constraint, edit_bounds]
SUPPORTED += [edit_side_constraint, delete_side_constraint, add_float_row]


@pytest.mark.parametrize("add", SUPPORTED)
@pytest.mark.parametrize("seed", range(9))
def test_search_solves_supported_constraints(seed, add):
    case = create_case(seed + 100 * SUPPORTED.index(add), LOWERINGS[seed % 3])
    case.predicates += [add(case), add_row(case)]
    if seed % 3 < 2 and seed > 3:
        case.set_objective(case.rng.choice([0.5, 3]), has_terms=True, sign=(-1) ** seed)
    before, result = case.model.export_model(), case.open.solve("search")
    case.check_result(result)
    assert result.route == ("search",) and case.model.export_model() == before


@pytest.mark.parametrize("add", [add_continuous_variable, add_quadratic_row])
@pytest.mark.parametrize("seed", range(6))
def test_scip_solutions_are_checked(seed, add):
    case = create_case(seed, LOWERINGS[seed % 3])
    case.predicates.append(add(case))
    before, result = case.model.export_model(), case.open.solve("search")
    case.check_result(result, is_proven=False)
    assert result.route == ("search", "scip") or result.status == "infeasible"
    assert case.model.export_model() == before


@pytest.mark.parametrize("weight", [1, 0, -0.5])
@pytest.mark.parametrize("seed", range(12))
def test_rows_apply_to_exact_log_probability(seed, weight):
    case = create_case(seed, LOWERINGS[seed // 2 % 2])
    threshold, root, slope = case.draw_threshold(), case.open.log_probability, seed % 3 / 4
    sign = case.rng.choice([1, -1])
    if slope:
        case.model.add_linear_constraint(sign * (root + slope * case.terms["u"] - threshold) >= 0)
    else:
        setattr(root, "lower_bound" if sign > 0 else "upper_bound", threshold)
    case.predicates.append(
        lambda v: v["log"] > -math.inf and sign * (v["log"] + slope * v["u"] - threshold) >= -1e-9
    )
    case.set_objective(weight, has_terms=seed % 4 > 0, sign=1)
    case.check_result(case.open.solve())


def test_scip_result_is_optimal_only_at_search_bound(figure1):
    mip = spnopt.Problem(figure1).compile().to_mathopt()
    a, level = mip.indicator("A", 1), mip.model.add_variable(lb=0, ub=2, name="level")
    mip.model.add_linear_constraint(level == 0.5 * a)
    result = mip.solve()
    assert (result.status, result.helpers) == ("optimal", {"level": 0.5})
    mip.model.maximize(mip.log_probability - level * level * 8)
    result = mip.solve()
    assert (result.status, result.assignment) == ("feasible", {"A": 0, "B": 0})
    assert result.objective == pytest.approx(math.log(0.3))
    assert result.objective_bound >= math.log(0.4) - 1e-9
    mip.model.add_quadratic_constraint(level * level >= 3)
    assert mip.solve().status == "unknown"


def test_relaxed_helper_is_continuous(figure1):
    problem = spnopt.Problem(figure1)
    problem.int_var("h", 0, 1)
    problem.add("2 * h = A")
    mip = problem.compile().to_mathopt()
    assert mip.solve().assignment["A"] == 0
    mip.helper("h").integer = False
    assert mip.solve().helpers == {"h": 0.5}


EDITS = {
    "variable '_": lambda m, x, row: setattr(x, "upper_bound", 0.25),
    "variable '_.*deleted": lambda m, x, row: m.delete_variable(x),
    "constraint '_r.*changed": lambda m, x, row: setattr(row, "lower_bound", -7),
    "constraint '_r.*deleted": lambda m, x, row: m.delete_linear_constraint(row),
    "constraint '_r": lambda m, x, row: row.set_coefficient(m.add_variable(), 1),
    "constraint 'mine' uses": lambda m, x, row: m.add_linear_constraint(x <= 1, name="mine"),
    "the objective uses": lambda m, x, row: m.maximize(x),
    "auxiliary objectives": lambda m, x, row: m.add_maximization_objective(x, priority=1),
    "indicator 'A_0'": lambda m, x, row: setattr(m.get_variable(0), "integer", False),
    "NaN": lambda m, x, row: m.add_linear_constraint(math.nan * m.get_variable(0) <= 1),
}


@pytest.mark.parametrize("message", EDITS)
def test_rejects_edit_of_encoding(figure1, message):
    mip = spnopt.Problem(figure1).compile().to_mathopt()
    EDITS[message](mip.model, mip.model.get_variable(5), mip.model.get_linear_constraint(3))
    with pytest.raises(ConstraintError, match=message):
        mip.solve()
