"""Tiny problems that call the kernels outside the search, for `kernel_groups.py`."""

from pkgutil import resolve_name

from spnopt.circuit.sampling import sample_positions
from spnopt.constraints.linear import LinearConstraints
from spnopt.solving.registry import BASELINES
from spnopt.solving.search.kernel_samples import build_sample_circuit
from spnopt.solving.state import Settings, SolveState
from spnopt.solving.task import Task


def run_sampling() -> None:
    circuit = build_sample_circuit()
    sample_positions(circuit.net, circuit.variables, row_count=1, seed=0)


def run_baselines() -> None:
    circuit = build_sample_circuit()
    task = Task(circuit, LinearConstraints.create_empty(circuit.variables))
    for name, function in BASELINES.items():
        if name != "mini-bucket":  # it has no kernel of its own, and imports a large library
            resolve_name(function)(SolveState(task, Settings()))
