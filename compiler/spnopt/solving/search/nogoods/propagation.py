"""Unit propagation: by slack counters for the rows, and by watched literals for the clauses."""

from spnopt._support.jit import kernel
from spnopt.solving.search.nogoods.clauses import END_OF_LIST, Clauses
from spnopt.solving.search.nogoods.formula import Formula
from spnopt.solving.search.nogoods.trail import (
    CLAUSE,
    FALSE,
    NO_REASON,
    REASON_KINDS,
    ROW,
    TRUE,
    UNASSIGNED,
    Trail,
    assign_literal,
)


@kernel
def propagate_literals(formula: Formula, trail: Trail, clauses: Clauses) -> int:
    """Return the violated row or clause, encoded as a reason; or `NO_REASON` at a fixed point."""
    scalars = trail.scalars
    while scalars.head < scalars.trail_size:
        literal = trail.literals[scalars.head]
        first, end = formula.occurrence_start[literal], formula.occurrence_start[literal + 1]
        scalars.work += 2 * (end - first) + 1
        for i in range(first, end):
            if not propagate_row(formula, trail, formula.occurrence_row[i]):
                return int(REASON_KINDS * formula.occurrence_row[i] + ROW)
        conflict = _propagate_watches(formula, trail, clauses, literal ^ 1)
        if conflict != NO_REASON:
            return conflict
        scalars.head += 1
    return NO_REASON


@kernel
def propagate_row(formula: Formula, trail: Trail, row: int) -> bool:
    """Falsify the literals whose coefficients exceed the slack; return False if it is negative."""
    slack = trail.slack[row]
    if slack < 0:
        return False
    t, end = formula.start[row], formula.start[row + 1]
    while t < end and formula.coefficient[t] > slack:
        if trail.truth[formula.literal[t]] == UNASSIGNED:
            assign_literal(formula, trail, formula.literal[t] ^ 1, REASON_KINDS * row + ROW)
        t += 1
    trail.scalars.work += t - formula.start[row]
    return True


@kernel
def _propagate_watches(formula: Formula, trail: Trail, clauses: Clauses, false_literal: int) -> int:
    truth, literals, next_watch = trail.truth, clauses.literal, clauses.next_watch
    previous, following, work = END_OF_LIST, clauses.first_watch[false_literal], 0
    conflict = NO_REASON
    while following != END_OF_LIST and conflict == NO_REASON:
        watch, following = following, next_watch[following]
        work += 1
        if truth[clauses.blocker[watch]] == TRUE:
            previous = watch
            continue
        first, end = clauses.start[watch >> 1], clauses.start[(watch >> 1) + 1]
        other = clauses.blocker[watch] = literals[first + 1 - (watch & 1)]
        if truth[other] == TRUE:
            previous = watch
            continue
        k = first + 2
        while k < end and truth[literals[k]] == FALSE:
            k += 1
        work += 2 + (k - first) // 2
        if k < end:
            replacement = literals[k]
            literals[first + (watch & 1)], literals[k] = replacement, false_literal
            if previous == END_OF_LIST:
                clauses.first_watch[false_literal] = following
            else:
                next_watch[previous] = following
            next_watch[watch] = clauses.first_watch[replacement]
            clauses.first_watch[replacement] = watch
            continue
        previous, reason = watch, REASON_KINDS * (watch >> 1) + CLAUSE
        if truth[other] == FALSE:
            conflict = reason
        else:
            assign_literal(formula, trail, other, reason)
    trail.scalars.work += work
    return conflict
