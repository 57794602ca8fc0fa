"""Upper bounds on a chain's best suffix, for each step, graph state and hidden state.

The backward recurrence lets each hidden state choose its own best suffix, so it overestimates by
what knowing that state is worth at each step. This is the fast informed bound of POMDPs.
"""

from collections.abc import Generator
from typing import NamedTuple

import numpy as np

from padd.arrays import Floats, Ints
from spnopt.solving.search.chains import scaling
from spnopt.solving.search.chains.graphs import LayeredGraph
from spnopt.solving.search.chains.matrices import Chain
from spnopt.solving.search.chains.state_space import StateSpace

_BEAM_WIDTH = 4
_CELL_WORK = 5  # loop steps


class SuffixBounds(NamedTuple):
    """Bounds on the Lagrangian, in which each unit of a row's activity costs its multiplier.

    Entry t is for the steps from t on, by graph state and the hidden state of step t - 1. Its last
    row is zero, for the state -1.
    """

    vectors: list[Floats]
    log_scales: list[Floats]
    multipliers: Floats  # per row: positive for its upper limit, and negative for its lower
    limits: Ints  # per row, the one that its multiplier is for
    arc_log_scales: list[Floats]  # per step and position, with the multipliers' cost

    @property
    def root_log_bound(self) -> float:
        return float(self.log_scales[0][0] + self.limits @ self.multipliers)

    def compute_offsets(self, activities: Ints) -> Floats:
        """Return the Lagrangian's term for the slack that each prefix leaves."""
        offsets: Floats = np.einsum("nr,r->n", self.limits - activities, self.multipliers)
        return offsets

    def bound_arcs(self, chain: Chain, step: int, predicted: Floats, targets: Ints) -> Floats:
        """Return a log-bound for each vector in `predicted` and each position at `step`.

        The vectors are over the hidden states of `step`, and `targets` has the arcs' graph states.
        """
        weights = self.vectors[step + 1][targets]
        weights *= chain.emissions[step]
        totals = np.matmul(weights, predicted[:, :, None])[:, :, 0]
        log_scales: Floats = self.log_scales[step + 1][targets] + self.arc_log_scales[step]
        return scaling.compute_log(totals) + log_scales


def compute_suffix_bounds(
    chain: Chain, space: StateSpace, multipliers: Floats
) -> Generator[int, None, SuffixBounds]:
    """Run the backward recurrence, and yield its work."""
    graph, rows, step_count = space.graphs[0], space.rows, len(chain.variables)
    limits = np.where(multipliers > 0, rows.upper, rows.lower)
    costs = (coefficients @ multipliers for coefficients in rows.coefficients)
    arc_log_scales = [x - cost for x, cost in zip(chain.log_scales, costs, strict=True)]
    vectors, log_scales = [np.empty(0)] * (step_count + 1), [np.empty(0)] * (step_count + 1)
    bounds = SuffixBounds(vectors, log_scales, multipliers, limits, arc_log_scales)

    width, final = chain.emissions[-1].shape[1], chain.transitions[-1]
    state_count = int(graph[-1].max(initial=-1)) + 1
    vectors[-1], log_scales[-1] = _allocate_layer(state_count, width)
    vectors[-1][:-1], log_scales[-1][:-1] = 1.0 if final is None else final.T, 0.0
    for step in reversed(range(step_count)):
        emission, transition = chain.emissions[step], chain.transitions[step]
        transposed = None if transition is None else np.ascontiguousarray(transition.T)
        width = emission.shape[1] if transition is None else len(transition)
        vectors[step], log_scales[step] = _allocate_layer(len(graph[step]), width)
        for chunk in scaling.split_range(len(graph[step]), emission.size + len(emission) * width):
            targets = graph[step][chunk]
            arc_logs = log_scales[step + 1][targets] + arc_log_scales[step]
            factors, log_factors = scaling.normalise_log_rows(arc_logs)
            weights = vectors[step + 1][targets] * emission * factors[:, :, None]
            values = scaling.multiply_matrices(weights.reshape(-1, emission.shape[1]), transposed)
            best, log_best = scaling.normalise_rows(values.reshape(*targets.shape, -1).max(axis=1))
            vectors[step][:-1][chunk], log_scales[step][:-1][chunk] = best, log_best + log_factors
            yield scaling.STEP_WORK + _CELL_WORK * weights.size
    return bounds


def tighten_suffix_bounds(
    chain: Chain, graph: LayeredGraph, bounds: SuffixBounds, depth: int
) -> Generator[int]:
    """Russian doll search, in place: bound each entry by a beam search over the later entries.

    The hidden state then counts as known only every `depth` steps, so the error grows more slowly.
    """
    for step in reversed(range(len(graph))):
        vectors, log_scales = bounds.vectors[step][:-1], bounds.log_scales[step][:-1]
        log_values = scaling.compute_log(vectors) + log_scales[:, None]
        states, hidden_states = vectors.nonzero()
        steps = range(step, min(step + depth, len(graph)))
        cell_count = _BEAM_WIDTH * max(chain.emissions[t].size for t in steps)
        for chunk in scaling.split_range(len(states), cell_count):
            roots = states[chunk], hidden_states[chunk]
            searched = _search_suffixes(chain, graph, bounds, steps, *roots)
            log_values[roots] = np.minimum(log_values[roots], searched)
            yield len(steps) * (scaling.STEP_WORK + 2 * len(searched) * cell_count)
        vectors[:], log_scales[:] = scaling.normalise_log_rows(log_values)


def _search_suffixes(
    chain: Chain,
    graph: LayeredGraph,
    bounds: SuffixBounds,
    steps: range,
    states: Ints,
    hidden_states: Ints,
) -> Floats:
    """Return a log-bound from each pair of states, which has its own beam over `steps`."""
    root_count, roots = len(states), np.arange(len(states))[:, None]
    vectors = np.zeros((root_count, bounds.vectors[steps.start].shape[1]))
    vectors[roots[:, 0], hidden_states] = 1.0
    log_scales, log_bounds = np.zeros(root_count), np.full(root_count, -np.inf)
    for step in steps:
        predicted = scaling.multiply_matrices(vectors, chain.transitions[step])
        targets = graph[step][states]
        arcs = bounds.bound_arcs(chain, step, predicted, targets) + log_scales[:, None]
        arcs = arcs.reshape(root_count, -1)
        order, width = (-arcs).argsort(axis=1), 0 if step == steps[-1] else _BEAM_WIDTH
        log_bounds = np.maximum(log_bounds, arcs[roots, order[:, width:]].max(1, initial=-np.inf))
        kept = (roots * arcs.shape[1] + order[:, :width]).ravel()
        parents, positions = np.divmod(kept, targets.shape[1])
        states, emitted = targets[parents, positions], chain.emissions[step][positions]
        vectors, log_factors = scaling.normalise_rows(predicted[parents] * emitted)
        log_scales = log_scales[parents] + log_factors + bounds.arc_log_scales[step][positions]
        log_scales[states < 0] = -np.inf
        states = np.maximum(states, 0)
    return log_bounds


def _allocate_layer(state_count: int, width: int) -> tuple[Floats, Floats]:
    return np.zeros((state_count + 1, width)), np.full(state_count + 1, -np.inf)
