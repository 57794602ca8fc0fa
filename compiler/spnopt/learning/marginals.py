"""Parameter estimation for a Markov network with a fixed graph."""

from functools import reduce

import numpy as np

from padd.arrays import Floats
from spnopt.graphical.factors import Factor
from spnopt.learning.data_matrix import DataMatrix
from spnopt.learning.scoring import Family

_PSEUDOCOUNTS = 2.0 ** np.arange(2, 17)  # from 4: one row per entry of a binary pair's table


class Marginals:
    """Smoothed marginals of `data`, which are consistent wherever their scopes overlap.

    They are the marginals of the data plus `smoothing` pseudo-rows with independent columns. If
    `smoothing` is None, it is chosen by leave-one-out cross-validation.
    """

    def __init__(self, data: DataMatrix, families: list[Family], smoothing: float | None) -> None:
        self._data, self._families = data, families
        self._univariate = np.split(data.estimate_marginals(), data.start[1:-1])
        self.smoothing = smoothing or float(_PSEUDOCOUNTS[self._score_pseudocounts().argmax()])

    def compute_log_marginal(self, scope: tuple[int, ...]) -> Floats:
        counts = self._data.count_joint_values(scope) + self.smoothing * self._compute_prior(scope)
        return np.asarray(np.log(counts / counts.sum()))

    def compute_conditionals(self) -> list[Factor]:
        """Return each variable's distribution given its parents."""
        factors = []
        for v, parents in self._families:
            joint = self.compute_log_marginal((*parents, v))
            table = joint - np.logaddexp.reduce(joint, axis=-1, keepdims=True)
            factors.append(Factor((*parents, v), table))
        return factors

    def _compute_prior(self, scope: tuple[int, ...]) -> Floats:
        return reduce(np.multiply.outer, [self._univariate[v] for v in scope], np.ones(()))

    def _score_pseudocounts(self) -> Floats:
        """Return the leave-one-out log-likelihood for each of `_PSEUDOCOUNTS`."""
        scores = np.zeros(len(_PSEUDOCOUNTS))
        for v, parents in self._families:
            for sign, scope in ((1, (*parents, v)), (-1, parents)):
                counts = self._data.count_joint_values(scope).ravel()
                is_seen = counts > 0
                pseudocounts = np.outer(_PSEUDOCOUNTS, self._compute_prior(scope).ravel()[is_seen])
                scores += sign * np.log(counts[is_seen] - 1 + pseudocounts) @ counts[is_seen]
        return scores
