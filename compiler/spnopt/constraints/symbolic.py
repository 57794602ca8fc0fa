"""sympy relations and logic as constraints. Each symbol denotes the variable of that name."""

from functools import reduce
from typing import Any

import sympy

from spnopt.constraints import expressions as syntax
from spnopt.constraints.expressions import MAX_DEPTH, Constraint, Expression, Operand
from spnopt.constraints.functions import total, var
from spnopt.errors import BudgetError, ConstraintError


def from_sympy(relation: Any) -> Constraint:
    return syntax.to_condition(_convert_node(relation, 0))


def _convert_node(node: Any, depth: int) -> Operand:
    if depth > MAX_DEPTH:
        raise BudgetError(f"the sympy expression is nested more than {MAX_DEPTH} deep")
    if isinstance(node, sympy.Symbol):
        return var(node.name)
    if isinstance(node, sympy.Number):
        return Expression({}, syntax.to_exact(float(node) if node.is_Float else node))
    if node is sympy.true or node is sympy.false:
        return syntax.to_condition(bool(node))
    supported = (sympy.Rel, sympy.Add, sympy.Mul, sympy.logic.boolalg.BooleanFunction)
    args = [_convert_node(x, depth + 1) for x in node.args] if isinstance(node, supported) else []
    match node:
        case sympy.Rel():
            return syntax.make_comparison(args[0], node.rel_op.replace("==", "="), args[1])
        case sympy.Add():
            return total(args)
        case sympy.Mul():
            return reduce(Operand.__mul__, map(syntax.to_expression, args))
        case sympy.And() | sympy.Or() | sympy.Not():
            return syntax.apply_connective(type(node).__name__.lower(), args)
        case sympy.Implies():
            return args[0].implies(args[1])
        case sympy.Equivalent():
            return syntax.apply_connective("and", (args[0].iff(x) for x in args[1:]))
        case sympy.Xor():
            return reduce(Operand.__xor__, args)
        case sympy.ITE():
            return args[0].implies(args[1]) & (args[0] | args[2])
    raise ConstraintError(f"{node!s:.60} is neither linear nor logic over linear comparisons")
