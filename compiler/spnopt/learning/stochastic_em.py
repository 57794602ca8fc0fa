"""Fill missing cells by stochastic EM, since clique entropies need complete rows."""

import numpy as np

from padd.arrays import Bools
from spnopt._support.deadline import Deadline
from spnopt.graphical.factors import Factor
from spnopt.learning.data_matrix import DataMatrix
from spnopt.learning.hypertree import build_greedy_hypertree
from spnopt.learning.marginals import Marginals
from spnopt.learning.scoring import FamilyScorer
from spnopt.tables import MISSING

# Each graph gets this many sweeps, each with re-estimated tables. Both trade time against mixing.
_GRAPH_COUNT, _SWEEP_COUNT = 3, 4


def sample_missing_cells(
    data: DataMatrix, width: int, rng: np.random.Generator, deadline: Deadline
) -> DataMatrix:
    """Sample each missing cell given the rest of its row, from networks fitted to earlier samples.

    The first sweep that ends after `deadline` is the last.
    """
    is_missing = data.cells == MISSING
    if not is_missing.any():
        return data
    filled = DataMatrix(data.cells.copy(), data.sizes)
    marginals = np.split(data.estimate_marginals(), data.start[1:-1])
    factors = [Factor.from_table([v], table) for v, table in enumerate(marginals)]
    _run_gibbs_sweep(filled, is_missing, factors, rng)
    for _ in range(_GRAPH_COUNT):
        families = build_greedy_hypertree(FamilyScorer(filled, deadline), width)
        for _ in range(_SWEEP_COUNT):
            factors = Marginals(filled, families, None).compute_conditionals()
            _run_gibbs_sweep(filled, is_missing, factors, rng)
            if deadline.is_expired:
                return filled
    return filled


def _run_gibbs_sweep(
    data: DataMatrix, is_missing: Bools, factors: list[Factor], rng: np.random.Generator
) -> None:
    """Resample the missing cells in place, one variable at a time, by the Gumbel-max trick."""
    factors_by_variable: list[list[Factor]] = [[] for _ in data.sizes]
    for factor in factors:
        for v in factor.scope:
            factors_by_variable[v].append(factor)
    for v in np.flatnonzero(is_missing.any(axis=0)).tolist():
        rows = np.flatnonzero(is_missing[:, v])
        scores = rng.gumbel(size=(len(rows), data.sizes[v]))
        for scope, log_table in factors_by_variable[v]:
            context = tuple(data.cells[rows, u] for u in scope if u != v)
            scores += np.moveaxis(log_table, scope.index(v), -1)[context]
        data.cells[rows, v] = scores.argmax(axis=1)
