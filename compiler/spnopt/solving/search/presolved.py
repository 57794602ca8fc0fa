"""A presolved task, with the rows' Lagrangian multipliers folded into its circuit.

With a slack s such that `a.x + s = b`, the factor `exp(m (b - a.x - s))` is 1 at every feasible
point. It splits over the leaves, and brings the best feasible value close to the circuit's bound.
"""

from dataclasses import dataclass

import numpy as np

from padd.arrays import Floats, Ints, compute_segment_ids
from spnopt.circuit import LEAF, Circuit, CircuitArrays, Variable, Variables
from spnopt.constraints.linear import LinearConstraints
from spnopt.solving.search.encoding import BinaryExpansion, Encoding, multiply_by_bits
from spnopt.solving.search.relaxation import Region
from spnopt.solving.search.subproblem import Subproblem
from spnopt.solving.task import Task

_MAX_SLACK = 1 << 40  # a row with a wider range gets no multiplier, which limits its slack's bits


@dataclass(frozen=True, eq=False)
class PresolvedTask:
    """The original optimum is at most `logaddexp(max(optimum, incumbent + gap/2), log_dropped)`."""

    task: Task
    log_dropped: float
    _encoding: Encoding
    _problem: Subproblem
    _slacks: BinaryExpansion  # one integer for each row

    @classmethod
    def from_region(cls, encoding: Encoding, region: Region) -> PresolvedTask:
        problem, rows = region.relaxation.problem, region.relaxation.problem.rows
        spans = (rows.upper - rows.lower).clip(0)
        multipliers = region.multipliers * (spans < _MAX_SLACK)
        slacks = BinaryExpansion((spans * multipliers.any(axis=0)).tolist())
        bit_row = compute_segment_ids(slacks.start)
        sizes = [*np.diff(problem.start).tolist(), *[2] * len(bit_row)]
        variables = Variables(Variable(f"v{v}", tuple(range(k))) for v, k in enumerate(sizes))
        penalties = np.zeros((len(multipliers), 2 * len(bit_row)))
        penalties[:, 1::2] = -multipliers[:, bit_row] * slacks.weight
        net = multiply_by_bits(_apply_penalties(region, multipliers), problem.slot_count, penalties)
        circuit = Circuit(variables, net, np.arange(net.nodes), problem.log_scale).simplified

        row = np.append(rows.term_row, bit_row)
        column = np.append(rows.slot, problem.slot_count + 1 + 2 * np.arange(len(bit_row)))
        value = np.append(rows.coefficient, slacks.weight)
        lower, upper = np.where(np.diff(slacks.start) > 0, rows.upper, rows.lower), rows.upper
        fields = {"variables": variables, "helpers": (), "origin": np.full(len(lower), -1)}
        constraints = LinearConstraints.from_triplets(row, column, value, lower, upper, **fields)
        return cls(Task(circuit, constraints), problem.log_dropped, encoding, problem, slacks)

    def lift_point(self, point: Ints) -> Ints:
        """Map a point of this task to the original task."""
        slots = self._problem.start[:-1] + point[: self._problem.variable_count]
        return self._encoding.to_point(self._problem.to_base_slots(slots))

    def project_point(self, point: Ints) -> Ints | None:
        """Map a point of the original task to this task; return None if presolve removed it."""
        problem, task, slots = self._problem, self.task, self._encoding.to_slots(point)
        is_set = np.isin(problem.base_slot, slots)
        if is_set.sum() < problem.variable_count or not np.isin(problem.fixed_slots, slots).all():
            return None
        slacks = problem.rows.upper - problem.rows.to_sparse().compute_activities(is_set)
        point = np.append(np.flatnonzero(is_set) - problem.start[:-1], self._slacks.to_bits(slacks))
        is_feasible = task.constraints.is_satisfied(point)
        return point if is_feasible and task.evaluate(point) > -np.inf else None


def _apply_penalties(region: Region, multipliers: Floats) -> CircuitArrays:
    """Return the region's mixture, with each component multiplied by `exp(m (b - a.x))`."""
    net, rows = region.relaxation.mixture, region.relaxation.problem.rows
    inputs = np.tile(np.where(region.is_allowed, 0.0, -np.inf), (len(multipliers), 1))
    np.subtract.at(inputs.T, rows.slot, (multipliers[:, rows.term_row] * rows.coefficient).T)
    parent, root_start = compute_segment_ids(net.start), net.start[-2]
    edges, log_weight = np.flatnonzero(net.kind[parent] == LEAF), net.log_weight.copy()
    component = net.child[root_start:].searchsorted(parent[edges])
    log_weight[edges] += inputs[component, net.child[edges]]
    log_weight[root_start:] += multipliers @ rows.upper
    return CircuitArrays.from_arrays(net.kind, net.start, net.child, log_weight)
