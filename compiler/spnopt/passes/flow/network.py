"""The network that carries the flow: the diagrams' components, after tabulation."""

from dataclasses import dataclass
from itertools import chain
from typing import Self

import numpy as np

from padd.arrays import Floats, Ints, compute_offsets, gather_segments
from padd.family_components import Branch
from spnopt._support.readonly import ReadOnly
from spnopt.passes.diagrams import Diagrams
from spnopt.passes.flow.tables import tabulate_latents


@dataclass(frozen=True, eq=False, repr=False)
class FlowNetwork(ReadOnly):
    """Vertex i divides the flow that reaches it among its arcs `start[i]:start[i + 1]`.

    The vertices are the leaves, then the tables, then the latents, children first. A latent's arc
    is a value, which passes its whole flow to each vertex of its branch. Any other arc is an
    assignment of nonzero probability, with the slots `slot[slot_start[a]:slot_start[a + 1]]`.
    """

    diagrams: Diagrams
    component: Ints  # per vertex
    first_table: int
    first_latent: int
    roots: Branch
    start: Ints
    log_weight: Floats  # per arc
    branches: list[Branch]  # per arc
    slot_start: Ints
    slot: Ints

    @classmethod
    def from_diagrams(cls, diagrams: Diagrams) -> Self:
        latents, tables = tabulate_latents(diagrams)
        branches = [branch for latent in latents for branch in diagrams.branches[latent]]
        leaves = sorted(set(diagrams.roots).union(*branches) - diagrams.branches.keys())
        components = [*leaves, *tables, *latents]
        get_vertex = {component: i for i, component in enumerate(components)}.__getitem__

        leaf_start, leaf_terms = gather_segments(diagrams.start, np.array(leaves, np.int64))
        latent_start, latent_terms = gather_segments(diagrams.start, np.array(latents, np.int64))
        arc_counts, log_weights = [np.diff(leaf_start)], [diagrams.log_weight[leaf_terms]]
        slots, slot_counts = [diagrams.factor[leaf_terms]], [np.ones(len(leaf_terms), np.int64)]
        for scope, log_values in tables.values():
            is_nonzero = log_values > -np.inf
            positions = np.argwhere(is_nonzero)
            arc_counts.append(np.array([len(positions)]))
            log_weights.append(log_values[is_nonzero])
            slots.append((positions + diagrams.variables.start[list(scope)]).ravel())
            slot_counts.append(np.full(len(positions), len(scope)))
        start = compute_offsets(np.concatenate([*arc_counts, np.diff(latent_start)]))
        first_latent = len(leaves) + len(tables)
        return cls(
            diagrams,
            np.array(components, np.int64),
            len(leaves),
            first_latent,
            tuple(map(get_vertex, diagrams.roots)),
            start,
            np.concatenate([*log_weights, diagrams.log_weight[latent_terms]]),
            [()] * int(start[first_latent]) + [tuple(map(get_vertex, b)) for b in branches],
            compute_offsets(np.concatenate([*slot_counts, np.zeros(len(branches), np.int64)])),
            np.concatenate(slots),
        )

    @property
    def vertex_count(self) -> int:
        return len(self.component)

    @property
    def latents(self) -> range:
        return range(self.first_latent, self.vertex_count)

    def list_heads(self) -> tuple[Ints, Ints]:
        """Return the arc and the vertex of each pair in which the arc passes flow to the vertex."""
        lengths = np.fromiter(map(len, self.branches), np.int64, len(self.branches))
        vertices = np.fromiter(chain.from_iterable(self.branches), np.int64)
        return np.arange(len(lengths)).repeat(lengths), vertices

    def maximise_over_trees(self, arc_values: Floats) -> tuple[Floats, Floats]:
        """Return, per arc and per vertex, the largest sum of `arc_values` in a tree from it down.

        A tree takes one arc of each vertex that it reaches.
        """
        totals, start = arc_values.tolist(), self.start.tolist()
        maxima = np.maximum.reduceat(arc_values, self.start[:-1]).tolist() if totals else []
        get_maximum, branches = maxima.__getitem__, self.branches
        for latent in self.latents:
            first, end = start[latent], start[latent + 1]
            for arc in range(first, end):
                totals[arc] += sum(map(get_maximum, branches[arc]))
            maxima[latent] = max(totals[first:end])
        return np.array(totals), np.array(maxima)

    def maximise_at_root(self, arc_values: Floats) -> float:
        return float(self.maximise_over_trees(arc_values)[1][list(self.roots)].sum())
