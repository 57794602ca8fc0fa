"""Variable reordering by swaps of adjacent levels, and Rudell's sifting."""

from collections import Counter
from collections.abc import Sequence
from itertools import count

from padd.store import LEAF_LEVEL, Store

_MAX_GROWTH = 2  # sifting abandons a direction when the node count exceeds the best by this factor


class Reorderer:
    """A mutable, reference-counted copy of the live nodes. A variable's id is its old level."""

    def __init__(self, store: Store, roots: Sequence[int], sizes: Sequence[int]) -> None:
        nodes = store.list_reachable(roots)
        self.store, self.sizes = store, sizes
        self.order = list(range(len(sizes)))  # the variable at each level
        self.variable = {node: store.levels[node] for node in nodes}
        self.children = {node: store.children[node] for node in nodes}
        self.references = Counter([*roots, *(c for node in nodes for c in self.children[node])])
        self.tables: list[dict[tuple[int, ...], int]] = [{} for _ in sizes]
        for node in nodes:
            if self.children[node]:
                self.tables[self.variable[node]][self.children[node]] = node
        self._node_ids = count(max(nodes, default=0) + 1)

    def move_variable(self, variable: int, level: int) -> None:
        start = self.order.index(variable)
        for upper in range(start, level) if start < level else range(start - 1, level - 1, -1):
            self._swap_levels(upper)

    def sift_variables(self) -> None:
        """Sift every variable that has nodes, in decreasing order of node count."""
        for variable in sorted(self.order, key=lambda v: -len(self.tables[v])):
            if self.tables[variable]:
                self._sift_variable(variable)

    def build_store(self) -> tuple[Store, dict[int, int]]:
        """Return a store in the current order, and the map from old to new node ids."""
        store, values = Store(self.store.is_exact, self.store.max_nodes), self.store.values
        store.parameters, store.labels = self.store.parameters, self.store.labels
        leaves = (node for node, variable in self.variable.items() if variable == LEAF_LEVEL)
        new_ids = {node: store.make_leaf(values[node]) for node in leaves}
        for level, variable in reversed(list(enumerate(self.order))):
            for children, node in self.tables[variable].items():
                new_ids[node] = store.make_branch(level, tuple(new_ids[c] for c in children))
        return store, new_ids

    def _sift_variable(self, variable: int) -> None:
        """Try `variable` at each level, and leave it at the one that minimises the node count."""
        start = self.order.index(variable)
        best_size, best_level = len(self.variable), start
        for levels in (range(start + 1, len(self.order)), range(start - 1, -1, -1)):
            for level in levels:
                self.move_variable(variable, level)
                if len(self.variable) < best_size:
                    best_size, best_level = len(self.variable), level
                elif len(self.variable) > _MAX_GROWTH * best_size:
                    break
        self.move_variable(variable, best_level)

    def _swap_levels(self, level: int) -> None:
        upper, lower = self.order[level : level + 2]
        self.order[level : level + 2] = lower, upper
        table, variable, size = self.tables[upper], self.variable, self.sizes[lower]
        affected = [children for children in table if any(variable[c] == lower for c in children)]
        for old_children, node in [(children, table.pop(children)) for children in affected]:
            rows = (self.children[c] if variable[c] == lower else (c,) * size for c in old_children)
            columns = zip(*rows, strict=True)
            children = tuple(self._acquire_node(upper, column) for column in columns)
            variable[node], self.children[node] = lower, children
            self.tables[lower][children] = node
            self._release_nodes(old_children)

    def _acquire_node(self, variable: int, children: tuple[int, ...]) -> int:
        node = children[0] if len(set(children)) == 1 else self.tables[variable].get(children)
        if node is None:
            node = self.tables[variable][children] = next(self._node_ids)
            self.variable[node], self.children[node] = variable, children
            self.references.update(children)
        self.references[node] += 1
        return node

    def _release_nodes(self, nodes: Sequence[int]) -> None:
        stack = list(nodes)
        while stack:
            node = stack.pop()
            self.references[node] -= 1
            if not self.references[node]:
                children = self.children.pop(node)
                del self.references[node], self.tables[self.variable.pop(node)][children]
                stack += children
