"""`solver="search"`: run the branch and bound on every thread, to optimality or the deadline."""

import math
import threading
import time
from contextvars import copy_context
from functools import cached_property

from spnopt.solving.search import warmup
from spnopt.solving.search.branching import explore_tree
from spnopt.solving.search.chains.solver import create_chain_search
from spnopt.solving.search.distributed import run_round
from spnopt.solving.search.encoding import Encoding
from spnopt.solving.search.nogoods.scheduler import NogoodScheduler
from spnopt.solving.search.tree import Search, SearchStatistics
from spnopt.solving.state import SolveState

# A short solve ends sooner without the start-up cost of threads, or of numba.
_SERIAL_SECONDS, _INTERPRETED_SECONDS = 0.01, 0.3
_IDLE_SECONDS = 0.0005  # a thread without work sleeps, while another opens more regions
_LOCAL_SECONDS = 1.0  # about the time that workers take to start
_MIN_ROUND_SECONDS, _ROUND_SHARE = 0.5, 0.25
_REPORT_SECONDS = 0.05
_REPORT_BACKOFF = 20  # the interval grows by this multiple of a report's time, to limit overhead


def solve(state: SolveState) -> None:
    Engine(state).advance(math.inf)


class Engine:
    """A resumable search that reports to a `SolveState`."""

    def __init__(self, state: SolveState) -> None:
        self._state, self.statistics = state, SearchStatistics(state.settings.seed)
        self._chain, self._credited_work = create_chain_search(state), 0
        self._nogoods = NogoodScheduler(state, self.statistics)
        self._started = time.monotonic()

    @cached_property
    def _encoding(self) -> Encoding:
        return Encoding(self._state.task.circuit, self._state.task.constraints)

    @cached_property
    def _search(self) -> Search:
        state, encoding = self._state, self._encoding
        return Search(
            encoding.base,
            state.settings.gap,
            self.statistics,
            on_solution=lambda slots: state.submit_solution(encoding.to_point(slots)),
            log_floor=state.log_value if state.incumbent is None else -math.inf,
        )

    @property
    def is_finished(self) -> bool:
        has_started = "_search" in vars(self)
        return self._state.is_solved or (has_started and self._search.is_finished)

    def advance(self, seconds: float) -> None:
        """Search for about `seconds`, or until the task is solved or the deadline passes."""
        state, stop = self._state, threading.Event()
        state.route.append("search")
        end = min(time.monotonic() + seconds, state.deadline.instant)
        # The chain solver's initial credit may save building the search, with its many helpers.
        while self._chain.advance() is not None:
            if state.is_solved:
                return
            if time.monotonic() >= end:
                if state.incumbent is None and not state.task.constraints.automata:
                    self._search.advance()  # one visit usually finds an incumbent
                    state.update_upper_bound(self._search.log_bound)
                return
        self._share_incumbent()
        serial_seconds = _SERIAL_SECONDS if explore_tree.is_loaded else _INTERPRETED_SECONDS
        try:
            is_parallel = self._search.is_large and state.settings.threads > 1
            if not is_parallel or time.monotonic() + serial_seconds >= end:
                self._run_worker(min(time.monotonic() + serial_seconds, end), stop)
            while not self.is_finished and time.monotonic() < end:
                is_compiled = warmup.try_load_kernels(state.deadline.remaining_seconds)
                if not is_compiled and warmup.is_deferred():  # poll the cache between slices
                    self._run_pool(1, min(time.monotonic() + _INTERPRETED_SECONDS, end))
                else:
                    self._run_parallel(state.settings.threads if is_compiled else 1, end)
        finally:
            state.update_upper_bound(self._search.log_bound)
            self.statistics.part_cache.clear()  # breaks the parts' reference cycles

    def _share_incumbent(self) -> None:
        # The value is read first: another thread may improve the incumbent in between.
        search, log_value, point = self._search, self._state.log_value, self._state.incumbent
        if point is not None and log_value > search.log_value:
            search.submit_solution(log_value, self._encoding.to_slots(point))

    def _advance_auxiliary(self) -> bool:
        """Run one slice of the chain or nogood solver; return False if both are out of credit."""
        previous_work, self._credited_work = self._credited_work, self.statistics.work
        self._chain.add_work_credit(self._credited_work - previous_work)
        if self._chain.advance() is None and not self._nogoods.advance():
            return False
        self._share_incumbent()
        return True

    def _run_parallel(self, thread_count: int, end: float) -> None:
        """Use threads, and with `jobs`, workers once the task has proved hard."""
        state = self._state
        while not self.is_finished and (now := time.monotonic()) < end:
            if state.settings.jobs == 1:
                self._run_pool(thread_count, end)
                return
            # Rounds grow with the time so far, since each repeats the subtrees' setup.
            elapsed = now - self._started
            seconds = min(max(_ROUND_SHARE * elapsed, _MIN_ROUND_SECONDS), end - now)
            seed = state.settings.seed + int(1000 * elapsed)
            is_worthwhile = min(elapsed, state.deadline.remaining_seconds) >= _LOCAL_SECONDS
            if not (is_worthwhile and run_round(state, self._search, seconds, seed)):
                self._run_pool(thread_count, now + seconds)
            state.update_upper_bound(self._search.log_bound)

    def _run_pool(self, thread_count: int, end: float) -> None:
        """The calling thread only waits, so that Ctrl-C never interrupts one that holds a lock."""
        from concurrent.futures import ThreadPoolExecutor, wait

        stop = threading.Event()
        with ThreadPoolExecutor(thread_count) as pool:
            try:
                contexts = [copy_context() for _ in range(thread_count)]
                workers = [pool.submit(each.run, self._run_worker, end, stop) for each in contexts]
                while wait(workers, _REPORT_SECONDS).not_done:
                    pass
            finally:
                stop.set()
        for worker in workers:
            worker.result()

    def _run_worker(self, end: float, stop: threading.Event) -> None:
        search, report_at = self._search, time.monotonic() + _REPORT_SECONDS
        try:
            while not stop.is_set():
                if not (self._advance_auxiliary() or search.advance()) and not search.is_finished:
                    time.sleep(_IDLE_SECONDS)
                now = time.monotonic()
                if self.is_finished or now >= end:
                    return
                if now >= report_at:
                    self._state.update_upper_bound(search.log_bound)
                    report_at = now + _REPORT_SECONDS + _REPORT_BACKOFF * (time.monotonic() - now)
        except BaseException:
            stop.set()
            raise
