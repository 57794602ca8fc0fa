"""The conflict-driven loop: propagate, bound, and then either learn from a conflict or decide."""

from padd.arrays import Ints
from spnopt._support.jit import kernel
from spnopt.solving.search.nogoods.analysis import NO_LITERAL, explain_reason, learn_clause
from spnopt.solving.search.nogoods.clauses import Clauses
from spnopt.solving.search.nogoods.decisions import choose_by_activity, choose_by_bound
from spnopt.solving.search.nogoods.dual import Dual, tune_bound
from spnopt.solving.search.nogoods.filtering import evaluate_mixture, explain_bound, filter_slots
from spnopt.solving.search.nogoods.formula import Formula
from spnopt.solving.search.nogoods.propagation import propagate_literals, propagate_row
from spnopt.solving.search.nogoods.trail import (
    FALSE,
    NO_REASON,
    TRUE,
    UNASSIGNED,
    Trail,
    append_explanation,
    assign_literal,
    backtrack_trail,
    decide_literal,
    explain_by_decisions,
)

PAUSED, EXHAUSTED, CLAUSES_FULL = 0, 1, 2  # the results of `run_search`
_NO_CONFLICT, _ROW_CONFLICT, _BOUND_CONFLICT, _MIXTURE_CONFLICT = 0, 1, 2, 3
_RESTART_UNIT = 100  # conflicts, times the Luby sequence
_ROOT_STEPS, _NODE_STEPS = 30, 6  # of the volume algorithm


@kernel
def run_search(
    formula: Formula, trail: Trail, clauses: Clauses, dual: Dual, cube: Ints, work_limit: int
) -> int:
    """Search the assignments that satisfy `cube`, until a new incumbent or `work_limit`.

    On the whole mixture it works like a SAT solver, with activity, restarts and few bounds.
    """
    scalars, is_mixture = trail.scalars, bool(dual.scalars.root == len(dual.net.kind) - 1)
    while scalars.work < work_limit and not dual.scalars.is_improved:
        literal_count = clauses.start[scalars.clause_count] + len(trail.learned)
        if scalars.clause_count >= scalars.clause_limit or literal_count > len(clauses.literal):
            return CLAUSES_FULL
        if scalars.level == 0 and not _assume_cube(formula, trail, cube):
            return EXHAUSTED
        conflict = _run_step(formula, trail, clauses, dual, is_mixture)
        if conflict == _NO_CONFLICT:
            continue
        scalars.last_conflict, scalars.is_bounded = conflict, 0
        scalars.conflict_count += 1
        if not learn_clause(formula, trail, clauses):
            return EXHAUSTED
        if is_mixture and scalars.conflict_count >= scalars.restart_conflict:
            _restart_search(formula, trail)
        dual.scalars.tuned_level = min(dual.scalars.tuned_level, scalars.level)
    return PAUSED


@kernel
def _run_step(
    formula: Formula, trail: Trail, clauses: Clauses, dual: Dual, is_mixture: bool
) -> int:
    """Propagate, and then bound or decide. Return the kind of conflict in `trail.explanation`."""
    scalars, violated = trail.scalars, propagate_literals(formula, trail, clauses)
    if violated != NO_REASON:
        explain_reason(formula, trail, clauses, violated, NO_LITERAL)
        return _ROW_CONFLICT
    # Sweeps of the mixture are slow, so they are skipped from a row's conflict to a solution.
    is_skipped = is_mixture and scalars.last_conflict == _ROW_CONFLICT
    if not (scalars.is_bounded or is_skipped):
        return _bound_node(formula, trail, dual, is_mixture)
    if is_mixture:
        literal = choose_by_activity(formula, trail)
    else:
        literal = choose_by_bound(formula, trail, dual)
    if literal == NO_LITERAL and is_skipped:
        scalars.last_conflict = _NO_CONFLICT
    elif literal == NO_LITERAL:
        _evaluate_solution(formula, trail, dual)
        return _MIXTURE_CONFLICT
    else:
        if scalars.level == 1:
            scalars.root_decision = literal
        scalars.is_bounded = 0
        decide_literal(formula, trail, literal)
    return _NO_CONFLICT


@kernel
def _bound_node(formula: Formula, trail: Trail, dual: Dual, is_mixture: bool) -> int:
    scalars = trail.scalars
    scalars.node_count, scalars.is_bounded = scalars.node_count + 1, 1
    max_steps = 1 if is_mixture else _ROOT_STEPS if scalars.level == 1 else _NODE_STEPS
    bound = tune_bound(formula, trail, dual, max_steps)
    if bound <= dual.scalars.cutoff:
        explain_bound(formula, trail, dual, bound)
        scalars.bound_conflict_count += 1
        return _BOUND_CONFLICT
    filter_slots(formula, trail, dual)
    # Near a solution there may be many more that pass the cutoff but not the target.
    if scalars.last_conflict == _MIXTURE_CONFLICT and not is_mixture:
        if evaluate_mixture(formula, trail, dual) <= dual.scalars.target:
            explain_by_decisions(trail, scalars.level)
            return _MIXTURE_CONFLICT
        scalars.last_conflict = _NO_CONFLICT
    return _NO_CONFLICT


@kernel
def _assume_cube(formula: Formula, trail: Trail, cube: Ints) -> bool:
    """Open level 1; return False if level 0 contradicts it."""
    trail.scalars.is_bounded = trail.scalars.head = 0
    decide_literal(formula, trail, trail.scalars.selector)
    for literal in cube:
        if trail.truth[literal] == FALSE:
            return False
        if trail.truth[literal] == UNASSIGNED:
            assign_literal(formula, trail, literal, NO_REASON)
    # A row can propagate before any of its literals is assigned.
    for row in range(len(formula.capacity)):  # noqa: SIM110  (numba cannot compile `all`)
        if not propagate_row(formula, trail, row):
            return False
    return True


@kernel
def _evaluate_solution(formula: Formula, trail: Trail, dual: Dual) -> None:
    """Record an improvement, and exclude these query values, whatever the helpers are."""
    trail.scalars.explanation_size = 0
    append_explanation(trail, trail.scalars.selector ^ 1)
    for s in range(dual.scalars.query_slot_count):
        if trail.truth[formula.slot_literal[s]] == TRUE:
            append_explanation(trail, formula.slot_literal[s] ^ 1)
    trail.scalars.solution_count += 1
    value = evaluate_mixture(formula, trail, dual)
    if value > dual.scalars.incumbent_value:
        dual.scalars.incumbent_value = value
        dual.scalars.is_improved = 1  # `dual.inputs` holds the solution


@kernel
def _restart_search(formula: Formula, trail: Trail) -> None:
    scalars = trail.scalars
    scalars.restart_count += 1
    index, span = scalars.restart_count, 1
    while index != span:  # Luby's term is `(span + 1) / 2` at index `span = 2^k - 1`
        if index > span:
            span = 2 * span + 1
        else:
            index, span = index - span // 2, 1
    scalars.restart_conflict = scalars.conflict_count + _RESTART_UNIT * (span + 1) // 2
    backtrack_trail(formula, trail, 1)
