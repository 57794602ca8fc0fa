"""Fold an objective's linear terms into the circuit's leaves, so that the search maximises it."""

import math
from dataclasses import dataclass, replace
from fractions import Fraction

import numpy as np

from padd.arrays import Ints
from spnopt.circuit import SUM, Circuit, Variable, Variables
from spnopt.constraints.builder import ConstraintBuilder
from spnopt.constraints.formulas import make_or, negate
from spnopt.constraints.linear import Helper, LinearConstraints
from spnopt.constraints.lowering import Lowering
from spnopt.constraints.objective import Exact, Objective
from spnopt.constraints.sparse import SparseRowsBuilder
from spnopt.solving.search.encoding import BinaryExpansion, multiply_by_bits
from spnopt.solving.task import Task

_MAX_REWARD = 1e6  # nats in total; the rounding of larger log-weights would approach the gap


@dataclass(frozen=True, eq=False)
class FoldedTask:
    """For a positive `weight`, the objective is at most `weight * log-value + offset`."""

    task: Task
    weight: Exact
    offset: Exact
    is_exact: bool  # whether every optimum of `task` maximises the objective
    has_rewards: bool  # otherwise the log-value is the log-probability
    median_reward: float  # of the folded coefficients, in absolute nats
    _bits: range  # the variables that expand the rewarded helpers
    _rewarded_helpers: Ints

    def project_point(self, point: Ints) -> Ints:
        """Invert `lift_point`."""
        helpers = [self.task.constraints.helpers[k] for k in self._rewarded_helpers]
        lower = np.array([helper.lower for helper in helpers], np.int64)
        numbers = point[self._bits.start + self._rewarded_helpers] - lower
        return np.insert(point, self._bits.start, _expand_helpers(helpers).to_bits(numbers))

    def lift_point(self, point: Ints) -> Ints:
        size = len(self.task.circuit.variables) + len(self.task.constraints.helpers)
        return np.delete(point[:size], self._bits)

    def exclude_values(self, no_goods: list[dict[int, int]]) -> Task:
        """Return the task without these combinations of values, by the unfolded task's columns."""
        constraints, shift = self.task.constraints, 2 * len(self._bits)
        builder, rows = ConstraintBuilder(constraints.variables), SparseRowsBuilder()
        for helper in constraints.helpers:
            builder.add_helper(helper)
        for no_good in no_goods:
            values = {c + shift * (c + shift >= builder.slot_count): x for c, x in no_good.items()}
            if not _try_tighten_bounds(builder, values):
                differences = (negate(builder.make_range({c: 1}, x, x)) for c, x in values.items())
                Lowering(builder).add_formula(make_or(*differences))
        added = builder.build()
        rows.add_rows(constraints)
        rows.add_rows(added)
        origin = np.append(constraints.origin, added.origin)
        fields = {"variables": added.variables, "helpers": added.helpers, "origin": origin}
        fields |= {"automata": constraints.automata, "carries": constraints.carries}
        return Task(self.task.circuit, rows.build(LinearConstraints, np.int64, **fields))

    def to_objective_bound(self, log_bound: float) -> Exact:
        if log_bound == -math.inf:
            return log_bound
        return math.inf if self.weight < 0 else self.weight * Fraction(log_bound) + self.offset

    def to_log_value(self, objective: Exact) -> float:
        """Invert `to_objective_bound`, for a positive `weight`."""
        is_finite = abs(objective) < math.inf
        return float((objective - self.offset) / self.weight if is_finite else objective)


def fold_objective(task: Task, objective: Objective) -> FoldedTask:
    """Fold the terms that fit, and replace each of the others by its maximum."""
    circuit, constraints, weight = task.circuit, task.constraints, objective.weight
    slot_count, offset = circuit.variables.slot_count, objective.offset
    columns = np.fromiter(objective.terms, np.int64)
    lower, upper = constraints.compute_column_bounds()[columns].T
    with np.errstate(over="ignore"):
        rewards = objective.float_coefficients / float(weight if weight > 0 else 1)
        spans = np.abs(rewards) * np.maximum(upper - lower, 1)
        order, is_folded = spans.argsort(), np.zeros(len(columns), bool)
        is_folded[order] = (weight > 0) & (spans[order].cumsum() <= _MAX_REWARD)
    for k in np.flatnonzero(~is_folded | (lower != 0)).tolist():
        a, low = objective.terms[int(columns[k])], int(lower[k])
        offset += a * low if is_folded[k] or a < 0 else a * int(upper[k])
    columns, rewards = columns[is_folded], rewards[is_folded]
    constraints = _fix_unused_helpers(constraints, columns)
    if len(columns):
        inputs, is_slot = np.zeros(slot_count), columns < slot_count
        inputs[columns[is_slot]] = rewards[is_slot]
        if not is_slot.all():
            helper_rewards = dict(zip(columns[~is_slot].tolist(), rewards[~is_slot], strict=True))
            circuit, constraints, bit_inputs = _add_bits(circuit, constraints, helper_rewards)
            inputs = np.append(inputs, bit_inputs)
        circuit = circuit.fold_inputs(inputs, np.ones(len(circuit.variables), bool))
    return FoldedTask(
        task=Task(circuit, constraints),
        weight=weight,
        offset=offset + (objective.residual_bound or 0),
        is_exact=weight >= 0 and bool(is_folded.all()),
        has_rewards=len(columns) > 0,
        median_reward=float(np.sort(np.abs(rewards))[len(rewards) // 2]) if len(rewards) else 0.0,
        _bits=range(len(task.circuit.variables), len(circuit.variables)),
        _rewarded_helpers=columns[columns >= slot_count] - slot_count,
    )


def _try_tighten_bounds(builder: ConstraintBuilder, no_good: dict[int, int]) -> bool:
    """Exclude an end of one helper's domain, which relaxes far better than a disjunction."""
    if len(no_good) != 1 or (index := min(no_good) - builder.slot_count) < 0:
        return False
    (name, lower, upper), value = builder.helpers[index], min(no_good.values())
    if lower == upper or value not in (lower, upper):
        return False
    builder.helpers[index] = Helper(name, lower + (value == lower), upper - (value == upper))
    return True


def _fix_unused_helpers(constraints: LinearConstraints, rewarded: Ints) -> LinearConstraints:
    if not constraints.helpers:
        return constraints
    used_columns = {*constraints.column.tolist(), *rewarded.tolist()}
    helpers = tuple(
        helper if column in used_columns else helper._replace(upper=helper.lower)
        for column, helper in enumerate(constraints.helpers, constraints.variables.slot_count)
    )
    return replace(constraints, helpers=helpers)


def _expand_helpers(helpers: list[Helper]) -> BinaryExpansion:
    return BinaryExpansion([helper.upper - helper.lower for helper in helpers])


def _add_bits(
    circuit: Circuit, constraints: LinearConstraints, rewards: dict[int, float]
) -> tuple[Circuit, LinearConstraints, list[float]]:
    """Give each rewarded helper binary circuit variables. Return their slots' rewards too."""
    slot_count = circuit.variables.slot_count
    helpers = [constraints.helpers[column - slot_count] for column in rewards]
    bits = _expand_helpers(helpers)
    shift = 2 * len(bits.weight)
    if not shift:
        return circuit, constraints, []
    domains = [x.values for x in circuit.variables] + [(0, 1)] * len(bits.weight)
    variables = Variables(Variable(f"v{v}", values) for v, values in enumerate(domains))
    mixture = circuit.net.add_root(SUM, [circuit.net.nodes - 1])
    net = multiply_by_bits(mixture, slot_count, np.zeros((1, shift)))

    rows, inputs = SparseRowsBuilder(), [0.0] * shift
    shifted_columns = constraints.column + shift * (constraints.column >= slot_count)
    rows.add_rows(replace(constraints, column=shifted_columns))
    for k, (column, reward) in enumerate(rewards.items()):
        weights = bits.weight[bits.start[k] : bits.start[k + 1]].tolist()
        ones = range(2 * bits.start[k] + 1, 2 * bits.start[k + 1], 2)
        for one, bit_weight in zip(ones, weights, strict=True):
            inputs[one] = float(reward * bit_weight)
        columns, lower = [*(slot_count + one for one in ones), column + shift], helpers[k].lower
        rows.add_row(columns, [*(-w for w in weights), 1], lower, lower)
    origin = np.append(constraints.origin, [-1] * len(rewards))
    fields = {"variables": variables, "helpers": constraints.helpers, "origin": origin}
    fields |= {"automata": constraints.automata, "carries": constraints.carries}
    expanded = Circuit(variables, net, np.arange(net.nodes), circuit.log_scale)
    return expanded, rows.build(LinearConstraints, np.int64, **fields), inputs
