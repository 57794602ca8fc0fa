"""Labels that denote numeric intervals, such as `18..34`."""

import math
from bisect import bisect_left
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from spnopt.circuit import Value


def format_bin_label(lower: Value, upper: Value) -> Value:
    return lower if lower == upper else f"{lower}..{upper}"


class Bins(NamedTuple):
    """A partition of [lower, upper] that assigns each number to the nearest bin."""

    cut_points: list[float]  # the midpoints between adjacent bins
    lower: float
    upper: float

    @classmethod
    def from_labels(cls, labels: Sequence[Value]) -> Bins | None:
        """Return None unless `labels` are ascending intervals, some of which may be numbers."""
        parts = [str(label).split("..") for label in labels]
        if max(map(len, parts)) != 2:
            return None
        try:
            intervals = [(float(part[0]), float(part[-1])) for part in parts]
        except ValueError:
            return None
        bounds = [bound for interval in intervals for bound in interval]
        if not all(map(math.isfinite, bounds)) or bounds != sorted(bounds):
            return None
        # A number beyond this margin is a typo, or a missing-value sentinel such as -999.
        margin = bounds[-1] - bounds[0]
        cut_points = [(left[1] + right[0]) / 2 for left, right in pairwise(intervals)]
        return cls(cut_points, bounds[0] - margin, bounds[-1] + margin)

    def find_position(self, number: float) -> int | None:
        return bisect_left(self.cut_points, number) if self.lower <= number <= self.upper else None
