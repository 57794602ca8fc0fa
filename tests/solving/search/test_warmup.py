"""No kernel is compiled inside a short time limit, whatever state numba's cache is in."""

import os
import subprocess
import sys
from pathlib import Path

import spnopt
from tests.solving.search import networks


def run_python(program, **environment):
    command = [sys.executable, "-c", program]
    root = Path(__file__).parents[3]
    process = subprocess.run(
        command, capture_output=True, text=True, cwd=root, env=os.environ | environment
    )
    assert process.returncode == 0, process.stderr
    return process.stdout.split()


LOAD_WITHIN_TWO_SECONDS = """
import spnopt
from spnopt.solving.search import branching, warmup
from tests import oracle
print(warmup.try_load_kernels(seconds_left=2), branching.explore_tree.is_loaded)
print(spnopt.Problem(oracle.build_figure1()).solve(time_limit=60).status)
"""


def test_loads_cache_for_same_cpu():
    assert run_python(LOAD_WITHIN_TWO_SECONDS) == ["True", "True", "optimal"]


def test_cache_for_other_cpu_misses_without_compiling():
    output = run_python(LOAD_WITHIN_TWO_SECONDS, NUMBA_CPU_NAME="generic")
    assert output == ["False", "False", "optimal"]


def test_solves_large_circuit_with_jit_disabled():
    program = """
import spnopt
from tests.solving.search import networks
circuit = networks.build_mixture_product(12, 8, 6, seed=0)[0]
result = spnopt.Problem(circuit).solve()
is_large = circuit.net.edges > spnopt._support.jit.DEFAULT_THRESHOLD
print(is_large, result.status, result.log_probability)
"""
    is_large, status, value = run_python(program, NUMBA_DISABLE_JIT="1")
    expected = spnopt.Problem(networks.build_mixture_product(12, 8, 6, seed=0)[0]).solve()
    assert (is_large, status) == ("True", "optimal")
    assert abs(float(value) - expected.log_probability) <= 1e-6


def test_first_problem_is_solved_without_compiling(tmp_path):
    program = """
import spnopt
from tests.solving.search import networks
spnopt.solving.kernel_groups.start_background_compilation = lambda: True
spnopt._support.jit._LOOKUP_SECONDS = 0  # each call misses, with the arguments for machine code
circuit = networks.build_mixture_product(12, 8, 6, seed=0)[0]
print(spnopt.Problem(circuit).solve(time_limit=100).status)
"""
    assert run_python(program, NUMBA_CACHE_DIR=str(tmp_path)) == ["optimal"]
    assert list(tmp_path.iterdir()) and not list(tmp_path.rglob("*.nbc"))


def test_solving_compiles_no_signature_after_warmup():
    program = """
import sys
import spnopt
from spnopt._support import jit
from spnopt.solving import registry
from tests import oracle
spnopt.compile_kernels()
kernels = [x for name, module in list(sys.modules.items()) if "spnopt" in name
           for x in vars(module).values() if isinstance(x, jit.kernel) and x.is_loaded]
before = [len(x._entry.signatures) for x in kernels]
for seed in range(10):
    circuit = oracle.generate_circuit(seed, variable_count=8, include_edge_cases=False)
    problem = spnopt.Problem(circuit)
    circuit.sample(3), circuit.marginals()
    for solver in registry.BASELINES.keys() - {"mini-bucket"}:
        problem.solve(solver)
    problem.add(["x0 + x1 + x2 + x3 >= 3", "int n in 0..3", "x4 + x5 = n"])
    problem.top(3, solver="search"), problem.solve("cp-sat")
print(len(kernels) > 10, [len(x._entry.signatures) for x in kernels] == before)
"""
    assert run_python(program) == ["True", "True"]
