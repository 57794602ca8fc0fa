"""Tabu search for a linear objective under the rows, without the circuit.

A move changes one variable. It is rated by the augmented Lagrangian: the multipliers price each
row's slack, and a weight, which grows while the row is violated, prices its violation.
"""

import math
from collections.abc import Generator
from typing import NamedTuple

import numpy as np

from padd.arrays import Floats, Ints, compute_offsets
from spnopt._support.jit import kernel
from spnopt.solving.search.subproblem import Subproblem

# Nats for a violation as large as the row's largest span.
_INITIAL_WEIGHT, _MIN_WEIGHT, _MAX_WEIGHT = 0.5, 0.02, 1e6
_WEIGHT_GROWTH, _WEIGHT_DECAY = 1.15, 0.98
_MIN_TENURE, _TENURE_RANGE = 2, 5  # steps for which a variable may not return to a slot
_STEP_COUNT, _MAX_STEP_COUNT = 30, 1000  # the second applies until a feasible point is found
_BATCH_WORK, _SETUP_WORK = 1_000_000, 8000  # loop steps
_ENTRIES_PER_STEP = 2  # of a scan, that take as long as one loop step of a sweep


class _Columns(NamedTuple):
    """The rows by slot: slot s has the entries `start[s]:start[s + 1]`."""

    start: Ints
    row: Ints
    coefficient: Ints
    lower: Ints  # per row
    upper: Ints
    unit: Floats  # per row, the reciprocal of its largest span


class _TabuState(NamedTuple):
    scores: Floats  # per slot
    reduced_scores: Floats  # per slot, less the multipliers times its column
    multipliers: Floats
    weights: Floats
    activities: Ints
    slots: Ints
    best_slots: Ints  # the best feasible assignment so far
    tabu_until: Ints  # per slot, the first step at which it may be chosen again


class TabuSearch:
    def __init__(self, problem: Subproblem, rng: np.random.Generator) -> None:
        self._problem, self._rng, rows = problem, rng, problem.rows
        self._sparse_rows, order = rows.to_sparse(), rows.slot.argsort(kind="stable")
        self._columns = _Columns(
            start=compute_offsets(np.bincount(rows.slot, minlength=problem.slot_count)),
            row=rows.term_row[order],
            coefficient=rows.coefficient[order],
            lower=rows.lower,
            upper=rows.upper,
            unit=1.0 / np.maximum(rows.max_span, 1),
        )

    def maximize_scores(
        self, scores: Floats, multipliers: Floats, slots: Ints
    ) -> Generator[int, None, Ints | None]:
        """Search from `slots`, yielding the work; return the best feasible assignment, if any."""
        problem, columns, rows = self._problem, self._columns, self._problem.rows
        is_chosen = np.bincount(slots, minlength=len(scores))
        penalties = multipliers[rows.term_row] * rows.coefficient
        state = _TabuState(
            scores=scores,
            reduced_scores=scores - np.bincount(rows.slot, penalties, len(scores)),
            multipliers=multipliers,
            weights=_INITIAL_WEIGHT * columns.unit,
            activities=self._sparse_rows.compute_activities(is_chosen),
            slots=slots.copy(),
            best_slots=slots.copy(),
            tabu_until=np.zeros(len(scores), np.int64),
        )
        run_steps = _run_steps.select_implementation(problem.net.edges + len(rows.slot))
        step_work = (len(scores) + 2 * len(rows.slot)) // _ENTRIES_PER_STEP + 1
        batch_size = min(_run_steps.scale_work_limit(_BATCH_WORK) // step_work + 1, _STEP_COUNT)
        step, best_score = 0, -math.inf
        while step < (_MAX_STEP_COUNT if best_score == -math.inf else _STEP_COUNT):
            tenures = _MIN_TENURE + self._rng.integers(_TENURE_RANGE, size=batch_size)
            best_score = run_steps(columns, problem.start, state, step, tenures, best_score)
            step += batch_size
            yield _SETUP_WORK + batch_size * step_work
        return None if best_score == -math.inf else state.best_slots


@kernel
def _run_steps(
    columns: _Columns,
    start: Ints,
    state: _TabuState,
    first_step: int,
    tenures: Ints,
    best_score: float,
) -> float:
    """Run one step for each of `tenures`, and return the score of `state.best_slots`."""
    slots, reduced_scores = state.slots, state.reduced_scores
    for step in range(first_step, first_step + len(tenures)):
        if _update_weights(columns, state):
            score = 0.0
            for s in slots:
                score += state.scores[s]
            if score > best_score:
                best_score = score
                for v in range(len(slots)):
                    state.best_slots[v] = slots[v]
        best_gain, variable, slot = -math.inf, -1, -1
        for v in range(len(slots)):
            current = slots[v]
            _add_column(columns, state, current, -1)
            current_value = reduced_scores[current] - _compute_penalty(columns, state, current)
            for s in range(start[v], start[v + 1]):
                if s != current and state.tabu_until[s] <= step:
                    gain = reduced_scores[s] - _compute_penalty(columns, state, s) - current_value
                    if gain > best_gain:
                        best_gain, variable, slot = gain, v, s
            _add_column(columns, state, current, 1)
        if variable >= 0:
            state.tabu_until[slots[variable]] = step + tenures[step - first_step]
            _add_column(columns, state, slots[variable], -1)
            _add_column(columns, state, slot, 1)
            slots[variable] = slot
    return best_score


@kernel
def _update_weights(columns: _Columns, state: _TabuState) -> bool:
    """Raise the weights of the violated rows and lower the rest; return whether all rows hold."""
    is_feasible, weights = True, state.weights
    for r in range(len(weights)):
        if columns.lower[r] <= state.activities[r] <= columns.upper[r]:
            weights[r] = max(weights[r] * _WEIGHT_DECAY, _MIN_WEIGHT * columns.unit[r])
        else:
            weights[r] = min(weights[r] * _WEIGHT_GROWTH, _MAX_WEIGHT * columns.unit[r])
            is_feasible = False
    return is_feasible


@kernel
def _add_column(columns: _Columns, state: _TabuState, slot: int, sign: int) -> None:
    for i in range(columns.start[slot], columns.start[slot + 1]):
        state.activities[columns.row[i]] += sign * columns.coefficient[i]


@kernel
def _compute_penalty(columns: _Columns, state: _TabuState, slot: int) -> float:
    """Return the rise in the price of slack and violation if the column of `slot` is added."""
    penalty = 0.0
    for i in range(columns.start[slot], columns.start[slot + 1]):
        r = columns.row[i]
        lower, upper, before = columns.lower[r], columns.upper[r], state.activities[r]
        after = before + columns.coefficient[i]
        clipped_before, clipped_after = (
            min(max(before, lower), upper),
            min(max(after, lower), upper),
        )
        penalty += state.weights[r] * (abs(after - clipped_after) - abs(before - clipped_before))
        penalty -= state.multipliers[r] * (clipped_after - clipped_before)
    return penalty
