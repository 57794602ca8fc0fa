"""Argmax and argmin. A tie goes to the assignment that is lexicographically first by level."""

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

from padd.errors import LeafError
from padd.polynomial import Polynomial
from padd.variables import Value

if TYPE_CHECKING:
    from padd.diagram import Diagram


def find_best_assignment(u: Diagram, select: Callable[..., Any]) -> dict[str, Value]:
    """Return a value for every declared variable, where `u` attains its `max` or `min`."""
    _require_numbers(u, select)
    manager, store = u.manager, u.manager._store
    optimum: dict[int, Any] = {}
    for node in store.list_reachable([u.node]):
        children = store.children[node]
        optimum[node] = select(optimum[c] for c in children) if children else store.values[node]
    assignment = {name: manager.get_values(name)[0] for name in manager.var_levels}
    node = u.node
    while children := store.children[node]:
        index = [optimum[child] for child in children].index(optimum[node])
        name = manager.var_at_level(store.levels[node])
        assignment[name], node = manager.get_values(name)[index], children[index]
    return assignment


def build_policy(
    u: Diagram, select: Callable[..., Any], names: Iterable[str]
) -> dict[str, Diagram]:
    """Return the jointly optimal value of each of `names`, as a diagram of the other variables."""
    _require_numbers(u, select)
    manager, policy = u.manager, {}
    order = sorted(set(names), key=manager.level_of_var)
    optimum = u.max_out(*order) if select is max else u.min_out(*order)
    is_optimal = manager.apply("==", u, optimum)
    for position, name in enumerate(order):
        values = manager.get_values(name)
        is_candidate = is_optimal.exist(*order[position + 1 :])
        indices = manager.ite(is_candidate, manager.branch(name, range(len(values))), len(values))
        policy[name] = _map_indices_to_values(indices.min_out(name), name)
        is_optimal = manager.let({name: policy[name]}, is_optimal)
    return policy


def _map_indices_to_values(indices: Diagram, name: str) -> Diagram:
    values = indices.manager.get_values(name)
    return indices.map_leaves(lambda index: values[int(index)])  # type: ignore[arg-type]


def _require_numbers(u: Diagram, select: Callable[..., Any]) -> None:
    for leaf in u.leaves:
        if isinstance(leaf, Polynomial | str):
            raise LeafError(f"arg{select.__name__} expected numbers as leaves, got {leaf!r}")
