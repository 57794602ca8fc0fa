"""The learned clauses, each watched by its first two literals."""

from typing import NamedTuple

import numpy as np

from padd.arrays import Ints, gather_segments
from spnopt._support.jit import kernel
from spnopt.solving.search.nogoods.trail import Trail

END_OF_LIST = -1


class Clauses(NamedTuple):
    """Watch `2 * c + i` is on literal i of clause c. A literal's watches are a linked list."""

    start: Ints
    literal: Ints
    level_count: Ints  # per clause, its literal block distance: lower is more useful
    first_watch: Ints  # per literal
    next_watch: Ints  # per watch
    blocker: Ints  # per watch, a literal of the clause: if it is true, the clause is not read

    @classmethod
    def allocate(cls, trail: Trail, clause_capacity: int, literal_capacity: int) -> Clauses:
        return cls(
            start=np.zeros(clause_capacity + 1, np.int64),
            literal=np.zeros(literal_capacity, np.int64),
            level_count=np.zeros(clause_capacity, np.int64),
            first_watch=np.full(len(trail.truth), END_OF_LIST),
            next_watch=np.zeros(2 * clause_capacity, np.int64),
            blocker=np.zeros(2 * clause_capacity, np.int64),
        )


@kernel
def watch_clause(clauses: Clauses, clause: int) -> None:
    for i in range(2):
        literal, watch = clauses.literal[clauses.start[clause] + i], 2 * clause + i
        clauses.next_watch[watch] = clauses.first_watch[literal]
        clauses.blocker[watch] = clauses.literal[clauses.start[clause] + 1 - i]
        clauses.first_watch[literal] = watch


@kernel
def watch_clauses(clauses: Clauses, clause_count: int) -> None:
    for literal in range(len(clauses.first_watch)):
        clauses.first_watch[literal] = END_OF_LIST
    for clause in range(clause_count):
        watch_clause(clauses, clause)


def keep_clauses(source: Clauses, kept: Ints, target: Clauses, trail: Trail) -> None:
    """Make the clauses `kept` of `source` the only ones of `target`. `trail` must be at level 0."""
    start, entries = gather_segments(source.start, kept)
    target.literal[: len(entries)] = source.literal[entries]
    target.level_count[: len(kept)] = source.level_count[kept]
    target.start[: len(start)] = start
    watch_clauses.select_implementation(len(entries))(target, len(kept))
    trail.scalars.clause_count = len(kept)
