"""A marginal-MAP query with its side constraints."""

import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from numbers import Integral
from typing import TYPE_CHECKING

from spnopt._support.files import PathLike
from spnopt._support.readonly import ReadOnly, freeze
from spnopt._support.validation import check_integer
from spnopt.circuit import Circuit
from spnopt.constraints.expressions import LOG_PROBABILITY, Constraint, Expression
from spnopt.constraints.functions import var
from spnopt.constraints.linear import Helper
from spnopt.constraints.rules import Rule, as_rules, read_constraints, to_objective_rule
from spnopt.constraints.store import ConstraintStore
from spnopt.errors import ConstraintError, QueryError
from spnopt.passes.options import DEFAULT_BUDGET, CompileOptions, OrderChoice
from spnopt.result import Result
from spnopt.solving import top_k
from spnopt.solving.conflicts import Conflict, find_conflict
from spnopt.solving.query import QuerySource
from spnopt.solving.search import warmup
from spnopt.solving.state import Settings
from spnopt.solving.task import Task
from spnopt.solving.warm_start import WarmStart

if TYPE_CHECKING:
    from spnopt.export.model import ExportableModel


class Problem(ReadOnly):
    """Find the most probable values of `query` given `evidence`, with the rest summed out.

    Its attributes are read-only: for another circuit, query or evidence, make another Problem.
    """

    def __init__(
        self,
        circuit: Circuit,
        query: Iterable[str] | None = None,
        evidence: Mapping[str, object] | None = None,
    ) -> None:
        warmup.prepare_circuit(circuit)
        self.circuit = circuit
        self.evidence = circuit.variables.copy_evidence(evidence or {})
        names = [query] if isinstance(query, str) else query
        self.conditioned = circuit.condition(self.evidence, names)
        for variable in self.conditioned.variables:
            if variable.densities:
                raise QueryError(
                    f"{variable.name} is continuous: observe it, or leave it out of the query"
                )
        self._source = QuerySource(circuit, self.evidence)
        self._store = ConstraintStore(circuit.variables, self.conditioned.variables, self.evidence)
        self._warm_start = WarmStart()

    @property
    def query(self) -> list[str]:
        return freeze(self.conditioned.variables.names)

    @property
    def constraints(self) -> list[Rule]:
        """The constraints added so far, in order."""
        return freeze(self._store.rules)

    @property
    def objective(self) -> Rule | None:
        """The statement that `maximize` or `minimize` set; None for the default objective."""
        return self._store.objective_rule

    @property
    def log_probability(self) -> Expression:
        """The term ln P(assignment, evidence), for the objective and for inequalities."""
        return Expression({LOG_PROBABILITY: 1})

    def __getitem__(self, name: str) -> Expression:
        """Return a queried, observed or helper variable, for use in constraints."""
        self._store.symbols[name]  # raises for an unknown name
        return var(name)

    def int_var(self, name: str, lower: int, upper: int) -> Expression:
        """Declare an integer helper variable. Its value is returned in `Result.helpers`."""
        if not isinstance(lower, Integral) or not isinstance(upper, Integral):
            raise ConstraintError(f"{name} needs integer bounds, not {lower!r} and {upper!r}")
        self._store.declare(Helper(name, int(lower), int(upper)))
        return var(name)

    def bool_var(self, name: str) -> Expression:
        """Declare a 0/1 helper variable."""
        return self.int_var(name, 0, 1)

    def add(self, constraint: object, name: str | None = None) -> None:
        """Add text, an expression, parsed rules, a sympy relation, a `dd` BDD, or a list of these.

        `name` identifies the constraint in errors and conflicts. A call that fails adds nothing.
        """
        self._store.add(as_rules(constraint, name))

    def add_file(self, path: PathLike) -> None:
        """Add a file with one constraint on each line."""
        self._store.add(read_constraints(path))

    def remove(self, constraint: str | Rule | Constraint | Iterable[object]) -> None:
        """Remove every constraint with a name, or one that was added or listed, or a list of these.

        A call that fails removes nothing. Removing `objective` restores the default.
        """
        self._store.remove(constraint)

    def maximize(self, objective: object) -> None:
        """Replace the objective by a linear expression, or its text."""
        self._store.add([to_objective_rule(objective, is_maximised=True)])

    def minimize(self, objective: object) -> None:
        """Like `maximize`."""
        self._store.add([to_objective_rule(objective, is_maximised=False)])

    def to_task(self) -> Task:
        """Return the current problem in the solvers' representation."""
        builder, objective = self._store.builder, self._store.objective
        return Task(self.conditioned, builder.build(), objective, tuple(builder.probability_rows))

    def compile(
        self,
        formulation: str = "default",
        order: OrderChoice = None,
        lowering: str = "auto",
        budget: int = DEFAULT_BUDGET,
    ) -> ExportableModel:
        """Return the open model: a snapshot, which later calls of `add` do not change."""
        from spnopt.export.model import compile_model

        options = CompileOptions(formulation, order, lowering, budget)
        return compile_model(self.to_task(), options, self.circuit, self.evidence)

    def solve(
        self,
        solver: str = "auto",
        time_limit: float | None = None,
        *,
        gap: float = 1e-6,
        threads: int | None = None,
        seed: int = 0,
        formulation: str = "default",
        order: OrderChoice = None,
        progress: Callable[[float, float], None] | None = None,
        jobs: int = 1,
    ) -> Result:
        """Return the best assignment. Ctrl-C or the time limit returns the incumbent."""
        started = time.monotonic()
        options = gap, seed, formulation, order, progress, jobs
        settings = Settings.from_options(time_limit, threads, *options)
        versions = self._store.change_count, self._store.relaxation_count
        state = self._warm_start.solve_task(self.to_task(), solver, settings, *versions)
        return self._source.finish_result(state.to_result(), started)

    def top(
        self,
        k: int,
        min_distance: int = 1,
        *,
        solver: str = "auto",
        time_limit: float | None = None,
        gap: float = 1e-6,
        threads: int | None = None,
        seed: int = 0,
        formulation: str = "default",
        order: OrderChoice = None,
        progress: Callable[[float, float], None] | None = None,
        jobs: int = 1,
    ) -> list[Result]:
        """Return the k best results in order; fewer if no more are feasible.

        Each is the best that differs from all before it in at least `min_distance` variables.
        The time limit covers the whole call. A truncated list ends with an `unknown` result.
        """
        started = time.monotonic()
        check_integer("k", k, 1)
        check_integer("min_distance", min_distance, 1)
        options = gap, seed, formulation, order, progress, jobs
        settings = Settings.from_options(time_limit, threads, *options)
        task, distance = self.to_task(), min(min_distance, len(self.query) + 1)
        evaluate = self._source.evaluate_result
        results = top_k.find_top_k(task, solver, settings, k, distance, evaluate)
        results = top_k.sort_results(results, task.objective, gap)
        seconds = time.monotonic() - started
        return [replace(result, seconds=seconds) for result in results]

    def conflicts(
        self, solver: str = "auto", time_limit: float | None = None, *, threads: int | None = None
    ) -> Conflict:
        """Return a minimal list of conflicting constraints; empty if the problem is feasible."""
        settings = Settings.from_options(time_limit, threads)
        return find_conflict(self.to_task(), self._store.rules, solver, settings)
