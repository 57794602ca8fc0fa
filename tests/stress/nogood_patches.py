"""Patch sets that send every constrained problem to the conflict-driven search."""

import math
import threading
import time

import numpy as np

from spnopt._support.deadline import NO_DEADLINE
from spnopt.solving.search.nogoods import loading, solver


class ExclusiveScheduler:
    """Starts the conflict-driven search at once, and leaves branching no work while it exists."""

    def __init__(self, state, statistics):
        self._state, self._lock, self._searches = state, threading.Lock(), []

    def advance(self):
        with self._lock:
            if not self._searches:
                loading.try_load_kernels(NO_DEADLINE)
                self._searches.append(solver.create_search(self._state))
        search = self._searches[0]
        if search is None or search.is_finished:
            return False
        if not search.advance():
            time.sleep(0.001)  # other threads hold every job
        return True


def skip_root_filtering(state, encoding):
    return np.ones(encoding.base.slot_count, bool), -math.inf


_PACKAGE = "solving.search.nogoods"
EXCLUSIVE = {"solving.search.engine.NogoodScheduler": ExclusiveScheduler}
UNFILTERED = {f"{_PACKAGE}.solver._filter_root": skip_root_filtering}
COMPONENTS_ONLY = {
    f"{_PACKAGE}.solver._FEASIBILITY_DIVISOR": 10**9,
    f"{_PACKAGE}.solver._MIXTURE_DIVISOR": 10**9,
    f"{_PACKAGE}.solver._SLICE_WORK": 2000,
}
SMALL_LIMITS = {
    f"{_PACKAGE}.worker._FIRST_CLAUSE_LIMIT": 2,
    f"{_PACKAGE}.worker._CLAUSE_LIMIT_STEP": 2,
    f"{_PACKAGE}.rounds._MIN_SPLIT_NODES": 0,
}
NOGOOD_PATCH_SETS = (EXCLUSIVE | UNFILTERED, EXCLUSIVE, COMPONENTS_ONLY, SMALL_LIMITS)
