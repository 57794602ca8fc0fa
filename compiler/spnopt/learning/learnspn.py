"""LearnSPN (Gens and Domingos 2013): split independent columns, or else cluster the rows."""

from dataclasses import dataclass, field

import numpy as np
from numpy.random import Generator
from scipy.special import chdtri

from padd.arrays import Bools, Floats, Ints, gather_segments
from spnopt.circuit import Circuit, CircuitBuilder, Variables
from spnopt.learning.clustering import cluster_rows
from spnopt.learning.data_matrix import DataMatrix
from spnopt.learning.settings import ProgressHook, SpnSettings


@dataclass
class _DataSlice:
    """A subset of the table's rows and columns, and the node that models it."""

    data: DataMatrix | None  # released once the slice is split
    columns: Ints
    prior: Floats
    is_connected: bool = False  # whether the columns are known to form one dependent group
    children: list[_DataSlice] = field(default_factory=list)
    weights: list[float] = field(default_factory=list)  # empty for a product node
    leaves: list[int] = field(default_factory=list)
    node: int = -1


def learn_spn(
    data: DataMatrix, variables: Variables, settings: SpnSettings, seed: int, advance: ProgressHook
) -> Circuit:
    """Return a tree-shaped circuit. `advance` receives each completed fraction of the cells."""
    builder, names = CircuitBuilder(variables), variables.names
    rng = np.random.default_rng(seed)
    stack = [_DataSlice(data, np.arange(len(variables)), data.estimate_marginals())]
    preorder = []
    while stack:
        current = stack.pop()
        subset, current.data = current.data, None
        assert subset is not None
        pseudocounts = settings.smoothing * np.maximum(subset.sizes - 1.0, 1).repeat(subset.sizes)
        marginals = subset.smooth_counts(subset.count_values(), current.prior, pseudocounts)
        leaf_columns = _split_slice(current, subset, marginals, settings, rng)
        log_marginals, start = np.log(marginals).tolist(), subset.start.tolist()
        for v in leaf_columns:
            weights = log_marginals[start[v] : start[v + 1]]
            current.leaves.append(builder.categorical(names[current.columns[v]], weights, log=True))
        advance(len(subset) * len(leaf_columns) / data.cells.size)
        stack += current.children
        preorder.append(current)
    for current in reversed(preorder):
        nodes, weights = [*current.leaves, *(x.node for x in current.children)], current.weights
        current.node = builder.sum(nodes, weights) if weights else builder.product(nodes)
    return builder.build()


def _split_slice(
    parent: _DataSlice, data: DataMatrix, prior: Floats, settings: SpnSettings, rng: Generator
) -> list[int]:
    """Add the children of `parent`, and return its leaf columns. `prior` is for row clusters."""
    all_columns = list(range(len(parent.columns)))
    if len(data) < settings.min_rows or len(all_columns) == 1:
        return all_columns
    groups = [] if parent.is_connected else find_independent_groups(data, settings.significance)
    if len(groups) > 1:
        for group in groups:
            if len(group) > 1:
                subset, slots = data.select_columns(group), gather_segments(data.start, group)[1]
                child = _DataSlice(subset, parent.columns[group], parent.prior[slots], True)
                parent.children.append(child)
        return [int(group[0]) for group in groups if len(group) == 1]
    is_second = cluster_rows(data, prior, rng)
    if is_second.all() or not is_second.any():
        return all_columns
    for rows in (~is_second, is_second):
        parent.children.append(_DataSlice(data.select_rows(rows), parent.columns, prior))
        parent.weights.append(float(rows.mean()))
    return []


def find_independent_groups(data: DataMatrix, significance: float) -> list[Ints]:
    """Group the columns so that the G-test finds no dependence between two groups."""
    support_sizes = data.sum_by_variable(np.minimum(data.count_values(), 1))
    degrees, inverse = np.unique(np.maximum(support_sizes - 1, 0), return_inverse=True)
    pair_degrees = np.outer(degrees, degrees)
    critical = np.where(pair_degrees > 0, chdtri(np.maximum(pair_degrees, 1), significance), np.inf)
    is_dependent = 2 * data.compute_pairwise_gains() > critical[inverse][:, inverse]
    return _find_connected_components(is_dependent | is_dependent.T)


def _find_connected_components(adjacency: Bools) -> list[Ints]:
    """Use minimum-label propagation: scipy would spend longer validating its input."""
    np.fill_diagonal(adjacency, True)
    labels = np.arange(len(adjacency))
    while ((minima := np.where(adjacency, labels, len(labels)).min(axis=1)) < labels).any():
        labels = minima[minima]
    return [(labels == label).nonzero()[0] for label in sorted(set(labels.tolist()))]
