"""Decide when to load or compile the search's kernels, and compile outside any time limit.

With an empty cache, a process's first problem runs as plain Python if its circuit is small enough,
while a background process compiles. Any other problem waits for the kernels when it is created.
"""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass

from spnopt._support import jit
from spnopt._support.cache_misses import (
    CacheMissError,
    MissAction,
    cancel_on_miss,
    print_notice_once,
    set_miss_policy,
)
from spnopt.circuit import Circuit
from spnopt.circuit.dense.detection import may_be_dense
from spnopt.solving import kernel_groups

MAX_INTERPRETED_SECONDS = 3.0  # of solving, after which compiling is likely to be faster
_MAX_INTERPRETED_EDGES = 25_000  # beyond this, one interpreted visit can overrun a time limit
MAX_COMPILE_SECONDS = 120.0  # on a slow machine


@dataclass
class _LoadStatus:
    is_loaded: bool = False
    has_dense: bool = False
    has_missed: bool = False
    has_background_process: bool = False
    problem_count: int = 0
    interpreted_seconds: float = 0.0  # of the solves that have ended


_status = _LoadStatus()
_compile_instant: ContextVar[float] = ContextVar("compile_instant", default=-math.inf)


def preload_kernels(circuit: Circuit) -> None:
    """Load the kernels if `circuit` needs them and they are cached, and simplify it once."""
    if jit.exceeds_threshold(circuit.net.edges):
        _load_cached_kernels()
    _ = circuit.simplified


def prepare_circuit(circuit: Circuit) -> None:
    """Like `preload_kernels`, but wait for the compilation unless it can be deferred."""
    preload_kernels(circuit)
    _status.problem_count += 1
    # A second problem suggests a batch, whose time limits must not be spent on plain Python.
    is_first_small = _status.problem_count == 1 and circuit.net.edges <= _MAX_INTERPRETED_EDGES
    if jit.exceeds_threshold(circuit.net.edges) and not (is_first_small and is_deferred()):
        load_kernels()
        if _status.is_loaded and not _status.has_dense and may_be_dense(circuit.simplified.net):
            kernel_groups.compile_groups(kernel_groups.DENSE_GROUPS)
            _status.has_dense = True


def is_deferred() -> bool:
    """Return whether solves run as plain Python until the background process fills the cache."""
    return _status.has_background_process and not _status.is_loaded


@contextmanager
def limit_compilation(seconds_left: float, is_baseline: bool = False) -> Iterator[None]:
    """Enclose a solve. Until the search is loaded, it compiles only if it is slow and has time."""
    # A baseline's kernels are small, and too long between deadline checks to be interpreted.
    if _status.is_loaded or (is_baseline and _status.has_missed):
        with set_miss_policy(lambda _: MissAction.COMPILE):
            yield
        return
    started = time.monotonic()
    instant = started + MAX_INTERPRETED_SECONDS - _status.interpreted_seconds

    def choose_action(_: int) -> MissAction:
        is_due = seconds_left > MAX_COMPILE_SECONDS and time.monotonic() >= instant
        return MissAction.COMPILE if is_due else MissAction.INTERPRET

    token = _compile_instant.set(instant)
    try:
        # A tiny circuit does not import numba until `try_load_kernels` is called.
        with set_miss_policy(choose_action) if _status.has_missed else jit.set_threshold(math.inf):
            yield
    finally:
        _compile_instant.reset(token)
        _status.interpreted_seconds += time.monotonic() - started


def try_load_kernels(seconds_left: float) -> bool:
    """Return whether the kernels are loaded: from the cache, or compiled for a slow solve."""
    _load_cached_kernels()
    is_due = not is_deferred() or time.monotonic() >= _compile_instant.get()
    if is_due and seconds_left > MAX_COMPILE_SECONDS:
        load_kernels()
    return _status.is_loaded


def load_kernels() -> None:
    """Load the search's kernels, and wait for the compilation of those that are not cached."""
    if not _status.is_loaded and jit.is_enabled():
        kernel_groups.compile_groups(kernel_groups.SEARCH_GROUPS)
        _status.is_loaded = True


def _load_cached_kernels() -> None:
    """Load the search's kernels if all are cached, and else start the background process."""
    if _status.is_loaded or not jit.is_enabled():
        return
    with suppress(CacheMissError):
        kernel_groups.run_groups(kernel_groups.SEARCH_GROUPS.values(), cancel_on_miss)
        _status.is_loaded = True
        return
    if not _status.has_missed:
        _status.has_missed = True
        _status.has_background_process = kernel_groups.start_background_compilation()
        if _status.has_background_process:
            print_notice_once("first run: slower until a background process compiles its kernels")
