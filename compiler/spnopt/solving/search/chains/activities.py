"""Rows along a chain's steps, whose partial activities are the state of a dynamic program."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from padd.arrays import Bools, Ints, gather_segments
from spnopt.constraints.linear import LinearConstraints
from spnopt.solving.search.chains.graphs import GraphBuilder, explore_graph


class ChainRows(NamedTuple):
    """The query variables' terms, shifted so that each variable's least coefficient is 0.

    Prefixes with equal activities have the same feasible completions, helpers included.
    """

    coefficients: list[Ints]  # per step, by position and row
    remaining: Ints  # per step and row, the maximum activity of the later steps
    # Per row. Outside the first range no helper values satisfy it, and inside the second all do.
    lower: Ints
    upper: Ints
    redundant_lower: Ints
    redundant_upper: Ints

    @classmethod
    def from_constraints(cls, constraints: LinearConstraints, order: Ints) -> ChainRows:
        variables, column = constraints.variables, constraints.column
        is_query = column < variables.slot_count
        dense = np.zeros((variables.slot_count, constraints.row_count), np.int64)
        dense[column[is_query], constraints.entry_row[is_query]] = constraints.coefficient[is_query]
        start, slots = gather_segments(variables.start, order)
        dense = dense[slots]
        minima = np.minimum.reduceat(dense, start[:-1])
        dense -= minima.repeat(np.diff(start), axis=0)
        spans = np.maximum.reduceat(dense, start[:-1])
        total = spans.sum(axis=0)

        terms = constraints.coefficient * constraints.compute_column_bounds()[column].T * ~is_query
        low = minima.sum(axis=0) + constraints.sum_by_row(terms.min(axis=0))
        high = minima.sum(axis=0) + constraints.sum_by_row(terms.max(axis=0))
        lower, upper = constraints.lower, constraints.upper
        return cls(
            coefficients=np.split(dense, start[1:-1]),
            remaining=total - spans.cumsum(axis=0),
            lower=(lower - high).clip(0, total + 1),
            upper=(upper - low).clip(-1, total),
            redundant_lower=(lower - low).clip(0, total + 1),
            redundant_upper=(upper - high).clip(-1, total),
        )

    @property
    def row_count(self) -> int:
        return len(self.lower)

    def find_restrictive(self) -> Bools:
        """Return the mask of the rows that can be violated."""
        total = self.remaining[0] + self.coefficients[0].max(axis=0)
        is_restrictive: Bools = (self.redundant_lower > 0) | (self.redundant_upper < total)
        return is_restrictive

    def select(self, is_kept: Bools | slice) -> ChainRows:
        coefficients = [x[:, is_kept] for x in self.coefficients]
        return ChainRows(coefficients, *(array[..., is_kept] for array in self[1:]))

    def check_activities(self, step: int, activities: Ints) -> Bools:
        """Return whether each vector of activities after `step` may have a feasible completion."""
        is_feasible = (activities <= self.upper) & (activities >= self.lower - self.remaining[step])
        return np.all(is_feasible, axis=-1)

    def merge_redundant(self, step: int, activities: Ints) -> Ints:
        """Map the activities after `step` at which a row holds for every completion to one."""
        is_redundant = activities <= self.redundant_upper - self.remaining[step]
        return np.where(is_redundant, np.minimum(activities, self.redundant_lower), activities)

    def build_graph(self, row: int, arc_costs: Sequence[int], max_cost: int) -> GraphBuilder:
        """Return the graph of the assignments that satisfy `row`, which has no helpers."""
        single = self.select(slice(row, row + 1))

        def expand(step: int, activities: Ints) -> tuple[Ints, Bools]:
            targets = activities[:, None, None] + single.coefficients[step]
            is_valid = single.check_activities(step, targets)
            return single.merge_redundant(step, targets)[..., 0], is_valid

        return explore_graph(np.zeros(1, np.int64), expand, arc_costs, max_cost)
