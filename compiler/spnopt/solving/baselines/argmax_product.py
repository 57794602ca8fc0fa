"""Argmax-product (Conaty, Mauá and de Campos 2017).

Each sum is evaluated at every child's assignment, and takes the one with the largest value.
"""

import math
from typing import NamedTuple

import numpy as np

from padd.arrays import Floats, Ints
from spnopt._support.deadline import Deadline
from spnopt._support.jit import kernel
from spnopt.circuit import LEAF, PRODUCT, SUM, Circuit, CircuitArrays
from spnopt.circuit.sweeps import BOUND, Tape, sweep_up

_EDGES_PER_DEADLINE_CHECK = 2_000_000  # trades call overhead against overrun of the deadline
_ESTIMATED_PASSES = 4  # over the edges; decides whether the kernel is compiled


class _ArgmaxWorkspace(NamedTuple):
    best_value: Floats  # per sum: its log-value at its assignment
    inputs: Floats
    slots: Ints  # the last decoded assignment
    resume_node: Ints  # one element: the node at which the next call of the kernel starts
    resume_edge: Ints  # one element: the edge of that node
    best_edge: Ints  # per sum or leaf: the edge that its assignment follows
    copied_for: Ints  # per node: the last sum whose subcircuit included it
    copy_index: Ints  # per node: its index in that subcircuit
    node_stack: Ints
    edge_stack: Ints  # per entry of `node_stack`: the next edge to visit


def run_argmax_product(circuit: Circuit, deadline: Deadline) -> Ints:
    """Return value positions. Time is quadratic in the worst case, and memory linear."""
    net, variables = circuit.net, circuit.variables
    node_arrays = (np.full(net.nodes, -1) for _ in range(5))
    best_value, inputs = (np.full(size, -math.inf) for size in (net.nodes, variables.slot_count))
    slots, resume_node, resume_edge = (np.zeros(size, np.int64) for size in (len(variables), 1, 1))
    workspace = _ArgmaxWorkspace(best_value, inputs, slots, resume_node, resume_edge, *node_arrays)
    subcircuit, tape = CircuitArrays.allocate(net.nodes, net.edges), Tape.allocate(net)
    select_edges = _select_edges.select_implementation(_ESTIMATED_PASSES * net.edges)
    while not select_edges(net, workspace, subcircuit, tape):
        deadline.check()
    return np.sort(slots) - variables.start[:-1]


@kernel
def _select_edges(
    net: CircuitArrays, workspace: _ArgmaxWorkspace, subcircuit: CircuitArrays, tape: Tape
) -> bool:
    """Resume filling `workspace.best_edge`. When it is full, decode the root and return True."""
    kinds, start, child, log_weight = net
    best_edge, best_value = workspace.best_edge, workspace.best_value
    inputs, slots = workspace.inputs, workspace.slots
    edge_count = 0
    for n in range(workspace.resume_node[0], len(kinds)):
        if kinds[n] == LEAF:
            best_edge[n] = start[n]
            for e in range(start[n], start[n + 1]):
                if log_weight[e] > log_weight[best_edge[n]]:
                    best_edge[n] = e
        elif kinds[n] == SUM:
            if workspace.copied_for[n] != n:
                _copy_subcircuit(net, n, workspace, subcircuit)
            root = workspace.copy_index[n]
            for e in range(max(start[n], workspace.resume_edge[0]), start[n + 1]):
                if edge_count > _EDGES_PER_DEADLINE_CHECK:
                    workspace.resume_node[0], workspace.resume_edge[0] = n, e
                    return False
                slot_count = _decode_assignment(net, child[e], workspace)
                for k in range(slot_count):
                    inputs[slots[k]] = 0.0
                value = sweep_up(subcircuit, 0, root, inputs, BOUND, tape)
                for k in range(slot_count):
                    inputs[slots[k]] = -math.inf
                if value > best_value[n]:
                    best_value[n], best_edge[n] = value, e
                edge_count += subcircuit.start[root + 1]
    _decode_assignment(net, len(kinds) - 1, workspace)
    return True


@kernel
def _decode_assignment(net: CircuitArrays, root: int, workspace: _ArgmaxWorkspace) -> int:
    """Write the assignment of `root` to `workspace.slots`, and return the slot count."""
    workspace.node_stack[0], depth, slot_count = root, 1, 0
    while depth > 0:
        depth -= 1
        n = workspace.node_stack[depth]
        while net.kind[n] == SUM:
            n = net.child[workspace.best_edge[n]]
        if net.kind[n] == PRODUCT:
            for e in range(net.start[n], net.start[n + 1]):
                workspace.node_stack[depth] = net.child[e]
                depth += 1
        else:
            workspace.slots[slot_count] = net.child[workspace.best_edge[n]]
            slot_count += 1
    return slot_count


@kernel
def _copy_subcircuit(
    net: CircuitArrays, root: int, workspace: _ArgmaxWorkspace, out: CircuitArrays
) -> None:
    """Copy `root` and its descendants to `out`, in post-order."""
    kinds, start, child, log_weight = net
    node_stack, edge_stack = workspace.node_stack, workspace.edge_stack
    node_stack[0], edge_stack[0], depth, node_count = root, start[root], 1, 0
    while depth > 0:
        n, edge = node_stack[depth - 1], edge_stack[depth - 1]
        if kinds[n] != LEAF and edge < start[n + 1]:
            edge_stack[depth - 1] += 1
            if workspace.copied_for[child[edge]] != root:
                node_stack[depth], edge_stack[depth] = child[edge], start[child[edge]]
                depth += 1
            continue
        end = out.start[node_count]
        for e in range(start[n], start[n + 1]):
            out.child[end] = child[e] if kinds[n] == LEAF else workspace.copy_index[child[e]]
            out.log_weight[end] = log_weight[e]
            end += 1
        out.kind[node_count], out.start[node_count + 1] = kinds[n], end
        workspace.copied_for[n], workspace.copy_index[n] = root, node_count
        node_count += 1
        depth -= 1
