"""Searches that are interleaved with branching, each in a fixed ratio to its work."""

import threading
from collections.abc import Iterator
from typing import NamedTuple

from padd.arrays import Ints

_SLICE_WORK = 1_600_000  # loop steps before a thread returns to check the deadline


class AuxiliaryResult(NamedTuple):
    log_bound: float
    slots: Ints | None  # a feasible assignment, if one was found


ProgressEvents = Iterator[int | AuxiliaryResult]  # an integer is the work since the previous one


class AuxiliarySearch:
    def __init__(self, events: ProgressEvents, work_ratio: float) -> None:
        self._events, self._work_ratio, self._credit = events, work_ratio, 0.0
        self._is_finished, self._lock = False, threading.Lock()

    def add_work_credit(self, work: int) -> None:
        self._credit += self._work_ratio * work

    def advance(self, is_free: bool = False) -> list[AuxiliaryResult] | None:
        """Run one slice, and return its results; None if finished, out of credit or running.

        With `is_free` the slice needs no credit, and uses none.
        """
        has_credit = is_free or self._credit > 0
        if self._is_finished or not has_credit or not self._lock.acquire(blocking=False):
            return None
        work = 0
        try:
            for event in self._events:
                if isinstance(event, AuxiliaryResult):
                    return [event]
                if (work := work + event) >= _SLICE_WORK:
                    return []
            self._is_finished = True
            return []
        finally:
            self._credit -= 0 if is_free else work
            self._lock.release()
