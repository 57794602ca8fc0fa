"""A straight-line program in flat arrays: the output of a family's elimination."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from padd.arrays import Floats, Ints
from padd.errors import LeafError
from padd.polynomial import Leaf, Polynomial

UNIT_MESSAGE = 0  # the message that is always 1
NO_FACTOR = -1  # the index of the factor 1


def get_factor(factors: Sequence[Leaf], index: int) -> Leaf:
    return 1 if index == NO_FACTOR else factors[index]


def scale_leaf(leaf: Leaf, log_coefficient: float) -> Leaf:
    """Return `exp(log_coefficient) * leaf`. A coefficient of 1 keeps fractions exact."""
    return math.exp(log_coefficient) * leaf if log_coefficient else leaf


@dataclass(frozen=True, eq=False, repr=False)
class StraightLineProgram:
    """Step i defines message i + 1 from earlier ones. The result is `exp(log_scale)` * the last.

    A step is the sum of its terms `start[i]:start[i + 1]`, each of which is
    `exp(log_coefficient) * message[source] * factors[factor]`, with a finite logarithm.
    """

    start: Ints
    source: Ints
    factor: Ints
    log_coefficient: Floats
    factors: Sequence[Leaf]
    log_scale: float

    @property
    def step_count(self) -> int:
        return len(self.start) - 1

    @property
    def term_count(self) -> int:
        return len(self.source)

    def expand(self, parameters: Mapping[str, Leaf] | None = None) -> Leaf:
        """Return the result as a polynomial or a number, with any `parameters` substituted."""
        factors = self._substitute_factors(parameters or {}) | {NO_FACTOR: 1}
        pairs = zip(self.factor.tolist(), self.log_coefficient.tolist(), strict=True)
        multipliers = [scale_leaf(factors[factor], log_c) for factor, log_c in pairs]
        source: list[int] = self.source.tolist()
        messages: list[Leaf] = [1]
        for first, end in pairwise(self.start.tolist()):
            terms = (multipliers[t] * messages[source[t]] for t in range(first, end))
            messages.append(Polynomial.sum(terms).to_leaf())
        return scale_leaf(messages[-1], self.log_scale)

    def evaluate_log(self, parameters: Mapping[str, Leaf] | None = None) -> float:
        """Return the result's logarithm, without overflow or underflow. No factor may be < 0."""
        log_factors = np.full(len(self.factors), -math.inf)
        for index, value in self._substitute_factors(parameters or {}).items():
            if isinstance(value, Polynomial):
                name = min(parameter.name for parameter in value.parameters)
                raise LeafError(f"parameters has no number for {name!r}")
            if not 0 <= value < math.inf:
                factor = self.factors[index]
                raise LeafError(f"expected finite factors >= 0, but {factor} evaluates to {value}")
            if value:
                log_factors[index] = math.log(value)
        return self.evaluate_terms(log_factors)[0][-1] + self.log_scale

    def evaluate_terms(self, log_factors: Floats) -> tuple[list[float], list[float]]:
        """Return the log-values of the messages and of the terms, given those of `factors`."""
        terms = (self.log_coefficient + np.append(log_factors, 0.0)[self.factor]).tolist()
        source, messages = self.source.tolist(), [0.0]
        for first, end in pairwise(self.start.tolist()):
            for t in range(first, end):
                terms[t] += messages[source[t]]
            step_terms = terms[first:end]
            if (log_sum := max(step_terms)) > -math.inf:
                log_sum += math.log(sum([math.exp(term - log_sum) for term in step_terms]))
            messages.append(log_sum)
        return messages, terms

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {self.step_count:,} steps, {self.term_count:,} terms>"

    def _substitute_factors(self, parameters: Mapping[str, Leaf]) -> dict[int, Leaf]:
        """Return the factors that some term uses, by index."""
        indices = np.unique(self.factor[self.factor != NO_FACTOR]).tolist()
        return {i: Polynomial.of(self.factors[i]).substitute(parameters) for i in indices}
