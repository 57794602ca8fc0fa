import os
import signal
from pathlib import Path

import pytest

from tests import oracle

# Subprocesses inherit this. A test of the background process removes it.
os.environ["SPNOPT_BACKGROUND_COMPILE"] = "0"


@pytest.fixture(scope="session")
def corpus():
    """A directory of real networks beside the checkout; tests that need it skip without it."""
    directory = Path(__file__).resolve().parents[2] / "shared" / "corpus"
    if not directory.is_dir():
        pytest.skip("no corpus beside the checkout")
    return directory


@pytest.fixture(scope="session")
def figure1():
    return oracle.build_figure1()


@pytest.fixture(autouse=True)
def restore_sigint_handler():
    """`CpSolver.solve` removes Python's handler, after which Ctrl-C kills the process."""
    yield
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture
def solver_reports(monkeypatch):
    """The log-values that each OR-Tools back end reports, with presolve disabled."""
    from tests.solving.ortools import spies

    spies.run_worker_in_process(monkeypatch)
    return spies.record_solutions(monkeypatch)
