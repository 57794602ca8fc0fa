"""One CP-SAT search, on a worker thread so that Ctrl-C is handled. It does not import pandas."""

import threading
from collections.abc import Callable
from enum import Enum
from typing import Any

import numpy as np
from ortools.sat.python import cp_model_helper as sat

from padd.arrays import Ints
from spnopt._support.deadline import DeadlineExceeded
from spnopt.constraints.linear import LinearConstraints
from spnopt.passes.encoding.columns import decode_point
from spnopt.passes.encoding.sat_builder import CpSatBuilder
from spnopt.solving.ortools.background import run_interruptibly
from spnopt.solving.ortools.sat_trust import MAX_TRUSTED_MAGNITUDE
from spnopt.solving.state import SolveState

_BASE_PARAMETERS = "catch_sigint_signal: false  absolute_gap_limit: 0"

# Presolve, probing and the LP cost more time than they save on rows of 40-bit messages. The
# detection of "greater than at least one of" is incorrect above 2**31 in CP-SAT 9.15.
_RESTRICTED_PARAMETERS = """
    cp_model_presolve: false  cp_model_probing_level: 0  linearization_level: 0  symmetry_level: 0
    use_sat_inprocessing: false  auto_detect_greater_than_at_least_one_of: false
    use_lns: false  use_feasibility_jump: false  use_feasibility_pump: false  use_rins_lns: false
    new_linear_propagation: false
"""
_SUBSOLVER_PARAMETERS = (
    "",
    "initial_polarity: POLARITY_TRUE",
    "search_branching: PORTFOLIO_WITH_QUICK_RESTART_SEARCH",
    "initial_polarity: POLARITY_RANDOM preferred_variable_order: IN_RANDOM_ORDER",
)


class TerminationReason(Enum):
    EXHAUSTED = "every solution was reported"
    PARTIAL = "the model was solved to optimality, or a callback stopped the search"
    CONFLICT_LIMIT = "the search reached max_conflicts"


class _CallbackDispatcher(sat.SolutionCallback):
    """Runs callbacks one at a time, and stores the first exception that they raise."""

    def __init__(
        self, solver: Any, constraints: LinearConstraints, on_solution: Callable[[Ints], bool]
    ) -> None:
        super().__init__()
        self.exception: BaseException | None = None
        self.is_stopped = False
        self._solver, self._constraints, self._on_solution = solver, constraints, on_solution
        self._lock = threading.Lock()

    def OnSolutionCallback(self) -> None:
        point = decode_point(self._constraints, self.SolutionIntegerValue)
        self.run_callback(self._handle_solution, point)

    def run_callback(self, callback: Callable[[Any], object], argument: object) -> None:
        with self._lock:
            if self.exception is None:
                try:
                    callback(argument)
                except BaseException as error:
                    self.exception = error
                    self.stop_search()

    def stop_search(self) -> None:
        self.is_stopped = True
        self._solver.stop_search()

    def _handle_solution(self, point: Ints) -> None:
        if not self._on_solution(point):
            self.stop_search()


def run_cp_sat(
    state: SolveState,
    builder: CpSatBuilder,
    constraints: LinearConstraints,
    on_solution: Callable[[Ints], bool],
    on_bound: Callable[[float], object] = lambda bound: None,
    max_conflicts: int | None = None,
    enumerate_all: bool = False,
    has_circuit: bool = True,
    on_core: Callable[[list[int]], object] | None = None,
) -> TerminationReason:
    """Solve the model in `builder`, whose first variables are the columns of `constraints`.

    `on_solution` receives each solution's point, and returns whether to continue. `on_bound`
    receives each objective bound. `enumerate_all` requires a model without an objective.
    `on_core` receives the assumptions that suffice to make the model infeasible.
    """
    proto, solver = sat.CpModelProto(), sat.SolveWrapper()
    builder.merge_into(proto, state.deadline)
    is_restricted = has_circuit or not _has_trusted_magnitudes(constraints)
    worker_count = 1 if enumerate_all or on_core else state.settings.threads
    parameters = _build_parameters(state, max_conflicts, worker_count, is_restricted)
    parameters.enumerate_all_solutions = enumerate_all
    solver.set_parameters(parameters)
    dispatcher = _CallbackDispatcher(solver, constraints, on_solution)
    solver.add_solution_callback(dispatcher)
    if proto.has_objective():
        solver.add_best_bound_callback(lambda bound: dispatcher.run_callback(on_bound, bound))
    state.route.append("cp-sat")
    try:
        future = run_interruptibly(
            lambda: solver.solve(proto), dispatcher.stop_search, state.deadline
        )
    except (KeyboardInterrupt, DeadlineExceeded) as error:
        dispatcher.exception = error  # disables the callbacks, since the caller now owns `state`
        raise
    response = future.result()
    if dispatcher.exception is not None:
        raise dispatcher.exception
    status = response.status.name
    if status == "MODEL_INVALID":
        raise AssertionError(f"CP-SAT rejected the model: {response.solution_info}")
    if dispatcher.is_stopped:
        return TerminationReason.PARTIAL
    if status not in ("OPTIMAL", "INFEASIBLE"):
        if max_conflicts is None:
            raise DeadlineExceeded
        return TerminationReason.CONFLICT_LIMIT
    if status == "OPTIMAL" and proto.has_objective():
        on_bound(response.best_objective_bound)
    if status == "INFEASIBLE" and on_core is not None:
        on_core(list(response.sufficient_assumptions_for_infeasibility))
    is_exhausted = status == "INFEASIBLE" or enumerate_all
    return TerminationReason.EXHAUSTED if is_exhausted else TerminationReason.PARTIAL


def _has_trusted_magnitudes(constraints: LinearConstraints) -> bool:
    """Whether all columns and rows stay in the range where every CP-SAT feature is correct."""
    columns = np.abs(constraints.compute_column_bounds().astype(float)).max(axis=1)
    terms = np.abs(constraints.coefficient) * columns[constraints.column]
    magnitudes = np.append(np.bincount(constraints.entry_row, terms), columns)
    return bool(magnitudes.max(initial=0) < MAX_TRUSTED_MAGNITUDE)


def _build_parameters(
    state: SolveState, max_conflicts: int | None, worker_count: int, is_restricted: bool
) -> Any:
    parameters = sat.SatParameters()
    text = f"{_BASE_PARAMETERS} num_workers: {worker_count}"
    if is_restricted:
        text += f" {_RESTRICTED_PARAMETERS} num_full_subsolvers: {worker_count}"
        for k in range(worker_count if worker_count > 1 else 0):
            strategy = _SUBSOLVER_PARAMETERS[k % len(_SUBSOLVER_PARAMETERS)]
            text += f' subsolvers: "w{k}" subsolver_params {{name: "w{k}" {strategy}}}'
    else:  # infeasibility proofs by counting need the LP and presolve
        text += " linearization_level: 2"
    if not parameters.parse_text_format(text):
        raise AssertionError("CP-SAT could not parse its parameters")
    parameters.random_seed = state.settings.seed
    parameters.max_time_in_seconds = state.deadline.remaining_seconds
    if max_conflicts is not None:
        parameters.max_number_of_conflicts = max_conflicts
    return parameters
