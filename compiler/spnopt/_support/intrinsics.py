"""Kernels whose machine code is written as LLVM instructions: SIMD vectors and indirect calls.

In plain Python a vector is a numpy array of `LANE_COUNT` floats. Both forms support `+`, `-`, `*`.
"""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from padd.arrays import Floats
from spnopt._support.jit import kernel

LANE_COUNT = 8

_FUNCTIONS_BY_ADDRESS: dict[int, Callable[..., float]] = {}


class IntrinsicKernel[**P, R](kernel[P, R]):
    """A kernel that is compiled as the function of the same name in `codegen`."""

    @cached_property
    def _inner(self) -> Any:
        from spnopt._support import codegen

        return codegen.build_intrinsics(LANE_COUNT)[self._function.__name__]


@IntrinsicKernel
def load_vector(array: Floats, index: int) -> Floats:
    return array[index : index + LANE_COUNT].copy()


@IntrinsicKernel
def store_vector(array: Floats, index: int, vector: Floats) -> None:
    array[index : index + LANE_COUNT] = vector


@IntrinsicKernel
def load_broadcast(array: Floats, index: int) -> Floats:
    """Return `array[index]` in every lane, without the check for a negative `index`."""
    return np.full(LANE_COUNT, array[index])


@IntrinsicKernel
def broadcast(value: float) -> Floats:
    return np.full(LANE_COUNT, value)


@IntrinsicKernel
def take_maximum(a: Floats, b: Floats) -> Floats:
    return np.maximum(a, b)


@IntrinsicKernel
def select_equal(a: Floats, b: Floats, vector: Floats) -> Floats:
    """Return `vector` in the lanes where `a == b`, and 0 in the others."""
    return np.where(a == b, vector, 0.0)


@IntrinsicKernel
def reduce_sum(vector: Floats) -> float:
    return float(vector.sum())


@IntrinsicKernel
def reduce_maximum(vector: Floats) -> float:
    return float(vector.max())


@IntrinsicKernel
def call_indirect(address: int, arguments: tuple[Any, ...]) -> float:
    """Call the kernel at `address`, which the caller then neither compiles nor links."""
    return _FUNCTIONS_BY_ADDRESS[address](*arguments)


def get_kernel_address(target: kernel[..., float]) -> int:
    """Return the address for `call_indirect` of a loaded kernel that has one signature.

    Nothing checks a call by address, so its arguments must have exactly those types.
    """
    (result,) = target._entry.overloads.values()
    address: int = result.library.get_pointer_to_function(result.fndesc.llvm_func_name)
    _FUNCTIONS_BY_ADDRESS[address] = target._entry
    return address
