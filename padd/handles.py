"""The lifetime of a manager's nodes: handles, garbage collection, reordering and pickling."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from copy import deepcopy
from typing import TYPE_CHECKING, Any, Self, cast
from weakref import WeakValueDictionary

from padd.diagram import Diagram, Operand
from padd.errors import ManagerError, VariableError
from padd.reordering import Reorderer
from padd.store import Store
from padd.variables import VariableTable

if TYPE_CHECKING:
    from padd.manager import Manager

# The next collection starts at factor * live nodes + base. Larger values trade memory for time.
_GC_FACTOR, _GC_BASE = 3, 50_000


class HandleTable(VariableTable):
    """The part of `Manager` that owns the store, and maps node ids to their `Diagram`s."""

    __slots__ = ("__weakref__", "_gc_threshold", "_handles", "_store", "_traversal_depth")

    def __init__(self, *, exact: bool = False, max_nodes: int | None = None) -> None:
        super().__init__()
        self._store = Store(exact, max_nodes)
        self._store.labels = self._string_labels
        self._handles: WeakValueDictionary[int, Diagram] = WeakValueDictionary()
        self._traversal_depth = 0
        self._schedule_collection()

    def reorder(self, order: Sequence[str] | None = None) -> None:
        """Put the variables in `order`, or by default sift them to shrink the live diagrams.

        Every diagram stays valid and represents the same function.
        """
        old_levels = [] if order is None else [self.level_of_var(name) for name in order]
        if order is not None and sorted(old_levels) != list(range(len(self._names))):
            raise VariableError("order must list every declared variable once")
        handles = dict(self._handles)
        reorderer = Reorderer(self._store, list(handles), [self._sizes[n] for n in self._names])
        if order is None:
            reorderer.sift_variables()
        for level, old_level in enumerate(old_levels):
            reorderer.move_variable(old_level, level)
        self._store, new_ids = reorderer.build_store()
        self._names = [self._names[level] for level in reorderer.order]
        self._levels = {name: level for level, name in enumerate(self._names)}
        self._handles = WeakValueDictionary()
        for node, handle in handles.items():
            handle._node = new_ids[node]
            self._handles[handle._node] = handle
        self._schedule_collection()

    def collect_garbage(self) -> None:
        """Free the nodes that no live diagram reaches."""
        if not self._traversal_depth:
            self._store.collect_garbage(list(self._handles))
            self._schedule_collection()

    def to_node(self, operand: Operand) -> int:
        """Return the node id of `operand`. Only a handle protects a node from collection."""
        if not isinstance(operand, Diagram):
            return self._store.make_leaf(self._store.coerce_value(operand))
        if operand._manager is not self:
            raise ManagerError("the diagram belongs to another manager")
        return operand._node

    def get_handle(self, node: int) -> Diagram:
        """Return the unique `Diagram` of a node id."""
        handle = self._handles.get(node)
        if handle is None:
            handle = self._handles[node] = Diagram(cast("Manager", self), node)
        return handle

    def __len__(self) -> int:
        """Return the number of stored nodes, including dead ones that are not yet collected."""
        return len(self._store.levels)

    def __getstate__(self) -> dict[str, Any]:
        """Omit the handles: unpickling a diagram calls `get_handle` on the new manager."""
        return {name: getattr(self, name) for name in ("_store", *VariableTable.__slots__)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        for name, value in state.items():
            setattr(self, name, value)
        self._handles, self._traversal_depth = WeakValueDictionary(), 0
        self._schedule_collection()

    def __copy__(self) -> Self:
        return deepcopy(self)  # two managers of one store would free each other's nodes

    def _wrap_result(self, node: int) -> Diagram:
        handle = self.get_handle(node)
        if len(self._store.levels) > self._gc_threshold:
            self.collect_garbage()
        return handle

    @contextmanager
    def _disable_collection(self) -> Iterator[None]:
        """Disable collection during a traversal, in which a callback may use this manager."""
        self._traversal_depth += 1
        try:
            yield
        finally:
            self._traversal_depth -= 1

    def _schedule_collection(self) -> None:
        live_count, limit = len(self), self._store.max_nodes
        self._gc_threshold = min(_GC_FACTOR * live_count + _GC_BASE, (live_count + limit) // 2)
