"""A forward pass over a chain: breadth-first branch and bound with a limit on its width."""

import math
from collections.abc import Generator, Sequence

import numpy as np

from padd.arrays import Floats, Ints
from spnopt.solving.search.chains import pruning, scaling
from spnopt.solving.search.chains.matrices import Chain
from spnopt.solving.search.chains.pruning import Prefixes
from spnopt.solving.search.chains.state_space import StateSpace
from spnopt.solving.search.chains.suffix_bounds import SuffixBounds

OVERSAMPLING = 4  # times the width: the prefixes that are tested for dominance
_MIN_PRUNED_COUNT = 32  # fewer prefixes cost less to extend than to test for dominance
_CELL_WORK = 2  # loop steps


class BeamPass:
    """Finds the assignments above `log_cutoff`. Log-values exclude the chain's `log_scale`.

    No feasible assignment exceeds, by more than `log_error`, the maximum of `log_cutoff`,
    `log_dropped` and the values of the feasible ones among those found.
    """

    def __init__(
        self,
        chain: Chain,
        space: StateSpace,
        bounds: Sequence[SuffixBounds],
        width: int,
        log_cutoff: float,
        log_error: float,
    ) -> None:
        self._chain, self._space, self._bounds = chain, space, bounds
        self._width, self._log_cutoff = width, log_cutoff
        self._tolerance = log_error / (pruning.ROUND_COUNT * len(chain.variables))
        self._backpointers: list[tuple[Ints, Ints]] = []
        self.log_dropped = -math.inf  # the highest bound of a prefix that exceeded the width

    def run(self) -> Generator[int, None, tuple[Floats, Ints]]:
        """Yield the work. Return the log-value and the state of each assignment found."""
        space, zero = self._space, np.zeros(1, np.int64)
        states = np.zeros((1, space.column_count), np.int64)
        prefixes = Prefixes(np.ones((1, 1)), np.zeros(1), states, np.zeros(1), zero, zero, zero)
        for step in range(len(self._chain.variables)):
            prefixes = yield from self._extend_prefixes(step, prefixes)
            if not len(prefixes.states):
                return prefixes.log_scales, prefixes.states
            if len(prefixes.states) > _MIN_PRUNED_COUNT:
                prefixes = yield from pruning.prune_by_interpolation(
                    prefixes, space, self._bounds[-1], step, self._log_cutoff, self._tolerance
                )
                prefixes = yield from pruning.prune_by_envelope(prefixes, self._tolerance)
            if len(prefixes.states) > self._width:
                prefixes = prefixes.select(self._select_best(prefixes.log_bounds, self._width))
            self._backpointers.append((prefixes.parents, prefixes.positions))
        values = scaling.multiply_matrices(prefixes.vectors, self._chain.transitions[-1])[:, 0]
        return scaling.compute_log(values) + prefixes.log_scales, prefixes.states

    def backtrack_positions(self, index: int) -> Ints:
        """Return each query variable's position in the assignment that `run` found at `index`."""
        assignment = np.empty_like(self._chain.variables)
        for step, (parents, positions) in reversed(list(enumerate(self._backpointers))):
            assignment[self._chain.variables[step]], index = positions[index], parents[index]
        return assignment

    def _extend_prefixes(self, step: int, prefixes: Prefixes) -> Generator[int, None, Prefixes]:
        chain, space, emission = self._chain, self._space, self._chain.emissions[step]
        predicted = scaling.multiply_matrices(prefixes.vectors, chain.transitions[step])
        log_bounds = np.empty((len(predicted), len(emission)))
        cell_count = emission.size + len(emission) * space.column_count
        for chunk in scaling.split_range(len(predicted), cell_count):
            states = prefixes.states[chunk]
            targets = space.graphs[0][step][states[:, 0]]
            best = np.where(space.check_arcs(step, states), np.inf, -np.inf)
            for bounds in self._bounds:
                offsets = bounds.compute_offsets(space.get_activities(states))
                arc_bounds = bounds.bound_arcs(chain, step, predicted[chunk], targets)
                np.minimum(best, arc_bounds + offsets[:, None], out=best)
            log_bounds[chunk] = best + prefixes.log_scales[chunk, None]
            yield scaling.STEP_WORK + _CELL_WORK * len(states) * cell_count * len(self._bounds)

        arcs = np.flatnonzero(log_bounds > self._log_cutoff)
        if len(arcs) > OVERSAMPLING * self._width:
            arcs = arcs[self._select_best(log_bounds.ravel()[arcs], OVERSAMPLING * self._width)]
        parents, positions = np.divmod(arcs, len(emission))
        vectors, log_scales = scaling.normalise_rows(predicted[parents] * emission[positions])
        yield scaling.STEP_WORK + 4 * _CELL_WORK * vectors.size
        return Prefixes(
            vectors=vectors,
            log_scales=log_scales
            + prefixes.log_scales[parents]
            + chain.log_scales[step][positions],
            states=space.advance_states(step, prefixes.states[parents], positions),
            log_bounds=log_bounds[parents, positions],
            history=prefixes.history[parents] << (len(emission) - 1).bit_length() | positions,
            parents=parents,
            positions=positions,
        )

    def _select_best(self, log_bounds: Floats, count: int) -> Ints:
        order = (-log_bounds).argpartition(count)
        self.log_dropped = max(self.log_dropped, float(log_bounds[order[count]]))
        return order[:count]
