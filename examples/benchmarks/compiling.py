"""Time the compiler with every variable queried, and on chains of growing length.

python examples/benchmarks/compiling.py CORPUS
"""

import random
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import spnopt

FILES = [
    ("vote.spn2l", "paper"),
    ("ionosphere.spn2l", "paper"),
    ("vote.spn2l", "default"),
    ("ionosphere.spn2l", "default"),
    ("mushrooms.spn2l", "default"),
]


def build_chain(length):
    """Build a hidden Markov model with two states."""
    rng = random.Random(0)
    builder = spnopt.CircuitBuilder({f"x{i}": 2 for i in range(length)})
    tails = [[], []]
    for name in builder.variables.names:
        leaves = (builder.categorical(name, [rng.random(), 0.5]) for _ in tails)
        states = [builder.product([leaf, *tail]) for leaf, tail in zip(leaves, tails, strict=True)]
        tails = [[builder.sum(states, [rng.random(), 0.5])] for _ in tails]
    return builder.build()


def time_passes(circuit, formulation):
    """Format the row count, and the minimum of three times from `circuit` to those rows."""
    times = []
    for _ in range(3):
        start = time.perf_counter()
        rows = spnopt.Problem(circuit).compile(formulation=formulation).rows
        times.append(time.perf_counter() - start)
    return f"{len(rows):>10,}{min(times):>10.3f} s"


def time_process(path, formulation):
    """Format the time of `spnopt compile` to an LP file, and the peak memory of all runs so far."""
    with tempfile.TemporaryDirectory() as output_directory:
        options = ["--formulation", formulation, "-o", f"{output_directory}/model.lp"]
        start = time.perf_counter()
        command = [sys.executable, "-m", "spnopt", "compile", str(path), *options]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        seconds = time.perf_counter() - start
    return f"{seconds:>10.2f} s{resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss >> 10:>7} MB"


if __name__ == "__main__":
    networks = Path(sys.argv[1]) / "networks"
    print(f"{'network':20}{'formulation':12}{'rows':>10}{'passes':>12}{'process':>12}{'peak':>10}")
    for name, formulation in FILES:
        passes = time_passes(spnopt.load(networks / name), formulation)
        print(f"{name:20}{formulation:12}{passes}{time_process(networks / name, formulation)}")
    for length in (1000, 4000, 16000):
        passes = time_passes(build_chain(length), "default")
        print(f"{f'chain of {length}':20}{'default':12}{passes}")
