"""Time random rewards on suites of MAP cases, counterfactuals, and required words.

A counterfactual is the row at the least Hamming distance from a test row that a linear classifier
puts in the other class, and that is within 3 nats of the most probable such row.
"""

import argparse
import itertools
import json
import statistics
import time
from functools import cache
from pathlib import Path

import numpy as np
from ortools.sat.python import cp_model
from sklearn.cluster import KMeans
from sklearn.linear_model import LogisticRegression
from suites import format_constraint
from timing import time_call

import spnopt

SLACK = 3.0  # nats
ALPHABET = " abcdefghijklmnopqrstuvwxyz"
WORDS = ["cat", "jazz", "water", "quickly", "mountain", "xylophone"]
load_circuit = cache(spnopt.load)


def solve_case(path: Path, case: dict, rewards: list | None, time_limit: float) -> spnopt.Result:
    evidence = {f"x{v}": x for v, x in case["evidence"]}
    query = [f"x{v}" for v in case["query"]]
    problem = spnopt.Problem(load_circuit(path.parent / case["network"]), query, evidence)
    problem.add([format_constraint(constraint) for constraint in case["constraints"]])
    if rewards is not None:
        problem.maximize(problem.log_probability + spnopt.total(query, rewards))
    return problem.solve(time_limit=time_limit)


def time_rewards(path: Path, deviation: float, time_limit: float) -> None:
    """Give each variable a normal reward, scaled so that its range has `deviation` nats."""
    cases, rng = list(map(json.loads, path.read_text().splitlines())), np.random.default_rng(0)
    totals, proven_count = np.zeros((2, 2)), 0  # plain or rewarded; whole or `solve` alone
    for case in cases:
        variables = load_circuit(path.parent / case["network"]).variables
        ranges = [len(variables[f"x{v}"].values) - 1 for v in case["query"]]
        rewards = (rng.normal(0, deviation, len(ranges)) / np.maximum(ranges, 1)).tolist()
        for k, terms in enumerate((None, rewards)):
            runs = [time_call(solve_case, path, case, terms, time_limit) for _ in range(3)]
            totals[k] += np.min([(seconds, result.seconds) for result, seconds in runs], axis=0)
        proven_count += runs[0][0].status == "optimal"
    times = " | ".join(f"{a:.3f} s | {b:.3f} s" for a, b in totals.T)
    print(f"| {path.stem} | {deviation} | {proven_count} of {len(cases)} | {times} |")


def fit_classifier(rows: np.ndarray) -> LogisticRegression:
    """The data sets have no labels, so the classes are two clusters."""
    labels = KMeans(2, random_state=0).fit_predict(rows)
    return LogisticRegression(max_iter=1000).fit(rows, labels)


def solve_counterfactual(circuit, row, weights, bias, time_limit) -> tuple[spnopt.Result, float]:
    """Return the result, and the limit on the log-probability, which takes a solve of its own."""
    problem, names = spnopt.Problem(circuit), circuit.variables.names
    problem.add(spnopt.total(names, weights) + bias >= 0)
    threshold = problem.solve(time_limit=time_limit).log_probability - SLACK
    problem.add(problem.log_probability >= threshold)
    problem.minimize(spnopt.distance(dict(zip(names, row, strict=True))))
    return problem.solve(time_limit=time_limit), threshold


def solve_embedded(circuit, row, weights, bias, threshold, time_limit, two_sided) -> bool:
    """Return whether CP-SAT proves its model, with the weights rounded to four decimals."""
    model, names = cp_model.CpModel(), circuit.variables.names
    bits = [model.new_bool_var(name) for name in names]
    score = sum(round(1e4 * w) * x for w, x in zip(weights, bits, strict=True))
    model.add(score + round(1e4 * bias) >= 0)
    fields = dict(zip(names, bits, strict=True))
    model.add(spnopt.add_circuit(model, circuit, fields, two_sided=two_sided).at_least(threshold))
    model.minimize(sum(1 - x if value else x for x, value in zip(bits, row, strict=True)))
    solver = cp_model.CpSolver()
    solver.parameters.max_time_in_seconds = time_limit
    return solver.solve(model) == cp_model.OPTIMAL


def time_counterfactuals(corpus: Path, name: str, args: argparse.Namespace) -> dict[str, list]:
    circuit = load_circuit(corpus / "networks" / f"{name}.spn")
    train, test = (
        np.loadtxt(corpus / "data" / f"{name}.{part}.csv.gz", int, delimiter=",")
        for part in ("train", "test")
    )
    classifier, timings = fit_classifier(train), {}
    for row in test[args.first_row :][: args.rows].tolist():
        sign = -1 if classifier.predict([row])[0] else 1
        case = circuit, row, sign * classifier.coef_[0], sign * classifier.intercept_[0]
        (result, threshold), seconds = time_call(solve_counterfactual, *case, args.time_limit)
        timings.setdefault("minimize", []).append((result.status == "optimal", seconds))
        for host in args.embedded:
            outcome = time_call(solve_embedded, *case, threshold, args.time_limit, host != "flow")
            timings.setdefault(f"add_circuit, {host}", []).append(outcome)
    return timings


def time_required_words(path: Path, time_limit: float) -> None:
    """`path` is a model of 48 characters, in which 0 is a space and 1 to 26 are letters."""
    circuit = load_circuit(path)
    print("\n| first position | word | status | seconds | text |")
    for first, word in itertools.product((0, 16), WORDS):
        names, labels = [f"x{first + k}" for k in range(16)], [ALPHABET.index(x) for x in word]
        loops = [(state, k, state) for state in (0, len(word)) for k in range(len(ALPHABET))]
        transitions = [*loops, *((k, label, k + 1) for k, label in enumerate(labels))]
        started, problem = time.perf_counter(), spnopt.Problem(circuit, names)
        problem.add(spnopt.automaton(names, 0, [len(word)], transitions))
        result, seconds = problem.solve(time_limit=time_limit), time.perf_counter() - started
        text = "".join(ALPHABET[result.assignment[name]] for name in names)
        print(f"| {first} | {word} | {result.status} | {seconds:.2f} | {text!r} |")


def print_timings(network: str, timings: dict[str, list]) -> None:
    for method, outcomes in timings.items():
        is_proven, seconds = zip(*outcomes, strict=True)
        times = f"{statistics.median(seconds):.3f} s | {max(seconds):.2f} s | {sum(seconds):.1f} s"
        print(f"| {network} | {method} | {sum(is_proven)} of {len(outcomes)} | {times} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--suites", nargs="*", default=["paper", "constrained"])
    parser.add_argument("--deviations", nargs="+", type=float, default=[0.3, 1.0, 3.0])
    parser.add_argument("--networks", nargs="*", default=["plants", "jester", "dna"])
    parser.add_argument("--rows", type=int, default=10)
    parser.add_argument("--first-row", type=int, default=0)
    parser.add_argument("--embedded", nargs="*", default=[], choices=["default", "flow"])
    parser.add_argument("--text-model", type=Path, help="a character model, to require words in")
    parser.add_argument("--time-limit", type=float, default=10.0)
    args = parser.parse_args()
    print("| suite | deviation | proven | plain | rewards | plain `solve` | rewards `solve` |")
    for suite in args.suites:
        for deviation in args.deviations:
            time_rewards(args.corpus / "suites" / f"{suite}.jsonl", deviation, args.time_limit)
    print("\n| network | method | proven | median | slowest | total |")
    merged: dict[str, list] = {}
    for name in args.networks:
        print_timings(name, timings := time_counterfactuals(args.corpus, name, args))
        for method, outcomes in timings.items():
            merged.setdefault(method, []).extend(outcomes)
    print_timings("all", merged)
    if args.text_model:
        time_required_words(args.text_model, args.time_limit)


if __name__ == "__main__":
    main()
