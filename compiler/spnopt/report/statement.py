"""The problem's objective, limits and evidence, and its result, as text for the report."""

from collections.abc import Mapping, Set

from spnopt import Problem, Result
from spnopt._support.formatting import format_list, format_probability
from spnopt.passes.model import Model
from spnopt.passes.rows import NO_SOURCE, RowKind

MAX_TEXT_LENGTH = 200  # of a rule in a table or a list

_MAX_EVIDENCE_VALUES = 12


def shorten_text(text: str) -> str:
    if len(text) <= MAX_TEXT_LENGTH:
        return text
    return f"{text[:MAX_TEXT_LENGTH]}... ({len(text):,} characters)"


def describe_problem(problem: Problem, model: Model) -> list[tuple[str, str]]:
    """Return a custom objective and the constraints on the probability, as the user wrote them."""
    rows, objective = model.rows, problem.objective
    origins = dict.fromkeys(rows.source[rows.find_rows(RowKind.PROBABILITY)].tolist())
    rules = [] if objective is None else [("objective", objective)]
    rules += [("limit", problem.constraints[k]) for k in origins if k != NO_SOURCE]
    return [
        (label, shorten_text(f"{rule.name}: {rule.text}" if rule.name else rule.text))
        for label, rule in rules
    ]


def describe_result(result: Result) -> list[tuple[str, str]]:
    rows, is_custom = [("status", str(result.status))], result.custom_objective is not None
    if is_custom and result.objective is not None:
        rows.append(("objective", f"{result.objective:z.9g}"))
    if is_custom and result.status != "infeasible":
        rows.append(("objective bound", f"{result.objective_bound:z.9g}"))
    if result.log_probability is not None:
        rows.append(("probability", format_probability(result.log_probability)))
        rows.append(("log-probability", f"{result.log_probability:z.6f}"))
        if not is_custom:
            rows.append(("bound", format_probability(result.log_bound)))
    if result.log_posterior is not None:
        rows.append(("posterior", format_probability(result.log_posterior)))
    return [*rows, ("route", ", ".join(result.route))]


def format_evidence(problem: Problem, name: str) -> str:
    """Return a label, a set as `{a, b}`, or likelihoods as `{a: 0.8}`, in the domain's order."""
    observation, variable = problem.evidence[name], problem.circuit.variables[name]
    if observation in variable.values or not isinstance(observation, Mapping | Set):
        return str(observation)
    items = sorted(observation, key=variable.get_position)
    if isinstance(observation, Mapping):
        items = [f"{label}: {float(observation[label]):.6g}" for label in items]
    return f"{{{format_list(items, _MAX_EVIDENCE_VALUES)}}}"
