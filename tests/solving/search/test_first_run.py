"""When an empty cache is compiled, and by which process. A toy kernel stands in for the search."""

import json
import math
import sys
from types import SimpleNamespace

import pytest
from numba.core import config

import spnopt
from spnopt._support import cache_misses, jit
from spnopt._support.file_lock import try_lock
from spnopt.cli.app import main
from spnopt.imputation.imputer import Imputer
from spnopt.solving import kernel_groups
from spnopt.solving.search import warmup
from tests.solving.search import networks

pytestmark = pytest.mark.skipif(config.DISABLE_JIT, reason="needs compilation")

SOURCE = """
from spnopt._support.jit import kernel

@kernel
def increment(number):
    return number + 1

def run_sample():
    assert increment.select_implementation(0)(1) == 2
"""


@pytest.fixture(scope="module")
def circuit():
    circuit = networks.build_mixture_product(12, 8, 6, seed=0)[0]
    assert jit.DEFAULT_THRESHOLD < circuit.net.edges < warmup._MAX_INTERPRETED_EDGES
    return circuit


@pytest.fixture
def cold(tmp_path, monkeypatch):
    """A process with an empty cache, which records each start of the background process."""
    (tmp_path / "toy_kernels.py").write_text(SOURCE)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(config, "CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.delenv(kernel_groups.BACKGROUND_VARIABLE)
    for name in ("GROUPS", "SEARCH_GROUPS"):
        monkeypatch.setattr(kernel_groups, name, {"toy": "toy_kernels:run_sample"})
    monkeypatch.setattr(warmup, "_status", warmup._LoadStatus())
    monkeypatch.setattr(jit, "_LOOKUP_SECONDS", 0)
    kernel, starts = __import__("toy_kernels").increment, []
    monkeypatch.setattr(kernel_groups, "sweep_up", kernel)
    target = "spnopt._support.background_process.start_detached"
    monkeypatch.setattr(target, lambda *arguments: not starts.append(arguments))
    yield SimpleNamespace(kernel=kernel, starts=starts)
    del sys.modules["toy_kernels"]


def fill_cache(kernel):
    with jit.force_compilation():
        jit.kernel(kernel._function).select_implementation(0)(1)


def test_tiny_problem_starts_nothing(cold, figure1):
    assert all(spnopt.Problem(figure1).solve().status == "optimal" for _ in range(2))
    assert not cold.starts and not cold.kernel.is_loaded


def test_second_problem_waits_but_loading_and_first_problem_do_not(cold, circuit, tmp_path):
    circuit.save(tmp_path / "circuit.json")
    spnopt.Problem(spnopt.from_model(spnopt.load(tmp_path / "circuit.json")))
    assert len(cold.starts) == 1 and not cold.kernel.is_loaded
    spnopt.Problem(circuit)
    assert len(cold.starts) == 1 and cold.kernel.is_loaded


def test_imputation_waits(cold, circuit):
    Imputer(spnopt.Problem(circuit))
    assert cold.starts and cold.kernel.is_loaded


def test_large_problem_waits(cold, circuit, monkeypatch):
    monkeypatch.setattr(warmup, "_MAX_INTERPRETED_EDGES", circuit.net.edges - 1)
    spnopt.from_model(circuit)
    assert cold.starts and not cold.kernel.is_loaded
    spnopt.Problem(circuit)
    assert cold.kernel.is_loaded


@pytest.mark.parametrize("cause", ["variable", "read-only cache"])
def test_first_problem_waits_without_background_process(cold, circuit, monkeypatch, cause):
    if cause == "variable":
        monkeypatch.setenv("SPNOPT_BACKGROUND_COMPILE", "0")
    else:
        monkeypatch.setattr("numba.core.caching.CacheImpl._locator_classes", [])
    spnopt.Problem(circuit)
    assert not cold.starts and cold.kernel.is_loaded


def test_warm_cache_starts_nothing(cold, circuit):
    fill_cache(cold.kernel)
    spnopt.from_model(circuit)
    assert not cold.starts and cold.kernel.is_loaded


@pytest.mark.parametrize("seconds_left", [10, math.inf])
@pytest.mark.parametrize("is_slow", [False, True])
@pytest.mark.parametrize("caller", ["engine", "kernel"])
def test_only_slow_solve_with_time_compiles(cold, circuit, seconds_left, is_slow, caller):
    spnopt.Problem(circuit)
    warmup._status.interpreted_seconds = 1000 if is_slow else -1000
    with warmup.limit_compilation(seconds_left):
        if caller == "engine":
            warmup.try_load_kernels(seconds_left)
        else:
            assert cold.kernel.select_implementation(10**9)(1) == 2
    assert cold.kernel.is_loaded == (is_slow and seconds_left == math.inf)


def test_search_polls_cache_within_time_limit(cold, monkeypatch):
    problem = spnopt.Problem(networks.build_mixture_product(1, 14, 300, seed=0)[0])
    try_load_kernels, outcomes = warmup.try_load_kernels, []

    def fill_cache_on_third_poll(seconds_left):
        if len(outcomes) == 2:
            fill_cache(cold.kernel)
        outcomes.append(try_load_kernels(seconds_left))
        if outcomes[-1]:
            raise KeyboardInterrupt
        return False

    monkeypatch.setattr(warmup, "try_load_kernels", fill_cache_on_third_poll)
    for name in ("_SERIAL_SECONDS", "_INTERPRETED_SECONDS"):
        monkeypatch.setattr(f"spnopt.solving.search.engine.{name}", 0)
    problem.solve("search", time_limit=60)
    assert outcomes == [False, False, True]


@pytest.mark.parametrize("trial_seconds", [0, 60])
def test_command_line_waits_only_for_unproven_problem(
    cold, circuit, tmp_path, monkeypatch, capsys, trial_seconds
):
    monkeypatch.setattr(warmup, "MAX_INTERPRETED_SECONDS", trial_seconds)
    circuit.save(path := tmp_path / "circuit.json")
    where = " + ".join(circuit.variables.names) + " = 20"
    assert main(["solve", str(path), "-w", where, "--time-limit", "100", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["status"] == "optimal"
    assert cold.kernel.is_loaded == (trial_seconds == 0)


def test_terminal_is_notified_once(cold, circuit, monkeypatch, capsys):
    cache_misses.print_notice_once.cache_clear()
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    for _ in range(3):
        spnopt.Problem(circuit)
    deferred, compiling = capsys.readouterr().err.splitlines()
    assert "background" in deferred and "compiling" in compiling


def test_warmup_command_compiles_kernel_that_stays_locked(cold, monkeypatch):
    monkeypatch.setattr(jit, "_LOCK_TIMEOUT", 0.1)
    with try_lock(cold.kernel.cache_directory / "increment.lock"):
        assert main(["warmup"]) == 0
    assert not cold.starts and list(cold.kernel.cache_directory.glob("*.nbc"))


def test_warmup_command_rejects_read_only_cache(cold, monkeypatch, capsys):
    monkeypatch.setattr("numba.core.caching.CacheImpl._locator_classes", [])
    assert main(["warmup"]) == 2
    assert "NUMBA_CACHE_DIR" in capsys.readouterr().err
