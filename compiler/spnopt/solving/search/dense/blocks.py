"""Arithmetic on blocks: `count` consecutive vectors of `width` units in one flat array."""

import math

from padd.arrays import Floats
from spnopt._support.intrinsics import (
    LANE_COUNT,
    broadcast,
    load_broadcast,
    load_vector,
    reduce_maximum,
    reduce_sum,
    store_vector,
    take_maximum,
)
from spnopt._support.jit import kernel
from spnopt.circuit.dense.program import MIN_VALUE

_MIN_PEAK, _MAX_PEAK = 1e-20, 2.0  # a product whose maximum leaves this range is rescaled


@kernel
def choose_case_count(count: int, limit: int) -> int:
    """Return the largest divisor of `count` up to `limit`, which drops whole variables."""
    if count <= limit:
        return count
    while limit > 1 and count % limit:
        limit -= 1
    return limit


@kernel
def split_case_limit(left_count: int, right_count: int, limit: int) -> tuple[int, int]:
    """Return how many cases each operand of a join keeps, for at most `limit` pairs."""
    if left_count * right_count <= limit:
        return left_count, right_count
    if limit == 1:
        return 1, 1
    right_count = choose_case_count(right_count, max(limit // left_count, int(math.sqrt(limit))))
    return choose_case_count(left_count, limit // right_count), right_count


@kernel
def merge_cases(cells: Floats, source: int, size: int, target: int, merged_size: int) -> int:
    """Take the maximum of the `size` cells at `source` modulo `merged_size`; return its offset."""
    if size == merged_size:
        return source
    for i in range(0, merged_size, LANE_COUNT):
        maximum, k = load_vector(cells, source + i), i + merged_size
        while k < size:
            maximum, k = take_maximum(maximum, load_vector(cells, source + k)), k + merged_size
        store_vector(cells, target + i, maximum)
    return target


@kernel
def multiply_pairs(
    cells: Floats, left: int, left_count: int, right: int, right_count: int, width: int, target: int
) -> float:
    """Write the product of each pair, `right` varying fastest; return the factor applied to all."""
    floor = peak = broadcast(MIN_VALUE)
    end = target
    for a in range(left_count):
        for b in range(right_count):
            for i in range(0, width, LANE_COUNT):
                first = load_vector(cells, left + a * width + i)
                product = take_maximum(first * load_vector(cells, right + b * width + i), floor)
                store_vector(cells, end + i, product)
                peak = take_maximum(peak, product)
            end += width
    maximum = reduce_maximum(peak)
    if _MIN_PEAK <= maximum <= _MAX_PEAK:
        return 1.0
    for i in range(target, end, LANE_COUNT):
        store_vector(cells, i, take_maximum(load_vector(cells, i) * broadcast(1 / maximum), floor))
    return 1 / maximum


@kernel
def compute_dot_product(cells: Floats, a: int, b: int, width: int) -> float:
    total = broadcast(0.0)
    for i in range(0, width, LANE_COUNT):
        total = total + load_vector(cells, a + i) * load_vector(cells, b + i)
    return reduce_sum(total)


@kernel
def multiply_matrix(
    weights: Floats,
    matrix: int,
    cells: Floats,
    source: int,
    target: int,
    shape: tuple[int, int, int],
) -> None:
    """Multiply a block by a packed matrix; `shape` is the count, the input and the output width.

    Each loop has four accumulators, which hides the latency of the additions.
    """
    count, width, out_width = shape
    for j in range(0, out_width, LANE_COUNT):
        panel = matrix + j * width
        for c in range(0, count - 3, 4):
            t0 = t1 = t2 = t3 = broadcast(0.0)
            x, y = source + c * width, target + c * out_width + j
            for i in range(width):
                column = load_vector(weights, panel + i * LANE_COUNT)
                t0 = t0 + column * load_broadcast(cells, x + i)
                t1 = t1 + column * load_broadcast(cells, x + i + width)
                t2 = t2 + column * load_broadcast(cells, x + i + 2 * width)
                t3 = t3 + column * load_broadcast(cells, x + i + 3 * width)
            store_vector(cells, y, t0)
            store_vector(cells, y + out_width, t1)
            store_vector(cells, y + 2 * out_width, t2)
            store_vector(cells, y + 3 * out_width, t3)
        for c in range(count & -4, count):
            t0 = t1 = t2 = t3 = broadcast(0.0)
            for i in range(0, width, 4):
                x, w = source + c * width + i, panel + i * LANE_COUNT
                t0 = t0 + load_vector(weights, w) * load_broadcast(cells, x)
                t1 = t1 + load_vector(weights, w + LANE_COUNT) * load_broadcast(cells, x + 1)
                t2 = t2 + load_vector(weights, w + 2 * LANE_COUNT) * load_broadcast(cells, x + 2)
                t3 = t3 + load_vector(weights, w + 3 * LANE_COUNT) * load_broadcast(cells, x + 3)
            store_vector(cells, target + c * out_width + j, (t0 + t1) + (t2 + t3))


@kernel
def clear_cells(cells: Floats, offset: int, size: int) -> None:
    for i in range(offset, offset + size, LANE_COUNT):
        store_vector(cells, i, broadcast(0.0))
