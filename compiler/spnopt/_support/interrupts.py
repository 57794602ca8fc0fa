"""Keep Ctrl-C raising KeyboardInterrupt after the user has called `CpSolver.solve`."""

import signal
import sys
import threading


def restore_sigint_handler() -> None:
    """Reinstall the handler that Python has on record: CP-SAT resets the process's to SIG_DFL."""
    if "ortools.sat.python.cp_model" not in sys.modules:
        return
    handler = signal.getsignal(signal.SIGINT)
    if handler is not None and threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGINT, handler)
