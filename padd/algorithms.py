"""Iterative traversals over the integer nodes of a `Store`."""

import operator
from bisect import bisect_left
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import accumulate
from typing import Any, NamedTuple

from padd.errors import LeafError
from padd.polynomial import Leaf, Polynomial
from padd.store import LEAF_LEVEL, ONE, ZERO, Store

Cache = dict[tuple[int, ...], int]  # the computed table: operand nodes to result node


class Operation(NamedTuple):
    """A binary operation on leaves, with the two-sided laws that give terminal cases."""

    combine: Callable[[Any, Any], Leaf]
    identity: int | None = None
    absorbing: int | None = None
    is_idempotent: bool = False
    accepts_labels: bool = False  # whether `combine` may be called with a string


def _select_number(select: Callable[[Any, Any], Leaf], left: Leaf, right: Leaf) -> Leaf:
    if type(left) is Polynomial or type(right) is Polynomial:
        cause = f"{select.__name__} expected numbers, got {left} and {right}"
        raise LeafError(f"{cause}; substitute the parameters first")
    return select(left, right)


def _reject_labels(left: object, right: object) -> None:
    if isinstance(left, str) or isinstance(right, str):
        raise LeafError(f"string labels support only == and !=, got {left!r} and {right!r}")


PLUS = Operation(operator.add, identity=ZERO)
MINUS = Operation(operator.sub)
TIMES = Operation(operator.mul, identity=ONE, absorbing=ZERO)
MAX = Operation(partial(_select_number, max), is_idempotent=True)
MIN = Operation(partial(_select_number, min), is_idempotent=True)


def apply(store: Store, operation: Operation, left: int, right: int, cache: Cache) -> int:
    """Combine two diagrams leaf by leaf. Calls with the same `operation` may share `cache`."""
    combine, identity, absorbing, is_idempotent, accepts_labels = operation
    levels, children, values = store.levels, store.children, store.values
    make_branch, make_leaf, get_result = store.make_branch, store.make_leaf, cache.__getitem__
    rejects_labels = bool(store.labels) and not accepts_labels
    # The stack holds pairs to visit, and triples for pairs whose cofactors have been pushed.
    stack: list[Any] = [(left, right)]
    while stack:
        item = stack.pop()
        if len(item) == 3:
            pair, level, cofactors = item
            cache[pair] = make_branch(level, tuple(map(get_result, cofactors)))
        elif item not in cache:
            a, b = item
            if a == identity or b == absorbing:
                cache[item] = b
            elif b == identity or a == absorbing or (is_idempotent and a == b):
                cache[item] = a
            else:
                level, right_level = levels[a], levels[b]
                if level < right_level:
                    cofactors = [(child, b) for child in children[a]]
                elif right_level < level:
                    level, cofactors = right_level, [(a, child) for child in children[b]]
                elif level != LEAF_LEVEL:
                    cofactors = list(zip(children[a], children[b]))  # noqa: B905 (strict= is slow)
                else:
                    if rejects_labels:
                        _reject_labels(values[a], values[b])
                    cache[item] = make_leaf(combine(values[a], values[b]))
                    continue
                stack.append((item, level, cofactors))
                stack += cofactors[::-1]
    return cache[left, right]


def apply_commutative(store: Store, operation: Operation, left: int, right: int) -> int:
    """Like `apply`, but copy the levels above the lower root without caching pairs."""
    levels, children, make_branch = store.levels, store.children, store.make_branch
    upper, lower = (left, right) if levels[left] < levels[right] else (right, left)
    if lower in (operation.identity, operation.absorbing):
        return apply(store, operation, upper, lower, {})
    stop_level = levels[lower]
    results: dict[int, int] = {}
    cache: Cache = {}
    get_result = results.__getitem__
    for node in store.list_reachable([upper], stop_level):
        if (level := levels[node]) < stop_level:
            results[node] = make_branch(level, tuple(map(get_result, children[node])))
        else:
            results[node] = apply(store, operation, node, lower, cache)
    return results[upper]


def select_case(store: Store, selector: int, cases: Sequence[int], cache: Cache) -> int:
    """Return the diagram that equals `cases[k]` wherever `selector` equals k."""
    levels, children = store.levels, store.children
    roots = (selector, *cases)
    stack: list[tuple[tuple[int, ...], list[tuple[int, ...]] | None]] = [(roots, None)]
    while stack:
        nodes, cofactors = stack.pop()
        if cofactors is None and nodes in cache:
            continue
        if levels[nodes[0]] == LEAF_LEVEL:
            cache[nodes] = nodes[1 + int(store.values[nodes[0]])]  # type: ignore[arg-type]
            continue
        top = min(nodes, key=levels.__getitem__)
        level = levels[top]
        if cofactors is None:
            size = len(children[top])
            columns = (children[n] if levels[n] == level else (n,) * size for n in nodes)
            cofactors = list(zip(*columns, strict=True))
            stack.append((nodes, cofactors))
            stack += [(operands, None) for operands in cofactors]
        else:
            cache[nodes] = store.make_branch(level, tuple(map(cache.__getitem__, cofactors)))
    return cache[roots]


def make_variable(store: Store, level: int, size: int) -> int:
    """Return the diagram whose leaf is the index of the value of the variable at `level`."""
    leaves = map(store.make_leaf, map(store.coerce_value, range(size)))
    return store.make_branch(level, tuple(leaves))


def join_cofactors(store: Store, level: int, cofactors: tuple[int, ...], cache: Cache) -> int:
    """Like `Store.make_branch`, but `cofactors` may test any variable."""
    if min(map(store.levels.__getitem__, cofactors)) > level:
        return store.make_branch(level, cofactors)
    return select_case(store, make_variable(store, level, len(cofactors)), cofactors, cache)


def replace_leaves(store: Store, root: int, replacements: Mapping[int, int]) -> int:
    """Replace every leaf under `root` with `replacements[leaf]`."""
    results = dict(replacements)
    levels, children, get_result = store.levels, store.children, results.__getitem__
    for node in store.list_reachable([root]):
        if cofactors := children[node]:
            results[node] = store.make_branch(levels[node], tuple(map(get_result, cofactors)))
    return results[root]


def compose_variables(store: Store, root: int, selectors: Mapping[int, int]) -> int:
    """Replace the variable at each level in `selectors` with that diagram, simultaneously."""
    stop_level = max(selectors, default=-1) + 1
    results: dict[int, int] = {}
    cache: Cache = {}
    for node in store.list_reachable([root], stop_level):
        if (level := store.levels[node]) >= stop_level:
            results[node] = node
            continue
        cofactors = tuple(map(results.__getitem__, store.children[node]))
        if level in selectors:
            results[node] = select_case(store, selectors[level], cofactors, cache)
        else:
            results[node] = join_cofactors(store, level, cofactors, cache)
    return results[root]


def eliminate_levels(store: Store, operation: Operation, root: int, sizes: dict[int, int]) -> int:
    """Combine the cofactors over the levels in `sizes`, which maps each to its domain size."""
    order = sorted(sizes)
    stop_level = order[-1] + 1 if order else 0
    size_products = list(accumulate((sizes[level] for level in order), operator.mul, initial=1))
    levels, children, is_sum = store.levels, store.children, not operation.is_idempotent
    results: dict[int, int] = {}  # only the nodes that change
    is_unchanged = results.keys().isdisjoint
    combine_cache: Cache = {}
    scale_cache: Cache = {}

    def get_scaled_result(node: int, from_level: int) -> int:
        """In a sum, each eliminated level that the edge skips multiplies by its domain size."""
        result = results.get(node, node)
        if is_sum and result != ZERO:
            first, stop = bisect_left(order, from_level), bisect_left(order, levels[node])
            if first < stop:
                factor = store.coerce_value(size_products[stop] // size_products[first])
                return apply(store, TIMES, result, store.make_leaf(factor), scale_cache)
        return result

    for node in store.list_reachable([root], stop_level):
        if (level := levels[node]) in sizes:
            total, *others = (get_scaled_result(child, level + 1) for child in children[node])
            for other in others:
                total = apply(store, operation, total, other, combine_cache)
            results[node] = total
        elif level < stop_level and (is_sum or not is_unchanged(children[node])):
            cofactors = tuple(get_scaled_result(child, level + 1) for child in children[node])
            results[node] = store.make_branch(level, cofactors)
    return get_scaled_result(root, 0)
