"""A circuit's nodes and edges in flat arrays, the form that kernels take."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from padd.arrays import Bools, Floats, Ints, to_read_only

MAX = -2  # a sum whose children have disjoint supports; only the search creates these
SUM = -1
PRODUCT = 0
LEAF = 1  # a kind k above 1 is the search's table over k variables, with k edges per row


class CircuitArrays(NamedTuple):
    """Node n has the edges `start[n]:start[n + 1]`. Children come first and the root last.

    A leaf's edges point at slots, one for each value that has a weight: an indicator is a
    leaf with one edge. A product's edges have log-weight 0, and an empty product is 1.
    """

    kind: Ints
    start: Ints
    child: Ints
    log_weight: Floats

    @classmethod
    def from_arrays(
        cls, kind: ArrayLike, start: ArrayLike, child: ArrayLike, log_weight: ArrayLike
    ) -> CircuitArrays:
        return cls(
            to_read_only(kind, np.int64),
            to_read_only(start, np.int64),
            to_read_only(child, np.int64),
            to_read_only(log_weight, np.float64),
        )

    @classmethod
    def allocate(cls, node_count: int, edge_count: int) -> CircuitArrays:
        """Allocate writable arrays, uninitialised except for `start[0]`, for a kernel to fill."""
        kind, start = np.empty(node_count, np.int64), np.empty(node_count + 1, np.int64)
        start[0] = 0
        return cls(kind, start, np.empty(edge_count, np.int64), np.empty(edge_count))

    def truncate(self, node_count: int) -> CircuitArrays:
        """Return a read-only view of the first `node_count` nodes."""
        kind, start = self.kind[:node_count], self.start[: node_count + 1]
        return self.from_arrays(kind, start, self.child[: start[-1]], self.log_weight[: start[-1]])

    def add_root(self, kind: int, children: ArrayLike) -> CircuitArrays:
        """Return the net with a new root over `children`, each with weight 1."""
        child = np.concatenate([self.child, children])
        log_weight = np.concatenate([self.log_weight, np.zeros(len(child) - self.edges)])
        kinds = np.concatenate([self.kind, [kind]])
        start = np.concatenate([self.start, [len(child)]])
        return self.from_arrays(kinds, start, child, log_weight)

    def find_leaf_edges(self) -> Bools:
        """Return the mask of the edges whose `child` is a slot."""
        return np.repeat(self.kind == LEAF, np.diff(self.start))

    def replace_slots(self, slots: Ints) -> CircuitArrays:
        """Return the net with `slots` as the targets of its leaf edges, in order."""
        child = self.child.copy()
        child[self.find_leaf_edges()] = slots
        return self._replace(child=to_read_only(child, np.int64))

    @property
    def nodes(self) -> int:
        return len(self.kind)

    @property
    def edges(self) -> int:
        return len(self.child)
