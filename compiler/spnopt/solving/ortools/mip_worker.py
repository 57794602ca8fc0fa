"""A script that runs SCIP or HiGHS in a separate process, without importing spnopt.

HiGHS cannot be interrupted, fixes its thread count once per process, and prints regardless of its
options; SCIP prints too. The script reads one line of JSON and then a MathOpt model, and writes one
line of JSON for each solution. It exits when its standard input is closed.
"""

import json
import os
import sys
import threading
from collections.abc import Callable
from datetime import timedelta
from typing import Any


def solve_model(model: Any, request: dict[str, Any], report: Callable[[list[int]], object]) -> None:
    """Pass the first `request["column_count"]` values of each solution to `report`."""
    from ortools.math_opt import callback_pb2, model_parameters_pb2, parameters_pb2
    from ortools.math_opt.core.python import solver

    def report_vector(vector: Any) -> None:
        values = dict(zip(vector.ids, vector.values, strict=True))
        report([round(values.get(c, 0.0)) for c in range(request["column_count"])])

    def on_solution(data: Any) -> Any:
        report_vector(data.primal_solution_vector)
        return callback_pb2.CallbackResultProto()

    parameters = parameters_pb2.SolveParametersProto()
    parameters.random_seed, parameters.relative_gap_tolerance = request["seed"], request["gap"]
    if request["time_limit"] is not None:
        parameters.time_limit.FromTimedelta(timedelta(seconds=request["time_limit"]))
    events = callback_pb2.CallbackRegistrationProto()
    if request["solver"] == "scip":
        kind, callback = parameters_pb2.SOLVER_TYPE_GSCIP, on_solution
        # With dual reductions, SCIP reports suboptimal solutions of these models as optimal.
        parameters.gscip.bool_params["misc/allowstrongdualreds"] = False
        parameters.gscip.bool_params["misc/allowweakdualreds"] = False
        events.request_registration.append(callback_pb2.CALLBACK_EVENT_MIP_SOLUTION)
    else:
        kind, callback = parameters_pb2.SOLVER_TYPE_HIGHS, None
        parameters.highs.int_options["threads"] = request["threads"]
    hints = model_parameters_pb2.ModelSolveParametersProto()
    if request["hint"]:
        hint = hints.solution_hints.add().variable_values
        hint.ids.extend(range(len(request["hint"])))
        hint.values.extend(request["hint"])
    initialiser = parameters_pb2.SolverInitializerProto()
    result = solver.solve(model, kind, initialiser, parameters, hints, None, events, callback, None)
    for solution in result.solutions[:1]:
        if solution.HasField("primal_solution"):
            report_vector(solution.primal_solution.variable_values)


def main() -> None:
    from ortools.math_opt import model_pb2

    output = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    request = json.loads(sys.stdin.buffer.readline())
    model = model_pb2.ModelProto.FromString(sys.stdin.buffer.read(request["byte_count"]))

    def exit_on_eof() -> None:
        os.read(0, 1)
        os._exit(0)

    threading.Thread(target=exit_on_eof, daemon=True).start()
    solve_model(model, request, lambda values: print(json.dumps(values), file=output, flush=True))


if __name__ == "__main__":
    main()
