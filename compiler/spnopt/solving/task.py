"""A problem in the solvers' representation."""

from dataclasses import dataclass

import numpy as np

from padd.arrays import Ints
from spnopt.circuit import LEAF, PRODUCT, Circuit, CircuitArrays, Variables
from spnopt.constraints.linear import LinearConstraints
from spnopt.constraints.objective import DEFAULT_OBJECTIVE, Objective, ProbabilityRow


@dataclass(frozen=True, eq=False)
class Task:
    """Maximise a conditioned circuit, whose variables are the query, subject to `constraints`.

    The solvers take only plain tasks. `dispatch.solve_task` reduces the others to them.
    """

    circuit: Circuit
    constraints: LinearConstraints
    objective: Objective = DEFAULT_OBJECTIVE
    probability_rows: tuple[ProbabilityRow, ...] = ()

    @classmethod
    def from_constraints(cls, constraints: LinearConstraints) -> Task:
        """Return the task in which every feasible point is optimal."""
        return cls(build_uniform_circuit(constraints.variables), constraints)

    @property
    def is_plain(self) -> bool:
        return self.objective.is_default and not self.probability_rows

    def evaluate(self, point: Ints) -> float:
        return self.circuit.evaluate_at(point[: len(self.circuit.variables)])


def build_uniform_circuit(variables: Variables) -> Circuit:
    """Return the circuit that is 1 everywhere."""
    count, slots = len(variables), variables.slot_count
    net = CircuitArrays.from_arrays(
        [LEAF] * count + [PRODUCT],
        np.append(variables.start, slots + count),
        np.append(np.arange(slots), np.arange(count)),
        np.zeros(slots + count),
    )
    return Circuit(variables, net, np.arange(count + 1)).simplified
