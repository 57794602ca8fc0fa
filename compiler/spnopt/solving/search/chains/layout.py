"""Recognise a chain: a circuit in which the scopes of the sums and products are nested."""

import graphlib
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from padd.arrays import Ints, compute_segment_ids
from spnopt.circuit import LEAF, PRODUCT, Circuit
from spnopt.circuit.scopes import compute_scopes
from spnopt.constraints.unrolled import UnrolledAutomaton
from spnopt.solving.search.chains.scaling import MAX_CELLS


class ChainLayout(NamedTuple):
    """A variable's *hidden states* are the products that have a leaf over it.

    A leaf of a root product is an independent factor, and the root is no hidden state.
    """

    scope_size: Ints  # per node
    tail: Ints  # per node, a product's child that is not a leaf; or -1
    top: int  # the root without its independent factors; or -1
    height: Ints  # per variable, the size of the smallest scope that has it; 0 if independent
    start: Ints  # per variable, its segment of `products` and `leaves`
    products: Ints  # ascending within a segment
    leaves: Ints

    @property
    def has_transitions(self) -> bool:
        """False for a flat mixture, whose hidden state never changes."""
        return len(np.unique(self.height[self.height > 0])) > 1


def find_chain_layout(circuit: Circuit) -> ChainLayout | None:
    """Return None unless the simplified `circuit` is a chain whose dense matrices fit in memory."""
    net, variables, root = circuit.net, circuit.variables, circuit.net.nodes - 1
    if len(variables) < 2 or not net.edges:
        return None
    edge_parent = compute_segment_ids(net.start)
    edges = np.flatnonzero(net.kind[edge_parent] == PRODUCT)
    parents, children = edge_parent[edges], net.child[edges]
    is_leaf = net.kind[children] == LEAF
    if (np.diff(parents[~is_leaf]) == 0).any():
        return None
    tail = np.full(net.nodes, -1)
    tail[parents[~is_leaf]] = children[~is_leaf]

    products, leaves = parents[is_leaf], children[is_leaf]
    variable = variables.slot_variable[net.child[net.start[leaves]]]
    size = compute_scopes(net, variables.slot_variable).size
    product_size = np.where(products == root, 0, size[products])
    height = np.full(len(variables), len(variables))
    np.minimum.at(height, variable, product_size)
    # The scopes are nested if a scope of size k has exactly the k variables of least height.
    tail_size = np.where(tail[products] < 0, 0, size[tail[products]])
    heights = np.sort(height[height > 0])
    rank = heights.searchsorted(height[variable], "right")
    if not ((products == root) | (tail_size < rank) & (rank <= product_size)).all():
        return None

    order = variable.argsort(kind="stable")
    start = variable[order].searchsorted(np.arange(len(variables) + 1))
    widths = np.diff(start)
    node_counts = np.bincount(size[net.kind != LEAF], minlength=len(variables) + 1)
    emission_cells, transition_cells = widths @ variables.sizes, widths @ widths
    if max(emission_cells, transition_cells, (node_counts[height] * widths).max()) > MAX_CELLS:
        return None
    top = int(tail[root]) if net.kind[root] == PRODUCT else root
    return ChainLayout(size, tail, top, height, start, products[order], leaves[order])


def order_variables(height: Ints, automata: Sequence[UnrolledAutomaton]) -> Ints:
    """Return the variables by descending `height`, with ties and independent variables arranged
    so that each automaton, if possible, reads its variables in this order or in reverse.
    """
    order = (-height).argsort(kind="stable")
    levels = np.unique(height[height > 0]).tolist()
    if len(levels) == len(height) or not automata:
        return order
    # The vertex `-k` follows the variables of height k, and precedes the lower ones.
    above = dict(pairwise(levels))
    edges = [(v, -k) for v, k in enumerate(height.tolist()) if k]
    edges += [(-above[k], v) for v, k in enumerate(height.tolist()) if k in above]
    for automaton in automata:
        for sequence in (automaton.variables, automaton.variables[::-1]):
            extended = [*edges, *pairwise(sequence.tolist())]
            if vertices := _sort_topologically(len(height), extended):
                edges, order = extended, np.array([v for v in vertices if v >= 0])
                break
    return order


def _sort_topologically(variable_count: int, edges: list[tuple[int, int]]) -> list[int] | None:
    sorter = graphlib.TopologicalSorter[int](dict.fromkeys(range(variable_count), ()))
    for source, target in edges:
        sorter.add(target, source)
    try:
        return list(sorter.static_order())
    except graphlib.CycleError:
        return None
