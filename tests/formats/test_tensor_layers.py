"""The PyJuice and cirkit importers, on stand-ins for their objects, against matrix products."""

import itertools
from types import SimpleNamespace

import numpy as np
import pytest

from spnopt.circuit.array_builder import CircuitArraysBuilder
from spnopt.formats import cirkit_layers, pyjuice_nodes

ASSIGNMENTS = np.array(list(itertools.product(range(3), repeat=2)))


class Tensor(np.ndarray):
    def detach(self):
        return self

    cpu = double = detach

    def numpy(self):
        return np.asarray(self)

    def is_complex(self):
        return False


def create_object(class_name, **attributes):
    return type(class_name, (SimpleNamespace,), {})(**attributes)


def create_group(kind, children=(), parameters=None, edges=(), **attributes):
    return SimpleNamespace(
        chs=children,
        edge_ids=np.array(edges).view(Tensor),
        is_input=lambda: kind == "input",
        is_prod=lambda: kind == "product",
        is_tied=lambda: False,
        is_sparse=lambda: False,
        get_params=lambda: parameters.view(Tensor),
        **attributes,
    )


def build_pyjuice_model(block_count, block_size):
    """Return a root group and its values. Sum block i has 1 + i % 3 edges, in shuffled order."""
    rng, unit_count = np.random.default_rng(0), block_count * block_size
    tables, root_weights = rng.random((2, unit_count, 3)), rng.random(unit_count)
    leaves = [
        create_group(
            "input",
            parameters=table,
            dist=create_object("Categorical"),
            scope=SimpleNamespace(to_list=[column].copy),
            num_nodes=unit_count,
        )
        for column, table in enumerate(tables)
    ]
    pairs = [[k, k] for k in range(block_count)]
    products = create_group("product", leaves, edges=pairs, block_size=block_size)
    edges = [(i, (i + k) % block_count) for i in range(block_count) for k in range(1 + i % 3)]
    edges, blocks = rng.permutation(edges), rng.random((len(edges), block_size, block_size))
    sums = create_group(
        "sum", [products], blocks, edges.T, num_node_blocks=block_count, block_size=block_size
    )
    root_blocks = root_weights.reshape(block_count, 1, block_size)
    root_edges = [[0] * block_count, range(block_count)]
    root = create_group("sum", [sums], root_blocks, root_edges, num_node_blocks=1, block_size=1)
    matrix = np.zeros((block_count, block_size, block_count, block_size))
    matrix[edges[:, 0], :, edges[:, 1]] = blocks
    inputs = tables[0][:, ASSIGNMENTS[:, 0]] * tables[1][:, ASSIGNMENTS[:, 1]]
    return root, root_weights @ matrix.reshape(unit_count, unit_count) @ inputs


def build_cirkit_model(unit_count, is_gaussian):
    """Return two input folds, a Tucker layer and a root sum, and their values."""
    rng = np.random.default_rng(0)
    tables, root_weights = rng.random((2, unit_count, 3)), rng.random((1, 1, unit_count))
    weights, scope = rng.random((1, unit_count, unit_count**2)), np.array([[0], [1]])
    leaves = create_object("TorchCategoricalLayer", scope_idx=scope, probs=tables.view(Tensor).copy)
    if is_gaussian:
        mean, deviation = rng.uniform(0.5, 2, (2, 2, unit_count, 1)).view(Tensor)
        parameters = {"mean": mean[..., 0].copy, "stddev": deviation[..., 0].copy}
        leaves = create_object(
            "TorchGaussianLayer", scope_idx=scope, log_partition=None, **parameters
        )
        tables = np.exp(-(((np.arange(3) - mean) / deviation) ** 2) / 2)
        tables = np.asarray(tables / deviation / np.sqrt(2 * np.pi))
    layers = [
        (leaves, [], None),
        (create_object("TorchTuckerLayer", weight=weights.view(Tensor).copy), [[0]], [[0, 1]]),
        (create_object("TorchSumLayer", weight=root_weights.view(Tensor).copy), [[1]], [[0]]),
        (None, [[2]], [0]),
    ]
    entries = [
        SimpleNamespace(module=layer, in_module_ids=inputs, in_fold_idx=[np.array(folds)])
        for layer, inputs, folds in layers
    ]
    core = weights.reshape(unit_count, unit_count, unit_count)
    values = np.einsum("k,kij,ia,jb->ab", root_weights.ravel(), core, *tables)
    return SimpleNamespace(address_book=entries), values.ravel()


IMPORTS = {
    "pyjuice units": (pyjuice_nodes, lambda size: build_pyjuice_model(size, 1)),
    "pyjuice blocks": (pyjuice_nodes, lambda size: build_pyjuice_model(size, 3)),
    "cirkit categorical": (cirkit_layers, lambda size: build_cirkit_model(size, False)),
    "cirkit Gaussian": (cirkit_layers, lambda size: build_cirkit_model(size, True)),
}


@pytest.mark.parametrize("name", IMPORTS)
def test_values_equal_matrix_products(name):
    importer, build_model = IMPORTS[name]
    model, expected = build_model(5)
    circuit = importer.to_circuit(model)
    actual = circuit.log_probabilities(ASSIGNMENTS) + circuit.log_total
    assert actual == pytest.approx(np.log(expected))


@pytest.mark.parametrize("name", IMPORTS)
def test_builder_call_count_is_independent_of_layer_width(name, monkeypatch):
    (importer, build_model), call_counts = IMPORTS[name], []

    def count_calls(method):
        def wrapper(*arguments):
            call_counts[-1] += 1
            return method(*arguments)

        return wrapper

    for method in (CircuitArraysBuilder.add_node, CircuitArraysBuilder.add_grid):
        monkeypatch.setattr(CircuitArraysBuilder, method.__name__, count_calls(method))
    for size in (3, 7):
        call_counts.append(0)
        importer.to_circuit(build_model(size)[0])
    assert call_counts[0] == call_counts[1] > 0
