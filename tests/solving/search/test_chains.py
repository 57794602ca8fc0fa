"""The chain solver against enumeration, alone and inside the search."""

import math

import numpy as np
import pytest

import spnopt
from spnopt.solving.search.chains import beam, pruning, scaling, solver, state_space
from spnopt.solving.search.chains.layout import find_chain_layout
from spnopt.solving.state import Settings, SolveState
from tests import oracle
from tests.solving.search import networks
from tests.solving.search.chain_cases import build_word_automaton, generate_case

# Lower limits make small cases take the paths that large ones do.
NARROW = [(solver, "_FIRST_WIDTH", 1), (beam, "_MIN_PRUNED_COUNT", 0)]
LIMITS = {
    "default": [],
    "envelope": NARROW,
    "interpolation": [*NARROW, (pruning, "MAX_ENVELOPE_WIDTH", 0), (scaling, "CHUNK_CELLS", 200)],
    "tightening": [*NARROW, (solver, "_TIGHTENING_WIDTH", 1), (solver, "_TIGHTENING_DEPTH", 3)],
    "no product": [
        *NARROW,
        (solver, "_TIGHTENING_WIDTH", 4),
        (state_space, "_MAX_AUTOMATON_COST", 0),
        (state_space, "_MAX_ROW_COST", 0),
    ],
}


def run_chain_solver(problem, **options):
    state = SolveState(problem.to_task(), Settings(), **options)
    list(solver.solve_chain(state))
    return state


def check_case(case, must_prove=True):
    """`SolveState` keeps its lowest bound, so this checks every bound that was reported."""
    state = run_chain_solver(case.problem)
    optimum = case.log_values.max(initial=-math.inf)
    assert state.log_value <= optimum + 1e-9 and state.log_bound >= optimum - 1e-9
    if state.task.constraints.automata or find_chain_layout(state.task.circuit).has_transitions:
        assert state.route == ["chain"] and (state.is_solved or not must_prove)


@pytest.mark.parametrize("index, name", list(enumerate(LIMITS)))
def test_optimum_matches_enumeration(index, name, monkeypatch):
    for limit in LIMITS[name]:
        monkeypatch.setattr(*limit)
    for seed in range(50):
        check_case(generate_case(100 * index + seed))


@pytest.mark.parametrize("name", ["default", "tightening"])
def test_bound_holds_beyond_floating_point_range(name, monkeypatch):
    for limit in LIMITS[name]:
        monkeypatch.setattr(*limit)
    for seed in range(40):
        check_case(generate_case(seed, max_log_weight=700), must_prove=False)


def test_automaton_in_any_order_is_tracked_by_its_rows():
    for seed in range(40):
        check_case(generate_case(seed, allow_any_order=True))


def test_floor_is_a_cutoff_without_an_incumbent():
    for case in map(generate_case, range(30)):
        if len(case.log_values) and case.problem.to_task().constraints.automata:
            optimum = case.log_values[0]
            above = run_chain_solver(case.problem, log_floor=optimum + 1e-3)
            below = run_chain_solver(case.problem, log_floor=optimum - 1e-3)
            assert above.is_solved and above.incumbent is None
            assert below.is_solved and below.log_value == pytest.approx(optimum, abs=1e-6)


@pytest.mark.parametrize("name", ["search", "auto"])
def test_top_k_matches_enumeration(name):
    routes = set()
    for case in map(generate_case, range(20)):
        results = case.problem.top(4, solver=name)
        assert [x.log_probability for x in results] == pytest.approx(case.log_values[:4], abs=2e-6)
        routes.update(x.route for x in results)
    assert ("search", "chain") in routes


def test_search_takes_over_where_rounding_leaves_a_gap():
    cases = (generate_case(seed, max_log_weight=700) for seed in range(25))
    open_cases = [x for x in cases if not run_chain_solver(x.problem).is_solved]
    assert len(open_cases) > 3
    for case in open_cases:
        result = case.problem.solve("search")
        assert result.log_bound == pytest.approx(case.log_values.max(initial=-math.inf), abs=2e-6)


def test_layout_accepts_only_nested_scopes():
    product, _ = networks.build_mixture_product(2, width=3, component_count=2, seed=0)
    assert find_chain_layout(product.simplified) is None
    solved_count = 0
    for seed in range(300):
        problem = spnopt.Problem(oracle.generate_circuit(seed, 3 + seed % 2))
        state = run_chain_solver(problem)
        if state.route:
            solved_count += 1
            assert state.log_bound == pytest.approx(oracle.find_optimum(state.task), abs=1e-6)
    assert 10 < solved_count < 290


def build_character_problem(length, word):
    rng = np.random.default_rng(0)
    transitions, emissions = rng.dirichlet([0.1] * 70, 70), rng.dirichlet([0.1] * 12, 70)
    builder, tails = spnopt.CircuitBuilder({f"x{t}": 12 for t in range(length)}), [[]] * 70
    for t in reversed(range(length)):
        leaves = [builder.categorical(f"x{t}", row) for row in emissions]
        states = [builder.product([x, *tail]) for x, tail in zip(leaves, tails, strict=True)]
        tails = [[builder.sum(states, row)] for row in transitions]
    problem = spnopt.Problem(builder.build(tails[0][0]))
    if word:
        problem.add(build_word_automaton([f"x{t}" for t in range(length)], word, 12))
    return problem


@pytest.mark.parametrize("word", [(), (3, 1, 3, 7)])
def test_wide_chain_is_solved_to_optimality(word):
    result = build_character_problem(12, word).solve(time_limit=120)
    assert (result.status, result.route) == ("optimal", ("search", "chain"))
    values = [result.assignment[f"x{t}"] for t in range(12)]
    assert any(tuple(values[t : t + len(word)]) == word for t in range(12))


def test_long_narrow_chain_with_an_automaton_is_solved_to_optimality():
    problem = spnopt.Problem(networks.build_hidden_chain(200, 3, seed=0))
    unconstrained = problem.solve()
    names = [f"x{t}" for t in range(200)]
    word = [unconstrained.assignment[name] for name in names[90:98]]
    problem.add(build_word_automaton(names, word, 2))
    state = run_chain_solver(problem)
    assert state.is_solved
    assert state.log_value == pytest.approx(unconstrained.log_probability, abs=2e-6)


def test_interrupt_keeps_the_incumbent_and_a_true_bound():
    problem = build_character_problem(12, (3, 1, 3, 7))

    def interrupt(log_value, log_bound):
        if log_value > -math.inf:
            raise KeyboardInterrupt

    result = problem.solve(progress=interrupt)
    assert (result.status, result.interrupted) == ("feasible", True)
    problem = build_character_problem(12, (3, 1, 3, 7))
    assert result.log_probability - 1e-9 <= problem.solve().log_probability <= result.log_bound < 0


def test_expired_deadline_still_gives_an_incumbent_without_an_automaton():
    assert build_character_problem(12, ()).solve("search", time_limit=0).status == "feasible"


def test_memory_limit_ends_with_a_true_bound(monkeypatch):
    expected = build_character_problem(12, (3, 1)).solve().log_probability
    monkeypatch.setattr(solver, "_MAX_VECTOR_CELLS", 1)
    state = run_chain_solver(build_character_problem(12, (3, 1)))
    assert not state.is_solved
    assert -math.inf < state.log_value - 1e-9 <= expected <= state.log_bound


def test_blocked_product_matches_numpy():
    rng = np.random.default_rng(0)
    left, right = rng.random((150, 70)), rng.random((60, 70)).T
    assert scaling.multiply_matrices(left, right) == pytest.approx(left @ right)
