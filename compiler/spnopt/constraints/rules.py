"""Constraints with their source locations, read from text, files and Python objects."""

import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from spnopt._support.files import PathLike
from spnopt.constraints.bdd import from_bdd
from spnopt.constraints.expressions import (
    Comparison,
    Constraint,
    Key,
    Number,
    ObjectiveStatement,
    to_condition,
    to_expression,
)
from spnopt.constraints.grammar import Parser
from spnopt.constraints.linear import Helper
from spnopt.errors import BudgetError, ConstraintError, SpnoptError
from spnopt.text import read_text

# Fast path: generated files have long linear rows of one shape, which the parser reads the same.
_NAME = r"(?!(?i:and|or|not|in)\b)[A-Za-z_]\w*+"
_TERM = rf"-?+(?:[0-9]{{1,18}}+ )?+(?:\[{_NAME} = [0-9]{{1,18}}+\]|{_NAME})"
_SUM = rf"{_TERM}(?: [+-] {_TERM})*+"
_FAST_ROW = re.compile(rf"(?!\w+ !?= )({_SUM}) ([<>!]=|[<>=]) (-?[0-9]{{1,18}})")
_FAST_TERM = re.compile(r"(- |)(-?)([0-9]*+) ?\[?([A-Za-z_]\w*+)(?: = ([0-9]++)\])?")
_OBJECTIVE = re.compile(r"\s*(max|min)imi[sz]e\b(?!\s*:)", re.IGNORECASE)


class Rule(NamedTuple):
    """A constraint, an objective or a helper's declaration, independent of any problem."""

    body: Constraint | Helper | ObjectiveStatement
    name: str | None = None
    source_text: str | None = None
    source: str | None = None
    line: int | None = None

    @property
    def text(self) -> str:
        return repr(self.body) if self.source_text is None else self.source_text

    @property
    def location(self) -> str:
        """The rule's `source`, `line` and `name`, omitting those that are None."""
        return _format_location(self.source, self.line, self.name)

    def __str__(self) -> str:
        return f"{self.location}: {self.text}" if self.location else self.text

    def add_error_location(self, error: SpnoptError) -> SpnoptError:
        """Return `error` prefixed with this rule's location."""
        noun = "objective" if isinstance(self.body, ObjectiveStatement) else "constraint"
        return _prefix_error(error, self.location, self.text, noun)


def parse(text: str, source: str | None = None, name: str | None = None) -> list[Rule]:
    """Parse one constraint from each line. `source` identifies the text in error messages."""
    lines = text.splitlines()
    has_line_numbers = source is not None or len(lines) > 1
    rules = []
    for index, line in enumerate(lines):
        line_number = index + 1 if has_line_numbers else None
        if match := _FAST_ROW.fullmatch(line):
            rules.append(Rule(_parse_fast_row(*match.groups()), name, line, source, line_number))
            continue
        parser = Parser(line)
        if parser.kind == "end":
            continue
        try:
            inline_name, bodies = parser.parse_statement()
        except SpnoptError as error:
            location = _format_location(source, line_number, name)
            # Tried second, since a constraint may start with a variable of this name.
            if keyword := _OBJECTIVE.match(line):
                parser = Parser(line)
                parser.advance()
                objective = _parse_objective(parser, keyword[1].lower() == "max", location)
                rules.append(Rule(objective, name, _get_text(parser, 0), source, line_number))
                continue
            raise _prefix_error(error, location, line.strip()) from None
        body_text = _get_text(parser, 0 if inline_name is None else 2)
        rules += [Rule(x, inline_name or name, body_text, source, line_number) for x in bodies]
    return rules


def read_constraints(path: PathLike) -> list[Rule]:
    """Read a UTF-8 file of constraints, to be added to any number of problems."""
    return parse(read_text(path), str(path))


def as_rules(value: object, name: str | None) -> list[Rule]:
    """Convert any argument of `Problem.add` to rules."""
    if isinstance(value, str):
        return parse(value, name=name)
    if isinstance(value, Rule):
        return [value if name is None else value._replace(name=name)]
    libraries = {base.__module__.partition(".")[0] for base in type(value).__mro__}
    if "sympy" in libraries:
        from spnopt.constraints.symbolic import from_sympy

        return [Rule(from_sympy(value), name, str(value))]
    if "dd" in libraries:
        return [Rule(from_bdd(value), name)]
    if isinstance(value, Iterable) and not isinstance(value, Mapping | bytes):
        return [rule for item in value for rule in as_rules(item, name)]
    return [Rule(to_condition(value), name)]


def to_objective_rule(value: object, is_maximised: bool) -> Rule:
    """Convert the argument of `Problem.maximize` or `minimize`."""
    if not isinstance(value, str):
        return Rule(ObjectiveStatement(to_expression(value), is_maximised))
    parser = Parser(value)
    if "\n" in value[parser.tokens[-1].start :].strip():
        raise ConstraintError("a comment must be at the end of an objective")
    objective = _parse_objective(parser, is_maximised, "")
    return Rule(
        objective, None, f"{'maximize' if is_maximised else 'minimize'} {_get_text(parser, 0)}"
    )


def _parse_objective(parser: Parser, is_maximised: bool, location: str) -> ObjectiveStatement:
    try:
        return ObjectiveStatement(parser.parse_expression(), is_maximised)
    except SpnoptError as error:
        raise _prefix_error(error, location, parser.line.strip(), "objective") from None


def _get_text(parser: Parser, first_token: int) -> str:
    return parser.line[parser.tokens[first_token].start : parser.tokens[-1].start].rstrip()


def _parse_fast_row(left: str, sense: str, bound: str) -> Comparison:
    terms: dict[Key, Number] = {}
    for binary_minus, unary_minus, digits, name, label in _FAST_TERM.findall(left):
        key = (name, label) if label else name
        coefficient = int(digits) if digits else 1
        if bool(binary_minus) != bool(unary_minus):
            coefficient = -coefficient
        terms[key] = terms.get(key, 0) + coefficient
    return Comparison(terms, sense, int(bound))


def _format_location(source: str | None, line: int | None, name: str | None) -> str:
    return ", ".join(str(part) for part in (source, line and f"line {line}", name) if part)


def _prefix_error(
    error: SpnoptError, location: str, text: str, noun: str = "constraint"
) -> SpnoptError:
    excerpt = text if len(text) <= 60 else f"{text[:57]}..."
    error_type = BudgetError if isinstance(error, BudgetError) else ConstraintError
    return error_type(f"{location or f'{noun} {excerpt!r}'}: {error}")
