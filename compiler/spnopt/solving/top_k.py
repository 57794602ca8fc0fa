"""The k best solutions, at about two solves each.

The assignments are partitioned into subspaces. Each solution splits its subspace, so that a
subspace contains one earlier solution, and its next best is one solve with that solution excluded.
"""

import heapq
import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from itertools import accumulate

import numpy as np

from padd.arrays import Bools, Ints
from spnopt.constraints.linear import INFINITY
from spnopt.constraints.objective import Exact, Objective
from spnopt.result import ObjectiveValue, Result, Status
from spnopt.solving.dispatch import solve_task
from spnopt.solving.search.heuristics import compute_upper_bound
from spnopt.solving.state import BaseState, Settings
from spnopt.solving.task import Task


@dataclass(order=True)
class _Subspace:
    priority: Exact  # the negated upper bound on its remaining assignments
    allowed: Bools = field(compare=False)  # per slot
    excluded_slots: Ints | None = field(default=None, compare=False)  # its earlier solution
    state: BaseState | None = field(default=None, compare=False)


def find_top_k(
    task: Task,
    solver: str,
    settings: Settings,
    k: int,
    distance: int,
    evaluate: Callable[[Result], Result],
) -> list[Result]:
    """Find up to k solutions, each at least `distance` variables away from all before it.

    If it stops early with no proof that no solution remains, the last result is `unknown`.
    """
    variables, objective = task.circuit.variables, task.objective
    upper_bound = log_ceiling = task.circuit.log_total
    if not objective.is_default:
        upper_bound, log_ceiling = math.inf, compute_upper_bound(task.circuit)
    queue = [_Subspace(-upper_bound, np.ones(variables.slot_count, bool))]
    results: list[Result] = []
    solutions = np.empty((0, len(variables)), np.int64)
    is_stopped = interrupted = False
    try:
        while queue and len(results) < k:
            subspace = queue[0]
            upper_bound = -subspace.priority
            slots = _get_valid_slots(subspace, variables.start, solutions, distance)
            if subspace.state is not None and slots is not None:
                result = subspace.state.to_result()
                if not objective.is_default:  # its `log_bound` covers only this subspace
                    result = replace(result, log_bound=max(result.log_bound, log_ceiling))
                results.append(evaluate(result))
                solutions = np.vstack([solutions, slots])
                heapq.heappop(queue)
                for part in _split_subspace(subspace, slots, variables.start):
                    heapq.heappush(queue, part)
            elif is_stopped:
                break
            else:
                subtask = _restrict_task(task, subspace.allowed, solutions, distance)
                state = solve_task(subtask, solver, settings, upper_bound, explain=False)
                interrupted = state.interrupted
                is_stopped = interrupted or settings.deadline.is_expired
                is_stopped |= state.incumbent is None and not state.is_solved
                heapq.heappop(queue)
                if state.bound > -math.inf:
                    heapq.heappush(queue, replace(subspace, priority=-state.bound, state=state))
        else:
            return results
    except KeyboardInterrupt:
        interrupted = True
    unknown = Result(Status.UNKNOWN, None, None, log_ceiling, interrupted=interrupted)
    return [*results, _replace_bound(unknown, objective, objective.to_user_value(upper_bound))]


def _replace_bound(result: Result, objective: Objective, bound: float) -> Result:
    if objective.is_default:
        return replace(result, log_bound=bound)
    return replace(result, custom_objective=ObjectiveValue(result.objective, bound))


def _get_valid_slots(
    subspace: _Subspace, start: Ints, solutions: Ints, distance: int
) -> Ints | None:
    """Return the incumbent's slots, unless there is none or it violates `distance`."""
    if subspace.state is None or subspace.state.incumbent is None:
        return None
    slots: Ints = start[:-1] + subspace.state.incumbent[: len(start) - 1]
    return slots if ((solutions != slots).sum(axis=1) >= distance).all() else None


def _split_subspace(subspace: _Subspace, slots: Ints, start: Ints) -> list[_Subspace]:
    if subspace.excluded_slots is None:
        return [_Subspace(subspace.priority, subspace.allowed, slots)]
    v = int((subspace.excluded_slots != slots).argmax())
    with_value, without_value = subspace.allowed.copy(), subspace.allowed.copy()
    with_value[start[v] : start[v + 1]] = False
    with_value[slots[v]], without_value[slots[v]] = True, False
    remainder = _Subspace(subspace.priority, without_value, subspace.excluded_slots)
    return [_Subspace(subspace.priority, with_value, slots), remainder]


def _restrict_task(task: Task, allowed: Bools, solutions: Ints, distance: int) -> Task:
    """Return the task restricted to `allowed` slots, at least `distance` from all `solutions`."""
    constraints = task.constraints
    if not allowed.all():
        constraints = constraints.add_row(np.flatnonzero(~allowed), 1, 0, 0)
    for slots in solutions[(~allowed[solutions]).sum(axis=1) < distance]:
        constraints = constraints.add_row(slots, 1, -INFINITY, len(slots) - distance)
    return replace(task, constraints=constraints)


def sort_results(results: list[Result], objective: Objective, gap: float) -> list[Result]:
    """Sort results that were found out of order, as near-ties can be.

    A result that moves down no longer excludes its neighbours from those above it, so each rank
    takes the highest bound of the ranks from there on.
    """
    sign = objective.sign
    solutions = [(sign * x.objective, x) for x in results if x.objective is not None]
    solutions.sort(key=lambda result: -result[0])
    bounds = [*accumulate((sign * x.objective_bound for _, x in reversed(solutions)), max)]
    ranked = []
    for (value, result), bound in zip(solutions, reversed(bounds), strict=True):
        status = Status.OPTIMAL if bound - value <= gap else Status.FEASIBLE
        ranked.append(_replace_bound(replace(result, status=status), objective, sign * bound))
    return ranked + results[len(ranked) :]
