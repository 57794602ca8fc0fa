"""Decompose a subproblem into factors that share no row."""

from dataclasses import replace

import numpy as np

from padd.arrays import Ints, compute_offsets, compute_segment_ids, gather_segments
from spnopt._support.jit import kernel
from spnopt.circuit import LEAF, PRODUCT, CircuitArrays
from spnopt.solving.search.rows import GroupedRows, group_rows
from spnopt.solving.search.subproblem import Subproblem


def find_independent_parts(problem: Subproblem) -> list[tuple[Subproblem, Ints]]:
    """Return each part as a base problem, with its slots in `problem`; [] if nothing splits."""
    net, rows = problem.net, problem.rows
    if net.kind[-1] != PRODUCT or not problem.variable_count:
        return []
    factors, slot_variable = net.child[net.start[-2] :], compute_segment_ids(problem.start)
    node_factor, variable_factor = np.empty_like(net.kind[1:]), np.empty_like(problem.start[1:])
    parent = np.arange(len(factors))
    assign = _assign_factors.select_implementation(net.edges)
    assign(net, slot_variable, node_factor, variable_factor)
    _merge_factors.select_implementation(net.edges)(rows, variable_factor[rows.variable], parent)
    # Leaves that are in no row need no search, so they form one part together.
    is_trivial = net.kind[factors] == LEAF
    is_trivial[variable_factor[rows.variable]] = False
    parent[is_trivial] = is_trivial.argmax()
    roots, factor_part = np.unique(parent, return_inverse=True)
    if len(roots) - is_trivial.any() < 2:
        return []

    def group_by_part(factor: Ints) -> list[Ints]:
        ends = compute_offsets(np.bincount(factor_part[factor], minlength=len(roots)))[1:-1]
        return np.split(factor_part[factor].argsort(kind="stable"), ends)

    row_factor = variable_factor[rows.variable[rows.start[:-1]]]
    groups = map(group_by_part, (node_factor, variable_factor, row_factor))
    part_factors = [factors[indices] for indices in group_by_part(np.arange(len(factors)))]
    return [_extract_part(problem, *part) for part in zip(part_factors, *groups, strict=True)]


def _extract_part(
    problem: Subproblem, factors: Ints, nodes: Ints, variables: Ints, row_indices: Ints
) -> tuple[Subproblem, Ints]:
    net, rows = problem.net, None
    start, slots = gather_segments(problem.start, variables)
    node_start, edges = gather_segments(net.start, nodes)
    kind, child = net.kind[nodes], net.child[edges]
    is_leaf_edge = (kind == LEAF).repeat(node_start[1:] - node_start[:-1])
    child = np.where(is_leaf_edge, slots.searchsorted(child), nodes.searchsorted(child))
    part = CircuitArrays.from_arrays(kind, node_start, child, net.log_weight[edges])
    if len(factors) > 1:
        part = part.add_root(PRODUCT, nodes.searchsorted(factors))
    if len(row_indices):
        selected = problem.rows.to_sparse().select_rows(row_indices)
        rows, _ = group_rows(start, replace(selected, column=slots.searchsorted(selected.column)))
    return Subproblem.create_base(part, 0.0, start, rows), slots


@kernel
def _assign_factors(
    net: CircuitArrays, slot_variable: Ints, node_factor: Ints, variable_factor: Ints
) -> None:
    """Assign each node and each variable the index of the root's factor above it."""
    root = len(node_factor)
    for e in range(net.start[root], net.start[root + 1]):
        node_factor[net.child[e]] = e - net.start[root]
    for n in range(root - 1, -1, -1):
        for e in range(net.start[n], net.start[n + 1]):
            if net.kind[n] == LEAF:
                variable_factor[slot_variable[net.child[e]]] = node_factor[n]
            else:
                node_factor[net.child[e]] = node_factor[n]


@kernel
def _merge_factors(rows: GroupedRows, group_factor: Ints, parent: Ints) -> None:
    """Merge the factors that share a row by union-find, and leave each one's root in `parent`."""
    for r in range(len(rows.lower)):
        for g in range(rows.start[r] + 1, rows.start[r + 1]):
            previous = _find_root(parent, group_factor[g - 1])
            parent[_find_root(parent, group_factor[g])] = previous
    for k in range(len(parent)):
        parent[k] = _find_root(parent, k)


@kernel
def _find_root(parent: Ints, k: int) -> int:
    while parent[k] != k:
        parent[k] = parent[parent[k]]
        k = parent[k]
    return k
