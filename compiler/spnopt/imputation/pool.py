"""An ordered map that starts serially, and switches to joblib once that would be faster."""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

_STARTUP_SECONDS = {"threads": 0.3, "processes": 4.0}  # less work than this is faster serially
_BATCH_SECONDS = 0.1  # roughly the work that an interruption can lose on each worker
_MIN_BATCHES_PER_WORKER = 4  # for load balancing


@dataclass
class AdaptivePool[T, R]:
    function: Callable[[T], R]
    jobs: int | None
    prefer: Literal["threads", "processes"]
    _call_count: int = 0
    _total_seconds: float = 0.0

    def map(self, items: Sequence[T]) -> Iterator[R]:
        for index, item in enumerate(items):
            if self._should_parallelise(len(items) - index):
                yield from self._map_in_parallel(items[index:])
                return
            start_time = time.monotonic()
            output = self.function(item)
            # The first call loads kernels and solvers, so its time is not representative.
            self._total_seconds += (time.monotonic() - start_time) * (self._call_count > 0)
            self._call_count += 1
            yield output

    @property
    def _mean_seconds(self) -> float:
        return self._total_seconds / max(self._call_count - 1, 1)

    def _should_parallelise(self, remaining_count: int) -> bool:
        if self.jobs == 1 or remaining_count < 2 or self._call_count < 2:
            return False
        expected_seconds = self._total_seconds + remaining_count * self._mean_seconds
        return self.jobs is not None or expected_seconds > _STARTUP_SECONDS[self.prefer]

    def _map_in_parallel(self, items: Sequence[T]) -> Iterator[R]:
        from joblib import Parallel, delayed, effective_n_jobs
        from joblib.parallel import get_active_backend

        backend, configured_jobs = get_active_backend()
        jobs = self.jobs or configured_jobs or -1
        max_size = len(items) // (_MIN_BATCHES_PER_WORKER * effective_n_jobs(jobs))
        size = max(1, min(max_size, int(_BATCH_SECONDS / (self._mean_seconds + 1e-6))))
        mode = "generator" if backend.supports_return_generator else "list"
        parallel = Parallel(jobs, prefer=self.prefer, batch_size=1, max_nbytes=None, return_as=mode)
        batches = (items[start : start + size] for start in range(0, len(items), size))
        for outputs in parallel(delayed(_map_batch)(self.function, batch) for batch in batches):
            yield from outputs


def _map_batch[T, R](function: Callable[[T], R], items: Sequence[T]) -> list[R]:
    return [function(item) for item in items]
