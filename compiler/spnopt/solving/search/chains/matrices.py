"""A chain as dense matrices, which can be multiplied from either end."""

from collections.abc import Generator
from typing import NamedTuple

import numpy as np

from padd.arrays import Floats, Ints, compute_segment_ids, gather_segments
from spnopt.circuit import LEAF, PRODUCT, Circuit, CircuitArrays
from spnopt.solving.search.chains import scaling
from spnopt.solving.search.chains.layout import ChainLayout

_MAX_BATCH_SUMS = 256  # limits the dense weights of the sums that are expanded together
_EDGE_WORK = 30  # loop steps


class Chain(NamedTuple):
    """An upper bound on a circuit, which is exact unless a weight is below `scaling.MIN_VALUE`.

    Its value is `exp(log_scale)` times the product of `transitions[0]`, the diagonal matrix of
    step 0's emission, `transitions[1]`, and so on up to the last transition, which is a column.
    """

    variables: Ints  # per step
    transitions: list[Floats | None]  # None is the identity
    emissions: list[Floats]  # per step, by position and hidden state
    log_scales: list[Floats]  # per step and position, a factor of the emission
    log_scale: float

    def reverse(self) -> Chain:
        transitions = [None if x is None else x.T for x in reversed(self.transitions)]
        emissions, log_scales = self.emissions[::-1], self.log_scales[::-1]
        return Chain(self.variables[::-1], transitions, emissions, log_scales, self.log_scale)


def build_chain(circuit: Circuit, layout: ChainLayout, order: Ints) -> Generator[int, None, Chain]:
    """Yield the work of each step. `order` comes from `order_variables`."""
    net, size = circuit.net, layout.scope_size
    inner_nodes = np.flatnonzero(net.kind != LEAF)
    inner_nodes = inner_nodes[size[inner_nodes].argsort(kind="stable")]
    size_start = size[inner_nodes].searchsorted(np.arange(len(order) + 2))
    chain = Chain(order, [], [], [], circuit.log_scale)
    # Per hidden state: its product, and the node that follows the product's last leaf.
    products, tails = np.array([-1]), np.array([layout.top])
    for v in order.tolist():
        segment, transition, edge_count = slice(layout.start[v], layout.start[v + 1]), None, 0
        leaves = layout.leaves[segment]
        if height := layout.height[v]:
            previous, products = products, layout.products[segment]
            if not np.array_equal(previous, products):
                nodes = inner_nodes[size_start[height] : size_start[height + 1]]
                sources = np.where(np.isin(previous, products), previous, tails)
                transition, edge_count = _expand_nodes(net, np.union1d(nodes, products), sources)
            tails = layout.tail[products]
        else:
            leaves = leaves.repeat(len(products))
        offsets, edges = gather_segments(net.start, leaves)
        log_emission = np.full((circuit.variables.sizes[v], len(leaves)), -np.inf)
        positions = net.child[edges] - circuit.variables.start[v]
        log_emission[positions, compute_segment_ids(offsets)] = net.log_weight[edges]
        emission, log_scales = scaling.normalise_log_rows(log_emission)
        chain.transitions.append(transition)
        chain.emissions.append(emission)
        chain.log_scales.append(log_scales)
        yield scaling.STEP_WORK + _EDGE_WORK * (edge_count + len(edges))
    chain.transitions.append(np.ones((len(products), 1)))
    return chain


def _expand_nodes(net: CircuitArrays, nodes: Ints, sources: Ints) -> tuple[Floats, int]:
    """Return each of `sources` as a weighted sum of the products in `nodes`, and the edges read.

    `nodes` ascend, and include `sources` and the children of every sum among them.
    """
    is_product = net.kind[nodes] == PRODUCT
    weights = np.zeros((len(nodes), is_product.sum()))
    weights[is_product, np.arange(weights.shape[1])] = 1.0
    sums = np.flatnonzero(~is_product)
    offsets, edges = gather_segments(net.start, nodes[sums])
    children, edge_sum = nodes.searchsorted(net.child[edges]), compute_segment_ids(offsets)
    last_sum_child = np.maximum.reduceat(np.where(is_product[children], -1, children), offsets[:-1])
    first = 0
    while first < len(sums):
        # A batch ends before the first sum that has a child in it.
        is_ready = last_sum_child[first : first + _MAX_BATCH_SUMS] < sums[first]
        end = first + int(np.append(is_ready, False).argmin())
        batch = slice(offsets[first], offsets[end])
        operands, columns = np.unique(children[batch], return_inverse=True)
        dense = np.zeros((end - first, len(operands)))
        edge_weights = scaling.exponentiate_up(net.log_weight[edges[batch]])
        np.add.at(dense, (edge_sum[batch] - first, columns), edge_weights)
        expanded = scaling.multiply_matrices(dense, weights[operands])
        weights[sums[first:end]], first = scaling.round_up(expanded), end
    return weights[nodes.searchsorted(sources)], len(edges)
