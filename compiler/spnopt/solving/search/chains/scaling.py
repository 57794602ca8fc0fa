"""Nonnegative arithmetic in linear space, in which small values round up and never to zero.

Every nonzero operand is at least `MIN_VALUE`, so a product of four cannot underflow. A result is
therefore an upper bound, and is zero only if the exact result is.
"""

import math

import numpy as np

from padd.arrays import Floats

MIN_VALUE = 1e-75
MAX_CELLS = 16_000_000  # in the arrays of one data structure, to limit memory
CHUNK_CELLS = 131_072  # in a temporary array, so that it stays in the cache
STEP_WORK = 100_000  # the loop steps charged for the Python overhead of one vectorised step
_MAX_SERIAL_PRODUCTS = 262_144  # OpenBLAS starts threads for a larger matrix product


def round_up(values: Floats) -> Floats:
    """Raise the nonzero `values` to at least `MIN_VALUE`, in place."""
    return np.maximum(values, MIN_VALUE, out=values, where=values > 0)


def exponentiate_up(log_values: Floats) -> Floats:
    """Return an upper bound on `exp(log_values)` that is 0 only at -inf."""
    return np.exp(np.maximum(log_values, math.log(MIN_VALUE))) * (log_values > -np.inf)


def compute_log(values: Floats) -> Floats:
    with np.errstate(divide="ignore"):
        return np.log(values)


def normalise_rows(vectors: Floats) -> tuple[Floats, Floats]:
    """Return each row divided by its maximum, and the logarithms of the maxima."""
    maxima = vectors.max(axis=1)
    return round_up(vectors / np.where(maxima > 0, maxima, 1.0)[:, None]), compute_log(maxima)


def normalise_log_rows(log_vectors: Floats) -> tuple[Floats, Floats]:
    """Return `normalise_rows(exp(log_vectors))`, without overflow or underflow."""
    maxima = log_vectors.max(axis=1)
    return exponentiate_up(log_vectors - np.where(maxima > -np.inf, maxima, 0.0)[:, None]), maxima


def multiply_matrices(left: Floats, right: Floats | None) -> Floats:
    """Return `left @ right` on the calling thread alone. None is the identity matrix."""
    if right is None:
        return left
    block_size = max(_MAX_SERIAL_PRODUCTS // right.size, 2)
    if len(left) <= block_size:
        return left @ right
    end, product = len(left) - len(left) % block_size, np.empty((len(left), right.shape[1]))
    blocks = product[:end].reshape(-1, block_size, right.shape[1])
    np.matmul(left[:end].reshape(-1, block_size, len(right)), right, out=blocks)
    np.matmul(left[end:], right, out=product[end:])
    return product


def split_range(count: int, item_cells: int) -> list[slice]:
    """Split `range(count)` into chunks of about `CHUNK_CELLS`, at `item_cells` for each index."""
    size = CHUNK_CELLS // item_cells + 1
    return [slice(first, first + size) for first in range(0, count, size)]
