"""Run a native solver on a worker thread, so that Ctrl-C and the deadline are handled."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait

from spnopt._support.deadline import Deadline, DeadlineExceeded

_POLL_SECONDS = 0.05  # between deadline checks
_STOP_TIMEOUT_SECONDS = 0.3  # a solver still loading a large model then stops in the background


def run_interruptibly[T](
    solve: Callable[[], T], stop: Callable[[], object], deadline: Deadline
) -> Future[T]:
    """Return the finished call of `solve`. At Ctrl-C or the deadline, call `stop` and raise."""
    pool = ThreadPoolExecutor(1)
    future = pool.submit(solve)
    try:
        while not wait([future], _POLL_SECONDS).done:
            deadline.check()
    except KeyboardInterrupt, DeadlineExceeded:
        stop()
        wait([future], _STOP_TIMEOUT_SECONDS)
        raise
    finally:
        pool.shutdown(wait=False)
    return future
