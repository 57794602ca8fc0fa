"""The immutable circuit: build, validate, evaluate, condition."""

from spnopt.circuit.array_builder import CircuitArraysBuilder, compute_log_weights
from spnopt.circuit.arrays import LEAF, PRODUCT, SUM, CircuitArrays
from spnopt.circuit.builder import CircuitBuilder
from spnopt.circuit.circuit import Circuit
from spnopt.circuit.limits import check_limit
from spnopt.circuit.validate import assemble_circuit
from spnopt.circuit.variables import Density, Value, Variable, Variables

__all__ = [
    "LEAF",
    "PRODUCT",
    "SUM",
    "Circuit",
    "CircuitArrays",
    "CircuitArraysBuilder",
    "CircuitBuilder",
    "Density",
    "Value",
    "Variable",
    "Variables",
    "assemble_circuit",
    "check_limit",
    "compute_log_weights",
]
