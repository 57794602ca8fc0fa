"""Force a back end to run on a small problem, and record the solutions that it reports."""

import math
from collections import defaultdict
from types import SimpleNamespace

import numpy as np

from spnopt.solving.ortools import mip_search, mip_worker, sat_search, solvers


def disable_presolve(monkeypatch):
    """Presolve alone solves most small tasks, which would leave the solvers untested."""

    def skip_presolve(state):
        return SimpleNamespace(
            task=state.task, log_dropped=-math.inf, lift_point=np.copy, project_point=np.copy
        )

    monkeypatch.setattr(solvers, "presolve", skip_presolve)


def run_worker_in_process(monkeypatch):
    """Run the worker's code in this process, since a subprocess for each case is slow."""

    def run_worker(model, request, report):
        # HiGHS fixes its thread count once per process; 0 accepts the existing count.
        mip_worker.solve_model(model, request | {"threads": 0}, report)
        return True

    monkeypatch.setattr(mip_search, "_run_worker", run_worker)


def record_solutions(monkeypatch):
    """Return, by solver name, the log-values of the feasible points that each solver reports.

    Presolve is disabled. SCIP and HiGHS get no hint, so they cannot repeat CP-SAT's first solution.
    """
    disable_presolve(monkeypatch)
    log_values = defaultdict(list)
    run_mip_solver, run_cp_sat = mip_search.run_mip_solver, sat_search.run_cp_sat

    def wrap_callback(state, solver, on_solution):
        def record_solution(point):
            if state.task.constraints.is_satisfied(point):
                log_values[solver].append(state.task.evaluate(point))
            return on_solution(point)

        return record_solution

    def record_mip_solver(state, solver, mip, constraints, hint, on_solution):
        callback = wrap_callback(state, solver, on_solution)
        return run_mip_solver(state, solver, mip, constraints, None, callback)

    def record_cp_sat(state, builder, constraints, on_solution, *args, **options):
        callback = wrap_callback(state, "cp-sat", on_solution)
        return run_cp_sat(state, builder, constraints, callback, *args, **options)

    monkeypatch.setattr(mip_search, "run_mip_solver", record_mip_solver)
    monkeypatch.setattr(sat_search, "run_cp_sat", record_cp_sat)
    return log_values
