"""Multipliers under which independent variables satisfy the rows in expectation.

Each variable's distribution is the softmax of its slots' scores, less the multipliers times the
rows. Coordinate Newton steps on the convex dual find the closest such distribution in relative
entropy. As the scores are scaled up, the multipliers approach those of the linear relaxation.
"""

import math

import numpy as np

from padd.arrays import Floats, Ints
from spnopt._support.jit import kernel
from spnopt.solving.search.rows import GroupedRows
from spnopt.solving.search.subproblem import Subproblem

_MIN_STEP, _MAX_STEP = 1e-3, 1.0  # nats by which one Newton step may change a score
_MIN_VARIANCE = 1e-9  # the step divides by it


def project_scores(
    problem: Subproblem, scores: Floats, multipliers: Floats, sharpness: float, pass_count: int
) -> tuple[Floats, int]:
    """Return `sharpness * (scores - multipliers . rows)` and the work; updates `multipliers`."""
    rows, scaled = problem.rows, multipliers * sharpness
    logits, beliefs = scores * sharpness, np.empty(len(scores))
    project = _run_newton_passes.select_implementation(problem.net.edges + len(rows.slot))
    work = project(rows, problem.start, pass_count, scaled, logits, beliefs)
    multipliers[:] = scaled / sharpness
    return logits, work


@kernel
def _run_newton_passes(
    rows: GroupedRows,
    start: Ints,
    pass_count: int,
    multipliers: Floats,
    logits: Floats,
    beliefs: Floats,
) -> int:
    for r in range(len(multipliers)):
        for t in range(rows.term_start[rows.start[r]], rows.term_start[rows.start[r + 1]]):
            logits[rows.slot[t]] -= multipliers[r] * rows.coefficient[t]
    for v in range(len(start) - 1):
        _compute_softmax(start[v], start[v + 1], logits, beliefs)
    work = len(logits) + pass_count * len(rows.slot) // 2
    for _ in range(pass_count):
        for r in range(len(multipliers)):
            step = _compute_newton_step(rows, r, multipliers[r], beliefs)
            if step == 0.0:
                continue
            multipliers[r] += step
            for g in range(rows.start[r], rows.start[r + 1]):
                for t in range(rows.term_start[g], rows.term_start[g + 1]):
                    logits[rows.slot[t]] -= step * rows.coefficient[t]
                begin, end = start[rows.variable[g]], start[rows.variable[g] + 1]
                _compute_softmax(begin, end, logits, beliefs)
                work += end - begin
    return int(work)


@kernel
def _compute_newton_step(rows: GroupedRows, row: int, multiplier: float, beliefs: Floats) -> float:
    """A positive multiplier enforces the row's upper bound, and a negative one its lower bound."""
    span = max(float(rows.max_span[row]), 1.0)
    mean, variance = 0.0, _MIN_VARIANCE * span * span
    for g in range(rows.start[row], rows.start[row + 1]):
        first_moment = second_moment = 0.0
        for t in range(rows.term_start[g], rows.term_start[g + 1]):
            term = beliefs[rows.slot[t]] * rows.coefficient[t]
            first_moment += term
            second_moment += term * rows.coefficient[t]
        mean += first_moment
        variance += max(second_moment - first_moment * first_moment, 0.0)
    positive = max(multiplier + (mean - rows.upper[row]) / variance, 0.0)
    negative = min(multiplier + (mean - rows.lower[row]) / variance, 0.0)
    step = min(max((positive + negative - multiplier) * span, -_MAX_STEP), _MAX_STEP)
    return float(step / span) if abs(step) >= _MIN_STEP else 0.0


@kernel
def _compute_softmax(begin: int, end: int, logits: Floats, beliefs: Floats) -> None:
    maximum, total = -math.inf, 0.0
    for s in range(begin, end):
        maximum = max(maximum, logits[s])
    for s in range(begin, end):
        beliefs[s] = 1.0 if logits[s] == maximum else math.exp(logits[s] - maximum)
        total += beliefs[s]
    for s in range(begin, end):
        beliefs[s] /= total
