"""LP and MPS writers. Those of OR-Tools keep six digits; `repr` round-trips every double."""

import math
from collections.abc import Iterator
from itertools import batched, compress, pairwise

from spnopt.passes.encoding.mip_limits import LinearObjective
from spnopt.passes.rows import LinearRows

_MIN_TERMS_PER_LINE = 2  # with the longest names, within CPLEX's limit of 560 characters
_TARGET_LINE_LENGTH = 200  # shorter names allow more terms on a line
_MAX_COEFFICIENT_LENGTH = 26  # a signed double, and two separators
_CONSTANT = "_constant"  # a column fixed at 1, since readers disagree on an objective's offset
_MPS_ROW_TYPES = {"=": "E", "<=": "L", ">=": "G"}


def format_lp(rows: LinearRows, objective: LinearObjective, comments: list[str]) -> str:
    return "\n".join([*(f"\\ {text}" for text in comments), *_iter_lp_lines(rows, objective), ""])


def format_mps(rows: LinearRows, objective: LinearObjective, comments: list[str]) -> str:
    return "\n".join([*(f"* {text}" for text in comments), *_iter_mps_lines(rows, objective), ""])


def _iter_one_sided_rows(rows: LinearRows) -> Iterator[tuple[str, int, int, str, str]]:
    """Yield (name, first entry, end entry, sense, rhs). A range is split to keep it exact."""
    for row, (first, end) in enumerate(pairwise(rows.start.tolist())):
        for name, sense, rhs in rows.list_bounds(row):
            yield name, first, end, sense, _format_number(rhs)


def _iter_domains(rows: LinearRows) -> Iterator[tuple[str, float, float]]:
    bounds = rows.column_lower.tolist(), rows.column_upper.tolist()
    return zip(rows.column_names, *bounds, strict=True)


def _format_number(value: float) -> str:
    return repr(value).removesuffix(".0")


def _format_term(coefficient: float, name: str) -> str:
    return f"{'+' * (coefficient > 0)}{_format_number(coefficient)} {name}"


def _iter_lp_lines(rows: LinearRows, objective: LinearObjective) -> Iterator[str]:
    names = rows.column_names
    term_length = _MAX_COEFFICIENT_LENGTH + max(map(len, names))
    terms_per_line = max(_MIN_TERMS_PER_LINE, _TARGET_LINE_LENGTH // term_length)

    def join_terms(terms: list[str]) -> str:
        if len(terms) <= terms_per_line:
            return " ".join(terms) or f"0 {names[0]}"
        return "\n  ".join(map(" ".join, batched(terms, terms_per_line, strict=False)))

    costs = [_format_term(a, names[column]) for column, a in objective.terms.items()]
    costs += [_format_term(objective.offset, _CONSTANT)] * bool(objective.offset)
    yield "Maximize" if objective.is_maximised else "Minimize"
    yield f" _objective: {join_terms(costs).removeprefix('+')}"
    yield "Subject To"
    entries = zip(rows.coefficient.tolist(), rows.column.tolist(), strict=True)
    terms = [_format_term(a, names[column]) for a, column in entries]
    for name, first, end, sense, rhs in _iter_one_sided_rows(rows):
        yield f" {name}: {join_terms(terms[first:end])} {sense} {rhs}"
    yield "Bounds"
    for name, lower, upper in _iter_domains(rows):
        if lower == -math.inf:
            yield f" {name} free"
        else:
            yield f" {_format_number(lower)} <= {name} <= {_format_number(upper)}"
    if objective.offset:
        yield f" 1 <= {_CONSTANT} <= 1"
    yield "Generals"
    yield from (f" {name}" for name in compress(names, rows.is_integer))
    yield "End"


def _iter_mps_lines(rows: LinearRows, objective: LinearObjective) -> Iterator[str]:
    direction = "MAX" if objective.is_maximised else "MIN"
    yield f"NAME spnopt\nOBJSENSE\n    {direction}\nROWS\n N  _objective"
    by_column: list[list[str]] = [[] for _ in range(rows.column_count)]
    for column, cost in objective.terms.items():
        by_column[column].append(f"_objective {_format_number(cost)}")
    columns, values = rows.column.tolist(), list(map(_format_number, rows.coefficient.tolist()))
    rhs_lines = []
    for name, first, end, sense, rhs in _iter_one_sided_rows(rows):
        yield f" {_MPS_ROW_TYPES[sense]}  {name}"
        for k in range(first, end):
            by_column[columns[k]].append(f"{name} {values[k]}")
        if rhs != "0":
            rhs_lines.append(f"    _rhs {name} {rhs}")
    yield "COLUMNS\n    _first 'MARKER' 'INTORG'"
    for is_integer in (True, False):
        named = zip(rows.column_names, by_column, strict=True)
        for name, entries in compress(named, rows.is_integer == is_integer):
            yield from (f"    {name} {entry}" for entry in entries or ["_objective 0"])
        if is_integer:
            yield "    _last 'MARKER' 'INTEND'"
    if objective.offset:
        yield f"    {_CONSTANT} _objective {_format_number(objective.offset)}"
    yield "RHS"
    yield from rhs_lines
    yield "BOUNDS"
    for name, lower, upper in _iter_domains(rows):
        if lower == -math.inf:
            yield f" FR _bounds {name}"
            continue
        if lower:
            yield f" LO _bounds {name} {_format_number(lower)}"
        yield f" UP _bounds {name} {_format_number(upper)}"
    if objective.offset:
        yield f" FX _bounds {_CONSTANT} 1"
    yield "ENDATA"
