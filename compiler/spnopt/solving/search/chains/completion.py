"""Extend an assignment of the query variables to the helpers."""

from collections.abc import Generator
from dataclasses import replace
from itertools import compress

import numpy as np

from padd.arrays import Ints, renumber_kept
from spnopt.constraints.linear import LinearConstraints
from spnopt.solving.search.encoding import Encoding
from spnopt.solving.search.tree import Search, SearchStatistics
from spnopt.solving.task import build_uniform_circuit

_SETUP_WORK = 1_000_000  # loop steps


def complete_assignment(
    constraints: LinearConstraints, positions: Ints
) -> Generator[int, None, Ints | None]:
    """Yield the work, and return a feasible point with these `positions`; None if there is none."""
    variables = constraints.variables
    lower = np.array([helper.lower for helper in constraints.helpers], np.int64)
    point, is_free = np.append(positions, lower), np.ones(len(lower), bool)
    yield _SETUP_WORK
    for automaton in constraints.automata:
        if not automaton.complete_point(point, len(variables)):
            return None
        is_free[automaton.helpers.start : automaton.helpers.stop] = False
    if constraints.is_satisfied(point):
        return point
    if not is_free.any():
        return None

    is_kept = np.append(np.zeros(variables.slot_count, bool), is_free)
    values = np.where(is_kept, 0, constraints.encode_point(point))
    free = replace(
        constraints.substitute_columns(values, renumber_kept(is_kept)),
        variables=variables.select(np.zeros(0, np.int64)),
        helpers=tuple(compress(constraints.helpers, is_free)),
        automata=(),
    )
    encoding, statistics = Encoding(build_uniform_circuit(free.variables), free), SearchStatistics()
    search = Search(encoding.base, 1.0, statistics)
    while search.slots is None and not search.is_finished:
        previous_work = statistics.work
        search.advance()
        yield _SETUP_WORK + statistics.work - previous_work
    if search.slots is None:
        return None
    point[len(variables) :][is_free] = encoding.to_point(search.slots)
    return point
