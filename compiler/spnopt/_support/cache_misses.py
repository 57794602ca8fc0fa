"""What a kernel does when numba's cache lacks it: run as plain Python, or compile."""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from enum import Enum, auto
from functools import cache

_MAX_INTERPRETED_WORK = 200_000  # loop steps, which take about as long as compiling a small kernel


class MissAction(Enum):
    INTERPRET = auto()  # and look in the cache again later
    COMPILE = auto()  # or wait for the process that is compiling it
    COMPILE_IF_UNLOCKED = auto()  # and interpret if another process is compiling it


# Takes the loop steps that the kernel will have interpreted in total if this job is interpreted.
type MissPolicy = Callable[[int], MissAction]


class CacheMissError(Exception):
    """Raised by a miss policy or an `on_cache_miss` callback to cancel a call."""


def cancel_on_miss(*_: object) -> MissAction:
    raise CacheMissError


def _compile_when_cheaper(total_work: int) -> MissAction:
    return MissAction.COMPILE if total_work > _MAX_INTERPRETED_WORK else MissAction.INTERPRET


_policy: ContextVar[MissPolicy] = ContextVar("miss_policy", default=_compile_when_cheaper)


@contextmanager
def set_miss_policy(policy: MissPolicy) -> Iterator[None]:
    token = _policy.set(policy)
    try:
        yield
    finally:
        _policy.reset(token)


def choose_miss_action(total_work: int) -> MissAction:
    return _policy.get()(total_work)


@contextmanager
def on_cache_miss(callback: Callable[[], object]) -> Iterator[None]:
    """Inside the block, call `callback` before each compilation that this thread starts.

    numba decides what is a miss: its cache is keyed on the CPU, Python, numba and the source.
    """
    from numba.core import event

    thread_id = threading.get_ident()

    class Listener(event.Listener):
        def on_start(self, event: object) -> None:
            if threading.get_ident() == thread_id:
                callback()

        def on_end(self, event: object) -> None:
            pass

    with event.install_listener("numba:compile", Listener()):
        yield


@cache
def print_notice_once(message: str) -> None:
    """Print `message` on standard error, if that is a terminal."""
    if sys.stderr is not None and sys.stderr.isatty():
        print(f"spnopt: {message}", file=sys.stderr)
