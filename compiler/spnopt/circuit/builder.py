"""The public interface for building a circuit node by node."""

from collections.abc import Iterable, Mapping, Sequence

from spnopt._support.readonly import ReadOnly
from spnopt.circuit.array_builder import CircuitArraysBuilder, compute_log_weights
from spnopt.circuit.arrays import LEAF, PRODUCT, SUM, CircuitArrays
from spnopt.circuit.circuit import Circuit
from spnopt.circuit.validate import assemble_circuit
from spnopt.circuit.variables import Value, Variable, Variables, create_variables
from spnopt.errors import CircuitError


class CircuitBuilder(ReadOnly):
    """Each method returns a node's index, which may be used as a child any number of times."""

    def __init__(self, variables: Mapping[str, int | Iterable[Value]] | Iterable[Variable]) -> None:
        """Take each variable's labels, or their count k for the labels 0 to k - 1."""
        if isinstance(variables, Mapping):
            variables = create_variables(variables)
        self.variables = Variables(variables)
        self._nodes = CircuitArraysBuilder()

    def indicator(self, name: str, value: Value) -> int:
        return self._nodes.add_node(LEAF, [self.variables.get_slot(name, value)])

    def categorical(self, name: str, weights: Sequence[float], *, log: bool = False) -> int:
        """Add a leaf with one weight for each of the variable's values, in order."""
        v = self.variables.index(name)
        slots = range(self.variables.start[v], self.variables.start[v + 1])
        log_weights = weights if log else compute_log_weights([*weights])
        return self._nodes.add_node(LEAF, slots, log_weights)

    def product(self, children: Sequence[int]) -> int:
        return self._nodes.add_node(PRODUCT, children)

    def sum(self, children: Sequence[int], weights: Sequence[float], *, log: bool = False) -> int:
        log_weights = weights if log else compute_log_weights([*weights])
        return self._nodes.add_node(SUM, children, log_weights)

    def build(self, root: int = -1) -> Circuit:
        """Validate and return the circuit below `root`, by default the last node added."""
        # Copy, since a view kept by a traceback would stop the caller from adding more nodes.
        net = CircuitArrays.from_arrays(*(array.copy() for array in self._nodes.build_arrays()))
        if net.nodes and not -net.nodes <= root < net.nodes:
            raise CircuitError(f"there is no node {root}")
        return assemble_circuit(self.variables, net, root)
