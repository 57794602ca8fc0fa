"""Sort nodes topologically and validate them, to give a Circuit."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike

from padd.arrays import Ints, compute_segment_ids, gather_segments, renumber_kept
from spnopt._support.jit import kernel
from spnopt.circuit.arrays import LEAF, PRODUCT, CircuitArrays
from spnopt.circuit.circuit import Circuit
from spnopt.circuit.scopes import compute_scopes
from spnopt.circuit.smoothing import smooth_net
from spnopt.circuit.variables import Variable, Variables
from spnopt.errors import CircuitError
from spnopt.text import prefix_errors

_UNVISITED, _FINISHED = -1, -2  # a node's cursor outside the depth-first search's stack


def assemble_circuit(
    variables: Iterable[Variable],
    net: CircuitArrays,
    root: int = -1,
    ids: ArrayLike | None = None,
    log_scale: float = 0.0,
    max_smoothed_edges: int = 0,
) -> Circuit:
    """Sort and validate nodes given in any order, dropping those that `root` does not reach.

    Slots index the values of `variables`. `ids` identify the nodes in error messages.
    A circuit that is not smooth is smoothed if `max_smoothed_edges` is given, and else rejected.

    Raises:
        CircuitError: with `node` set to the invalid node's index in `net`.
    """
    declared = Variables(variables)
    node_ids = np.arange(net.nodes) if ids is None else np.asarray(ids, dtype=np.int64)
    if net.nodes == 0:
        raise CircuitError("the circuit has no nodes")
    _check_edges(net, declared.slot_count, node_ids)
    order = _sort_topologically(net, root % net.nodes, node_ids)
    used, ordered = _renumber_nodes(net, order, declared)
    violation = _find_scope_violation(ordered, used)
    if violation is not None and max_smoothed_edges:
        with prefix_errors("after smoothing"):
            net, source = smooth_net(net, declared, order, max_smoothed_edges)
        order = _sort_topologically(net, int(order[-1]), node_ids[source])
        used, ordered = _renumber_nodes(net, order, declared)
        order, violation = source[order], _find_scope_violation(ordered, used)
    if violation is not None:
        node = int(order[violation[0]])
        raise CircuitError(f"node {node_ids[node]} {violation[1]}", node)
    circuit = Circuit(used, ordered, node_ids[order], log_scale)
    if not np.isfinite(circuit.log_total):
        raise CircuitError("the circuit gives every assignment probability zero", int(order[-1]))
    return circuit


def _check_edges(net: CircuitArrays, slot_count: int, ids: Ints) -> None:
    parent = compute_segment_ids(net.start)
    kind = net.kind[parent]
    is_dangling = (net.child < 0) | (net.child >= np.where(kind == LEAF, slot_count, net.nodes))
    violations = {
        "has no children": np.flatnonzero((np.diff(net.start) == 0) & (net.kind != PRODUCT)),
        "refers to a child or value that does not exist": parent[is_dangling],
        "has a negative, infinite or NaN weight": parent[~(net.log_weight < np.inf)],
        "is a product with weights": parent[(kind == PRODUCT) & (net.log_weight != 0)],
    }
    for message, nodes in violations.items():
        if len(nodes):
            raise CircuitError(f"node {ids[nodes[0]]} {message}", int(nodes[0]))


def _sort_topologically(net: CircuitArrays, root: int, ids: Ints) -> Ints:
    order, stack = np.empty(net.nodes, np.int64), np.empty(net.nodes, np.int64)
    cursor = np.full(net.nodes, _UNVISITED)
    count = _list_post_order.select_implementation(net.edges)(net, root, order, stack, cursor)
    if count < 0:
        node = int(order[0])
        raise CircuitError(f"node {ids[node]} is its own descendant: there is a cycle", node)
    return order[:count]


@kernel
def _list_post_order(net: CircuitArrays, root: int, order: Ints, stack: Ints, cursor: Ints) -> int:
    """Fill `order` and return its length. On a cycle, return -1 with its node in `order[0]`."""
    count, depth = 0, 1
    stack[0], cursor[root] = root, net.start[root]
    while depth > 0:
        n = stack[depth - 1]
        if net.kind[n] == LEAF or cursor[n] == net.start[n + 1]:
            order[count], cursor[n] = n, _FINISHED
            count += 1
            depth -= 1
            continue
        child = net.child[cursor[n]]
        cursor[n] += 1
        if cursor[child] == _UNVISITED:
            stack[depth], cursor[child] = child, net.start[child]
            depth += 1
        elif cursor[child] != _FINISHED:
            order[0] = child
            return -1
    return count


def _renumber_nodes(
    net: CircuitArrays, order: Ints, declared: Variables
) -> tuple[Variables, CircuitArrays]:
    """Return the variables that the nodes in `order` use, and those nodes in that order."""
    start, edges = gather_segments(net.start, order)
    kind, child = net.kind[order], net.child[edges]
    is_slot = (kind == LEAF).repeat(np.diff(start))
    is_used = np.zeros(len(declared), bool)
    is_used[declared.slot_variable[child[is_slot]]] = True
    new_index = np.empty(net.nodes, np.int64)
    new_index[order] = np.arange(len(order))
    child[~is_slot] = new_index[child[~is_slot]]
    child[is_slot] = renumber_kept(is_used[declared.slot_variable])[child[is_slot]]
    ordered = CircuitArrays.from_arrays(kind, start, child, net.log_weight[edges])
    return declared.select(np.flatnonzero(is_used)), ordered


def _find_scope_violation(net: CircuitArrays, variables: Variables) -> tuple[int, str] | None:
    """Return a node that is not smooth or not decomposable, and the error message for it.

    When every sum is smooth and the root counts each variable once, every product is
    decomposable. So exact scopes are computed only to explain a failure.
    """
    node = compute_scopes(net, variables.slot_variable).invalid_node
    if node < 0:
        return None
    if net.kind[node] == LEAF:
        return node, "is a leaf over more than one variable"
    children = net.child[net.start[node] : net.start[node + 1]]
    first_scope: set[int] | None = None
    for root in [node] if net.kind[node] == PRODUCT else children:
        scope, overlap = _compute_exact_scope(net, variables, int(root))
        if overlap is not None:
            name = variables[overlap[1]].name
            return overlap[0], f"is not decomposable: two of its children share {name}"
        first_scope = scope if first_scope is None else first_scope
        if scope != first_scope:
            name = variables[min(scope ^ first_scope)].name
            return node, f"is not smooth: only some of its children contain {name}"
    raise AssertionError("different fingerprints imply different scopes")


def _compute_exact_scope(
    net: CircuitArrays, variables: Variables, root: int
) -> tuple[set[int], tuple[int, int] | None]:
    """Follow one child of each sum. Also return a (product, repeated variable) pair, if any."""
    visit_step: dict[int, int] = {}  # by variable
    path: list[tuple[int, int]] = []  # (node, the step that entered it)
    stack, step = [(root, 0)], 0
    while stack:
        node, depth = stack.pop()
        step += 1
        path[depth:] = [(node, step)]
        children = net.child[net.start[node] : net.start[node + 1]].tolist()
        if net.kind[node] != LEAF:
            followed = children if net.kind[node] == PRODUCT else children[:1]
            stack += [(child, depth + 1) for child in followed]
        elif (v := int(variables.slot_variable[children[0]])) in visit_step:
            product = next(n for n, entry_step in path[::-1] if entry_step < visit_step[v])
            return set(visit_step), (product, v)
        else:
            visit_step[v] = step
    return set(visit_step), None
