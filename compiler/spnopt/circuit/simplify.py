"""Kernels that sum out variables and remove redundant nodes, in linear time."""

import math

import numpy as np

from padd.arrays import Floats, Ints
from spnopt._support.jit import kernel
from spnopt.circuit.arrays import LEAF, PRODUCT, CircuitArrays

_CONSTANT = -1  # the image of a node with no kept variable in its scope
_OUT_OF_CAPACITY = -2  # returned when the output needs more edges than were allocated
_GROWTH_FACTOR = 4  # of the edge capacity on a retry: trades memory for fewer repeated passes


def simplify_net(
    net: CircuitArrays, inputs: Floats, new_slot: Ints
) -> tuple[CircuitArrays, float, Ints]:
    """Return a normalised net, its log normalising constant, and each node's source node.

    Every slot is multiplied by its input. Those with a `new_slot` of -1 are summed into the
    weights. Sub-circuits over one variable become leaves, equal nodes merge, zero terms are
    dropped, and a node whose only parent has the same kind is merged into that parent.
    """
    node_count, edge_capacity = net.nodes, net.edges + 1
    log_mass, source = np.empty(node_count), np.empty(node_count, np.int64)
    fold = _fold_nodes.select_implementation(net.edges)
    while True:
        folded = CircuitArrays.allocate(node_count, edge_capacity)
        image = np.empty(node_count, np.int64)
        edge_index = np.full(max(node_count, len(new_slot)), -1)
        table = np.full(1 << (2 * node_count).bit_length(), -1)  # for hash-consing
        root = fold(net, inputs, new_slot, folded, image, log_mass, source, edge_index, table)
        if root != _OUT_OF_CAPACITY:
            break
        # A shared sum over one variable can become a leaf with more edges than the sum had.
        edge_capacity *= _GROWTH_FACTOR
    log_scale = float(log_mass[-1])
    if root == _CONSTANT:
        empty_product = CircuitArrays.from_arrays([PRODUCT], [0, 0], [], [])
        return empty_product, log_scale, np.array([node_count - 1])
    flattened = CircuitArrays.allocate(root + 1, folded.start[root + 1])
    flatten = _flatten_nodes.select_implementation(net.edges)
    count = flatten(folded, root, flattened, source, image, table, edge_index, log_mass)
    return flattened.truncate(count), log_scale, source[:count]


@kernel
def log_add(a: float, b: float) -> float:
    if a < b:
        a, b = b, a
    return a if b == -math.inf else a + math.log1p(math.exp(b - a))


@kernel
def _add_edge(
    out: CircuitArrays, begin: int, end: int, edge_index: Ints, child: int, log_weight: float
) -> int:
    """Add a term to the node whose edges so far are `begin:end`, and return the new `end`."""
    e = edge_index[child]
    if begin <= e < end and out.child[e] == child:
        out.log_weight[e] = log_add(out.log_weight[e], log_weight)
        return end
    edge_index[child] = end
    out.child[end], out.log_weight[end] = child, log_weight
    return end + 1


@kernel
def _normalise_weights(log_weight: Floats, begin: int, end: int) -> float:
    maximum = -math.inf
    for e in range(begin, end):
        maximum = max(maximum, log_weight[e])
    if end - begin > 1:
        total = 0.0
        for e in range(begin, end):
            total += 1.0 if log_weight[e] == maximum else math.exp(log_weight[e] - maximum)
        maximum += math.log(total)
    for e in range(begin, end):
        log_weight[e] -= maximum
    return maximum


@kernel
def _intern_node(out: CircuitArrays, node: int, unique_table: Ints) -> int:
    """Return an earlier node equal to `node`, or else insert and return `node`."""
    begin, end = out.start[node], out.start[node + 1]
    hash_code = 0
    for e in range(begin, end):
        quantised = int(max(out.log_weight[e], -1000.0) * -1e12)
        hash_code = (hash_code * 1000003 + out.child[e] * 7919 + quantised) & 0xFFFFFFFFFF
    mask = len(unique_table) - 1
    bucket = (hash_code ^ (hash_code >> 19)) & mask
    while unique_table[bucket] >= 0:
        candidate = unique_table[bucket]
        shift = out.start[candidate] - begin
        if out.kind[candidate] == out.kind[node] and out.start[candidate + 1] == end + shift:
            e = begin
            while (
                e < end
                and out.child[e] == out.child[e + shift]
                and out.log_weight[e] == out.log_weight[e + shift]
            ):
                e += 1
            if e == end:
                return int(candidate)
        bucket = (bucket + 1) & mask
    unique_table[bucket] = node
    return node


@kernel
def _fold_nodes(
    net: CircuitArrays,
    inputs: Floats,
    new_slot: Ints,
    out: CircuitArrays,
    image: Ints,
    log_mass: Floats,
    source: Ints,
    edge_index: Ints,
    unique_table: Ints,
) -> int:
    """Write each node as `exp(log_mass)` times its `image` in `out`; return the root's image."""
    kinds, start, child, log_weight = net
    count = 0
    for n in range(len(kinds)):
        kind, begin = kinds[n], out.start[count]
        end, mass = begin, -math.inf
        if begin + start[n + 1] - start[n] > len(out.child):
            return _OUT_OF_CAPACITY
        if kind == PRODUCT:
            mass = 0.0
            for e in range(start[n], start[n + 1]):
                mass += log_mass[child[e]]
                # Written unconditionally, since a branch on the evidence pattern is mispredicted.
                out.child[end], out.log_weight[end] = image[child[e]], 0.0
                end += out.child[end] != _CONSTANT
            if mass == -math.inf:
                end = begin
        elif kind == LEAF:
            for e in range(start[n], start[n + 1]):
                term = log_weight[e] + inputs[child[e]]
                if new_slot[child[e]] < 0:
                    mass = log_add(mass, term)
                elif term > -math.inf:
                    end = _add_edge(out, begin, end, edge_index, new_slot[child[e]], term)
        else:
            # Children share one scope, so if one has become a leaf then all have.
            for e in range(start[n], start[n + 1]):
                target, term = image[child[e]], log_weight[e] + log_mass[child[e]]
                if target == _CONSTANT or term == -math.inf:
                    mass = log_add(mass, term)
                elif out.kind[target] != LEAF:
                    end = _add_edge(out, begin, end, edge_index, target, term)
                elif end + out.start[target + 1] - out.start[target] > len(out.child):
                    return _OUT_OF_CAPACITY
                else:
                    kind = LEAF
                    for k in range(out.start[target], out.start[target + 1]):
                        weight = term + out.log_weight[k]
                        end = _add_edge(out, begin, end, edge_index, out.child[k], weight)
        if kind != PRODUCT and end > begin:
            mass = _normalise_weights(out.log_weight, begin, end)
        log_mass[n] = mass
        if end == begin:
            image[n] = _CONSTANT
        elif end == begin + 1 and kind != LEAF:
            image[n] = out.child[begin]
        else:
            out.kind[count], out.start[count + 1] = kind, end
            image[n] = _intern_node(out, count, unique_table)
            if image[n] == count:
                source[count] = n
                count += 1
    return int(image[len(kinds) - 1])


@kernel
def _flatten_nodes(
    net: CircuitArrays,
    root: int,
    out: CircuitArrays,
    source: Ints,
    image: Ints,
    use_count: Ints,
    stack: Ints,
    stacked_weight: Floats,
) -> int:
    """Copy what `root` reaches, merging each node into a sole parent of the same kind."""
    kinds, start, child, log_weight = net
    for n in range(root):
        use_count[n] = 0
    use_count[root] = 2
    for n in range(root, -1, -1):  # use_count 0: unreachable, 1: merged, more: copied
        if use_count[n] > 0 and kinds[n] != LEAF:
            for e in range(start[n], start[n + 1]):
                use_count[child[e]] += 1 if kinds[child[e]] == kinds[n] else 2
    count = end = 0
    for n in range(root + 1):
        if use_count[n] < 2:
            continue
        stack[0], stacked_weight[0], depth = n, 0.0, 1
        while depth > 0:
            depth -= 1
            node, weight = stack[depth], stacked_weight[depth]
            for e in range(start[node], start[node + 1]):
                if kinds[n] != LEAF and use_count[child[e]] == 1:
                    stack[depth], stacked_weight[depth] = child[e], weight + log_weight[e]
                    depth += 1
                else:
                    out.child[end] = child[e] if kinds[n] == LEAF else image[child[e]]
                    out.log_weight[end] = weight + log_weight[e]
                    end += 1
        out.kind[count], out.start[count + 1] = kinds[n], end
        image[n], source[count] = count, source[n]
        count += 1
    return count
