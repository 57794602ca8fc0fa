"""Run each solver on each case, unless the journal already has the result."""

import hashlib
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import nullcontext

from spnopt import CircuitBuilder, Problem
from spnopt._support import jit
from spnopt.bench.journal import BenchmarkJournal, BenchmarkRecord
from spnopt.bench.reference import run_solver
from spnopt.solving.baselines.max_search import MAX_ESTIMATED_PASSES
from spnopt.solving.search import warmup


def run_cases(
    network: str,
    problems: Sequence[Problem],
    time_limits: Mapping[str, float],
    seed: int,
    journal: BenchmarkJournal,
) -> Iterator[BenchmarkRecord]:
    """Yield a record per solver in `time_limits` and per problem. `problems` share a circuit."""
    digest = hashlib.sha256(b"".join(array.tobytes() for array in problems[0].circuit.net)).digest()
    for case, problem in enumerate(problems):
        for solver, limit in time_limits.items():
            settings = repr((problem.query, problem.evidence, solver, float(limit), seed)).encode()
            # The prefix stops spreadsheets from parsing a key as a number.
            key = "k" + hashlib.blake2b(digest + settings, digest_size=8).hexdigest()
            record = journal.find_record(network, case, solver, key)
            if record is None:
                result = run_solver(problem, solver, limit, seed)
                log_value = -math.inf if result.log_probability is None else result.log_probability
                numbers = log_value, result.log_bound, round(result.seconds, 6)
                record = BenchmarkRecord(network, case, solver, result.status, *numbers, key)
                journal.add_record(record)
            yield record


def warm_up(solvers: Iterable[str], edge_count: int) -> None:
    """Load `solvers`, so that timings exclude imports and an unavailable solver fails early.

    Their kernels are compiled too, if a circuit with `edge_count` edges could need them.
    """
    builder = CircuitBuilder({"a": 2, "b": 2})
    components = [[builder.categorical(name, [p, 1 - p]) for name in "ab"] for p in (0.2, 0.7)]
    builder.sum([builder.product(leaves) for leaves in components], [0.5, 0.5])
    if jit.exceeds_threshold(edge_count):
        warmup.load_kernels()
    problem = Problem(builder.build())
    needs_kernels = MAX_ESTIMATED_PASSES * edge_count > jit.DEFAULT_THRESHOLD
    with jit.force_compilation() if needs_kernels else nullcontext():
        for solver in solvers:
            run_solver(problem, solver)
