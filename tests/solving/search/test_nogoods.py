"""The conflict-driven search, alone, against enumeration."""

import itertools
import math
import random
from collections import Counter

import numpy as np
import pytest

import spnopt
from spnopt._support.deadline import NO_DEADLINE
from spnopt.constraints.linear import LinearConstraints
from spnopt.solving.search.dense.selection import load_dense_kernel
from spnopt.solving.search.encoding import Encoding
from spnopt.solving.search.nogoods import loading, solver, worker
from spnopt.solving.search.nogoods.cdcl import run_search
from spnopt.solving.search.nogoods.formula import build_formula
from spnopt.solving.search.relaxation import Relaxation
from spnopt.solving.state import Settings, SolveState
from spnopt.solving.task import Task
from tests import oracle
from tests.solving.search import networks
from tests.stress import nogood_patches
from tests.stress.cases import Case
from tests.stress.dense import DENSE_PATCHES, DenseNetwork
from tests.stress.run import run_case

TOLERANCE = 1e-9
COUNTERS = ("conflict_count", "bound_conflict_count", "solution_count", "restart_count")


@pytest.fixture(autouse=True, scope="module")
def load_nogood_kernels():
    loading.try_load_kernels(NO_DEADLINE)


def apply_patches(monkeypatch, patch_set):
    for name, value in patch_set.items():
        monkeypatch.setattr(f"spnopt.{name}", value)


def draw_clauses(rng, variable_count, clause_count):
    """Return clauses as lists of (variable, value)."""
    scopes = (rng.sample(range(variable_count), 3) for _ in range(clause_count))
    return [[(v, rng.randrange(2)) for v in scope] for scope in scopes]


def build_clause_problem(circuit, clauses):
    problem = spnopt.Problem(circuit)
    problem.add([" + ".join(f"[x{v} = {k}]" for v, k in clause) + " >= 1" for clause in clauses])
    return problem


def build_clause_case(seed, variable_count=12):
    """Return a task, and the log-value of each feasible point."""
    rng = random.Random(seed)
    circuit, _ = networks.build_mixture_product(1, variable_count, rng.choice([1, 2, 5]), seed)
    clauses = draw_clauses(rng, variable_count, rng.choice([2, 3, 4, 5]) * variable_count)
    points = np.array(list(itertools.product(range(2), repeat=variable_count)))
    for clause in clauses:
        points = points[np.any([points[:, v] == k for v, k in clause], axis=0)]
    task = build_clause_problem(circuit, clauses).to_task()
    assignments = ({f"x{v}": k for v, k in enumerate(point)} for point in points.tolist())
    values = [oracle.evaluate_circuit(task.circuit, x) for x in assignments]
    return task, dict(zip(map(tuple, points.tolist()), values, strict=True))


def build_row_task(seed):
    circuit = oracle.generate_circuit(seed, variable_count=6)
    scale = 10**12 if seed % 7 == 0 else 1
    rows = oracle.generate_constraints(seed, circuit.variables, 2 + seed % 4, seed % 3, scale)
    return Task(circuit.simplified, rows)


def solve_alone(task, optimum, counts, log_floor=-math.inf, **settings):
    """Check each bound on the way, add the workers' counters to `counts`, and return the state."""
    state = SolveState(task, Settings(**settings), log_floor)
    if (search := solver.create_search(state)) is None:
        return None
    while search.advance():
        assert state.log_bound >= optimum - TOLERANCE
    assert state.is_solved
    assert state.log_value >= optimum - state.settings.gap - TOLERANCE
    assert (state.incumbent is None) == (optimum <= log_floor)
    counts.update({name: sum(int(x.counters[name]) for x in search.workers) for name in COUNTERS})
    counts["search_count"] += 1
    return state


@pytest.fixture(params=["default", "components", "small-limits", "interpreted"])
def seed_count(request, monkeypatch):
    """Select a configuration, and return the number of problems to solve in it."""
    if request.param != "default":
        apply_patches(monkeypatch, nogood_patches.UNFILTERED | nogood_patches.COMPONENTS_ONLY)
    if request.param == "small-limits":
        apply_patches(monkeypatch, nogood_patches.SMALL_LIMITS)
    if request.param == "interpreted":
        monkeypatch.setattr(run_search, "_loaded", None)
    return 8 if request.param == "interpreted" else 60


def test_clauses_match_enumeration(seed_count):
    counts = Counter()
    for seed in range(seed_count):
        task, values = build_clause_case(seed)
        solve_alone(task, max(values.values(), default=-math.inf), counts, threads=1 + seed % 3)
    assert counts["search_count"] > seed_count / 2
    assert counts["bound_conflict_count"] > seed_count
    assert counts["conflict_count"] > counts["bound_conflict_count"] + counts["solution_count"]


def test_rows_with_helpers_and_extreme_weights_match_enumeration(seed_count):
    counts = Counter()
    for seed in range(2 * seed_count):
        task, gap = build_row_task(seed), [1e-6, 1e-9, 0.5][seed % 3]
        solve_alone(task, oracle.find_optimum(task), counts, threads=1 + seed % 2, gap=gap)
    assert counts["bound_conflict_count"] > 0


@pytest.mark.parametrize("offset", [-1e-4, 1e-4])
def test_floor_beside_the_optimum(offset, monkeypatch):
    """With the cutoff this close, only the shares' sum keeps the optimum from being pruned."""
    apply_patches(monkeypatch, nogood_patches.UNFILTERED | nogood_patches.COMPONENTS_ONLY)
    counts = Counter()
    for seed in range(40):
        task, values = build_clause_case(seed)
        if values:
            optimum = max(values.values())
            solve_alone(task, optimum, counts, optimum + offset, threads=2)
    assert counts["search_count"] > 20


def test_dense_layers_match_enumeration(monkeypatch):
    load_dense_kernel()
    patch_set = nogood_patches.UNFILTERED | nogood_patches.COMPONENTS_ONLY | DENSE_PATCHES
    apply_patches(monkeypatch, patch_set)
    sweepers, allocate = [], solver.DenseSweeper.allocate

    def record_sweeper(*arguments):
        sweepers.append(allocate(*arguments))
        return sweepers[-1]

    monkeypatch.setattr(solver.DenseSweeper, "allocate", record_sweeper)
    for seed in range(80):
        circuit = Case(seed, (6, 8), DenseNetwork).network.build_circuit().simplified
        task = Task(circuit, oracle.generate_constraints(seed, circuit.variables, 3))
        optimum = oracle.find_optimum(task)
        solve_alone(task, optimum, Counter(), optimum - 1e-4 if seed % 2 else -math.inf, threads=2)
    assert sum(sweeper.tape.work[0] > 0 for sweeper in sweepers) > 20


def test_learned_clauses_exclude_no_point_above_the_cutoff():
    """A clause without the selector must hold at every feasible point."""
    counts = Counter()
    for seed in range(40):
        task, values = build_clause_case(seed, variable_count=14 if seed % 4 == 0 else 12)
        base = Encoding(task.circuit, task.constraints).base
        search = worker.Worker(build_formula(base), Relaxation(base, 0.0).net, base.slot_count)
        search.start_job(worker.Job(worker.MIXTURE))
        log_cutoff = max(values.values(), default=0.0) - 0.5
        cutoff, visited = log_cutoff - base.log_scale, set()
        is_finished = False
        while not is_finished:
            is_finished = search.advance(cutoff, cutoff, -math.inf, 1)
            if search.improvement is not None:
                visited.add(tuple((search.improvement[1] % 2).tolist()))
        assert visited >= {point for point, value in values.items() if value > log_cutoff}
        start = search._clauses.start[: search.counters.clause_count + 1]
        for first, end in itertools.pairwise(start):
            clause = search._clauses.literal[first:end].tolist()
            has_selector = search.counters.selector ^ 1 in clause
            counts[has_selector] += 1
            for point in () if has_selector else values:
                assert any(point[literal // 4] == literal % 2 for literal in clause)
    assert min(counts[True], counts[False]) > 20


def test_formula_has_the_rows_feasible_points():
    for seed in range(40):
        task = build_row_task(3 * seed)  # without helpers
        base = Encoding(task.circuit, task.constraints).base
        formula, variables = build_formula(base), task.circuit.variables
        for assignment in itertools.islice(oracle.enumerate_assignments(variables), 0, None, 5):
            is_chosen = np.array([assignment[x.name] == k for x in variables for k in x.values])
            is_true = np.column_stack([is_chosen, ~is_chosen]).ravel()
            totals = np.append(0, np.cumsum(formula.coefficient * is_true[formula.literal]))
            is_feasible = (np.diff(totals[formula.start]) <= formula.capacity).all()
            assert is_feasible == oracle.is_satisfiable(task.constraints, assignment)


def test_no_search_without_rows():
    circuit = oracle.generate_circuit(1).simplified
    task = Task(circuit, LinearConstraints.create_empty(circuit.variables))
    assert solver.create_search(SolveState(task, Settings())) is None


def test_unsatisfiable_clauses_are_refuted_with_restarts(monkeypatch):
    """Seven pigeons do not fit in six holes."""
    apply_patches(monkeypatch, nogood_patches.UNFILTERED)
    clauses = [[(6 * p + h, 1) for h in range(6)] for p in range(7)]
    pairs = list(itertools.combinations(range(7), 2))
    clauses += [[(6 * p + h, 0), (6 * q + h, 0)] for h in range(6) for p, q in pairs]
    problem = build_clause_problem(networks.build_mixture_product(21, 2, 2, 0)[0], clauses)
    counts = Counter()
    assert solve_alone(problem.to_task(), -math.inf, counts).status == "infeasible"
    assert counts["restart_count"] > 1


@pytest.mark.parametrize("threads", [1, 2])
def test_auto_proves_hard_clauses_without_cp_sat(threads, monkeypatch):
    circuit, _ = networks.build_mixture_product(10, 5, 3, seed=0)
    problem = build_clause_problem(circuit, draw_clauses(random.Random(0), 50, 175))
    monkeypatch.setattr("spnopt.solving.search.nogoods.scheduler._DELAY", math.inf)
    expected = problem.solve(solver="search")
    monkeypatch.setattr("spnopt.solving.search.nogoods.scheduler._DELAY", 0)
    result = problem.solve(threads=threads)
    assert (result.status, result.route) == ("optimal", ("search", "nogoods"))
    assert "nogoods" not in expected.route
    assert result.log_probability == pytest.approx(expected.log_probability, abs=1e-6)


def test_stress_problems_reach_the_search(monkeypatch):
    apply_patches(monkeypatch, nogood_patches.EXCLUSIVE | nogood_patches.UNFILTERED)
    results = [x for seed in range(150) for x in run_case(seed, "search", bits=(6, 8, 10))]
    assert sum("nogoods" in result.route for result in results) > 30
