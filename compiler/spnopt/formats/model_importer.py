"""Build a circuit from another library's nodes, inferring the domains from the leaves."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from padd.arrays import Floats, Ints
from spnopt.circuit import LEAF, PRODUCT, SUM, Circuit, Density, Value, Variable, assemble_circuit
from spnopt.circuit.array_builder import CircuitArraysBuilder
from spnopt.circuit.limits import check_limit
from spnopt.errors import FormatError
from spnopt.formats import limits

Column = int | str  # a variable's index in the data, or its name


class ModelImporter(CircuitArraysBuilder):
    """A method with a plural name adds a grid of nodes, and consumes its arguments' last axis."""

    def __init__(self) -> None:
        super().__init__(limits.NODES, limits.EDGES)
        # Provisional slots by label or density, numbered in order of first use.
        self._slots: dict[Column, dict[Any, int]] = {}
        self._slot_count = 0

    def add_leaf(self, column: Column, labels: Sequence[Any], log_weights: Sequence[float]) -> int:
        check_weight_count(labels, log_weights)
        return self.add_node(LEAF, self._intern_slots(column, labels), log_weights)

    def add_density(self, column: Column, density: Density) -> int:
        return self.add_node(LEAF, self._intern_slots(column, [density]))

    def add_densities(self, column: Column, family: Callable[..., Density], *grids: Floats) -> Ints:
        """Add a leaf for each index of `grids`, which are the parameters of `family`."""
        stacked = np.stack(np.broadcast_arrays(*grids), axis=-1)
        rows = stacked.reshape(-1, len(grids)).tolist()
        slots = self._intern_slots(column, [family(*row) for row in rows])
        return self.add_grid(LEAF, np.reshape(slots, (*stacked.shape[:-1], 1)))

    def add_categoricals(self, column: Column, log_weights: Floats) -> Ints:
        """Add leaves over the values 0, 1, ..."""
        slots = self._intern_slots(column, range(log_weights.shape[-1]))
        return self.add_grid(LEAF, slots, log_weights)

    def add_products(self, children: Ints) -> Ints:
        return self.add_grid(PRODUCT, children)

    def add_sums(self, children: Ints, log_weights: Floats) -> Ints:
        return self.add_grid(SUM, children, log_weights)

    def add_outer_products(self, factors: Sequence[Ints]) -> Ints:
        """Multiply every combination along the last axis, the first factor varying slowest."""
        sizes = [factor.shape[-1] for factor in factors]
        self.check_capacity(0, factors[0].size * math.prod(sizes[1:]) * len(factors))
        pairs = zip(factors, np.indices(sizes).reshape(len(sizes), -1), strict=True)
        return self.add_products(np.stack([factor[..., k] for factor, k in pairs], axis=-1))

    def add_trees(self, columns: Sequence[Column], parents: Sequence[int], tables: Floats) -> Ints:
        """Add Chow-Liu trees. `tables` has log-weights by [variable, ..., parent value, value]."""
        if not len(columns) == len(parents) == len(tables):
            counts = f"{len(parents)} and {len(tables)}"
            raise FormatError(f"expected {len(columns)} parents and tables, got {counts}")
        children: defaultdict[int, list[int]] = defaultdict(list)
        for k, parent in enumerate(parents):
            children[parent].append(k)
        order = children[-1][:1]
        for k in order:
            order += children[k]
        if not 0 < len(order) == len(columns):
            raise FormatError("its parents do not form one tree")
        messages: dict[int, Ints] = {}  # each subtree's nodes, by its parent's value
        for k in reversed(order):
            slots = self._intern_slots(columns[k], range(tables.shape[-1]))
            indicators = self.add_grid(LEAF, np.array(slots)[:, None])
            factors = np.broadcast_arrays(indicators, *map(messages.pop, children[k]))
            products = self.add_products(np.stack(factors, axis=-1))
            messages[k] = self.add_sums(products[..., None, :], tables[k])
        return messages[order[0]][..., 0]

    def build_circuit(self, roots: ArrayLike, ids: Mapping[int, int] | None = None) -> Circuit:
        """`ids` maps some of the nodes to their ids in the source model."""
        if np.size(roots) != 1:
            raise FormatError(f"expected 1 output, got {np.size(roots)} outputs: add a root sum")
        variables, new_slot = self._infer_variables()
        net = self.build_arrays()
        net = net.replace_slots(new_slot[net.child[net.find_leaf_edges()]])
        node_ids = np.arange(len(self))
        if ids and len(set(ids.values())) == len(ids):
            node_ids += max(ids.values()) + 1
            node_ids[list(ids)] = list(ids.values())
        return assemble_circuit(variables, net, int(np.ravel(roots)[0]), node_ids)

    def _intern_slots(self, column: Column, labels: Sequence[Any]) -> list[int]:
        limits.check_domain(len(labels))
        slots = self._slots.setdefault(column, {})
        for label in labels:
            if label not in slots:
                slots[label] = self._slot_count
                self._slot_count += 1
        check_limit(self._slot_count, limits.VALUES, "values")
        return [slots[label] for label in labels]

    def _infer_variables(self) -> tuple[list[Variable], Ints]:
        """Return the variables, and the final slot for each provisional slot."""
        variables, order = [], []
        for column in sorted(self._slots, key=lambda column: (isinstance(column, str), column)):
            name = column if isinstance(column, str) else f"x{column}"
            slots = self._slots[column]
            densities = tuple(label for label in slots if hasattr(label, "log_density"))
            if not densities:
                if slots.keys() <= {0, 1}:
                    self._intern_slots(column, (0, 1))
                limits.check_domain(len(slots))
                labels = sorted(slots)
                variables.append(Variable(name, tuple(map(_normalise_label, labels))))
            elif len(densities) == len(slots):
                labels = list(densities)
                variables.append(Variable(name, tuple(range(len(densities))), densities))
            else:
                raise FormatError(f"{name} has both discrete and continuous leaves")
            order += [slots[label] for label in labels]
        return variables, np.argsort(order)


def check_weight_count(children: Sequence[Any], weights: Sequence[float]) -> None:
    if len(children) != len(weights):
        raise FormatError(f"expected {len(children)} weights, got {len(weights)}")


def _normalise_label(label: float) -> Value:
    if not math.isfinite(label):
        raise FormatError(f"{label} cannot be a variable's value")
    return int(label) if label % 1 == 0 else label


def fold_post_order[T](
    root: Any, get_children: Callable[[Any], Iterable[Any]], convert: Callable[[Any, list[T]], T]
) -> T:
    """Call `convert(node, its children's results)` once for each object, without recursion."""
    results: dict[int, T] = {}
    visited: dict[int, tuple[Any, list[Any]]] = {}  # also keeps each id's object alive
    stack = [(root, False)]
    while stack:
        node, is_expanded = stack.pop()
        if is_expanded:
            results[id(node)] = convert(node, [results[id(x)] for x in visited[id(node)][1]])
        elif id(node) not in visited:
            children = list(get_children(node))
            visited[id(node)] = node, children
            stack += [(node, True), *((child, False) for child in reversed(children))]
        elif id(node) not in results:
            raise FormatError("a node is its own descendant: there is a cycle")
    return results[id(root)]


def to_numpy(tensor: Any) -> Floats:
    """Convert a torch tensor on any device."""
    values: Floats = tensor.detach().cpu().double().numpy()
    return values
