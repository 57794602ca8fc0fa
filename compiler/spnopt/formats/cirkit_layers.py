"""cirkit's compiled circuits: each layer is a grid of nodes by fold and unit."""

from typing import Any

import numpy as np

from padd.arrays import Floats, Ints
from spnopt.circuit import Circuit, compute_log_weights
from spnopt.errors import FormatError
from spnopt.formats.densities import Normal
from spnopt.formats.field_parsing import translate_errors
from spnopt.formats.leaf_weights import tabulate_bernoulli, tabulate_binomial_grid, tabulate_logit
from spnopt.formats.model_importer import ModelImporter, to_numpy


def to_circuit(model: Any) -> Circuit:
    if not hasattr(model, "address_book"):
        raise FormatError("pass the compiled circuit, which has the learned parameters")
    importer = ModelImporter()
    grids: list[Ints] = []
    for entry in model.address_book:
        layer = entry.module
        with translate_errors(f"its {type(layer).__name__}"):
            if not entry.in_module_ids:
                grids.append(_add_leaves(importer, layer))
                continue
            index = entry.in_fold_idx[0]
            folds = np.concatenate([grids[k] for k in entry.in_module_ids[0]])
            inputs = folds[index.cpu().numpy() if hasattr(index, "cpu") else index]
            grids.append(inputs if layer is None else _add_inner_layer(importer, layer, inputs))
    return importer.build_circuit(grids[-1])


def _add_inner_layer(importer: ModelImporter, layer: Any, inputs: Ints) -> Ints:
    """The axes of `inputs` are fold, arity and unit."""
    kind = type(layer).__name__
    if kind in ("TorchHadamardLayer", "TorchCPTLayer"):
        units = importer.add_products(inputs.swapaxes(1, 2))
    elif kind in ("TorchKroneckerLayer", "TorchTuckerLayer"):
        units = importer.add_outer_products(list(inputs.swapaxes(0, 1)))
    elif kind == "TorchSumLayer":
        units = inputs.reshape(len(inputs), -1)
    else:
        raise FormatError("unsupported kind of layer")
    if kind in ("TorchHadamardLayer", "TorchKroneckerLayer"):
        return units
    return importer.add_sums(units[:, None], _get_log_weights(layer))


def _get_log_weights(layer: Any) -> Floats:
    weights = layer.weight()
    if weights.is_complex() or (weights < 0).any():
        raise FormatError("it has negative or complex weights, as only a signed circuit does")
    return compute_log_weights(to_numpy(weights))


def _add_leaves(importer: ModelImporter, layer: Any) -> Ints:
    kind = type(layer).__name__
    if kind == "TorchGaussianLayer":
        return _add_gaussians(importer, layer)
    if kind == "TorchEmbeddingLayer":
        tables = _get_log_weights(layer)
    elif kind == "TorchCategoricalLayer" and layer.probs is None:
        tables = to_numpy(layer.logits())
    elif kind == "TorchCategoricalLayer":
        tables = compute_log_weights(to_numpy(layer.probs()))
    elif kind == "TorchBinomialLayer" and layer.probs is None:
        tables = tabulate_binomial_grid(layer.total_count, tabulate_logit(to_numpy(layer.logits())))
    elif kind == "TorchBinomialLayer":
        bernoulli = tabulate_bernoulli(to_numpy(layer.probs()))
        tables = tabulate_binomial_grid(layer.total_count, bernoulli)
    else:
        raise FormatError("unsupported kind of layer")
    columns = layer.scope_idx[:, 0].tolist()
    return np.stack(list(map(importer.add_categoricals, columns, tables, strict=True)))


def _add_gaussians(importer: ModelImporter, layer: Any) -> Ints:
    columns = layer.scope_idx[:, 0].tolist()
    folds = zip(columns, to_numpy(layer.mean()), to_numpy(layer.stddev()), strict=True)
    leaves = np.stack([importer.add_densities(column, Normal, *rest) for column, *rest in folds])
    if layer.log_partition is None:
        return leaves
    return importer.add_sums(leaves[..., None], to_numpy(layer.log_partition())[..., None])
