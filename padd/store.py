"""The unique table. Nodes are integers, and a node is always greater than its children."""

import sys
from collections import defaultdict
from collections.abc import Iterable
from fractions import Fraction
from numbers import Rational, Real

from padd.errors import LeafError, NodeLimitError, VariableError
from padd.polynomial import Leaf, LeafOrLabel, Number, Parameter, Polynomial

LEAF_LEVEL = sys.maxsize  # below the level of every variable
ZERO, ONE = 0, 1  # the nodes of the constants 0 and 1


class Store:
    """Reduced, hash-consed nodes: equal functions are the same integer."""

    def __init__(self, exact: bool, max_nodes: int | None) -> None:
        self.is_exact = exact
        self.max_nodes = sys.maxsize if max_nodes is None else max_nodes
        self.levels: dict[int, int] = {}
        self.children: dict[int, tuple[int, ...]] = {}
        self.values: dict[int, Leaf] = {}
        self.parameters: dict[str, Parameter] = {}
        self.labels: set[str] = set()  # the strings that may be leaves
        self._branches: dict[int, dict[tuple[int, ...], int]] = defaultdict(dict)  # by level
        self._leaves: dict[Leaf, int] = {}
        self._next_node = 0
        self.make_leaf(self.coerce_value(0))
        self.make_leaf(self.coerce_value(1))

    def make_branch(self, level: int, children: tuple[int, ...]) -> int:
        """Return the node that tests `level`, which must be above the levels of `children`."""
        if children.count(children[0]) == len(children):
            return children[0]
        table = self._branches[level]
        node = table.get(children)
        if node is None:
            node = table[children] = self._add_node(level, children)
        return node

    def make_leaf(self, value: Leaf) -> int:
        """Return the node of a `value` that comes from, or is computed from, `coerce_value`."""
        if type(value) is Polynomial:
            value = value.to_leaf()
        node = self._leaves.get(value)
        if node is None:
            if value != value:
                raise LeafError("the operation gives a NaN leaf")
            node = self._leaves[value] = self._add_node(LEAF_LEVEL, ())
            self.values[node] = value
        return node

    def coerce_value(self, value: object) -> LeafOrLabel:
        """Validate `value`, and convert its coefficients to this store's number type."""
        if isinstance(value, str):
            if value not in self.labels:
                raise LeafError(f"{value!r} is not a number, a polynomial or a declared label")
            return str.__str__(value)
        if not isinstance(value, Polynomial):
            return self._coerce_number(value)
        for parameter in value.parameters:
            if (known := self.parameters.setdefault(parameter.name, parameter)) != parameter:
                raise VariableError(f"{known.name!r} is used both as {known} and as {parameter}")
        return Polynomial({monomial: self._coerce_number(c) for monomial, c in value.terms.items()})

    def list_reachable(self, roots: Iterable[int], stop_level: int = LEAF_LEVEL) -> list[int]:
        """List the nodes under `roots`, children first, expanding only those above `stop_level`."""
        levels, children = self.levels, self.children
        frontier = visited = set(roots)
        while frontier:
            successors = {c for n in frontier if levels[n] < stop_level for c in children[n]}
            frontier = successors - visited
            visited |= frontier
        return sorted(visited)

    def list_leaves(self, root: int) -> list[int]:
        """List the leaves under `root` from left to right, independently of their node ids."""
        leaves, visited, stack = [], set(), [root]
        while stack:
            if (node := stack.pop()) not in visited:
                visited.add(node)
                if children := self.children[node]:
                    stack += children[::-1]
                else:
                    leaves.append(node)
        return leaves

    def collect_garbage(self, roots: Iterable[int]) -> None:
        """Drop the nodes unreachable from `roots`. Rebuilding the dicts releases their memory."""
        live = self.list_reachable([ZERO, ONE, *roots])
        levels = self.levels = {node: self.levels[node] for node in live}
        children = self.children = {node: self.children[node] for node in live}
        self.values = {node: self.values[node] for node in live if not children[node]}
        self._leaves = {value: node for node, value in self.values.items()}
        self._branches = defaultdict(dict)
        for node in live:
            if children[node]:
                self._branches[levels[node]][children[node]] = node

    def _add_node(self, level: int, children: tuple[int, ...]) -> int:
        if len(self.levels) >= self.max_nodes:
            raise NodeLimitError(f"the node count would exceed max_nodes ({self.max_nodes:,})")
        node = self._next_node
        self._next_node = node + 1
        self.levels[node] = level
        self.children[node] = children
        return node

    def _coerce_number(self, value: object) -> Number:
        if type(value) is float and not self.is_exact and value == value:
            return value
        if not isinstance(value, Real) or value != value:
            raise LeafError(f"expected a real number or a Polynomial as a leaf, got {value!r}")
        try:
            if not self.is_exact:
                return float(value)
            if isinstance(value, Rational):
                return Fraction(int(value.numerator), int(value.denominator))
            return Fraction(repr(float(value)))  # the shortest decimal, so 0.1 becomes 1/10
        except OverflowError:
            raise LeafError("a leaf is too large for a float; use Manager(exact=True)") from None
        except ValueError:
            raise LeafError(f"an exact manager cannot represent {value!r}") from None
