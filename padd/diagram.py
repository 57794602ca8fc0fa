"""`Diagram`, the public handle to a node of a `Manager`."""

from collections.abc import Callable, Iterator, Mapping
from numbers import Real
from typing import TYPE_CHECKING

from padd.conversions import to_networkx, to_sympy
from padd.errors import LeafError, VariableError
from padd.optimum import build_policy, find_best_assignment
from padd.polynomial import Leaf, LeafOrLabel, Polynomial, substitute_leaf
from padd.store import LEAF_LEVEL
from padd.variables import Value

if TYPE_CHECKING:
    import networkx as nx
    import sympy

    from padd.manager import Manager

_MAX_REPR_NAMES = 6


def _make_operator(symbol: str) -> Callable[[Diagram, Operand], Diagram]:
    return lambda self, other: self._manager.apply(symbol, self, other)


class Diagram:
    """A function from the values of a manager's variables to numbers, polynomials or labels.

    Equal functions are the same object, so `==` between diagrams and hashing take constant time.
    Every other comparison is pointwise, and gives a diagram of 0s and 1s.
    A `Manager` creates diagrams, and does not free the nodes that a live diagram reaches.
    """

    __slots__ = ("__weakref__", "_manager", "_node")
    __array_ufunc__ = None  # so that a numpy scalar on the left defers to this class

    def __init__(self, manager: Manager, node: int) -> None:
        self._manager = manager
        self._node = node

    @property
    def manager(self) -> Manager:
        return self._manager

    @property
    def node(self) -> int:
        """The root's integer id in the manager. Reordering changes it."""
        return self._node

    @property
    def is_leaf(self) -> bool:
        return self._node in self._manager._store.values

    @property
    def level(self) -> int:
        """The index of `var` in the variable order; for a leaf, the number of variables."""
        level = self._manager._store.levels[self._node]
        return len(self._manager.vars) if level == LEAF_LEVEL else level

    @property
    def var(self) -> str | None:
        """The variable tested at the root, or None for a leaf."""
        return None if self.is_leaf else self._manager.var_at_level(self.level)

    @property
    def children(self) -> tuple[Diagram, ...]:
        """One diagram for each value of `var`; none for a leaf."""
        return tuple(map(self._manager.get_handle, self._manager._store.children[self._node]))

    @property
    def low(self) -> Diagram | None:
        return None if self.is_leaf else self.children[0]

    @property
    def high(self) -> Diagram | None:
        return None if self.is_leaf else self.children[-1]

    @property
    def value(self) -> LeafOrLabel:
        """The number, polynomial or label of a leaf."""
        if not self.is_leaf:
            raise LeafError(f"the diagram is not a leaf: it depends on {self.var!r}")
        return self._manager._store.values[self._node]

    @property
    def support(self) -> set[str]:
        """The variables that the function depends on."""
        store = self._manager._store
        levels = {store.levels[node] for node in store.list_reachable([self._node])}
        return set(map(self._manager.var_at_level, levels - {LEAF_LEVEL}))

    @property
    def parameters(self) -> set[str]:
        """The names of the parameters in the leaves."""
        polynomials = (leaf for leaf in self.leaves if isinstance(leaf, Polynomial))
        return {p.name for polynomial in polynomials for p in polynomial.parameters}

    @property
    def dag_size(self) -> int:
        """The number of nodes, leaves included."""
        return len(self._manager._store.list_reachable([self._node]))

    @property
    def leaves(self) -> list[LeafOrLabel]:
        """The distinct leaves, from left to right."""
        values = self._manager._store.values
        return [values[node] for node in self._manager._store.list_leaves(self._node)]

    def descendants(self) -> list[Diagram]:
        """Return every node as a diagram, children before parents and `self` last."""
        return list(
            map(self._manager.get_handle, self._manager._store.list_reachable([self._node]))
        )

    def paths(self) -> Iterator[tuple[dict[str, Value], LeafOrLabel]]:
        """Yield each path's partial assignment and leaf, from left to right."""
        stack: list[tuple[Diagram, dict[str, Value]]] = [(self, {})]
        while stack:
            diagram, assignment = stack.pop()
            if (name := diagram.var) is None:
                yield assignment, diagram.value
            else:
                values = self._manager.get_values(name)
                branches = zip(values[::-1], diagram.children[::-1], strict=True)
                stack += [(child, assignment | {name: value}) for value, child in branches]

    def evaluate(
        self, assignment: Mapping[str, Value], parameters: Mapping[str, Leaf] | None = None
    ) -> LeafOrLabel:
        """Return the leaf that `assignment` selects, with any `parameters` substituted."""
        manager, node = self._manager, self._node
        while children := manager._store.children[node]:
            name = manager.var_at_level(manager._store.levels[node])
            if name not in assignment:
                raise VariableError(f"assignment has no value for {name!r}")
            node = children[manager.validate_value(name, assignment[name])]
        leaf = manager._store.values[node]
        return substitute_leaf(leaf, parameters) if parameters else leaf

    def let(self, /, **definitions: int | str | Diagram) -> Diagram:
        return self._manager.let(definitions, self)

    def sum_out(self, *names: str) -> Diagram:
        return self._manager.sum_out(names, self)

    def max_out(self, *names: str) -> Diagram:
        return self._manager.max_out(names, self)

    def min_out(self, *names: str) -> Diagram:
        return self._manager.min_out(names, self)

    def exist(self, *names: str) -> Diagram:
        return self._manager.exist(names, self)

    def forall(self, *names: str) -> Diagram:
        return self._manager.forall(names, self)

    def argmax(self) -> dict[str, Value]:
        """Return the first assignment of all declared variables that attains the maximum."""
        return find_best_assignment(self, max)

    def argmin(self) -> dict[str, Value]:
        return find_best_assignment(self, min)

    def argmax_out(self, *names: str) -> dict[str, Diagram]:
        """Return the values of `names` that attain `max_out`, as diagrams of the others."""
        return build_policy(self, max, names)

    def argmin_out(self, *names: str) -> dict[str, Diagram]:
        return build_policy(self, min, names)

    def map_leaves(self, function: Callable[[Leaf], LeafOrLabel]) -> Diagram:
        return self._manager.map_leaves(function, self)

    def substitute(self, values: Mapping[str, Leaf]) -> Diagram:
        return self._manager.substitute(values, self)

    def differentiate(self, name: str) -> Diagram:
        return self._manager.differentiate(name, self)

    def to_sympy(self) -> sympy.Expr:
        """Return a sympy expression in the variables and parameters."""
        return to_sympy(self)

    def to_networkx(self) -> nx.MultiDiGraph[int]:
        """Return a graph with node attributes `var` or `value`, and edges keyed by value."""
        return to_networkx(self)

    __add__ = __radd__ = _make_operator("+")
    __mul__ = __rmul__ = _make_operator("*")
    __sub__ = _make_operator("-")
    __truediv__ = _make_operator("/")
    __and__ = __rand__ = _make_operator("and")
    __or__ = __ror__ = _make_operator("or")
    __xor__ = __rxor__ = _make_operator("xor")
    __lt__ = _make_operator("<")
    __le__ = _make_operator("<=")
    __gt__ = _make_operator(">")
    __ge__ = _make_operator(">=")

    def __rsub__(self, other: Operand) -> Diagram:
        return self._manager.apply("-", other, self)

    def __rtruediv__(self, other: Operand) -> Diagram:
        return self._manager.apply("/", other, self)

    def __neg__(self) -> Diagram:
        return self * -1

    def __invert__(self) -> Diagram:
        return self ^ 1

    __hash__ = object.__hash__

    def __eq__(self, other: object) -> bool | Diagram:  # type: ignore[override]
        if not isinstance(other, Real | Polynomial | str):
            return self is other
        return self._manager.apply("==", self, other)  # type: ignore[arg-type]

    def __ne__(self, other: object) -> bool | Diagram:  # type: ignore[override]
        equal = self == other
        return 1 - equal if isinstance(equal, Diagram) else not equal

    def __bool__(self) -> bool:
        if not self.is_leaf or isinstance(self.value, Polynomial | str):
            raise LeafError(
                f"{self!r} is not a number, so it is neither true nor false: use &, |, ~ or "
                "Manager.ite, or compare it with a diagram such as manager.constant(0)"
            )
        return bool(self.value)

    def __reduce__(self) -> tuple[Callable[[int], Diagram], tuple[int]]:
        return self._manager.get_handle, (self._node,)

    def __copy__(self) -> Diagram:
        return self  # a second handle would not keep the nodes alive

    def __deepcopy__(self, memo: object) -> Diagram:
        return self

    def __repr__(self) -> str:
        if self.is_leaf:
            leaf = self.value
            return f"<Diagram {leaf if isinstance(leaf, str) else Polynomial.of(leaf)!r}>"
        names = sorted(self.support, key=self._manager.level_of_var)
        omitted = names[_MAX_REPR_NAMES:]
        shown = ", ".join(names[:_MAX_REPR_NAMES]) + f" and {len(omitted)} more" * bool(omitted)
        return f"<Diagram over {shown}: {self.dag_size} nodes, {len(self.leaves)} leaves>"

    def _repr_svg_(self) -> str:
        from padd.drawing import draw

        return draw(self).to_svg()

    def to_dot(self) -> str:
        """Return the source for Graphviz, folded if large; `padd.drawing.draw` sets the limit."""
        from padd.drawing import draw

        return draw(self).to_dot()


type Operand = Diagram | Leaf | str
