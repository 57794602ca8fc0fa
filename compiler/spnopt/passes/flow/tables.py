"""Replace latents over few variables by tables, which are exact and have a tight relaxation."""

import math
from typing import NamedTuple

import numpy as np

from padd.arrays import Floats
from spnopt.passes.diagrams import Diagrams

# A latent with up to the first number of assignments is always tabulated. Up to the second, it is
# tabulated if that takes fewer columns.
_SMALL_TABLE_SIZE, _MAX_TABLE_SIZE = 16, 512
_COLUMNS_PER_VALUE = 4  # an estimate, for a latent's flows and pieces


class LogTable(NamedTuple):
    scope: tuple[int, ...]  # the variables' indices, ascending
    log_values: Floats  # with an axis for each


def tabulate_latents(diagrams: Diagrams) -> tuple[list[int], dict[int, LogTable]]:
    """Return the latents that remain, children first, and the tables that replace the others."""
    sizes = np.append(diagrams.variables.sizes, 1)[diagrams.leaf_member].tolist()
    column_counts: list[float] = np.diff(diagrams.start).tolist()
    for latent, branches in diagrams.branches.items():
        sizes[latent] = min(math.prod(map(sizes.__getitem__, branches[0])), _MAX_TABLE_SIZE + 1)
        if sizes[latent] <= _MAX_TABLE_SIZE:
            below = sum(column_counts[component] for branch in branches for component in branch)
            column_counts[latent] = min(_COLUMNS_PER_VALUE * len(branches) + below, _MAX_TABLE_SIZE)

    remaining, tabulated = [], []
    reachable, operands = set(diagrams.roots), set[int]()
    for latent in reversed(diagrams.branches):
        is_small = sizes[latent] <= _MAX_TABLE_SIZE
        is_table = is_small and sizes[latent] <= max(_SMALL_TABLE_SIZE, column_counts[latent])
        if latent in reachable and is_table:
            tabulated.append(latent)
            operands.add(latent)
        elif latent in reachable:
            remaining.append(latent)
            reachable.update(*diagrams.branches[latent])
        if latent in operands:
            operands.update(*diagrams.branches[latent])
    tables = _evaluate_components(diagrams, operands)
    return remaining[::-1], {latent: tables[latent] for latent in tabulated}


def _evaluate_components(diagrams: Diagrams, components: set[int]) -> dict[int, LogTable]:
    """Tabulate `components`, which must include their descendants."""
    sizes, slot_start = diagrams.variables.sizes.tolist(), diagrams.variables.start.tolist()
    tables = {}
    for leaf in components - diagrams.branches.keys():
        variable = diagrams.leaf_member[leaf]
        log_values = [-math.inf] * sizes[variable]
        for slot, log_weight in diagrams.get_terms(leaf):
            log_values[slot - slot_start[variable]] = log_weight
        tables[leaf] = LogTable((variable,), np.array(log_values))
    for latent, branches in diagrams.branches.items():
        if latent in components:
            scope = tuple(sorted(v for component in branches[0] for v in tables[component].scope))
            terms = np.empty((len(branches), *(sizes[v] for v in scope)))
            for value, (_, log_weight) in enumerate(diagrams.get_terms(latent)):
                total: Floats | float = log_weight
                for inner, table in map(tables.__getitem__, branches[value]):
                    total = total + table.reshape([sizes[v] if v in inner else 1 for v in scope])
                terms[value] = total
            tables[latent] = LogTable(scope, np.logaddexp.reduce(terms))
    return tables
