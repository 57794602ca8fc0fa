"""Graphs for display, and the folding of a graph of any size to a node limit."""

import heapq
from collections.abc import Hashable, Sequence
from typing import Any, Literal, NamedTuple, Protocol

MAX_NODES = 60  # the default node limit of a drawn graph
# A node shows this many children, or a share of `max_nodes` if that is more, so that it cannot
# use up the node limit. One placeholder node replaces its other children.
_MIN_FAN_OUT, _FAN_OUT_DIVISOR = 10, 6


class Node(NamedTuple):
    lines: tuple[str, ...]
    shape: Literal["oval", "box"] = "oval"
    name: str | None = None  # the variable that it represents
    rank: int | None = None  # nodes of equal rank are drawn in one row
    is_highlighted: bool = False
    highlighted_lines: tuple[int, ...] = ()
    folded: SubgraphView | None = None  # the subgraph that is hidden under it


class Edge(NamedTuple):
    tail: Any  # a node's index in a DisplayGraph, or its key in a GraphSource
    head: Any
    label: str = ""
    is_dashed: bool = False
    is_highlighted: bool = False


class DisplayGraph(NamedTuple):
    nodes: Sequence[Node]
    edges: Sequence[Edge]
    caption: str = ""
    is_layered: bool = True  # edges point down; otherwise they are undirected


class GraphSource(Protocol):
    """A directed acyclic graph that is read lazily, only as far as it is drawn."""

    def get_node(self, key: Any) -> Node: ...

    def get_edges(self, key: Any) -> Sequence[Edge]: ...


class SubgraphView(NamedTuple):
    """The subgraph of `source` under `root`, without the root's first `edge_offset` edges."""

    source: GraphSource
    root: Hashable
    is_highlighted: bool = False  # an edge is highlighted only if a highlighted path reaches it
    edge_offset: int = 0

    def build_graph(self, max_nodes: int, caption: str = "") -> DisplayGraph:
        """Expand nodes up to `max_nodes`: highlighted ones first, then in order of depth."""
        source, fan_out = self.source, max(_MIN_FAN_OUT, max_nodes // _FAN_OUT_DIVISOR)
        nodes, edges = [source.get_node(self.root)._replace(is_highlighted=self.is_highlighted)], []
        index_of, visited = {self.root: 0}, set()
        queue: list[tuple[bool, int, int, Any]] = [(not self.is_highlighted, 0, 0, self.root)]
        while queue:
            _, depth, tail, key = heapq.heappop(queue)
            if tail in visited:
                continue
            visited.add(tail)
            is_on_path, offset = nodes[tail].is_highlighted, 0 if tail else self.edge_offset
            shown = source.get_edges(key)
            if len(shown) > fan_out + 1:
                shown = sorted(shown, key=lambda edge: not edge.is_highlighted)[offset:]
            shown_count = fan_out if len(shown) > fan_out + 1 else len(shown)
            shown, hidden = shown[:shown_count], shown[shown_count:]
            added_count = len({edge.head for edge in shown} - index_of.keys()) + bool(hidden)
            if tail and added_count and len(nodes) + added_count > max_nodes:
                nodes[tail] = nodes[tail]._replace(folded=SubgraphView(source, key, is_on_path))
                continue
            for edge in shown:
                head = index_of.setdefault(edge.head, len(nodes))
                if head == len(nodes):
                    nodes.append(source.get_node(edge.head))
                if is_highlighted := is_on_path and edge.is_highlighted:
                    nodes[head] = nodes[head]._replace(is_highlighted=True)
                edges.append(Edge(tail, head, edge.label, edge.is_dashed, is_highlighted))
                heapq.heappush(queue, (not nodes[head].is_highlighted, depth + 1, head, edge.head))
            if hidden:
                is_highlighted = is_on_path and any(edge.is_highlighted for edge in hidden)
                edges.append(Edge(tail, len(nodes), is_highlighted=is_highlighted))
                view = SubgraphView(source, key, is_on_path, offset + fan_out)
                lines = (f"{len(hidden):,} more",)
                nodes.append(Node(lines, "box", is_highlighted=is_highlighted, folded=view))
        return DisplayGraph(nodes, edges, caption)
