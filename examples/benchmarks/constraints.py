"""Time the side constraints. Usage: python examples/benchmarks/constraints.py CORPUS"""

import json
import random
import sys
from pathlib import Path

from timing import time_call

import spnopt

CONSTRAINT_COUNT = 10_000
TEMPLATES = {
    "linear": "3 x{0} + 2 [x{1} = 1] - x{2} <= 4",
    "linear, unspaced": "3*x{0}+2*x{1}-x{2}<=4",
    "implications": "x{0} = 1 -> x{1} + x{2} <= 1",
    "clauses": "x{0} = 1 or x{1} = 0 or not x{2}",
}
# Fifteen pixels represent jobs, and their grey levels time slots.
JOBS = [f"x{v}" for v in (2, 3, 4, 5, 10, 11, 12, 13, 18, 19, 20, 21, 26, 27, 28)]
SCHEDULE = f"""
all_different({", ".join(JOBS)})
int finish in 0..16
bool rush
x2 <= finish and x10 <= finish and x18 <= finish
x3 < x4
x11 >= 10 -> x12 + x13 <= 14
x19 > x20 -> x21 <= 5
rush <-> x26 + x27 >= 20
finish + 3 rush <= 12
"""


def print_timing(label, action):
    summary, seconds = time_call(action)
    print(f"{label:36} {seconds:8.3f} s  {summary}", flush=True)


def prepare_bulk_add(circuit, template):
    rng, variables = random.Random(0), range(len(circuit.variables))
    text = "\n".join(template.format(*rng.sample(variables, 3)) for _ in range(CONSTRAINT_COUNT))
    problem = spnopt.Problem(circuit)

    def add_constraints():
        problem.add(text)
        return f"{problem.to_task().constraints.row_count:,} rows"

    return add_constraints


def solve_top_100(circuit, case):
    evidence = {f"x{v}": value for v, value in case["evidence"]}
    problem = spnopt.Problem(circuit, [f"x{v}" for v in case["query"]], evidence)
    results = problem.top(100, time_limit=20)
    return f"{sum(result.status == 'optimal' for result in results)} proven"


def solve_schedule(circuit):
    problem = spnopt.Problem(circuit, JOBS)
    problem.add(SCHEDULE)
    result = problem.solve(time_limit=20)
    return f"{result.status}, {result.log_probability} of at most {result.log_bound}"


def main(corpus):
    cases = map(json.loads, (corpus / "suites" / "paper.jsonl").read_text().splitlines())
    case = next(case for case in cases if case["id"] == "dna/0")
    dna = spnopt.load(corpus / "suites" / case["network"])
    digits = spnopt.load(corpus / "networks" / "digits.spn")
    spnopt.Problem(dna, dna.variables.names[:30]).top(2)  # loads the kernels
    for name, template in TEMPLATES.items():
        print_timing(f"{CONSTRAINT_COUNT:,} {name}", prepare_bulk_add(dna, template))
    print_timing("top(100) on dna/0", lambda: solve_top_100(dna, case))
    print_timing("a schedule on digits.spn", lambda: solve_schedule(digits))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
