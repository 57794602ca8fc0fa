"""Time one upward bound sweep with all variables queried, edge by edge and on dense layers.

Usage: python examples/benchmarks/sweeps.py NETWORK
"""

import sys
from collections.abc import Callable
from functools import partial

import numpy as np
from timing import time_call

import spnopt
from spnopt._support.jit import force_compilation
from spnopt.circuit.dense.detection import find_dense_layers
from spnopt.circuit.dense.program import DenseProgram
from spnopt.circuit.sweeps import BOUND, Tape, sweep_up
from spnopt.solving.search.dense.sweeps import UPWARD, sweep_tree
from spnopt.solving.search.dense.tape import DenseTape

CASE_LIMITS = (1, 4, 16)
REPEAT_COUNT = 50


def time_sweep(sweep: Callable[[], float]) -> tuple[float, float]:
    """Return the log-bound and the minimum seconds of a sweep, which excludes compilation."""
    return min((time_call(sweep) for _ in range(REPEAT_COUNT)), key=lambda result: result[1])


def sweep_program(program: DenseProgram, tape: DenseTape, inputs: np.ndarray) -> float:
    sweep = sweep_tree.select_implementation(len(tape.cells))
    bounds = [sweep(program, tape, tree, UPWARD, inputs) for tree in range(program.tree_count)]
    return float(np.logaddexp.reduce(bounds))


def main() -> None:
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    circuit = spnopt.load(sys.argv[1]).simplified
    net, inputs = circuit.net, np.zeros(circuit.variables.slot_count)
    if (layers := find_dense_layers(net, circuit.variables.start)) is None:
        sys.exit(f"{sys.argv[1]} has no dense layers")
    sweep = sweep_up.select_implementation(net.edges)
    sweeps = {"sparse": partial(sweep, net, 0, net.nodes - 1, inputs, BOUND, Tape.allocate(net))}
    for limit in CASE_LIMITS:
        tape = DenseTape.allocate(layers.program, len(inputs), limit)
        sweeps[f"dense, case limit {limit}"] = partial(sweep_program, layers.program, tape, inputs)
    results = {name: time_sweep(function) for name, function in sweeps.items()}
    print(f"{net.edges:,} edges\n{'sweep':22}{'ms':>8}{'speed-up':>10}{'log-bound':>11}")
    for name, (log_bound, seconds) in results.items():
        speed_up = results["sparse"][1] / seconds
        print(f"{name:22}{1000 * seconds:8.3f}{speed_up:10.1f}{log_bound:11.3f}")


if __name__ == "__main__":
    with force_compilation():
        main()
