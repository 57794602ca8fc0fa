"""An automaton unrolled over query variables, for the solvers that can use more than its rows."""

from dataclasses import dataclass

from padd.arrays import Ints


@dataclass(frozen=True, eq=False)
class UnrolledAutomaton:
    """A layered deterministic graph. Each layer numbers its states from 0.

    The first and the last layer have one state each, and every state is on a path between them.
    Only the rows that encode it use its `helpers`.
    """

    variables: Ints  # per step, the index of the query variable that it reads; one may repeat
    successors: tuple[Ints, ...]  # per step, by state and position: the next state, or -1
    arcs: tuple[Ints, ...]  # in the same layout, the index of the 0/1 helper that carries the flow
    helpers: range
    origin: int

    def complete_point(self, point: Ints, variable_count: int) -> bool:
        """Set this automaton's helpers in `point`. Return False if it rejects the assignment."""
        helper_values, state = point[variable_count:], 0
        helper_values[self.helpers.start : self.helpers.stop] = 0
        for v, successors, arcs in zip(self.variables, self.successors, self.arcs, strict=True):
            arc, state = arcs[state, point[v]], successors[state, point[v]]
            if state < 0:
                return False
            helper_values[arc] = 1
        return True
