"""The log-weights of Bernoulli and binomial leaves."""

import numpy as np

from padd.arrays import Floats, Ints, compute_offsets, compute_segment_ids
from spnopt.circuit import check_limit, compute_log_weights
from spnopt.formats import limits


def tabulate_bernoulli(p: Floats | float) -> Floats:
    """Return ln(1 - p) and ln p, along a new last axis."""
    return compute_log_weights(np.stack([1 - p, p], axis=-1))


def tabulate_logit(logit: Floats) -> Floats:
    """Like `tabulate_bernoulli`, from ln(p / (1 - p))."""
    table: Floats = -np.logaddexp(0.0, np.stack([logit, -logit], axis=-1))
    return table


def tabulate_binomials(trials: Ints, bernoulli: Floats) -> Floats:
    """Concatenate, for each row i of `bernoulli`, ln P(k successes) for k = 0 to `trials[i]`."""
    limits.check_domain(trials.max(initial=0) + 1)
    check_limit(trials.sum(), limits.EDGES, "edges")
    start = compute_offsets(trials + 1)
    leaf = compute_segment_ids(start)
    successes = np.arange(start[-1]) - start[leaf]
    failures = trials[leaf] - successes
    log_factorial = np.log(np.arange(trials.max(initial=0) + 1).clip(min=1)).cumsum()
    table: Floats = log_factorial[trials[leaf]] - log_factorial[successes] - log_factorial[failures]
    for outcome, count in enumerate((failures, successes)):
        table += count * np.where(count > 0, bernoulli[leaf, outcome], 0.0)
    return table


def tabulate_binomial_grid(trial_count: int, bernoulli: Floats) -> Floats:
    """Apply `tabulate_binomials` along the last axis, with the same `trial_count` throughout."""
    trials = np.full(bernoulli.size // 2, trial_count)
    table = tabulate_binomials(trials, bernoulli.reshape(-1, 2))
    return table.reshape(*bernoulli.shape[:-1], trial_count + 1)
