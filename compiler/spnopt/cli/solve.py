"""`spnopt solve`."""

import math
import time
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any

from typer import Exit, Option

from spnopt import Circuit, Problem, Result, Rule, SpnoptError, Status, load
from spnopt.cli import options
from spnopt.cli.results import SolveOutput, format_progress
from spnopt.cli.terminal import ExitStatus, print_json, print_stderr, show_progress
from spnopt.errors import QueryError
from spnopt.formats.cases import Case, read_cases, read_map
from spnopt.solving import registry
from spnopt.solving.search import warmup
from spnopt.solving.state import Settings

_CONFLICT_TIMEOUT = 10.0  # seconds, without --time-limit: infeasibility is already proven by then


def run_command(
    network: options.Network,
    query: options.Query = None,
    evidence: options.Evidence = None,
    constraints: options.Constraints = None,
    where: options.Where = None,
    maximize: options.Maximize = None,
    minimize: options.Minimize = None,
    solver: options.Solver = "auto",
    time_limit: options.TimeLimit = None,
    gap: options.Gap = 1e-6,
    threads: options.Threads = None,
    jobs: Annotated[
        int, Option(metavar="N", help="Worker processes for a hard problem; -1 for one per core.")
    ] = 1,
    seed: options.Seed = 0,
    formulation: options.Formulation = "default",
    order: options.Order = None,
    top: Annotated[
        int | None, Option(metavar="K", min=1, help="List the K best solutions, in order.")
    ] = None,
    min_distance: Annotated[
        int, Option(metavar="D", min=1, help="Minimum Hamming distance between --top solutions.")
    ] = 1,
    query_file: Annotated[
        Path | None, Option(metavar="FILE", help="A .query file with one case per line.")
    ] = None,
    evidence_file: Annotated[
        Path | None, Option(metavar="FILE", help="An .evid file with one case per line.")
    ] = None,
    map_file: Annotated[Path | None, Option(metavar="FILE", help="A .map file of cases.")] = None,
    as_json: options.Json = False,
) -> None:
    """Find the best values of the query variables, by default the most probable, with a proof.

    Ctrl-C prints the best solution found. Cases from files always print as JSON. The exit status
    is 0 with a solution, 1 without one, and 2 for invalid input.

    \b
    Examples:
      spnopt solve examples/figure1.spn --query x0 --evidence x1=0
      spnopt solve examples/figure1.spn --where "x0 + x1 != 1" --top 2
      spnopt solve examples/figure1.spn --maximize "x0 + x1" --where "log_probability() >= -1"
    """
    if top is None and min_distance != 1:
        raise QueryError("--min-distance requires --top")
    limits = {"time_limit": time_limit, "gap": gap, "threads": threads, "jobs": jobs}
    choices = {"seed": seed, "formulation": formulation, "order": options.parse_order(order)}
    request = SolveRequest(top, min_distance, solver, {**limits, **choices})
    rules = options.read_rules(constraints, where, maximize, minimize)
    if not (query_file or evidence_file or map_file):
        problem = options.load_problem(network, query, evidence, rules)
        output = request.solve_problem(problem)
        if as_json:
            output.print_json_lines()
        else:
            output.print_tables(problem)
        raise Exit(output.exit_status)

    if query or evidence or (map_file and (query_file or evidence_file)):
        sources = "--query and --evidence, --query-file and --evidence-file, or --map-file"
        raise QueryError(f"expected one source of cases: {sources}")
    circuit = load(network)
    if map_file:
        cases = read_map(circuit.variables, map_file)
    else:
        cases = read_cases(circuit.variables, query_file, evidence_file)
    raise Exit(request.solve_cases(circuit, cases, rules))


@dataclass(frozen=True)
class SolveRequest:
    top: int | None
    min_distance: int
    solver: str
    settings: dict[str, Any]  # the other keyword arguments of Problem.solve

    def __post_init__(self) -> None:
        """Reject invalid options before the network is loaded."""
        registry.check_solver(self.solver)
        Settings.from_options(**self.settings)

    def solve_problem(self, problem: Problem) -> SolveOutput:
        start_time = time.monotonic()
        with show_progress("solving") as update:

            def report_progress(value: float, bound: float) -> None:
                update(description=format_progress(problem, value, bound))

            keywords: dict[str, Any] = {**self.settings, "progress": report_progress}
            results = self._try_interpreted(problem, keywords)
            if results is None:
                start_time = time.monotonic()
                results = self._find_results(problem, keywords)
            seconds, conflict = time.monotonic() - start_time, None
            if not results or results[0].status is Status.INFEASIBLE:
                update(description="infeasible; searching for a minimal conflict")
                time_limit = self.settings["time_limit"]
                timeout = _CONFLICT_TIMEOUT if time_limit is None else max(time_limit - seconds, 0)
                conflict = problem.conflicts(time_limit=timeout, threads=self.settings["threads"])
                if not results:
                    infeasible = Result(Status.INFEASIBLE, None, None, -math.inf, seconds=seconds)
                    results = [replace(infeasible, infeasibility=conflict.kind)]
        return SolveOutput(results, self.top is not None, conflict)

    def _find_results(self, problem: Problem, keywords: dict[str, Any]) -> list[Result]:
        if self.top is None:
            return [problem.solve(self.solver, **keywords)]
        return problem.top(self.top, self.min_distance, solver=self.solver, **keywords)

    def _try_interpreted(self, problem: Problem, keywords: dict[str, Any]) -> list[Result] | None:
        """Keep --time-limit for machine code: solve briefly without it, and else wait for it."""
        time_limit = keywords["time_limit"]
        if time_limit is None or self.solver in registry.BASELINES or not warmup.is_deferred():
            return None
        timeout = min(time_limit, warmup.MAX_INTERPRETED_SECONDS)
        results = self._find_results(problem, keywords | {"time_limit": timeout})
        is_proven = all(x.status in (Status.OPTIMAL, Status.INFEASIBLE) for x in results)
        if is_proven or any(x.interrupted for x in results):
            return results
        warmup.load_kernels()
        return None

    def solve_cases(self, circuit: Circuit, cases: Iterable[Case], rules: list[Rule]) -> ExitStatus:
        """Print JSON lines for each case, continuing after an invalid one."""
        exit_status = ExitStatus.SUCCESS
        for number, case in enumerate(cases, 1):
            try:
                problem = Problem(circuit, case.query, case.evidence)
                problem.add(rules)
            except SpnoptError as error:
                print_stderr(f"spnopt: error: case {number}: {error}")
                print_json({"case": number, "status": "error", "error": str(error)})
                exit_status = ExitStatus.INVALID_INPUT
                continue
            output = self.solve_problem(problem)
            output.print_json_lines(case=number)
            if any(result.interrupted for result in output.results):
                return ExitStatus.INTERRUPTED
            exit_status = max(exit_status, output.exit_status)
        return exit_status
