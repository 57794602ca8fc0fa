"""Generate cases as the paper does: a random third of the variables queried, a third observed."""

import math
from collections.abc import Iterable, Iterator
from itertools import islice

import numpy as np

from padd.arrays import Ints
from spnopt import Problem
from spnopt._support.files import PathLike
from spnopt.bench.reference import run_solver
from spnopt.circuit import LEAF, PRODUCT, Circuit
from spnopt.errors import ImpossibleEvidenceError, QueryError
from spnopt.tables import MISSING, read_positions

MAX_ROWS_PER_CASE = 20  # bounds the search when few rows are distinct and pass the filter
TIE_TOLERANCE = 1e-6  # nats; equal to the solvers' default gap


def generate_cases(
    circuit: Circuit, case_count: int, seed: int, data: PathLike | None, beaten_solver: str | None
) -> Iterator[Problem]:
    """Yield up to `case_count` problems with the same query and distinct evidence.

    Evidence comes from the rows of `data` in random order, or else is sampled from `circuit`.
    Continuous variables and empty cells are summed out, and zero-probability rows are skipped.
    With `beaten_solver`, only the cases where argmax-product beats that solver are kept.
    """
    discrete_names = [x.name for x in circuit.variables if not x.densities]
    if not discrete_names:
        raise QueryError("the network has no discrete variable to query")
    marginal = circuit.condition({}, discrete_names)
    variables, rng = marginal.variables, np.random.default_rng(seed)
    order, third = rng.permutation(len(variables)).tolist(), max(len(variables) // 3, 1)
    query = [variables[v].name for v in sorted(order[:third])]
    observed = sorted(order[third : 2 * third])
    rows: Iterable[Ints] = iter_samples(marginal, rng)
    if data is not None:
        rows = rng.permutation(read_positions(data, variables))
    candidates = (tuple(row[observed]) for row in islice(rows, MAX_ROWS_PER_CASE * case_count))
    found_count = 0
    for positions in dict.fromkeys(candidates):
        pairs = ((variables[v], k) for v, k in zip(observed, positions, strict=True))
        try:
            problem = Problem(
                circuit, query, {x.name: x.values[k] for x, k in pairs if k != MISSING}
            )
        except ImpossibleEvidenceError:
            continue
        if beaten_solver is None or _is_beaten_by_argmax_product(problem, beaten_solver):
            yield problem
            found_count += 1
            if found_count == case_count:
                return


def iter_samples(circuit: Circuit, rng: np.random.Generator) -> Iterator[Ints]:
    """Yield independent ancestral samples from `circuit`, as value positions."""
    kinds, start, child, log_weight = (array.tolist() for array in circuit.simplified.net)
    while True:
        slots: list[int] = []
        stack = [len(kinds) - 1]
        while stack:
            n = stack.pop()
            if kinds[n] == PRODUCT:
                stack += child[start[n] : start[n + 1]]
                continue
            e, mass = start[n], rng.random()
            while e + 1 < start[n + 1] and (mass := mass - math.exp(log_weight[e])) >= 0:
                e += 1
            (slots if kinds[n] == LEAF else stack).append(child[e])
        yield np.sort(slots) - circuit.variables.start[:-1]


def _is_beaten_by_argmax_product(problem: Problem, solver: str) -> bool:
    value, target = (run_solver(problem, x).log_probability for x in (solver, "argmax-product"))
    return value is not None and target is not None and target > value + TIE_TOLERANCE
