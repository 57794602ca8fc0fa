"""What a solve returns."""

import math
from copy import deepcopy
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, NamedTuple

from spnopt._support.readonly import ReadOnly
from spnopt.circuit import Value


class Status(StrEnum):
    OPTIMAL = "optimal"  # objective_bound is within the gap of objective
    FEASIBLE = "feasible"  # a solution that is not proven optimal
    INFEASIBLE = "infeasible"  # proven to have no solution
    UNKNOWN = "unknown"  # stopped with neither a solution nor a proof


class Infeasibility(StrEnum):
    CONSTRAINTS = "constraints"  # no assignment satisfies them
    ZERO_PROBABILITY = "zero-probability"  # each one that does has probability zero


class ObjectiveValue(NamedTuple):
    value: float | None
    bound: float


@dataclass(frozen=True)
class Result(ReadOnly):
    status: Status
    assignment: dict[str, Value] | None  # over the query only
    log_probability: float | None  # of the assignment with the evidence, evaluated on the circuit
    log_bound: float  # an upper bound on every feasible assignment
    helpers: dict[str, int] = field(default_factory=dict)  # the declared helper variables
    infeasibility: Infeasibility | None = None  # also None if undetermined at the deadline
    route: tuple[str, ...] = ()  # the solvers that ran, in order
    seconds: float = 0.0
    interrupted: bool = False  # by Ctrl-C
    log_posterior: float | None = None  # ln P(assignment | evidence)
    # Set by an open model's `solve`: the user's objective, and the variables by index or id.
    custom_objective: ObjectiveValue | None = None
    solver_values: dict[int, float] = field(default_factory=dict, repr=False)

    @property
    def objective(self) -> float | None:
        """The objective's value at the solution; by default, `log_probability`."""
        custom = self.custom_objective
        return self.log_probability if custom is None else custom.value

    @property
    def objective_bound(self) -> float:
        """No feasible solution has a better objective; by default, `log_bound`."""
        return self.log_bound if self.custom_objective is None else self.custom_objective.bound

    def to_dict(self) -> dict[str, Any]:
        """Return the fields as JSON-serialisable values, with None for an infinity."""
        fields = deepcopy(vars(self)) | {"objective": self.objective}
        del fields["custom_objective"], fields["solver_values"]
        bounds = {"log_bound": self.log_bound, "objective_bound": self.objective_bound}
        return fields | {name: x if math.isfinite(x) else None for name, x in bounds.items()}
