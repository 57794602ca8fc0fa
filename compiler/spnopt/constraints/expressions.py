"""Syntax trees over variable names, independent of any problem.

Except for a BDD, the `repr` of a node is text that the grammar parses to an equivalent node.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from decimal import Decimal
from enum import Enum
from fractions import Fraction
from numbers import Rational, Real
from typing import Any, NoReturn

import numpy as np

from spnopt._support.readonly import ReadOnly, ReadOnlyDict
from spnopt.constraints.tokens import format_label, format_name, quote_text
from spnopt.errors import BudgetError, ConstraintError

MAX_DEPTH = 50  # of nested conditions; it also bounds every recursion in this package
MAX_SIZE = 1_000_000  # conditions in one constraint; shared subtrees can expand exponentially


class CircuitTerm(Enum):
    LOG_PROBABILITY = "log_probability()"


LOG_PROBABILITY = CircuitTerm.LOG_PROBABILITY

type Number = int | Fraction
# A term is a variable's value, the indicator of one of its labels, a condition's truth value, or
# the log-probability.
type Key = str | tuple[str, object] | Constraint | CircuitTerm


def to_exact(value: object) -> Number:
    """Convert a number without rounding. A float is taken as the decimal that it prints as."""
    if isinstance(value, int | np.integer | np.bool_):
        return int(value)
    if isinstance(value, float) and math.isfinite(value):
        number = Fraction(Decimal(str(value)))  # twice as fast as parsing the text as a fraction
    elif isinstance(value, Rational):
        number = Fraction(int(value.numerator), int(value.denominator))
    elif isinstance(value, Real | Decimal) and math.isfinite(value):
        number = Fraction(str(value))
    else:
        raise ConstraintError(f"expected an expression or a finite number, got {value!r:.60}")
    return number.numerator if number.denominator == 1 else number


class Operand(ReadOnly):
    """The operators that expressions and constraints share. A constraint evaluates to 1 or 0."""

    __slots__ = ()
    __array_ufunc__ = None  # so that a numpy number on the left defers to these operators
    __hash__ = object.__hash__

    def __add__(self, other: object) -> Expression:
        return sum_scaled([(1, self), (1, other)])

    __radd__ = __add__

    def __sub__(self, other: object) -> Expression:
        return sum_scaled([(1, self), (-1, other)])

    def __rsub__(self, other: object) -> Expression:
        return sum_scaled([(1, other), (-1, self)])

    def __neg__(self) -> Expression:
        return sum_scaled([(-1, self)])

    def __mul__(self, other: object) -> Expression:
        left, right = to_expression(self), to_expression(other)
        if left.terms and right.terms:
            raise ConstraintError("a product of two variables is not linear")
        return sum_scaled([(right.constant, left) if left.terms else (left.constant, right)])

    __rmul__ = __mul__

    def __truediv__(self, other: object) -> Expression:
        divisor = to_expression(other)
        if divisor.terms or not divisor.constant:
            raise ConstraintError("a divisor must be a non-zero constant")
        return sum_scaled([(1 / Fraction(divisor.constant), self)])

    def __le__(self, other: object) -> Constraint:
        return make_comparison(self, "<=", other)

    def __lt__(self, other: object) -> Constraint:
        return make_comparison(self, "<", other)

    def __ge__(self, other: object) -> Constraint:
        return make_comparison(self, ">=", other)

    def __gt__(self, other: object) -> Constraint:
        return make_comparison(self, ">", other)

    def __eq__(self, other: object) -> Constraint:  # type: ignore[override]
        return make_comparison(self, "=", other)

    def __ne__(self, other: object) -> Constraint:  # type: ignore[override]
        return make_comparison(self, "!=", other)

    def __and__(self, other: object) -> Constraint:
        return apply_connective("and", [self, other])

    def __or__(self, other: object) -> Constraint:
        return apply_connective("or", [self, other])

    __rand__, __ror__ = __and__, __or__

    def __invert__(self) -> Constraint:
        return apply_connective("not", [self])

    def __xor__(self, other: object) -> Constraint:
        return self.iff(apply_connective("not", [other]))

    def implies(self, other: object) -> Constraint:
        return apply_connective("or", [~self, other])

    def iff(self, other: object) -> Constraint:
        return apply_connective("<->", [self, other])

    def __bool__(self) -> NoReturn:
        raise ConstraintError(
            "a constraint is neither true nor false until it is solved: write a <= x <= b as "
            "(a <= x) & (x <= b), and use & | ~ on conditions in parentheses, not and, or, not"
        )


@dataclass(frozen=True, init=False, eq=False)
class Expression(Operand):
    """A linear expression with exact coefficients."""

    terms: dict[Key, Number]
    constant: Number = 0

    def __init__(self, terms: dict[Key, Number], constant: Number = 0) -> None:
        fields = vars(self)  # the parser creates one per token, and the generated method is slow
        fields["terms"], fields["constant"] = ReadOnlyDict(terms), constant

    @property
    def key(self) -> Key | None:
        """The term's key, if the expression is a single term with coefficient 1."""
        return None if self.constant else get_single_key(self.terms)

    def __repr__(self) -> str:
        parts = [
            (a, f"{'' if abs(a) == 1 else f'{_format_number(abs(a))} '}{_format_key(key)}")
            for key, a in self.terms.items()
        ]
        if self.constant or not parts:
            parts.append((self.constant, _format_number(abs(self.constant))))
        text = " ".join(f"{'-' if a < 0 else '+'} {part}" for a, part in parts)
        return text[2:] if text[0] == "+" else f"-{text[2:]}"


def get_single_key(terms: dict[Key, Number]) -> Key | None:
    """Return the key of the only term, if there is exactly one and its coefficient is 1."""
    if len(terms) != 1:
        return None
    ((key, coefficient),) = terms.items()
    return key if coefficient == 1 else None


def _format_number(number: Any) -> str:
    """Return a float's shortest decimal if that is exact, and otherwise an integer or a ratio."""
    if number.denominator > 1 and abs(number) < 2**53:
        decimal = repr(float(number))
        return decimal if Fraction(decimal) == number else str(number)
    return str(number)


def _format_key(key: Key) -> str:
    if isinstance(key, str):
        return format_name(key)
    if isinstance(key, CircuitTerm):
        return key.value
    if isinstance(key, tuple):
        return f"[{format_name(key[0])} = {format_label(key[1])}]"
    return repr(key) if isinstance(key, Proposition) else f"[{key!r}]"


class Constraint(Operand):
    """A condition on variables. Pass it to `Problem.add`, or combine it with others."""

    depth = 0
    size = 1


@dataclass(frozen=True, eq=False)
class Comparison(Constraint):
    terms: dict[Key, Number]
    sense: str
    bound: Number
    is_label_test: bool = False  # written as `x = 7` or `x != 7`, so 7 must be in x's domain

    def __post_init__(self) -> None:
        vars(self)["terms"] = ReadOnlyDict(self.terms)

    def __repr__(self) -> str:
        return f"{Expression(self.terms)!r} {self.sense} {_format_number(self.bound)}"


@dataclass(frozen=True, eq=False)
class Proposition(Constraint):
    """A 0/1 variable, or an indicator, is 1."""

    key: str | tuple[str, object]

    def __repr__(self) -> str:
        return f"[{format_name(self.key)}]" if isinstance(self.key, str) else _format_key(self.key)


@dataclass(frozen=True, eq=False)
class LabelEquality(Constraint):
    """Two variables have the same label."""

    left: str
    right: str
    is_unquoted: bool = False  # then `right` may be a label of `left` instead of a variable

    def __repr__(self) -> str:
        right = self.right if self.is_unquoted else quote_text(self.right, "`")
        return f"{format_name(self.left)} = {right}"


@dataclass(frozen=True, eq=False)
class BooleanOp(Constraint):
    connective: str  # "and", "or", "not" or "<->"
    operands: list[Constraint]

    def __repr__(self) -> str:
        if not self.operands:
            return "0 = 0" if self.connective == "and" else "0 = 1"
        texts = [f"({x!r})" if isinstance(x, BooleanOp) else repr(x) for x in self.operands]
        return f"not {texts[0]}" if self.connective == "not" else f" {self.connective} ".join(texts)


@dataclass(frozen=True, eq=False)
class AgreeAtMost(Constraint):
    """No value is taken by more than `max_count` of the operands."""

    max_count: int
    operands: list[Expression]

    def __repr__(self) -> str:
        prefix = "all_different(" if self.max_count == 1 else f"agree_at_most({self.max_count}, "
        return f"{prefix}{', '.join(map(repr, self.operands))})"


@dataclass(frozen=True, eq=False)
class TableConstraint(Constraint):
    """The variables' labels form one of the rows."""

    names: list[str]
    rows: list[tuple[object, ...]]

    def __repr__(self) -> str:
        rows = ", ".join(f"({', '.join(map(format_label, row))})" for row in self.rows)
        return f"({', '.join(map(format_name, self.names))}) in {{{rows}}}"


@dataclass(frozen=True, eq=False)
class AutomatonConstraint(Constraint):
    """Some path from state 0 that reads the variables' labels ends in an accepting state."""

    names: list[str]
    accepting: list[int]
    transitions: list[tuple[int, object, int]]

    def __repr__(self) -> str:
        names, accepting = map(format_name, self.names), map(str, self.accepting)
        triples = ", ".join(f"({', '.join(map(format_label, x))})" for x in self.transitions)
        return f"automaton(({', '.join(names)}), 0, {{{', '.join(accepting)}}}, {{{triples}}})"


@dataclass(frozen=True, eq=False)
class ObjectiveStatement:
    expression: Expression
    is_maximised: bool

    def __repr__(self) -> str:
        return f"{'maximize' if self.is_maximised else 'minimize'} {self.expression!r}"


@dataclass(frozen=True, eq=False)
class BddConstraint(Constraint):
    """A BDD. Node 0 is false, 1 is true, n + 2 is `nodes[n]`, and the root is last."""

    conditions: list[Constraint]
    nodes: list[tuple[int, int, int]]  # index in `conditions`, low child, high child

    def __repr__(self) -> str:
        return f"<BDD over {', '.join(map(repr, self.conditions))}>"


def record_nesting(
    parent: Constraint, children: Iterable[object], depth: int = 0, size: int = 1
) -> Constraint:
    """Add the conditions among `children` to a new node's `depth` and `size`, and check both."""
    for child in children:
        if isinstance(child, Constraint):
            depth, size = max(depth, child.depth + 1), size + child.size
    if depth > MAX_DEPTH:
        raise BudgetError(f"conditions are nested more than {MAX_DEPTH} deep")
    if size > MAX_SIZE:
        raise BudgetError(f"one constraint contains more than {MAX_SIZE:,} conditions")
    if depth:
        vars(parent).update(depth=depth, size=size)
    return parent


def to_expression(value: object) -> Expression:
    if isinstance(value, Expression):
        return value
    if isinstance(value, Constraint):
        return Expression({value: 1})
    return Expression({}, to_exact(value))


def to_condition(value: object) -> Constraint:
    if isinstance(value, Constraint):
        return value
    if isinstance(value, bool | np.bool_):
        return BooleanOp("and" if value else "or", [])
    key = value.key if isinstance(value, Expression) else None
    if key is None or isinstance(key, CircuitTerm):
        raise ConstraintError(f"{value!r:.60} is not a condition: compare it, or add parentheses")
    return key if isinstance(key, Constraint) else Proposition(key)


def sum_scaled(pairs: Iterable[tuple[Number, object]]) -> Expression:
    """Return the sum of `factor * value` over the `(factor, value)` pairs, in one pass."""
    terms: dict[Key, Number] = {}
    constant: Number = 0
    for factor, value in pairs:
        summand = to_expression(value)
        if summand.constant:
            constant += factor * summand.constant
        if factor == 1 and not terms:
            terms = summand.terms.copy()
            continue
        for key, coefficient in summand.terms.items():
            term = factor if coefficient == 1 else factor * coefficient
            terms[key] = terms[key] + term if key in terms else term
    return Expression(terms, constant)


def make_comparison(left: Any, sense: str, right: Any) -> Constraint:
    name = left.key if isinstance(left, Expression) else None
    if isinstance(name, str) and sense in ("=", "!="):
        if not isinstance(right, Operand | str):
            return Comparison({name: 1}, sense, to_exact(right), is_label_test=True)
        key = right.key if isinstance(right, Expression) else None
        if isinstance(right, str) or isinstance(key, str):
            test = LabelEquality(name, key) if isinstance(key, str) else Proposition((name, right))
            return test if sense == "=" else ~test
    difference = sum_scaled([(1, left), (-1, right)])
    comparison = Comparison(difference.terms, sense, -difference.constant)
    return record_nesting(comparison, difference.terms)


def apply_connective(connective: str, values: Iterable[object]) -> Constraint:
    """Join conditions. A chain of `and` or of `or` is flattened, so its depth is constant."""
    operands: list[Constraint] = []
    children, depth, size, can_flatten = [], 0, 1, connective in ("and", "or")
    for operand in map(to_condition, values):
        if can_flatten and isinstance(operand, BooleanOp) and operand.connective == connective:
            operands += operand.operands
            depth, size = max(depth, operand.depth), size + operand.size - 1
        else:
            operands.append(operand)
            children.append(operand)
    return record_nesting(BooleanOp(connective, operands), children, depth, size)
