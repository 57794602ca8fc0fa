"""Explore open subtrees on joblib workers, in rounds that share the incumbent between them."""

import itertools
import math
import time
from collections.abc import Iterator
from typing import NamedTuple

from padd.arrays import Ints
from spnopt.solving.search import warmup
from spnopt.solving.search.encoding import Encoding
from spnopt.solving.search.tree import Search, SearchStatistics, Subtree
from spnopt.solving.state import SolveState
from spnopt.solving.task import Task

_MIN_STEPS = 2  # the first may only rebuild a subtree, which the next round would repeat
_GRACE_SECONDS = 0.3  # after the deadline, for the results in transit


class _Batch(NamedTuple):
    """One worker's share of a round."""

    task: Task
    subtrees: list[Subtree]
    incumbent: tuple[float, Ints | None]
    gap: float
    seed: int
    seconds: float
    deadline: float  # on `time.time()`, since the worker may be on another machine


class _BatchResult(NamedTuple):
    incumbent: tuple[float, Ints | None]
    closed_bound: float
    subtrees: list[Subtree]  # those still open


def run_round(state: SolveState, search: Search, seconds: float, seed: int) -> bool:
    """Advance `search` on the workers; return False if it has too few open subtrees to share.

    `search` changes only once every worker has answered, so stopping a round loses no subtree.
    """
    subtrees = sorted(search.list_open_subtrees(), key=lambda subtree: -subtree.log_bound)
    if len(subtrees) < 2:
        return False
    state.route.append("workers")
    results = []
    try:
        for result in _map_batches(state, search, subtrees, seconds, seed):
            if (slots := result.incumbent[1]) is not None:
                search.submit_solution(result.incumbent[0], slots)
            results.append(result)
    except TimeoutError:
        return True
    remaining = [subtree for result in results for subtree in result.subtrees]
    search.replace_open_subtrees(remaining, max(result.closed_bound for result in results))
    return True


def _map_batches(
    state: SolveState, search: Search, subtrees: list[Subtree], seconds: float, seed: int
) -> Iterator[_BatchResult]:
    from joblib import Parallel, delayed, effective_n_jobs
    from joblib.parallel import get_active_backend

    jobs, remaining_seconds = state.settings.jobs, state.deadline.remaining_seconds
    count, deadline = min(effective_n_jobs(jobs), len(subtrees)), time.time() + remaining_seconds
    incumbent, gap = (search.log_value, search.slots), state.settings.gap
    batches = (
        _Batch(state.task, subtrees[k::count], incumbent, gap, seed + k, seconds, deadline)
        for k in range(count)
    )
    backend, _ = get_active_backend()
    has_timeout = remaining_seconds < math.inf and backend.supports_retrieve_callback
    yield from Parallel(
        jobs,
        batch_size=1,
        max_nbytes=None,
        timeout=remaining_seconds + _GRACE_SECONDS if has_timeout else None,
        return_as="generator" if backend.supports_return_generator else "list",
    )(map(delayed(_explore_batch), batches))


def _explore_batch(batch: _Batch) -> _BatchResult:
    warmup.try_load_kernels(batch.deadline - time.time())
    end, (log_value, slots) = min(time.time() + batch.seconds, batch.deadline), batch.incumbent
    with warmup.limit_compilation(batch.deadline - time.time()):
        base = Encoding(batch.task.circuit, batch.task.constraints).base
        log_floor = log_value if slots is None else -math.inf
        search = Search(base, batch.gap, SearchStatistics(batch.seed), log_floor=log_floor)
        if slots is not None:
            search.submit_solution(log_value, slots)
        search.replace_open_subtrees(batch.subtrees, -math.inf)
        for step in itertools.count(1):
            if not search.advance() or (step >= _MIN_STEPS and time.time() >= end):
                break
    incumbent = search.log_value, search.slots
    return _BatchResult(incumbent, search.closed_bound, search.list_open_subtrees())
