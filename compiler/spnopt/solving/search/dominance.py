"""Prune a set of vectors to those that are maximal under some nonnegative weights."""

import math
from typing import NamedTuple

import numpy as np

from padd.arrays import Bools, Floats, Ints
from spnopt._support.jit import kernel

_PIVOT_TOLERANCE = 1e-11  # relative to the pivot row; a smaller pivot is numerically unstable
_MAX_PIVOTS = 60  # guards against cycling; a vector that is not covered by then is not pruned
_LOG_EPSILON = -42  # a ratio below this is lost in float64 rounding, under any weights
_HUGE = 1e300  # a finite substitute for infinity


class _Simplex(NamedTuple):
    """Covers a vector with the minimum total amount of the kept ones, by dual simplex."""

    max_ratio: float  # a vector is pruned if this total amount covers it
    work: Ints  # one element, so that kernels can update it
    kept: Floats  # a column for each kept vector
    basis: Ints  # a kept vector's column, or -1 - i for the surplus in coordinate i
    inverse: Floats
    dual: Floats  # weights under which no kept vector exceeds 1
    primal: Floats
    entering: Floats
    slope: Floats
    reduced_cost: Floats


def prune_dominated_vectors(
    log_vectors: Floats, buckets: Ints, tolerance: float, work_limit: int
) -> tuple[Ints, float, int] | None:
    """Prune each segment of rows that `buckets` delimits; return None beyond `work_limit`.

    Return the kept rows, a bound on the decrease in any weighted log-maximum, and the work.
    """
    (count, width), max_bucket_size = log_vectors.shape, int(np.diff(buckets).max())
    lp = _Simplex(
        max_ratio=1.0 + tolerance,
        work=np.zeros(1, np.int64),
        kept=np.empty((width, max_bucket_size)),
        basis=np.empty(width, np.int64),
        inverse=np.empty((width, width)),
        dual=np.empty(width),
        primal=np.empty(width),
        entering=np.empty(width),
        slope=np.empty(max_bucket_size),
        reduced_cost=np.empty(max_bucket_size),
    )
    prune, is_kept = _prune_buckets.select_implementation(count * count), np.zeros(count, bool)
    work_limit = _prune_buckets.scale_work_limit(work_limit)
    error = prune(log_vectors.copy(order="C"), buckets, work_limit, lp, np.arange(count), is_kept)
    work = int(lp.work[0])
    return None if work > work_limit else (np.flatnonzero(is_kept), math.log(error), work)


@kernel
def _prune_buckets(
    vectors: Floats, buckets: Ints, work_limit: int, lp: _Simplex, order: Ints, is_kept: Bools
) -> float:
    """Fill `is_kept`, and return the largest ratio at which a vector was pruned."""
    width, error = vectors.shape[1], 1.0
    for b in range(len(buckets) - 1):
        index, end, kept_count = buckets[b], buckets[b + 1], 0
        _normalise_vectors(vectors, index, end)
        _reset_basis(lp)
        while index < end and lp.work[0] <= work_limit:
            ratio = _solve_cover(vectors[order[index]], kept_count, lp)
            if ratio <= lp.max_ratio:
                index, error = index + 1, max(error, ratio)
                continue
            best, best_value = index, -1.0
            for k in range(index, end):
                value = 0.0
                for i in range(width):
                    value += lp.dual[i] * vectors[order[k], i]
                if value > best_value:
                    best, best_value = k, value
            lp.work[0] += (end - index) * width // 2
            for i in range(width):
                lp.kept[i, kept_count] = vectors[order[best], i]
            is_kept[order[best]], order[best] = True, order[index]
            index, kept_count = index + 1, kept_count + 1
            _reset_basis(lp)
    return error


@kernel
def _normalise_vectors(vectors: Floats, low: int, high: int) -> None:
    """Convert the rows `low:high` from logarithms to fractions of each coordinate's maximum."""
    for i in range(vectors.shape[1]):
        maximum = -_HUGE
        for k in range(low, high):
            maximum = max(maximum, vectors[k, i])
        for k in range(low, high):
            log_ratio = vectors[k, i] - maximum
            vectors[k, i] = math.exp(log_ratio) if log_ratio > _LOG_EPSILON else 0.0


@kernel
def _reset_basis(lp: _Simplex) -> None:
    for i in range(len(lp.basis)):
        lp.basis[i], lp.dual[i] = -1 - i, 0.0
        for k in range(len(lp.basis)):
            lp.inverse[i, k] = -1.0 if i == k else 0.0


@kernel
def _solve_cover(vector: Floats, kept_count: int, lp: _Simplex) -> float:
    """Return the factor by which a convex combination of kept vectors must grow to cover `vector`.

    Above `lp.max_ratio`, return infinity, and leave weights in `lp.dual` that favour `vector`.
    """
    width = len(vector)
    for _ in range(_MAX_PIVOTS):
        leaving, dual_value = 0, 0.0
        for i in range(width):
            dual_value += lp.dual[i] * vector[i]
            lp.primal[i] = 0.0
            for k in range(width):
                lp.primal[i] += lp.inverse[i, k] * vector[k]
            if lp.primal[i] < lp.primal[leaving]:
                leaving = i
        if dual_value > lp.max_ratio:
            break
        ratio = _compute_cover_ratio(vector, lp)
        if ratio <= lp.max_ratio:
            return ratio
        lp.work[0] += (kept_count + 8 * width) * width // 2  # the ratio test and the basis update
        if lp.primal[leaving] >= 0 or not _pivot_basis(kept_count, leaving, lp):
            for i in range(width):
                lp.dual[i] = lp.inverse[leaving, i] ** 2
            break
    return math.inf


@kernel
def _compute_cover_ratio(vector: Floats, lp: _Simplex) -> float:
    """Evaluate the primal solution directly, so that rounding in the pivots cannot affect it."""
    total = growth = 0.0
    for i in range(len(vector)):
        if lp.basis[i] >= 0 and lp.primal[i] > 0:
            total += lp.primal[i]
        covered = 0.0
        for k in range(len(vector)):
            if lp.basis[k] >= 0 and lp.primal[k] > 0:
                covered += lp.primal[k] * lp.kept[i, lp.basis[k]]
        if vector[i] > 0:
            if not 0 < covered < _HUGE:
                return math.inf
            growth = max(growth, vector[i] / covered)
    return total * growth


@kernel
def _pivot_basis(kept_count: int, leaving: int, lp: _Simplex) -> bool:
    """Make one dual simplex pivot; return False if the ratio test finds no entering column."""
    width, row, slope, cost = len(lp.basis), lp.inverse[leaving], lp.slope, lp.reduced_cost
    for j in range(kept_count):
        slope[j], cost[j] = 0.0, 1.0
    min_pivot = 0.0
    for i in range(width):
        coordinate, direction, weight = lp.kept[i], row[i], lp.dual[i]
        min_pivot = max(min_pivot, _PIVOT_TOLERANCE * abs(direction))
        for j in range(kept_count):
            slope[j] -= direction * coordinate[j]
            cost[j] -= weight * coordinate[j]
    step, column = math.inf, -1 - width
    for j in range(kept_count):
        if slope[j] > min_pivot and cost[j] < step * slope[j]:
            step, column = max(cost[j], 0.0) / slope[j], j
    for i in range(width):
        if row[i] > min_pivot and lp.dual[i] < step * row[i]:
            step, column = max(lp.dual[i], 0.0) / row[i], -1 - i
    if column < -width:
        return False
    for i in range(width):
        lp.dual[i] -= step * row[i]
        lp.entering[i] = -lp.inverse[i, -1 - column] if column < 0 else 0.0
        for k in range(width if column >= 0 else 0):
            lp.entering[i] += lp.inverse[i, k] * lp.kept[k, column]
    for k in range(width):
        row[k] /= lp.entering[leaving]
    for i in range(width):
        for k in range(width if i != leaving else 0):
            lp.inverse[i, k] -= lp.entering[i] * row[k]
    lp.basis[leaving] = column
    return True
