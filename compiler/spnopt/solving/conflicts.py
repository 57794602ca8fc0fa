"""Find an irreducible infeasible subset of a problem's constraints."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from spnopt._support.readonly import ReadOnly, ReadOnlyList
from spnopt.circuit import Circuit
from spnopt.constraints.objective import DEFAULT_OBJECTIVE, Objective
from spnopt.constraints.rules import Rule
from spnopt.result import Infeasibility
from spnopt.solving.dispatch import solve_task
from spnopt.solving.state import Settings
from spnopt.solving.task import Task, build_uniform_circuit

_FEASIBILITY_GAP = 500.0  # nats; wide enough that a solver stops at its first solution


class Conflict(ReadOnly, ReadOnlyList[Rule]):
    """Constraints that cannot all hold, in the order they were added; empty if none were found.

    `minimal` is False when the search was stopped: the list may then have redundant constraints,
    and an empty one proves nothing.
    """

    def __init__(
        self, rules: Iterable[Rule] = (), kind: Infeasibility | None = None, minimal: bool = True
    ) -> None:
        super().__init__(rules)
        self.kind = kind
        self.minimal = minimal

    def __reduce__(self) -> tuple[Any, ...]:
        return Conflict, (list(self), self.kind, self.minimal)

    def __str__(self) -> str:
        return "\n".join(map(str, self))


class _UndecidedError(Exception):
    """A solver stopped with neither a solution nor a proof."""


def find_conflict(task: Task, rules: Sequence[Rule], solver: str, settings: Settings) -> Conflict:
    """Bisect for one member at a time: k members among n rules take about k log(n / k) solves."""
    settings = replace(settings, gap=_FEASIBILITY_GAP)
    constraints, kind, is_minimal = task.constraints, None, True
    members: list[int] = []
    limit_origins = {row.origin for row in task.probability_rows}
    # Rows without an origin only define the objective's helpers.
    candidates = sorted({*constraints.origin.tolist(), *limit_origins} - {-1})

    def is_infeasible(circuit: Circuit, origins: list[int]) -> bool:
        subset = constraints.select_rows(np.flatnonzero(np.isin(constraints.origin, origins)))
        selected = limit_origins.intersection(origins if circuit is task.circuit else ())
        rows = tuple(row for row in task.probability_rows if row.origin in selected)
        subtask = Task(circuit, subset, Objective(weight=0) if rows else DEFAULT_OBJECTIVE, rows)
        state = solve_task(subtask, solver, settings, explain=False)
        if state.interrupted or (state.incumbent is None and not state.is_solved):
            raise _UndecidedError
        return state.incumbent is None

    try:
        circuit = build_uniform_circuit(constraints.variables)
        if is_infeasible(circuit, candidates):
            kind = Infeasibility.CONSTRAINTS
        elif is_infeasible(circuit := task.circuit, candidates):
            kind = Infeasibility.ZERO_PROBABILITY
        else:
            return Conflict()
        # Invariant: `members + candidates` is infeasible. Drop suffixes of `candidates` of doubling
        # length; when a suffix is necessary, bisect it down to one member.
        step, is_bisecting = max(len(candidates) // 2, 1), False
        while candidates:
            step = min(step, len(candidates))
            if is_infeasible(circuit, members + candidates[:-step]):
                del candidates[-step:]
                step = max(step // 2, 1) if is_bisecting else 2 * step
            elif step > 1:
                step, is_bisecting = (step + 1) // 2, True
            else:
                members.append(candidates.pop())
                is_bisecting = False
    except _UndecidedError, KeyboardInterrupt:
        members, is_minimal = members + candidates if kind else [], False
    if not limit_origins.isdisjoint(members):
        kind = Infeasibility.CONSTRAINTS
    return Conflict((rules[k] for k in sorted(members)), kind, is_minimal)
