"""Karger and Srebro's windmill farms: a linear program over paths, rounded level by level.

A path is a sequence of variables, the last of which has all the others as its parents. A farm
assigns one path to each variable, and contains every prefix of each of its paths.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import combinations, islice, permutations
from random import Random
from typing import Any

import numpy as np
from ortools.linear_solver.python import model_builder_helper as lp
from scipy.sparse import csr_matrix

from padd.arrays import Bools, Floats
from spnopt._support.deadline import NO_DEADLINE, DeadlineExceeded
from spnopt.learning.scoring import Clique, Family, FamilyScorer

type FarmPath = tuple[int, ...]

_MAX_PATHS = 15_000  # bounds the number of columns in the linear program
_MAX_PERMUTATIONS = 24  # per clique, so that a few large cliques do not exhaust `_MAX_PATHS`


def list_candidate_paths(scorer: FamilyScorer, width: int) -> list[FarmPath]:
    """Return all paths if there are few, or else those within the best cliques scored so far."""
    variable_count, max_permutations = scorer.variable_count, _MAX_PERMUTATIONS
    cliques: Iterable[Clique] = _iter_best_cliques(scorer, width)
    if sum(math.perm(variable_count, length) for length in range(1, width + 2)) <= _MAX_PATHS:
        cliques, max_permutations = combinations(range(variable_count), width + 1), _MAX_PATHS
    paths: dict[FarmPath, None] = {(v,): None for v in range(variable_count)}
    for clique in cliques:
        for path in islice(permutations(clique), max_permutations):
            paths.update((path[:length], None) for length in range(2, len(path) + 1))
            if len(paths) > _MAX_PATHS + variable_count:
                return list(paths)
    return list(paths)


def _iter_best_cliques(scorer: FamilyScorer, width: int) -> Iterator[Clique]:
    """Yield each variable with its best parents, then each with its second best, and so on."""
    parents = [clique for clique in scorer.cache if len(clique) == width]
    gains = np.array([scorer.cache[clique] for clique in parents])
    for indices in np.argsort(-gains, axis=0, kind="stable"):
        yield from ((*parents[k], v) for v, k in enumerate(indices.tolist()) if v not in parents[k])


class FarmProgram:
    """The LP relaxation in which x[p] selects path p, and has its family's gain as coefficient.

    For each path p, including the empty one, and each variable v outside it: the paths that start
    with p and end in v sum to at most x[p]. Any solve raises DeadlineExceeded at the deadline.
    """

    def __init__(self, scorer: FamilyScorer, paths: list[FarmPath]) -> None:
        self._scorer, self._paths = scorer, paths
        self._gains = np.array([scorer.sum_gains([_to_family(path)]) for path in paths])
        self._lengths = np.array(list(map(len, paths)))
        columns = {path: j for j, path in enumerate(paths)}
        rows: dict[tuple[FarmPath, int], int] = {}
        entries = [
            (1.0, rows.setdefault((path[:length], path[-1]), len(rows)), j)
            for j, path in enumerate(paths)
            for length in range(len(path))
        ]
        entries += [(-1.0, i, columns[prefix]) for (prefix, _), i in rows.items() if prefix]
        coefficients, *indices = zip(*entries, strict=True)
        self._matrix = csr_matrix((coefficients, tuple(indices)))
        self._row_upper = np.array([float(not prefix) for prefix, _ in rows])
        self._root_solution = self._solve(np.zeros(len(paths), bool), np.ones(len(paths), bool))
        self.upper_bound = float(self._gains @ self._root_solution)  # on any farm of these paths

    def round_solution(self, rng: Random) -> list[Family]:
        """Sample a farm by randomised rounding, and return its families in topological order."""
        is_selected, is_allowed = np.zeros(len(self._paths), bool), np.ones(len(self._paths), bool)
        solution, farm = self._root_solution, {}
        width = int(self._lengths.max()) - 1
        for length in range(1, width + 1):
            is_in_level = self._lengths == length
            thresholds: dict[int, float] = defaultdict(rng.random)
            for j in np.flatnonzero(is_in_level & (solution > 0)):
                v = self._paths[j][-1]
                thresholds[v] -= solution[j]
                if thresholds[v] < 0 and v not in farm:
                    farm[v], is_selected[j] = self._paths[j], True
            is_allowed &= is_selected | ~is_in_level
            if length < width:
                solution = self._solve(is_selected, is_allowed)
        prefixes = [(), *farm.values()]
        gains = np.array([self._scorer.compute_gains(tuple(sorted(path))) for path in prefixes])
        for v, best in enumerate(gains.argmax(axis=0).tolist()):
            farm.setdefault(v, (*prefixes[best], v))
        return list(map(_to_family, farm.values()))

    def _solve(self, lower: Bools, upper: Bools) -> Floats:
        model: Any = lp.ModelBuilderHelper()  # its type stubs reject every array
        solver, deadline = lp.ModelSolverHelper("glop"), self._scorer.deadline
        row_lower = np.full(len(self._row_upper), -np.inf)
        model.fill_model_from_sparse_data(
            lower * 1.0, upper * 1.0, self._gains, row_lower, self._row_upper, self._matrix
        )
        model.set_maximize(True)
        if deadline < NO_DEADLINE:
            solver.set_time_limit_in_seconds(max(deadline.remaining_seconds, 1e-3))
        solver.solve(model)
        if solver.status() != lp.SolveStatus.OPTIMAL:  # the LP is always feasible and bounded
            raise DeadlineExceeded
        return np.asarray(solver.variable_values())


def _to_family(path: FarmPath) -> Family:
    return path[-1], tuple(sorted(path[:-1]))
