"""Take the maximum, not the sum, over children whose indicators give them disjoint supports."""

import numpy as np

from padd.arrays import Ints, compute_segment_ids
from spnopt._support.jit import kernel
from spnopt.circuit import LEAF, PRODUCT, SUM, CircuitArrays
from spnopt.circuit.arrays import MAX

_MAX_PASSES = 8  # each copies the net, and splits a sum's children by one more variable


def split_disjoint_sums(net: CircuitArrays, start: Ints) -> CircuitArrays:
    """Return an equivalent net with MAX nodes. The root and the order of nodes are kept."""
    if not ((net.kind == LEAF) & (net.start[1:] - net.start[:-1] == 1)).any():
        return net
    slot_variable, counts = compute_segment_ids(start), np.zeros(start[-1], np.int64)
    for _ in range(_MAX_PASSES):
        out = CircuitArrays.allocate(net.nodes + net.edges // 2, net.edges + net.edges // 2)
        new_node, edge_slot = np.empty(net.nodes, np.int64), np.empty(net.edges, np.int64)
        split = _split_sums.select_implementation(net.edges)
        net = out.truncate(split(net, start, slot_variable, counts, edge_slot, new_node, out))
        if net.nodes == len(new_node):
            break
    return net


@kernel
def _get_indicator_slot(net: CircuitArrays, node: int) -> int:
    """Return the slot of `node` if it is a leaf with one edge; else -1."""
    is_indicator = net.kind[node] == LEAF and net.start[node + 1] == net.start[node] + 1
    return int(net.child[net.start[node]]) if is_indicator else -1


@kernel
def _count_indicators(net: CircuitArrays, node: int, counts: Ints, increment: int) -> None:
    for e in range(net.start[node], net.start[node + 1]):
        if net.kind[net.child[e]] == PRODUCT:
            for f in range(net.start[net.child[e]], net.start[net.child[e] + 1]):
                slot = _get_indicator_slot(net, net.child[f])
                if slot >= 0:
                    counts[slot] += increment


@kernel
def _find_split_variable(
    net: CircuitArrays, node: int, start: Ints, slot_variable: Ints, counts: Ints, edge_slot: Ints
) -> int:
    """Return the variable that partitions a sum's children most evenly, or -1; fill `edge_slot`."""
    low, high = net.start[node], net.start[node + 1]
    if net.kind[net.child[low]] != PRODUCT:
        return -1
    _count_indicators(net, node, counts, 1)
    best, best_max_count = -1, high - low
    for f in range(net.start[net.child[low]], net.start[net.child[low] + 1]):
        slot = _get_indicator_slot(net, net.child[f])
        if slot >= 0:
            v, total, max_count = slot_variable[slot], 0, 0
            for s in range(start[v], start[v + 1]):
                total, max_count = total + counts[s], max(max_count, counts[s])
            if total == high - low and max_count < best_max_count:
                best, best_max_count = v, max_count
    _count_indicators(net, node, counts, -1)
    for e in range(low, high if best >= 0 else low):
        for f in range(net.start[net.child[e]], net.start[net.child[e] + 1]):
            slot = _get_indicator_slot(net, net.child[f])
            if slot >= 0 and slot_variable[slot] == best:
                edge_slot[e] = slot
    return best


@kernel
def _split_sums(
    net: CircuitArrays,
    start: Ints,
    slot_variable: Ints,
    counts: Ints,
    edge_slot: Ints,
    new_node: Ints,
    out: CircuitArrays,
) -> int:
    """Copy `net` to `out`, writing each sum that splits as a MAX over one sum for each value."""
    node_count = end = 0
    for n in range(len(new_node)):
        kind, low, high, first_sum, v = net.kind[n], net.start[n], net.start[n + 1], node_count, -1
        if kind == SUM and n < len(new_node) - 1:
            v = _find_split_variable(net, n, start, slot_variable, counts, edge_slot)
        for s in range(start[v], start[v + 1] if v >= 0 else 0):
            child_count = 0
            for e in range(low, high):
                child_count += edge_slot[e] == s
            if child_count > 1:
                for e in range(low, high):
                    if edge_slot[e] == s:
                        out.child[end], edge_slot[e] = new_node[net.child[e]], -1
                        out.log_weight[end] = net.log_weight[e]
                        end += 1
                out.kind[node_count], out.start[node_count + 1] = SUM, end
                node_count += 1
        for child in range(first_sum, node_count):
            out.child[end], out.log_weight[end] = child, 0.0
            end += 1
        for e in range(low, high):
            if v < 0 or edge_slot[e] >= 0:
                out.child[end] = net.child[e] if kind >= LEAF else new_node[net.child[e]]
                out.log_weight[end] = net.log_weight[e]
                end += 1
        out.kind[node_count], out.start[node_count + 1] = MAX if v >= 0 else kind, end
        new_node[n] = node_count
        node_count += 1
    return node_count
