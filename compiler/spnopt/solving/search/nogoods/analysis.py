"""Conflict analysis: resolve to the first unique implication point, learn the clause, backjump."""

from spnopt._support.jit import kernel
from spnopt.solving.search.nogoods.clauses import Clauses, watch_clause
from spnopt.solving.search.nogoods.formula import Formula
from spnopt.solving.search.nogoods.trail import (
    CLAUSE,
    NO_REASON,
    REASON_KINDS,
    ROW,
    TRUE,
    Trail,
    append_explanation,
    assign_literal,
    backtrack_trail,
    explain_by_decisions,
)

_BUMP_GROWTH, _MAX_BUMP = 1.05, 1e100  # growing the increment decays all earlier activity
NO_LITERAL = -1


@kernel
def explain_reason(
    formula: Formula, trail: Trail, clauses: Clauses, reason: int, implied: int
) -> None:
    """Fill `trail.explanation` for the literal `implied`, or for a conflict if `NO_LITERAL`."""
    index, kind = reason // REASON_KINDS, reason % REASON_KINDS
    trail.scalars.explanation_size = 0
    if kind == ROW:
        _explain_row(formula, trail, index, implied)
    elif kind == CLAUSE:
        for k in range(clauses.start[index], clauses.start[index + 1]):
            if clauses.literal[k] != implied:
                append_explanation(trail, clauses.literal[k])
    else:
        explain_by_decisions(trail, index)
    trail.scalars.work += 4 + 2 * trail.scalars.explanation_size


@kernel
def _explain_row(formula: Formula, trail: Trail, row: int, implied: int) -> None:
    """Take earlier true literals, largest coefficient first, until they exceed the capacity."""
    first, end, slack = formula.start[row], formula.start[row + 1], formula.capacity[row]
    position = trail.scalars.trail_size
    if implied != NO_LITERAL:
        position, t = trail.position[implied >> 1], first
        while formula.literal[t] != implied ^ 1:
            t += 1
        slack -= formula.coefficient[t]
    for t in range(first, end):
        if slack < 0:
            break
        literal = formula.literal[t]
        if trail.truth[literal] == TRUE and trail.position[literal >> 1] < position:
            append_explanation(trail, literal ^ 1)
            slack -= formula.coefficient[t]
    trail.scalars.work += end - first


@kernel
def learn_clause(formula: Formula, trail: Trail, clauses: Clauses) -> bool:
    """Learn from the violated clause in `trail.explanation`, and assert the result.

    Return False if the conflict needs no decision but the selector.
    """
    level = 0
    for k in range(trail.scalars.explanation_size):
        level = max(level, trail.level[trail.explanation[k] >> 1])
    if level <= 1:
        return False
    size = _resolve_conflict(formula, trail, clauses, level)
    size = _minimise_clause(formula, trail, clauses, size)
    _add_clause(formula, trail, clauses, size)
    trail.scalars.bump *= _BUMP_GROWTH
    if trail.scalars.bump > _MAX_BUMP:
        trail.scalars.bump /= _MAX_BUMP
        for boolean in range(len(trail.activity)):
            trail.activity[boolean] /= _MAX_BUMP
    return True


@kernel
def _resolve_conflict(formula: Formula, trail: Trail, clauses: Clauses, level: int) -> int:
    """Fill `trail.learned`, whose first literal is the only one at `level`; return its size."""
    scalars, is_seen = trail.scalars, trail.is_seen
    size, open_count, position = 1, 0, scalars.trail_size
    while True:
        for k in range(scalars.explanation_size):
            literal = trail.explanation[k]
            if trail.level[literal >> 1] == 1:
                literal = scalars.selector ^ 1  # the selector implies all of level 1
            boolean = literal >> 1
            if is_seen[boolean] or trail.level[boolean] == 0:
                continue
            is_seen[boolean] = True
            trail.activity[boolean] += scalars.bump
            if trail.level[boolean] == level:
                open_count += 1
            else:
                trail.learned[size] = literal
                size += 1
        position -= 1
        while not is_seen[trail.literals[position] >> 1]:
            position -= 1
        implied = trail.literals[position]
        is_seen[implied >> 1] = False
        open_count -= 1
        if open_count == 0:
            trail.learned[0] = implied ^ 1
            return size
        explain_reason(formula, trail, clauses, trail.reason[implied >> 1], implied)


@kernel
def _minimise_clause(formula: Formula, trail: Trail, clauses: Clauses, size: int) -> int:
    """Remove the literals that the others imply in one step, and return the new size."""
    learned, is_seen, kept_count = trail.learned, trail.is_seen, 1
    implied_level = 1 if is_seen[trail.scalars.selector >> 1] else 0
    for i in range(1, size):
        literal = learned[i]
        is_redundant = trail.reason[literal >> 1] != NO_REASON
        if is_redundant:
            explain_reason(formula, trail, clauses, trail.reason[literal >> 1], literal ^ 1)
            for k in range(trail.scalars.explanation_size):
                boolean = trail.explanation[k] >> 1
                if not is_seen[boolean] and trail.level[boolean] > implied_level:
                    is_redundant = False
                    break
        if not is_redundant:
            learned[i], learned[kept_count] = learned[kept_count], literal
            kept_count += 1
    for i in range(1, size):
        is_seen[learned[i] >> 1] = False
    return kept_count


@kernel
def _add_clause(formula: Formula, trail: Trail, clauses: Clauses, size: int) -> None:
    """Store `trail.learned`, backjump to the level at which it is unit, and assign its literal."""
    learned, level_count, backjump_level, reason = trail.learned, 0, 0, NO_REASON
    for i in range(1, size):
        level = trail.level[learned[i] >> 1]
        level_count += not trail.is_level_seen[level]
        trail.is_level_seen[level] = True
        if level > backjump_level:
            backjump_level, learned[1], learned[i] = level, learned[i], learned[1]
    if size > 1:
        clause = trail.scalars.clause_count
        first = clauses.start[clause]
        for i in range(size):
            clauses.literal[first + i] = learned[i]
            trail.is_level_seen[trail.level[learned[i] >> 1]] = False
        clauses.start[clause + 1], clauses.level_count[clause] = first + size, level_count
        watch_clause(clauses, clause)
        trail.scalars.clause_count, reason = clause + 1, REASON_KINDS * clause + CLAUSE
    backtrack_trail(formula, trail, backjump_level)
    assign_literal(formula, trail, learned[0], reason)
