"""Solve a task with or without an objective and limits on its probability."""

import math

from padd.arrays import Ints
from spnopt.constraints.objective import Exact
from spnopt.solving import registry
from spnopt.solving.state import BaseState, Settings
from spnopt.solving.task import Task


def solve_task(
    task: Task,
    solver: str,
    settings: Settings,
    upper_bound: Exact = math.inf,
    *,
    explain: bool = True,
    initial_point: Ints | None = None,
) -> BaseState:
    """Like `registry.solve`. `upper_bound` is in the units of the maximised objective."""
    if task.is_plain:
        return registry.solve(
            task, solver, settings, upper_bound, explain=explain, initial_point=initial_point
        )
    from spnopt.solving.extended.decomposition import solve_extended
    from spnopt.solving.extended.task import ExtendedTask

    extended = ExtendedTask.from_task(task)
    return solve_extended(extended, solver, settings, upper_bound, explain, initial_point)
