"""Stream a table's rows through the solvers, in order and in bounded memory."""

from collections import OrderedDict
from collections.abc import Iterable, Iterator
from itertools import islice
from operator import getitem
from textwrap import shorten

import numpy as np

from spnopt._support.interrupts import restore_sigint_handler
from spnopt.circuit import Circuit
from spnopt.errors import ConstraintError, QueryError
from spnopt.imputation.pool import AdaptivePool
from spnopt.imputation.rows import BLANK, ERROR, Key, Outcome, RowSolver
from spnopt.imputation.table_profile import TableProfile, build_profile
from spnopt.problem import Problem
from spnopt.solving import registry
from spnopt.solving.search import warmup
from spnopt.solving.state import Settings, check_jobs, start_deadline
from spnopt.tables import CellReader, Row, Table
from spnopt.tables.markers import MarkerSpec, parse_markers

DEFAULT_TIME_LIMIT = 60.0  # seconds per row, so that one hard row cannot block a table forever
RESULT_COLUMNS = ("status", "log_probability", "reason")

_MAX_RULE_LENGTH = 200  # in characters; keeps a `reason` that quotes a constraint readable
_WINDOW_CELLS = 200_000  # the read-ahead; trades memory against the size of parallel batches
_MAX_CACHE_CELLS = 500_000  # bounds the memory of the LRU cache of outcomes
_ROW_OVERHEAD = 32  # a row's memory in addition to its cells, in units of one cell


def create_full_problem(circuit: Circuit) -> Problem:
    """Return the problem on which to state constraints over a row's cells."""
    return Problem(circuit, [x.name for x in circuit.variables if not x.densities])


class Imputer:
    """Fills the missing cells of a problem's query variables, under its constraints."""

    def __init__(
        self,
        problem: Problem,
        sum_out: Iterable[str] = (),
        solver: str = "auto",
        time_limit: float | None = DEFAULT_TIME_LIMIT,
        gap: float = 1e-6,
        seed: int = 0,
        jobs: int | None = None,
        missing: MarkerSpec = (),
        not_missing: MarkerSpec = (),
    ) -> None:
        if problem.evidence:
            raise QueryError("expected a problem without evidence: each row supplies its own")
        registry.check_solver(solver)
        if solver in registry.BASELINES and problem.constraints:
            raise ConstraintError(f"{solver} does not support side constraints; use auto")
        if not (task := problem.to_task()).is_plain:
            raise ConstraintError(
                "impute finds each row's most probable values, so its constraints cannot have "
                "an objective or log_probability()"
            )
        if jobs is not None:
            check_jobs(jobs)
        restore_sigint_handler()
        start_deadline(time_limit)
        self.variables = problem.circuit.variables
        self.markers = parse_markers(missing, not_missing, self.variables.names)
        self.readers = [CellReader(x, self.markers[x.name]) for x in self.variables]
        fillable = np.zeros(len(self.variables), bool)
        fillable[list(map(self.variables.index, problem.query))] = True
        self._optional = {x.name for x in self.variables if not x.densities} - set(problem.query)
        for name in sum_out:
            fillable[self.variables.index(name)] = False
            self._optional.add(name)
        settings = Settings(gap=gap, threads=1, seed=seed)
        if warmup.is_deferred():  # a table is a batch of problems, each with a time limit
            warmup.load_kernels()
        circuit, constraints = problem.circuit.simplified, task.constraints
        rule_texts = [shorten(str(rule), _MAX_RULE_LENGTH) for rule in problem.constraints]
        self.row_solver = RowSolver(
            circuit, constraints, rule_texts, fillable, solver, time_limit, settings
        )
        # A probe spends its time in kernels, which threads can run in parallel.
        self._probe_pool = AdaptivePool(self.row_solver.probe_row, jobs, "threads")
        self._solve_pool = AdaptivePool(self.row_solver.solve_row, jobs, "processes")
        self._cache: OrderedDict[Key, Outcome] = OrderedDict()

    def scan_table(self, table: Table) -> TableProfile:
        """Read all of `table`, so that a format error is reported before any row is solved."""
        required = [name for name in self.variables.names if name not in self._optional]
        table.require_columns(required, "; to omit a column, sum its variable out")
        return build_profile(table, self.readers)

    def choose_result_columns(self, table: Table) -> list[str]:
        """Return `RESULT_COLUMNS`, prefixed until they collide with no heading of `table`."""
        names, header = list(RESULT_COLUMNS), {text.strip().lower() for text in table.header or ()}
        while header.intersection(names):
            names = [f"impute_{name}" for name in names]
        return names

    def iter_outcomes(self, table: Table) -> Iterator[tuple[Row, Outcome]]:
        """Yield each of the table's remaining rows as soon as it and those before it are solved."""
        columns = [table.columns.get(name) for name in self.variables.names]

        def read_row(row: Row) -> Key | Outcome:
            """Return the row's key, or the outcome of a row that needs no solving."""
            if row.is_blank:
                return Outcome(BLANK)
            if row.error:
                return Outcome(ERROR, reason=row.error)
            try:
                cells = (None if c is None else row.cells[c] for c in columns)
                return tuple(map(getitem, self.readers, cells, strict=True))
            except QueryError as error:
                return Outcome(ERROR, reason=str(error))

        window_size = _WINDOW_CELLS // (table.width + _ROW_OVERHEAD) + 1
        while window := list(islice(table.rows, window_size)):
            yield from zip(window, self._solve_cached(list(map(read_row, window))), strict=True)

    def _solve_cached(self, keys: list[Key | Outcome]) -> Iterator[Outcome]:
        cache = self._cache
        misses = [k for k in dict.fromkeys(keys) if not isinstance(k, Outcome) and k not in cache]
        solved = self._solve_keys(misses)
        for key in keys:
            if isinstance(key, Outcome):
                yield key
                continue
            if key not in cache:
                cache[key] = next(solved)
            cache.move_to_end(key)
            yield cache[key]
        next(solved, None)  # joblib cleans up only once its generator is exhausted
        while len(cache) > _MAX_CACHE_CELLS // (len(self.variables) + _ROW_OVERHEAD):
            cache.popitem(last=False)

    def _solve_keys(self, keys: list[Key]) -> Iterator[Outcome]:
        """Yield outcomes in order. Once a probe fails, probe the rest and batch the failures."""
        probes = self._probe_pool.map(keys)
        for index, outcome in enumerate(probes):
            if outcome is None:
                remaining = dict(zip(keys[index:], [None, *probes], strict=True))
                solved = self._solve_pool.map([key for key, x in remaining.items() if x is None])
                yield from (probed or next(solved) for probed in remaining.values())
                next(solved, None)
            else:
                yield outcome
