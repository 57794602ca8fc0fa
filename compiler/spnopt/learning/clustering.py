"""Split rows into two clusters, by EM on a naive Bayes mixture."""

import numpy as np

from padd.arrays import Bools, Floats
from spnopt.learning.data_matrix import DataMatrix, Floats32

_RESTART_COUNT, _MAX_ITERATIONS = 4, 30  # both trade time against the mixture's likelihood
_TOLERANCE = 1e-3  # EM stops when no restart gains this many nats per row
_MAX_FITTED_ROWS = 4000  # more rows hardly change the estimates of two centroids
_MAX_LOG_ODDS = 30  # smaller probabilities would slow down the float32 matrix products


def cluster_rows(data: DataMatrix, marginals: Floats, rng: np.random.Generator) -> Bools:
    """Return a mask of the rows in the second cluster. Missing cells favour neither cluster."""
    subsample = data
    if len(data) > _MAX_FITTED_ROWS:
        subsample = data.select_rows(rng.choice(len(data), _MAX_FITTED_ROWS, replace=False))
    log_tables, log_weights = _fit_mixture(subsample, marginals, rng)
    slope, bias = log_tables[1] - log_tables[0], log_weights[1] - log_weights[0]
    return np.concatenate([block.to_one_hot() @ slope + bias > 0 for block in data.split_blocks()])


def _fit_mixture(
    data: DataMatrix, marginals: Floats, rng: np.random.Generator
) -> tuple[Floats32, Floats32]:
    """Run all restarts as one batch, so that an iteration is two matrix products."""
    one_hot = data.to_one_hot()
    # Each restart partitions the rows by their similarity to one random row.
    centroids = one_hot[rng.integers(len(data), size=_RESTART_COUNT)] - marginals.astype(np.float32)
    similarity = centroids @ one_hot.T
    responsibility = (similarity > similarity.mean(axis=1, keepdims=True)).astype(np.float32)
    totals = one_hot.sum(axis=0)
    previous_scores = np.full(_RESTART_COUNT, -np.inf)
    for _ in range(_MAX_ITERATIONS):
        counts, cluster_sizes = responsibility @ one_hot, responsibility.sum(axis=1)
        cluster_counts = np.array([np.maximum(totals - counts, 0), counts])
        log_tables = np.log(data.smooth_counts(cluster_counts, marginals, 1.0)).astype(np.float32)
        log_weights = np.log(np.array([len(data) - cluster_sizes, cluster_sizes]) + 1)
        logits = (log_tables[1] - log_tables[0]) @ one_hot.T
        logits += (log_weights[1] - log_weights[0])[:, None]
        softplus = np.maximum(logits, 0) + np.log1p(np.exp(-np.minimum(abs(logits), _MAX_LOG_ODDS)))
        responsibility = np.exp(np.maximum(logits - softplus, -_MAX_LOG_ODDS))
        scores = log_weights[0] + (softplus.sum(axis=1) + log_tables[0] @ totals) / len(data)
        if (scores - previous_scores).max() < _TOLERANCE:
            break
        previous_scores = scores
    return log_tables[:, scores.argmax()], log_weights[:, scores.argmax()]
