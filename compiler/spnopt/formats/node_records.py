"""The nodes of legacy SPFlow and deeprob-kit: a class name and fields, in files and objects."""

import sys
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from spnopt.circuit import PRODUCT, SUM, Circuit, Density, compute_log_weights
from spnopt.errors import FormatError
from spnopt.formats import densities, limits
from spnopt.formats.field_parsing import parse_floats, parse_integers, translate_errors
from spnopt.formats.leaf_weights import tabulate_bernoulli
from spnopt.formats.model_importer import Column, ModelImporter, check_weight_count, fold_post_order

Fields = Mapping[str, Any]
Record = tuple[str, Fields]


def from_object(root: Any) -> Circuit:
    return to_circuit(root, lambda node: (type(node).__name__, vars(node)))


def from_nested_json(document: Any) -> Circuit:
    """Read legacy SPFlow's JSON, where a node is an object with one key, its class."""

    def to_record(node: Any) -> Record:
        if not isinstance(node, dict) or len(node) != 1:
            raise FormatError("a node must be an object with one key, such as Sum")
        return next(iter(node.items()))

    return to_circuit(document, to_record)


def to_circuit(root: Any, to_record: Callable[[Any], Record]) -> Circuit:
    importer = ModelImporter()
    ids: dict[int, int] = {}

    def get_children(node: Any) -> list[Any]:
        kind, fields = to_record(node)
        with translate_errors(f"a {kind!r:.40} node"):
            return list(fields.get("children") or ())

    def convert_node(node: Any, children: list[int]) -> int:
        kind, fields = to_record(node)
        with translate_errors(f"node {fields.get('id', len(importer))!r:.40} ({kind!r:.40})"):
            index = _add_record(importer, kind, fields, children)
        if isinstance(fields.get("id"), int) and 0 <= fields["id"] < 2**53:
            ids[index] = fields["id"]
        return index

    return importer.build_circuit(fold_post_order(root, get_children, convert_node), ids)


def _add_record(importer: ModelImporter, kind: str, fields: Fields, children: list[int]) -> int:
    if kind in ("Sum", "Product") and not children:
        raise FormatError("it has no children")
    if kind == "Sum":
        log_weights = compute_log_weights(parse_floats(fields["weights"])).tolist()
        check_weight_count(children, log_weights)
        return importer.add_node(SUM, children, log_weights)
    if kind == "Product":
        return importer.add_node(PRODUCT, children)
    if children or "scope" not in fields:
        raise FormatError("unsupported kind of node")
    scope = parse_integers(fields["scope"], "a scope").tolist()
    if kind in ("BinaryCLT", "CLTree"):
        parents = parse_integers(fields["tree"], "a list of parents", -1).tolist()
        if kind == "BinaryCLT":
            tables = parse_floats(fields["params"]).reshape(-1, 2, 2)
        else:
            tables = parse_floats(fields["log_factors"]).reshape(-1, 2, 2).swapaxes(1, 2)
        return int(importer.add_trees(scope, parents, tables))
    if len(scope) != 1:
        raise FormatError("the only supported multivariate leaves are Chow-Liu trees")
    return add_leaf_record(importer, kind, scope[0], fields)


def add_leaf_record(importer: ModelImporter, kind: str, column: Column, fields: Fields) -> int:
    if kind == "Histogram":
        return _add_histogram(importer, column, fields)
    if kind == "Bernoulli":
        p = parse_floats(fields["p"]).item()
        return importer.add_leaf(column, (0, 1), tabulate_bernoulli(p).tolist())
    if kind == "CategoricalDictionary":
        labels, weights = parse_floats(list(fields["p"])), parse_floats(list(fields["p"].values()))
    elif kind != "Categorical":
        return importer.add_density(column, _create_density(kind, fields))
    elif "categories" in fields:
        labels, weights = parse_floats(fields["categories"]), parse_floats(fields["probabilities"])
    else:
        weights = parse_floats(fields["p"])
        labels = np.arange(len(weights), dtype=float)
    if len(set(labels.tolist())) < len(labels):
        raise FormatError("it lists a category twice")
    return importer.add_leaf(column, labels.tolist(), compute_log_weights(weights).tolist())


def _add_histogram(importer: ModelImporter, column: Column, fields: Fields) -> int:
    """SPFlow's learner gives a discrete column one bin for each value, starting at that value."""
    breaks, heights = parse_floats(fields["breaks"]), parse_floats(fields["densities"])
    floor = sys.float_info.epsilon  # as in SPFlow
    density = densities.Histogram(tuple(breaks.tolist()), tuple(heights.tolist()), floor)
    meta_type = str(fields.get("meta_type")).rpartition(".")[2]
    if meta_type != "REAL" and np.array_equal(parse_floats(fields["bin_repr_points"]), breaks[:-1]):
        return importer.add_leaf(column, density.breaks[:-1], compute_log_weights(heights).tolist())
    if meta_type in ("DISCRETE", "BINARY") and (breaks == np.floor(breaks)).all():
        limits.check_domain(density.breaks[-1] - density.breaks[0])
        log_weights = compute_log_weights(heights).repeat(np.diff(breaks).astype(np.int64)).tolist()
        return importer.add_leaf(column, range(int(breaks[0]), int(breaks[-1])), log_weights)
    return importer.add_density(column, density)


def _create_density(kind: str, fields: Fields) -> Density:
    def get_float(name: str) -> float:
        return float(parse_floats(fields[name]).item())

    match kind:
        case "Gaussian":
            deviation_key = "stddev" if "stddev" in fields else "stdev"
            return densities.Normal(get_float("mean"), get_float(deviation_key))
        case "LogNormal":
            return densities.LogNormal(get_float("mean"), get_float("stdev"))
        case "Gamma":
            return densities.Gamma(get_float("alpha"), get_float("beta"))
        case "Exponential":
            return densities.Gamma(1.0, get_float("l"))
        case "Poisson":
            return densities.Poisson(get_float("mean"))
        case "Uniform":
            end = get_float("end") if "end" in fields else get_float("start") + get_float("width")
            return densities.Uniform(get_float("start"), end)
        case "Isotonic":
            breaks, heights = parse_floats(fields["breaks"]), parse_floats(fields["densities"])
            with np.errstate(all="raise"):
                heights /= heights @ np.diff(breaks)
            floor = float(np.finfo(np.float32).eps)  # as in deeprob-kit
            return densities.Histogram(tuple(breaks.tolist()), tuple(heights.tolist()), floor)
    raise FormatError("unsupported kind of leaf")
