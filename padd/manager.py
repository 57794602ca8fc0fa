"""`Manager` exposes the operations on diagrams. Its names follow `dd`."""

import math
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from padd import algorithms
from padd.algorithms import MAX, MIN, PLUS, TIMES, Operation
from padd.diagram import Diagram, Operand
from padd.errors import LeafError, PaddError, VariableError
from padd.handles import HandleTable
from padd.operators import COMPARISONS, CONNECTIVES, OPERATIONS
from padd.polynomial import Leaf, LeafOrLabel, Parameter, Polynomial, substitute_leaf, validate_name
from padd.variables import Domain, Value

_BOOLEAN_DOMAIN = Domain(range(2))

type LeafOperator = Callable[[Leaf, Leaf], LeafOrLabel]


def _reject_bool(*operands: object) -> None:
    """Detect `u == v`, which is a bool, used as a diagram of 0s and 1s."""
    if any(isinstance(operand, bool) for operand in operands):
        raise LeafError(
            "an operand is a bool, not a diagram or a number: `u == v` tests whether two diagrams "
            'are the same function, and `manager.apply("==", u, v)` compares them pointwise'
        )


def _bind_infinities(
    comparison: Operation, u: Operand, v: Operand
) -> tuple[Operation, Operand, Operand]:
    """Move an infinite operand into `comparison`, since an exact manager cannot store it."""
    compare = comparison.combine
    if isinstance(v, float) and math.isinf(v):
        return Operation(lambda leaf, _: compare(leaf, v)), u, 0
    if isinstance(u, float) and math.isinf(u):
        return Operation(lambda _, leaf: compare(u, leaf)), 0, v
    return comparison, u, v


class Manager(HandleTable):
    """Reduced, ordered diagrams over variables whose values are 0 to size - 1, or labels.

    Coefficients are floats, or `Fraction`s when `exact` is set. An operation that would exceed
    `max_nodes` nodes raises `NodeLimitError`. Unused nodes are freed as the table grows.
    """

    __slots__ = ()

    def constant(self, value: Leaf | str) -> Diagram:
        """Return the diagram with a single leaf."""
        return self._wrap_result(self.to_node(value))

    def var(self, name: str) -> Diagram:
        """Return the diagram that equals the variable's value."""
        return self.branch(name, self.get_values(name))

    def indicator(self, name: str, value: Value) -> Diagram:
        """Return the diagram that is 1 where the variable takes `value`, and 0 elsewhere."""
        index = self.validate_value(name, value)
        return self.branch(name, [int(k == index) for k in range(self._sizes[name])])

    def branch(self, name: str, children: Iterable[Operand] | Mapping[Any, Operand]) -> Diagram:
        """Return the diagram with a child for each value, given in order or keyed by value."""
        if isinstance(children, Mapping):
            by_index = {self.validate_value(name, key): child for key, child in children.items()}
            for index, value in enumerate(self.get_values(name)):
                if index not in by_index:
                    raise VariableError(f"children has no entry for {name!r} = {value!r}")
            children = [by_index[index] for index in range(len(by_index))]
        level, operands = self.level_of_var(name), list(children)  # keeps the handles alive
        if len(operands) != (size := self._sizes[name]):
            raise VariableError(f"{name!r} has {size} values, got {len(operands)} children")
        nodes = tuple(map(self.to_node, operands))
        return self._wrap_result(algorithms.join_cofactors(self._store, level, nodes, {}))

    def apply(self, operator: str | LeafOperator, u: Operand, v: Operand) -> Diagram:
        """Combine leaf by leaf with a function, or with an operator such as "+", "<" or "and".

        A function is called once on each reachable pair of leaves, from left to right.
        """
        _reject_bool(u, v)
        if callable(operator):
            operation = self._wrap_function(operator)
        elif operator not in OPERATIONS:
            raise PaddError(f"unknown operator {operator!r}; use one of {', '.join(OPERATIONS)}")
        else:
            operation = OPERATIONS[operator]
            if operator in CONNECTIVES:
                for operand in (u, v):
                    self._validate_leaves(operand, _BOOLEAN_DOMAIN, "a Boolean operand")
            elif operator in COMPARISONS:
                operation, u, v = _bind_infinities(operation, u, v)
        store, left, right = self._store, self.to_node(u), self.to_node(v)
        with self._disable_collection():
            if operation in (PLUS, TIMES):
                node = algorithms.apply_commutative(store, operation, left, right)
            else:
                node = algorithms.apply(store, operation, left, right, {})
        return self._wrap_result(node)

    def ite(self, guard: Diagram, u: Operand, v: Operand) -> Diagram:
        """Return `u` where `guard` is 1 and `v` where it is 0."""
        _reject_bool(guard)
        self._validate_leaves(guard, _BOOLEAN_DOMAIN, "the guard")
        selector, cases = self.to_node(guard), (self.to_node(v), self.to_node(u))
        return self._wrap_result(algorithms.select_case(self._store, selector, cases, {}))

    def let(self, definitions: Mapping[str, int | str | Diagram], u: Diagram) -> Diagram:
        """Replace variables simultaneously with values, other variables' names, or diagrams.

        A string that is a label of the replaced variable is that value, never a variable's name.
        """
        selectors = {  # holds handles, so that their nodes are not freed
            self.level_of_var(name): self._build_selector(name, replacement)
            for name, replacement in definitions.items()
        }
        nodes = {level: selector._node for level, selector in selectors.items()}
        return self._wrap_result(algorithms.compose_variables(self._store, self.to_node(u), nodes))

    def sum_out(self, names: Iterable[str], u: Diagram) -> Diagram:
        """Sum over `names`. A variable outside the support multiplies `u` by its size."""
        return self._eliminate_vars(PLUS, names, u)

    def max_out(self, names: Iterable[str], u: Diagram) -> Diagram:
        """Maximise over `names`. The leaves must be numbers."""
        return self._eliminate_vars(MAX, names, u)

    def min_out(self, names: Iterable[str], u: Diagram) -> Diagram:
        """Minimise over `names`. The leaves must be numbers."""
        return self._eliminate_vars(MIN, names, u)

    def exist(self, names: Iterable[str], u: Diagram) -> Diagram:
        """Return 1 where the 0/1 diagram `u` is 1 for some values of `names`."""
        self._validate_leaves(u, _BOOLEAN_DOMAIN, "the operand of exist")
        return self._eliminate_vars(CONNECTIVES["or"], names, u)

    def forall(self, names: Iterable[str], u: Diagram) -> Diagram:
        """Return 1 where the 0/1 diagram `u` is 1 for all values of `names`."""
        self._validate_leaves(u, _BOOLEAN_DOMAIN, "the operand of forall")
        return self._eliminate_vars(CONNECTIVES["and"], names, u)

    def merge_out(self, function: LeafOperator, names: Iterable[str], u: Diagram) -> Diagram:
        """Like `max_out`, with a function that merges two different leaves into one."""
        return self._eliminate_vars(self._wrap_function(function, is_idempotent=True), names, u)

    def map_leaves(self, function: Callable[[Leaf], LeafOrLabel], u: Diagram) -> Diagram:
        """Call `function` once on each distinct leaf, left to right, and substitute its result."""
        store, root = self._store, self.to_node(u)
        # `function` may use this manager and trigger a collection, so create the nodes afterwards.
        values = {leaf: function(store.values[leaf]) for leaf in store.list_leaves(root)}
        leaves = {leaf: store.make_leaf(store.coerce_value(values[leaf])) for leaf in values}
        return self._wrap_result(algorithms.replace_leaves(store, root, leaves))

    def substitute(self, values: Mapping[str, Leaf], u: Diagram) -> Diagram:
        """Replace parameters, by name and simultaneously, with numbers or polynomials."""
        coerce_value = self._store.coerce_value
        coerced = {name: Polynomial.of(coerce_value(v)).to_leaf() for name, v in values.items()}
        for name, value in coerced.items():
            is_binary = self._get_parameter(name).binary
            if is_binary and not isinstance(value, Polynomial) and value not in (0, 1):
                raise VariableError(f"binary parameter {name!r} must be 0 or 1, got {value}")
        return self.map_leaves(lambda leaf: substitute_leaf(leaf, coerced), u)

    def differentiate(self, name: str, u: Diagram) -> Diagram:
        """Return the partial derivative in the parameter `name`."""
        self._get_parameter(name)
        return self.map_leaves(lambda leaf: Polynomial.of(leaf).differentiate(name), u)

    def support(self, u: Diagram) -> set[str]:
        return self.get_handle(self.to_node(u)).support

    def __repr__(self) -> str:
        return f"<Manager of {len(self._sizes)} variables and {len(self)} nodes>"

    def _eliminate_vars(self, operation: Operation, names: Iterable[str], u: Diagram) -> Diagram:
        names = [names] if isinstance(names, str) else names
        sizes = {self.level_of_var(name): self._sizes[name] for name in names}
        with self._disable_collection():
            node = algorithms.eliminate_levels(self._store, operation, self.to_node(u), sizes)
        return self._wrap_result(node)

    def _wrap_function(self, function: LeafOperator, is_idempotent: bool = False) -> Operation:
        return Operation(
            lambda a, b: self._store.coerce_value(function(a, b)),
            is_idempotent=is_idempotent,
            accepts_labels=True,
        )

    def _get_parameter(self, name: str) -> Parameter:
        if validate_name(name) not in self._store.parameters:
            raise VariableError(f"no leaf of this manager has had a parameter {name!r}")
        return self._store.parameters[name]

    def _build_selector(self, name: str, replacement: Value | Diagram) -> Diagram:
        """Return the diagram of the index that `replacement` has in the domain of `name`."""
        domain = self._get_domain(name)
        if isinstance(replacement, str) and domain.find_index(replacement) is None:
            if replacement not in self._levels:
                raise VariableError(
                    f"{replacement!r} is not declared, and is not a value of {name!r}: {domain}"
                )
            replacement = self.var(replacement)
        if not isinstance(replacement, Diagram):
            return self.constant(self.validate_value(name, replacement))
        self._validate_leaves(replacement, domain, f"the replacement of {name!r}")
        return replacement.map_leaves(domain.find_index) if domain.is_labelled else replacement

    def _validate_leaves(self, u: Operand, domain: Domain, role: str) -> None:
        for leaf in self._store.list_leaves(self.to_node(u)):
            if domain.find_index(value := self._store.values[leaf]) is None:
                expected = f"labels {domain}" if domain.is_labelled else f"integers {domain}"
                shown = repr(value) if isinstance(value, str) else value
                raise LeafError(f"{role} must have the {expected} as leaves, got {shown}")
