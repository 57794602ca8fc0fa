"""Exact ancestral sampling from a normalised circuit."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from padd.arrays import Floats, Ints
from spnopt._support.jit import kernel
from spnopt.circuit.arrays import LEAF, PRODUCT, CircuitArrays
from spnopt.circuit.evidence import Evidence
from spnopt.circuit.variables import Variable, Variables

MAX_SAMPLE_CELLS = 50_000_000  # rows times variables; a cell takes 8 bytes in the result

_BATCH_DRAWS = 1 << 20  # random numbers per kernel call, to bound the memory and Ctrl-C's latency

type Positions = NDArray[np.int32]


def sample_positions(
    net: CircuitArrays, variables: Variables, row_count: int, seed: int
) -> Positions:
    """Return independent samples of the simplified `net`, as positions: variables by rows."""
    cumulative = np.empty(net.edges)
    _accumulate_weights.select_implementation(net.edges)(net, cumulative)
    positions = np.empty((len(variables), row_count), np.int32)
    rng, stack = np.random.default_rng(seed), np.empty(net.nodes, np.int64)
    # By decomposability a row visits each node at most once, so it needs at most `net.nodes` draws.
    draw_count = net.nodes + min(row_count * net.nodes, max(_BATCH_DRAWS, net.nodes))
    sample_rows = _sample_rows.select_implementation(row_count * net.nodes)
    slots = variables.slot_variable, variables.start
    row = 0
    while row < row_count and len(variables):
        row = sample_rows(net, cumulative, *slots, rng.random(draw_count), stack, row, positions)
    return positions


def build_frame(
    variables: Variables, evidence: Evidence, sampled: Mapping[str, Positions], row_count: int
) -> Any:
    """Return a DataFrame of labels. A variable that is not in `sampled` repeats its `evidence`."""
    import pandas as pd

    def build_column(variable: Variable) -> Any:
        name, labels = variable.name, variable.values
        if variable.densities:
            return np.full(row_count, float(evidence[name]))  # type: ignore[arg-type]
        positions = sampled.get(name)
        if positions is None:
            positions = np.full(row_count, variable.get_position(evidence[name]), np.int32)
        is_mixed = len(set(map(type, labels))) > 1  # pandas would convert 1 beside 2.5 to a float
        return pd.Series(labels, dtype=object if is_mixed else None).array.take(positions)

    columns = {variable.name: build_column(variable) for variable in variables}
    return pd.DataFrame(columns, index=pd.RangeIndex(row_count))


@kernel
def _accumulate_weights(net: CircuitArrays, cumulative: Floats) -> None:
    """Fill `cumulative` with the prefix sums of each node's weights."""
    for n in range(len(net.kind)):
        total = 0.0
        for e in range(net.start[n], net.start[n + 1]):
            total += math.exp(net.log_weight[e])
            cumulative[e] = total


@kernel
def _sample_rows(
    net: CircuitArrays,
    cumulative: Floats,
    slot_variable: Ints,
    first_slot: Ints,
    uniforms: Floats,
    stack: Ints,
    row: int,
    positions: Positions,
) -> int:
    """Fill the samples from `row` on while `uniforms` lasts, and return the first unfilled row."""
    kinds, start, child, _ = net
    draw = 0
    while row < positions.shape[1] and draw + len(kinds) <= len(uniforms):
        stack[0], depth = len(kinds) - 1, 1
        while depth > 0:
            depth -= 1
            n = stack[depth]
            if kinds[n] == PRODUCT:
                for e in range(start[n], start[n + 1]):
                    stack[depth] = child[e]
                    depth += 1
                continue
            low, high = start[n], start[n + 1] - 1
            target = uniforms[draw] * cumulative[high]
            draw += 1
            while low < high:  # binary search for the first prefix sum above `target`
                middle = (low + high) // 2
                if cumulative[middle] > target:
                    high = middle
                else:
                    low = middle + 1
            if kinds[n] == LEAF:
                v = slot_variable[child[low]]
                positions[v, row] = child[low] - first_slot[v]
            else:
                stack[depth] = child[low]
                depth += 1
        row += 1
    return row
