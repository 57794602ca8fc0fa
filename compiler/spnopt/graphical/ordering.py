"""Elimination orders of a graph given by its cliques, with tree and path decompositions.

Neighbourhoods are bit sets, so a clique of k vertices costs k operations and not k squared.
"""

import heapq
from collections.abc import Hashable, Iterable, Iterator, Sequence, Set
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Literal

from spnopt._support.bits import iter_set_bits
from spnopt._support.deadline import NO_DEADLINE, Deadline

if TYPE_CHECKING:
    import networkx as nx

Heuristic = Literal["min-degree", "min-fill"]
HEURISTICS: tuple[Heuristic, ...] = ("min-degree", "min-fill")


@dataclass(frozen=True, repr=False)
class EliminationOrder[V: Hashable]:
    """Vertices in the order of their elimination, and the decompositions that follow from it."""

    vertices: tuple[V, ...]
    _bags: tuple[int, ...]  # bit j of entry i: vertices[i + j] is in the bag of vertices[i]

    @cached_property
    def bags(self) -> tuple[frozenset[V], ...]:
        """For each vertex in order: itself and its neighbours at the time it is eliminated."""
        return self._decode_bags(self._bags)

    @cached_property
    def parents(self) -> tuple[int | None, ...]:
        """For each bag, the index of the later bag that receives its message; None at a root."""
        separators = (bag >> 1 for bag in self._bags)
        return tuple(i + (s & -s).bit_length() if s else None for i, s in enumerate(separators))

    @property
    def width(self) -> int:
        """The size of the largest bag, minus one."""
        return max((bag.bit_count() for bag in self._bags), default=1) - 1

    @cached_property
    def path_bags(self) -> tuple[frozenset[V], ...]:
        """A path decomposition: `vertices[i]` appears for the last time in bag i."""
        return self._decode_bags(self._iter_path_bags())

    @property
    def path_width(self) -> int:
        """The size of the largest bag of the path decomposition, minus one."""
        return max((bag.bit_count() for bag in self._iter_path_bags()), default=1) - 1

    def tree_decomposition(self) -> nx.Graph[int]:
        """A tree whose node i has the attribute `bag`, which is `bags[i]`."""
        last = len(self.vertices) - 1
        parents = enumerate(self.parents[:last])
        return _build_bag_graph(self.bags, [(i, last if p is None else p) for i, p in parents])

    def path_decomposition(self) -> nx.Graph[int]:
        """A path whose node i has the attribute `bag`, which is `path_bags[i]`."""
        return _build_bag_graph(self.path_bags, [(i - 1, i) for i in range(1, len(self.vertices))])

    def _iter_path_bags(self) -> Iterator[int]:
        active = 0
        for bag in self._bags:
            active = active >> 1 | bag
            yield active

    def _decode_bags(self, bags: Iterable[int]) -> tuple[frozenset[V], ...]:
        vertices, offsets = self.vertices, map(iter_set_bits, bags)
        return tuple(frozenset(vertices[i + j] for j in bag) for i, bag in enumerate(offsets))

    def __repr__(self) -> str:
        return f"<EliminationOrder of {len(self.vertices)} vertices, width {self.width}>"


def find_elimination_order[V: Hashable](
    cliques: Iterable[Iterable[V]],
    heuristic: Heuristic = "min-fill",
    deadline: Deadline = NO_DEADLINE,
) -> EliminationOrder[V]:
    """Order the vertices greedily. Ties go to the vertex that the cliques list first."""
    clique_lists = [list(clique) for clique in cliques]
    vertices = list(dict.fromkeys(vertex for clique in clique_lists for vertex in clique))
    adjacency = [0] * len(vertices)
    for clique in _index_cliques(clique_lists, vertices):
        mask = sum(1 << vertex for vertex in clique)
        for vertex in clique:
            adjacency[vertex] |= mask
    order = _order_greedily(adjacency, {"min-degree": False, "min-fill": True}[heuristic], deadline)
    return build_elimination_order(clique_lists, [vertices[vertex] for vertex in order])


def build_elimination_order[V: Hashable](
    cliques: Iterable[Iterable[V]], vertices: Sequence[V]
) -> EliminationOrder[V]:
    """Eliminate `vertices` as listed. They must include every vertex of every clique."""
    bags = [1] * len(vertices)
    for clique in filter(None, _index_cliques(cliques, vertices)):
        first = min(clique)
        bags[first] |= sum(1 << (vertex - first) for vertex in clique)
    for i, bag in enumerate(bags):
        if separator := bag >> 1:
            distance = (separator & -separator).bit_length()
            bags[i + distance] |= bag >> distance
    return EliminationOrder(tuple(vertices), tuple(bags))


def _index_cliques[V](cliques: Iterable[Iterable[V]], vertices: Sequence[V]) -> Iterator[set[int]]:
    index = {vertex: i for i, vertex in enumerate(vertices)}
    return ({index[vertex] for vertex in clique} for clique in cliques)


def _order_greedily(adjacency: list[int], is_min_fill: bool, deadline: Deadline) -> list[int]:
    """`adjacency[v]` is the bit set of v and its neighbours; it is overwritten."""
    fill = _count_fill_edges(adjacency, range(len(adjacency)), deadline) if is_min_fill else {}

    def compute_priority(vertex: int) -> tuple[int, int, int]:
        return fill.get(vertex, 0), adjacency[vertex].bit_count(), vertex

    heap = sorted(map(compute_priority, range(len(adjacency))))
    order: list[int] = []
    while heap:
        entry = heapq.heappop(heap)
        vertex = entry[-1]
        bag = adjacency[vertex]
        if not bag or entry != compute_priority(vertex):
            continue
        deadline.check()
        # Mass elimination: a neighbour adjacent only to the bag adds no further fill.
        neighbours = list(iter_set_bits(bag ^ 1 << vertex))[::-1]
        eliminated = [vertex, *(other for other in neighbours if not adjacency[other] & ~bag)]
        remaining = [other for other in neighbours if adjacency[other] & ~bag]
        eliminated_mask = sum(1 << other for other in eliminated)
        changed = set(remaining)
        if is_min_fill:
            changed |= _subtract_new_edges(adjacency, fill, bag & ~eliminated_mask)
        has_fill_edges = is_min_fill and entry[0] > 0
        for other in remaining:
            if is_min_fill and not has_fill_edges:
                fill[other] -= len(eliminated) * (adjacency[other] & ~bag).bit_count()
            adjacency[other] = (adjacency[other] | bag) & ~eliminated_mask
        for other in eliminated:
            adjacency[other] = 0
        if has_fill_edges:
            fill.update(_count_fill_edges(adjacency, remaining, deadline))
        for other in changed.difference(eliminated):
            heapq.heappush(heap, compute_priority(other))
        order += eliminated
    return order


def _count_fill_edges(
    adjacency: list[int], vertices: Iterable[int], deadline: Deadline
) -> dict[int, int]:
    """Count the edges that eliminating each vertex would add, once for each distinct bag."""
    fill_by_bag: dict[tuple[int, int], int] = {}
    fills = {}
    for vertex in vertices:
        bag = adjacency[vertex]
        key = bag.bit_length(), bag  # the shifts of one bit pattern have only 61 distinct hashes
        if key not in fill_by_bag:
            deadline.check()
            non_edges = ((bag & ~adjacency[other]).bit_count() for other in iter_set_bits(bag))
            fill_by_bag[key] = sum(non_edges) // 2
        fills[vertex] = fill_by_bag[key]
    return fills


def _subtract_new_edges(adjacency: list[int], fill: dict[int, int], clique: int) -> set[int]:
    """Reduce `fill` for vertices outside `clique` adjacent to both ends of a new edge in it."""
    changed = set()
    for endpoint in iter_set_bits(clique):
        if new_neighbours := clique & ~adjacency[endpoint] & ((1 << endpoint) - 1):
            for neighbour in iter_set_bits(adjacency[endpoint] & ~clique):
                if edge_count := (adjacency[neighbour] & new_neighbours).bit_count():
                    fill[neighbour] -= edge_count
                    changed.add(neighbour)
    return changed


def _build_bag_graph(bags: Sequence[Set[Hashable]], edges: list[tuple[int, int]]) -> nx.Graph[int]:
    import networkx as nx

    graph: nx.Graph[int] = nx.Graph()
    graph.add_nodes_from((i, {"bag": bag}) for i, bag in enumerate(bags))
    graph.add_edges_from(edges)
    return graph
