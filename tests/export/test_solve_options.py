"""Limits, errors and results of `solve` on compiled and open models."""

import json
import math

import pytest
from ortools.math_opt.python import mathopt

import spnopt
from spnopt.errors import ConstraintError, QueryError
from spnopt.solving.extended import decomposition, sat_fallback
from tests import oracle
from tests.solving.ortools.cases import build_factorised_circuit, solve_model


@pytest.fixture
def sat(figure1):
    return spnopt.Problem(figure1).compile().to_cp_sat()


def require_maximum(sat):
    sat.model.add_max_equality(1, [sat.indicator("A", 0), sat.indicator("B", 1)])


@pytest.mark.parametrize("seed", range(5))
def test_every_solve_equals_problem_solve(seed):
    problem = spnopt.Problem(oracle.generate_circuit(seed, 5, 3, False), ["x0", "x1"], {"x2": 0})
    problem.add("x0 != x1")
    model, expected = problem.compile(), problem.solve()
    problem.add("x0 = x1")
    for result in model.solve(), model.to_cp_sat().solve(), model.to_mathopt().solve():
        assert (result.status, result.route) == ("optimal", ("search",)) and result.seconds > 0
        assert result.objective == result.log_probability == expected.log_probability
        assert result.objective_bound == result.log_bound
    assert (
        model.solve("cp-sat").route[0] == model.to_cp_sat().solve("cp-sat").route[0] == "presolve"
    )


def test_replaced_diagram_is_not_normalised(figure1):
    model = spnopt.Problem(figure1).compile()
    doubled = model.replace_diagram("A", model.diagrams["A"] * 2)
    for result in doubled.solve(), doubled.to_cp_sat().solve():
        assert result.log_probability == pytest.approx(math.log(0.8))


def test_returns_added_variables_and_objective(sat):
    cost, reports = sat.model.new_int_var(0, 9, ""), []
    sat.model.add(cost == 7 * sat.indicator("A", 1) + 2)
    sat.model.minimize(cost - sat.log_probability)
    result = sat.solve(progress=lambda *report: reports.append(report))
    assert (sat.get_value(result, cost), result.helpers) == (2, {})
    fields = json.loads(json.dumps(result.to_dict()))
    assert fields["objective"] == pytest.approx(2 - math.log(0.3))
    assert reports[-1] == pytest.approx((result.objective, result.objective_bound))
    with pytest.raises(QueryError, match="no value for late"):
        sat.get_value(result, sat.model.new_bool_var("late"))


def test_expired_time_limit_keeps_true_bound(sat):
    require_maximum(sat)
    result = sat.solve(time_limit=0)
    assert result.status == "unknown" and result.log_bound >= math.log(0.3)


def create_counting_model(count):
    """Half of the variables must be 1, which no small core explains."""
    circuit = build_factorised_circuit([[3, 1 + k / 99] for k in range(count)])
    sat = spnopt.Problem(circuit).compile().to_cp_sat()
    sat.model.add_max_equality(
        count // 2, [sum(sat.indicator(f"x{k}", 1) for k in range(count)), 0]
    )
    return sat


def test_stalled_no_goods_switch_to_circuit_encoding(monkeypatch):
    calls, add_log_space = [], sat_fallback.add_log_space
    monkeypatch.setattr(
        sat_fallback, "add_log_space", lambda *x: calls.append(x) or add_log_space(*x)
    )
    result = create_counting_model(12).solve()
    assert result.status == "optimal" and calls
    assert result.assignment == {f"x{k}": int(k >= 6) for k in range(12)}


def test_conflict_on_helper_excludes_every_assignment_with_its_value(monkeypatch):
    monkeypatch.delattr(sat_fallback, "add_log_space")
    circuit = build_factorised_circuit([[3, 1 + k / 99] for k in range(24)])
    sat = spnopt.Problem(circuit).compile().to_cp_sat()
    total = sat.model.new_int_var(0, 24, "total")
    sat.model.add(total == sum(sat.indicator(f"x{k}", 1) for k in range(24)))
    sat.model.add_modulo_equality(12, total, 13)
    result = sat.solve()
    assert result.status == "optimal"
    assert result.assignment == {f"x{k}": int(k >= 12) for k in range(24)}


def test_time_limit_ends_no_good_loop(monkeypatch):
    monkeypatch.setattr(decomposition, "_FIRST_ROUND_COUNT", 10**9)
    result = create_counting_model(24).solve(time_limit=1)
    assert result.status == "feasible" and sum(result.assignment.values()) == 12


def test_interrupt_returns_incumbent(monkeypatch):
    def raise_interrupt(*arguments):
        raise KeyboardInterrupt

    monkeypatch.setattr(sat_fallback, "add_log_space", raise_interrupt)
    result = create_counting_model(24).solve()
    assert (result.status, result.interrupted) == ("feasible", True)


def test_core_excludes_many_assignments_at_once(monkeypatch):
    monkeypatch.delattr(sat_fallback, "add_log_space")
    sat = spnopt.Problem(build_factorised_circuit([[99, 1]] * 2 + [[5, 4]] * 20))
    sat = sat.compile().to_cp_sat()
    sat.model.add_min_equality(1, [sat.indicator("x0", 1), sat.indicator("x1", 1)])
    result = sat.solve()
    assert result.status == "optimal" and sum(result.assignment.values()) == 2


@pytest.mark.parametrize("is_residual", [False, True])
def test_reports_zero_probability(is_residual):
    sat = spnopt.Problem(build_factorised_circuit([[1, 0], [1, 1]])).compile().to_cp_sat()
    x = sat.indicator("x0", 1)
    sat.model.add_min_equality(1, [x, 1]) if is_residual else sat.model.add(x == 1)
    assert sat.solve().infeasibility == "zero-probability"
    assert sat.decode(solve_model(sat.model)).infeasibility is None


EDITS = {
    "variable 5 belongs": lambda m, x: m.proto.variables[5].domain.extend([2**40, 2**40]),
    "constraint 0 belongs": lambda m, x: m.proto.constraints[0].clear_exactly_one(),
    "constraint 3 belongs": lambda m, x: m.proto.constraints[3].enforcement_literal.append(0),
    "constraint 'mine' .linear. uses variable 5": lambda m, x: m.add(x <= 1).with_name("mine"),
    "lin_max. uses variable 5": lambda m, x: m.add_max_equality(1, [x, 0]),
    "the objective uses variable 5": lambda m, x: m.maximize(x),
    "the model is invalid": lambda m, x: m.new_int_var(1, 0, ""),
}


@pytest.mark.parametrize("message", EDITS)
def test_rejects_edit_of_encoding(sat, message):
    sat.model.proto.variables[6].name = "renamed"
    assert sat.solve().status == "optimal"
    EDITS[message](sat.model, sat.model.get_int_var_from_proto_index(5))
    with pytest.raises(ConstraintError, match=message):
        sat.solve()


def test_rejects_invalid_options(figure1, sat):
    for options in {"gap": 0}, {"solver": "serch"}, {"time_limit": -1}:
        with pytest.raises(QueryError, match=next(iter(options))):
            sat.solve(**options)
    with pytest.raises(QueryError, match="nan"):
        sat.at_least(math.nan)
    mccormick = spnopt.Problem(figure1).compile(lowering="mccormick")
    for model in mccormick.to_cp_sat(), mccormick.to_mathopt():
        with pytest.raises(QueryError, match='lowering="flow"'):
            _ = model.log_probability


@pytest.mark.parametrize("lowering", ["flow", "log-space"])
def test_outside_solver_respects_threshold(figure1, lowering):
    sat = spnopt.Problem(figure1).compile(lowering=lowering).to_cp_sat()
    sat.model.add(sat.at_least(math.log(0.2)))
    sat.model.minimize(sat.indicator("A", 1) + sat.indicator("B", 0))
    assert sat.decode(solve_model(sat.model)).assignment == {"A": 0, "B": 0}
    sat.model.add(sat.at_least(math.log(0.4)))
    assert sat.decode(solve_model(sat.model)).status != "infeasible"
    assert sat.solve().assignment == {"A": 1, "B": 0}


@pytest.mark.parametrize("lowering", ["flow", "log-space"])
def test_decode_rejects_downward_use_of_flow(figure1, lowering):
    model = spnopt.Problem(figure1).compile(lowering=lowering)
    sat, mip = model.to_cp_sat(), model.to_mathopt()
    sat.model.minimize(sat.log_probability)
    mip.model.add_linear_constraint(mip.log_probability <= math.log(0.2))
    answers = solve_model(sat.model), mathopt.solve(mip.model, mathopt.SolverType.GSCIP)
    for open_model, answer in zip((sat, mip), answers, strict=True):
        assert open_model.solve().log_probability == pytest.approx(math.log(0.15))
        if lowering == "flow":
            with pytest.raises(QueryError, match=r'lowering="log-space", or call solve\(\)'):
                open_model.decode(answer)
        else:
            assert open_model.decode(answer).log_probability == pytest.approx(math.log(0.15))
