"""Hypertrees as lists of families, and their greedy construction.

Each variable's parents precede it and form a clique, so the graph is chordal. In a k-hypertree
the first k + 1 variables form one clique and every later variable has k parents.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from spnopt.learning.scoring import Clique, Family, FamilyScorer


class Structure(NamedTuple):
    families: list[Family]
    upper_bound: float | None = None  # on the gain of any graph of this width, if one is known


def build_greedy_hypertree(scorer: FamilyScorer, width: int) -> list[Family]:
    """Start from the most dependent pair, and repeatedly add the variable with the maximum gain.

    At width 1 this is Prim's algorithm, and gives the Chow-Liu tree.
    """
    gains = np.array([scorer.compute_gains((v,)) for v in range(scorer.variable_count)])
    np.fill_diagonal(gains, -np.inf)
    return extend_hypertree(scorer, width, [], [(int(gains.max(axis=1).argmax()), ())])


def extend_hypertree(
    scorer: FamilyScorer, width: int, prefix: Sequence[Family], forced: Iterable[Family]
) -> list[Family]:
    """Greedily extend the hypertree `prefix` to all variables.

    The `forced` variables come next, in order, each with the best superset of its given parents.
    """
    families = list(prefix)
    parent_sets = list(_iter_parent_sets(families, width))
    table = np.array([scorer.estimate_gains(parents) for parents in parent_sets])
    best_gains, best_indices = table.max(axis=0), table.argmax(axis=0)
    mask = np.zeros(scorer.variable_count)  # -inf for the variables already in the hypertree
    mask[[v for v, _ in families]] = -np.inf
    pending = iter(forced)
    while len(families) < scorer.variable_count:
        v, required = next(pending, None) or (int((best_gains + mask).argmax()), ())
        parents = parent_sets[best_indices[v]]
        if not set(required).issubset(parents):
            supersets = filter(set(required).issubset, parent_sets)
            parents = max(supersets, key=lambda clique: scorer.estimate_gains(clique)[v])
        families.append((v, parents))
        mask[v] = -np.inf
        if len(parents) < width:
            parent_sets.clear()
            best_gains[:] = -np.inf
        for clique in _list_new_parent_sets(v, parents, width):
            gains = scorer.estimate_gains(clique)
            best_indices[gains > best_gains] = len(parent_sets)
            np.maximum(best_gains, gains, out=best_gains)
            parent_sets.append(clique)
    return families


def _iter_parent_sets(families: Sequence[Family], width: int) -> Iterator[Clique]:
    """Yield the cliques that a new variable may take as its parents."""
    yield tuple(sorted(v for v, _ in families[:width]))
    for v, parents in families[width:]:
        yield from _list_new_parent_sets(v, parents, width)


def _list_new_parent_sets(v: int, parents: Clique, width: int) -> list[Clique]:
    subsets = combinations(parents, min(len(parents), width - 1))
    return [tuple(sorted((v, *subset))) for subset in subsets]
