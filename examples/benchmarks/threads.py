"""Measure the speed-up from one thread to several, on the cases that take over a second on one."""

import argparse
import json
import statistics
from pathlib import Path

from suites import format_constraint
from timing import time_call

import spnopt


def solve_case(circuit: spnopt.Circuit, case: dict, **options: float) -> spnopt.Result:
    evidence = {f"x{v}": x for v, x in case["evidence"]}
    problem = spnopt.Problem(circuit, [f"x{v}" for v in case["query"]], evidence)
    problem.add([format_constraint(constraint) for constraint in case["constraints"]])
    return problem.solve(**options)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="+", type=Path, help="files in the format of suites.py")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--time-limit", type=float, default=10.0)
    args = parser.parse_args()
    spnopt.compile_kernels()
    print(f"| case | 1 thread | {args.threads} threads | speed-up |")
    medians = []
    for path in args.suites:
        for case in map(json.loads, path.read_text().splitlines()):
            circuit = spnopt.load(path.parent / case["network"])
            trial = solve_case(circuit, case, threads=1, time_limit=args.time_limit)
            if trial.status != "optimal" or trial.seconds < 1:
                continue
            runs = [
                [time_call(solve_case, circuit, case, threads=n)[1] for n in (1, args.threads)]
                for _ in range(args.repeats)
            ]
            serial, parallel = map(statistics.median, zip(*runs, strict=True))
            medians.append((serial, parallel))
            print(f"| {case['id']} | {serial:.2f} s | {parallel:.2f} s | {serial / parallel:.2f} |")
    serial, parallel = map(sum, zip(*medians, strict=True))
    print(f"| total | {serial:.2f} s | {parallel:.2f} s | {serial / parallel:.2f} |")


if __name__ == "__main__":
    main()
