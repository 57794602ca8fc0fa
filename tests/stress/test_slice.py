"""A small subset of the problems that `python -m tests.stress.run` solves."""

import pytest

from spnopt.solving.search import warmup
from spnopt.solving.search.dense.selection import load_dense_kernel
from spnopt.solving.state import SolveState
from tests.stress.run import run_case


@pytest.mark.parametrize(
    ("solver", "seeds"),
    [
        ("auto", range(100)),
        ("search", range(100, 200)),
        ("cp-sat", range(200, 280)),
        ("scip", range(280, 290)),
        ("highs", range(290, 300)),
    ],
)
def test_agrees_with_enumeration(solver, seeds, monkeypatch):
    warmup.load_kernels()
    reporters, submit_solution = set(), SolveState.submit_solution

    def record_reporter(state, point):
        reporters.update(state.route[-1:])
        return submit_solution(state, point)

    monkeypatch.setattr(SolveState, "submit_solution", record_reporter)
    results = [result for seed in seeds for result in run_case(seed, solver, bits=(3, 6, 8, 10))]
    assert any(result.status == "optimal" for result in results)
    assert ("search" if solver == "auto" else solver) in reporters


def test_second_branch_excludes_value_that_first_branch_filtered():
    """In this problem a dense bound prunes the value that a branch has just assigned."""
    warmup.load_kernels()
    load_dense_kernel()
    assert [result.status for result in run_case(30467, "search")] == ["optimal"]
