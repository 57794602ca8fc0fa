"""Depth-first branch and bound, up to a work limit."""

import math

from spnopt._support.jit import kernel
from spnopt.solving.search.bound import THOROUGH_STEPS, bound_node
from spnopt.solving.search.domains import (
    NOT_REMOVED,
    Domains,
    assign_slot,
    can_be_violated,
    propagate_rows,
    remove_slot,
    restore_domains,
    update_activities,
)
from spnopt.solving.search.rounding import evaluate_leaf, round_node
from spnopt.solving.search.rows import GroupedRows
from spnopt.solving.search.state import VisitState

# The modes of `explore_tree`.
TIGHTEN = 0  # bound only the root, with `THOROUGH_STEPS` subgradient steps
DIVE = 1  # stop at the first closed node
EXHAUSTIVE = 2

_ROOT_STEPS, _NODE_STEPS = 15, 8  # subgradient steps; a child starts from its parent's multipliers
_REPEAT_FRACTION = 0.3  # a node is bounded again if filtering removed a larger part of its values
# The rows only break ties between branching scores: the weight is small, and the offsets rank a
# variable in a violable row above one in none, even if its two best values are tied.
_ROW_WEIGHT, _RATIO_OFFSET, _ROW_OFFSET = 1e-4, 1.001, 10
_FRACTION_WEIGHT = 3
_CLOSED = -math.inf


@kernel
def explore_tree(rows: GroupedRows, domains: Domains, state: VisitState, mode: int) -> float:
    """Return -inf if no node is open; else the bound of the open node at `state.scalars.depth`.

    The second branch of each of its ancestors is open too.
    """
    scalars, second_bound = state.scalars, state.second_bound
    restore_domains(rows, domains, 0)
    depth, max_steps = 0, THOROUGH_STEPS if mode == TIGHTEN else _ROOT_STEPS
    while True:
        scalars.depth = depth
        bound = _tighten_node(rows, domains, state, depth, max_steps)
        scalars.node_count, max_steps = scalars.node_count + 1, _NODE_STEPS
        if bound > _CLOSED:
            is_over_limit = scalars.work > scalars.work_limit and depth > 0
            if mode == TIGHTEN or is_over_limit or depth + 1 == len(state.bounds):
                return bound
            _choose_branch(rows, domains, state, depth, bound)
            for k in range(state.bounds.shape[1]):
                state.bounds[depth + 1, k] = state.bounds[depth, k]
                for r in range(len(rows.lower)):
                    state.multipliers[depth + 1, k, r] = state.multipliers[depth, k, r]
            variable, slot = state.branch_variable[depth], state.branch_slot[depth]
            depth += 1
            assign_slot(rows, domains, variable, slot, depth)
            continue
        depth -= 1
        while depth >= 0 and second_bound[depth] <= scalars.cutoff:
            scalars.pruned_bound = max(scalars.pruned_bound, second_bound[depth])
            depth -= 1
        if depth < 0 or mode == DIVE:
            return _CLOSED
        # Not `remove_slot`, which ignores a slot that the first branch's own filtering removed.
        domains.removed_at[state.branch_slot[depth]] = depth
        restore_domains(rows, domains, depth + 1)
        scalars.work += len(rows.slot) + len(state.inputs)
        if scalars.work > scalars.work_limit:
            scalars.depth = depth
            return float(second_bound[depth])


@kernel
def _tighten_node(
    rows: GroupedRows, domains: Domains, state: VisitState, depth: int, max_steps: int
) -> float:
    """Alternate propagation, bounding and filtering; return the bound, or -inf if closed."""
    scalars, bound, choice_count = state.scalars, math.inf, 0
    while True:
        is_first_pass = bound == math.inf
        if not propagate_rows(rows, domains, depth):
            return _CLOSED
        previous_count, choice_count = choice_count, 0
        for size in domains.size:
            choice_count += size - 1
        if choice_count == 0:
            evaluate_leaf(domains, state)
            return _CLOSED
        if not is_first_pass and previous_count - choice_count <= _REPEAT_FRACTION * previous_count:
            return bound
        bound = bound_node(rows, domains, state, depth, max_steps)
        if is_first_pass:
            round_node(rows, domains, state, depth, bound)
        if bound <= scalars.cutoff:
            scalars.pruned_bound = max(scalars.pruned_bound, bound)
            return _CLOSED
        if not _prune_values_by_bound(rows, domains, state, depth, bound):
            return _CLOSED


@kernel
def _prune_values_by_bound(
    rows: GroupedRows, domains: Domains, state: VisitState, depth: int, bound: float
) -> bool:
    """Remove the values whose bounds are at most the cutoff; return False if a domain is empty."""
    scalars, ratio = state.scalars, state.bound_ratio
    cutoff_ratio, pruned_ratio, is_consistent = math.exp(scalars.cutoff - bound), 0.0, True
    for v in range(len(domains.size)):
        size = domains.size[v]
        for s in range(domains.start[v], domains.start[v + 1]):
            if ratio[s] <= cutoff_ratio and domains.removed_at[s] == NOT_REMOVED:
                remove_slot(domains, v, s, depth)
                pruned_ratio = max(pruned_ratio, ratio[s])
        if domains.size[v] == 0:
            is_consistent = False
        elif domains.size[v] < size:
            update_activities(rows, domains, v)
    if pruned_ratio > 0:
        scalars.pruned_bound = max(scalars.pruned_bound, bound + math.log(pruned_ratio))
    return is_consistent


@kernel
def _choose_branch(
    rows: GroupedRows, domains: Domains, state: VisitState, depth: int, bound: float
) -> None:
    """Choose the variable whose best value, and then whose second best, lowers the bound most.

    If the components all have the same argmax, the rows decide. Then the most certain variable is
    first, so that uncertain ones are enumerated deep in the tree, where few branches are open.
    """
    best_score, ratio = -math.inf, state.bound_ratio
    for v in range(len(domains.size)):
        if domains.size[v] == 1:
            continue
        slot, first, second = -1, 0.0, 0.0
        for s in range(domains.start[v], domains.start[v + 1]):
            if domains.removed_at[s] == NOT_REMOVED:
                if ratio[s] > first:
                    slot, first, second = s, ratio[s], first
                else:
                    second = max(second, ratio[s])
        row_score = 0.0  # sums v's range in each violable row, relative to the row's widest
        for i in range(rows.variable_start[v], rows.variable_start[v + 1]):
            g = rows.variable_groups[i]
            if can_be_violated(rows, domains, rows.row[g]):
                span = domains.group_max[g] - domains.group_min[g]
                row_score += span / max(rows.max_span[rows.row[g]], 1)
        score = (1 - first) * (4 - 3 * second)  # `second` scales the score by 1 to 4
        mean = state.mean_marginals[slot]  # fractional where the multipliers leave a duality gap
        score += _FRACTION_WEIGHT * mean * (1 - mean)
        if row_score:
            score += _ROW_WEIGHT * (_RATIO_OFFSET - second / first) * (_ROW_OFFSET + row_score)
        if score > best_score:
            best_score, state.branch_variable[depth], state.branch_slot[depth] = score, v, slot
            state.second_bound[depth] = bound + math.log(second)
