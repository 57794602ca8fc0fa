"""Check the exact solvers against enumeration: `python -m tests.stress.run --seeds 0 1000`.

A seed fixes the problem and its options. Only timeouts and thread scheduling can vary.
"""

import argparse
import sys
import traceback
import warnings
from collections import Counter
from contextlib import ExitStack
from unittest.mock import patch

from spnopt.solving.dispatch import solve_task
from spnopt.solving.search import warmup
from spnopt.solving.search.branching import TIGHTEN
from spnopt.solving.search.dense.selection import load_dense_kernel
from spnopt.solving.search.encoding import Encoding
from spnopt.solving.search.presolve import presolve
from spnopt.solving.search.presolved import PresolvedTask
from spnopt.solving.search.relaxation import Relaxation
from spnopt.solving.state import Settings
from tests.stress.cases import TOLERANCE, Case
from tests.stress.dense import DENSE_PATCHES, DenseNetwork
from tests.stress.nogood_patches import NOGOOD_PATCH_SETS

SOLVERS = ("auto", "search", "cp-sat", "scip", "highs")
BITS = (2, 4, 6, 7, 8, 9, 10, 11, 12, 14, 16)
_DENSE_PERIOD = 7  # two of this many seeds have dense layers; coprime to the number of solvers
_MAX_DENSE_BITS = 10  # on larger dense circuits, OR-Tools and the patched search can time out
TIMEOUT = 10.0  # seconds after which a small problem counts as unproven


def _skip_presolve(state):
    encoding = Encoding(state.task.circuit, state.task.constraints)
    if not 1 < encoding.base.variable_count <= 10:
        return presolve(state)
    region = Relaxation(encoding.base, state.log_value, dense=False).to_region()
    return PresolvedTask.from_region(encoding, region)


# Each changes a limit or disables a stage, so that a small problem reaches the code for large ones.
# Constants that kernels read are compiled in, so those must not be patched.
PATCH_SETS = (
    {"solving.search.tree._MAX_WORK_LIMIT": 0},
    {"solving.search.tree._MAX_WORK_LIMIT": 2000},
    {"solving.search.tree._MESSAGE_RATIO": 10**6},
    {
        "solving.search.tree._ANNEALING_DELAY": 0,
        "solving.search.tree._ANNEALING_RATIO": 1000,
    },
    {"solving.search.tree._MAX_QUEUE_SIZE": 2},
    {"solving.search.engine._SERIAL_SECONDS": 0.0},
    {"solving.search.relaxation.tabulate_sums": lambda net, start: net},
    {"solving.search.mixture._MAX_GROWTH": 0},
    {
        "solving.search.presolve._MAX_ROUNDS": 0,
        "solving.search.presolve._AUXILIARY_WORK_PER_EDGE": 0,
    },
    {"solving.search.presolve.DIVE": TIGHTEN},
    {
        "solving.search.dense.selection._CASE_LIMIT": 2,
        "solving.search.dense.selection._OUTER_PRODUCT_CASE_LIMIT": 4,
    },
    {
        "solving.search.tree._SPLITTING_DELAY": 0,
        "solving.search.tree._SPLITTING_RATIO": 1000,
        "solving.search.dense.splitting._MIN_EXCESS": 0.0,
    },
    {"solving.ortools.refinement._MAX_TERMS": 1},
    {"solving.portfolio._FIRST_SLICE_SECONDS": 0.001},
    {"solving.ortools.solvers.presolve": _skip_presolve},
    *NOGOOD_PATCH_SETS,
)


def run_case(seed, solver, bits=BITS):
    """Solve and check one problem; return the results."""
    is_dense = seed % _DENSE_PERIOD < 2
    max_dense_bits = _MAX_DENSE_BITS if solver in SOLVERS[:2] else _MAX_DENSE_BITS // 2
    dense_bits = [min(size, max_dense_bits) for size in bits]
    case = Case(seed, dense_bits, DenseNetwork) if is_dense else Case(seed, bits)
    rng, problem, bounds = case.rng, case.build_problem(), []
    may_time_out = rng.random() < 0.12
    options = {
        "solver": solver,
        "time_limit": 10 ** rng.uniform(-4, -1.5) if may_time_out else TIMEOUT,
        "gap": case.gap,
        "threads": rng.choice([1, 1, 2, 4]),
        "seed": rng.randrange(100),
    }
    is_patched = rng.random() < 0.6
    if is_patched and solver in SOLVERS[2:] and case.log_table.size > 2**8 and not may_time_out:
        may_time_out, options["time_limit"] = True, 1.0  # without presolve these can be slow
    with ExitStack() as patches:
        patch_sets = [each for each in PATCH_SETS if rng.random() < 0.5 and is_patched]
        if is_dense or (case.log_table.size <= 2**max_dense_bits and rng.random() < 0.2):
            patch_sets.append(DENSE_PATCHES)
        for patch_set in patch_sets:
            for name, value in patch_set.items():
                patches.enter_context(patch(f"spnopt.{name}", value))
        if rng.random() < 0.08:
            k, distance = rng.randint(2, 5), rng.choice([1, 1, 2, 3])
            results = problem.top(k, distance, **options)
            _reraise_interrupt(results)
            case.check_top(results, k, distance, may_time_out)
            return results
        result = problem.solve(**options, progress=lambda _, bound: bounds.append(bound))
        if not may_time_out and result.assignment is not None and rng.random() < 0.1:
            _check_threshold(case, problem, options)
    _reraise_interrupt([result])
    case.check_result(result, case.allowed, may_time_out)
    optimum = case.find_optimum(case.allowed)
    assert all(bound >= optimum - TOLERANCE for bound in bounds), "an intermediate bound is too low"
    return [result]


def _check_threshold(case, problem, options):
    """Solve for any point above a limit near the optimum, so the solvers start from a floor."""
    margin = case.rng.choice([-3, -1e-3, -1e-6, 1e-6, 1e-3])
    problem.add(problem.log_probability >= case.find_optimum(case.allowed) + margin)
    problem.minimize(0)
    settings = Settings.from_options(TIMEOUT, options["threads"])
    state = solve_task(problem.to_task(), options["solver"], settings)
    assert state.status == ("optimal" if margin < 0 else "infeasible"), f"margin {margin}"


def _reraise_interrupt(results):
    if any(result.interrupted for result in results):
        raise KeyboardInterrupt


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", nargs=2, type=int, default=(0, 1000), metavar=("FIRST", "END"))
    parser.add_argument(
        "--solvers", nargs="+", default=SOLVERS, choices=SOLVERS, help="used in rotation, by seed"
    )
    parser.add_argument("--bits", nargs="+", type=int, default=BITS, help="log2 of the sizes")
    parser.add_argument("--interpreted", action="store_true", help="run kernels as plain Python")
    options = parser.parse_args()
    warnings.simplefilter("error", RuntimeWarning)
    if options.interpreted:
        patch("spnopt._support.jit.exceeds_threshold", lambda work: False).start()
        patch("spnopt.solving.search.warmup.try_load_kernels", lambda seconds_left: False).start()
    else:
        warmup.load_kernels()
        load_dense_kernel()
    counts, routes = Counter(), Counter()
    try:
        for seed in range(*options.seeds):
            solver = options.solvers[seed % len(options.solvers)]
            try:
                results = run_case(seed, solver, options.bits)
            except Exception as error:
                frame = traceback.extract_tb(error.__traceback__)[-1]
                location = f"{frame.name}:{frame.lineno}"
                print(f"seed {seed} {solver} at {location}: {error!r:.300}", flush=True)
                counts[solver, "FAILED"] += 1
                continue
            counts[solver, results[0].status if results else "infeasible"] += 1
            routes.update({stage for result in results for stage in result.route})
    except KeyboardInterrupt:
        print(f"stopped at seed {seed}")
    for (solver, status), count in sorted(counts.items()):
        print(f"{solver:8}{status:12}{count:8}")
    print(f"{counts.total()} problems; reached {dict(routes)}")
    return any(status == "FAILED" for _, status in counts)


if __name__ == "__main__":
    sys.exit(main())
