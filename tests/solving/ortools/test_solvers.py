"""Every back end compared with enumeration, with and without presolve."""

import math
import os
import signal
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest

import spnopt
from spnopt.constraints.linear import LinearConstraints
from spnopt.errors import QueryError
from spnopt.passes.options import CompileOptions
from spnopt.solving import registry
from spnopt.solving.ortools import refinement, solvers
from spnopt.solving.search import presolve
from spnopt.solving.state import Settings, SolveState, start_deadline
from spnopt.solving.task import Task
from tests import oracle
from tests.solving.ortools import spies
from tests.solving.ortools.cases import build_factorised_circuit, generate_task

BACK_ENDS = {
    "cp-sat": solvers.solve_cp_sat,
    "scip": solvers.solve_scip,
    "highs": solvers.solve_highs,
}
MIP_ERROR = 0.06  # nats: SCIP and HiGHS may get the log-space model, which is approximate


@pytest.fixture
def no_presolve(monkeypatch):
    spies.disable_presolve(monkeypatch)


def generate_varied_task(seed):
    scale = 10**16 if seed % 5 == 4 else 1
    return generate_task(seed, row_count=seed % 4, helper_count=seed % 3, scale=scale)


def assert_exact(state):
    optimum = oracle.find_optimum(state.task)
    assert state.is_solved and state.log_bound >= optimum - 1e-11
    assert state.log_value == pytest.approx(optimum, abs=state.settings.gap)


def submit_worst_point(state):
    if not state.task.constraints.helpers:
        assignments = oracle.enumerate_assignments(state.task.circuit.variables)
        points = [np.array(list(x.values())) for x in assignments]
        any(state.submit_solution(point) for point in sorted(points, key=state.task.evaluate))


@pytest.mark.parametrize("seed", range(24))
def test_cp_sat_matches_enumeration_from_worst_incumbent_without_presolve(seed, monkeypatch):
    log_values = spies.record_solutions(monkeypatch)
    state = SolveState(generate_varied_task(seed), Settings(threads=1 + 2 * (seed % 4 == 1)))
    submit_worst_point(state)
    initial_value = state.log_value
    solvers.solve_cp_sat(state)
    assert_exact(state)
    assert state.to_result().route == ("cp-sat",)
    assert state.log_value in (initial_value, *log_values["cp-sat"])


@pytest.mark.parametrize("solver", ["scip", "highs"])
@pytest.mark.parametrize("seed", sorted(set(range(24)) - {3, 4, 11}))  # these seeds are infeasible
def test_mip_solver_finds_optimum_without_presolve(seed, solver, monkeypatch):
    spies.run_worker_in_process(monkeypatch)
    log_values = spies.record_solutions(monkeypatch)
    state = SolveState(generate_task(seed, 4, helper_count=seed % 2), Settings(threads=1))
    submit_worst_point(state)
    BACK_ENDS[solver](state)
    assert_exact(state)
    assert max(log_values[solver]) >= state.log_value - MIP_ERROR


@pytest.mark.parametrize("seed", range(100, 140))
def test_cp_sat_matches_enumeration_with_presolve(seed):
    assert_exact(
        registry.solve(generate_varied_task(seed), "cp-sat", Settings(threads=2), explain=False)
    )


@pytest.mark.parametrize("solver", BACK_ENDS)
def test_back_end_solves_task_that_presolve_does_not(solver, monkeypatch):
    spies.run_worker_in_process(monkeypatch)
    monkeypatch.setattr(presolve, "_MAX_ROUNDS", 0)
    monkeypatch.setattr(presolve, "_AUXILIARY_WORK_PER_EDGE", 0)
    monkeypatch.setattr(presolve, "DIVE", presolve.TIGHTEN)
    improving_solvers, submit_solution = [], SolveState.submit_solution

    def record_improving_solver(state, point):
        if is_better := submit_solution(state, point):
            improving_solvers.append(state.route[-1])
        return is_better

    monkeypatch.setattr(SolveState, "submit_solution", record_improving_solver)
    final_solvers = []
    for seed in range(40):
        task = generate_task(seed, 7, row_count=3, include_edge_cases=False)
        state = SolveState(task, Settings(threads=1))
        BACK_ENDS[solver](state)
        assert_exact(state)
        final_solvers += improving_solvers[-1:]
        improving_solvers.clear()
    assert solver in final_solvers


@pytest.mark.parametrize("seed", range(200, 220))
def test_log_space_is_exact_after_refinement(seed, no_presolve, monkeypatch):
    if seed % 3:
        monkeypatch.setattr(refinement, "_MAX_TERMS", 1)
    else:
        monkeypatch.setattr(refinement, "_MAX_CONFLICTS", 0)
    monkeypatch.setattr(refinement, "_ROUND_ERRORS", [(0.02,), (5.0,)][seed % 2])
    state = SolveState(generate_varied_task(seed), Settings(threads=1, gap=1e-9))
    solvers.solve_cp_sat(state)
    assert_exact(state)
    assert state.to_result().route == ("cp-sat",)


@pytest.mark.parametrize("seed", range(6))
def test_paper_formulation_matches_enumeration(seed, no_presolve):
    task = generate_task(seed, 4, include_edge_cases=False)
    state = SolveState(task, Settings(threads=1, compile_options=CompileOptions("paper")))
    solvers.solve_cp_sat(state)
    assert_exact(state)
    assert state.to_result().route == ("cp-sat",)


@pytest.mark.parametrize("solver", ["scip", "highs"])
def test_worker_prints_nothing_and_cp_sat_verifies_its_solution(solver, monkeypatch, capfd):
    log_values = spies.record_solutions(monkeypatch)
    task = generate_task(3, row_count=0, include_edge_cases=False)
    state = SolveState(task, Settings(start_deadline(60)))
    submit_worst_point(state)
    BACK_ENDS[solver](state)
    assert_exact(state)
    assert state.to_result().route == (solver, "cp-sat") and state.log_value in log_values[solver]
    assert capfd.readouterr() == ("", "")


def test_falls_back_to_cp_sat_when_mip_solver_rejects_model(no_presolve):
    problem = spnopt.Problem(build_factorised_circuit([[0.1, 0.9], [0.3, 0.7]]))
    circuit = problem.to_task().circuit
    arrays = ([0, 2], [1, 3], [10**16 + 1, 10**16], [0], [10**16 + 1])
    constraints = LinearConstraints(*map(np.array, arrays), circuit.variables, (), np.array([0]))
    state = SolveState(Task(circuit, constraints), Settings())
    submit_worst_point(state)
    solvers.solve_highs(state)
    assert_exact(state)
    assert state.to_result().route == ("highs (failed)", "cp-sat")


def test_proves_optimality_with_many_ties(no_presolve):
    problem = spnopt.Problem(build_factorised_circuit([[0.6180339, 0.3819661]] * 14))
    problem.add(" + ".join(f"x{k}" for k in range(14)) + " >= 7")
    result = problem.solve("cp-sat", threads=1)
    assert result.status == "optimal"
    assert result.log_probability == pytest.approx(7 * math.log(0.6180339 * 0.3819661))


@pytest.mark.parametrize("solver", ["cp-sat", "scip"])
def test_sigint_keeps_incumbent_and_valid_bound(solver, no_presolve):
    task, reports = generate_task(3, variable_count=6, row_count=0, include_edge_cases=False), []

    def send_sigint_on_second_report(value, bound):
        reports.append(value)
        if len(reports) == 2:
            os.kill(os.getpid(), signal.SIGINT)

    state = registry.solve(task, solver, Settings(threads=1, progress=send_sigint_on_second_report))
    assert state.route[-1] == solver
    assert state.interrupted and state.log_value >= reports[1] > -math.inf
    assert state.log_bound >= oracle.find_optimum(task) - 1e-11


@pytest.mark.parametrize("solver", BACK_ENDS)
def test_zero_time_limit_returns_valid_bound(solver, no_presolve):
    task = generate_task(3, include_edge_cases=False)
    state = registry.solve(task, solver, Settings(start_deadline(0)))
    assert state.to_result().status == "unknown" and state.log_bound >= oracle.find_optimum(task)


def test_solves_feasibility_task(no_presolve):
    for seed in range(10):
        constraints = generate_task(seed, row_count=5, helper_count=1).constraints
        state = SolveState(Task.from_constraints(constraints), Settings())
        solvers.solve_cp_sat(state)
        assert_exact(state)


def test_rejects_unknown_formulation_before_presolve(figure1):
    with pytest.raises(QueryError, match="formulation"):
        spnopt.Problem(figure1).solve("cp-sat", formulation="papre")


def test_solvers_do_not_import_pandas():
    code = "import sys, spnopt.solving.ortools.solvers; sys.exit('pandas' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.parametrize("solver", BACK_ENDS)
def test_a_circuit_that_presolve_reduces_to_zero_is_infeasible(figure1, solver, monkeypatch):
    task = spnopt.Problem(figure1).to_task()
    zero = figure1.fold_inputs(np.full(4, -np.inf), np.ones(2, bool))
    presolved = SimpleNamespace(task=Task(zero, task.constraints), log_dropped=-np.inf)

    def leave_region_open(region, *args):
        fields = {"improvement": None, "closed_bound": -np.inf, "is_finished": False}
        return SimpleNamespace(merge_open_regions=lambda: region, **fields)

    monkeypatch.setattr(presolve, "visit_region", leave_region_open)
    monkeypatch.setattr(presolve, "run_message_passing", lambda *args: [])
    monkeypatch.setattr(presolve, "_MAX_ROUNDS", 0)
    monkeypatch.setattr(presolve.PresolvedTask, "from_region", lambda *args: presolved)
    state = SolveState(task, Settings())
    BACK_ENDS[solver](state)
    assert state.status == "infeasible"
