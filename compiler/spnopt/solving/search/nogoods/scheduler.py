"""Decide when the conflict-driven search runs beside branching, and for what share of the work."""

import math
import threading

from spnopt.solving.search.nogoods.loading import try_load_kernels
from spnopt.solving.search.nogoods.solver import NogoodSearch, create_search
from spnopt.solving.search.tree import SearchStatistics
from spnopt.solving.state import SolveState

_DELAY = 20_000_000  # loop steps, within which branching solves most tasks
# Under a few long rows branching proves sooner, since it does not split a target among components.
_MIN_ROWS_PER_VARIABLE = 2
_MANY_ROWS_RATIO, _FEASIBILITY_RATIO = 16, 2  # loop steps for one step of branching


class NogoodScheduler:
    """Starts a `NogoodSearch` when the rows prove hard, and limits its share of the work."""

    def __init__(self, state: SolveState, statistics: SearchStatistics) -> None:
        self._state, self._statistics, self._lock = state, statistics, threading.Lock()
        self._search: NogoodSearch | None = None
        self._first_work = 0
        self._next_attempt: float = _DELAY

    def advance(self) -> bool:
        """Run one slice; return False if there is no work, or no credit for it."""
        work = self._statistics.work
        if work < _DELAY or not (ratio := self._get_work_ratio()):
            return False
        if self._search is not None:
            has_credit = self._search.work <= ratio * (work - self._first_work)
            return has_credit and self._search.advance()
        if self._lock.acquire(blocking=False):
            try:
                if work >= self._next_attempt:
                    self._start_search(work)
            finally:
                self._lock.release()
        return self._search is not None

    def _start_search(self, work: int) -> None:
        self._first_work, self._next_attempt = work, 2 * work  # another process may be compiling
        if try_load_kernels(self._state.deadline):
            self._search, self._next_attempt = create_search(self._state), math.inf

    def _get_work_ratio(self) -> int:
        constraints = self._state.task.constraints
        variable_count = len(constraints.variables) + len(constraints.helpers)
        has_many_rows = constraints.row_count >= _MIN_ROWS_PER_VARIABLE * variable_count
        if has_many_rows and not constraints.automata:  # the chain solver takes those
            return _MANY_ROWS_RATIO
        return _FEASIBILITY_RATIO if constraints.row_count and self._state.value == -math.inf else 0
