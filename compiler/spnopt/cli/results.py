"""Format solver results as tables or as JSON lines."""

import math
from collections.abc import Callable
from typing import NamedTuple

from spnopt import Conflict, Infeasibility, Problem, Result
from spnopt._support.formatting import format_probability
from spnopt.cli.terminal import ExitStatus, escape_text, print_json, print_table

_INFEASIBILITY_REASONS = {
    Infeasibility.CONSTRAINTS: "no assignment meets the constraints",
    Infeasibility.ZERO_PROBABILITY: "every feasible assignment has probability zero",
}


class SolveOutput(NamedTuple):
    results: list[Result]  # at least one
    is_ranked: bool
    conflict: Conflict | None  # set if the problem is infeasible

    @property
    def exit_status(self) -> ExitStatus:
        return ExitStatus.NO_SOLUTION if self.results[0].assignment is None else ExitStatus.SUCCESS

    def print_tables(self, problem: Problem) -> None:
        if self.is_ranked and self.conflict is None:
            _print_ranking(problem, self.results)
        else:
            _print_result(problem, self.results[0])
        if self.conflict:
            caveat = "" if self.conflict.minimal else " (search stopped early; may not be minimal)"
            print(f"\nConstraints in conflict{caveat}:")
            for rule in self.conflict:
                print(f"  {escape_text(rule)}")

    def print_json_lines(self, **extra_fields: int) -> None:
        for rank, result in enumerate(self.results, 1):
            fields = extra_fields | ({"rank": rank} if self.is_ranked else {}) | result.to_dict()
            if self.conflict is not None:
                fields["conflict"] = list(map(str, self.conflict))
                fields["conflict_is_minimal"] = self.conflict.minimal
            print_json(fields)


def format_log_value(log_value: float) -> str:
    return f"{log_value:z.6f}"


def format_progress(problem: Problem, value: float, bound: float) -> str:
    """Describe the incumbent and the bound. `value` is infinite before the first solution."""
    format_value = format_log_value if problem.objective is None else _format_objective
    best_text = format_value(value) if math.isfinite(value) else "none yet"
    return f"best {best_text}, bound {format_value(bound)}"


def _format_objective(value: float) -> str:
    return f"{value:z.12g}"


def _print_result(problem: Problem, result: Result) -> None:
    infeasibility = result.infeasibility and _INFEASIBILITY_REASONS[result.infeasibility]
    reason = infeasibility or "interrupted" * result.interrupted
    rows = [("status", f"{result.status}: {reason}" if reason else result.status)]
    if problem.objective is not None:
        if result.objective is not None:
            rows.append(("objective", _format_objective(result.objective)))
        if math.isfinite(result.objective_bound):
            rows.append(("objective bound", _format_objective(result.objective_bound)))
    if result.log_probability is not None:
        rows.append(("probability", format_probability(result.log_probability)))
        log_posterior = result.log_posterior if problem.evidence else None
        if log_posterior is not None:
            rows.append(("given the evidence", format_probability(log_posterior)))
        rows.append(("log-probability", format_log_value(result.log_probability)))
        if log_posterior is not None:
            rows.append(("log-posterior", format_log_value(log_posterior)))
    if problem.objective is None and result.log_bound > -math.inf:
        rows.append(("log-bound", format_log_value(result.log_bound)))
    if result.route:
        rows.append(("route", ", ".join(result.route)))
    print_table([*rows, ("seconds", f"{result.seconds:.3f}")])
    for heading, values in (("variable", result.assignment), ("helper", result.helpers)):
        if values:
            print()
            print_table(values.items(), [heading, "value"])


def _print_ranking(problem: Problem, results: list[Result]) -> None:
    columns: list[tuple[str, str, Callable[[float], str]]] = []  # heading, field, formatter
    if problem.objective is not None:
        columns.append(("objective", "objective", _format_objective))
        columns.append(("bound", "objective_bound", _format_objective))
    columns += [
        ("probability", "log_probability", format_probability),
        ("log-probability", "log_probability", format_log_value),
    ]
    if problem.evidence:
        columns.append(("log-posterior", "log_posterior", format_log_value))
    rows = []
    for rank, result in enumerate(results, 1):
        values = {**(result.assignment or {}), **result.helpers}
        scores = [
            "" if (value := getattr(result, field)) is None else format_value(value)
            for _, field, format_value in columns
        ]
        pairs = ",".join(f"{name}={value}" for name, value in values.items())
        rows.append([rank, result.status, *scores, pairs])
    print_table(rows, ["rank", "status", *(heading for heading, _, _ in columns), "assignment"])
