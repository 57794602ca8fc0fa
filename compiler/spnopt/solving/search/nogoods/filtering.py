"""The bound as a propagator: it removes slots, and explains a conflict by a subset of the trail.

For fixed multipliers the bound holds under any domains. So a removed slot is left out of an
explanation if the bound still prunes with that slot restored, which one more sweep checks.
"""

import math

from spnopt._support.jit import kernel
from spnopt.circuit.sweeps import BOUND, sweep_up
from spnopt.solving.search.bound import UNDERFLOW
from spnopt.solving.search.nogoods.dual import (
    NO_TREE,
    Dual,
    compute_marginals,
    evaluate_inputs,
    set_inputs,
)
from spnopt.solving.search.nogoods.formula import Formula
from spnopt.solving.search.nogoods.trail import (
    DECISIONS,
    FALSE,
    REASON_KINDS,
    UNASSIGNED,
    Trail,
    append_explanation,
    assign_literal,
    explain_by_decisions,
)

# With this finite input, a removed slot's marginal shows what restoring it would add to the bound.
_REMOVED_OFFSET = -300.0
_REMOVED_FACTOR = math.exp(-_REMOVED_OFFSET)
_MAX_EXPONENT = 200.0  # keeps `exp` in range
_SLACK_FRACTIONS = (0.8, 0.0)  # tried in turn, since the marginals only estimate the increase


@kernel
def _restore_slots(formula: Formula, trail: Trail, dual: Dual, max_ratio: float) -> None:
    """Restore removed slots while their marginal ratios multiply to at most `max_ratio`.

    The latest come first, so that a nogood jumps far back. The others become the explanation.
    """
    trail.scalars.explanation_size = 0
    append_explanation(trail, trail.scalars.selector ^ 1)
    set_inputs(formula, trail, dual, -math.inf)
    for position in range(trail.scalars.trail_size - 1, trail.level_start[1], -1):
        false_literal = trail.literals[position] ^ 1
        if trail.level[false_literal >> 1] == 1:
            break
        s = (false_literal >> 1) + (false_literal & 1)
        if s < len(dual.inputs) and formula.slot_literal[s] == false_literal:
            ratio = max(dual.marginals[s] * _REMOVED_FACTOR, 1.0)
            if ratio <= max_ratio:
                dual.inputs[s] = dual.penalties[s]
                max_ratio /= ratio
            else:
                append_explanation(trail, false_literal)


@kernel
def explain_bound(formula: Formula, trail: Trail, dual: Dual, bound: float) -> None:
    """Fill `trail.explanation` for a `bound` that is at most the cutoff."""
    if dual.scalars.tree != NO_TREE:  # dense sweeps lack the range for `_REMOVED_OFFSET`
        explain_by_decisions(trail, trail.scalars.level)
        return
    set_inputs(formula, trail, dual, _REMOVED_OFFSET)
    evaluate_inputs(trail, dual)
    compute_marginals(trail, dual, False)
    slack = min(dual.scalars.cutoff - bound, _MAX_EXPONENT)
    for fraction in _SLACK_FRACTIONS:
        _restore_slots(formula, trail, dual, math.exp(fraction * slack))
        if evaluate_inputs(trail, dual) <= dual.scalars.cutoff:
            return
    explain_by_decisions(trail, trail.scalars.level)


@kernel
def filter_slots(formula: Formula, trail: Trail, dual: Dual) -> None:
    """Remove the slots whose bounds are at most the cutoff.

    Their reason is all the decisions: a smaller one costs more sweeps than it saves.
    """
    set_inputs(formula, trail, dual, -math.inf)
    bound = evaluate_inputs(trail, dual)
    compute_marginals(trail, dual, False)
    max_ratio = math.exp(min(dual.scalars.cutoff - bound, 0.0)) - UNDERFLOW
    reason = REASON_KINDS * trail.scalars.level + DECISIONS
    for s in range(len(dual.marginals)):
        literal = formula.slot_literal[s]
        if dual.marginals[s] <= max_ratio and trail.truth[literal] == UNASSIGNED:
            assign_literal(formula, trail, literal ^ 1, reason)


@kernel
def evaluate_mixture(formula: Formula, trail: Trail, dual: Dual) -> float:
    """Return the bound of all components without multipliers, which is exact at a solution."""
    for s in range(len(dual.inputs)):
        dual.inputs[s] = -math.inf if trail.truth[formula.slot_literal[s]] == FALSE else 0.0
    trail.scalars.work += len(dual.net.child)
    return sweep_up(dual.net, 0, len(dual.net.kind) - 1, dual.inputs, BOUND, dual.tape)
