"""One run of the heuristic: anneal the beliefs, round them, and ascend to a local optimum.

Each method is a generator that yields its work, so that the caller can pause it after any sweep.
"""

from collections.abc import Generator
from typing import NamedTuple

import numpy as np

from padd.arrays import Floats, Ints
from spnopt.solving.search.annealing.gains import GainEvaluator
from spnopt.solving.search.annealing.projection import project_scores
from spnopt.solving.search.annealing.tabu import TabuSearch
from spnopt.solving.search.subproblem import Subproblem

MIN_IMPROVEMENT = 1e-9  # nats, so that neither rounding nor a tie is progress
# Sharpness is the inverse temperature of the beliefs.
_FINAL_SHARPNESS, _ROUNDING_SHARPNESS = 6.0, 5.0
_ANNEALING_PASSES, _ROUNDING_PASSES = 4, 10  # over the rows, to update the multipliers
_DAMPING = 0.55  # the share of the previous inputs; undamped, correlated variables oscillate
# Nats charged for each changed variable, in turn, after the linear model has mispredicted a step.
_PROXIMAL_PENALTIES = (0.0, 0.3)


class LocalOptimum(NamedTuple):
    log_value: float  # an upper bound, which is exact unless a leaf is zero or nearly so
    slots: Ints
    gains: Floats
    multipliers: Floats


class AnnealingSchedule(NamedTuple):
    """The start of an annealing run. Its arrays have one entry for each slot, or row."""

    inputs: Floats
    multipliers: Floats
    noise: Floats  # added to the gains, and faded out over the run
    bias: Floats  # added to the gains throughout
    sharpness: float
    sweep_count: int


class Annealer:
    def __init__(self, problem: Subproblem, rng: np.random.Generator) -> None:
        self._problem, self._rng = problem, rng
        self._evaluator, self._tabu = GainEvaluator(problem), TabuSearch(problem, rng)

    def run_schedule(
        self, schedule: AnnealingSchedule
    ) -> Generator[int, None, LocalOptimum | None]:
        """Return None if rounding finds no feasible assignment."""
        problem, evaluator, count = self._problem, self._evaluator, schedule.sweep_count
        inputs = evaluator.normalize_scores(schedule.inputs)
        multipliers = schedule.multipliers.copy()
        for index, sharpness in enumerate(
            np.geomspace(schedule.sharpness, _FINAL_SHARPNESS, count)
        ):
            _, gains, sweep_work = evaluator.compute_gains(inputs)
            scores = gains + schedule.bias + schedule.noise * (1 - index / count)
            logits, work = project_scores(
                problem, scores, multipliers, sharpness, _ANNEALING_PASSES
            )
            # The message to the circuit is the belief without the circuit's own contribution.
            message = evaluator.normalize_scores(logits - gains)
            inputs = _DAMPING * inputs + (1 - _DAMPING) * message
            yield sweep_work + work
        slots = yield from self._maximize_scores(gains, multipliers, None)
        return None if slots is None else (yield from self.run_ascent(slots, multipliers))

    def run_ascent(self, slots: Ints, multipliers: Floats) -> Generator[int, None, LocalOptimum]:
        """Improve the feasible `slots` by steps that treat the single changes as additive."""
        current = yield from self._evaluate_slots(slots, multipliers)
        for penalty in _PROXIMAL_PENALTIES:
            while True:
                scores = current.gains.copy()
                scores[current.slots] += penalty
                proposal = yield from self._maximize_scores(scores, multipliers, current.slots)
                if proposal is None or np.array_equal(proposal, current.slots):
                    return current
                candidate = yield from self._evaluate_slots(proposal, multipliers)
                if candidate.log_value <= current.log_value + MIN_IMPROVEMENT:
                    break
                current = candidate
        return current

    def _evaluate_slots(
        self, slots: Ints, multipliers: Floats
    ) -> Generator[int, None, LocalOptimum]:
        log_value, gains, work = self._evaluator.compute_gains(self._evaluator.encode_slots(slots))
        yield work
        return LocalOptimum(log_value, slots, gains, multipliers)

    def _maximize_scores(
        self, scores: Floats, multipliers: Floats, slots: Ints | None
    ) -> Generator[int, None, Ints | None]:
        """Update `multipliers`, then search from `slots` or else from the most likely values."""
        problem = self._problem
        logits, work = project_scores(
            problem, scores, multipliers, _ROUNDING_SHARPNESS, _ROUNDING_PASSES
        )
        yield work
        if slots is None:
            tie_breaker = self._rng.random(len(logits))
            order = np.lexsort((tie_breaker, -logits, self._evaluator.slot_variable))
            slots = order[problem.start[:-1]]
        return (yield from self._tabu.maximize_scores(scores, multipliers, slots))
