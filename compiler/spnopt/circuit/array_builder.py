"""Accumulate a circuit's arrays from single nodes, grids of nodes and edge lists."""

import math
import sys
from array import array
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from padd.arrays import Floats, Ints, compute_offsets
from spnopt.circuit.arrays import CircuitArrays
from spnopt.circuit.limits import check_limit
from spnopt.errors import CircuitError


def compute_log_weights[Weights: (list[float], Floats)](weights: Weights) -> Weights:
    """Return -inf for a zero weight, and NaN, which `assemble_circuit` rejects, for a negative."""
    if isinstance(weights, list):  # one node's weights: numpy's call overhead would dominate
        return [math.log(w) if w > 0 else -math.inf if w == 0 else math.nan for w in weights]
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.log(weights)


class CircuitArraysBuilder:
    """Nodes are numbered in the order added. Each size limit is checked before allocation."""

    def __init__(self, max_nodes: int = sys.maxsize, max_edges: int = sys.maxsize) -> None:
        self.kind, self._degree, self.child = array("q"), array("q"), array("q")
        self._log_weight = array("d")
        self._edge_lists: list[tuple[Ints, Ints, Floats]] = []
        self._listed_edge_count = 0
        self._max_nodes, self._max_edges = max_nodes, max_edges

    def __len__(self) -> int:
        return len(self.kind)

    def check_capacity(self, node_count: int, edge_count: int) -> None:
        """Raise BudgetError if this many more nodes or edges would exceed a limit."""
        check_limit(len(self.kind) + node_count, self._max_nodes, "nodes")
        edge_total = len(self.child) + self._listed_edge_count + edge_count
        check_limit(edge_total, self._max_edges, "edges")

    def add_node(
        self, kind: int, children: Sequence[int], log_weights: Sequence[float] | None = None
    ) -> int:
        """Add one node and return its index. `log_weights` defaults to zeros."""
        node, first_edge, degree = len(self.kind), len(self.child), len(children)
        if log_weights is None:
            log_weights = [0.0] * degree
        elif len(log_weights) != degree:
            raise CircuitError(f"node {node} needs {degree} weights, not {len(log_weights)}", node)
        edge_total = first_edge + self._listed_edge_count + degree
        if node >= self._max_nodes or edge_total > self._max_edges:  # inlined for speed
            self.check_capacity(1, degree)
        try:
            self.child.fromlist([*children])
            self._log_weight.fromlist([*log_weights])
        except TypeError, OverflowError:  # numpy converts more types, such as float indices
            del self.child[first_edge:], self._log_weight[first_edge:]
            child, log_weight = np.array(children, np.int64), np.array(log_weights, np.float64)
            return int(self.add_grid(kind, child, log_weight))
        self.kind.append(kind)
        self._degree.append(degree)
        return node

    def add_grid(self, kind: int, children: ArrayLike, log_weights: ArrayLike = 0.0) -> Ints:
        """Add a node for each vector along the last axis, and return the grid of their indices."""
        *shape, degree = edge_shape = np.broadcast(children, log_weights).shape
        first, count = len(self.kind), math.prod(shape)
        self.check_capacity(count, count * degree)
        self.kind += array("q", [kind]) * count
        self._degree += array("q", [degree]) * count
        _extend_buffer(self.child, np.full(edge_shape, children, np.int64))
        _extend_buffer(self._log_weight, np.full(edge_shape, log_weights, np.float64))
        return np.arange(first, first + count).reshape(shape)

    def add_edges(
        self, kind: int, parents: Ints, children: Ints, log_weights: Floats | float = 0.0
    ) -> None:
        """Append one edge to each of the existing nodes `parents`, and set their kind."""
        self.check_capacity(0, len(parents))
        np.asarray(self.kind)[parents] = kind
        self._edge_lists.append((parents, children, np.zeros(len(parents)) + log_weights))
        self._listed_edge_count += len(parents)

    def copy_nodes(self, net: CircuitArrays) -> None:
        """Append the nodes of `net`. Their child indices are not shifted."""
        self.check_capacity(net.nodes, net.edges)
        _extend_buffer(self.kind, net.kind)
        _extend_buffer(self._degree, np.diff(net.start))
        _extend_buffer(self.child, net.child)
        _extend_buffer(self._log_weight, net.log_weight)

    def collect_edges(self) -> tuple[Ints, Ints, Floats]:
        """Return the parent, child and log-weight of every edge, unsorted."""
        grouped = np.arange(len(self)).repeat(self._degree), self.child, self._log_weight
        columns = zip(grouped, *self._edge_lists, strict=True)
        parent, child, log_weight = map(np.concatenate, columns)
        return parent, child, log_weight

    def build_arrays(self) -> CircuitArrays:
        """Return the arrays. They share memory with the builder, which cannot grow meanwhile."""
        if not self._edge_lists:
            start = compute_offsets(self._degree)
            return CircuitArrays.from_arrays(self.kind, start, self.child, self._log_weight)
        parent, child, log_weight = self.collect_edges()
        order = parent.argsort(kind="stable")
        start = compute_offsets(np.bincount(parent, minlength=len(self)))
        return CircuitArrays.from_arrays(self.kind, start, child[order], log_weight[order])


def _extend_buffer(buffer: array[Any], values: Ints | Floats) -> None:
    buffer.frombytes(values.ravel().view(np.uint8).data)
