import itertools
import math

import pytest

import spnopt
from spnopt.solving import portfolio, registry
from spnopt.solving.extended import thresholds
from tests.constraints.enumeration import create_problem
from tests.solving.objective_cases import FORMS, SEARCH_FORMS, generate_case


@pytest.mark.parametrize("form", SEARCH_FORMS)
@pytest.mark.parametrize("solver", registry.EXACT)
def test_optimum_matches_enumeration(solver, form, solver_reports):
    is_search, routes = solver in ("auto", "search"), set()
    for seed in range(12 if is_search else 3):
        case = generate_case(seed + 12 * (solver == "auto"), form)
        case.check_result(result := case.problem.solve(solver, threads=1))
        routes.update(result.route)
    # Under a cost alone, CP-SAT's first solution answers each probe before a MIP solver starts.
    reports = solver_reports["cp-sat" if form == "cost" else solver]
    assert routes == {"search"} if is_search else reports and "search" not in routes


@pytest.mark.parametrize("form", ["pushed down", "conditional"])
def test_other_forms_are_routed_to_cp_sat(form):
    cases = [generate_case(seed, form) for seed in range(6)]
    for case in cases:
        case.check_result(result := case.problem.solve(threads=1))
        assert "cp-sat" in result.route


@pytest.mark.parametrize("form", FORMS)
def test_top_matches_enumeration(form):
    for seed, distance in ((1, 1), (2, 2)):
        case = generate_case(seed, form)
        results, remaining = case.problem.top(4, distance, threads=1), case.points
        for result in results:
            case.check_result(result, remaining)
            chosen = result.assignment.items()
            remaining = [p for p in remaining if sum(p[2][x] != v for x, v in chosen) >= distance]
        assert len(results) == 4 or not remaining


def test_stopped_top_reports_bound_of_objective(figure1):
    problem = spnopt.Problem(figure1)
    problem.minimize("A + B + 5")
    last = problem.top(2, time_limit=0)[-1]
    assert (last.status, last.objective) == ("unknown", None)
    assert last.objective_bound <= 5


def test_limit_accepts_tie_unless_strict(figure1):
    problem = spnopt.Problem(figure1)
    first, second = problem.top(2)
    problem.add(problem.log_probability >= first.log_probability, "limit")
    assert problem.solve().assignment == first.assignment
    problem.add(problem.log_probability > first.log_probability)
    assert problem.solve().infeasibility == "constraints"
    problem.remove(problem.constraints)
    problem.add(problem.log_probability < first.log_probability)
    assert problem.solve().assignment == second.assignment


@pytest.mark.parametrize("solver", ["search", "cp-sat"])
def test_limit_separates_points_closer_than_gap(solver):
    builder = spnopt.CircuitBuilder({"a": 3})
    builder.categorical("a", [1 - 1e-7, 1, 1 - 2e-7])
    problem = spnopt.Problem(builder.build())
    problem.add(problem.log_probability >= problem.circuit.log_probability({"a": 1}))
    problem.minimize("a")
    assert problem.solve(solver).assignment == {"a": 1}


def test_cost_alone_excludes_probability_zero():
    builder = spnopt.CircuitBuilder({"a": 3})
    builder.categorical("a", [0, 1e-200, 1])
    problem = spnopt.Problem(builder.build())
    problem.minimize("a")
    assert problem.solve().assignment == {"a": 1}
    problem.add("a = 0")
    assert problem.solve().infeasibility == "zero-probability"


def test_pigeonhole_under_limit_is_refuted_by_cp_sat(monkeypatch):
    monkeypatch.setattr(portfolio, "_FIRST_SLICE_SECONDS", 0.05)
    problem = create_problem({f"x{v}": range(12) for v in range(13)})
    pairs = itertools.combinations(problem.query, 2)
    problem.add([f"{a} != {b}" for a, b in pairs] + ["log_probability() >= -500", "minimize x0"])
    result = problem.solve(time_limit=60)
    assert result.status == "infeasible" and "cp-sat" in result.route


@pytest.mark.parametrize("change_count", range(13))
def test_bisection_finds_every_reward(change_count):
    builder = spnopt.CircuitBuilder({f"x{v}": 2 for v in range(12)})
    builder.product([builder.categorical(f"x{v}", [2, 1]) for v in range(12)])
    problem = spnopt.Problem(builder.build())
    problem.add(problem.log_probability >= 12 * math.log(2 / 3) - change_count * math.log(2))
    problem.maximize(spnopt.total(problem.query))
    result = problem.solve()
    assert (result.objective, result.objective_bound) == (change_count, change_count)


def test_timed_out_probes_keep_answer_exact(monkeypatch):
    probe, timeouts = thresholds._ThresholdSearch._probe_reward, []

    def probe_or_time_out(search, minimum, time_share):
        return probe(search, minimum, 1) if time_share == 1 else timeouts.append(minimum)

    monkeypatch.setattr(thresholds._ThresholdSearch, "_probe_reward", probe_or_time_out)
    for seed in range(8):
        case = generate_case(seed, "threshold")
        case.check_result(case.problem.solve("search"))
    assert timeouts


@pytest.mark.parametrize("form", SEARCH_FORMS)
def test_interrupted_solve_has_valid_bound(form, monkeypatch):
    run_solver, calls = registry._run_solver, []

    def run_then_interrupt(*arguments):
        calls.append(run_solver(*arguments))
        if len(calls) == limit:
            raise KeyboardInterrupt

    monkeypatch.setattr(registry, "_run_solver", run_then_interrupt)
    for limit in (1, 2, 3):
        calls.clear()
        result = (case := generate_case(1, form)).problem.solve("search")
        assert result.interrupted == (len(calls) == limit)
        assert case.sign * result.objective_bound >= case.points[0][0] - 1e-8


def test_progress_is_in_units_of_objective(figure1):
    problem, reports = spnopt.Problem(figure1), []
    problem.add("minimize 10 A + 20 B + 100\nlog_probability() >= -1.1")
    result = problem.solve(progress=lambda *report: reports.append(report))
    assert (result.objective, result.log_probability) == (110, pytest.approx(math.log(0.4)))
    assert reports[0][0] == math.inf and reports[-1] == (110, 110)


def test_conflict_names_probability_limit(figure1):
    problem = spnopt.Problem(figure1)
    problem.add("a: A = 0\nany: A + B >= 1\nlikely: log_probability() >= -1\nminimize [A + B = 1]")
    conflict = problem.conflicts()
    assert ([rule.name for rule in conflict], conflict.kind) == (["a", "likely"], "constraints")
    problem.remove("likely")
    assert problem.conflicts() == []


def test_objective_is_replaced_and_removed(figure1):
    problem = spnopt.Problem(figure1)
    problem.maximize(spnopt.count([problem["A"] + problem["B"] == 2]))
    problem.minimize("A + B  # the cost")
    assert (str(problem.objective), problem.solve().objective) == ("minimize A + B", 0)
    assert not problem.constraints and not problem.to_task().constraints.helpers
    with pytest.raises(spnopt.SpnoptError, match="objective 'maximize C': unknown variable"):
        problem.maximize("C")
    assert str(problem.objective) == "minimize A + B"
    problem.remove(problem.objective)
    result = problem.solve()
    assert problem.objective is None and result.objective == result.log_probability


def test_keyword_may_still_name_variable_or_constraint(figure1):
    problem = spnopt.Problem(figure1)
    problem.add("bool minimize\nminimize - A >= 1\nmaximize: B = 1")
    assert problem.objective is None and problem.solve().assignment == {"A": 0, "B": 1}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("log_probability() = -1", "use <= or >="),
        ("all_different(A, log_probability())", "belongs in an inequality or the objective"),
        ("[log_probability()] >= 1", "is not a condition"),
        ("maximize A\nminimize B", "line 2: there is already an objective"),
        ("maximize A <= 1", "expected the end of the objective"),
        ("maximize 1e300 A", "at most 1e100"),
        ("maximize A * log_probability()", "not linear"),
    ],
)
def test_rejects_invalid_statement(figure1, text, message):
    with pytest.raises(spnopt.SpnoptError, match=message):
        spnopt.Problem(figure1).add(text)


def test_impute_rejects_objective(figure1):
    with pytest.raises(spnopt.SpnoptError, match="an objective or log_probability"):
        spnopt.impute(figure1, [{"A": 1}], constraints="log_probability() >= -1")
