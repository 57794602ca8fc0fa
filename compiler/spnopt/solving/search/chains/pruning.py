"""Remove the prefixes that others in the same state dominate."""

from collections.abc import Generator
from typing import NamedTuple

import numpy as np

from padd.arrays import Bools, Floats, Ints
from spnopt.circuit.scopes import generate_hash_codes
from spnopt.solving.search.chains import scaling
from spnopt.solving.search.chains.state_space import StateSpace
from spnopt.solving.search.chains.suffix_bounds import SuffixBounds
from spnopt.solving.search.dominance import prune_dominated_vectors

MAX_ENVELOPE_WIDTH = 16  # hidden states; with more, the upper envelope has too many vectors
_MAX_ENVELOPE_SIZE, _ENVELOPE_WORK_LIMIT = 8192, 20_000_000  # prefixes and loop steps, in one step
# A chain forgets, so prefixes whose last values agree have nearly proportional vectors.
_HISTORY_BITS = (5, 10, 20)
_SHARE_EXPONENT = 0.3  # the best of those tried on a character model
_CELL_WORK = 15  # loop steps
ROUND_COUNT = len(_HISTORY_BITS) + 1  # each may lower the optimum by `tolerance`


class Prefixes(NamedTuple):
    """Assignments to the steps so far."""

    vectors: Floats  # by hidden state
    log_scales: Floats
    states: Ints  # of the `StateSpace`
    log_bounds: Floats
    history: Ints  # the last positions, packed into bits
    parents: Ints  # indices into the previous step's prefixes
    positions: Ints

    def select(self, indices: Ints | Bools) -> Prefixes:
        return Prefixes._make(array[indices] for array in self)


def prune_by_interpolation(
    prefixes: Prefixes,
    space: StateSpace,
    bounds: SuffixBounds,
    step: int,
    log_cutoff: float,
    tolerance: float,
) -> Generator[int, None, Prefixes]:
    """Apply the sawtooth bound, between each prefix after `step` and the best that ends alike.

    The best completion V of a vector is monotone and sublinear. If `a <= c * b + r` with `c <= 1`,
    and the bound on V(r) is at most `(1 - c) * cutoff`, then `V(a) <= max(V(b), cutoff)`.
    """
    for bit_count in _HISTORY_BITS:
        keys = np.column_stack([prefixes.states, prefixes.history & (1 << bit_count) - 1])
        order, start = _group_by_key(keys, prefixes.log_bounds)
        leaders = order[start[:-1]].repeat(np.diff(start))
        followers, leaders = order[order != leaders], leaders[order != leaders]
        is_kept = np.ones(len(order), bool)
        for chunk in scaling.split_range(len(followers), 4 * prefixes.vectors.shape[1]):
            a, b = followers[chunk], leaders[chunk]
            states, log_scales = prefixes.states[a], prefixes.log_scales[a]
            ratio = np.exp(np.minimum(prefixes.log_scales[b] - log_scales, 300.0))
            own = prefixes.vectors[a] / (1 + tolerance)
            other = prefixes.vectors[b] * ratio[:, None]
            weights = bounds.vectors[step + 1][states[:, 0]]
            log_weights = bounds.log_scales[step + 1][states[:, 0]] + log_scales
            log_weights += bounds.compute_offsets(space.get_activities(states))
            cutoff = np.exp(np.minimum(log_cutoff - log_weights, 300.0))
            share = np.exp(_SHARE_EXPONENT * (prefixes.log_bounds[a] - prefixes.log_bounds[b]))
            residual = np.einsum("nk,nk->n", np.maximum(own - share[:, None] * other, 0), weights)
            is_covered = ((own <= other) | (weights == 0)).all(axis=1)
            is_kept[a] = ~is_covered & (residual >= (1 - share) * cutoff)
            yield _CELL_WORK * own.size
        prefixes = prefixes.select(is_kept)
        yield scaling.STEP_WORK + _CELL_WORK * keys.size
    return prefixes


def prune_by_envelope(prefixes: Prefixes, tolerance: float) -> Generator[int, None, Prefixes]:
    """Keep the upper envelope of each state's vectors, if that is cheap.

    Unlike interpolation, this does not weaken as the suffix bounds' error grows with the length.
    """
    count, width = prefixes.vectors.shape
    if width > MAX_ENVELOPE_WIDTH or count > _MAX_ENVELOPE_SIZE:
        return prefixes
    order, start = _group_by_key(prefixes.states, prefixes.log_bounds)
    log_vectors = scaling.compute_log(prefixes.vectors[order]) + prefixes.log_scales[order, None]
    pruned = prune_dominated_vectors(log_vectors, start, tolerance, _ENVELOPE_WORK_LIMIT)
    yield scaling.STEP_WORK + (_ENVELOPE_WORK_LIMIT if pruned is None else pruned[2])
    return prefixes if pruned is None else prefixes.select(order[pruned[0]])


def _group_by_key(keys: Ints, log_bounds: Floats) -> tuple[Ints, Ints]:
    """Return an order with runs of equal keys, each by descending bound, and the runs' offsets."""
    order = np.lexsort((-log_bounds, keys @ generate_hash_codes(keys.shape[1])))
    ends = np.flatnonzero(np.diff(keys[order], axis=0).any(axis=1))  # hashes can collide
    return order, np.concatenate([[0], ends + 1, [len(order)]])
