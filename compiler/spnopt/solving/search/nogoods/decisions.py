"""The choice of a decision literal: by conflict activity, or by its effect on the bound."""

from spnopt._support.jit import kernel
from spnopt.solving.search.nogoods.analysis import NO_LITERAL
from spnopt.solving.search.nogoods.dual import Dual
from spnopt.solving.search.nogoods.formula import Formula
from spnopt.solving.search.nogoods.trail import UNASSIGNED, Trail

# The terms of a literal's gain: the estimated decrease in the bound, in nats, if it becomes true.
_MIN_GAIN = 0.05
_ROW_GAIN = 0.5  # added to each multiplier, since a row with none may still propagate
_NEGATION_WEIGHT = 0.2  # a literal that loosens a row also removes its slack from the bound
_SHARE_OFFSET = 0.5  # even a literal that the fractional solution satisfies has some gain


@kernel
def choose_by_activity(formula: Formula, trail: Trail) -> int:
    """Return the saved phase of the most active unassigned Boolean, or `NO_LITERAL`."""
    best, best_activity = NO_LITERAL, -1.0
    for literal in formula.slot_literal:
        if trail.activity[literal >> 1] > best_activity and trail.truth[literal] == UNASSIGNED:
            best, best_activity = trail.phase[literal >> 1], trail.activity[literal >> 1]
    trail.scalars.work += len(formula.slot_literal) // 4
    return best


@kernel
def choose_by_bound(formula: Formula, trail: Trail, dual: Dual) -> int:
    """Return a literal whose two branches both lower the bound most, or `NO_LITERAL`."""
    gains = dual.literal_values
    for literal in range(len(gains)):
        gains[literal] = _MIN_GAIN
    for i in range(dual.scalars.active_row_count):
        r, free_count = dual.active_rows[i], 0
        for t in range(formula.start[r], formula.start[r + 1]):
            free_count += trail.truth[formula.literal[t]] == UNASSIGNED
        weight = dual.best[i] + _ROW_GAIN * formula.scale[r]
        weight *= 1.0 if free_count <= 2 else 1 / free_count  # a binary clause propagates at once
        for t in range(formula.start[r], formula.start[r + 1]):
            gains[formula.literal[t]] += weight * formula.coefficient[t]
            gains[formula.literal[t] ^ 1] += _NEGATION_WEIGHT * weight * formula.coefficient[t]
    best, best_score = NO_LITERAL, -1.0
    for s in range(len(formula.slot_literal)):
        if formula.slot_literal[s] == 2 * s and trail.truth[2 * s] == UNASSIGNED:
            share = min(dual.average[s], 1.0)
            true_gain = gains[2 * s] * (_SHARE_OFFSET + 1 - share) + 1 - share
            false_gain = gains[2 * s + 1] * (_SHARE_OFFSET + share) + share
            if true_gain * false_gain > best_score:
                best, best_score = 2 * s + int(false_gain < true_gain), true_gain * false_gain
    return best
