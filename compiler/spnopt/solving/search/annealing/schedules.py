"""Random starts for an annealing run: from scratch, or from a perturbed local optimum."""

import numpy as np

from padd.arrays import Bools, compute_segment_ids
from spnopt.solving.search.annealing.annealer import AnnealingSchedule, LocalOptimum
from spnopt.solving.search.annealing.projection import project_scores
from spnopt.solving.search.subproblem import Subproblem

_MIN_POOL_SIZE = 2  # with fewer local optima, every run starts from scratch
_LONG_RUN, _SHORT_RUN = 12, 6  # sweeps
_MAX_RESTART_SHARPNESS, _REHEAT_SHARPNESS, _SUBSET_SHARPNESS = 3.0, 1.5, 1.2
_RESTART_NOISE, _PERTURBATION_NOISE = (0.2, 1.5), (0.5, 1.8)  # ranges of standard deviations
_SUBSET_FRACTION, _MUTATION_RATE = (0.4, 0.8), 0.1
_FIXING_PENALTY = 10.0  # nats for changing a variable outside the subset


def sample_schedule(
    problem: Subproblem, pool: list[LocalOptimum], rng: np.random.Generator
) -> AnnealingSchedule:
    """`pool` is sorted, best first. No one kind of start suits both trees and mixtures."""
    if len(pool) < _MIN_POOL_SIZE:
        return _create_restart(problem, 1.0, _LONG_RUN, rng)
    parent = pool[min(int(rng.exponential()), len(pool) - 1)]
    draws = rng.random(problem.variable_count)
    match rng.integers(5):
        case 0:
            return _create_restart(problem, 1.0, _LONG_RUN, rng)
        case 1:
            return _create_restart(problem, rng.uniform(1, _MAX_RESTART_SHARPNESS), _SHORT_RUN, rng)
        case 2:
            return _create_reheat(problem, parent, rng)
        case 3:
            return _create_subset_run(problem, parent, draws < rng.uniform(*_SUBSET_FRACTION), rng)
        case _:  # a crossover, which keeps the values that two optima share
            is_different = parent.slots != pool[rng.integers(len(pool))].slots
            return _create_subset_run(problem, parent, is_different | (draws < _MUTATION_RATE), rng)


def _create_restart(
    problem: Subproblem, sharpness: float, sweep_count: int, rng: np.random.Generator
) -> AnnealingSchedule:
    zeros, multipliers = np.zeros(problem.slot_count), np.zeros(len(problem.rows.lower))
    noise = rng.normal(0, rng.uniform(*_RESTART_NOISE), problem.slot_count)
    return AnnealingSchedule(zeros, multipliers, noise, zeros, sharpness, sweep_count)


def _create_reheat(
    problem: Subproblem, parent: LocalOptimum, rng: np.random.Generator
) -> AnnealingSchedule:
    """Soften every variable of `parent`, by its margin over the other values."""
    gains, multipliers = parent.gains, parent.multipliers.copy()
    logits, _ = project_scores(problem, gains, multipliers, _REHEAT_SHARPNESS, 0)
    noise = rng.normal(0, rng.uniform(*_PERTURBATION_NOISE), problem.slot_count)
    bias = np.zeros(problem.slot_count)
    return AnnealingSchedule(
        logits - gains, multipliers, noise, bias, _REHEAT_SHARPNESS, _SHORT_RUN
    )


def _create_subset_run(
    problem: Subproblem, parent: LocalOptimum, is_free: Bools, rng: np.random.Generator
) -> AnnealingSchedule:
    """Anneal the free variables from scratch, and hold the others near their values in `parent`."""
    is_free_slot = is_free[compute_segment_ids(problem.start)]
    bias = np.where(is_free_slot, 0.0, -_FIXING_PENALTY)
    bias[parent.slots] = 0.0
    noise = rng.normal(0, rng.uniform(*_PERTURBATION_NOISE), problem.slot_count) * is_free_slot
    return AnnealingSchedule(bias, parent.multipliers, noise, bias, _SUBSET_SHARPNESS, _SHORT_RUN)
