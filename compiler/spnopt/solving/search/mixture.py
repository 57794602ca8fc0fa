"""Expand the top of a circuit into a flat mixture, whose components are bounded separately."""

import math
from typing import NamedTuple

import numpy as np

from padd.arrays import Floats, Ints
from spnopt._support.jit import kernel
from spnopt.circuit import LEAF, PRODUCT, SUM, CircuitArrays
from spnopt.circuit.sweeps import BOUND, run_forward_pass

# More components give a tighter bound, but slower sweeps.
_MAX_COMPONENTS = 256
_MAX_GROWTH, _EXTRA_EDGES = 3, 100  # the edge limit is `_MAX_GROWTH * net.edges + _EXTRA_EDGES`
_MAX_TREE_SIZE = 1 << 40  # sizes saturate, since shared nodes make them exponential


class _ExpansionTree(NamedTuple):
    """Each entry chooses one child of the sum that its parent expands. A leaf is a component."""

    min_bound: float  # the limits on expansion
    max_edges: int
    node: Ints
    parent: Ints
    expanded_sum: Ints  # -1 at a leaf
    size: Ints  # the component's edges
    log_weight: Floats
    priority: Floats  # the component's bound, or -inf once it is processed


def flatten_mixture(net: CircuitArrays, slot_count: int, min_bound: float) -> CircuitArrays:
    """Return an equivalent net whose root sums contiguous components that share no node.

    The components with the highest bounds are expanded first, down to `min_bound`.
    """
    bound, size = run_forward_pass(net, np.zeros(slot_count), BOUND).value, compute_tree_sizes(net)
    capacity, max_edges = 2 * _MAX_COMPONENTS + 1, _MAX_GROWTH * net.edges + _EXTRA_EDGES
    integers, floats = np.empty((4, capacity), np.int64), np.empty((2, capacity))
    tree = _ExpansionTree._make([min_bound, max_edges, *integers, *floats])
    if (entry_count := _expand_sums.select_implementation(net.edges)(net, size, bound, tree)) == 1:
        return net.add_root(SUM, [net.nodes - 1])
    out = CircuitArrays.allocate(max_edges + 2 * capacity, max_edges + 2 * capacity)
    write = _write_components.select_implementation(net.edges)
    return out.truncate(write(net, tree, entry_count, np.empty(net.edges, np.int64), out))


def compute_tree_sizes(net: CircuitArrays) -> Ints:
    """Return the number of edges that each node would have below it if no node were shared."""
    size = np.empty(net.nodes, np.int64)
    _count_edges.select_implementation(net.edges)(net, size)
    return size


@kernel
def _count_edges(net: CircuitArrays, size: Ints) -> None:
    for n in range(len(size)):
        total = net.start[n + 1] - net.start[n]
        if net.kind[n] < LEAF:
            for e in range(net.start[n], net.start[n + 1]):
                total = min(total + size[net.child[e]], _MAX_TREE_SIZE)
        size[n] = total


@kernel
def _find_largest_sum(net: CircuitArrays, size: Ints, node: int) -> int:
    """Return `node` if it is a sum, else its largest factor that is a sum; or -1."""
    largest = node if net.kind[node] == SUM else -1
    if net.kind[node] == PRODUCT:
        for e in range(net.start[node], net.start[node + 1]):
            factor = net.child[e]
            if net.kind[factor] == SUM and (largest < 0 or size[factor] > size[largest]):
                largest = factor
    return largest


@kernel
def _expand_sums(net: CircuitArrays, size: Ints, bound: Floats, tree: _ExpansionTree) -> int:
    """Grow `tree` best first, and return its number of entries."""
    min_bound, max_edges, node, parent, expanded_sum, edges, log_weight, priority = tree
    root = len(size) - 1
    node[0], parent[0], expanded_sum[0], edges[0] = root, -1, -1, size[root] + 1
    log_weight[0], priority[0] = 0.0, bound[root]
    end, leaf_count, edge_count = 1, 1, edges[0]
    while True:
        leaf = 0
        for k in range(end):
            if priority[k] > priority[leaf]:
                leaf = k
        leaf_bound, priority[leaf] = priority[leaf], -math.inf
        if not leaf_bound > min_bound:
            return end
        n = _find_largest_sum(net, size, node[leaf])
        if n < 0 or 2 * size[n] < edges[leaf]:  # most of the component would be duplicated
            continue
        copies, copy_size = net.start[n + 1] - net.start[n] - 1, edges[leaf] - size[n]
        if edge_count + copies * copy_size > max_edges or leaf_count + copies > _MAX_COMPONENTS:
            continue
        expanded_sum[leaf] = n
        leaf_count, edge_count = leaf_count + copies, edge_count + copies * copy_size
        for e in range(net.start[n], net.start[n + 1]):
            node[end], parent[end], expanded_sum[end] = net.child[e], leaf, -1
            edges[end] = copy_size + size[net.child[e]]
            log_weight[end] = log_weight[leaf] + net.log_weight[e]
            priority[end] = leaf_bound - bound[n] + net.log_weight[e] + bound[net.child[e]]
            end += 1


@kernel
def _write_components(
    net: CircuitArrays, tree: _ExpansionTree, entry_count: int, factors: Ints, out: CircuitArrays
) -> int:
    """Write the mixture, and return its node count. Each leaf's `node` becomes its root there."""
    node, node_count = tree.node, 0
    for leaf in range(entry_count):
        if tree.expanded_sum[leaf] >= 0:
            continue
        k, factor_count = leaf, 0
        while k >= 0:
            if net.kind[node[k]] == PRODUCT:
                for e in range(net.start[node[k]], net.start[node[k] + 1]):
                    if net.child[e] != tree.expanded_sum[k]:
                        factors[factor_count] = net.child[e]
                        factor_count += 1
            elif k == leaf:
                factors[factor_count] = node[k]
                factor_count += 1
            k = tree.parent[k]
        node_count = copy_product(net, factors[:factor_count], out, node_count)
        node[leaf] = node_count - 1
    end = out.start[node_count]
    for leaf in range(entry_count):
        if tree.expanded_sum[leaf] < 0:
            out.child[end], out.log_weight[end] = node[leaf], tree.log_weight[leaf]
            end += 1
    out.kind[node_count], out.start[node_count + 1] = SUM, end
    return node_count + 1


@kernel
def copy_product(net: CircuitArrays, factors: Ints, out: CircuitArrays, first: int) -> int:
    """Write the product of `factors` as a tree, from node `first` on; return the new node count.

    The tree is listed breadth first, with `out.kind` as the queue, and then written in reverse.
    """
    queue, head, end = out.kind, first + 1, first + 1 + len(factors)
    for k in range(len(factors)):
        queue[head + k] = factors[k]
    while head < end:
        if net.kind[queue[head]] < LEAF:
            for e in range(net.start[queue[head]], net.start[queue[head] + 1]):
                queue[end] = net.child[e]
                end += 1
        head += 1
    for k in range((end - first) // 2):
        queue[first + k], queue[end - 1 - k] = queue[end - 1 - k], queue[first + k]
    edge, next_child = out.start[first], first
    for n in range(first, end - 1):
        source = queue[n]
        out.kind[n] = net.kind[source]
        for e in range(net.start[source + 1] - 1, net.start[source] - 1, -1):
            out.child[edge] = net.child[e] if out.kind[n] == LEAF else next_child
            out.log_weight[edge] = net.log_weight[e]
            next_child += out.kind[n] != LEAF
            edge += 1
        out.start[n + 1] = edge
    for k in range(len(factors)):
        out.child[edge + k], out.log_weight[edge + k] = next_child + k, 0.0
    out.kind[end - 1], out.start[end] = PRODUCT, edge + len(factors)
    return end
