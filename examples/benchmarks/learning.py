"""Measure each learner's test log-likelihood and time, and compare with pgmpy and deeprob-kit.

python examples/benchmarks/learning.py CORPUS [defaults|heavy|peers]

`defaults` and `heavy` time complete calls: reading the file, the trial run and the final run.
`peers` times one fit to an in-memory table in each library, and needs pgmpy and deeprob-kit.
"""

import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from timing import time_call

import spnopt

DATA_SETS = ("nltcs", "plants", "jester", "dna")
RUNS = {
    "defaults": {"width 1": {"width": 1}, "width 2": {"width": 2}, "LearnSPN": {}},
    "heavy": {"width 3": {"width": 3}, "LearnSPN, tuned": {"tune": True}},
}


def read_split(data_directory, name, split):
    return pd.read_csv(data_directory / f"{name}.{split}.csv.gz", header=None).to_numpy()


def compute_log_likelihood(circuit, rows):
    return circuit.log_probabilities(rows).mean()


def time_learners(data_directory, runs):
    print(f"{'':16}", *(f"{name:>17}" for name in DATA_SETS))
    for title, options in runs.items():
        cells = []
        for name in DATA_SETS:
            path = data_directory / f"{name}.train.csv.gz"
            circuit, seconds = time_call(spnopt.learn, path, **options)
            score = compute_log_likelihood(circuit, read_split(data_directory, name, "test"))
            cells.append(f"{score:9.3f} {seconds:5.1f} s")
        print(f"{title:16}", *cells, flush=True)


def compare_with_peers(data_directory):
    warnings.simplefilter("ignore")
    from deeprob.spn.algorithms.inference import log_likelihood
    from deeprob.spn.learning.learnspn import learn_spn
    from deeprob.spn.structure.leaf import Bernoulli
    from pgmpy.estimators import TreeSearch

    def print_comparison(title, seconds, peer_seconds, remark):
        times = f"spnopt {seconds:5.2f} s  peer {peer_seconds:5.2f} s"
        print(f"{title:30} {times}  {peer_seconds / seconds:5.1f}x  {remark}", flush=True)

    frame = pd.DataFrame(read_split(data_directory, "plants", "train")).add_prefix("x")
    circuit, seconds = time_call(spnopt.learn, frame, width=1, holdout=0)
    tree, peer_seconds = time_call(TreeSearch(frame, root_node="x1").estimate, show_progress=False)
    shared_count = sum(circuit.network.graph.has_edge(*edge) for edge in tree.edges)
    remark = f"{shared_count} of its {len(tree.edges)} edges shared"
    print_comparison("Chow-Liu, plants, pgmpy", seconds, peer_seconds, remark)

    for name in DATA_SETS:
        train, test = (read_split(data_directory, name, split) for split in ("train", "test"))
        circuit, seconds = time_call(spnopt.learn, train, holdout=0)
        columns = [Bernoulli] * train.shape[1], [[0, 1]] * train.shape[1]
        options = {"split_cols": "gvs", "random_state": 0, "verbose": False}
        root, peer_seconds = time_call(learn_spn, train.astype(np.float32), *columns, **options)
        peer_score = log_likelihood(root, test.astype(np.float32)).mean()
        scores = f"{compute_log_likelihood(circuit, test):.3f} against {peer_score:.3f}"
        print_comparison(f"LearnSPN, {name}, deeprob-kit", seconds, peer_seconds, scores)


def main():
    data_directory, mode = Path(sys.argv[1]) / "data", [*sys.argv[2:], "defaults"][0]
    spnopt.learn(read_split(data_directory, "dna", "valid"))  # loads the libraries and the kernels
    if mode == "peers":
        compare_with_peers(data_directory)
    else:
        time_learners(data_directory, RUNS[mode])


if __name__ == "__main__":
    main()
