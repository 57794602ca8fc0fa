"""Convert a circuit to a Bayesian network by reversing its edges."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from padd.arrays import Floats, Ints
from spnopt._support.jit import kernel
from spnopt.circuit import LEAF, PRODUCT, SUM, Circuit, CircuitArrays, Variable, Variables
from spnopt.circuit.simplify import log_add

Family = tuple[list[int], Floats]  # the parents and then the node; a log-table with those axes


@dataclass(frozen=True, eq=False)
class BayesNet:
    """Uniform root variables X, then one binary Y for each node of `net`, the circuit's root last.

    Every sum and product of `net` has two children, which are its Y's parents, and each leaf is
    used once. P(Y = 1 | x) is the node's value at x.
    """

    variables: Variables
    net: CircuitArrays

    @classmethod
    def from_circuit(cls, circuit: Circuit) -> BayesNet:
        """Build the network of a `circuit` over one or more discrete variables."""
        net = circuit.simplified.net
        degree = np.diff(net.start)
        children = net.child[~net.find_leaf_edges()]
        leaves = np.append(children, net.nodes - 1)
        leaves = leaves[net.kind[leaves] == LEAF]
        max_edge_count = 2 * len(children) + int(degree[leaves].sum())
        out = CircuitArrays.allocate(len(children) + len(leaves), max_edge_count)
        binarise = _binarise_nodes.select_implementation(net.edges)
        node_count = binarise(net, out, np.empty(net.nodes, np.int64))
        return cls(circuit.variables, out.truncate(node_count))

    @cached_property
    def nodes(self) -> list[Variable]:
        prefix = "Y"
        while any(name.casefold().startswith(prefix.casefold()) for name in self.variables.names):
            prefix = f"Y{prefix}"
        return [*self.variables, *(Variable(f"{prefix}{n}") for n in range(self.net.nodes))]

    def iter_families(self) -> Iterator[Family]:
        """Yield each node's conditional distribution, in the order of `nodes`."""
        first_y, log_0 = len(self.variables), -math.inf
        for v, size in enumerate(self.variables.sizes.tolist()):
            yield [v], np.full(size, -math.log(size))
        conjunction = np.array([[[0.0, log_0], [0.0, log_0]], [[0.0, log_0], [log_0, 0.0]]])
        kinds, start, child, log_weight = self.net
        for n, kind in enumerate(kinds.tolist()):
            children, weights = child[start[n] : start[n + 1]], log_weight[start[n] : start[n + 1]]
            if kind == LEAF:
                v = int(self.variables.slot_variable[children[0]])
                log_p = np.full(self.variables.sizes[v], log_0)
                log_p[children - self.variables.start[v]] = weights
                yield [v, first_y + n], np.stack([_compute_log_complement(log_p), log_p], axis=1)
                continue
            left, right = weights
            mixture = [[[0.0, log_0], [left, right]], [[right, left], [log_0, 0.0]]]
            family = [*(first_y + children).tolist(), first_y + n]
            yield family, conjunction if kind == PRODUCT else np.array(mixture)


def _compute_log_complement(log_p: Floats) -> Floats:
    """Return ln(1 - p) for a distribution p. Summing the other entries avoids cancellation."""
    prefix_sums = np.logaddexp.accumulate(np.append(-math.inf, log_p[:-1]))
    suffix_sums = np.logaddexp.accumulate(np.append(-math.inf, log_p[:0:-1]))[::-1]
    complement: Floats = np.minimum(np.logaddexp(prefix_sums, suffix_sums), 0.0)
    return complement


@kernel
def _binarise_nodes(net: CircuitArrays, out: CircuitArrays, new_index: Ints) -> int:
    """Write each node with k children to `out` as a chain of k - 1, and return the node count."""
    kinds, start, child, log_weight = net
    root, node_count = len(kinds) - 1, 0
    if kinds[root] == LEAF:
        _copy_leaf(net, root, out, 0)
        return 1
    for n in range(root + 1):
        if kinds[n] == LEAF:
            continue
        prefix_weight = log_weight[start[n]]
        for e in range(start[n], start[n + 1]):
            if kinds[child[e]] == LEAF:
                _copy_leaf(net, child[e], out, node_count)
                new_index[child[e]] = node_count
                node_count += 1
            if e == start[n]:
                new_index[n] = new_index[child[e]]
                continue
            total = log_add(prefix_weight, log_weight[e]) if kinds[n] == SUM else 0.0
            left, right = out.start[node_count], out.start[node_count] + 1
            out.kind[node_count], out.start[node_count + 1] = kinds[n], right + 1
            out.child[left], out.log_weight[left] = new_index[n], prefix_weight - total
            out.child[right], out.log_weight[right] = new_index[child[e]], log_weight[e] - total
            new_index[n], prefix_weight = node_count, total
            node_count += 1
    return node_count


@kernel
def _copy_leaf(net: CircuitArrays, leaf: int, out: CircuitArrays, out_node: int) -> None:
    end = out.start[out_node]
    for e in range(net.start[leaf], net.start[leaf + 1]):
        out.child[end], out.log_weight[end] = net.child[e], net.log_weight[e]
        end += 1
    out.kind[out_node], out.start[out_node + 1] = LEAF, end
