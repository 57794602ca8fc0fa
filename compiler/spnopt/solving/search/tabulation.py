"""Replace sums over a few variables by tables of their values, on which the bound is exact."""

import math
from typing import NamedTuple

import numpy as np

from padd.arrays import Floats, Ints, compute_segment_ids
from spnopt._support.jit import kernel
from spnopt.circuit import LEAF, PRODUCT, SUM, CircuitArrays
from spnopt.circuit.sweeps import BOUND, Tape, sweep_up
from spnopt.solving.search.mixture import compute_tree_sizes, copy_product

_MAX_ROWS, _MAX_TREE_SIZE = 64, 400  # building a table sweeps the sum's tree once for each row
_MAX_GROWTH = 8  # a table's edges over those that it replaces, which limits the slowdown of sweeps

_UNUSED, _COPIED = 0, 1  # any other action is the number of variables in the node's table


class _TableWorkspace(NamedTuple):
    start: Ints  # per variable, its first slot
    slot_variable: Ints
    tree_buffer: CircuitArrays  # for a copy of the sum that is being tabulated
    tree: CircuitArrays  # its read-only view, the type for which `sweep_up` is compiled
    tape: Tape
    inputs: Floats
    row: Ints  # a slot for each of the table's variables


def tabulate_sums(net: CircuitArrays, start: Ints) -> CircuitArrays:
    """Return an equivalent net with tables. The root and the order of nodes are kept."""
    variable = compute_segment_ids(start)
    action, row_count, width, new_node = np.zeros((4, net.nodes), np.int64)
    children = net.child[~net.find_leaf_edges()]
    parent_count, saving = np.bincount(children, minlength=net.nodes), np.empty(net.nodes)
    sizes = _TableSizes(compute_tree_sizes(net), parent_count, saving, row_count, width)
    edges = _choose_tables.select_implementation(net.edges)(net, start, variable, sizes, action)
    if action.max() == _COPIED:
        return net
    out = CircuitArrays.allocate(net.nodes, edges)
    tree = CircuitArrays.allocate(_MAX_TREE_SIZE + 2, _MAX_TREE_SIZE + 2)
    view, tape = CircuitArrays.from_arrays(*tree), Tape.allocate(tree)
    inputs, row = np.full(len(variable), -np.inf), np.empty(_MAX_ROWS, np.int64)
    workspace = _TableWorkspace(start, variable, tree, view, tape, inputs, row)
    write = _write_nodes.select_implementation(net.edges)
    return out.truncate(write(net, action, new_node, workspace, out))


class _TableSizes(NamedTuple):
    tree_size: Ints
    parent_count: Ints
    saving: Floats  # the edges that a table replaces; a shared node's are split among its parents
    row_count: Ints
    width: Ints


@kernel
def _choose_tables(
    net: CircuitArrays, start: Ints, slot_variable: Ints, sizes: _TableSizes, action: Ints
) -> int:
    """Set each node's `action`, and return the number of edges in the result."""
    (tree_size, parent_count, saving, row_count, width), root = sizes, len(action) - 1
    for n in range(root):
        low, high = net.start[n], net.start[n + 1]
        row_count[n], width[n], saving[n] = 1, 0, high - low
        if net.kind[n] == LEAF:
            v = slot_variable[net.child[low]]
            row_count[n], width[n] = start[v + 1] - start[v], 1
            continue
        for e in range(low, high):
            child = net.child[e]
            saving[n] += saving[child] / (1 if net.kind[child] == LEAF else parent_count[child])
            if e == low or net.kind[n] == PRODUCT:
                row_count[n] = min(row_count[n] * row_count[child], _MAX_ROWS + 1)
                width[n] += width[child]
    action[root], edge_count = _COPIED, 0
    for n in range(root, -1, -1):
        if action[n] == _UNUSED:
            continue
        is_small = n < root and row_count[n] <= _MAX_ROWS and tree_size[n] <= _MAX_TREE_SIZE
        is_eligible = is_small and 1 < width[n] < _MAX_ROWS and net.kind[n] == SUM
        if is_eligible and row_count[n] * width[n] <= _MAX_GROWTH * saving[n]:
            action[n] = width[n]
            edge_count += row_count[n] * width[n]
            continue
        edge_count += net.start[n + 1] - net.start[n]
        if net.kind[n] != LEAF:
            for e in range(net.start[n], net.start[n + 1]):
                action[net.child[e]] = _COPIED
    return edge_count


@kernel
def _write_nodes(
    net: CircuitArrays, action: Ints, new_node: Ints, workspace: _TableWorkspace, out: CircuitArrays
) -> int:
    node_count = end = 0
    for n in range(len(action)):
        if action[n] == _UNUSED:
            continue
        if action[n] == _COPIED:
            out.kind[node_count] = net.kind[n]
            for e in range(net.start[n], net.start[n + 1]):
                out.child[end] = net.child[e] if net.kind[n] == LEAF else new_node[net.child[e]]
                out.log_weight[end] = net.log_weight[e]
                end += 1
        else:
            out.kind[node_count], workspace.row[0] = action[n], n
            root = copy_product(net, workspace.row[:1], workspace.tree_buffer, 0) - 1
            end = _write_table(workspace, root, out, end)
        new_node[n], out.start[node_count + 1] = node_count, end
        node_count += 1
    return node_count


@kernel
def _write_table(workspace: _TableWorkspace, root: int, out: CircuitArrays, end: int) -> int:
    """Append a row for each assignment, the last variable varying fastest; return the new `end`."""
    start, slot_variable, _, tree, tape, inputs, row = workspace
    width = column = 0
    for n in range(root):
        if tree.kind[n] == LEAF:
            first = start[slot_variable[tree.child[tree.start[n]]]]
            if inputs[first] != 0.0:
                inputs[first], row[width] = 0.0, first
                width += 1
    while column >= 0:
        log_value = sweep_up(tree, 0, root, inputs, BOUND, tape)
        for k in range(width):
            out.child[end], out.log_weight[end] = row[k], log_value
            end += 1
        column = width - 1
        while column >= 0:
            v = slot_variable[row[column]]
            inputs[row[column]] = -math.inf
            row[column] = row[column] + 1 if row[column] + 1 < start[v + 1] else start[v]
            inputs[row[column]] = 0.0
            if row[column] != start[v]:
                break
            column -= 1
    for k in range(width):
        inputs[row[k]] = -math.inf
    return end
