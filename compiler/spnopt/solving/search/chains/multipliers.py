"""Lagrangian multipliers for the rows that have too many activities to be states of the bound."""

from collections.abc import Generator

import numpy as np

from padd.arrays import Ints
from spnopt.solving.search.chains import scaling
from spnopt.solving.search.chains.matrices import Chain
from spnopt.solving.search.chains.state_space import StateSpace
from spnopt.solving.search.chains.suffix_bounds import SuffixBounds, compute_suffix_bounds

_ITERATION_COUNT = 30
_FIRST_STEP_SIZE, _STEP_GROWTH, _STEP_DECAY = 1.0, 1.3, 0.7  # nats for a row's largest term


def tune_multipliers(
    chain: Chain, space: StateSpace, bounds: SuffixBounds
) -> Generator[int, None, SuffixBounds]:
    """Return the lowest bounds that subgradient steps find, starting from `bounds`."""
    rows, best, step_size = space.rows, bounds, _FIRST_STEP_SIZE
    units = np.max([coefficients.max(axis=0) for coefficients in rows.coefficients], axis=0).clip(1)
    for _ in range(_ITERATION_COUNT):
        activities, multipliers = (
            _compute_greedy_activities(chain, space, bounds),
            bounds.multipliers,
        )
        yield scaling.STEP_WORK * len(chain.variables)
        targets = np.where(multipliers, bounds.limits, activities.clip(rows.lower, rows.upper))
        subgradient = (activities - targets) / units
        if not subgradient.any():
            break
        moved = multipliers + step_size * subgradient / np.linalg.norm(subgradient) / units
        moved[moved * multipliers < 0] = 0.0  # the other sign belongs to the row's other limit
        bounds = yield from compute_suffix_bounds(chain, space, moved)
        is_improved = bounds.root_log_bound < best.root_log_bound
        best, step_size = (
            (bounds, step_size * _STEP_GROWTH) if is_improved else (best, step_size * _STEP_DECAY)
        )
    return best


def _compute_greedy_activities(chain: Chain, space: StateSpace, bounds: SuffixBounds) -> Ints:
    """Return the rows' activities on the path that takes the highest bound at each step."""
    vector, state, activities = np.ones((1, 1)), 0, np.zeros(space.rows.row_count, np.int64)
    for step, successors in enumerate(space.graphs[0]):
        predicted = scaling.multiply_matrices(vector, chain.transitions[step])
        position = bounds.bound_arcs(chain, step, predicted, successors[[state]]).argmax()
        vector, _ = scaling.normalise_rows(predicted * chain.emissions[step][position])
        state = successors[state, position]
        activities += space.rows.coefficients[step][position]
    return activities
