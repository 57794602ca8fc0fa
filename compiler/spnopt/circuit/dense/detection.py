"""Find the dense layers of a net, top down, in time linear in its edges."""

import math
from typing import NamedTuple

import numpy as np

from padd.arrays import Floats, Ints, compute_offsets, compute_segment_ids, gather_segments
from spnopt._support.intrinsics import LANE_COUNT
from spnopt.circuit.arrays import LEAF, PRODUCT, SUM, CircuitArrays
from spnopt.circuit.dense.program import (
    GATHER,
    JOIN,
    MATRIX,
    MIN_VALUE,
    TABLE,
    DenseProgram,
    pack_matrix,
    pad_width,
)
from spnopt.circuit.scopes import compute_scopes

_LEFT, _RIGHT = 2, 3  # the columns of an operation's operands
# A net beyond these limits gains less from its layers than their detection and overhead cost.
_MIN_EDGES, _MIN_EDGES_PER_OPERATION, _MIN_MEAN_PARENTS = 6000, 8, 1.5
_OPERATIONS_PER_VARIABLE = 3  # a table, a join and a matrix; this rejects narrow chains early
_MAX_TREES = 64
_MAX_CELLS_PER_EDGE = 8  # of the vectors, matrices and tables
_MIN_LOG_WEIGHT = math.log(MIN_VALUE) - 1


class DenseLayers(NamedTuple):
    program: DenseProgram
    root_edge_tree: Ints  # the tree of each of the root's edges, if the root is a sum
    has_zeros: bool  # whether a sum or a leaf lacks an edge, or a weight was rounded up


class _NotDenseError(Exception):
    pass


def may_be_dense(net: CircuitArrays) -> bool:
    """Return False for a net that is too small or shares too few nodes; read no edge."""
    if net.edges < _MIN_EDGES:
        return False
    return bool(np.diff(net.start) @ (net.kind != LEAF) >= _MIN_MEAN_PARENTS * net.nodes)


def find_dense_layers(net: CircuitArrays, start: Ints) -> DenseLayers | None:
    """Return None unless `net` is a sum of trees of large layers, with no weight above 1.

    `start` gives each variable's slots.
    """
    min_edges = _MIN_EDGES_PER_OPERATION * _OPERATIONS_PER_VARIABLE * (len(start) - 1)
    if net.edges < min_edges or not may_be_dense(net) or net.log_weight.max() > 0:
        return None
    try:
        return _ProgramBuilder(net, start).build_layers()
    except _NotDenseError:
        return None


def _to_linear_weights(log_weights: Floats) -> Floats:
    return np.maximum(np.exp(np.maximum(log_weights, _MIN_LOG_WEIGHT)), MIN_VALUE)


class _ProgramBuilder:
    """Lists each tree's operations parent first, and reverses the list at the end."""

    def __init__(self, net: CircuitArrays, start: Ints) -> None:
        self._net, self._start = net, start
        self._slot_variable = compute_segment_ids(start)
        self._fingerprint, self._scope_size, _ = compute_scopes(net, self._slot_variable)
        self._edge_weight, self._degree = _to_linear_weights(net.log_weight), np.diff(net.start)
        self._position = np.empty(net.nodes, np.int64)
        self._operations: list[list[int]] = []  # opcode, width, left, right, parameter
        self._weights: list[Floats] = []
        self._indices: list[Ints] = [np.zeros(0, np.int64)]
        self._weight_count = self._index_count = self._cell_count = 0
        self._tables: list[tuple[int, Ints]] = []  # each table's operation and leaves
        self._has_zeros = bool(self._edge_weight.min() == MIN_VALUE)

    def build_layers(self) -> DenseLayers:
        net, ends = self._net, [0]
        nodes, weights = np.array([net.nodes - 1]), np.ones(1)
        if net.kind[-1] == SUM:
            nodes, weights = net.child[net.start[-2] :], self._edge_weight[net.start[-2] :]
        trees = self._group_by_split(nodes)
        for tree in range(trees.max(), -1, -1):
            self._add_tree(nodes[trees == tree], weights[None, trees == tree])
            ends.append(len(self._operations))
        count = len(self._operations)
        opcode, width, left, right, parameter = np.array(self._operations).T.copy()
        tables = self._fill_tables(width, left, right, parameter)
        for operand in (left, right):
            operand[opcode != TABLE] = count - 1 - operand[opcode != TABLE]
        columns = [count - np.array(ends), opcode, width, left, right, parameter]
        arrays = [np.concatenate([*self._weights, tables]), np.concatenate(self._indices)]
        program = DenseProgram._make([column[::-1].copy() for column in columns] + arrays)
        return DenseLayers(program, trees, self._has_zeros)

    def _group_by_split(self, nodes: Ints) -> Ints:
        """Number the root's children, so that products that split the scope alike are equal."""
        net, keys = self._net, -1 - nodes
        is_product = (net.kind[nodes] == PRODUCT) & (self._degree[nodes] > 0)
        offsets, edges = gather_segments(net.start, nodes[is_product])
        keys[is_product] = np.minimum.reduceat(self._fingerprint[net.child[edges]], offsets[:-1])
        trees: Ints = np.unique(keys, return_inverse=True)[1]
        if trees.max() >= _MAX_TREES:
            raise _NotDenseError
        return trees

    def _add_tree(self, roots: Ints, root_weights: Floats) -> None:
        # Each entry has layers to multiply, and the operation and the column that read the result.
        pending: list[tuple[list[Ints], int, int]] = [([roots], -1, 0)]
        kind = self._net.kind
        while pending:
            layers, reader, column = pending.pop()
            nodes = layers.pop()
            if layers:
                reader, column = self._add_operation(JOIN, len(nodes), reader, column), _RIGHT
                pending.append((layers, reader, _LEFT))
            if reader < 0 or kind[nodes[0]] != LEAF:
                nodes, reader, column = self._add_sums(nodes, reader, column, root_weights)
            if kind[nodes[0]] == LEAF:
                self._tables.append((self._add_operation(TABLE, len(nodes), reader, column), nodes))
            else:
                pending.append((self._split_products(nodes), reader, column))

    def _add_sums(
        self, nodes: Ints, reader: int, column: int, root_weights: Floats
    ) -> tuple[Ints, int, int]:
        """Add the gather and the matrix that yield `nodes`; return the inputs and their reader."""
        if reader >= 0 and len(nodes) > LANE_COUNT:
            unique, inverse = self._find_unique(nodes)
            if 2 * len(unique) <= len(nodes):
                nodes, reader, column = unique, self._add_gather(inverse, reader, column), _LEFT
        nodes, matrix = self._expand_sums(nodes, root_weights if reader < 0 else None)
        if matrix is not None:
            reader, column = self._add_matrix(matrix, reader, column), _LEFT
        return nodes, reader, column

    def _find_unique(self, nodes: Ints) -> tuple[Ints, Ints]:
        """Return the distinct nodes, and each node's index among them, without sorting."""
        position, indices = self._position, np.arange(len(nodes))
        position[nodes] = indices
        unique = nodes[position[nodes] == indices]
        position[unique] = indices[: len(unique)]
        return unique, position[nodes]

    def _expand_sums(self, nodes: Ints, matrix: Floats | None) -> tuple[Ints, Floats | None]:
        """Multiply `matrix` by all the consecutive sum layers from `nodes` down."""
        net = self._net
        while (is_sum := net.kind[nodes] == SUM).any():
            sums, others = is_sum.nonzero()[0], (~is_sum).nonzero()[0]
            edges = gather_segments(net.start, nodes[sums])[1]
            rows = np.concatenate([sums.repeat(self._degree[nodes[sums]]), others])
            children, columns = self._find_unique(np.concatenate([net.child[edges], nodes[others]]))
            self._count_cells(cell_count := len(nodes) * len(children))
            weights = np.concatenate([self._edge_weight[edges], np.ones(len(others))])
            cells = np.bincount(rows * len(children) + columns, weights, cell_count)
            layer, nodes = cells.reshape(len(nodes), -1), children
            matrix = layer if matrix is None else matrix @ layer
            np.maximum(matrix, MIN_VALUE, out=matrix, where=matrix > 0)
        return nodes, matrix

    def _split_products(self, products: Ints) -> list[Ints]:
        """Return the factors of each scope, in the order of `products`, largest scope first."""
        net, degree = self._net, self._degree[products]
        if not degree[0] or ((net.kind[products] != PRODUCT) | (degree != degree[0])).any():
            raise _NotDenseError
        factors = net.child[net.start[products, None] + np.arange(degree[0])]
        scopes = self._fingerprint[factors]
        if (scopes != scopes[0]).any():
            factors = np.take_along_axis(factors, scopes.argsort(axis=1), axis=1)
            if np.diff(self._fingerprint[factors], axis=0).any():
                raise _NotDenseError
        return list(factors.T[np.argsort(-self._scope_size[factors[0]], kind="stable")])

    def _count_cells(self, cell_count: int) -> None:
        self._cell_count += cell_count
        if self._cell_count > _MAX_CELLS_PER_EDGE * self._net.edges:
            raise _NotDenseError

    def _add_operation(
        self, opcode: int, unit_count: int, reader: int, column: int, parameter: int = 0
    ) -> int:
        index = len(self._operations)
        if index * _MIN_EDGES_PER_OPERATION > self._net.edges:
            raise _NotDenseError
        self._count_cells(unit_count)
        if reader >= 0:
            self._operations[reader][column] = index
        self._operations.append([opcode, pad_width(unit_count), 0, 0, parameter])
        return index

    def _add_gather(self, indices: Ints, reader: int, column: int) -> int:
        index = self._add_operation(GATHER, len(indices), reader, column, self._index_count)
        self._indices.append(np.resize(indices, pad_width(len(indices))))
        self._index_count += len(self._indices[-1])
        return index

    def _add_matrix(self, matrix: Floats, reader: int, column: int) -> int:
        index = self._add_operation(MATRIX, len(matrix), reader, column, self._weight_count)
        padded = np.zeros([pad_width(length) for length in matrix.shape])
        padded[: len(matrix), : matrix.shape[1]] = matrix
        self._weights += [pack_matrix(padded), pack_matrix(padded.T)]
        self._weight_count += 2 * padded.size
        self._has_zeros |= not matrix.all()
        return index

    def _fill_tables(self, width: Ints, left: Ints, right: Ints, parameter: Ints) -> Floats:
        """Return the weights of all the tables, and set the tables' entries in the columns."""
        net, tables = self._net, np.array([index for index, _ in self._tables])
        leaves = np.concatenate([nodes for _, nodes in self._tables])
        if (net.kind[leaves] != LEAF).any():  # only each layer's first node was checked
            raise _NotDenseError
        leaf_start = compute_offsets([len(nodes) for _, nodes in self._tables])
        variables = self._slot_variable[net.child[net.start[leaves[leaf_start[:-1]]]]]
        left[tables], right[tables] = self._start[variables], self._start[variables + 1]
        sizes = right[tables] - left[tables]
        offsets = compute_offsets(sizes * width[tables])
        self._count_cells(cell_count := int(sizes @ np.diff(leaf_start)))
        parameter[tables] = self._weight_count + offsets[:-1]
        edge_start, edges = gather_segments(net.start, leaves)
        leaf = compute_segment_ids(edge_start)
        table = compute_segment_ids(leaf_start)[leaf]
        rows, units = net.child[edges] - left[tables][table], leaf - leaf_start[table]
        cells = offsets[table] + rows * width[tables][table] + units
        self._has_zeros |= len(edges) < cell_count
        return np.bincount(cells, self._edge_weight[edges], offsets[-1]).astype(float, copy=False)
