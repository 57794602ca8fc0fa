"""The upward and downward passes that compute probabilities, marginals, bounds and max-product."""

import math
from typing import NamedTuple

import numpy as np

from padd.arrays import Floats
from spnopt._support.jit import kernel
from spnopt.circuit.arrays import LEAF, MAX, PRODUCT, SUM, CircuitArrays

# The mode says which nodes take the maximum of their terms instead of the sum.
EXACT = 0  # none
BOUND = 1  # leaves: the result bounds every assignment that the inputs allow
MAX_PRODUCT = 2  # leaves and sums

_MIN_EXPONENT = -745.0  # exp underflows below this
_MAX_FLOW = 1e280  # flows below a MAX node sum to more than 1; the clamp prevents overflow


class Tape(NamedTuple):
    """The values that an upward pass records for the downward pass."""

    value: Floats  # per node, a logarithm
    flow: Floats  # per node: the share of the root's value that passes through it
    term: Floats  # per edge: its share of a sum; elsewhere its log-value

    @property
    def root_value(self) -> float:
        return float(self.value[-1])

    @classmethod
    def allocate(cls, net: CircuitArrays) -> Tape:
        return cls(np.empty(net.nodes), np.empty(net.nodes), np.empty(net.edges))


def run_forward_pass(net: CircuitArrays, inputs: Floats, mode: int) -> Tape:
    """Run the upward pass over all nodes of `net`."""
    tape = Tape.allocate(net)
    sweep_up.select_implementation(net.edges)(net, 0, net.nodes - 1, inputs, mode, tape)
    return tape


@kernel
def sweep_up(
    net: CircuitArrays, first: int, root: int, inputs: Floats, mode: int, tape: Tape
) -> float:
    """Return the log-value of `root`, whose descendants are the nodes from `first` on."""
    kinds, start, child, log_weight = net
    value, _, term = tape
    for n in range(first, root + 1):
        kind, begin, end = kinds[n], start[n], start[n + 1]
        if kind == PRODUCT:
            total = 0.0
            for e in range(begin, end):
                total += value[child[e]]
            value[n] = total
            continue
        maximum = -math.inf
        if kind == LEAF:
            for e in range(begin, end):
                term[e] = log_weight[e] + inputs[child[e]]
                maximum = max(maximum, term[e])
        elif kind > LEAF:
            for e in range(begin, end, kind):
                total = log_weight[e]
                for k in range(e, e + kind):
                    total += inputs[child[k]]
                term[e] = total
                maximum = max(maximum, total)
        else:
            for e in range(begin, end):
                term[e] = log_weight[e] + value[child[e]]
                maximum = max(maximum, term[e])
        if maximum > -math.inf and (mode == EXACT or (mode == BOUND and kind == SUM)):
            total = 0.0
            for e in range(begin, end):
                delta = term[e] - maximum
                share = 1.0 if delta == 0.0 else 0.0 if delta < _MIN_EXPONENT else math.exp(delta)
                total += share
                if kind == SUM:
                    term[e] = share
            if total != 1.0:
                maximum += math.log(total)
                if kind == SUM:
                    for e in range(begin, end):
                        term[e] /= total
        value[n] = maximum
    return float(value[root])


@kernel
def sweep_down(
    net: CircuitArrays, first: int, root: int, mode: int, tape: Tape, is_argmax: bool, out: Floats
) -> None:
    """Fill `out` with the share of the root's value that remains when each slot is chosen.

    With `is_argmax`, a maximum passes its flow to one maximal term only: that gives the bound's
    gradient in the inputs or, after max-product, the indicators of its assignment.
    """
    kinds, start, child, _ = net
    value, flow, term = tape
    for s in range(len(out)):
        out[s] = 0.0
    for n in range(first, root):
        flow[n] = 0.0
    flow[root] = 1.0 if value[root] > -math.inf else 0.0
    for n in range(root, first - 1, -1):
        if flow[n] == 0.0:
            continue
        kind, begin, end, mass = kinds[n], start[n], start[n + 1], min(flow[n], _MAX_FLOW)
        if kind == PRODUCT:
            for e in range(begin, end):
                flow[child[e]] += mass
        elif kind == SUM and mode != MAX_PRODUCT:
            for e in range(begin, end):
                flow[child[e]] += mass * term[e]
        elif is_argmax:
            e, width = begin, max(kind, 1)
            while term[e] < value[n]:
                e += width
            if kind < PRODUCT:
                flow[child[e]] += mass
            else:
                for k in range(e, e + width):
                    out[child[k]] += mass
        elif kind > LEAF:
            _sweep_table_down(net, n, tape, mass, out)
        else:
            for e in range(begin, end):
                if term[e] > -math.inf:
                    share = mass if term[e] == value[n] else mass * math.exp(term[e] - value[n])
                    if kind in (MAX, SUM):
                        flow[child[e]] += share
                    else:
                        out[child[e]] += share


@kernel
def _sweep_table_down(net: CircuitArrays, n: int, tape: Tape, mass: float, out: Floats) -> None:
    """Add each slot's maximal row to `out`. Rows are all combinations, last column fastest."""
    width, begin, end = net.kind[n], net.start[n], net.start[n + 1]
    block = end - begin
    for column in range(width):
        stride = width  # the number of consecutive edges over which this column is constant
        while stride < block and net.child[begin + stride + column] == net.child[begin + column]:
            stride += width
        for segment in range(begin, begin + block, stride):
            maximum = -math.inf
            for repeat in range(segment, end, block):
                for e in range(repeat, repeat + stride, width):
                    maximum = max(maximum, tape.term[e])
            if maximum > -math.inf:
                out[net.child[segment + column]] += mass * math.exp(maximum - tape.value[n])
        block = stride


@kernel
def sweep_rows(
    net: CircuitArrays, inputs: Floats, tape: Tape, log_values: Floats, shares: Floats
) -> None:
    """Evaluate each row of `inputs`, and fill as many rows of marginals as `shares` has."""
    root = len(net.kind) - 1
    for r in range(len(inputs)):
        log_values[r] = sweep_up(net, 0, root, inputs[r], EXACT, tape)
        if r < len(shares):
            sweep_down(net, 0, root, EXACT, tape, False, shares[r])
