"""The named operators of `Manager.apply`."""

import math
import operator
from functools import partial

from padd.algorithms import MAX, MIN, MINUS, PLUS, TIMES, Operation
from padd.errors import LeafError
from padd.polynomial import Leaf, Number, Polynomial
from padd.store import ONE, ZERO

_RELATIONS = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}


def _compare_leaves(symbol: str, left: Leaf, right: Leaf) -> int:
    if isinstance(left, str) != isinstance(right, str):
        raise LeafError(f"`{left!r} {symbol} {right!r}` compares a string label with a number")
    if isinstance(left, Polynomial) or isinstance(right, Polynomial):
        # Subtracting the polynomials would give NaN for equal infinite constants.
        (a, left_terms), (b, right_terms) = _split_constant(left), _split_constant(right)
        coefficients = [*left_terms.terms.values(), *right_terms.terms.values()]
        is_decided = left_terms == right_terms or math.inf in (abs(a), abs(b))
        if not is_decided or math.inf in map(abs, coefficients):
            raise LeafError(
                f"`{left} {symbol} {right}` depends on parameters: substitute them first"
            )
        left, right = a, b
    return int(_RELATIONS[symbol](left, right))


def _split_constant(leaf: Leaf) -> tuple[Number, Polynomial]:
    terms = dict(Polynomial.of(leaf).terms)
    return terms.pop(frozenset(), 0), Polynomial(terms)


def _divide_leaves(dividend: Leaf, divisor: Leaf) -> Leaf:
    """Define 0 / 0 as 0, so that normalising a table leaves its all-zero rows unchanged."""
    if isinstance(divisor, Polynomial):
        raise LeafError(f"expected a number as the divisor, got {divisor}; substitute it first")
    if divisor:
        return dividend / divisor
    if dividend:
        raise LeafError(f"division of {dividend} by zero; only 0 / 0 is defined, as 0")
    return dividend


COMPARISONS = {
    symbol: Operation(partial(_compare_leaves, symbol), accepts_labels=symbol in ("==", "!="))
    for symbol in _RELATIONS
}
# The caller checks that every leaf is 0 or 1, since a terminal case skips the leaves below it.
CONNECTIVES = {
    "and": Operation(min, identity=ONE, absorbing=ZERO, is_idempotent=True),
    "or": Operation(max, identity=ZERO, absorbing=ONE, is_idempotent=True),
    "xor": Operation(lambda a, b: abs(a - b), identity=ZERO),
    "implies": Operation(lambda a, b: max(1 - a, b)),
}
OPERATIONS = {
    "+": PLUS,
    "-": MINUS,
    "*": TIMES,
    "/": Operation(_divide_leaves),
    "max": MAX,
    "min": MIN,
    **COMPARISONS,
    **CONNECTIVES,
}
