"""`spnopt.impute`: fill the missing cells of a DataFrame or an array."""

import os
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from padd.arrays import Floats
from spnopt.circuit import Circuit, Variables
from spnopt.constraints.rules import read_constraints
from spnopt.errors import FormatError, QueryError
from spnopt.imputation.frames import fill_column
from spnopt.imputation.imputer import DEFAULT_TIME_LIMIT, Imputer, create_full_problem
from spnopt.imputation.rows import Outcome
from spnopt.problem import Problem
from spnopt.result import Status
from spnopt.tables import open_table
from spnopt.tables.markers import MarkerSpec


class ImputedArray(NamedTuple):
    """A filled array, with the status, log probability and reason of each row."""

    values: NDArray[Any]
    status: NDArray[np.str_]
    log_probability: Floats  # NaN where there is no solution
    reason: list[str]


def impute(
    model: Circuit | Problem,
    data: Any,
    constraints: object = (),
    *,
    sum_out: Iterable[str] | str = (),
    missing: MarkerSpec = (),
    not_missing: MarkerSpec = (),
    solver: str = "auto",
    time_limit: float | None = DEFAULT_TIME_LIMIT,
    gap: float = 1e-6,
    seed: int = 0,
    jobs: int | None = None,
    progress: Callable[[int], None] | None = None,
) -> Any:
    """Return a copy of `data` in which each row's missing cells hold their proven joint MAP.

    A DataFrame is returned with the columns `status`, `log_probability` and `reason` added, and an
    array as an `ImputedArray`. `constraints` are what `Problem.add` takes, or Paths; a Problem has
    its own. Missing cells of the `sum_out` variables stay missing. `time_limit` is per row, and
    `progress` receives the completed row count. After Ctrl-C the remaining rows are `unknown`.
    `missing` and `not_missing` list words that are missing-value markers, and words that are not.
    """
    if isinstance(data, str | os.PathLike):
        raise FormatError("impute takes a DataFrame or an array; for a file, run `spnopt impute`")
    sum_out = [sum_out] if isinstance(sum_out, str) else sum_out
    problem = _build_problem(model, constraints)
    imputer = Imputer(problem, sum_out, solver, time_limit, gap, seed, jobs, missing, not_missing)
    outcomes: list[Outcome] = []
    with open_table(data, imputer.variables) as table:
        profile = imputer.scan_table(table)
    with open_table(data, imputer.variables) as table, suppress(KeyboardInterrupt):
        for _, outcome in imputer.iter_outcomes(table):
            outcomes.append(outcome)
            if progress is not None:
                progress(len(outcomes))
    outcomes += [Outcome(Status.UNKNOWN.value, reason="interrupted")] * (len(data) - len(outcomes))
    is_frame = isinstance(data, pd.DataFrame)
    # Without dtype=object, pandas would convert the cells of a list or an array of objects.
    has_objects = not is_frame and np.dtype(getattr(data, "dtype", "O")).hasobject
    frame = pd.DataFrame(data, dtype=object if has_objects else None, copy=True)
    for v, positions in _group_positions(imputer.variables, outcomes).items():
        c = table.columns[imputer.variables[v].name]
        frame.isetitem(c, fill_column(frame.iloc[:, c], positions, imputer.readers[v], profile))
    status = np.array([outcome.status for outcome in outcomes], str)
    log_probability = np.array([outcome.log_probability for outcome in outcomes], float)
    results = status, log_probability, [outcome.reason for outcome in outcomes]
    if is_frame:
        result_columns = dict(zip(imputer.choose_result_columns(table), results, strict=True))
        # Assigning column by column fragments a wide frame, and the copy consolidates it.
        return frame.copy().assign(**result_columns)
    return ImputedArray(frame.to_numpy(copy=True), *results)


def _build_problem(model: Circuit | Problem, constraints: object) -> Problem:
    items = constraints if isinstance(constraints, list | tuple) else [constraints]
    if isinstance(model, Problem):
        if items:
            raise QueryError("add the constraints to the Problem, or pass its circuit instead")
        return model
    problem = create_full_problem(model)
    problem.add([read_constraints(x) if isinstance(x, os.PathLike) else x for x in items])
    return problem


def _group_positions(variables: Variables, outcomes: list[Outcome]) -> dict[int, dict[int, int]]:
    """Return the imputed positions by variable index, then by row index."""
    slot_variable, start = variables.slot_variable.tolist(), variables.start.tolist()
    positions: dict[int, dict[int, int]] = {}
    for r, outcome in enumerate(outcomes):
        for slot in outcome.slots:
            positions.setdefault(slot_variable[slot], {})[r] = slot - start[slot_variable[slot]]
    return positions
