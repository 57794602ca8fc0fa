"""A recursive-descent parser for one line of constraint text.

line       = "bool" names | "int" names "in" integer ".." integer | [word ":"] formula
           | ("maximize" | "minimize") sum
formula    = implies ["<->" implies]
implies    = or_chain {"->" or_chain}
or_chain   = and_chain {"or" and_chain}
and_chain  = negation {"and" negation}
negation   = {"not"} comparison
comparison = sum [sense sum | ["not"] "in" labels]
sum        = product {("+" | "-") product}
product    = factor {("*" | "/") factor}            "*" is optional after a number
factor     = {"+" | "-"} (number | word | "[" formula "]" | [function] "(" items ")")
"""

import re
from collections.abc import Callable, Sequence
from typing import Any

from spnopt._support.formatting import format_suggestion
from spnopt.constraints import expressions as syntax
from spnopt.constraints import functions
from spnopt.constraints.cursor import NAME_KINDS, Cursor, parse_number
from spnopt.constraints.expressions import MAX_DEPTH, Constraint, Expression, apply_connective
from spnopt.constraints.linear import Helper
from spnopt.errors import BudgetError, ConstraintError

_MAX_FACTORS = 10  # with `MAX_DIGITS`, it bounds the size of a product's exact coefficient
_CONNECTIVES = ("and", "or", "->", "<->")  # in decreasing order of precedence
_IMPLICIT_FACTOR_KINDS = frozenset({*NAME_KINDS, "[", "("})
_SENSES = frozenset({"<=", ">=", "=", "<", ">", "!="})
_LIST_FUNCTIONS: dict[str, Callable[[list[Any]], object]] = {
    "sum": functions.total,
    "count": functions.count,
    "all_of": functions.all_of,
    "any_of": functions.any_of,
    "all_different": functions.all_different,
}
_CARDINALITY_FUNCTIONS: dict[str, Callable[[object, list[Any]], object]] = {
    "at_most": functions.at_most,
    "at_least": functions.at_least,
    "exactly": functions.exactly,
    "agree_at_most": functions.agree_at_most,
}
_PADDED_NUMERAL = re.compile(r"0[0-9]+|[0-9]+\.[0-9]*0")  # a label such as 007 or 3.10
_DECLARATION = re.compile(r"\s*(?:int|bool)\s+(?!(?:and|or|not|in)\b)[\w\"'`]", re.IGNORECASE)


def _join_chain(connective: str, operands: list[Any]) -> Constraint:
    if connective == "->":
        premises = [apply_connective("not", [operand]) for operand in operands[:-1]]
        return apply_connective("or", [*premises, operands[-1]])
    if connective == "<->" and len(operands) > 2:
        raise ConstraintError("a chain of <-> is ambiguous: add parentheses")
    return apply_connective(connective, operands)


class Parser(Cursor):
    def parse_statement(self) -> tuple[str | None, Sequence[Constraint | Helper]]:
        """Return the line's `name:` prefix, and its constraint or the helpers that it declares."""
        if _DECLARATION.match(self.line):
            return None, self._parse_declaration()
        name = None
        if self.kind in (*NAME_KINDS, "number") and self.peek(1) == ":":
            name = self.advance()
            self.advance()
        value = self._parse_formula()
        self.expect("end", "the end of the constraint")
        if not isinstance(value, Constraint):
            raise self.make_error("a comparison such as <=, >= or =")
        return name, [value]

    def parse_expression(self) -> Expression:
        """Parse the rest of the line as an objective's expression."""
        value, _ = self._parse_operand()
        self.expect("end", "the end of the objective")
        return syntax.to_expression(value)

    def _parse_declaration(self) -> list[Helper]:
        is_boolean = self.advance().lower() == "bool"
        groups = self.parse_list(self.parse_names)
        lower, upper = 0, 1
        if not is_boolean:
            self.expect("in", "a range, as in 'int n in 0..10'")
            lower = self.parse_integer()
            self.expect("..")
            upper = self.parse_integer()
        self.expect("end", "the end of the declaration")
        return [Helper(name, lower, upper) for names in groups for name in names]

    def _parse_formula(self) -> Any:
        self.depth += 1
        if self.depth > MAX_DEPTH:
            raise BudgetError(f"brackets are nested more than {MAX_DEPTH} deep")
        value = self._parse_negation()
        if self.kind in _CONNECTIVES:
            value = self._parse_chains(value, len(_CONNECTIVES))
        self.depth -= 1
        return value

    def _parse_chains(self, value: Any, level_count: int) -> Any:
        """Continue from the operand `value`, through the first `level_count` precedence levels."""
        for level, connective in enumerate(_CONNECTIVES[:level_count]):
            operands = [value]
            while self.accept(connective):
                operands.append(self._parse_chains(self._parse_negation(), level))
            if len(operands) > 1:
                value = _join_chain(connective, operands)
        return value

    def _parse_negation(self) -> Any:
        negation_count = 0
        while self.kind == "not":
            self.advance()
            negation_count += 1
        value = self._parse_comparison()
        if negation_count % 2:
            return apply_connective("not", [value])
        return syntax.to_condition(value) if negation_count else value

    def _parse_comparison(self) -> Any:
        left, left_kind = self._parse_operand()
        if self.kind == "in" or (self.kind == "not" and self.peek(1) == "in"):
            build_table = functions.forbidden if self.accept("not") else functions.allowed
            self.advance()
            return build_table(left, self.parse_bracketed(self.parse_row))
        sense = self.kind
        if sense not in _SENSES:
            return left
        self.advance()
        left_text = self.tokens[self.index - 2].text
        right, kind = self._parse_operand()
        if self.kind in _SENSES:
            raise ConstraintError("comparisons cannot be chained: write 'a <= x and x <= b'")
        if sense not in ("=", "!="):
            return syntax.make_comparison(left, sense, right)
        text = self.tokens[self.index - 1].text
        if left_kind == "number" and kind in NAME_KINDS:
            left, left_kind, right, kind, text = right, kind, left, left_kind, left_text
        if kind == "number" and left_kind in NAME_KINDS:
            is_padded = right.constant >= 0 and _PADDED_NUMERAL.fullmatch(text)
            return syntax.make_comparison(left, sense, text if is_padded else right.constant)
        name = left.key if isinstance(left, Expression) else None
        if kind == "word" and isinstance(name, str):
            equality = syntax.LabelEquality(name, text, is_unquoted=True)
            return equality if sense == "=" else ~equality
        is_label = kind == "quoted" and isinstance(name, str)
        return syntax.make_comparison(left, sense, text if is_label else right)

    def _parse_operand(self) -> tuple[Any, str | None]:
        """Parse a sum. If it is one token, or one negative number, also return the token's kind."""
        start = self.index + (self.kind == "-" and self.peek(1) == "number")
        pairs = [(1, self._parse_product())]
        while self.kind in ("+", "-"):
            pairs.append((1, self._parse_product()))  # the first factor consumes the sign
        value = syntax.sum_scaled(pairs) if len(pairs) > 1 else pairs[0][1]
        return value, self.tokens[start].kind if self.index == start + 1 else None

    def _parse_product(self) -> Any:
        value, factor_count = self._parse_factor(), 1
        while True:
            kind = self.kind
            if kind in ("*", "/"):
                self.advance()
            elif kind not in _IMPLICIT_FACTOR_KINDS or self.tokens[self.index - 1].kind != "number":
                return value
            left, right = syntax.to_expression(value), self._parse_factor()
            value = left / right if kind == "/" else left * right
            factor_count += 1
            if factor_count > _MAX_FACTORS:
                raise BudgetError(f"a product has more than {_MAX_FACTORS} factors")

    def _parse_factor(self) -> Any:
        sign = self.parse_sign()
        value: Any
        if self.kind == "number":
            return Expression({}, sign * parse_number(self.advance()))
        if self.kind == "word" and self.peek(1) == "(":
            value = self._parse_call()
        elif self.kind in NAME_KINDS:
            value = functions.var(self.advance())
        elif self.accept("["):
            key = self.try_parse_indicator()
            value = syntax.Proposition(key) if key else syntax.to_condition(self._parse_formula())
            self.expect("]")
        elif self.accept("("):
            items = self._parse_items()
            value = items if self.kind in ("in", "not") or len(items) > 1 else items[0]
        else:
            raise self.make_error("a number, a variable or an opening bracket")
        return value if sign > 0 else syntax.sum_scaled([(-1, value)])

    def _parse_items(self) -> list[Any]:
        items: list[Any] = []
        while not items or self.accept(","):
            items += [functions.var(x) for x in self.try_parse_range()] or [self._parse_formula()]
        self.expect(")")
        return items

    def _parse_call(self) -> object:
        name = self.advance().lower()
        known = [
            *_LIST_FUNCTIONS,
            *_CARDINALITY_FUNCTIONS,
            "automaton",
            "distance",
            "log_probability",
        ]
        if name not in known:
            raise ConstraintError(f"unknown function {name!r}{format_suggestion(name, known)}")
        self.advance()
        if name == "distance":
            return functions.distance(self.parse_assignment())
        if name == "log_probability":
            self.expect(")")
            return Expression({syntax.LOG_PROBABILITY: 1})
        if name == "automaton":
            return self._parse_automaton()
        items = self._parse_items()
        if name in _LIST_FUNCTIONS:
            return _LIST_FUNCTIONS[name](items)
        if len(items) < 2:
            raise ConstraintError(f"{name} takes a limit, then at least one operand")
        return _CARDINALITY_FUNCTIONS[name](items[0], items[1:])

    def _parse_automaton(self) -> Constraint:
        """Parse `(x0..x9), start, {accepting}, {(state, label, state), ...})`."""
        is_range = self.kind in NAME_KINDS
        groups = [self.parse_names()] if is_range else self.parse_bracketed(self.parse_names)
        self.expect(",", "a comma and the start state")
        start = self.parse_label()
        self.expect(",", "a comma and the accepting states")
        accepting = self.parse_row()
        self.expect(",", "a comma and the transitions")
        transitions = self.parse_bracketed(self.parse_row)
        self.expect(")")
        names = [name for group in groups for name in group]
        return functions.automaton(names, start, accepting, transitions)
