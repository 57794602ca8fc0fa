"""Encode and search a presolved task repeatedly, with a rising cutoff and a finer approximation."""

import math
from collections import defaultdict
from dataclasses import dataclass, field, replace

from padd.arrays import Ints
from spnopt.circuit.simplify import log_add
from spnopt.passes.encoding.mip import add_circuit_rows, start_mip, to_proto
from spnopt.passes.encoding.objective import EncodedObjective
from spnopt.passes.encoding.sat_builder import CpSatBuilder
from spnopt.passes.encoding.sat_fixed_point import add_fixed_point
from spnopt.passes.encoding.sat_log_space import add_log_space
from spnopt.passes.piecewise_linear import LinearisedProgram, linearise_within_budget
from spnopt.passes.pipeline import Pipeline
from spnopt.passes.program import BilinearProgram
from spnopt.solving.ortools import mip_search, sat_search
from spnopt.solving.ortools.sat_search import TerminationReason
from spnopt.solving.search.heuristics import compute_upper_bound
from spnopt.solving.search.presolved import PresolvedTask
from spnopt.solving.state import SolveState

_MAX_SAT_RANGE = 15.0  # nats from the upper bound to the incumbent that fixed point resolves
_MAX_MIP_RANGE = 9.0  # the same for McCormick rows at a MIP solver's tolerance
_MAX_TERMS = 100_000  # a larger program takes longer to load than log space takes to refine
_MAX_CONFLICTS = 2000  # in fixed point, before switching to the much smaller log-space model
_ROUND_ERRORS = (0.3, 0.05, 0.01)  # nats, by round: fewer pieces solve faster, more bound tighter
_ROUNDING_GAP_DIVISOR = 10  # keeps the integer rounding error well within the gap
_EXACT_POINT_COUNT = 2  # the most recent points, at which the log-space model is made exact
_KNOT_OFFSETS = (-0.1, 0.0, 0.1)  # knots around such a point also tighten its neighbours
_MIN_RESTART_GAIN = 1e-3  # nats of improvement that end an enumeration, so the cutoff can rise
_MAX_DUPLICATES = 50  # enumerated solutions that may differ only in helper variables


@dataclass
class RefinementState:
    """The state that persists when the task is presolved again."""

    evaluated: list[Ints] = field(default_factory=list)  # points that later models exclude
    should_enumerate: bool = False  # only the models' errors still exceed the incumbent
    allows_fixed_point: bool = True
    log_space_round_count: int = 0


class RefinementLoop:
    """The searches of one presolved task. They report solutions and bounds to `state`."""

    def __init__(
        self, state: SolveState, presolved: PresolvedTask, history: RefinementState
    ) -> None:
        self._state, self._presolved, self._history = state, presolved, history
        self._constraints, self._circuit = presolved.task.constraints, presolved.task.circuit
        self._names = [""] * self._constraints.column_count

    def find_feasible_point(self) -> None:
        """Solve the side constraints without the circuit."""
        state, constraints = self._state, self._constraints
        builder = CpSatBuilder.from_constraints(constraints, self._names)
        reason = sat_search.run_cp_sat(state, builder, constraints, self._submit, has_circuit=False)
        if reason is TerminationReason.EXHAUSTED:
            self._update_bound(-math.inf)

    def run_mip_heuristic(self, solver: str) -> None:
        state, constraints, pipeline = self._state, self._constraints, self._create_pipeline()
        is_bilinear = pipeline.options.is_paper_form and self._is_in_range(_MAX_MIP_RANGE)
        builder = start_mip(constraints, self._names)
        objective = add_circuit_rows(builder, pipeline.program if is_bilinear else pipeline.flow)
        mip = to_proto(builder.build_rows(), objective, has_names=False)
        state.deadline.check()
        mip_search.run_mip_solver(state, solver, mip, constraints, self._get_hint(), self._submit)

    def search_above_cutoff(self) -> bool:
        """Find the best, or else all, of the points whose model value exceeds the incumbent's.

        Return whether no such point remains.
        """
        state, history, variables = self._state, self._history, self._constraints.variables
        initial_value, cutoff = state.log_value, state.log_value + state.settings.gap / 2
        if state.incumbent is not None:
            history.evaluated.append(state.incumbent)
        projections = map(self._presolved.project_point, history.evaluated)
        excluded = [point for point in projections if point is not None]
        builder = CpSatBuilder.from_constraints(self._constraints, self._names)
        objective = self._add_circuit(builder, excluded)
        min_nonzero = objective.log_floor - 1 if objective.is_logarithmic else -math.inf
        threshold = objective.compute_threshold(max(cutoff, min_nonzero))
        builder.add_row([objective.column], [1], threshold, 2**62)
        no_goods = (~(variables.start[:-1] + point[: len(variables)]) for point in excluded)
        for literals in dict.fromkeys(tuple(no_good.tolist()) for no_good in no_goods):
            builder.add_clause(list(literals))
        if history.should_enumerate:
            reason = self._enumerate_solutions(builder)
        else:
            reason = self._maximise_objective(builder, objective, cutoff)
        if reason is TerminationReason.EXHAUSTED:
            self._update_bound(cutoff)
        if reason is TerminationReason.CONFLICT_LIMIT:
            history.allows_fixed_point = False
        else:
            history.should_enumerate = state.log_value < initial_value + _MIN_RESTART_GAIN
        return reason is TerminationReason.EXHAUSTED

    def _maximise_objective(
        self, builder: CpSatBuilder, objective: EncodedObjective, cutoff: float
    ) -> TerminationReason:
        def on_solution(point: Ints) -> bool:
            self._history.evaluated.append(self._presolved.lift_point(point))
            return self._submit(point)

        def on_bound(bound: float) -> None:
            self._update_bound(max(objective.to_log_value(bound), cutoff))

        state, constraints = self._state, self._constraints
        builder.maximise_variable(objective.column)
        if (hint := self._get_hint()) is not None:
            builder.add_hint(constraints.encode_point(hint).tolist())
        is_unlimited = objective.is_logarithmic or state.settings.compile_options.is_paper_form
        limit = None if is_unlimited else _MAX_CONFLICTS
        return sat_search.run_cp_sat(state, builder, constraints, on_solution, on_bound, limit)

    def _enumerate_solutions(self, builder: CpSatBuilder) -> TerminationReason:
        state, constraints = self._state, self._constraints
        restart_value = state.log_value + _MIN_RESTART_GAIN
        distinct: dict[bytes, Ints] = {}
        solution_count = 0

        def on_solution(point: Ints) -> bool:
            nonlocal solution_count
            if constraints.helpers:  # one assignment may have very many completions
                distinct[point[: len(constraints.variables)].tobytes()] = point
                solution_count += 1
            is_within_limit = solution_count < _MAX_DUPLICATES + 2 * len(distinct)
            return self._submit(point) and state.log_value < restart_value and is_within_limit

        reason = sat_search.run_cp_sat(state, builder, constraints, on_solution, enumerate_all=True)
        self._history.evaluated += map(self._presolved.lift_point, distinct.values())
        return reason

    def _add_circuit(self, builder: CpSatBuilder, excluded: list[Ints]) -> EncodedObjective:
        state, history = self._state, self._history
        is_in_range = history.allows_fixed_point and self._is_in_range(_MAX_SAT_RANGE)
        lowered = self._create_pipeline().lower_for_proof(is_in_range, state.log_value)
        if isinstance(lowered, BilinearProgram):
            return add_fixed_point(builder, lowered, state.deadline)
        knots: dict[int, list[float]] = defaultdict(list)
        for point in excluded[-_EXACT_POINT_COUNT:]:
            state.deadline.check()
            for step, difference in lowered.compute_differences(point).items():
                knots[step] += [difference + offset for offset in _KNOT_OFFSETS]
        error = _ROUND_ERRORS[min(history.log_space_round_count, len(_ROUND_ERRORS) - 1)]
        history.log_space_round_count += 1
        piece_count = linearise_within_budget(lowered, True, error).piece_count
        linearised = LinearisedProgram(lowered, True, piece_count, knots)
        slots = range(self._constraints.variables.slot_count)
        rounding_error = state.settings.gap / _ROUNDING_GAP_DIVISOR
        return add_log_space(builder, linearised, slots, rounding_error, state.deadline)

    def _create_pipeline(self) -> Pipeline:
        options = self._state.settings.compile_options
        if not options.is_paper_form:
            options = replace(options, budget=_MAX_TERMS)
        return Pipeline(self._circuit, options, self._state.deadline)

    def _is_in_range(self, log_range: float) -> bool:
        """Whether the incumbent is within `log_range` nats of the circuit's upper bound."""
        return compute_upper_bound(self._circuit) - self._state.log_value <= log_range

    def _get_hint(self) -> Ints | None:
        incumbent = self._state.incumbent
        return None if incumbent is None else self._presolved.project_point(incumbent)

    def _submit(self, point: Ints) -> bool:
        """Submit a point of the presolved task. Return whether to continue the search."""
        self._state.submit_solution(self._presolved.lift_point(point))
        return not self._state.is_solved

    def _update_bound(self, log_bound: float) -> None:
        self._state.update_upper_bound(log_add(log_bound, self._presolved.log_dropped))
