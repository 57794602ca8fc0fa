"""Kernels get the numba options that they rely on. Each option's test has a control without it."""

import numpy as np
import pytest
from numba.core import config
from numba.core.errors import TypingError

from spnopt._support import cache_misses, jit
from spnopt._support.cache_misses import CacheMissError, MissAction, on_cache_miss
from spnopt._support.file_lock import try_lock

pytestmark = pytest.mark.skipif(config.DISABLE_JIT, reason="needs compilation")

SOURCE = """
import numpy as np
from spnopt._support.jit import kernel

@kernel
def get_element(values, index):
    return values[index]

@kernel
def add_elements(values):
    return get_element(values, 0) + get_element(values, 1) + get_element(values, 2)

@kernel
def allocate_array(values):
    return len(np.empty(len(values)))

@kernel
def allocate_in_callee(values):
    return allocate_array(values)
"""
VALUES = np.array([1.0, 2.0, 4.0])


@pytest.fixture
def kernels(tmp_path, monkeypatch):
    """Return new kernels by name, with an empty cache."""
    monkeypatch.setattr(config, "CACHE_DIR", str(tmp_path))
    path, namespace = tmp_path / "kernels.py", {"__name__": "spnopt"}
    path.write_text(SOURCE)
    exec(compile(SOURCE, path, "exec"), namespace)
    return namespace


def run_compiled(kernel):
    with jit.force_compilation():
        return kernel.select_implementation(0)(VALUES)


def test_compiles_only_above_threshold(kernels, monkeypatch):
    monkeypatch.setattr(cache_misses, "_MAX_INTERPRETED_WORK", 0)
    kernel = kernels["add_elements"]
    assert kernel.select_implementation(jit.DEFAULT_THRESHOLD)(VALUES) == 7
    assert not kernel.is_loaded and kernel.scale_work_limit(1000) < 1000
    assert kernel.select_implementation(jit.DEFAULT_THRESHOLD + 1)(VALUES) == 7
    assert kernel.is_loaded and kernel.scale_work_limit(1000) == 1000


def test_callee_is_compiled_once_for_all_constant_arguments(kernels):
    compilations = []
    with on_cache_miss(lambda: compilations.append(None)):
        assert run_compiled(kernels["add_elements"]) == 7
    assert len(compilations) == 3  # the cancelled lookup, the kernel and its callee


def test_uncached_kernel_is_interpreted_until_its_total_work_is_large(kernels):
    kernel, is_loaded = kernels["add_elements"], []
    for _ in range(3):
        assert kernel.select_implementation(cache_misses._MAX_INTERPRETED_WORK // 2)(VALUES) == 7
        is_loaded.append(kernel.is_loaded)
    assert is_loaded == [False, False, True]


def test_interpreted_kernel_switches_once_it_is_cached(kernels, monkeypatch):
    monkeypatch.setattr(jit, "_LOOKUP_SECONDS", 0)
    kernel = kernels["add_elements"]
    run_kernel = kernel.select_implementation(jit.DEFAULT_THRESHOLD + 1)
    assert run_kernel(VALUES) == 7 and not kernel.is_loaded
    run_compiled(jit.kernel(kernel._function))
    assert run_kernel(VALUES) == 7 and kernel.is_loaded


def test_locked_kernel_is_left_to_the_lock_holder(kernels):
    kernel = kernels["add_elements"]
    with jit.force_compilation(lambda _: MissAction.COMPILE_IF_UNLOCKED):
        with try_lock(kernel.cache_directory / "add_elements.lock"):
            assert kernel.select_implementation(0)(VALUES) == 7 and not kernel.is_loaded
        assert kernel.select_implementation(0)(VALUES) == 7 and kernel.is_loaded


def test_cancelled_compilation_leaves_kernel_interpreted(kernels):
    def cancel_compilation():
        raise CacheMissError

    with on_cache_miss(cancel_compilation), pytest.raises(CacheMissError):
        run_compiled(kernels["add_elements"])
    assert not kernels["add_elements"].is_loaded


@pytest.mark.parametrize("name", ["allocate_array", "allocate_in_callee"])
def test_runtime_is_disabled(kernels, name):
    """Without its runtime, numba cannot compile `np.empty`."""
    with pytest.raises(TypingError, match="Only accept returning of array passed"):
        run_compiled(kernels[name])


def test_runtime_is_enabled_without_option(kernels, monkeypatch):
    monkeypatch.delitem(jit._FLAGS, "_nrt")
    assert run_compiled(kernels["allocate_in_callee"]) == len(VALUES)


@pytest.mark.parametrize("has_option", [True, False])
def test_option_omits_c_wrapper(kernels, monkeypatch, has_option):
    if not has_option:
        monkeypatch.delitem(jit._FLAGS, "no_cfunc_wrapper")
    run_compiled(kernels["add_elements"])
    (llvm_code,) = kernels["add_elements"]._entry.inspect_llvm().values()
    assert ("@cfunc." not in llvm_code) == has_option
