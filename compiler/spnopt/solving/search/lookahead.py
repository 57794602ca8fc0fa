"""A slower, tighter bound: every node carries its bound for each value of each variable.

Each variable takes some value, so a node is at most the minimum over variables of the maximum over
values. Capping every sum in this way stops the bound's error from growing level by level.
"""

import math
from typing import NamedTuple

import numpy as np

from padd.arrays import Floats, Ints, compute_segment_ids
from spnopt._support.jit import kernel
from spnopt.circuit import LEAF, PRODUCT, SUM, CircuitArrays
from spnopt.circuit.sweeps import Tape

_MIN_RATIO = 1e-100  # every ratio is raised to this, so that none underflows
_MIN_LEAF_TERM, _MIN_SUM_TERM = -231, -260  # `_MIN_RATIO` covers a smaller term, or a sum of them
_MAX_CELLS, _MAX_CELLS_PER_EDGE = 4_000_000, 150  # limit the memory, and the time against a sweep
_CELLS_PER_STEP = 8  # a cell is cheaper than the edge of a sweep, which is the unit of work


class LookaheadLayout(NamedTuple):
    """An order of the slots, as columns, in which most scopes are short segments.

    A node has a cell for each column of its segment: the ratio of its bound with that slot chosen
    to its bound. Other columns have ratio 1. A `cell_count` of 0 disables lookahead.
    """

    column: Ints  # per slot
    first: Ints  # per column, its variable's segment
    end: Ints
    low: Ints  # per node, its segment
    high: Ints
    cell: Ints  # per node, its first cell; the components reuse the same cells
    cell_count: int = 0


EMPTY_LAYOUT = LookaheadLayout._make([*np.zeros((6, 0), np.int64), 0])


def build_layout(net: CircuitArrays, start: Ints) -> LookaheadLayout:
    """Return the layout of a flat mixture, or `EMPTY_LAYOUT` if it needs too many cells."""
    column, first, end = np.full((3, start[-1]), -1)
    low, high, cell = np.empty((3, net.nodes), np.int64)
    layout = LookaheadLayout(column=column, first=first, end=end, low=low, high=high, cell=cell)
    fill = _fill_layout.select_implementation(net.edges)
    cell_count = fill(net, start, compute_segment_ids(start), layout)
    is_small = cell_count <= min(_MAX_CELLS_PER_EDGE * net.edges, _MAX_CELLS)
    return layout._replace(cell_count=cell_count) if is_small else EMPTY_LAYOUT


@kernel
def _fill_layout(net: CircuitArrays, start: Ints, variable: Ints, layout: LookaheadLayout) -> int:
    kinds, edges, child, _ = net
    stack, height, next_column = layout.cell, 1, 0
    stack[0] = len(kinds) - 1
    while height > 0:  # one induced tree contains each variable once
        height -= 1
        n = stack[height]
        last = edges[n + 1] if kinds[n] == PRODUCT else edges[n] + max(kinds[n], 1)
        for e in range(edges[n], last):
            if kinds[n] < LEAF:
                stack[height] = child[e]
                height += 1
                continue
            low, high = start[variable[child[e]]], start[variable[child[e]] + 1]
            first, next_column = next_column, next_column + high - low
            for c in range(first, next_column):
                layout.column[low + c - first] = c
                layout.first[c], layout.end[c] = first, next_column
    next_cell, cell_count, root_edge = 0, 0, edges[len(kinds) - 1]
    for n in range(len(kinds) - 1):
        low, high = next_column, 0
        for e in range(edges[n], edges[n + 1] if kinds[n] < LEAF else edges[n] + kinds[n]):
            if kinds[n] < LEAF:
                low, high = min(low, layout.low[child[e]]), max(high, layout.high[child[e]])
            else:
                column = layout.column[child[e]]
                low, high = min(low, layout.first[column]), max(high, layout.end[column])
        layout.low[n], layout.high[n], layout.cell[n] = low, high, next_cell
        next_cell += max(high - low, 0)
        cell_count = max(cell_count, next_cell)
        if n == child[root_edge]:
            next_cell, root_edge = 0, root_edge + 1
    return cell_count


@kernel
def look_ahead(
    net: CircuitArrays, first: int, root: int, tape: Tape, layout: LookaheadLayout, cells: Floats
) -> int:
    """Lower the values that a BOUND sweep left in `tape`, fill `cells`, and return the work.

    Afterwards `tape` is invalid for a downward sweep.
    """
    kinds, start, child, _ = net
    value, work = tape.value, 0
    for n in range(first, root + 1):
        if value[n] == -math.inf:
            continue
        low = layout.low[n]
        out = cells[layout.cell[n] : layout.cell[n] + layout.high[n] - low]
        if kinds[n] >= LEAF:
            _compute_leaf_ratios(net, n, tape, layout, out)
        elif kinds[n] == PRODUCT:
            value[n] = 0.0
            for c in range(len(out)):
                out[c] = 1.0
            for e in range(start[n], start[n + 1]):
                value[n] += value[child[e]]
                segment = out[layout.low[child[e]] - low : layout.high[child[e]] - low]
                child_ratios = cells[layout.cell[child[e]] :]
                for c in range(len(segment)):
                    segment[c] *= child_ratios[c]
        else:
            work += len(out) * (start[n + 1] - start[n])
            value[n] = _compute_sum_ratios(net, n, value, layout, cells, out)
        work += len(out) + _CELLS_PER_STEP * (start[n + 1] - start[n])
    return work // _CELLS_PER_STEP


@kernel
def _compute_leaf_ratios(
    net: CircuitArrays, n: int, tape: Tape, layout: LookaheadLayout, out: Floats
) -> None:
    width, low, start = net.kind[n], layout.low[n], net.start[n]
    for c in range(len(out)):
        out[c] = 1.0
    for e in range(start, start + width):
        column = layout.column[net.child[e]]
        for c in range(layout.first[column], layout.end[column]):
            out[c - low] = _MIN_RATIO
    for row in range(start, net.start[n + 1], width):
        term = tape.term[row] - tape.value[n]
        if term > _MIN_LEAF_TERM:
            ratio = 1.0 if term == 0 else math.exp(term)
            for e in range(row, row + width):
                c = layout.column[net.child[e]] - low
                out[c] = max(out[c], ratio)


@kernel
def _compute_sum_ratios(
    net: CircuitArrays, n: int, value: Floats, layout: LookaheadLayout, cells: Floats, out: Floats
) -> float:
    """Combine the children of node `n`, which share its segment; return its capped log-value."""
    maximum = -math.inf
    for e in range(net.start[n], net.start[n + 1]):
        maximum = max(maximum, net.log_weight[e] + value[net.child[e]])
    for c in range(len(out)):
        out[c] = _MIN_RATIO
    for e in range(net.start[n], net.start[n + 1]):
        term = net.log_weight[e] + value[net.child[e]] - maximum
        if term > _MIN_SUM_TERM:
            weight, child_ratios = math.exp(term), cells[layout.cell[net.child[e]] :]
            if net.kind[n] == SUM:
                for c in range(len(out)):
                    out[c] += weight * child_ratios[c]
            else:
                for c in range(len(out)):
                    out[c] = max(out[c], weight * child_ratios[c])
    cap, best, ends = math.inf, 0.0, layout.end[layout.low[n] :]
    for c in range(len(out)):
        best = max(best, out[c])
        if c + 1 + layout.low[n] == ends[c]:
            cap, best = min(cap, best), 0.0
    scale = 1 / cap
    for c in range(len(out)):
        out[c] = min(out[c] * scale, 1.0)
    return maximum + math.log(cap)
