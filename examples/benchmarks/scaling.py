"""Time every feature, in Python and as a command, on a generated table and one ten times as wide.

python examples/benchmarks/scaling.py [FEATURE...]
"""

import contextlib
import shlex
import subprocess
import sys
import tempfile
from functools import partial

import numpy as np
import pandas as pd
from ortools.sat.python import cp_model
from timing import time_call

import spnopt
from spnopt import report
from spnopt.bayesnet import export

ROW_COUNT, COLUMN_COUNT, INCOMPLETE_ROW_COUNT = 2000, 40, 300
BASELINES = ["max-product", "local-search", "argmax-product", "belief-propagation", "beam-search"]


def generate_table(column_count):
    """Generate six clusters, with correlation between adjacent columns."""
    rng = np.random.default_rng(7)
    probability = rng.beta(0.7, 0.7, (6, column_count))[rng.integers(6, size=ROW_COUNT)]
    cells = (rng.random((ROW_COUNT, column_count)) < probability).astype(int)
    for c in range(1, column_count):
        is_copied = rng.random(ROW_COUNT) < 0.25 * (c % 4 > 0)
        cells[:, c] = np.where(is_copied, cells[:, c - 1], cells[:, c])
    return pd.DataFrame(cells, columns=[f"x{c}" for c in range(column_count)])


def prepare_features(column_count):
    """Write the inputs, and return each feature's (Python call, command); either may be None."""
    table = generate_table(column_count)
    is_missing = np.random.default_rng(0).random((INCOMPLETE_ROW_COUNT, column_count)) < 0.3
    incomplete = table[:INCOMPLETE_ROW_COUNT].mask(is_missing)
    table.to_csv("table.csv", index=False)
    incomplete.astype("Int64").to_csv("holes.csv", index=False)
    circuit = spnopt.learn(table)
    circuit.save("net.json")
    circuit.save("net.spn")
    query = list(table.columns[::3])
    evidence = {name: int(table[name][0]) for name in table.columns[1::3]}
    rule = " + ".join(query) + f" <= {len(query) // 5}"
    unconstrained = spnopt.Problem(circuit, query, evidence)
    constrained = spnopt.Problem(circuit, query, evidence)
    constrained.add(rule)
    evidence_text = ",".join(f"{name}={value}" for name, value in evidence.items())
    arguments = f"net.json -q {','.join(query)} -e {evidence_text}"
    constrained_arguments = f"{arguments} -w '{rule}'"
    print(f"{column_count} columns: {circuit.net.edges:,} edges", file=sys.stderr)

    def embed_circuit():
        model = cp_model.CpModel()
        spnopt.add_circuit(model, circuit, {x: model.new_bool_var(x) for x in query}, evidence)

    def write_model(path):
        constrained.compile().write(path)

    def solve_and_report():
        report.write_report("o.html", constrained, constrained.solve(), constrained.compile())

    features = {
        "learn": (lambda: spnopt.learn(table), "learn table.csv -o o.json"),
        "learn, width 2": (
            lambda: spnopt.learn(table, "treewidth", width=2),
            "learn table.csv -o o.json --width 2",
        ),
        "load .json": (lambda: spnopt.load("net.json"), "solve net.json -q ''"),
        "load .spn": (lambda: spnopt.load("net.spn"), "solve net.spn -q ''"),
        "evaluate 2,000 rows": (lambda: circuit.log_probabilities(table), None),
        "save .spn": (lambda: circuit.save("o.spn"), "convert net.json -o o.spn"),
        "export .uai": (
            lambda: export.write(circuit, "o.uai", query, evidence),
            f"convert {arguments} -o o.uai",
        ),
        "to_cp_sat": (lambda: constrained.compile().to_cp_sat(), None),
        "to_mathopt": (lambda: constrained.compile().to_mathopt(), None),
        "embed": (embed_circuit, None),
        "top 100": (lambda: constrained.top(100), f"solve {constrained_arguments} --top 100"),
        "report": (solve_and_report, f"inspect {constrained_arguments} -o o.html"),
        "impute 300 rows": (
            lambda: spnopt.impute(circuit, incomplete),
            "impute net.json holes.csv -o o.csv",
        ),
        "bench": (None, "bench net.json --cases 5 --solver argmax-product"),
    }
    for suffix in ("lp", "mps", "pb"):
        command = f"compile {constrained_arguments} -o o.{suffix}"
        features[f"write .{suffix}"] = (partial(write_model, f"o.{suffix}"), command)
    # The OR-Tools solvers are left out: presolve closes this problem, so none of them would run.
    for name in ["auto", *BASELINES]:
        problem = constrained if name == "auto" else unconstrained
        options = constrained_arguments if name == "auto" else arguments
        command = f"solve {options} --solver {name} --time-limit 10"
        features[name] = (partial(problem.solve, name, 10), command)
    return features


def time_command(command):
    """Return a command's seconds and peak megabytes."""
    # The peak of a forked child includes its parent's, so a small process measures it.
    script = (
        "import resource, subprocess, sys;"
        "subprocess.run(sys.argv[1:], check=True, capture_output=True);"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss // 1024)"
    )
    arguments = [sys.executable, "-m", "spnopt", *shlex.split(command)]
    peak, seconds = time_call(subprocess.check_output, [sys.executable, "-c", script, *arguments])
    return f"{seconds:.1f} s, {int(peak)} MB"


def main(selected_features):
    cells = {}
    for column_count in (COLUMN_COUNT, 10 * COLUMN_COUNT):
        for name, (call, command) in prepare_features(column_count).items():
            if selected_features and name not in selected_features:
                continue
            if call and column_count == COLUMN_COUNT:
                call()  # warm-up: loads the libraries and kernels
            python = f"{float(f'{1000 * time_call(call)[1]:.2g}'):,g} ms" if call else ""
            cells.setdefault(name, []).append((python, time_command(command) if command else ""))
    print("| feature | Python | at 10x | command | at 10x |\n" + "|---" * 5 + "|")
    for name, (small, large) in cells.items():
        print(f"| {name} | {small[0]} | {large[0]} | {small[1]} | {large[1]} |")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory, contextlib.chdir(directory):
        main(sys.argv[1:])
