"""Conversion of numbers to sympy, and of sympy to LaTeX. sympy is imported on first use."""

from fractions import Fraction
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import sympy

_LATEX_ESCAPES = str.maketrans(
    {c: rf"\char{ord(c)}{{}}" for c in "\\^~<>"} | {c: "\\" + c for c in "{}$&#%_"}
)


def convert_number(number: float | Fraction) -> sympy.Expr:
    """Return a `Rational`, unless `number` is a float that is not an exactly held integer."""
    import sympy

    if isinstance(number, float) and not (number.is_integer() and abs(number) < 2**53):
        return sympy.Float(number)
    return sympy.Rational(*number.as_integer_ratio())


def format_latex(expression: sympy.Basic) -> str:
    """Format as LaTeX with six significant digits. Non-alphanumeric names become escaped text."""
    import sympy

    names = {
        symbol: rf"\text{{{symbol.name.translate(_LATEX_ESCAPES)}}}"
        for symbol in expression.free_symbols
        if not symbol.name.isalnum()
    }
    rounded = {number: sympy.Float(number, 6) for number in expression.atoms(sympy.Float)}
    return str(sympy.latex(expression.xreplace(rounded), symbol_names=names))
