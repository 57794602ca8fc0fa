"""The column that represents the circuit in a solver's model, and its conversion to a log-value."""

import math
from dataclasses import dataclass

from spnopt.passes.log_space import ZERO_MARGIN
from spnopt.passes.options import MCCORMICK

MIN_ROUNDING_ERROR = 1e-7  # nats; keeps an integer scale finite if the pieces are exact

_SAT_GAP = 1e-4  # CP-SAT's default absolute_gap_limit
_GAP_SHARE = 0.2


@dataclass(frozen=True)
class EncodedObjective:
    """The log-value is `log_scale + ln(unit * column)`; if `is_logarithmic`, without the `ln`.

    At its maximum for an assignment, it is within `precision` nats of the circuit's from
    `log_floor` to `log_ceiling`: never above it if `is_lower_bound`, and otherwise never below it.
    """

    lowering: str
    log_scale: float
    log_floor: float
    log_ceiling: float
    precision: float
    column: int
    unit: float
    is_lower_bound: bool = False

    @property
    def is_logarithmic(self) -> bool:
        return self.lowering != MCCORMICK

    @property
    def error_range(self) -> tuple[float, float]:
        """The range of the exact log-probability minus the column's best log-value."""
        return (0.0, self.precision) if self.is_lower_bound else (-self.precision, 0.0)

    @property
    def sat_scale(self) -> float:
        """The ratio of CP-SAT's reported objective to the column.

        The last units of an integer flow take long to prove and mean nothing, so for a flow this
        makes CP-SAT's default gap a small share of `precision`.
        """
        if not self.is_lower_bound:
            return 1.0
        return 2.0 ** math.ceil(math.log2(_SAT_GAP * self.unit / (_GAP_SHARE * self.precision)))

    def to_log_value(self, value: float) -> float:
        if self.is_logarithmic:
            return self.log_scale + value * self.unit
        return self.log_scale + math.log(value * self.unit) if value > 0 else -math.inf

    def to_log_probability(self, value: float) -> float:
        """Like `to_log_value`, but map log space's finite encoding of zero to minus infinity."""
        log_value = self.to_log_value(value)
        is_zero = self.is_logarithmic and log_value < self.log_floor - ZERO_MARGIN / 2
        return -math.inf if is_zero else log_value

    def to_log_bound(self, value: float) -> float:
        """Return a bound on the circuit at the assignments whose column is at most `value`."""
        return self.to_log_probability(value) + self.error_range[1]

    def compute_threshold(self, log_value: float) -> int:
        """Return the minimum integer whose `to_log_value` is finite and at least `log_value`."""
        excess = log_value - self.log_scale
        if self.is_logarithmic:
            return math.ceil(min(max(excess / self.unit, -(2.0**62)), 2.0**62))
        return max(math.ceil(math.exp(min(excess, 1.0)) / self.unit), 1)

    def __str__(self) -> str:
        span = f"from {self.log_floor:.6g} to {self.log_ceiling:.6g}"
        extent = "at every assignment" if self.is_logarithmic else f"for log-probabilities {span}"
        return f"{self.lowering}, within {self.precision:.2g} nats {extent}"
