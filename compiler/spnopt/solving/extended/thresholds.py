"""Maximise `weight * value + reward`, where the value has a lower limit, by the plain solvers.

The value is the log-probability plus the limit's other terms, which fold into the leaves. The
maximum reward is found by bisection. Each probe asks whether any point with at least that reward
reaches the limit, so the solver prunes at the limit from the start, and stops at one solution.
"""

import math
import sys
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from padd.arrays import Ints
from spnopt.constraints.linear import INFINITY
from spnopt.constraints.objective import FLOAT_ERROR, Exact, Objective, scale_terms
from spnopt.solving import registry
from spnopt.solving.extended.folding import FoldedTask, fold_objective
from spnopt.solving.extended.state import ExtendedState
from spnopt.solving.extended.task import ExtendedTask
from spnopt.solving.search.heuristics import compute_upper_bound
from spnopt.solving.state import MIN_GAP, Settings, SolveState
from spnopt.solving.task import Task, build_uniform_circuit

_PROBE_GAP = 1e-6  # nats; a probe that ends this close to the limit is repeated with `MIN_GAP`
_GAP_DIVISOR = 8  # the rewards' rounding, the bisection and each solve get such a share of the gap
_MAX_ACTIVITY = 2**56
_SHORT_RANGE = 256  # bisecting at most this many rewards needs no other aid
_COARSE_NATS, _COARSE_LIMITED_NATS = 30, 5  # measured crossovers; a limit shortens the frontier
_ATTEMPT_SECONDS = 0.1  # for a solve that is either quick or hopeless
_RELAXATION_NATS = 10_000  # the folded range of the reward alone
_TIME_SHARE = 0.4  # of the remaining time, for a step that another could replace


class _Undecided(Exception):
    """A probe ended without a usable answer, as when rounding decides it."""


class _IntegerReward(NamedTuple):
    """The terms' activity is within `error` of `scale` times the reward."""

    terms: dict[int, int]
    scale: Fraction
    error: Exact


def has_coarse_rewards(task: ExtendedTask, folded: FoldedTask) -> bool:
    """Whether walking the frontier beats folding, where a row's duality gap is a reward in size."""
    if task.probability_rows:
        return folded.median_reward >= _COARSE_LIMITED_NATS
    return folded.median_reward >= _COARSE_NATS and task.relaxation.constraints.row_count > 0


def try_solve_threshold(state: ExtendedState, folded: FoldedTask, solver: str) -> None:
    """Solve the task if it has this form. Otherwise, `state` is left unsolved."""
    task, objective = state.task, state.task.objective
    if task.residual is not None or objective.weight < 0:
        return
    if (limit := _merge_limits(task)) is None:
        return
    value, threshold = limit
    terms = dict(objective.terms)
    for column, a in value.terms.items():
        terms[column] = terms.get(column, 0) - objective.weight * a
    magnitudes = task.relaxation.constraints.list_column_magnitudes()
    total = sum(magnitudes[column] for column in terms)
    activity = sum(abs(float(a)) * magnitudes[column] for column, a in terms.items())
    max_activity = min(_GAP_DIVISOR * total * activity / state.settings.gap, _MAX_ACTIVITY)
    reward = _IntegerReward(*scale_terms(terms, magnitudes.__getitem__, math.ceil(max_activity)))
    is_precise = _GAP_DIVISOR * reward.error <= reward.scale * Fraction(state.settings.gap)
    if is_precise and (folded_value := fold_objective(task.relaxation, value)).is_exact:
        with suppress(_Undecided):
            _ThresholdSearch(state, solver, value, threshold, reward).run(folded, folded_value)


def _merge_limits(task: ExtendedTask) -> tuple[Objective, Exact] | None:
    """Return the value and its lower limit, if the probability rows are equivalent to one."""
    rows = task.probability_rows
    if any(row.literals or not row.is_lower_limit for row in rows):
        return None
    forms = [{c: a / Fraction(row.weight) for c, a in row.terms.items()} for row in rows] or [{}]
    if any(form != forms[0] for form in forms):
        return None
    return Objective(1, forms[0]), max((row.lower_limit for row in rows), default=-math.inf)


class _ThresholdSearch:
    def __init__(
        self,
        state: ExtendedState,
        solver: str,
        value: Objective,
        threshold: Exact,
        reward: _IntegerReward,
    ) -> None:
        self._state, self._solver, self._value, self._reward = state, solver, value, reward
        self._task, self._objective = state.task.relaxation, state.task.objective
        self._threshold, self._gap = threshold, state.settings.gap / _GAP_DIVISOR
        self._max_value: Exact = math.inf
        self._closed_bound: Exact = -math.inf  # on the objective where the reward exceeds `_high`
        bounds = self._task.constraints.compute_column_bounds().tolist()
        ends = [sorted(a * x for x in bounds[column]) for column, a in reward.terms.items()]
        # No open point has a reward above `_high`. `_low` is a solution's, or below the minimum.
        self._low, self._high = sum(x[0] for x in ends) - 1, sum(x[1] for x in ends)
        self._min_reward = self._low + 1

    @property
    def _is_first_point(self) -> bool:
        return bool(self._closed_bound == -math.inf)

    def run(self, folded: FoldedTask, folded_value: FoldedTask) -> None:
        state, weight = self._state, self._objective.weight
        log_bound = compute_upper_bound(folded_value.task.circuit) + FLOAT_ERROR
        self._max_value = folded_value.to_objective_bound(log_bound)
        if not weight:
            self._maximise_reward()
        elif not folded.is_exact or has_coarse_rewards(state.task, folded):
            if folded.is_exact and self._threshold == -math.inf:
                self._maximise_objective(self._task, _TIME_SHARE, _ATTEMPT_SECONDS)
            self._walk_frontier()
        else:
            self._maximise_objective(self._task, _TIME_SHARE if self._reward.terms else 1)
            if not state.is_solved:
                min_value = self._threshold - Fraction(FLOAT_ERROR)
                self._limit_reward(state.bound - self._objective.offset - weight * min_value)
                self._maximise_reward()
            if not state.is_solved:
                # With at most the maximum reward, a point below the limit is worse than that one.
                self._maximise_objective(self._restrict_reward(-INFINITY, self._high), 1)

    def _maximise_objective(self, task: Task, time_share: float, seconds: float = math.inf) -> None:
        """Solve without the limit, which gives a bound, and a solution if that reaches it."""
        folded, weight = fold_objective(task, self._objective), self._objective.weight
        settings = self._create_settings(self._gap / weight, time_share).limit_time(seconds)
        log_floor = folded.to_log_value(self._state.value)
        child = self._run_solver(folded, SolveState(folded.task, settings, log_floor))
        self._state.update_upper_bound(folded.to_objective_bound(child.log_bound))

    def _walk_frontier(self) -> None:
        """Visit the Pareto frontier by descending reward, which is short if rewards are large."""
        state, weight, offset = self._state, self._objective.weight, self._objective.offset
        while not state.is_solved:
            self._maximise_reward()
            if state.is_solved or self._low < self._min_reward:
                return
            folded = fold_objective(self._restrict_reward(self._low, INFINITY), self._value)
            settings = self._create_settings(self._gap / weight, 1)
            child = self._run_solver(folded, SolveState(folded.task, settings))
            state.settings.deadline.check()
            self._threshold = folded.to_objective_bound(child.log_bound + 2 * FLOAT_ERROR)
            bound = weight * self._threshold + self._bound_reward() + offset
            self._closed_bound = max(self._closed_bound, bound)
            self._high = self._low - 1
            needed = state.value - offset - weight * self._max_value  # to improve the incumbent
            minimum = math.floor(needed * self._reward.scale - self._reward.error)
            self._min_reward = max(self._min_reward, minimum)
            self._low = self._min_reward - 1
            self._report_bound()

    def _maximise_reward(self) -> None:
        """Bisect until `_low` is a solution's reward within the tolerance of `_high`."""
        state, tolerance = self._state, math.floor(self._reward.scale * Fraction(self._gap))
        if state.incumbent is not None and self._is_first_point:
            self._low = self._compute_reward(state.incumbent)
        elif self._low < self._high and not self._probe_reward(self._min_reward, 1):
            self._high = self._low
        self._report_bound()
        short_range = _SHORT_RANGE if self._threshold > -math.inf else 0
        if self._is_first_point and self._high - self._low > max(tolerance, short_range):
            self._bound_without_circuit(tolerance)
        ceiling, was_infeasible = self._high, False  # above `ceiling`, a probe has timed out
        while self._high - self._low > tolerance and not state.is_solved:
            # Rewards that are not small integers are sparse, so `_low` is soon the maximum.
            is_sparse = was_infeasible and self._high - self._low > _SHORT_RANGE
            nearest = self._low + tolerance + 1
            target = nearest if is_sparse else max((self._low + ceiling + 1) // 2, nearest)
            outcome = self._probe_reward(target, 1 if target == nearest else _TIME_SHARE)
            was_infeasible = outcome is False
            if was_infeasible:
                self._high = target - 1
            ceiling = min(target - 1 if outcome is None else ceiling, self._high)
            self._report_bound()

    def _probe_reward(self, minimum: int, time_share: float) -> bool | None:
        """Return whether a point reaches both `minimum` and the limit; None after a timeout."""
        is_redundant = minimum == self._min_reward and self._is_first_point
        task = self._task if is_redundant else self._restrict_reward(minimum, INFINITY)
        folded = fold_objective(task, self._value)
        limit = folded.to_log_value(self._threshold)
        target = max(limit - FLOAT_ERROR / 2, -sys.float_info.max)
        for gap in (_PROBE_GAP, MIN_GAP):
            settings = self._create_settings(gap, time_share)
            log_floor = math.nextafter(target - 2 * gap, -math.inf)
            child = SolveState(folded.task, settings, log_floor, target)
            self._run_solver(folded, child, has_limit=True)
            if child.incumbent is not None and child.log_value >= target:
                self._low = self._compute_reward(folded.lift_point(child.incumbent))
                return True
            if not child.is_solved:
                self._state.settings.deadline.check()
                if time_share == 1:
                    raise _Undecided
                return None
            if child.log_bound < target:
                break
        return False

    def _bound_without_circuit(self, tolerance: int) -> None:
        """Maximise the reward under the rows alone, which is enough if the limit is slack."""
        factor = Fraction(
            _RELAXATION_NATS, max(self._high - self._min_reward, 2 * _RELAXATION_NATS)
        )
        terms = {column: a * factor for column, a in self._reward.terms.items()}
        constraints = self._task.constraints
        uniform = Task(build_uniform_circuit(constraints.variables), constraints)
        folded = fold_objective(uniform, Objective(1, terms))
        settings = self._create_settings(factor * max(tolerance, 2), _TIME_SHARE)
        child = SolveState(folded.task, settings.limit_time(_ATTEMPT_SECONDS))
        previous = self._state.value
        self._run_solver(folded, child)
        if self._state.value > previous:
            assert self._state.incumbent is not None
            self._low = max(self._low, self._compute_reward(self._state.incumbent))
        bound = folded.to_objective_bound(child.log_bound + FLOAT_ERROR)
        self._high = min(self._high, math.floor(bound / factor))
        self._report_bound()

    def _run_solver(
        self, folded: FoldedTask, child: SolveState, has_limit: bool = False
    ) -> SolveState:
        state = self._state
        state.settings.deadline.check()
        registry.advance_state(child, self._solver)
        state.route += child.route
        point = child.incumbent
        is_accepted = point is not None and state.submit_point(folded.lift_point(point))
        if child.interrupted:
            raise KeyboardInterrupt
        if has_limit and child.log_value >= child.log_target and not is_accepted:
            raise _Undecided
        return child

    def _create_settings(self, gap: Exact, time_share: float) -> Settings:
        settings = self._state.settings
        limited = settings.limit_time(time_share * settings.deadline.remaining_seconds)
        return replace(limited, gap=max(float(min(gap, 1)), MIN_GAP))

    def _restrict_reward(self, lower: int, upper: int) -> Task:
        terms = self._reward.terms
        arrays = np.fromiter(terms, np.int64), np.fromiter(terms.values(), np.int64)
        return Task(self._task.circuit, self._task.constraints.add_row(*arrays, lower, upper))

    def _compute_reward(self, point: Ints) -> int:
        values = self._task.constraints.encode_point(point).tolist()
        return int(sum(a * values[column] for column, a in self._reward.terms.items()))

    def _limit_reward(self, maximum: Exact) -> None:
        if maximum < math.inf:
            scaled = math.floor(maximum * self._reward.scale + self._reward.error)
            self._high = min(self._high, max(scaled, self._low))

    def _bound_reward(self) -> Exact:
        return (self._high + self._reward.error) / self._reward.scale

    def _report_bound(self) -> None:
        objective, bound = self._objective, -math.inf
        if self._high >= self._min_reward:
            bound = objective.weight * self._max_value + self._bound_reward() + objective.offset
        self._state.update_upper_bound(max(bound, self._closed_bound))
