"""Conversion to and from sympy and the BDDs of `dd.autoref` or `dd.cudd`, and to networkx."""

import functools
import operator
from collections.abc import Callable, Sequence
from fractions import Fraction
from typing import TYPE_CHECKING, Any

from padd.errors import LeafError, VariableError
from padd.polynomial import Leaf, Parameter, Polynomial

if TYPE_CHECKING:
    import networkx as nx
    import sympy

    from padd.diagram import Diagram
    from padd.manager import Manager


def from_bdd(manager: Manager, function: Any) -> Diagram:
    """Return the 0/1 diagram of a `dd` function, declaring its variables in `manager` if new."""
    bdd = function.bdd
    manager.declare(*sorted(bdd.support(function) - manager.vars.keys(), key=bdd.level_of_var))
    results = {int(bdd.true): manager.constant(1), int(bdd.false): manager.constant(0)}
    stack = [function]
    while stack:
        if int(node := stack.pop()) in results:
            continue
        # `low` and `high` ignore a complemented edge into the node.
        children = [~node.low, ~node.high] if node.negated else [node.low, node.high]
        if pending := [child for child in children if int(child) not in results]:
            stack += [node, *pending]
        else:
            results[int(node)] = manager.branch(node.var, [results[int(c)] for c in children])
    return results[int(function)]


def to_bdd(u: Diagram, bdd: Any, leaf: Leaf | str | Callable[[Leaf], bool] = 1) -> Any:
    """Return the function of the `dd` manager `bdd` that is true where `u` reaches `leaf`.

    `leaf` is a number, a polynomial, a label, or a predicate on leaves.
    """
    manager = u.manager
    predicate = leaf if callable(leaf) else lambda value: value == manager._store.coerce_value(leaf)
    guard = u.map_leaves(lambda value: int(bool(predicate(value))))
    names = sorted(guard.support, key=manager.level_of_var)
    for name in names:
        if manager.vars[name] != 2:
            raise VariableError(f"{name!r} has {manager.vars[name]} values; a BDD requires 2")
    bdd.declare(*names)
    results: dict[Diagram, Any] = {}
    for node in guard.descendants():
        if node.is_leaf:
            results[node] = bdd.true if node.value else bdd.false
        else:
            low, high = node.children
            results[node] = bdd.ite(bdd.var(node.var), results[high], results[low])
    return results[guard]


def to_networkx(u: Diagram) -> nx.MultiDiGraph[int]:
    """Return a graph with node attributes `var` or `value`, and edges keyed by value."""
    import networkx as nx

    graph: nx.MultiDiGraph[int] = nx.MultiDiGraph(root=u.node)
    for diagram in u.descendants():
        if (name := diagram.var) is None:
            graph.add_node(diagram.node, value=diagram.value)
            continue
        graph.add_node(diagram.node, var=name)
        for value, child in zip(u.manager.get_values(name), diagram.children, strict=True):
            graph.add_edge(diagram.node, child.node, key=value)
    return graph


def _get_symbol_values(manager: Manager, name: str) -> Sequence[Any]:
    """Return the numbers that the symbol of `name` takes: indices stand for string labels."""
    values = manager.get_values(name)
    return range(len(values)) if isinstance(values[0], str) else values


def to_sympy(u: Diagram) -> sympy.Expr:
    """Expand a 0/1 variable y as `(1 - y) low + y high`, any other with Kronecker deltas."""
    import sympy

    if ambiguous := u.support & u.parameters:
        raise VariableError(f"{min(ambiguous)!r} names both a variable and a parameter")
    results: dict[Diagram, sympy.Expr] = {}
    for node in u.descendants():
        if node.var is None:
            results[node] = Polynomial.of(node.value).to_sympy()
            continue
        y, cofactors = sympy.Symbol(node.var), [results[child] for child in node.children]
        values = _get_symbol_values(u.manager, node.var)
        guards = [1 - y, y] if values == range(2) else (sympy.KroneckerDelta(y, k) for k in values)
        results[node] = sympy.Add(*map(operator.mul, guards, cofactors, strict=True))
    return results[u]


def from_sympy(manager: Manager, expression: sympy.Expr) -> Diagram:
    """Convert sums, products, positive integer powers, `Max`, `Min` and `KroneckerDelta`.

    A symbol is the declared variable of its name, or else the manager's parameter of that name,
    or else a new continuous parameter. No text is ever parsed.
    """
    import sympy

    if not isinstance(expression, sympy.Basic):
        raise LeafError(f"expected a sympy expression, got {expression!r}")
    operators = {sympy.Add: "+", sympy.Mul: "*", sympy.Max: "max", sympy.Min: "min"}
    results: dict[sympy.Basic, Diagram] = {}
    stack = [expression]
    while stack:
        if (node := stack.pop()) in results:
            continue
        is_power = node.is_Pow and node.exp.is_Integer and node.exp > 0
        if node.is_number and node.is_extended_real:
            number = Fraction(node.p, node.q) if node.is_Rational else float(node)
            results[node] = manager.constant(number)
        elif node.is_Symbol and node.name in manager.vars:
            results[node] = manager.branch(node.name, _get_symbol_values(manager, node.name))
        elif node.is_Symbol:
            parameter = manager._store.parameters.get(node.name, Parameter(node.name))
            results[node] = manager.constant(Polynomial({frozenset([parameter]): 1}))
        elif not is_power and node.func not in (*operators, sympy.KroneckerDelta):
            raise LeafError(f"{node} is not a polynomial")
        elif pending := [argument for argument in node.args if argument not in results]:
            stack += [node, *pending]
        elif is_power:
            results[node] = functools.reduce(operator.mul, [results[node.base]] * int(node.exp))
        elif node.func in operators:
            combine = functools.partial(manager.apply, operators[node.func])
            results[node] = functools.reduce(combine, [results[argument] for argument in node.args])
        else:
            difference = results[node.args[0]] - results[node.args[1]]
            if difference.parameters:
                raise LeafError(f"{node} compares a parameter; declare it as a variable")
            results[node] = manager.apply("==", difference, 0)
    return results[expression]
