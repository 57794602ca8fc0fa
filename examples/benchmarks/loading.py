"""Time a huge dense circuit's first answer, then loading and conditioning on other networks.

Usage: python examples/benchmarks/loading.py CORPUS
"""

import random
import resource
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from hidden_trees import build_hidden_tree, write_hidden_tree
from timing import time_call

import spnopt

VARIABLE_COUNT = 50
DENSE_SHAPE = 600, 128  # variables and states: ten million edges


def write_mixture(path: Path, edge_count: int) -> None:
    """Write a mixture of products of leaves. No indicator is shared, so each edge is one line."""
    rng, node, terms = random.Random(0), 0, []
    with path.open("w") as file:
        for _ in range(edge_count // (3 * VARIABLE_COUNT)):
            leaves = []
            for v in range(VARIABLE_COUNT):
                p, node = rng.random(), node + 3
                file.write(f"indicator {node - 2} {v} 0\nindicator {node - 1} {v} 1\n")
                file.write(f"+ {node} {node - 2} {1 - p} {node - 1} {p}\n")
                leaves.append(str(node))
            node += 1
            file.write(f"* {node} {' '.join(leaves)}\n")
            terms.append(f"{node} {rng.random()}")
        file.write(f"+ 0 {' '.join(terms)}\n")


def get_peak_megabytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def time_loading(path: Path) -> spnopt.Circuit:
    circuit, load_seconds = time_call(spnopt.load, path)
    names = circuit.variables.names
    _, condition_seconds = time_call(circuit.condition, {names[0]: 0}, names[1::2])
    times = f"{load_seconds:8.2f}{condition_seconds:13.2f}"
    megabytes = path.stat().st_size / 1e6
    print(
        f"{path.name:18}{circuit.net.nodes:>11,}{megabytes:9.1f}{times}{get_peak_megabytes():9.0f}"
    )
    return circuit


def time_dense_answer(title: str, create_circuit, *arguments) -> None:
    circuit, load_seconds = time_call(create_circuit, *arguments)
    result, solve_seconds = time_call(lambda: spnopt.Problem(circuit).solve(time_limit=5))
    gap = result.log_bound - result.log_probability
    measurements = f"{load_seconds:8.2f}{solve_seconds:9.2f}{gap:9.1f}{get_peak_megabytes():9.0f}"
    print(f"{title:18}{circuit.net.edges:>11,}{measurements}", flush=True)


def time_dense_circuits(directory: str) -> None:
    """Run each step in a new process, so that it has its own peak memory."""
    print(f"{'dense circuit':18}{'edges':>11}{'load s':>8}{'solve s':>9}{'gap':>9}{'peak MB':>9}")
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
        pool.submit(time_dense_answer, "in memory", build_hidden_tree, *DENSE_SHAPE).result()
        for path in (Path(directory, "dense.spn"), Path(directory, "dense.json")):
            pool.submit(write_hidden_tree, path, *DENSE_SHAPE).result()
            pool.submit(time_dense_answer, path.name, spnopt.load, path).result()


def main(corpus: Path) -> None:
    spnopt.compile_kernels()  # warm-up: loads the libraries and kernels
    with tempfile.TemporaryDirectory() as directory:
        time_dense_circuits(directory)
    print(f"{'file':18}{'nodes':>11}{'file MB':>9}{'load s':>8}{'condition s':>13}{'peak MB':>9}")
    for name in ("mushrooms.spn2l", "connect4.spn", "plants.psdd"):
        time_loading(corpus / "networks" / name)
    with tempfile.TemporaryDirectory() as directory:
        for edge_count in (250_000, 500_000, 1_000_000):
            path = Path(directory, f"{edge_count}-edges.spn")
            write_mixture(path, edge_count)
            circuit = time_loading(path)
        circuit.save(path.with_suffix(".json"))
        time_loading(path.with_suffix(".json"))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
