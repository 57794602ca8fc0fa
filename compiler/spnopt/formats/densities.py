"""Leaf densities for variables with no finite domain, which may be observed or summed out."""

import math
from bisect import bisect_right
from dataclasses import dataclass
from itertools import pairwise

from spnopt.errors import CircuitError


def _check_parameters(density: object, *positive: float) -> None:
    numbers = [x for x in vars(density).values() if not isinstance(x, tuple)]
    if not all(map(math.isfinite, numbers)) or not all(0 < x < math.inf for x in positive):
        raise CircuitError(f"{density} has parameters out of range")


@dataclass(frozen=True)
class Normal:
    mean: float
    deviation: float

    def __post_init__(self) -> None:
        _check_parameters(self, self.deviation)

    def log_density(self, x: float) -> float:
        z = (x - self.mean) / self.deviation
        return -(z * z + math.log(math.tau)) / 2 - math.log(self.deviation)


@dataclass(frozen=True)
class LogNormal(Normal):
    """The parameters are those of the logarithm."""

    def log_density(self, x: float) -> float:
        return super().log_density(math.log(x)) - math.log(x) if x > 0 else -math.inf


@dataclass(frozen=True)
class Laplace:
    centre: float
    scale: float

    def __post_init__(self) -> None:
        _check_parameters(self, self.scale)

    def log_density(self, x: float) -> float:
        return -abs(x - self.centre) / self.scale - math.log(2 * self.scale)


@dataclass(frozen=True)
class Gamma:
    """With shape 1, the exponential."""

    shape: float
    rate: float

    def __post_init__(self) -> None:
        _check_parameters(self, self.shape, self.rate)

    def log_density(self, x: float) -> float:
        if x <= 0:
            return math.log(self.rate) if x == 0 and self.shape == 1 else -math.inf
        constant = self.shape * math.log(self.rate) - math.lgamma(self.shape)
        return constant + (self.shape - 1) * math.log(x) - self.rate * x


@dataclass(frozen=True)
class Uniform:
    low: float
    high: float

    def __post_init__(self) -> None:
        _check_parameters(self, self.high - self.low)

    def log_density(self, x: float) -> float:
        return -math.log(self.high - self.low) if self.low <= x <= self.high else -math.inf


@dataclass(frozen=True)
class Poisson:
    rate: float

    def __post_init__(self) -> None:
        _check_parameters(self, self.rate)

    def log_density(self, x: float) -> float:
        if not 0 <= x < 2**53 or x % 1:
            return -math.inf
        return x * math.log(self.rate) - self.rate - math.lgamma(x + 1)


@dataclass(frozen=True)
class Histogram:
    """Bins are closed on the left. The density is at least `floor`, outside the bins too."""

    breaks: tuple[float, ...]
    heights: tuple[float, ...]
    floor: float = 0.0

    def __post_init__(self) -> None:
        has_bins = len(self.breaks) == len(self.heights) + 1 > 1
        is_increasing = all(low < high for low, high in pairwise(self.breaks))
        is_nonnegative = all(0 <= x < math.inf for x in (*self.heights, self.floor))
        if not (has_bins and is_increasing and is_nonnegative):
            raise CircuitError("a histogram needs increasing breaks, and a height >= 0 per bin")

    def log_density(self, x: float) -> float:
        k = bisect_right(self.breaks, x) - 1
        height = max(self.heights[k] if 0 <= k < len(self.heights) else 0.0, self.floor)
        return math.log(height) if height > 0 else -math.inf


FAMILIES: dict[str, type] = {
    kind.__name__: kind for kind in (Normal, LogNormal, Laplace, Gamma, Uniform, Poisson, Histogram)
}
