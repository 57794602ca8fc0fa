"""Whenever the search stops, its incumbent is feasible and its bound is valid."""

import gc
import math
import subprocess
import sys

import pytest

import spnopt
from spnopt.solving.search import tree
from spnopt.solving.search.encoding import Encoding
from tests import oracle
from tests.solving.search import networks
from tests.solving.search.test_exact import generate_task


@pytest.fixture(scope="module")
def hard_problem():
    return spnopt.Problem(networks.build_mixture_product(1, 14, 300, seed=0)[0])


def test_bound_is_valid_after_every_step(monkeypatch):
    monkeypatch.setattr(tree, "_MAX_WORK_LIMIT", 0)
    for seed in range(500, 650):
        task = generate_task(seed, max_variables=8)
        expected = oracle.find_optimum(task)
        search = tree.Search(
            Encoding(task.circuit, task.constraints).base, 1e-6, tree.SearchStatistics()
        )
        while not search.is_finished:
            search.advance()
            assert search.log_value - 1e-9 <= expected <= search.log_bound + 1e-9


def test_zero_time_limit_returns_solution_and_valid_bound(hard_problem):
    timed_out, completed = hard_problem.solve(time_limit=0), hard_problem.solve(threads=3)
    assert (timed_out.status, completed.status) == ("feasible", "optimal")
    assert timed_out.log_probability <= completed.log_probability <= timed_out.log_bound < math.inf


def test_keyboard_interrupt_returns_incumbent(hard_problem):
    calls = []

    def interrupt(log_value, log_bound):
        calls.append(log_value)
        if len(calls) == 1:
            raise KeyboardInterrupt

    result = hard_problem.solve(progress=interrupt)
    assert (result.status, result.interrupted) == ("feasible", True)
    assert result.log_bound >= hard_problem.solve().log_probability


def test_large_gap_stops_early(hard_problem):
    result = hard_problem.solve(gap=5.0)
    assert result.status == "optimal"
    assert 1e-3 < result.log_bound - result.log_probability <= 5.0


def test_auto_switches_to_cp_sat_on_hard_constraints(monkeypatch):
    monkeypatch.setattr("spnopt.solving.portfolio._FIRST_SLICE_SECONDS", 0.01)
    monkeypatch.setattr("spnopt.solving.search.message_passing._MAX_CELLS", 0)
    problem = spnopt.Problem(networks.build_mixture_product(30, 2, 2, seed=0)[0])
    partial_sum = " + ".join(f"x{v}" for v in range(58))
    problem.add([f"{partial_sum} + x58 + x59 >= 30", f"{partial_sum} + x58 + x59 <= 29"])
    result = problem.solve()
    assert (result.status, result.infeasibility) == ("infeasible", "constraints")
    assert result.route[0] == "search"
    assert "cp-sat" in result.route


def test_tiny_problem_imports_no_heavy_library():
    program = (
        "import sys, spnopt\n"
        "b = spnopt.CircuitBuilder({'a': 2})\n"
        "b.categorical('a', [1, 3])\n"
        "problem = spnopt.Problem(b.build())\n"
        "problem.add('a <= 0')\n"
        "assert problem.solve().assignment == {'a': 0}\n"
        "heavy = {'numba', 'ortools', 'sympy', 'pandas', 'networkx', 'scipy', 'dd'}\n"
        "print(*heavy & {*sys.modules})"
    )
    process = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (process.returncode, process.stdout.strip()) == (0, "")


def test_warmup_loads_every_entry_kernel():
    program = r"""
import re, pathlib, spnopt
from importlib import import_module
from spnopt.solving.search import warmup
root = pathlib.Path(spnopt.__file__).parent
for load, pattern in [
    (warmup.load_kernels, r"spnopt\.(solving\.search|circuit)\.(?!sampling|dense|nogoods|.*gains)"),
    (spnopt.compile_kernels, r"spnopt\.(?!_support)"),
]:
    load()
    for path in root.rglob("*.py"):
        name = ".".join(path.relative_to(root.parent).with_suffix("").parts)
        if re.match(pattern, name):
            for called in re.findall(r"(\w+)\.select_implementation\(", path.read_text("utf-8")):
                assert getattr(import_module(name), called).is_loaded, (name, called)
"""
    process = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert process.returncode == 0, process.stderr


def test_search_is_freed_without_garbage_collector(hard_problem):
    gc.collect()
    gc.disable()
    try:
        hard_problem.solve(time_limit=0.05)
        spnopt.Problem(networks.build_mixture_product(30, 10, 6, seed=0)[0]).solve()
        assert not any(type(item) is tree.Search for item in gc.get_objects())
    finally:
        gc.enable()
