"""Compile each case without its constraints, add them afterwards, and solve with default settings.

The suite's format is described in suites.py. A case is near when its answer, evaluated on the
circuit, is within 0.05 nats of the best known one, and proven when the solver also says optimal.
"""

import argparse
import json
import math
import operator
import statistics
import time
from datetime import timedelta
from functools import cache
from pathlib import Path

from ortools.math_opt.python import mathopt
from ortools.sat.python import cp_model

import spnopt

NEAR = 0.05  # nats
SENSES = {"<=": operator.le, ">=": operator.ge, "=": operator.eq}
MIP_SOLVERS = {"highs": mathopt.SolverType.HIGHS, "scip": mathopt.SolverType.GSCIP}
FORMS = ["flow", "log-space", "mccormick", "embedded", "embedded-one-sided"]


def export_problem(problem, form, is_mip):
    """Return a model that maximises the probability, and an object with its indicators."""
    if not form.startswith("embedded"):
        compiled = problem.compile(lowering=form)
        handle = compiled.to_mathopt() if is_mip else compiled.to_cp_sat()
        return handle.model, handle
    model = mathopt.Model() if is_mip else cp_model.CpModel()
    add_binary = model.add_binary_variable if is_mip else lambda: model.new_bool_var("")
    inputs = {x.name: {k: add_binary() for k in x.values} for x in problem.conditioned.variables}
    options = {"evidence": problem.evidence, "two_sided": form == "embedded"}
    handle = spnopt.add_circuit(model, problem.circuit, inputs, **options)
    model.maximize(handle.log_probability)
    return model, handle


def solve_case(case, circuit, form, host, time_limit):
    """Return the answer's log-probability, and whether the solver called it optimal."""
    evidence = {f"x{v}": value for v, value in case["evidence"]}
    problem = spnopt.Problem(circuit, [f"x{v}" for v in case["query"]], evidence)
    model, handle = export_problem(problem, form, host in MIP_SOLVERS)
    for row in case["constraints"]:
        total = sum(a * handle.indicator(f"x{v}", value) for v, value, a in row["terms"])
        relation = SENSES[row["sense"]](total, row["rhs"])
        (model.add_linear_constraint if host in MIP_SOLVERS else model.add)(relation)
    if host == "solve":
        result = handle.solve(time_limit=time_limit)
        return result.log_probability or -math.inf, result.status == "optimal"
    if host == "cp-sat":
        solver = cp_model.CpSolver()
        solver.parameters.max_time_in_seconds = time_limit
        is_optimal = solver.solve(model) == cp_model.OPTIMAL
        has_solution, get_value = len(solver.response_proto.solution), solver.value
    else:
        parameters = mathopt.SolveParameters(time_limit=timedelta(seconds=time_limit))
        result = mathopt.solve(model, MIP_SOLVERS[host], params=parameters)
        is_optimal = result.termination.reason == mathopt.TerminationReason.OPTIMAL
        has_solution, get_value = result.has_primal_feasible_solution(), result.variable_values
    if not has_solution:
        return -math.inf, False
    labels = [(x.name, value) for x in problem.conditioned.variables for value in x.values]
    assignment = dict(label for label in labels if get_value(handle.indicator(*label)) > 0.5)
    return circuit.log_probability(evidence | assignment), is_optimal


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--suite", default="constrained")
    parser.add_argument("--hosts", nargs="+", default=["solve", "cp-sat", *MIP_SOLVERS])
    parser.add_argument("--forms", nargs="+", default=["flow"], choices=FORMS)
    parser.add_argument("--only", default="", help="run the cases whose id contains this")
    parser.add_argument("--time-limit", type=float, default=10.0)
    args = parser.parse_args()
    path, load = args.corpus / "suites" / f"{args.suite}.jsonl", cache(spnopt.load)
    cases = [c for c in map(json.loads, path.read_text().splitlines()) if args.only in c["id"]]
    for form in args.forms:
        for host in args.hosts:
            outcomes, times = [], []
            for case in cases:
                circuit, started = load(path.parent / case["network"]), time.perf_counter()
                value, is_optimal = solve_case(case, circuit, form, host, args.time_limit)
                times.append(time.perf_counter() - started)
                outcomes.append((value >= case["log_probability"] - NEAR, is_optimal))
            near_count = sum(is_near for is_near, _ in outcomes)
            proven_count, wrong_count = (outcomes.count((near, True)) for near in (True, False))
            counts = (
                f"{near_count} of {len(cases)} near, {proven_count} proven, {wrong_count} wrong"
            )
            print(f"{form:20}{host:8}{counts}, median {statistics.median(times):.2f} s", flush=True)


if __name__ == "__main__":
    main()
