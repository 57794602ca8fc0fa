"""Load the conflict-driven search's kernels, which only tasks with hard rows need."""

import numpy as np

from spnopt._support import jit
from spnopt._support.cache_misses import CacheMissError, cancel_on_miss
from spnopt._support.deadline import Deadline
from spnopt.circuit import LEAF, SUM, CircuitArrays
from spnopt.solving import kernel_groups
from spnopt.solving.search.nogoods.cdcl import run_search
from spnopt.solving.search.nogoods.formula import build_formula
from spnopt.solving.search.nogoods.worker import Job, Worker
from spnopt.solving.search.subproblem import Subproblem
from spnopt.solving.search.warmup import MAX_COMPILE_SECONDS


def run_nogood_search() -> None:
    """Call every kernel on a tiny problem, with the argument types of real problems."""
    net = CircuitArrays.from_arrays([LEAF], [0, 3], [0, 1, 2], [0.0, -1.0, -2.0])
    formula = build_formula(Subproblem.create_base(net, 0.0, np.array([0, 3]), None))
    assert formula is not None
    worker = Worker(formula, net.add_root(SUM, [0]), 3)
    worker.start_job(Job(0))
    worker.advance(-1.5, -1.5, -np.inf, 1)


def try_load_kernels(deadline: Deadline) -> bool:
    """Return whether the kernels are loaded. Near `deadline`, only another process compiles."""
    if not run_search.is_loaded and jit.is_enabled():
        try:
            if deadline.remaining_seconds > MAX_COMPILE_SECONDS:
                kernel_groups.compile_groups(kernel_groups.NOGOOD_GROUPS)
            else:
                kernel_groups.run_groups(kernel_groups.NOGOOD_GROUPS.values(), cancel_on_miss)
        except CacheMissError:
            kernel_groups.start_background_compilation()
    return run_search.is_loaded
