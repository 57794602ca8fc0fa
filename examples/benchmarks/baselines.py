"""Time the heuristics on the `paper` suite: each network's slowest case, after conditioning.

python examples/benchmarks/baselines.py CORPUS
"""

import functools
import json
import sys
import timeit
from pathlib import Path

import spnopt
from spnopt.cli.terminal import print_table

SOLVERS = ["max-product", "local-search", "argmax-product", "belief-propagation", "beam-search"]


def main(suite):
    load, slowest = functools.cache(spnopt.load), {}
    for case in map(json.loads, suite.read_text().splitlines()):
        network = suite.parent / case["network"]
        query = [f"x{v}" for v in case["query"]]
        problem = spnopt.Problem(load(network), query, {f"x{v}": x for v, x in case["evidence"]})
        row = slowest.setdefault(network.stem, dict.fromkeys(SOLVERS, 0.0))
        for solver in SOLVERS:
            seconds = timeit.repeat(functools.partial(problem.solve, solver), number=1, repeat=3)
            row[solver] = max(row[solver], min(seconds))
    rows = ([name, *(f"{1000 * s:.1f}" for s in row.values())] for name, row in slowest.items())
    print_table(rows, ["milliseconds", *SOLVERS])


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]) / "suites" / "paper.jsonl")
