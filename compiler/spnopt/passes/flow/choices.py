"""Split each latent into two-way choices, and choose the number of pieces for their entropy."""

from dataclasses import dataclass
from functools import cache
from itertools import islice, pairwise
from typing import Self

import numpy as np

from padd.arrays import Floats, Ints, compute_offsets, gather_segments
from spnopt._support.readonly import ReadOnly
from spnopt.passes.flow.network import FlowNetwork
from spnopt.passes.piecewise_linear import MAX_TOTAL_PIECES, build_pieces

type _Support = dict[int, int]  # by variable, a bit set of the positions that may be nonzero

# Beyond these limits, overlap is assumed. That costs pieces, and never correctness.
_MAX_SUPPORT_VARIABLES = 64
_MAX_COMPARED_VALUES = 512
_MIN_PIECES = 4


@dataclass(frozen=True, eq=False, repr=False)
class Choices(ReadOnly):
    """Choice i is between the arcs `arcs[first:middle]` and `arcs[middle:end]`, by `bounds[i]`.

    A latent's values form groups whose supports are disjoint, and each group is a balanced tree of
    choices. No assignment has flow in two groups, so no entropy arises between them.
    """

    arcs: Ints
    bounds: Ints
    latent: Ints  # per choice, its vertex
    depth: Floats  # per arc, the number of choices above it in its latent

    @classmethod
    def from_network(cls, network: FlowNetwork) -> Self:
        arcs, group_start = _group_arcs(network)
        group_sizes, blocks = np.diff(group_start), [np.zeros((0, 3), np.int64)]
        depth = np.zeros(len(network.log_weight))
        for size in np.unique(group_sizes[group_sizes > 1]).tolist():
            offsets, (bounds, depths) = group_start[:-1][group_sizes == size], _build_tree(size)
            blocks.append((offsets[:, None, None] + bounds).reshape(-1, 3))
            depth[arcs[offsets[:, None] + np.arange(size)]] = depths
        bounds = np.concatenate(blocks)
        bounds = bounds[np.argsort(bounds[:, 0], kind="stable")]
        return cls(arcs, bounds, network.start.searchsorted(arcs[bounds[:, 0]], "right") - 1, depth)

    def __len__(self) -> int:
        return len(self.latent)

    def list_side_arcs(self, side: int) -> tuple[Ints, Ints]:
        """Return the choice and the arc of each arc on the left (0) or the right (1) side."""
        offsets, indices = gather_segments(self.bounds.ravel(), 3 * np.arange(len(self)) + side)
        return np.arange(len(self)).repeat(np.diff(offsets)), self.arcs[indices]


def allocate_pieces(
    network: FlowNetwork, choices: Choices, error: float, max_pieces: int
) -> tuple[Ints, float]:
    """Return each vertex's even number of pieces, aiming at `error`, and the resulting error.

    The errors of the choices in one tree add up. So a choice may have `error` divided by the
    largest number of choices in a tree that contains it.
    """
    max_pieces = max(min(max_pieces, 2 * MAX_TOTAL_PIECES // max(len(choices), 1)), _MIN_PIECES)
    arc_counts, counts = (array.tolist() for array in network.maximise_over_trees(choices.depth))
    start, through = network.start.tolist(), [0.0] * network.vertex_count
    for root in network.roots:
        through[root] = sum(counts[vertex] for vertex in network.roots)
    for latent in reversed(network.latents):
        outside = through[latent] - counts[latent]
        for arc in range(start[latent], start[latent + 1]):
            for vertex in network.branches[arc]:
                through[vertex] = max(through[vertex], outside + arc_counts[arc])
    allowed = error / np.maximum(through, 1)
    errors = [build_pieces(_MIN_PIECES, False).error]
    while errors[-1] > allowed.min(initial=error) and _MIN_PIECES + 2 * len(errors) <= max_pieces:
        errors.append(build_pieces(_MIN_PIECES + 2 * len(errors), False).error)
    levels = np.minimum(np.searchsorted(-np.minimum.accumulate(errors), -allowed), len(errors) - 1)
    arc_errors = np.array(errors)[levels].repeat(np.diff(network.start)) * choices.depth
    return _MIN_PIECES + 2 * levels, network.maximise_at_root(arc_errors)


@cache
def _build_tree(size: int) -> tuple[Ints, Ints]:
    """Return the bounds of a balanced tree of choices over `size` arcs, and each arc's depth."""
    ranges, bounds, depths = [(0, size)], [], np.zeros(size, np.int64)
    while ranges:
        first, end = ranges.pop()
        if end - first > 1:
            middle = (first + end) // 2
            bounds.append((first, middle, end))
            ranges += [(middle, end), (first, middle)]
            depths[first:end] += 1
    return np.array(bounds, np.int64), depths


def _group_arcs(network: FlowNetwork) -> tuple[Ints, Ints]:
    """Return the latents' arcs in groups that overlap, and the offsets of the groups."""
    latent_start, supports = network.start[network.first_latent :], _list_supports(network)
    if not any(supports):
        return np.arange(latent_start[0], latent_start[-1]), latent_start - latent_start[0]
    groups = []
    for first, end in pairwise(latent_start.tolist()):
        by_arc = {}
        for arc in range(first, end):
            items = (item for vertex in network.branches[arc] for item in supports[vertex].items())
            by_arc[arc] = dict(islice(items, _MAX_SUPPORT_VARIABLES))
        groups += _find_overlapping_groups(by_arc)
        union = by_arc[first]
        for support in by_arc.values():
            union = {v: mask | support[v] for v, mask in union.items() if v in support}
        sizes = network.diagrams.variables.sizes
        supports.append({v: mask for v, mask in union.items() if mask.bit_count() < sizes[v]})
    arcs = np.array([arc for group in groups for arc in group], np.int64)
    return arcs, compute_offsets(list(map(len, groups)))


def _list_supports(network: FlowNetwork) -> list[_Support]:
    """Return each leaf's and table's support, for the variables that it restricts."""
    variables, entry_start = network.diagrams.variables, network.slot_start[network.start]
    vertex = np.arange(network.vertex_count).repeat(np.diff(entry_start))
    vertex, slot = np.divmod(
        np.unique(vertex * variables.slot_count + network.slot), variables.slot_count or 1
    )
    variable = variables.slot_variable[slot]
    _, counts = np.unique(vertex * len(variables) + variable, return_counts=True)
    is_partial = counts.repeat(counts) < variables.sizes[variable]
    entries = np.stack([vertex, variable, slot - variables.start[variable]], axis=1)[is_partial]
    supports: list[_Support] = [{} for _ in range(network.first_latent)]
    for i, v, position in entries.tolist():
        supports[i][v] = supports[i].get(v, 0) | 1 << position
    return supports


def _find_overlapping_groups(supports: dict[int, _Support]) -> list[list[int]]:
    """Return the connected components of the graph that joins arcs whose supports may overlap."""
    remaining, groups = list(supports), []
    if len(remaining) > _MAX_COMPARED_VALUES:
        return [remaining]
    while remaining:
        group = [remaining.pop(0)]
        for arc in group:
            restrictions, disjoint = supports[arc].items(), list[int]()
            for other in remaining:
                get_mask = supports[other].get
                overlaps = all(mask & get_mask(v, -1) for v, mask in restrictions)
                (group if overlaps else disjoint).append(other)
            remaining = disjoint
        groups.append(sorted(group))
    return groups
