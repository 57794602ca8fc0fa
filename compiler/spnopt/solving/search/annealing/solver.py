"""Repeat annealing runs, from scratch and from a pool of the best local optima."""

import math
from collections.abc import Callable, Generator

import numpy as np

from padd.arrays import Ints
from spnopt.solving.search.annealing.annealer import MIN_IMPROVEMENT, Annealer, LocalOptimum
from spnopt.solving.search.annealing.schedules import sample_schedule
from spnopt.solving.search.auxiliary import AuxiliaryResult, ProgressEvents
from spnopt.solving.search.subproblem import Subproblem

_POOL_SIZE = 8
_BACKOFF_FAILURES = 35  # after this many runs without an improvement, work is charged double
_SETUP_EDGE_WORK = 12  # loop steps for each edge, to find the dense layers


def run_annealing(
    problem: Subproblem, get_incumbent: Callable[[], tuple[float, Ints | None]], seed: int
) -> ProgressEvents:
    """Yield the work of each step and every improved solution, without end."""
    if not problem.variable_count:
        return
    rng = np.random.default_rng(seed)
    annealer, failure_count, known_value = Annealer(problem, rng), 0, -math.inf
    yield _SETUP_EDGE_WORK * problem.net.edges
    pool: list[LocalOptimum] = []
    while True:
        log_value, slots = get_incumbent()
        run: Generator[int, None, LocalOptimum | None]
        if pool and slots is not None and log_value > known_value + MIN_IMPROVEMENT:
            # Another search found this incumbent, so it may not be a local optimum.
            run, known_value = annealer.run_ascent(slots, pool[0].multipliers.copy()), log_value
        else:
            run = annealer.run_schedule(sample_schedule(problem, pool, rng))
        optimum = yield from _scale_work(run, 1 + (failure_count / _BACKOFF_FAILURES) ** 2)
        failure_count += 1
        if optimum is None or any(_is_duplicate(optimum, member) for member in pool):
            continue
        pool = sorted([*pool, optimum], key=lambda member: -member.log_value)[:_POOL_SIZE]
        if optimum.log_value > get_incumbent()[0] + MIN_IMPROVEMENT:
            yield problem.net.edges
            log_value = problem.evaluate(optimum.slots)
            if log_value > get_incumbent()[0] + MIN_IMPROVEMENT:
                failure_count, known_value = 0, log_value
                yield AuxiliaryResult(math.inf, optimum.slots)


def _is_duplicate(first: LocalOptimum, second: LocalOptimum) -> bool:
    """Ties count, since they often differ only in helper variables."""
    return abs(first.log_value - second.log_value) <= MIN_IMPROVEMENT


def _scale_work[T](run: Generator[int, None, T], factor: float) -> Generator[int, None, T]:
    while True:
        try:
            work = next(run)
        except StopIteration as stop:
            result: T = stop.value
            return result
        yield int(work * factor)
