"""The objective and the probability limits: their normal form, and the lowering that they need."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from fractions import Fraction

from spnopt.constraints.linear import LinearConstraints
from spnopt.constraints.objective import Exact, ExactTerms, Objective, ProbabilityRow
from spnopt.errors import QueryError
from spnopt.passes.encoding.columns import build_column_names
from spnopt.passes.options import FLOW, LOG_SPACE, MCCORMICK, CompileOptions
from spnopt.passes.rows import format_terms

_MAX_TERMS, _MAX_LIMITS = 6, 4  # in a description


def normalise_limits(rows: Iterable[ProbabilityRow]) -> list[ProbabilityRow]:
    """Return equivalent rows with a weight of 1 and one finite bound, sorted by origin."""
    limits = []
    for row in sorted(rows, key=lambda row: row.origin):
        weight = Fraction(row.weight)
        lower, upper = sorted((row.lower / weight, row.upper / weight))
        scaled = row._replace(weight=1, terms={c: a / weight for c, a in row.terms.items()})
        if lower > -math.inf:
            limits.append(scaled._replace(lower=lower, upper=math.inf))
        if upper < math.inf:
            limits.append(scaled._replace(lower=-math.inf, upper=upper))
    return limits


def is_threshold(row: ProbabilityRow) -> bool:
    """Whether the row is an unconditional lower limit on the log-probability alone."""
    return row.is_lower_limit and not row.terms and not row.literals


def describe_task(
    constraints: LinearConstraints, objective: Objective, rows: Sequence[ProbabilityRow]
) -> list[tuple[str, str]]:
    """Return a custom objective and the first limits, over the columns' names, with labels."""
    if objective.is_default and not rows:
        return []
    names, lines = build_column_names(constraints), []

    def format_sum(sign: int, weight: Exact, terms: ExactTerms, offset: Exact = 0) -> str:
        parts = [(weight, "log_probability()"), *((a, names[c]) for c, a in terms.items())]
        shown = [(float(sign * a), name) for a, name in [*parts, (offset, "")] if a]
        return format_terms(shown[:_MAX_TERMS]) + " + ..." * (len(shown) > _MAX_TERMS)

    if not objective.is_default:
        text = format_sum(objective.sign, objective.weight, objective.terms, objective.offset)
        lines.append(("objective", f"{'maximize' if objective.sign > 0 else 'minimize'} {text}"))
    for row in (limits := normalise_limits(rows))[:_MAX_LIMITS]:
        sense, bound = (">=", row.lower) if row.is_lower_limit else ("<=", row.upper)
        guards = (f" if {names[x]}" if x >= 0 else f" unless {names[~x]}" for x in row.literals)
        text = f"{format_sum(1, 1, row.terms)} {sense} {float(bound):.6g}{''.join(guards)}"
        lines.append(("limit", text))
    if len(limits) > _MAX_LIMITS:
        lines.append(("limit", f"and {len(limits) - _MAX_LIMITS:,} more"))
    return lines


def select_lowering(
    options: CompileOptions, objective: Objective, rows: Sequence[ProbabilityRow]
) -> CompileOptions:
    """Return options whose lowering can express the objective and the rows, or else raise."""
    if options.lowering == MCCORMICK or options.is_paper_form:
        if objective.weight and not objective.is_default:
            cause = "an objective with log_probability(), other than maximising it alone"
        elif not all(map(is_threshold, rows)):
            cause = "a limit on log_probability(), other than an unconditional constant lower one"
        else:
            return options
        option = "formulation='paper'" if options.is_paper_form else "lowering='mccormick'"
        raise QueryError(
            f"{option} is linear in the probability, not its logarithm, so it cannot express "
            f"{cause}: compile without that option"
        )
    if objective.weight >= 0 and all(row.is_lower_limit for row in rows):
        return options
    if options.lowering == FLOW:
        cause = "the objective" if objective.weight < 0 else "an upper or conditional limit"
        raise QueryError(
            f"{cause} pushes log_probability() down, but lowering='flow' limits it only from "
            "above: compile with lowering='log-space' or 'auto'"
        )
    return replace(options, lowering=LOG_SPACE)
