"""Pictures of the diagrams, the domain graph, the decompositions and the elimination steps."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from itertools import combinations, islice
from typing import TYPE_CHECKING, Any

import padd
from padd.drawing import DiagramSource
from padd.graph import MAX_NODES, DisplayGraph, Edge, Node, SubgraphView
from padd.picture import Picture
from spnopt.passes.diagrams import Diagrams
from spnopt.passes.latent_order import Order
from spnopt.passes.steps import Step

if TYPE_CHECKING:
    import networkx as nx

# Limits that keep one picture readable.
_MAX_DIAGRAMS, _MAX_DIAGRAM_NODES, _MAX_EQUATIONS, _MAX_BAG_NAMES = 8, 20, 12, 4
_MAX_UNDIRECTED_NODES, _MAX_EDGES_PER_NODE = 200, 5
_MAX_LATENTS = 24  # of a domain graph, which is often nearly complete


def draw_diagrams(diagrams: Mapping[str, padd.Diagram]) -> Picture:
    """Draw the first `_MAX_DIAGRAMS` diagrams, each captioned with its name."""
    source, names = DiagramSource(), list(islice(diagrams, _MAX_DIAGRAMS))
    graphs = [source.build_graph(diagrams[name], _MAX_DIAGRAM_NODES, name) for name in names]
    return Picture(graphs, _format_omitted(len(diagrams) - len(names), "diagrams"))


def build_step_graphs(step: Step, source: DiagramSource, max_nodes: int) -> list[DisplayGraph]:
    inputs = [(f"in: {name}", diagram) for name, diagram in step.inputs.items()]
    operation = "product" if step.latent is None else f"product, summed over {step.latent}"
    captioned = [*inputs, (operation, step.result), ("out: message", step.message)]
    return [source.build_graph(diagram, max_nodes, caption) for caption, diagram in captioned]


def step_picture(step: Step, max_nodes: int = MAX_NODES) -> Picture:
    """Draw a step's input diagrams and output message, above its equations."""
    notes = list(map(repr, step.equations[:_MAX_EQUATIONS]))
    notes += _format_omitted(len(step.equations) - len(notes), "equations")
    return Picture(build_step_graphs(step, DiagramSource(), max_nodes), notes)


def graph_picture(graph: nx.Graph[Any], max_nodes: int = _MAX_UNDIRECTED_NODES) -> Picture:
    """Draw the subgraph induced by the first nodes, within `max_nodes` and the edge limit."""
    index_of: dict[Any, int] = {}
    edges: list[Edge] = []
    for vertex in islice(graph, max_nodes):
        added = [Edge(i, len(index_of)) for u, i in index_of.items() if graph.has_edge(u, vertex)]
        if len(edges) + len(added) > _MAX_EDGES_PER_NODE * max_nodes:
            break
        index_of[vertex] = len(index_of)
        edges += added
    nodes = [Node((str(vertex),), name=str(vertex)) for vertex in index_of]
    notes = [f"the first {len(nodes):,} of {len(graph):,} nodes"] * (len(nodes) < len(graph))
    return Picture([DisplayGraph(nodes, edges, is_layered=False)], notes)


def domain_picture(diagrams: Diagrams, max_nodes: int = _MAX_LATENTS) -> Picture:
    """Draw the domain graph among the first `max_nodes` latents, parents first."""
    import networkx as nx

    names = dict(islice(diagrams.names.items(), max_nodes))
    graph: nx.Graph[str] = nx.empty_graph(names.values())
    for clique in diagrams.cliques.values():
        graph.add_edges_from(combinations([names[y] for y in clique if y in names], 2))
    (drawn,) = graph_picture(graph).graphs
    return Picture([drawn], _format_omitted(len(diagrams.names) - len(drawn.nodes), "latents"))


class BagSource:
    """An order's tree or path decomposition, rooted at the bag that is eliminated last."""

    def __init__(self, order: Order, is_path: bool) -> None:
        decomposition = order.decomposition
        self.vertices, self.root = decomposition.vertices, len(decomposition.vertices) - 1
        self.index_of = {name: i for i, name in enumerate(self.vertices)}
        self.bags = decomposition.path_bags if is_path else decomposition.bags
        self.children = defaultdict(list)
        for i, parent in enumerate(decomposition.parents[: self.root]):
            self.children[i + 1 if is_path else self.root if parent is None else parent].append(i)

    def get_node(self, key: int) -> Node:
        name = self.vertices[key]
        return Node((f"sum out {name}", self.format_bag(self.bags[key])), "box", name)

    def get_edges(self, key: int) -> list[Edge]:
        return [Edge(key, child) for child in self.children[key]]

    def format_bag(self, bag: Collection[str], max_names: int = _MAX_BAG_NAMES) -> str:
        names = sorted(bag, key=self.index_of.__getitem__)[:max_names]
        return "{" + ", ".join(names) + f", +{len(bag) - max_names}" * (len(bag) > max_names) + "}"


def decomposition_picture(order: Order, max_nodes: int = MAX_NODES, path: bool = False) -> Picture:
    """Draw an order's tree decomposition, or its path decomposition. Messages pass upwards."""
    source = BagSource(order, path)
    if not source.vertices:
        return Picture([], ["no latents"])
    return Picture([SubgraphView(source, source.root).build_graph(max_nodes)])


def _format_omitted(count: int, plural_noun: str) -> list[str]:
    return [f"and {count:,} more {plural_noun}"] * (count > 0)
