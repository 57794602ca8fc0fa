"""The first pass: convert a circuit to one diagram per variable and one per sum's weights.

The result is a `padd.Family`. Its members are the circuit's variables, its decisions are the sum
nodes, as latent variables, and its factors are the indicators, by slot.
"""

import itertools
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

import padd
from padd.arrays import Ints
from padd.family_components import NO_MEMBER, Branch, Branches, flatten_branches
from padd.family_weights import WeightMap
from spnopt._support.bits import iter_set_bits
from spnopt._support.formatting import format_count, format_suggestion
from spnopt._support.hooks import Drawable
from spnopt._support.readonly import ReadOnly, read_only_property
from spnopt.circuit import LEAF, PRODUCT, Circuit, Variables
from spnopt.errors import BudgetError, QueryError
from spnopt.passes.program import NO_SLOT
from spnopt.passes.symbols import IndicatorTable

if TYPE_CHECKING:
    import networkx as nx

MAX_GRAPH_EDGES = 2_000_000  # bounds the memory of a networkx graph, which can be nearly complete


@dataclass(frozen=True, eq=False, repr=False)
class Diagrams(ReadOnly, Drawable, padd.Family):
    """Each variable's diagram, by name. The circuit is `exp(log_scale)` times the sum, over the
    latents, of the product of these diagrams and the `weights`.

    Component c is the circuit's node c. A product is in no branch: its children replace it.
    """

    branches: dict[int, Branches]
    leaf_member: list[int]
    variables: Variables
    node: Ints  # per component, the id of its circuit node
    is_paper_form: bool  # as in the paper: binary latents, and leaves a and 1 - a

    @read_only_property
    def names(self) -> dict[int, str]:
        """Each latent's name, parents first: Y and its node's id, with .1, .2 for a split node."""
        counts: Counter[int] = Counter()
        names = {}
        for latent in reversed(self.list_post_order(lambda b: flatten_branches(b)[::-1])):
            node = int(self.node[latent])
            names[latent] = f"Y{node}.{counts[node]}" if counts[node] else f"Y{node}"
            counts[node] += 1
        return names

    @read_only_property
    def latents(self) -> dict[str, int]:
        """Each latent's component, by name."""
        return {name: latent for latent, name in self.names.items()}

    @cached_property
    def weights(self) -> WeightMap:
        """Each latent's weight diagram, by name."""
        return _WeightDiagrams(self)

    def domain_graph(self) -> nx.Graph[str]:
        """Return the graph that joins two latents when some variable's diagram tests both."""
        import networkx as nx

        adjacency = dict.fromkeys(self.names, 0)  # by latent, a bit set that includes the latent
        for clique in self.cliques.values():
            mask = sum(1 << latent for latent in clique)
            for latent in clique:
                adjacency[latent] |= mask
        edge_count = (sum(mask.bit_count() for mask in adjacency.values()) - len(adjacency)) // 2
        if edge_count > MAX_GRAPH_EDGES:
            raise BudgetError(
                f"the domain graph has {edge_count:,} edges, which exceeds the limit of "
                f"{MAX_GRAPH_EDGES:,}; use `cliques` instead"
            )
        graph: nx.Graph[str] = nx.Graph()
        graph.add_nodes_from(self.latents)
        for latent, mask in adjacency.items():
            earlier = iter_set_bits(mask & ((1 << latent) - 1))
            graph.add_edges_from((self.names[latent], self.names[other]) for other in earlier)
        return graph

    def __repr__(self) -> str:
        latents = format_count(len(self.branches), "latent")
        return f"<Diagrams of {format_count(len(self), 'variable')} over {latents}>"

    def _make_lookup_error(self, name: str, is_variable: bool) -> KeyError:
        kind, known = ("latent", self.latents) if is_variable else ("query", self.members)
        suggestion = format_suggestion(name, known)
        return UnknownDiagramError(f"{name!r} is not a {kind} variable{suggestion}")


class UnknownDiagramError(QueryError, padd.UnknownNameError):
    """No diagram has this name."""


class _WeightDiagrams(Drawable, WeightMap):
    def __repr__(self) -> str:
        return f"<Weight diagrams of {format_count(len(self), 'latent')}>"


def to_diagrams(circuit: Circuit, is_paper_form: bool = False) -> Diagrams:
    """Convert a circuit whose sums are normalised and have no zero branch, in one upward pass."""
    net, variables = circuit.net, circuit.variables
    start, child = net.start.tolist(), net.child.tolist()
    components: list[Branch] = list(zip(range(net.nodes)))  # per node
    branches, get_components = {}, components.__getitem__
    internal = np.flatnonzero(net.kind != LEAF)
    for n, kind in zip(internal.tolist(), net.kind[internal].tolist(), strict=True):
        children = map(get_components, child[start[n] : start[n + 1]])
        if kind == PRODUCT:
            components[n] = tuple(itertools.chain.from_iterable(children))
        else:
            branches[n] = tuple(children)
    slot = np.where(net.find_leaf_edges(), net.child, NO_SLOT)
    first_slot = np.append(slot, NO_SLOT)[net.start[:-1]]
    first_slot[internal] = NO_SLOT
    return Diagrams(
        members=tuple(variables.names),
        roots=components[-1],
        branches=branches,
        start=net.start,
        factor=slot,
        log_weight=net.log_weight,
        factors=IndicatorTable(variables, is_paper_form),
        leaf_member=np.append(variables.slot_variable, NO_MEMBER)[first_slot].tolist(),
        log_scale=circuit.log_scale,
        variables=variables,
        node=circuit.ids,
        is_paper_form=is_paper_form,
    )
