"""Time exact solvers on suites of MAP cases, and draw a cactus plot.

CORPUS/suites/NAME.jsonl has one case per line: `id`, `network` (relative to that file), `query`
(column numbers), `evidence` (pairs), `constraints`, and the best known `log_probability`.
`--peer` adds another solver's timings, from a CSV file with the columns of `--csv`.
"""

import argparse
import csv
import json
import resource
import statistics
import time
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import spnopt


class Timing(NamedTuple):
    suite: str
    case: str
    solver: str
    proven: int
    seconds: float
    megabytes: float


def format_constraint(constraint: dict) -> str:
    terms = [
        f"{weight} x{v}" if value is None else f"{weight} [x{v} = {value}]"
        for v, value, weight in constraint["terms"]
    ]
    return f"{' + '.join(terms)} {constraint['sense']} {constraint['rhs']}"


def time_suite(path: Path, solver: str, time_limit: float) -> list[Timing]:
    """Time conditioning, parsing and solving; the network is loaded and the solver is warm."""
    load, timings = cache(spnopt.load), []
    cases = [json.loads(line) for line in path.read_text().splitlines()]
    for case in [cases[0], *cases]:
        circuit = load(path.parent / case["network"])
        rows = [format_constraint(constraint) for constraint in case["constraints"]]
        query = [f"x{v}" for v in case["query"]]
        evidence = {f"x{v}": x for v, x in case["evidence"]}
        started = time.perf_counter()
        problem = spnopt.Problem(circuit, query, evidence)
        problem.add(rows)
        result = problem.solve(solver, time_limit)
        seconds = time.perf_counter() - started
        best_known = case["log_probability"]
        if best_known is not None and result.log_bound < best_known - 2e-6:
            raise SystemExit(f"{case['id']}: {solver}'s bound is below a known solution")
        proven = int(result.status in ("optimal", "infeasible"))
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
        timings.append(Timing(path.stem, case["id"], solver, proven, seconds, peak))
    return timings[1:]


def read_timings(path: Path) -> list[Timing]:
    with path.open(newline="") as lines:
        _, *rows = csv.reader(lines)
    return [Timing(*row[:3], int(row[3]), float(row[4]), float(row[5])) for row in rows]


def print_table(timings: list[Timing]) -> None:
    print("| suite | solver | proven | median | slowest | total | peak memory |")
    print("|---" * 7 + "|")
    for (suite, solver), group in groupby(timings, lambda t: (t.suite, t.solver)):
        _, _, _, proven, seconds, megabytes = zip(*group, strict=True)
        times = f"{1000 * statistics.median(seconds):,.1f} ms | {1000 * max(seconds):,.0f} ms"
        totals = f"{sum(seconds):.2f} s | {max(megabytes):.0f} MB"
        print(f"| {suite} | {solver} | {sum(proven)} of {len(proven)} | {times} | {totals} |")


def draw_cactus_plot(
    timings: list[Timing], suites: list[str], time_limit: float, path: Path
) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(2.8 * len(suites), 3.4), layout="constrained")
    solvers = list(dict.fromkeys(t.solver for t in timings))
    panels = figure.subplots(1, len(suites), sharey=True, squeeze=False)[0]
    for suite, axes in zip(suites, panels, strict=True):
        for solver in solvers:
            solver_timings = [t for t in timings if (t.suite, t.solver) == (suite, solver)]
            seconds = sorted(t.seconds for t in solver_timings if t.proven)
            axes.plot(range(1, len(seconds) + 1), seconds, ".-", label=solver)
        axes.set(title=suite, xlabel="cases proven", yscale="log", ylim=(1e-4, time_limit))
        axes.grid(alpha=0.3)
    panels[0].set_ylabel("seconds for one case")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=4)
    figure.savefig(path, dpi=110)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--suites", nargs="+", default=["paper", "constrained", "wide", "dag"])
    parser.add_argument("--solvers", nargs="+", default=["auto"])
    parser.add_argument("--time-limit", type=float, default=10.0)
    parser.add_argument("--peer", type=Path, help="another solver's timings")
    parser.add_argument("--csv", type=Path, help="output file for all timings")
    parser.add_argument("--plot", type=Path)
    args = parser.parse_args()
    peer, timings = read_timings(args.peer) if args.peer else [], []
    for suite in args.suites:
        for solver in args.solvers:
            path = args.corpus / "suites" / f"{suite}.jsonl"
            with ProcessPoolExecutor(1) as executor:  # isolates this run's peak memory
                timings += executor.submit(time_suite, path, solver, args.time_limit).result()
        timings += [timing for timing in peer if timing.suite == suite]
    print_table(timings)
    if args.csv:
        with args.csv.open("w", newline="") as out:
            csv.writer(out).writerows([Timing._fields, *timings])
    if args.plot:
        draw_cactus_plot(timings, args.suites, args.time_limit, args.plot)


if __name__ == "__main__":
    main()
