"""The log-space lowering: products become sums, and a latent a tree of binary log-sum-exps.

Its size is linear in the shared form's, and its range is unlimited.
"""

import math
from collections import deque
from dataclasses import dataclass
from functools import reduce
from itertools import chain, pairwise
from operator import add
from typing import NamedTuple

from padd.arrays import Ints
from padd.family_components import Branch
from spnopt._support.readonly import ReadOnly
from spnopt.circuit import Variables
from spnopt.circuit.simplify import log_add
from spnopt.passes.diagrams import Diagrams

ZERO_MARGIN = 20.0  # nats that separate the finite substitute for ln 0 from `log_floor`
NO_COMPONENT = -1


class LinearStep(NamedTuple):
    """A weighted sum of indicators, plus the values of earlier steps."""

    slots: tuple[int, ...]
    weights: tuple[float, ...]
    operands: tuple[int, ...]


class LogSumExp(NamedTuple):
    """`ln(exp(left + left_weight) + exp(right + right_weight))`, of two earlier steps."""

    left: int
    left_weight: float
    right: int
    right_weight: float


@dataclass(frozen=True, eq=False)
class LogProgram(ReadOnly):
    """Step i lies in `[lower_bounds[i], 0]`; the circuit's log-value is `log_scale` plus the last.

    That holds wherever the log-value is at least `log_floor`. Elsewhere, including at zeros, the
    program is finite, at least the circuit, and at most `log_floor`. At a zero it is lower by
    `ZERO_MARGIN + 2 * error_term_count` nats, which exceeds any approximation error.
    """

    variables: Variables
    steps: list[LinearStep | LogSumExp]
    lower_bounds: list[float]
    components: list[int]  # per step, the first latent that reads it, or NO_COMPONENT
    log_scale: float
    log_floor: float
    error_term_count: int  # the maximum number of log-sum-exps whose errors accumulate

    @property
    def log_sum_exp_count(self) -> int:
        return sum(isinstance(step, LogSumExp) for step in self.steps)

    def compute_differences(self, positions: Ints) -> dict[int, float]:
        """Return each log-sum-exp's left operand minus its right at an assignment, by step."""
        active = set((self.variables.start[:-1] + positions[: len(self.variables)]).tolist())
        values: list[float] = []
        differences = {}
        for index, step in enumerate(self.steps):
            if isinstance(step, LinearStep):
                weights = (w for s, w in zip(step.slots, step.weights, strict=True) if s in active)
                values.append(sum(weights) + sum(values[operand] for operand in step.operands))
            else:
                left = values[step.left] + step.left_weight
                right = values[step.right] + step.right_weight
                values.append(log_add(left, right))
                differences[index] = left - right
        return differences


def to_log_program(diagrams: Diagrams, log_floor: float = -math.inf) -> LogProgram:
    """Lower a nonzero circuit. With the default `log_floor`, every nonzero value is exact."""
    terms = list(zip(diagrams.factor.tolist(), diagrams.log_weight.tolist(), strict=True))
    components = [terms[first:end] for first, end in pairwise(diagrams.start.tolist())]
    bounds = _compute_bounds(diagrams, components)
    root_upper, root_lower, error_term_count = _add_bounds(bounds, diagrams.roots)
    log_scale = diagrams.log_scale + root_upper
    log_floor = min(max(log_floor, diagrams.log_scale + root_lower), log_scale)
    log_zero = log_floor - log_scale - 2 * (ZERO_MARGIN + error_term_count)
    builder = _LogProgramBuilder(diagrams.variables, log_zero)
    for leaf in bounds.keys() - diagrams.branches.keys():
        builder.add_leaf(leaf, {slot: w - bounds[leaf].upper for slot, w in components[leaf]})
    for latent, branches in diagrams.branches.items():
        pairs = zip(branches, components[latent], strict=True)
        builder.add_latent(latent, [(b, w + _add_bounds(bounds, b).upper) for b, (_, w) in pairs])
    builder.add_branch(diagrams.roots, NO_COMPONENT)
    steps = builder.steps, builder.lower_bounds, builder.components
    return LogProgram(diagrams.variables, *steps, log_scale, log_floor, error_term_count)


class _Bounds(NamedTuple):
    upper: float  # on the log-values
    lower: float  # on the finite log-values
    error_term_count: int


def _compute_bounds(
    diagrams: Diagrams, components: list[list[tuple[int, float]]]
) -> dict[int, _Bounds]:
    bounds = {}
    for leaf in set(diagrams.roots).union(*chain(*diagrams.branches.values())):
        if leaf not in diagrams.branches:
            weights = [weight for _, weight in components[leaf]]
            bounds[leaf] = _Bounds(max(weights), min(weights), 0)
    for latent, branches in diagrams.branches.items():
        uppers, lowers, counts = zip(*(_add_bounds(bounds, b) for b in branches), strict=True)
        weights = [weight for _, weight in components[latent]]
        upper = reduce(log_add, map(add, weights, uppers, strict=True))
        count = max(counts) + (len(branches) - 1).bit_length()
        bounds[latent] = _Bounds(upper, min(map(add, weights, lowers, strict=True)), count)
    return bounds


def _add_bounds(bounds: dict[int, _Bounds], branch: Branch) -> _Bounds:
    return _Bounds(*map(sum, zip((0.0, 0.0, 0), *map(bounds.__getitem__, branch), strict=True)))


class _LogProgramBuilder:
    """Gives each distinct branch one step, in which its leaves are inlined."""

    def __init__(self, variables: Variables, log_zero: float) -> None:
        self.steps: list[LinearStep | LogSumExp] = []
        self.lower_bounds: list[float] = []
        self.components: list[int] = []
        self._log_zero = log_zero  # replaces ln 0 and every smaller log-weight
        self._slot_start = variables.start.tolist()
        self._slot_variable = variables.slot_variable.tolist()
        self._leaves: dict[int, dict[int, float]] = {}  # the nonzero log-weights by slot
        self._branch_step: dict[Branch, int] = {}

    def add_leaf(self, leaf: int, weights: dict[int, float]) -> None:
        variable = self._slot_variable[next(iter(weights))]
        slots = range(self._slot_start[variable], self._slot_start[variable + 1])
        clipped = ((s, max(weights.get(s, -math.inf), self._log_zero)) for s in slots)
        self._leaves[leaf] = {slot: weight for slot, weight in clipped if weight}

    def add_branch(self, branch: Branch, parent: int) -> int:
        """Return the step of a branch of the latent `parent`, and add it if it is new."""
        if branch not in self._branch_step:
            leaves = [self._leaves[c] for c in branch if c in self._leaves]
            operands = tuple(self._branch_step[c,] for c in branch if c not in self._leaves)
            slots = tuple(slot for leaf in leaves for slot in leaf)
            weights = tuple(weight for leaf in leaves for weight in leaf.values())
            lower = sum(min(leaf.values(), default=0.0) for leaf in leaves)
            lower += sum(self.lower_bounds[operand] for operand in operands)
            step = LinearStep(slots, weights, operands)
            self._branch_step[branch] = self._add_step(step, lower, parent)
        return self._branch_step[branch]

    def add_latent(self, latent: int, branches: list[tuple[Branch, float]]) -> None:
        queue = deque((self.add_branch(branch, latent), weight) for branch, weight in branches)
        while len(queue) > 1:
            (left, a), (right, b) = queue.popleft(), queue.popleft()
            total = log_add(a, b)
            a, b = max(a - total, self._log_zero), max(b - total, self._log_zero)
            lower = min(log_add(self.lower_bounds[left] + a, self.lower_bounds[right] + b), 0.0)
            queue.append((self._add_step(LogSumExp(left, a, right, b), lower, latent), total))
        self._branch_step[latent,] = queue[0][0]

    def _add_step(self, step: LinearStep | LogSumExp, lower_bound: float, latent: int) -> int:
        self.steps.append(step)
        self.lower_bounds.append(lower_bound)
        self.components.append(latent)
        return len(self.steps) - 1
