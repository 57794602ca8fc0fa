"""The conflict-driven search of one task, which any number of threads advance in slices."""

import math
import threading

import numpy as np

from padd.arrays import Bools
from spnopt.solving.search.branching import TIGHTEN
from spnopt.solving.search.dense.selection import NO_SWEEPER, DenseSweeper
from spnopt.solving.search.encoding import Encoding
from spnopt.solving.search.nogoods.formula import Formula, build_formula
from spnopt.solving.search.nogoods.rounds import Rounds
from spnopt.solving.search.nogoods.worker import MIXTURE, Job, Worker
from spnopt.solving.search.relaxation import Relaxation
from spnopt.solving.search.visit import visit_region
from spnopt.solving.state import SolveState

_SLICE_WORK = 3_000_000  # loop steps before a thread returns to check the deadline
_FEASIBILITY_DIVISOR, _MIXTURE_DIVISOR = 2, 8  # the mixture's job gets one part of this many


def create_search(state: SolveState) -> NogoodSearch | None:
    """Return None if the root's domains leave no row to learn from, or a row is too large."""
    encoding = Encoding(state.task.circuit, state.task.constraints)
    is_allowed, log_closed_bound = _filter_root(state, encoding)
    if is_allowed is None:
        return None
    problem, _ = encoding.base.restrict(is_allowed, encoding.base.net, -math.inf)
    if problem.log_scale == -math.inf or not len(problem.rows.lower):
        return None
    if (formula := build_formula(problem)) is None:
        return None
    state.route.append("nogoods")
    relaxation = Relaxation(problem, state.log_value)
    return NogoodSearch(state, encoding, relaxation, formula, log_closed_bound)


def _filter_root(state: SolveState, encoding: Encoding) -> tuple[Bools | None, float]:
    """Return the slots that one visit leaves, or None if it solves; and a bound on the rest."""
    region = Relaxation(encoding.base, state.log_value, rewrite=False).to_region()
    root = visit_region(region, state.log_value, state.settings.gap / 2, TIGHTEN, 0)
    if improvement := root.improvement:
        state.submit_solution(encoding.to_point(improvement[1]))
    if root.is_finished:
        state.update_upper_bound(root.closed_bound)
        return None, root.closed_bound
    return root.merge_open_regions().is_allowed, root.closed_bound


class NogoodSearch:
    """Reports to `state`. Values are logarithms on the relaxation's scale, unless named `log_`."""

    def __init__(
        self,
        state: SolveState,
        encoding: Encoding,
        relaxation: Relaxation,
        formula: Formula,
        log_closed_bound: float,
    ) -> None:
        self._state, self._encoding, self._relaxation = state, encoding, relaxation
        self._formula, self._log_closed_bound = formula, log_closed_bound
        self._problem, self._lock = relaxation.problem, threading.Lock()
        self.workers: list[Worker] = []
        self._idle: list[Worker] = []
        self._paused: list[Worker] = []  # each has an unfinished job
        self._incumbent_value, self.is_finished = -math.inf, False
        net = relaxation.net
        log_weights = net.log_weight[net.start[-2] :]
        if relaxation.dense is not None:  # its trees include their weights
            log_weights = np.zeros(relaxation.dense.program.tree_count)
        self._rounds = Rounds(log_weights, state.settings.threads)
        self._start_round()
        # One job covers everything. It ends first if the rows have few solutions, or none.
        self._mixture, self._is_mixture_running = self._create_worker(), False
        self._mixture.start_job(Job(MIXTURE))

    @property
    def work(self) -> int:
        return sum(worker.work for worker in self.workers)

    def advance(self) -> bool:
        """Run one slice of a job; return False if every job is running or the search has ended."""
        with self._lock:
            if self.is_finished or (worker := self._acquire_worker()) is None:
                return False
            cutoff = target = floor = self._get_floor()
            if worker is not self._mixture:
                target = self._rounds.get_target(floor)
                cutoff = self._rounds.get_cutoff(worker.job, floor)
        is_exhausted = worker.advance(cutoff, target, self._incumbent_value, _SLICE_WORK)
        if (improvement := worker.improvement) is not None:
            slots = self._problem.to_base_slots(improvement[1])
            self._state.submit_solution(self._encoding.to_point(slots))
        with self._lock:
            if improvement is not None:
                self._incumbent_value = max(self._incumbent_value, improvement[0])
            bound = self._release_worker(worker, is_exhausted)
        if bound < math.inf:
            is_zero = bound <= self._relaxation.min_value
            log_bound = self._problem.to_base_bound(-math.inf if is_zero else bound)
            self._state.update_upper_bound(max(log_bound, self._log_closed_bound))
        return True

    def _get_floor(self) -> float:
        """Return the lowest useful target, which never decreases."""
        value = self._state.log_value - self._problem.log_scale
        self._incumbent_value = max(self._incumbent_value, value)
        return max(self._incumbent_value + self._state.settings.gap / 2, self._relaxation.min_value)

    def _start_round(self) -> None:
        self._rounds.start_round(self._get_floor(), self._state.log_bound - self._problem.log_scale)

    def _create_worker(self) -> Worker:
        query_slot_count = self._state.task.circuit.variables.slot_count
        slot_count = int(np.searchsorted(self._problem.base_slot, query_slot_count))
        dense = NO_SWEEPER
        if (layers := self._relaxation.dense) is not None:
            dense = DenseSweeper.allocate(layers.program, self._problem.slot_count)
        self.workers.append(Worker(self._formula, self._relaxation.net, slot_count, dense))
        return self.workers[-1]

    def _acquire_worker(self) -> Worker | None:
        divisor = _FEASIBILITY_DIVISOR if self._state.value == -math.inf else _MIXTURE_DIVISOR
        if not self._is_mixture_running and divisor * self._mixture.work <= self.work:
            self._is_mixture_running = True
            return self._mixture
        if self._paused:
            return self._paused.pop(0)
        if (job := self._rounds.take_job()) is None:
            return None
        worker = self._idle.pop() if self._idle else self._create_worker()
        worker.start_job(job)
        return worker

    def _release_worker(self, worker: Worker, is_exhausted: bool) -> float:
        """Return the bound that is now proven on the solutions that no worker has evaluated."""
        if worker is self._mixture:
            self._is_mixture_running = False
            self.is_finished |= is_exhausted
            return self._get_floor() if is_exhausted else math.inf
        (self._idle if is_exhausted else self._paused).append(worker)
        if not (is_exhausted and self._rounds.finish_job()):
            return math.inf
        floor = self._get_floor()
        target = self._rounds.get_target(floor)
        if target > floor:
            self._start_round()
        else:
            self.is_finished = True
        return target
