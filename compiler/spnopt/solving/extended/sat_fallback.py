"""CP-SAT as the exact solver of what the search does not take."""

import math
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from fractions import Fraction
from functools import cached_property
from typing import Any

import numpy as np

from padd.arrays import Ints
from spnopt._support.deadline import DeadlineExceeded
from spnopt.constraints.objective import FLOAT_ERROR, Exact, compute_activity
from spnopt.passes.diagrams import to_diagrams
from spnopt.passes.encoding.objective import EncodedObjective
from spnopt.passes.encoding.sat_log_space import add_log_space
from spnopt.passes.log_space import LogProgram, to_log_program
from spnopt.passes.piecewise_linear import (
    LOG_SPACE_ERROR,
    LinearisedProgram,
    linearise_within_budget,
)
from spnopt.solving.extended.sat_model import ExtendedSatBuilder
from spnopt.solving.extended.state import ExtendedState
from spnopt.solving.extended.task import SatResidual
from spnopt.solving.ortools.sat_search import TerminationReason, run_cp_sat
from spnopt.solving.state import Settings, SolveState

_MAX_CORE_CONFLICTS = 10_000  # then the no-good is the whole assignment
_ROUNDING_GAP_DIVISOR = 10  # keeps the integer rounding error well within the gap
_EXACT_POINT_COUNT = 2  # the most recent points, at which the log-space model is made exact


class SatFallback:
    def __init__(self, state: ExtendedState, residual: SatResidual | None) -> None:
        self._state, self._residual = state, residual or SatResidual([], True)
        self._task, self._constraints = state.task, state.task.relaxation.constraints
        self._completed: list[Ints] = []
        self._is_satisfiable: bool | None = None

    def complete_candidate(self, point: Ints) -> None:
        state, objective, slots = self._state, self._task.objective, self._state.list_slots(point)
        log_value, points = self._task.relaxation.evaluate(point), list[Ints]()
        if log_value == -math.inf:
            state.add_no_good(slots, -math.inf)
            return
        self._completed.append(point)
        builder = self._create_builder()
        for slot in slots:
            builder.add_clause([slot])
        for row in self._task.probability_rows:
            builder.add_relaxed_row(row.terms, *row.bound_terms(log_value, log_value), row.literals)
        terms = {c: a for c, a in objective.terms.items() if c >= self._slot_count}
        _, scale, error = builder.maximise_terms(terms)
        if self._run_solver(builder, points.append) is TerminationReason.EXHAUSTED:
            core = self._find_core(self._create_builder(), dict.fromkeys(slots, 1))
            state.add_no_good([*core] or slots, -math.inf)
            self._add_helper_conflict(point)
            return
        columns = (self._constraints.encode_point(x).tolist() for x in points)
        value = max(objective.evaluate(log_value, values) for values in columns)
        state.add_no_good(slots, value + 2 * error / scale)

    def find_feasible_point(self, hint: Ints | None) -> bool | None:
        if self._is_satisfiable is None:
            builder = self._create_builder()
            if hint is not None:
                builder.add_hint(self._constraints.encode_point(hint)[: self._slot_count].tolist())
            self._is_satisfiable = self._run_solver(builder) is not TerminationReason.EXHAUSTED
            if not self._is_satisfiable:
                self._state.update_upper_bound(-math.inf)
        return self._is_satisfiable

    def solve_whole_task(self, seconds: float) -> bool:
        state, settings = self._state, self._state.settings.limit_time(seconds)
        # A cost alone needs the circuit only if its optimum has probability zero.
        has_circuit = bool(self._task.objective.weight or self._task.probability_rows)
        with suppress(DeadlineExceeded):
            while not state.is_solved:
                if (point := self._search_above_cutoff(settings, has_circuit)) is None:
                    return True
                if not state.is_solved:
                    self.complete_candidate(point)
                has_circuit = True
        return False

    def _search_above_cutoff(self, settings: Settings, has_circuit: bool) -> Ints | None:
        """Maximise an overestimate of the objective. Return None if it cannot reach the cutoff."""
        state, objective, builder = self._state, self._task.objective, self._create_builder()
        for slots in state.no_goods:
            builder.add_clause([~slot for slot in slots])
        terms, offset = dict(objective.terms), objective.offset
        if has_circuit:
            encoded = self._add_circuit(builder, settings)
            unit, log_range = Fraction(encoded.unit), _get_root_offsets(encoded)
            terms[encoded.column] = objective.weight * unit
            offset += max(objective.weight * Fraction(end) for end in log_range)
            for row in self._task.probability_rows:
                row_terms = {**row.terms, encoded.column: row.weight * unit}
                builder.add_relaxed_row(row_terms, *row.bound_terms(*log_range), row.literals)
        cutoff = state.value + Fraction(settings.gap) / 2
        builder.add_relaxed_row(terms, cutoff - offset, math.inf)
        scaled, scale, error = builder.maximise_terms(terms)

        def update_bound(bound: Exact) -> None:
            if isinstance(bound, float):  # a double may be below the integer that it represents
                bound = Fraction(bound) + Fraction(math.ulp(bound)) * (abs(bound) >= 2**53)
            state.update_upper_bound(max((bound + error) / scale + offset, cutoff))

        points: list[Ints] = []
        reason = self._run_solver(
            builder, points.append, has_circuit, settings, on_bound=update_bound
        )
        if reason is TerminationReason.EXHAUSTED:
            state.update_upper_bound(cutoff)
            return None
        if not has_circuit:
            columns = (self._constraints.encode_point(x).tolist() for x in points)
            update_bound(max(compute_activity(scaled, values) for values in columns))
        return points[-1]

    def _add_circuit(self, builder: ExtendedSatBuilder, settings: Settings) -> EncodedObjective:
        """Add an encoding that never underestimates, and is exact at the latest candidates."""
        program, knots = self._program, defaultdict[int, list[float]](list)
        for point in self._completed[-_EXACT_POINT_COUNT:]:
            for step, difference in program.compute_differences(point).items():
                knots[step].append(difference)
        piece_count = linearise_within_budget(program, True, LOG_SPACE_ERROR).piece_count
        linearised = LinearisedProgram(program, True, piece_count, knots)
        error = settings.gap / _ROUNDING_GAP_DIVISOR / max(abs(self._task.objective.weight), 1)
        slots = range(self._slot_count)
        encoded = add_log_space(builder, linearised, slots, error, settings.deadline)
        min_nonzero = encoded.compute_threshold(encoded.log_floor - 1)
        builder.add_row([encoded.column], [1], min_nonzero, 2**62)
        return encoded

    def _add_helper_conflict(self, point: Ints) -> None:
        """Exclude the values of helpers that the residual rejects, for every assignment at once."""
        constraints, residual = self._constraints, self._residual
        shared_columns = residual.columns.intersection(constraints.column.tolist())
        if helpers := sorted(column for column in shared_columns if column >= self._slot_count):
            values, unconstrained = constraints.encode_point(point).tolist(), np.zeros(0, np.int64)
            builder = ExtendedSatBuilder.from_task(
                constraints.select_rows(unconstrained), residual.constraints
            )
            columns = [*self._state.list_slots(point), *helpers]
            if core := self._find_core(builder, {column: values[column] for column in columns}):
                self._state.conflicts.append(core)

    def _find_core(self, builder: ExtendedSatBuilder, values: dict[int, int]) -> dict[int, int]:
        """Return a subset of `values`, by column, that `builder` excludes; it may be empty."""
        cores, columns = list[list[int]](), {}  # by assumption
        for column, value in values.items():
            assumption = builder.add_variable(0, 1)
            builder.add_relaxed_row({column: 1}, value, value, [assumption])
            columns[assumption] = column
        builder.add_assumptions([*columns])
        self._run_solver(
            builder, is_restricted=True, on_core=cores.append, max_conflicts=_MAX_CORE_CONFLICTS
        )
        return {columns[x]: values[columns[x]] for core in cores for x in core}

    @cached_property
    def _program(self) -> LogProgram:
        return to_log_program(to_diagrams(self._task.relaxation.circuit.simplified))

    @property
    def _slot_count(self) -> int:
        return self._constraints.variables.slot_count

    def _create_builder(self) -> ExtendedSatBuilder:
        return ExtendedSatBuilder.from_task(self._constraints, self._residual.constraints)

    def _run_solver(
        self,
        builder: ExtendedSatBuilder,
        on_point: Callable[[Ints], object] = lambda point: None,
        is_restricted: bool = False,
        settings: Settings | None = None,
        **options: Any,
    ) -> TerminationReason:
        def on_solution(point: Ints) -> bool:
            self._state.submit_point(point)
            on_point(point)
            return True

        child = SolveState(self._task.relaxation, settings or self._state.settings)
        is_trusted = builder.has_trusted_magnitudes and self._residual.has_trusted_magnitudes
        options["has_circuit"] = is_restricted or not is_trusted
        try:
            return run_cp_sat(child, builder, self._constraints, on_solution, **options)
        finally:
            self._state.route += child.route


def _get_root_offsets(encoded: EncodedObjective) -> tuple[float, float]:
    """Return the range of the exact log-probability minus `unit` times the root column."""
    return encoded.log_scale - encoded.precision - FLOAT_ERROR, encoded.log_scale + FLOAT_ERROR
