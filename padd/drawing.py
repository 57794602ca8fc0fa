"""A diagram as a display graph: the edge for the first value is dashed, and the others solid."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from padd.graph import MAX_NODES, DisplayGraph, Edge, Node, SubgraphView
from padd.picture import Picture
from padd.polynomial import Leaf, Polynomial
from padd.variables import Value

if TYPE_CHECKING:
    from padd.diagram import Diagram
    from padd.family_view import DiagramCursor

type DrawableDiagram = Diagram | DiagramCursor

_MAX_TERMS, _MAX_EDGE_VALUES = 8, 4  # limit the size of a leaf's label, and of an edge's
_MAX_INLINE_LENGTH = 12  # characters of a two-term sum that is drawn on one line


@dataclass(frozen=True, eq=False)
class DiagramSource:
    """Highlights the path of `assignment`, and terms whose binaries are all in `true_binaries`."""

    assignment: Mapping[str, Value] | None = None
    true_binaries: Collection[str] = frozenset()

    def build_graph(
        self, diagram: DrawableDiagram, max_nodes: int, caption: str = ""
    ) -> DisplayGraph:
        view = SubgraphView(self, diagram, is_highlighted=self.assignment is not None)
        return view.build_graph(max_nodes, caption)

    def get_node(self, key: DrawableDiagram) -> Node:
        if (name := key.var) is None:
            return self.make_leaf_node(key.value)
        return Node((name,), name=name, rank=key.level)

    def get_edges(self, key: DrawableDiagram) -> list[Edge]:
        if (name := key.var) is None:
            return []
        domain, edges = key.manager.get_values(name), []
        assigned_value = (self.assignment or {}).get(name)
        values_by_child: dict[DrawableDiagram, list[Value]] = {}
        children: Sequence[DrawableDiagram] = key.children
        for value, child in zip(domain, children, strict=True):
            values_by_child.setdefault(child, []).append(value)
        for child, values in values_by_child.items():
            label = ",".join(map(str, values[:_MAX_EDGE_VALUES]))
            label = label + ",…" * (len(values) > _MAX_EDGE_VALUES) if domain != range(2) else ""
            edges.append(Edge(key, child, label, values == [domain[0]], assigned_value in values))
        return edges

    def make_leaf_node(self, value: Leaf) -> Node:
        """Return a box with one term on each line."""
        if isinstance(value, str):
            return Node((value,), "box")
        terms = sorted(Polynomial.of(value).terms.items(), key=lambda term: len(term[0]))
        if len(terms) == 2 and len(text := str(value)) <= _MAX_INLINE_LENGTH:
            return Node((text,), "box")
        lines, highlighted = [], []
        for index, (monomial, c) in enumerate(terms[:_MAX_TERMS]):
            sign = ("- " if c < 0 else "+ ") if index else "-" * (c < 0)
            lines.append(f"{sign}{Polynomial({monomial: -c if c < 0 else c})}")
            binaries = [p.name in self.true_binaries for p in monomial if p.binary]
            if binaries and all(binaries):
                highlighted.append(index)
        if len(terms) > _MAX_TERMS:
            lines.append(f"+ {len(terms) - _MAX_TERMS:,} more")
        return Node(tuple(lines) or ("0",), "box", highlighted_lines=tuple(highlighted))


def draw(
    diagram: DrawableDiagram,
    max_nodes: int = MAX_NODES,
    assignment: Mapping[str, Value] | None = None,
) -> Picture:
    """Return a picture, folded to `max_nodes`, with the path of `assignment` highlighted."""
    return Picture([DiagramSource(assignment).build_graph(diagram, max_nodes)])
