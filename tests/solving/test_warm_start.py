import random

import pytest

import spnopt
from spnopt.solving import registry, warm_start
from tests import oracle
from tests.constraints.generator import KINDS, ConstraintGenerator
from tests.solving.objective_cases import SEARCH_FORMS, generate_case


@pytest.fixture
def always_repair(monkeypatch):
    monkeypatch.setattr(warm_start, "_MIN_REPAIR_SECONDS", 0)
    monkeypatch.setattr(warm_start, "_REPAIR_TIME_SHARE", 1000)


@pytest.mark.parametrize("solver", registry.EXACT)
def test_edits_match_enumeration(solver, solver_reports, always_repair):
    is_search, routes = solver in ("auto", "search"), []
    for seed in range(4 if is_search else 1):
        circuit, rng = (
            oracle.generate_circuit(seed, 4, include_edge_cases=seed == 1),
            random.Random(seed),
        )
        generator = ConstraintGenerator(rng, {x.name: x.values for x in circuit.variables})
        problem, samples, rewards = spnopt.Problem(circuit), {}, {}
        for step in range(16):
            if len(samples) > rng.randrange(3):
                problem.remove(name := rng.choice([*samples]))
                del samples[name]
            elif rng.random() < 0.2:
                rewards = {name: rng.gauss(0, 1) for name in problem.query}
                problem.maximize(problem.log_probability + spnopt.total(rewards, rewards.values()))
            else:
                samples[str(step)] = sample = generator.draw_constraint(rng.choice(KINDS))
                problem.add(sample.text, str(step))
            values = [
                log_value + sum(a * x[name] for name, a in rewards.items())
                for log_value, x in oracle.rank_assignments(circuit, problem.query)
                if all(sample.evaluate(x) for sample in samples.values())
            ]
            result = problem.solve(solver, threads=1)
            assert [rule.name for rule in problem.constraints] == [*samples]
            assert result.status == ("optimal" if values else "infeasible")
            assert result.objective == pytest.approx(max(values, default=None), abs=1.1e-6)
            routes += result.route
    assert "warm-start" in routes and ("search" in routes if is_search else solver_reports[solver])


@pytest.mark.parametrize("form", SEARCH_FORMS)
def test_objective_is_exact_after_removal(form):
    for seed in range(4):
        problem = (case := generate_case(seed, form)).problem
        problem.add("x0 = 0", "extra")
        is_feasible = problem.solve().assignment is not None
        problem.remove("extra")
        case.check_result(result := problem.solve())
        assert ("warm-start" in result.route) == is_feasible


def test_satisfied_addition_needs_no_solver(figure1):
    problem = spnopt.Problem(figure1)
    assert problem.solve().route == problem.solve().route == ("search",)
    problem.add("A >= B")
    assert (problem.solve().route, problem.solve("cp-sat").route[0]) == (
        ("warm-start",),
        "presolve",
    )


def test_repair_changes_only_variables_of_violated_rows(always_repair, monkeypatch):
    problem = spnopt.Problem(oracle.generate_circuit(3, include_edge_cases=False))
    last = problem.solve().assignment
    problem.add(problem["x1"] != last["x1"])
    advance_state = registry.advance_state

    def advance_only_repair(state, solver):
        if state.incumbent is None:
            advance_state(state, solver)

    monkeypatch.setattr(registry, "advance_state", advance_only_repair)
    result = problem.solve()
    assert [name for name in last if result.assignment[name] != last[name]] == ["x1"]


def test_remove_takes_names_rules_and_constraints(figure1):
    problem, constraint = spnopt.Problem(figure1), spnopt.var("A") == 0
    problem.add("pair: A + B = 2\npair: B = 1\nint n in 0..3\nn >= 2 + B")
    problem.add(constraint)
    with pytest.raises(spnopt.SpnoptError, match=r"no constraint named 'pairs'.*pair"):
        problem.remove([constraint, "pairs"])
    assert len(problem.constraints) == 4
    problem.remove("pair")
    assert problem.solve().assignment["A"] == 0
    rule = problem.constraints[0]
    problem.remove([constraint, rule])
    assert not problem.constraints and "n" in problem.solve().helpers
    with pytest.raises(spnopt.SpnoptError, match="does not have the constraint"):
        problem.remove(rule)
