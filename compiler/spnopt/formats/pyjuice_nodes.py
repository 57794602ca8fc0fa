"""PyJuice: each group of nodes is a row of blocks, and edges connect blocks."""

from typing import Any

import numpy as np

from padd.arrays import Floats, Ints, compute_offsets
from spnopt.circuit import Circuit, compute_log_weights
from spnopt.errors import FormatError
from spnopt.formats.densities import Normal
from spnopt.formats.leaf_weights import tabulate_bernoulli
from spnopt.formats.model_importer import ModelImporter, fold_post_order, to_numpy


def to_circuit(model: Any) -> Circuit:
    if hasattr(model, "root_ns"):  # compiled, with a separate copy of the learned parameters
        raise FormatError("call its update_parameters(), then pass its root_ns")
    importer = ModelImporter()

    def convert_group(group: Any, inputs: list[Ints]) -> Ints:
        if group.is_input():
            return _add_leaves(importer, group)
        return (_add_products if group.is_prod() else _add_sums)(importer, group, inputs)

    return importer.build_circuit(fold_post_order(model, lambda group: group.chs, convert_group))


def _get_parameters(group: Any) -> Floats:
    parameters = (group.get_source_ns() if group.is_tied() else group).get_params()
    if parameters is None:
        raise FormatError("it has no parameters yet: call init_parameters(), or train it")
    return to_numpy(parameters)


def _add_products(importer: ModelImporter, group: Any, inputs: list[Ints]) -> Ints:
    edges = group.edge_ids.cpu().numpy()
    size = 1 if group.is_sparse() else group.block_size
    factors = [nodes.reshape(-1, size)[edges[:, k]].ravel() for k, nodes in enumerate(inputs)]
    return importer.add_products(np.stack(factors, axis=-1))


def _add_sums(importer: ModelImporter, group: Any, inputs: list[Ints]) -> Ints:
    log_weights = compute_log_weights(_get_parameters(group))  # by edge, parent and child offset
    blocks = np.concatenate(inputs).reshape(-1, log_weights.shape[2])
    parent, child = group.edge_ids.cpu().numpy()
    degrees = np.bincount(parent, minlength=group.num_node_blocks)
    edge_order, start = parent.argsort(kind="stable"), compute_offsets(degrees)
    sums = np.empty((len(degrees), group.block_size), np.int64)
    for degree in np.unique(degrees):  # the blocks with equally many edges form one grid
        rows = np.flatnonzero(degrees == degree)
        edges = edge_order[start[rows, None] + np.arange(degree)]
        grid_weights = log_weights[edges].swapaxes(1, 2).reshape(len(rows), group.block_size, -1)
        sums[rows] = importer.add_sums(blocks[child[edges]].reshape(len(rows), 1, -1), grid_weights)
    return sums.ravel()


def _add_leaves(importer: ModelImporter, group: Any) -> Ints:
    kind = type(group.dist).__name__
    if kind not in ("Categorical", "Bernoulli", "Gaussian", "Literal"):
        raise FormatError(f"unsupported kind of leaf: {kind}")
    (column,) = group.scope.to_list()
    if kind == "Literal":
        return np.full(group.num_nodes, importer.add_leaf(column, [int(group.dist.lit)], [0.0]))
    parameters = _get_parameters(group).reshape(group.num_nodes, -1)
    if kind == "Gaussian":
        return importer.add_densities(column, Normal, *parameters.T)
    if kind == "Bernoulli":
        return importer.add_categoricals(column, tabulate_bernoulli(parameters[:, 0]))
    return importer.add_categoricals(column, compute_log_weights(parameters))
