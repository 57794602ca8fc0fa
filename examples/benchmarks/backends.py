"""Time the open models, the model files and the three solvers.

python examples/benchmarks/backends.py CORPUS
"""

import sys
import tempfile
from pathlib import Path

from timing import time_call

import spnopt

NETWORKS = ["vote.spn2l", "jester.spn", "mushrooms.spn2l"]
SOLVERS = ["cp-sat", "scip", "highs"]


def time_export(circuit, output_directory):
    """Time each export target, with every variable queried."""
    model = spnopt.Problem(circuit).compile()
    seconds = [time_call(model.to_cp_sat)[1], time_call(model.to_mathopt)[1]]
    paths = [f"{output_directory}/model.{suffix}" for suffix in ("lp", "mps", "pb")]
    seconds += [time_call(model.write, path)[1] for path in paths]
    return "".join(f"{s:>9.3f}" for s in seconds)


def time_solvers(circuit):
    """Time each solver, with every sixth variable queried and half of those constrained to 1."""
    query = circuit.variables.names[::6]
    problem = spnopt.Problem(circuit, query)
    problem.add(f"{' + '.join(query)} = {len(query) // 2}")
    results = [time_call(problem.solve, solver, 5) for solver in SOLVERS]
    return "".join(f"{s:>9.3f} {result.status:8}" for result, s in results)


def main(corpus):
    circuits = {name: spnopt.load(corpus / "networks" / name) for name in NETWORKS}
    with tempfile.TemporaryDirectory() as output_directory:
        first = circuits[NETWORKS[0]]
        time_export(first, output_directory)  # warm-up: loads the libraries and kernels
        time_solvers(first)
        targets = "".join(f"{t:>9}" for t in ("CpModel", "MathOpt", ".lp", ".mps", ".pb"))
        print(f"{'seconds':16}{targets}" + "".join(f"{solver:>9}{'':9}" for solver in SOLVERS))
        for name, circuit in circuits.items():
            export_times = time_export(circuit, output_directory)
            print(f"{name:16}{export_times}{time_solvers(circuit)}", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
