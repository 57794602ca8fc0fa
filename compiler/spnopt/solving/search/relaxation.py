"""A subproblem in the form that the kernels bound, and the regions that partition it."""

import math
from dataclasses import dataclass

import numpy as np

from padd.arrays import Bools, Floats
from spnopt.circuit import PRODUCT, SUM, CircuitArrays
from spnopt.circuit.sweeps import MAX_PRODUCT, run_forward_pass
from spnopt.solving.search.dense.selection import select_dense_layers
from spnopt.solving.search.disjoint_supports import split_disjoint_sums
from spnopt.solving.search.lookahead import EMPTY_LAYOUT, build_layout
from spnopt.solving.search.mixture import flatten_mixture
from spnopt.solving.search.subproblem import Subproblem
from spnopt.solving.search.tabulation import tabulate_sums

_DENSE_REDUCTION = 0.6
_SPLIT_MARGIN = 4.0  # nats below the incumbent: a smaller component adds too little to be split


class Relaxation:
    """A subproblem as a flat `mixture`, and as `net`: the same, rewritten for a tighter bound."""

    def __init__(
        self, problem: Subproblem, log_incumbent: float, *, rewrite: bool = True, dense: bool = True
    ) -> None:
        """Without `rewrite` the circuit is the only component, which is quicker to set up.

        With both flags, dense layers replace the rewrites if the circuit has them.
        """
        self.problem, self.layout = problem, EMPTY_LAYOUT
        self.dense = select_dense_layers(problem, log_incumbent) if rewrite and dense else None
        if rewrite and self.dense is None:
            min_bound = log_incumbent - problem.log_scale - _SPLIT_MARGIN
            self.mixture = flatten_mixture(problem.net, problem.slot_count, min_bound)
            tabulated = tabulate_sums(self.mixture, problem.start)
            self.net = split_disjoint_sums(tabulated, problem.start)
        else:
            self.mixture = self.net = problem.net.add_root(SUM, [problem.net.nodes - 1])
        self.size = self.net.edges + len(problem.rows.slot)
        self.min_value = -math.inf  # a bound below this proves that every feasible value is zero
        if log_incumbent == -math.inf and len(problem.rows.lower):
            negated = CircuitArrays.from_arrays(*problem.net[:3], -problem.net.log_weight)
            tape = run_forward_pass(negated, np.zeros(problem.slot_count), MAX_PRODUCT)
            self.min_value = -1 - tape.root_value

    @property
    def needs_rebuild(self) -> bool:
        """Whether a rebuild can gain with no value removed: by lookahead, or by decomposition."""
        return not self.dense or self.problem.net.kind[-1] == PRODUCT

    def enable_lookahead(self) -> Relaxation:
        """Let visits use the slower, tighter bound, for a problem that one visit has not solved."""
        if not self.dense and self.problem.variable_count and (self.net.kind[:-1] < PRODUCT).any():
            self.layout = build_layout(self.net, self.problem.start)
        return self

    def to_region(self, multipliers: Floats | float = 0.0, log_bound: float = math.inf) -> Region:
        """Return the region of all values, with the same `multipliers` for every component."""
        count = self.dense.program.tree_count if self.dense else np.diff(self.net.start[-2:])
        bounds = np.full(count, np.inf)
        per_component = np.full((len(bounds), len(self.problem.rows.lower)), multipliers)
        is_allowed = np.ones(self.problem.slot_count, bool)
        return Region(self, is_allowed, per_component, bounds, log_bound)


@dataclass(frozen=True, eq=False)
class Region:
    """An open node: a subset of a relaxation's slots, with a bound on the base problem's scale."""

    relaxation: Relaxation
    is_allowed: Bools
    multipliers: Floats  # per component and row, as a warm start
    bounds: Floats  # per component, on the net's scale
    log_bound: float

    def is_reduced_to(self, fraction: float) -> bool:
        """Return whether at most `fraction` of the relaxation's choices remain.

        Dense layers need a larger reduction: they cost more to rebuild, against their sweeps.
        """
        fraction *= _DENSE_REDUCTION if self.relaxation.dense else 1
        problem = self.relaxation.problem
        choice_count = int(np.count_nonzero(self.is_allowed)) - problem.variable_count
        return choice_count <= fraction * (problem.slot_count - problem.variable_count)
