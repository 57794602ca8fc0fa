"""The registry of kernel groups, and their compilation in this process or in the background."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from pkgutil import resolve_name

from spnopt._support import jit
from spnopt._support.cache_misses import MissAction, MissPolicy
from spnopt.circuit.sweeps import sweep_up

# Each is a function without parameters that calls the group's kernels on a tiny problem, with
# the argument types of real problems. The slowest to compile comes first.
SEARCH_GROUPS = {
    "branching": "spnopt.solving.search.kernel_samples:run_branching",
    "circuits": "spnopt.solving.search.kernel_samples:run_circuit_passes",
    "rewriting": "spnopt.solving.search.kernel_samples:run_rewriting",
    "message passing": "spnopt.solving.search.kernel_samples:run_messages",
    "annealing": "spnopt.solving.search.kernel_samples:run_ascent",
    "local search": "spnopt.solving.search.kernel_samples:run_heuristics",
}
DENSE_GROUPS = {"dense layers": "spnopt.solving.search.dense.selection:load_dense_kernel"}
NOGOOD_GROUPS = {"nogoods": "spnopt.solving.search.nogoods.loading:run_nogood_search"}
GROUPS = {
    **SEARCH_GROUPS,
    **DENSE_GROUPS,
    **NOGOOD_GROUPS,
    "sampling": "spnopt.solving.kernel_samples:run_sampling",
    "baselines": "spnopt.solving.kernel_samples:run_baselines",
}
BACKGROUND_VARIABLE = "SPNOPT_BACKGROUND_COMPILE"  # "0" disables the background process


def compile_kernels() -> None:
    """Compile every kernel that numba's cache lacks, so that no later call waits for it."""
    if jit.is_enabled():
        compile_groups(GROUPS)


def compile_groups(groups: Mapping[str, str]) -> None:
    """Load the kernels of `groups`. Processes that do so at the same time share the work."""
    run_groups(groups.values(), lambda _: MissAction.COMPILE_IF_UNLOCKED)
    run_groups(groups.values(), lambda _: MissAction.COMPILE)


def run_groups(functions: Iterable[str], policy: MissPolicy) -> None:
    """Load the kernels that `functions` call, and apply `policy` to those that are not cached."""
    with jit.force_compilation(policy):
        for function in functions:
            resolve_name(function)()


def get_cache_directory() -> Path | None:
    """Return one of the cache's directories, or None if the cache is not writable."""
    return sweep_up.cache_directory


def start_background_compilation() -> bool:
    """Run `compile_kernels` in a detached process, if allowed; return whether one is running."""
    from spnopt._support.background_process import start_detached

    directory = get_cache_directory()
    if directory is None or os.environ.get(BACKGROUND_VARIABLE) == "0":
        return False
    import numba

    # The process has another working directory, and does not see changes to `numba.config`.
    root = numba.config.CACHE_DIR  # type: ignore[attr-defined]
    environment = {"NUMBA_CACHE_DIR": str(Path(root).absolute())} if root else {}
    return start_detached(f"{__name__}:compile_kernels", directory / "background.lock", environment)
