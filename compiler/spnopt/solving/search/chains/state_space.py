"""The side constraints as the discrete state of the dynamic program."""

from collections.abc import Generator
from typing import NamedTuple

import numpy as np

from padd.arrays import Bools, Ints
from spnopt.constraints.linear import LinearConstraints
from spnopt.solving.search.chains import graphs
from spnopt.solving.search.chains.activities import ChainRows
from spnopt.solving.search.chains.graphs import LayeredGraph
from spnopt.solving.search.chains.matrices import Chain
from spnopt.solving.search.chains.scaling import MAX_CELLS

# The product graph's size, in arcs times hidden states, up to which each kind of constraint joins.
_MAX_AUTOMATON_COST, _MAX_ROW_COST = 300_000_000, 8_000_000
_MAX_REJECTED_ROWS = 3  # after this many, the remaining rows are not tried
_MIN_ARC_COST = 16  # the arcs themselves take memory, however few the hidden states
_MAX_ROW_CELLS = 4_000_000  # slots times rows


class StateSpace(NamedTuple):
    """A state is a row of integers: a state of each graph, then the activity of each row.

    Prefixes in the same state have the same feasible completions. Only the first graph, the
    product of as many constraints as fit, has its states in the suffix bounds.
    """

    graphs: list[LayeredGraph]
    rows: ChainRows

    @property
    def column_count(self) -> int:
        return len(self.graphs) + self.rows.row_count

    def get_activities(self, states: Ints) -> Ints:
        return states[:, len(self.graphs) :]

    def check_arcs(self, step: int, states: Ints) -> Bools:
        """Return whether each state may have a feasible completion, by the position at `step`."""
        activities = self.get_activities(states)[:, None] + self.rows.coefficients[step]
        is_feasible = self.rows.check_activities(step, activities)
        for k, graph in enumerate(self.graphs):
            is_feasible &= graph[step][states[:, k]] >= 0
        return is_feasible

    def advance_states(self, step: int, states: Ints, positions: Ints) -> Ints:
        targets = [graph[step][states[:, k], positions] for k, graph in enumerate(self.graphs)]
        activities = self.get_activities(states) + self.rows.coefficients[step][positions]
        return np.column_stack([*targets, self.rows.merge_redundant(step, activities)])


def build_state_space(
    chain: Chain, constraints: LinearConstraints
) -> Generator[int, None, StateSpace | None]:
    """Yield the work, and return None if the rows are too many to track."""
    sizes = [len(emission) for emission in chain.emissions]
    arc_costs = [len(x) * max(x.shape[1], _MIN_ARC_COST) for x in chain.emissions]
    max_cost = min(_MAX_AUTOMATON_COST, MAX_CELLS * min(sizes))
    product, others = graphs.create_free_graph(sizes), []
    is_aligned = np.zeros(len(constraints.helpers), bool)
    for automaton in constraints.automata:
        graph = yield from graphs.align_automaton(automaton, chain.variables, sizes, MAX_CELLS)
        if graph is not None:  # otherwise its rows are tracked like any others
            is_aligned[automaton.helpers.start : automaton.helpers.stop] = True
            if joined := (yield from graphs.intersect_graphs(product, graph, arc_costs, max_cost)):
                product = joined
            else:
                others.append(graph)

    uses_aligned = _find_rows_using(constraints, is_aligned)
    if (~uses_aligned).sum() * constraints.variables.slot_count > _MAX_ROW_CELLS:
        return None
    constraints = constraints.select_rows(np.flatnonzero(~uses_aligned))
    rows = ChainRows.from_constraints(constraints, chain.variables)
    is_tracked = rows.find_restrictive()
    has_helper = _find_rows_using(constraints, np.ones_like(is_aligned))
    # A row may add no states, as one that only removes values does, however large the product.
    max_cost = _MAX_ROW_COST + sum(len(x) * c for x, c in zip(product, arc_costs, strict=True))
    candidates, rejected_count = np.flatnonzero(is_tracked & ~has_helper), 0
    for row in candidates[np.diff(constraints.start)[candidates].argsort(kind="stable")].tolist():
        graph = yield from rows.build_graph(row, arc_costs, max_cost)
        graph = graph and (yield from graphs.intersect_graphs(product, graph, arc_costs, max_cost))
        if graph is not None:
            product, is_tracked[row] = graph, False
        elif (rejected_count := rejected_count + 1) == _MAX_REJECTED_ROWS:
            break
    return StateSpace([product, *others], rows.select(is_tracked))


def _find_rows_using(constraints: LinearConstraints, is_selected: Bools) -> Bools:
    """Return the mask of the rows that have a term in a helper for which `is_selected`."""
    columns = np.append(np.zeros(constraints.variables.slot_count, bool), is_selected)
    return constraints.sum_by_row(columns[constraints.column].astype(np.int64)) > 0
