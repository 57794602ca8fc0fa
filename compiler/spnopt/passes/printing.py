"""Conversion of linear rows to sympy, and of rows and equations to LaTeX."""

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

from padd.symbolic import format_latex

if TYPE_CHECKING:
    import sympy

    from spnopt.passes.rows import LinearRows

_MAX_LATEX_LINES = 30  # bounds the size of a notebook's output for a large model


def rows_to_sympy(rows: LinearRows, numbers: Iterable[int] | None = None) -> list[sympy.Rel]:
    """Return the rows at `numbers`, by default all, as relations; a range is a conjunction."""
    import sympy

    def to_number(value: float) -> sympy.Expr:
        return sympy.Integer(int(value)) if value.is_integer() else sympy.Float(value)

    def to_relation(row: int) -> sympy.Rel:
        total = sympy.Add(*(to_number(c) * sympy.Symbol(name) for c, name in rows.get_terms(row)))
        relations = [
            sympy.Rel(total, to_number(bound), "==" if sense == "=" else sense, evaluate=False)
            for _, sense, bound in rows.list_bounds(row)
        ]
        return relations[0] if len(relations) == 1 else sympy.And(*relations, evaluate=False)

    return list(
        map(to_relation, range(len(rows)) if numbers is None else map(rows.get_index, numbers))
    )


def format_aligned_latex(count: int, get_relation: Callable[[int], sympy.Rel]) -> str:
    """Return `count` relations as an `aligned` environment, truncated with an ellipsis."""
    lines = [
        f"&{format_latex(get_relation(index))}" for index in range(min(count, _MAX_LATEX_LINES))
    ]
    lines += [r"&\vdots"] * (count > len(lines))
    return r"$$\begin{aligned}" + r" \\ ".join(lines) + r"\end{aligned}$$"
