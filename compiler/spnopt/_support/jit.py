"""Kernels: loops that run as plain Python on tiny input and through numba on the rest.

A kernel fills arrays that its caller owns, allocates nothing, and returns at most a scalar. It may
call other kernels. It must also be valid Python: `math.log(0)` and `math.exp(800)` raise there.
"""

import os
import time
import types
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cached_property
from pathlib import Path
from typing import Any

from spnopt._support.cache_misses import (
    CacheMissError,
    MissAction,
    MissPolicy,
    cancel_on_miss,
    choose_miss_action,
    on_cache_miss,
    print_notice_once,
    set_miss_policy,
)
from spnopt._support.file_lock import try_lock

DEFAULT_THRESHOLD = 1000  # loop steps: plain Python ends a smaller job before numba is imported
LINEAR_JOB_THRESHOLD = 50_000  # the same for a job that makes only a few passes over its input
_INTERPRETER_SLOWDOWN = 200  # the assumed cost of a loop step in Python, relative to machine code
_LOOKUP_SECONDS = 1.0  # between an interpreted kernel's lookups in the cache
_LOCK_TIMEOUT = 60.0  # seconds of waiting for another process, which may be stopped or starved

# Two options are private, so numba's version is bounded: `_nrt` removes reference counting from
# calls between kernels, and `no_cfunc_wrapper` skips compiling a C wrapper that nothing calls.
_FLAGS = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}

_threshold: ContextVar[float] = ContextVar("threshold", default=DEFAULT_THRESHOLD)


@contextmanager
def set_threshold(work: float) -> Iterator[None]:
    """Inside the block, load machine code only for jobs of more than `work` loop steps."""
    token = _threshold.set(work)
    try:
        yield
    finally:
        _threshold.reset(token)


@contextmanager
def force_compilation(policy: MissPolicy = lambda _: MissAction.COMPILE) -> Iterator[None]:
    """Load every kernel that runs inside the block, however small its input."""
    with set_threshold(-1), set_miss_policy(policy):
        yield


def exceeds_threshold(work: int) -> bool:
    return work > _threshold.get()


def is_enabled() -> bool:
    """Return False under NUMBA_DISABLE_JIT, where every kernel runs as plain Python."""
    import numba

    return not numba.config.DISABLE_JIT  # type: ignore[attr-defined]


class kernel[**P, R]:
    """A decorator. Python calls `f.select_implementation(work)(...)`; kernels call `f(...)`."""

    def __init__(self, function: Callable[P, R]) -> None:
        self._function = function
        self._loaded: Callable[P, R] | None = None
        self._total_work, self._next_lookup = 0, 0.0
        self.__doc__ = function.__doc__

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        return self._function(*args, **kwargs)

    def select_implementation(self, work: int) -> Callable[P, R]:
        """Return the Python or the compiled function, for a job of about `work` loop steps."""
        if self._loaded is not None or not exceeds_threshold(work) or not is_enabled():
            return self._loaded or self._function
        self._total_work += work
        has_missed = time.monotonic() < self._next_lookup
        if has_missed and choose_miss_action(self._total_work) is MissAction.INTERPRET:
            return self._function
        return self._load_and_call

    @property
    def is_loaded(self) -> bool:
        return self._loaded is not None

    def scale_work_limit(self, steps: int) -> int:
        """Return the loop steps that take about as long now as `steps` do in machine code."""
        return steps if self.is_loaded else steps // _INTERPRETER_SLOWDOWN

    @property
    def cache_directory(self) -> Path | None:
        """The directory in which numba caches this kernel; None if none is writable."""
        directory = self._entry.stats.cache_path
        return None if directory is None else Path(directory)

    def _load_and_call(self, *args: P.args, **kwargs: P.kwargs) -> R:
        if self._loaded is not None:
            return self._loaded(*args, **kwargs)
        if time.monotonic() >= self._next_lookup:
            with suppress(CacheMissError), on_cache_miss(cancel_on_miss):
                return self._call_compiled(*args, **kwargs)
            self._next_lookup = time.monotonic() + _LOOKUP_SECONDS
        action = choose_miss_action(self._total_work)
        if action is not MissAction.INTERPRET:
            print_notice_once("compiling its kernels, once for this installation...")
            directory, must_compile = self.cache_directory, action is MissAction.COMPILE
            lock_path = directory and directory / f"{self._function.__name__}.lock"
            with try_lock(lock_path, _LOCK_TIMEOUT * must_compile) as is_acquired:
                if is_acquired or must_compile:
                    return self._call_compiled(*args, **kwargs)
        return self._function(*args, **kwargs)

    def _call_compiled(self, *args: P.args, **kwargs: P.kwargs) -> R:
        entry: Callable[P, R] = self._entry
        try:
            result = entry(*args, **kwargs)
        except OSError:  # it is compiled, but writing the cache failed
            result = entry(*args, **kwargs)
        self._loaded = entry
        return result

    @cached_property
    def _callees(self) -> dict[str, kernel[..., Any]]:
        scope = self._function.__globals__
        names = self._function.__code__.co_names
        return {name: scope[name] for name in names if isinstance(scope.get(name), kernel)}

    @cached_property
    def _stamped_name(self) -> str:
        # numba's cache checks only the function's file, so the name covers its callees' files.
        mtime = os.stat(self._function.__code__.co_filename).st_mtime_ns  # noqa: PTH116
        stamp = str([mtime, *(callee._stamped_name for callee in self._callees.values())])
        return f"{self._function.__name__}_{zlib.crc32(stamp.encode()):08x}"

    @cached_property
    def _entry(self) -> Any:
        import numba

        jit: Any = numba.njit
        try:
            return jit(self._link_callees(), cache=True, **_FLAGS)
        except RuntimeError:  # numba found no writable cache directory
            return jit(self._link_callees(), **_FLAGS)

    @cached_property
    def _inner(self) -> Any:
        from numba.extending import register_jitable

        # Unlike `njit`, this compiles no copy for each constant that a caller passes.
        # Inlining makes the search 5 to 9% faster, for a fifth more compilation time.
        return register_jitable(**_FLAGS, forceinline=True)(self._link_callees())

    def _link_callees(self) -> Any:
        """Return a copy of the function in which each callee is one that numba can compile."""
        source = self._function
        scope = source.__globals__ | {name: k._inner for name, k in self._callees.items()}
        clone = types.FunctionType(source.__code__, scope, source.__name__, source.__defaults__)
        clone.__qualname__ = self._stamped_name
        return clone
