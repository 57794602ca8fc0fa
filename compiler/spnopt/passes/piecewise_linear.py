"""Convex piecewise-linear upper and lower bounds on the log-sum-exp.

With d = left - right, a log-sum-exp is `right + softplus(d)`. Softplus is convex, so its tangents
bound it from below and its chords from above, and the tangent of slope a has intercept entropy(a).
"""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cache
from itertools import pairwise
from typing import NamedTuple

from spnopt.circuit.simplify import log_add
from spnopt.passes.log_space import LogProgram, LogSumExp

SLOPE_SCALE = 2**14  # slopes are multiples of its reciprocal, so integer models hold them exactly
MAX_PIECES = 128  # with more, adjacent slopes would round to the same multiple
MAX_TOTAL_PIECES = 200_000  # large circuits get fewer pieces per log-sum-exp, down to _MIN_PIECES
LOG_SPACE_ERROR = 0.005  # nats in an open model, if the budget of pieces allows
APPROXIMATION_SHARE = 0.9  # of a requested error; the remainder is reserved for rounding

_MIN_PIECES = 2
DEFAULT_MAX_PIECES = 32  # per log-sum-exp; trades model size against approximation error
_TAIL_KNOT = 12.0  # beyond this difference, softplus is within 1e-5 of its asymptote
_MIN_PIECES_FOR_TAILS = 9  # coarser approximations omit the two extra pieces at _TAIL_KNOT
_KNOT_DECIMALS = 5  # merges nearly equal knots, whose chord has an ill-conditioned slope


class PiecewiseLinear(NamedTuple):
    """The maximum over j of the pieces `slopes[j] / SLOPE_SCALE * d + intercepts[j]`."""

    slopes: list[int]
    intercepts: list[float]
    breakpoints: list[float]  # piece j meets piece j + 1 at `breakpoints[j]`
    error: float  # the maximum distance from softplus

    def restrict(self, lower: float, upper: float) -> PiecewiseLinear:
        """Keep the pieces that attain the maximum somewhere in [`lower`, `upper`]."""
        first = bisect_right(self.breakpoints, lower)
        last = max(bisect_left(self.breakpoints, upper), first)
        kept, breakpoints = slice(first, last + 1), self.breakpoints[first:last]
        return PiecewiseLinear(self.slopes[kept], self.intercepts[kept], breakpoints, self.error)


@dataclass(frozen=True, eq=False)
class LinearisedProgram:
    """A one-sided bound on `program`, within `error`, with each log-sum-exp piecewise linear."""

    program: LogProgram
    is_upper_bound: bool
    piece_count: int
    extra_knots: Mapping[int, Iterable[float]] = field(default_factory=dict)  # by step; chords only

    @property
    def error(self) -> float:
        pieces = build_pieces(self.piece_count, self.is_upper_bound)
        return self.program.error_term_count * pieces.error

    def get_difference_range(self, step: LogSumExp) -> tuple[float, float]:
        """Return bounds on the difference d of the step's operands."""
        lower, shift = self.program.lower_bounds, step.left_weight - step.right_weight
        return shift + lower[step.left] - self.error, shift - lower[step.right] + self.error

    def get_pieces(self, index: int, step: LogSumExp) -> PiecewiseLinear:
        pieces = build_pieces(self.piece_count, self.is_upper_bound)
        if extra := [round(d, _KNOT_DECIMALS) for d in self.extra_knots.get(index, ())]:
            refined = _build_chords(_compute_knots(self.piece_count) + extra)
            # Rounded slopes can raise the error elsewhere, and variable domains rely on `error`.
            pieces = refined if refined.error <= pieces.error else pieces
        return pieces.restrict(*self.get_difference_range(step))


def linearise_within_budget(
    program: LogProgram, is_upper_bound: bool, error: float, max_pieces: int = DEFAULT_MAX_PIECES
) -> LinearisedProgram:
    """Use the fewest pieces that reach `error`, limited by `max_pieces` and `MAX_TOTAL_PIECES`."""
    max_pieces = min(max_pieces, MAX_TOTAL_PIECES // max(program.log_sum_exp_count, 1))
    linearised = LinearisedProgram(program, is_upper_bound, _MIN_PIECES)
    while linearised.piece_count < max_pieces and linearised.error > error:
        linearised = LinearisedProgram(program, is_upper_bound, linearised.piece_count + 1)
    return linearised


def _compute_entropy(slope: int) -> float:
    return -sum(a * math.log(a) for a in (slope / SLOPE_SCALE, 1 - slope / SLOPE_SCALE) if a)


def _compute_knots(piece_count: int) -> list[float]:
    # Uniform spacing in arcsin(sqrt(slope)) gives every piece about the same error.
    angles = ((j + 0.5) * math.pi / (2 * piece_count) for j in range(piece_count))
    tails = [-_TAIL_KNOT, _TAIL_KNOT] if piece_count >= _MIN_PIECES_FOR_TAILS else []
    return [2 * math.log(math.tan(angle)) for angle in angles] + tails


@cache
def build_pieces(piece_count: int, is_upper_bound: bool) -> PiecewiseLinear:
    """Return chords for an upper bound, and tangents for a lower bound."""
    if is_upper_bound:
        return _build_chords(_compute_knots(piece_count))
    angles = (j * math.pi / (2 * piece_count) for j in range(piece_count + 1))
    # The coarsest grid that separates the slopes, since integer models multiply by its size.
    grid = min(1 << (2 * piece_count**2).bit_length(), SLOPE_SCALE)
    slopes = {round(grid * math.sin(angle) ** 2) * SLOPE_SCALE // grid for angle in angles}
    pieces = _compute_upper_envelope({slope: _compute_entropy(slope) for slope in slopes})
    triples = zip(pieces.slopes, pieces.intercepts, pieces.breakpoints, strict=False)
    errors = (log_add(d, 0.0) - slope / SLOPE_SCALE * d - c for slope, c, d in triples)
    return pieces._replace(error=max(errors))


def _build_chords(knots: list[float]) -> PiecewiseLinear:
    """Round each chord's slope, then raise its intercept until it bounds both endpoints."""
    points = [(d, log_add(d, 0.0)) for d in sorted(set(knots))]
    intercepts = {0: points[0][1], SLOPE_SCALE: points[-1][1] - points[-1][0]}
    for (d0, y0), (d1, y1) in pairwise(points):
        slope = min(max(round(SLOPE_SCALE * (y1 - y0) / (d1 - d0)), 0), SLOPE_SCALE)
        intercept = max(y0 - slope / SLOPE_SCALE * d0, y1 - slope / SLOPE_SCALE * d1)
        intercepts[slope] = max(intercept, intercepts.get(slope, intercept))
    error = max(intercept - _compute_entropy(slope) for slope, intercept in intercepts.items())
    return _compute_upper_envelope(intercepts)._replace(error=error)


def _compute_upper_envelope(intercepts: dict[int, float]) -> PiecewiseLinear:
    """Return the maximum of the lines that `intercepts` lists by slope."""
    slopes: list[int] = []
    breakpoints: list[float] = []
    for slope in sorted(intercepts):
        while slopes:
            d = (intercepts[slopes[-1]] - intercepts[slope]) * SLOPE_SCALE / (slope - slopes[-1])
            if not breakpoints or d > breakpoints[-1]:
                breakpoints.append(d)
                break
            slopes.pop()
            breakpoints.pop()
        slopes.append(slope)
    return PiecewiseLinear(slopes, [intercepts[slope] for slope in slopes], breakpoints, 0.0)
