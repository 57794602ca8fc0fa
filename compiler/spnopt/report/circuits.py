"""A circuit as a display graph."""

import math
from collections.abc import Mapping

import numpy as np

from padd import Polynomial
from padd.drawing import DiagramSource
from padd.graph import MAX_NODES, Edge, Node, SubgraphView
from padd.picture import Picture
from spnopt.circuit import LEAF, PRODUCT, SUM, Circuit
from spnopt.circuit.sweeps import EXACT, run_forward_pass
from spnopt.passes.symbols import format_indicator, make_indicator
from spnopt.report.rows import round_numbers

_MIN_LOG_SCALE = 1e-9  # a smaller magnitude is treated as rounding error, and is not displayed


class CircuitSource:
    """Highlights each sum's maximal term at `values`, and the indicators that are 1 there."""

    def __init__(self, circuit: Circuit, values: Mapping[str, object]) -> None:
        self.circuit, net, variables = circuit, circuit.net, circuit.variables
        inputs = variables.encode_evidence(values)
        self._log_values = run_forward_pass(net, inputs, EXACT).value
        # A set or likelihoods may leave several values, and then no indicator is 1.
        possible = np.flatnonzero(inputs > -np.inf)
        owners = variables.slot_variable[possible]
        is_fixed = np.array([x.name in values and not x.densities for x in variables], bool)
        is_fixed &= np.bincount(owners, minlength=len(variables)) == 1
        slots = possible[is_fixed[owners]].tolist()
        self._leaf_source = DiagramSource(None, {format_indicator(variables, s) for s in slots})

    def get_node(self, key: int) -> Node:
        kind, node_id = self.circuit.net.kind[key], self.circuit.ids[key]
        if kind == PRODUCT:
            return Node((f"\N{MULTIPLICATION SIGN} #{node_id}",))
        if kind != LEAF:
            return Node((f"+ #{node_id}",), name=f"Y{node_id}")
        leaf = self._make_leaf_node(key)
        highlighted_lines = tuple(index + 1 for index in leaf.highlighted_lines)
        return leaf._replace(
            lines=(f"#{node_id}", *leaf.lines), highlighted_lines=highlighted_lines
        )

    def _make_leaf_node(self, key: int) -> Node:
        variables = self.circuit.variables
        if not (terms := self._get_terms(key)):
            return Node(("0",), "box")
        variable = variables[int(variables.slot_variable[terms[0][0]])]
        if variable.densities:
            return Node((f"density of {variable.name}",), "box", variable.name)
        leaf = Polynomial.sum(math.exp(w) * make_indicator(variables, slot) for slot, w in terms)
        return self._leaf_source.make_leaf_node(leaf)._replace(name=variable.name)

    def get_edges(self, key: int) -> list[Edge]:
        kind, terms = self.circuit.net.kind[key], self._get_terms(key)
        if kind == LEAF or not terms:
            return []
        if kind == PRODUCT:
            return [Edge(key, child, is_highlighted=True) for child, _ in terms]
        edges = [Edge(key, child, f"{math.exp(log_weight):.3g}") for child, log_weight in terms]
        maximal = np.argmax([log_weight + self._log_values[child] for child, log_weight in terms])
        edges[maximal] = edges[maximal]._replace(is_highlighted=True)
        return edges

    def _get_terms(self, node: int) -> list[tuple[int, float]]:
        """Return an inner node's children, or a leaf's slots, with their log-weights."""
        net = self.circuit.net
        segment = slice(net.start[node], net.start[node + 1])
        return list(zip(net.child[segment].tolist(), net.log_weight[segment].tolist(), strict=True))


def encode_circuit(circuit: Circuit) -> dict[str, object]:
    """Return JSON-serialisable arrays, from which the report's page draws any node's neighbours."""
    net, variables = circuit.net, circuit.variables
    kind_names = {LEAF: "leaf", PRODUCT: "product", SUM: "sum"}
    slot_variables = [variables[index] for index in variables.slot_variable.tolist()]
    return {
        "id": circuit.ids.tolist(),
        "kind": [kind_names[kind] for kind in net.kind.tolist()],
        "start": net.start.tolist(),
        "child": net.child.tolist(),
        "weight": round_numbers(np.exp(net.log_weight)),
        "slotVariables": [variable.name for variable in slot_variables],
        "slotLabels": [
            f"density of {variable.name}"
            if variable.densities
            else format_indicator(variables, slot)
            for slot, variable in enumerate(slot_variables)
        ],
    }


def circuit_picture(
    circuit: Circuit, max_nodes: int = MAX_NODES, values: Mapping[str, object] | None = None
) -> Picture:
    """Draw a circuit from its root, with each sum's maximal term at `values` highlighted."""
    source, root = CircuitSource(circuit, values or {}), circuit.net.nodes - 1
    graph = SubgraphView(source, root, is_highlighted=values is not None).build_graph(max_nodes)
    is_scaled = abs(circuit.log_scale) > _MIN_LOG_SCALE
    return Picture([graph], [f"times exp({circuit.log_scale:.6g})"] * is_scaled)
