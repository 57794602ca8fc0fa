"""Smoothing: multiply each child of a sum by uniform leaves over the variables that it lacks."""

from functools import cache, reduce
from operator import or_

import numpy as np

from padd.arrays import Ints
from spnopt._support.bits import iter_set_bits
from spnopt.circuit.array_builder import CircuitArraysBuilder
from spnopt.circuit.arrays import LEAF, PRODUCT, SUM, CircuitArrays
from spnopt.circuit.variables import Variables


def smooth_net(
    net: CircuitArrays, variables: Variables, order: Ints, max_edges: int
) -> tuple[CircuitArrays, Ints]:
    """Return the smooth net, and for each of its nodes the source node in `net`.

    `order` lists the nodes to visit, children first. New nodes are appended after the old ones.
    """
    builder = CircuitArraysBuilder(max_edges=max_edges)
    builder.copy_nodes(net)
    kinds, start, child = builder.kind, net.start.tolist(), builder.child
    source = list(range(net.nodes))
    scopes = [0] * net.nodes  # bit sets of variables

    @cache
    def get_uniform_node(scope: int) -> int:
        indices = sorted(iter_set_bits(scope))
        if len(indices) > 1:
            return builder.add_node(PRODUCT, [get_uniform_node(1 << v) for v in indices])
        slots = range(*variables.start[indices[0] : indices[0] + 2])
        return builder.add_node(LEAF, slots, [-np.log(len(slots))] * len(slots))

    for node in order.tolist():
        edges = range(start[node], start[node + 1])
        if kinds[node] == LEAF:
            scopes[node] = 1 << int(variables.slot_variable[child[edges[0]]])
            continue
        scopes[node] = reduce(or_, (scopes[child[edge]] for edge in edges), 0)
        for edge in edges if kinds[node] == SUM else ():
            if missing := scopes[node] ^ scopes[child[edge]]:
                child[edge] = builder.add_node(PRODUCT, [child[edge], get_uniform_node(missing)])
                source += [node] * (len(kinds) - len(source))
    return builder.build_arrays(), np.array(source)
