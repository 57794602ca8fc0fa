"""One SCIP or HiGHS search, used as a primal heuristic: its bound and status are ignored."""

import json
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from padd.arrays import Ints
from spnopt.constraints.linear import LinearConstraints
from spnopt.passes.encoding.columns import decode_point
from spnopt.solving.ortools import mip_worker
from spnopt.solving.state import SolveState

_TIME_SHARE = 0.25  # of the remaining time; CP-SAT needs the rest for the proof
_KILL_FACTOR = 1.6  # a solver that ignores its time limit is killed at this multiple of it
_KILL_WAIT_SECONDS = 0.05  # the timer sets `finished` only after it has killed the worker
_MAX_TIME_LIMIT = 1e6  # seconds; a longer limit is treated as none
_MAX_RELATIVE_GAP = 1e-4  # the solvers' gap is relative, whereas `Settings.gap` is in nats


def run_mip_solver(
    state: SolveState,
    solver: str,
    mip: Any,
    constraints: LinearConstraints,
    hint: Ints | None,
    on_solution: Callable[[Ints], object],
) -> None:
    """Solve a MathOpt proto. The points passed to `on_solution` may violate `constraints`."""

    def report_values(values: list[int]) -> None:
        on_solution(decode_point(constraints, values.__getitem__))

    settings, seconds = state.settings, state.deadline.remaining_seconds
    request = {
        "solver": solver,
        "column_count": constraints.column_count,
        "hint": None if hint is None else constraints.encode_point(hint).tolist(),
        "time_limit": _TIME_SHARE * seconds if seconds < _MAX_TIME_LIMIT else None,
        "gap": min(settings.gap, _MAX_RELATIVE_GAP),
        "seed": settings.seed,
        "threads": settings.threads,
    }
    state.route.append(solver)
    if not _run_worker(mip, request, report_values):
        state.route[-1] = f"{solver} (failed)"


def _run_worker(model: Any, request: dict[str, Any], report: Callable[[list[int]], object]) -> bool:
    """Run the worker process. Return False if the solver rejected `model` or crashed."""
    data, time_limit = model.SerializeToString(), request["time_limit"]
    header = json.dumps(request | {"byte_count": len(data)}).encode()
    pipe, command = subprocess.PIPE, [sys.executable, "-P", mip_worker.__file__]
    child = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL)
    assert child.stdin is not None and child.stdout is not None
    timer = threading.Timer(0.0 if time_limit is None else time_limit * _KILL_FACTOR, child.kill)
    try:
        if time_limit is not None:
            timer.start()
        with suppress(BrokenPipeError):
            child.stdin.write(header + b"\n" + data)
            child.stdin.flush()
        for line in child.stdout:
            if line.endswith(b"\n"):
                report(json.loads(line))
        return child.wait() == 0 or timer.finished.wait(_KILL_WAIT_SECONDS)
    finally:
        timer.cancel()
        child.kill()
        with suppress(BrokenPipeError), child:
            pass
