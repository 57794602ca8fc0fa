"""A learned Markov network: its graph, junction tree, weights and factors."""

from functools import cached_property
from itertools import combinations
from typing import TYPE_CHECKING

import numpy as np

from padd.arrays import Floats
from spnopt._support.files import PathLike, write_text
from spnopt._support.hooks import draw_picture
from spnopt._support.readonly import ReadOnly, freeze, read_only_property
from spnopt.circuit import Circuit, Variables
from spnopt.graphical.factors import compile_factors
from spnopt.graphical.ordering import build_elimination_order
from spnopt.learning.hypertree import Structure
from spnopt.learning.marginals import Marginals
from spnopt.learning.scoring import Clique, FamilyScorer

if TYPE_CHECKING:
    import networkx as nx

_OPTIMALITY_GAP = 1e-6  # in nats per row; absorbs the rounding of gains in the exact search


class MarkovNetwork(ReadOnly):
    """A chordal Markov network. Likelihoods and weights are in nats per training row."""

    def __init__(
        self, variables: Variables, scorer: FamilyScorer, structure: Structure, marginals: Marginals
    ) -> None:
        self._variables, self._scorer, self._marginals = variables, scorer, marginals
        self._names, self._families = variables.names, structure.families
        self.smoothing = marginals.smoothing
        self.width = max(len(parents) for _, parents in self._families)
        scopes = ([v, *parents] for v, parents in self._families)
        self.max_table_size = max(int(variables.sizes[scope].prod()) for scope in scopes)
        # The maximum over all parameters for this graph, that is, without smoothing.
        self.log_likelihood = scorer.compute_log_likelihood(self._families)
        # An upper bound for every graph of this width; None if the search proved none.
        entropy = sum(scorer.compute_entropy((v,)) for v in range(len(variables)))
        self.log_bound = None if structure.upper_bound is None else structure.upper_bound - entropy

    def __repr__(self) -> str:
        return f"<MarkovNetwork of {len(self._names):,} variables, width {self.width}>"

    @property
    def is_optimal(self) -> bool:
        """Whether it is proven that no graph of this width fits the training rows better."""
        bound = self.log_bound
        return bound is not None and bound - self.log_likelihood <= _OPTIMALITY_GAP

    @cached_property
    def graph(self) -> nx.Graph[str]:
        """Nodes are the variables' names. An edge's `weight` is its mutual information."""
        import networkx as nx

        graph: nx.Graph[str] = nx.Graph()
        graph.add_nodes_from(self._names)
        for v, parents in self._families:
            for u in parents:
                weight = self._scorer.sum_gains([(v, (u,))])
                graph.add_edge(self._names[u], self._names[v], weight=weight)
        nx.freeze(graph)
        return graph

    @cached_property
    def junction_tree(self) -> nx.Graph[tuple[str, ...]]:
        """Nodes are the maximal cliques. An edge's `separator` is their intersection."""
        import networkx as nx

        cliques = [(*parents, v) for v, parents in self._families]
        order = build_elimination_order(cliques, [clique[-1] for clique in reversed(cliques)])
        root = len(cliques) - 1 - self.width  # the later bags are subsets of this one
        tree: nx.Graph[tuple[str, ...]] = nx.Graph()
        tree.add_node(self._get_names(order.bags[root]))
        for bag, parent in zip(order.bags[:root], order.parents, strict=False):
            parent_bag = order.bags[min(parent or root, root)]
            separator = self._get_names(bag & parent_bag)
            tree.add_edge(self._get_names(parent_bag), self._get_names(bag), separator=separator)
        nx.freeze(tree)
        return tree

    @read_only_property
    def weights(self) -> dict[tuple[str, ...], float]:
        """The weight of every clique, maximal or not. They sum to `log_likelihood`."""
        return {self._get_names(h): self._scorer.compute_weight(h) for h in self._list_cliques()}

    @read_only_property
    def factors(self) -> dict[tuple[str, ...], Floats]:
        """A table for every clique, with an axis for each name. Their product is the circuit.

        Each is the clique's marginal divided by the factors of all its proper subsets.
        """
        log_factors: dict[Clique, Floats] = {}
        for clique in self._list_cliques():
            table = log_factors[clique] = self._marginals.compute_log_marginal(clique)
            for size in range(1, len(clique)):
                for subset in combinations(clique, size):
                    absent_axes = tuple(axis for axis, v in enumerate(clique) if v not in subset)
                    table -= np.expand_dims(log_factors[subset], absent_axes)
        return {self._get_names(h): freeze(np.exp(table)) for h, table in log_factors.items()}

    def to_circuit(self) -> Circuit:
        return compile_factors(self._variables, self._marginals.compute_conditionals())

    def draw(self, path: PathLike) -> None:
        """Write the graph to `path` as SVG."""
        write_text(path, self._repr_svg_())

    def _repr_svg_(self) -> str:
        return draw_picture(self.graph).to_svg()

    def _list_cliques(self) -> list[Clique]:
        """Return every clique once, in ascending order of size."""
        return [
            tuple(sorted((v, *subset)))
            for size in range(self.width + 1)
            for v, parents in self._families
            for subset in combinations(parents, size)
        ]

    def _get_names(self, clique: Clique | frozenset[int]) -> tuple[str, ...]:
        return tuple(self._names[v] for v in sorted(clique))
