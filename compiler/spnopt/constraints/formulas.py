"""Constraints over a problem's columns, with constants folded and negations pushed inwards."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple


class Literal(NamedTuple):
    """A query variable, or a 0/1 helper, is at one of the positions whose bit is set in `mask`."""

    first_column: int  # the variable's first slot, or the helper's column
    mask: int
    domain_size: int

    def negate(self) -> Literal:
        first_column, mask, domain_size = self
        return Literal(first_column, mask ^ ((1 << domain_size) - 1), domain_size)


class Range(NamedTuple):
    """`lower <= sum of coefficient * column <= upper`. A redundant bound is None."""

    terms: tuple[tuple[int, int], ...]
    lower: int | None
    upper: int | None


@dataclass(eq=False, slots=True)
class Junction:
    is_and: bool  # a conjunction; otherwise a disjunction
    operands: list[Formula]


@dataclass(eq=False, slots=True)
class Iff:
    left: Formula
    right: Formula


type Formula = bool | Literal | Range | Junction | Iff


def make_literal(first_column: int, mask: int, size: int) -> Literal | bool:
    return bool(mask) if mask in (0, (1 << size) - 1) else Literal(first_column, mask, size)


def negate(formula: Formula) -> Formula:
    if isinstance(formula, Literal):
        return formula.negate()
    if isinstance(formula, bool):
        return not formula
    if isinstance(formula, Junction):
        return make_junction(not formula.is_and, map(negate, formula.operands))
    if isinstance(formula, Iff):
        return Iff(formula.left, negate(formula.right))
    terms, lower, upper = formula
    below = lower is not None and Range(terms, None, lower - 1)
    above = upper is not None and Range(terms, upper + 1, None)
    return make_or(below, above)


def make_junction(is_and: bool, formulas: Iterable[Formula]) -> Formula:
    """Return the flattened conjunction or disjunction, with at most one literal per variable."""
    literals: dict[int, Literal] = {}
    others: list[Formula] = []
    # Consume the iterator first, so that short-circuiting cannot hide an error in a later operand.
    for item in list(formulas):
        flat = item.operands if isinstance(item, Junction) and item.is_and == is_and else (item,)
        for operand in flat:
            if isinstance(operand, Literal) and (previous := literals.get(operand.first_column)):
                mask = operand.mask & previous.mask if is_and else operand.mask | previous.mask
                operand = make_literal(operand.first_column, mask, operand.domain_size)
            if isinstance(operand, Literal):
                literals[operand.first_column] = operand
            elif not isinstance(operand, bool):
                others.append(operand)
            elif operand != is_and:
                return operand
    operands = [*literals.values(), *others]
    return Junction(is_and, operands) if len(operands) > 1 else operands[0] if operands else is_and


def make_or(*operands: Formula) -> Formula:
    return make_junction(False, operands)


def make_iff(left: Formula, right: Formula) -> Formula:
    if isinstance(right, bool):
        left, right = right, left
    if isinstance(left, bool):
        return right if left else negate(right)
    return Iff(left, right)
