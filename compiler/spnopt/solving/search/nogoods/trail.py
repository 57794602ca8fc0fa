"""The partial assignment of a conflict-driven search, with the reason for each literal.

Level 0 holds learned units, which are propagated only at level 1. That level assumes the
*selector*, an extra literal that stands for the current component, cutoff and cube, so a nogood
that depends on those contains it.
"""

from typing import Any, NamedTuple

import numpy as np

from padd.arrays import Bools, Floats, Ints
from spnopt._support.jit import kernel
from spnopt.solving.search.nogoods.formula import Formula
from spnopt.solving.search.nogoods.records import allocate_record

TRUE, UNASSIGNED, FALSE = 1, 0, -1
# A reason is `REASON_KINDS * index + kind`. For `DECISIONS`, the index is the last one's level.
ROW, CLAUSE, DECISIONS, REASON_KINDS = 0, 1, 2, 4
NO_REASON = -1

_INTEGER_FIELDS = (
    "trail_size",
    "head",  # the number of literals that have been propagated
    "level",
    "selector",
    "explanation_size",
    "clause_count",
    "clause_limit",  # the `clause_count` at which clauses must be deleted
    "restart_conflict",  # the `conflict_count` of the next restart
    "restart_count",
    "is_bounded",  # whether the bound was computed since the last decision or conflict
    "last_conflict",  # its kind
    "root_decision",  # the latest at level 1
    "work",  # loop steps
    "node_count",
    "conflict_count",
    "bound_conflict_count",
    "solution_count",
)


class Trail(NamedTuple):
    scalars: Any  # `_INTEGER_FIELDS`, and `bump`: the increment of activity
    truth: Ints  # per literal
    literals: Ints  # the true literals, in order of assignment
    slack: Ints  # per row, its capacity minus the coefficients of its true literals
    level_start: Ints  # per level, the trail's size before its decision
    # Per Boolean:
    level: Ints
    position: Ints
    reason: Ints
    activity: Floats
    phase: Ints  # the literal that was last true
    # Scratch for conflict analysis:
    is_seen: Bools
    is_level_seen: Bools
    explanation: Ints  # false literals: a violated clause, or a reason without what it implies
    learned: Ints

    @classmethod
    def allocate(cls, formula: Formula) -> Trail:
        count = len(formula.slot_literal) + 1
        scalars = allocate_record(_INTEGER_FIELDS, ("bump",))
        scalars.selector, scalars.bump = 2 * (count - 1), 1.0
        return cls(
            scalars=scalars,
            truth=np.zeros(2 * count, np.int64),
            literals=np.zeros(count, np.int64),
            slack=formula.capacity.copy(),
            level_start=np.zeros(count + 2, np.int64),
            level=np.zeros(count, np.int64),
            position=np.zeros(count, np.int64),
            reason=np.zeros(count, np.int64),
            activity=np.zeros(count),
            phase=2 * np.arange(count),
            is_seen=np.zeros(count, bool),
            is_level_seen=np.zeros(count + 2, bool),
            explanation=np.zeros(2 * count, np.int64),
            learned=np.zeros(count, np.int64),
        )


@kernel
def assign_literal(formula: Formula, trail: Trail, literal: int, reason: int) -> None:
    scalars, boolean = trail.scalars, literal >> 1
    trail.truth[literal], trail.truth[literal ^ 1] = TRUE, FALSE
    trail.level[boolean], trail.position[boolean] = scalars.level, scalars.trail_size
    trail.reason[boolean], trail.literals[scalars.trail_size] = reason, literal
    scalars.trail_size += 1
    for i in range(formula.occurrence_start[literal], formula.occurrence_start[literal + 1]):
        trail.slack[formula.occurrence_row[i]] -= formula.occurrence_coefficient[i]


@kernel
def decide_literal(formula: Formula, trail: Trail, literal: int) -> None:
    level = trail.scalars.level = trail.scalars.level + 1
    trail.level_start[level] = trail.scalars.trail_size
    assign_literal(formula, trail, literal, NO_REASON)


@kernel
def backtrack_trail(formula: Formula, trail: Trail, level: int) -> None:
    """Unassign the literals above `level`."""
    scalars = trail.scalars
    if level >= scalars.level:
        return
    size = trail.level_start[level + 1]
    for position in range(size, scalars.trail_size):
        literal = trail.literals[position]
        trail.truth[literal] = trail.truth[literal ^ 1] = UNASSIGNED
        trail.phase[literal >> 1] = literal
        for i in range(formula.occurrence_start[literal], formula.occurrence_start[literal + 1]):
            trail.slack[formula.occurrence_row[i]] += formula.occurrence_coefficient[i]
    scalars.trail_size, scalars.head, scalars.level = size, min(scalars.head, size), level


@kernel
def append_explanation(trail: Trail, false_literal: int) -> None:
    trail.explanation[trail.scalars.explanation_size] = false_literal
    trail.scalars.explanation_size += 1


@kernel
def explain_by_decisions(trail: Trail, last_level: int) -> None:
    trail.scalars.explanation_size = 0
    for level in range(1, last_level + 1):
        append_explanation(trail, trail.literals[trail.level_start[level]] ^ 1)
