"""A task with an objective, probability rows, and what a user added to its exported model."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, NamedTuple

from spnopt.constraints.objective import Exact, Objective, ProbabilityRow
from spnopt.solving.task import Task


def to_exact(number: float) -> Exact:
    """Return the shortest decimal that rounds to `number`."""
    if math.isinf(number):
        return number
    return int(number) if number.is_integer() else Fraction(repr(number))


class SatResidual(NamedTuple):
    """CP-SAT constraints in text format, over the task's columns. Intervals index this list."""

    constraints: list[str]
    has_trusted_magnitudes: bool
    columns: frozenset[int] = frozenset()  # those that may also occur in the search's rows


class MipRow(NamedTuple):
    """A MathOpt constraint, or an objective, over variable ids."""

    label: str
    terms: dict[int, float]
    lower: float
    upper: float
    products: Sequence[tuple[int, int, float]] = ()
    indicator: tuple[int, bool] | None = None  # a variable, and its value that enforces the row


class MipResidual(NamedTuple):
    """A MathOpt model that needs SCIP."""

    proto: Any
    rows: list[MipRow]  # all but the circuit's
    objective: MipRow  # the part to maximise that `Objective.terms` lacks
    internal_rows: Sequence[int]  # the ids of the rows that a completion omits
    root: int  # the id of the circuit's objective column


@dataclass(frozen=True, eq=False)
class ExtendedTask:
    """`relaxation` has the constraints that the search takes, and a helper for each variable."""

    relaxation: Task
    objective: Objective
    probability_rows: Sequence[ProbabilityRow]
    residual: SatResidual | MipResidual | None
    variable_ids: list[int]  # in the user's model, by column; reified helpers follow without one
    names: dict[str, int]  # the column of each named variable

    @classmethod
    def from_task(cls, task: Task) -> ExtendedTask:
        helpers = enumerate(task.constraints.helpers, task.constraints.variables.slot_count)
        names = {helper.name: column for column, helper in helpers if helper.name is not None}
        relaxation = Task(task.circuit, task.constraints)
        return cls(relaxation, task.objective, task.probability_rows, None, [], names)
