"""Advisory locks between processes. The system releases a lock when its process ends."""

import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from spnopt._support.deadline import Deadline

_POLL_SECONDS = 0.05


@contextmanager
def try_lock(path: Path | None, timeout: float = 0.0) -> Iterator[bool]:
    """Lock `path` inside the block. Yield False if it is still held after `timeout` seconds.

    Without a `path`, or where it cannot be created or locked, yield True: nothing can hold it.
    """
    if path is None or sys.platform == "win32":
        yield True
        return
    import fcntl

    deadline, is_busy = Deadline.from_timeout(timeout), False
    with ExitStack() as stack:
        try:
            file = stack.enter_context(path.open("ab"))
            while True:
                try:
                    fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    break
                except BlockingIOError:
                    if is_busy := deadline.is_expired:
                        break
                    time.sleep(_POLL_SECONDS)
        except OSError:
            pass
        yield not is_busy
