"""`spnopt warmup`."""

from spnopt._support import jit
from spnopt.cli.terminal import print_stderr, show_progress
from spnopt.errors import SpnoptError
from spnopt.solving import kernel_groups


def run_command() -> None:
    """Compile every kernel into numba's cache, so that no later command waits for it.

    The cache is specific to the CPU model, Python and numba. NUMBA_CACHE_DIR sets its directory.

    \b
    Example:
      spnopt warmup && spnopt solve examples/figure1.spn
    """
    if not jit.is_enabled():
        print_stderr("nothing to compile: NUMBA_DISABLE_JIT is set")
        return
    if kernel_groups.get_cache_directory() is None:
        raise SpnoptError("numba's cache is not writable: set NUMBA_CACHE_DIR to a writable path")
    with show_progress("compiling"):
        kernel_groups.compile_kernels()
    print_stderr("every kernel is compiled")
