"""A structured-decomposable circuit as layers: the nodes of one scope, which split it one way."""

from typing import NamedTuple

import numpy as np

from padd.arrays import Ints, compute_offsets, compute_segment_ids
from spnopt.circuit import PRODUCT, CircuitArrays
from spnopt.circuit.scopes import compute_scopes

_MAX_OUTPUTS = 64  # of a layer; the number of undominated vectors grows with their dimension


class Layers(NamedTuple):
    """Layer k has the nodes `nodes[start[k]:start[k + 1]]`, and comes after its child layers."""

    start: Ints
    nodes: Ints
    layer: Ints  # per node
    rank: Ints  # per node, its index within its layer
    output: Ints  # per node, its index among those that the parent layer reads; or -1


def find_layers(net: CircuitArrays, start: Ints) -> Layers | None:
    """Return None if `net` is not structured-decomposable, or a layer has too many outputs."""
    fingerprint, size, _ = compute_scopes(net, compute_segment_ids(start))
    nodes = np.lexsort((fingerprint, size))
    first = np.flatnonzero(np.diff(fingerprint[nodes], prepend=-1))
    layer_start = np.append(first, net.nodes)
    layer_ids = compute_segment_ids(layer_start)
    layer, rank, output = np.empty((3, net.nodes), np.int64)
    layer[nodes], rank[nodes] = layer_ids, np.arange(net.nodes) - first[layer_ids]

    edge_parent = compute_segment_ids(net.start)
    edges = np.flatnonzero(net.kind[edge_parent] == PRODUCT)
    reader, source = layer[edge_parent[edges]], layer[net.child[edges]]
    product_counts = np.bincount(layer[net.kind == PRODUCT], minlength=len(first))
    parent = np.empty(len(first), np.int64)
    parent[source] = reader
    is_read_by_all = np.bincount(source, minlength=len(first))[source] == product_counts[reader]
    if not (is_read_by_all & (parent[source] == reader)).all():
        return None

    is_output = np.zeros(net.nodes, bool)
    is_output[net.child[edges]] = is_output[-1] = True
    offsets = compute_offsets(is_output[nodes])
    output[nodes] = np.where(is_output[nodes], offsets[:-1] - offsets[first][layer_ids], -1)
    return Layers(layer_start, nodes, layer, rank, output) if output.max() < _MAX_OUTPUTS else None
