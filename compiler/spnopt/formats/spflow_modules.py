"""SPFlow 1.x: each torch module is a grid of nodes by feature, channel and repetition."""

from collections.abc import Callable
from typing import Any

import numpy as np

from padd.arrays import Ints
from spnopt.circuit import Circuit, Density, compute_log_weights
from spnopt.errors import FormatError
from spnopt.formats import densities
from spnopt.formats.field_parsing import translate_errors
from spnopt.formats.leaf_weights import tabulate_binomial_grid, tabulate_logit
from spnopt.formats.model_importer import ModelImporter, fold_post_order, to_numpy

# For each wrapper class, the attribute with the wrapped module.
_WRAPPERS = dict.fromkeys(["RatSPN", "Einet", "NaiveBayes"], "root_node")
_WRAPPERS["ImageWrapper"] = "module"
_DENSITIES: dict[str, tuple[Callable[..., Density], tuple[str, ...]]] = {
    "Normal": (densities.Normal, ("loc", "scale")),
    "LogNormal": (densities.LogNormal, ("loc", "scale")),
    "Laplace": (densities.Laplace, ("loc", "scale")),
    "Gamma": (densities.Gamma, ("concentration", "rate")),
    "Exponential": (lambda rate: densities.Gamma(1.0, rate), ("rate",)),
    "Poisson": (densities.Poisson, ("rate",)),
    "Uniform": (densities.Uniform, ("low", "high")),
}


def to_circuit(model: Any) -> Circuit:
    importer = ModelImporter()

    def convert_module(module: Any, inputs: list[list[Ints]]) -> list[Ints]:
        # A split gives several grids. Shapes come from these, since `out_shape` can be wrong.
        grids = [grid for nodes in inputs for grid in nodes]
        kind = _get_kind(module)
        with translate_errors(f"its {type(module).__name__}"):
            if kind in _WRAPPERS:
                return grids
            if kind.startswith("Split"):
                return _split_grid(kind, module, *grids)
            if grids:
                return [_add_inner_module(importer, kind, module, grids)]
            return [_add_leaves(importer, kind, module)]

    roots = fold_post_order(model, _get_inputs, convert_module)
    return importer.build_circuit(np.concatenate(roots, axis=None))


def _get_kind(module: Any) -> str:
    """Name the nearest class that defines the likelihood, since a subclass may override it."""
    methods = {"log_likelihood", "_torch_distribution_class"}
    return next((c.__name__ for c in type(module).__mro__ if methods & vars(c).keys()), "")


def _get_inputs(module: Any) -> list[Any]:
    if attribute := _WRAPPERS.get(_get_kind(module)):
        return [getattr(module, attribute)]
    inputs = getattr(module, "inputs", None)
    if inputs is None:
        return []
    return [inputs] if hasattr(inputs, "log_likelihood") else list(inputs)


def _split_grid(kind: str, module: Any, grid: Ints) -> list[Ints]:
    if kind == "SplitByIndex":
        return [grid[list(group)] for group in module.indices]
    if kind == "SplitInterleaved":
        return [grid[k :: module.num_splits] for k in range(module.num_splits)]
    size, axis = len(grid) // module.num_splits, module.dim - 1
    return np.split(grid, range(size, grid.shape[axis], size), axis)


def _add_inner_module(importer: ModelImporter, kind: str, module: Any, grids: list[Ints]) -> Ints:
    def get_log_weights(axes: str) -> Any:
        return np.einsum(axes, compute_log_weights(to_numpy(module.weights)))

    def gather_inputs() -> Ints:
        return np.stack(np.broadcast_arrays(*grids), axis=-1)

    def add_outer_products() -> Ints:
        return importer.add_outer_products([grid.swapaxes(1, 2) for grid in grids])

    match kind:
        case "Cat":
            return np.concatenate(grids, axis=module.dim - 1 if module.dim > 0 else module.dim)
        case "Product":
            return importer.add_products(np.moveaxis(grids[0], 0, -1))[None]
        case "ElementwiseProduct":
            return importer.add_products(gather_inputs())
        case "OuterProduct":
            return add_outer_products().swapaxes(1, 2)
        case "Factorize":
            return _add_factorization(importer, grids[0], to_numpy(module.indices) != 0)
        case "Sum":
            children = grids[0].swapaxes(1, 2)[:, None]
            return importer.add_sums(children, get_log_weights("fior->fori"))
        case "RepetitionMixingLayer":
            return importer.add_sums(grids[0], get_log_weights("fcr->fcr"))[..., None]
        case "ElementwiseSum":
            sums = importer.add_sums(gather_inputs()[:, :, None], get_log_weights("fiokr->fiork"))
            return sums.reshape(len(sums), -1, sums.shape[-1])
        case "LinsumLayer":
            grids = grids[:2]
            pairs = importer.add_products(gather_inputs()).swapaxes(1, 2)
            return importer.add_sums(pairs[:, None], get_log_weights("fori->fori"))
        case "EinsumLayer":
            grids = grids[:2]
            table, pairs = get_log_weights("forij->forij"), add_outer_products()
            return importer.add_sums(pairs[:, None], table.reshape(*table.shape[:3], -1))
    raise FormatError("unsupported kind of module")


def _add_factorization(importer: ModelImporter, grid: Ints, mask: Any) -> Ints:
    _, features, repetitions = mask.shape
    grid = np.broadcast_to(grid, (*grid.shape[:2], repetitions))
    nodes = np.empty((features, grid.shape[1], repetitions), np.int64)
    for f, r in np.ndindex(features, repetitions):
        nodes[f, :, r] = importer.add_products(grid[mask[:, f, r], :, r].T)
    return nodes


def _add_leaves(importer: ModelImporter, kind: str, module: Any) -> Ints:
    if module.scope.evidence or getattr(module, "parameter_fn", None) is not None:
        raise FormatError("conditional leaves are not supported")
    columns = [int(column) for column in module.scope.query]
    if kind == "CLTree":
        tables = to_numpy(module.log_cpt).swapaxes(-1, -2)
        roots = importer.add_trees(columns, module.parents.tolist(), tables)
        nodes = np.full((len(columns), *roots.shape), importer.add_products(np.empty(0, np.int64)))
        nodes[0] = roots
        return nodes
    return np.stack([_add_feature(importer, kind, module, f, x) for f, x in enumerate(columns)])


def _add_feature(importer: ModelImporter, kind: str, module: Any, f: int, column: int) -> Ints:
    if kind in _DENSITIES:
        family, names = _DENSITIES[kind]
        parameters = (to_numpy(getattr(module, name)[f]) for name in names)
        return importer.add_densities(column, family, *parameters)
    if kind == "Categorical":
        tables = to_numpy(module.logits[f].double().log_softmax(-1))
    elif kind == "Bernoulli":
        tables = tabulate_logit(to_numpy(module.logits[f]))
    elif kind == "Binomial":
        trial_count = int(module.total_count.expand(module.logits.shape)[f].unique().item())
        tables = tabulate_binomial_grid(trial_count, tabulate_logit(to_numpy(module.logits[f])))
    else:
        raise FormatError("unsupported kind of leaf")
    return importer.add_categoricals(column, tables)
