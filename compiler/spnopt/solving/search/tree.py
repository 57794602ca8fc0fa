"""The open nodes of a best-first search, which any number of threads advance in bounded steps."""

import heapq
import itertools
import math
import threading
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from padd.arrays import Bools, Ints
from spnopt.solving.search.annealing.solver import run_annealing
from spnopt.solving.search.auxiliary import AuxiliarySearch
from spnopt.solving.search.branching import EXHAUSTIVE
from spnopt.solving.search.decomposition import find_independent_parts
from spnopt.solving.search.dense.splitting import split_latents
from spnopt.solving.search.message_passing import run_message_passing
from spnopt.solving.search.relaxation import Region, Relaxation
from spnopt.solving.search.shrinking import shrink_region
from spnopt.solving.search.subproblem import Subproblem
from spnopt.solving.search.visit import visit_region

# Loop steps in one visit. A long visit amortises its setup, and a short one meets deadlines, so
# the limit grows with the work so far and with the cost of a sweep.
_MIN_WORK_LIMIT, _MAX_WORK_LIMIT, _WORK_DIVISOR, _MIN_SWEEPS = 400_000, 8_000_000, 32, 20
_SHRINK_FRACTION = 0.7  # a region with at most this fraction of its choices left is rebuilt
_MAX_QUEUE_SIZE = 500  # with more open regions the search is depth first, to limit memory
_LARGE_EDGES = 250_000
_MAX_NESTING = 24  # of decompositions, each of which deepens the recursion
_MAX_CACHED_PARTS = 5000  # limits memory
_MIN_PART_GAP = 1e-12  # a smaller gap would be lost in rounding
_MIN_BATCH, _BATCH_DIVISOR = 8, 64  # parts advanced for each summation, which reads all the parts
_MESSAGE_RATIO, _ANNEALING_RATIO = 3, 1  # loop steps of each for one step of branching
# Loop steps before annealing starts. On a sparse circuit, branching alone finds good solutions.
_DENSE_ANNEALING_DELAY, _ANNEALING_DELAY = 2_000_000, 30_000_000
_SPLITTING_RATIO, _SPLITTING_DELAY = 1, 60_000_000  # likewise, for splitting latent variables


@dataclass
class SearchStatistics:
    """The counters, seed and cache that a search shares with the searches of its parts."""

    seed: int = 0
    work: int = 0
    node_count: int = 0
    part_cache: dict[tuple[object, ...], Search] = field(default_factory=dict)


class Subtree(NamedTuple):
    """An open node without its solver state, on the base problem's slots and scale."""

    is_allowed: Bools
    log_bound: float


class Search:
    """Maximises a base problem: `log_bound` decreases to within `gap` of `log_value`."""

    def __init__(
        self,
        problem: Subproblem,
        gap: float,
        statistics: SearchStatistics,
        on_solution: Callable[[Ints], object] | None = None,
        nesting: int = 0,
        log_floor: float = -math.inf,
    ) -> None:
        self._problem, self._gap, self._statistics = problem, gap, statistics
        self._on_solution, self._nesting, self._is_first_visit = on_solution, nesting, True
        # In a list, so that the annealer can read it without a reference cycle.
        incumbent: list[tuple[float, Ints | None]] = [(log_floor, None)]
        self._incumbent, self._closed_bound, self._message_bound = incumbent, -math.inf, math.inf
        self._lock, self._sequence = threading.Lock(), itertools.count()
        self._queue: list[tuple[float, int, Region | _AndNode]] = []
        self._running: list[Region] = []
        self._messages = AuxiliarySearch(run_message_passing(problem, gap), _MESSAGE_RATIO)
        events = run_annealing(problem, lambda: incumbent[0], statistics.seed)
        self._annealing = AuxiliarySearch(events, _ANNEALING_RATIO)
        events = split_latents(problem, lambda: incumbent[0][0])
        self._splitting = AuxiliarySearch(events, _SPLITTING_RATIO)
        self._root = Relaxation(problem, log_floor).to_region()
        self._push_job(self._root)

    @property
    def log_value(self) -> float:
        return self._incumbent[0][0]

    @property
    def slots(self) -> Ints | None:
        return self._incumbent[0][1]

    @property
    def is_finished(self) -> bool:
        with self._lock:
            return not self._queue and not self._running

    @property
    def log_bound(self) -> float:
        with self._lock:
            jobs = [*self._running, *(job for _, _, job in self._queue)]
            bound = max([self._closed_bound, *(job.log_bound for job in jobs)])
            return max(min(bound, self._message_bound), self.log_value)

    @property
    def is_large(self) -> bool:
        """Whether one visit takes long enough that a second thread should anneal during it."""
        return self._problem.net.edges >= _LARGE_EDGES and len(self._problem.rows.lower) > 0

    @property
    def closed_bound(self) -> float:
        """A log-bound on all the nodes that are no longer open."""
        return self._closed_bound

    def list_open_subtrees(self) -> list[Subtree]:
        """Call this, and `replace_open_subtrees`, only while no thread advances the search."""
        subtrees = []
        for _, _, job in self._queue:
            problem = job.relaxation.problem if isinstance(job, Region) else job.problem
            slots = problem.base_slot[job.is_allowed if isinstance(job, Region) else slice(None)]
            is_allowed = np.zeros(self._problem.slot_count, bool)
            is_allowed[slots] = is_allowed[problem.fixed_slots] = True
            subtrees.append(Subtree(is_allowed, min(job.log_bound, self._message_bound)))
        return subtrees

    def replace_open_subtrees(self, subtrees: list[Subtree], closed_bound: float) -> None:
        """Record that all open nodes outside `subtrees` are at most `closed_bound`."""
        regions = (replace(self._root, **subtree._asdict()) for subtree in subtrees)
        queue = sorted((-region.log_bound, -next(self._sequence), region) for region in regions)
        self._closed_bound, self._is_first_visit = max(self._closed_bound, closed_bound), False
        self._queue = [*queue]

    def submit_solution(self, log_value: float, slots: Ints) -> None:
        with self._lock:
            if log_value <= self.log_value:
                return
            self._incumbent[0] = log_value, slots
        if self._on_solution is not None:
            self._on_solution(slots)

    def advance(self) -> bool:
        """Do a bounded amount of work; return False if none was available."""
        if any(map(self._advance_auxiliary, (self._messages, self._annealing, self._splitting))):
            return True
        if self._running and not self._queue and self.is_large:  # this thread would be idle
            return self._advance_auxiliary(self._annealing, is_free=True)
        with self._lock:
            while self._queue and self._is_closed(job := self._queue[0][2]):
                self._closed_bound = max(self._closed_bound, job.log_bound)
                heapq.heappop(self._queue)
            if not self._queue:
                return False
            if isinstance(job, Region):  # an AND node stays queued, for other threads to join
                self._running.append(job)
                heapq.heappop(self._queue)
        if isinstance(job, _AndNode):
            return job.advance(self)
        closed_bound, children = self._explore_region(job)
        with self._lock:
            self._closed_bound = max(self._closed_bound, closed_bound)
            for child in children:
                self._push_job(child)
            self._running.remove(job)
        return True

    def _advance_auxiliary(self, auxiliary: AuxiliarySearch, is_free: bool = False) -> bool:
        if (results := auxiliary.advance(is_free)) is None:
            return False
        for log_bound, slots in results:
            if slots is not None:
                self.submit_solution(self._problem.evaluate(slots), slots)
            with self._lock:
                self._message_bound = min(self._message_bound, log_bound)
        return True

    def _is_closed(self, job: Region | _AndNode) -> bool:
        is_pruned = min(job.log_bound, self._message_bound) <= self.log_value + self._gap / 2
        return is_pruned or (isinstance(job, _AndNode) and job.is_finished)

    def _push_job(self, job: Region | _AndNode) -> None:
        priority = -job.log_bound if len(self._queue) < _MAX_QUEUE_SIZE else -math.inf
        heapq.heappush(self._queue, (priority, -next(self._sequence), job))

    def _explore_region(self, region: Region) -> tuple[float, list[Region | _AndNode]]:
        is_imported = region.relaxation is self._root.relaxation and not self._is_first_visit
        if is_imported and region.is_reduced_to(_SHRINK_FRACTION):
            return -math.inf, [self._rebuild_region(region)]
        statistics, size = self._statistics, region.relaxation.size
        work_limit = max(statistics.work // _WORK_DIVISOR, _MIN_WORK_LIMIT, _MIN_SWEEPS * size)
        work_limit = min(work_limit, _MAX_WORK_LIMIT)
        visit = visit_region(region, self.log_value, self._gap / 2, EXHAUSTIVE, work_limit)
        statistics.work += visit.scalars.work
        statistics.node_count += visit.scalars.node_count
        if improvement := visit.improvement:
            self.submit_solution(*improvement)
        if visit.is_finished:
            return visit.closed_bound, []
        remainder = visit.merge_open_regions()
        if not self._is_first_visit:
            self._messages.add_work_credit(visit.scalars.work)
        delay = _DENSE_ANNEALING_DELAY if region.relaxation.dense else _ANNEALING_DELAY
        if statistics.work > delay:
            self._annealing.add_work_credit(visit.scalars.work)
        if statistics.work > _SPLITTING_DELAY:
            self._splitting.add_work_credit(visit.scalars.work)
        is_first_visit, self._is_first_visit = self._is_first_visit, False
        if remainder.is_reduced_to(_SHRINK_FRACTION) or (
            is_first_visit and region.relaxation.needs_rebuild
        ):
            return visit.closed_bound, [self._rebuild_region(remainder)]
        return visit.closed_bound, [*visit.iter_open_regions()]

    def _rebuild_region(self, region: Region) -> Region | _AndNode:
        reduced, multipliers = shrink_region(region, self.log_value, self._gap)
        if reduced.log_scale == -math.inf:
            return replace(region, log_bound=reduced.log_dropped)
        if self._nesting < _MAX_NESTING and (parts := find_independent_parts(reduced)):
            # The parts' gaps sum to at most half of the gap. Rounding them adds cache hits.
            gap = max(self._gap / 4 ** math.ceil(math.log(2 * len(parts), 4)), _MIN_PART_GAP)
            searches = [(self._get_part_search(part, gap), slots) for part, slots in parts]
            return _AndNode(reduced, searches, region.log_bound)
        relaxation = Relaxation(reduced, self.log_value).enable_lookahead()
        return relaxation.to_region(multipliers, region.log_bound)

    def _get_part_search(self, part: Subproblem, gap: float) -> Search:
        """Return the search of `part`, which another branch may have started or finished."""
        cache = self._statistics.part_cache
        key = (gap, *(array.tobytes() for array in (part.start, *part.net, *part.rows)))
        if (search := cache.get(key)) is None:
            if len(cache) >= _MAX_CACHED_PARTS:
                cache.clear()
            search = cache[key] = Search(part, gap, self._statistics, nesting=self._nesting + 1)
        return search


class _AndNode:
    """A product of independent parts, each with a separate search."""

    def __init__(
        self, problem: Subproblem, parts: list[tuple[Search, Ints]], log_bound: float
    ) -> None:
        self.problem, self._parts, self._open = problem, parts, [search for search, _ in parts]
        self._cursor, self._lock = itertools.count(), threading.Lock()
        self.log_bound, self.is_finished = log_bound, False

    def advance(self, parent: Search) -> bool:
        """Advance a batch of open parts in round robin, then sum the parts' values and bounds."""
        pending, has_advanced = self._open, False
        for _ in range(min(len(pending), _MIN_BATCH + len(self._parts) // _BATCH_DIVISOR)):
            has_advanced |= pending[next(self._cursor) % len(pending)].advance()
        self._open = pending = [search for search in pending if not search.is_finished]
        problem, searches = self.problem, [search for search, _ in self._parts]
        value = problem.log_scale + sum(search.log_value for search in searches)
        if value > parent.log_value:
            chosen = [slots[search.slots] for search, slots in self._parts]
            parent.submit_solution(value, problem.to_base_slots(np.concatenate(chosen)))
        bounds = [search.log_bound for search in searches]
        total = -math.inf if -math.inf in bounds else sum(bounds)
        with self._lock:
            self.log_bound = min(self.log_bound, problem.to_base_bound(total))
        self.is_finished |= not pending
        return has_advanced or self.is_finished
